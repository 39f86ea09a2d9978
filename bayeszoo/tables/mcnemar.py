"""The Bayesian McNemar test of matched binary outcomes (Matsavelas 2019, section 5.1)."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayeszoo.display import Section, number
from bayeszoo.errors import DataError, listing
from bayeszoo.numerics.betas import Beta
from bayeszoo.numerics.gammas import log_gamma_draws
from bayeszoo.numerics.table_factors import pair_log_evidences
from bayeszoo.numerics.weights import normalised
from bayeszoo.reading.two_way.table import Table, as_table
from bayeszoo.support.arrays import Floats
from bayeszoo.support.validation import choose_seed
from bayeszoo.support.verdicts import verdict
from bayeszoo.tables import effect_sizes
from bayeszoo.tables.classical import ChiSquared, chi_squared_test, symmetry_residuals
from bayeszoo.tables.rate_priors import RatePrior, as_shapes, rate_prior, usual_priors
from bayeszoo.tables.results import TableTest, factor_fields, factor_section

DRAWS = 100_000


@dataclass(frozen=True, repr=False, eq=False)
class McNemar(TableTest):
    """A test of whether the two kinds of discordant pair are equally likely.

    `prior` and `posterior` are of the upper right cell's share of the discordant pairs.
    """

    observed: Table
    prior: Beta
    seed: int | None
    null = "symmetry"

    @property
    def effect_name(self) -> str:
        return "odds_ratio"

    @property
    def discordant(self) -> tuple[int, int]:
        """The upper right and lower left counts."""
        return int(self.observed.counts[0, 1]), int(self.observed.counts[1, 0])

    @property
    def posterior(self) -> Beta:
        """Of the upper right cell's share of the discordant pairs."""
        upper, lower = self.discordant
        return Beta(self.prior.a + upper, self.prior.b + lower)

    @property
    def log_evidence_null(self) -> float:
        """Given the number of discordant pairs, and with the binomial coefficient kept."""
        return pair_log_evidences(self.discordant, self.prior.shapes)[0]

    @property
    def log_evidence_alternative(self) -> float:
        """On the same terms as `log_evidence_null`."""
        return pair_log_evidences(self.discordant, self.prior.shapes)[1]

    @property
    def log_bf10(self) -> float:
        """Unequal proportions against equal ones."""
        null, alternative = pair_log_evidences(self.discordant, self.prior.shapes)
        return alternative - null

    @property
    def chi_squared(self) -> ChiSquared:
        """McNemar's classical test."""
        observed = np.array(self.discordant)
        return chi_squared_test(observed, np.full(2, observed.mean()), df=int(observed.any()))

    @cached_property
    def draws(self) -> pd.DataFrame:
        """Exact posterior draws of the quantities in `summary`."""
        shapes = np.array([self._concordant_shape, *self.posterior.shapes])
        logs = log_gamma_draws(shapes, DRAWS, self.seed)
        difference: Floats = normalised(logs, 1) @ [0, 1, -1]
        with np.errstate(over="ignore"):
            odds_ratio = np.exp(logs[:, 1] - logs[:, 2])
        return pd.DataFrame({"difference": difference, "odds_ratio": odds_ratio})

    def null_residuals(self) -> Floats:
        return symmetry_residuals(self.observed.counts)

    def sections(self) -> list[Section]:
        table = self.observed
        evidences = (
            f"Log evidence: {number(self.log_evidence_null, 5)} for equal proportions and "
            f"{number(self.log_evidence_alternative, 5)} for unequal ones."
        )
        prior = f"Prior: {self.prior} on the share of discordant pairs that have {self._pair(0)}."
        meaning = (
            f"The difference is {self._difference}. The odds ratio is pairs with {self._pair(0)} "
            f"over pairs with {self._pair(1)}."
        )
        return [
            table.section(f"McNemar test of {table.row_name} and {table.column_name}"),
            factor_section({"unequal proportions": self.log_bf10}, self._finding, evidences, prior),
            effect_sizes.summary_section(self._summary, meaning),
            Section("Classical test", text=self.chi_squared.sentences("McNemar's chi-squared")),
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "analysis": "mcnemar",
            "table": self.observed.to_dict(),
            "prior": str(self.prior),
            **factor_fields(self.log_bf10),
            "log_evidence_null": self.log_evidence_null,
            "log_evidence_alternative": self.log_evidence_alternative,
            "summary": self._summary,
            "chi_squared": asdict(self.chi_squared),
        }

    def paragraph(self) -> str:
        return (
            f"We compared {self.observed.row_name} with {self.observed.column_name} in "
            f"{self.observed.total:,} pairs, {sum(self.discordant):,} of them discordant, by a "
            f"Bayesian McNemar test with a {self.prior} prior. {self._finding} The difference "
            f"{self._difference} is {effect_sizes.interval_text(self._summary, 'difference')}."
        )

    def _summarise(self, points: list[float]) -> pd.DataFrame:
        upper, lower = self.posterior.shapes
        total = upper + lower + self._concordant_shape
        mean = (upper - lower) / total
        sd = math.sqrt(max(0, (upper + lower) / total - mean**2) / (total + 1))
        rows = {
            "difference": [mean, sd, *np.quantile(self.draws["difference"], points)],
            "odds_ratio": effect_sizes.odds_row(self.posterior, points),
        }
        return effect_sizes.summary_frame(rows, points)

    def _usual_priors(self) -> list[object]:
        return usual_priors(self.prior)

    def _with_prior(self, prior: object) -> Self:
        return replace(self, prior=rate_prior(as_shapes(prior)))

    def _factor_rows(self) -> list[dict[str, Any]]:
        evidence = {"log_evidence_alternative": self.log_evidence_alternative}
        return [{"prior": str(self.prior), **factor_fields(self.log_bf10), **evidence}]

    @property
    def _concordant_shape(self) -> float:
        """Each diagonal cell has the mean prior shape of the other two. No factor depends on it."""
        return float(self.observed.counts.trace()) + sum(self.prior.shapes)

    @property
    def _finding(self) -> str:
        return verdict(self.log_bf10, "unequal proportions", "equal ones")

    @property
    def _difference(self) -> str:
        return f"P({self.observed.column_label(1)}) - P({self.observed.row_label(1)})"

    def _pair(self, row: int) -> str:
        return f"{self.observed.row_label(row)} and {self.observed.column_label(1 - row)}"


def mcnemar(
    table: object,
    prior: RatePrior = "uniform",
    *,
    rows: str | None = None,
    columns: str | None = None,
    counts: str | None = None,
    levels: Sequence[Any] | None = None,
    seed: int | None = 0,
) -> McNemar:
    """Weigh unequal against equal proportions in a 2 x 2 table of matched pairs.

    Parameters
    ----------
    table, rows, columns, counts
        The pairs, as in `independence`.
    levels
        The levels that both variables share, in order.
    prior
        A beta prior on the upper right cell's share of the discordant pairs, which the null sets
        to one half.
    seed
        For the posterior draws.

    Returns
    -------
    McNemar
        With the exact `log_bf10` for unequal proportions.
    """
    pairs = as_table(table, rows, columns, counts, square=True, levels=levels)
    if len(pairs.row_levels) != 2:
        raise DataError(
            f"McNemar's test needs two levels, and these data have {len(pairs.row_levels)}: "
            f"{listing(pairs.row_levels)}. Use symmetry for a larger square table."
        )
    return McNemar(pairs, rate_prior(prior), choose_seed(seed))
