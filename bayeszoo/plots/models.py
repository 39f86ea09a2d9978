"""Plots that rank models."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayeszoo.plots import canvas, marks

if TYPE_CHECKING:
    from bayeszoo.comparison.comparing import Comparison
    from bayeszoo.searching.result import Search

_MOST_MODELS = 15
_MOST_TERMS = 25


def compare(comparison: "Comparison") -> Figure:
    ranked = pd.DataFrame(comparison).sort_values(["log_z", "elpd_loo"], ascending=False)
    table = ranked.head(marks.MOST_ROWS)
    measures = [
        (column, error, sound, label)
        for column, error, sound, label in (
            ("log_bf", "mcse", "reliable", "Log Bayes factor"),
            ("elpd_diff", "se_diff", "loo_reliable", "LOO difference (elpd)"),
        )
        if table[column].notna().any()
    ]
    caption = "Each model against the best, by its marginal likelihood and by its predictions."
    figure, axes = marks.named_rows(caption, list(table.index), len(measures))
    doubted = False
    for panel, (column, error, sound, label) in zip(axes, measures, strict=True):
        centre, reach = table[column].to_numpy(), 2 * table[error].to_numpy()
        marks.intervals(panel, centre, (centre - reach, centre + reach))
        shaky = np.flatnonzero(~table[sound].to_numpy(bool) & np.isfinite(centre))
        panel.plot(centre[shaky], shaky, "x", color=canvas.ORANGE, markersize=10)
        doubted |= bool(len(shaky))
        panel.axvline(0, **marks.GUIDE)
        panel.locator_params(axis="x", nbins=5)
        panel.set_xlabel(label)
    crosses = "A cross marks an unreliable estimate." if doubted else ""
    rest = canvas.left_out(len(table), len(ranked), "models")
    canvas.note(figure, "Lines reach two standard errors either way.", crosses, rest)
    return figure


def inclusion(search: "Search") -> Figure:
    chances = search.inclusion.sort_values(ascending=False, kind="stable")
    shown = chances.head(marks.MOST_ROWS)
    caption = "The posterior probability that each term is in the model."
    figure, (axes,) = marks.named_rows(caption, list(shown.index))
    bars = _probability_bars(axes, shown)
    before = search.prior_inclusion[shown.index]
    (ticks,) = axes.plot(before, range(len(shown)), "|", color=canvas.ORANGE, ms=14, mew=2)
    axes.set(xlabel="Inclusion probability", xlim=(0, 1.005))
    canvas.legend(figure, [("Posterior", bars), ("Prior", ticks)])
    canvas.note(figure, canvas.left_out(len(shown), len(chances), "terms"))
    return figure


def best_models(search: "Search") -> Figure:
    """Long formulas all look alike, so each model is a row of dots under its terms."""
    chances = search.models["probability"].head(_MOST_MODELS)
    included = search.included.head(_MOST_MODELS)
    used = search.inclusion[included.any()].sort_values(ascending=False, kind="stable").index
    terms = list(used[:_MOST_TERMS])
    caption = "The most probable models, best first. A dot marks each term that a model has."
    figure, (grid, axes) = marks.named_rows(caption, range(1, len(chances) + 1), 2, (2, 1))
    figure.set_figheight(figure.get_figheight() + 0.6)
    rows, columns = np.nonzero(included[terms].to_numpy())
    grid.scatter(columns, rows, 45, color=canvas.BLUE)
    canvas.name_ticks(grid, terms or [""], room=2 * _MOST_TERMS)
    grid.set(ylabel="Model", xlim=(-0.6, max(len(terms), 1) - 0.4))
    _probability_bars(axes, chances)
    axes.set_xlabel("Posterior probability")
    models = canvas.left_out(len(chances), len(search.models), "models")
    canvas.note(figure, models, canvas.left_out(len(terms), len(used), "terms"))
    return figure


def _probability_bars(axes: Axes, chances: "pd.Series[float]") -> Any:
    marks.right_column(axes, [f"{chance:.3f}" for chance in chances])
    return axes.barh(range(len(chances)), chances, 0.62, color=canvas.BLUE)
