"""Spherical Student-t distributions along axis 1, whose heavy tails make safe proposals."""

import math

import numpy as np

from bayeszoo.support.arrays import Floats


def df_for(size: int) -> float:
    """Tails as heavy as a proposal can afford for so many nearly normal values."""
    return 8.0 + 4 * size


def student_step(standard: Floats, size: float, df: float, rng: np.random.Generator) -> Floats:
    """A move that is reversible for the distribution. A size of one gives a fresh draw.

    Given its mixing variance the t is normal, and takes a Crank-Nicolson step.
    """
    noise, shape = rng.standard_normal(standard.shape), (len(standard), 1, *standard.shape[2:])
    if size >= 1:
        noise *= np.sqrt(df / 2 / rng.standard_gamma(df / 2, shape))
        return noise
    variance = (df + squares(standard)[:, None]) / 2
    variance /= rng.standard_gamma((df + standard.shape[1]) / 2, shape)
    return np.asarray(math.sqrt(1 - size**2) * standard + size * np.sqrt(variance) * noise)


def student_log_density(standard: Floats, df: float) -> Floats:
    size = standard.shape[1]
    if math.isinf(df):
        return np.asarray((squares(standard) + size * math.log(2 * math.pi)) / -2)
    power = (df + size) / 2
    constant = math.lgamma(power) - math.lgamma(df / 2) - size / 2 * math.log(df * math.pi)
    return np.asarray(constant - power * np.log(1 + squares(standard) / df))


def squares(values: Floats) -> Floats:
    """Sums of squares along axis 1."""
    return np.asarray(np.einsum("nw...,nw...->n...", values, values))
