"""Prior probabilities of models, and of terms once marginality has ruled some models out."""

import math
import re
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.special import betaln

from bayeszoo.errors import PriorError
from bayeszoo.numerics.logs import log_sum_exp
from bayeszoo.searching.space import Space, bits
from bayeszoo.support.arrays import Floats

_MOST_SUBPROBLEMS = 40_000
_LARGEST_SHAPE = 1e6


@dataclass(frozen=True)
class ModelPrior:
    text: str
    by_size: Floats  # one model's log weight, by its number of terms, forced ones included
    # These are NaN for a space too tangled to count.
    count: float
    log_odds: Floats  # of including each term; NaN for a forced one
    matched_log_odds: (
        Floats  # the same among the models with its margins and none of its interactions
    )

    def log_weight(self, model: int) -> float:
        return float(self.by_size[model.bit_count()])


def model_prior_of(text: object, space: Space) -> ModelPrior:
    shapes = _shapes(text)
    free, forced = space.free.bit_count(), space.forced.bit_count()
    sizes = np.arange(free + 1)
    weights = betaln(shapes[0] + sizes, shapes[1] + free - sizes) if shapes else np.zeros(free + 1)
    counter, log_odds = _Counter(space), np.full(len(space.names), math.nan)

    def log_mass(counts: Floats) -> float:
        found = np.flatnonzero(counts)
        return log_sum_exp(np.log(counts[found]) + weights[found])

    count, matched = math.nan, log_odds.copy()
    try:
        count = float(counter.by_size(space.free).sum())
        for at in bits(space.free):
            having, lacking = counter.split(space.free, at)
            log_odds[at] = log_mass(having) - log_mass(lacking)
            needed = (space.free & space.below[at]).bit_count()
            rest = counter.by_size(space.free & ~space.below[at] & ~space.above[at])
            matched[at] = log_mass(np.pad(rest, (needed, 0))) - log_mass(
                np.pad(rest, (needed - 1, 0))
            )
    except OverflowError:
        log_odds[:] = matched[:] = math.nan
    name = f"beta_binomial({shapes[0]:g}, {shapes[1]:g})" if shapes else "uniform"
    return ModelPrior(name, np.pad(weights, (forced, 0)), count, log_odds, matched)


def _shapes(text: object) -> tuple[float, float] | None:
    spelled = re.sub(r"\s", "", text) if isinstance(text, str) else ""
    if spelled == "uniform":
        return None
    number = r"((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
    if match := re.fullmatch(rf"beta[_-]binomial(?:\({number},{number}\))?", spelled):
        first, second = (float(shape or 1) for shape in match.groups())
        if all(1 / _LARGEST_SHAPE <= shape <= _LARGEST_SHAPE for shape in (first, second)):
            return first, second
    raise PriorError(
        'model_prior must be "uniform", "beta_binomial" or "beta_binomial(a, b)" with a and b '
        f"from {1 / _LARGEST_SHAPE:g} to {_LARGEST_SHAPE:g}, not {text!r}."
    )


class _Counter:
    """Counts the allowed subsets of some terms without listing them. Element k is for size k."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._related = [low | high for low, high in zip(space.below, space.above, strict=True)]
        self._known: dict[int, Floats] = {}

    def by_size(self, terms: int) -> Floats:
        # Unrelated families of terms are chosen independently.
        return reduce(np.convolve, map(self._of_family, self._families(terms)), np.ones(1))

    def split(self, terms: int, at: int) -> tuple[Floats, Floats]:
        """The counts of the subsets that have one term, and of those that lack it."""
        needed, barred = terms & self._space.below[at], terms & self._space.above[at]
        having = np.concatenate([np.zeros(needed.bit_count()), self.by_size(terms ^ needed)])
        return having, np.concatenate([self.by_size(terms ^ barred), np.zeros(barred.bit_count())])

    def _of_family(self, terms: int) -> Floats:
        if terms not in self._known:
            if len(self._known) > _MOST_SUBPROBLEMS:
                raise OverflowError
            pivot = max(bits(terms), key=lambda at: (self._related[at] & terms).bit_count())
            self._known[terms] = np.add(*self.split(terms, pivot))
        return self._known[terms]

    def _families(self, terms: int) -> list[int]:
        families = []
        while terms:
            family, fresh = 0, terms & -terms
            while fresh:
                family |= fresh
                for at in bits(fresh):
                    fresh |= self._related[at]
                fresh &= terms & ~family
            families.append(family)
            terms ^= family
        return families
