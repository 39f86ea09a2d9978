"""What the one-sample closed forms share."""

import math
from collections.abc import Iterable

import numpy as np
from scipy import special

from bayeszoo.inference.conjugate.closed_form import Marginal
from bayeszoo.problems.problem import Problem
from bayeszoo.support.arrays import Floats

# Draws under tiny shapes round to the ends of their range, where Stan's transforms are infinite.
LEAST, ALMOST_ONE = 1e-300, 1 - 1e-15


def totals(problem: Problem, values: Floats | float) -> Floats:
    """The sum over each group's observations."""
    rows = problem.rows
    sums = np.bincount(rows["group"] - 1, rows["weight"] * values, problem.constants["G"])
    return sums.astype(float)


def spelled(family: str, labels: Iterable[str], *arguments: Iterable[float]) -> dict[str, str]:
    """A prior for each label, with enough digits to lose nothing in the next fit."""
    return {
        label: f"{family}({', '.join(f'{value:.15g}' for value in values)})"
        for label, *values in zip(labels, *arguments, strict=True)
    }


def beta_marginals(labels: Iterable[str], a: Floats, b: Floats) -> dict[str, Marginal]:
    return dict(zip(labels, map(_beta, a.ravel().tolist(), b.ravel().tolist()), strict=True))


def _beta(a: float, b: float) -> Marginal:
    sd = math.sqrt(a * b / (a + b + 1)) / (a + b)
    return Marginal(a / (a + b), sd, lambda p: special.betaincinv(a, b, p))
