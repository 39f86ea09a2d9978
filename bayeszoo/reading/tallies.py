"""Telling a row for each cell of a table, with its count, from a row for each individual."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError
from bayeszoo.reading.cells import label, loose, place
from bayeszoo.reading.columns import find_column

ONE_EACH = "1"  # in place of a column of counts, it says that each row is one individual
_COUNT_NAME = re.compile(
    r"(?:(?:cell|total|obs)[_.]?)?(?:counts?|fre?q?|freqs|frequency|frequencies|n|tally)"
    r"(?:[_.]?(?:obs|people|cases))?|number|num|total|cases|people|persons|weights|wins|len"
    r"|anzahl|häufigkeit|effectifs?|frecuencia"
)
_MOST_CELLS = 100_000
_MOST_COLUMNS = 30
# A column with more distinct values than this share of the rows does not classify them.
_MOST_LEVELS = 0.75


def count_column(frame: pd.DataFrame, name: str) -> pd.Series:
    """The column called `name`, or a count of one for each row."""
    if name == ONE_EACH and name not in map(label, frame.columns):
        return pd.Series(1, frame.index, name=name)
    return find_column(frame, name)


def require_counts_used(frame: pd.DataFrame, used: Sequence[str], option: str) -> None:
    """Refuse to take cells for individuals. `used` starts with the outcome."""
    if used and (header := _unused_counts(frame, used)) is not None:
        raise DataError(
            f"Each row is a different combination of the other columns, so {header!r} seems to "
            f"count the individuals in it. Give {option}={header!r} (--{option} {header}), or "
            f"{option}=1 if each row is one individual."
        )


def require_labels_repeated(factors: Sequence[pd.Series]) -> None:
    """Refuse a table of counts whose blank labels mean "as above", lest its cells become zeros."""
    blank = next((factor for factor in factors if factor.hasnans), None)
    if blank is None:
        return
    filled = pd.concat(list(factors), axis=1).ffill()
    if math.prod(filled.nunique()) == len(filled.dropna().drop_duplicates()) == len(filled):
        raise DataError(
            f"{place(blank, blank.isna().to_numpy())}, where the label above would complete the "
            "table. Write the label in every row."
        )


def _unused_counts(frame: pd.DataFrame, used: Sequence[str]) -> Any:
    rows = len(frame)
    if not (
        1 < rows <= _MOST_CELLS and frame.shape[1] <= _MOST_COLUMNS and frame.columns.is_unique
    ):
        return None
    headers = [name if name in frame else find_column(frame, name).name for name in used]
    outcome = headers[0]
    candidates = [
        header
        for header in frame.columns.tolist()
        if header != outcome
        and (header not in headers or _is_count_name(header))
        and _could_count(frame[header])
    ]
    if not candidates:
        return None
    try:
        sizes = {header: column.nunique(dropna=False) for header, column in frame.items()}
    except TypeError:  # Some column holds lists.
        return None
    # Row numbers, shares and the like stand beside the counts, and classify nothing.
    classifying = [
        header
        for header, size in sizes.items()
        if header in headers
        or size <= rows * (0.25 if _has_fractions(frame[header]) else _MOST_LEVELS)
    ]
    for header in sorted(candidates, key=lambda header: not _is_count_name(header)):
        levels = {
            h: sizes[h] for h in classifying if h != header and (sizes[h] > 1 or h == outcome)
        }
        named = _is_count_name(header)
        if named and _are_stacked_tables(frame, levels, outcome):
            return header
        if (named or header not in headers) and _are_cells(
            frame, levels, outcome, sparse=named and header not in headers
        ):
            return header
    return None


def _are_cells(frame: pd.DataFrame, levels: dict[Any, int], outcome: Any, sparse: bool) -> bool:
    """Whether the rows cross the outcome with the other columns, each combination at most once.

    Unless `sparse` tables count, nearly every combination must be there.
    """
    rows, cells = len(frame), math.prod(levels.values())
    if len(levels) == 1:
        values = frame[outcome]
        if values.dtype.kind not in "iuf":
            return cells == rows
        few = not _has_fractions(values) and values.max() - values.min() < 3 * rows
        return cells == rows and bool(few) and (sparse or values.tolist() in ([0, 1], [1, 0]))
    # Individuals spread over rows^2 / 6 cells would share one 19 times in 20.
    most = max(2 * rows, rows**2 / 6) if sparse else rows if rows < 12 else 1.5 * rows
    if not rows <= cells <= most or max(levels.values()) > _MOST_LEVELS * rows:
        return False
    # In a designed study the other columns tell the rows apart, whatever the outcome.
    others = [header for header in levels if header != outcome]
    return bool(frame.duplicated(others).any() and not frame.duplicated(list(levels)).any())


def _are_stacked_tables(frame: pd.DataFrame, levels: dict[Any, int], outcome: Any) -> bool:
    """Whether every cell recurs equally often, as when a column is dropped from a larger table."""
    cells = math.prod(levels.values())
    if len(levels) < 2 or levels[outcome] < 2 or cells < 4 or len(frame) % cells:
        return False
    sizes = frame.groupby(list(levels), observed=True, dropna=False).size()
    return bool((sizes == len(frame) // cells).all())


def _is_count_name(header: object) -> bool:
    return bool(_COUNT_NAME.fullmatch(loose(header)))


def _could_count(column: pd.Series) -> bool:
    if column.dtype.kind not in "iuf" or _has_fractions(column):
        return False
    values = column.dropna().to_numpy(dtype=float)
    numbers_rows = (np.diff(values) == 1).all() and not _is_count_name(column.name)
    return bool(len(values) and values.min() >= 0 and values.max() > 1 and not numbers_rows)


def _has_fractions(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and bool((column % 1).any())
