"""Predictions against one predictor, with the others held at typical values."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayeszoo.display import number
from bayeszoo.errors import listing
from bayeszoo.fits.effects.asking import outcome_text
from bayeszoo.fits.group_choices import choose_groups, groupings, only_groups
from bayeszoo.plots import canvas, dots
from bayeszoo.plots.grids import Grid, Sweep, make_grid
from bayeszoo.problems.problem import Problem
from bayeszoo.support.arrays import Floats

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

_MOST_PANELS = 12


def effect(
    fit: "Fit",
    *,
    x: str | None = None,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    groups: str | None = None,
    level: float = 0.95,
) -> Figure:
    problem = fit.problem
    grid = make_grid(problem, x, by, at or {})
    along, split = grid.along, grid.split
    if groups is None and groupings(problem) and grid.unnamed == only_groups(problem):
        groups = "average"
    choice = choose_groups(problem, groups, grid.unnamed)
    bands = _bands(fit, grid, groups, level)
    titles = canvas.distinct(problem.categories[:_MOST_PANELS], 28) or [""]
    columns = min(len(titles), 2 if len(titles) == 4 else 3)
    height = 4.2 if len(titles) == 1 else 3.4 if len(titles) <= 3 else 2.5
    caption = f"Predictions against {along.name}, with {100 * level:g}% credible intervals."
    figure, axes = canvas.panels(caption, len(titles), columns, height, sharey=True)
    observed = dots.by_panel(fit, grid, choice, len(titles))
    shifts = (np.arange(len(split.values)) - (len(split.values) - 1) / 2) * 0.6 / len(split.values)
    adjust, lines = bool(grid.held) or groups in ("typical", "new"), []
    for panel, title, band, data in zip(axes, titles, bands, observed, strict=False):
        for series, shift in enumerate(shifts):
            colour = canvas.PALETTE[series]
            lines.append(_draw_band(panel, along, band[series], shift, colour))
            places, heights, areas = dots.for_series(data, grid, series, band[series, :, 1], adjust)
            beside = 0 if along.continuous else shift + 0.2 / (1 + len(shifts))
            panel.scatter(places + beside, heights, areas, color=colour, alpha=0.4, linewidths=0)
        if not along.continuous:
            canvas.name_ticks(panel, list(map(_text, along.values)), 80 // columns)
            panel.set_xlim(-0.6, len(along.values) - 0.4)
        panel.set(title=title, xlabel=canvas.short(along.name, 84 // columns))
        panel.grid(axis="y")
    for panel in axes[::columns]:
        panel.set_ylabel(_outcome_label(problem))
    if by:
        canvas.legend(figure, zip(map(_text, split.values), lines, strict=False), canvas.short(by))
    canvas.note(figure, *_remarks(problem, grid, level), *choice.sentences)
    return figure


def _remarks(problem: Problem, grid: Grid, level: float) -> list[str]:
    held = listing(f"{canvas.short(name)} = {_text(value)}" for name, value in grid.held.items())
    where, adjusted = (f", at {held}", ", adjusted to those values") if held else ("", "")
    return [
        f"Predictions with {100 * level:g}% intervals{where}.",
        f"Faint dots are the data{adjusted}.",
        grid.along.left_out,
        grid.split.left_out,
        canvas.left_out(_MOST_PANELS, len(problem.categories), "categories"),
    ]


def _bands(fit: "Fit", grid: Grid, groups: str | None, level: float) -> Floats:
    """Each prediction's low end, centre and high end, shaped (panels, series, values, 3)."""
    count = len(fit.problem.categories)
    table = fit.predict(grid.frame, level=level, groups=groups).iloc[:, : 3 * count or 5].to_numpy()
    ends = table[:, 2:5]
    if count:
        ends = np.stack([table[:, count::2].T, table[:, :count].T, table[:, count + 1 :: 2].T], 2)
    return ends.reshape(-1, len(grid.split.values), len(grid.along.values), 3)


def _draw_band(axes: Axes, along: Sweep, band: Floats, shift: float, colour: str) -> Any:
    low, centre, high = band.T
    if along.continuous:
        axes.fill_between(along.values, low, high, color=colour, alpha=0.15, linewidth=0)
        return axes.plot(along.values, centre, color=colour, linewidth=2)[0]
    places = np.arange(len(centre)) + shift
    axes.vlines(places, low, high, color=colour, linewidth=2, zorder=3)
    return axes.plot(places, centre, "o", color=colour, mfc="white", mew=1.8, zorder=3)[0]


def _outcome_label(problem: Problem) -> str:
    text = outcome_text(problem)
    return canvas.short(text[0].upper() + text[1:], 54)


def _text(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return min(f"{value:.10g}", number(value, 4), key=len)
