"""Joining the draws made at separate modes, each in proportion to its own evidence.

Space is divided into a cell for each mode. A run keeps only the draws in its own cell, and the
cell's mass is found by bridge sampling, so it does not matter how often runs cross between modes.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from bayeszoo.engines.protocol import Chains, Engine
from bayeszoo.errors import EvidenceError
from bayeszoo.inference.sampling.approximation import Normal
from bayeszoo.inference.sampling.resampling import resample
from bayeszoo.inference.sampling.settings import Settings
from bayeszoo.inference.sampling.thresholds import LIMITS
from bayeszoo.numerics.bridge import bridge_sampling
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.numerics.importance import defensive, importance_from
from bayeszoo.support.arrays import Array, Floats, LogDensity

_CELL_DF = 4
_SPLITS = 4


def joined(
    engine: Engine,
    normals: Sequence[Normal],
    runs: Sequence[Chains],
    settings: Settings,
    rng: np.random.Generator,
) -> Chains:
    """Chains that jump between the modes. Their stats give each draw's `mode`, from 0."""
    cells = _Cells(normals, runs)
    owned = [np.flatnonzero(cells.holds(at, _flat(run.points))) for at, run in enumerate(runs)]
    masses = [
        _mass(cells.restricted(at, engine.log_density), normals[at], _flat(run.points)[own], rng)
        for at, (run, own) in enumerate(zip(runs, owned, strict=True))
    ]
    log_z, errors = np.array([(one.log_z, one.mcse) for one in masses]).T
    log_z[np.isnan(log_z)] = -np.inf
    # An estimate that failed its checks may be out by a factor of several.
    errors = np.where([one.reliable for one in masses], errors, 2.0)
    shares = softmax(log_z)
    empty = np.array([len(own) == 0 for own in owned])
    doubt = shares * np.where(empty, 1, np.maximum(1 - shares, 0) * np.expm1(errors))
    log_z[empty] = -np.inf
    if not np.isfinite(log_z.max()):
        log_z[~empty], doubt = 0, np.ones(1)

    count = settings.chains * settings.draws
    # Dealing the labels out in turn gives every chain the same shares.
    modes = rng.permuted(resample(log_z, count, rng).reshape(-1, settings.chains).T, axis=1).ravel()
    names = set.intersection(*(set(run.stats) for run in runs)) | {"diverging"}
    points = np.empty((count, engine.dim))
    stats = {name: np.zeros(count, bool if name == "diverging" else float) for name in names}
    for at in np.unique(modes):
        places = np.flatnonzero(modes == at)
        steps = np.arange(len(places)) * len(owned[at]) // len(places)
        picks = owned[at][steps]
        points[places] = _flat(runs[at].points)[picks]
        for name in names & runs[at].stats.keys():
            stats[name][places] = runs[at].stats[name].ravel()[picks]
        if "diverging" in runs[at].stats:
            # A divergence between two picks is charged to the first.
            diverging = runs[at].stats["diverging"].ravel()[owned[at]]
            stats["diverging"][places] = np.logical_or.reduceat(diverging, steps)
    stats |= {
        "mode": modes,
        "modes_unsettled": np.full(count, doubt.max() > LIMITS.mode_share_error),
    }
    shaped = {name: values.reshape(settings.chains, -1) for name, values in stats.items()}
    route = max((run.route for run in runs), key=["independence", "curvature", "nuts"].index)
    return Chains(points.reshape(settings.chains, settings.draws, -1), shaped, route)


def unsettled(chains: Chains) -> Chains:
    """The same chains, marked as perhaps missing or misweighting a mode."""
    flags = np.ones(chains.points.shape[:2], bool)
    return replace(chains, stats=chains.stats | {"modes_unsettled": flags})


def _flat(points: Floats) -> Floats:
    return points.reshape(-1, points.shape[-1])


class _Cells:
    """A point goes to the nearest mode whose run reached as far. Any run may keep the others."""

    def __init__(self, normals: Sequence[Normal], runs: Sequence[Chains]) -> None:
        self._shapes = [replace(normal, df=_CELL_DF) for normal in normals]
        self._floors = np.array(
            [
                shape.log_density(_flat(run.points)).min()
                for shape, run in zip(self._shapes, runs, strict=True)
            ]
        )

    def holds(self, mode: int, points: Floats) -> Array:
        nearness = np.array([shape.log_density(points) for shape in self._shapes])
        claims = np.where(nearness >= self._floors[:, None], nearness, -np.inf)
        return np.asarray(claims[mode] >= claims.max(axis=0))

    def restricted(self, mode: int, log_density: LogDensity) -> LogDensity:
        return lambda points: np.where(self.holds(mode, points), log_density(points), -np.inf)


def _mass(
    log_density: LogDensity, normal: Normal, draws: Floats, rng: np.random.Generator
) -> Evidence:
    """A cell's mass, from its draws or, if the run left the cell too soon, from the mode alone."""
    found = Evidence(math.nan, math.inf, "bridge", reliable=False)
    length = len(draws) // _SPLITS
    with suppress(EvidenceError):
        chains = draws[: _SPLITS * length].reshape(_SPLITS, length, draws.shape[1])
        found = bridge_sampling(chains, log_density, seed=rng)
    if found.reliable:
        return found
    other = importance_from(defensive(normal), log_density, seed=rng)
    return other if other.reliable or math.isnan(found.log_z) else found
