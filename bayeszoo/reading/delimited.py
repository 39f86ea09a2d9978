"""CSV and its relatives, as spreadsheets and people write them."""

import csv
import io
import itertools
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from bayeszoo.errors import BayesZooWarning, DataError, listing
from bayeszoo.reading.cells import MISSING, decimal_marks, is_missing_number, is_number
from bayeszoo.reading.layout import SAMPLE_ROWS, Row, header_position, tidy

_DELIMITERS = "\t;,|"
_SAMPLE_BYTES = 2_000_000
_NOT_TABLES = (b'{"', b"[{", b"{\n", b"[\n", b"<?xml", b"<!DOC", b"<html")
# Control characters stand in for a delimiter or decimal mark that the file does not have.
_NO_DELIMITER, _NO_DECIMAL = "\x1f", "\x1e"
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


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


def read_delimited(content: bytes, decimal: str | None) -> pd.DataFrame:
    """The table in a text file, whatever its delimiter, decimal mark and title rows."""
    content = _as_utf8(content)
    first_lines = _first_lines(content)
    lines = list(_decoded(first_lines))
    try:
        delimiter = _delimiter(lines)
        sample = list(itertools.islice(_records(lines, delimiter), SAMPLE_ROWS))
        at = header_position([row for _, row in sample])
        header_end, header = sample[at]
        rows = [row for _, row in sample[at + 1 :]]
        header = _with_row_names(header, rows)
        marks = {decimal} if decimal else decimal_marks(itertools.chain.from_iterable(rows))
        decimal = marks.pop() if len(marks) == 1 else None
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


def _as_utf8(content: bytes) -> bytes:
    import chardet

    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    encoding = found["encoding"]
    if encoding not in (None, "ascii", "utf-8"):
        content = content.decode(str(encoding), "replace").encode()
    if encoding is None or b"\0" in content:
        raise DataError("It is not plain text, or it holds control codes. Save it as CSV UTF-8.")
    return content if b"\n" in content[:_SAMPLE_BYTES] else content.replace(b"\r", b"\n")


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
    try:
        frame = pd.read_csv(
            body.stream(),
            sep=body.delimiter,
            decimal=decimal or ("." if body.delimiter == "," else _NO_DECIMAL),
            header=None,
            names=range(width),
            na_values=list(MISSING),
            keep_default_na=False,
            skipinitialspace=b" " in body.content,  # It slows the parser by a sixth.
            low_memory=False,
        )
    except pd.errors.ParserError:
        _check_row_lengths(body)
        raise
    too_long = frame.iloc[:, body.width :].notna().to_numpy().any()
    if too_long or (frame.iloc[:, body.width - 1].hasnans and _lacks_delimiters(body, len(frame))):
        _check_row_lengths(body)
    return frame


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
        warnings.warn(
            f"These lines have fewer cells than the header, so their last columns were read as "
            f"missing: {listing(short, 5)}.",
            BayesZooWarning,
            stacklevel=2,
        )
