"""Integrals and sums of a density along one variable, whose scale and support are not known.

The line is cut at given points, and each piece gets an adaptive rule of its own.
"""

import heapq
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, pairwise

import numpy as np
from numpy.polynomial import legendre
from scipy.special import expit

from bayeszoo.support.arrays import Floats

Curve = Callable[[Floats], Floats]  # log densities at some values; -inf where there is none
_NODES = 15
# Lobatto's rule has nodes at the ends of a panel, so no step in the density passes unseen.
_LAST = legendre.Legendre.basis(_NODES - 1)
_PLACES = np.array([-1, *np.sort(_LAST.deriv().roots().real), 1])
_WEIGHTS = 2 / (_NODES * (_NODES - 1) * _LAST(_PLACES) ** 2)
# It bounds the last Legendre coefficients of a panel, which far overstate a smooth one's error.
_TOLERANCE = 3e-6
_MOST_PANELS = 100
# A piece is covered from exp(-200) to exp(60) times its scale, measured from its ends.
_NEAREST, _FARTHEST = -6.0, 4.8
_LARGEST_COUNT = 2**30


@dataclass(frozen=True)
class Rule:
    """Nodes, their weights, and the log density at each, for the piece from `lower` to `upper`."""

    lower: float
    upper: float
    nodes: Floats
    weights: Floats
    log_heights: Floats
    error: float = 0.0  # infinite if the integral is

    @property
    def mass(self) -> float:
        with np.errstate(all="ignore"):
            total = float(self.weights @ np.exp(self.log_heights))
        return total if math.isfinite(total + self.error) else math.inf


def real_pieces(curve: Curve, cuts: Iterable[float], scale: float) -> list[Rule]:
    """A rule for each interval between the cuts. The density should be about one at its peak."""
    floor, spans = 1.0, list(pairwise(_ends(cuts)))
    for _ in range(3):
        pieces = [_real_piece(curve, *ends, scale, floor) for ends in spans]
        # A narrow density has a small integral, against which the errors must be judged again.
        total = sum(piece.mass for piece in pieces if math.isfinite(piece.mass))
        if not 0 < total < floor / 10:
            break
        floor = total
    return pieces


def whole_pieces(curve: Curve, cuts: Iterable[float]) -> list[Rule]:
    """A rule for the whole numbers from each cut up to, but not including, the next."""
    return [_whole_piece(curve, *ends) for ends in pairwise(_ends(map(math.ceil, cuts)))]


def _ends(cuts: Iterable[float]) -> list[float]:
    return sorted({-math.inf, *cuts, math.inf})


def _real_piece(curve: Curve, lower: float, upper: float, scale: float, floor: float) -> Rule:
    """Double-exponential spacing resolves a peak or a pole at an end, and a heavy tail."""
    width = upper - lower

    def panel(start: float, stop: float) -> Rule:
        steps = start + (stop - start) * (_PLACES + 1) / 2
        logs = np.sinh(steps)
        if math.isfinite(width):
            nodes = np.where(logs < 0, lower + width * expit(logs), upper - width * expit(-logs))
            slopes = width * expit(logs) * expit(-logs)
        else:
            slopes = scale * np.exp(logs)
            nodes = lower + slopes if math.isfinite(lower) else upper - slopes
        slopes *= np.cosh(steps) * (stop - start) / 2
        # A node that rounds to an end would take on a point mass there.
        heights = np.where((lower < nodes) & (nodes < upper), curve(nodes), -np.inf)
        error = _roughness(_PLACES, heights + np.log(slopes))
        return Rule(start, stop, nodes, slopes * _WEIGHTS, heights, error)

    edges = (_NEAREST, 0.0, -_NEAREST if math.isfinite(width) else _FARTHEST)
    panels = [panel(*ends) for ends in pairwise(edges)]
    last = panels[-1]
    if math.isinf(width) and last.log_heights[-1] + math.log(last.weights[-1] / floor) > -14:
        return _joined(lower, upper, panels, math.inf)
    return _refined(lower, upper, panels, panel, floor)


def _whole_piece(curve: Curve, lower: float, upper: float) -> Rule:
    def panel(start: float, stop: float) -> Rule:
        offsets, weights, places = _whole_rule(math.ceil(stop) - math.ceil(start))
        heights = curve(nodes := math.ceil(start) + offsets)
        is_exact = len(nodes) >= stop - start - 0.5
        error = 0.0 if is_exact else _roughness(places, heights) * (stop - start) / 2
        return Rule(math.ceil(start), math.ceil(stop), nodes, weights, heights, error)

    if math.isfinite(upper - lower):
        return _refined(lower, upper, [panel(lower, upper)], panel)
    panels, near, far = [], 0, 3
    while far < _LARGEST_COUNT:
        ends = (lower + near, lower + far) if math.isfinite(lower) else (upper - far, upper - near)
        panels.append(panel(*ends))
        if panels[-1].mass < 1e-10:
            return _refined(lower, upper, panels, panel)
        if math.isinf(panels[-1].mass) or (near and not np.ptp(panels[-1].log_heights)):
            break
        near, far = far, 4 * far
    return _joined(lower, upper, panels, math.inf)


@lru_cache(maxsize=256)
def _whole_rule(length: int) -> tuple[Floats, Floats, Floats]:
    """Whole nodes and weights that sum a polynomial over range(length), and the nodes in -1..1."""
    if length <= 3 * _NODES:
        return np.arange(float(length)), np.ones(length), np.zeros(0)
    offsets = np.unique(np.round((length - 1) * (_PLACES + 1) / 2))
    places = (2 * offsets + 1) / length - 1
    # The sums of the Legendre polynomials, by the Euler-Maclaurin formula past 4096 terms.
    degrees = np.arange(len(offsets))
    sums = (degrees == 0) * length - (degrees % 2 == 0) * degrees * (degrees + 1) / (12 * length)
    if length <= 4096:
        sums = legendre.legvander((2 * np.arange(length) + 1) / length - 1, degrees[-1]).sum(0)
    return offsets, np.linalg.solve(legendre.legvander(places, degrees[-1]).T, sums), places


def _roughness(places: Floats, log_values: Floats) -> float:
    """The size of the last coefficients of the polynomial through some values."""
    with np.errstate(all="ignore"):
        basis = legendre.legvander(places, len(places) - 1)
        size = float(np.abs(np.linalg.solve(basis, np.exp(log_values))[-2:]).sum())
    return size if math.isfinite(size) else math.inf


def _refined(
    lower: float,
    upper: float,
    panels: list[Rule],
    panel: Callable[[float, float], Rule],
    floor: float = 1.0,
) -> Rule:
    """Halve the roughest panel until none is rough."""
    order = count()
    heap = [(-one.error, next(order), one) for one in panels]
    heapq.heapify(heap)
    largest = max(floor, *(one.mass for one in panels))
    while len(heap) < _MOST_PANELS and _TOLERANCE * largest < -heap[0][0] < math.inf:
        worst = heapq.heappop(heap)[2]
        for ends in pairwise((worst.lower, (worst.lower + worst.upper) / 2, worst.upper)):
            half = panel(*ends)
            largest = max(largest, half.mass)
            heapq.heappush(heap, (-half.error, next(order), half))
    return _joined(lower, upper, [one for _, _, one in heap], -heap[0][0])


def _joined(lower: float, upper: float, panels: list[Rule], error: float) -> Rule:
    parts = zip(*((one.nodes, one.weights, one.log_heights) for one in panels), strict=True)
    nodes, weights, heights = map(np.concatenate, parts)
    return Rule(lower, upper, nodes, weights, heights, error)
