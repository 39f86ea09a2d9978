"""Binomial successes under a beta prior."""

import numpy as np
from scipy import special

from bayeszoo.engines.protocol import Variables
from bayeszoo.inference.conjugate.closed_form import ClosedForm
from bayeszoo.inference.conjugate.samples import ALMOST_ONE, LEAST, beta_marginals, spelled, totals
from bayeszoo.priors.book import decode
from bayeszoo.priors.distributions import Prior
from bayeszoo.problems.problem import Problem


def solve(problem: Problem) -> ClosedForm | None:
    forms = [_beta_form(prior) for prior in decode(problem.constants["p_prior"])]
    if None in forms:
        return None
    prior_a, prior_b = np.array(forms).T
    y, trials = problem.rows["y"], problem.rows["trials"]
    a, b = prior_a + totals(problem, y), prior_b + totals(problem, trials - y)
    log_choose = -np.log1p(trials) - special.betaln(y + 1.0, trials - y + 1.0)
    log_z = totals(problem, log_choose) + special.betaln(a, b) - special.betaln(prior_a, prior_b)

    def draw(size: int, rng: np.random.Generator) -> Variables:
        return {"p": rng.beta(a, b, (size, len(a))).clip(LEAST, ALMOST_ONE)}

    labels = problem.outputs[0].labels
    return ClosedForm(
        float(log_z.sum()), draw, beta_marginals(labels, a, b), spelled("beta", labels, a, b)
    )


def _beta_form(prior: Prior) -> tuple[float, ...] | None:
    if (prior.lower, prior.upper) != (0, 1):
        return None
    return {"beta": prior.arguments, "uniform": (1.0, 1.0), "flat": (1.0, 1.0)}.get(prior.name)
