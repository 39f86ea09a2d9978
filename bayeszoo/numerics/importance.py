"""Pareto-smoothed importance sampling with mirrored quasi-random draws."""

import math
from dataclasses import replace

import numpy as np

from bayeszoo.numerics.estimate import Evidence, Seed, refine
from bayeszoo.numerics.logs import log_mean_exp
from bayeszoo.numerics.matching import matched_proposal
from bayeszoo.numerics.pareto import PARETO_LIMIT, smooth
from bayeszoo.numerics.proposal import Proposal
from bayeszoo.numerics.ratios import ProposalRatios, effective_count, replicate_variance
from bayeszoo.numerics.target import checked_posterior
from bayeszoo.support.arrays import Floats, LogDensity

# While no weight is this many times the mean there is no tail, and a fitted one would add bias.
_HEAVY_WEIGHT = 5
_FEWEST_EFFECTIVE_WEIGHTS = 100
_ADVICE = "Use bridge sampling, which tolerates a poorer proposal."


def importance_sampling(
    draws: Floats,
    log_density: LogDensity,
    *,
    log_densities: Floats | None = None,
    curvature: Floats | None = None,
    seed: Seed = None,
    target_error: float | None = None,
) -> Evidence:
    """Importance sampling from a Student-t fitted to `draws`. Arguments as in `bridge_sampling`."""
    posterior = checked_posterior(draws, log_density, log_densities)
    proposal = defensive(matched_proposal(posterior, curvature))
    found = importance_from(proposal, posterior.log_density, seed=seed, target_error=target_error)
    return found.doubting(*posterior.doubts())


def defensive(proposal: Proposal) -> Proposal:
    """`proposal` with tails heavy enough to bound the weights of most posteriors."""
    # Fixed degrees of freedom would waste most draws in many dimensions.
    return replace(proposal, df=min(0.7 * proposal.df, 6 + len(proposal.centre)))


def importance_from(
    proposal: Proposal,
    log_density: LogDensity,
    *,
    seed: Seed = None,
    target_error: float | None = None,
) -> Evidence:
    """Importance sampling from a ready proposal, such as `defensive(Proposal(mode, factor))`.

    It takes 1,024 or 4,096 evaluations, and more only to meet `target_error`.
    """
    ratios = ProposalRatios(proposal, log_density, seed)
    return refine(lambda count: weighted_estimate(ratios.first(count)), target_error)


def weighted_estimate(log_weights: Floats) -> Evidence:
    """The estimate from log weights shaped (replicates, count)."""
    log_z = log_mean_exp(log_weights)
    if not math.isfinite(log_z):
        return Evidence(math.nan, math.inf, "importance").doubting(
            f"The density is zero at every proposed point. {_ADVICE}"
        )
    weights = np.exp(log_weights - log_z)
    found = Evidence(log_z, math.sqrt(replicate_variance(weights)), "importance")
    if weights.max() > _HEAVY_WEIGHT:
        smoothed, shape = smooth(log_weights.ravel())
        # A tail that ends is not the kind that smoothing assumes, and would be biased by it.
        if shape > 0:
            found = replace(found, log_z=log_mean_exp(smoothed))
        if shape > PARETO_LIMIT:
            return found.doubting(
                f"The weights are heavy-tailed (Pareto k is {shape:.2f}, above {PARETO_LIMIT}).",
                _ADVICE,
            )
    if effective_count(weights) < _FEWEST_EFFECTIVE_WEIGHTS:
        return found.doubting(f"A few heavy weights decide the estimate. {_ADVICE}")
    return found
