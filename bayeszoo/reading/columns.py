"""Checks and conversions for the columns that an analysis uses, wherever they came from."""

import datetime
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.arrays import Array
from bayeszoo.errors import DataError, listing, suggest
from bayeszoo.reading.cells import (
    decimal_marks,
    distinct,
    is_ambiguous,
    is_missing_number,
    is_number,
    label,
    loose,
    place,
    spread,
    to_numbers,
)
from bayeszoo.reading.levels import event_level, factor

# With more distinct numbers than this, a column is a measurement rather than a rating.
MOST_RATINGS = 12

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){{1,2}}"
    rf"|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(?:[ T]\d\d?:.*)?",
    re.IGNORECASE,
)
_BAND = re.compile(r"[<>≤≥]=? ?\d+|\d+ ?(?:\+|or \w+|(?:-|\u2013|to) ?\d+)")
_SYMBOL = re.compile(r"\s?[$€£¥%]\s?")
_UNIT = re.compile(r"[-+]?\d[\d.,]*\s?([^\d.,]+)")
_DATES_REMEDY = (
    "Dates and times cannot be modelled as they are. "
    "Make a column of numbers (such as days since the start) or of labels (such as the month)."
)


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


def clean_column(series: pd.Series) -> pd.Series:
    """The column as numbers, booleans or a Categorical, with its missing values marked.

    Booleans with missing values have pandas's nullable "boolean" type.
    """
    return _clean(series, wants_levels=False)


def as_factor(series: pd.Series) -> pd.Series:
    """The column as a Categorical of text labels. Numbers come in numeric order."""
    values = pd.Categorical(_clean(series, wants_levels=True))
    labels = [label(level) for level in values.categories.tolist()]
    return pd.Series(values.rename_categories(labels), series.index, name=series.name)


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
    for level in levels:
        if loose(level) == loose(wanted):
            return level
    if len(levels) == 1 and loose(event_level(levels)) == loose(wanted):
        return label(wanted)
    raise DataError(f"Column {column!r} has no level {wanted!r}. {suggest(wanted, levels)}")


def _clean(series: pd.Series, wants_levels: bool) -> pd.Series:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return factor(series, pd.Categorical(series).codes.astype(int), dtype.categories.tolist())
    if dtype.kind in "biuf":
        return _clean_numbers(series)
    if dtype.kind in "mM" or isinstance(dtype, pd.PeriodDtype):
        raise DataError(f"Column {series.name!r} holds dates or times. {_DATES_REMEDY}")
    if dtype.kind == "c":
        raise DataError(f"Column {series.name!r} holds complex numbers. Use real ones.")
    return _clean_text(series, wants_levels)


def _clean_numbers(series: pd.Series) -> pd.Series:
    if not isinstance(series.dtype, np.dtype):
        complete = {"b": "bool", "i": "int64", "u": "uint64", "f": "float64"}[series.dtype.kind]
        incomplete = "boolean" if complete == "bool" else "float64"
        series = series.astype(
            pd.api.types.pandas_dtype(incomplete if series.hasnans else complete)
        )
    if series.dtype.kind == "f" and (infinite := np.isinf(series.to_numpy())).any():
        raise DataError(f"{place(series, infinite)}. Give a finite number, or leave it blank.")
    return series


def _clean_text(series: pd.Series, wants_levels: bool) -> pd.Series:
    try:
        codes, cells = distinct(series)
    except TypeError as error:
        message = f"Column {series.name!r} holds lists or the like. Put one value in each cell."
        raise DataError(message) from error
    present = [cell for cell in cells if not is_missing_number(cell)]
    if present and all(str(cell).lower() in ("true", "false") for cell in present):
        truth = np.array([{"true": 1, "false": 0}.get(str(cell).lower(), np.nan) for cell in cells])
        return _clean_numbers(spread(truth, codes, series).astype("boolean"))
    bare = cells if wants_levels else _without_symbol(cells, present)
    if (numbers := to_numbers(bare)) is not None:
        return _clean_numbers(spread(numbers, codes, series))
    _refuse_dates(series, present)
    _refuse_spoilt_numbers(series, codes, bare, wants_levels)
    if not wants_levels:
        _refuse_units(series, present)
    return factor(series, codes, [cell if isinstance(cell, str) else label(cell) for cell in cells])


def _without_symbol(cells: list[Any], present: Sequence[Any]) -> list[Any]:
    """The cells less a currency or per cent sign, if they all use the same one."""
    symbols = {sign.strip() for cell in present for sign in _SYMBOL.findall(str(cell))}
    if len(symbols) != 1:
        return cells
    return [_SYMBOL.sub("", cell) if isinstance(cell, str) else cell for cell in cells]


def _refuse_dates(series: pd.Series, present: Sequence[Any]) -> None:
    sample = present[:100]
    moments = datetime.date | datetime.time | datetime.timedelta
    dates = [cell for cell in sample if isinstance(cell, moments) or _DATE.fullmatch(str(cell))]
    if 2 * len(dates) > len(sample):
        raise DataError(f"Column {series.name!r} holds dates, such as {dates[0]}. {_DATES_REMEDY}")


def _refuse_units(series: pd.Series, present: Sequence[Any]) -> None:
    if len(present) <= MOST_RATINGS:
        return
    units = {match and match[1] for match in (_UNIT.fullmatch(str(cell)) for cell in present[:100])}
    if len(units) == 1 and None not in units:
        raise DataError(
            f"Column {series.name!r} holds numbers with a unit, such as {present[0]!r}. "
            "Move the unit to the header."
        )


def _refuse_spoilt_numbers(
    series: pd.Series, codes: Array, cells: Sequence[Any], wants_levels: bool
) -> None:
    """Refuse a column that was meant to be numeric, naming the cell that keeps it from being so."""
    numeric = np.array([*map(is_number, cells), False])
    words = ~numeric & np.array([*(not is_missing_number(cell) for cell in cells), False])
    if not words.any():
        if not wants_levels:
            raise _unclear_mark(series, codes, cells)
        return
    stray = words[codes]
    measured = numeric.sum() > max(MOST_RATINGS, words.sum())
    if not measured and numeric[codes].sum() <= stray.sum():
        return
    banded = all(_BAND.fullmatch(str(cells[code])) for code in np.flatnonzero(words))
    if (banded and not measured) or (wants_levels and stray.sum() > 1):
        return
    others = f", and text in {stray.sum() - 1:,} more" if stray.sum() > 1 else ""
    raise DataError(
        f"{place(series, stray)}{others}, but is otherwise numeric. Correct the cell or leave it "
        "blank. If these are levels, make the column a pandas Categorical or spell them as words."
    )


def _unclear_mark(series: pd.Series, codes: Array, cells: Sequence[Any]) -> DataError:
    if decimal_marks(cells):
        rows = [
            np.array([*(decimal_marks([cell]) == {mark} for cell in cells), False])[codes]
            for mark in ".,"
        ]
        return DataError(
            f"{place(series, min(rows, key=np.count_nonzero))}, but other rows use the other "
            "decimal mark. Write every number the same way."
        )
    return DataError(
        f"{place(series, np.array([*map(is_ambiguous, cells), False])[codes])}, where the mark "
        "could set off decimals or thousands. State the decimal mark when loading the file "
        "(decimal='.' or decimal=','), or save the numbers without thousands separators."
    )
