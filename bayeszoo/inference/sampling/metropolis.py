"""Metropolis-Hastings with a fixed proposal: exact, at one density evaluation a draw.

Points are proposed in trios that balance about the centre. A chain accepts or rejects a trio by its
total weight, and then draws from it by each point's weight. That leaves the posterior invariant
however the three depend on each other (Andrieu, Doucet and Holenstein 2010, section 4.2).
"""

import math

import numpy as np

from bayeszoo.engines.protocol import Chains, Engine
from bayeszoo.inference.sampling.approximation import Normal
from bayeszoo.inference.sampling.settings import Settings
from bayeszoo.inference.sampling.skewing import skew_of
from bayeszoo.numerics.pareto import pareto_k
from bayeszoo.numerics.proposal import Proposal
from bayeszoo.support.arrays import Array, Floats

MOST_MISFIT = 4.0
_TRIO = 3
_BURN_IN = 12  # trios
_LEAST_ACCEPTANCE = 0.35
# A chain waits at a point for about as many steps as its weight is times the mean weight.
_HARMLESS_WAIT = 6.0
_LONGEST_WAIT = 40.0
_MOST_THINNING = 8
_HARMLESS_SHARE = 1 / 80


def sample_independently(
    engine: Engine, normal: Normal, settings: Settings, rng: np.random.Generator
) -> Chains | None:
    """Chains, or None when the proposal's weights show that it does not suit the posterior."""
    # The further the posterior is from normal, the heavier the proposal's tails must be.
    df = float(np.clip(2.2 * engine.dim / math.sqrt(normal.misfit + 1e-9), 4, 500))
    proposal = Proposal(normal.centre, normal.factor, df)
    skew = skew_of(engine, proposal, normal.misfit)
    trios = settings.chains * (math.ceil(settings.draws / _TRIO) + _BURN_IN)

    def propose(rounds: int) -> tuple[Floats, Floats, Floats]:
        standard = balanced_trios(rounds * trios, engine.dim, df, rng)
        bent, log_jacobian = skew.bend(standard) if skew else (standard, 0.0)
        points = proposal.place(bent)
        values = engine.log_density(points)
        return points, values, values - proposal.log_density_at(standard) + log_jacobian

    points, values, log_weights = propose(1)
    acceptance, wait = _acceptance_and_wait(log_weights)
    if not (acceptance >= _LEAST_ACCEPTANCE and wait <= _LONGEST_WAIT):
        return None
    # Keep one step in so many that the draws are close to independent.
    thin = math.ceil(
        max(math.log(0.15) / math.log1p(-min(acceptance, 0.99)), _stickiness(log_weights))
    )
    if thin > _MOST_THINNING:
        return None
    if thin > 1:
        batches = zip((points, values, log_weights), propose(thin - 1), strict=True)
        points, values, log_weights = (np.concatenate(pair) for pair in batches)
        wait = _acceptance_and_wait(log_weights)[1] / thin
    if wait > _HARMLESS_WAIT and (wait > _LONGEST_WAIT or pareto_k(log_weights) > 0.5):
        return None
    states = walk_trios(log_weights, settings.chains, rng)[:, ::thin][:, -settings.draws :]
    return Chains(points[states], {"lp": values[states]}, "independence", normal.factor)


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


def walk_trios(log_weights: Floats, chains: int, rng: np.random.Generator) -> Array:
    """Which proposal each chain shows at each step, shaped (chains, steps)."""
    running = np.exp(log_weights - log_weights.max()).reshape(-1, _TRIO).cumsum(axis=1)
    held = _walk(running[:, -1], chains, rng)
    # Systematic resampling: three equal weights give each point once, and each pick alone is fair.
    picks = (rng.random((len(held), 1)) + np.arange(_TRIO) / _TRIO) % 1 * running[held, -1:]
    within = sum(picks >= running[held, at, None] for at in range(_TRIO - 1))
    return np.asarray(_TRIO * held[:, None] + within).reshape(chains, -1)


def _acceptance_and_wait(log_weights: Floats) -> tuple[float, float]:
    """The long-run acceptance rate, E min(w, w') / E w, and the largest weight over the mean."""
    if not np.isfinite(log_weights.max()):
        return 0.0, math.inf
    weights = np.sort(np.exp(log_weights - log_weights.max()))
    larger = np.arange(len(weights))[::-1]
    acceptance = 2 * (weights @ larger) / (len(weights) - 1) / weights.sum()
    return float(acceptance), float(1 / weights.mean())


def _stickiness(log_weights: Floats) -> float:
    """The variance that long waits add to an estimate, in multiples of what is harmless.

    The trios' negative correlation would hide these waits from the estimate of the ESS.
    """
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.mean()
    return float(np.square(weights[weights > _TRIO]).sum() / len(weights) / _HARMLESS_SHARE)


def _walk(weights: Floats, chains: int, rng: np.random.Generator) -> Array:
    """Which trio is held after each step, chain after chain. The chains share no proposals."""
    chances, offered = rng.random(len(weights)).tolist(), weights.tolist()
    length = len(weights) // chains
    accepted = []
    for first in range(0, len(weights), length):
        held = 0.0
        for step in range(first, first + length):
            if offered[step] >= chances[step] * held:
                held = offered[step]
                accepted.append(step)
    states = np.zeros(len(weights), dtype=int)
    states[accepted] = accepted
    return np.maximum.accumulate(states)
