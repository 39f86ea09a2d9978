"""Regions bounded by planes, and a smooth map that fills one with a standard normal.

The map takes each coordinate from a truncated normal given those before it (Geweke, Hajivassiliou
and Keane). The planes that are still to come steer it, through the curvature of a log barrier, so
that a region of probability 1e-19 is as easy as a half space.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from bayeszoo.numerics.curvature import Mode, find_mode
from bayeszoo.support.arrays import Floats, Gradient

# Where a density is flat or convex at a plane, the barrier leaves a coordinate no precision.
_LEAST_PRECISION = 0.01
_NO_ROOM = 1e-9


@dataclass(frozen=True)
class Polytope:
    """The points whose first coordinates s have slopes @ s + offsets > 0. The rest are free."""

    slopes: Floats
    offsets: Floats

    @property
    def bound(self) -> int:
        """How many coordinates the planes involve."""
        return int(self.slopes.shape[1])

    def slack(self, points: Floats) -> Floats:
        return np.asarray(points[..., : self.bound] @ self.slopes.T + self.offsets)

    def inside(self, margin: float) -> Floats | None:
        """A point near zero that clears each plane by `margin`, or by all the room there is."""
        size, lengths = self.bound, np.linalg.norm(self.slopes, axis=1)
        if (self.offsets > margin * lengths).all():
            return np.zeros(size)
        if (self.offsets[lengths == 0] <= 0).any():
            return None
        from scipy.optimize import linprog

        planes = self.slopes[lengths > 0] / lengths[lengths > 0, None]
        offsets = self.offsets[lengths > 0] / lengths[lengths > 0]
        widest = linprog(
            np.r_[np.zeros(size), -1],
            np.column_stack([-planes, np.ones(len(planes))]),
            offsets,
            bounds=[(None, None)] * size + [(None, margin)],
        )
        if widest.x is None or widest.x[-1] < _NO_ROOM:
            return None
        nearest = linprog(np.ones(2 * size), np.hstack([-planes, planes]), offsets - widest.x[-1])
        found = widest.x[:-1] if nearest.x is None else nearest.x[:size] - nearest.x[size:]
        return np.asarray(found if (self.slack(found) > 0).all() else widest.x[:-1])

    def barrier_mode(self, gradient: Gradient, start: Floats, precision: Floats) -> Mode:
        """The mode of a density times the slacks. `precision` is a guess at the density's.

        For a density that falls exponentially from a plane, this gives its mean and variance.
        """

        def with_barrier(points: Floats) -> tuple[Floats, Floats]:
            slack = self.slack(points)
            inside = (slack > 0).all(axis=1)
            slack[~inside] = 1
            value, slope = gradient(points)
            slope[:, : self.bound] += 1 / slack @ self.slopes
            return np.where(inside, value + np.log(slack).sum(axis=1), -np.inf), slope

        steep = self.slopes / self.slack(start)[:, None]
        precision = precision.copy()
        precision[: self.bound, : self.bound] += steep.T @ steep
        return find_mode(with_barrier, start, np.linalg.inv(np.linalg.cholesky(precision)).T)


class Filling:
    """A map from all of space into a polytope, under which the density is near standard normal."""

    def __init__(self, polytope: Polytope, mode: Mode) -> None:
        triangle = np.asarray(np.linalg.qr(mode.factor.T, mode="r")).T
        self._centre, self._factor = mode.point, triangle * np.sign(np.diag(triangle))
        bound = polytope.bound
        # In these units each slack is one at the mode.
        self._planes = polytope.slopes @ self._factor[:bound, :bound]
        self._planes /= polytope.slack(mode.point)[:, None]
        last = [np.flatnonzero(row)[-1] for row in polytope.slopes]
        self._closing = [np.flatnonzero(np.equal(last, at)) for at in range(bound)]

    def place(self, standard: Floats) -> tuple[Floats, Floats]:
        """The points, and the log Jacobian of the map."""
        whitened = standard.copy()
        log_jacobian = np.full(len(standard), np.log(np.diag(self._factor)).sum())
        for at, closing in enumerate(self._closing):
            if not len(closing):
                continue
            own = self._planes[closing, at]
            gained = whitened[:, :at] @ self._planes[closing, :at].T
            # The planes that end here are imposed exactly, so their barriers are taken out.
            sd = max(1 - own @ own, _LEAST_PRECISION) ** -0.5
            mean = (gained - 1) @ own * sd**2
            edges = ((-1 - gained) / own - mean[:, None]) / sd
            lower = edges[:, own > 0].max(axis=1, initial=-np.inf)
            upper = edges[:, own < 0].min(axis=1, initial=np.inf)
            value, log_slope = _truncated(standard[:, at], lower, upper)
            whitened[:, at] = mean + sd * value
            log_jacobian += log_slope + np.log(sd)
        return self._centre + whitened @ self._factor.T, log_jacobian


def _truncated(standard: Floats, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The truncated normal at the same quantile, and the log of its derivative."""
    # Probabilities are precise in the lower tail, so an interval in the upper one is mirrored.
    sign = np.where(lower + upper > 0, -1, 1)
    low, high = np.sort([sign * lower, sign * upper], axis=0)
    below, above = log_ndtr(sign * standard), log_ndtr(-sign * standard)
    to_low, to_high = log_ndtr(low), log_ndtr(high)
    value = np.clip(ndtri_exp(np.logaddexp(to_low + above, to_high + below)), low, high)
    log_mass = np.where(lower < upper, to_high + np.log(-np.expm1(to_low - to_high)), -np.inf)
    if (far := value > 3).any():
        beyond = np.logaddexp(log_ndtr(-low[far]) + above[far], log_ndtr(-high[far]) + below[far])
        value[far] = -ndtri_exp(beyond)
    return sign * value, log_mass + (value**2 - standard**2) / 2
