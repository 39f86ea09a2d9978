"""The fitted rows with some columns changed, as shifts of their linear predictors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.fits.linear_maps import LinearMap
from bayeszoo.formulas.evaluation import Evaluator
from bayeszoo.formulas.formula import Formula
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.regression.estimability import Aliases
from bayeszoo.problems.regression.predictors import Predictor, predictor_on
from bayeszoo.problems.regression.preparing import (
    aliases_of,
    coding_of,
    fitted_formulas,
    predictors_of,
)
from bayeszoo.problems.regression.stacking import stacked
from bayeszoo.problems.selection import as_codes, collapse
from bayeszoo.problems.shapes import frame_of, observations_of
from bayeszoo.support.arrays import Array, Floats


@dataclass(frozen=True)
class Scenario:
    """Values to give some columns: one for all the rows, or an array with one for each."""

    changes: Mapping[str, Any]
    factor: Floats | None = None  # multiplies each row's mean before the rows are averaged
    # A nudge is magnified by this, to be judged estimable or not as a full-sized change would be.
    magnified: float = 1.0


@dataclass(frozen=True)
class Shift:
    """What a scenario adds to the linear predictors. Rows with one `pattern` move alike."""

    added: LinearMap
    estimable: Array
    pattern: Array

    def of(self, rows: Array) -> LinearMap:
        return self.added.take(self.pattern[rows])


@dataclass(frozen=True)
class _Terms:
    """The terms that some columns enter, on the rows that differ in what those terms use."""

    formulas: dict[str, Formula]
    pattern: Array
    first: Array
    columns: dict[str, pd.Series]


class Population:
    """The fitted rows, each once for every distinct set of values of the named columns."""

    def __init__(self, problem: Problem, names: Sequence[str]) -> None:
        self.problem, self._formulas = problem, fitted_formulas(problem)
        frame, seen = frame_of(problem), observations_of(problem)
        row_of, first = collapse([as_codes(frame[name]) for name in names], len(frame))
        trials = problem.rows.get("trials", np.ones(problem.size))[seen.row_of]
        self.people = np.bincount(row_of, seen.frequency * trials)
        self.frame = frame.iloc[first]
        self.columns = {name: self.frame[name] for name in problem.coding.columns}
        self.rows = seen.row_of[first]
        self._terms: dict[frozenset[str], tuple[_Terms, LinearMap, list[Predictor]]] = {}

    @cached_property
    def linear(self) -> LinearMap:
        return LinearMap.of(self.problem.constants, self.problem.rows).take(self.rows)

    def changed(self, changes: Mapping[str, Any], rows: Array) -> dict[str, pd.Series]:
        """The changed columns, on some of the rows."""
        index, found = self.frame.index[rows], {}
        for name, value in changes.items():
            kind = self.columns[name].dtype
            if isinstance(kind, pd.CategoricalDtype):
                codes = np.full(len(rows), kind.categories.get_loc(value))
                value = pd.Categorical.from_codes(codes, dtype=kind)
            elif np.ndim(value):
                value = value[rows]
            found[name] = pd.Series(value, index, name=name)
        return found

    def shift(self, scenario: Scenario) -> Shift:
        """Only the terms that a change enters are built again, and each row keeps its groups."""
        names = frozenset(scenario.changes)
        if names not in self._terms:
            terms = self._terms_with(names)
            self._terms = {names: (terms, *self._built(terms, terms.columns))}
        terms, before, old = self._terms[names]
        after, new = self._built(terms, terms.columns | self.changed(scenario.changes, terms.first))
        estimable = np.ones(len(terms.first), bool)
        for (aliases, full), was, now in zip(self._aliases, old, new, strict=False):
            here, there = _positions(now.design.names, full)
            moved = scenario.magnified * (now.design.matrix - was.design.matrix)[:, here]
            estimable &= Aliases(
                aliases.directions[there], np.zeros(()), aliases.tolerance
            ).estimable(moved)
        return Shift(after - before, estimable, terms.pattern)

    def under(self, scenario: Scenario, rows: Array) -> Problem:
        """The problem on some rows, with their own terms changed and their other data kept.

        In a matched set, that changes each member in turn while its rivals stay as they were.
        """
        problem = self.problem.take(self.rows[rows])
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        predictors = self._predictors(
            self._formulas, columns | self.changed(scenario.changes, rows)
        )
        pairs = zip(predictors, coding_of(problem).predictors, strict=True)
        data = stacked(problem.model, [one.only(kept.coefficients) for one, kept in pairs])[1]
        return replace(problem, rows=problem.rows | {x: data[x] for x in ("X", "Z", "offsets")})

    def _predictors(
        self, formulas: Mapping[str, Formula], columns: Mapping[str, pd.Series]
    ) -> list[Predictor]:
        problem, count = self.problem, max(map(len, columns.values()), default=1)
        rows = Evaluator(columns, np.ones(count), problem.coding.state)
        return [
            predictor_on(problem.model, name, formula, rows, problem.categories)
            for name, formula in formulas.items()
        ]

    @cached_property
    def _aliases(self) -> list[tuple[Aliases, list[str]]]:
        """For each predictor, its aliases and its design's columns; nothing if none was dropped."""
        full = [one.design.names for one in predictors_of(self.problem)]
        if full == [one.coefficients for one in coding_of(self.problem).predictors]:
            return []
        return list(zip(aliases_of(self.problem), full, strict=True))

    def _terms_with(self, names: frozenset[str]) -> _Terms:
        varies = any(
            names & set(part.columns)
            for one in self._formulas.values()
            for part in (
                *(term.x for term in one.smooths),
                *(part for term in one.groups for part in term.varying.expressions),
            )
        )
        formulas = {key: _narrowed(one, names, varies) for key, one in self._formulas.items()}
        used = {name for one in formulas.values() for name in one.columns(with_response=False)}
        used |= {name for one in formulas.values() for x in one.smooths for name in x.x.columns}
        columns = {name: self.columns[name] for name in sorted(used | names)}
        pattern, first = collapse(list(map(as_codes, columns.values())), len(self.people))
        return _Terms(formulas, pattern, first, {k: x.take(first) for k, x in columns.items()})

    def _built(
        self, terms: _Terms, columns: Mapping[str, pd.Series]
    ) -> tuple[LinearMap, list[Predictor]]:
        problem, predictors = self.problem, self._predictors(terms.formulas, columns)
        kept, places, start = [], [], 0
        for found, one in zip(predictors, coding_of(problem).predictors, strict=True):
            here, there = _positions(found.design.names, one.coefficients)
            kept.append(found.only([found.design.names[at] for at in here]))
            places += [start + at for at in there]
            start += len(one.coefficients)
        data = stacked(problem.model, kept)[1]
        data["member"] = problem.rows["member"][self.rows[terms.first]]
        return LinearMap.of(problem.constants, data, np.array(places, dtype=int)), predictors


def _narrowed(formula: Formula, names: frozenset[str], varies: bool) -> Formula:
    """The terms that use the named columns, with those that decide how their factors are coded."""
    terms = formula.fixed.terms
    parts = {part for term in terms if any(names & set(x.columns) for x in term) for part in term}
    if formula.fixed.intercept:
        terms = tuple(term for term in terms if parts & set(term))
    return replace(
        formula,
        fixed=replace(formula.fixed, terms=terms),
        offsets=tuple(part for part in formula.offsets if names & set(part.columns)),
        groups=formula.groups if varies else (),
        smooths=formula.smooths if varies else (),
    )


def _positions(some: list[str], others: list[str]) -> tuple[list[int], list[int]]:
    """Where the names that two lists share are in each."""
    place = {name: at for at, name in enumerate(others)}
    here = [at for at, name in enumerate(some) if name in place]
    return here, [place[some[at]] for at in here]
