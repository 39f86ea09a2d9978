"""L-BFGS from many starts at once, so that each step is one batch of gradients."""

import time
from collections.abc import Callable

import numpy as np

from bayeszoo.support.arrays import Array, Floats, Gradient

_MEMORY = 8
_FIRST_RADIUS = 10.0
# An ODE solver can take minutes where it is stiff, so a step this slow, in seconds and in multiples
# of the first, is the last.
_SLOW_SECONDS, _SLOWDOWN = 0.3, 50
_SMALLEST_GAIN, _SMALLEST_RADIUS = 1e-5, 1e-7


def ascend(
    gradient: Gradient,
    starts: Floats,
    factor: Floats,
    steps: int,
    *,
    arrived: Callable[[Floats, Floats], Array] | None = None,
    held: Floats | None = None,
    stride: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Maximise a log density from each start, with one gradient a step and a trust radius.

    Parameters
    ----------
    gradient
        Maps points (n, d) to their log densities and gradients.
    starts
        Shaped (n, d).
    factor
        A guess at a square root of the covariance (d, d), or standard deviations (d,).
    steps
        The most gradients to take from any start.
    arrived
        Says, from points and their log densities, which need go no further.
    held
        For each start, a unit vector in the coordinates that `factor` whitens, along which it may
        not move.
    stride
        The most that each coordinate may move in a step, or a quarter of its size if that is more.

    Returns
    -------
    tuple of arrays
        Where each ended, and the log density there.
    """
    scale = np.multiply if factor.ndim == 1 else np.matmul

    def evaluate(at: Floats, which: Array) -> tuple[Floats, Floats]:
        found, slopes = gradient(at)
        slopes = scale(slopes, factor)
        if held is not None:
            slopes -= np.vecdot(slopes, held[which])[:, None] * held[which]
        usable = np.isfinite(np.vecdot(slopes, slopes))
        return np.where(usable, found, -np.inf), np.where(usable[:, None], slopes, 0)

    points, count = np.array(starts, float), len(starts)
    radius, boost, variance = np.full(count, _FIRST_RADIUS), np.ones(count), np.ones(count)
    history: list[tuple[Floats, Floats, Floats]] = []
    with np.errstate(all="ignore"):
        began = time.process_time()
        values, slopes = evaluate(points, np.arange(count))
        patience = max(_SLOW_SECONDS, _SLOWDOWN * (time.process_time() - began))
        active = np.isfinite(values)
        for _ in range(steps):
            step = _direction(slopes, history, variance) * boost[:, None]
            active &= (np.vecdot(step, slopes) > _SMALLEST_GAIN) & (radius > _SMALLEST_RADIUS)
            if arrived:
                active &= ~arrived(points, values)
            if not (which := np.flatnonzero(active)).size:
                break
            full = np.sqrt(np.vecdot(step, step))
            length = np.minimum(full, radius)
            if stride is not None:
                moves = np.abs(scale(step, factor.T)) / np.maximum(stride, np.abs(points) / 4)
                length = np.minimum(length, full / moves.max(axis=1))
            began = time.process_time()
            step = np.where(active[:, None], step * (length / full)[:, None], 0)
            trials, new_values, new_slopes = points + scale(step, factor.T), values.copy(), +slopes
            new_values[which], new_slopes[which] = evaluate(trials[which], which)
            better = new_values > values
            change = np.where(better[:, None], slopes - new_slopes, 0)
            curvature = np.vecdot(step, change)
            curved = curvature > 0
            history = [*history[1 - _MEMORY :], (step, change, np.where(curved, 1 / curvature, 0))]
            variance = np.where(curved, curvature / np.vecdot(change, change), variance)
            # On an exponential wall or a convex stretch, the secant's steps are far too short.
            short = better & (curvature < 0.7 * np.vecdot(step, slopes)) & (length == full)
            boost = np.where(short, 2 * boost, 1)
            radius = np.where(better, np.maximum(radius, 3 * length), length / 4)
            points[better], values[better] = trials[better], new_values[better]
            slopes[better] = new_slopes[better]
            if time.process_time() - began > patience:
                break
    return points, values


def _direction(
    slopes: Floats, history: list[tuple[Floats, Floats, Floats]], variance: Floats
) -> Floats:
    """The two-loop recursion (Nocedal and Wright 2006, algorithm 7.4)."""
    direction, shares = slopes.copy(), []
    for step, change, inverse in reversed(history):
        shares.append(inverse * np.vecdot(step, direction))
        direction -= shares[-1][:, None] * change
    direction *= variance[:, None]
    for (step, change, inverse), share in zip(history, reversed(shares), strict=True):
        direction += (share - inverse * np.vecdot(change, direction))[:, None] * step
    return direction
