"""A bare Stan program, which takes its data as Stan does."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bayeszoo.audit.roles import Roles
from bayeszoo.audit.subject import Subject, Sum
from bayeszoo.audit.terms import target_of
from bayeszoo.engines import bind, check_syntax, keep_loops
from bayeszoo.engines.functions import can_call_here
from bayeszoo.engines.protocol import Engine, StanData, Variables
from bayeszoo.errors import BayesZooError, DataError, ModelError
from bayeszoo.problems.catalog import Model
from bayeszoo.problems.problem import Output, Problem, Request
from bayeszoo.problems.stan_data import check_data
from bayeszoo.stan.constants import with_constants
from bayeszoo.stan.declarations import declared

# A summary prints the generated and transformed variables that are no longer than this.
_LONGEST_PRINTED = 20
_BY_OBSERVATION = ("log_lik", "y_rep")


def prepare_program(model: Model, data: object, request: Request) -> Problem:
    if request.formula or request.priors:
        raise ModelError(
            f"{model.name}.stan has no declaration ({model.name}.toml), so it takes Stan data "
            "only: no formula, priors or weights. `bayeszoo new NAME` starts a model that takes "
            "them."
        )
    check_syntax(model.source)
    clean = check_data(model.source, {} if data is None else data)
    engine = bind(with_constants(model.source), clean, request.engine, generating=True)
    Roles(target_of(model.source), observed_in(request))
    if engine.name == "embedded" and _may_have_wrong_loops(model.source, clean, engine):
        keep_loops()
    return Problem(model, replace(request, engine=engine.name), clean, {}, [])


def _may_have_wrong_loops(source: str, data: StanData, engine: Engine) -> bool:
    """The embedded engine turns loops into vector operations, and errs if one holds a vector."""
    subject = Subject(source, data, "embedded", np.full((1, engine.dim), 0.1), 0)
    if engine.dim and any(one.uses and one.site.control for one in subject.target.terms):
        if not can_call_here():
            return True
        with suppress(BayesZooError):
            is_finite = Sum(subject, subject.target.terms).at(subject.draws[0]) > -np.inf
            return is_finite and not subject.adds_up_to(engine)
    return False


def prior_engine(problem: Problem) -> Engine | None:
    """A bare program without its likelihood, in the same coordinates. It may be improper."""
    subject = Subject(problem.model.source, problem.data(), "embedded", np.zeros((0, 0)), 0)
    prior = Roles(subject.target, observed_in(problem.request)).presumed_prior
    try:
        return subject.program(prior, subject.flow.parameters, subject.fixed)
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


def outcome_named(problem: Problem) -> list[str]:
    """A declared model is given its outcome as y, so all its other terms are prior."""
    return observed_in(problem.request) if problem.bare else list(problem.data().keys() & {"y"})


def observed_in(request: Request) -> list[str]:
    """The data that the user has named as the outcome."""
    named = request.options.get("observed", [])
    names = [one.strip() for one in named.split(",")] if isinstance(named, str) else named
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise DataError(f'observed must name data, as in "y" or ["y", "z"], not {named!r}.')
    return list(names)
