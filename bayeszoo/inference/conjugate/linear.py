"""Linear regression under a normal-inverse-gamma prior, its flat limit, or normal priors."""

import math

import numpy as np

from bayeszoo.engines.protocol import Variables
from bayeszoo.errors import PriorError
from bayeszoo.inference.conjugate import semiconjugate
from bayeszoo.inference.conjugate.closed_form import ClosedForm, root_of_inverse_gamma, student_t
from bayeszoo.priors.book import decode
from bayeszoo.priors.distributions import Prior
from bayeszoo.problems.problem import Problem
from bayeszoo.support.arrays import Floats


def solve(problem: Problem) -> ClosedForm | None:
    constants, rows = problem.constants, problem.rows
    priors, tied = decode(constants["theta_prior"]), constants["tied"] > 0
    (sigma_prior,) = decode(constants["sigma_prior"])
    variance = inverse_gamma_form(sigma_prior)
    flat = np.array([prior == Prior("flat") for prior in priors], dtype=bool)
    if constants["G"] or not priors:
        return None
    if variance is None or not (tied | flat).all():
        return None if tied.any() else semiconjugate.solve(problem, priors, sigma_prior)
    root = posterior_root(problem)
    count = rows["weight"].sum()
    shape = variance[0] + (count - flat.sum()) / 2
    rate = variance[1] + root[-1, -1] ** 2 / 2
    if shape <= 0 or rate <= 1e-28 * np.square(root[:, -1]).sum():
        raise PriorError("These data are too few for flat priors. State proper ones.")
    factor = np.linalg.inv(root[:-1, :-1])
    centre = factor @ root[:-1, -1]

    def draw(size: int, rng: np.random.Generator) -> Variables:
        sigma = np.sqrt(rate / rng.gamma(shape, size=(size, 1)))
        noise = rng.standard_normal((size, len(centre))) @ factor.T
        theta = centre + sigma * noise
        return {"sigma": sigma, "theta": theta, "beta": theta @ constants["basis"].T}

    log_volume = (
        np.log(np.abs(np.diag(factor))).sum() - np.log(constants["theta_prior"][tied, 2]).sum()
    )
    log_z = log_evidence(variance, count, shape, rate) + log_volume
    spreads = np.linalg.norm(constants["basis"] @ factor, axis=1) * math.sqrt(rate / shape)
    coefficients = zip(problem.outputs[0].labels, constants["basis"] @ centre, spreads, strict=True)
    marginals = {name: student_t(2 * shape, mean, spread) for name, mean, spread in coefficients}
    return ClosedForm(float(log_z), draw, marginals | {"sigma": root_of_inverse_gamma(shape, rate)})


def posterior_root(problem: Problem) -> Floats:
    """The triangle of the predictors of theta and, in the last column, the outcome."""
    constants, rows = problem.constants, problem.rows
    tied = constants["tied"] > 0
    # Each normal prior acts as one more observation, so the posterior is a least-squares fit.
    location, scale = constants["theta_prior"][tied, 1:3].T
    observed = np.column_stack([rows["X"] @ constants["basis"], rows["y"] - rows["offsets"]])
    pseudo = np.column_stack([np.eye(len(tied))[tied], location]) / scale[:, None]
    stacked = np.vstack([np.sqrt(rows["weight"])[:, None] * observed, pseudo, 0 * observed[:1]])
    return np.asarray(np.linalg.qr(stacked, mode="r"))


def log_evidence(variance: tuple[float, float], count: float, shape: float, rate: Floats) -> Floats:
    """For each posterior rate, apart from the log ratio of theta's posterior and prior volumes."""
    log_z = math.lgamma(shape) - shape * np.log(rate) - count / 2 * math.log(2 * math.pi)
    if variance[1] > 0:
        log_z += variance[0] * math.log(variance[1]) - math.lgamma(variance[0])
    return log_z


def inverse_gamma_form(prior: Prior) -> tuple[float, float] | None:
    """The shape and scale that a prior on sigma gives its square, counting improper limits."""
    if prior.lower > 0 or math.isfinite(prior.upper):
        return None
    if prior.name == "inv_gamma" and prior.squared:
        return prior.arguments[0], prior.arguments[1]
    if prior.proper:
        return None
    exponent = prior.arguments[0] if prior.arguments else 0.0
    return -(exponent + 1) / (1 if prior.squared else 2), 0.0
