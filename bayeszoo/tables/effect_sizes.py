"""Posterior effect sizes: one row of mean, sd and quantiles for each."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayeszoo.display import Section, number
from bayeszoo.numerics.betas import LOG_ODDS, LOG_RATE, RATE, Beta, contrast_quantiles
from bayeszoo.numerics.gammas import log_gamma_draws
from bayeszoo.reading.two_way.counts import Table
from bayeszoo.support.arrays import Floats
from bayeszoo.support.validation import interval_points

MOST_DRAWS = 20_000
MOST_DRAWN_CELLS = 5_000_000
FEWEST_DRAWS = 200
_HIGHEST_LEVEL = 0.9999

Row = list[float]
# A positive quantity's mean, and its variance over its squared mean. Either may be infinite.
Moments = tuple[float, float]


def summary_points(level: float) -> list[float]:
    """The probabilities of an interval's ends and of the median."""
    return interval_points(level, _HIGHEST_LEVEL)


def summary_frame(rows: Mapping[str, Row], points: list[float]) -> pd.DataFrame:
    """A summary table from rows of mean, sd and quantiles."""
    columns = ["mean", "sd", *(f"{100 * point:g}%" for point in points)]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="quantity"), columns)


def summary_section(summary: pd.DataFrame, *text: str) -> Section:
    """The summary for printing, with an explanation of any infinite entry."""
    if np.isfinite(summary.to_numpy()).all():
        return Section("Posterior", summary, text)
    shown = summary.astype(object).where(np.isfinite(summary.to_numpy()), "unbounded")
    note = "With so few counts in a cell, a ratio has no finite mean or sd. Use its quantiles."
    return Section("Posterior", shown, [*text, note])


def interval_text(summary: pd.DataFrame, quantity: str) -> str:
    """A row of a 95% summary, for a sentence."""
    low, median, high = (number(value) for value in summary.loc[quantity].to_numpy()[2:])
    return f"{median} (posterior median; 95% credible interval {low} to {high})"


def odds_ratio_meaning(table: Table) -> str:
    """Which way round a 2 x 2 table's odds ratio is."""
    return (
        f"The odds ratio is the odds of {table.column_label(0)} against {table.column_label(1)} "
        f"when {table.row_label(0)}, over the same odds when {table.row_label(1)}."
    )


def draws_frame(draws: pd.DataFrame, points: list[float]) -> pd.DataFrame:
    """A summary table with a row for each column of draws."""
    values = draws.to_numpy(float)
    columns = [values.mean(axis=0), values.std(axis=0, ddof=1), *np.quantile(values, points, 0)]
    return summary_frame(
        dict(zip(draws.columns, np.transpose(columns).tolist(), strict=True)), points
    )


def rate_row(rate: Beta, points: list[float]) -> Row:
    """The rate itself."""
    return [rate.mean, math.sqrt(rate.variance), *RATE.from_logit(rate.logit_quantiles(points))]


def odds_row(rate: Beta, points: list[float]) -> Row:
    """The rate's odds."""
    return _product_row(_odds_moments(rate), (1.0, 0.0), rate.logit_quantiles(points))


def difference_row(first: Beta, second: Beta, points: list[float]) -> Row:
    """The second rate minus the first."""
    sd = math.sqrt(first.variance + second.variance)
    return [second.mean - first.mean, sd, *contrast_quantiles(first, second, RATE, points)]


def risk_ratio_row(first: Beta, second: Beta, points: list[float]) -> Row:
    """The second rate over the first."""
    a, b = first.shapes
    inverse = _over(a + b - 1, a - 1), _over(b, max(a + b - 1, 0) * (a - 2))
    rate = second.mean, second.variance / second.mean**2
    return _product_row(rate, inverse, contrast_quantiles(first, second, LOG_RATE, points))


def odds_ratio_row(first: Beta, second: Beta, points: list[float]) -> Row:
    """The second rate's odds over the first's."""
    log_quantiles = contrast_quantiles(first, second, LOG_ODDS, points)
    return _product_row(_odds_moments(second), _odds_moments(first.mirrored), log_quantiles)


def cramers_v(cells: Floats) -> Floats:
    """Cramer's V of each table of probabilities in an array (draws, rows, columns)."""
    expected = cells.sum(axis=2, keepdims=True) * cells.sum(axis=1, keepdims=True)
    contingency = ((cells - expected) ** 2 / np.where(expected > 0, expected, 1)).sum(axis=(1, 2))
    sizes = (np.count_nonzero(cells.any(axis=(0, axis))) for axis in (1, 2))
    values: Floats = np.sqrt(contingency / max(1, int(min(sizes)) - 1))
    return values


def cell_log_draws(shapes: Floats, seed: int | None) -> Floats:
    """`log_gamma_draws` for the cells of a table, with fewer draws for a very large one."""
    draws = max(FEWEST_DRAWS, min(MOST_DRAWS, MOST_DRAWN_CELLS // shapes.size))
    return log_gamma_draws(shapes, draws, seed)


def _over(numerator: float, denominator: float) -> float:
    """A moment's formula, which holds while its denominator is positive and then diverges."""
    return numerator / denominator if denominator > 0 else math.inf


def _odds_moments(rate: Beta) -> Moments:
    a, b = rate.shapes
    return _over(a, b - 1), _over(a + b - 1, a * (b - 2))


def _product_row(left: Moments, right: Moments, log_quantiles: Floats) -> Row:
    """The row of a product of two independent positive quantities."""
    mean = left[0] * right[0]
    relative_variance = math.expm1(math.log1p(left[1]) + math.log1p(right[1]))
    with np.errstate(over="ignore"):
        return [mean, mean * math.sqrt(relative_variance), *np.exp(log_quantiles)]
