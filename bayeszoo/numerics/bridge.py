"""Bridge sampling: the optimal bridge of Meng and Wong (1996), with Warp-III."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit

from bayeszoo.numerics.estimate import Evidence, Seed
from bayeszoo.numerics.logs import log_mean_exp
from bayeszoo.numerics.ratios import replicate_variance
from bayeszoo.numerics.target import checked_posterior
from bayeszoo.numerics.two_sided import Sides, chain_variance, from_ratios, two_sided
from bayeszoo.support.arrays import Floats

_MOST_ITERATIONS = 200
_TOLERANCE = 1e-8
_LARGEST_QUASI_GAIN = 16


def bridge_sampling(
    draws: ArrayLike,
    log_density: Callable[[Any], Any],
    *,
    log_densities: ArrayLike | None = None,
    curvature: Floats | None = None,
    seed: Seed = None,
    target_error: float | None = None,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    vectorised: bool = True,
) -> Evidence:
    """The log of the integral of exp(log_density), from draws of the distribution it defines.

    Parameters
    ----------
    draws
        Shaped (chains, draws, d) or (draws, d), in the order they were sampled.
    log_density
        Log likelihood plus log prior, with every constant. It maps points (n, d) to (n,), or one
        point (d,) to a number if `vectorised` is false. It may return -inf or NaN.
    log_densities
        Its values at the draws, to save evaluations. They are ignored if a spot check fails.
    curvature
        A (d, d) matrix F such that F @ F.T is near the posterior covariance, if one is known
        (on the unbounded scale). It helps most when there are many parameters.
    seed
        Makes the result repeatable.
    target_error
        Keep evaluating until the Monte Carlo standard error is this small.
    lower, upper
        Bounds: one number, or one for each parameter with None or infinity for no bound. The
        draws and the density stay on their own scale, and the Jacobian is added here.
    """
    posterior = checked_posterior(
        draws, log_density, log_densities, lower=lower, upper=upper, vectorised=vectorised
    )
    return two_sided("bridge", _optimal_terms, posterior, curvature, seed, target_error)


def bridge_ratios(ratios: Sides) -> Evidence:
    """The same estimate, for a caller who has its own proposal and so its own log ratios."""
    return from_ratios("bridge", _optimal_terms, ratios)


def _optimal_terms(ratios: Sides) -> Sides | None:
    """Iterate the Meng-Wong fixed point, starting from the median ratio."""
    log_z = float(np.median(ratios.posterior))
    log_odds = _log_size_ratio(ratios, log_z)
    for _ in range(_MOST_ITERATIONS):
        pivot = log_z - log_odds
        terms = Sides(
            log_expit(pivot - ratios.posterior), log_expit(ratios.proposal - pivot) + pivot
        )
        previous, log_z = log_z, log_mean_exp(terms.proposal) - log_mean_exp(terms.posterior)
        if math.isclose(log_z, previous, rel_tol=1e-14, abs_tol=_TOLERANCE):
            return terms
    return None


def _log_size_ratio(ratios: Sides, log_z: float) -> float:
    """Log of the posterior side's effective size over the proposal side's."""
    at_draws, at_proposals = expit(ratios.posterior - log_z), expit(ratios.proposal - log_z)
    chains, replicates = chain_variance(at_draws), replicate_variance(at_proposals)
    if not (chains > 0 and replicates > 0):
        return math.log(at_draws.size / at_proposals.size)
    gain = np.clip(at_proposals.var() / replicates / at_proposals.size, 1, _LARGEST_QUASI_GAIN)
    return math.log(at_draws.var() / chains / (gain * at_proposals.size))
