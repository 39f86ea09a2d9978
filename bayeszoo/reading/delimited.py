"""CSV and its relatives, as spreadsheets and people write them."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayeszoo.errors import DataError, listing, warn
from bayeszoo.reading.cells import (
    MISSING,
    are_codes,
    is_missing_number,
    is_number,
    shared_decimal_mark,
    to_numbers,
)
from bayeszoo.reading.layout import SAMPLE_ROWS, Row, header_position, tidy

_DELIMITERS = "\t;,|"
_SAMPLE_BYTES = 2_000_000
_NOT_TABLES = (b'{"', b"[{", b"{\n", b"[\n", b"<?xml", b"<!DOC", b"<html")
# Control characters stand in for a delimiter or decimal mark that the file does not have.
_NO_DELIMITER, _NO_DECIMAL = "\x1f", "\x1e"
_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
# What Windows saves in.
_CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp1253", "cp932", "gb18030", "cp949", "big5"]
# A pound sign is a letter in other code pages, so a near tie goes to the commonest.
_PRIOR_ODDS = {"Windows-1252": 1.8}
_PROBED_ROWS = 2000


@dataclass(frozen=True)
class _Body:
    """The rows of `content` after `above` (the titles and header), each `width` cells wide."""

    content: bytes
    above: bytes
    delimiter: str
    width: int

    def stream(self) -> io.BytesIO:
        stream = io.BytesIO(self.content)
        stream.seek(len(self.above))
        return stream

    def read(self, width: int, **settings: Any) -> pd.DataFrame:
        frame: pd.DataFrame = pd.read_csv(
            self.stream(),
            sep=self.delimiter,
            header=None,
            names=range(width),
            na_values=list(MISSING),
            keep_default_na=False,
            skipinitialspace=b" " in self.content,  # It slows the parser by a sixth.
            low_memory=False,
            **settings,
        )
        return frame


def read_delimited(content: bytes, decimal: str | None, encoding: str | None) -> pd.DataFrame:
    """The table in a text file, whatever its delimiter, decimal mark and title rows."""
    content = _as_utf8(content, encoding)
    first_lines = _first_lines(content)
    lines = list(_decoded(first_lines))
    try:
        delimiter = _delimiter(lines)
        sample = list(itertools.islice(_records(lines, delimiter), SAMPLE_ROWS))
        at = header_position([row for _, row in sample])
        header_end, header = sample[at]
        rows = [row for _, row in sample[at + 1 :]]
        header = _with_row_names(header, rows)
        decimal = decimal or shared_decimal_mark(rows)
        body = _Body(content, b"".join(first_lines[:header_end]), delimiter, len(header))
        frame = _parse(body, decimal, max(map(len, [header, *rows])))
    except (csv.Error, pd.errors.ParserError) as error:
        raise DataError(
            f"Its rows do not line up ({str(error).split('C error: ')[-1].strip()}). "
            "Look for a quote that is never closed."
        ) from error
    except UnicodeDecodeError as error:
        raise DataError("Its text is damaged or cut short. Save it again as CSV UTF-8.") from error
    return tidy(frame, header, decimal)


def _as_utf8(content: bytes, stated: str | None) -> bytes:
    encoding = stated or _likeliest_encoding(content)
    if stated or encoding not in (None, "ascii", "utf-8"):
        try:
            text = content.decode(str(encoding), "strict" if stated else "replace")
        except (LookupError, UnicodeError) as error:
            raise DataError(f"It cannot be read as {stated!r} ({error}). Name another.") from error
        content = text.removeprefix("\ufeff").encode()
    if not stated and encoding and encoding.lower() not in _UNICODE:
        warn(
            f"Read the text as {encoding}. If labels look wrong, name the file's encoding with "
            "encoding= (--encoding), or save it as CSV UTF-8."
        )
    if encoding is None or b"\0" in content:
        raise DataError("It is not plain text, or it holds control codes. Save it as CSV UTF-8.")
    return content if b"\n" in content[:_SAMPLE_BYTES] else content.replace(b"\r", b"\n")


def _likeliest_encoding(content: bytes) -> str | None:
    import chardet

    found = chardet.detect_all(
        content,
        ignore_threshold=True,
        max_bytes=len(content) + 1,
        include_encodings=_UNICODE + _CODE_PAGES,
    )
    best = max(found, key=lambda one: one["confidence"] * _PRIOR_ODDS.get(str(one["encoding"]), 1))
    return best["encoding"]


def _first_lines(content: bytes) -> list[bytes]:
    if content[:100].lstrip().startswith(_NOT_TABLES):
        raise DataError("It holds JSON or markup rather than a table. Save it as CSV.")
    return io.BytesIO(content).readlines(_SAMPLE_BYTES)[: 5 * SAMPLE_ROWS]


def _decoded(lines: Iterable[bytes]) -> Iterator[str]:
    return (line.decode(errors="replace") for line in lines)


def _records(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, Row]]:
    """Each row's stripped cells, after the number of the line on which it ends."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return ((reader.line_num, [cell.strip() for cell in row]) for row in reader)


def _delimiter(lines: Sequence[str]) -> str:
    filled = [line.strip() for line in lines[:SAMPLE_ROWS] if line.strip()]
    if filled and set(filled[0]).isdisjoint(_DELIMITERS) and all(map(_is_lone_value, filled[1:])):
        return _NO_DELIMITER
    scores = {delimiter: _fit(lines, delimiter) for delimiter in _DELIMITERS}
    best = max(scores, key=lambda delimiter: scores[delimiter])
    if scores[best]:
        return best
    spaced = [row for _, row in _records(filled, " ")]
    widths = {len(row) for row in spaced[1:]}
    is_table = len(widths) == 1 and min(widths) - len(spaced[0]) in (0, 1) and len(spaced[0]) > 1
    return (
        " "
        if is_table and ('" "' in filled[0] or any(map(is_number, spaced[-1])))
        else _NO_DELIMITER
    )


def _is_lone_value(line: str) -> bool:
    return is_number(line) or is_missing_number(line)


def _fit(lines: Sequence[str], delimiter: str) -> float:
    """How evenly the delimiter cuts the rows, plus how few cells still hold another delimiter."""
    rows = [row for _, row in _records(lines[:SAMPLE_ROWS], delimiter) if any(row)]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths or (len(rows[0]) == 1 and 4 * widths.total() < len(rows)):
        return 0.0
    cells = [cell for row in rows[-20:] for cell in row]
    clean = sum(is_number(cell) or set(cell).isdisjoint(_DELIMITERS) for cell in cells)
    return max(widths.values()) / len(rows) + clean / len(cells)


def _with_row_names(header: Row, rows: Sequence[Row]) -> Row:
    """R's write.table puts no name over its column of row names, which are all different."""
    filled = [row for row in rows if any(row)]
    one_longer = all(len(row) == len(header) + 1 for row in filled)
    if not one_longer or not any(row[-1] for row in filled):
        return header
    names = [row[0] for row in filled]
    are_names = len(set(names)) == len(names) and (
        not any(map(is_number, names)) or names == [str(n + 1) for n in range(len(names))]
    )
    return ["", *header] if are_names else header


def _parse(body: _Body, decimal: str | None, width: int) -> pd.DataFrame:
    """Without a known decimal mark, numbers like 1.234 stay text for a closer look.

    The exception is a file whose delimiter is the comma, where a point is decimal.
    """
    mark = decimal or ("." if body.delimiter == "," else _NO_DECIMAL)
    try:
        frame = body.read(width, decimal=mark)
    except pd.errors.ParserError:
        _check_row_lengths(body)
        raise
    too_long = frame.iloc[:, body.width :].notna().to_numpy().any()
    if too_long or (frame.iloc[:, body.width - 1].hasnans and _lacks_delimiters(body, len(frame))):
        _check_row_lengths(body)
    return _with_codes_as_typed(frame, body, mark)


def _with_codes_as_typed(frame: pd.DataFrame, body: _Body, mark: str) -> pd.DataFrame:
    """Read again, as text, the columns of numbers that may be codes such as 1.10 or 007."""
    padded = any(
        re.search(re.escape(before.encode()) + rb"0\d", body.content)
        for before in {"\n", body.delimiter, '"', " "}
    )
    suspects = [at for at, column in frame.items() if _may_be_codes(column, padded)]
    if not suspects:
        return frame
    typed = body.read(frame.shape[1], dtype=dict.fromkeys(suspects, str))
    for at in suspects:
        cells = [cell.strip() for cell in typed[at].dropna().unique()]
        numbers = to_numbers(cells, mark if mark in ".," else None)
        if numbers is not None and are_codes(cells, numbers):
            frame[at] = typed[at]
    return frame


def _may_be_codes(column: pd.Series, padded: bool) -> bool:
    if column.dtype.kind != "f":
        return padded and column.dtype.kind in "iu"
    first = column.iloc[:_PROBED_ROWS].dropna()
    if not (column % 1).any():
        return bool(len(first) and padded) or bool(column.max() >= 2**53)
    return first.nunique() < min(len(first), 0.9 * _PROBED_ROWS)


def _lacks_delimiters(body: _Body, rows: int) -> bool:
    return body.content.count(body.delimiter.encode(), len(body.above)) != rows * (body.width - 1)


def _check_row_lengths(body: _Body) -> None:
    """A row with a cell too many or too few puts values under the wrong names."""
    short = []
    for offset, row in _records(_decoded(body.stream()), body.delimiter):
        line = offset + body.above.count(b"\n")
        if any(row[body.width :]):
            raise DataError(
                f"Line {line:,} has {len(row)} cells but the header has {body.width}. Name every "
                f"column, and put quotes around any cell that holds {body.delimiter!r}."
            )
        if 1 < len(row) < body.width and any(row):
            short.append(line)
    if short:
        warn(
            f"These lines have fewer cells than the header, so their last columns were read as "
            f"missing: {listing(short, 5)}."
        )
