"""The one reader of users' files. The format is told from the content, not the name."""

import os
import sys
from pathlib import Path

import pandas as pd

from bayeszoo.errors import DataError, require_choice
from bayeszoo.reading import formats
from bayeszoo.reading.delimited import read_delimited

_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as plain xlsx",
    b"\x1f\x8b": "compressed, or an R data file. Unpack it, or save it as CSV",
    b"%PDF": "a PDF file. Copy the table into a spreadsheet",
}
# Stata 12 and earlier: the format number, the byte order, then 1.
_OLD_STATA = tuple(bytes([number, order, 1]) for number in range(104, 116) for order in (1, 2))


def read_file(
    path: str | os.PathLike[str],
    sheet: str | int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """The table in a file, or on standard input if `path` is "-"."""
    if decimal is not None:
        require_choice("decimal mark", decimal, ".,")
    name = "standard input" if path == "-" else repr(os.fspath(path))
    try:
        return _table(_content(path), sheet, decimal, encoding)
    except OSError as error:
        raise DataError(f"Cannot read {name}: {error.strerror or error}.") from error
    except DataError as error:
        raise DataError(f"Cannot read {name}. {error}") from error


def _content(path: str | os.PathLike[str]) -> bytes:
    too_large = f"It is over {formats.MOST_BYTES // 10**9} GB. Keep only the columns that you need."
    if path == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise DataError("Nothing is piped to it. Pipe a table in, or give a file's path.")
        content = sys.stdin.buffer.read(formats.MOST_BYTES + 1)
    else:
        file = Path(path).expanduser()
        if file.stat().st_size > formats.MOST_BYTES:
            raise DataError(too_large)
        content = file.read_bytes()
    if len(content) > formats.MOST_BYTES:
        raise DataError(too_large)
    return content


def _table(
    content: bytes, sheet: str | int | None, decimal: str | None, encoding: str | None
) -> pd.DataFrame:
    for start, advice in _UNREAD.items():
        if content.startswith(start):
            raise DataError(f"It is {advice}.")
    is_workbook = content.startswith(b"PK\x03\x04")
    if sheet is not None and not is_workbook:
        raise DataError("It is not a workbook, so it has no sheets. Leave the sheet out.")
    is_spss = content.startswith((b"$FL2", b"$FL3"))
    is_parquet = content.startswith(b"PAR1\x15")
    is_stata = content.startswith((b"<stata_dta>", *_OLD_STATA))
    if encoding is not None and (is_workbook or is_parquet or is_stata):
        raise DataError("Its format sets its own encoding. Leave the encoding out.")
    if decimal is not None and (is_spss or is_parquet or is_stata):
        raise DataError("It stores numbers without a decimal mark. Leave the mark out.")
    try:
        if is_workbook:
            return formats.read_workbook(content, sheet, decimal)
        if is_parquet:
            return formats.read_parquet(content)
        if is_stata:
            return formats.read_stata(content)
        if is_spss:
            return formats.read_spss(content, encoding)
    except (DataError, MemoryError):
        raise
    except Exception as error:  # Each library has errors of its own for a damaged file.
        reason = " ".join(str(error).split())[:200]
        raise DataError(f"It seems damaged ({reason}). Save it again, or as CSV.") from error
    return read_delimited(content, decimal, encoding)
