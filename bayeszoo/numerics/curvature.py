"""The mode of a log density and its curvature there, from gradients alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeszoo.support.arrays import Floats, Gradient

_DIFFERENCE = 1e-3  # in standard deviations
_STEP_FRACTIONS = (np.array([1.0]), 0.5 ** np.arange(1, 5), 0.25 ** np.arange(3, 15))


@dataclass(frozen=True)
class Mode:
    """A mode. The normal approximation there has covariance `factor @ factor.T`."""

    point: Floats
    log_density: float
    factor: Floats
    converged: bool

    @cached_property
    def inverse(self) -> Floats:
        """The inverse of `factor`, which whitens a step from the mode."""
        return np.linalg.inv(self.factor)

    @cached_property
    def log_mass(self) -> float:
        """The log of the approximating normal's integral."""
        volume = np.linalg.slogdet(self.factor)[1] + len(self.point) / 2 * np.log(2 * np.pi)
        return self.log_density + float(volume)


def find_mode(
    gradient: Gradient, start: Floats, factor: Floats | None = None, steps: int = 100
) -> Mode:
    """Optimise by Newton steps.

    Each Hessian is differenced along the axes that the last one whitened, so badly scaled and
    correlated parameters cost no accuracy.

    Parameters
    ----------
    gradient
        Maps points (n, d) to their log densities (n,) and gradients (n, d).
    start
        Where to begin, shaped (d,).
    factor
        A first guess at those axes, shaped (d, d).
    steps
        The most Hessians to take.

    Returns
    -------
    Mode
        Where the steps ended, and whether that is a mode.
    """
    point = np.asarray(start, dtype=float)
    (value,), (slope,) = gradient(point[None])
    if not np.isfinite(value) or len(point) == 0:
        return Mode(point, float(value), np.eye(len(point)), bool(np.isfinite(value)))
    if factor is None:
        factor = np.diag(axis_scales(gradient, point, slope))
    for _ in range(steps):
        shifted = gradient(point + _DIFFERENCE * factor.T)[1]
        precision = (slope - shifted) @ factor / _DIFFERENCE
        if not np.isfinite(precision).all():
            break
        curvatures, axes = np.linalg.eigh((precision + precision.T) / 2)
        # Taking sizes turns a saddle into a direction of ascent.
        factor = factor @ axes / np.sqrt(np.maximum(np.abs(curvatures), 1e-4))
        whitened = slope @ factor
        settled = bool(curvatures.min() > 0.5 and curvatures.max() < 2)
        if settled and whitened @ whitened < 1e-9:
            return Mode(point, float(value), factor, True)
        better = _line_search(gradient, point, value, factor @ whitened)
        if better is not None:
            point, value, slope = better
        elif settled or curvatures.min() <= 0:
            return Mode(point, float(value), factor, settled and bool(whitened @ whitened < 1e-3))
        if np.abs(factor).max() > 1e30:
            break
    return Mode(point, float(value), factor, False)


def axis_scales(
    gradient: Gradient, point: Floats, slope: Floats, count: int | None = None
) -> Floats:
    """For the first `count` coordinates, the standard deviation that its curvature implies."""
    unsure = np.arange(len(point))[:count]
    scales = np.ones(len(unsure))
    for _ in range(12):
        moved = np.tile(point, (len(unsure), 1))
        moved[np.arange(len(unsure)), unsure] += _DIFFERENCE * scales[unsure]
        values, slopes = gradient(moved)
        with np.errstate(over="ignore", invalid="ignore"):
            change = np.abs(slopes[np.arange(len(unsure)), unsure] - slope[unsure])
            curvature = change * scales[unsure] / _DIFFERENCE
        curvature = np.where(np.isfinite(values) & np.isfinite(curvature), curvature, np.inf)
        scales[unsure] /= np.sqrt(np.clip(curvature, 1e-2, 1e6))
        unsure = unsure[curvature > 1e4]
        if len(unsure) == 0:
            break
    return scales


def _line_search(
    gradient: Gradient, point: Floats, value: float, step: Floats
) -> tuple[Floats, float, Floats] | None:
    for fractions in _STEP_FRACTIONS:
        trials = point + fractions[:, None] * step
        values, slopes = gradient(trials)
        values = np.where(np.isfinite(slopes).all(axis=1), values, -np.inf)
        best = int(values.argmax())
        if values[best] > value:
            return trials[best], float(values[best]), slopes[best]
    return None


def optimise_roughly(gradient: Gradient, start: Floats, scales: Floats) -> Floats:
    """A point near the mode by L-BFGS, for more dimensions than a Hessian can serve."""
    from scipy.optimize import minimize

    def objective(scaled: Floats) -> tuple[float, Floats]:
        (value,), (slope,) = gradient((start + scales * scaled)[None])
        return (-float(value), -slope * scales) if np.isfinite(value) else (1e300, scaled)

    limits = {"maxiter": 300, "gtol": 1e-2, "ftol": 1e-10}
    found = minimize(objective, np.zeros(len(start)), jac=True, method="L-BFGS-B", options=limits)  # type: ignore[call-overload]
    return np.asarray(start + scales * found.x)
