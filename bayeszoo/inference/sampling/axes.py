"""A proposal for many parameters, matched to the posterior along axes that are nearly independent.

A factor with hundreds of levels has such axes, one for each level. They diagonalise the Hessian
everywhere, so they are the eigenvectors of a Hessian taken away from the mode, once whitened there.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from bayeszoo.engines.protocol import Engine
from bayeszoo.numerics.proposal import Proposal
from bayeszoo.support.arrays import Floats

_SHIFT, _DIFFERENCE = 0.3, 1e-4  # in standard deviations
# The profile along an axis is measured where a normal would have fallen as far as at these scores.
_NODES = np.array([-4.0, -2.6, -1.3, 1.3, 2.6, 4.0])
_MOST_PASSES, _DRIFT_PAIRS = 6, 32
_KNOTS = np.linspace(-4, 4, 129)
_GRID = np.linspace(-6, 6, 601)


@dataclass(frozen=True)
class AxisMap:
    """Piecewise linear maps from normal scores to each axis's quantiles."""

    axes: Floats  # (dim, dim), orthogonal, an axis in each column
    quantiles: Floats  # (dim, knots)

    def apply(self, standard: Floats) -> tuple[Floats, Floats]:
        """Where each point (n, dim) goes, and the log of the map's Jacobian there."""
        width, rows = _KNOTS[1] - _KNOTS[0], np.arange(len(self.axes))
        piece = np.clip((standard - _KNOTS[0]) / width, 0, len(_KNOTS) - 2).astype(int)
        slopes = (np.diff(self.quantiles) / width)[rows, piece]
        along = self.quantiles[rows, piece] + slopes * (standard - _KNOTS[piece])
        return along @ self.axes.T, np.log(slopes).sum(axis=1)


def axis_map_of(engine: Engine, mode: Proposal, rng: np.random.Generator) -> AxisMap | None:
    """The map for a posterior with this mode and curvature, or None if a profile does not fall."""
    dim = engine.dim
    around = _SHIFT * rng.standard_normal(dim) + _DIFFERENCE * np.eye(dim + 1, dim)
    slopes = engine.gradient(mode.place(around))[1] @ mode.factor
    if not np.isfinite(slopes).all():
        return None
    change = slopes[:-1] - slopes[-1]
    axes = np.linalg.eigh(change + change.T)[1]
    top = engine.log_density(mode.centre[None])[0]
    distances, roots = np.tile(_NODES, (dim, 1)), np.empty((dim, len(_NODES)))
    pending = np.ones(distances.shape, bool)
    for _ in range(_MOST_PASSES):
        axis, node = np.nonzero(pending)
        values = engine.log_density(mode.place(distances[axis, node, None] * axes.T[axis]))
        roots[pending] = np.sign(_NODES[node]) * np.sqrt(2 * np.clip(top - values, 1e-6, 1e6))
        measured, pending = distances.copy(), np.abs(roots - _NODES) > 0.6
        if not pending.any():
            break
        distances = np.where(pending, _towards_nodes(measured, roots), distances)
    quantiles = np.array([_quantiles(*pair) for pair in zip(measured, roots, strict=True)])
    if not (np.diff(quantiles) > 0).all():
        return None
    # A shared scale has its mass away from the joint mode, which shows in the mean gradient.
    noise = rng.standard_normal((_DRIFT_PAIRS, dim))
    points = mode.place(AxisMap(axes, quantiles).apply(np.vstack([noise, -noise]))[0])
    slopes = (engine.gradient(points)[1] @ mode.factor @ axes).reshape(2, -1, dim).mean(axis=0)
    drift = slopes.mean(axis=0)
    if drift @ drift > 4 * slopes.var(axis=0).sum() / _DRIFT_PAIRS:
        quantiles += drift[:, None]
    return AxisMap(axes, quantiles)


def _towards_nodes(distances: Floats, roots: Floats) -> Floats:
    """Better distances, by interpolating between the measured ones on a log scale."""
    better = np.empty_like(distances)
    for axis, side in np.ndindex(len(distances), 2):
        half = slice(3 * side, 3 * side + 3)
        wanted, fallen = np.log(np.abs(_NODES[half])), np.sort(np.log(np.abs(roots[axis, half])))
        near = np.interp(wanted, fallen, np.sort(np.log(np.abs(distances[axis, half]))))
        beyond = np.clip(wanted - np.clip(wanted, fallen[0], fallen[-1]), -0.7, 1.5)
        better[axis, half] = np.sign(_NODES[half]) * np.exp(near + beyond)
    return better


def _quantiles(distances: Floats, roots: Floats) -> Floats:
    """Quantiles at the knots, given the signed root deviance `roots` at `distances`."""
    from scipy.interpolate import CubicSpline, PchipInterpolator

    roots, distances = np.unique(np.r_[roots, 0]), np.unique(np.r_[distances, 0])
    if len(roots) != len(distances):
        return np.zeros(len(_KNOTS))
    inside = np.clip(_GRID, roots[0], roots[-1])
    for interpolator in CubicSpline, PchipInterpolator:
        curve = interpolator(roots, distances)
        if (curve(inside, 1) > 0).all():
            break
    ends = (np.diff(distances) / np.diff(roots))[np.where(_GRID < 0, 0, -1)]
    along = curve(inside) + ends * (_GRID - inside)
    masses = np.exp(-np.square(_GRID[1:] + _GRID[:-1]) / 8) * np.diff(along)
    scores = ndtri(np.clip(masses.cumsum()[:-1] / masses.sum(), 1e-15, 1 - 1e-15))
    return np.interp(_KNOTS, scores, along[1:-1])
