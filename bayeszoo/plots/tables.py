"""Plots of the table tests."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayeszoo.display import number
from bayeszoo.plots import canvas, marks
from bayeszoo.plots.parameters import MOST_PANELS, Names, choose, posterior_panels
from bayeszoo.tables.effect_sizes import odds_ratio_meaning
from bayeszoo.tables.results import TableTest

if TYPE_CHECKING:
    from bayeszoo.tables.ab_test import ABTest
    from bayeszoo.tables.goodness_of_fit import GoodnessOfFit
    from bayeszoo.tables.stratified import Stratified

_MOST_NAMED = 40
_MOST_WRITTEN = 12  # levels a side, for numbers to fit in the cells


def posterior(test: TableTest, *, parameters: Names = None, level: float = 0.95) -> Figure:
    summary = test.summary(level)
    names, rest = choose(list(summary.index), [], parameters, MOST_PANELS)
    return posterior_panels(test.named_draws[names], summary, level, rest)


def residuals(test: TableTest) -> Figure:
    table, values, null = test.observed, test.null_residuals(), test.null
    height, width = values.shape
    caption = f"Each cell's standardised residual under {null}. Beyond 2 either way is notable."
    figure, (axes,) = canvas.panels(caption, height=min(2.2 + 0.45 * height, 8))
    reach = max(3, np.abs(values).max())
    image = axes.imshow(values, "RdBu", vmin=-reach, vmax=reach, aspect="auto")
    figure.colorbar(image, label="Residual", aspect=14 + height // 2)
    if max(height, width) <= _MOST_WRITTEN:
        for (row, column), value in np.ndenumerate(values):
            text = (
                f"{value:+.1f}\nn = {table.counts[row, column]:,}"
                if width <= 6
                else f"{value:+.1f}"
            )
            colour = "white" if abs(value) > 0.6 * reach else canvas.INK
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=8.5)
    step = math.ceil(height / _MOST_NAMED)
    axes.set_yticks(range(0, height, step), canvas.distinct(table.row_levels[::step], 28))
    canvas.name_ticks(axes, table.column_levels, 64)
    axes.set(xlabel=canvas.short(table.column_name), ylabel=canvas.short(table.row_name, 30))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    canvas.note(figure, f"Blue cells hold more than {null} predicts, and red cells fewer.")
    return figure


def proportions(test: "GoodnessOfFit", *, level: float = 0.95) -> Figure:
    caption = f"Each proportion's median and {100 * level:g}% interval, beside its stated value."
    ends = test.summary(level).iloc[:, 2:].set_axis(test.observed.column_levels)
    figure, axes = _intervals(caption, ends, "Proportion")
    stated = test.proportions[: marks.MOST_ROWS]
    axes.plot(stated, range(len(stated)), "|", color=canvas.ORANGE, markersize=14, mew=2)
    return figure


def arms(test: "ABTest", *, level: float = 0.95) -> Figure:
    caption = f"Each arm's median rate and {100 * level:g}% interval, given that the rates differ."
    ends = test.summary(level).iloc[: len(test.arms), 2:].set_axis(test.arms.index)
    chances = [f"   P(best) = {chance:.3f}" for chance in test.arms["p_best"]]
    return _intervals(caption, ends, f"Rate of {test.observed.column_label(0)}", chances)[0]


def forest(test: "Stratified") -> Figure:
    caption = "Each stratum's odds ratio and the common one, as medians with 95% intervals."
    own = test.strata[["2.5%", "odds_ratio", "97.5%"]].dropna()
    shown, classical = own.head(marks.MOST_ROWS - 3), test.mantel_haenszel
    overall = {
        "Common": test.summary().iloc[0, 2:].tolist(),
        "Mantel-Haenszel": [classical.lower, classical.odds_ratio, classical.upper],
        "Pooled sample": [math.nan, test.pooled_odds_ratio, math.nan],
    }
    ends = pd.concat([shown, pd.DataFrame.from_dict(overall, "index", columns=list(own))])
    rest = canvas.left_out(len(shown), len(own), "strata")
    figure, axes = _intervals(caption, ends, "Odds ratio")
    axes.axhline(len(shown) - 0.5, color=canvas.GREY, linewidth=0.9)
    axes.axvline(1, **marks.GUIDE)
    canvas.log_scale(axes)
    canvas.note(figure, odds_ratio_meaning(test.observed), rest)
    return figure


def evidence(test: "ABTest") -> Figure:
    caption = "The log Bayes factor for different rates as the data arrived."
    figure, (axes,) = canvas.panels(caption, height=3.8)
    axes.plot([0, *test.history["n"]], [0, *test.history["log_bf10"]], color=canvas.BLUE)
    for height in (-math.log(10), math.log(10)):
        axes.axhline(height, **marks.GUIDE)
    axes.axhline(0, color=canvas.GREY, linewidth=0.9)
    axes.set(xlabel="Observations so far", ylabel="Log Bayes factor for different rates")
    canvas.note(figure, caption, "Dashed lines mark 10 to 1 either way.")
    return figure


def _intervals(
    caption: str, ends: pd.DataFrame, label: str, remarks: list[str] | None = None
) -> tuple[Figure, Axes]:
    """A row for each (low, median, high), with its figures at the right."""
    shown = ends.head(marks.MOST_ROWS)
    low, median, high = shown.to_numpy(float).T
    figure, (axes,) = marks.named_rows(caption, list(shown.index))
    marks.intervals(axes, median, (low, high))
    texts = [
        number(m) + f"  [{number(a)}, {number(b)}]" * math.isfinite(a) + remark
        for a, m, b, remark in zip(low, median, high, remarks or [""] * len(low), strict=False)
    ]
    marks.right_column(axes, texts)
    axes.set_xlabel(canvas.short(label, 60))
    canvas.note(figure, caption, canvas.left_out(len(shown), len(ends), "rows"))
    return figure, axes
