"""The one way in for a two-way table, whatever form it arrives in."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from bayeszoo.errors import DataError, listing
from bayeszoo.reading.datasets import load_data
from bayeszoo.reading.other_frames import as_pandas
from bayeszoo.reading.totals import drop_total_rows
from bayeszoo.reading.two_way.counts import Table, count_matrix
from bayeszoo.reading.two_way.frames import from_grid, from_records, is_grid
from bayeszoo.reading.two_way.square import squared

__all__ = ["Table", "as_table", "read_table"]


def as_table(
    data: object,
    rows: str | None = None,
    columns: str | None = None,
    counts: str | None = None,
    square: bool = False,
    levels: Sequence[Any] | None = None,
) -> Table:
    """A checked table from a nested list, an array, a DataFrame, a file or a bundled name.

    A DataFrame or file is a grid of counts, or else has the columns `rows` and `columns`, with a
    row for each person or, given `counts`, for each cell. `square` puts both variables on the
    same levels, in the order of `levels` if that is given. Empty rows and columns of a table of
    counts are kept, since they are outcomes that could have occurred.
    """
    table, is_crossed = read_table(data, rows, columns, counts, square)
    if square:
        table = squared(table, levels, by_position=is_crossed)
    for name, names in (table.row_name, table.row_levels), (table.column_name, table.column_levels):
        if len(names) < 2:
            raise DataError(
                f"A table needs two or more levels of each variable, and {name} has only "
                f"{listing(names)}. If another level was possible, give it with a count of 0."
            )
    return table


def read_table(
    data: object, rows: str | None, columns: str | None, counts: str | None, square: bool = False
) -> tuple[Table, bool]:
    """The table as given, even with a single level, and whether it came already crossed."""
    data, counts = as_pandas(data), None if counts is None else str(counts)
    has_names = (rows, columns, counts) != (None, None, None)
    is_crossed = True
    if isinstance(data, pd.DataFrame | str | os.PathLike) and (has_names or not _is_bare(data)):
        frame = data if isinstance(data, pd.DataFrame) else load_data(data)
        is_crossed = not has_names and is_grid(frame)
        if is_crossed:
            table = from_grid(frame)
        else:
            records = drop_total_rows(frame) if frame is data else frame
            table = from_records(records, rows, columns, counts, square)
    elif has_names or isinstance(data, Mapping):
        raise DataError("Data with named columns must be a DataFrame, a path or a bundled name.")
    else:
        table = data if isinstance(data, Table) else _unlabelled(data)
    if not table.counts.any():
        blanks = f": all {table.dropped:,} have a blank answer" if table.dropped else ""
        raise DataError(f"The table has no observations{blanks}. Check the data.")
    return table, is_crossed


def _is_bare(data: object) -> bool:
    """Whether this is a DataFrame with only pandas's default labels."""
    return isinstance(data, pd.DataFrame) and all(
        isinstance(axis, pd.RangeIndex) and axis.name is None for axis in data.axes
    )


def _unlabelled(data: object) -> Table:
    counts = count_matrix(data)
    row_levels, column_levels = (tuple(map(str, range(1, size + 1))) for size in counts.shape)
    return Table(counts, row_levels, column_levels, has_labels=False)
