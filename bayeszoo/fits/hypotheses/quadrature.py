"""The integral of a density that is roughly standard normal, without draws from it.

Funnels are opened, and each axis is stretched to fit the density along it.
 Importance sampling then serves nearly
always. Where it does not, a crowd of Markov chains supplies the draws for bridge sampling.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from bayeszoo.errors import EvidenceError
from bayeszoo.numerics.bridge import bridge_sampling
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.numerics.importance import defensive, weighted_estimate
from bayeszoo.numerics.matching import normal_fit
from bayeszoo.numerics.proposal import Proposal
from bayeszoo.numerics.ratios import ProposalRatios, effective_count
from bayeszoo.numerics.target import evaluate
from bayeszoo.numerics.weights import normalised
from bayeszoo.support.arrays import Floats, LogDensity

_COUNTS = (32, 128, 512)  # mirrored pairs in each replicate
_GOALS = (0.003, 0.008, 0.015)  # the error that is enough at each count
_HOPELESS = 0.06
_GOOD_FIT, _MOST_IN_FUNNEL, _SLIGHTEST_GROWTH = 0.7, 50, 0.02
_PROBES = np.array([-4.0, -2.0, 2.0, 4.0])
_NORMAL_ENOUGH = 0.15  # the share by which a fall in log density may differ from the normal's
# An axis is 2 sinh(t), on which the tail of a power law is a straight line.
_FAR = np.array([3.5, 4, 5, 6, 8, 10])
_KNOTS = np.r_[-_FAR[::-1], np.linspace(-3, 3, 31), _FAR]
_FINE = np.linspace(-10, 10, 2001)
_STEEPEST = 4  # fall from knot to knot, which keeps the proposal alive beside a cliff
_CHAINS, _WARMUP_ROUNDS, _ROUND, _STEPS = 128, 5, 20, 200
UNKNOWN = Evidence(math.nan, math.inf, "", reliable=False)


def integrate(
    log_density: LogDensity, size: int, rng: np.random.Generator, patient: bool
) -> Evidence:
    """The log of the integral of exp(log_density) over `size` dimensions.

    Only a `patient` call runs Markov chains.
    """
    if size == 0:
        return Evidence(float(log_density(np.zeros((1, 0)))[0]), 0.0, "exact")
    proposal = defensive(Proposal(np.zeros(size), np.ones(size)))
    stretched = _stretched(log_density, size)
    fit = _fit(proposal, stretched, rng)
    if fit < _GOOD_FIT and size <= _MOST_IN_FUNNEL and (opened := _opened(log_density, size)):
        opened = _stretched(opened, size)
        stretched = opened if _fit(proposal, opened, rng) > fit else stretched
    ratios = ProposalRatios(proposal, stretched, rng)
    for count, goal in zip(_COUNTS, _GOALS, strict=True):
        found = weighted_estimate(ratios.first(count))
        if found.reliable and found.mcse <= goal:
            return found
        if count > _COUNTS[0] and found.mcse > _HOPELESS:
            break
    if math.isnan(found.log_z):
        return UNKNOWN
    if not patient:
        return replace(found, reliable=False)
    try:
        draws, values = _crowd(stretched, proposal, rng)
        # The bridge is fitted to the first half of each chain, so chains are joined in pairs to
        # keep the second half independent of it.
        draws, values = draws.reshape(_CHAINS // 2, -1, size), values.reshape(_CHAINS // 2, -1)
        return bridge_sampling(draws, stretched, log_densities=values, seed=rng)
    except EvidenceError:
        return replace(found, reliable=False)


def _fit(proposal: Proposal, log_density: LogDensity, rng: np.random.Generator) -> float:
    """The share of the proposal's draws that are effective."""
    points = proposal.draw(256, rng)
    weights = normalised(evaluate(log_density, points) - proposal.log_density(points))
    return float(np.nan_to_num(effective_count(weights))) / len(points)


def _opened(log_density: LogDensity, size: int) -> LogDensity | None:
    """The same integral without its funnels, where one coordinate sets the spread of others."""
    axes = np.eye(size)
    stations = np.stack([axes, -axes])  # a step each way along each axis
    across = evaluate(log_density, stations[:, :, None, None] + stations.swapaxes(0, 1) / 4)
    curvature = 2 * evaluate(log_density, stations)[..., None] - across.sum(axis=-1)
    with np.errstate(all="ignore"):
        growth = np.nan_to_num(np.log(curvature[1] / curvature[0]) / 4, posinf=0, neginf=0)
    growth[(np.abs(growth) < _SLIGHTEST_GROWTH) | (axes > 0)] = 0
    # A coordinate is a scale or is scaled, never both, which keeps the map one to one.
    setting, scaled = np.abs(growth).sum(axis=1), np.abs(growth).sum(axis=0)
    growth *= np.outer(setting > scaled, setting <= scaled)
    if not growth.any():
        return None

    def opened(points: Floats) -> Floats:
        log_scales = points @ growth
        return np.asarray(log_density(points * np.exp(log_scales)) + log_scales.sum(axis=1))

    return opened


def _stretched(log_density: LogDensity, size: int) -> LogDensity:
    """The same integral, in coordinates that make the density normal along each axis."""

    def along(axis: int, distances: Floats) -> Floats:
        return np.outer(distances, np.eye(1, size, axis))

    top = evaluate(log_density, np.zeros((1, size)))[0]
    falls = top - evaluate(log_density, np.array([along(at, _PROBES) for at in range(size)]))
    odd = np.flatnonzero(~(np.abs(2 * falls / _PROBES**2 - 1) < _NORMAL_ENOUGH).all(axis=1))
    if not len(odd) or not np.isfinite(top):
        return log_density
    profiles = evaluate(log_density, np.array([along(int(at), 2 * np.sinh(_KNOTS)) for at in odd]))
    maps = [_normal_scores(profile) for profile in profiles]

    def stretched(standard: Floats) -> Floats:
        points, log_jacobian = standard.copy(), np.zeros(len(standard))
        for at, (scores, places, slopes) in zip(odd, maps, strict=True):
            piece = np.clip(np.searchsorted(scores, standard[:, at]) - 1, 0, len(slopes) - 1)
            points[:, at] = places[piece] + slopes[piece] * (standard[:, at] - scores[piece])
            log_jacobian += np.log(slopes[piece])
        return log_density(points) + log_jacobian

    return stretched


def _normal_scores(profile: Floats) -> tuple[Floats, Floats, Floats]:
    """A broken line from standard normal scores to the quantiles of a density on the knots."""
    order = np.arange(len(_KNOTS))
    profile = profile + np.log(np.cosh(_KNOTS))
    profile = np.max(profile - _STEEPEST * np.abs(order - order[:, None]), axis=1)
    mass = normalised(np.interp(_FINE, _KNOTS, profile))
    below, above = np.cumsum(mass)[:-1], np.cumsum(mass[::-1])[-2::-1]
    scores = np.where(below < above, 1, -1) * ndtri(np.minimum(below, above))
    places = 2 * np.sinh((_FINE[1:] + _FINE[:-1]) / 2)
    scores, kept = np.unique(scores, return_index=True)
    return scores, places[kept], np.diff(places[kept]) / np.diff(scores)


def _crowd(
    log_density: LogDensity, proposal: Proposal, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Draws (chains, steps, size) and their log densities, by Crank-Nicolson Metropolis steps.

    The steps leave a Student-t fitted to the crowd unchanged (Kamatani 2018), so they can be long.
    """
    size = len(proposal.centre)
    points = proposal.draw(8 * _CHAINS, rng)
    values = evaluate(log_density, points)
    chosen = np.argsort(proposal.log_density(points) - values)[:_CHAINS]
    chosen = np.resize(chosen[np.isfinite(values[chosen])], _CHAINS)
    points, values, angle = points[chosen], values[chosen], 0.5
    for length in (*[_ROUND] * _WARMUP_ROUNDS, _STEPS):
        draws, densities = np.empty((_CHAINS, length, size)), np.empty((_CHAINS, length))
        for step in range(length):
            standard = proposal.standardise(points)
            squared = proposal.df + np.vecdot(standard, standard)
            spread = np.sqrt(squared / rng.chisquare(proposal.df + size, _CHAINS))[:, None]
            turn = np.minimum(angle * rng.exponential(size=(_CHAINS, 1)), math.pi / 2)
            moved = np.cos(turn) * standard + np.sin(turn) * spread * rng.normal(size=points.shape)
            offered = evaluate(log_density, proposal.place(moved))
            gain = offered - values + proposal.log_density_at(standard)
            accepted = gain - proposal.log_density_at(moved) > -rng.exponential(size=_CHAINS)
            points[accepted], values[accepted] = proposal.place(moved[accepted]), offered[accepted]
            draws[:, step], densities[:, step] = points, values
            if length == _ROUND:
                angle = min(angle * math.exp(accepted.mean() - 0.35), 10)
        if length == _ROUND:
            fitted = normal_fit(draws[:, length // 2 :].reshape(-1, size))
            # A crowd of this size knows its covariance only in a few dimensions.
            trust = _CHAINS / (_CHAINS + size)
            covariance = trust * fitted.factor @ fitted.factor.T + (1 - trust) * np.eye(size)
            proposal = Proposal(fitted.centre, np.linalg.cholesky(covariance), 8 + size / 2)
    return draws, densities
