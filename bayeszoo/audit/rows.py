"""Showing by measurement that a hand-assembled likelihood integrates to one over the outcome.

Integrating out the last row of a problem must leave the likelihood of the rows before it. That is
tried at the first rows, at those that stand out, and at as many more as there is time for.
"""

import math
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, islice

import numpy as np

from bayeszoo.audit import blocks
from bayeszoo.audit.blocks import Element, Mass, Range, Scale
from bayeszoo.audit.flow import Site
from bayeszoo.audit.subject import Probe, Subject, Sum, Values
from bayeszoo.audit.terms import Term
from bayeszoo.audit.writing import adding
from bayeszoo.engines.functions import RejectionError
from bayeszoo.stan.tokens import Tokens, tokenize
from bayeszoo.support.arrays import Array, Floats

_MOST_SUBSETS = 4096
_MOST_ROWS, _FIRST_ROWS = 24, 3
_MOST_WHOLE = (20, 300)  # real or whole elements that are integrated without reducing the problem
_UNKNOWN = "could not be integrated"
# The log mass of the whole likelihood may be out by the first, and of one row by the second.
_TOTAL_TOLERANCE, _ROW_TOLERANCE = 0.005, 2e-5


@dataclass(frozen=True)
class Measurement:
    """`helpers` are the spare terms that the likelihood needs. It is verified if no `fault`."""

    fault: str = ""
    helpers: tuple[Term, ...] = ()
    discrete: bool = False
    has_atoms: bool = False
    weights: Array | None = None
    unread: set[Element] = field(default_factory=set)


def measure(
    subject: Subject,
    terms: Sequence[Term],
    outcome: Collection[str],
    spare: Sequence[Term],
    guards: Collection[Site],
) -> Measurement:
    """Whether `terms`, with some of the `spare` ones, are a density of the `outcome`."""
    faults = []
    whole = all((np.mod(subject.fixed[name], 1) == 0).all() for name in outcome)
    real = any(subject.flow.variables[name].base != "int" for name in outcome)
    for as_counts in (False, True)[: 1 + (whole and real)]:
        faults.append(_Rows(subject, terms, sorted(outcome), spare, guards, as_counts).measure())
        if not faults[-1].fault:
            return faults[-1]
    return faults[0]


class _Rows:
    def __init__(
        self,
        subject: Subject,
        terms: Sequence[Term],
        outcome: list[str],
        spare: Sequence[Term],
        guards: Collection[Site],
        as_counts: bool,
    ) -> None:
        self.subject, self.terms, self.outcome, self.spare = subject, terms, outcome, spare
        self.flow, self.guards, self.as_counts = subject.flow, guards, as_counts
        sizes = {self.flow.variables[name].sizes[:1] for name in outcome}
        size = "".join(*sizes) if len(sizes) == 1 else ""
        self.size = size if size in self.flow.data else ""
        self.count = int(subject.fixed.get(self.size, 0))
        self.draws, self.gap = subject.draws, math.inf  # the last discrepancy in a row
        self.ranges: dict[str, set[Range]] = {}
        self.found = Measurement(discrete=all(map(self._is_discrete, outcome)))
        self._build(everything=False)

    def measure(self) -> Measurement:
        if fault := self._unweight():
            return Measurement(fault)
        independent = self.count > 1 and self._rows_are_independent()
        fault, row = self._by_rows(independent) if self.count > 1 else (_UNKNOWN, 0)
        # A change point's prior, or a constant typed as one number, does not go row by row.
        if fault and row < _FIRST_ROWS and (self.spare or not independent):
            self._build(everything=True)
            together = self._together()
            if together is not None and (not together or row or fault.startswith(_UNKNOWN)):
                fault = together
        # A term that is negligible at the draws fits anywhere: it may be a wall in the prior.
        sizes = np.abs(self._spares_at(self.draws[0])) * self.subsets[0] * (not fault)
        helpers = tuple(
            term
            for term, size, used in zip(self.spare, sizes, self.subsets[0], strict=True)
            if size > _TOTAL_TOLERANCE
            or (
                used
                and not fault
                and ((term.is_subtracted and term.uses) or self.size in term.reads)
            )
        )
        return replace(self.found, fault=fault, helpers=helpers)

    def _build(self, everything: bool) -> None:
        """Unless `everything` is recomputed, a predictor centred on all rows stays as it is."""
        flow, rerun = self.flow, set()
        for name in flow.derived.keys() - flow.given - set(self.outcome):
            reads = flow.reach(tokenize(name), stop=self.outcome)
            is_count = flow.derived[name].base == "int" or not any(
                flow.variables[one].sizes for one in reads & flow.variables.keys()
            )
            is_source = name in flow.reach(tokenize(" + ".join(self.outcome)))
            if (everything or is_count or reads & set(self.outcome)) and not is_source:
                rerun.add(name)
        self.ranges = {}
        self.sum = Sum(self.subject, self.terms, self.guards, rerun)
        code = {term: adding(flow, term, f"@out[{at}]") for at, term in enumerate(self.spare, 1)}
        self.spares = Probe(self.subject, code, rerun=rerun)
        # The largest set of spare terms that fits is taken: a truncated density fits without.
        sizes = range(len(self.spare) + 1)
        chosen = (one for size in sizes for one in combinations(range(len(self.spare)), size))
        self.subsets = np.array(
            [np.isin(sizes[:-1], one) for one in islice(chosen, _MOST_SUBSETS)][::-1], float
        )

    def _spares_at(self, values: Values) -> Floats:
        try:
            return np.nan_to_num(self.spares(values, len(self.spare) + 1)[:-1], nan=1e300)
        except RejectionError:
            return np.full(len(self.spare), 1e300)

    def _unweight(self) -> str:
        """Set frequency weights to one: they are what the log likelihood is linear in."""
        draw = self.draws[0]
        for name in sorted(self.sum.inputs - self.flow.parameters.keys() - set(self.outcome)):
            weights = np.asarray(draw[name])
            if not weights.ndim or weights.shape != np.shape(draw[self.outcome[0]])[: weights.ndim]:
                continue
            if (weights == 1).all() or self.sum.at(draw | {name: 0 * weights}) != 0:
                continue
            part = weights * self.subject.rng.integers(0, 2, weights.shape)
            parts = (self.sum.at(draw | {name: one}) for one in (2 * part, 2 * (weights - part)))
            if math.isclose(sum(parts), 2 * self.sum.at(draw), rel_tol=1e-9):
                if (np.mod(weights, 1) != 0).any() or weights.min() < 0:
                    return f"is weighted by {name}, which are not all whole numbers"
                self.draws = [one | {name: np.ones_like(weights)} for one in self.draws]
                self.found = replace(self.found, weights=weights)
        return ""

    def _by_rows(self, independent: bool) -> tuple[str, int]:
        """The first fault, and the row at which it shows."""
        densities = sum(bool(term.uses) and not term.densities for term in self.terms)
        coupled, start, evaluations = independent, 0, 0
        # A recursion may need a few rows before it can be evaluated.
        while (
            start < min(2, self.count - 1) and self.sum.at(self._first(0, start + 1)) == -math.inf
        ):
            start += 1
        for turn, row in enumerate(self._order(start, 1 if independent else _FIRST_ROWS)):
            rows = [row] if independent else range(row + 1)
            values = self._reduced(self.draws[turn % len(self.draws)], rows)
            began = time.thread_time()
            total = self.sum.at(values)
            cost = (time.thread_time() - began) * evaluations
            is_needed = turn < _FIRST_ROWS - independent or not densities or not coupled
            if not is_needed and (turn >= _MOST_ROWS or cost > self.subject.time_left):
                continue
            calls = self.subject.calls
            held = 0 if independent or row == start else row
            before = self._first(turn, held)
            left = self.sum.at(before) if held else 0.0
            spares = self._spares_at(values) - (self._spares_at(before) if held else 0)
            elements = self._elements(values, held, row - len(rows) + 1)
            if not coupled and held:
                alone = self.sum.at(self._reduced(self.draws[turn % len(self.draws)], [row]))
                coupled = not math.isclose(total - left, alone, rel_tol=1e-9)
            event = blocks.event_mass(self.sum.at, values, elements, self._scales([]))
            if elements and self._fits(event, left, spares, 0.5):
                continue
            if fault := self._fault(values, elements, [row], left, spares):
                is_alone = held or independent or not row
                return f"{fault} over {f'row {row + 1}' if is_alone else 'its first rows'}", row
            densities += bool(elements)
            evaluations = self.subject.calls - calls
        return ("", 0) if densities else ("lacks the constants of a density", self.count)

    def _together(self) -> str | None:
        """The fault of the whole problem, or of its first rows at once; None if unknown."""
        whole, rng, shown = self.draws[0], self.subject.rng, None
        elements = [(name, at) for name in self.outcome for at in range(np.size(whole[name]))]
        apart = blocks.are_separable(self.sum.at, whole, elements, self._scales([]), rng)
        is_small = len(elements) <= (_MOST_WHOLE[self.found.discrete] if apart else 3)
        for turn, count in enumerate([self.count] * 2 if is_small else [2, 3][: self.count - 2]):
            values = self.draws[turn] if is_small else self._first(turn, count)
            elements, scales = self._elements(values, 0, 0), self._scales(range(count), not apart)
            precision = min(0.005, self.gap / 8)
            mass = blocks.block_mass(self.sum.at, values, elements, scales, rng, precision)
            # Rows that are coupled only in the whole, or a rough integral, would hide the fault.
            if not (mass and elements) or mass.coupled == apart or 8 * mass.error > self.gap:
                continue
            if not self._fits(mass, 0.0, self._spares_at(values), count / max(self.count, 1)):
                return self._described(mass, 0.0) + f" over its first {count} rows" * (not is_small)
            shown = ""
        return shown

    def _fault(
        self, values: Values, elements: list[Element], rows: list[int], left: float, spares: Floats
    ) -> str:
        mass = None
        for hinted in (False, True):
            scales = self._scales(rows, hinted)
            mass = blocks.block_mass(self.sum.at, values, elements, scales, self.subject.rng)
            if mass is None:
                return _UNKNOWN
            if self._fits(mass, left, spares, 1 / self.count):
                return ""
            if mass.logs.max(initial=-math.inf) > left:
                break
        assert mass
        self.gap = np.abs(np.add.outer(self.subsets @ spares, mass.logs - left)).min(initial=np.inf)
        return self._described(mass, left)

    def _fits(self, mass: Mass, left: float, spares: Floats, share: float) -> bool:
        """Keep the spare terms and the ranges under which the mass is right, if there are any."""
        tolerance = max(_ROW_TOLERANCE, _TOTAL_TOLERANCE * min(1, share or 1)) + 4.5 * mass.error
        gaps = np.abs(np.add.outer(self.subsets @ spares, mass.logs - left))
        allowed = [
            all(ends in self.ranges.get(name, [ends]) for name, ends in one.items())
            for one in mass.ranges
        ]
        if (fitting := (gaps < tolerance) & np.array(allowed, bool)).any():
            self.subsets = self.subsets[fitting.any(axis=1)]
            kept = [one for one, fits in zip(mass.ranges, fitting.any(axis=0), strict=True) if fits]
            self.ranges |= {name: {one[name] for one in kept} for name in kept[0]}
            self.found = replace(self.found, has_atoms=self.found.has_atoms or mass.has_atoms)
        return bool(fitting.any())

    @staticmethod
    def _described(mass: Mass, left: float) -> str:
        logs = mass.logs[np.isfinite(mass.logs)] - left
        if not len(logs):
            return "has no finite integral"
        return f"integrates to {math.exp(min(700, logs[0])):.5g} (log {logs[0]:+.4f}), not to 1,"

    def _rows_are_independent(self) -> bool:
        """Whether the log likelihood is a sum over rows, wherever they stand."""
        draw, order = self.draws[0], self.subject.rng.permutation(self.count)
        parts = [
            self._reduced(draw, one)
            for one in np.split(order, [1, self.count // 2 + 1])
            if len(one)
        ]
        if not math.isclose(sum(map(self.sum.at, parts)), self.sum.at(draw), rel_tol=1e-11):
            return False
        excess = sum(map(self._spares_at, parts)) - self._spares_at(draw)
        self.subsets = self.subsets[np.abs(self.subsets @ excess) < 1e-6]
        return True

    def _order(self, start: int, first: int) -> Iterator[int]:
        """The first rows, the extreme and the rarest in each column, the last, then any."""
        rows = [*range(start, min(start + first, self.count))]
        for name in sorted(self.sum.inputs - self.flow.parameters.keys()):
            column = np.asarray(self.draws[0][name])
            if column.shape == (self.count,):
                _, firsts, counts = np.unique(column, return_index=True, return_counts=True)
                rows += [firsts[0], firsts[-1], firsts[counts.argmin()]]
        rows += [self.count - 1]
        rows += self.subject.rng.permutation(self.count)[:_MOST_ROWS].tolist()
        yield from (int(row) for row in dict.fromkeys(rows) if row >= start)

    def _first(self, turn: int, count: int) -> Values:
        return self._reduced(self.draws[turn % len(self.draws)], range(count))

    def _reduced(self, values: Values, rows: Sequence[int] | Array) -> Values:
        """The problem with only some rows. An axis of size N - 1 stays one short."""
        values = values | {self.size: len(rows)}
        for name in (self.sum.inputs | self.spares.inputs | set(self.outcome)) - {self.size}:
            for axis, size in enumerate(self.flow.variables[name].sizes):
                if self.size in self.flow.reach(tokenize(size)):
                    array = np.asarray(values[name])
                    extra = array.shape[axis] - self.count
                    kept = np.arange(max(0, len(rows) + extra)) if extra else np.asarray(rows, int)
                    values[name] = array.take(kept, axis)
        return values

    def _elements(self, values: Values, held: int, offset: int) -> list[Element]:
        """The elements past the first `held` rows that the likelihood reads."""
        scales, found = self._scales([]), []
        for name in self.outcome:
            width = math.prod(np.shape(values[name])[1:])
            for at in range(held * width, np.size(values[name])):
                if blocks.has_effect(self.sum.at, values, (name, at), scales[name]):
                    found.append((name, at))
                else:
                    self.found.unread.add((name, at + offset * width))
        return found

    def _is_discrete(self, name: str) -> bool:
        return self.as_counts or self.flow.variables[name].base == "int"

    def _scales(self, rows: Sequence[int], hinted: bool = False) -> dict[str, Scale]:
        """A range may end at 0, 1, a declared bound, or where a cumulative function is taken."""
        terms, scales = (*self.terms, *self.spare), {}
        cuts = self._numbers(
            [one.variate for term in terms for one in term.uses if one.cumulative], rows
        )
        for name in self.outcome:
            seen, discrete = (
                np.ravel(self.subject.fixed[name]).astype(float),
                self._is_discrete(name),
            )
            # Only a whole number, as a code for a missing value, may lie outside the range.
            inside = seen[np.mod(seen, 1) != 0]
            ends = {
                end for end in (0.0, 1.0) if not (inside < end).any() or not (inside > end).any()
            }
            for bound in map(tokenize, self.flow.variables[name].bounds):
                is_listed = any(self.flow.data[one].sizes for one in self.flow.data_in(bound))
                (cuts if is_listed else ends).update(self._numbers([bound], rows))
            hints = (
                np.quantile(seen, np.linspace(0, 1, 9), method="nearest").tolist() if hinted else []
            )
            scales[name] = Scale(discrete, seen, ends, cuts, hints)
        return scales

    def _numbers(self, expressions: Sequence[Tokens], rows: Sequence[int]) -> set[float]:
        """The numbers that some expressions hold, or read from the data of some rows."""
        flow, found = self.flow, set[float]()
        for tokens in expressions:
            sign = -1 if tokens[0].text == "-" else 1
            found |= {sign * float(one.text) for one in tokens if one.kind == "number"}
            for name in flow.reach(tokens, True) & (flow.data | flow.derived).keys() - set(
                self.outcome
            ):
                column = np.asarray(self.subject.fixed[name], float)
                if column.shape in ((), (self.count,)):
                    found |= set(
                        np.ravel(column[list(rows)] if column.ndim else column)[:4].tolist()
                    )
        return set(filter(math.isfinite, found))
