"""The league table of a Bradley-Terry fit."""

import numpy as np
from matplotlib.figure import Figure

from bayeszoo.fits.fit import Fit
from bayeszoo.fits.rankings import rank_probabilities, ranking
from bayeszoo.plots import canvas, marks

_MOST_PLAYERS = 40


def league_table(fit: Fit, *, level: float = 0.95) -> Figure:
    everyone = ranking(fit, level)
    table = everyone.head(_MOST_PLAYERS)
    apart, whole = everyone["component"].nunique() > 1, len(table) == len(everyone)
    names = [
        f"{name} ({group})" if apart else str(name) for name, group in table["component"].items()
    ]
    caption = f"Abilities, best first, with {100 * level:g}% credible intervals."
    figure, axes = marks.named_rows(caption, names, 1 + whole)
    low, median, high = table.iloc[:, 2:5].to_numpy().T
    marks.intervals(axes[0], median, (low, high))
    axes[0].axvline(0, **marks.GUIDE)
    axes[0].set_xlabel(f"Ability (median, {100 * level:g}% interval)")
    if whole:
        chances = rank_probabilities(fit).loc[table.index].to_numpy()
        edges = np.arange(len(table) + 1) - 0.5
        mesh = axes[1].pcolormesh(edges + 1, edges, chances, cmap="Blues", vmin=0)
        axes[1].grid(False)
        axes[1].locator_params(axis="x", integer=True)
        axes[1].set_xlabel("Rank")
        figure.colorbar(mesh, label="Probability", aspect=10 + len(table))
    leagues = "Numbers mark leagues that never met. Ranks across them rest on the prior alone."
    canvas.note(figure, leagues * apart, canvas.left_out(len(table), len(everyone), "players"))
    return figure
