"""Normal approximations to the marginal likelihood, each checked by importance sampling."""

import math

import numpy as np

from bayeszoo.numerics.curvature import Mode
from bayeszoo.numerics.estimate import PILOT_COUNT, Evidence, Seed, error_goal
from bayeszoo.numerics.importance import defensive, weighted_estimate
from bayeszoo.numerics.matching import normal_fit
from bayeszoo.numerics.proposal import Proposal
from bayeszoo.numerics.ratios import ProposalRatios
from bayeszoo.numerics.target import checked_posterior, evaluate
from bayeszoo.numerics.two_sided import chain_variance
from bayeszoo.support.arrays import Floats, LogDensity

_LARGEST_BIAS = 0.1
_STEP = 0.01
_CAVEAT = "This is a normal approximation, and its Monte Carlo error leaves out its bias."


def laplace(mode: Mode, log_density: LogDensity, *, seed: Seed = None) -> Evidence:
    """Laplace's approximation at the mode (Tierney and Kadane 1986). Only its check is random."""
    normal = Proposal(mode.point, mode.factor)
    found = _approximation("laplace", normal, 0.0, log_density, seed)
    if mode.converged:
        return found
    return found.doubting("The search for the posterior mode failed. Use bridge sampling.")


def laplace_metropolis(
    draws: Floats,
    log_density: LogDensity,
    *,
    log_densities: Floats | None = None,
    curvature: Floats | None = None,
    seed: Seed = None,
    target_error: float | None = None,
) -> Evidence:
    """Laplace's formula with the mean and covariance of the draws (Lewis and Raftery 1997).

    Arguments are as in `bridge_sampling`, but `curvature` plays no part.
    """
    posterior = checked_posterior(draws, log_density, log_densities)
    size = posterior.draws.shape[2]
    normal = normal_fit(posterior.draws.reshape(-1, size))
    steps = _STEP * np.stack([np.eye(size), -np.eye(size)])
    ahead, behind = evaluate(posterior.log_density, normal.place(steps))
    standard = normal.standardise(posterior.draws)
    with np.errstate(invalid="ignore"):
        # Each draw's influence on the log determinant, and on the density at the mean.
        influence = np.vecdot(standard, standard) / 2 + standard @ (ahead - behind) / (2 * _STEP)
        mcse = math.sqrt(chain_variance(influence))
    found = _approximation("laplace_metropolis", normal, mcse, posterior.log_density, seed)
    if mcse > (goal := error_goal(target_error)):
        found = found.noting(
            f"The target error of {goal:g} was not met: only more draws reduce it."
        )
    return found.doubting(*posterior.doubts())


def _approximation(
    method: str, normal: Proposal, mcse: float, log_density: LogDensity, seed: Seed
) -> Evidence:
    centre = normal.centre[None]
    log_z = float(evaluate(log_density, centre)[0] - normal.log_density_at(0 * centre)[0])
    found = Evidence(log_z, mcse, method, notes=(_CAVEAT,))
    check = weighted_estimate(
        ProposalRatios(defensive(normal), log_density, seed).first(PILOT_COUNT)
    )
    if not check.reliable or check.mcse > _LARGEST_BIAS / 2:
        return found.doubting(
            "The posterior is too far from normal to check it. Use bridge sampling."
        )
    gap = abs(log_z - check.log_z)
    finding = f"It is {gap:.3f} away from a quick importance sampling estimate."
    return (
        found.noting(finding)
        if gap <= _LARGEST_BIAS
        else found.doubting(f"{finding} Use bridge sampling.")
    )
