"""Predictions against one predictor, with the others held at typical values."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayeszoo.arrays import Floats
from bayeszoo.plots import canvas, marks
from bayeszoo.plots.grids import MOST_LEVELS, Grid, Sweep, make_grid
from bayeszoo.prediction import new_rows
from bayeszoo.problem import Problem

if TYPE_CHECKING:
    from bayeszoo.result import Fit

_MOST_PANELS = 12
_MOST_DOTS = 1500


def effect(
    fit: "Fit",
    *,
    x: str | None = None,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
) -> Figure:
    problem = fit.problem
    grid = make_grid(problem, x, by, at or {})
    along, split = grid.along, grid.split
    bands = _bands(fit, grid, level)
    titles = problem.categories[:_MOST_PANELS] or [""]
    columns = min(len(titles), 2 if len(titles) == 4 else 3)
    height = 4.2 if len(titles) == 1 else 3.4 if len(titles) <= 3 else 2.5
    caption = f"Predictions against {along.name}, with {100 * level:g}% credible intervals."
    figure, axes = canvas.panels(caption, len(titles), columns, height, sharey=True)
    totals, sizes = _observed(problem, grid)
    shifts = (np.arange(len(split.values)) - (len(split.values) - 1) / 2) * 0.6 / len(split.values)
    lines = {}
    for panel, title, band, total in zip(axes, titles, bands, totals, strict=False):
        for series, (value, shift) in enumerate(zip(split.values, shifts, strict=True)):
            colour = canvas.PALETTE[series]
            lines[_text(value)] = _draw_band(panel, along, band[series], shift, colour)
            places, heights, areas = _dots(problem, along, total, sizes * (split.of_row == series))
            beside = 0 if along.continuous else shift + 0.2 / (1 + len(shifts))
            panel.scatter(places + beside, heights, areas, color=colour, alpha=0.4, linewidths=0)
        if not along.continuous:
            canvas.name_ticks(panel, list(map(_text, along.values)), 80 // columns)
            panel.set_xlim(-0.6, len(along.values) - 0.4)
        panel.set(title=canvas.short(title, 28), xlabel=canvas.short(along.name, 84 // columns))
        panel.grid(axis="y")
    for panel in axes[::columns]:
        panel.set_ylabel(_outcome_label(problem))
    if by:
        canvas.legend(figure, lines.items(), canvas.short(by))
    canvas.note(figure, *_remarks(problem, grid, level))
    return figure


def _remarks(problem: Problem, grid: Grid, level: float) -> list[str]:
    held = ", ".join(f"{canvas.short(name)} = {_text(value)}" for name, value in grid.held.items())
    return [
        f"Predictions with {100 * level:g}% intervals{f', at {held}' * bool(held)}.",
        f"Faint dots are the data{', unadjusted' * bool(held)}.",
        grid.along.left_out,
        grid.split.left_out,
        canvas.left_out(_MOST_PANELS, len(problem.categories), "categories"),
    ]


def _bands(fit: "Fit", grid: Grid, level: float) -> Floats:
    """Each prediction's low end, centre and high end, shaped (panels, series, values, 3)."""
    table, count = fit.predict(grid.frame, level=level).to_numpy(), len(fit.problem.categories)
    ends = table[:, 2:5]
    if count:
        ends = np.stack([table[:, count::2].T, table[:, :count].T, table[:, count + 1 :: 2].T], 2)
    return ends.reshape(-1, len(grid.split.values), len(grid.along.values), 3)


def _observed(problem: Problem, grid: Grid) -> tuple[Floats, Floats]:
    """Each fitted row's total outcome for each panel, and the size that makes it a mean."""
    seen = problem.observations
    assert seen is not None and problem.frame is not None
    y, sizes = problem.rows["y"][seen.row_of], seen.frequency.astype(float)
    if problem.categories:
        shown = min(len(problem.categories), _MOST_PANELS)
        return (y == np.arange(1, shown + 1)[:, None]) * sizes, sizes
    if "trials" in problem.rows:
        return (y * sizes)[None], sizes * problem.rows["trials"][seen.row_of]
    if seen.unit == "cell":
        for name, value in grid.held.items():
            sizes = sizes * (problem.frame[name].astype(str) == str(value)).to_numpy()
    offsets = new_rows(problem, grid.frame)[0].problem.rows.get("offsets")
    if offsets is not None and np.ptp(offsets) == 0:
        # Bring the data to the exposure that the predictions are for.
        gap = offsets[0] - problem.rows["offsets"][seen.row_of]
        y = y + gap if seen.continuous else y * np.exp(gap)
    return (y * sizes)[None], sizes


def _draw_band(axes: Axes, along: Sweep, band: Floats, shift: float, colour: str) -> Any:
    low, centre, high = band.T
    if along.continuous:
        axes.fill_between(along.values, low, high, color=colour, alpha=0.15, linewidth=0)
        return axes.plot(along.values, centre, color=colour, linewidth=2)[0]
    places = np.arange(len(centre)) + shift
    axes.vlines(places, low, high, color=colour, linewidth=2, zorder=3)
    return axes.plot(places, centre, "o", color=colour, mfc="white", mew=1.8, zorder=3)[0]


def _dots(problem: Problem, along: Sweep, totals: Floats, sizes: Floats) -> tuple[Any, Any, Any]:
    """The places, heights and areas of single observations, or of observed shares in bins."""
    rows = np.flatnonzero((sizes > 0) & (along.continuous | (along.of_row >= 0)))
    x, totals, sizes = along.of_row[rows].astype(float), totals[rows], sizes[rows]
    if not len(rows):
        return x, totals, sizes
    if _is_probability(problem):
        # Rows that are already groups, such as doses, each keep their own dot.
        grouped = not along.continuous or sizes.mean() >= 5
        bins = marks.equal_bins(x, sizes, MOST_LEVELS if grouped else None)
        places, events, people = (np.bincount(bins, one) for one in (x * sizes, totals, sizes))
        return places / people, events / people, 10 + 35 * people / people.max()
    some = marks.some_observations(sizes, _MOST_DOTS)
    jitter = np.random.default_rng(0).uniform(-0.03, 0.03, len(some)) * (not along.continuous)
    return x[some] + jitter, totals[some] / sizes[some], 28 if len(along.of_row) < 50 else 12


def _is_probability(problem: Problem) -> bool:
    return bool(problem.categories) or "trials" in problem.rows


def _outcome_label(problem: Problem) -> str:
    assert problem.observations is not None
    outcome = canvas.short(problem.observations.outcome, 20)
    event = problem.encoding.get("choices", {}).get("success")
    if event is not None:
        return f"Probability that {outcome} is {canvas.short(event, 14)}"
    if _is_probability(problem):
        return f"Probability of {outcome}"
    return "Expected count" if problem.observations.unit == "cell" else f"Expected {outcome}"


def _text(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
