"""Matched sets, as strata(set) names them: each member's row also carries those of its rivals.

A fit has one row a set, and so a set is its observation. A prediction has one row a member.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, listing
from bayeszoo.formulas.design import MOST_CELLS, Design
from bayeszoo.formulas.formula import Formula
from bayeszoo.problems.problem import Observations, Problem
from bayeszoo.problems.selection import as_codes, collapse
from bayeszoo.support.arrays import Array, Floats

MOST_STEPS = 5000  # the largest set's size, times the most cases in a set
_ABSENT = -1e10  # the offset of a rival that a small set does not have
# What each of a member's data is for such a rival.
_BLANKS = {"X": 0.0, "offsets": _ABSENT, "y": 0.0, "Z": 0.0, "member": 1}


@dataclass(frozen=True)
class Sets:
    """Which set each member is in."""

    number: Array

    @classmethod
    def of(cls, formula: Formula, columns: Mapping[str, pd.Series] | pd.DataFrame) -> "Sets":
        codes = [as_codes(columns[part.columns[0]]) for part in formula.strata]
        return cls(collapse(codes, len(codes[0]))[0])

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.number)

    def totals(self, values: Array) -> Array:
        """For each member, the sum over its set."""
        return np.asarray(np.bincount(self.number, values)[self.number])

    def informative(self, y: Array) -> Array:
        """Whether each member's set has both a case and a control."""
        return np.asarray((self.totals(y) > 0) & (self.totals(1 - y) > 0))

    def centred(self, design: Design, weight: Floats) -> Design:
        """Only differences within a set inform the coefficients."""
        matrix = design.matrix.copy()
        for column in matrix.T:
            size = np.abs(column).max()
            column -= self.totals(weight * column) / self.totals(weight)
            column[np.abs(column) <= 1e-13 * size] = 0
        return replace(design, matrix=matrix)

    def rivals(self, members: Array) -> Array:
        """The others in each of these members' sets, shaped (members, most), and -1 for none."""
        order, place, starts = self._order
        number, steps = self.number[members, None], np.arange(1, max(self.sizes.max(), 2))
        found = order[starts[number] + (place[members, None] + steps) % self.sizes[number]]
        return np.where(steps < self.sizes[number], found, -1)

    def representatives(self) -> Array:
        """One member of each set. Files list cases first, and checks need a fair choice."""
        order, _, starts = self._order
        return np.asarray(order[starts + np.random.default_rng(0).integers(self.sizes)])

    @cached_property
    def _order(self) -> tuple[Array, Array, Array]:
        """The members set by set, each one's place in its set, and where each set starts."""
        order, starts = np.argsort(self.number, kind="stable"), np.cumsum(self.sizes) - self.sizes
        return order, np.argsort(order) - starts[self.number], starts


def by_set(problem: Problem, formula: Formula, frame: pd.DataFrame) -> Problem:
    """A problem whose rows are the members in `frame`, with a row for each set instead."""
    sets, seen = Sets.of(formula, frame), problem.observations
    assert seen is not None
    chosen = sets.representatives()
    if (uneven := seen.frequency != seen.frequency[chosen][sets.number]).any():
        raise DataError(
            f"A weight counts whole sets, but differs in the set of row {frame.index[uneven][0]}. "
            "Give each set one weight, or list its members one to a row."
        )
    other = _with_rivals(problem, seen, sets, chosen, problem.rows["y"][seen.row_of])
    note = f"The sets have {len(frame):,} members, of whom {other.rows['cases'].sum():,} are cases."
    return replace(other, frame=frame.iloc[chosen], members=frame, notes=[*problem.notes, note])


def by_member(problem: Problem, formula: Formula, frame: pd.DataFrame, y: Array | None) -> Problem:
    """The same with a row for each member. With no outcome `y`, each set has one case."""
    sets, seen = Sets.of(formula, frame), problem.observations
    assert seen is not None
    everyone = np.arange(len(frame))
    return _with_rivals(
        problem, seen, sets, everyone, np.isin(everyone, sets.representatives()) if y is None else y
    )


def left_out(frame: pd.DataFrame, formula: Formula, informative: Array) -> str:
    """A sentence on the sets that lack a case or a control. If all do, they are refused."""
    names = [part.columns[0] for part in formula.strata]
    if not informative.any():
        raise DataError(
            f"No set of {listing(names)} has both a case and a control. strata() must name the "
            "matched set or the choice, with a row for each of its members."
        )
    labels = frame.loc[~informative, names].drop_duplicates().astype(str).agg(":".join, axis=1)
    return (
        f"Dropped {len(labels):,} sets that lack a case or a control, and so say nothing: "
        f"{listing(labels, 5)}."
    )


def _with_rivals(
    problem: Problem, seen: Observations, sets: Sets, chosen: Array, y: Array
) -> Problem:
    own = {name: values[seen.row_of] for name, values in problem.rows.items()} | {"y": 1 * y}
    cases, size = sets.totals(y).astype(int), int(sets.sizes.max())
    width = 2 + own["X"].shape[1] + 2 * own["Z"].shape[1]
    if size * cases.max() > MOST_STEPS or len(chosen) * size * width > MOST_CELLS:
        raise DataError(
            f"Sets of up to {size:,} members and {cases.max():,} cases are too large: the limits "
            f"are {MOST_STEPS:,} in their product and {MOST_CELLS:,} numbers in all. Sets so large "
            "need no conditioning: use logistic, with C(set) or (1 | set)."
        )
    rivals = sets.rivals(chosen)
    rows = {name: values[chosen] for name, values in own.items()}
    for name, blank in _BLANKS.items():
        values = own[name].reshape(len(y), -1)
        padded = np.vstack([values, np.full((1, values.shape[1]), blank)])
        rows[f"rival_{name}"] = padded[rivals].reshape(len(chosen), -1)
    frequency, each = seen.frequency[chosen], np.arange(len(chosen))
    rows |= {"cases": cases[chosen], "weight": frequency.astype(float)}
    values = seen.values[seen.row_of[chosen]]
    return replace(
        problem,
        rows=rows,
        constants=problem.constants | {"J": rivals.shape[1]},
        observations=replace(
            seen,
            unit="set",
            values=values,
            row_of=each,
            frequency=frequency,
            kept=seen.kept[chosen],
        ),
    )
