"""The bundled data sets, and the one way in for any data: `load_data`."""

import functools
import os
import tomllib
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from bayeszoo.errors import DataError, suggest
from bayeszoo.resources import DATA

Source: TypeAlias = pd.DataFrame | str | os.PathLike[str]


def load_data(source: Source) -> pd.DataFrame:
    """A DataFrame from a bundled name, a path, "-" for standard input, or a DataFrame."""
    if isinstance(source, pd.DataFrame):
        return source.copy(deep=False)
    if source in _names():
        return _bundled(source).copy(deep=False)
    if not Path(source).exists():
        raise DataError(f"There is no file or data set {source!r}. {suggest(source, _names())}")
    return pd.read_csv(source)


def datasets() -> pd.DataFrame:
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
        raise DataError(f"There is no bundled data set {name!r}. {suggest(name, _names(), 30)}")
    return {"name": name, "rows": len(_bundled(name)), **_record(name)}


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
