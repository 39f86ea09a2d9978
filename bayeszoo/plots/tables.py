"""Plots of the tests of two-way tables."""

import math

import numpy as np
from matplotlib.figure import Figure

from bayeszoo.plots import canvas
from bayeszoo.plots.parameters import MOST_PANELS, Names, choose, posterior_panels
from bayeszoo.tables.results import TableTest

_MOST_NAMED = 40
_MOST_WRITTEN = 12  # levels a side, for numbers to fit in the cells


def posterior(test: TableTest, *, parameters: Names = None, level: float = 0.95) -> Figure:
    summary = test.summary(level)
    names, rest = choose(list(summary.index), [], parameters, MOST_PANELS)
    return posterior_panels(test.named_draws[names], summary, level, rest)


def residuals(test: TableTest) -> Figure:
    table, values, null = test.table, test.null_residuals(), test.null
    height, width = values.shape
    caption = f"Each cell's standardised residual under {null}. Beyond 2 either way is notable."
    figure, (axes,) = canvas.panels(caption, height=min(2.2 + 0.45 * height, 8))
    reach = max(3, np.abs(values).max())
    image = axes.imshow(values, "RdBu", vmin=-reach, vmax=reach, aspect="auto")
    figure.colorbar(image, label="Residual", aspect=14 + height // 2)
    if max(height, width) <= _MOST_WRITTEN:
        for (row, column), value in np.ndenumerate(values):
            text = (
                f"{value:+.1f}\nn = {table.counts[row, column]:,}"
                if width <= 6
                else f"{value:+.1f}"
            )
            colour = "white" if abs(value) > 0.6 * reach else canvas.INK
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=8.5)
    step = math.ceil(height / _MOST_NAMED)
    axes.set_yticks(range(0, height, step), canvas.distinct(table.row_levels[::step], 28))
    canvas.name_ticks(axes, table.column_levels, 64)
    axes.set(xlabel=canvas.short(table.column_name), ylabel=canvas.short(table.row_name, 30))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    canvas.note(figure, f"Blue cells hold more than {null} predicts, and red cells fewer.")
    return figure
