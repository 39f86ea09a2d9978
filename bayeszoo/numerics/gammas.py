"""Sums of log-gamma terms that stay accurate however large the counts are.

A table's log evidence is a small difference between terms of size n log n. Those leading terms
add up to half a deviance, which has a stable form, so every function here leaves them out.
"""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from bayeszoo.support.arrays import Array, Floats

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
SERIES_FROM = 15.0  # Three terms of Stirling's series are within 4e-12 from here on.

Real = TypeVar("Real", float, Floats)


def _stirling_series(z: Real) -> Real:
    inverse = 1 / z
    square = inverse * inverse
    return inverse * (1 / 12 - square * (1 / 360 - square / 1260))


def reduced_lgamma(count: float, shift: float) -> float:
    """lgamma(count + shift) - (count log count - count)."""
    if count == 0:
        return math.lgamma(shift)
    z = count + shift
    if z < 1000:
        return math.lgamma(z) - count * (math.log(count) - 1)
    leading = count * math.log1p(shift / count) - shift + (shift - 0.5) * math.log(z)
    return leading + HALF_LOG_TWO_PI + _stirling_series(z)


def log_gamma_ratio(counts: Floats, shift: float) -> Floats:
    """lgamma(counts + shift) - lgamma(counts + 1), element by element."""
    upper, lower, gap = counts + shift, counts + 1, shift - 1
    ratio: Floats = (counts + 0.5) * np.log1p(gap / lower) + gap * (np.log(upper) - 1)
    ratio += _stirling_series(upper) - _stirling_series(lower)
    small = counts < SERIES_FROM
    ratio[small] = [math.lgamma(x + shift) - math.lgamma(x + 1) for x in counts[small].tolist()]
    return ratio


def reduced_dirichlet(counts: Sequence[float], shapes: Sequence[float]) -> float:
    """The log evidence of a sequence with these counts, less its maximised log likelihood."""
    total_shape = sum(shapes)
    posterior = sum(map(reduced_lgamma, counts, shapes)) - reduced_lgamma(sum(counts), total_shape)
    return posterior - sum(map(math.lgamma, shapes)) + math.lgamma(total_shape)


def reduced_multinomial(counts: Sequence[float]) -> float:
    """The log multinomial coefficient plus the maximised log likelihood of one sequence."""
    return reduced_lgamma(sum(counts), 1) - sum(reduced_lgamma(count, 1) for count in counts)


def half_deviance(observed: Array, expected: Floats) -> float:
    """The sum of observed log(observed / expected), for counts with equal totals."""
    excess = observed - expected
    seen = observed > 0
    # log1p keeps its digits only when its argument is not near -1, so divide by the smaller count.
    logs = np.log1p(abs(excess[seen]) / np.minimum(observed, expected)[seen])
    return float(observed[seen] @ np.copysign(logs, excess[seen]) - excess.sum())


def expected_counts(counts: Array) -> Floats:
    """The counts that independence predicts from a table's margins."""
    row_totals = counts.sum(axis=1)
    expected: Floats = row_totals[:, None] / row_totals.sum() * counts.sum(axis=0)
    return expected


def log_gamma_draws(shapes: Floats, draws: int, seed: "int | np.random.Generator | None") -> Floats:
    """Logs of gamma draws, shaped (draws, *shapes.shape), which tiny shapes cannot underflow."""
    generator, size = np.random.default_rng(seed), (draws, *shapes.shape)
    logs: Floats = np.log(generator.standard_gamma(shapes + 1, size))
    return logs - generator.standard_exponential(size) / shapes
