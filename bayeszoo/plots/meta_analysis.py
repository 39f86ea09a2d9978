"""The forest plot of a meta-analysis's studies."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from bayeszoo.display import number
from bayeszoo.fits.studies import Overall, heterogeneity, study_names, true_effects
from bayeszoo.fits.summaries import quantiles
from bayeszoo.plots import canvas, marks
from bayeszoo.problems.shapes import observations_of
from bayeszoo.support.validation import interval_points

if TYPE_CHECKING:
    from bayeszoo.comparison.pooling import Pooled
    from bayeszoo.fits.fit import Fit

_MOST_STUDIES = 100
_NEW = "A new study"


def forest(fit: "Fit", *, level: float = 0.95, ratios: bool = False) -> Figure:
    """`ratios` is for estimates that are logs, as of odds ratios, and shows their exp."""
    overall, rows = Overall.of(fit.problem), {}
    if overall:
        ends = overall.summary(fit, level).to_numpy()[:, 2:]
        rows = dict(zip(("Overall", _NEW), ends, strict=True))
    return _forest(fit, rows, overall.where if overall else "", level, ratios)


def pooled_forest(pooled: "Pooled", *, level: float = 0.95, ratios: bool = False) -> Figure:
    table = pooled.summary(level).iloc[:, 2:]
    names = {"Overall, if present": "effect_if_present", "Overall, averaged": "effect"}
    rows = {name: table.loc[key] for name, key in (names | {_NEW: "new_study"}).items()}
    return _forest(pooled.fit, rows, pooled.overall.where, level, ratios)


def _forest(
    fit: "Fit", totals: Mapping[str, Any], where: str, level: float, ratios: bool
) -> Figure:
    problem, seen, points = fit.problem, observations_of(fit.problem), interval_points(level)
    se = problem.rows["se"][seen.row_of]
    shown = np.sort(np.argsort(se, kind="stable")[:_MOST_STUDIES])
    rows, count = seen.row_of[shown], len(shown)
    reported = problem.rows["y"][rows] + ndtri(points)[:, None] * se[shown]
    true = quantiles(true_effects(fit, rows), np.array(points))
    summed = np.reshape([np.asarray(ends) for ends in totals.values()], (-1, 3)).T
    if ratios:
        reported, true, summed = np.exp(reported), np.exp(true), np.exp(summed)
    caption = f"Each study's estimate and true effect, with {100 * level:g}% intervals."
    names = np.array(study_names(problem))[shown].tolist()
    figure, (axes,) = marks.named_rows(caption, [*names, *totals])
    heights, precision = np.arange(count), 1 / (se[shown] ** 2 + np.mean(heterogeneity(fit) ** 2))
    axes.hlines(heights - 0.14, reported[0], reported[2], color=canvas.INK, linewidth=1)
    areas = 8 + 40 * precision / precision.max()
    squares = axes.scatter(reported[1], heights - 0.14, areas, canvas.INK, marker="s", zorder=3)
    axes.hlines(heights + 0.2, true[0], true[2], color=canvas.BLUE, linewidth=1)
    (dots,) = axes.plot(true[1], heights + 0.2, "o", color=canvas.BLUE, markersize=3)
    for at, (name, (low, middle, high)) in enumerate(zip(totals, summed.T, strict=True), count):
        if name == _NEW:
            axes.hlines(at, low, high, color=canvas.ORANGE, linewidth=2.5)
        else:
            corners = [low, middle, high, middle], at + np.array([0, 0.3, 0, -0.3])
            axes.fill(*corners, color=canvas.ORANGE)
    axes.axhline(count - 0.5, color=canvas.GREY, linewidth=0.6)
    axes.axvline(float(ratios), **marks.GUIDE)
    axes.set_xlabel(f"exp({seen.outcome})" if ratios else seen.outcome)
    if ratios:
        canvas.log_scale(axes)
    ends = np.hstack([reported, summed]).T
    marks.right_column(axes, ["{1}  [{0}, {2}]".format(*map(number, row)) for row in ends])
    canvas.legend(figure, [("Reported, sized by weight", squares), ("True effect", dots)])
    precise = canvas.left_out(count, len(se), "studies, the most precise")
    below = f"The rows below the line are{where}." if where else ""
    canvas.note(figure, f"{100 * level:g}% intervals.", below, precise)
    return figure
