"""The bundled data sets, and the one way in for any data: `load_data`."""

import functools
import glob
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, require_choice, suggest
from bayeszoo.reading.files import read_file
from bayeszoo.reading.levels import settle_spellings
from bayeszoo.reading.other_frames import as_pandas
from bayeszoo.reading.spellings import SPELLINGS
from bayeszoo.reading.totals import drop_total_rows
from bayeszoo.support.resources import DATA

Source: TypeAlias = pd.DataFrame | str | os.PathLike[str] | Mapping[str, Any] | list[Any]


def load_data(
    source: Source,
    *,
    sheet: str | int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    spellings: str | None = None,
) -> pd.DataFrame:
    """Read data from a file, a bundled set or memory. Rows of totals are left out.

    Parameters
    ----------
    source
        A path, "-" for standard input, a bundled name, a data frame of pandas, Polars or Arrow,
        a dict of columns or a list. A bundled name wins over a file of that name: write "./name".
    sheet
        A workbook's sheet, by name or by position from 0.
    decimal
        "." or ",". It settles numbers like 1.234 in a file that gives no other clue.
    encoding
        That of a text or SPSS file, such as "cp1251". Without it, the encoding is detected.
    spellings
        "keep" or "merge": whether labels that differ only in case or spacing are different levels.

    Returns
    -------
    DataFrame
        The table. `source` is never changed.
    """
    if spellings is not None:
        require_choice("spellings", spellings, SPELLINGS)
    is_bundled = isinstance(source, str) and source in _names()
    if isinstance(source, str | os.PathLike) and not is_bundled:
        if source != "-":
            _require_file(os.fspath(source))
        frame = drop_total_rows(read_file(source, sheet, decimal, encoding))
    elif (sheet, decimal, encoding) != (None, None, None):
        raise DataError("sheet, decimal and encoding say how to read a file. Leave them out here.")
    elif is_bundled:
        frame = _bundled(str(source)).copy(deep=False)
    else:
        frame = drop_total_rows(_in_memory(source))
    return settle_spellings(frame, spellings) if spellings else frame


def list_datasets() -> pd.DataFrame:
    """The bundled data sets by name, with their titles, sizes and columns."""
    records = [
        (name, _record(name)["title"], len(_bundled(name)), ", ".join(_bundled(name).columns))
        for name in _names()
    ]
    return pd.DataFrame(records, columns=["name", "title", "rows", "columns"]).set_index("name")


def describe_dataset(name: str) -> dict[str, Any]:
    """A bundled set's name, rows, title, description, source, obtained_from, licence and columns.

    `columns` maps each name to its `note` and, for a factor, its `levels` and `ordered`.
    """
    if name not in _names():
        raise DataError(
            f"There is no bundled data set {name!r}. {suggest(name, _names(), len(_names()))}"
        )
    return {"name": name, "rows": len(_bundled(name)), **_record(name)}


def _in_memory(source: Any) -> pd.DataFrame:
    source = as_pandas(source)
    if isinstance(source, Mapping | list | tuple | np.ndarray | pd.Series):
        return _as_frame(source)
    if not isinstance(source, pd.DataFrame):
        raise DataError(
            f"Data must be a DataFrame, a path or a bundled name, not {type(source).__name__}."
        )
    return source.copy(deep=False)


def _as_frame(values: Any) -> pd.DataFrame:
    """A dict of columns, one row as a dict, a list of rows, or one column, which is called y."""
    try:
        if isinstance(values, Mapping):
            return pd.DataFrame(values, index=None if any(map(np.ndim, values.values())) else [0])
        frame = pd.DataFrame(values)
    except ValueError as error:
        raise DataError(f"The data do not form a table: {error}.") from None
    return frame.set_axis(["y"], axis=1) if frame.columns.equals(pd.RangeIndex(1)) else frame


def _require_file(name: str) -> None:
    if "://" in name:
        raise DataError(f"{name!r} is an address, not a file. Download it, then give its path.")
    # Unlike Path's methods, these accept any text, such as a table pasted in place of a path.
    path = Path(os.path.expanduser(name))  # noqa: PTH111
    if os.path.exists(path):  # noqa: PTH110
        return
    if not path.suffix and path.name == name:
        hint = suggest(name[:200], _names(), len(_names()))
        raise DataError(f"There is no file or bundled data set {name[:200]!r}. {hint}")
    hint = suggest(path.name, glob.glob(f"*{glob.escape(path.suffix)}", root_dir=path.parent))  # noqa: PTH207
    raise DataError(f"There is no file {name[:200]!r}. {hint}")


@functools.cache
def _names() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in DATA.glob("*.toml")))


def _record(name: str) -> dict[str, Any]:
    return tomllib.loads((DATA / f"{name}.toml").read_text(encoding="utf-8"))


@functools.cache
def _bundled(name: str) -> pd.DataFrame:
    factors = {
        column: pd.CategoricalDtype(entry["levels"], entry.get("ordered", False))
        for column, entry in _record(name)["columns"].items()
        if "levels" in entry
    }
    return pd.read_csv(DATA / f"{name}.csv", dtype=factors)
