"""A normal approximation that shapes the samplers. The draws never depend on its being right."""

from dataclasses import dataclass

import numpy as np

from bayeszoo.engines.protocol import Engine
from bayeszoo.numerics.curvature import Mode, axis_scales, find_mode, optimise_roughly
from bayeszoo.support.arrays import Floats

# Stan factorises a dense metric at every transition, which soon costs more than it saves.
MOST_DENSE = 150
_MOST_ENTANGLED = 1000
_CHEAP_DENSE, _HARMLESS_CONDITION = 50, 3.0
_RESTARTS = 12
_FEW_PARAMETERS = 50
_NEGLIGIBLE_LOG_MASS = 9.0


@dataclass(frozen=True)
class Normal:
    centre: Floats
    factor: Floats  # (dim, dim), or standard deviations (dim,)
    # The variance of the whitened gradient that a normal cannot explain, summed over dimensions.
    misfit: float = 0.0

    @property
    def covariance(self) -> Floats:
        return self.factor @ self.factor.T if self.factor.ndim == 2 else self.factor**2

    @property
    def metric(self) -> Floats:
        """The covariance for NUTS, or its diagonal where many weak correlations only cost time."""
        covariance = self.covariance
        if covariance.ndim == 1 or len(covariance) <= _CHEAP_DENSE:
            return covariance
        variances = np.diag(covariance)
        spectrum = np.linalg.eigvalsh(covariance / np.sqrt(np.outer(variances, variances)))
        return variances if spectrum[-1] < _HARMLESS_CONDITION * spectrum[0] else covariance

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal((count, len(self.centre)))
        return self.centre + (
            noise @ self.factor.T if self.factor.ndim == 2 else noise * self.factor
        )


def at_mode(engine: Engine, start: Floats, entangled: bool = False) -> Normal | None:
    """The curvature at the mode, or None if there is no mode to be found."""
    if engine.dim <= (_MOST_ENTANGLED if entangled else MOST_DENSE):
        peak = find_mode(engine.gradient, start)
        return Normal(peak.point, peak.factor) if peak.converged else None
    (value,), (slope,) = engine.gradient(start[None])
    if not np.isfinite(value):
        return None
    scales = axis_scales(engine.gradient, start, slope)
    centre = optimise_roughly(engine.gradient, start, scales)
    return Normal(centre, axis_scales(engine.gradient, centre, engine.gradient(centre[None])[1][0]))


def widened(engine: Engine, normal: Normal, rng: np.random.Generator) -> Normal:
    """Match the average slope and curvature over the normal's spread rather than at its centre.

    This moves a skewed posterior's approximation from the mode towards the mean.
    """
    if normal.factor.ndim == 1:
        return normal
    for _ in range(4):
        noise = rng.standard_normal((20 + 5 * engine.dim, engine.dim))
        noise = noise @ np.linalg.inv(np.linalg.cholesky(noise.T @ noise / len(noise))).T
        noise = np.vstack([noise, -noise])
        values, slopes = engine.gradient(normal.centre + noise @ normal.factor.T)
        slopes = slopes @ normal.factor
        if not (np.isfinite(values).all() and np.abs(slopes).max() < 1e3):
            return Normal(normal.centre, normal.factor, np.inf)
        drift, bend = slopes.mean(axis=0), -noise.T @ slopes / len(noise)
        misfit = float(np.square(slopes - drift + noise @ bend).sum(axis=1).mean())
        curvatures, axes = np.linalg.eigh((bend + bend.T) / 2)
        root = axes / np.sqrt(np.clip(curvatures, 0.5, 2))
        step = root @ (root.T @ drift)
        centre = normal.centre + normal.factor @ (step / max(1, np.abs(step).max()))
        normal = Normal(centre, normal.factor @ root, misfit)
        if np.abs(step).max() < 0.25 and np.abs(np.log(np.abs(curvatures))).max() < 0.3:
            break
    return normal


def scattered_searches(engine: Engine, start: Floats, rng: np.random.Generator) -> list[Mode]:
    """Where climbs from `start` and from points around it end."""
    first = find_mode(engine.gradient, start)
    scatter = np.geomspace(1, 8, _RESTARTS)[:, None] * rng.uniform(-1, 1, (_RESTARTS, engine.dim))
    starts = start + scatter
    if first.converged:
        # Other modes may lie far off on the parameters' own scale, or on the first mode's.
        starts[::3] = first.point + 10 * scatter[::3] @ first.factor.T
    climbed = [first]
    for other in starts[: _RESTARTS if engine.dim <= _FEW_PARAMETERS else _RESTARTS // 4]:
        # A funnel has no mode, and every climb into it runs to the end.
        if len(climbed) >= 4 and not any(peak.converged for peak in climbed):
            break
        climbed.append(find_mode(engine.gradient, other))
    return climbed


def heaviest_modes(climbed: list[Mode]) -> list[Mode]:
    """The distinct modes that hold real mass, heaviest first."""
    peaks: list[Mode] = []
    for peak in sorted((p for p in climbed if p.converged), key=lambda p: -p.log_mass):
        if peaks and peak.log_mass < peaks[0].log_mass - _NEGLIGIBLE_LOG_MASS:
            break
        gaps = (np.linalg.solve(other.factor, peak.point - other.point) for other in peaks)
        if all(gap @ gap > 1 for gap in gaps):
            peaks.append(peak)
    return peaks
