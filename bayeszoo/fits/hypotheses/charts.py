"""Coordinates in which the quantities that a hypothesis constrains come first.

Points here are standardised: zero is the middle of the draws, and one is their spread. A quantity
that is curved in Stan's coordinates, as a probability is, is inverted by Newton's method.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr

from bayeszoo.support.arrays import Array, Floats

# Points (n, d) to the values (n, k) of some quantities.
Quantities = Callable[[Floats], Floats]

STEP = 1e-4  # of the finite differences, and so the relative precision of a Jacobian
_TOLERANCE = 1e-7
_NEWTON_STEPS, _HALVINGS = 50, 6


@dataclass(frozen=True)
class Dependence:
    """values = values[:, free] @ slopes.T + offsets, where the `free` columns are independent."""

    free: list[int]
    slopes: Floats
    offsets: Floats


def independent(columns: Floats, floor: Floats | float = 0.0) -> list[int]:
    """The columns that earlier ones do not explain, to within a tolerance and the `floor`."""
    limits = _TOLERANCE * np.linalg.norm(columns, axis=0) + floor
    axes, free = np.empty((len(columns), 0)), []
    for at, column in enumerate(columns.T):
        rest = column - axes @ (axes.T @ column)
        rest -= axes @ (axes.T @ rest)
        if (length := np.linalg.norm(rest)) > limits[at]:
            axes = np.column_stack([axes, rest / length])
            free.append(at)
    return free


def dependence(values: Floats, rounding: Floats | float = 0.0) -> Dependence:
    """The linear identities among quantities, from their values (n, k) at n > k points."""
    mean = values.mean(axis=0)
    centred = values - mean
    free = independent(centred, rounding)
    sizes = np.linalg.norm(centred, axis=0)
    slopes = np.linalg.lstsq(centred[:, free] / sizes[free], centred)[0].T
    slopes[np.abs(slopes) <= (_TOLERANCE * sizes + rounding)[:, None]] = 0
    slopes /= sizes[free]
    offsets = mean - slopes @ mean[free]
    offsets[np.abs(offsets) <= 1e-12 * np.abs(values).max(axis=0) + rounding] = 0
    return Dependence(free, slopes, offsets)


def jacobian(quantities: Quantities, point: Floats, step: float = STEP) -> Floats:
    """The derivatives (k, d), by central differences."""
    moves = step * np.eye(len(point))
    return np.asarray((quantities(point + moves) - quantities(point - moves)).T / (2 * step))


class Shape:
    """Which quantities are `curved`, and along which coordinates they are all `straight`."""

    def __init__(self, quantities: Quantities, probes: Floats) -> None:
        point, values = probes[0], quantities(probes)
        moves = np.eye(len(point))
        up, down = quantities(point + moves) - values[0], quantities(point - moves) - values[0]
        allowed = _TOLERANCE * np.ptp(values, axis=0)
        self.curved: Array = ~(np.abs(values[0] + (probes - point) @ up - values) <= allowed).all(0)
        self.straight: Array = (np.abs(up + down) <= allowed).all(axis=1)


class Chart:
    """Coordinates (u, v) about an `origin`, where u are the quantities and v the rest.

    `longest` is the most that one Newton step may move each coordinate of a point.
    """

    def __init__(
        self, quantities: Quantities, shape: Shape, origin: Floats, longest: Floats
    ) -> None:
        self.quantities, self.origin, self._curved = quantities, origin, shape.curved
        self.level = quantities(origin[None])[0]
        slopes = jacobian(quantities, origin, STEP if shape.curved.any() else 1.0)
        # Moving only where all is straight, as an effect is given its group's spread, leaves one
        # solution, which takes one step.
        self._longest = longest
        moving = slopes * shape.straight
        if len(independent(moving.T)) == len(slopes):
            self._longest = np.full(len(origin), np.inf)
        else:
            moving = slopes
        self.units = np.linalg.norm(slopes, axis=1)
        if not np.isfinite(slopes).all() or len(independent(moving.T)) < len(slopes):
            raise np.linalg.LinAlgError
        lengths = np.linalg.norm(moving, axis=1)
        across = np.linalg.pinv(moving / lengths[:, None]) / lengths
        pivots = qr(moving / lengths[:, None], mode="r", pivoting=True)[1] if len(slopes) else []
        rest = np.delete(np.arange(len(origin)), pivots[: len(slopes)])
        along = (np.eye(len(origin)) - across @ slopes)[:, rest]
        # u is measured from `level`, in `units`. To first order, a point is origin + axes @ (u, v).
        self.axes: Floats = np.hstack([across * self.units, along])
        self._log_volume = float(np.linalg.slogdet(self.axes)[1])

    def locate(self, points: Floats) -> Floats:
        """The coordinates of points."""
        found = np.linalg.solve(self.axes, (points - self.origin).T).T
        found[:, : len(self.level)] = (self.quantities(points) - self.level) / self.units
        return np.asarray(found)

    def place(self, coordinates: Floats) -> tuple[Floats, Floats]:
        """The points, and the log Jacobian, which is -inf where there is no such point."""
        curved = np.flatnonzero(self._curved)
        linear = coordinates.copy()
        linear[:, curved] = 0
        points = self.origin + linear @ self.axes.T
        if not len(curved):
            return points, np.full(len(points), self._log_volume)
        return points, self._log_volume - self._solve(points, coordinates[:, curved], curved)

    def _solve(self, points: Floats, targets: Floats, curved: Array) -> Floats:
        """Move the points until the curved quantities meet their targets. Gives log |du / dt|."""
        moves = self.axes[:, curved].T
        level, units = self.level[curved], self.units[curved]

        def values(at: Floats) -> Floats:
            found = self.quantities(at.reshape(-1, at.shape[-1]))[:, curved]
            return np.asarray((found - level) / units).reshape(*at.shape[:-1], len(curved))

        log_slope = np.full(len(points), np.inf)
        active = np.arange(len(points))
        now = values(points)
        for _ in range(_NEWTON_STEPS):
            slopes = (values(points[active, None] + STEP * moves) - now[active, None]) / STEP
            logs = np.linalg.slogdet(slopes)[1]
            usable = np.isfinite(logs)
            active, logs, inverse = active[usable], logs[usable], np.linalg.inv(slopes[usable])
            step = np.einsum("nk,nkj->nj", targets[active] - now[active], inverse)
            length = np.linalg.norm(step, axis=1)
            reach = np.max(np.abs(step @ moves) / self._longest, axis=1, initial=1)
            share, left = 1 / reach, np.full(len(active), np.inf)
            trying = np.flatnonzero(np.isfinite(length))
            for _ in range(_HALVINGS):
                if not len(trying):
                    break
                rows = active[trying]
                trial = points[rows] + share[trying, None] * step[trying] @ moves
                reached = values(trial)
                rest = np.einsum("nk,nkj->nj", targets[rows] - reached, inverse[trying])
                left[trying] = np.linalg.norm(rest, axis=1)
                better = left[trying] <= (1 - share[trying] / 8) * length[trying] + _TOLERANCE
                points[rows[better]], now[rows[better]] = trial[better], reached[better]
                trying = trying[~better]
                share[trying] /= 4
            left[trying] = np.inf
            # A step that leaves this little saw no change in the slopes, so they still hold.
            done = (share == 1) & (left <= 2 * STEP * np.minimum(length, 1) + _TOLERANCE)
            log_slope[active[done]] = logs[done]
            active = active[~done & np.isfinite(left)]
            if not len(active):
                break
        return log_slope
