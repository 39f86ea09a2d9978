"""The estimator of Chib and Jeliazkov (2001), which needs no full conditionals."""

import numpy as np

from bayeszoo.numerics.estimate import Evidence, Seed
from bayeszoo.numerics.target import checked_posterior
from bayeszoo.numerics.two_sided import Sides, two_sided
from bayeszoo.support.arrays import Floats, LogDensity


def chib(
    draws: Floats,
    log_density: LogDensity,
    *,
    log_densities: Floats | None = None,
    curvature: Floats | None = None,
    seed: Seed = None,
    target_error: float | None = None,
) -> Evidence:
    """The density at one point over its posterior ordinate. Arguments as in `bridge_sampling`.

    Detailed balance for an independence Metropolis-Hastings kernel gives the ordinate, whichever
    sampler made the draws.
    """
    posterior = checked_posterior(draws, log_density, log_densities)
    return two_sided("chib", _acceptance_terms, posterior, curvature, seed, target_error)


def _acceptance_terms(ratios: Sides) -> Sides:
    """Log chances of accepting moves to the point and away from it, times its ratio.

    Any point serves. One of middling ratio keeps both chances high, which the mode does not.
    """
    point = np.quantile(ratios.posterior, 0.75, method="lower")
    towards, away = np.minimum(0, point - ratios.posterior), np.minimum(0, ratios.proposal - point)
    return Sides(towards, away + point)
