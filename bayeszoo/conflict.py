"""The second mode that a posterior can get when its priors and its data disagree.

That takes a heavy tail: a Student-t prior's, or the one that an unknown sigma gives the likelihood.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from bayeszoo.arrays import Array, Floats
from bayeszoo.distributions import Prior
from bayeszoo.engines.protocol import Engine
from bayeszoo.numerics.curvature import Peak, find_peak
from bayeszoo.priors import decode
from bayeszoo.problem import Problem
from bayeszoo.sampling import Geometry
from bayeszoo.sampling.approximation import MOST_DENSE, heaviest_peaks

# The posterior's spread over the prior's scale. Under this, the likelihood bends the log density
# down several times as much as a Student-t's tail can bend it up.
_MOST_SPREAD = 0.5
_POWERS = (1e-4, 1e-2, 0.1, 0.4, 1)


def geometry_of(problem: Problem, engine: Engine, start: Floats) -> Geometry:
    """What the model declares, and what its priors and data add about the number of modes."""
    declared = Geometry(problem.one_mode, problem.light_tails, start, problem.entangled)
    constants = problem.constants
    plain = problem.model.bundled and problem.light_tails and not constants.get("prior_only")
    if problem.one_mode or not plain or engine.dim > MOST_DENSE:
        return declared
    priors = decode(constants.get("theta_prior", []))
    if priors and _is_alone(peak := find_peak(engine.gradient, start), priors, problem):
        return replace(declared, one_mode=True, known_peaks=(peak,))
    prior = problem.prior()
    rivals = [_peak_on_one_side(engine, prior, start, of_prior) for of_prior in (True, False)]
    # Given sigma, light priors leave one mode. So all modes lie on a path between these two.
    linear = priors and "sigma_prior" in constants
    if linear and not any(one.family.heavy_tailed for one in priors):
        peaks = heaviest_peaks(rivals)
        if len(peaks) == 1 and all(one.converged for one in rivals):
            return replace(declared, one_mode=True, known_peaks=tuple(peaks))
    return replace(declared, known_peaks=tuple(rivals))


def _peak_on_one_side(engine: Engine, prior: Engine, start: Floats, of_prior: bool) -> Peak:
    """Follow the mode of the prior, or of the likelihood, while the other is brought in."""

    def gradient(power: float, points: Floats) -> tuple[Floats, Floats]:
        with np.errstate(invalid="ignore"):
            value, slope = (
                (before if of_prior else whole - before) * (1 - power) + power * whole
                for whole, before in zip(
                    engine.gradient(points), prior.gradient(points), strict=True
                )
            )
        return np.where(np.isnan(value), -np.inf, value), slope

    factor = None
    for power in _POWERS:
        peak = find_peak(partial(gradient, power), start, factor)
        if peak.converged:
            start, factor = peak.point, peak.factor
    return peak


def _is_alone(peak: Peak, priors: list[Prior], problem: Problem) -> bool:
    """Whether a regression's data outweigh its priors so far that no other mode can matter."""
    constants = problem.constants
    if "sigma_prior" not in constants:
        return _data_prevail(peak, priors, np.array([one.family.heavy_tailed for one in priors]))
    # A prior in units of sigma is conjugate, and cannot pull against the data.
    free = (constants["tied"] == 0) & np.array([prior.name != "flat" for prior in priors])
    # To hold a mode of their own, normal priors need a squared distance of thrice the rows.
    return (
        _is_log_concave(*decode(constants["sigma_prior"]))
        and _data_prevail(peak, priors, free)
        and _squared_distance(peak, priors, free) <= problem.rows["weight"].sum() - len(priors)
    )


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
    return peak.converged and (not scales or float(np.linalg.norm(spread, 2)) <= _MOST_SPREAD)


def _squared_distance(peak: Peak, priors: list[Prior], chosen: Array) -> float:
    """From the chosen priors' centres, in their own scales."""
    theta, placings = peak.point[-len(priors) :], [_placing(prior) for prior in priors]
    return sum(
        float((theta[at] - placings[at]["location"]) / placings[at]["scale"]) ** 2
        for at in np.flatnonzero(chosen)
    )
