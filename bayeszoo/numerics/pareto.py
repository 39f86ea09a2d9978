"""Pareto-smoothed importance weights (Vehtari, Simpson, Gelman, Yao and Gabry 2024)."""

import math

import numpy as np
from scipy.special import exprel

from bayeszoo.numerics.logs import log_sum_exp
from bayeszoo.support.arrays import Floats

# Above this shape, an importance estimate and its error are both untrustworthy.
PARETO_LIMIT = 0.7
_SHORTEST_TAIL = 5
_ROUNDING = 1e-10


def pareto_k(log_weights: Floats, r_eff: float = 1.0) -> float:
    """The shape of the weights' upper tail. See `smooth` for the special values."""
    return smooth(log_weights, r_eff)[1]


def smooth(log_weights: Floats, r_eff: float = 1.0) -> tuple[Floats, float]:
    """Smoothed log weights, on the scale they were given in, and the Pareto shape k.

    `r_eff` is the effective sample size over the number of weights. k is -inf when the largest
    weights are equal, and inf when there are too few positive weights to fit a tail.
    """
    smoothed = np.array(log_weights, float)
    count = len(smoothed)
    length = int(3 * math.sqrt(count / r_eff) if count * r_eff > 225 else count / 5)
    if length < _SHORTEST_TAIL or not np.isfinite(top := smoothed.max()):
        return smoothed, math.inf
    largest = np.argpartition(smoothed, -length - 1)[-length - 1 :]
    largest = largest[np.argsort(smoothed[largest])]
    weights = np.exp(smoothed[largest] - top)
    cutoff = weights[0]
    if cutoff > 1 - _ROUNDING:
        return smoothed, -math.inf
    if weights[_quartile(length) + 1] == cutoff:
        # Weights tied with the cutoff, as repeated draws give, are no part of the tail.
        length = int(np.sum(weights > cutoff))
        if length < _SHORTEST_TAIL or cutoff == 0:
            return smoothed, -math.inf if cutoff * count > 10 else math.inf
    shape, scale = _fit_tail(weights[-length:] - cutoff)
    if not (math.isfinite(shape) and scale > 0):
        return smoothed, math.inf
    hazard = -np.log1p(-np.arange(0.5, length) / length)
    quantiles = cutoff + scale * hazard * exprel(shape * hazard)
    smoothed[largest[-length:]] = top + np.log(np.minimum(quantiles, 1))
    return smoothed, shape


def _quartile(length: int) -> int:
    return int(length / 4 + 0.5) - 1


def _fit_tail(excess: Floats) -> tuple[float, float]:
    """Generalised Pareto shape and scale of sorted excesses (Zhang and Stephens 2009)."""
    count = len(excess)
    points = 30 + int(math.sqrt(count))
    with np.errstate(all="ignore"):
        grid = (1 - np.sqrt(points / np.arange(0.5, points))) / (3 * excess[_quartile(count)])
        grid += 1 / excess[-1]
        shapes = np.log1p(-grid[:, None] * excess).mean(axis=1)
        profile = count * (np.log(-grid / shapes) - shapes - 1)
        profile[np.isnan(profile)] = -np.inf
        rate = grid @ np.exp(profile - log_sum_exp(profile))
        shape = np.log1p(-rate * excess).mean()
        # A weak prior, worth ten weights, draws the shape towards 0.5.
        return float((count * shape + 5) / (count + 10)), float(-shape / rate)
