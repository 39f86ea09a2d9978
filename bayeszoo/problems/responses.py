"""The kinds of outcome that a regression can have. A declaration's `response` names one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, listing
from bayeszoo.formulas.evaluation import Evaluator, level_position
from bayeszoo.formulas.expressions import Expression
from bayeszoo.problems.selection import fingerprint
from bayeszoo.reading.cells import label, place
from bayeszoo.reading.columns import as_binary, as_counts, as_factor
from bayeszoo.reading.spellings import find_level
from bayeszoo.support.arrays import Array, Floats

MOST_CATEGORIES = 50
MOST_COUNT = 2**31 - 1  # Stan's integers


@dataclass(frozen=True)
class Response:
    rows: dict[str, Array]
    values: Floats  # see Observations
    constants: dict[str, Any] = field(default_factory=dict)
    # What must be the same when other rows are coded: the options, with every choice made.
    choices: dict[str, Any] = field(default_factory=dict)
    categories: list[str] = field(default_factory=list)
    note: str | None = None


# The outcome is None where rows are coded for prediction, and then any valid value will do.
Reader = Callable[[Expression | None, Evaluator, Mapping[str, Any]], Response]


def real(outcome: Expression | None, rows: Evaluator, options: Mapping[str, Any]) -> Response:
    y = rows.column_of_numbers(outcome) if outcome else np.zeros(len(rows.weight))
    return Response({"y": y}, y)


def count(outcome: Expression | None, rows: Evaluator, options: Mapping[str, Any]) -> Response:
    y = stan_counts(rows.series(outcome), "counts") if outcome else np.zeros(len(rows.weight), int)
    counts, which = np.unique(y, return_inverse=True)
    constants = {"V": len(counts), "counts": counts.astype(float)}
    return Response({"y": y, "which": which + 1}, y.astype(float), constants)


def binary(outcome: Expression | None, rows: Evaluator, options: Mapping[str, Any]) -> Response:
    given = options.get("trials") in rows.columns
    trials = np.ones(len(rows.weight), dtype=np.int64)
    if given:
        trials = stan_counts(rows.columns[options["trials"]], "trials")
    if outcome is None:
        return Response({"y": 0 * trials, "trials": trials}, 0.0 * trials)
    if outcome.function == "cbind" and rows.numbers(outcome).shape[1] == 2 and not given:
        index = rows.columns[outcome.columns[0]].index
        column, failed = (pd.Series(x, index, name=outcome.name) for x in rows.numbers(outcome).T)
        y = stan_counts(column, "successes")
        trials = y + stan_counts(failed, "failures")
    elif given:
        column = rows.series(outcome)
        y = stan_counts(column, "successes")
        if (y > trials).any():
            raise DataError(
                f"{place(column, y > trials)}, which is more than its {options['trials']!r}. "
                "Successes cannot exceed trials."
            )
    else:
        column = rows.series(outcome)
        y, event = as_binary(column, options.get("success"))
        note = f"Modelling the probability that {outcome.name} is {event}."
        ys = {"y": y, "trials": trials}
        return Response(ys, fingerprint(column), choices={"success": event}, note=note)
    return Response({"y": y, "trials": trials}, y.astype(float))


def ordered(outcome: Expression | None, rows: Evaluator, options: Mapping[str, Any]) -> Response:
    codes, levels, values = category_codes(outcome, rows, options.get("levels"), ordinal=True)
    note = f"Modelling the order {' < '.join(levels)}."
    return Response({"y": codes + 1}, values, {"K": len(levels)}, {"levels": levels}, levels, note)


def category(outcome: Expression | None, rows: Evaluator, options: Mapping[str, Any]) -> Response:
    codes, levels, values = category_codes(outcome, rows, options.get("levels"), ordinal=False)
    if options.get("baseline") is not None and outcome:
        first = level_position(options["baseline"], levels, outcome.name)
        order = [first, *(at for at in range(len(levels)) if at != first)]
        codes, levels = np.argsort(order)[codes], [levels[at] for at in order]
    chosen = np.eye(len(levels))[codes, 1:]
    note = f"Each category is compared with the baseline, {levels[0]}."
    ys = {"y": codes + 1, "chosen": chosen}
    return Response(ys, values, {"K": len(levels)}, {"levels": levels}, levels, note)


def category_codes(
    outcome: Expression | None, rows: Evaluator, wanted: Any, ordinal: bool
) -> tuple[Array, list[str], Floats]:
    """Each row's category from 0, the categories, and the outcome's fingerprint."""
    if outcome is None:
        return np.zeros(len(rows.weight), dtype=int), list(wanted), np.zeros(len(rows.weight))
    series = rows.series(outcome)
    column = pd.Categorical(as_factor(series))
    if wanted is not None or not column.ordered:
        column = column.remove_unused_categories()
    levels, codes = column.categories.tolist(), column.codes.astype(int)
    if wanted is not None:
        named = [label(x) for x in (wanted.split(",") if isinstance(wanted, str) else wanted)]
        if len(set(named)) < len(named):
            raise DataError(f"levels names a category twice: {listing(named)}.")
        if unlisted := [x for x in levels if find_level(x, named) is None]:
            raise DataError(
                f"{outcome.name} holds {listing(map(repr, unlisted), 5)}, which levels does not "
                f"list ({listing(named)}). Correct the list or the data."
            )
        codes = np.array([level_position(level, named, outcome.name) for level in levels])[codes]
        levels = named
    elif ordinal and not (column.ordered or _are_numbers(levels)):
        raise DataError(
            f"The order of the categories of {outcome.name} is not known ({listing(levels)}). "
            "List them from lowest to highest with levels=[...] (--levels a,b,c on the command "
            "line), or make the column an ordered Categorical."
        )
    if not 2 <= len(levels) <= MOST_CATEGORIES:
        raise DataError(
            f"{outcome.name} must have from 2 to {MOST_CATEGORIES} categories, but has "
            f"{len(levels):,}: {listing(levels, 6)}. For a measurement, use the linear model."
        )
    return codes, levels, fingerprint(series)


def stan_counts(column: pd.Series, what: str) -> Array:
    values = as_counts(column, what)
    if (values > MOST_COUNT).any():
        raise DataError(f"{place(column, values > MOST_COUNT)}, above the limit of {MOST_COUNT:,}.")
    return values


def _are_numbers(levels: list[str]) -> bool:
    return bool(pd.to_numeric(pd.Series(levels), errors="coerce").notna().all())


READERS: dict[str, Reader] = {
    "real": real,
    "count": count,
    "binary": binary,
    "ordered": ordered,
    "category": category,
}
OPTIONS = {
    "binary": ("trials", "success"),
    "ordered": ("levels",),
    "category": ("levels", "baseline"),
}
