"""What a hypothesis can leave out, or read off, where parameters are independent.

One group's mean says nothing of another's, and a regression's prior ties no slope to any group
effect. The engine shows this: moving one coordinate leaves the other's gradient as it was.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from bayeszoo.engines.protocol import Variables
from bayeszoo.fits.hypotheses.claims import Statement
from bayeszoo.fits.hypotheses.sides import Side, batches
from bayeszoo.support.arrays import Array, Floats

_PROBES = 6
_ROUNDING = 1e-11


def narrowed(side: Side, names: list[str]) -> Side:
    """The side on the coordinates that bear on the named parameters."""
    kept = _block(side, names)
    if kept.all() or not kept.any():
        return side
    held = _Held(side, kept)
    return replace(
        side, density=held, write=held.write, draws=side.draws[:, :, kept], find_total=None
    )


def is_even_ordering(side: Side, statement: Statement) -> bool:
    """Whether the statement puts exchangeable parameters in one order, of k! equally likely."""
    (relations, *others), names = statement.alternatives, statement.names
    if others or not statement.is_ordering or len(relations) != len(names) - 1:
        return False
    if any(
        len(set(ends)) < len(ends)
        for ends in zip(*((r.left, r.right) for r in relations), strict=True)
    ):
        return False
    points, blocks = _probes(side)[0], [_block(side, [name]) for name in names]
    density, values = side.log_density(points), side.values(points, names)
    for (first, one), (second, other) in pairwise(zip(names, blocks, strict=True)):
        if (one & other).any() or one.sum() != other.sum():
            return False
        raw = side.centre + side.scale * points
        raw[:, one], raw[:, other] = raw[:, other], raw[:, one]
        swapped = (raw - side.centre) / side.scale
        found = side.values(swapped, [first, second])
        pairs = (
            (side.log_density(swapped), density),
            (found[first], values[second]),
            (found[second], values[first]),
        )
        if any(_differ(*pair).any() for pair in pairs):
            return False
    return True


def _probes(side: Side) -> Floats:
    """Two sets of points, from near the centre to well into the tails."""
    widths = np.linspace(0.5, 3, _PROBES)[:, None]
    return widths * np.random.default_rng(0).standard_normal((2, _PROBES, side.dim))


def _differ(first: Floats, second: Floats) -> Array:
    return ~np.isclose(first, second, rtol=_ROUNDING, atol=0, equal_nan=True)


def involved(side: Side, names: list[str]) -> Array:
    """Marks the coordinates that the named parameters are functions of."""
    here, there = _probes(side)
    before = np.array(list(side.values(here, names).values()))
    kept, waiting = np.zeros(side.dim, bool), [np.arange(side.dim)]
    while waiting:
        part, moved = waiting.pop(), here.copy()
        moved[:, part] = there[:, part]
        if not _differ(np.array(list(side.values(moved, names).values())), before).any():
            continue
        if len(part) > 1:
            waiting += np.array_split(part, 2)
        else:
            kept[part] = True
    return kept


def _block(side: Side, names: list[str]) -> Array:
    """Marks those coordinates, and all that are tied to them."""
    kept, (here, there) = involved(side, names), _probes(side)
    value, slope = side.gradient(here)
    while not kept.all():
        moved_value, moved_slope = side.gradient(np.where(kept, there, here))
        if not np.isfinite(value + moved_value).all():
            return np.ones(side.dim, bool)
        tied = (np.abs(moved_slope - slope) > _ROUNDING * (1 + np.abs(slope))).any(axis=0)
        if not (tied & ~kept).any():
            break
        kept |= tied
    return kept


@dataclass(frozen=True)
class _Held:
    """A side with the other coordinates held at its centre."""

    side: Side
    kept: Array

    def log_density(self, points: Floats) -> Floats:
        density = self.side.density
        return np.hstack(
            [density.log_density(self._whole(part)) for part in batches(points, self.side.dim)]
        )

    def gradient(self, points: Floats) -> tuple[Floats, Floats]:
        value, slope = self.side.density.gradient(self._whole(points))
        return value, slope[:, self.kept]

    def write(self, points: Floats, **options: Any) -> Variables:
        return self.side.write(self._whole(points), **options)

    def _whole(self, points: Floats) -> Floats:
        whole = np.tile(self.side.centre, (len(points), 1))
        whole[:, self.kept] = points
        return whole
