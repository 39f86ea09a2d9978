"""The successes and failures of any number of arms, in total and as they arrived."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError
from bayeszoo.reading.cells import label
from bayeszoo.reading.columns import as_counts, as_factor, find_column
from bayeszoo.reading.two_way.answers import records, row_counts
from bayeszoo.reading.two_way.counts import Table, count_matrix
from bayeszoo.reading.two_way.table import read_table
from bayeszoo.reading.two_way.two_groups import groups_from_counts, groups_from_table
from bayeszoo.support.arrays import Array

MOST_LOOKS = 200


@dataclass(frozen=True, eq=False)
class Arrivals:
    """Running totals shaped (looks, arms, 2), with the successes first, and each look's time."""

    totals: Array
    times: pd.Index


def read_arms(
    successes: Any, trials: Any, names: Sequence[Any] | None, success: object, **named: str | None
) -> tuple[Table, Arrivals | None]:
    """A row for each arm, and the arrivals if the data have an order.

    `named` holds the columns `group`, `outcome`, `counts` and `time`.
    """
    if trials is not None and not isinstance(trials, str):
        if any(named.values()):
            raise DataError("With named columns, give the data first and name the trials' column.")
        return _from_counts(successes, trials, names)
    group, outcome, counts, time = (named[key] for key in ("group", "outcome", "counts", "time"))
    if trials is None:
        if isinstance(successes, Mapping | pd.Series) or _dimensions(successes) == 1:
            raise DataError("Give the trials too, as in ab_test([72, 120], [600, 750]).")
        crossed, is_grid = read_table(successes, group, outcome, counts)
        table = groups_from_table(crossed, names, success)
        if is_grid and time is None:
            return table, None
    frame = records(successes)
    if frame is None or (trials is not None and None in (group, outcome)):
        raise DataError("Give data with named columns, and name those of the group and outcome.")
    if trials is None:
        arm, answer = (
            as_factor(find_column(frame, x)) for x in (crossed.row_name, crossed.column_name)
        )
        tried = (
            row_counts(frame, [str(arm.name), str(answer.name)], counts) * answer.notna().to_numpy()
        )
        won = tried * (answer == table.column_levels[0]).to_numpy()
    else:
        arm = as_factor(find_column(frame, str(group)))
        won, tried = (as_counts(find_column(frame, str(name))) for name in (outcome, trials))
        _require_within(won, tried)
        sums = (
            pd.DataFrame({"won": won, "tried": tried}).groupby(arm.to_numpy(), observed=True).sum()
        )
        table = groups_from_counts(sums["won"], sums["tried"], names)
        table = replace(table, row_name=label(arm.name), dropped=int(tried[arm.isna()].sum()))
    if time is not None:
        moment, times = _moments(find_column(frame, time))
    elif tried.max() == 1:
        moment, times = np.arange(len(frame)), pd.RangeIndex(1, len(frame) + 1, name="row")
    else:
        return table, None
    place = pd.Index(table.row_levels).get_indexer(pd.Index(arm.astype(object)))
    return table, _running(moment, times, place, np.column_stack([won, tried - won]), table)


def _dimensions(values: Any) -> int:
    if isinstance(values, pd.DataFrame | np.ndarray):
        return values.ndim
    if isinstance(values, Mapping):
        values = list(values.values())
    if not isinstance(values, list | tuple):
        return 0
    return 1 + any(map(pd.api.types.is_list_like, values))


def _from_counts(
    successes: Any, trials: Any, names: Sequence[Any] | None
) -> tuple[Table, Arrivals | None]:
    """Totals, or else new counts with a row for each batch and a column for each arm."""
    if _dimensions(successes) != 2:
        return groups_from_counts(successes, trials, names), None
    try:
        won, tried = pd.DataFrame(successes), pd.DataFrame(trials)
        tried = tried.loc[won.index, won.columns] if tried.shape == won.shape else tried.loc[[None]]
    except (KeyError, ValueError) as error:
        raise DataError("The successes and trials must have the same batches and arms.") from error
    batches = count_matrix(won), count_matrix(tried)
    _require_within(*batches)
    table = groups_from_counts(won.sum(), tried.sum(), names)
    arms = list(map(label, won.columns))
    keyed = not isinstance(won.columns, pd.RangeIndex)
    place = (
        pd.Index(table.row_levels).get_indexer(pd.Index(arms)) if keyed else np.arange(len(arms))
    )
    new = np.stack([batches[0], batches[1] - batches[0]], axis=-1).reshape(-1, 2)
    numbered = pd.RangeIndex(1, len(won) + 1, name="batch")
    times = numbered if isinstance(won.index, pd.RangeIndex) else won.index
    moment = np.repeat(np.arange(len(won)), len(arms))
    return table, _running(moment, times, np.tile(place, len(won)), new, table)


def _require_within(won: Array, tried: Array) -> None:
    if (won > tried).any():
        raise DataError(
            f"Row {np.argwhere(won > tried)[0, 0] + 1} has more successes than trials. Give the "
            "successes first, and count the failures among the trials."
        )


def _moments(column: pd.Series) -> tuple[Array, pd.Index]:
    """Each row's rank in time. Text other than ISO dates is in the order of first appearance."""
    if column.isna().any():
        raise DataError(f"Column {column.name!r} has blanks. Give every row a time.")
    ordered = column.dtype.kind in "iufMm" or getattr(column.dtype, "ordered", False)
    if not ordered:
        dates = pd.to_datetime(column.astype(str), format="ISO8601", errors="coerce", utc=True)
        column, ordered = (
            (dates.dt.tz_localize(None), True) if dates.notna().all() else (column, False)
        )
    moment, times = pd.factorize(column, sort=ordered)
    return moment, pd.Index(times, name=column.name)


def _running(moment: Array, times: pd.Index, place: Array, new: Array, table: Table) -> Arrivals:
    """Add up the `new` counts by moment and by arm. A `place` of -1 is in no arm."""
    ends = np.unique(np.linspace(len(times) - 1, 0, MOST_LOOKS).round().astype(int))
    totals, kept = np.zeros((len(ends), *table.counts.shape), dtype=np.int64), place >= 0
    np.add.at(totals, (np.searchsorted(ends, moment[kept]), place[kept]), new[kept])
    return Arrivals(totals.cumsum(axis=0), times[ends])
