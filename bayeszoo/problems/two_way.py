"""Two-way table inputs. One observation is one person's pair of answers."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, FormulaError, ModelError, suggest
from bayeszoo.formulas.expressions import FACTOR_FUNCTIONS, quoted
from bayeszoo.formulas.formula import parse_formula
from bayeszoo.priors.book import PriorBook
from bayeszoo.problems.catalog import Model
from bayeszoo.problems.coding import TableCoding
from bayeszoo.problems.level_order import on_levels, positions
from bayeszoo.problems.problem import NewRows, Observations, Output, Problem, Request
from bayeszoo.problems.selection import fingerprint, select
from bayeszoo.problems.shapes import frame_of
from bayeszoo.problems.two_way_kinds import KINDS, Kind
from bayeszoo.reading.cells import loose
from bayeszoo.reading.columns import as_factor
from bayeszoo.reading.tallies import ONE_EACH
from bayeszoo.reading.two_way.table import Table, as_table

_MOST_PRINTED_CELLS = 25


def options(model: Model) -> tuple[str, ...]:
    return ("weights", "levels", *_kind(model).options)


def columns(model: Model, frame: pd.DataFrame, request: Request) -> list[str]:
    return [name for name in _names(frame, request) if name is not None]


def prepare(model: Model, frame: pd.DataFrame, request: Request) -> Problem:
    names, levels = _names(frame, request), request.options.get("levels")
    if _kind(model).square:
        return from_table(model, as_table(frame, *names, square=True, levels=levels), request)
    return from_table(model, on_levels(as_table(frame, *names), levels), request)


def from_table(model: Model, table: Table, request: Request) -> Problem:
    """The problem for a checked table. Every form of the same data gives the same problem."""
    kind, book = _kind(model), PriorBook(request.priors)
    if max(table.counts.shape) > kind.most_levels:
        raise DataError(
            f"The {model.name} model takes at most {kind.most_levels} levels a variable, and these "
            f"data have {max(table.counts.shape):,}. Merge some levels."
        )
    if loose(table.row_name) == loose(table.column_name):
        table = replace(table, row_name=f"{table.row_name} 1", column_name=f"{table.row_name} 2")
    setup = kind.set_up(table, request.options, book)
    frame, observations = _cells(table)
    x, y = np.nonzero(table.counts)
    height, width = table.counts.shape
    return Problem(
        model,
        _restated(request, table, frame, kind),
        {"I": height, "J": width, **setup.constants},
        {"weight": observations.frequency.astype(float), "x": x + 1, "y": y + 1},
        [*setup.outputs, *_outputs(table)],
        observations,
        frame,
        book.described,
        book.improper,
        unused_priors=book.unused(),
        notes=[f"The table is {height} x {width}.", *setup.notes],
        cautions=[f"Left out for a blank answer: {table.dropped:,}."] if table.dropped else [],
        coding=TableCoding(levels=[list(table.row_levels), list(table.column_levels)]),
        categories=list(table.column_levels),
        parameter_count=setup.parameter_count,
    )


def encode(problem: Problem, frame: pd.DataFrame, scored: bool) -> NewRows:
    names = list(frame_of(problem).columns[: 1 + scored])
    chosen = select(frame, names, as_levels=names)
    rows = {"weight": chosen.weight, "y": np.ones(len(chosen.weight), dtype=np.int64)}
    assert isinstance(problem.coding, TableCoding)
    for key, name, levels in zip("xy", names, problem.coding.levels, strict=False):
        rows[key] = positions(as_factor(chosen.distinct[name]).tolist(), levels, name) + 1
    observations = chosen.observations("", rows["y"].astype(float), "pair")
    return NewRows(replace(problem, rows=rows, observations=observations, cautions=chosen.cautions))


def _kind(model: Model) -> Kind:
    name = model.declaration.get("response")
    if name not in KINDS:
        raise ModelError(f"{model.name} has response = {name!r}. {suggest(name, KINDS)}")
    return KINDS[name]


def _names(frame: pd.DataFrame, request: Request) -> tuple[str | None, str | None, str | None]:
    """The columns of the first variable, the second and the counts, where they were named."""
    weights = request.options.get("weights")
    if isinstance(weights, int) and weights == 1:
        weights = ONE_EACH
    if not isinstance(weights, str | None):
        raise DataError("weights must be the name of a column. Add the values to the data.")
    if weights in ("linear", "quadratic") and weights not in frame:
        raise DataError(f"Here weights names a column of counts. Write weighting={weights!r}.")
    if request.formula is None:
        return None, None, weights
    formula = parse_formula(request.formula, [name for name in frame.columns if name != weights])
    names = formula.columns(with_response=False)
    plain = all(part.is_column or part.function in FACTOR_FUNCTIONS for part in formula.predictors)
    main = [len(term) for term in formula.fixed.terms] == [1, 1] and len(names) == 2
    counted = formula.response is None or (formula.response.is_column and not weights)
    if not (plain and main and counted) or formula.groups or formula.offsets:
        raise FormulaError(
            'The formula names the two variables: "count ~ first + second" for a file of counts, '
            'or "~ first + second" for one row a person. A grid of counts needs no formula.'
        )
    return names[0], names[1], formula.response.columns[0] if formula.response else weights


def _cells(table: Table) -> tuple[pd.DataFrame, Observations]:
    """A row for each cell that holds anybody."""
    x, y = np.nonzero(table.counts)
    names, counts = (table.row_name, table.column_name), table.counts[x, y]
    tally = next(name for name in ("count", "counts", "n") if name not in map(loose, names))
    down, across = (table.ordered or declared for declared in table.ordered_sides)
    first = pd.Categorical.from_codes(x, pd.Index(table.row_levels), down)
    second = pd.Categorical.from_codes(y, pd.Index(table.column_levels), across)
    pairs = pd.Series([f"{a}, {b}" for a, b in zip(first, second, strict=True)], dtype="category")
    each = np.arange(len(x))
    seen = Observations(
        " x ".join(names), "pair", False, fingerprint(pairs), each, counts, each, len(x)
    )
    return pd.DataFrame({names[0]: first, names[1]: second, tally: counts}), seen


def _restated(request: Request, table: Table, frame: pd.DataFrame, kind: Kind) -> Request:
    """The request that gives the same problem from its own frame."""
    first, second, tally = map(quoted, frame.columns)
    kept = {key: value for key, value in request.options.items() if key in kind.options}
    whole = all(table.counts.any(axis=axis).all() for axis in (0, 1))
    if kind.scored or not (kind.square or whole):
        sides = list(table.row_levels), list(table.column_levels)
        kept["levels"] = dict(zip(frame.columns, sides, strict=False))
    return replace(request, formula=f"{tally} ~ {first} + {second}", options=kept)


def _outputs(table: Table) -> list[Output]:
    first, second = table.row_name, table.column_name
    down, across = {"row": list(table.row_levels)}, {"column": list(table.column_levels)}
    cells = [(a, b) for a in table.row_levels for b in table.column_levels]
    given = [f"{second}[{b}] given {first}[{a}]" for a, b in cells]
    return [
        Output("first", [f"{first}[{level}]" for level in table.row_levels], down),
        Output("second", [f"{second}[{level}]" for level in table.column_levels], across),
        Output(
            "p", [f"p[{a}, {b}]" for a, b in cells], down | across, len(cells) > _MOST_PRINTED_CELLS
        ),
        Output("conditional", given, down | across, detail=True),
    ]
