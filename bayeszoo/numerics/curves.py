"""One-dimensional densities known at points along the first axis, and log-linear between them."""

import numpy as np

from bayeszoo.support.arrays import Floats


def log_cumulative(points: Floats, log_values: Floats) -> Floats:
    """The log of the running integral, which keeps its digits far into the lower tail."""
    fall = np.maximum(abs(np.diff(log_values, axis=0)), 1e-300)
    higher = np.maximum(log_values[1:], log_values[:-1])
    pieces = higher + np.log(np.diff(points, axis=0) * (-np.expm1(-fall) / fall))
    return np.concatenate([np.full_like(pieces[:1], -np.inf), np.logaddexp.accumulate(pieces)])


def curve_quantiles(points: Floats, log_values: Floats, probabilities: Floats) -> Floats:
    """The quantiles of one density, which need not be normalised."""
    logs = log_cumulative(points, log_values)
    return np.interp(probabilities, np.exp(logs - logs[-1]), points)


def even_uniforms(count: int, rng: np.random.Generator) -> Floats:
    """Evenly spaced probabilities in random order. Their quantiles have no Monte Carlo error."""
    return (rng.permutation(count) + 0.5) / count
