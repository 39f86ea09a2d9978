"""Ruling out the second mode that a regression gets when its priors and its data disagree.

That takes a heavy tail: a Student-t prior's, or the one that an unknown sigma gives the likelihood.
"""

import numpy as np

from bayeszoo.arrays import Array, Floats
from bayeszoo.distributions import Prior
from bayeszoo.engines.protocol import Engine
from bayeszoo.numerics.curvature import Peak, find_peak
from bayeszoo.priors import decode
from bayeszoo.problem import Problem
from bayeszoo.sampling.approximation import MOST_DENSE, distinct_peaks

# The posterior's spread over the prior's scale. Under this, the likelihood bends the log density
# down at least eight times as much as a Student-t's tail can bend it up.
_MOST_SPREAD = 0.5


def only_mode(problem: Problem, engine: Engine, start: Floats, seed: int) -> Floats | None:
    """The mode of a bundled regression, if there is just one and its tails are light."""
    constants = problem.constants
    priors = decode(constants.get("theta_prior", [])) if problem.model.bundled else []
    if not priors or engine.dim > MOST_DENSE or constants.get("G") or constants.get("prior_only"):
        return None
    heavy = np.array([prior.family.heavy_tailed for prior in priors])
    if "sigma_prior" not in constants:
        peak = find_peak(engine.gradient, start)
        return peak.point if _data_prevail(peak, priors, heavy) else None
    if not _is_log_concave(*decode(constants["sigma_prior"])):
        return None
    # A prior in units of sigma is conjugate, and cannot pull against the data.
    free = (constants["tied"] == 0) & np.array([prior.name != "flat" for prior in priors])
    peak = find_peak(engine.gradient, start)
    # To hold a mode of their own, normal priors need a squared distance of thrice the rows.
    room = problem.rows["weight"].sum() - len(priors)
    if _data_prevail(peak, priors, free) and _squared_distance(peak, priors, free) <= room:
        return peak.point
    if heavy.any() or not peak.converged:
        return None
    peaks = distinct_peaks(engine, start, np.random.default_rng(seed))
    return peaks[0].point if len(peaks) == 1 else None


def _is_log_concave(sigma: Prior) -> bool:
    """In log sigma. Only a lower bound or a shifted centre can spoil that."""
    return sigma.lower == 0 and _placing(sigma).get("location", 0) == 0


def _placing(prior: Prior) -> dict[str, float]:
    return dict(zip(prior.family.arguments, prior.arguments, strict=True))


def _data_prevail(peak: Peak, priors: list[Prior], chosen: Array) -> bool:
    """Whether the posterior is far narrower than the chosen priors, in every direction."""
    scales = []
    for at in np.flatnonzero(chosen):
        prior, placing = priors[at], _placing(priors[at])
        if prior.lower > -np.inf or prior.upper < np.inf or placing.get("df", 1) < 1:
            return False
        scales.append(placing["scale"])
    # The coefficients are the last coordinates, and unbounded ones are not transformed.
    spread = peak.factor[-len(priors) :][chosen] / np.array(scales)[:, None]
    return peak.converged and (not scales or np.linalg.norm(spread, 2) <= _MOST_SPREAD)


def _squared_distance(peak: Peak, priors: list[Prior], chosen: Array) -> float:
    """From the chosen priors' centres, in their own scales."""
    theta, placings = peak.point[-len(priors) :], [_placing(prior) for prior in priors]
    return sum(
        float((theta[at] - placings[at]["location"]) / placings[at]["scale"]) ** 2
        for at in np.flatnonzero(chosen)
    )
