"""The second mode that a posterior can get when its priors and its data disagree.

That takes a heavy tail: a Student-t prior's, or the one that an unknown scale gives the likelihood.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayeszoo.engines.protocol import Engine
from bayeszoo.inference.sampling import Geometry
from bayeszoo.inference.sampling.approximation import MOST_DENSE, heaviest_modes
from bayeszoo.numerics.curvature import Mode, find_mode
from bayeszoo.priors.book import decode
from bayeszoo.priors.distributions import Prior
from bayeszoo.problems.problem import Problem
from bayeszoo.support.arrays import Array, Floats

# The posterior's spread over the prior's scale. Under this, the likelihood bends the log density
# down several times as much as a Student-t's tail can bend it up.
_MOST_SPREAD = 0.5
_POWERS = (1e-4, 1e-2, 0.1, 0.4, 1)


@dataclass(frozen=True)
class _Pulls:
    """The priors on a regression's coefficients that could hold a mode away from the data."""

    at: Array  # among the unconstrained coordinates
    location: Floats
    scale: Floats


def geometry_of(problem: Problem, engine: Engine, start: Floats) -> Geometry:
    """What the model declares, and what its priors and data add about the number of modes."""
    declared = Geometry(
        problem.one_mode, problem.light_tails, start, problem.constants.get("Q", 0) > 1
    )
    constants = problem.constants
    if not problem.model.bundled or engine.dim > MOST_DENSE or constants.get("prior_only"):
        return declared
    encoded = constants.get("theta_prior", [])
    grouped = bool(len(encoded) and constants.get("G"))
    # The default priors of a model with groups are scaled to its data, so they cannot disagree.
    doubtful = problem.request.priors if grouped else problem.light_tails and not problem.one_mode
    if not doubtful:
        return declared
    priors = decode(encoded)
    found, pulls = [find_mode(engine.gradient, start)], _pulls(problem, priors, engine.dim)
    if pulls and _is_alone(found[0], pulls, problem):
        return replace(declared, one_mode=True, known_modes=tuple(found))
    prior = problem.prior()
    found += [_follow(partial(_tempered, engine, prior, side), start) for side in (True, False)]
    if pulls and grouped:
        # Tempering would weaken the groups' hold too, and lose the mode in which they stretch.
        found.append(_follow(partial(_tightened, engine, pulls), start))
    peaks = heaviest_modes(found)
    # Given the scales, light priors leave one mode. So all modes lie on a path between the sides.
    light = priors and not any(one.family.heavy_tailed for one in priors)
    settled = grouped or all(one.converged for one in found)
    one_mode = bool(light and settled and len(peaks) <= 1)
    return replace(declared, one_mode=one_mode, known_modes=tuple(peaks))


def _follow(gradient: Callable[[float, Floats], tuple[Floats, Floats]], start: Floats) -> Mode:
    """Track a mode along a family of densities, which at power 1 is the posterior."""
    factor = None
    for power in _POWERS:
        peak = find_mode(partial(gradient, power), start, factor)
        if peak.converged:
            start, factor = peak.point, peak.factor
    return peak


def _tempered(
    engine: Engine, prior: Engine, from_prior: bool, power: float, points: Floats
) -> tuple[Floats, Floats]:
    """The prior times a power of the likelihood, or the other way about."""
    with np.errstate(invalid="ignore"):
        value, slope = (
            (before if from_prior else whole - before) * (1 - power) + power * whole
            for whole, before in zip(engine.gradient(points), prior.gradient(points), strict=True)
        )
    return np.where(np.isnan(value), -np.inf, value), slope


def _tightened(
    engine: Engine, pulls: _Pulls, power: float, points: Floats
) -> tuple[Floats, Floats]:
    """The posterior as if the variances of the pulling priors were multiplied by `power`."""
    value, slope = engine.gradient(points)
    gaps = points[:, pulls.at] - pulls.location
    pull = (1 / power - 1) * gaps / pulls.scale**2
    slope[:, pulls.at] -= pull
    return value - np.vecdot(pull, gaps) / 2, slope


def _scale_priors(problem: Problem) -> list[Prior]:
    names = "sigma_prior", "group_sd_prior"
    return [prior for name in names for prior in decode(problem.constants.get(name, []))]


def _pulls(problem: Problem, priors: list[Prior], dim: int) -> _Pulls | None:
    """None unless each such prior is unbounded, with tails no heavier than Cauchy's."""
    if not priors:
        return None
    if _scale_priors(problem):
        # A prior in units of sigma is conjugate, and cannot pull against the data.
        chosen = (problem.constants["tied"] == 0) & [prior.name != "flat" for prior in priors]
    else:
        chosen = np.array([prior.family.heavy_tailed for prior in priors])
    placings = []
    for at in np.flatnonzero(chosen):
        prior, named = priors[at], priors[at].named_arguments
        if prior.lower > -np.inf or prior.upper < np.inf or named.get("df", 1) < 1:
            return None
        placings.append((named["location"], named["scale"]))
    # Only the spreads, correlations and effects come after the coefficients.
    first = dim - sum(problem.constants.get(size, 0) for size in "QRU") - len(priors)
    return _Pulls(first + np.flatnonzero(chosen), *np.reshape(placings, (-1, 2)).T)


def _is_alone(peak: Mode, pulls: _Pulls, problem: Problem) -> bool:
    """Whether the data outweigh the priors so far that no other mode can matter."""
    scales = _scale_priors(problem)
    # Only a lower bound or a shifted centre lets a scale's prior hold a mode of its own.
    if not peak.converged or any(
        one.lower or one.named_arguments.get("location") for one in scales
    ):
        return False
    spread = peak.factor[pulls.at] / pulls.scale[:, None]
    if len(spread) and np.linalg.norm(spread, 2) > _MOST_SPREAD:
        return False
    if not scales:
        return True
    # To hold a mode, normal priors need a squared distance of thrice the number of rows or groups
    # whose scale would have to stretch.
    units = min([problem.rows["weight"].sum(), *problem.constants["levels"]])
    distance = np.square((peak.point[pulls.at] - pulls.location) / pulls.scale).sum()
    return bool(distance <= units - problem.constants["P"])
