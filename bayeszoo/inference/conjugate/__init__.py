"""Closed-form posteriors. A declaration's `exact` names a module here, which offers `solve`."""

import importlib

import numpy as np

from bayeszoo.inference.conjugate.closed_form import ClosedForm
from bayeszoo.problems.problem import Problem


def closed_form(problem: Problem) -> ClosedForm | None:
    """The exact posterior, if the model has one under these priors."""
    if not (problem.bare or problem.outputs):
        # With nothing to estimate, as in the null model of matched sets, the likelihood is all.
        log_z = float(problem.bind().log_density(np.empty((1, 0)))[0])
        return ClosedForm(log_z, lambda count, _: {"theta": np.empty((count, 0))})
    family = problem.model.exact
    if family is None:
        return None
    solved: ClosedForm | None = importlib.import_module(f"{__name__}.{family}").solve(problem)
    return solved
