"""The integral of a prior that has been cut from a program, by the cheapest method that suits."""

import math

import numpy as np

from bayeszoo.engines.protocol import Chains, Engine, Nuts
from bayeszoo.errors import BayesZooError
from bayeszoo.inference.sampling.diagnostics import Diagnostics
from bayeszoo.numerics.bridge import bridge_sampling
from bayeszoo.numerics.curvature import Mode, find_mode
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.numerics.importance import importance_from
from bayeszoo.numerics.logs import log_mean_exp
from bayeszoo.numerics.proposal import Proposal
from bayeszoo.numerics.slices import real_pieces
from bayeszoo.support.arrays import Array, Floats, LogDensity

UNKNOWN = Evidence(math.nan, math.inf, "", reliable=False)
_MOST_NORMAL, _MOST_DENSE, _MOST_WEIGHTED = 2500, 400, 12
_LARGEST_ERROR = 0.05
# A bounded parameter this far out is within rounding of its bound, or of overflow.
_EDGE = 30.0


def integral(
    engine: Engine,
    start: Floats,
    bounded: Array,
    seed: int,
    weight: LogDensity | None = None,
    hints: Floats | None = None,
) -> Evidence:
    """The log integral of a program's density times exp(weight). It is unreliable if infinite.

    `hints` are points whose coordinates may lie on narrow peaks.
    """

    def density(points: Floats) -> Floats:
        values = engine.log_density(points)
        if weight and (alive := values > -np.inf).any():
            values[alive] += weight(points[alive])
        return values

    hints = start[None] if hints is None else hints
    # An improper prior runs towards overflow, which the result then shows.
    with np.errstate(all="ignore"):
        if engine.dim == 1 or (not weight and _is_separable(density, start, hints, seed)):
            return _by_quadrature(density, start, bounded, hints)
        try:
            mode = find_mode(engine.gradient, start) if engine.dim <= _MOST_NORMAL else None
            if mode and not weight and (exact := _if_normal(density, mode, seed)):
                return exact
            found = _from_draws(engine, mode, start, bounded, seed, density if weight else None)
        except (BayesZooError, np.linalg.LinAlgError):
            return UNKNOWN
    return found if found.mcse < _LARGEST_ERROR else found.doubting("")


def prior_draws(
    engine: Engine, start: Floats, seed: int, count: int, mode: Mode | None = None
) -> Chains:
    """Shallow trees bound the time that an improper prior can take."""
    is_usable = mode and mode.converged and engine.dim <= _MOST_DENSE
    metric = mode.factor @ mode.factor.T if mode and is_usable else None
    warmup = 100 if metric is not None and engine.dim > 20 else 300
    return engine.sample(Nuts(4, count, warmup, seed % 2**31, start, metric, 0.9, max_depth=6))


def _is_separable(density: LogDensity, start: Floats, hints: Floats, seed: int) -> bool:
    """Whether it makes no difference which coordinates move together."""
    rng = np.random.default_rng(seed)
    steps = rng.normal(size=(24, len(start))) * np.geomspace(0.01, 5, 24)[:, None]
    steps = np.vstack([steps, np.tile(hints - start, (6, 1))])
    moved = rng.random(steps.shape) < 0.5
    parts = [density(start + steps * one) for one in (moved, ~moved, 1, 0)]
    return bool(np.allclose(parts[0] + parts[1], parts[2] + parts[3], rtol=1e-9, atol=1e-8))


def _by_quadrature(density: LogDensity, start: Floats, bounded: Array, hints: Floats) -> Evidence:
    total = base = float(density(start[None])[0])
    shapes: dict[bytes, float] = {}
    for axis, centre in enumerate(start):

        def curve(values: Floats, axis: int = axis) -> Floats:
            points = np.tile(start, (len(values), 1))
            points[:, axis] = values
            return density(points) - base

        # Elements with the same prior share one integral.
        heights = curve(np.array([-_EDGE, _EDGE, -2.1, -0.3, 0.0, 0.7, 3.3, centre]))
        level = heights[2:-1].max() if np.isfinite(heights[2:-1]).all() else 0.0
        key = np.append((heights[2:-1] - level).round(9), centre * (level == 0)).tobytes()
        if key not in shapes:
            there = curve(hints[:, axis])
            peak = max(0.0, heights[2:].max(), there.max())
            cuts = {0.0, centre, *hints[there > peak - 30, axis]}
            pieces = real_pieces(lambda values: curve(values) - peak, cuts, 1.0)  # noqa: B023
            shapes[key] = float(np.log(sum(piece.mass for piece in pieces))) + peak - level
        log_mass = shapes[key] + level
        if not math.isfinite(log_mass) or (bounded[axis] and heights[:2].max() > log_mass - 9):
            return UNKNOWN
        total += log_mass
    return Evidence(total, 0.0, "quadrature")


def _if_normal(density: LogDensity, mode: Mode, seed: int) -> Evidence | None:
    """The integral of a density that is exactly normal, as under a soft constraint."""
    if not mode.converged:
        return None
    normals = np.random.default_rng(seed).normal(size=(32, len(mode.point)))
    normals *= np.geomspace(0.3, 3, 32)[:, None]
    heights = density(mode.point + normals @ mode.factor.T) + (normals**2).sum(axis=1) / 2
    if not np.ptp(heights) < 1e-3:
        return None
    volume = np.linalg.slogdet(mode.factor)[1] + len(mode.point) / 2 * math.log(2 * math.pi)
    return Evidence(float(heights.mean() + volume), 0.0, "normal")


def _from_draws(
    engine: Engine,
    mode: Mode | None,
    start: Floats,
    bounded: Array,
    seed: int,
    weighted: LogDensity | None,
) -> Evidence:
    for count in (1000, 5000):
        chains = prior_draws(engine, start, seed, count, mode)
        diagnostics = Diagnostics.of(chains)
        is_sound = diagnostics.r_hat < 1.02 and diagnostics.ess > 300
        if is_sound or diagnostics.r_hat > 1.3:
            break
    at_edge = np.abs(chains.points[..., bounded]) > _EDGE
    if not is_sound or at_edge.any(axis=-1).mean() > 0.01:
        return UNKNOWN
    if weighted and engine.dim <= _MOST_WEIGHTED:
        points = chains.points.reshape(-1, engine.dim)
        proposal = Proposal(points.mean(axis=0), np.linalg.cholesky(np.cov(points.T)), df=4)
        found = importance_from(proposal, weighted, seed=seed)
        if found.reliable:
            return found
    found = bridge_sampling(chains.points, engine.log_density, seed=seed, target_error=0.003)
    if not weighted:
        return found
    points = chains.points[:, :: count // 500].reshape(-1, engine.dim)
    logs = (weighted(points) - engine.log_density(points)).reshape(20, -1)
    batches = np.exp(logs - (mean := log_mean_exp(logs))).mean(axis=1)
    error = math.hypot(found.mcse, float(batches.std(ddof=1)) / math.sqrt(len(batches)))
    return Evidence(found.log_z + mean, error, found.method, found.reliable)
