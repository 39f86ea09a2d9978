"""Poisson counts under a gamma prior on the rate, or its improper limits."""

import math

import numpy as np
from scipy import special

from bayeszoo.engines.protocol import Variables
from bayeszoo.errors import PriorError
from bayeszoo.inference.conjugate.closed_form import ClosedForm, Marginal
from bayeszoo.inference.conjugate.samples import LEAST, spelled, totals
from bayeszoo.priors.book import decode
from bayeszoo.priors.distributions import SUPPORTS, Prior
from bayeszoo.problems.problem import Problem


def solve(problem: Problem) -> ClosedForm | None:
    forms = [_gamma_form(prior) for prior in decode(problem.constants["rate_prior"])]
    if None in forms:
        return None
    prior_shape, prior_rate = np.array(forms).T
    y, offsets = problem.rows["y"], problem.rows["offsets"]
    shape, rate = prior_shape + totals(problem, y), prior_rate + totals(problem, np.exp(offsets))
    if min(shape.min(), rate.min()) <= 0:
        raise PriorError(
            "These data have too few events for an improper prior. State a proper one."
        )
    log_z = totals(problem, y * offsets - special.gammaln(y + 1.0))
    log_z += special.gammaln(shape) - shape * np.log(rate)
    if not problem.improper:
        log_z += prior_shape * np.log(prior_rate) - special.gammaln(prior_shape)

    def draw(size: int, rng: np.random.Generator) -> Variables:
        return {"rate": np.maximum(rng.gamma(shape, 1 / rate, (size, len(shape))), LEAST)}

    labels = problem.outputs[0].labels
    marginals = dict(zip(labels, map(_marginal, shape, rate), strict=True))
    return ClosedForm(float(log_z.sum()), draw, marginals, spelled("gamma", labels, shape, rate))


def _marginal(shape: float, rate: float) -> Marginal:
    return Marginal(
        shape / rate, math.sqrt(shape) / rate, lambda p: special.gammaincinv(shape, p) / rate
    )


def _gamma_form(prior: Prior) -> tuple[float, ...] | None:
    if prior.squared or (prior.lower, prior.upper) != SUPPORTS["positive"]:
        return None
    if not prior.proper:
        return 1 + sum(prior.arguments), 0.0
    return {"gamma": prior.arguments, "exponential": (1.0, *prior.arguments)}.get(prior.name)
