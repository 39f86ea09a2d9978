"""Coefficients as ratios, and a log-linear model's associations as conditional odds ratios."""

import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayeszoo.errors import BayesZooError
from bayeszoo.formulas.evaluation import Evaluator
from bayeszoo.formulas.expressions import Expression
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.regression.predictors import MAIN, predictor_on
from bayeszoo.problems.regression.preparing import aliases_of, coding_of, fitted_formulas
from bayeszoo.support.arrays import Floats

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

MOST_ODDS_RATIOS = 2500
_SUM_CODING = (
    "The coefficients use sum coding: each compares a level with the mean of the levels, on the "
    "log scale, so their exponentials are not odds ratios."
)
# Two factors, and those that their association depends on.
Pair = tuple[Expression, Expression, list[Expression]]
# A factor, one of its levels, and its first level.
Side = tuple[str, str, str]


def is_table(problem: Problem) -> bool:
    """Whether the rows are the cells of a table, as in a log-linear model."""
    return bool(problem.model.declaration.get("inputs") == "cells")


def ratio_name(problem: Problem) -> str | None:
    """What the rows of `summary(ratios=True)` are. None if it has nothing to say of predictors."""
    if is_table(problem):
        return "conditional odds ratio" if 0 < _count(problem) <= MOST_ODDS_RATIOS else None
    return problem.model.declaration.get("ratio") if problem.coding.has_slopes else None


def coding_sentences(problem: Problem) -> list[str]:
    """What a reader must know to interpret a table's coefficients."""
    if not is_table(problem):
        return []
    alone = "The factors are independent, so every odds ratio is 1."
    return [_SUM_CODING] if _count(problem) else [_SUM_CODING, alone]


def ratio_draws(fit: "Fit") -> tuple[Floats, list[str]]:
    """The draws behind `summary(ratios=True)`, and their names."""
    problem = fit.problem
    labels = next((one.labels for one in problem.outputs if one.variable == "beta"), None)
    if labels is None or "ratio" not in problem.model.declaration:
        raise BayesZooError("Only coefficients on a logit or log scale can be given as ratios.")
    beta = fit.posterior.values["beta"]
    if is_table(problem):
        contrasts, labels = _log_odds_ratios(problem)
        beta = beta @ contrasts.T
    return np.exp(beta), labels


def odds_ratio_rows(problem: Problem) -> Iterator[tuple[str, Side, Side, dict[str, str]]]:
    """Each conditional odds ratio's label, its two sides, and the levels that it depends on."""
    levels = problem.coding.state["levels"]
    for a, b, given in _pairs(problem):
        (x0, *xs), (y0, *ys) = levels[a.text], levels[b.text]
        for x, y, *rest in itertools.product(xs, ys, *(levels[part.text] for part in given)):
            held = {part.name: level for part, level in zip(given, rest, strict=True)}
            where = ", ".join(f"{name}[{level}]" for name, level in held.items())
            label = f"{a.name}[{x}]:{b.name}[{y}]" + (f" | {where}" if given else "")
            yield label, (a.name, x, x0), (b.name, y, y0), held


def _pairs(problem: Problem) -> list[Pair]:
    terms = fitted_formulas(problem)[MAIN].fixed.terms
    pairs: dict[frozenset[Expression], Pair] = {}
    for term in terms:
        for a, b in itertools.combinations(term, 2):
            given = pairs.setdefault(frozenset((a, b)), (a, b, []))[2]
            given += [part for part in term if part not in (a, b, *given)]
    return list(pairs.values())


def _count(problem: Problem) -> int:
    size = {text: len(levels) for text, levels in problem.coding.state["levels"].items()}
    return sum(
        (size[a.text] - 1) * (size[b.text] - 1) * math.prod(size[part.text] for part in given)
        for a, b, given in _pairs(problem)
    )


def _log_odds_ratios(problem: Problem) -> tuple[Floats, list[str]]:
    """As weights on the coefficients, against each factor's first level.

    One that the design cannot estimate, for structural zeros, is left out.
    """
    if (count := _count(problem)) > MOST_ODDS_RATIOS:
        raise BayesZooError(
            f"The model has {count:,} conditional odds ratios, over the limit of "
            f"{MOST_ODDS_RATIOS:,}. Use contrasts() with by= for those that you need."
        )
    formula, kept = fitted_formulas(problem)[MAIN], coding_of(problem).main.coefficients
    parts = {part.name: part for part in formula.fixed.expressions}
    first = {name: problem.coding.state["levels"][part.text][0] for name, part in parts.items()}
    cells, names = [], []
    for name, (a, x, _), (b, y, _), given in odds_ratio_rows(problem):
        held = first | given
        cells += [held | {a: x, b: y}, held | {a: x}, held | {b: y}, held]
        names.append(name)
    if not cells:
        return np.empty((0, len(kept))), []
    columns = {
        part.columns[0]: pd.Series([cell[name] for cell in cells], dtype="category")
        for name, part in parts.items()
    }
    rows = Evaluator(columns, np.ones(len(cells)), problem.coding.state)
    design = predictor_on(problem.model, MAIN, formula, rows, []).design
    contrasts = np.array([1, -1, -1, 1]) @ design.matrix.reshape(len(names), 4, -1)
    known = np.ones(len(names), bool)
    if design.names != kept:
        known = aliases_of(problem)[0].estimable(contrasts)
    return contrasts[known][:, np.isin(design.names, kept)], list(itertools.compress(names, known))
