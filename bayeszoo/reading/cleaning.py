"""Deciding whether a column holds numbers or levels, and refusing one that is spoilt."""

import datetime
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError
from bayeszoo.reading.cells import (
    MOST_RATINGS,
    are_codes,
    decimal_marks,
    distinct,
    is_ambiguous,
    is_missing_number,
    is_number,
    label,
    place,
    spread,
    to_numbers,
    widened,
)
from bayeszoo.reading.levels import factor
from bayeszoo.support.arrays import Array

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


def clean_column(series: pd.Series, *, wants_levels: bool = False) -> pd.Series:
    """The column as numbers, booleans or a Categorical, with its missing values marked.

    Booleans with missing values have pandas's nullable "boolean" type. `wants_levels` says that
    the column will serve as a factor, so that codes such as 1, 2, X are in order.
    """
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return factor(series, pd.Categorical(series).codes.astype(int), dtype.categories.tolist())
    if dtype.kind in "iu" and series.hasnans and (series.abs() >= 2**53).any():
        return _clean_text(series.astype(object), wants_levels)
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
        if series.dtype.kind == "f" and getattr(series.dtype, "itemsize", 8) == 4:
            complete = "float32"
        incomplete = {"bool": "boolean", "float32": "float32"}.get(complete, "float64")
        series = series.astype(
            pd.api.types.pandas_dtype(incomplete if series.hasnans else complete)
        )
    if series.dtype in (np.float16, np.float32):
        series = widened(series)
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
        if wants_levels and are_codes(cells, numbers):
            return factor(series, codes, ["" if is_missing_number(x) else str(x) for x in cells])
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
    banded = all(_BAND.fullmatch(str(cells[code])) for code in np.flatnonzero(words).tolist())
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
