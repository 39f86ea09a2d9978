"""Effects on the scale of the outcome, averaged over the rows that were fitted."""

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeszoo.arrays import Floats
from bayeszoo.errors import BayesZooError, suggest
from bayeszoo.inputs.formula import parse_formula
from bayeszoo.prediction import new_rows, replay
from bayeszoo.reading.cells import label
from bayeszoo.summaries import describe

if TYPE_CHECKING:
    from bayeszoo.result import Fit

MOST_CONTRASTED = 50
_NUDGE = 1e-5


def contrasts(fit: "Fit", factor: str, level: float) -> pd.DataFrame:
    levels = _levels(fit, _checked(fit, factor))
    if levels is None or len(levels) > MOST_CONTRASTED:
        raise BayesZooError(
            f"Contrasts need a factor with at most {MOST_CONTRASTED} levels, which {factor} is "
            "not. For a measurement, use marginal_effects."
        )
    means = {label(value): _average(fit, factor, value) for value in levels}
    pairs = itertools.combinations(means, 2)
    return _table(fit, {f"{b} - {a}": means[b] - means[a] for a, b in pairs}, level)


def marginal_effects(fit: "Fit", predictors: Sequence[str], level: float) -> pd.DataFrame:
    """A slope for each measurement, and a change from the first level for each factor."""
    names = [_checked(fit, name) for name in predictors] or _predictors(fit)
    return _table(fit, dict(pair for name in names for pair in _effects(fit, name)), level)


def _effects(fit: "Fit", name: str) -> Iterator[tuple[str, Floats]]:
    levels = _levels(fit, name)
    if levels is not None:
        baseline = _average(fit, name, levels[0])
        for value in levels[1:]:
            yield (
                f"{name}[{label(value)} - {label(levels[0])}]",
                _average(fit, name, value) - baseline,
            )
        return
    column = _frame(fit)[name].astype(float)
    # Stepping upwards only stays inside the range of log and sqrt.
    step = _NUDGE * column.std()
    yield name, (_average(fit, name, column + step) - _average(fit, name, column)) / step


def _frame(fit: "Fit") -> pd.DataFrame:
    if fit.problem.frame is None or "columns" not in fit.problem.encoding:
        raise BayesZooError("Marginal effects and contrasts need a regression model.")
    return fit.problem.frame


def _predictors(fit: "Fit") -> list[str]:
    columns = _frame(fit).columns
    formula = parse_formula(fit.problem.request.formula, fit.problem.encoding["header"])
    used = (name for part in formula.fixed.expressions for name in part.columns)
    names = [name for name in dict.fromkeys(used) if name in columns]
    if not names:
        raise BayesZooError("The model has no predictors, so there are no effects to average.")
    return names


def _checked(fit: "Fit", name: str) -> str:
    if name not in (names := _predictors(fit)):
        raise BayesZooError(f"The model has no predictor {name!r}. {suggest(name, names)}")
    return name


def _levels(fit: "Fit", name: str) -> list[Any] | None:
    """The values of a factor or of a column with two values. None for a measurement."""
    column = _frame(fit)[name]
    formula = parse_formula(fit.problem.request.formula, fit.problem.encoding["header"])
    coded = fit.problem.encoding["state"].get("levels", {})
    for part in formula.fixed.expressions:
        if part.name == name and part.text in coded:
            values = {label(value): value for value in column.unique()}
            return [values[level] for level in coded[part.text]]
    is_factor = isinstance(column.dtype, pd.CategoricalDtype)
    return (
        list(column.drop_duplicates().sort_values()) if is_factor or column.nunique() <= 2 else None
    )


def _average(fit: "Fit", name: str, value: Any) -> Floats:
    """At each draw, the mean expected outcome when the column is set to `value`."""
    problem, frame = fit.problem, _frame(fit).assign(**{name: value})
    assert problem.observations is not None
    people = (
        problem.observations.frequency
        * problem.rows.get("trials", np.ones(problem.size))[problem.observations.row_of]
    )
    rows, _ = new_rows(problem, frame)
    assert rows.problem.observations is not None
    share = np.bincount(rows.problem.observations.row_of, people) / people.sum()
    total, done = np.zeros(()), 0
    for part in replay(rows, fit.posterior.points, "mean", fit.seed):
        total = total + np.tensordot(part, share[done : done + part.shape[1]], (1, 0))
        done += part.shape[1]
    return total


def _table(fit: "Fit", effects: dict[str, Floats], level: float) -> pd.DataFrame:
    categories = fit.problem.categories
    names = [f"{name}: {one}" for name in effects for one in categories] or list(effects)
    draws = np.column_stack(list(effects.values()))
    return describe(draws, names, level).assign(p_positive=(draws > 0).mean(axis=0))
