"""Adjusted means, contrasts and marginal effects, as rows of intervals."""

from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from bayeszoo.display import estimate_text
from bayeszoo.errors import BayesZooError
from bayeszoo.plots import canvas, marks

if TYPE_CHECKING:
    from bayeszoo.fits.effects.result import Effects


def forest(effects: "Effects", *, level: float | None = None) -> Figure:
    measure = effects.measure
    level = measure.level if level is None else level
    wide, narrow = (
        effects.summary(share).set_axis(effects.draws.columns).dropna()
        for share in (level, min(level, 0.5))
    )
    if wide.empty:
        raise BayesZooError("None of these effects is estimable, so there is nothing to plot.")
    low, median, high = wide.iloc[: marks.MOST_ROWS, 2:5].to_numpy().T
    inner = narrow.iloc[: marks.MOST_ROWS, [2, 4]].to_numpy().T
    caption = f"Posterior medians with 50% and {100 * level:g}% credible intervals."
    figure, (axes,) = marks.named_rows(caption, list(wide.index[: marks.MOST_ROWS]))
    marks.intervals(axes, median, (low, high), (inner[0], inner[1]))
    if measure.kind != "means":
        axes.axvline(measure.null, **marks.GUIDE)
    if measure.null and (low > 0).all():
        canvas.log_scale(axes)
    axes.set_xlabel(canvas.short(measure.quantity[0].upper() + measure.quantity[1:], 64))
    ends = zip(median, low, high, strict=True)
    marks.right_column(axes, [estimate_text(a, m, b) for m, a, b in ends])
    blank = f"{len(effects.blank)} are not estimable." if effects.blank else ""
    rest = canvas.left_out(marks.MOST_ROWS, len(wide), "rows")
    canvas.note(figure, caption, *measure.notes, blank, rest)
    return figure
