"""A two-way table under Dirichlet priors on the first margin and on the conditional rates."""

import numpy as np

from bayeszoo.engines.protocol import Variables
from bayeszoo.inference.conjugate.closed_form import ClosedForm
from bayeszoo.numerics.gammas import log_gamma_draws, reduced_dirichlet
from bayeszoo.problems.problem import Problem
from bayeszoo.support.arrays import Floats


def solve(problem: Problem) -> ClosedForm:
    constants, rows = problem.constants, problem.rows
    counts = np.zeros((constants["I"], constants["J"]))
    np.add.at(counts, (rows["x"] - 1, rows["y"] - 1), rows["weight"])
    given = counts if constants["R"] > 1 else counts.sum(axis=0, keepdims=True)
    parts = {
        "first_ratio": (counts.sum(axis=1), constants["first_concentration"]),
        "second_ratio": (given, constants["second_concentration"]),
    }

    def draw(size: int, rng: np.random.Generator) -> Variables:
        logs = {name: log_gamma_draws(n + shape, size, rng) for name, (n, shape) in parts.items()}
        return {name: values[..., 1:] - values[..., :1] for name, values in logs.items()}

    log_z = sum(
        sequence_log_evidence(row, shape) for n, shape in parts.values() for row in np.atleast_2d(n)
    )
    return ClosedForm(log_z, draw)


def sequence_log_evidence(counts: Floats, shape: float) -> float:
    """Of a sequence of outcomes with these counts, under a symmetric Dirichlet."""
    seen = counts[counts > 0]
    best = float(seen @ np.log(seen / seen.sum()))
    return best + reduced_dirichlet(counts.tolist(), [shape] * len(counts))
