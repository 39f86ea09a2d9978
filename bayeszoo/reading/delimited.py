"""CSV and its relatives, as spreadsheets and people write them."""

import csv
import io
import itertools
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence

import charset_normalizer
import pandas as pd

from bayeszoo.errors import BayesZooWarning, DataError, listing
from bayeszoo.reading.cells import MISSING, decimal_marks, is_missing_number, is_number
from bayeszoo.reading.layout import SAMPLE_ROWS, Row, header_position, tidy

_DELIMITERS = "\t;,|"
_SAMPLE_CHARACTERS = 2_000_000
# Stands in for a delimiter or decimal mark that the file does not have.
_ABSENT = "\x1f"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_delimited(content: bytes, decimal: str | None) -> pd.DataFrame:
    """The table in a text file, whatever its delimiter, decimal mark and title rows."""
    text = _text(content)
    lines = list(itertools.islice(io.StringIO(text[:_SAMPLE_CHARACTERS]), 5 * SAMPLE_ROWS))
    try:
        delimiter = _delimiter(lines)
        sample = list(itertools.islice(_records(lines, delimiter), SAMPLE_ROWS))
        at = header_position([row for _, row in sample])
        header_end, header = sample[at]
        rows = [row for _, row in sample[at + 1 :]]
        header = _with_row_names(header, rows)
        marks = {decimal} if decimal else decimal_marks(itertools.chain.from_iterable(rows))
        decimal = marks.pop() if len(marks) == 1 else None
        # Blank lines replace the titles and header so that pandas counts lines as an editor does.
        body = "\n" * header_end + text[sum(map(len, lines[:header_end])) :]
        frame = _parse(body, delimiter, decimal, max(map(len, [header, *rows])))
        _check_row_lengths(frame, body, delimiter, len(header))
    except (csv.Error, pd.errors.ParserError) as error:
        raise DataError(
            f"Its rows do not line up ({str(error).split('C error: ')[-1].strip()}). "
            "Look there for an unclosed quote, or a delimiter in a cell that is not in quotes."
        ) from error
    return tidy(frame, header, decimal)


def _text(content: bytes) -> str:
    # The high threshold keeps a table of symbols and digits from being rejected as not prose.
    match = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=100).best()
    text = str(match)
    if match is None or "\0" in text:
        raise DataError("It is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    if text[:100].lstrip().startswith(('{"', "[{", "{\n", "[\n", "<?xml", "<!DOC", "<html")):
        raise DataError("It holds JSON or markup rather than a table. Save it as CSV.")
    if "\n" not in text[:_SAMPLE_CHARACTERS]:
        text = text.replace("\r", "\n")
    return text.rstrip("\x1a") if text.endswith("\x1a") else text


def _records(lines: Sequence[str] | io.StringIO, delimiter: str) -> Iterator[tuple[int, Row]]:
    """Each row's stripped cells, after the number of the line on which it ends."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return ((reader.line_num, [cell.strip() for cell in row]) for row in reader)


def _delimiter(lines: Sequence[str]) -> str:
    filled = [line.strip() for line in lines[:SAMPLE_ROWS] if line.strip()]
    if filled and "," not in filled[0] and all(map(_is_lone_value, filled[1:])):
        return _ABSENT
    scores = {delimiter: _fit(lines, delimiter) for delimiter in _DELIMITERS}
    best = max(scores, key=lambda delimiter: scores[delimiter])
    if scores[best]:
        return best
    spaced = [row for _, row in _records(filled, " ")]
    widths = {len(row) for row in spaced[1:]}
    is_table = len(widths) == 1 and min(widths) - len(spaced[0]) in (0, 1) and len(spaced[0]) > 1
    return " " if is_table and ('" "' in filled[0] or any(map(is_number, spaced[-1]))) else _ABSENT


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


def _parse(body: str, delimiter: str, decimal: str | None, width: int) -> pd.DataFrame:
    """Without a known decimal mark, numbers like 1.234 stay text for a closer look.

    The exception is a file whose commas are taken as delimiters, where a point is decimal.
    """
    return pd.read_csv(
        io.BytesIO(body.encode()),
        sep=delimiter,
        decimal=decimal or ("." if delimiter == "," else "\x1e"),
        header=None,
        names=range(width),
        na_values=list(MISSING),
        keep_default_na=False,
        skipinitialspace=True,
        low_memory=False,
    )


def _check_row_lengths(frame: pd.DataFrame, body: str, delimiter: str, width: int) -> None:
    """A row with a cell too many or too few puts values under the wrong names."""
    overflows = frame.iloc[:, width:].notna().to_numpy().any()
    if not overflows and not (
        frame.iloc[:, width - 1].hasnans and body.count(delimiter) != len(frame) * (width - 1)
    ):
        return
    short = []
    for line, row in _records(io.StringIO(body), delimiter):
        if any(row[width:]):
            raise DataError(
                f"Line {line:,} has {len(row)} cells but the header has {width}. Name every "
                f"column, and put quotes around any cell that holds {delimiter!r}."
            )
        if 1 < len(row) < width and any(row):
            short.append(line)
    if short:
        warnings.warn(
            f"These lines have fewer cells than the header, so their last columns were read as "
            f"missing: {listing(short, 5)}.",
            BayesZooWarning,
            stacklevel=2,
        )
