"""Metropolis chains over models (Madigan and York 1995), run until they agree.

Renormalising over the models found would overstate the simple ones whenever much is left unseen.
So each round measures how long the chains spend among the models known before it. Those share
that much probability in proportion to their evidence; the rest count by their visits.
"""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from bayeszoo.numerics.logs import log_sum_exp
from bayeszoo.searching.model_prior import ModelPrior
from bayeszoo.searching.scores import Scores
from bayeszoo.searching.space import Space, bits
from bayeszoo.searching.submodels import Submodels
from bayeszoo.support.arrays import Floats
from bayeszoo.support.executors import run_all

CHAINS = 8
ACCEPTABLE_ERROR = 0.01
_TARGET_ERROR = 0.004
_FIRST_STEPS_PER_TERM = 30
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 9
_SWAP_SHARE = 0.25


@dataclass(frozen=True)
class Exploration:
    steps: int  # of all chains together
    coverage: float  # the estimated posterior probability of the models that were scored
    error: float  # the largest standard error of an inclusion probability, between chains
    # For averaging: each model's log weight, less its screened log evidence and log prior.
    log_tilt: dict[int, float]

    @property
    def converged(self) -> bool:
        return self.error <= ACCEPTABLE_ERROR


@dataclass(frozen=True)
class _Walk:
    last: int
    visits: Counter[int]
    found: dict[int, float]


def explore(scores: Scores, prior: ModelPrior) -> Exploration:
    submodels, space = scores.submodels, scores.submodels.space
    states, total = _starts(space, submodels.rng(0, 3)), 0
    for round_ in range(_MOST_ROUNDS):
        steps = _FIRST_STEPS_PER_TERM * max(space.free.bit_count(), 10) * 2**round_
        items = [(round_ * CHAINS + at, state, steps) for at, state in enumerate(states)]
        shared, known = (submodels, prior, scores.screened), list(scores.screened)
        outcomes = run_all(_walk, items, shared=shared, label="Searching", **scores.executing)
        # A chain that was lost with its worker gives the same steps here.
        walks = [
            _walk(item, shared) if outcome.error else outcome.result()
            for item, outcome in zip(items, outcomes, strict=True)
        ]
        for walk in walks:
            scores.screened |= walk.found
        states, total = [walk.last for walk in walks], total + CHAINS * steps
        if round_:
            found = _assess(scores, prior, len(known), walks, total)
            settled = found.error <= _TARGET_ERROR and round_ + 1 >= _FEWEST_ROUNDS
            spent = len(scores.screened) > submodels.most_visited or round_ + 1 == _MOST_ROUNDS
            if settled or spent:
                break
        scores.screen(_across_each_term(scores, states))
    return found


def _across_each_term(scores: Scores, states: list[int]) -> list[int]:
    """New models with and without each term, so that no inclusion Bayes factor is infinite."""
    space = scores.submodels.space
    near = (
        model
        for state in states
        for at in bits(space.free)
        for model in (state | space.below[at], state & ~space.above[at])
    )
    return [model for model in dict.fromkeys(near) if model not in scores.screened]


def _starts(space: Space, rng: np.random.Generator) -> list[int]:
    """From the smallest model to the largest, so that agreement means something."""
    return [
        space.closure(sum(1 << at for at in bits(space.free) if rng.random() < share))
        for share in np.linspace(0, 1, CHAINS) ** 2
    ]


def _walk(
    item: tuple[int, int, int], shared: tuple[Submodels, ModelPrior, dict[int, float]]
) -> _Walk:
    (number, state, steps), (submodels, prior, known) = item, shared
    space, found = submodels.space, dict[int, float]()

    def log_posterior(model: int) -> float:
        value = known.get(model, found.get(model))
        if value is None:
            value = found[model] = float(submodels.screen([model])[0])
        return value + prior.log_weight(model) if math.isfinite(value) else -math.inf

    free = [1 << at for at in bits(space.free)]
    height, visits = log_posterior(state), Counter[int]()
    for move, first, second, chance in submodels.rng(number, 4).random((steps, 4)).tolist():
        change = free[int(first * len(free))]
        if move < _SWAP_SHARE:
            # A swap keeps the size, so it is as likely as its reverse.
            inside = [term for term in free if state & term]
            outside = [term for term in free if not state & term]
            change = 0
            if inside and outside:
                change = inside[int(first * len(inside))] | outside[int(second * len(outside))]
        if space.allows(state ^ change):
            proposed = log_posterior(state ^ change)
            if proposed >= height + math.log1p(-chance):
                state, height = state ^ change, proposed
        visits[state] += 1
    return _Walk(state, visits, found)


def _assess(
    scores: Scores, prior: ModelPrior, earlier: int, walks: list[_Walk], steps: int
) -> Exploration:
    """The first `earlier` of the screened models were known before these walks."""
    models = list(scores.screened)
    heights = np.array([z + prior.log_weight(model) for model, z in scores.screened.items()])
    heights[~np.isfinite(heights)] = -math.inf
    known_mass = log_sum_exp(heights[:earlier])
    shares: Floats = np.array([[walk.visits.get(model, 0) for model in models] for walk in walks])
    shares = shares / shares.sum(axis=1, keepdims=True)
    inside = shares[:, :earlier].sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        shares[:, :earlier] = inside[:, None] * np.exp(heights[:earlier] - known_mass)
        tilt = np.log(shares.mean(axis=0)) - heights
        tilt[:earlier] = np.log(inside.mean()) - known_mass
        coverage = np.exp(min(tilt[0] + log_sum_exp(heights), 0))
    inclusion = np.array([shares @ has for has in scores.submodels.space.membership(models).T])
    error = inclusion.std(axis=1, ddof=1).max() / math.sqrt(len(walks))
    tilt[~np.isfinite(tilt)] = -math.inf
    log_tilt = dict(zip(models, tilt.tolist(), strict=True))
    return Exploration(steps, float(coverage), float(error), log_tilt)
