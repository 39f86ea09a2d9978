"""What bridge sampling and Chib's method share: a ratio of a proposal mean to a posterior mean."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayeszoo.numerics.convergence import ess_mean
from bayeszoo.numerics.estimate import MOST_COUNT, USUAL_COUNT, Evidence, Seed, refine
from bayeszoo.numerics.logs import log_mean_exp
from bayeszoo.numerics.matching import matched_proposal
from bayeszoo.numerics.proposal import REPLICATES
from bayeszoo.numerics.ratios import (
    PosteriorRatios,
    ProposalRatios,
    effective_count,
    replicate_variance,
)
from bayeszoo.numerics.target import Posterior
from bayeszoo.support.arrays import Floats

_SHORTEST_PILOT = 50
_FEWEST_EFFECTIVE_TERMS = 25
_LARGEST_DISAGREEMENT = 5
_ROUNDING = 1e-9
_NO_OVERLAP = (
    "The proposal and the posterior barely overlap, so a few heavy weights decide the estimate. "
    "Take more draws, or reparameterise so that the posterior is nearer to normal."
)
_MISMATCH = (
    "The draws do not follow the log density. Check for divergences, for a missing Jacobian or "
    "bound, and that both come from the same model and data."
)


@dataclass(frozen=True)
class Sides:
    """Log ratios at posterior draws (chains, n) and at proposal draws (replicates, m)."""

    posterior: Floats
    proposal: Floats


# Log ratios to the logs of terms whose means give Z = proposal / posterior, or None on failure.
Rule = Callable[[Sides], Sides | None]


def two_sided(
    method: str,
    rule: Rule,
    posterior: Posterior,
    curvature: Floats | None,
    seed: Seed,
    target_error: float | None,
) -> Evidence:
    """Fit a proposal, and apply `rule` to as many ratios as the error calls for."""
    proposal = matched_proposal(posterior, curvature)
    thinned = posterior.thinned()
    at_draws = PosteriorRatios(proposal, thinned)
    at_proposals = ProposalRatios(proposal, posterior.log_density, seed)
    chains, length, _ = thinned.draws.shape

    def estimate(count: int) -> Evidence:
        share = max(_SHORTEST_PILOT, REPLICATES * count // chains)
        return from_ratios(method, rule, Sides(at_draws.first(share), at_proposals.first(count)))

    matching_count = 2 ** round(math.log2(chains * length / 2 / REPLICATES))
    usual = min(max(USUAL_COUNT, matching_count), MOST_COUNT)
    return refine(estimate, target_error, usual).doubting(*posterior.doubts())


def from_ratios(method: str, rule: Rule, ratios: Sides) -> Evidence:
    """Apply `rule` to log ratios of the posterior to a proposal."""
    if np.isneginf(ratios.proposal).all() or (log_terms := rule(ratios)) is None:
        return Evidence(math.nan, math.inf, method).doubting(
            "The estimate failed to converge.", _NO_OVERLAP
        )
    return _from_terms(method, ratios, log_terms)


def chain_variance(terms: Floats) -> float:
    """The variance of the mean of autocorrelated terms (chains, n)."""
    return float(terms.var(ddof=1) / min(float(ess_mean(terms)), terms.size))


def _from_terms(method: str, ratios: Sides, log_terms: Sides) -> Evidence:
    """The estimate, with the delta-method error of Frühwirth-Schnatter (2004)."""
    below, above = log_mean_exp(log_terms.posterior), log_mean_exp(log_terms.proposal)
    terms = Sides(np.exp(log_terms.posterior - below), np.exp(log_terms.proposal - above))
    found = Evidence(above - below, _error(terms), method)
    if (
        min(effective_count(terms.posterior), effective_count(terms.proposal))
        < _FEWEST_EFFECTIVE_TERMS
    ):
        return found.doubting(_NO_OVERLAP)
    return found.doubting(_MISMATCH) if _disagree(ratios, terms, found.log_z) else found


def _error(terms: Sides) -> float:
    variance = chain_variance(terms.posterior) + replicate_variance(terms.proposal)
    return max(math.sqrt(variance), _ROUNDING)


def _disagree(ratios: Sides, terms: Sides, log_z: float) -> bool:
    """Weighted by their terms, both sides sample one distribution. Test that on a bounded mean."""
    at_draws, at_proposals = np.tanh(ratios.posterior - log_z), np.tanh(ratios.proposal - log_z)
    means = np.mean(terms.posterior * at_draws), np.mean(terms.proposal * at_proposals)
    residuals = Sides(
        terms.posterior * (at_draws - means[0]), terms.proposal * (at_proposals - means[1])
    )
    return bool(abs(means[0] - means[1]) > _LARGEST_DISAGREEMENT * _error(residuals) + 1e-5)
