"""The independence route: proposals from one fixed distribution, resampled by their weights.

This is sampling-importance-resampling (Rubin 1987), at about one density evaluation a draw. A
proposal's repeats stay side by side, so the usual effective sample sizes count what they cost.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import logsumexp

from bayeszoo.engines.protocol import Chains, Engine
from bayeszoo.inference.sampling.approximation import Normal, mode_shares
from bayeszoo.inference.sampling.axes import AxisMap, axis_map_of
from bayeszoo.inference.sampling.probes import is_near_normal, reaches_tails, tail_covers
from bayeszoo.inference.sampling.roulette import roulette_weights
from bayeszoo.inference.sampling.settings import Settings
from bayeszoo.inference.sampling.skewing import Skew, skew_of
from bayeszoo.inference.sampling.thresholds import LIMITS
from bayeszoo.numerics.pareto import pareto_k
from bayeszoo.support.arrays import Array, Floats

_TRIO = 3
_FEWEST_DF = 4
_TRIAL_TRIOS = 40
# From spherical Student-t points to proposals and their log densities.
_Placing = Callable[[Floats], tuple[Floats, Floats]]


def sample_independently(
    engine: Engine, normals: Sequence[Normal], settings: Settings, rng: np.random.Generator
) -> Chains | None:
    """Chains, or None when the weights or a probe of the tails show that the proposal is unfit."""
    misfit, dim, alone = max(one.misfit for one in normals), engine.dim, len(normals) == 1
    by_axes = alone and dim > LIMITS.cubic_size and normals[0].draws is None
    if any(one.factor.ndim == 1 for one in normals) or not (
        misfit < LIMITS.misfit or dim <= LIMITS.tiny_size or by_axes
    ):
        return None
    # The further the posterior is from normal, the heavier the proposal's tails must be.
    df = max(_FEWEST_DF, dim * max(2.2 / math.sqrt(misfit + 1e-4), 1.2 / (misfit + 1e-4)))
    # Before many proposals are spent on a heavy tail, further ones are laid along it.
    coverable = not (by_axes or normals[0].concave)
    if alone:
        normal = replace(normals[0], df=max(df, 10 * dim) if by_axes else df)
        plain = partial(
            _resampled, engine, normals, _shaped(engine, normal, by_axes, rng), normal.df
        )
        chains = plain(settings, rng, 2 if coverable else LIMITS.proposals_per_draw)
        if chains or not coverable:
            return chains and replace(chains, curvature=normal.factor)
    parts = []
    for share, normal in zip(mode_shares(engine, normals), normals, strict=True):
        parts += [
            (share, normal),
            *((share * mass, one) for mass, one in tail_covers(engine, normal)),
        ]
    if len(parts) == 1:
        return plain(settings, rng)
    # Heavy tails also cover the valleys between modes.
    df = min(df, max(_FEWEST_DF, 2 * dim))
    chains = _resampled(engine, normals, _mixed(parts, df, rng), df, settings, rng)
    if alone or not chains:
        return chains
    nearest = np.argmax([replace(one, df=df).log_density(chains.points) for one in normals], axis=0)
    return replace(chains, stats=chains.stats | {"mode": nearest})


def _resampled(
    engine: Engine,
    normals: Sequence[Normal],
    place: _Placing,
    df: float,
    settings: Settings,
    rng: np.random.Generator,
    most_rounds: int = LIMITS.proposals_per_draw,
) -> Chains | None:
    if engine.dim > LIMITS.cubic_size:
        trial, log_proposal = place(balanced_trios(_TRIAL_TRIOS, engine.dim, df, rng))
        low, high = np.quantile(
            np.maximum(engine.log_density(trial) - log_proposal, -1e300), [0.16, 0.84]
        )
        if not high - low < 2 * LIMITS.log_weight_sd:
            return None
    wanted = settings.chains * settings.draws
    trios = math.ceil(max(wanted, LIMITS.fewest_proposals) / _TRIO)
    near_normal = len(normals) == 1 and is_near_normal(engine, normals[0])

    def propose(rounds: int) -> tuple[Floats, Floats, Floats]:
        standard = balanced_trios(rounds * trios, engine.dim, df, rng)
        points, log_proposal = place(standard)
        if near_normal:
            return points, *roulette_weights(
                engine.log_density, points, log_proposal, standard, rng
            )
        values = engine.log_density(points)
        return points, values, values - log_proposal

    rounds, (points, values, log_weights) = 1, propose(1)
    while (needed := _rounds_needed(log_weights, rounds)) > rounds:
        if needed > most_rounds:
            return None
        batches = zip((points, values, log_weights), propose(int(needed) - rounds), strict=True)
        points, values, log_weights = (np.concatenate(pair) for pair in batches)
        rounds = int(needed)
    if not all(
        (one.concave and engine.dim > LIMITS.cubic_size) or reaches_tails(engine, one, points)
        for one in normals
    ):
        return None
    picks = resample(log_weights, wanted, rng).reshape(settings.chains, -1)
    stats = {} if np.isnan(values).any() else {"lp": values[picks]}
    return Chains(points[picks], stats, "independence")


def _shaped(engine: Engine, normal: Normal, by_axes: bool, rng: np.random.Generator) -> _Placing:
    shape: AxisMap | Skew | None = None
    if by_axes and normal.misfit > LIMITS.near_normal_misfit:
        shape = axis_map_of(engine, normal, rng)
    elif normal.misfit < LIMITS.misfit:
        shape = skew_of(engine, normal, normal.misfit)

    def place(standard: Floats) -> tuple[Floats, Floats]:
        shaped, log_jacobian = shape.apply(standard) if shape else (standard, 0.0)
        return normal.place(shaped), normal.log_density_at(standard) - log_jacobian

    return place


def _mixed(parts: list[tuple[float, Normal]], df: float, rng: np.random.Generator) -> _Placing:
    normals, shares = [replace(one, df=df) for _, one in parts], np.array([one for one, _ in parts])
    # The shares are only approximate, so each part gets some proposals to spare.
    shares = 0.8 * shares / shares.sum() + 0.2 / len(shares)

    def place(standard: Floats) -> tuple[Floats, Floats]:
        chosen, points = rng.choice(len(shares), len(standard), p=shares), np.empty_like(standard)
        for at, normal in enumerate(normals):
            points[chosen == at] = normal.place(standard[chosen == at])
        terms = [normal.log_density(points) for normal in normals] + np.log(shares)[:, None]
        return points, logsumexp(terms, axis=0)

    return place


def balanced_trios(count: int, dim: int, df: float, rng: np.random.Generator) -> Floats:
    """Spherical Student-t points (3 * count, dim), in threes that point about 120 degrees apart.

    Their errors in a mean nearly cancel. Mirrored pairs would do that too, but would halve the
    information about the spread.
    """
    angles = 2 * np.pi * np.arange(_TRIO) / _TRIO
    plane = np.column_stack([np.cos(angles), np.sin(angles)])
    directions = (plane @ rng.standard_normal((count, 2, dim))).reshape(-1, dim)
    squared_radii = dim * rng.f(dim, df, len(directions))
    stretch = np.sqrt(squared_radii / np.einsum("nd,nd->n", directions, directions))
    return np.asarray(directions * stretch[:, None])


def resample(log_weights: Floats, count: int, rng: np.random.Generator) -> Array:
    """Systematic resampling: `count` positions in order, each as often as its weight calls for."""
    running = np.exp(log_weights - log_weights.max()).cumsum()
    ends = np.minimum((running * (count / running[-1]) + rng.random()).astype(int), count)
    ends[-1] = count
    return np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))


def _rounds_needed(log_weights: Floats, rounds: int) -> float:
    """How many proposals a draw would keep the draws close to independent."""
    if not np.isfinite(log_weights.max()):
        return math.inf
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.mean()
    if weights.max() > LIMITS.harmless_repeats * rounds and pareto_k(log_weights) > LIMITS.pareto_k:
        return 2 * rounds
    # The trios' negative correlation would hide long runs from the estimate of the ESS.
    runs = np.square(weights[weights > _TRIO * rounds]).sum() / len(weights) / rounds
    if runs > LIMITS.run_variance and runs * rounds < 2:
        return rounds + max(1, rounds // 2)
    return math.ceil(float(max(weights.var(), runs * rounds)) / LIMITS.weight_variance)
