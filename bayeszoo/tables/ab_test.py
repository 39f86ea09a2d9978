"""An A/B test of any number of arms, with a normal prior on the log odds ratio."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, log_ndtr

from bayeszoo.display import Section, exponential, number
from bayeszoo.errors import DataError, PriorError, warn
from bayeszoo.numerics.arms import ArmPosterior, ArmPrior
from bayeszoo.reading.two_way.arrivals import Arrivals, read_arms
from bayeszoo.reading.two_way.counts import Table
from bayeszoo.support.arrays import Array, Floats
from bayeszoo.support.validation import choose_seed
from bayeszoo.support.verdicts import verdict
from bayeszoo.tables import effect_sizes
from bayeszoo.tables.classical import ChiSquared, independence_test
from bayeszoo.tables.normal_priors import Normal, normal_prior, require_integrable, usual_sds
from bayeszoo.tables.results import TableTest, factor_fields, factor_section

DRAWS = 40_000
MOST_ARMS = 200
# The baseline prior matters if it is this many sds from the data, and adds this share of events.
_FAR, _MUCH = 2.5, 0.1


@dataclass(frozen=True, repr=False, eq=False)
class ABTest(TableTest):
    """The rates of several arms. Every contrast is against the first arm.

    `table` has a row for each arm, with successes in its first column.
    """

    observed: Table
    prior: Normal
    baseline: Normal
    arrivals: Arrivals | None
    seed: int | None

    @cached_property
    def log_bf10(self) -> float:
        """Different rates against one shared rate."""
        return self._log_bf10_of(self.observed.counts)

    @cached_property
    def arms(self) -> pd.DataFrame:
        """Each arm's counts, posterior mean `rate`, `p_best`, `expected_loss` and `log_bf_best`.

        The last is one-sided: for this arm having the highest rate, against equal rates.
        """
        (log_best, loss), counts = self._posterior.choices, self.observed.counts
        if self.prior.mean:
            log_prior = log_ndtr(np.array([-1, 1]) * self.prior.mean / self.prior.sd)
        else:
            log_prior = np.full(len(counts), -math.log(len(counts)))
        columns = {
            "successes": counts[:, 0],
            "trials": counts.sum(axis=1),
            "rate": self.draws.iloc[:, : len(counts)].mean().to_numpy(),
            "p_best": np.exp(log_best),
            "expected_loss": loss,
            "log_bf_best": self.log_bf10 + log_best - log_prior,
        }
        return pd.DataFrame(columns, pd.Index(self.observed.row_levels, name="arm"))

    @cached_property
    def history(self) -> pd.DataFrame:
        """`n` and `log_bf10` as the data arrived, at up to 200 times."""
        if self.arrivals is None:
            raise DataError(
                "These counts have no order of arrival. Give a row for each person, a column of "
                "times, or counts with a row for each batch."
            )
        totals = self.arrivals.totals
        columns = {"n": totals.sum(axis=(1, 2)), "log_bf10": self.log_bf10s(totals)}
        return pd.DataFrame(columns, self.arrivals.times)

    @property
    def cautions(self) -> list[str]:
        """A sentence if the data are so far from the baseline prior that it moves the rates."""
        pooled, (mean, sd) = self.observed.counts.sum(axis=0) + 0.5, self._baseline
        logit = math.log(pooled[0] / pooled[1])
        gap = abs(logit - mean) / sd
        if gap < _FAR or gap / sd < _MUCH * pooled.min():
            return []
        return [
            f"The overall rate has a logit of {logit:.1f}, far from the baseline prior "
            f"{self._baseline}, which therefore acts like {number(gap / sd, 2)} more of the rarer "
            "outcome. Give a baseline around the rate that you expected, or 'normal(0, 5)'."
        ]

    @property
    def chi_squared(self) -> ChiSquared:
        """Pearson's test of equal rates."""
        return independence_test(self.observed.counts)

    @property
    def effect_name(self) -> str:
        """The odds ratio of the leading challenger against the first arm."""
        return self._contrast("odds_ratio", self._challenger)

    @cached_property
    def draws(self) -> pd.DataFrame:
        """Independent posterior draws of the quantities in `summary`."""
        logits = self._posterior.draw(DRAWS, np.random.default_rng(self.seed))
        rates, names = expit(logits), self.observed.row_levels
        columns = {f"rate[{name}]": rates[:, arm] for arm, name in enumerate(names)}
        contrasts = {
            "difference": rates - rates[:, :1],
            "risk_ratio": rates / rates[:, :1],
            "odds_ratio": np.exp(logits - logits[:, :1]),
        }
        for kind, values in contrasts.items():
            columns |= {self._contrast(kind, arm): values[:, arm] for arm in range(1, len(names))}
        return pd.DataFrame(columns)

    def log_bf10s(self, stack: Array) -> Floats:
        return self._arm_prior.log_bf10(stack)

    def plots(self) -> dict[str, str]:
        history = {} if self.arrivals is None else {"evidence": "tables.evidence"}
        return {"arms": "tables.arms", **history, **super().plots()}

    def sections(self) -> list[Section]:
        names, arms = self.observed.row_levels, self.arms
        factors = {"the rates differ": self.log_bf10}
        factors |= {
            f"{name} is best": x for name, x in zip(names, arms["log_bf_best"], strict=True)
        }
        priors = f"Each hypothesis is weighed against equal rates. Prior: {self._prior_text}."
        shown = arms.iloc[:, :5].assign(p_best=list(map(exponential, self._posterior.choices[0])))
        notes = [
            "Given that the rates differ, p_best is the probability of the highest rate, and the "
            "expected loss is the rate that choosing an arm gives up."
        ]
        if self.observed.dropped:
            notes.append(f"Left out for a blank answer: {self.observed.dropped:,}.")
        return [
            Section(f"A/B test: the rate of {self.observed.column_label(0)}", shown, notes),
            factor_section(factors, self._finding, priors, *self.cautions),
            effect_sizes.summary_section(self._summary, f"Each contrast is against {names[0]}."),
            Section("Classical test", text=self.chi_squared.sentences("Pearson's chi-squared")),
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "analysis": "ab_test",
            "table": self.observed.to_dict(),
            "prior": str(self.prior),
            "baseline": str(self._baseline),
            **factor_fields(self.log_bf10),
            "cautions": self.cautions,
            "arms": self.arms,
            "summary": self._summary,
            "chi_squared": asdict(self.chi_squared),
            "history": None if self.arrivals is None else self.history,
        }

    def paragraph(self) -> str:
        arms, names = self.arms, self.observed.row_levels
        best = str(arms["p_best"].idxmax())
        shares = [
            f"{name} ({yes:,} of {yes + no:,})"
            for name, (yes, no) in zip(names, self.observed.counts.tolist(), strict=True)
        ]
        return (
            f"We compared the rate of {self.observed.column_label(0)} in {', '.join(shares[:-1])} "
            f"and {shares[-1]} by a Bayesian A/B test (Kass and Vaidyanathan 1992), with "
            f"{self._prior_text}. {self._finding} Given that the rates differ, {best} has the "
            f"highest with probability {number(arms['p_best'].max())}, and choosing it has an "
            f"expected loss of {number(arms['expected_loss'][best])}. The odds ratio of "
            f"{names[self._challenger]} against {names[0]} is "
            f"{effect_sizes.interval_text(self._summary, self.effect_name)}."
        )

    def _log_bf10_of(self, counts: Array) -> float:
        return float(self.log_bf10s(counts[None])[0])

    def _usual_priors(self) -> list[float]:
        return usual_sds(self.prior)

    def _with_prior(self, prior: object) -> Self:
        return replace(self, prior=_effect_prior(prior, self.observed, self.prior.mean))

    def _factor_rows(self) -> list[dict[str, Any]]:
        return [{"sd": self.prior.sd, "prior": str(self.prior), **factor_fields(self.log_bf10)}]

    @property
    def _baseline(self) -> Normal:
        """Arms that scatter independently cannot have a mean that is tighter than this."""
        least = self.prior.sd / math.sqrt(2 * len(self.observed.counts))
        return Normal(self.baseline.mean, max(self.baseline.sd, least))

    @property
    def _arm_prior(self) -> ArmPrior:
        return ArmPrior(*self.prior, *self._baseline)

    @cached_property
    def _posterior(self) -> ArmPosterior:
        return ArmPosterior(self._arm_prior.different(self.observed.counts[None]))

    @property
    def _challenger(self) -> int:
        return 1 + int(self.draws.iloc[:, 1 : len(self.observed.counts)].mean().argmax())

    def _contrast(self, kind: str, arm: int) -> str:
        names = self.observed.row_levels
        return kind if len(names) == 2 else f"{kind}[{names[arm]}]"

    @property
    def _prior_text(self) -> str:
        between = "" if len(self.observed.counts) == 2 else " of any two arms"
        return f"{self.prior} on the log odds ratio{between} and {self._baseline} on the mean logit"

    @property
    def _finding(self) -> str:
        return verdict(self.log_bf10, "different rates", "equal rates")


def ab_test(
    successes: object,
    trials: object = None,
    *,
    names: Sequence[Any] | None = None,
    prior: str | float = "normal(0, 1)",
    baseline: str | float = "normal(0, 1)",
    group: str | None = None,
    outcome: str | None = None,
    counts: str | None = None,
    time: str | None = None,
    success: object = None,
    seed: int | None = 0,
) -> ABTest:
    """Compare the rates of two or more arms, by quadrature.

    Parameters
    ----------
    successes, trials
        Counts by arm, as lists, dicts or Series; or new counts with a row for each batch and a
        column for each arm. Without `trials`, the first argument is a table or data with named
        columns, as in `two_proportions`. If `trials` names a column, `outcome` holds successes.
    names
        Labels for plain counts, or the named arms to compare. The first is the control.
    prior
        A normal prior on the log odds ratio of any two arms, or its sd. With two arms it may have
        a mean, which is for the second against the first.
    baseline
        A normal prior on the arms' mean logit, under both hypotheses.
    group, outcome, counts, time
        The columns of the arm, the outcome, the counts and the time of arrival.
    success
        The level of `outcome` to count.
    seed
        For the posterior draws.

    Returns
    -------
    ABTest
        With `log_bf10` against equal rates, `arms` and, if the data have an order, `history`.
    """
    columns = {"group": group, "outcome": outcome, "counts": counts, "time": time}
    table, arrivals = read_arms(successes, trials, names, success, **columns)
    if not 2 <= len(table.counts) <= MOST_ARMS:
        raise DataError(f"Give from 2 to {MOST_ARMS} arms, not {len(table.counts):,}.")
    require_integrable(table.total)
    priors = _effect_prior(prior, table), normal_prior(baseline)
    test = ABTest(table, *priors, arrivals, choose_seed(seed))
    for caution in test.cautions:
        warn(caution)
    return test


def _effect_prior(prior: object, table: Table, mean: float = 0.0) -> Normal:
    found = normal_prior(prior, mean)
    if found.mean and len(table.counts) > 2:
        raise PriorError(
            "With more than two arms the prior treats all alike, so its mean must be 0. Pick two "
            "arms with the names option."
        )
    return found
