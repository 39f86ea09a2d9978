"""The plot of a table of Bayes factors."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from bayeszoo.display import exponential
from bayeszoo.plots import canvas, marks

if TYPE_CHECKING:
    from bayeszoo.fits.hypotheses.testing import Factors


def factors(tests: "Factors") -> Figure:
    shown = tests.head(marks.MOST_ROWS)
    sound = shown["reliable"].to_numpy()
    centre, reach = np.where(sound, shown["log_bf"], np.nan), 2 * shown["mcse"].to_numpy()
    figure, (axes,) = marks.named_rows(f"The Bayes factor {tests.meaning}.", list(shown.index))
    marks.intervals(axes, centre, (centre - reach, centre + reach))
    marks.right_column(axes, [exponential(value) or "unreliable" for value in centre])
    axes.axvline(0, **marks.GUIDE)
    axes.set_xlabel(f"Log Bayes factor {tests.meaning}")
    rest = canvas.left_out(len(shown), len(tests), "rows")
    canvas.note(figure, "Bayes factors are at the right. Lines reach two standard errors.", rest)
    return figure
