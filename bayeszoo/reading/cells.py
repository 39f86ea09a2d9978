"""What a single cell holds: a missing value, a number as some country writes it, or a label."""

import itertools
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.support.arrays import Array, Floats

# What a spreadsheet shows for a formula that failed, in its commoner languages.
_FAILED = (
    "#N/A #NA #NULL! #DIV/0! #REF! #VALUE! #NAME? #NUM! #SPILL! #CALC! #FIELD! #ERROR! Err:502 "
    "#NV #WERT! #BEZUG! #ZAHL! #VALEUR! #NOM? #NOMBRE! #N/D #¡DIV/0! #¡VALOR! #¡REF! #¡NUM! "
    "#¿NOMBRE? #VALOR! #VALORE! #RIF! #NOME? #N/B #WAARDE! #DEEL/0! #Н/Д #ДЕЛ/0! #ЗНАЧ! #ССЫЛКА!"  # noqa: RUF001
)
# Matched exactly, because "None", "Na", "Nan" and "null" are all real levels somewhere.
MISSING = frozenset(
    {"", ".", "?", "NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "NaN", "nan", "NULL"}
    | {"<NA>", "\\N", *_FAILED.split()}
)
DASHES = frozenset({"-", "--", "---", "\N{EN DASH}", "\N{EM DASH}"})
# "none" is absent on purpose: among counts it may mean zero.
_MISSING_AMONG_NUMBERS = {word.lower() for word in MISSING} | DASHES | {"null", "missing", ".."}

# With more distinct numbers than this, a column is a measurement rather than a rating.
MOST_RATINGS = 12
# With more than this, the values were computed rather than typed.
_MOST_TYPED = 100_000

_GROUPING = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\u2019"
_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # from full-width forms
_SIGN = "[-+\N{MINUS SIGN}]?"


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}{_GROUPING}]\d{{3}})+)"
    return re.compile(rf"{_SIGN}(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PYTHON = {
    decimal: str.maketrans(decimal + "\N{MINUS SIGN}", ".-", thousands + _GROUPING)
    for decimal, thousands in (".,", ",.")
}
_TWO_READINGS = re.compile(rf"{_SIGN}[1-9]\d{{0,2}}[.,]\d{{3}}")

# Such as the choices 1,2 or the section 1.10.
_PAIR_OF_CODES = re.compile(r"(?:[1-9]|1\d)[.,](?:[1-9]|1\d)")


def is_number(cell: object) -> bool:
    """Whether the cell is a number under either decimal mark."""
    if isinstance(cell, str):
        return bool(_NUMBER["."].fullmatch(cell) or _NUMBER[","].fullmatch(cell))
    return isinstance(cell, Real | Decimal)


def is_missing_number(cell: object) -> bool:
    """Whether the cell stands for a missing value in a column of numbers."""
    return isinstance(cell, str) and cell.lower() in _MISSING_AMONG_NUMBERS


def is_ambiguous(cell: object) -> bool:
    """Whether the cell is like 1.234, which is a thousand times larger in some countries."""
    return isinstance(cell, str) and bool(_TWO_READINGS.fullmatch(cell))


def decimal_marks(cells: Iterable[object]) -> set[str]:
    """The decimal marks that some cell proves to be in use."""
    marks = set()
    for cell in cells:
        if isinstance(cell, str) and ("." in cell or "," in cell):
            fitting = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)]
            if len(fitting) == 1:
                marks.add(fitting[0])
    return marks


def shared_decimal_mark(rows: Iterable[Sequence[object]]) -> str | None:
    """The decimal mark of a table, if its columns of plain measurements show one and agree."""
    marks: set[str] = set()
    for column in itertools.zip_longest(*rows, fillvalue=""):
        cells = [cell for cell in column if isinstance(cell, str) and not is_missing_number(cell)]
        if all(is_number(cell) or not cell[0].isdigit() for cell in cells):
            marks |= decimal_marks(cell for cell in cells if not _PAIR_OF_CODES.fullmatch(cell))
    return marks.pop() if len(marks) == 1 else None


def are_codes(cells: Sequence[Any], numbers: Floats) -> bool:
    """Whether distinct cells lose something as `numbers`: 1.1 beside 1.10, 007, or a long ID."""
    digits_of: dict[float, str] = {}
    for cell, number in zip(cells, numbers.tolist(), strict=True):
        if isinstance(cell, str | int) and not math.isnan(number):
            text = str(cell)
            if text.isdecimal() and (number >= 2**53 or (text[0] == "0" and len(text) > 1)):
                return True
            # Whole numbers are the same however they are written: 1200, 1200.0 or 1,200.
            digits = "" if number.is_integer() else re.sub(r"\D", "", text).lstrip("0")
            if digits_of.setdefault(number, digits) != digits:
                return True
    return False


def to_numbers(cells: Sequence[Any], decimal: str | None = None) -> Floats | None:
    """The cells as numbers, or None if any is text or the decimal mark is in doubt.

    `decimal` settles cells like 1.234 when no other cell does.
    """
    if not all(is_number(cell) or is_missing_number(cell) for cell in cells):
        return None
    marks = decimal_marks(cells)
    if len(marks) > 1 or (not marks and not decimal and any(map(is_ambiguous, cells))):
        return None
    table = _TO_PYTHON[marks.pop() if marks else decimal or "."]
    plain = (cell.translate(table) if isinstance(cell, str) else cell for cell in cells)
    pairs = zip(cells, plain, strict=True)
    return np.array([math.nan if is_missing_number(cell) else float(text) for cell, text in pairs])


def label(cell: object) -> str:
    """A cell as text: 1.0 is "1", and outer spaces and invisible differences are gone."""
    if isinstance(cell, float | np.floating) and cell.is_integer() and abs(float(cell)) < 1e16:
        return str(int(cell))
    return unicodedata.normalize("NFC", " ".join(str(cell).replace("\u200b", "").split()))


def without_slips(cell: object) -> str:
    """A label without the slips of typing that change no word: wide letters, a closing period."""
    text = label(cell).translate(_NARROW)
    return text[:-1] if text.endswith(".") and text[-2:-1].isalpha() else text


def loose(cell: object) -> str:
    """A key shared by the labels that differ only in case, spacing or such slips."""
    return without_slips(cell).casefold().replace(" ", "")


def distinct(series: pd.Series) -> tuple[Array, list[Any]]:
    """Each row's code (-1 where missing) and the distinct cells, with text stripped."""
    codes, cells = pd.factorize(series)
    return codes, [cell.strip() if isinstance(cell, str) else cell for cell in cells.tolist()]


def spread(values: Floats, codes: Array, like: pd.Series) -> pd.Series:
    """One value per distinct cell, laid out over the rows; integers where all are whole."""
    return whole_if_possible(
        pd.Series(np.append(values, np.nan)[codes], like.index, name=like.name)
    )


def widened(series: pd.Series) -> pd.Series:
    """Short floats as the numbers that were typed: 0.2, not 0.20000000298."""
    codes, values = pd.factorize(series.to_numpy())
    if len(values) > _MOST_TYPED:
        return series.astype(np.float64)
    typed = values.astype(series.to_numpy().dtype).astype(str).astype(np.float64)
    return pd.Series(np.append(typed, np.nan)[codes], series.index, name=series.name)


def whole_if_possible(series: pd.Series) -> pd.Series:
    """A float column as integers, if that loses nothing."""
    values = series.to_numpy()
    exact = (np.abs(values) < 2**53).all() and (values == np.rint(values)).all()
    return series.astype(np.int64) if exact else series


def place(series: pd.Series, flagged: Array) -> str:
    """The start of a message about the first flagged cell: its column, its value and its row."""
    position = int(np.argmax(flagged))
    index, cell = series.index[position], series.iloc[position]
    counted = isinstance(index, int | np.integer)
    row = f"data row {index + 1:,} (index {index})" if counted else f"row {index!r}"
    shown = "no value" if pd.isna(cell) else repr(label(cell)[:60])
    return f"Column {series.name!r} has {shown} in {row}"
