"""Unbiased importance weights from few evaluations, where the proposal is all but exact.

A weight w that is near its mean of one is evaluated only with chance p, and replaced by
1 + (w - 1) / p if it is and by 1 if it is not. That has the mean w, so resampling still targets the
exact posterior (Andrieu and Roberts 2009), as long as p is too large for it to turn negative.
"""

import numpy as np

from bayeszoo.numerics.logs import log_mean_exp
from bayeszoo.support.arrays import Floats, LogDensity

_PILOT = 300
_ALWAYS_BEYOND = 3.0  # standard deviations, along any axis
# The chance is this many times a high quantile of |w - 1|, as the pilot suggests it at that radius.
_MARGIN, _QUANTILE = 2.0, 0.99
# An estimate outside this range shows that the pilot misled, and then every point is evaluated.
_SMALLEST, _LARGEST = 0.0, 3.0
_LEAST_CHANCE, _MOST_MEAN_CHANCE = 0.04, 0.9


def roulette_weights(
    log_density: LogDensity,
    points: Floats,
    log_proposal: Floats,
    standard: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """The log density at each point, NaN where it was not evaluated, and the log weights.

    `standard` holds the spherical points from which the proposals were made.
    """
    values = np.full(len(points), np.nan)
    values[:_PILOT] = log_density(points[:_PILOT])
    if np.isfinite(values[:_PILOT]).all():
        level = log_proposal + log_mean_exp((values - log_proposal)[:_PILOT])
        # What a skewed proposal leaves unexplained is of the fourth degree.
        growth = (1 + np.vecdot(standard, standard) / standard.shape[1]) ** 2
        gaps = np.abs(np.expm1((values - level)[:_PILOT])) / growth[:_PILOT]
        chances = np.clip(_MARGIN * np.quantile(gaps, _QUANTILE) * growth, _LEAST_CHANCE, 1)
        chances[np.abs(standard).max(axis=1) > _ALWAYS_BEYOND] = 1
        if chances.mean() < _MOST_MEAN_CHANCE:
            chances[:_PILOT] = 1
            chosen = np.flatnonzero(rng.random(len(points)) < chances)
            values[chosen[_PILOT:]] = log_density(points[chosen[_PILOT:]])
            weights = 1 + np.expm1(np.minimum((values - level)[chosen], 100)) / chances[chosen]
            if weights.min() > _SMALLEST and weights[chances[chosen] < 1].max(initial=0) < _LARGEST:
                log_weights = level - log_proposal
                log_weights[chosen] += np.log(weights)
                return values, log_weights
    rest = np.isnan(values)
    values[rest] = log_density(points[rest])
    return values, values - log_proposal
