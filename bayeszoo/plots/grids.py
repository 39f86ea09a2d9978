"""The predictor values that an effect plot predicts at."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import BayesZooError, require_choice
from bayeszoo.fits.group_choices import only_groups
from bayeszoo.formulas.expressions import Expression, tokens_of
from bayeszoo.plots import canvas
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.regression.preparing import fitted_formulas
from bayeszoo.problems.shapes import frame_of, observations_of
from bayeszoo.support.arrays import Array

MOST_LEVELS = 40
_GRID_POINTS = 60
_FEW_VALUES = 5


@dataclass(frozen=True)
class Predictor:
    name: str
    column: pd.Series
    people: Array  # how many each row stands for
    fixed: bool  # in a fixed term, rather than only an exposure or a group
    continuous: bool

    def quantiles(self, points: list[float]) -> list[float]:
        values = self.column.to_numpy(float)
        found = np.quantile(values, points, weights=self.people, method="inverted_cdf")
        return list(np.unique(found).tolist())

    def typical(self) -> Any:
        """A measurement's median, or a factor's commonest level."""
        if self.continuous:
            return self.quantiles([0.5])[0]
        codes, levels = pd.factorize(self.column, sort=True)
        return levels.tolist()[np.bincount(codes, self.people).argmax()]


@dataclass(frozen=True)
class Sweep:
    """The values of a predictor to predict at, and where each fitted row falls among them."""

    name: str
    values: list[Any]
    of_row: Array  # the row's own value if continuous, else its position in `values` or -1
    continuous: bool = False
    left_out: str = ""


@dataclass(frozen=True)
class Grid:
    along: Sweep
    split: Sweep  # nameless, with one value, when there is a single series
    held: dict[str, Any]
    unnamed: list[str]  # the groups' columns that are neither swept nor held

    @property
    def frame(self) -> pd.DataFrame:
        """A row for each value of `along`, series after series."""
        along, split = self.along, self.split
        columns = {along.name: along.values * len(split.values), **self.held}
        if split.name:
            columns[split.name] = [value for value in split.values for _ in along.values]
        return pd.DataFrame(columns)


def make_grid(problem: Problem, x: str | None, by: str | None, at: Mapping[str, Any]) -> Grid:
    known = _predictors(problem)
    if not isinstance(at, Mapping) or not all(map(np.isscalar, at.values())):
        raise BayesZooError('at gives one value for each predictor to hold, such as {"age": 30}.')
    named = [*(name for name in (x, by) if name is not None), *at]
    for name in named:
        require_choice("predictor", name, known)
    free = sorted((name for name in known if name not in named), key=lambda n: not known[n].fixed)
    if len(set(named)) < len(named) or not (x or free):
        raise BayesZooError("x, by and at must name different predictors.")
    x = x or free[0]
    whole = Sweep("", [""], np.zeros(len(known[x].column), dtype=int))
    unnamed = [name for name in only_groups(problem) if name not in (x, *named)]
    others = [name for name in known if name not in (x, by, *unnamed)]
    held = {name: at.get(name, known[name].typical()) for name in others}
    return Grid(_along(known[x]), _split(known[by]) if by else whole, held, unnamed)


def _predictors(problem: Problem) -> dict[str, Predictor]:
    seen, coding = observations_of(problem), problem.coding
    formulas = fitted_formulas(problem).values()
    fixed = {name for one in formulas for part in one.fixed.expressions for name in part.columns}
    groups = {name for one in formulas for part in one.groupers for name in part.columns}
    coded = [Expression.of(tokens_of(text)) for text in coding.state.get("levels", {})]
    factors = groups | {name for part in coded for name in part.columns}
    trials = problem.rows["trials"][seen.row_of] if "trials" in problem.rows else 1
    found = {}
    for name in coding.columns:
        column = frame_of(problem)[name]
        measured = column.dtype.kind in "iuf" and name not in factors and column.nunique() > 2
        people = seen.frequency * trials
        found[name] = Predictor(name, column, people, name in fixed, measured)
    return found


def _along(x: Predictor) -> Sweep:
    if not x.continuous:
        return _levels(x, MOST_LEVELS)
    values = np.linspace(x.column.min(), x.column.max(), _GRID_POINTS)
    return Sweep(x.name, values.tolist(), x.column.to_numpy(float), continuous=True)


def _split(by: Predictor) -> Sweep:
    """A series for each level, or for a low, a middle and a high value of a measurement."""
    if not by.continuous or by.column.nunique() <= _FEW_VALUES:
        return _levels(by, len(canvas.PALETTE))
    values = by.quantiles([0.1, 0.5, 0.9])
    midpoints = np.add(values[1:], values[:-1]) / 2
    return Sweep(by.name, values, np.searchsorted(midpoints, by.column.to_numpy()))


def _levels(predictor: Predictor, most: int) -> Sweep:
    codes, levels = pd.factorize(predictor.column, sort=True)
    rest = canvas.left_out(most, len(levels), f"levels of {canvas.short(predictor.name)}")
    of_row = np.where(codes < most, codes, -1)
    return Sweep(predictor.name, levels.tolist()[:most], of_row, left_out=rest)
