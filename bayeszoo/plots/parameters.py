"""Plots of draws: traces, densities and intervals."""

import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayeszoo.display import estimate_text, number
from bayeszoo.errors import BayesZooError, suggest
from bayeszoo.fits.odds_ratios import is_table, ratio_draws, ratio_name
from bayeszoo.plots import canvas, marks
from bayeszoo.support.arrays import Floats

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

Names: TypeAlias = str | Sequence[str] | None

MOST_PANELS = 12
MOST_TRACES = 8
_MOST_NAMED = 120
_MOST_STEPS = 2000


def choose(
    labels: Sequence[str], usual: Sequence[str], parameters: Names, most: int
) -> tuple[list[str], str]:
    """The labels to draw, and a sentence on any that were left out.

    A name with no brackets, such as "race", also stands for every "race[...]".
    """
    if parameters is None:
        chosen = list(usual or labels)
    else:
        chosen, most = [], _MOST_NAMED
        for name in [parameters] if isinstance(parameters, str) else parameters:
            found = [x for x in labels if name in (x, x.partition("[")[0])]
            if not found:
                raise BayesZooError(f"There is no parameter {name!r}. {suggest(name, labels)}")
            chosen = list(dict.fromkeys(chosen + found))
    if not chosen:
        raise BayesZooError("There are no parameters to draw. Name at least one.")
    return chosen[:most], canvas.left_out(most, len(chosen), "parameters")


def chosen_draws(fit: "Fit", parameters: Names, most: int) -> tuple[pd.DataFrame, str]:
    draws = fit.draws
    names, rest = choose(list(draws.columns), _main_labels(fit), parameters, most)
    return draws[names], rest


def _main_labels(fit: "Fit") -> list[str]:
    return [label for one in fit.problem.outputs if not one.detail for label in one.labels]


def trace(fit: "Fit", *, parameters: Names = None) -> Figure:
    from arviz_plots import plot_trace

    draws, rest = chosen_draws(fit, parameters, MOST_TRACES)
    count, chains = draws.shape[1], fit.settings.chains
    by_chain = draws.to_numpy(float).reshape(chains, -1, count)
    caption = "Each chain's density and its draws in order. Chains that have mixed look alike."
    figure, axes = canvas.panels(caption, 2 * count, 2, 1.3 + 1 / count, width_ratios=[1, 2])
    _densities(axes[::2], by_chain, visuals={"dist": {"linewidth": 1}})
    steps = marks.spaced(by_chain.shape[1], _MOST_STEPS)
    visuals = {"trace": {"linewidth": 0.4, "alpha": 0.7}, "xlabel": False, "ticklabels": False}
    _through_arviz(plot_trace, axes[1::2], by_chain[:, steps], steps + 1, visuals)
    diverged = np.nonzero(fit.posterior.chains.stats.get("diverging", [[]]))[1] + 1
    names = canvas.distinct(draws.columns, 32)
    for name, left, right in zip(names, axes[::2], axes[1::2], strict=True):
        left.set_title(name)
        canvas.hide_heights(left)
        right.margins(x=0)
        foot = right.get_xaxis_transform()
        right.plot(diverged, np.full(len(diverged), 0.03), "|", color=canvas.INK, transform=foot)
    axes[-1].set_xlabel("Draw")
    canvas.note(figure, rest, "Black ticks mark divergences." if len(diverged) else "")
    return figure


def posterior(
    fit: "Fit", *, parameters: Names = None, level: float = 0.95, ratios: bool = False
) -> Figure:
    summary = _summary(fit, level, ratios)
    usual = list(summary.index) if ratios else [x for x in _main_labels(fit) if x in summary.index]
    names, rest = choose(list(summary.index), usual, parameters, MOST_PANELS)
    if ratios:
        matrix, labels = ratio_draws(fit)
        prefix = "odds ratio " if is_table(fit.problem) else "exp "
        draws = pd.DataFrame(matrix, columns=labels)[names].add_prefix(prefix)
        summary = summary.add_prefix(prefix, axis=0)
    else:
        draws = fit.draws[names]
    return posterior_panels(draws, summary, level, rest)


def _summary(fit: "Fit", level: float, ratios: bool) -> pd.DataFrame:
    if (table := fit.summary(level, ratios=ratios)).empty:
        raise BayesZooError("The model has no association, so no odds ratio. Leave out ratios.")
    return table


def posterior_panels(draws: pd.DataFrame, summary: pd.DataFrame, level: float, rest: str) -> Figure:
    """Each column's density, over the median and interval that `summary` gives for it."""
    caption = f"Posterior densities, with medians and {100 * level:g}% credible intervals."
    figure, axes = canvas.small_multiples(caption, list(draws.columns))
    visuals = {"face": {"alpha": 0.18, "linewidth": 0}}
    _densities(axes, draws.to_numpy(float)[None], visuals)
    ends = summary.loc[draws.columns].iloc[:, 2:5].to_numpy()
    for panel, (low, median, high) in zip(axes, ends, strict=True):
        panel.autoscale_view()
        panel.set_autoscalex_on(False)
        panel.hlines(0, low, high, color=canvas.INK, linewidth=2.5)
        panel.plot(median, 0, "o", color=canvas.INK, markerfacecolor="white", markersize=5)
        panel.set_xlabel(f"{number(median)}  [{number(low)}, {number(high)}]")
    canvas.note(figure, f"Medians and {100 * level:g}% credible intervals.", rest)
    return figure


def forest(
    fit: "Fit", *, parameters: Names = None, level: float = 0.95, ratios: bool = False
) -> Figure:
    wide, narrow = (_summary(fit, share, ratios) for share in (level, min(level, 0.5)))
    outputs = fit.problem.outputs
    # Intercepts and scales are in other units, and would squeeze the slopes together.
    slopes = [x for one in outputs if one.variable == "beta" for x in one.labels]
    slopes = list(wide.index) if ratios else slopes
    usual = [x for x in slopes if not x.endswith("Intercept")]
    usual = usual or [x for x in _main_labels(fit) if x in wide.index]
    names, rest = choose(list(wide.index), usual, parameters, marks.MOST_ROWS)
    low, median, high = wide.loc[names].iloc[:, 2:5].to_numpy().T
    inner = narrow.loc[names].iloc[:, [2, 4]].to_numpy().T
    caption = f"Posterior medians with 50% and {100 * level:g}% credible intervals."
    figure, (axes,) = marks.named_rows(caption, names)
    marks.intervals(axes, median, (low, high), (inner[0], inner[1]))
    if set(names) <= set(slopes):
        axes.axvline(float(ratios), **marks.GUIDE)
    if ratios:
        canvas.log_scale(axes)
    what = (ratio_name(fit.problem) or "ratio").capitalize() if ratios else "Estimate"
    axes.set_xlabel(f"{what} (median, 50% and {100 * level:g}% intervals)")
    figures = [estimate_text(a, m, b) for a, m, b in zip(low, median, high, strict=True)]
    marks.right_column(axes, figures)
    canvas.note(figure, rest)
    return figure


def _densities(axes: Sequence[Axes], by_chain: Floats, visuals: dict[str, Any]) -> None:
    from arviz_plots import plot_dist

    low, high = np.transpose([marks.bulk(column) for column in by_chain.T])
    shown = np.where((low <= by_chain) & (by_chain <= high), by_chain, np.nan)
    whole = (low == high) | (np.isnan(shown) | (shown == np.rint(shown))).all(axis=(0, 1))
    for at in np.flatnonzero(whole).tolist():
        values, counts = np.unique(shown[..., at][~np.isnan(shown[..., at])], return_counts=True)
        axes[at].vlines(values, 0, counts, color=canvas.BLUE, linewidth=3)
    if smooth := np.flatnonzero(~whole).tolist():
        hidden = ("credible_interval", "point_estimate", "point_estimate_text", "remove_axis")
        _through_arviz(
            plot_dist,
            [axes[at] for at in smooth],
            shown[..., smooth],
            range(shown.shape[1]),
            visuals | dict.fromkeys(hidden, False),
            kind="kde",
            stats={"dist": marks.BANDWIDTH},
        )


def _through_arviz(
    draw: Callable[..., Any],
    axes: Sequence[Axes],
    by_chain: Floats,
    steps: Any,
    visuals: dict[str, Any],
    **options: Any,
) -> None:
    """Have an ArviZ plot draw on our panels, one for each last index of `by_chain`."""
    import xarray as xr
    from arviz_plots import PlotCollection

    where = {"panel": range(len(axes))}
    coords = {"chain": range(len(by_chain)), "draw": steps, **where}
    data = xr.Dataset({"value": (list(coords), by_chain)}, coords)
    targets = xr.DataArray(np.array(axes, dtype=object), where)
    collection = PlotCollection(
        data,
        xr.DataTree(xr.Dataset({"figure": np.array(axes[0].figure), "plot": targets})),
        aes={"color": ["chain"]},
        color=[canvas.PALETTE[chain % len(canvas.PALETTE)] for chain in range(len(by_chain))],
        backend="matplotlib",
    )
    with warnings.catch_warnings():
        # A stuck chain has no density, which its flat trace shows better than a warning.
        warnings.filterwarnings("ignore", "Your data appears to have a single value")
        draw(
            xr.DataTree.from_dict({"posterior": data}),
            plot_collection=collection,
            sample_dims=["chain", "draw"],
            visuals=visuals | {"title": False},
            **options,
        )
