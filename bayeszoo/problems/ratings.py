"""Several ratings of each item, from wide, long or tallied data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, listing
from bayeszoo.formulas.evaluation import Evaluator
from bayeszoo.formulas.expressions import Expression
from bayeszoo.problems.responses import MOST_CATEGORIES, category_codes
from bayeszoo.reading.cells import label, loose, place
from bayeszoo.reading.columns import as_counts, as_factor, find_column
from bayeszoo.support.arrays import Array

_RATING = "rating"


@dataclass(frozen=True)
class Ratings:
    counts: Array  # how often each item (rows) was put at each level (columns)
    levels: list[str]
    source: str  # where they were read from, in words


def wide(frame: pd.DataFrame, raters: Sequence[str] | None, levels: Any, ordinal: bool) -> Ratings:
    """A row for each item and a column for each rater."""
    columns = [as_factor(column) for column in _columns(frame, raters)]
    if raters is None:
        _require_only_ratings(frame, columns)
    alike = all(column.dtype == columns[0].dtype for column in columns)
    values = pd.concat([x if alike else x.astype(object) for x in columns], ignore_index=True)
    items = np.tile(np.arange(len(frame)), len(columns))
    names = listing(str(column.name) for column in columns)
    return Ratings(*_tallied(items, values, levels, ordinal), f"the columns {names}")


def long(
    frame: pd.DataFrame, item: str, rating: str, rater: str | None, levels: Any, ordinal: bool
) -> Ratings:
    """A row for each rating."""
    values = as_factor(find_column(frame, rating))
    rated = values.notna().to_numpy()
    items, *by = (as_factor(find_column(frame, x))[rated] for x in (item, rater) if x is not None)
    if (blank := items.isna().to_numpy()).any():
        raise DataError(f"{place(items, blank)}, beside a rating. Name the item in every row.")
    if by and (again := (pd.concat([items, *by], axis=1).duplicated() & by[0].notna())).any():
        raise DataError(
            f"{place(items, again.to_numpy())}, which the same rater has rated before. Keep one "
            "rating of an item by each rater."
        )
    found = _tallied(items.cat.codes.to_numpy(), values[rated], levels, ordinal)
    return Ratings(*found, f"{rating}, by {item}")


def tallies(frame: pd.DataFrame, names: Sequence[str] | None) -> Ratings:
    """A row for each item and a column for each level, in order, holding numbers of ratings."""
    columns = _columns(frame, names)
    if len(columns) > MOST_CATEGORIES:
        raise DataError(f"There are {len(columns):,} levels, over the limit of {MOST_CATEGORIES}.")
    counts = np.column_stack([as_counts(column) for column in columns])
    numbering = (np.diff(counts, axis=0) == 1).all(axis=0) & (len(counts) > 3)
    if names is None and numbering.any():
        raise DataError(
            f"{columns[numbering.argmax()].name} seems to number the items. List the columns of "
            "counts with levels=[...]."
        )
    levels = [label(column.name) for column in columns]
    return Ratings(counts, levels, f"the counts of {listing(levels)}")


def _columns(frame: pd.DataFrame, names: Sequence[str] | None) -> list[pd.Series]:
    listed = names.split(",") if isinstance(names, str) else names
    columns = [find_column(frame, name) for name in (frame.columns if listed is None else listed)]
    if len({column.name for column in columns}) < max(2, len(columns)):
        raise DataError(
            "Agreement needs two or more different columns. For one row a rating, name the item "
            "and rating columns."
        )
    return columns


def _require_only_ratings(frame: pd.DataFrame, columns: list[pd.Series]) -> None:
    """Refuse a column of names or numbers of items, and a table of counts."""
    seen = [set(map(loose, column.dropna().unique())) for column in columns]
    strays = [
        len(own.difference(*seen[:at], *seen[at + 1 :])) / max(1, len(own))
        for at, own in enumerate(seen)
    ]
    numbering = [len(own) == len(frame) > 5 for own in seen]
    if max(strays) > 0.5 or any(numbering):
        raise DataError(
            f"{columns[int(np.argmax(np.add(strays, numbering)))].name} does not hold the same "
            "levels as the other columns. List the raters' columns with raters=[...]; or, for one "
            "row a rating, name the item and rating columns."
        )
    if all(dtype.kind in "iuf" for dtype in frame.dtypes):
        totals = frame.sum(axis=1)
        if totals.nunique() == 1 and len(frame.drop_duplicates()) > 1 and frame.min().min() >= 0:
            raise DataError(
                f"Every row adds up to {label(totals.iloc[0])}, as counts of ratings would. If so, "
                "give counts=True (--counts); if not, list the columns with raters=[...]."
            )


def _tallied(
    items: Array, values: pd.Series, levels: Any, ordinal: bool
) -> tuple[Array, list[str]]:
    values = as_factor(values.rename(_RATING))
    rated = values.notna().to_numpy()
    if not rated.any():
        raise DataError("Every rating is blank.")
    if values.nunique() == 1:
        raise DataError("Every rating is the same level, so there is no kappa.")
    rows = Evaluator({_RATING: values[rated]}, np.ones(rated.sum()), {})
    codes, names, _ = category_codes(Expression.of([_RATING]), rows, levels, ordinal)
    counts = np.zeros((int(items.max()) + 1, len(names)), dtype=np.int64)
    np.add.at(counts, (items[rated], codes), 1)
    return counts, names
