"""The columns that a declaration asks for under [columns], each named by an option of `fit`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, require_choice
from bayeszoo.formulas.evaluation import Evaluator
from bayeszoo.formulas.expressions import Expression, quoted, tokens_of
from bayeszoo.problems.catalog import Model
from bayeszoo.problems.selection import Selection
from bayeszoo.reading.cells import loose, place
from bayeszoo.reading.columns import find_column
from bayeszoo.support.arrays import Floats

KINDS = ("real", "positive", "sd", "label")
_VARIANCE = re.compile(r"v_?[idgz]?|(.*[\W_])?var(iance)?([\W_].*)?", re.IGNORECASE)


@dataclass(frozen=True)
class FurtherColumn:
    """Numbers that reach Stan as vector[N] `name`, or labels that are only kept with the rows."""

    name: str
    expression: Expression
    about: str
    holds: str
    absent: float | None  # the value for rows to predict that lack the column

    def read(self, rows: Evaluator, scored: bool) -> Floats:
        if not set(self.expression.columns) <= rows.columns.keys():
            return np.full(len(rows.weight), self.absent, dtype=float)
        values = rows.column_of_numbers(self.expression)
        wrong = (values <= 0) & (scored | (values != self.absent))
        if self.holds != "real" and wrong.any():
            raise DataError(
                f"{place(rows.series(self.expression), wrong)}, but {self.about} must be above "
                "zero. Correct it, or leave that row out."
            )
        return values


def further_columns(
    model: Model, options: Mapping[str, Any], header: Iterable[object]
) -> list[FurtherColumn]:
    """The declared columns. Each option names one, or gives arithmetic on several."""
    found, names = [], set(map(loose, header))
    for name, entry in model.declaration.get("columns", {}).items():
        text, holds, about = options.get(name), entry.get("holds", "real"), entry.get("about", name)
        require_choice(f"`holds` for the column {name}", holds, KINDS)
        if text is None and holds == "label":
            continue
        if not isinstance(text, str):
            raise DataError(f'Name the column that holds {about}, as in {name}="{name}".')
        plain = loose(text) in names or not set(text) & set("(*/^`")
        if holds == "sd" and plain and _VARIANCE.fullmatch(text):
            raise DataError(
                f'{text!r} reads as a variance, where {about} is needed. Give {name}="sqrt('
                f'{quoted(text)})", or {name}="I({quoted(text)})" if it is no variance.'
            )
        expression = Expression.of([quoted(text)] if plain else tokens_of(text))
        found.append(FurtherColumn(name, expression, about, holds, entry.get("absent")))
    return found


def numeric(columns: Iterable[FurtherColumn]) -> list[FurtherColumn]:
    """All but the labels."""
    return [column for column in columns if column.holds != "label"]


def sources(columns: Iterable[FurtherColumn]) -> list[str]:
    """The columns of the data that these are read from."""
    return [name for column in columns for name in column.expression.columns]


def in_reach(
    columns: Iterable[FurtherColumn], frame: pd.DataFrame, scored: bool
) -> list[FurtherColumn]:
    """The numbers to read from other rows: all, but for those that a prediction can do without."""
    present = set(map(loose, frame.columns))
    return [
        column
        for column in columns
        if scored or column.absent is None or set(map(loose, sources([column]))) <= present
    ]


def with_labels(
    chosen: Selection, frame: pd.DataFrame, columns: Iterable[FurtherColumn]
) -> pd.DataFrame:
    """The chosen rows with their labels, which may be blank or repeated."""
    names = sources(column for column in columns if column.holds == "label")
    added = {x: find_column(frame, x).array[chosen.kept] for x in names if x not in chosen.frame}
    return chosen.frame.assign(**added) if added else chosen.frame
