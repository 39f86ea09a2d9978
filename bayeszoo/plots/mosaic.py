"""Mosaics: a tile for each cell of a table, as large as its count and shaded by its residual."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from bayeszoo.errors import BayesZooError, listing, require_choice
from bayeszoo.fits.prediction import replay
from bayeszoo.plots import canvas, marks
from bayeszoo.problems.coding import TableCoding
from bayeszoo.problems.problem import NewRows
from bayeszoo.problems.shapes import frame_of
from bayeszoo.support.arrays import Array, Floats
from bayeszoo.tables.results import TableTest

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

_MOST_FACTORS, _MOST_TILES, _DRAWS = 4, 2500, 200
_GAPS = (0.03, 0.03, 0.012, 0.012)  # between the levels of each factor, of the whole picture
_SIDES = ("top", "left", "bottom", "right")
_LINES, _CHARACTERS = 34, 95  # of labels that fit down the picture, and across it
_SHADES = {
    "below -4": canvas.ORANGE,
    "-4 to -2": "#f0bf9a",
    "within 2": "#e3e6ea",
    "2 to 4": "#9cc7e2",
    "above 4": canvas.BLUE,
}
# A cell of the first few factors, and its left, top, width and height.
_Tile = tuple[tuple[int, ...], Floats]


def of_test(test: TableTest) -> Figure:
    table = test.observed
    factors = [(table.row_name, table.row_levels), (table.column_name, table.column_levels)]
    return _mosaic(table.counts, test.null_residuals(), factors, test.null)


def of_fit(fit: "Fit", *, factors: str | Sequence[str] | None = None) -> Figure:
    cells, names = _cells(fit)
    chosen = names[:_MOST_FACTORS] if factors is None else list(np.atleast_1d(factors))
    for name in chosen:
        require_choice("factor", name, names)
    if not 0 < len(set(chosen)) == len(chosen) <= _MOST_FACTORS:
        raise BayesZooError(f"A mosaic shows from 1 to {_MOST_FACTORS} different factors.")
    margin = cells.groupby(level=chosen, observed=False).sum()
    levels = [(name, list(margin.index.unique(name))) for name in chosen]
    observed, expected = margin.to_numpy().T.reshape(2, *(len(one) for _, one in levels))
    residuals = (observed - expected) / np.sqrt(np.where(expected > 0, expected, 1))
    rest = [name for name in names if name not in chosen]
    summed = f"Summed over {listing(rest)}." if rest else ""
    return _mosaic(observed, residuals, levels, "the fitted model", summed)


def _cells(fit: "Fit") -> tuple[pd.DataFrame, list[str]]:
    """Each cell's observed and expected count, and the factors that index them."""
    problem, frame = fit.problem, frame_of(fit.problem)
    points = fit.posterior.points[marks.spaced(len(fit.posterior.points), _DRAWS)]
    mean = np.concatenate([x.mean(axis=0) for x in replay(NewRows(problem), points, "mean", 1)])
    if not isinstance(problem.coding, TableCoding):
        names = problem.coding.columns
        counts = {"observed": problem.rows["y"], "expected": mean}
        return pd.DataFrame(counts, pd.MultiIndex.from_frame(frame[names])), names
    # A two-way model gives the chance of each column within each row.
    names, levels = list(frame.columns[:2]), problem.coding.levels
    observed, expected = np.zeros((2, *map(len, levels)))
    down, weight = problem.rows["x"] - 1, problem.rows["weight"]
    np.add.at(observed, (down, problem.rows["y"] - 1), weight)
    np.add.at(expected, down, weight[:, None] * mean)
    index = pd.MultiIndex.from_product([pd.Categorical(x, x) for x in levels], names=names)
    return pd.DataFrame({"observed": observed.ravel(), "expected": expected.ravel()}, index), names


def _mosaic(
    counts: Array,
    residuals: Floats,
    factors: Sequence[tuple[str, Sequence[str]]],
    null: str,
    remark: str = "",
) -> Figure:
    if counts.size > _MOST_TILES:
        raise BayesZooError(
            f"A mosaic of {counts.size:,} cells could not be read; the limit is {_MOST_TILES:,}. "
            "Choose fewer factors, or merge levels."
        )
    caption = f"Each tile's area is its cell's count, and its shade its residual under {null}."
    figure, (axes,) = canvas.panels(caption, height=5.6)
    tiles = list(_tiles(counts, (), np.array([0.0, 0.0, 1.0, 1.0])))
    shades = np.array(list(_SHADES.values()))[np.digitize(residuals, [-4, -2, 2, 4])]
    for cell, (left, top, width, height) in (one for one in tiles if len(one[0]) == counts.ndim):
        middle, text = (left + width / 2, top + height / 2), f"{counts[cell]:,.0f}"
        shade = shades[cell]
        axes.add_patch(Rectangle((left, top), width, height, fc=shade, ec=canvas.GREY, lw=0.5))
        if not counts[cell]:
            axes.plot(*middle, "o", mfc=shade, mec=canvas.GREY, mew=0.6, ms=4, clip_on=False)
        elif height * _LINES > 1.2 and width * _CHARACTERS > len(text) + 1:
            colour = "white" if abs(residuals[cell]) >= 4 else canvas.INK
            axes.text(*middle, text, ha="center", va="center", fontsize=8, color=colour)
    axes.set(xlim=(-0.005, 1.005), ylim=(1.005, -0.005), xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    for depth, (name, levels) in enumerate(factors):
        _label_side(axes, depth, name, levels, [one for one in tiles if len(one[0]) == depth + 1])
    entries = [(name, Patch(fc=shade, ec=canvas.GREY, lw=0.5)) for name, shade in _SHADES.items()]
    canvas.legend(figure, entries, "Residual")
    empty = "A dot is an empty cell." if not counts.all() else ""
    reading = f"Blue tiles hold more than {null} predicts, and orange tiles fewer."
    canvas.note(figure, reading, empty, remark)
    return figure


def _tiles(counts: Array, cell: tuple[int, ...], box: Floats) -> Iterator[_Tile]:
    """Split a box by each factor in turn: across, down, across, down."""
    if not counts.ndim:
        return
    axis, totals = len(cell) % 2, counts.reshape(len(counts), -1).sum(axis=1)
    start, room = box[axis], box[axis + 2]
    gap = min(_GAPS[len(cell)], 0.2 * room / len(totals))
    shares = totals / totals.sum() if totals.any() else np.full(len(totals), 1 / len(totals))
    for level, size in enumerate(shares * (room - gap * (len(totals) - 1))):
        part = box.copy()
        part[[axis, axis + 2]] = start, size
        yield (*cell, level), part
        yield from _tiles(np.asarray(counts[level]), (*cell, level), part)
        start += size + gap


def _label_side(
    axes: Axes, depth: int, name: str, levels: Sequence[str], tiles: list[_Tile]
) -> None:
    """Name a factor's levels beside the tiles that touch its side, where there is room."""
    along = depth % 2
    # In each column or row of tiles, the first touches the top or left, and the last the others.
    edge: dict[tuple[int, ...], tuple[int, ...]] = {}
    tiles = [(cell, box) for cell, box in tiles if box[3 - along] > 0]
    for cell, _ in tiles if depth > 1 else reversed(tiles):
        edge[cell[along:depth:2]] = cell[:depth]
    names, end = canvas.distinct(levels, 20), -np.inf
    ticks = {}
    for cell, box in tiles:
        middle, text = box[along] + box[along + 2] / 2, names[cell[-1]]
        reach = (1 / _LINES if along else (len(text) + 1) / _CHARACTERS) / 2
        if cell[:depth] in edge.values() and middle - reach >= end:
            ticks[middle], end = text, middle + reach
    side = (axes.secondary_yaxis if along else axes.secondary_xaxis)(_SIDES[depth])  # type: ignore[arg-type]
    side.set_ticks(list(ticks), list(ticks.values()))
    (side.set_ylabel if along else side.set_xlabel)(canvas.short(name, 50))
    side.tick_params(length=0)
    side.spines[:].set_visible(False)
