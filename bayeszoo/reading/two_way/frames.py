"""Tables from data frames: a grid of counts, a row for each cell, or a row for each person."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, listing, warn
from bayeszoo.reading.cells import MISSING, is_number, label, loose
from bayeszoo.reading.columns import as_counts, as_factor, find_column, read_grid
from bayeszoo.reading.tallies import (
    ONE_EACH,
    count_column,
    require_counts_used,
    require_labels_repeated,
)
from bayeszoo.reading.two_way.counts import Table, count_matrix, require_size

COUNT_NAMES = frozenset({"count", "counts", "freq", "frequency", "n"})
# With more rows than this, a column of distinct labels more likely names people than levels.
MOST_GRID_ROWS = 20
_TRIALS = frozenset({"n", "trials", "attempts", "visitors"})
_IDENTIFIERS = ("id", "name", "subject", "participant", "person", "patient", "item", "case")
_SHARE = re.compile(r"\D*(?:%|\bper ?cent|\bpct\b)\D*", re.IGNORECASE)

_FEW_PEOPLE = 20


def is_grid(frame: pd.DataFrame) -> bool:
    """Whether the cells of the frame are plainly the counts themselves."""
    if frame.columns.name is not None or isinstance(frame.columns, pd.RangeIndex):
        return all(map(_is_numeric, frame.dtypes)) or frame.index.name is not None
    numeric = [_holds_numbers(column) for _, column in frame.items()]
    numeric[:1] = map(_is_numeric, frame.dtypes.iloc[:1])
    # A column called N may be a total, or the opposite of Y.
    if _count_column(frame) not in (None, "n", "N"):
        return False
    if all(numeric) and (frame.index.name is not None or not _is_numeric(frame.index.dtype)):
        return _could_be_levels(frame.index, len(numeric))
    if len(numeric) < 3 or not all(numeric[1:]):
        return all(numeric) and frame.shape == (2, 2)
    labels = pd.Index(frame.iloc[:, 0])
    if numeric[0]:  # Numbers label the rows only if they label the columns too.
        return labels.is_unique and {*map(label, labels)} <= {*map(label, frame.columns)}
    return _could_be_levels(labels, len(numeric) - 1)


def from_grid(frame: pd.DataFrame) -> Table:
    """A grid with its labels, less its totals and its rows and columns of blank answers."""
    require_size(*frame.shape)
    down, across = (bool(getattr(axis, "ordered", False)) for axis in frame.axes)
    flat = frame.set_axis(_flat(frame.index)).set_axis(_flat(frame.columns), axis=1)
    if frame.shape[1] == 2 and isinstance(frame.index, pd.RangeIndex):
        flat.index = pd.Index(frame.index.tolist())
    _refuse_shares(flat.columns[1:])
    grid = read_grid(flat)
    _refuse_trials(grid.columns)
    counts = count_matrix(grid.to_numpy())
    # A declared level may be called NA.
    rows, columns = (
        ~axis.isin({"nan", ""} if isinstance(given, pd.CategoricalIndex) else MISSING)
        for axis, given in zip(grid.axes, frame.axes, strict=True)
    )
    kept = counts[rows][:, columns]
    return Table(
        kept,
        tuple(grid.index[rows]),
        tuple(grid.columns[columns]),
        row_name=label(grid.index.name or "row"),
        column_name=label(flat.columns.name or "column"),
        dropped=int(counts.sum() - kept.sum()),
        ordered=down or across,
        ordered_sides=(down, across),
    )


def from_records(
    frame: pd.DataFrame, rows: str | None, columns: str | None, counts: str | None, square: bool
) -> Table:
    """Cross two columns. A square table keeps the declared levels that nobody chose."""
    tally = implied_counts(frame, rows, columns) if counts is None else count_column(frame, counts)
    variables = _variables(frame, rows, columns, tally, square)
    factors = [as_factor(variable) for variable in variables]
    if tally is None:
        require_counts_used(frame, [str(variable.name) for variable in variables], "counts")
    elif counts != ONE_EACH:
        require_labels_repeated(factors)
    weights = np.ones(len(frame), dtype=np.int64) if tally is None else as_counts(tally)
    first, second = map(pd.Categorical, factors)
    answered = (first.codes >= 0) & (second.codes >= 0)
    first, second = first[answered], second[answered]
    if not square:
        first, second = first.remove_unused_categories(), second.remove_unused_categories()
    shape = len(first.categories), len(second.categories)
    require_size(*shape)
    for variable, levels in zip(variables, shape, strict=True):
        if tally is None and levels == len(first) > _FEW_PEOPLE:
            raise DataError(
                f"{variable.name!r} has a different value in each of {levels:,} rows, like an "
                "identifier. Choose a column of categories, or name the column of counts."
            )
    cells = first.codes.astype(np.int64) * shape[1] + second.codes
    sums = np.bincount(cells, weights[answered], minlength=math.prod(shape)).reshape(shape)
    return Table(
        count_matrix(sums),
        tuple(first.categories),
        tuple(second.categories),
        row_name=label(variables[0].name),
        column_name=label(variables[1].name),
        dropped=sum(weights[~answered].tolist()),
        ordered=bool(first.ordered or second.ordered),
        ordered_sides=(bool(first.ordered), bool(second.ordered)),
    )


def _is_numeric(dtype: Any) -> bool:
    return dtype.kind in "iuf"


def _holds_numbers(column: pd.Series) -> bool:
    """Whether the column was meant to be numeric. A cell that spoils it is named later."""
    if column.dtype.kind not in "OU" or isinstance(column.dtype, pd.CategoricalDtype):
        return _is_numeric(column.dtype)
    cells = column.iloc[:200].dropna().tolist()
    return 2 * sum(map(is_number, cells)) >= len(cells) > 0


def _could_be_levels(labels: pd.Index, width: int) -> bool:
    names_people = label(labels.name).casefold().replace(" ", "_").split("_")[-1] in _IDENTIFIERS
    return labels.is_unique and not names_people and len(labels) <= max(MOST_GRID_ROWS, width + 1)


def _refuse_shares(headers: pd.Index) -> None:
    if shares := [header for header in headers if _SHARE.fullmatch(label(header))]:
        raise DataError(f"The table's {listing(map(repr, shares))} is not a count. Remove it.")


def _refuse_trials(headers: pd.Index) -> None:
    words = set(map(loose, headers))
    if len(words) == 2 and words & _TRIALS and not words & {"y", "yes", "j", "o", "s"}:
        raise DataError(
            f"The columns {listing(headers)} look like successes and trials, but the columns of a "
            "table must not overlap. Give successes and failures, or pass the two columns to "
            "two_proportions separately."
        )


def _flat(axis: pd.Index) -> pd.Index:
    """The axis with plain labels, joining those of a MultiIndex."""
    if isinstance(axis, pd.MultiIndex):
        names = " / ".join(label(name) for name in axis.names if name is not None)
        return pd.Index([" / ".join(filter(None, map(label, key))) for key in axis], name=names)
    return axis if isinstance(axis, pd.RangeIndex) else axis.astype(object)


def _count_column(frame: pd.DataFrame) -> Any:
    """The header of the one numeric column that is named like a count, if there is one."""
    headers = [h for h, cells in frame.items() if loose(h) in COUNT_NAMES and _holds_numbers(cells)]
    return headers[0] if len(headers) == 1 else None


def implied_counts(frame: pd.DataFrame, rows: str | None, columns: str | None) -> pd.Series | None:
    """A column named like a count, where the other columns list cells rather than people."""
    header = _count_column(frame)
    if header is None or frame.shape[1] < 3 or loose(header) in (loose(rows), loose(columns)):
        return None
    others = frame.drop(columns=header).astype(str)
    plainly_counts = frame.shape[1] == 3 and loose(header) != "frequency"
    crossed = math.prod(others.nunique().tolist()) <= 4 * len(frame)
    if plainly_counts or (crossed and not others.duplicated().any()):
        return find_column(frame, header)
    message = f"Column {header!r} was not used. If it holds counts, name it with the counts option."
    warn(message)
    return None


def _variables(
    frame: pd.DataFrame,
    rows: str | None,
    columns: str | None,
    tally: pd.Series | None,
    square: bool,
) -> list[pd.Series]:
    """The row and column variables. One left unnamed must be the only candidate."""
    named = [None if name is None else find_column(frame, name) for name in (rows, columns)]
    taken = [column.name for column in (*named, tally) if column is not None]
    if len(set(taken)) < len(taken):
        raise DataError(f"The two variables and the counts must differ, not be {listing(taken)}.")
    spare = [header for header in frame.columns if header not in taken]
    unnamed = sum(column is None for column in named)
    # Two bare columns of numbers could as well be a grid of counts as two ratings a person,
    # unless the grid would have to be square.
    short = len(frame) <= MOST_GRID_ROWS and not square
    unclear = short and not taken and all(map(_is_numeric, frame.dtypes))
    if unnamed and (len(spare) != unnamed or unclear):
        raise DataError(
            f"Name the two variables to cross, among {listing(frame.columns)}, and the column of "
            "counts if there is one. If these data are a grid of counts, pass them as an array."
        )
    return [find_column(frame, spare.pop(0)) if column is None else column for column in named]
