"""Metropolis chains over models (Madigan and York 1995), run until they agree.

Renormalising over the models found would overstate the simple ones whenever much is left unseen.
So each round measures how long the chains spend among the models known before it. Those share
that much probability in proportion to their evidence; the rest count by their visits.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayeszoo.numerics.logs import log_sum_exp
from bayeszoo.searching.model_prior import ModelPrior
from bayeszoo.searching.scores import Scores
from bayeszoo.searching.space import Region, Space, bits
from bayeszoo.searching.submodels import Submodels
from bayeszoo.support.arrays import Floats
from bayeszoo.support.executors import run_all

CHAINS = 8
ACCEPTABLE_ERROR = 0.01
_TARGET_ERROR = 0.004
_FIRST_STEPS_PER_TERM = 30
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 9
_SWAP_SHARE = 0.25
_RARE = 0.02  # the probability below which a set of models gets a chain of its own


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
        known = len(scores.screened)
        walks = _walks(scores, prior, round_ * CHAINS, states, steps)
        states, total = [walk.last for walk in walks], total + CHAINS * steps
        if round_:
            found = _assess(scores, prior, known, walks, total)
            settled = found.error <= _TARGET_ERROR and round_ + 1 >= _FEWEST_ROUNDS
            spent = len(scores.screened) > submodels.most_visited or round_ + 1 == _MOST_ROUNDS
            if settled or spent:
                break
    return _with_rare_regions(scores, prior, found)


def _with_rare_regions(scores: Scores, prior: ModelPrior, found: Exploration) -> Exploration:
    """Weigh the sides of each Bayes factor that the chains seldom reached, by chains kept there."""
    space, models, heights = scores.submodels.space, list(scores.screened), _heights(scores, prior)
    # Every model known before the last round has this tilt, which makes its height a probability.
    level, best, has = found.log_tilt[models[0]], models[heights.argmax()], space.membership(models)
    sides = (x for at in bits(space.free) for x in (*space.sides(at), *space.matched_sides(at)))
    masses = {one: one.log_mass(has, heights) + level for one in dict.fromkeys(sides)}
    rare = sorted((x for x in masses if masses[x] < math.log(_RARE)), key=lambda x: -masses[x])
    if not rare:
        return found
    usual = 2 * _FIRST_STEPS_PER_TERM * max(space.free.bit_count(), 10)
    steps = max(min(usual, scores.submodels.most_visited // len(rare)), 1)
    states = [(best | one.having) & ~one.lacking for one in rare]
    for first in (_MOST_ROUNDS * CHAINS, _MOST_ROUNDS * CHAINS + len(rare)):
        known = set(scores.screened)
        walks = _walks(scores, prior, first, states, steps, rare)
        states = [walk.last for walk in walks]
    models, heights = list(scores.screened), _heights(scores, prior)
    has, tilts = space.membership(models), np.array([found.log_tilt.get(x, level) for x in models])
    # A rarer region may lie within a commoner one, so it comes later.
    for region, walk in zip(rare, walks, strict=True):
        visits = sum(count for model, count in walk.visits.items() if model in known)
        whole = region.log_mass(has[: len(known)], heights[: len(known)])
        unseen = whole - math.log(max(visits, 1) / steps) - region.log_mass(has, heights)
        tilts[region.holds(has)] = level + (unseen if unseen > 0 else 0)
    return replace(found, log_tilt=dict(zip(models, tilts.tolist(), strict=True)))


def _heights(scores: Scores, prior: ModelPrior) -> Floats:
    """Each screened model's log posterior, up to a constant."""
    heights = np.array([z + prior.log_weight(model) for model, z in scores.screened.items()])
    return np.where(np.isfinite(heights), heights, -math.inf)


def _walks(
    scores: Scores,
    prior: ModelPrior,
    first: int,
    states: list[int],
    steps: int,
    regions: Sequence[Region] = (),
) -> list[_Walk]:
    """Run a chain from each state, within its region if it has one. `first` numbers them."""
    held = [one.having | one.lacking for one in regions] or [0] * len(states)
    items = [(first + at, state, steps, held[at]) for at, state in enumerate(states)]
    shared = scores.submodels, prior, scores.screened
    outcomes = run_all(_walk, items, shared=shared, label="Searching", **scores.executing)
    # A chain that was lost with its worker gives the same steps here.
    walks = [
        _walk(item, shared) if outcome.error else outcome.result()
        for item, outcome in zip(items, outcomes, strict=True)
    ]
    for walk in walks:
        scores.screened |= walk.found
    return walks


def _starts(space: Space, rng: np.random.Generator) -> list[int]:
    """From the smallest model to the largest, so that agreement means something."""
    return [
        space.closure(sum(1 << at for at in bits(space.free) if rng.random() < share))
        for share in np.linspace(0, 1, CHAINS) ** 2
    ]


def _walk(
    item: tuple[int, int, int, int], shared: tuple[Submodels, ModelPrior, dict[int, float]]
) -> _Walk:
    (number, state, steps, held), (submodels, prior, known) = item, shared
    space, found = submodels.space, dict[int, float]()

    def log_posterior(model: int) -> float:
        value = known.get(model, found.get(model))
        if value is None:
            value = found[model] = float(submodels.screen([model])[0])
        return value + prior.log_weight(model) if math.isfinite(value) else -math.inf

    free = [1 << at for at in bits(space.free & ~held)] or [0]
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
    heights = _heights(scores, prior)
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
