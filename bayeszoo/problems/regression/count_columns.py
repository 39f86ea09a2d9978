"""An outcome given as a column of counts for each category, as in cbind(a, b, c)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, FormulaError
from bayeszoo.formulas.expressions import Expression, split_tokens, tokens_of
from bayeszoo.formulas.formula import Formula, formula_text
from bayeszoo.problems.problem import Request
from bayeszoo.problems.regression.predictors import MAIN
from bayeszoo.problems.selection import named_columns, select
from bayeszoo.reading.cells import loose
from bayeszoo.reading.columns import as_counts


@dataclass(frozen=True)
class Tallies:
    frame: pd.DataFrame
    request: Request
    cautions: list[str]


def one_row_a_category(
    frame: pd.DataFrame, formulas: Mapping[str, Formula], request: Request
) -> Tallies:
    """The same people as weighted rows, each under the label of the row that it came from."""
    outcome = formulas[MAIN].response
    assert outcome is not None
    parts = [Expression.of(one) for one in split_tokens(tokens_of(outcome.text)[2:-1], ",")]
    names = [part.name for part in parts]
    if len(set(names)) < max(2, len(names)) or not all(part.is_column for part in parts):
        raise FormulaError(f"In {outcome.text}, name a different column for each category.")
    used = dict.fromkeys(name for one in formulas.values() for name in one.columns(False))
    weights = next(iter(named_columns(request.options, "weights")), None)
    chosen = select(frame, dict.fromkeys([*used, *names]), weights)
    counts = np.column_stack([as_counts(chosen.frame[name], "counts") for name in names])
    if not counts.any():
        raise DataError(f"Every count in {outcome.text} is zero, so there is nothing to fit.")
    row, column = np.nonzero(counts)
    category, count = (_unused(name, used) for name in ("category", "count"))
    long = (
        chosen.frame[list(used)]
        .iloc[row]
        .assign(
            **{category: pd.Categorical.from_codes(column, pd.Index(names))},
            **{count: counts[row, column] * chosen.frequency[row]},
        )
    )
    text = formula_text(replace(formulas[MAIN], response=Expression.of([category])))
    options = {"levels": names, **request.options, "weights": count}
    return Tallies(long, replace(request, formula=text, options=options), chosen.cautions)


def _unused(name: str, taken: Mapping[str, None]) -> str:
    return _unused(f"{name}_", taken) if name in map(loose, taken) else name
