"""Fleiss's kappa, for any number of ratings of each item.

An item's pattern is how many of its ratings fall at each level. The patterns' distribution has a
Dirichlet process prior, so its posterior is Dirichlet and kappa is a function of each draw. A
Dirichlet-multinomial model would be smaller, but its kappa is not Fleiss's unless it is true.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.display import Result, Section
from bayeszoo.errors import DataError, require_choice, warn
from bayeszoo.problems import ratings as reading
from bayeszoo.problems.ratings import Ratings
from bayeszoo.problems.structures import WEIGHTINGS, score_distances
from bayeszoo.reading.cells import to_numbers
from bayeszoo.reading.datasets import load_data
from bayeszoo.support.arrays import Floats
from bayeszoo.support.validation import choose_seed
from bayeszoo.tables import effect_sizes
from bayeszoo.tables.kappa import band_probabilities, band_sentences

DRAWS, MOST_PATTERNS = 4000, 100_000
_CHUNK_VALUES = 1_000_000
_SELECTIVE = 4.0  # standard errors of the correlation of disagreement with the number of ratings


@dataclass(frozen=True, repr=False)
class FleissKappa(Result):
    """The posterior of agreement beyond chance, overall and on each level."""

    ratings: Ratings
    weights: str | None
    seed: int

    @cached_property
    def draws(self) -> pd.DataFrame:
        """Exact draws, with a column for each row of `summary`."""
        patterns, items = np.unique(self._counts, axis=0, return_counts=True)
        if len(patterns) > MOST_PATTERNS:
            raise DataError(
                f"The items show {len(patterns):,} patterns of ratings, over the limit of "
                f"{MOST_PATTERNS:,}. Merge levels, or take a sample of the items."
            )
        # The prior is worth one item, rated twice, that is as likely to be agreed on as not.
        size, rng = len(self.ratings.levels), np.random.default_rng(self.seed)
        first, second = np.triu_indices(size)
        prior = np.where(first == second, 0.5, 1 / (size - 1)) / size
        features = self._features(np.vstack([patterns, np.eye(size)[first] + np.eye(size)[second]]))
        shapes, means = np.r_[items, prior], []
        for part in np.array_split(range(DRAWS), 1 + DRAWS * len(shapes) // _CHUNK_VALUES):
            mass = rng.standard_gamma(shapes, (len(part), len(shapes)))
            means.append(mass @ features / mass.sum(axis=1, keepdims=True))
        return self._measures(np.vstack(means))

    @property
    def named_draws(self) -> pd.DataFrame:
        """The same draws, under the name that plots of table tests read."""
        return self.draws

    @property
    def sample_kappa(self) -> float:
        """Fleiss's estimate, in which each item counts alike however often it was rated."""
        means = self._features(self._counts).mean(axis=0, keepdims=True)
        return float(self._measures(means)["kappa"].iloc[0])

    @property
    def bands(self) -> "pd.Series[float]":
        """The posterior probability that agreement is poor, fair to good, or excellent."""
        return band_probabilities(self.draws["kappa"].to_numpy())

    @cached_property
    def cautions(self) -> list[str]:
        """Signs that the ratings are not missing at random."""
        sizes, disagreement = self._counts.sum(axis=1), self._features(self._counts)[:, 0]
        varied = np.ptp(sizes) > 0 and np.ptp(disagreement) > 0
        if not varied or np.corrcoef(sizes, disagreement)[0, 1] < _SELECTIVE / math.sqrt(
            len(sizes)
        ):
            return []
        return [
            "Items with more ratings show more disagreement. If further raters were called in to "
            "settle disputes, this kappa is too high: use only the ratings that were planned."
        ]

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """The posterior of kappa, of the agreement and chance behind it, and of each level's kappa.

        Parameters
        ----------
        level
            The probability inside the equal-tailed interval.

        Returns
        -------
        DataFrame
            A row for each quantity: mean, sd, lower end, median and upper end.
        """
        return effect_sizes.draws_frame(self.draws, effect_sizes.summary_points(level))

    def probability(self, hypothesis: str) -> float:
        """The posterior probability of a statement.

        Parameters
        ----------
        hypothesis
            Comparisons of the quantities in `summary`, such as "kappa > 0.6".

        Returns
        -------
        float
        """
        from bayeszoo.fits.hypotheses.claims import probability

        return probability(self.draws, hypothesis)

    def sections(self) -> list[Section]:
        text = [*band_sentences(self.sample_kappa, self.bands), self._method()]
        return [
            Section("Fleiss's kappa", text=self._data()),
            Section("Posterior", self.summary(), text),
        ]

    def paragraph(self) -> str:
        finding = f"Fleiss's kappa is {effect_sizes.interval_text(self.summary(), 'kappa')}."
        reading = band_sentences(self.sample_kappa, self.bands)
        return " ".join([*self._data(), finding, *reading, self._method()])

    def to_dict(self) -> dict[str, Any]:
        return {
            **{"analysis": "fleiss_kappa", "levels": self.ratings.levels, "weights": self.weights},
            **{"items": len(self._counts), "ratings": int(self._counts.sum())},
            **{"sample_kappa": self.sample_kappa, "summary": self.summary(), "bands": self.bands},
            **{"notes": self._data(), "seed": self.seed},
        }

    def plots(self) -> dict[str, str]:
        return {"posterior": "tables.posterior"}

    @cached_property
    def _counts(self) -> Floats:
        counts = self.ratings.counts[self.ratings.counts.sum(axis=1) > 1]
        if np.count_nonzero(counts.any(axis=0)) < 2:
            raise DataError(
                "There is no kappa unless some items are rated twice or more, and their ratings "
                "take two levels or more."
            )
        return np.asarray(counts, dtype=float)

    @cached_property
    def _distance(self) -> Floats:
        size, numbers = len(self.ratings.levels), to_numbers(self.ratings.levels, ".")
        if self.weights is None:
            return 1 - np.eye(size)
        return score_distances(
            np.arange(1.0, size + 1) if numbers is None else numbers, self.weights
        )

    def _features(self, counts: Floats) -> Floats:
        """For each item, over its pairs of ratings: their distance, and then by level, the share
        of the ratings at it and the share of the pairs that have it first but not second.
        """
        total = counts.sum(axis=1, keepdims=True)
        pairs = total * (total - 1)
        distance = np.vecdot(counts @ self._distance, counts)[:, None] / pairs
        return np.hstack([distance, counts / total, counts * (total - counts) / pairs])

    @np.errstate(divide="ignore", invalid="ignore")  # for a level that nobody used
    def _measures(self, means: Floats) -> pd.DataFrame:
        distance, (shares, split) = means[:, 0], np.split(means[:, 1:], 2, axis=1)
        by_chance = np.vecdot(shares @ self._distance, shares)
        found = {"kappa": 1 - distance / by_chance, "agreement": 1 - distance}
        found["chance"] = 1 - by_chance
        each = 1 - split / (shares * (1 - shares))
        if len(self.ratings.levels) > 2:
            used = np.flatnonzero(self._counts.any(axis=0))
            found |= {f"kappa[{self.ratings.levels[at]}]": each[:, at] for at in used}
        return pd.DataFrame(found)

    def _data(self) -> list[str]:
        sizes, once = self._counts.sum(axis=1), int((self.ratings.counts.sum(axis=1) == 1).sum())
        each = " to ".join(f"{size:,.0f}" for size in sorted({sizes.min(), sizes.max()}))
        text = [f"{len(sizes):,} items have {each} ratings each, in {self.ratings.source}."]
        text += [f"Items with a single rating ({once:,}) are left out."] * bool(once)
        order = " < ".join(self.ratings.levels)
        weighted = f"The weights are {self.weights} along {order}; a level's own kappa has none."
        return text + [weighted] * bool(self.weights) + self.cautions

    def _method(self) -> str:
        return (
            "Prior: a Dirichlet process on the items' patterns of ratings, worth one item. From "
            f"{DRAWS:,} exact draws (seed {self.seed})."
        )


def fleiss_kappa(
    data: Any,
    weights: str | None = None,
    *,
    raters: Sequence[str] | None = None,
    item: str | None = None,
    rating: str | None = None,
    rater: str | None = None,
    counts: bool = False,
    levels: Sequence[Any] | None = None,
    seed: int | None = 0,
) -> FleissKappa:
    """The posterior of several raters' agreement beyond chance (Fleiss 1971).

    Parameters
    ----------
    data
        A DataFrame, a bundled name or a path. Blank ratings are missing.
    weights
        "linear" or "quadratic" gives part credit to near misses on ordered levels.
    raters
        With a row for each item, the columns of ratings. The default is all of them.
    item, rating, rater
        With a row for each rating, the columns that hold these. `rater` only checks for repeats.
    counts
        True if each column counts an item's ratings at one level.
    levels
        The levels, in order. With `counts`, their columns.
    seed
        For the posterior draws.

    Returns
    -------
    FleissKappa
        With `summary()`, `draws`, `sample_kappa` and `bands`.
    """
    if ordinal := weights is not None:
        require_choice("weighting", weights, list(WEIGHTINGS))
    frame = load_data(pd.DataFrame(data) if isinstance(data, list | np.ndarray) else data)
    by_rating = (item, rating, rater) != (None, None, None)
    if by_rating + bool(counts) + (raters is not None) > 1 or (by_rating and not (item and rating)):
        raise DataError(
            "Give raters for a row an item, both item and rating for a row a rating, or counts "
            "for a column a level: one of the three."
        )
    if item and rating:
        found = reading.long(frame, item, rating, rater, levels, ordinal)
    elif counts:
        found = reading.tallies(frame, levels)
    else:
        found = reading.wide(frame, raters, levels, ordinal)
    result = FleissKappa(found, weights, choose_seed(seed))
    for caution in result.cautions:
        warn(caution)
    return result
