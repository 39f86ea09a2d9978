"""How the evidence and the estimates move with the prior."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayeszoo.plots import canvas, marks
from bayeszoo.plots.parameters import Names, choose
from bayeszoo.support.arrays import Array

if TYPE_CHECKING:
    from bayeszoo.comparison.comparing import Comparison
    from bayeszoo.fits.fit import Fit

_SCALE = "Multiple of the prior scale"
_MOST_MEANS = 5
_MOST_TICKS = 9


def of_fit(
    fit: "Fit",
    *,
    parameters: Names = None,
    scales: Sequence[float] | None = None,
    priors: Sequence[Mapping[str, str]] | None = None,
) -> Figure:
    table = fit.sensitivity(scales, priors)
    labels = [name for name in fit.draws.columns if name in table]
    names, rest = choose(labels, [], parameters, _MOST_MEANS)
    caption = "The log marginal likelihood and the posterior means as the prior changes."
    figure, axes = canvas.panels(caption, 1 + len(names), 2, 2.3 if names[1:] else 3.2)
    titles = ["Log marginal likelihood", *(f"Mean of {x}" for x in canvas.distinct(names, 30))]
    for panel, column, title in zip(axes, ["log_z", *names], titles, strict=True):
        _lines(panel, {column: table}, column, _SCALE)
        panel.set_title(title)
    canvas.note(figure, *_remarks(table), rest)
    return figure


def of_comparison(
    comparison: "Comparison",
    *,
    scales: Sequence[float] | None = None,
    priors: Sequence[Mapping[str, str]] | None = None,
) -> Figure:
    table = comparison.sensitivity(scales, priors)
    best, *others = comparison["log_z"].dropna().sort_values(ascending=False).index
    shown = others[: len(canvas.PALETTE)]
    series = {name: pd.DataFrame(table.xs(name, level="model")) for name in shown}
    caption = f'Each model\'s log Bayes factor against "{best}" as the prior changes.'
    figure, (axes,) = canvas.panels(caption, height=4.2)
    canvas.legend(figure, _lines(axes, series, "log_bf", _SCALE).items())
    _evidence_scale(axes, f"Log Bayes factor against {canvas.short(best, 24)}")
    rest = canvas.left_out(len(shown), len(others), "rival models, the best first")
    canvas.note(figure, *_remarks(table), rest)
    return figure


def of_test(test: Any, *, priors: Iterable[Any] | None = None) -> Figure:
    table = test.sensitivity(priors)
    plans = table.groupby("sampling", sort=False) if "sampling" in table else [("", table)]
    caption = "The log Bayes factor as the prior changes. Above zero it is against the null."
    figure, (axes,) = canvas.panels(caption, height=3.8)
    lines = _lines(axes, dict(list(plans)), "log_bf10", f"Prior {table.index.name}")
    if len(lines) > 1:
        canvas.legend(figure, lines.items(), "Sampling plan")
    _evidence_scale(axes, "Log Bayes factor against the null")
    return figure


def _lines(
    axes: Axes, tables: Mapping[Any, pd.DataFrame], column: str, label: str
) -> dict[Any, Any]:
    """A line for each table, against its index: numbers on a log scale, or a list of priors."""
    settings = pd.concat(tables.values()).index.unique()
    numeric = pd.api.types.is_numeric_dtype(settings)
    lines = {}
    for (name, table), colour in zip(tables.items(), canvas.PALETTE, strict=False):
        rows = table.sort_index() if numeric else table
        places = rows.index.to_numpy() if numeric else settings.get_indexer(rows.index)
        (lines[name],) = axes.plot(places, rows[column], "o-", color=colour, markersize=4)
        doubted = _doubted(rows)
        axes.plot(places[doubted], rows[column][doubted], "x", color=canvas.INK, markersize=10)
    if numeric:
        canvas.log_scale(axes)
        if len(settings) <= _MOST_TICKS:
            axes.set_xticks(settings)
    else:
        numbers = list(range(1, len(settings) + 1))
        canvas.name_ticks(axes, numbers if _key(settings) else list(settings))
    axes.set_xlabel(label if numeric else "Prior")
    axes.grid(axis="y")
    return lines


def _doubted(table: pd.DataFrame) -> Array:
    return ~table["reliable"].to_numpy(bool) if "reliable" in table else np.zeros(len(table), bool)


def _key(settings: pd.Index) -> str:
    """Sets of named priors are too long for an axis, so they are numbered and listed above it."""
    listed = (f"{at}: {text}." for at, text in enumerate(settings.unique(), 1))
    return " ".join(listed) if settings.name == "priors" else ""


def _remarks(table: pd.DataFrame) -> list[str]:
    crosses = "A cross marks unreliable evidence." if _doubted(table).any() else ""
    return [_key(table.index.get_level_values(0)), crosses]


def _evidence_scale(axes: Axes, label: str) -> None:
    axes.axhline(0, **marks.GUIDE)
    axes.set_ylabel(label)
