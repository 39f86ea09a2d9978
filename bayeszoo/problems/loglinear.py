"""Log-linear inputs: a table of any dimension, as counts or as one row a person."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, FormulaError, listing, suggest
from bayeszoo.formulas.evaluation import level_position
from bayeszoo.formulas.expressions import FACTOR_FUNCTIONS, quoted
from bayeszoo.formulas.formula import Formula, parse_formula, term_text
from bayeszoo.problems.catalog import Model
from bayeszoo.problems.problem import NewRows, Problem, Request
from bayeszoo.problems.regression import preparing
from bayeszoo.problems.selection import Selection, cleaned, complete_rows, named_columns, select
from bayeszoo.problems.shapes import observations_of
from bayeszoo.reading.cells import label
from bayeszoo.reading.columns import as_counts, as_factor, find_column
from bayeszoo.reading.tallies import ONE_EACH, require_labels_repeated
from bayeszoo.support.arrays import Array

MOST_CELLS = 1_000_000


def options(model: Model) -> tuple[str, ...]:
    return ("weights", "structural_zeros")


def columns(model: Model, frame: pd.DataFrame, request: Request) -> list[str]:
    formula, counts = _read(frame, request)
    names = formula.columns(with_response=False)
    _require_whole_table(frame, names, counts)
    return [*([counts] if counts else []), *names]


def prepare(model: Model, frame: pd.DataFrame, request: Request) -> Problem:
    """Cross the formula's factors. A cell with no row counts zero, unless it is impossible."""
    formula, counts = _read(frame, request)
    names = formula.columns(with_response=False)
    _require_whole_table(frame, names, counts)
    chosen = select(frame, names, counts, as_levels=names, keep_empty=True)
    table, shape, cell_of = _crossed(chosen)
    counts = None if counts == ONE_EACH else counts
    outcome = counts or ("count" + "".join(names) if "count" in names else "count")
    impossible = _structural_zeros(table, request.options.get("structural_zeros") or [])
    table[outcome] = np.bincount(cell_of, chosen.weight, len(table)).astype(np.int64)
    if table[outcome][impossible].any():
        cell = table[impossible & (table[outcome] > 0)].iloc[0]
        raise DataError(
            f"A structural zero has a count: {cell.to_dict()}. Correct one or the other."
        )
    table = table[~impossible].reset_index(drop=True)
    problem = preparing.prepare(model, table, _as_regression(request, formula, outcome))
    zeros = {key: value for key, value in request.options.items() if key != "weights"}
    note = f"{int(chosen.weight.sum()):,} people in a {' x '.join(map(str, shape))} table"
    if impossible.any():
        note += f", with {impossible.sum()} structural zeros"
    seen = replace(observations_of(problem), unit="cell", outcome=" x ".join(sorted(names)))
    return replace(
        problem,
        request=replace(problem.request, options=zeros),
        observations=seen,
        frame=table,
        notes=[f"{note}."],
        cautions=chosen.cautions + problem.cautions,
    )


def _require_whole_table(frame: pd.DataFrame, names: list[str], counts: str | None) -> None:
    """Refuse the blanks that would leave a cell at zero once incomplete rows were dropped."""
    if counts not in (None, ONE_EACH):
        factors = cleaned(frame, names, names)
        require_labels_repeated(list(factors.values()))
        as_counts(find_column(frame, str(counts))[complete_rows(factors, len(frame))[0]])


def _crossed(chosen: Selection) -> tuple[pd.DataFrame, list[int], Array]:
    """A row for every cell, the table's shape, and the cell of each distinct row."""
    # Sorted by name, so that every formula over the same factors lists the cells in one order.
    factors = {
        name: pd.Categorical(as_factor(chosen.distinct[name])).remove_unused_categories()
        for name in sorted(chosen.distinct)
    }
    shape = [len(factor.categories) for factor in factors.values()]
    if math.prod(shape) > MOST_CELLS:
        raise DataError(
            f"The table would have {' x '.join(map(str, shape))} cells, over the limit of "
            f"{MOST_CELLS:,}. Check that {listing(factors)} are all categories."
        )
    cell_of = np.ravel_multi_index([factor.codes for factor in factors.values()], shape)
    positions = np.unravel_index(np.arange(math.prod(shape)), shape)
    cells = {
        name: pd.Categorical.from_codes(codes, factor.categories)
        for (name, factor), codes in zip(factors.items(), positions, strict=True)
    }
    return pd.DataFrame(cells), shape, np.asarray(cell_of)


def encode(problem: Problem, frame: pd.DataFrame, scored: bool) -> NewRows:
    return preparing.encode(problem, frame, scored)


def _read(frame: pd.DataFrame, request: Request) -> tuple[Formula, str | None]:
    weights = next(iter(named_columns(request.options, "weights")), None)
    formula = parse_formula(request.formula, [name for name in frame.columns if name != weights])
    plain = all(part.is_column or part.function in FACTOR_FUNCTIONS for part in formula.predictors)
    counted = formula.response is None or (formula.response.is_column and not weights)
    if (
        not (plain and counted and formula.fixed.terms)
        or formula.groups
        or formula.smooths
        or formula.by_cutpoint
        or formula.strata
    ):
        raise FormulaError(
            'A log-linear formula crosses factors: "count ~ a*b + c" for a file of counts, or '
            '"~ a*b + c" for one row a person. For scores, offsets or groups, use the poisson '
            "model."
        )
    return formula, formula.response.columns[0] if formula.response else weights


def _as_regression(request: Request, formula: Formula, outcome: str) -> Request:
    if formula.response:
        return replace(request, options={})
    terms = " + ".join(map(term_text, formula.fixed.terms))
    if not formula.fixed.intercept:
        terms += " - 1"
    return replace(request, formula=f"{quoted(outcome)} ~ {terms}", options={})


def _structural_zeros(table: pd.DataFrame, cells: Any) -> Array:
    """The cells that match any of the dicts, each of which gives levels for some of the factors."""
    if isinstance(cells, Mapping):
        cells = [cells]
    impossible = np.zeros(len(table), dtype=bool)
    for cell in cells:
        if not isinstance(cell, Mapping) or not cell:
            raise DataError(
                'structural_zeros is a list such as [{"sex": "male", "pregnant": "yes"}].'
            )
        match = np.ones(len(table), dtype=bool)
        for name, level in cell.items():
            if name not in table:
                raise DataError(f"The table has no factor {name!r}. {suggest(name, table.columns)}")
            factor = pd.Categorical(table[str(name)])
            match &= factor.codes == level_position(label(level), factor.categories.tolist(), name)
        impossible |= match
    return impossible
