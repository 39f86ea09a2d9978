"""The integral of a likelihood over a few elements of the outcome, with the rest held fixed."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product

import numpy as np

from bayeszoo.audit.subject import Values
from bayeszoo.numerics.slices import Rule, real_pieces, whole_pieces
from bayeszoo.numerics.sobol import sobol
from bayeszoo.support.arrays import Floats

Element = tuple[str, int]  # a variable, and a place in it when flattened
LogLikelihood = Callable[[Values], float]
Range = tuple[float, float]

_MOST_COUPLED, _TRIALS = 10, 7
_REPLICATES, _POINTS = 8, (128, 512, 2048)
_LARGEST_ERROR = 0.02


@dataclass(frozen=True)
class Scale:
    """What is known of the values that a variable can take."""

    discrete: bool
    seen: Floats  # all its observed values
    ends: Collection[float]  # where the range of every element may end
    cuts: Collection[float] = ()  # where that of one row may end
    hints: Collection[float] = ()  # where its density may have a narrow peak

    @property
    def limits(self) -> set[float]:
        return {*self.ends, *self.cuts}

    @property
    def spread(self) -> float:
        return float(np.std(self.seen) or np.abs(self.seen).max() or 1)


@dataclass(frozen=True)
class Mass:
    """The log integral over each range that the outcome may have, the most natural first."""

    logs: Floats
    ranges: Sequence[Mapping[str, Range]] = ({},)  # for each, the ends that all rows must share
    error: float = 0.0
    has_atoms: bool = False
    coupled: bool = False


def changed(values: Values, new: Mapping[Element, float]) -> Values:
    values = values | {name: np.array(values[name]) for name in {name for name, _ in new}}
    for (name, at), value in new.items():
        values[name].flat[at] = value
    return values


def value_of(values: Values, element: Element) -> float:
    return float(np.asarray(values[element[0]]).flat[element[1]])


def alternatives(scale: Scale) -> list[float]:
    """A few values across and beyond those that were seen."""
    low, high = float(scale.seen.min()), float(scale.seen.max())
    step = 1 if scale.discrete else scale.spread
    return [high, low, high + step, low - step, *([] if scale.discrete else [low / 100])]


def has_effect(function: LogLikelihood, values: Values, element: Element, scale: Scale) -> bool:
    base = function(values)
    return any(function(changed(values, {element: one})) != base for one in alternatives(scale))


def are_separable(
    function: LogLikelihood,
    values: Values,
    elements: Sequence[Element],
    scales: Mapping[str, Scale],
    rng: np.random.Generator,
) -> bool:
    """Whether changes to different elements add up, so that their integrals multiply."""
    base = function(values)
    for trial in range(_TRIALS) if len(elements) > 1 else ():
        # Neighbours are the likeliest to depend on each other, and remote values to show it.
        first = int(rng.integers(len(elements)))
        chosen = {
            *elements[max(0, first - 3) : first + 3],
            *(elements[at] for at in rng.integers(len(elements), size=4)),
        }
        choices = {one: alternatives(scales[one[0]]) for one in sorted(chosen)}
        moves = {
            one: found[trial] if trial < len(found) else rng.choice(found)
            for one, found in choices.items()
        }
        gains = {one: function(changed(values, {one: moves[one]})) - base for one in moves}
        gains = {one: gain for one, gain in gains.items() if math.isfinite(gain)}
        together = function(changed(values, {one: moves[one] for one in gains})) - base
        if not math.isclose(together, sum(gains.values()), rel_tol=1e-9, abs_tol=1e-7):
            return False
    return True


def block_mass(
    function: LogLikelihood,
    values: Values,
    elements: Sequence[Element],
    scales: Mapping[str, Scale],
    rng: np.random.Generator,
    precision: float = 0.005,
) -> Mass | None:
    """The integral over `elements`, or None if too many of them depend on each other."""
    base = function(values)
    coupled = not are_separable(function, values, elements, scales, rng)
    if not math.isfinite(base) or (coupled and len(elements) > _MOST_COUPLED):
        return None
    lines = [_Line(function, values, one, scales[one[0]]) for one in elements]
    has_atoms = any(line.atoms for line in lines)
    if coupled:
        log_mass, error = _joint(function, values, lines, rng, precision)
        is_precise = error < _LARGEST_ERROR
        return (
            Mass(np.array([base + log_mass]), ({},), error, has_atoms, True) if is_precise else None
        )
    logs, ranges = np.array([base]), [dict[str, Range]()]
    for name in dict.fromkeys(name for name, _ in elements):
        own = [line for line in lines if line.element[0] == name]
        masses = [line.log_masses() for line in own]
        shared = [ends for ends in masses[0] if all(ends in one for one in masses)]
        logs = np.add.outer(logs, [sum(one[ends] for one in masses) for ends in shared]).ravel()
        ranges = [one | {name: own[0].shared(ends)} for one in ranges for ends in shared]
    return Mass(logs, ranges, 0.0, has_atoms)


def event_mass(
    function: LogLikelihood,
    values: Values,
    elements: Sequence[Element],
    scales: Mapping[str, Scale],
) -> Mass:
    """Censored elements bound a range, whose probability grows steadily to one as it widens."""

    def at(*new: float) -> float:
        return function(changed(values, dict(zip(elements, new, strict=True))))

    own = [scales[name] for name, _ in elements]
    ends = [
        (-1, 0, 100 * (one.seen.max() + 10))
        if one.discrete
        else one.spread * np.array([-1e12, 1e-200, 1e12])
        for one in own
    ]
    corners = np.array([at(*corner) for corner in product(*ends)] if len(own) <= 3 else [])
    is_steady = (corners < function(values)).any()
    if len(own) == 1:
        steps = np.diff(
            [at(one) for one in np.quantile(own[0].seen, np.linspace(0, 1, 5), method="nearest")]
        )
        is_steady &= not ((steps > 0).any() and (steps < 0).any())
    logs = corners[(corners >= function(values)) & is_steady]
    return Mass(logs, [{}] * len(logs))


class _Line:
    """The likelihood along one element, relative to its observed value."""

    def __init__(self, function: LogLikelihood, values: Values, element: Element, scale: Scale):
        self.element, self._scale, self._seen = element, scale, value_of(values, element)
        base = function(values)

        @cache
        def height(value: float) -> float:
            return function(changed(values, {element: value})) - base

        def curve(nodes: Floats) -> Floats:
            return np.array([height(node) for node in nodes.tolist()])

        self.atoms: dict[float, Rule] = {}
        if scale.discrete:
            self._ends = {*scale.limits, *(limit + 1 for limit in scale.limits)}
            self._pieces = whole_pieces(
                curve, {*self._ends, self._seen, self._seen + 1, *scale.hints}
            )
            return
        for at in {*scale.limits, float(scale.seen.min()), float(scale.seen.max())}:
            step = 1e-12 * (abs(at) or scale.spread)
            sides = curve(np.array([at - step, at + step, at - 9 * step, at + 9 * step]))
            # A point mass differs from both its sides, or from the one beyond which all is flat.
            is_flat = sides[:2] == sides[2:]
            differs = (
                np.abs(sides[:2] - height(at)) > 1e-3
                if math.isfinite(height(at))
                else is_flat & False
            )
            if differs.all() or (
                differs.any() and (is_flat & ~differs).any() and np.isfinite(sides).all()
            ):
                self.atoms[at] = Rule(at, at, np.array([at]), np.ones(1), np.array([height(at)]))
        self._ends = {*scale.limits, *self.atoms}
        self._pieces = real_pieces(curve, {*self._ends, self._seen, *scale.hints}, scale.spread)

    def ranges(self) -> Iterator[tuple[Range, list[Rule]]]:
        """Each range with a finite integral, and its rules; the widest first."""
        ends = sorted({-math.inf, *self._ends, math.inf})
        for low, high in sorted(combinations(range(len(ends)), 2), key=lambda at: at[0] - at[1]):
            lower, upper = ends[low], ends[high]
            rules = [one for one in self._pieces if lower <= one.lower and one.upper <= upper]
            rules += [rule for at, rule in self.atoms.items() if lower <= at <= upper]
            is_point = self._scale.discrete and upper - lower == 1
            if 0 < sum(rule.mass for rule in rules) < math.inf and not is_point:
                yield (lower, upper), rules

    def log_masses(self) -> dict[Range, float]:
        found = {ends: math.log(sum(rule.mass for rule in rules)) for ends, rules in self.ranges()}
        # A code for a missing value lies outside the range, and adds nothing to the likelihood.
        return {ends: one for ends, one in found.items() if self.holds(ends) or abs(one) < 1e-9}

    def lottery(self) -> tuple[Floats, Floats, Floats] | None:
        """The widest range's nodes, their weights over their chances, and the running chances."""
        rules = next((rules for ends, rules in self.ranges() if self.holds(ends)), None)
        if rules is None:
            return None
        parts = zip(*((one.nodes, one.weights, one.log_heights) for one in rules), strict=True)
        nodes, weights, heights = (np.concatenate(part) for part in parts)
        order, seen = np.argsort(nodes), self._scale.seen
        nodes, weights, heights = nodes[order], weights[order], heights[order] - heights.max()
        # Once the other elements are free, this one spreads as the data do, and a little further.
        edges = np.quantile(seen, np.linspace(0, 1, 9))
        bins = np.searchsorted(edges, nodes)
        reach = (nodes - np.median(seen)) / max(np.ptp(seen), self._scale.spread)
        broad = np.abs(weights) * (heights > -np.inf) / (1 + reach**2)
        shares = [
            np.abs(weights) * np.exp(heights),
            broad * np.exp(0.15 * heights),
            broad / np.maximum(np.bincount(bins, broad), 1e-300)[bins],
        ]
        chances = np.mean([share / share.sum() for share in shares], axis=0)
        return nodes, weights / np.maximum(chances, 1e-300), np.cumsum(chances) / chances.sum()

    def shared(self, ends: Range) -> Range:
        """A range without the ends that are this row's own."""
        own = {
            *self.atoms,
            *(cut + step for cut in self._scale.cuts for step in (0, self._scale.discrete)),
        }
        return -math.inf if ends[0] in own else ends[0], math.inf if ends[1] in own else ends[1]

    def holds(self, ends: Range) -> bool:
        return ends[0] <= self._seen <= ends[1] - self._scale.discrete


def _joint(
    function: LogLikelihood,
    values: Values,
    lines: Sequence[_Line],
    rng: np.random.Generator,
    precision: float,
) -> tuple[float, float]:
    """The log of the product rule, by quasi-random draws of its nodes, and the error."""
    base, axes = function(values), [axis for line in lines if (axis := line.lottery())]
    if len(axes) < len(lines):
        return math.inf, 0.0

    @cache
    def weighted(picks: tuple[int, ...]) -> float:
        new = {line.element: axis[0][at] for line, axis, at in zip(lines, axes, picks, strict=True)}
        ratio = math.exp(min(700, function(changed(values, new)) - base))
        return ratio * math.prod(axis[1][at] for axis, at in zip(axes, picks, strict=True))

    points = sobol(_REPLICATES, _POINTS[-1], len(axes), rng)
    picks = np.stack([axis[2].searchsorted(points[..., at]) for at, axis in enumerate(axes)], -1)
    for count in _POINTS:
        means = [np.mean([weighted(tuple(one)) for one in part[:count]]) for part in picks.tolist()]
        error = float(np.std(means, ddof=1) / np.mean(means)) / math.sqrt(_REPLICATES)
        if error < precision:
            break
    return float(np.log(np.mean(means))), error
