"""Draws of everything at once from one proposal, resampled by their weights.

This serves where one block holds every term and the quadratic is exact, or nearly so.
"""

import math

import numpy as np

from bayeszoo.engines.protocol import Chains
from bayeszoo.inference.mixed.elimination import Conditional
from bayeszoo.inference.mixed.laplace_fit import (
    Guide,
    Laplace,
    in_batches,
    refreshed,
    settled_scales,
)
from bayeszoo.inference.mixed.student import df_for, student_log_density, student_step
from bayeszoo.inference.sampling.resampling import resample
from bayeszoo.inference.sampling.settings import Settings
from bayeszoo.numerics.pareto import pareto_k
from bayeszoo.numerics.ratios import effective_count
from bayeszoo.support.arrays import Array, Floats
from bayeszoo.support.progress import track

_GLANCE, _PILOT, _EXPANDED = 48, 300, 64
_FEWEST_PROPOSALS = 2000
_HOPELESS_VARIANCE = 3.0  # of the log weights at one value of the scales
_LEAST_WORTH = 0.4  # of the proposals, as a share of the draws
_ROUNDS = (0.125, 1, 1.5, 2, 2.5)  # the proposals so far, as a multiple of the draws
_SMALL_ROUNDS, _SMALL_BATCH = (0.125, 2, 2.5), 250
_HARMLESS_REPEATS, _MOST_REPEATS, _MOST_PARETO_K = 10, 60, 0.6


def sample_at_once(laplace: Laplace, settings: Settings, rng: np.random.Generator) -> Chains | None:
    """Chains, or None if the weights show that the proposal does not suit the posterior."""
    guide = _improved(laplace, rng) if len(laplace.guides) == 1 else None
    if guide is None:
        return None
    wanted = settings.chains * settings.draws
    count, parts, log_weights = max(wanted, _FEWEST_PROPOSALS), [], np.empty(0)
    # A small model's proposals cost less than setting it up, so more of them pay.
    small = guide.system.model.batch(guide.system.block) >= _SMALL_BATCH
    for share in np.diff(_SMALL_ROUNDS if small else _ROUNDS, prepend=0):
        points, found = _propose(guide, guide.proposal.draw(math.ceil(share * count), rng), rng)
        parts.append(points)
        log_weights = np.concatenate([log_weights, found])
        weights = np.exp(log_weights - log_weights.max())
        worth, repeats = effective_count(weights), count / weights.sum()
        if not worth / len(weights) * _ROUNDS[-1] > _LEAST_WORTH:
            break
        light = repeats < _MOST_REPEATS and pareto_k(log_weights) < _MOST_PARETO_K
        if (
            len(weights) >= count
            and worth >= _LEAST_WORTH * count
            and (light or repeats < _HARMLESS_REPEATS)
        ):
            points = _picked(parts, resample(log_weights, wanted, rng))
            return Chains(points.reshape(settings.chains, settings.draws, -1), route="integrated")
    return None


def _picked(parts: list[Floats], picks: Array) -> Floats:
    """Rows of arrays laid end to end, without the memory that joining them would take."""
    found, first = np.empty((len(picks), parts[0].shape[1])), 0
    for part in parts:
        within = slice(*picks.searchsorted([first, first + len(part)]))
        part.take(picks[within] - first, axis=0, out=found[within], mode="clip")
        first += len(part)
    return found


def _improved(laplace: Laplace, rng: np.random.Generator) -> Guide | None:
    """The guide after a pilot run, or None if that shows it to be hopeless."""
    (guide,) = laplace.guides
    model = guide.system.model
    if model.normal:
        return settled_scales(guide, laplace.scales, laplace.latent, rng)
    scales = np.repeat(laplace.scales, _GLANCE, axis=0)
    if not _propose(guide, scales, rng)[1].var() < _HOPELESS_VARIANCE:
        return None
    scales = guide.proposal.draw(_PILOT, rng)
    points, log_weights = _propose(guide, scales, rng)
    chosen = resample(log_weights, _EXPANDED, rng)
    (guide,) = refreshed([guide], scales[chosen], model.latent_at(points[chosen]))
    return settled_scales(guide, laplace.scales, laplace.latent, rng)


def _propose(guide: Guide, scales: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A point of the program for each value of the scales, and its log weight up to a constant."""
    system, model = guide.system, guide.system.model
    points, log_weights = np.empty((len(scales), model.dim)), -guide.proposal.log_density(scales)
    # A normal outcome's groups are drawn exactly, so only its core needs heavy tails.
    heavy = system.core if model.normal else np.arange(model.size)
    df = df_for(len(heavy)) * (1 + 9 * model.normal)
    for part in track(in_batches(np.arange(len(scales)), model.batch(system.block)), "Sampling"):
        shape = len(part), len(heavy)
        standard = drawn = student_step(np.empty(shape), 1, df, rng)
        if model.normal:
            standard = rng.standard_normal((len(part), model.size))
            standard[:, heavy] = drawn
        at = Conditional(system, model.covariances(scales[part]), system.given(standard))
        latent = at.place(standard, standard)
        points[part] = found = model.points(at.covariances, latent)
        if model.normal:
            log_weights[part] += at.log_weight(standard, latent, model.log_lik(latent))
        else:
            log_weights[part] += (
                model.whole.log_density(found) + at.log_volume + at.covariances.log_volume
            )
        log_weights[part] -= student_log_density(drawn, df)
    return points, np.fmax(log_weights, -np.inf)
