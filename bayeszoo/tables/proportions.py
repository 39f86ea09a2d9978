"""Two independent proportions, as in an A/B test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from bayeszoo.display import Section, exponential, number
from bayeszoo.errors import DataError, PriorError, listing
from bayeszoo.numerics.betas import Beta, expected_shortfall, log_probability_above
from bayeszoo.numerics.gammas import log_gamma_draws
from bayeszoo.numerics.table_factors import log_bf_groups
from bayeszoo.reading.two_way.table import Table, read_table
from bayeszoo.reading.two_way.two_groups import groups_from_counts, groups_from_table
from bayeszoo.support.validation import choose_seed
from bayeszoo.support.verdicts import verdict
from bayeszoo.tables import effect_sizes
from bayeszoo.tables.rate_priors import RatePrior, as_shapes, rate_prior, usual_priors
from bayeszoo.tables.results import TableTest, factor_fields, factor_section

GroupPriors: TypeAlias = RatePrior | Sequence[RatePrior] | Mapping[Any, RatePrior]

DRAWS = 20_000


@dataclass(frozen=True, repr=False, eq=False)
class TwoProportions(TableTest):
    """Two binomial rates. Every contrast is of the second group against the first.

    `table` has a row for each group, with successes in its first column.
    """

    observed: Table
    priors: tuple[Beta, Beta]
    seed: int | None

    @property
    def effect_name(self) -> str:
        return "difference"

    @property
    def names(self) -> tuple[Any, ...]:
        """The two groups, in order."""
        return self.observed.row_levels

    @property
    def null_prior(self) -> Beta:
        """The prior of the one rate that the null allows: the groups' shapes, averaged."""
        first, second = self.priors
        return Beta((first.a + second.a) / 2, (first.b + second.b) / 2)

    @cached_property
    def posteriors(self) -> dict[Any, Beta]:
        """Each group's posterior by name. It can be the `prior` of the next batch of data."""
        groups = zip(self.names, self.priors, self.observed.counts.tolist(), strict=True)
        return {name: Beta(prior.a + yes, prior.b + no) for name, prior, (yes, no) in groups}

    @property
    def log_bf10(self) -> float:
        """Different rates against one shared rate."""
        shapes = [prior.shapes for prior in self.priors]
        return log_bf_groups(self.observed.counts, shapes, self.null_prior.shapes)

    @property
    def probability_greater(self) -> "pd.Series[float]":
        """For each group, the posterior probability that its rate is the higher."""
        return self._by_group(np.exp(self._log_orders).tolist(), "probability_greater")

    @property
    def log_bf_greater(self) -> "pd.Series[float]":
        """For each group, the log Bayes factor of its rate being the higher, against equality."""
        shifts = np.subtract(self._log_orders, _log_orders(*self.priors))
        return self._by_group((self.log_bf10 + shifts).tolist(), "log_bf_greater")

    @property
    def expected_loss(self) -> "pd.Series[float]":
        """For each group, the rate that choosing it is expected to give up."""
        first, second = self.posteriors.values()
        losses = [expected_shortfall(first, second), expected_shortfall(second, first)]
        return self._by_group(losses, "expected_loss")

    @cached_property
    def draws(self) -> pd.DataFrame:
        """Exact posterior draws of the quantities in `summary`."""
        shapes = np.array([rate.shapes for rate in self.posteriors.values()])
        logs = log_gamma_draws(shapes, DRAWS, self.seed)
        log_odds = logs[:, :, 0] - logs[:, :, 1]
        log_rates = -np.logaddexp(0, -log_odds)
        rates = np.exp(log_rates)
        with np.errstate(over="ignore"):
            values = [rates, np.diff(rates), np.exp(np.diff(log_rates)), np.exp(np.diff(log_odds))]
        return pd.DataFrame(np.hstack(values), columns=self._quantities)

    def sections(self) -> list[Section]:
        first, second = self.names
        factors = {f"{first} and {second} differ": self.log_bf10}
        factors |= {self._order(i): float(x) for i, x in enumerate(self.log_bf_greater)}
        priors = (
            f"Each hypothesis is weighed against equal rates. Prior: {self._prior_text} on the "
            f"separate rates, and {self.null_prior} on the shared one."
        )
        meaning = f"The difference is {second} - {first}, and the ratios are {second} / {first}."
        choices = {
            "posterior": [str(rate) for rate in self.posteriors.values()],
            "P(higher rate)": [exponential(log_p) for log_p in self._log_orders],
            "expected loss": self.expected_loss.to_numpy(),
        }
        loss = "The expected loss of choosing a group assumes that a higher rate is better."
        return [
            self.observed.section(f"Two proportions: the rate of {self.observed.column_label(0)}"),
            factor_section(factors, self._finding, priors),
            effect_sizes.summary_section(self._summary, meaning),
            Section("Choice", pd.DataFrame(choices, list(self.names)), [loss]),
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "analysis": "two_proportions",
            "table": self.observed.to_dict(),
            "priors": dict(zip(self.names, map(str, self.priors), strict=True)),
            "null_prior": str(self.null_prior),
            "posteriors": {name: rate.shapes for name, rate in self.posteriors.items()},
            **factor_fields(self.log_bf10),
            "log_bf_greater": self.log_bf_greater,
            "probability_greater": self.probability_greater,
            "expected_loss": self.expected_loss,
            "summary": self._summary,
        }

    def paragraph(self) -> str:
        first, second = self.names
        shares = [f"{yes:,} of {yes + no:,}" for yes, no in self.observed.counts.tolist()]
        return (
            f"We compared the rate of {self.observed.column_label(0)} in {first} ({shares[0]}) and "
            f"{second} ({shares[1]}), with {self._prior_text} priors. {self._finding} Given that "
            f"the rates differ, {second} minus {first} is "
            f"{effect_sizes.interval_text(self._summary, 'difference')}, and the probability that "
            f"{second} has the higher rate is {number(self.probability_greater.iloc[1])}."
        )

    def _summarise(self, points: list[float]) -> pd.DataFrame:
        first, second = self.posteriors.values()
        contrasts = (
            effect_sizes.difference_row,
            effect_sizes.risk_ratio_row,
            effect_sizes.odds_ratio_row,
        )
        rows = [effect_sizes.rate_row(rate, points) for rate in (first, second)]
        rows += [contrast(first, second, points) for contrast in contrasts]
        return effect_sizes.summary_frame(dict(zip(self._quantities, rows, strict=True)), points)

    def _usual_priors(self) -> list[object]:
        return usual_priors(self.priors[0] if self.priors[0] == self.priors[1] else self.priors)

    def _with_prior(self, prior: object) -> Self:
        return replace(self, priors=_group_priors(as_shapes(prior), self.names))

    def _factor_rows(self) -> list[dict[str, Any]]:
        order = {f"P({self._order(1)})": self.probability_greater.iloc[1]}
        return [{"prior": self._prior_text, **factor_fields(self.log_bf10), **order}]

    @cached_property
    def _log_orders(self) -> list[float]:
        return _log_orders(*self.posteriors.values())

    @property
    def _quantities(self) -> list[str]:
        return [*(f"rate[{name}]" for name in self.names), "difference", "risk_ratio", "odds_ratio"]

    @property
    def _finding(self) -> str:
        return verdict(self.log_bf10, "different rates", "equal rates")

    @property
    def _prior_text(self) -> str:
        return " and ".join(dict.fromkeys(map(str, self.priors)))

    def _order(self, higher: int) -> str:
        return f"{self.names[higher]} > {self.names[1 - higher]}"

    def _by_group(self, values: list[float], name: str) -> "pd.Series[float]":
        return pd.Series(values, pd.Index(self.names, name=self.observed.row_name), float, name)


def two_proportions(
    successes: object,
    trials: object = None,
    *,
    names: Sequence[Any] | None = None,
    prior: GroupPriors = "uniform",
    group: str | None = None,
    outcome: str | None = None,
    counts: str | None = None,
    success: object = None,
    seed: int | None = 0,
) -> TwoProportions:
    """Compare the second group's rate with the first's, under independent beta priors.

    Parameters
    ----------
    successes, trials
        Pairs of counts, or dicts or Series keyed by group. Without `trials`, the first argument is
        a table with a row for each group, or data with named columns.
    names
        Labels for a plain pair, or two named groups in order.
    prior
        "uniform", "jeffreys", "beta(a, b)" or a pair of shapes; or one of those for each group.
    group, outcome, counts
        The columns of the group, the outcome and the counts.
    success
        The level of `outcome` to count.
    seed
        For the posterior draws.

    Returns
    -------
    TwoProportions
        With the exact `log_bf10` for different rates.
    """
    if trials is None:
        if isinstance(successes, Mapping) or _is_pair(successes):
            raise DataError("Give the trials too, as in two_proportions([72, 120], [600, 750]).")
        crossed, _ = read_table(successes, group, outcome, counts)
        table = groups_from_table(crossed, names, success)
    else:
        table = groups_from_counts(successes, trials, names)
    if len(levels := table.row_levels) != 2:
        raise DataError(
            f"Give exactly two groups, not {len(levels):,} ({listing(levels)}). Pick two named "
            "groups with the names option, or compare them all with ab_test."
        )
    return TwoProportions(table, _group_priors(prior, table.row_levels), choose_seed(seed))


def _is_pair(values: object) -> bool:
    return isinstance(values, list | tuple | np.ndarray | pd.Series) and all(
        isinstance(value, Real) for value in values
    )


def _log_orders(first: Beta, second: Beta) -> list[float]:
    return [log_probability_above(second, first), log_probability_above(first, second)]


def _group_priors(prior: object, names: Sequence[Any]) -> tuple[Beta, Beta]:
    if isinstance(prior, Mapping):
        if absent := [name for name in names if name not in prior]:
            raise PriorError(f"Give a prior for each group. There is none for {listing(absent)}.")
        return rate_prior(prior[names[0]]), rate_prior(prior[names[1]])
    match prior:
        case [str() | Beta() | [_, _] as first, second]:
            return rate_prior(first), rate_prior(second)
    shared = rate_prior(prior)
    return shared, shared
