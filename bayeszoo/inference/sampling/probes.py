"""Measuring a posterior far from its mode, where an independence sampler's weights cannot see."""

import math

import numpy as np
from scipy.special import exprel

from bayeszoo.engines.protocol import Engine
from bayeszoo.inference.sampling.approximation import Normal
from bayeszoo.inference.sampling.thresholds import LIMITS
from bayeszoo.numerics.ascent import ascend
from bayeszoo.numerics.curvature import Mode
from bayeszoo.support.arrays import Array, Floats

# Distances are in standard deviations.
_HESSIANS_AT = np.array([5.0, 25, 3, 10, 100])
_RAY_AT = np.array([-16.0, -9, -6, -4, -2, 2, 4, 6, 9, 16])
_HESSIAN_BUDGET = 64  # gradients
_DIFFERENCE = 1e-4
_OVERFLOW_BEYOND = 25  # further points may overflow, and are then passed over
_ROUNDING = 1e-4  # as a share of the largest curvature
_LEAST_REACH = 4.5
_BEYOND_REACH = np.array([1, 1.25, 1.6, 2, 3, 5, 10])  # in multiples of the proposals' reach
# A tail whose marginal density is below these, at once and at twice the reach, is not followed.
_LIGHT_TAIL = np.log([[1e-4], [1e-8]])
# A concave tail shows in the weights, so there the probe need only catch a plateau.
_LIGHT_CONCAVE_TAIL = np.log([[np.inf], [1e-5]])
_PROFILE_STEPS, _FIRST_STAGE, _DEAD_TAIL = 10, 5, -25
_COVERED_AT = np.geomspace(2, 256, 9)
_COVER_WIDTH, _LEAST_COVERED_MASS = 1.2, 2e-5
_MOST_COVERED_SIDES, _MOST_COVERS = 30, 40
_LOG_NORMAL_CONSTANT = math.log(2 * math.pi) / 2


def is_log_concave(engine: Engine, mode: Mode, rng: np.random.Generator) -> bool:
    """Whether the log density is concave along rays, and at points from near the mode to far off.

    A log-concave posterior has one mode, and tails that fall at least exponentially.
    """
    dim = engine.dim
    if dim <= LIMITS.cubic_size and not _is_concave_along_rays(engine, mode):
        return False
    # Few parameters leave room for many Hessians, and need them, as each sees few directions.
    count = 2 if dim > LIMITS.cubic_size else max(len(_HESSIANS_AT), _HESSIAN_BUDGET // (dim + 1))
    distances = np.resize(_HESSIANS_AT, count)
    centres = distances[:, None] * rng.standard_normal((count, dim))
    standard = centres[:, None] + _DIFFERENCE * np.eye(dim + 1, dim)
    values, slopes = engine.gradient(mode.point + standard.reshape(-1, dim) @ mode.factor.T)
    with np.errstate(all="ignore"):
        slopes = (slopes @ mode.factor).reshape(standard.shape)
        precisions = (slopes[:, -1:] - slopes[:, :-1]) / _DIFFERENCE
    finite = np.isfinite(values).reshape(-1, dim + 1).all(1) & np.isfinite(precisions).all((1, 2))
    if not np.all(finite | (distances > _OVERFLOW_BEYOND)):
        return False
    curvatures = np.linalg.eigvalsh(precisions[finite] + precisions[finite].mT)
    return bool((curvatures[:, 0] > -_ROUNDING * (curvatures[:, -1] + 0.1)).all())


def _is_concave_along_rays(engine: Engine, mode: Mode) -> bool:
    """The shoulder of a plateau is narrow, and is met most surely by moving one parameter."""
    covariance = mode.factor @ mode.factor.T
    sds = np.sqrt(np.diag(covariance))
    points = mode.point + _RAY_AT[:, None, None] * covariance / sds[:, None]
    values = engine.log_density(points.reshape(-1, engine.dim)).reshape(len(_RAY_AT), -1)
    with np.errstate(invalid="ignore"):
        return not (
            np.diff(np.diff(values, axis=0) / np.diff(_RAY_AT)[:, None], axis=0) > 1e-3
        ).any()


def is_near_normal(engine: Engine, normal: Normal) -> bool:
    """Whether the misfit is small, and no wall stands within the reach of the proposals."""
    if not normal.misfit < LIMITS.near_normal_misfit:
        return False
    # A plane that cuts the ball of that reach also cuts off one of these corners.
    radius = _LEAST_REACH * math.sqrt(engine.dim)
    corners = radius * np.vstack([np.zeros(engine.dim), np.eye(engine.dim), -np.eye(engine.dim)])
    values = engine.log_density(normal.place(corners))
    return bool(values[0] - values.min() < 2 * radius**2)


def reaches_tails(engine: Engine, normal: Normal, proposals: Floats) -> bool:
    """Whether next to no mass lies beyond the proposals, on either side of any parameter."""
    extremes = np.r_[proposals.max(axis=0) - normal.centre, normal.centre - proposals.min(axis=0)]
    reach = np.maximum(extremes / np.tile(normal.sds, 2), _LEAST_REACH)
    units, heavy = _heavy_sides(engine, normal, reach)
    if not heavy.any():
        return True
    distances = reach[heavy, None] * _BEYOND_REACH
    masses = _profile(engine, normal, units[heavy], distances)[1]
    return bool(
        masses.sum(axis=1).max() < LIMITS.unreached_mass
        and np.vecdot(masses, distances[:, :-1] ** 2).max() < LIMITS.unreached_variance
    )


def tail_covers(engine: Engine, normal: Normal) -> list[tuple[float, Normal]]:
    """Further proposals laid along the heavy tails, each with the share of mass that it covers."""
    units, heavy = _heavy_sides(engine, normal, np.full(2 * engine.dim, _LEAST_REACH))
    if not 0 < heavy.sum() <= _MOST_COVERED_SIDES:
        return []
    points, masses = _profile(engine, normal, units[heavy], np.tile(_COVERED_AT, (heavy.sum(), 1)))
    covers = []
    for side, step in np.argwhere(masses > _LEAST_COVERED_MASS):
        near, far = points[side, step : step + 2]
        # The mode's shape, stretched along this part of the ridge.
        shape = np.column_stack([_COVER_WIDTH * normal.factor, (far - near) / 2])
        factor = np.linalg.qr(shape.T).R.T
        covers.append((float(masses[side, step]), Normal((2 * near + far) / 3, factor)))
    return sorted(covers, key=lambda cover: -cover[0])[:_MOST_COVERS]


def _heavy_sides(engine: Engine, normal: Normal, reach: Floats) -> tuple[Floats, Array]:
    """Each parameter's two directions, whitened, and which may hold mass past `reach`."""
    units = np.vstack([normal.factor, -normal.factor]) / np.tile(normal.sds, 2)[:, None]
    rays = reach[:, None] * units
    values, slopes = engine.gradient(normal.place(np.vstack([0 * rays[0], rays, 2 * rays])))
    with np.errstate(all="ignore"):
        slopes = (slopes[1:] @ normal.factor).reshape(2, *units.shape)
        # One Newton step across the ray would gain this much.
        gains = (np.vecdot(slopes, slopes) - np.vecdot(slopes, units) ** 2) / 2
        heights = values[1:].reshape(2, -1) + gains - values[0] - _LOG_NORMAL_CONSTANT
    light = _LIGHT_CONCAVE_TAIL if normal.concave else _LIGHT_TAIL
    return units, np.asarray((heights > light).any(axis=0))


def _profile(
    engine: Engine, normal: Normal, units: Floats, distances: Floats
) -> tuple[Floats, Floats]:
    """The highest point at each distance along each direction, and the masses between them.

    The profile stands for the marginal density. It follows a ridge wherever that curves.
    """
    top = engine.log_density(normal.centre[None])[0] + _LOG_NORMAL_CONSTANT
    points = normal.place(distances[..., None] * units[:, None])
    heights = np.full(distances.shape, -700.0)
    wanted = np.broadcast_to(np.arange(distances.shape[1]) < _FIRST_STAGE, distances.shape)
    while wanted.any():
        held = units[np.nonzero(wanted)[0]]
        points[wanted], values = ascend(
            engine.gradient, points[wanted], normal.factor, _PROFILE_STEPS, held=held
        )
        heights[wanted] = np.clip(values - top, -700, 50)
        # Only a tail that has not died out is followed to the furthest points.
        wanted = wanted[:, :1] & ~wanted & (heights[:, _FIRST_STAGE - 1, None] > _DEAD_TAIL)
    # The density is integrated as if exponential between the points.
    higher = np.maximum(heights[:, :-1], heights[:, 1:])
    masses = np.exp(higher) * exprel(-np.abs(np.diff(heights))) * np.diff(distances)
    return points, masses
