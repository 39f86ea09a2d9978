"""Plots of simulated studies."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayeszoo.plots import canvas, marks
from bayeszoo.tables.sample_size.planning import Design

_TITLES = ("If the assumed effect is real", "If there is no effect")


def chances(design: Design) -> Figure:
    table = design.summary()
    caption = f"The chance that the Bayes factor reaches {design.threshold:g}, at each size."
    figure, axes = _panels(design, caption)
    lines = {}
    for panel, prefix in zip(axes, ("", "null_"), strict=True):
        for name, colour in ("compelling", canvas.BLUE), ("misleading", canvas.ORANGE):
            share = table[prefix + name]
            error = 2 * np.sqrt(share * (1 - share) / design.log_bfs.shape[1])
            lines[name] = panel.errorbar(
                table.index, share, error, fmt="o-", color=colour, markersize=4
            )
    axes[0].set(ylabel="Chance", ylim=(-0.03, 1.03))
    canvas.legend(figure, lines.items())
    canvas.note(figure, caption, "Bars are two Monte Carlo errors.")
    return figure


def evidence(design: Design) -> Figure:
    caption = "The simulated log Bayes factors: their median, middle half and middle 90%."
    figure, axes = _panels(design, caption, same_scale=False)
    for panel, log_bfs in zip(axes, design.log_bfs, strict=True):
        low, lower, median, upper, high = np.quantile(
            np.nan_to_num(log_bfs), [0.05, 0.25, 0.5, 0.75, 0.95], axis=0
        )
        panel.vlines(design.sizes, low, high, color=canvas.BLUE, linewidth=1.3)
        panel.vlines(design.sizes, lower, upper, color=canvas.BLUE, linewidth=3.8)
        panel.plot(design.sizes, median, "o-", color=canvas.BLUE, mfc="white", markersize=5)
        for side in (1, -1):
            panel.axhline(side * math.log(design.threshold), **marks.GUIDE)
    axes[0].set_ylabel("Log Bayes factor for the effect")
    canvas.note(figure, caption, "Dashed lines mark the threshold.")
    return figure


def _panels(design: Design, caption: str, same_scale: bool = True) -> tuple[Figure, list[Axes]]:
    figure, axes = canvas.panels(caption, 2, 2, 3.8, sharey=same_scale)
    for panel, title in zip(axes, _TITLES, strict=True):
        panel.set_title(title)
        panel.set_xlabel("Most observations" if design.sequential else "Observations")
        panel.locator_params(axis="x", nbins=5, integer=True)
        panel.grid(axis="y")
    return figure, axes
