"""Each row's influence on a fit."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from bayeszoo.errors import listing
from bayeszoo.numerics.criteria import pareto_limit
from bayeszoo.plots import canvas, marks

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

_MOST_OBSERVATIONS = 5000


def pareto_k(fit: "Fit") -> Figure:
    shapes, seen = fit.loo().pareto_k, fit.problem.observations
    assert shapes is not None
    numbers = 1 + (seen.kept if seen and not fit.problem.bare else np.arange(len(shapes)))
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
    unit = seen.unit if seen and not fit.problem.bare else "observation"
    axes.set(xlabel=f"{unit.capitalize()} number", ylabel="Pareto k")
    axes.locator_params(axis="x", integer=True)
    unsafe = numbers[worst[shapes[worst] > limit]]
    named = f"Above {limit:.2f}, worst first: {listing(unsafe, 10)}." if len(unsafe) else ""
    canvas.note(
        figure, named, canvas.left_out(len(shown), len(shapes), "points, among them the worst")
    )
    return figure
