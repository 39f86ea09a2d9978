"""The Bayes factor for a trend in a table with ordered levels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayeszoo.display import Section, number
from bayeszoo.errors import BayesZooError, EvidenceError, PriorError, listing, require_choice
from bayeszoo.fits.fit import Fit
from bayeszoo.fits.fitting import fit_problem
from bayeszoo.inference.conjugate.two_way import sequence_log_evidence
from bayeszoo.inference.sampling.settings import Settings
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.priors.distributions import read_prior
from bayeszoo.problems.catalog import load_model
from bayeszoo.problems.level_order import by_side, on_levels, side_of, sides
from bayeszoo.problems.problem import Problem, Request
from bayeszoo.problems.two_way import from_table
from bayeszoo.problems.two_way_kinds import trend_scores
from bayeszoo.reading.two_way.table import Table, as_table
from bayeszoo.support.arrays import Array, Floats
from bayeszoo.support.validation import choose_seed
from bayeszoo.support.verdicts import verdict
from bayeszoo.tables import effect_sizes
from bayeszoo.tables.classical import ChiSquared, trend_test
from bayeszoo.tables.normal_priors import SENSITIVITY_SDS
from bayeszoo.tables.plans import FIXED, fixed_by, missing_plan
from bayeszoo.tables.results import TableTest, factor_fields, factor_section
from bayeszoo.tables.sample_size.screening import in_doubt, screened_log_bf, shared_log_evidences

PLANS = [plan for plan in FIXED if plan != "both"]
DEFAULT_PRIOR = "normal(0, 1)"
TARGET_ERROR = 0.01
_MOST_IN_WORDS = 6


@dataclass(frozen=True, repr=False, eq=False)
class Trend(TableTest):
    """A test of a trend against independence. `options` are those of the ordered_table model."""

    observed: Table
    sampling: str
    prior: str | float
    options: Mapping[str, Any]
    seed: int
    batch = 1000

    @cached_property
    def fit(self) -> Fit:
        """The fit of the ordered_table model. A variable with fixed totals is its first."""
        return fit_problem(replace(self.problem, cautions=[]), Settings(self.seed))

    @cached_property
    def problem(self) -> Problem:
        """The model joined to the table, before any sampling."""
        table = self.observed
        if self.sampling == "columns":
            table = replace(
                table,
                counts=table.counts.T,
                row_levels=table.column_levels,
                column_levels=table.row_levels,
                row_name=table.column_name,
                column_name=table.row_name,
                ordered_sides=table.ordered_sides[::-1],
            )
        options = {**self.options, "rows_fixed": self.sampling in ("rows", "columns")}
        request = Request(priors={"slope": self._prior_text}, options=options)
        return from_table(load_model("ordered_table"), table, request)

    @property
    def log_bf10(self) -> float:
        """A trend against independence. Reading it runs Stan, and `mcse` is its error."""
        if not self.reliable:
            notes = " ".join(self._evidence.notes)
            raise EvidenceError(f"The evidence for a trend is unreliable. {notes}")
        return self._evidence.log_z - null_log_evidence(self.observed.counts)

    @property
    def mcse(self) -> float:
        """The Monte Carlo standard error of `log_bf10`."""
        return self._evidence.mcse

    @property
    def reliable(self) -> bool:
        """Whether the evidence passed its checks. If not, there is no Bayes factor."""
        return self._evidence.reliable

    @property
    def scores(self) -> dict[str, Floats | None]:
        """Each variable's scores by name, or None if it has no order."""
        found = trend_scores(self.observed, self.options)
        return {name: scores for (name, _), scores in zip(sides(self.observed), found, strict=True)}

    @property
    def chi_squared(self) -> ChiSquared:
        """Mantel's test of the correlation of the scores, or of equal mean scores."""
        return trend_test(self.observed.counts, *trend_scores(self.observed, self.options))

    @property
    def effect_name(self) -> str:
        """The odds ratio for one step, or with an unordered variable its most extreme level's."""
        if "odds_ratio" in self.draws:
            return "odds_ratio"
        return str(self.draws.median().apply(np.log).abs().idxmax())

    @cached_property
    def draws(self) -> pd.DataFrame:
        """Posterior draws of the odds ratios."""
        logs = self.fit.draws.filter(regex="^log_(extreme_)?odds_ratio").reset_index(drop=True)
        with np.errstate(over="ignore"):
            return logs.apply(np.exp).rename(columns=lambda name: name.removeprefix("log_"))

    def screened_log_bf10s(self, stack: Array, bound: float) -> Floats:
        rng = np.random.default_rng(self.seed)
        typical = self._with_counts(np.ceil(stack.mean(axis=0) + 1e-9).astype(np.int64))
        cells = (stack.swapaxes(1, 2) if self.sampling == "columns" else stack).reshape(
            len(stack), -1
        )
        log_zs, errors = shared_log_evidences(typical.problem, cells, rng)
        nulls = np.array([null_log_evidence(counts) for counts in stack])
        log_bfs, seen = log_zs - nulls, cells.any(axis=1)
        for study in np.flatnonzero(in_doubt(log_bfs, errors, bound) & seen):
            problem = self._with_counts(stack[study]).problem
            log_bfs[study] = screened_log_bf([problem], -nulls[study], bound, rng)
        return np.where(seen, log_bfs, 0.0)

    def sections(self) -> list[Section]:
        table = self.observed
        name = "Mantel's chi-squared for a trend"
        return [
            table.section(f"Trend in {table.row_name} and {table.column_name}"),
            self.factor_section(),
            effect_sizes.summary_section(self._summary, self._meaning),
            Section("Classical test", text=self.chi_squared.sentences(name)),
        ]

    def factor_section(self) -> Section:
        """The Bayes factor for printing, with its error, scores and prior."""
        error = f"The Monte Carlo error of the log is {number(self.mcse, 1)}."
        label = f"trend (fixed: {fixed_by(self.sampling, self.observed)})"
        return factor_section({label: self.log_bf10}, f"{self.finding} {error}", self._model)

    def to_dict(self) -> dict[str, Any]:
        return {
            "analysis": "trend",
            "table": self.observed.to_dict(),
            "sampling": self.sampling,
            "scores": self.scores,
            "prior": self._prior_text,
            **factor_fields(self.log_bf10),
            "mcse": self.mcse,
            "reliable": self.reliable,
            "summary": self._summary,
            "chi_squared": asdict(self.chi_squared),
            "seed": self.seed,
        }

    def paragraph(self) -> str:
        table = self.observed
        return (
            f"We tested for a trend in {table.row_name} and {table.column_name} "
            f"(n = {table.total:,}) by the Bayes factor of an association model (Goodman 1979), "
            f"with {fixed_by(self.sampling, table)} fixed. {self._model} {self.finding} Given a "
            f"trend, {self.effect_name.replace('odds_ratio', 'the odds ratio', 1)} is "
            f"{effect_sizes.interval_text(self._summary, self.effect_name)}. {self._meaning}"
        )

    @property
    def finding(self) -> str:
        """The Bayes factor in one sentence."""
        return verdict(self.log_bf10, "a trend", "independence")

    def _usual_priors(self) -> list[Any]:
        if self.prior == DEFAULT_PRIOR:
            return list(SENSITIVITY_SDS)
        own = read_prior(self._prior_text)
        return [str(own.stretched(factor)) for factor in SENSITIVITY_SDS]

    def _with_prior(self, prior: Any) -> Self:
        return replace(self, prior=prior)

    def _factor_rows(self) -> list[dict[str, Any]]:
        name = "prior" if isinstance(self.prior, str) else "sd"
        return [{name: self.prior, **factor_fields(self.log_bf10), "mcse": self.mcse}]

    @cached_property
    def _evidence(self) -> Evidence:
        return self.fit.evidence(target_error=TARGET_ERROR)

    @property
    def _prior_text(self) -> str:
        return self.prior if isinstance(self.prior, str) else f"normal(0, {self.prior})"

    @property
    def _model(self) -> str:
        parts = []
        for (name, levels), scores in zip(sides(self.observed), self.scores.values(), strict=True):
            if scores is None:
                parts.append(f"{name} has no order, so each level has its own slope")
            else:
                pairs = [
                    level if level == f"{score:g}" else f"{level} = {score:g}"
                    for level, score in zip(levels, scores, strict=True)
                ]
                parts.append(f"{name} is scored {listing(pairs, _MOST_IN_WORDS)}")
        return (
            f"Here {', and '.join(parts)}. The standardised slope has a {self._prior_text} prior."
        )

    @property
    def _meaning(self) -> str:
        ordered = [name for name, scores in self.scores.items() if scores is not None]
        if len(ordered) == 1:
            return (
                f"A level's odds ratio is its odds of scoring one more in {ordered[0]}, over the "
                "average level's."
            )
        return (
            f"The odds ratio is for scoring one more in both {ordered[0]} and {ordered[1]}, and "
            "the extreme one is for the highest scores against the lowest. Above 1, they rise "
            "together."
        )


def null_log_evidence(counts: Array) -> float:
    """The ordered_table model's evidence when its slope is zero: two uniform margins."""
    return math.fsum(sequence_log_evidence(counts.sum(axis), 1.0) for axis in (0, 1))


def trend(
    table: object,
    sampling: str | None = None,
    *,
    rows: str | None = None,
    columns: str | None = None,
    counts: str | None = None,
    levels: Mapping[str, Sequence[Any]] | None = None,
    scores: Mapping[str, Sequence[float]] | None = None,
    unordered: str | None = None,
    prior: str | float = DEFAULT_PRIOR,
    seed: int | None = 0,
) -> Trend:
    """Weigh an association that follows the order of the levels against independence.

    Parameters
    ----------
    table, rows, columns, counts
        The data, as in `independence`.
    sampling
        Which totals the design fixed: "poisson" (none), "joint", "rows" or "columns".
    levels
        The order of either variable's levels, under its name or under "rows" or "columns".
    scores
        Either variable's scores, in the order of its levels. By default they are the levels'
        values if those are numbers, and else 1, 2, 3...
    unordered
        A variable whose levels have no order. Each then gets its own slope.
    prior
        On the standardised slope, which is near the correlation of the scores. A number is the
        sd of a normal, and "normal(0, 1) T[0, ]" makes the test one-sided.
    seed
        For the posterior draws and the evidence.

    Returns
    -------
    Trend
        With `log_bf10` for a trend and its Monte Carlo error `mcse`.
    """
    data = on_levels(as_table(table, rows, columns, counts), levels)
    if sampling is None:
        raise missing_plan(data, PLANS)
    if sampling == "both":
        raise BayesZooError(
            "The trend test has no factor for two fixed margins. Use sampling 'joint': margins "
            "say next to nothing of a trend."
        )
    require_choice("sampling plan", sampling, PLANS)
    names = [name for name, _ in sides(data)]
    if names[0] == names[1]:
        names = [f"{names[0]} 1", f"{names[0]} 2"]
        data = replace(data, row_name=names[0], column_name=names[1])
    given = {names[side]: list(values) for side, values in by_side(data, scores, "scores").items()}
    options: dict[str, Any] = {"scores": given} if given else {}
    if unordered is not None:
        options["unordered"] = names[side_of(data, unordered)]
    test = Trend(data, sampling, prior, options, choose_seed(seed))
    if test.problem.improper:  # Building the problem also refuses any other mistake at once.
        raise PriorError("A Bayes factor needs a proper prior, such as 'normal(0, 1)'.")
    return test
