"""Multivariate Student-t and normal proposals, with pseudo-random and quasi-random draws."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betaincinv, gammaincinv, ndtri

from bayeszoo.numerics.sobol import sobol
from bayeszoo.support.arrays import Floats

REPLICATES = 16


@dataclass(frozen=True)
class Proposal:
    """centre + factor @ z, for a spherical Student-t z; `df` = inf makes it normal.

    `factor` is any invertible (d, d) matrix. The scale matrix is factor @ factor.T.
    A (d,) vector stands for a diagonal matrix.
    """

    centre: Floats
    factor: Floats
    df: float = math.inf

    @cached_property
    def log_volume(self) -> float:
        """log |det factor|."""
        if self.factor.ndim == 1:
            return float(np.log(np.abs(self.factor)).sum())
        return float(np.linalg.slogdet(self.factor)[1])

    @cached_property
    def _inverse(self) -> Floats:
        return 1 / self.factor if self.factor.ndim == 1 else np.linalg.inv(self.factor)

    def standardise(self, points: Floats) -> Floats:
        """The z of each point (..., d)."""
        return _times(self._inverse, points - self.centre)

    def place(self, standard: Floats) -> Floats:
        """The point of each z (..., d)."""
        return self.centre + _times(self.factor, standard)

    def log_density(self, points: Floats) -> Floats:
        """The normalised log density of points (..., d)."""
        return self.log_density_at(self.standardise(points))

    def log_density_at(self, standard: Floats) -> Floats:
        """`log_density(place(standard))`, without the matrix products."""
        size, squared = len(self.centre), np.vecdot(standard, standard)
        if math.isinf(self.df):
            return np.asarray(-(squared + size * math.log(2 * math.pi)) / 2 - self.log_volume)
        power = (self.df + size) / 2
        constant = math.lgamma(power) - math.lgamma(self.df / 2) - self.log_volume
        constant -= size / 2 * math.log(self.df * math.pi)
        return np.asarray(constant - power * np.log1p(squared / self.df))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Independent points, shaped (count, d)."""
        return self.place(self.standard(count, rng))

    def standard(self, count: int, rng: np.random.Generator) -> Floats:
        """The z behind `draw`."""
        standard = rng.standard_normal((count, len(self.centre)))
        if math.isfinite(self.df):
            standard *= np.sqrt(self.df / rng.chisquare(self.df, (count, 1)))
        return standard

    def draw_quasi(
        self, count: int, rng: np.random.Generator, replicates: int = REPLICATES
    ) -> Floats:
        """Evenly spread points, shaped (replicates, count, d). Make `count` a power of two.

        Points of one replicate are dependent, so errors come from comparing the replicates.
        """
        return self.place(self.standard_quasi(count, rng, replicates))

    def standard_quasi(
        self, count: int, rng: np.random.Generator, replicates: int = REPLICATES, skip: int = 0
    ) -> Floats:
        """The z behind `draw_quasi`. See `sobol` for `skip`."""
        size = len(self.centre)
        uniform = sobol(replicates, count, size + 1, rng, skip)
        # Importance weights vary most with the radius, so it gets a coordinate of its own.
        if math.isinf(self.df):
            squared = 2 * gammaincinv(size / 2, uniform[..., 0])
        else:
            squared = self.df * (1 / betaincinv(self.df / 2, size / 2, uniform[..., 0]) - 1)
        direction = ndtri(uniform[..., 1:])
        return np.asarray(direction * np.sqrt(squared / np.vecdot(direction, direction))[..., None])


def _times(matrix: Floats, points: Floats) -> Floats:
    if matrix.ndim == 1:
        return points * matrix
    return (points.reshape(-1, len(matrix)) @ matrix.T).reshape(points.shape)
