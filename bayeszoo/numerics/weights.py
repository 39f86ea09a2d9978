"""Probabilities from weights held as logarithms."""

import numpy as np
from numpy.typing import ArrayLike

from bayeszoo.support.arrays import Array, Floats


def normalised(log_weights: ArrayLike, axis: int | tuple[int, ...] = -1) -> Floats:
    """Weights that sum to one along `axis`. A NaN stays NaN, and the rest share the total."""
    logs = np.asarray(log_weights, dtype=float)
    with np.errstate(invalid="ignore"):
        weights = np.exp(logs - np.fmax.reduce(logs, axis, keepdims=True))
        return np.asarray(weights / np.nansum(weights, axis, keepdims=True))


def some_observations(weight: Array, most: int) -> Array:
    """The row of each observation, or of a random `most` of them, under frequency weights."""
    ends = np.cumsum(weight).astype(np.int64)
    chosen = np.random.default_rng(0).choice(ends[-1], min(ends[-1], most), replace=False)
    return np.searchsorted(ends, np.sort(chosen), side="right")
