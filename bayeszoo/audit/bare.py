"""A bare Stan program, which takes its data as Stan does."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayeszoo.audit.slicing import Cut, Runner, cut_program
from bayeszoo.audit.terms import target_of
from bayeszoo.engines import bind, check_syntax
from bayeszoo.engines.protocol import Engine, Variables
from bayeszoo.errors import BayesZooError, ModelError
from bayeszoo.problems.catalog import Model
from bayeszoo.problems.problem import Observations, Output, Problem, Request
from bayeszoo.problems.stan_data import check_data
from bayeszoo.stan.constants import normalised_names, with_constants
from bayeszoo.stan.declarations import declared

# A summary prints the generated and transformed variables that are no longer than this.
_LONGEST_PRINTED = 20
_BY_OBSERVATION = ("log_lik", "y_rep")


def prepare_program(model: Model, data: object, request: Request) -> Problem:
    if request.formula or request.priors or request.options:
        raise ModelError(
            f"{model.name}.stan has no declaration ({model.name}.toml), so it takes Stan data "
            "only: no formula, priors or weights. `bayeszoo new NAME` starts a model that takes "
            "them."
        )
    check_syntax(model.source)
    clean = check_data(model.source, {} if data is None else data)
    engine = bind(with_constants(model.source), clean, request.engine, generating=True)
    problem = Problem(model, replace(request, engine=engine.name), clean, {}, [])
    return replace(problem, observations=_observations(model.source, clean))


def prior_engine(problem: Problem) -> Engine | None:
    """A bare program without its likelihood, in the same coordinates. It may be improper."""
    target = target_of(normalised_names(problem.model.source))
    try:
        return Runner(problem.data(), "embedded").bind(cut_program(target, Cut(target.prior)))
    except BayesZooError:
        return None


def outputs_of(source: str, values: Variables) -> list[Output]:
    """Every variable that the program writes, under Stan's names."""
    parameters = {variable.name for variable in declared(source, "parameters")}
    return [
        Output(
            name,
            list(_element_names(name, draws.shape[1:])),
            {f"{name}_dim_{k}": _counting(size) for k, size in enumerate(draws.shape[1:])},
            detail=name not in parameters and draws[0].size > _LONGEST_PRINTED,
        )
        for name, draws in values.items()
        if name not in _BY_OBSERVATION
    ]


def _counting(size: int) -> list[str]:
    return [str(index + 1) for index in range(size)]


def _element_names(name: str, shape: tuple[int, ...]) -> Iterator[str]:
    for index in itertools.product(*map(_counting, shape)):
        yield f"{name}[{','.join(index)}]" if index else name


def _observations(source: str, data: Mapping[str, Any]) -> Observations | None:
    """The data that the likelihood terms describe, if the program makes that plain."""
    names = sorted(target_of(source).observed & data.keys())
    if not names:
        return None
    values = np.concatenate([np.ravel(data[name]) for name in names]).astype(float)
    each = np.arange(len(values))
    continuous = any(np.asarray(data[name]).dtype.kind == "f" for name in names)
    return Observations(
        ", ".join(names), "row", continuous, values, each, each * 0 + 1, each, len(each)
    )
