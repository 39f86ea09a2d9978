"""Closed-form posteriors. A declaration's `exact` names a module here, which offers `solve`."""

import importlib

from bayeszoo.inference.conjugate.closed_form import ClosedForm
from bayeszoo.problems.problem import Problem


def closed_form(problem: Problem) -> ClosedForm | None:
    """The exact posterior, if the model has one under these priors."""
    family = problem.model.exact
    if family is None:
        return None
    solved: ClosedForm | None = importlib.import_module(f"{__name__}.{family}").solve(problem)
    return solved
