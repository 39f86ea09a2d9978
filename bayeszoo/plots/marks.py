"""What several plots draw: rows of intervals, densities and observed shares."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bayeszoo.plots.canvas import BLUE, GREY, distinct, panels
from bayeszoo.support.arrays import Array, Floats

MOST_ROWS = 60
BANDWIDTH = {"bw": "silverman", "bw_fct": 1.3}
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.9, "linestyle": "--", "zorder": 1}
_FEWEST_FOR_DENSITY = 5
_FEWEST_IN_BIN = 18
_MOST_BINS = 10


def named_rows(
    caption: str, names: Sequence[Any], count: int = 1, widths: Sequence[int] | None = None
) -> tuple[Figure, list[Axes]]:
    """Panels side by side, with the names down the left at heights 0, 1, 2..."""
    height = 1.2 + min(0.32 * len(names), 2 + 0.16 * len(names))
    figure, axes = panels(caption, count, count, height, sharey=True, width_ratios=widths)
    axes[0].set_yticks(range(len(names)), distinct(names, 44))
    axes[0].set_ylim(len(names) - 0.4, -0.6)
    for panel in axes:
        panel.tick_params(axis="y", length=0)
        panel.spines["left"].set_visible(False)
        panel.grid(axis="y")
    return figure, axes


def intervals(axes: Axes, centre: Any, *spans: tuple[Any, Any]) -> Line2D:
    """A dot in each row, on a thin line for the first span and a thick one for a second."""
    rows = np.arange(len(centre))
    for (low, high), width in zip(spans, (1.3, 3.8), strict=False):
        axes.hlines(rows, low, high, color=BLUE, linewidth=width)
    return axes.plot(centre, rows, "o", color=BLUE, mfc="white", mew=1.5, markersize=5.5)[0]


def right_column(axes: Axes, texts: Sequence[str]) -> None:
    """A line of text at the end of each row."""
    side = axes.secondary_yaxis("right")
    side.set_yticks(range(len(texts)), texts)
    side.tick_params(length=0)
    side.spines["right"].set_visible(False)


def bulk(draws: Floats) -> tuple[float, float]:
    """The range of the draws, without a tail so long that it would flatten the rest."""
    finite = draws[np.isfinite(draws)]
    if not len(finite):
        return 0.0, 0.0
    low, high = np.quantile(finite, [0.05, 0.95])
    reach = 1.5 * (high - low) or np.inf
    return max(finite.min(), low - reach), min(finite.max(), high + reach)


def density(draws: Floats, low: float, high: float) -> tuple[Floats, Floats]:
    """ArviZ's density estimate between two limits, scaled to the share of draws between them."""
    from arviz_stats.base import array_stats

    inside = draws[(low <= draws) & (draws <= high)].astype(float)
    share = len(inside) / draws.size
    if len(inside) < _FEWEST_FOR_DENSITY or np.ptp(inside) == 0:
        return np.array([low, high]), np.full(2, share / ((high - low) or 1))
    grid, heights, _ = array_stats.kde(inside, **BANDWIDTH)
    return grid, heights * share


def spaced(count: int, most: int) -> Array:
    """Up to `most` positions, spread evenly over `count`."""
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def equal_bins(values: Floats, weight: Floats, most: int | None = None) -> Array:
    """Each value's bin from 0, among up to `most` of similar weight. Ties share a bin."""
    most = most or int(np.clip(weight.sum() // _FEWEST_IN_BIN, 3, _MOST_BINS))
    distinct, which = np.unique(values, return_inverse=True)
    if len(distinct) <= most:
        return which
    totals = np.bincount(which, weight)
    bins = ((np.cumsum(totals) - totals / 2) / totals.sum() * most).astype(int)
    return np.unique(bins, return_inverse=True)[1][which]
