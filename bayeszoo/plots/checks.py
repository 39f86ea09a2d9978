"""The data against replicates simulated from a fit, overall or in groups."""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayeszoo.errors import BayesZooError, require_choice
from bayeszoo.fits.checks.replicates import (
    LEAST_REPLICATES,
    Replicates,
    fitted_row_count,
    replicate,
)
from bayeszoo.fits.grouping import groups_of, numbered
from bayeszoo.plots import canvas, marks
from bayeszoo.problems.coding import TableCoding
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.shapes import frame_of, observations_of
from bayeszoo.reading.cells import label
from bayeszoo.support.arrays import Array, Floats

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

_MOST_OBSERVATIONS = 5000
_MOST_CURVES = 40
_MOST_BARS = 25
_MOST_BARS_ON_REQUEST = 200
_MOST_ROOTS = 45
_MOST_PANELS = 12
_REPLICATED = "Replicated: median and 90% interval"
_CAPTION = (
    "The data against replicates simulated from the model. Under a model that fits, the data look "
    "like one of the replicates."
)
# Draws some observations on a panel, and returns the legend's entries.
_Legend = list[tuple[str, Any]]
_Drawer = Callable[[Axes, Replicates], _Legend]


def ppc(fit: "Fit", *, style: str | None = None, by: Any = None) -> Figure:
    found = replicate(fit, LEAST_REPLICATES, _MOST_OBSERVATIONS)
    styles = [one for one in _styles(found) if one != "cells" or by is None]
    style = style or styles[0]
    require_choice("style for this outcome", style, styles)
    if style == "cells":
        return _cells(found)
    drawers: dict[str, _Drawer] = {
        "bars": partial(_bars, whole=found),
        "calibration": _calibration,
        "density": _density,
        "ecdf": _ecdf,
    }
    return _in_panels(fit, found, by, drawers[style], _CAPTION)


def rootogram(fit: "Fit", *, by: Any = None) -> Figure:
    """Kleiber and Zeileis's (2016) hanging rootogram."""
    found = replicate(fit, LEAST_REPLICATES, _MOST_OBSERVATIONS)
    top = int(max(np.quantile(found.observed, 0.99), np.quantile(found.simulated, 0.99))) + 1
    # Zero keeps a bar to itself, however wide the others must be.
    starts = np.append(0, np.arange(1, top + 1, math.ceil(top / _MOST_ROOTS)))
    caption = (
        "Each count's observed frequency hangs from its expected frequency, on a square-root "
        "scale. A bar that ends below the band is commoner than the model expects."
    )
    return _in_panels(fit, found, by, partial(_roots, starts=starts), caption)


def _in_panels(fit: "Fit", found: Replicates, by: Any, draw: _Drawer, caption: str) -> Figure:
    parts, hidden = {"": found}, ""
    if by is not None:
        groups = groups_of(fit, by, fitted_row_count(fit)).iloc[found.kept]
        cells, levels = numbered(groups)
        shown = np.sort(np.argsort(-np.bincount(cells), kind="stable")[:_MOST_PANELS])
        titles = [", ".join(map("{} = {}".format, groups, levels[at])) for at in shown]
        parts = {title: found.take(cells == at) for title, at in zip(titles, shown, strict=True)}
        hidden = canvas.left_out(len(shown), len(levels), "groups, the largest")
    columns = {1: 1, 2: 2, 4: 2}.get(len(parts), 3)
    height = {1: 4.0, 2: 3.4, 3: 3.0}.get(len(parts), 2.4)
    figure, panels = canvas.panels(caption, len(parts), columns, height)
    titles = canvas.distinct(parts, 90 // columns)
    for at, (axes, title, part) in enumerate(zip(panels, titles, parts.values(), strict=True)):
        entries = draw(axes, part)
        axes.set_title(title)
        lowest = at + columns >= len(parts)
        axes.set_xlabel(canvas.short(axes.get_xlabel(), 96 // columns) * lowest)
        axes.set_ylabel(axes.get_ylabel() * (at % columns == 0))
    canvas.legend(figure, entries)
    thinned = canvas.left_out(len(found.rows), found.total, "observations, chosen at random")
    canvas.note(figure, hidden, thinned)
    return figure


def _room(axes: Axes) -> int:
    """How many characters fit along a panel."""
    place = axes.get_subplotspec()
    return 80 // (place.get_geometry()[1] if place else 1)


def _outcome(found: Replicates) -> str:
    problem, seen = found.problem, found.problem.observations
    if problem.bare or seen is None:
        return "y"
    outcome = f"Result for {problem.coding.columns[0]}" if seen.unit == "match" else seen.outcome
    return canvas.short(outcome, 70)


def _styles(found: Replicates) -> list[str]:
    """The styles that suit the outcome, best first."""
    problem, y = found.problem, found.observed
    if problem.categories:
        return ["bars"]
    if (found.simulated % 1).any() or (y % 1).any():
        return ["density", "ecdf"]
    if problem.observations and problem.observations.unit == "cell":
        return ["cells", "ecdf"] if problem.size <= marks.MOST_ROWS else ["ecdf"]
    span = np.ptp(y) + 1
    styles = ["bars", "ecdf"] if span <= _MOST_BARS else ["ecdf", "bars"]
    styles = styles if span <= _MOST_BARS_ON_REQUEST else ["ecdf"]
    varies = "trials" in problem.rows and problem.coding.columns
    return ["calibration", *styles] if varies else styles


def _bar_names(whole: Replicates, rows: Array) -> tuple[Array | int, list[str]]:
    """What to take from these rows' outcomes to give their bars, and the bars' names."""
    problem = whole.problem
    event = problem.coding.choices.get("success")
    if event is not None:
        return 0, [_other_level(problem, event), str(event)]
    if isinstance(problem.coding, TableCoding):
        down, across = problem.coding.levels
        before = (problem.rows["x"][rows] - 1) * len(across)
        return 1 - before, [f"{first}, {second}" for first in down for second in across]
    if problem.categories:
        return 1, problem.categories
    least, most = int(whole.observed.min()), int(whole.observed.max())
    low, high = np.quantile(whole.simulated, [0.001, 0.999], method="nearest")
    first = int(np.clip(low, least - _MOST_BARS, least))
    last = int(np.clip(high, most, most + _MOST_BARS))
    return first, [str(value) for value in range(first, last + 1)]


def _other_level(problem: Problem, event: str) -> str:
    seen, frame = observations_of(problem), frame_of(problem)
    others = np.flatnonzero(problem.rows["y"][seen.row_of] == 0)
    known = seen.outcome in frame and len(others)
    return label(frame[seen.outcome].iloc[others[0]]) if known else f"not {event}"


def _bars(axes: Axes, found: Replicates, whole: Replicates) -> _Legend:
    first, names = _bar_names(whole, found.rows)
    edges, places = np.arange(len(names) + 1) - 0.5, np.arange(len(names))
    observed, *simulated = (np.histogram(y - first, edges)[0] for y in found.outcomes)
    bars = axes.bar(places, observed, 0.75, color=canvas.GREY, alpha=0.45)
    marked = _replicated_ranges(axes, places, np.array(simulated))
    canvas.name_ticks(axes, names, _room(axes))
    axes.set(xlabel=_outcome(found), ylabel="Observations")
    return [("Observed", bars), (_REPLICATED, marked)]


def _roots(axes: Axes, found: Replicates, starts: Array) -> _Legend:
    counts = np.array([np.histogram(y, np.append(starts, np.inf))[0] for y in found.outcomes])
    observed, expected = np.sqrt(counts[0]), np.sqrt(counts[1:].mean(axis=0))
    low, high = expected - np.sqrt(np.quantile(counts[1:], [0.95, 0.05], axis=0))
    places, axes.use_sticky_edges = np.arange(len(starts)), False
    bars = axes.bar(places, observed, 0.75, expected - observed, color=canvas.GREY, alpha=0.55)
    band = axes.bar(places, high - low, 1, low, color=canvas.BLUE, alpha=0.2, linewidth=0)
    (curve,) = axes.plot(places, expected, "o-", color=canvas.BLUE, markersize=3, linewidth=1.2)
    axes.axhline(0, color=canvas.INK, linewidth=0.7)
    names = [*map(str, starts[:-1]), f"{starts[-1]}+"]
    step = math.ceil(len(names) * (len(names[-1]) + 1) / _room(axes))
    ticks = [*places[:-step:step], places[-1]]
    axes.set_xticks(ticks, [names[at] for at in ticks])
    width = np.diff(starts).max()
    axes.set_xlabel(_outcome(found) + f", in ranges of {width}" * bool(width > 1))
    axes.set_ylabel("Square root of frequency")
    return [("Observed", bars), ("Expected", curve), ("90% band for the ends", band)]


def _calibration(axes: Axes, found: Replicates) -> _Legend:
    found = found.take(found.problem.rows["trials"][found.rows] > 0)
    chance, tried = found.mean.mean(axis=0), found.problem.rows["trials"][found.rows]
    if not len(tried):
        raise BayesZooError('A group has no trials to show. Use style="ecdf".')
    bins = marks.equal_bins(chance, tried)
    predicted, observed, *simulated = (
        np.bincount(bins, successes) / np.bincount(bins, tried)
        for successes in (chance * tried, *found.outcomes)
    )
    marked = _replicated_ranges(axes, predicted, np.array(simulated))
    (dots,) = axes.plot(predicted, observed, "D", color=canvas.INK, markersize=5, zorder=4)
    axes.axline((predicted[0], predicted[0]), slope=1, **marks.GUIDE)
    of = f" of {canvas.short(_outcome(found))}, in bins" * (_room(axes) > 40)
    axes.set(xlabel=f"Predicted probability{of}", ylabel="Share of the bin")
    return [("Observed", dots), (_REPLICATED, marked)]


def _replicated_ranges(axes: Axes, places: Array, simulated: Floats) -> Any:
    low, median, high = np.quantile(simulated, [0.05, 0.5, 0.95], axis=0)
    reach = np.array([median - low, high - median])
    return axes.errorbar(places, median, reach, fmt="o", color=canvas.BLUE, mfc="white", mew=1.5)


def _cells(found: Replicates) -> Figure:
    problem = found.problem
    factors = frame_of(problem)[problem.coding.columns].iloc[found.rows].astype(str)
    figure, (axes,) = marks.named_rows(_CAPTION, list(map(", ".join, factors.to_numpy())))
    low, median, high = np.quantile(found.simulated, [0.05, 0.5, 0.95], axis=0)
    marked = marks.intervals(axes, median, (low, high))
    (dots,) = axes.plot(found.observed, range(len(low)), "|", color=canvas.ORANGE, ms=13, mew=2)
    axes.set_xscale("function", functions=(lambda x: np.sqrt(np.maximum(x, 0)), np.square))
    axes.set_xlim(0, 1.05 * max(high.max(), found.observed.max(), 1))
    axes.set(
        xlabel="Count, on a square-root scale",
        title=canvas.short(", ".join(problem.coding.columns), 60),
    )
    canvas.legend(figure, [("Observed", dots), (_REPLICATED, marked)])
    return figure


def _density(axes: Axes, found: Replicates) -> _Legend:
    low, high = marks.bulk(np.concatenate([found.observed, *found.simulated[:_MOST_CURVES]]))
    low, high = min(low, found.observed.min()), max(high, found.observed.max())
    for y in found.simulated[marks.spaced(len(found.simulated), _MOST_CURVES)]:
        (faint,) = axes.plot(*marks.density(y, low, high), color=canvas.BLUE, alpha=0.25, lw=0.8)
    (bold,) = axes.plot(*marks.density(found.observed, low, high), color=canvas.INK, linewidth=2)
    canvas.hide_heights(axes)
    axes.set(xlabel=_outcome(found), ylim=(0, None))
    return [("Observed", bold), ("Replicated", faint)]


def _ecdf(axes: Axes, found: Replicates) -> _Legend:
    shares = np.linspace(0.002, 0.998, 150)
    steps = np.union1d(
        np.quantile(found.observed, np.linspace(0, 1, 150), method="nearest"),
        np.quantile(found.simulated, shares, method="nearest"),
    )
    observed, *simulated = (
        np.searchsorted(np.sort(y), steps, side="right") / len(y) for y in found.outcomes
    )
    low, high = np.quantile(simulated, [0.05, 0.95], axis=0)
    band = axes.fill_between(steps, low, high, step="post", color=canvas.BLUE, alpha=0.3, lw=0)
    (line,) = axes.step(steps, observed, where="post", color=canvas.INK)
    axes.set(xlabel=_outcome(found), ylabel="Share at or below")
    return [("Observed", line), ("Replicated: 90% interval", band)]
