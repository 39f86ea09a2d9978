"""Categories under a Dirichlet prior."""

import numpy as np
from scipy import special

from bayeszoo.engines.protocol import Variables
from bayeszoo.inference.conjugate.closed_form import ClosedForm
from bayeszoo.inference.conjugate.samples import LEAST, beta_marginals, spelled
from bayeszoo.problems.problem import Problem
from bayeszoo.support.arrays import Floats


def solve(problem: Problem) -> ClosedForm:
    rows, prior = problem.rows, problem.constants["p_concentration"]
    alpha = prior.astype(float)
    np.add.at(alpha, (rows["group"] - 1, rows["y"] - 1), rows["weight"])

    def draw(size: int, rng: np.random.Generator) -> Variables:
        return {"p": np.stack([rng.dirichlet(row, size) for row in alpha], axis=1).clip(LEAST)}

    labels = problem.outputs[0].labels
    marginals = beta_marginals(labels, alpha, alpha @ (1 - np.eye(alpha.shape[1])))
    # By name, so that the next data may list the categories in another order.
    as_priors = spelled("dirichlet", labels, alpha.ravel())
    return ClosedForm(_log_beta(alpha) - _log_beta(prior), draw, marginals, as_priors)


def _log_beta(alpha: Floats) -> float:
    return float(special.gammaln(alpha).sum() - special.gammaln(alpha.sum(axis=1)).sum())
