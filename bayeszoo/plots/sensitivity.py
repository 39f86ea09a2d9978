"""How the evidence and the estimates move with the prior."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayeszoo.plots import canvas, marks
from bayeszoo.plots.parameters import Names, choose

if TYPE_CHECKING:
    from bayeszoo.comparison import Comparison
    from bayeszoo.result import Fit

_SCALE = "Multiple of the prior scale"
_MOST_MEANS = 5


def of_fit(
    fit: "Fit",
    *,
    parameters: Names = None,
    scales: Sequence[float] | None = None,
    priors: Sequence[Mapping[str, str]] | None = None,
) -> Figure:
    table = fit.sensitivity(scales, priors)
    labels = [name for name in fit.draws if name in table]
    names, rest = choose(labels, [], parameters, _MOST_MEANS)
    caption = "The log marginal likelihood and the posterior means as the prior changes."
    figure, axes = canvas.panels(caption, 1 + len(names), 2, 2.3 if names[1:] else 3.2)
    titles = ["Log marginal likelihood", *(f"Mean of {canvas.short(name, 30)}" for name in names)]
    for panel, column, title in zip(axes, ["log_z", *names], titles, strict=True):
        _lines(panel, {column: table[column]}, _SCALE, room=36)
        panel.set_title(title)
    canvas.note(figure, rest)
    return figure


def of_comparison(
    comparison: "Comparison",
    *,
    scales: Sequence[float] | None = None,
    priors: Sequence[Mapping[str, str]] | None = None,
) -> Figure:
    log_bf = comparison.sensitivity(scales, priors)["log_bf"]
    best, *others = comparison["log_z"].dropna().sort_values(ascending=False).index
    shown = others[: len(canvas.PALETTE)]
    series = {name: log_bf.xs(name, level="model") for name in shown}
    caption = f'Each model\'s log Bayes factor against "{best}" as the prior changes.'
    figure, (axes,) = canvas.panels(caption, height=4.2)
    canvas.legend(figure, _lines(axes, series, _SCALE).items())
    _evidence_scale(axes, f"Log Bayes factor against {canvas.short(best, 24)}")
    canvas.note(figure, canvas.left_out(len(shown), len(others), "rival models, the best first"))
    return figure


def of_test(test: Any, *, priors: Iterable[Any] | None = None) -> Figure:
    table = test.sensitivity(priors)
    plans = table.groupby("sampling", sort=False) if "sampling" in table else [("", table)]
    caption = "The log Bayes factor as the prior changes. Above zero it is against the null."
    figure, (axes,) = canvas.panels(caption, height=3.8)
    series = {plan: rows["log_bf10"] for plan, rows in plans}
    lines = _lines(axes, series, f"Prior {table.index.name}")
    if len(lines) > 1:
        canvas.legend(figure, lines.items(), "Sampling plan")
    _evidence_scale(axes, "Log Bayes factor against the null")
    return figure


def _lines(
    axes: Axes, series: Mapping[Any, "pd.Series[float]"], label: str, room: int = 80
) -> dict[Any, Any]:
    """A line for each series, against its index: numbers on a log scale, or names of priors."""
    index = next(iter(series.values())).index
    numeric = pd.api.types.is_numeric_dtype(index) and (index > 0).all()
    lines = {}
    for (name, values), colour in zip(series.items(), canvas.PALETTE, strict=False):
        places = values.sort_index().index if numeric else np.arange(len(values))
        heights = values.sort_index() if numeric else values
        (lines[name],) = axes.plot(places, heights, "o-", color=colour, markersize=4)
    if numeric:
        canvas.log_scale(axes)
    else:
        canvas.name_ticks(axes, list(index), room)
    axes.set_xlabel(label if numeric else "Prior")
    axes.grid(axis="y")
    return lines


def _evidence_scale(axes: Axes, label: str) -> None:
    axes.axhline(0, **marks.GUIDE)
    axes.set_ylabel(label)
