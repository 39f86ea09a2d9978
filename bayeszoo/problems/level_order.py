"""The order of a two-way table's levels, and the scores that a trend gives them."""

import re
import string
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, listing, suggest
from bayeszoo.reading.cells import label, loose, to_numbers
from bayeszoo.reading.columns import as_factor
from bayeszoo.reading.spellings import find_level
from bayeszoo.reading.two_way.counts import Table
from bayeszoo.support.arrays import Array, Floats

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_RANGE_MARKS = re.compile(r"[\d\W]+|\bto\b")


def sides(table: Table) -> list[tuple[str, tuple[str, ...]]]:
    """The name and levels of the rows, then of the columns."""
    return [(table.row_name, table.row_levels), (table.column_name, table.column_levels)]


def side_of(table: Table, variable: object) -> int:
    """0 for the row variable's name or "rows", and 1 for the column variable's or "columns"."""
    names = [table.row_name, table.column_name, "rows", "columns"]
    if (position := find_level(variable, names)) is None:
        raise DataError(f"The table has no variable {variable!r}. {suggest(variable, names)}")
    return position % 2


def by_side(table: Table, given: object, option: str) -> dict[int, list[Any]]:
    """An option that gives a list for either variable."""
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(map(pd.api.types.is_list_like, given.values())):
        names = listing([table.row_name, table.column_name])
        raise DataError(f"Give {option} as a dict of lists, with keys among {names}.")
    return {side_of(table, variable): list(values) for variable, values in given.items()}


def on_levels(table: Table, levels: object) -> Table:
    """The table on the levels given for either variable, which may add empty ones."""
    if not (given := by_side(table, levels, "levels")):
        return table
    down, across = (
        tuple(dict.fromkeys(map(label, given.get(side, own))))
        for side, (_, own) in enumerate(sides(table))
    )
    counts = np.zeros((len(down), len(across)), dtype=np.int64)
    rows = positions(table.row_levels, down, table.row_name)
    counts[np.ix_(rows, positions(table.column_levels, across, table.column_name))] = table.counts
    declared = (table.ordered_sides[0] or 0 in given, table.ordered_sides[1] or 1 in given)
    return replace(
        table, counts=counts, row_levels=down, column_levels=across, ordered_sides=declared
    )


def positions(values: Any, levels: Any, name: str) -> Array:
    found = {value: find_level(value, levels) for value in dict.fromkeys(values)}
    for value, position in found.items():
        if position is None:
            raise DataError(f"{name} has no level {value!r} here. {suggest(value, levels)}")
    return np.array([found[value] for value in values])


def is_ordered(table: Table, side: int) -> bool:
    """Whether the data say so: by a declared order, or by numbers in the labels."""
    levels = sides(table)[side][1]
    numbered = to_numbers(levels, ".") is not None or _count_up(levels)
    return table.ordered_sides[side] or (table.has_labels and numbered)


def scores_of(table: Table, side: int, given: list[Any] | None) -> Floats:
    """The scores that were given, or else the levels' values, or else their positions."""
    name, levels = sides(table)[side]
    if given is not None:
        scores = to_numbers([label(score) for score in given], ".")
        usable = scores is not None and len(scores) == len(levels) and np.isfinite(scores).all()
        if scores is None or not usable or not np.ptp(scores):
            raise DataError(
                f"Give {name} one score for each of {listing(levels)}, not all of them equal."
            )
        return scores
    lettered = list(map(loose, levels)) == list(string.ascii_lowercase[: len(levels)])
    chosen = is_ordered(table, side) or not table.has_labels or lettered or not _is_sorted(levels)
    if len(levels) > 2 and not chosen:
        raise DataError(
            f"The levels of {name} are in alphabetical order: {listing(levels)}. Give their true "
            f"order with the levels option, or name {name} as unordered."
        )
    values = to_numbers(levels, ".")
    return np.arange(1.0, len(levels) + 1) if values is None else values


def _is_sorted(levels: tuple[str, ...]) -> bool:
    """Whether the order is only that of pandas, or of this package's natural sort."""
    return list(levels) in (sorted(levels), list(as_factor(pd.Series(levels)).cat.categories))


def _count_up(levels: tuple[str, ...]) -> bool:
    """Whether the labels differ only in rising numbers, as 0-4, 5-9 and 10+ do."""
    numbers = [_NUMBER.search(level) for level in levels]
    starts = [float(number[0]) for number in numbers if number]
    alike = len({_RANGE_MARKS.sub("", level) for level in levels}) == 1
    return alike and len(starts) == len(levels) and all(a < b for a, b in pairwise(starts))
