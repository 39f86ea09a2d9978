"""Checks and conversions for the columns that an analysis uses, wherever they came from."""

import os

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, listing, suggest
from bayeszoo.reading.cells import is_number, label, loose, place
from bayeszoo.reading.cleaning import clean_column
from bayeszoo.reading.files import read_file
from bayeszoo.reading.levels import event_level
from bayeszoo.reading.spellings import alike, are_one_word, find_level
from bayeszoo.reading.totals import drop_totals
from bayeszoo.support.arrays import Array

__all__ = [
    "as_binary",
    "as_counts",
    "as_factor",
    "clean_column",
    "drop_totals",
    "find_column",
    "read_grid",
]


def find_column(frame: pd.DataFrame, name: str) -> pd.Series:
    """The column called `name`, or else the only one that differs from it in case or spacing."""
    headers = frame.columns.tolist()
    matches = [header for header in headers if header == name] or [
        header for header in headers if label(header).casefold() == label(name).casefold()
    ]
    if not matches:
        raise DataError(f"The data have no column {name!r}. {suggest(name, headers)}")
    if len(matches) > 1:
        raise DataError(
            f"{len(matches)} columns answer to {name!r}: {listing(map(repr, matches))}. "
            "Give each its own name."
        )
    column: pd.Series = frame[matches[0]]
    return column


def as_factor(series: pd.Series) -> pd.Series:
    """The column as a Categorical of text labels. Numbers come in numeric order."""
    column = clean_column(series, wants_levels=True)
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.categories.dtype == "str":
        return column
    if column.dtype.kind == "f" and (lost := column.abs().between(2**53, 1e25).to_numpy()).any():
        raise DataError(
            f"{place(column, lost)}, a code too long to have kept its last digits as a number. "
            "Store the column as text."
        )
    values = pd.Categorical(column)
    return pd.Series(values.rename_categories(label), series.index, name=series.name)


def as_counts(series: pd.Series, what: str = "counts") -> Array:
    """The column as int64. `what` names its role in messages, such as "trials"."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.astype(object)
    column = clean_column(series)
    if isinstance(column.dtype, pd.CategoricalDtype):
        wrong = np.array([not is_number(cell) for cell in column])
    else:
        values = column.to_numpy(dtype=float)
        wrong = (values < 0) | (values != np.rint(values)) | (values > 2**53)
    if wrong.any():
        raise DataError(
            f"{place(series, wrong)}, but {what} must be whole numbers from 0 to 2^53. "
            "Correct the cell, or choose another column."
        )
    return column.to_numpy(dtype=np.int64)


def as_binary(series: pd.Series, success: object = None) -> tuple[Array, str]:
    """The column as 0 and 1, and the label of the level that is 1.

    Unless `success` names it, that is the affirmative word (yes, true, case), the larger
    number, or the second level. Drop rows with missing values first.
    """
    values = pd.Categorical(as_factor(series))
    if (values.codes < 0).any():
        raise DataError(f"{place(series, values.codes < 0)}. Fill in the cell, or drop the row.")
    if len(values.categories) > 2:
        values = values.remove_unused_categories()
    levels = values.categories.tolist()
    shares = pd.to_numeric(pd.Series(levels), errors="coerce")
    if success is None and shares.between(0, 1).all() and (shares % 1).any():
        raise DataError(
            f"Column {series.name!r} holds proportions, but the outcome must be two levels or a "
            'count of successes. With n trials in each row, write "round('
            f'{series.name} * n) | trials(n) ~ ..." and leave weights out.'
        )
    if not 1 <= len(levels) <= 2:
        raise DataError(
            f"Column {series.name!r} must have two levels to be a binary outcome, but has "
            f"{len(levels):,}: {listing(levels, 6)}. Recode it, or choose another model."
        )
    event = event_level(levels) if success is None else _named_level(levels, success, series.name)
    if event is None:
        raise DataError(
            f"Column {series.name!r} holds only {levels[0]!r}, which could be either outcome. "
            "Code it as 0 or 1."
        )
    return np.array([level == event for level in levels], dtype=np.int64)[values.codes], event


def _named_level(levels: list[str], wanted: object, column: object) -> str:
    if (position := find_level(wanted, levels)) is not None:
        return levels[position]
    if len(levels) == 1 and loose(event_level(levels)) == loose(wanted):
        return label(wanted)
    raise DataError(f"Column {column!r} has no level {wanted!r}. {suggest(wanted, levels)}")


def read_grid(
    source: pd.DataFrame | str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    decimal: str | None = None,
) -> pd.DataFrame:
    """The counts of a grid as int64, labelled with text in the order typed, without totals.

    A DataFrame may have its row labels in its index instead, as `pd.crosstab` gives them.
    """
    frame = source if isinstance(source, pd.DataFrame) else read_file(source, sheet, decimal)
    if isinstance(frame.index, pd.RangeIndex) and frame.index.name is None:
        frame = _labelled_by_first_column(frame)
    frame = frame.rename(index=label, columns=label)
    for axis, labels in (("row", frame.index), ("column", frame.columns)):
        groups = [labels[group] for group in alike(labels.tolist()) if len(group) > 1]
        repeated = [
            x for group in groups if not group.is_unique or are_one_word(group) for x in group
        ]
        if repeated:
            raise DataError(
                f"The table repeats {axis} labels: {listing(map(repr, repeated), 6)}. A grid "
                "has each label once. For data in long form, name the row and column variables."
            )
    # The cell where two totals meet is often left blank, so totals go before counts are checked.
    numbers = frame.apply(_numbers)
    return drop_totals(numbers).apply(as_counts, what="the cells of a table")


def _labelled_by_first_column(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.shape[1] < 3:
        raise DataError(
            "A grid needs a column of row labels and at least two columns of counts, but "
            f"the columns are: {listing(frame.columns)}."
        )
    labels = frame.iloc[:, 0]
    if labels.hasnans:
        raise DataError(f"{place(labels, labels.isna().to_numpy())}. Give every row a label.")
    name = None if labels.name == "column 1" else labels.name
    return frame.iloc[:, 1:].set_axis(pd.Index(labels.tolist(), name=name))


def _numbers(column: pd.Series) -> pd.Series:
    cleaned = clean_column(column)
    if isinstance(cleaned.dtype, pd.CategoricalDtype):
        return pd.Series(as_counts(column, "the cells of a table"), column.index)
    return cleaned
