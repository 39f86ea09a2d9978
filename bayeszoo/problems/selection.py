"""Choosing the rows that a model can use, and collapsing identical ones."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, listing
from bayeszoo.problems.catalog import Model
from bayeszoo.problems.problem import Observations, Request
from bayeszoo.problems.shapes import inputs_for
from bayeszoo.reading.columns import as_counts, clean_column
from bayeszoo.reading.tallies import ONE_EACH, count_column, require_counts_used
from bayeszoo.support.arrays import Array, Floats

MOST_ROWS = 50_000_000


@dataclass(frozen=True)
class Selection:
    frame: pd.DataFrame  # the rows kept, cleaned
    distinct: dict[str, pd.Series]  # one entry for each distinct row
    weight: Floats  # how many observations each distinct row stands for
    row_of: Array
    frequency: Array
    kept: Array
    given: int
    cautions: list[str]

    def observations(
        self, outcome: str, values: Floats, unit: str = "row", continuous: bool = False
    ) -> Observations:
        return Observations(
            outcome, unit, continuous, values, self.row_of, self.frequency, self.kept, self.given
        )


def select(
    frame: pd.DataFrame,
    names: Iterable[str],
    weights: str | None = None,
    as_levels: Collection[str] = (),
    keep_empty: bool = False,
) -> Selection:
    """The complete rows of the named columns. `as_levels` are those that will serve as factors.

    Rows of weight zero stand for nobody, and go unless `keep_empty`.
    """
    names = list(names)
    if not 0 < len(frame) <= MOST_ROWS:
        raise DataError(f"The data must have from 1 to {MOST_ROWS:,} rows, not {len(frame):,}.")
    columns = cleaned(frame, [*names, *([weights] if weights else [])], as_levels)
    # A blank weight is refused below: to drop its row would be to count it as zero.
    keep, cautions = complete_rows({name: columns[name] for name in names}, len(frame))
    frequency = np.ones(len(frame), dtype=np.int64)
    if weights:
        frequency[keep] = as_counts(columns[weights][keep], "frequency weights")
        keep &= (frequency > 0) | keep_empty
        if not frequency[keep].any():
            raise DataError(f"Every weight in {weights!r} is zero, so there are no observations.")
    if not keep.all():
        columns = {name: column[keep] for name, column in columns.items()}
    kept, frequency = np.flatnonzero(keep), frequency[keep]
    row_of, first = collapse([as_codes(columns[name]) for name in names], len(kept))
    repeats = len(first) < len(kept)
    return Selection(
        frame=pd.DataFrame(columns, copy=False) if columns else frame.iloc[kept, :0],
        distinct={name: columns[name].take(first) if repeats else columns[name] for name in names},
        weight=np.asarray(np.bincount(row_of, frequency), dtype=float),
        row_of=row_of,
        frequency=frequency,
        kept=kept,
        given=len(frame),
        cautions=cautions,
    )


def require_individuals(model: Model, frame: pd.DataFrame, request: Request) -> None:
    """Refuse to fit the cells of a table as if each were one individual."""
    # Two-way tables find their counts, and make this check, as they are read.
    if "weights" not in request.options and model.declaration["inputs"] != "two_way":
        used = inputs_for(model).columns(model, frame, request)
        require_counts_used(frame, [name for name in used if name != ONE_EACH], "weights")


def named_columns(given: Mapping[str, Any], *keys: str) -> list[str]:
    for key in keys:
        name = given.get(key, "")
        if not (isinstance(name, str) or (isinstance(name, int) and name == 1)):
            raise DataError(f"{key} must be the name of a column. Add the values to the data.")
    return [given[key] if isinstance(given[key], str) else ONE_EACH for key in keys if key in given]


def cleaned(
    frame: pd.DataFrame, names: Iterable[str], as_levels: Collection[str] = ()
) -> dict[str, pd.Series]:
    return {
        name: clean_column(count_column(frame, name), wants_levels=name in as_levels)
        for name in names
    }


def complete_rows(columns: dict[str, pd.Series], count: int) -> tuple[Array, list[str]]:
    """Which rows have no missing value, and a sentence on those that do."""
    keep, lacking = np.ones(count, dtype=bool), []
    for name, column in columns.items():
        missing = np.asarray(column.array.isna())
        if missing.any():
            keep &= ~missing
            lacking.append(f"{name} ({missing.sum():,})")
    if not keep.any():
        raise DataError(f"No row is complete. Values are missing in {listing(lacking)}.")
    dropped = count - int(keep.sum())
    note = f"Dropped {dropped:,} of {count:,} rows with missing values in {listing(lacking)}."
    return keep, [note] if dropped else []


def as_codes(column: pd.Series) -> Array:
    """A cleaned column as plain numbers that are equal where its values are."""
    values = column.array
    return values.codes if isinstance(values, pd.Categorical) else np.asarray(values, dtype=None)


def collapse(columns: Sequence[Array], count: int) -> tuple[Array, Array]:
    """Each row's number among the distinct rows, and the first row with each number."""
    key, size = np.zeros(count, dtype=np.int64), 1
    for column in columns:
        codes, values = pd.factorize(column)
        key, size = key * len(values) + codes, size * len(values)
        if size >= count:
            key, seen = pd.factorize(key)
            size = len(seen)
            if size == count:
                return np.arange(count), np.arange(count)
    row_of, seen = pd.factorize(key)
    first = np.empty(len(seen), dtype=np.int64)
    first[row_of[::-1]] = np.arange(count)[::-1]
    return row_of, first


def fingerprint(column: pd.Series) -> Floats:
    """An outcome as numbers that depend neither on how it is stored nor on its level order."""
    values = column.array
    if not isinstance(values, pd.Categorical):
        return np.asarray(values, dtype=float)
    levels = values.categories.astype(str)
    numbers = np.asarray(pd.to_numeric(pd.Series(levels), errors="coerce"), dtype=float)
    hashes = pd.util.hash_array(np.asarray(levels, dtype=object)) >> np.uint64(12)
    return np.asarray(np.where(np.isnan(numbers), hashes, numbers)[values.codes])
