"""Normal or lognormal samples: a normal prior with sigma known, or else normal-inverse-gamma."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeszoo.engines.protocol import Variables
from bayeszoo.errors import PriorError
from bayeszoo.inference.conjugate.closed_form import (
    ClosedForm,
    Marginal,
    root_of_inverse_gamma,
    student_t,
)
from bayeszoo.inference.conjugate.linear import inverse_gamma_form
from bayeszoo.inference.conjugate.samples import spelled, totals
from bayeszoo.priors.book import decode
from bayeszoo.problems.problem import Problem
from bayeszoo.support.arrays import Floats

_TOO_FEW = "These data are too few, or too alike, for improper priors. State proper ones."


@dataclass(frozen=True)
class _Update:
    """By group: given sigma, mu is normal(centre, unit * sigma)."""

    centre: Floats
    unit: Floats
    # With mu integrated out, the likelihood is constant * sigma^-count * exp(-squares / 2 sigma^2).
    log_constant: Floats
    count: Floats
    squares: Floats


def solve(problem: Problem) -> ClosedForm | None:
    constants = problem.constants
    priors, tied = decode(constants["mu_prior"]), constants["mu_tied"] > 0
    if any(prior.name not in ("normal", "flat") or prior.truncated for prior in priors):
        return None
    location, scale = constants["mu_prior"][:, 1:3].T
    scale = np.where([prior.proper for prior in priors], scale, np.inf)
    if constants["sigma_known"]:
        sigma = constants["sigma_constant"]
        update = _update(problem, location, np.where(tied, scale, scale / sigma))
        return _with_known_sigma(problem, update, sigma)
    forms = [inverse_gamma_form(prior) for prior in decode(constants["sigma_prior"])]
    if None in forms or not (tied | np.isinf(scale)).all():
        return None
    return _with_unknown_sigma(problem, _update(problem, location, scale), *np.array(forms).T)


def _update(problem: Problem, location: Floats, scale: Floats) -> _Update:
    """`scale` is that of the prior on mu in units of sigma, and infinite for a flat prior."""
    logged = problem.model.declaration.get("data", {}).get("logged", 0)
    z = np.log(problem.rows["y"]) if logged else problem.rows["y"]
    count, worth, flat = totals(problem, 1.0), scale**-2.0, np.isinf(scale)
    if not (count + worth).all():
        raise PriorError(_TOO_FEW)
    centre = (totals(problem, z) + worth * location) / (count + worth)
    squares = totals(problem, (z - centre[problem.rows["group"] - 1]) ** 2)
    squares += worth * (location - centre) ** 2
    unit = (count + worth) ** -0.5
    log_constant = np.log(unit / np.where(flat, 1, scale)) - logged * totals(problem, z)
    log_constant -= count / 2 * math.log(2 * math.pi)
    return _Update(centre, unit, log_constant, count - flat, squares)


def _with_known_sigma(problem: Problem, update: _Update, sigma: Floats) -> ClosedForm:
    log_z = update.log_constant - update.count * np.log(sigma) - update.squares / (2 * sigma**2)
    sd, labels = update.unit * sigma, problem.outputs[0].labels

    def draw(size: int, rng: np.random.Generator) -> Variables:
        return {"mu": rng.normal(update.centre, sd, (size, len(sd))), "sigma": np.empty((size, 0))}

    marginals = dict(zip(labels, map(_normal, update.centre, sd), strict=True))
    as_priors = spelled("normal", labels, update.centre, sd)
    as_priors |= spelled(
        "constant", ["sigma" + label.removeprefix("mu") for label in labels], sigma
    )
    return ClosedForm(float(log_z.sum()), draw, marginals, as_priors)


def _with_unknown_sigma(
    problem: Problem, update: _Update, prior_shape: Floats, prior_scale: Floats
) -> ClosedForm:
    shape, scale = prior_shape + update.count / 2, prior_scale + update.squares / 2
    if (shape <= 0).any() or (scale <= 1e-28 * update.count * update.centre**2).any():
        raise PriorError(_TOO_FEW)
    log_z = update.log_constant + special.gammaln(shape) - shape * np.log(scale)
    if not problem.improper:
        log_z += prior_shape * np.log(prior_scale) - special.gammaln(prior_shape)

    def draw(size: int, rng: np.random.Generator) -> Variables:
        sigma = np.sqrt(scale / rng.gamma(shape, size=(size, len(shape))))
        return {"mu": rng.normal(update.centre, update.unit * sigma), "sigma": sigma}

    means, sigmas = (output.labels for output in problem.outputs)
    spreads = update.unit * np.sqrt(scale / shape)
    marginals = dict(zip(means, map(student_t, 2 * shape, update.centre, spreads), strict=True))
    marginals |= zip(sigmas, map(root_of_inverse_gamma, shape, scale), strict=True)
    given_sigma = spelled("normal", means, update.centre, update.unit)
    as_priors = {label: text.replace(")", " * sigma)") for label, text in given_sigma.items()}
    as_priors |= spelled("inv_gamma", [f"{label}^2" for label in sigmas], shape, scale)
    return ClosedForm(float(log_z.sum()), draw, marginals, as_priors)


def _normal(mean: float, sd: float) -> Marginal:
    return Marginal(mean, sd, lambda p: mean + sd * special.ndtri(p))
