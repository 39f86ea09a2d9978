"""Finding the table on a sheet: below the titles, above the notes, and without the padding."""

import statistics
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, listing, warn
from bayeszoo.reading.cells import (
    MISSING,
    are_codes,
    distinct,
    is_missing_number,
    is_number,
    label,
    spread,
    to_numbers,
    whole_if_possible,
)
from bayeszoo.support.arrays import Array

SAMPLE_ROWS = 200
MOST_COLUMNS = 20_000
_MOST_TITLE_ROWS = 30
_MOST_NOTE_ROWS = 20

Row = Sequence[str]


def header_position(rows: Sequence[Row]) -> int:
    """Which of the first rows, given as stripped text, names the columns."""
    sizes = {at: sum(map(bool, row)) for at, row in enumerate(rows)}
    filled = {at: size for at, size in sizes.items() if size and not _is_directive(rows[at])}
    if not filled:
        raise DataError("It is empty.")
    if max(map(len, rows)) > MOST_COLUMNS:
        raise DataError(f"It has more than {MOST_COLUMNS:,} columns. Keep those that you need.")
    usual = statistics.median_high(list(filled.values())[len(filled) // 2 :])
    candidates = list(filled)[: _MOST_TITLE_ROWS + 1]
    wordy = [at for at in candidates if filled[at] >= usual and _only_words(rows[at])]
    if usual == 1 and len(wordy) > 1 and 2 * len(wordy) < len(candidates):
        # Above a lone column of numbers, only a blank row tells a title from the header.
        return next((at for at in wordy[1:] if at - 1 not in filled), wordy[0])
    for at in candidates:
        lacks_only_corner = filled[at] == usual - 1 and not rows[at][0]
        # Where all is text, a header with an unnamed column looks like a title but for the gap.
        set_apart = at + 1 not in filled or not all(_only_words(rows[row]) for row in candidates)
        outdone = filled[at] == 1 or (set_apart and any(later > at for later in wordy))
        if filled[at] >= usual or lacks_only_corner or not outdone:
            return _checked(rows, at)
    raise DataError(f"No row among its first {_MOST_TITLE_ROWS} names the columns. Add one.")


def _is_directive(row: Row) -> bool:
    """Excel's separator line, a code fence, or a comment such as "# Exported: today"."""
    lone = not any(row[1:])
    return row[0].startswith(("sep=", "```")) or (lone and row[0][:1] == "#" and ":" in row[0])


def _only_words(row: Row) -> bool:
    return not any(cell and (is_number(cell) or cell in MISSING) for cell in row)


def _checked(rows: Sequence[Row], at: int) -> int:
    if all(map(is_number, rows[at])):
        raise DataError(
            f"Its first row holds numbers ({listing(rows[at], 4)}) where the column names "
            "should be. Add a row of names and, in a table of counts, a column of row labels."
        )
    return at


def tidy(body: pd.DataFrame, header: Row, decimal: str | None) -> pd.DataFrame:
    """The rows under `header` as a named table. `body` has columns numbered from 0."""
    names = [label(name) for name in header] + [""] * (body.shape[1] - len(header))
    columns = {at: _unpadded(body[at]) for at in range(body.shape[1])}
    kept = {at: column for at, column in columns.items() if names[at] or column.notna().any()}
    frame = pd.DataFrame(kept, copy=False)
    frame.columns = pd.Index([names[at] or f"column {at + 1}" for at in kept])
    rows = _without_notes(_without_repeated_headers(_without_blank_rows(frame)))
    if rows.empty:
        raise DataError("It has column names but no data under them.")
    return with_numbers(rows.reset_index(drop=True), decimal, len(rows) < len(frame))


def with_numbers(frame: pd.DataFrame, decimal: str | None, lost_rows: bool = True) -> pd.DataFrame:
    """The frame with numbers in each text column that reads as numbers beyond doubt.

    Codes stay text, for the analysis to take as numbers or as labels.
    """
    result = frame.copy(deep=False)
    for at, (_, column) in enumerate(frame.items()):
        if column.dtype == float and lost_rows:
            result.isetitem(at, whole_if_possible(column).array)
        elif _is_text(column) and all(map(_may_be_number, column.iloc[:20].dropna().tolist())):
            codes, cells = distinct(column)
            if not any(isinstance(cell, bool) for cell in cells):
                numbers = to_numbers(cells, decimal)
                if numbers is not None and not are_codes(cells, numbers):
                    result.isetitem(at, spread(numbers, codes, column).array)
    return result.infer_objects()


def _is_text(column: pd.Series) -> bool:
    return column.dtype == object or isinstance(column.dtype, pd.StringDtype)


def _may_be_number(cell: object) -> bool:
    return is_number(cell) or is_missing_number(cell)


def _unpadded(column: pd.Series) -> pd.Series:
    if not _is_text(column):
        return column
    ends = [*column.iloc[:SAMPLE_ROWS].tolist(), *column.iloc[-SAMPLE_ROWS:].tolist()]
    if not any(isinstance(cell, str) and cell != cell.strip() for cell in ends):
        return column
    stripped = column.map(lambda cell: cell.strip() if isinstance(cell, str) else cell)
    return stripped.mask(stripped.isin(MISSING))


def _without_blank_rows(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.dropna(how="all") if frame.shape[1] > 1 and frame.iloc[:, 0].hasnans else frame


def _without_repeated_headers(frame: pd.DataFrame) -> pd.DataFrame:
    """Files pasted end to end repeat the header, which turns every column into text."""
    if frame.shape[1] < 2 or not all(_is_text(column) for _, column in frame.items()):
        return frame
    repeats: Array = np.logical_and.reduce([column == name for name, column in frame.items()])
    return frame.loc[~repeats]


def _without_notes(frame: pd.DataFrame) -> pd.DataFrame:
    """Less the closing rows that hold one phrase in the first column and nothing else."""
    notes: list[str] = []
    while frame.shape[1] > 1 and len(notes) < min(_MOST_NOTE_ROWS, len(frame) - 1):
        row = frame.iloc[-1 - len(notes)]
        text = row.iloc[0]
        is_phrase = isinstance(text, str) and not text.isalnum() and not is_number(text)
        if not is_phrase or row.count() > 1 or (frame.iloc[:, 0] == text).sum() > 1:
            break
        notes.append(repr(text[:60]))
    if notes:
        message = f"Left out as notes below the table: {listing(notes[::-1], 3)}."
        warn(message)
    return frame.iloc[: len(frame) - len(notes)]
