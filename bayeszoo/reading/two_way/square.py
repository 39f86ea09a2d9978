"""Putting both variables of a table on one set of levels, for matched pairs and raters."""

import difflib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, listing, warn
from bayeszoo.reading.cells import label, loose, to_numbers
from bayeszoo.reading.levels import factor
from bayeszoo.reading.spellings import Key, matching_key
from bayeszoo.reading.two_way.counts import Table, require_size
from bayeszoo.support.arrays import Array


def squared(table: Table, levels: Sequence[Any] | None, by_position: bool) -> Table:
    """The table with the same levels, in the same order, on both sides.

    `by_position` lets a table whose two sides share no label be paired row k with column k.
    """
    given = None if levels is None else _given_levels(levels)
    shared = set(map(loose, table.row_levels)) & set(map(loose, table.column_levels))
    comparable = bool(shared) or _are_numbers(table)
    if not table.has_labels or (by_position and not comparable):
        table = _paired_by_position(table, given)
    elif not comparable and given is None:
        raise DataError(
            f"{table.row_name} ({listing(table.row_levels, 6)}) and {table.column_name} "
            f"({listing(table.column_levels, 6)}) have no level in common. Code both alike, or "
            "list all the levels with the levels option."
        )
    key = matching_key(table.row_levels, table.column_levels, given or ())
    order, known = (given, True) if given else _common_order(table, key)
    require_size(len(order), len(order))
    counts = np.zeros((len(order), len(order)), dtype=np.int64)
    rows, columns = np.nonzero(table.counts)
    places = (
        _places(table.row_levels, rows, order, key),
        _places(table.column_levels, columns, order, key),
    )
    counts[places] = table.counts[rows, columns]
    values = to_numbers(order, ".")
    scores = np.arange(1.0, len(order) + 1) if values is None else values
    return replace(
        table,
        counts=counts,
        row_levels=order,
        column_levels=order,
        ordered=known or values is not None,
        scores=tuple(scores.tolist()),
    )


def _given_levels(levels: Sequence[Any]) -> tuple[str, ...]:
    names = tuple(map(label, levels)) if pd.api.types.is_list_like(levels) else ()
    if len(set(names)) < max(2, len(names)):
        raise DataError(
            f"The levels must be a list of two or more different names: not {levels!r}."
        )
    return names


def _are_numbers(table: Table) -> bool:
    return to_numbers([*table.row_levels, *table.column_levels], ".") is not None


def _paired_by_position(table: Table, given: tuple[str, ...] | None) -> Table:
    height, width = table.counts.shape
    if height != width:
        raise DataError(
            f"The table must be square, and is {height} x {width}. Add zeros for a level that one "
            "side never used, or label both sides with the same levels."
        )
    if table.has_labels and not given and not _resemble_in_order(table):
        raise DataError(
            f"The rows ({listing(table.row_levels, 6)}) and columns "
            f"({listing(table.column_levels, 6)}) share no label. Label both alike or, if they are "
            "in the same order, name the levels with the levels option."
        )
    if table.has_labels:
        pairs = map(" = ".join, zip(table.row_levels, table.column_levels, strict=True))
        message = f"Rows and columns share no label, so were paired in order: {listing(pairs)}."
        warn(message)
    if given and table.has_labels and set(map(loose, table.row_levels)) <= set(map(loose, given)):
        return replace(table, column_levels=table.row_levels)
    if given and len(given) != height:
        raise DataError(f"The table has {height} levels, so give {height} names, not {len(given)}.")
    names = given or table.row_levels
    return replace(table, row_levels=names, column_levels=names, ordered=True)


def _resemble_in_order(table: Table) -> bool:
    """Whether each row's label is most like its own column's, as "yes before" and "yes after"."""
    return all(
        difflib.get_close_matches(row.casefold(), map(str.casefold, table.column_levels), 1, 0.2)
        == [column.casefold()]
        for row, column in zip(table.row_levels, table.column_levels, strict=True)
    )


def _common_order(table: Table, key: Key) -> tuple[tuple[str, ...], bool]:
    """Every level of either side, and whether somebody chose their order."""
    sides = table.row_levels, table.column_levels
    union = {key(level): level for level in reversed([*sides[0], *sides[1]])}
    chosen = [side for side in sides if not _is_sorted(side)]
    if table.ordered and not chosen:
        chosen = list(sides)
    for side in chosen:
        keys = list(map(key, side))
        if len(keys) == len(union):
            return side, all(_follows(list(map(key, other)), keys) for other in chosen)
    return _sorted(list(union.values())), False


def _follows(side: list[str], keys: list[str]) -> bool:
    positions = [keys.index(level) for level in side]
    return positions == sorted(positions)


def _sorted(levels: Sequence[str]) -> tuple[str, ...]:
    values = to_numbers(levels, ".")
    if values is not None:
        return tuple(levels[position] for position in np.argsort(values))
    cells = pd.Series(levels)
    codes = factor(cells, np.arange(len(levels)), levels, "keep").cat.codes
    return tuple(levels[position] for position in np.argsort(codes.to_numpy()))


def _is_sorted(levels: tuple[str, ...]) -> bool:
    return list(levels) == sorted(levels) or levels == _sorted(levels)


def _places(side: tuple[str, ...], used: Array, order: tuple[str, ...], key: Key) -> list[int]:
    positions = {key(level): position for position, level in enumerate(order)}
    keys = list(map(key, side))
    if stray := [side[index] for index in np.unique(used) if keys[index] not in positions]:
        raise DataError(f"The data also hold {listing(stray)}. Add to the levels, or recode.")
    return [positions[keys[index]] for index in used]
