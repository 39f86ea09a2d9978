"""The Bayes factor for association in a two-way table."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bayeszoo.display import Section
from bayeszoo.errors import BayesZooError, DataError, PriorError, require_choice
from bayeszoo.numerics.betas import Beta
from bayeszoo.numerics.table_factors import LOG_BF10, checked_concentration
from bayeszoo.numerics.weights import normalised
from bayeszoo.problems.level_order import is_ordered, on_levels
from bayeszoo.reading.two_way.table import Table, as_table
from bayeszoo.support.arrays import Array, Floats
from bayeszoo.support.validation import choose_seed
from bayeszoo.support.verdicts import verdict
from bayeszoo.tables import effect_sizes
from bayeszoo.tables.classical import ChiSquared, adjusted_residuals, independence_test
from bayeszoo.tables.plans import FIXED, fixed_by, missing_plan
from bayeszoo.tables.results import TableTest, factor_fields, factor_section

if TYPE_CHECKING:
    from bayeszoo.tables.trend import Trend

# Below 1 the prior under independence soon becomes improper.
SENSITIVITY_CONCENTRATIONS = (1.0, 1.5, 2.0, 3.0, 5.0, 10.0, 20.0, 50.0)
_TREND = "Trend test, which uses the order of the levels"


@dataclass(frozen=True, eq=False)
class CellDraws:
    """Exact posterior draws. `cells` is (draws, rows, columns), and each table adds to one."""

    cells: Floats
    cramers_v: Floats
    odds_ratio: Floats | None


@dataclass(frozen=True, repr=False, eq=False)
class Independence(TableTest):
    """A Gunel-Dickey test. `log_bfs` holds each plan's factor, `skipped` why a plan has none."""

    observed: Table
    sampling: str
    concentration: float
    log_bfs: Mapping[str, float]
    skipped: Mapping[str, str]
    seed: int | None

    @property
    def log_bf10(self) -> float:
        """Association against independence."""
        if self.sampling == "all":
            raise BayesZooError("Each plan has its own Bayes factor. See .plans, or name one plan.")
        return self.log_bfs[self.sampling]

    @property
    def fixed(self) -> str:
        """What the design fixed, by variable name."""
        return (
            "depends on the plan"
            if self.sampling == "all"
            else fixed_by(self.sampling, self.observed)
        )

    @property
    def plans(self) -> pd.DataFrame:
        """The Bayes factor of each plan that was asked for."""
        rows = [
            {"fixed": fixed_by(plan, self.observed), **factor_fields(log_bf)}
            for plan, log_bf in self.log_bfs.items()
        ]
        return pd.DataFrame(rows, pd.Index(list(self.log_bfs), name="sampling"))

    @property
    def chi_squared(self) -> ChiSquared:
        """Pearson's test."""
        return independence_test(self.observed.counts)

    @property
    def residuals(self) -> pd.DataFrame:
        """Adjusted Pearson residuals, roughly standard normal under independence."""
        return self.observed.labelled(adjusted_residuals(self.observed.counts))

    @property
    def effect_name(self) -> str:
        return "odds_ratio" if self.observed.counts.shape == (2, 2) else "cramers_v"

    @property
    def effect(self) -> "pd.Series[float]":
        """The effect size's posterior mean, sd, median and 95% interval."""
        return self._summary.iloc[0]

    @cached_property
    def draws(self) -> CellDraws:
        """Draws under association. A fixed margin keeps its observed shares."""
        counts = self.observed.counts
        logs = effect_sizes.cell_log_draws(counts + self.concentration, self.seed)
        if self.sampling in ("rows", "columns"):
            within = int(self.sampling == "rows")
            shares = counts.sum(axis=within, keepdims=True) / counts.sum()
            cells = normalised(logs, within + 1) * shares
        else:
            cells = normalised(logs, (1, 2))
        if self.effect_name != "odds_ratio":
            return CellDraws(cells, effect_sizes.cramers_v(cells), None)
        with np.errstate(over="ignore"):
            odds_ratio = np.exp(logs.reshape(-1, 4) @ [1, -1, -1, 1])
        return CellDraws(cells, effect_sizes.cramers_v(cells), odds_ratio)

    @property
    def named_draws(self) -> pd.DataFrame:
        named = {"odds_ratio": self.draws.odds_ratio, "cramers_v": self.draws.cramers_v}
        return pd.DataFrame({name: draws for name, draws in named.items() if draws is not None})

    @cached_property
    def trend(self) -> "Trend | None":
        """The trend test, if a variable with three or more levels is ordered."""
        sizes = self.observed.counts.shape
        unordered = [
            side for side in (0, 1) if sizes[side] > 2 and not is_ordered(self.observed, side)
        ]
        if len(unordered) == sum(size > 2 for size in sizes):
            return None
        from bayeszoo.tables.trend import PLANS, trend

        plan = self.sampling if self.sampling in PLANS else "joint"
        free = ("rows", "columns")[unordered[0]] if unordered else None
        return trend(self.observed, plan, unordered=free, seed=self.seed)

    def sections(self) -> list[Section]:
        table = self.observed
        notes = [self._finding(), f"Prior: concentration {self.concentration:g} in each cell."]
        notes += [f"No factor for the {plan} plan. {why}" for plan, why in self.skipped.items()]
        labels = {f"{plan} (fixed: {fixed_by(plan, table)})": x for plan, x in self.log_bfs.items()}
        return [
            table.section(f"Independence of {table.row_name} and {table.column_name}"),
            factor_section(labels, *notes),
            *self._beside[0],
            effect_sizes.summary_section(self._summary, self._effect_note()),
            Section("Classical test", text=self.chi_squared.sentences("Pearson's chi-squared")),
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "analysis": "independence",
            "table": self.observed.to_dict(),
            "sampling": self.sampling,
            "fixed": self.fixed,
            "concentration": self.concentration,
            **({} if self.sampling == "all" else factor_fields(self.log_bf10)),
            "plans": self.plans,
            "skipped": self.skipped,
            "summary": self._summary,
            "chi_squared": asdict(self.chi_squared),
            "trend": self._beside[1],
            "residuals": adjusted_residuals(self.observed.counts),
        }

    def paragraph(self) -> str:
        table, trend = self.observed, self._beside[1]
        design = "under each plan" if self.sampling == "all" else f"with {self.fixed} fixed"
        effect = "the odds ratio" if self.effect_name == "odds_ratio" else "Cramer's V"
        return (
            f"We tested the independence of {table.row_name} and {table.column_name} "
            f"(n = {table.total:,}) by the Bayes factor of Gunel and Dickey (1974), {design} and "
            f"a prior concentration of {self.concentration:g}. {self._finding()} Given "
            f"association, {effect} is "
            f"{effect_sizes.interval_text(self._summary, self.effect_name)}. "
            f"{self._effect_note()}{' ' + trend.paragraph() if trend else ''}"
        )

    @cached_property
    def _beside(self) -> "tuple[list[Section], Trend | None]":
        """What is printed of the trend test, and the test if it gave a factor."""
        try:
            if self.trend is not None:
                return [replace(self.trend.factor_section(), heading=_TREND)], self.trend
        except BayesZooError as refusal:
            return [Section(_TREND, text=[f"There is no factor for a trend. {refusal}"])], None
        hint = "This test ignores any order of the levels. If they have one, use trend."
        return [Section(text=[hint])] * (self.observed.counts.size > 4), None

    def _summarise(self, points: list[float]) -> pd.DataFrame:
        if self.effect_name != "odds_ratio":
            return super()._summarise(points)
        top, bottom = (Beta(*row) for row in (self.observed.counts + self.concentration).tolist())
        row = effect_sizes.odds_ratio_row(bottom, top, points)
        return effect_sizes.summary_frame({"odds_ratio": row}, points)

    def _usual_priors(self) -> list[float]:
        return sorted({*SENSITIVITY_CONCENTRATIONS, self.concentration})

    def _with_prior(self, prior: object) -> Self:
        concentration = checked_concentration(prior)
        log_bfs, skipped = _log_bfs(self.observed, self.sampling, concentration)
        return replace(self, concentration=concentration, log_bfs=log_bfs, skipped=skipped)

    def _factor_rows(self) -> list[dict[str, Any]]:
        return [
            {"concentration": self.concentration, "sampling": plan, **factor_fields(log_bf)}
            for plan, log_bf in self.log_bfs.items()
        ]

    def _log_bf10_of(self, counts: Array) -> float:
        return LOG_BF10[self.sampling](counts, self.concentration)

    def _finding(self) -> str:
        if self.sampling != "all":
            return verdict(self.log_bf10, "association", "independence")
        ends = dict.fromkeys(end(self.log_bfs, key=self.log_bfs.__getitem__) for end in (min, max))
        findings = (
            f"With {fixed_by(plan, self.observed)} fixed, t"
            + verdict(self.log_bfs[plan], "association", "independence")[1:]
            for plan in ends
        )
        return " ".join(["The factor depends on the plan.", *findings])

    def _effect_note(self) -> str:
        if self.effect_name == "odds_ratio":
            return effect_sizes.odds_ratio_meaning(self.observed)
        return (
            f"Cramer's V is from {len(self.draws.cramers_v):,} exact draws. It cannot be negative, "
            "so its interval excludes zero even under independence."
        )


def independence(
    table: object,
    sampling: str | None = None,
    concentration: float = 1,
    *,
    rows: str | None = None,
    columns: str | None = None,
    counts: str | None = None,
    levels: Mapping[str, Sequence[Any]] | None = None,
    seed: int | None = 0,
) -> Independence:
    """Weigh association against independence in a two-way table.

    Parameters
    ----------
    table
        Rows of counts, an array, or a DataFrame, path or bundled name that holds a grid, a row for
        each cell or a row for each person.
    sampling
        Which totals the design fixed: "poisson" (none), "joint" (the grand total), "rows",
        "columns" or "both". "all" shows every plan.
    concentration
        The Dirichlet or gamma shape of each cell.
    rows, columns, counts
        The columns of the two variables and of the counts.
    levels
        The order of either variable's levels, under its name. It makes the variable ordered.
    seed
        For the posterior draws.

    Returns
    -------
    Independence
        With the exact `log_bf10` for association, and `trend` if a variable is ordered.
    """
    data = on_levels(as_table(table, rows, columns, counts), levels)
    if sampling is None:
        raise missing_plan(data, [*FIXED, "all"])
    require_choice("sampling plan", sampling, [*FIXED, "all"])
    concentration = checked_concentration(concentration)
    log_bfs, skipped = _log_bfs(data, sampling, concentration)
    return Independence(data, sampling, concentration, log_bfs, skipped, choose_seed(seed))


def _log_bfs(
    table: Table, sampling: str, concentration: float
) -> tuple[dict[str, float], dict[str, str]]:
    if sampling != "all":
        return {sampling: LOG_BF10[sampling](table.counts, concentration)}, {}
    log_bfs, skipped = {}, {}
    for plan, log_bf10 in LOG_BF10.items():
        try:
            log_bfs[plan] = log_bf10(table.counts, concentration)
        except (DataError, PriorError) as refusal:
            skipped[plan] = str(refusal)
    if not log_bfs:
        raise PriorError(skipped["joint"])
    return log_bfs, skipped
