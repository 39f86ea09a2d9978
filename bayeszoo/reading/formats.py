"""Workbooks and the files of other statistical programs."""

import importlib
import io
import warnings
import zipfile
from itertools import islice
from types import ModuleType
from typing import Any

import pandas as pd

from bayeszoo.errors import BayesZooWarning, DataError, listing, suggest
from bayeszoo.reading.cells import MISSING, MOST_RATINGS, decimal_marks, label
from bayeszoo.reading.layout import SAMPLE_ROWS, header_position, tidy

MOST_BYTES = 2 * 10**9


def read_workbook(content: bytes, sheet: str | int | None, decimal: str | None) -> pd.DataFrame:
    """One sheet of an xlsx file. Formulas give the values last saved with them."""
    openpyxl = _extra("openpyxl")
    members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    if not any(member.filename.startswith("xl/") for member in members):
        raise DataError("It is an archive but not an xlsx file. Unpack it, or save it as xlsx.")
    if sum(member.file_size for member in members) > MOST_BYTES:
        raise DataError(f"It unpacks to over {MOST_BYTES // 10**9} GB. Save the sheet as CSV.")
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    for page in book.worksheets:
        # Files often declare a wrong extent, which would cut rows off or pad them by thousands.
        page.reset_dimensions()
    rows = [row for row in _sheet(book.worksheets, sheet).values if _has_content(row)]
    sample = [["" if cell is None else label(cell) for cell in row] for row in rows[:SAMPLE_ROWS]]
    at = header_position(sample)
    body = pd.DataFrame(rows[at + 1 :], dtype=object)
    marks = decimal_marks(cell for row in rows[at + 1 : SAMPLE_ROWS] for cell in row)
    decimal = decimal or (marks.pop() if len(marks) == 1 else None)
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
    return _settle_labels(pd.read_stata(io.BytesIO(content), preserve_dtypes=False))


def read_spss(content: bytes) -> pd.DataFrame:
    """An SPSS file, with value labels as levels and declared missing values as missing."""
    frame, details = _extra("pyreadstat").read_sav(io.BytesIO(content))
    for name, labels in details.variable_value_labels.items():
        codes = sorted(frame[name].dropna().unique())
        if any(code in labels for code in codes):
            levels = {code: labels.get(code, code) for code in codes}
            order = list(dict.fromkeys(levels.values()))
            frame[name] = pd.Categorical(frame[name].map(levels), order, ordered=True)
    return _settle_labels(frame)


def _settle_labels(frame: pd.DataFrame) -> pd.DataFrame:
    """A measurement with a label on one code, such as 99 for "refused", is not a factor."""
    for name, column in frame.select_dtypes("category").items():
        levels = column.cat.categories.tolist()
        if sum(not isinstance(level, str) for level in levels) > MOST_RATINGS:
            frame[name] = column.astype(object).infer_objects()
    return frame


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
            warnings.warn(message, BayesZooWarning, stacklevel=2)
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
