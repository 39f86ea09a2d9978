"""Tables from data frames: a grid of counts, a row for each cell, or a row for each person."""

import math
import warnings
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import BayesZooWarning, DataError, listing
from bayeszoo.reading.cells import MISSING, label, loose
from bayeszoo.reading.columns import as_counts, as_factor, find_column, read_grid
from bayeszoo.reading.two_way.counts import Table, count_matrix, require_size

COUNT_NAMES = frozenset({"count", "counts", "freq", "frequency", "n"})
# With more rows than this, a column of distinct labels more likely names people than levels.
MOST_GRID_ROWS = 20
_TRIALS = frozenset({"n", "trials", "attempts", "visitors"})
_IDENTIFIERS = ("id", "name", "subject", "participant", "person", "patient", "item", "case")

_FEW_PEOPLE = 20


def is_grid(frame: pd.DataFrame) -> bool:
    """Whether the cells of the frame are plainly the counts themselves."""
    if frame.columns.name is not None or isinstance(frame.columns, pd.RangeIndex):
        return all(map(_is_numeric, frame.dtypes)) or frame.index.name is not None
    numeric = list(map(_is_numeric, frame.dtypes))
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
    ordered = any(getattr(axis, "ordered", False) for axis in frame.axes)
    flat = frame.set_axis(_flat(frame.index)).set_axis(_flat(frame.columns), axis=1)
    if frame.shape[1] == 2 and isinstance(frame.index, pd.RangeIndex):
        flat.index = pd.Index(frame.index.tolist())
    grid = read_grid(flat)
    _refuse_trials(grid.columns)
    counts = count_matrix(grid.to_numpy())
    rows, columns = (~axis.isin(MISSING) for axis in grid.axes)
    kept = counts[rows][:, columns]
    return Table(
        kept,
        tuple(grid.index[rows]),
        tuple(grid.columns[columns]),
        row_name=label(grid.index.name or "row"),
        column_name=label(flat.columns.name or "column"),
        dropped=int(counts.sum() - kept.sum()),
        ordered=ordered,
    )


def from_records(
    frame: pd.DataFrame, rows: str | None, columns: str | None, counts: str | None, square: bool
) -> Table:
    """Cross two columns. A square table keeps the declared levels that nobody chose."""
    tally = (
        find_column(frame, counts) if counts is not None else _implied_counts(frame, rows, columns)
    )
    variables = _variables(frame, rows, columns, tally)
    weights = np.ones(len(frame), dtype=np.int64) if tally is None else as_counts(tally)
    first, second = (pd.Categorical(as_factor(variable)) for variable in variables)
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
    if tally is None and sums.size > 1 and frame.shape[1] > 2 and (sums == 1).all():
        _warn("Each cell has exactly one row, which was taken as one person")
    return Table(
        count_matrix(sums),
        tuple(first.categories),
        tuple(second.categories),
        row_name=label(variables[0].name),
        column_name=label(variables[1].name),
        dropped=sum(weights[~answered].tolist()),
        ordered=bool(first.ordered or second.ordered),
    )


def _is_numeric(dtype: Any) -> bool:
    return dtype.kind in "iuf"


def _could_be_levels(labels: pd.Index, width: int) -> bool:
    names_people = label(labels.name).casefold().replace(" ", "_").split("_")[-1] in _IDENTIFIERS
    return labels.is_unique and not names_people and len(labels) <= max(MOST_GRID_ROWS, width + 1)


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
    headers = [
        h for h, dtype in frame.dtypes.items() if loose(h) in COUNT_NAMES and _is_numeric(dtype)
    ]
    return headers[0] if len(headers) == 1 else None


def _implied_counts(frame: pd.DataFrame, rows: str | None, columns: str | None) -> pd.Series | None:
    """A column named like a count, where the other columns list cells rather than people."""
    header = _count_column(frame)
    if header is None or frame.shape[1] < 3 or loose(header) in (loose(rows), loose(columns)):
        return None
    others = frame.drop(columns=header).astype(str)
    plainly_counts = frame.shape[1] == 3 and loose(header) != "frequency"
    crossed = math.prod(others.nunique().tolist()) <= 4 * len(frame)
    if plainly_counts or (crossed and not others.duplicated().any()):
        return find_column(frame, header)
    _warn(f"Column {header!r} was not used, and each row was taken as one person")
    return None


def _variables(
    frame: pd.DataFrame, rows: str | None, columns: str | None, tally: pd.Series | None
) -> list[pd.Series]:
    """The row and column variables. One left unnamed must be the only candidate."""
    named = [None if name is None else find_column(frame, name) for name in (rows, columns)]
    taken = [column.name for column in (*named, tally) if column is not None]
    if len(set(taken)) < len(taken):
        raise DataError(f"The two variables and the counts must differ, not be {listing(taken)}.")
    spare = [header for header in frame.columns if header not in taken]
    unnamed = sum(column is None for column in named)
    # Two bare columns of numbers could as well be a grid of counts as two ratings a person.
    unclear = not taken and all(map(_is_numeric, frame.dtypes)) and len(frame) <= MOST_GRID_ROWS
    if unnamed and (len(spare) != unnamed or unclear):
        raise DataError(
            f"Name the two variables to cross, among {listing(frame.columns)}, and the column of "
            "counts if there is one. If these data are a grid of counts, pass them as an array."
        )
    return [find_column(frame, spare.pop(0)) if column is None else column for column in named]


def _warn(what: str) -> None:
    message = f"{what}. If a column holds counts, name it with the counts option."
    warnings.warn(message, BayesZooWarning, stacklevel=2)
