"""A two-way table under Dirichlet priors on the first variable and on the second given the first."""

import numpy as np
from scipy import special

from bayeszoo.arrays import Floats
from bayeszoo.conjugate.closed_form import ClosedForm
from bayeszoo.engines.protocol import Variables
from bayeszoo.problem import Problem
from bayeszoo.tables.effects import log_gamma_draws


def solve(problem: Problem) -> ClosedForm:
    constants, rows = problem.constants, problem.rows
    counts = np.zeros((constants["I"], constants["J"]))
    np.add.at(counts, (rows["x"] - 1, rows["y"] - 1), rows["weight"])
    given = counts if constants["R"] > 1 else counts.sum(axis=0, keepdims=True)
    parts = {
        "first_ratio": (counts.sum(axis=1), constants["first_shape"]),
        "second_ratio": (given, constants["second_shape"]),
    }

    def draw(size: int, rng: np.random.Generator) -> Variables:
        logs = {name: log_gamma_draws(n + shape, size, rng) for name, (n, shape) in parts.items()}
        return {name: values[..., 1:] - values[..., :1] for name, values in logs.items()}

    log_z = sum(
        _log_beta(n + shape) - _log_beta(np.full(n.shape, shape)) for n, shape in parts.values()
    )
    return ClosedForm(log_z, draw)


def _log_beta(shapes: Floats) -> float:
    """The multivariate beta function of each row, as a sum of logs."""
    return float(special.gammaln(shapes).sum() - special.gammaln(shapes.sum(axis=-1)).sum())
