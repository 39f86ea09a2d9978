"""Counts of one variable, and of a 2 x 2 table in each of several strata."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, listing
from bayeszoo.reading.cells import is_number, label
from bayeszoo.reading.columns import as_counts, as_factor, find_column
from bayeszoo.reading.datasets import load_data
from bayeszoo.reading.other_frames import as_pandas
from bayeszoo.reading.tallies import count_column, require_counts_used
from bayeszoo.reading.totals import drop_total_rows
from bayeszoo.reading.two_way.counts import Table, count_matrix, require_size
from bayeszoo.reading.two_way.frames import implied_counts
from bayeszoo.reading.two_way.table import as_table
from bayeszoo.support.arrays import Array


@dataclass(frozen=True, eq=False)
class Layers:
    """A table in each stratum. `counts` is (strata, rows, columns), and `pooled` is their sum."""

    pooled: Table
    counts: Array
    levels: tuple[str, ...]
    name: str = "stratum"


def records(data: object) -> pd.DataFrame | None:
    """The rows of a DataFrame, file or bundled data set, and None for any other input."""
    data = as_pandas(data)
    if isinstance(data, pd.DataFrame):
        return drop_total_rows(data)
    return load_data(data) if isinstance(data, str | os.PathLike) else None


def row_counts(frame: pd.DataFrame, names: Sequence[str], counts: str | None) -> Array:
    """How many observations each row stands for, where `names` are the variables."""
    tally = (
        implied_counts(frame, names[0], names[-1])
        if counts is None
        else count_column(frame, counts)
    )
    if tally is None:
        require_counts_used(frame, list(names), "counts")
    return np.ones(len(frame), dtype=np.int64) if tally is None else as_counts(tally)


def one_way(data: object, column: str | None, counts: str | None) -> Table:
    """One variable's counts, as a table with a single row.

    `ordered_sides[1]` says whether the user set the order of the categories.
    """
    if isinstance(data, list | tuple) and any(
        isinstance(x, str) and not is_number(x) for x in data
    ):
        data = pd.Series(data)
    if isinstance(data, pd.Series) and _could_be_answers(data):
        raise DataError(
            "These numbers could be counts or one answer a person. Give series.tolist() if they "
            "are counts, and series.value_counts() if not."
        )
    if isinstance(data, pd.Series) and data.dtype.kind not in "iuf":
        data = data.to_frame(data.name or "category")
    elif isinstance(data, Mapping | pd.Series) and not _is_positional(data):
        name = label(getattr(getattr(data, "index", None), "name", None) or "category")
        pairs = pd.DataFrame(list(data.items()), columns=[name, f"count of {name}"])
        data, column, counts = pairs.astype({name: _in_order(pairs[name])}), *pairs.columns
    if (frame := records(data)) is not None:
        table = _tallied(frame, column, counts)
    elif np.array(data, dtype=object).ndim != 1:
        raise DataError("Give one count for each category, as in [315, 108, 101, 32].")
    else:
        tallies = count_matrix([data])
        levels = tuple(map(str, range(1, tallies.size + 1)))
        table = Table(tallies, ("count",), levels, "", "category", has_labels=False)
    if not table.counts.any():
        raise DataError("Give some observations. These counts are all zero.")
    return table


def layers(
    data: object, rows: str | None, columns: str | None, strata: Any, counts: str | None
) -> Layers:
    """From records, or from a list or dict of tables, or an array with a table in each layer."""
    if (frame := records(data)) is None:
        if (rows, columns, strata, counts) != (None,) * 4:
            raise DataError(
                "Data with named columns must be a DataFrame, a path or a bundled name."
            )
        return _stacked(data)
    if rows is None or columns is None or not strata:
        raise DataError(
            f"Name the rows, the columns and the strata, among {listing(frame.columns)}."
        )
    wanted = [rows, columns, *(strata if isinstance(strata, list | tuple) else [strata])]
    factors = [as_factor(find_column(frame, name)) for name in wanted]
    names = [str(factor.name) for factor in factors]
    if len(set(names)) < len(names):
        raise DataError(f"The rows, columns and strata must differ, not be {listing(names)}.")
    weights = row_counts(frame, names, counts)
    answered = np.all([factor.notna() for factor in factors], axis=0)
    first, second, *others = (one[answered].cat.remove_unused_categories() for one in factors)
    codes = np.column_stack([one.cat.codes for one in others])
    keys, stratum = np.unique(codes, axis=0, return_inverse=True)
    down, across = tuple(first.cat.categories), tuple(second.cat.categories)
    _require_two_by_two({names[0]: down, names[1]: across})
    cells = 4 * stratum.ravel() + 2 * first.cat.codes.to_numpy() + second.cat.codes.to_numpy()
    stack = np.bincount(cells, weights[answered], 4 * len(keys)).astype(np.int64).reshape(-1, 2, 2)
    levels = tuple(
        " / ".join(one.cat.categories[code] for one, code in zip(others, key, strict=True))
        for key in keys
    )
    pooled = Table(
        stack.sum(axis=0), down, across, names[0], names[1], int(weights[~answered].sum())
    )
    return Layers(pooled, stack, levels, " / ".join(names[2:]))


def _is_positional(data: object) -> bool:
    """Whether this is a Series with only pandas's default labels."""
    return (
        isinstance(data, pd.Series)
        and isinstance(data.index, pd.RangeIndex)
        and not data.index.name
    )


def _could_be_answers(values: pd.Series) -> bool:
    """Whether numbers under no labels repeat as codes do."""
    unlabelled = values.index.name is None and values.index.dtype.kind in "iu"
    repeated = len(values) > 2 and values.nunique() <= len(values) * 0.75
    return values.dtype.kind in "iuf" and unlabelled and repeated


def _in_order(column: pd.Series) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(column.dropna().tolist()).unique())


def _tallied(frame: pd.DataFrame, column: str | None, counts: str | None) -> Table:
    numeric = [name for name, values in frame.items() if values.dtype.kind in "iuf"]
    if column is None and counts is None and frame.shape[1] == 2 and len(numeric) == 1:
        counts = str(numeric[0]) if frame.drop(columns=numeric).iloc[:, 0].is_unique else None
    tally = None if counts is None else count_column(frame, counts)
    spare = [name for name in frame.columns if tally is None or name != tally.name]
    if column is None and len(spare) != 1:
        raise DataError(f"Name the column of categories, among {listing(frame.columns)}.")
    values = find_column(frame, spare[0] if column is None else column)
    if column is None and tally is None and values.dtype.kind in "iuf":
        raise DataError(
            f"Column {values.name!r} could hold counts or one answer a person. Give counts as a "
            "list, or name the column of answers with the column option."
        )
    weights = row_counts(frame, [str(values.name)], counts)
    factor = pd.Categorical(as_factor(values))
    declared = isinstance(values.dtype, pd.CategoricalDtype)
    if listed := tally is not None and values.is_unique and not declared:
        factor = factor.reorder_categories(factor.dropna().unique().tolist())
    require_size(1, len(factor.categories))
    answered = factor.codes >= 0
    sums = np.bincount(factor.codes[answered], weights[answered], len(factor.categories))
    name, dropped = label(values.name), int(weights[~answered].sum())
    table = Table(count_matrix([sums]), ("count",), tuple(factor.categories), "", name, dropped)
    return replace(table, ordered_sides=(False, declared or listed or values.dtype.kind in "iuf"))


def _stacked(data: Any) -> Layers:
    if isinstance(data, np.ndarray) and data.ndim == 3:
        if data.shape == (2, 2, 2):
            raise DataError(
                "In a 2 x 2 x 2 array any axis could hold the strata. Give a list of the two "
                "tables, such as [counts[:, :, 0], counts[:, :, 1]]."
            )
        data = list(np.moveaxis(data, 2, 0) if data.shape[:2] == (2, 2) else data)
    if isinstance(data, list | tuple):
        data = dict(enumerate(data, 1))
    if not isinstance(data, Mapping) or not data:
        raise DataError("Give a list or dict of 2 x 2 tables, or data with named columns.")
    # An empty stratum is no table, but does no harm.
    given = {
        k: as_table(v) for k, v in data.items() if not isinstance(v, list | np.ndarray) or np.any(v)
    }
    if not given:
        raise DataError("The tables have no observations. Check the data.")
    tables, first = list(given.values()), next(iter(given.values()))
    _require_two_by_two({first.row_name: first.row_levels, first.column_name: first.column_levels})
    if len({(table.row_levels, table.column_levels) for table in tables}) > 1:
        raise DataError("Every stratum's table must have the same two rows and columns, in order.")
    stack = np.array([table.counts for table in tables])
    pooled = replace(first, counts=stack.sum(axis=0), dropped=sum(one.dropped for one in tables))
    return Layers(pooled, stack, tuple(map(label, given)))


def _require_two_by_two(variables: Mapping[str, tuple[str, ...]]) -> None:
    for name, levels in variables.items():
        if len(levels) != 2:
            raise DataError(
                f"Each stratum needs a 2 x 2 table, and {name} has {len(levels):,} levels: "
                f"{listing(levels)}. Merge or leave out levels, or fit a loglinear model."
            )
