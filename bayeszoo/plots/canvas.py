"""The figure that every plot is drawn on, with its style and its labels."""

import io
import math
import textwrap
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from itertools import zip_longest
from typing import Any

from matplotlib import font_manager, style, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, ORANGE, INK, GREY = "#0072b2", "#d55e00", "#1d232a", "#8a939e"
# Okabe and Ito's colours, which stay distinct under colour blindness.
PALETTE = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", INK, GREY)
WIDTH = 7.5
DPI = 150

# Tried in turn for the characters that matplotlib's own font lacks.
_FALLBACK_FONTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic")
_STYLE = {
    "text.parse_math": False,  # A dollar sign in a name is a dollar sign.
    "font.size": 9.5,
    "figure.constrained_layout.h_pad": 0.08,
    "figure.constrained_layout.w_pad": 0.08,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "grid.color": "#e8ebee",
}


class Canvas(Figure):
    """A figure that pyplot does not hold, so it is freed when dropped and shown only once."""

    def _repr_png_(self) -> bytes:
        return png(self, dpi=100)

    def show(self, warn: bool = True) -> None:
        """Open the figure in a window."""
        from matplotlib import pyplot

        pyplot.figure(FigureClass=lambda **_: self)  # type: ignore[arg-type]
        pyplot.show()


def styled() -> AbstractContextManager[None]:
    """Our style for the length of a block, after which the user's settings are back."""
    installed = set(font_manager.get_font_names())
    fonts = ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed)]
    return style.context(["default", _STYLE | {"font.family": fonts}])


def png(figure: Figure, dpi: int = DPI) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi)
    return buffer.getvalue()


def panels(
    caption: str, count: int = 1, columns: int = 1, height: float = 4.0, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels in reading order, each `height` inches high."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Canvas(figsize=(WIDTH, rows * height), layout="constrained", label=caption)
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def small_multiples(caption: str, titles: Sequence[Any]) -> tuple[Figure, list[Axes]]:
    """A titled panel for each quantity, with no vertical scale."""
    count = len(titles)
    columns = {1: 1, 2: 2, 4: 2}.get(count, 3)
    figure, axes = panels(caption, count, columns, {1: 3.4, 2: 2.8, 3: 2.4}.get(count, 1.9))
    for panel, title in zip(axes, distinct(titles, 84 // columns), strict=True):
        panel.set_title(title)
        hide_heights(panel)
    return figure, axes


def hide_heights(axes: Axes) -> None:
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    axes.locator_params(axis="x", nbins=5, min_n_ticks=3)


def short(name: object, most: int = 40) -> str:
    """A name on one line. A long one loses its middle, since names often differ at the end."""
    text = " ".join(str(name).split())
    half = (most - 1) // 2
    return text if len(text) <= most else f"{text[:half]}…{text[-half:]}"


def distinct(names: Iterable[object], most: int) -> list[str]:
    """Short names. Where two would look alike, each shows the place where they part."""
    texts = [" ".join(str(name).split()) for name in names]
    shown = []
    for text in texts:
        twins = [other for other in texts if other != text and _alike(text, other, most)]
        if twins:
            start = max(_shared_start(text, other) for other in twins) - most // 3
            end = start + most - 6
            text = f"{text[:4]}…{text[start:end]}{'…' if end < len(text) else ''}"
        shown.append(short(text, most))
    return shown


def _shared_start(first: str, second: str) -> int:
    pairs = enumerate(zip_longest(first, second))
    return next(at for at, (one, other) in pairs if one != other)


def _alike(first: str, second: str, most: int) -> bool:
    return min(len(first), len(second)) > most and short(first, most) == short(second, most)


def note(figure: Figure, *sentences: str) -> None:
    """Small print above the plot."""
    if text := " ".join(filter(None, sentences)):
        lines = textwrap.fill(text, 110, max_lines=5, placeholder=" …")
        figure.suptitle(lines, x=0.01, ha="left", fontsize=8.5, color="#505a66")


def left_out(shown: int, total: int, what: str) -> str:
    return f"Showing {shown:,} of {total:,} {what}." if shown < total else ""


def legend(figure: Figure, entries: Iterable[tuple[Any, Any]], title: str | None = None) -> None:
    """A legend under the plot, of (name, artist) pairs."""
    full_names, artists = zip(*entries, strict=True)
    names = distinct(full_names, 36)
    columns = max(1, min(len(names), 90 // (max(map(len, names)) + 8)))
    box = figure.legend(
        artists, ["?"] * len(names), loc="outside lower center", ncols=columns, title=title
    )
    # Set afterwards, because matplotlib leaves out a name that starts with an underscore.
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set_text(name)


def name_ticks(axes: Axes, names: Sequence[Any], room: int = 80) -> None:
    """Names at 0, 1, 2... along the bottom, slanted if they need more than `room` characters."""
    step = math.ceil(len(names) / (room // 2))
    shown = distinct(names[::step], 24)
    crowded = (max(map(len, shown)) + 1) * len(shown) > room
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(0, len(names), step), shown, **(slant if crowded else {}))


def log_scale(axes: Axes) -> None:
    """A logarithmic horizontal axis with plain numbers. Call it after drawing."""
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    if high < 5 * low:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(6))
    else:
        steps, most = ((1, 2, 5), 9) if high < 300 * low else ((1,), 5)
        axes.xaxis.set_major_locator(ticker.LogLocator(subs=steps, numticks=most))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_locator(ticker.NullLocator())
