"""How each column enters a regression, and so how to change it to see its effect."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.formulas.evaluation import Evaluator
from bayeszoo.formulas.expressions import FACTOR_FUNCTIONS, Expression
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.regression.preparing import fitted_formulas
from bayeszoo.problems.shapes import frame_of
from bayeszoo.reading.cells import label
from bayeszoo.support.arrays import Array, Floats

NUDGE = 1e-4  # the largest step of a derivative, in standard deviations
_AS_LEVELS = (*FACTOR_FUNCTIONS, "mo")
_MOST_STEPS = 50
_MOST_SHRINKS = 40
_BEND = 1e-3  # how far the slopes on the two sides of a value may differ


@dataclass(frozen=True)
class Column:
    """A column of the data, with the expressions that use it in any of the model's formulas."""

    name: str
    values: pd.Series
    expressions: list[Expression]
    state: dict[str, Any]
    offset_only: bool

    @cached_property
    def is_factor(self) -> bool:
        """Whether it can take only the values that were fitted."""
        return isinstance(self.values.dtype, pd.CategoricalDtype) or bool(self._coded)

    @cached_property
    def levels(self) -> list[Any] | None:
        """The values to compare, the baseline first. None for a measurement.

        A column that enters only through steps, such as I(x > 0), has a value on each step.
        """
        if not self.is_factor and self.values.nunique() > 2:
            return self._step_values()
        present = self.values.drop_duplicates().sort_values().tolist()
        by_label = {label(value): value for value in present}
        order = self._coded or list(by_label)
        return [by_label[level] for level in order] if set(order) == set(by_label) else present

    @cached_property
    def unit(self) -> float:
        """A round change in a measurement: one, or less where one would be a leap."""
        whole = (self.values % 1 == 0).all()
        return 1.0 if whole else min(1.0, 10 ** np.floor(np.log10(self.values.std())))

    def nudges(self, rows: Mapping[str, pd.Series]) -> Floats | None:
        """For each row, a step within which the model is straight. None if some row has no slope.

        That is so at a jump, at a kink, and at the end of a domain, as for sqrt at zero.
        """
        if any(_is_step(node) for part in self.expressions for node in self._above(part)):
            return None
        x = rows[self.name].to_numpy(float)
        step = np.full(len(x), NUDGE * self.values.std())
        if all(part.is_column for part in self.expressions):
            return step
        here, usual = self._evaluated(rows, x), None
        for _ in range(_MOST_SHRINKS):
            with np.errstate(all="ignore"):
                up = (self._evaluated(rows, x + step) - here) / step[:, None]
                down = (here - self._evaluated(rows, x - step)) / step[:, None]
                if usual is None:
                    usual = np.quantile(np.abs(np.nan_to_num(up)), 0.5, axis=0)
                straight = np.abs(up - down) <= _BEND * (np.minimum(abs(up), abs(down)) + usual)
            if (straight := straight.all(axis=1)).all():
                return step
            step[~straight] /= 10
            if (step < 1e-10 * np.abs(x))[~straight].any():
                break
        return None

    def defined(self, rows: Mapping[str, pd.Series], x: Floats) -> Array:
        """For each row, whether the model can be evaluated with the column at `x`."""
        return np.asarray(np.isfinite(self._evaluated(rows, x)).all(axis=1))

    @cached_property
    def _coded(self) -> list[str]:
        """Its levels in the model's order, if it is itself a factor there."""
        coded = self.state.get("levels", {})
        for part in self.expressions:
            inner = part.tree.args[0] if isinstance(part.tree, ast.Call) else part.tree
            if part.text in coded and isinstance(inner, ast.Name):
                return list(coded[part.text])
        return []

    def _evaluated(self, rows: Mapping[str, pd.Series], x: Floats) -> Floats:
        changed = {**rows, self.name: pd.Series(x, rows[self.name].index, name=self.name)}
        evaluator = Evaluator(changed, np.ones(len(x)), self.state)
        numeric = [part for part in self.expressions if part.function not in _AS_LEVELS]
        found = [np.asarray(evaluator.raw(part), dtype=float) for part in numeric]
        return np.column_stack([x, *found])

    def _step_values(self) -> list[Any] | None:
        steps = [(part, node) for part in self.expressions for node in self._uses(part, part.tree)]
        if any(isinstance(node, ast.Name) for _, node in steps):
            return None
        x = self.values.drop_duplicates().sort_values()
        rows = Evaluator({self.name: x}, np.ones(len(x)), self.state)
        found = [np.asarray(rows.raw(replace(part, tree=node))) for part, node in steps]
        step_of = pd.MultiIndex.from_arrays(found).factorize()[0]
        firsts = np.unique(step_of, return_index=True)[1]
        as_levels = any(part.function in _AS_LEVELS for part in self.expressions)
        if len(firsts) < 2 or (len(firsts) > _MOST_STEPS and not as_levels):
            return None
        firsts[0] = firsts[1] - 1  # The value just below the first step shows where it lies.
        return list(x.iloc[firsts].tolist())

    def _uses(self, part: Expression, node: ast.AST) -> Iterator[Any]:
        """The outermost steps in this column alone, and each use of it outside them."""
        names = _columns_in(part, node)
        if names == {self.name} and (_is_step(node) or isinstance(node, ast.Name)):
            yield node
        elif self.name in names:
            for child in ast.iter_child_nodes(node):
                yield from self._uses(part, child)

    def _above(self, part: Expression) -> list[ast.AST]:
        return [node for node in ast.walk(part.tree) if self.name in _columns_in(part, node)]


def columns_of(problem: Problem) -> dict[str, Column]:
    """Every column that a regression's formulas compute with, which leaves out groups' names."""
    formulas = fitted_formulas(problem).values()
    parts = [part for one in formulas for part in one.fixed.expressions]
    parts += [part for one in formulas for term in one.groups for part in term.varying.expressions]
    predictors = {name for part in parts for name in part.columns}
    uses: dict[str, list[Expression]] = {}
    for part in dict.fromkeys([*parts, *(part for one in formulas for part in one.offsets)]):
        for name in dict.fromkeys(part.columns):
            uses.setdefault(name, []).append(part)
    frame, state = frame_of(problem), problem.coding.state
    return {
        name: Column(name, frame[name], found, state, name not in predictors)
        for name, found in uses.items()
    }


def _is_step(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return getattr(node.func, "id", "") in ("round", *_AS_LEVELS)
    return isinstance(node, ast.Compare | ast.BoolOp)


def _columns_in(part: Expression, node: ast.AST) -> set[str]:
    names = {f"c{at}": name for at, name in enumerate(part.columns)}
    return {names[x.id] for x in ast.walk(node) if isinstance(x, ast.Name) and x.id in names}
