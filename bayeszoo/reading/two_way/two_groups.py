"""The counts of several groups, arranged with a row for each and the successes first."""

import string
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, listing, suggest
from bayeszoo.reading.cells import label
from bayeszoo.reading.levels import event_level
from bayeszoo.reading.spellings import find_level
from bayeszoo.reading.two_way.counts import Table, count_matrix

OUTCOMES = ("success", "failure")
_LETTERS = len(string.ascii_uppercase)


def groups_from_counts(successes: object, trials: object, names: Sequence[Any] | None) -> Table:
    """From lists of counts, or from dicts or Series keyed by group."""
    keyed = [_keyed(successes, "successes"), _keyed(trials, "trials")]
    if len(keyed[0][1]) != len(keyed[1][1]):
        raise DataError("Give as many counts of trials as of successes: one for each group.")
    known = [keys for keys, _ in keyed if keys]
    if len(known) == 2 and sorted(known[0]) != sorted(known[1]):
        raise DataError(
            f"The successes ({listing(known[0])}) and the trials ({listing(known[1])}) must name "
            "the same groups."
        )
    matched = [
        [values[keys.index(k)] for k in known[0]] if keys else values for keys, values in keyed
    ]
    won, tried = count_matrix(matched)
    levels = known[0] if known else tuple(str(group + 1) for group in range(len(won)))
    if (won > tried).any():
        raise DataError(
            f"Group {levels[np.argmax(won > tried)]} has more successes than trials. Give the "
            "successes first, and count the failures among the trials."
        )
    counts = np.column_stack([won, tried - won])
    table = Table(counts, levels, OUTCOMES, "group", "outcome", has_labels=bool(known))
    return _chosen(table, names)


def groups_from_table(table: Table, names: Sequence[Any] | None, success: object) -> Table:
    """From a table of groups by outcomes. Every outcome but `success` counts as a failure."""
    if not table.has_labels:
        if table.counts.shape[1] != 2 or success is not None:
            raise DataError("An unlabelled table must have two columns: successes, then failures.")
        named = replace(table, column_levels=OUTCOMES, row_name="group", column_name="outcome")
        return _chosen(named, names)
    levels = table.column_levels
    event = _success_level(table, success)
    others = [level for level in levels if level != event]
    won = table.counts[:, levels.index(event)] if event in levels else 0 * table.counts[:, 0]
    counts = np.column_stack([won, table.counts.sum(axis=1) - won])
    outcomes = event, others[0] if len(others) == 1 else f"not {event}"
    return _chosen(replace(table, counts=counts, column_levels=outcomes), names)


def _success_level(table: Table, success: object) -> str:
    levels = table.column_levels
    # A guess counts only if the words settle it, whichever order they come in.
    guesses = {event_level(order) for order in (levels, levels[::-1])} if len(levels) < 3 else set()
    obvious = guesses.pop() if len(guesses) == 1 else None
    if success is not None:
        return _named([*levels, *filter(None, [obvious])], success, table.column_name)
    if obvious is None:
        raise DataError(
            f"Say which level of {table.column_name} counts as a success, with the success "
            f"option. Its levels are {listing(levels)}."
        )
    return obvious


def _keyed(values: object, what: str) -> tuple[tuple[str, ...], list[Any]]:
    """The group names, if there are any, and the values."""
    if isinstance(values, Mapping | pd.Series):
        keys = tuple(label(key) for key, _ in values.items())
        if len(set(keys)) < len(keys):
            raise DataError(f"The {what} name a group twice. Give one total for each group.")
        positional = isinstance(values, pd.Series) and isinstance(values.index, pd.RangeIndex)
        return (() if positional else keys), [value for _, value in values.items()]
    if isinstance(values, list | tuple) or (isinstance(values, np.ndarray) and values.ndim):
        return (), list(values)
    raise DataError(f"Give the {what} of each group, as in [72, 120] of [600, 750].")


def _chosen(table: Table, names: Sequence[Any] | None) -> Table:
    """`names` labels plain counts, or picks named groups in order."""
    size = len(table.row_levels)
    if names is None:
        lettered = tuple(string.ascii_uppercase[:size]) if size <= _LETTERS else table.row_levels
        return table if table.has_labels else replace(table, row_levels=lettered)
    given = tuple(map(label, names)) if pd.api.types.is_list_like(names) else ()
    if len(set(given)) < max(2, len(given)) or not (table.has_labels or len(given) == size):
        raise DataError(f"Give the groups different names, such as ['old', 'new'], not {names!r}.")
    if not table.has_labels:
        return replace(table, row_levels=given)
    picked = tuple(_named(table.row_levels, name, table.row_name) for name in names)
    counts = table.counts[[table.row_levels.index(name) for name in picked]]
    return replace(table, counts=counts, row_levels=picked)


def _named(levels: Sequence[str], wanted: object, variable: str) -> str:
    levels = list(dict.fromkeys(levels))
    if (position := find_level(wanted, levels)) is not None:
        return levels[position]
    raise DataError(f"There is no level {wanted!r} of {variable}. {suggest(wanted, levels)}")
