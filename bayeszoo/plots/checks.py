"""Checks of a fit: the data against replicates of it, and each row's influence."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayeszoo.errors import listing, require_choice
from bayeszoo.fits.prediction import replay
from bayeszoo.numerics.criteria import pareto_limit
from bayeszoo.plots import canvas, marks
from bayeszoo.problems.coding import TableCoding
from bayeszoo.problems.problem import NewRows, Problem
from bayeszoo.problems.shapes import frame_of, observations_of
from bayeszoo.reading.cells import label
from bayeszoo.support.arrays import Array, Floats

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

_REPLICATES = 200
_MOST_OBSERVATIONS = 5000
_MOST_CURVES = 40
_MOST_BARS = 25
_MOST_BARS_ON_REQUEST = 200
_REPLICATED = "Replicated: median and 90% interval"


@dataclass(frozen=True)
class _Replicates:
    """Some of the observations, and the outcomes that the model simulates for them."""

    fit: "Fit"
    outcome: str
    total: int
    rows: Array  # each observation's distinct row
    observed: Array
    simulated: Floats  # (replicates, observations)


def ppc(fit: "Fit", *, style: str | None = None) -> Figure:
    found = _replicate(fit)
    styles = _styles(found)
    style = style or styles[0]
    require_choice("style for this outcome", style, styles)
    draw = {
        "bars": _bars,
        "calibration": _calibration,
        "cells": _cells,
        "density": _density,
        "ecdf": _ecdf,
    }
    figure = draw[style](found)
    figure.set_label(
        "The data against replicates simulated from the model. Under a model that fits, the data "
        "look like one of the replicates."
    )
    thinned = canvas.left_out(len(found.rows), found.total, "observations, chosen at random")
    canvas.note(figure, thinned)
    return figure


def _replicate(fit: "Fit") -> _Replicates:
    problem, seen = fit.problem, fit.problem.observations
    draws = marks.spaced(len(fit.posterior.points), _REPLICATES)
    if not problem.rows or seen is None:
        y = np.ravel(problem.constants["y"])
        rows = marks.some_observations(np.ones(len(y)), _MOST_OBSERVATIONS)
        simulated = fit.posterior.values["y_rep"][draws].reshape(len(draws), -1)
        return _Replicates(fit, "y", len(y), rows, y[rows], simulated[:, rows])
    rows = seen.row_of[marks.some_observations(seen.frequency, _MOST_OBSERVATIONS)]
    simulated = _replayed(fit, rows, "observation")
    outcome = seen.outcome
    if seen.unit == "match":
        outcome = f"Result for {problem.coding.columns[0]}"
    return _Replicates(fit, outcome, seen.count, rows, problem.rows["y"][rows], simulated)


def _replayed(fit: "Fit", rows: Array, kind: str) -> Floats:
    points = fit.posterior.points[marks.spaced(len(fit.posterior.points), _REPLICATES)]
    parts = replay(NewRows(fit.problem.take(rows)), points, kind, fit.seed)
    return np.concatenate(list(parts), axis=1)


def _styles(found: _Replicates) -> list[str]:
    """The styles that suit the outcome, best first."""
    problem, y = found.fit.problem, found.observed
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


def _bar_names(found: _Replicates) -> tuple[Array | int, list[str]]:
    """What to take from each observation's outcome to give its bar, and the bars' names."""
    problem = found.fit.problem
    event = problem.coding.choices.get("success")
    if event is not None:
        return 0, [_other_level(problem, event), str(event)]
    if isinstance(problem.coding, TableCoding):
        down, across = problem.coding.levels
        before = (problem.rows["x"][found.rows] - 1) * len(across)
        return 1 - before, [f"{first}, {second}" for first in down for second in across]
    if problem.categories:
        return 1, problem.categories
    least, most = int(found.observed.min()), int(found.observed.max())
    low, high = np.quantile(found.simulated, [0.001, 0.999], method="nearest")
    first = int(np.clip(low, least - _MOST_BARS, least))
    last = int(np.clip(high, most, most + _MOST_BARS))
    return first, [str(value) for value in range(first, last + 1)]


def _other_level(problem: Problem, event: str) -> str:
    seen, frame = observations_of(problem), frame_of(problem)
    others = np.flatnonzero(problem.rows["y"][seen.row_of] == 0)
    known = seen.outcome in frame and len(others)
    return label(frame[seen.outcome].iloc[others[0]]) if known else f"not {event}"


def _bars(found: _Replicates) -> Figure:
    first, names = _bar_names(found)
    edges = np.arange(len(names) + 1) - 0.5
    observed, *simulated = (
        np.histogram(y - first, edges)[0] for y in (found.observed, *found.simulated)
    )
    figure, (axes,) = canvas.panels("")
    places = np.arange(len(names))
    bars = axes.bar(places, observed, 0.75, color=canvas.GREY, alpha=0.45)
    marked = _replicated_ranges(axes, places, np.array(simulated))
    canvas.name_ticks(axes, names)
    axes.set(xlabel=canvas.short(found.outcome, 70), ylabel="Observations")
    canvas.legend(figure, [("Observed", bars), (_REPLICATED, marked)])
    return figure


def _calibration(found: _Replicates) -> Figure:
    trials = found.fit.problem.rows["trials"][found.rows]
    chance = _replayed(found.fit, found.rows, "mean").mean(axis=0)[trials > 0]
    tried = trials[trials > 0]
    bins = marks.equal_bins(chance, tried)
    predicted, observed, *simulated = (
        np.bincount(bins, successes) / np.bincount(bins, tried)
        for successes in (
            chance * tried,
            *np.vstack([found.observed, found.simulated])[:, trials > 0],
        )
    )
    figure, (axes,) = canvas.panels("", height=4.4)
    marked = _replicated_ranges(axes, predicted, np.array(simulated))
    (dots,) = axes.plot(predicted, observed, "D", color=canvas.INK, markersize=5, zorder=4)
    axes.axline((predicted[0], predicted[0]), slope=1, **marks.GUIDE)
    axes.set_xlabel(f"Predicted probability of {canvas.short(found.outcome)}, in bins")
    axes.set_ylabel("Share of the bin")
    canvas.legend(figure, [("Observed", dots), (_REPLICATED, marked)])
    return figure


def _replicated_ranges(axes: Axes, places: Array, simulated: Floats) -> Any:
    low, median, high = np.quantile(simulated, [0.05, 0.5, 0.95], axis=0)
    reach = np.array([median - low, high - median])
    return axes.errorbar(places, median, reach, fmt="o", color=canvas.BLUE, mfc="white", mew=1.5)


def _cells(found: _Replicates) -> Figure:
    problem = found.fit.problem
    factors = frame_of(problem)[problem.coding.columns].iloc[found.rows].astype(str)
    figure, (axes,) = marks.named_rows("", list(map(", ".join, factors.to_numpy())))
    low, median, high = np.quantile(found.simulated, [0.05, 0.5, 0.95], axis=0)
    marked = marks.intervals(axes, median, (low, high))
    (dots,) = axes.plot(found.observed, range(len(low)), "|", color=canvas.ORANGE, ms=13, mew=2)
    axes.set_xscale("function", functions=(lambda x: np.sqrt(np.maximum(x, 0)), np.square))
    axes.set_xlim(0, 1.05 * max(high.max(), found.observed.max(), 1))
    axes.set(xlabel="Count, on a square-root scale", title=canvas.short(", ".join(factors), 60))
    canvas.legend(figure, [("Observed", dots), (_REPLICATED, marked)])
    return figure


def _density(found: _Replicates) -> Figure:
    low, high = marks.bulk(np.concatenate([found.observed, *found.simulated[:_MOST_CURVES]]))
    low, high = min(low, found.observed.min()), max(high, found.observed.max())
    figure, (axes,) = canvas.panels("")
    for y in found.simulated[marks.spaced(len(found.simulated), _MOST_CURVES)]:
        (faint,) = axes.plot(*marks.density(y, low, high), color=canvas.BLUE, alpha=0.25, lw=0.8)
    (bold,) = axes.plot(*marks.density(found.observed, low, high), color=canvas.INK, linewidth=2)
    canvas.hide_heights(axes)
    axes.set(xlabel=canvas.short(found.outcome, 70), ylim=(0, None))
    canvas.legend(figure, [("Observed", bold), ("Replicated", faint)])
    return figure


def _ecdf(found: _Replicates) -> Figure:
    shares = np.linspace(0.002, 0.998, 150)
    steps = np.union1d(
        np.quantile(found.observed, np.linspace(0, 1, 150), method="nearest"),
        np.quantile(found.simulated, shares, method="nearest"),
    )
    observed, *simulated = (
        np.searchsorted(np.sort(y), steps, side="right") / len(y)
        for y in (found.observed, *found.simulated)
    )
    low, high = np.quantile(simulated, [0.05, 0.95], axis=0)
    figure, (axes,) = canvas.panels("")
    band = axes.fill_between(steps, low, high, step="post", color=canvas.BLUE, alpha=0.3, lw=0)
    (line,) = axes.step(steps, observed, where="post", color=canvas.INK)
    axes.set(xlabel=canvas.short(found.outcome, 70), ylabel="Share at or below")
    canvas.legend(figure, [("Observed", line), ("Replicated: 90% interval", band)])
    return figure


def pareto_k(fit: "Fit") -> Figure:
    shapes, seen = fit.loo().pareto_k, fit.problem.observations
    assert shapes is not None
    numbers = 1 + (seen.kept if seen and fit.problem.rows else np.arange(len(shapes)))
    limit = pareto_limit(len(fit.posterior.points))
    worst = np.argsort(-shapes)
    shown = np.union1d(
        worst[: _MOST_OBSERVATIONS // 10], marks.spaced(len(shapes), _MOST_OBSERVATIONS)
    )
    # An infinite k is drawn at the top, and one that is undefined for a constant row at zero.
    heights = np.nan_to_num(shapes, posinf=shapes[np.isfinite(shapes)].max(initial=1), neginf=0)
    caption = f"Pareto k of each row. Above {limit:.2f}, LOO is unreliable for that row."
    figure, (axes,) = canvas.panels(caption, height=3.4)
    colours = np.where(shapes[shown] > limit, canvas.ORANGE, canvas.BLUE).tolist()
    axes.scatter(numbers[shown], heights[shown], 14, colours, alpha=0.7, linewidths=0)
    axes.axhline(limit, color=canvas.ORANGE, linewidth=0.9, linestyle="--")
    unit = seen.unit if seen and fit.problem.rows else "observation"
    axes.set(xlabel=f"{unit.capitalize()} number", ylabel="Pareto k")
    axes.locator_params(axis="x", integer=True)
    unsafe = numbers[worst[shapes[worst] > limit]]
    named = f"Above {limit:.2f}, worst first: {listing(unsafe, 10)}." if len(unsafe) else ""
    canvas.note(
        figure, named, canvas.left_out(len(shown), len(shapes), "points, among them the worst")
    )
    return figure
