"""Plots of results. Each is a matplotlib Figure whose label is a caption for it."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from bayeszoo.comparison.comparing import Comparison
from bayeszoo.display import Result
from bayeszoo.errors import BayesZooError, require_choice
from bayeszoo.fits.fit import Fit
from bayeszoo.plots import (
    canvas,
    checks,
    effects,
    grids,
    models,
    parameters,
    priors,
    rankings,
    sensitivity,
    tables,
)
from bayeszoo.searching.result import Search
from bayeszoo.support.atomic import replacing, writable
from bayeszoo.tables.results import TableTest

__all__ = ["kinds", "plot"]

Plots = dict[str, Callable[..., Figure]]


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
        writable(path, "picture")
    with canvas.styled():
        figure = plots[kind](result, **options)
        if path is not None:
            with replacing(path) as scratch:
                figure.savefig(scratch, format=Path(path).suffix[1:], dpi=200)
    return figure


def _plots(result: Result) -> Plots:
    if isinstance(result, Fit):
        return _fit_plots(result)
    if isinstance(result, Comparison):
        weighed = result["log_z"].count() > 1
        return {"compare": models.compare} | (
            {"sensitivity": sensitivity.of_comparison} if weighed else {}
        )
    if isinstance(result, TableTest):
        return {
            "posterior": tables.posterior,
            "residuals": tables.residuals,
            "sensitivity": sensitivity.of_test,
        }
    if isinstance(result, Search):
        return {"inclusion": models.inclusion, "models": models.best_models}
    return {}


def _fit_plots(fit: Fit) -> Plots:
    problem = fit.problem
    has_data = bool(problem.rows and problem.rows["weight"].any())  # Draws of a prior have none.
    updated = has_data and not problem.improper
    candidates: dict[str, tuple[Callable[..., Figure], bool]] = {
        "ranking": (rankings.league_table, "players" in problem.encoding),
        "posterior": (parameters.posterior, True),
        "forest": (parameters.forest, True),
        "trace": (parameters.trace, True),
        "prior_posterior": (priors.prior_posterior, updated),
        "effect": (effects.effect, grids.has_predictors(problem)),
        "ppc": (checks.ppc, checks.can_replicate(fit)),
        "pareto_k": (checks.pareto_k, has_data or "log_lik" in fit.posterior.values),
        "sensitivity": (sensitivity.of_fit, updated),
    }
    return {kind: draw for kind, (draw, suits) in candidates.items() if suits}
