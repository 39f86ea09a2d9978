"""What changing one column does to a regression's linear predictors.

A coefficient alone misleads when its column is in an interaction or a curve. The difference
between two rows of the design does not, whatever the coding, so every term is described by those.
"""

import ast
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeszoo.fits.effects.predictor_roles import Column, columns_of
from bayeszoo.formulas.evaluation import Evaluator
from bayeszoo.formulas.formula import Formula
from bayeszoo.problems.regression.coefficient_names import coefficients_of
from bayeszoo.problems.regression.predictors import BY_CUTPOINT, MAIN, predictor_on
from bayeszoo.problems.regression.preparing import (
    aliases_of,
    coding_of,
    fitted_formulas,
    with_row_for_each_member,
)
from bayeszoo.problems.shapes import observations_of
from bayeszoo.reading.cells import label
from bayeszoo.support.arrays import Floats

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

Values = dict[str, Any]
QUARTILES = (0.25, 0.75)
_ALONG_A_CURVE = (0.5, 0.1, 0.9)
_MOST_CROSSED = 8  # combinations of moderators; past this, each is varied alone
_LOGS = ("log", "log2", "log10")


@dataclass(frozen=True)
class Change:
    """One column's effect in one predictor: from `start` to each of `ends`, in each setting."""

    name: str
    predictor: str
    shape: str  # "levels", "curve", "line" or "doubling"
    start: Any
    ends: list[Any]
    moderators: list[str]  # the columns that share a term with it
    settings: list[Values]  # of the moderators
    # Shaped (categories or cutpoints, ends, settings, draws). NaN where it cannot be estimated.
    draws: Floats

    @property
    def rows(self) -> Iterator[Values]:
        """Pairs of rows: after the change, then before."""
        for end, setting in itertools.product(self.ends, self.settings):
            yield from (setting | {self.name: value} for value in (end, self.start))


class Changes:
    """A regression's columns, and their effects with group effects of zero."""

    def __init__(self, fit: "Fit") -> None:
        self.fit, self.problem = fit, with_row_for_each_member(fit.problem)
        self.formulas = fitted_formulas(self.problem)
        self.columns = columns_of(self.problem)
        people = fit.problem.members is None
        self._weights = observations_of(fit.problem).frequency if people else None

    @cached_property
    def names(self) -> list[str]:
        """The columns that have coefficients, in the formulas' order."""
        parts = (part for one in self.formulas.values() for part in one.fixed.expressions)
        return list(dict.fromkeys(name for part in parts for name in part.columns))

    def of(self, names: Sequence[str]) -> list[Change]:
        """The effect of each column in each predictor that has it, predictor by predictor."""
        found = []
        for predictor in (name for name in self.formulas if name != BY_CUTPOINT):
            sources = [predictor, *[BY_CUTPOINT] * (predictor == MAIN)]
            formulas = {name: self.formulas[name] for name in sources if name in self.formulas}
            planned = self._planned(names, predictor, formulas.values())
            rows = [row for change in planned for row in change.rows]
            if not rows:
                continue
            draws = {name: self._differences(name, rows) for name in formulas}
            by_cutpoint = formulas.get(BY_CUTPOINT)
            specific, at = by_cutpoint.columns() if by_cutpoint else [], 0
            for change in planned:
                shape = (len(change.ends), len(change.settings))
                own = slice(at, at := at + math.prod(shape))
                total = draws[predictor][:, own]
                total = total + draws[BY_CUTPOINT][:, own] if change.name in specific else total
                found.append(replace(change, draws=total.reshape(len(total), *shape, -1)))
        return found

    def values(self, name: str, shares: Sequence[float] = QUARTILES) -> list[Any]:
        """A factor's levels, or a measurement's quantiles, rounded for reading."""
        column = self.columns[name]
        if column.levels is not None:
            return column.levels
        x = column.values.to_numpy(float)
        found = np.quantile(x, shares, weights=self._weights, method="inverted_cdf")
        if len(shares) > 1 and not np.ptp(found):
            found = np.append(found[0], [x.min(), x.max()])
        # Three figures at least, so that no value is rounded out of a logarithm's domain.
        places = [2 - math.floor(math.log10(min(x.std(), abs(one)) or 1)) for one in found]
        return list(dict.fromkeys(map(round, found.tolist(), np.maximum(places, 0).tolist())))

    def _planned(
        self, names: Sequence[str], predictor: str, formulas: Iterable[Formula]
    ) -> list[Change]:
        terms = [term for one in formulas for term in one.fixed.terms]
        smooth = {name for one in self.formulas[predictor].smooths for name in one.x.columns}
        used = [[name for part in term for name in part.columns] for term in terms]
        planned = []
        for name in names:
            own = [columns for columns in used if name in columns]
            if not own:
                continue
            moderators = list(dict.fromkeys(x for columns in own for x in columns if x != name))
            curved = name in smooth or any(columns.count(name) > 1 for columns in own)
            shape, (start, *ends) = self._steps(self.columns[name], curved)
            settings, nothing = self._settings(moderators), np.empty(0)
            if ends:
                planned.append(
                    Change(name, predictor, shape, start, ends, moderators, settings, nothing)
                )
        return planned

    def _steps(self, column: Column, curved: bool) -> tuple[str, list[Any]]:
        if column.levels is not None:
            return "levels", column.levels
        forms, middle = set(map(_form, column.expressions)), self._typical[column.name]
        if not curved and forms <= {"", "center", "scale"}:
            # One unit would round to nothing among thousands, and overshoot a share's whole range.
            spread, span = column.values.std(), column.values.max() - column.values.min()
            step = 10.0 ** math.floor(math.log10(spread)) if spread >= 100 or span <= 1 else 1
            return "line", [middle, middle + step]
        if not curved and forms <= set(_LOGS):
            return "doubling", [middle, 2 * middle]
        return "curve", self.values(column.name, _ALONG_A_CURVE)

    def _settings(self, moderators: list[str]) -> list[Values]:
        values = {name: self.values(name) for name in moderators}
        if math.prod(map(len, values.values())) <= _MOST_CROSSED:
            crossed = itertools.product(*values.values())
            return [dict(zip(values, one, strict=True)) for one in crossed]
        return [{name: value} for name in moderators for value in values[name]]

    @cached_property
    def _typical(self) -> Values:
        """Each measurement's median and each factor's commonest level."""
        typical = {}
        for name, column in self.columns.items():
            if column.levels is None:
                typical[name] = self.values(name, [0.5])[0]
            else:
                codes, levels = column.values.factorize()
                typical[name] = levels[int(np.bincount(codes, self._weights).argmax())]
        return typical

    def _differences(self, name: str, rows: list[Values]) -> Floats:
        """One predictor's change within each pair of rows, shaped (copies, pairs, draws)."""
        problem, values = self.problem, self.fit.posterior.values
        columns = {
            key: pd.Series(
                [row.get(key, self._typical[key]) for row in rows],
                dtype=float if column.levels is None else column.values.dtype,
                name=key,
            )
            for key, column in self.columns.items()
        }
        evaluator = Evaluator(columns, np.ones(len(rows)), problem.coding.state)
        formula = replace(self.formulas[name], groups=(), offsets=())
        predictor = predictor_on(problem.model, name, formula, evaluator, problem.categories)
        design, position = predictor.design, list(self.formulas).index(name)
        kept = coding_of(problem).predictors[position].coefficients
        steps = design.matrix[::2] - design.matrix[1::2]
        own = [one.predictor == name for one in coefficients_of(problem)]
        beta = values["beta"][:, own] if own else np.empty((len(self.fit.posterior.points), 0))
        beta = beta.reshape(len(beta), len(predictor.prefixes), len(kept)).transpose(1, 2, 0)
        draws: Floats = steps[:, np.isin(design.names, kept)] @ beta
        for spline, into in predictor.varying():
            labels = next(one.labels for one in problem.outputs if one.variable == "effect")
            effects = values["effect"][:, [labels.index(x) for x in spline.effect_labels]]
            for copy, sign in into.items():
                draws[copy] += sign * (spline.values[::2] - spline.values[1::2]) @ effects.T
        if design.names != kept:
            aliases = aliases_of(problem)[position]
            draws[:, ~replace(aliases, constants=0 * aliases.constants).estimable(steps)] = np.nan
        return draws


def values_named(values: Values) -> str:
    """As "smoke = 1 and age = 30"."""
    return " and ".join(f"{name} = {label(value)}" for name, value in values.items())


def _form(part: Any) -> str | None:
    """The function that is applied straight to a column: "" for none, None for anything else."""
    if part.is_column:
        return ""
    is_plain_call = isinstance(part.tree, ast.Call) and isinstance(part.tree.args[0], ast.Name)
    return str(part.function) if is_plain_call else None
