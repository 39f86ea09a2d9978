"""Evaluating a formula's expressions on rows of data."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, FormulaError, listing, suggest
from bayeszoo.formulas.expressions import ELEMENTWISE, FACTOR_FUNCTIONS, OPERATORS, Expression
from bayeszoo.reading.cells import label, place
from bayeszoo.reading.columns import as_factor
from bayeszoo.reading.spellings import find_level, matching_key, require_typed_codes
from bayeszoo.support.arrays import Array, Floats

MOST_DEGREE = 10
MOST_STEPS = 50


@dataclass(frozen=True)
class Factor:
    codes: Array
    levels: list[str]  # the first is the baseline


class Evaluator:
    """Evaluates expressions on rows. Levels and centres are learnt once, into `state`."""

    def __init__(
        self, columns: Mapping[str, pd.Series], weight: Floats, state: dict[str, Any]
    ) -> None:
        self.columns, self.weight, self.state = columns, weight, state
        self._known: dict[Expression, Floats | Factor] = {}

    def variable(self, expression: Expression) -> Floats | Factor:
        """Numbers, shaped (rows,) or (rows, k), or a factor."""
        if expression not in self._known:
            value = self.raw(expression)
            was_factor = expression.text in self.state.get("levels", {})
            if was_factor or (_is_text(value) and "fitted" not in self.state):
                self._known[expression] = self._factor(expression, value)
            else:
                self._known[expression] = self._finite(expression, value)
        return self._known[expression]

    def numbers(self, expression: Expression) -> Floats:
        return self._finite(expression, self.raw(expression))

    def column_of_numbers(self, expression: Expression) -> Floats:
        numbers = self.numbers(expression)
        if numbers.ndim != 1:
            raise FormulaError(f"{expression.text} gives several columns where one is needed.")
        return numbers

    def series(self, expression: Expression) -> pd.Series:
        """One value a row, of whatever type, under the expression's name."""
        value = self.raw(expression)
        if isinstance(value, pd.Series):
            return value
        index = self.columns[expression.columns[0]].index
        return pd.Series(self.column_of_numbers(expression), index, name=expression.name)

    def raw(self, expression: Expression) -> Any:
        if expression.is_column:
            return self.columns[expression.columns[0]]
        try:
            with np.errstate(all="ignore"):
                return self._node(expression.tree, expression)
        except (TypeError, ValueError, KeyError) as error:
            raise FormulaError(
                f"Cannot evaluate {expression.text}. Check its arguments against the list of "
                "formula functions in the manual."
            ) from error

    def _node(self, node: ast.expr, expression: Expression) -> Any:
        if isinstance(node, ast.Constant):
            return node.value if isinstance(node.value, str | bool) else np.float64(node.value)  # type: ignore[arg-type]
        if isinstance(node, ast.Name):
            return self.columns[expression.columns[int(node.id[1:])]]
        if isinstance(node, ast.Call):
            arguments = [self._node(argument, expression) for argument in node.args]
            named = {str(k.arg): self._node(k.value, expression) for k in node.keywords}
            key = f"{expression.text}@{node.col_offset}"
            return self._call(getattr(node.func, "id", ""), key, *arguments, **named)
        if isinstance(node, ast.BoolOp):
            truths = [_as_numbers(self._node(part, expression)) != 0 for part in node.values]
            return (
                np.all(truths, axis=0) if isinstance(node.op, ast.And) else np.any(truths, axis=0)
            )
        operands = [n for n in ast.iter_child_nodes(node) if isinstance(n, ast.expr)]
        sign = next(n for n in ast.iter_child_nodes(node) if not isinstance(n, ast.expr))
        values = [self._node(operand, expression) for operand in operands]
        if isinstance(sign, ast.Eq | ast.NotEq) and isinstance(values[-1], str):
            column = pd.Categorical(as_factor(values[0]))
            if "fitted" not in self.state:
                level_position(values[1], column.categories.tolist(), values[0].name)
            spelling = matching_key(column.categories)
            same = np.array([spelling(x) == spelling(values[1]) for x in column.categories])[
                column.codes
            ]
            return same == isinstance(sign, ast.Eq)
        return OPERATORS[type(sign)](*map(_as_numbers, values))

    def _call(self, function: str, key: str, /, x: Any, *rest: Any, **named: Any) -> Any:
        if function in FACTOR_FUNCTIONS:
            return self._with_baseline(x, *rest, **named)
        if function == "cbind":
            return np.column_stack([_as_numbers(column) for column in (x, *rest)])
        if function == "poly":
            return self._polynomial(key, x, *rest, **named)
        if function == "scale":
            return self._standardised(key, x, *rest, **named)
        if rest or named:
            raise TypeError
        if function == "mo":
            return self._ordered(pd.Series(x))
        if function == "center":
            return self._standardised(key, x, scale=False)
        return ELEMENTWISE[function](_as_numbers(x))

    def _with_baseline(self, x: Any, ref: Any = None) -> pd.Series:
        column = as_factor(pd.Series(x))
        if ref is None or "fitted" in self.state:
            return column
        levels = column.cat.categories.tolist()
        if isinstance(ref, pd.Series):
            raise FormulaError(f'Put the baseline in quotes: C({column.name}, ref="{ref.name}").')
        first = levels.pop(level_position(ref, levels, column.name))
        return column.cat.reorder_categories([first, *levels])

    def _ordered(self, column: pd.Series) -> pd.Series:
        """A factor whose order is known, because it was declared or its levels are numbers."""
        factor = as_factor(column)
        if "fitted" in self.state:
            return factor
        levels = factor.cat.remove_unused_categories().cat.categories
        numbers = pd.to_numeric(pd.Series(levels), errors="coerce")
        if not (factor.cat.ordered or numbers.notna().all()):
            raise DataError(
                f"mo() needs the order of the levels of {column.name} ({listing(levels)}). Make "
                "the column an ordered Categorical, or number its levels."
            )
        if not 2 <= len(levels) <= MOST_STEPS:
            raise DataError(
                f"mo() needs from 2 to {MOST_STEPS} levels, and {column.name} has "
                f"{len(levels):,}. For a measurement, use s()."
            )
        return (
            factor
            if factor.cat.ordered
            else factor.cat.set_categories(levels[np.argsort(numbers.to_numpy())])
        )

    def _standardised(
        self, key: str, x: Any, center: float | bool = True, scale: float | bool = True
    ) -> Floats:
        """As R's scale: each of the two is a switch, or the number to use."""
        values = _as_numbers(x)
        if key not in self.state:
            mean = np.average(values, 0, self.weight) if center is True else np.float64(center)
            variance = self.weight @ (values - mean) ** 2 / max(self.weight.sum() - 1, 1)
            self.state[key] = [mean.tolist(), np.where(variance, np.sqrt(variance), 1).tolist()]
        mean, sd = map(np.asarray, self.state[key])
        divisor = sd if scale is True else 1 if scale is False else float(scale)
        return np.asarray((values - mean) / divisor)

    def _polynomial(self, key: str, x: Any, degree: float = 1, *, raw: bool = False) -> Floats:
        """Orthonormal polynomials or plain powers, as R's poly gives."""
        if degree not in range(1, MOST_DEGREE + 1):
            raise FormulaError(
                f"The degree in poly() must be a whole number from 1 to {MOST_DEGREE}."
            )
        x = _as_numbers(x) if raw else self._standardised(key, x)
        powers = np.vander(x, int(degree) + 1, increasing=True)
        if raw:
            return powers[:, 1:]
        if f"{key} basis" not in self.state:
            if len(np.unique(x)) <= degree:
                raise FormulaError(
                    f"poly() of degree {degree:g} needs more distinct values than that."
                )
            root = np.linalg.qr(powers * np.sqrt(self.weight)[:, None], mode="r")
            self.state[f"{key} basis"] = (np.linalg.inv(root) * np.sign(np.diag(root))).tolist()
        return np.asarray(powers @ np.array(self.state[f"{key} basis"]))[:, 1:]

    def _factor(self, expression: Expression, value: pd.Series) -> Factor:
        column = pd.Categorical(value if _is_text(value) else as_factor(value))
        present = np.flatnonzero(np.bincount(column.codes))
        found = [label(level) for level in column.categories[present].tolist()]
        levels = self.state.setdefault("levels", {}).setdefault(expression.text, found)
        if found != levels and not _is_text(self.columns[expression.columns[0]]):
            require_typed_codes(found, levels, expression.name)
        codes = np.zeros(len(column.categories), dtype=int)
        codes[present] = (
            np.arange(len(found))
            if found == levels
            else [level_position(level, levels, expression.name) for level in found]
        )
        return Factor(codes[column.codes], levels)

    def _finite(self, expression: Expression, value: Any) -> Floats:
        numbers = _as_numbers(value)
        undefined = ~np.isfinite(numbers).reshape(len(numbers), -1).all(axis=1)
        if undefined.any():
            raise DataError(
                f"{place(self.columns[expression.columns[0]], np.asarray(undefined))}, where "
                f"{expression.text} is not a finite number. Change the formula or drop such rows."
            )
        return numbers


def _is_text(value: Any) -> bool:
    return isinstance(value, pd.Series) and isinstance(value.dtype, pd.CategoricalDtype)


def _as_numbers(value: Any) -> Floats:
    if _is_text(value):
        raise DataError(
            f"Column {value.name!r} holds labels such as {value.iloc[0]!r} where numbers are "
            "needed. Use a numeric column, or a model for categories."
        )
    return np.asarray(value.to_numpy() if isinstance(value, pd.Series) else value, dtype=float)


def level_position(level: object, levels: list[str], column: object) -> int:
    if (position := find_level(level, levels)) is not None:
        return position
    raise DataError(f"{column} has no level {label(level)!r}. {suggest(level, levels)}")
