"""Plots of results. Each is a matplotlib Figure whose label is a caption for it."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from bayeszoo.atomic import replacing, writable
from bayeszoo.display import Result
from bayeszoo.errors import BayesZooError, require_choice
from bayeszoo.plots import canvas, effects, parameters, priors
from bayeszoo.result import Fit

__all__ = ["kinds", "plot"]

Plots = dict[str, Callable[..., Figure]]

_SUFFIXES = (".png", ".pdf", ".svg", ".eps", ".jpg", ".jpeg", ".tif", ".tiff")


def kinds(result: Result) -> list[str]:
    """The plots that suit a result. The first is the default."""
    return list(_plots(result))


def plot(
    result: Result,
    kind: str | None = None,
    *,
    path: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Figure:
    """Draw one of `kinds(result)`, and save it too if there is a `path`."""
    plots = _plots(result)
    if not plots:
        raise BayesZooError(f"There is no plot of a {type(result).__name__}.")
    kind = next(iter(plots)) if kind is None else kind
    require_choice("plot", kind, plots)
    taken = ["path", *list(inspect.signature(plots[kind]).parameters)[1:]]
    for option in options:
        require_choice(f"{kind} plot option", option, taken)
    if path is not None:
        require_choice("picture suffix", writable(path).suffix.lower(), _SUFFIXES)
    with canvas.styled():
        figure = plots[kind](result, **options)
        if path is not None:
            with replacing(path) as scratch:
                figure.savefig(scratch, format=Path(path).suffix[1:], dpi=200)
    return figure


def _plots(result: Result) -> Plots:
    if not isinstance(result, Fit):
        return {}
    plots: Plots = {
        "posterior": parameters.posterior,
        "trace": parameters.trace,
        "forest": parameters.forest,
        "prior_posterior": priors.prior_posterior,
    }
    if effects.predictors(result.problem):
        plots["effect"] = effects.effect
    return plots
