"""A normal approximation that shapes the samplers. The draws never depend on its being right."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from bayeszoo.engines.protocol import Engine
from bayeszoo.inference.sampling.thresholds import LIMITS
from bayeszoo.numerics.proposal import Proposal
from bayeszoo.support.arrays import Floats

_HARMLESS_CONDITION = 3.0
_STEEPEST = 1e3  # a whitened gradient beyond this is a wall, and says nothing of the curvature
_FITTED_DRAWS = 1000


@dataclass(frozen=True)
class Normal(Proposal):
    """An approximation to the posterior near one of its modes."""

    # The variance of the whitened gradient that a normal cannot explain, summed over dimensions.
    misfit: float = np.inf
    concave: bool = False  # as measured by probes.is_log_concave
    draws: Floats | None = None  # (chains, n, dim), if it was fitted to draws and not at a mode
    divergent: bool = False  # whether NUTS with this metric is likely to diverge

    @property
    def sds(self) -> Floats:
        """Each parameter's standard deviation."""
        return self.factor if self.factor.ndim == 1 else np.linalg.norm(self.factor, axis=1)

    @property
    def metric(self) -> Floats:
        """The covariance for NUTS, or its diagonal where the correlations would only cost time."""
        sds, size = self.sds, len(self.centre)
        if self.factor.ndim == 1:
            return sds**2
        covariance = self.factor @ self.factor.T
        if size <= LIMITS.small_size:
            return covariance
        # Stan factorises a dense metric at every transition.
        cost = (size / LIMITS.small_size) ** 2 if size > LIMITS.dense_size else 1
        spectrum = np.linalg.eigvalsh(covariance / np.outer(sds, sds))
        return sds**2 if spectrum[-1] < _HARMLESS_CONDITION * cost * spectrum[0] else covariance


def mode_shares(engine: Engine, normals: Sequence[Normal]) -> Floats:
    """Laplace's approximation to each one's share of the mass."""
    heights = engine.log_density(np.array([normal.centre for normal in normals]))
    return np.asarray(softmax(np.maximum(heights, -1e300) + [one.log_volume for one in normals]))


def widened(engine: Engine, normal: Normal, rng: np.random.Generator) -> Normal:
    """Match the average slope and curvature over the normal's spread, and measure the misfit.

    This moves a skewed posterior's approximation from the mode towards the mean. With many
    parameters that would cost too much, and only the misfit is measured.
    """
    dim = engine.dim
    if dim > LIMITS.cubic_size:
        noise = rng.standard_normal((32, dim))
        slopes = _whitened_slopes(engine, normal, noise)
        misfit = np.inf if slopes is None else float((slopes + noise).var(axis=0).sum())
        return replace(normal, misfit=misfit)
    for _ in range(4):
        noise = rng.standard_normal((16 + 3 * dim, dim))
        noise = noise @ np.linalg.inv(np.linalg.cholesky(noise.T @ noise / len(noise))).T
        noise = np.vstack([noise, -noise])
        if (slopes := _whitened_slopes(engine, normal, noise)) is None:
            return replace(normal, misfit=np.inf)
        drift, precision = slopes.mean(axis=0), -noise.T @ slopes / len(noise)
        misfit = float(np.square(slopes - drift + noise @ precision).sum(axis=1).mean())
        curvatures, axes = np.linalg.eigh((precision + precision.T) / 2)
        root = axes / np.sqrt(np.clip(curvatures, 0.5, 2))
        step = root @ (root.T @ drift)
        centre = normal.place(step / max(1, np.abs(step).max()))
        normal = replace(normal, centre=centre, factor=normal.factor @ root, misfit=misfit)
        if np.abs(step).max() < 0.25 and np.abs(np.log(np.abs(curvatures))).max() < 0.3:
            break
    return normal


def _whitened_slopes(engine: Engine, normal: Normal, standard: Floats) -> Floats | None:
    values, slopes = engine.gradient(normal.place(standard))
    if not (np.isfinite(values).all() and np.isfinite(slopes).all()):
        return None
    slopes = slopes * normal.factor if normal.factor.ndim == 1 else slopes @ normal.factor
    return slopes if np.abs(slopes).max() < _STEEPEST else None


def fitted(engine: Engine, draws: Floats) -> Normal:
    """The normal that best whitens both draws (chains, n, dim) and the gradients at them.

    Its covariance is the geometric mean of theirs and the gradients' inverse one (Seyboldt, Carlson
    and Carpenter's Fisher divergence), which needs far fewer draws than a sample covariance does.
    """
    points = draws.reshape(-1, engine.dim)
    points = points[:: -(-len(points) // _FITTED_DRAWS)]
    centre, slopes = points.mean(axis=0), np.nan_to_num(engine.gradient(points)[1])
    with np.errstate(all="ignore"):
        sds = np.sqrt(points.std(axis=0) / slopes.std(axis=0))
    usable = np.isfinite(sds) & (sds > 0)
    sds = np.where(usable, sds, np.maximum(points.std(axis=0), 1e-8))
    if engine.dim > LIMITS.dense_size or len(points) < 2 * engine.dim + 20 or not usable.all():
        return Normal(centre, sds, draws=draws)
    spread, steepness = (
        np.atleast_2d(np.cov(values.T)) + 1e-5 * np.eye(engine.dim)
        for values in (points / sds, slopes * sds)
    )
    root = np.linalg.cholesky(spread)
    products, axes = np.linalg.eigh(root.T @ steepness @ root)
    factor = sds[:, None] * (root @ axes) / np.maximum(products, 1e-12) ** 0.25
    return Normal(centre, factor, draws=draws)
