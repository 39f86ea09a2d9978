"""The statistics of a predictive check, on one scale."""

import numpy as np
from matplotlib.figure import Figure

from bayeszoo.display import number
from bayeszoo.fits.checks.checking import EVERYONE, Checks
from bayeszoo.plots import canvas, marks

_MOST_SHOWN = 20
_REACH = 2.5  # anything farther is an arrow at the edge


def distances(checks: Checks) -> Figure:
    table = checks.least_typical(_MOST_SHOWN)
    labels = map(np.atleast_1d, table.index)
    names = [", ".join(part for part in label if part != EVERYONE) for label in labels]
    caption = "Each statistic of the data against its predictive interval, the least typical first."
    figure, (axes,) = marks.named_rows(caption, names)
    axes.axvspan(-1, 1, color=canvas.BLUE, alpha=0.15, linewidth=0)
    axes.axvline(0, **marks.GUIDE)
    for row, (distance, flagged) in enumerate(table[["distance", "flagged"]].to_numpy(float)):
        marker = "o" if abs(distance) <= _REACH else ">" if distance > 0 else "<"
        colour = canvas.ORANGE if flagged else canvas.INK
        axes.plot(np.clip(distance, -_REACH, _REACH), row, marker, color=colour, markersize=6)
    values = table[["observed", "low", "high"]].map(number).to_numpy()
    marks.right_column(axes, ["{} [{}, {}]".format(*row) for row in values])
    axes.set_xticks([-1, 0, 1], ["low", "expected", "high"])
    axes.set_xlim(-1.1 * _REACH, 1.1 * _REACH)
    canvas.note(figure, checks.verdict(), canvas.left_out(len(table), len(checks), "statistics"))
    return figure
