"""Plots that rank models."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayeszoo.plots import canvas, marks

if TYPE_CHECKING:
    from bayeszoo.comparison import Comparison

_MOST_MODELS = 15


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
    caption = "Each model against the best, with two standard errors on either side."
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
    crosses = "A cross marks an unreliable estimate." * doubted
    canvas.note(figure, caption, crosses, canvas.left_out(len(table), len(ranked), "models"))
    return figure


def inclusion(search: Any) -> Figure:
    chances = search.inclusion.sort_values(ascending=False)
    caption = "The posterior probability that each term is in the model."
    figure, axes = _probability_bars(caption, chances, marks.MOST_ROWS, "terms")
    axes.axvline(0.5, **marks.GUIDE)
    axes.set(xlabel="Posterior inclusion probability", xlim=(0, 1))
    return figure


def best_models(search: Any) -> Figure:
    chances = search.models.set_index("formula")["probability"]
    caption = "The most probable models."
    figure, axes = _probability_bars(caption, chances, _MOST_MODELS, "models")
    axes.set_xlabel("Posterior model probability")
    return figure


def _probability_bars(
    caption: str, chances: "pd.Series[float]", most: int, what: str
) -> tuple[Figure, Axes]:
    shown = chances.head(most)
    figure, (axes,) = marks.named_rows(caption, list(shown.index))
    axes.barh(range(len(shown)), shown, 0.62, color=canvas.BLUE)
    marks.right_column(axes, [f"{chance:.3f}" for chance in shown])
    canvas.note(figure, canvas.left_out(most, len(chances), what))
    return figure, axes
