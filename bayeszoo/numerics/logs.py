"""Sums of numbers held as logarithms, without the overhead of SciPy's general routine."""

import math

import numpy as np

from bayeszoo.support.arrays import Floats


def log_sum_exp(values: Floats) -> float:
    """log(sum(exp(values))) over every element."""
    top = float(values.max())
    return top + math.log(np.exp(values - top).sum()) if math.isfinite(top) else top


def log_mean_exp(values: Floats) -> float:
    """log(mean(exp(values))) over every element."""
    return log_sum_exp(values) - math.log(values.size)
