"""The mass that a distribution gives to one alternative of a hypothesis.

With equalities it is a density: that of the differences between their sides, at zero.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from bayeszoo.fits.hypotheses.charts import (
    STEP,
    Chart,
    Quantities,
    Shape,
    dependence,
    independent,
    jacobian,
)
from bayeszoo.fits.hypotheses.claims import Relation, Statement, binding
from bayeszoo.fits.hypotheses.polytopes import Filling, Polytope
from bayeszoo.fits.hypotheses.quadrature import UNKNOWN, integrate
from bayeszoo.fits.hypotheses.sides import Side
from bayeszoo.numerics.curvature import Mode
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.support.arrays import Array, Floats

EMPTY = Evidence(-math.inf, 0.0, "exact")
_MARGINS = (0.03, 1e-4)
_RELINEARISATIONS = 8
_ROUND_TRIPS, _MOST_LOST = 128, 1
_FOLDED = (
    "The quantities in the hypothesis take one value at separate places, which the integral cannot "
    "follow. State it with linear functions of the parameters."
)


class _Empty(Exception):
    """No values of the parameters satisfy the alternative."""


@dataclass(frozen=True)
class _Constraints:
    """Independent quantities, of which the first `fixed` are zero, and the rest in a polytope."""

    quantities: Quantities
    fixed: int
    polytope: Polytope
    complete: bool  # whether they say all that the alternative does


def region_mass(
    side: Side,
    statement: Statement,
    relations: list[Relation],
    rng: np.random.Generator,
    patient: bool,
) -> Evidence:
    """The log integral of the side's density over an alternative, less what others share of it.

    `patient` is as in `integrate`.
    """
    relations = binding(relations)
    alone = replace(statement, alternatives=[relations])
    probes = rng.standard_normal((len(relations) + 16, side.dim))
    try:
        with np.errstate(all="ignore"):
            constraints = _constraints(side, statement, relations, probes)
            if constraints.complete and len(statement.alternatives) == 1:
                return _mass(side, constraints, probes, None, rng, patient)

            def share(points: Floats) -> Floats:
                values = side.values(points, statement.names)
                return np.asarray(alone.satisfied(values) / statement.satisfied(values).clip(1))

            return _mass(side, constraints, probes, share, rng, patient)
    except _Empty:
        return EMPTY
    except np.linalg.LinAlgError:
        return UNKNOWN


def whole_mass(side: Side, rng: np.random.Generator, patient: bool = True) -> Evidence:
    """The log integral of the side's density over all of space."""
    return region_mass(side, Statement("", [], [[]]), [], rng, patient)


def _constraints(
    side: Side, statement: Statement, relations: list[Relation], probes: Floats
) -> _Constraints:
    if not relations:
        return _Constraints(lambda at: at[:, :0], 0, Polytope(np.eye(0), np.zeros(0)), True)

    equal = np.array([one.sign == "=" for one in relations], bool)
    quantities, kept = _flattened(side, relations, probes)
    equal, values = equal[kept], quantities(probes)
    sizes = np.abs(list(side.values(probes, statement.names).values())).max(axis=1)
    # A quantity that the model holds constant, as a sum of probabilities, still varies by rounding.
    rounding = np.where(np.ptp(values, axis=0) < 1e-14 * sizes.min(), 1e-13 * sizes.min(), 0)
    found = dependence(values, rounding)
    free = np.array(found.free, int)
    fixed = int(equal[free].sum())
    moving = found.slopes[:, fixed:].any(axis=1)
    weak = np.array([one.sign == ">=" for one in relations], bool)[kept] & (found.offsets == 0)
    if found.offsets[equal].any() or (~equal & ~moving & ~weak & (found.offsets <= 0)).any():
        raise _Empty
    # Curved quantities can be tied without being linear in each other. Those are only checked.
    usable = independent(jacobian(quantities, probes[0] / 10)[free].T)
    if usable[:fixed] != list(range(fixed)):
        raise np.linalg.LinAlgError
    planes = moving & ~np.delete(found.slopes, usable, axis=1).any(axis=1)
    polytope = Polytope(found.slopes[planes][:, usable[fixed:]], found.offsets[planes])
    complete = bool(kept.all() and (planes == moving).all())
    return _Constraints(lambda at: quantities(at)[:, free[usable]], fixed, polytope, complete)


def _flattened(side: Side, relations: list[Relation], probes: Floats) -> tuple[Quantities, Array]:
    """Linear stand-ins for the inequalities if all their boundaries are planes, and those kept.

    p > q is as curved as p and q are, but holds on one side of a plane in their logits. An
    inequality with no boundary, such as p > 0, is left out.
    """
    excesses, kept, planes = side.excesses(relations), np.ones(len(relations), bool), {}
    signs = excesses(probes) > 0
    flat = True
    for at in np.flatnonzero(Shape(excesses, probes).curved & [r.sign != "=" for r in relations]):
        one = side.excesses([relations[at]])
        edge = _boundary(one, probes, side.longest_step)
        if edge is None:
            if not signs[:, at].any():
                raise _Empty
            kept[at] = False
        elif flat:
            (normal,) = jacobian(one, edge)
            normal[np.abs(normal) < 1e-9 * np.abs(normal).max()] = 0
            length = np.linalg.norm(normal)
            normal /= length
            on_plane = edge + probes - np.outer(probes @ normal, normal)
            flat = bool(
                (one(on_plane + 1e-3 * normal) > 0).all()
                and (one(on_plane - 1e-3 * normal) < 0).all()
                and (signs[:, at] == ((probes - edge) @ normal > 0)).all()
            )
            planes[at] = normal, normal @ edge
    if not flat or not planes:
        return lambda points: excesses(points)[:, kept], kept
    normals, heights = (np.array(each) for each in zip(*planes.values(), strict=True))
    only_planes = len(planes) == kept.sum()

    def quantities(points: Floats) -> Floats:
        found = np.empty((len(points), len(kept))) if only_planes else excesses(points)
        found[:, list(planes)] = points @ normals.T - heights
        return found[:, kept]

    return quantities, kept


def _boundary(quantity: Quantities, probes: Floats, longest: Floats) -> Floats | None:
    """A point where one quantity is zero."""
    with suppress(np.linalg.LinAlgError):
        origin, shape = probes[0] / 10, Shape(quantity, probes)
        for _ in range(2):
            chart = Chart(quantity, shape, origin, longest)
            (origin,), (log_jacobian,) = chart.place(
                np.eye(1, len(origin)) * -chart.level / chart.units
            )
            if not np.isfinite(log_jacobian):
                return None
        return np.asarray(origin)
    return None


@dataclass(frozen=True)
class _Slice:
    """A chart with the equalities imposed, and the polytope in its remaining coordinates."""

    chart: Chart
    fixed: Floats
    polytope: Polytope

    @classmethod
    def of(cls, chart: Chart, constraints: _Constraints) -> "_Slice":
        count, planes = constraints.fixed, constraints.polytope
        polytope = Polytope(planes.slopes * chart.units[count:], planes.slack(chart.level[count:]))
        return cls(chart, -(chart.level / chart.units)[:count], polytope)

    @property
    def size(self) -> int:
        return len(self.chart.origin) - len(self.fixed)

    def place(self, coordinates: Floats) -> tuple[Floats, Floats]:
        fixed = np.broadcast_to(self.fixed, (len(coordinates), len(self.fixed)))
        points, log_jacobian = self.chart.place(np.hstack([fixed, coordinates]))
        return points, log_jacobian - np.log(self.chart.units[: len(self.fixed)]).sum()

    def mode(self, side: Side) -> Mode:
        """The barrier's mode, as if the chart were linear. The origin must lie in the region."""
        axes = self.chart.axes[:, len(self.fixed) :]

        def gradient(coordinates: Floats) -> tuple[Floats, Floats]:
            value, slope = side.gradient(self.chart.origin + coordinates @ axes.T)
            return value, slope @ axes

        return self.polytope.barrier_mode(gradient, np.zeros(self.size), axes.T @ axes)


def _mass(
    side: Side,
    constraints: _Constraints,
    probes: Floats,
    share: Callable[[Floats], Floats] | None,
    rng: np.random.Generator,
    patient: bool,
) -> Evidence:
    shape = Shape(constraints.quantities, probes)
    region, mode = _centred(side, constraints, shape, probes[0] / 10)
    filling = Filling(region.polytope, mode)

    def log_density(standard: Floats) -> Floats:
        coordinates, inner = filling.place(standard)
        points, outer = region.place(coordinates)
        found = inner + outer
        real = np.isfinite(found)
        found[~real] = -np.inf
        if real.any():
            found[real] += side.log_density(points[real])
            if share:
                found[real] += np.log(share(points[real]))
        return found

    if shape.curved.any() and _is_folded(region.chart, side):
        return UNKNOWN.noting(_FOLDED)
    found = integrate(log_density, region.size, rng, patient)
    return replace(found, mcse=math.hypot(found.mcse, STEP * shape.curved.sum()))


def _is_folded(chart: Chart, side: Side) -> bool:
    """Whether the chart fails to lead back to the draws, and so misses part of the space."""
    drawn = side.some_draws(_ROUND_TRIPS)
    again, log_jacobian = chart.place(chart.locate(drawn))
    lost = ~np.isfinite(log_jacobian) | (np.abs(again - drawn).max(axis=1) > 0.05)
    return bool(lost.sum() > _MOST_LOST)


def _centred(
    side: Side, constraints: _Constraints, shape: Shape, origin: Floats
) -> tuple[_Slice, Mode]:
    """A chart about the middle of the region's mass, and the normal approximation in it."""

    def about(point: Floats) -> _Slice:
        return _Slice.of(
            Chart(constraints.quantities, shape, point, side.longest_step), constraints
        )

    def reached(region: _Slice, offers: list[Floats]) -> Floats | None:
        points, log_jacobian = region.place(np.array(offers))
        usable = np.isfinite(log_jacobian)
        usable[usable] = np.isfinite(side.log_density(points[usable])) if usable.any() else []
        return points[usable][0] if usable.any() else None

    region = about(origin)
    for margin in _MARGINS:
        inside = region.polytope.inside(margin)
        if inside is None:
            raise _Empty
        point = reached(region, [np.pad(inside, (0, region.size - len(inside)))])
        if point is not None:
            break
    else:
        raise _Empty
    for _ in range(_RELINEARISATIONS):
        region = about(point)
        mode = region.mode(side)
        if not shape.curved.any() or not region.size:
            break
        if np.linalg.norm(np.linalg.solve(mode.factor, mode.point)) < 0.3:
            break
        point = reached(region, [mode.point / 2**halvings for halvings in range(6)])
        if point is None:
            break
    return region, mode
