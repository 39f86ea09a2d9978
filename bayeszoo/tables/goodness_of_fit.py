"""The Bayes factor for one variable's counts against stated proportions."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayeszoo.display import Section, number
from bayeszoo.errors import DataError, listing
from bayeszoo.numerics.gammas import half_deviance, reduced_dirichlet
from bayeszoo.numerics.table_factors import checked_concentration
from bayeszoo.numerics.weights import normalised
from bayeszoo.problems.level_order import on_levels
from bayeszoo.reading.two_way.answers import one_way
from bayeszoo.reading.two_way.counts import MOST_SHOWN, Table
from bayeszoo.support.arrays import Floats
from bayeszoo.support.validation import choose_seed
from bayeszoo.support.verdicts import verdict
from bayeszoo.tables import effect_sizes
from bayeszoo.tables.classical import ChiSquared, chi_squared_test
from bayeszoo.tables.results import TableTest, factor_fields, factor_section, usual_concentrations

_SMALLEST_SHARE = 1e-100


@dataclass(frozen=True, repr=False, eq=False)
class GoodnessOfFit(TableTest):
    """A test of free proportions against stated ones. `table` has one row, of the counts."""

    observed: Table
    proportions: Floats
    concentration: float
    seed: int | None
    null = "the stated distribution"

    @property
    def log_bf10(self) -> float:
        """Free proportions against the stated ones."""
        counts = self.observed.counts[0]
        free = reduced_dirichlet(counts.tolist(), self._shapes.tolist())
        return free + half_deviance(counts, self._expected)

    @property
    def expected(self) -> "pd.Series[float]":
        """The count that the stated proportions predict in each category."""
        return self.observed.labelled(self._expected[None]).iloc[0].rename("expected")

    @property
    def chi_squared(self) -> ChiSquared:
        """Pearson's test."""
        return chi_squared_test(self.observed.counts[0], self._expected, len(self.proportions) - 1)

    @property
    def effect_name(self) -> str:
        """The proportion that is furthest from its stated value, in standard errors."""
        return self._quantities[self._furthest]

    @cached_property
    def draws(self) -> pd.DataFrame:
        """Exact posterior draws of the proportions."""
        logs = effect_sizes.cell_log_draws(self.observed.counts[0] + self._shapes, self.seed)
        return pd.DataFrame(normalised(logs, 1), columns=self._quantities)

    def null_residuals(self) -> Floats:
        variance = self._expected * np.maximum(1 - self.proportions, _SMALLEST_SHARE)
        residuals: Floats = (self.observed.counts - self._expected) / np.sqrt(variance)
        return residuals

    def plots(self) -> dict[str, str]:
        return {"proportions": "tables.proportions", **super().plots()}

    def sections(self) -> list[Section]:
        table = self.observed
        counts = pd.DataFrame(
            {
                "count": table.counts[0],
                "expected": self.expected,
                "residual": self.null_residuals()[0],
            }
        )
        size = f"n = {table.total:,} in {len(counts):,} categories."
        size += f" Left out for a blank answer: {table.dropped:,}." * bool(table.dropped)
        size += f" The first {MOST_SHOWN} are shown." * (len(counts) > MOST_SHOWN)
        prior = f"Prior: {self._prior_text}."
        return [
            Section(f"Goodness of fit of {table.column_name}", counts.head(MOST_SHOWN), [size]),
            factor_section({"other proportions": self.log_bf10}, self._finding, prior),
            effect_sizes.summary_section(self._summary.head(MOST_SHOWN)),
            Section("Classical test", text=self.chi_squared.sentences("Pearson's chi-squared")),
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "analysis": "goodness_of_fit",
            "table": self.observed.to_dict(),
            "expected": self.expected,
            "concentration": self.concentration,
            **factor_fields(self.log_bf10),
            "summary": self._summary,
            "chi_squared": asdict(self.chi_squared),
            "residuals": self.null_residuals()[0],
        }

    def paragraph(self) -> str:
        table, at = self.observed, self._furthest
        return (
            f"We tested the counts of {table.column_name} (n = {table.total:,}) against stated "
            f"proportions by a Bayes factor, with {self._prior_text} on "
            f"free ones. {self._finding} The furthest from its stated proportion, "
            f"{number(self.proportions[at])}, is {table.column_label(at)}, at "
            f"{effect_sizes.interval_text(self._summary, self.effect_name)}."
        )

    def _summarise(self, points: list[float]) -> pd.DataFrame:
        from scipy.special import betaincinv

        a = self.observed.counts[0] + self._shapes
        total, b = a.sum(), a.sum() - a
        sd = np.sqrt(a * b / (total + 1)) / total
        rows = np.column_stack([a / total, sd, betaincinv(a[:, None], b[:, None], points)])
        return effect_sizes.summary_frame(dict(zip(self._quantities, rows, strict=True)), points)

    def _usual_priors(self) -> list[float]:
        return usual_concentrations(self.concentration)

    def _with_prior(self, prior: object) -> Self:
        return replace(self, concentration=checked_concentration(prior))

    def _factor_rows(self) -> list[dict[str, Any]]:
        return [{"concentration": self.concentration, **factor_fields(self.log_bf10)}]

    @property
    def _shapes(self) -> Floats:
        """Past 1 the prior tightens around the stated proportions, and not around equal ones."""
        excess = max(0, self.concentration - 1) * len(self.proportions)
        return min(1, self.concentration) + excess * self.proportions

    @property
    def _prior_text(self) -> str:
        mode = " and its mode at the stated proportions" * (self.concentration > 1)
        return f"a Dirichlet with concentration {self.concentration:g}{mode}"

    @property
    def _expected(self) -> Floats:
        return self.observed.total * self.proportions

    @property
    def _furthest(self) -> int:
        return int(abs(self.null_residuals()).argmax())

    @property
    def _quantities(self) -> list[str]:
        return [f"p[{level}]" for level in self.observed.column_levels]

    @property
    def _finding(self) -> str:
        return verdict(self.log_bf10, "other proportions", "the stated ones")


def goodness_of_fit(
    counts: object,
    expected: object = None,
    *,
    concentration: float = 1,
    column: str | None = None,
    weights: str | None = None,
    seed: int | None = 0,
) -> GoodnessOfFit:
    """Weigh free proportions against stated ones. The Bayes factor is exact.

    Parameters
    ----------
    counts
        A list of counts, a dict or Series of them by category, a Series of answers, or a
        DataFrame, path or bundled name.
    expected
        The stated proportions, or numbers in their ratio such as [9, 3, 3, 1]; equal by default.
        A dict is matched by name, and may add categories that nobody chose.
    concentration
        The mean Dirichlet shape under the alternative. At 1 all proportions are equally likely,
        and above it the prior's mode is at the stated ones.
    column, weights
        In data with named columns, those of the categories and of their counts.
    seed
        For the posterior draws.

    Returns
    -------
    GoodnessOfFit
        With `log_bf10` against the stated proportions.
    """
    table = one_way(counts, column, weights)
    if isinstance(expected, pd.Series) and not isinstance(expected.index, pd.RangeIndex):
        expected = dict(expected.items())
    if isinstance(expected, Mapping):
        table, expected = _on_categories(table, list(expected)), list(expected.values())
    elif expected is not None and table.has_labels and not table.ordered_sides[1]:
        raise DataError(
            f"These data give {listing(table.column_levels)} no order, so give the expected "
            "proportions by name."
        )
    if len(table.column_levels) < 2:
        raise DataError("Give two or more categories, with a count of 0 for one that nobody chose.")
    proportions = _proportions(expected, table)
    return GoodnessOfFit(
        table, proportions, checked_concentration(concentration), choose_seed(seed)
    )


def _on_categories(table: Table, names: list[Any]) -> Table:
    if table.has_labels:
        return on_levels(table, {"columns": names})
    if len(names) != len(table.column_levels):
        raise DataError(f"There are {table.counts.size} counts, so name as many categories.")
    return replace(table, column_levels=tuple(map(str, names)))


def _proportions(expected: object, table: Table) -> Floats:
    levels = table.column_levels
    try:
        shares = np.ones(len(levels)) if expected is None else np.array(expected, dtype=float)
    except (TypeError, ValueError):
        shares = np.zeros(0)
    if shares.shape != (len(levels),) or not np.isfinite(shares).all():
        raise DataError(f"Give one expected proportion for each of {listing(levels)}.")
    if not (shares > _SMALLEST_SHARE * shares.max()).all() or shares.min() <= 0:
        raise DataError(
            "Every expected proportion must be above zero. Leave out a category that cannot occur."
        )
    if (shares < 1).all() and abs(shares.sum() - 1) > 0.02:
        raise DataError(
            f"The expected proportions add up to {shares.sum():g}, not 1. Correct them, or give a "
            "ratio such as [9, 3, 3, 1]."
        )
    proportions: Floats = shares / shares.sum()
    return proportions
