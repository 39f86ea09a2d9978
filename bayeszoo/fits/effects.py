"""Effects on the scale of the outcome, averaged over the rows that were fitted."""

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeszoo.errors import BayesZooError, suggest
from bayeszoo.fits.prediction import new_rows, replay
from bayeszoo.fits.summaries import describe
from bayeszoo.formulas.expressions import Expression
from bayeszoo.problems.coding import RegressionCoding
from bayeszoo.problems.regression.preparing import fitted_formulas
from bayeszoo.problems.shapes import observations_of
from bayeszoo.reading.cells import label
from bayeszoo.support.arrays import Floats

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

MOST_CONTRASTED = 50
_NUDGE = 1e-5


def contrasts(fit: "Fit", factor: str, level: float) -> pd.DataFrame:
    """The difference in the average outcome between each two levels of a factor."""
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
            change = _average(fit, name, value) - baseline
            yield f"{name}[{label(value)} - {label(levels[0])}]", change
        return
    column = _frame(fit)[name].astype(float)
    # Stepping upwards only stays inside the range of log and sqrt.
    step = _NUDGE * column.std()
    yield name, (_average(fit, name, column + step) - _average(fit, name, column)) / step


def _frame(fit: "Fit") -> pd.DataFrame:
    if fit.problem.frame is None or not isinstance(fit.problem.coding, RegressionCoding):
        raise BayesZooError("Marginal effects and contrasts need a regression model.")
    return fit.problem.frame


def _expressions(fit: "Fit") -> list[Expression]:
    return [part for one in fitted_formulas(fit.problem).values() for part in one.fixed.expressions]


def _predictors(fit: "Fit") -> list[str]:
    columns = _frame(fit).columns
    used = (name for part in _expressions(fit) for name in part.columns)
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
    coded = fit.problem.coding.state.get("levels", {})
    for part in _expressions(fit):
        if name in (part.name, *part.columns * (part.function == "mo")) and part.text in coded:
            values = {label(value): value for value in column.unique()}
            return [values[level] for level in coded[part.text]]
    if isinstance(column.dtype, pd.CategoricalDtype) or column.nunique() <= 2:
        return list(column.drop_duplicates().sort_values())
    return None


def _average(fit: "Fit", name: str, value: Any) -> Floats:
    """At each draw, the mean expected outcome when the column is set to `value`."""
    problem, frame = fit.problem, _frame(fit).assign(**{name: value})
    seen = observations_of(problem)
    people = seen.frequency * problem.rows.get("trials", np.ones(problem.size))[seen.row_of]
    rows, _ = new_rows(problem, frame)
    share = np.bincount(observations_of(rows.problem).row_of, people) / people.sum()
    total, done = np.zeros(()), 0
    for part in replay(rows, fit.posterior.points, "mean", fit.seed):
        total = total + np.tensordot(part, share[done : done + part.shape[1]], (1, 0))
        done += part.shape[1]
    return total


def _table(fit: "Fit", effects: dict[str, Floats], level: float) -> pd.DataFrame:
    categories = fit.problem.categories
    names = list(effects)
    if categories:
        names = [f"{name}: {category}" for name in names for category in categories]
    draws = np.column_stack(list(effects.values()))
    return describe(draws, names, level).assign(p_positive=(draws > 0).mean(axis=0))
