"""fit(): find the model, prepare the data, and take the fastest exact route to the posterior."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from bayeszoo.engines import ENGINES
from bayeszoo.engines.protocol import Engine
from bayeszoo.errors import (
    BayesZooError,
    FormulaError,
    PriorError,
    require_choice,
    suggest,
    warn,
)
from bayeszoo.fits.fit import Fit
from bayeszoo.inference.draws import draw_posterior
from bayeszoo.inference.sampling.settings import Settings
from bayeszoo.problems.catalog import Model, load_model
from bayeszoo.problems.problem import Problem, Request
from bayeszoo.problems.selection import require_individuals
from bayeszoo.problems.shapes import inputs_for
from bayeszoo.reading.datasets import load_data
from bayeszoo.support.validation import choose_seed

_SHARED = ("priors", "method", "engine", "chains", "draws", "seed")


def fit(
    model: str | os.PathLike[str],
    data: Any = None,
    formula: str | None = None,
    *,
    priors: Mapping[str, str] | None = None,
    trials: str | None = None,
    weights: str | None = None,
    method: str = "auto",
    engine: str = "auto",
    chains: int = 4,
    draws: int = 1000,
    seed: int | None = None,
    **options: Any,
) -> Fit:
    """Fit a model of the zoo, or a Stan program.

    Parameters
    ----------
    model
        A name from `models()`, or the path of a .stan file.
    data
        A DataFrame, a bundled name or a path. For a bare .stan file, a dict or a Stan JSON file.
    formula
        As in R: "y ~ a*b + log(x) + offset(log(pop)) + (1 + x | g)".
    priors
        In Stan's spelling, such as {"Intercept": "normal(0, 10)", "beta": "student_t(3, 0, 1)"}.
    trials, weights
        The columns that hold binomial trials and frequency weights.
    method
        "auto" takes the fastest exact route; "nuts" forces Stan's sampler.
    engine
        "embedded", "cmdstan", or "auto": embedded, unless the program needs CmdStan.
    chains, draws, seed
        The number of chains, the draws kept from each, and the seed that repeats them.
    options
        What the model itself takes, such as `levels`, `baseline` or `success`. A program of
        your own takes `observed` and `assume_normalised`, as in `Fit.evidence`.
    """
    settings = Settings(choose_seed(seed), chains, draws, method)
    asked = dict(priors=priors, trials=trials, weights=weights, engine=engine, **options)
    found, data = loaded(model, data, formula)
    return fit_problem(prepare(found, data, formula, **asked), settings, data)


def loaded(model: str | os.PathLike[str], data: Any, formula: Any) -> tuple[Model, Any]:
    """The model, and its data as a DataFrame if it takes one. `prepare` refuses a bad formula."""
    found = load_model(model)
    return found, load_data(data) if found.declaration and isinstance(formula, str | None) else data


def prepare(
    model: str | os.PathLike[str] | Model,
    data: Any,
    formula: str | None = None,
    *,
    priors: Mapping[str, str] | None = None,
    engine: str = "auto",
    **options: Any,
) -> Problem:
    """Check and encode everything, without sampling."""
    if not isinstance(formula, str | None):
        raise FormulaError("The formula must be text. The order is model, data, formula.")
    found = model if isinstance(model, Model) else load_model(model)
    request = make_request(found, formula, priors, engine, options)
    with found.locating():
        if not found.declaration:
            from bayeszoo.audit.bare import prepare_program

            return prepare_program(found, data, request)
        frame = load_data(data)
        require_individuals(found, frame, request)
        problem = inputs_for(found).prepare(found, frame, request)
    if problem.unused_priors:
        raise PriorError(" ".join(problem.unused_priors.values()))
    return problem


def make_request(
    model: Model, formula: str | None, priors: Any, engine: str, options: Mapping[str, Any]
) -> Request:
    require_choice("engine", engine, ENGINES)
    if priors is not None and not isinstance(priors, Mapping):
        raise PriorError('priors must be a dict, such as {"beta": "normal(0, 1)"}.')
    given = {name: value for name, value in options.items() if value is not None}
    allowed = [*inputs_for(model).options(model)] if model.declaration else ["observed"]
    allowed.append("assume_normalised")
    for name in given:
        if name not in allowed:
            advice = suggest(name, [*allowed, *_SHARED])
            raise BayesZooError(f"The {model.name} model has no option {name!r}. {advice}")
    return Request(formula, dict(priors or {}), given, engine)


def fit_problem(problem: Problem, settings: Settings, data: Any = None) -> Fit:
    """Sample a problem prepared from `data`, and warn of whatever needs attention."""
    for caution in problem.cautions:
        warn(caution)
    with problem.model.locating():
        posterior = draw_posterior(problem, settings, lambda: _prior_of_program(problem))
    if problem.bare:
        from bayeszoo.audit.bare import outputs_of

        problem = replace(problem, outputs=outputs_of(problem.model.source, posterior.values))
    result = Fit(problem, settings, posterior)
    if isinstance(data, pd.DataFrame):
        result.given = data.copy(deep=False)
    if posterior.route != "exact":
        for trouble in result.diagnostics.problems:
            warn(trouble)
    return result


def _prior_of_program(problem: Problem) -> Engine | None:
    from bayeszoo.audit.bare import prior_engine

    return prior_engine(problem)
