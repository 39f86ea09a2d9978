"""A 2 x 2 table in each of several strata: no effect, a common odds ratio, or varying ones."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayeszoo.display import Section, number
from bayeszoo.errors import DataError
from bayeszoo.numerics.curves import curve_quantiles, even_uniforms
from bayeszoo.numerics.strata import Strata, log_bf_common
from bayeszoo.numerics.weights import normalised
from bayeszoo.problems.level_order import on_levels, positions
from bayeszoo.reading.two_way.answers import Layers, layers
from bayeszoo.reading.two_way.counts import MOST_SHOWN, Table
from bayeszoo.support.arrays import Array, Floats
from bayeszoo.support.validation import choose_seed
from bayeszoo.support.verdicts import verdict
from bayeszoo.tables import effect_sizes
from bayeszoo.tables.mantel_haenszel import (
    MantelHaenszel,
    informative,
    mantel_haenszel,
    sample_odds_ratios,
)
from bayeszoo.tables.normal_priors import Normal, normal_prior, require_integrable, usual_sds
from bayeszoo.tables.results import TableTest, factor_fields, factor_section

DRAWS = 40_000
MOST_STRATA, MOST_DISTINCT = 100_000, 3000
MODELS = {"none": "no effect", "common": "a common odds ratio", "varying": "varying odds ratios"}


@dataclass(frozen=True, repr=False, eq=False)
class Stratified(TableTest):
    """An association within strata. `table` is pooled over them, and `layers` has each one's."""

    observed: Table
    layers: Layers
    prior: Normal
    heterogeneity: float
    seed: int | None

    @cached_property
    def log_bf10(self) -> float:
        """A common odds ratio against no effect."""
        return self._strata.log_bf_common()

    @cached_property
    def models(self) -> pd.DataFrame:
        """Each model's `log_bf` against no effect, and its `probability` from equal prior odds."""
        log_bfs = np.array([0, self.log_bf10, self._varying[0]])
        columns = {"log_bf": log_bfs, "probability": normalised(log_bfs)}
        return pd.DataFrame(columns, pd.Index(list(MODELS), name="model"))

    @cached_property
    def strata(self) -> pd.DataFrame:
        """Each stratum's size, sample odds ratio, and posterior median and 95% interval."""
        counts, points = self.layers.counts, np.array([0.5, 0.025, 0.975])
        ends = np.exp([curve_quantiles(*curve, points) for curve in self._strata.own_curves()])
        ends[~informative(counts)] = np.nan
        columns = {"n": counts.sum(axis=(1, 2)), "sample": sample_odds_ratios(counts)}
        columns |= dict(zip(["odds_ratio", "2.5%", "97.5%"], ends.T, strict=True))
        return pd.DataFrame(columns, pd.Index(self.layers.levels, name=self.layers.name))

    @property
    def mantel_haenszel(self) -> MantelHaenszel:
        """The classical estimate and tests."""
        return mantel_haenszel(self.layers.counts)

    @property
    def pooled_odds_ratio(self) -> float:
        """The sample odds ratio when the strata are ignored."""
        return float(sample_odds_ratios(self.observed.counts))

    @property
    def reversed(self) -> bool:
        """Whether the pooled and Mantel-Haenszel odds ratios lie on opposite sides of 1."""
        low, high = sorted([self.pooled_odds_ratio, self.mantel_haenszel.odds_ratio])
        return low < 1 - 1e-9 and high > 1 + 1e-9

    @cached_property
    def draws(self) -> pd.DataFrame:
        """Draws of the common odds ratio, of the heterogeneity, and of up to 30 strata's own."""
        rng = np.random.default_rng(self.seed)

        def drawn(curve: tuple[Floats, Floats]) -> Floats:
            return curve_quantiles(*curve, even_uniforms(DRAWS, rng))

        columns = {"odds_ratio": np.exp(drawn(self._strata.common_curve()))}
        columns["heterogeneity"] = drawn(self._varying[1])
        if len(self.layers.levels) <= MOST_SHOWN:
            own = zip(self.layers.levels, self._strata.own_curves(), strict=True)
            columns |= {f"odds_ratio[{level}]": np.exp(drawn(curve)) for level, curve in own}
        return pd.DataFrame(columns)

    def influence(self) -> pd.DataFrame:
        """The change in `log_bf10` from leaving out each stratum.

        Returns
        -------
        DataFrame
            With a row for each stratum.
        """
        return pd.DataFrame({"change": self._strata.without_each()}, self.strata.index)

    def log_bf10s(self, stack: Array) -> Floats:
        return log_bf_common(stack, *self.prior)

    def plots(self) -> dict[str, str]:
        pooled = ("residuals", "mosaic")
        usual = {kind: drawer for kind, drawer in super().plots().items() if kind not in pooled}
        return {"forest": "tables.forest", **usual}

    def sections(self) -> list[Section]:
        table, counts = self.observed, self.layers.counts
        size = f"n = {table.total:,} in {len(counts):,} strata."
        size += f" The first {MOST_SHOWN} are shown." * (len(counts) > MOST_SHOWN)
        size += f" Left out for a blank answer: {table.dropped:,}." * bool(table.dropped)
        if silent := int((~informative(counts)).sum()):
            size += f" Strata with an empty row or column, which say nothing of it: {silent:,}."
        title = f"Association of {table.row_name} and {table.column_name} within {self.layers.name}"
        factors = {MODELS[name]: float(self.models["log_bf"][name]) for name in list(MODELS)[1:]}
        priors = f"Each model is weighed against no effect. Prior: {self._prior_text}."
        meaning = (
            "The odds ratio assumes a common one. The heterogeneity is the sd of the log odds "
            "ratios, if they vary."
        )
        return [
            Section(
                title, self.strata.head(MOST_SHOWN), [effect_sizes.odds_ratio_meaning(table), size]
            ),
            factor_section(factors, *self._findings, priors),
            effect_sizes.summary_section(self._summary.head(2), meaning, self._pooling),
            Section("Classical tests", text=self.mantel_haenszel.sentences()),
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "analysis": "stratified",
            "table": self.observed.to_dict(),
            "counts": self.layers.counts,
            "prior": str(self.prior),
            "heterogeneity": self.heterogeneity,
            **factor_fields(self.log_bf10),
            "models": self.models,
            "strata": self.strata.rename_axis("stratum"),
            "summary": self._summary,
            "pooled_odds_ratio": self.pooled_odds_ratio,
            "reversed": self.reversed,
            "mantel_haenszel": asdict(self.mantel_haenszel),
        }

    def paragraph(self) -> str:
        table = self.observed
        return (
            f"We tested the association of {table.row_name} and {table.column_name} "
            f"(n = {table.total:,}) within {len(self.layers.levels):,} levels of "
            f"{self.layers.name}, given each table's margins, with {self._prior_text}. "
            f"{' '.join(self._findings)} If the odds ratio is common, it is "
            f"{effect_sizes.interval_text(self._summary, 'odds_ratio')}. "
            f"{effect_sizes.odds_ratio_meaning(table)} {self._pooling}"
        )

    def _usual_priors(self) -> list[float]:
        return usual_sds(self.prior)

    def _with_prior(self, prior: object) -> Self:
        found = normal_prior(prior, self.prior.mean)
        return replace(
            self, prior=found, heterogeneity=self.heterogeneity * found.sd / self.prior.sd
        )

    def _factor_rows(self) -> list[dict[str, Any]]:
        prior = {"sd": self.prior.sd, "prior": str(self.prior)}
        return [{**prior, **factor_fields(self.log_bf10), "log_bf_varying": self._varying[0]}]

    @cached_property
    def _strata(self) -> Strata:
        return Strata(self.layers.counts, *self.prior)

    @cached_property
    def _varying(self) -> tuple[float, tuple[Floats, Floats]]:
        return self._strata.varying(self.heterogeneity)

    @property
    def _prior_text(self) -> str:
        return (
            f"{self.prior} on the log odds ratio, and a half-normal of scale "
            f"{self.heterogeneity:g} on its sd across strata"
        )

    @property
    def _findings(self) -> list[str]:
        chances = self.models["probability"]
        return [
            f"From equal prior odds, the most probable model is {MODELS[str(chances.idxmax())]} "
            f"({number(chances.max())}).",
            verdict(self.log_bf10, MODELS["common"], MODELS["none"]),
            verdict(self._varying[0] - self.log_bf10, MODELS["varying"], "a common one"),
        ]

    @property
    def _pooling(self) -> str:
        pooled, name = number(self.pooled_odds_ratio), self.layers.name
        if not self.reversed:
            return f"Ignoring {name}, the sample odds ratio is {pooled}."
        within = self.mantel_haenszel.odds_ratio
        sure = ((self.draws["odds_ratio"] > 1) == (within > 1)).mean()
        return (
            f"Pooling reverses the effect (Simpson's paradox): the sample odds ratio is {pooled} "
            f"ignoring {name}, and {number(within)} within it. A common odds ratio is "
            f"{'above' if within > 1 else 'below'} 1 with probability {sure:.2f}."
        )


def stratified(
    data: object,
    rows: str | None = None,
    columns: str | None = None,
    strata: str | Sequence[str] | None = None,
    counts: str | None = None,
    *,
    levels: Mapping[str, Sequence[Any]] | None = None,
    prior: str | float = "normal(0, 2)",
    heterogeneity: float | None = None,
    seed: int | None = 0,
) -> Stratified:
    """Compare no effect, a common odds ratio and varying ones in 2 x 2 tables, by quadrature.

    Parameters
    ----------
    data
        A DataFrame, path or bundled name; a list or dict of tables; or a 2 x 2 x K array.
    rows, columns, strata, counts
        The columns of the two variables, of the strata (one or a list) and of the counts.
    levels
        The order of either variable's two levels, which sets the direction of the odds ratio.
    prior
        A normal prior on the log odds ratio, or its sd.
    heterogeneity
        The scale of the half-normal prior on the sd of varying log odds ratios. By default it is
        a quarter of the sd of `prior`.
    seed
        For the posterior draws.

    Returns
    -------
    Stratified
        With `models`, `strata`, `mantel_haenszel`, and `log_bf10` for a common odds ratio.
    """
    found = layers(data, rows, columns, strata, counts)
    given, table = found.pooled, on_levels(found.pooled, levels)
    if table.counts.shape != (2, 2):
        raise DataError("Give two levels of each variable, since each stratum is a 2 x 2 table.")
    down = positions(table.row_levels, given.row_levels, table.row_name)
    across = positions(table.column_levels, given.column_levels, table.column_name)
    found = replace(found, pooled=table, counts=found.counts[:, down][:, :, across])
    _require_usable(found)
    effect = normal_prior(prior)
    scale = effect.sd / 4 if heterogeneity is None else normal_prior(heterogeneity).sd
    return Stratified(table, found, effect, scale, choose_seed(seed))


def _require_usable(found: Layers) -> None:
    require_integrable(found.pooled.total)
    if not informative(found.counts).any():
        raise DataError(
            f"No level of {found.name} has both rows and both columns, so the data say nothing of "
            "an odds ratio within it. Use fewer, larger strata."
        )
    if len(found.counts) > MOST_STRATA or len(np.unique(found.counts, axis=0)) > MOST_DISTINCT:
        raise DataError(
            f"The limit is {MOST_STRATA:,} strata with {MOST_DISTINCT:,} different tables among "
            "them. Merge some strata, or fit a logistic model with groups."
        )
