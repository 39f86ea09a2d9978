"""Metropolis-Hastings with a fixed Student-t proposal: exact, at one density evaluation a step."""

import math

import numpy as np

from bayeszoo.arrays import Array, Floats
from bayeszoo.engines.protocol import Chains, Engine
from bayeszoo.numerics.pareto import pareto_k
from bayeszoo.numerics.proposal import Proposal
from bayeszoo.sampling.approximation import Normal
from bayeszoo.sampling.settings import Settings
from bayeszoo.sampling.skewing import skewed

MOST_MISFIT = 4.0
_BURN_IN = 25
_LEAST_ACCEPTANCE = 0.35
# A chain waits at a point for about as many steps as its weight is times the mean weight.
_HARMLESS_WAIT = 6.0
_LONGEST_WAIT = 40.0


def sample_independently(
    engine: Engine, normal: Normal, settings: Settings, rng: np.random.Generator
) -> Chains | None:
    """Chains, or None when the proposal's weights show that it does not suit the posterior."""
    # The further the posterior is from normal, the heavier the proposal's tails must be.
    df = float(np.clip(2.2 * engine.dim / math.sqrt(normal.misfit + 1e-9), 4, 500))
    proposal = skewed(engine, Proposal(normal.centre, normal.factor, df))
    count = settings.chains * (settings.draws + _BURN_IN)

    def propose(rounds: int) -> tuple[Floats, Floats, Floats]:
        points, proposed = proposal.draw(rounds * count, rng)
        values = engine.log_density(points)
        return points, values, values - proposed

    points, values, log_weights = propose(1)
    acceptance, wait = _acceptance_and_wait(log_weights)
    if not (acceptance >= _LEAST_ACCEPTANCE and wait <= _LONGEST_WAIT):
        return None
    # Keep one step in so many that the draws are close to independent.
    thin = math.ceil(math.log(0.15) / math.log1p(-min(acceptance, 0.99)))
    if thin > 1:
        batches = zip((points, values, log_weights), propose(thin - 1), strict=True)
        points, values, log_weights = (np.concatenate(pair) for pair in batches)
        wait = _acceptance_and_wait(log_weights)[1] / thin
    if wait > _HARMLESS_WAIT and (wait > _LONGEST_WAIT or pareto_k(log_weights) > 0.5):
        return None
    states = _walk(log_weights, settings.chains, rng)[:, _BURN_IN * thin :: thin]
    return Chains(points[states], {"lp": values[states]}, "independence", normal.factor)


def _acceptance_and_wait(log_weights: Floats) -> tuple[float, float]:
    """The long-run acceptance rate, E min(w, w') / E w, and the largest weight over the mean."""
    if not np.isfinite(log_weights.max()):
        return 0.0, math.inf
    weights = np.sort(np.exp(log_weights - log_weights.max()))
    larger = np.arange(len(weights))[::-1]
    acceptance = 2 * (weights @ larger) / (len(weights) - 1) / weights.sum()
    return float(acceptance), float(1 / weights.mean())


def _walk(log_weights: Floats, chains: int, rng: np.random.Generator) -> Array:
    """Which proposal each chain holds after each step. The chains share no proposals."""
    hurdles = (log_weights + rng.standard_exponential(len(log_weights))).tolist()
    weights = log_weights.tolist()
    length = len(weights) // chains
    accepted = []
    for first in range(0, len(weights), length):
        held = -math.inf
        for step in range(first, first + length):
            if hurdles[step] >= held:
                held = weights[step]
                accepted.append(step)
    states = np.zeros(len(weights), dtype=int)
    states[accepted] = accepted
    return np.maximum.accumulate(states).reshape(chains, length)
