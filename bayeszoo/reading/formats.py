"""Workbooks and the files of other statistical programs."""

import importlib
import io
import re
import zipfile
from bisect import bisect_left, bisect_right
from itertools import islice
from types import ModuleType
from typing import Any

import pandas as pd

from bayeszoo.errors import DataError, listing, suggest, warn
from bayeszoo.reading.cells import MISSING, label, shared_decimal_mark, widened
from bayeszoo.reading.layout import SAMPLE_ROWS, header_position, tidy
from bayeszoo.reading.value_labels import with_value_labels

MOST_BYTES = 2 * 10**9
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


def read_workbook(content: bytes, sheet: str | int | None, decimal: str | None) -> pd.DataFrame:
    """One sheet of an xlsx file. Formulas give the values last saved with them."""
    openpyxl = _extra("openpyxl")
    archive = zipfile.ZipFile(io.BytesIO(content))
    members = archive.infolist()
    if not any(member.filename.startswith("xl/") for member in members):
        raise DataError("It is an archive but not an xlsx file. Unpack it, or save it as xlsx.")
    if sum(member.file_size for member in members) > MOST_BYTES:
        raise DataError(f"It unpacks to over {MOST_BYTES // 10**9} GB. Save the sheet as CSV.")
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    for page in book.worksheets:
        # Files often declare a wrong extent, which would cut rows off or pad them by thousands.
        page.reset_dimensions()
    page = _sheet(book.worksheets, sheet)
    numbered = {at: list(row) for at, row in enumerate(page.values, 1) if _has_content(row)}
    # In read-only mode, which large sheets need, openpyxl does not list merged cells.
    merges = _MERGED.findall(archive.read(page._worksheet_path))
    spans = [openpyxl.utils.range_boundaries(span.decode()) for span in merges]
    _fill_merged(numbered, [(left, top, left, bottom) for left, top, _, bottom in spans])
    rows = list(numbered.values())
    sample = [["" if cell is None else label(cell) for cell in row] for row in rows[:SAMPLE_ROWS]]
    at = header_position(sample)
    # Titles and notes are merged across the table too, but stand alone in their rows.
    data_rows = (
        {n for n in list(numbered)[at + 1 :] if len(numbered[n]) - numbered[n].count(None) > 1}
        if spans
        else set()
    )
    _fill_merged(numbered, [span for span in spans if span[1] in data_rows])
    body = pd.DataFrame(rows[at + 1 :], dtype=object)
    decimal = decimal or shared_decimal_mark(rows[at + 1 : SAMPLE_ROWS])
    body = body.reindex(columns=range(max(body.shape[1], len(sample[at]))))
    return tidy(body.mask(body.isin(MISSING)).infer_objects(), sample[at], decimal)


def read_parquet(content: bytes) -> pd.DataFrame:
    """A Parquet file. An index that pandas saved under a name becomes a column."""
    _extra("pyarrow")
    frame = pd.read_parquet(io.BytesIO(content))
    named = [name for name in frame.index.names if name is not None and name not in frame]
    return frame.reset_index(named).reset_index(drop=True)


def read_stata(content: bytes) -> pd.DataFrame:
    """A Stata file, with value labels as levels."""
    with pd.read_stata(io.BytesIO(content), convert_categoricals=False, iterator=True) as reader:
        frame, sets = reader.read(), reader.value_labels()  # type: ignore[attr-defined]
        # pandas's own conversion refuses one label on two codes, and it alone knows whose they are.
        labels = dict(zip(frame.columns, map(sets.get, reader._lbllist), strict=True))  # type: ignore[attr-defined]
    for name, column in frame.items():
        if column.dtype.kind in "if":
            frame[name] = (
                widened(column)
                if column.dtype == "float32"
                else column.astype(f"{column.dtype.kind}8")
            )
    return with_value_labels(frame, labels)


def read_spss(content: bytes, encoding: str | None) -> pd.DataFrame:
    """An SPSS file, with value labels as levels and declared missing values as missing."""
    frame, details = _extra("pyreadstat").read_sav(io.BytesIO(content), encoding=encoding)
    return with_value_labels(frame, details.variable_value_labels)


def _fill_merged(rows: dict[int, list[Any]], spans: list[tuple[int, int, int, int]]) -> None:
    """Give each merged cell's value to the cells that it covers, in the rows that hold data."""
    numbers = list(rows)
    for left, top, right, bottom in spans:
        first = rows.get(top, [])
        if left > len(first) or (value := first[left - 1]) is None:
            continue
        for number in numbers[bisect_left(numbers, top) : bisect_right(numbers, bottom)]:
            row = rows[number]
            row += [None] * (right - len(row))
            row[left - 1 : right] = [value] * (right - left + 1)


def _has_content(row: tuple[Any, ...]) -> bool:
    return any(cell is not None for cell in row)


def _sheet(pages: list[Any], wanted: str | int | None) -> Any:
    titles = [page.title for page in pages]
    if wanted is None:
        used = [page for page in pages if any(map(_has_content, page.values))] or pages
        # A sheet of notes has one column, so a wider sheet is more likely to hold the data.
        used.sort(key=lambda page: not any(len(row) > 1 for row in islice(page.values, 100)))
        if len(used) > 1:
            others = listing(repr(page.title) for page in used[1:])
            message = f"Read sheet {used[0].title!r}. Name the sheet to read another: {others}."
            warn(message)
        return used[0]
    if str(wanted) in titles:
        return pages[titles.index(str(wanted))]
    if isinstance(wanted, int) and 0 <= wanted < len(pages):
        return pages[wanted]
    raise DataError(f"It has no sheet {wanted!r}. {suggest(wanted, titles)}")


def _extra(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise DataError(
            f"It needs {module}. Run: pip install {module.partition('.')[0]}"
        ) from error
