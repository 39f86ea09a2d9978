"""Plots of results. Each is a matplotlib Figure whose label is a caption for it."""

import importlib
import inspect
import os
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from bayeszoo.display import Result
from bayeszoo.errors import BayesZooError, require_choice
from bayeszoo.plots import canvas
from bayeszoo.support.atomic import replacing, writable

__all__ = ["kinds", "plot"]


def kinds(result: Result) -> list[str]:
    """The plots that suit a result. The first is the default."""
    return list(result.plots())


def plot(
    result: Result,
    kind: str | None = None,
    *,
    path: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Figure:
    """Draw one of `kinds(result)`, and save it too if there is a `path`."""
    plots = result.plots()
    if not plots:
        raise BayesZooError(f"There is no plot of a {type(result).__name__}.")
    kind = next(iter(plots)) if kind is None else kind
    require_choice("plot", kind, plots)
    module, function = plots[kind].split(".")
    draw = getattr(importlib.import_module(f"{__name__}.{module}"), function)
    taken = ["path", *list(inspect.signature(draw).parameters)[1:]]
    for option in options:
        require_choice(f"{kind} plot option", option, taken)
    if path is not None:
        writable(path, "picture")
    with canvas.styled():
        figure: Figure = draw(result, **options)
        if path is not None:
            with replacing(path) as scratch:
                figure.savefig(scratch, format=Path(path).suffix[1:], dpi=200)
    return figure
