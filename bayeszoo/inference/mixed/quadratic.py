"""A quadratic in the latent vector that stands in for the log likelihood.

For a normal outcome it is exact. For the rest it only chooses coordinates and proposals, so its
errors cost time and never accuracy.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from bayeszoo.inference.mixed.hierarchy import Hierarchy
from bayeszoo.numerics.curvature import axis_scales
from bayeszoo.support.arrays import Floats

_PREDICTOR_STEP = 1e-6
_FIXED_STEP, _LONGER = 1e-4, 100  # in standard deviations; and a multiple of that
_LEAST_CURVATURE = 1e-7
_BATCH_VALUES = 500_000


@dataclass(frozen=True)
class Quadratic:
    """precision * (constant + linear'x - x'Hx / 2) + rest_linear'f - f'Rf / 2, for x = (u, f).

    u is the effects and f the fixed parameters. H is kept in three parts. The rest stands in for
    the prior of f, and for curvature that does not pass through the linear predictors.
    """

    within: Any  # H[u, u], dense or sparse
    across: Floats  # H[:, f]
    linear: Floats
    constant: float
    count: float  # of normal observations, whose densities' constants are not in `constant`
    rest: Floats  # R
    rest_linear: Floats

    def rest_at(self, fixed: Floats) -> Floats:
        return np.asarray(np.vecdot(self.rest_linear - fixed @ self.rest / 2, fixed))


def expand(model: Hierarchy, scales: Floats, latent: Floats) -> Quadratic:
    """The quadratic whose slope and curvature are the likelihood's, averaged over these states."""
    if model.normal:
        return Quadratic(*_sufficient_statistics(model), *_prior_quadratic(model, scales, latent))
    centre = latent.mean(axis=0)
    columns, rest = _fixed_columns(model, centre)
    slopes, curvature = _derivatives(model, latent)
    within, across = _cross_products(model, _mapped(curvature, lambda w: np.maximum(w, 0)), columns)
    effects, fixed = np.split(centre, [model.effects])
    linear = across @ fixed + np.concatenate(
        [slopes[len(fixed) :] @ model.design, slopes[: len(fixed)]]
    )
    linear += np.concatenate([within @ effects, effects @ across[: model.effects]])
    return Quadratic(within, across, linear, 0.0, 0.0, rest, rest @ fixed)


def _sufficient_statistics(model: Hierarchy) -> tuple[Any, Floats, Floats, float, float]:
    rows = model.problem.rows
    columns = rows["X"] @ model.problem.constants["basis"]
    residuals = model.residuals
    weighted = rows["weight"] * residuals
    linear = np.concatenate([weighted @ model.design, weighted @ columns])
    within, across = _cross_products(model, rows["weight"][:, None, None] * 1.0, columns.T)
    return within, across, linear, float(weighted @ residuals / -2), float(rows["weight"].sum())


def _prior_quadratic(model: Hierarchy, scales: Floats, latent: Floats) -> tuple[Floats, Floats]:
    fixed = latent[:, model.effects :]
    centre, usual = fixed.mean(axis=0), np.median(scales, axis=0)
    steps = fixed.std(axis=0) + 1e-4 * (np.abs(model.origin + centre) + 1e-4)
    ends = np.array([centre - steps, centre + steps])
    # The priors are independent, so every parameter can take its step at once.
    below, above = model.prior_slopes(np.array([usual, usual]), ends)
    curvature = np.maximum((below - above) / (2 * steps), 0)
    return np.diag(curvature), (below + above) / 2 + curvature * centre


def _cross_products(model: Hierarchy, curvature: Floats, columns: Floats) -> tuple[Any, Floats]:
    """The parts of A'WA, where A is the effects' design beside the fixed parameters' columns."""
    size, count, _ = curvature.shape
    design = model.design
    if isinstance(design, np.ndarray):
        by_predictor = design.reshape(count, size, -1)
        weighted = np.einsum("nde,enu->dnu", curvature, by_predictor).reshape(design.shape)
    else:
        diagonals = [[sparse.diags_array(w) for w in row] for row in curvature.transpose(1, 2, 0)]
        weighted = sparse.block_array(diagonals, format="csr") @ design
    pulled = np.einsum("nde,ken->dnk", curvature, columns.reshape(-1, count, size))
    pulled = pulled.reshape(count * size, len(columns))
    within = design.T @ weighted
    within = within if isinstance(within, np.ndarray) else within.tocsr()
    return within, np.vstack([design.T @ pulled, columns @ pulled])


def _derivatives(model: Hierarchy, latent: Floats) -> tuple[Floats, Floats]:
    """The row program's mean gradient, and each row's mean curvature (N, D, D)."""
    size, fixed = model.problem.size, len(model.origin)
    count, step = model.design.shape[0] // size, _PREDICTOR_STEP * model.unit
    total, curvature = np.zeros(fixed + count * size), np.zeros((size, count, count))
    batches = min(len(latent), -(-len(latent) * len(total) // _BATCH_VALUES))
    for part in np.array_split(latent, batches):
        points = model.row_points(part)
        slopes = model.rows.gradient(points)[1]
        total += slopes.sum(axis=0)
        for predictor in range(count):
            moved = points.copy()
            moved[:, fixed + predictor * size :][:, :size] += step
            change = (slopes - model.rows.gradient(moved)[1])[:, fixed:].sum(axis=0)
            curvature[:, :, predictor] += change.reshape(count, size).T / step
    return total / len(latent), curvature / len(latent)


def _fixed_columns(model: Hierarchy, centre: Floats) -> tuple[Floats, Floats]:
    """How far each fixed parameter moves the predictors (K, D * N), and the curvature left over.

    Reading this from the rows' scores covers bounded and monotonic coefficients, and cutpoints.
    """
    size, count = model.problem.size, len(model.origin)
    point = model.row_points(centre[None])
    slope = model.rows.gradient(point)[1][0]
    steps = _FIXED_STEP * axis_scales(model.rows.gradient, point[0], slope, count)
    moved = np.repeat(point, count, axis=0)
    moved[np.arange(count), np.arange(count)] += steps
    pulls = (slope - model.rows.gradient(moved)[1])[:, count:] / steps[:, None]
    floor = _LEAST_CURVATURE / model.unit**2
    inverse = _mapped(_derivatives(model, centre[None])[1], lambda w: w / (w * w + floor**2))
    columns = np.einsum("nde,ken->kdn", inverse, pulls.reshape(count, inverse.shape[1], size))
    # Step each parameter while the offsets undo it. Subtracting curvatures would lose every digit.
    directions = np.hstack([np.eye(count), -columns.reshape(pulls.shape)]) * (
        _LONGER * steps[:, None]
    )
    rest = (slope - model.rows.gradient(point + directions)[1]) @ directions.T
    rest = _mapped(rest[None], lambda w: np.maximum(w, 0))[0] / np.outer(steps, steps) / _LONGER**2
    return columns.reshape(pulls.shape), rest


def _mapped(matrices: Floats, change: Callable[[Floats], Floats]) -> Floats:
    """Nearly symmetric matrices, with a function applied to their eigenvalues."""
    matrices = np.nan_to_num(matrices, posinf=0, neginf=0)
    if matrices.shape[-1] <= 1:
        return change(matrices)
    values, axes = np.linalg.eigh((matrices + matrices.mT) / 2)
    return np.asarray(axes * change(values)[:, None] @ axes.mT)
