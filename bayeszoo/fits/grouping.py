"""The columns by which a fit's rows are split, for checks and cross-validation."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, suggest
from bayeszoo.reading.cells import loose
from bayeszoo.reading.columns import as_factor, find_column
from bayeszoo.support.arrays import Array

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit


def groups_of(fit: "Fit", by: Any, count: int) -> pd.DataFrame:
    """A column of levels for each name in `by`, with an entry for each of the `count` fitted rows.

    `by` is a name, a list of names, or an array or Series with a label for each row.
    """
    if isinstance(by, pd.Series | pd.Categorical | pd.Index | np.ndarray):
        columns = [_aligned(fit, by, count)]
    else:
        names = list(by) if isinstance(by, list | tuple) else [by]
        if not names or not all(isinstance(name, str) for name in names):
            raise DataError(
                "Groups are given by a column's name, a list of names, or a Series or array with "
                "a label for each row."
            )
        columns = [_named(fit, name) for name in dict.fromkeys(names)]
    factors = {}
    for column in map(as_factor, columns):
        if missing := int(column.isna().sum()):
            raise DataError(
                f"{column.name} is missing in {missing:,} of the fitted rows. Fill it in, or fit "
                "without those rows."
            )
        factors[str(column.name)] = pd.Categorical(column).remove_unused_categories()
    return pd.DataFrame(factors)


def numbered(groups: pd.DataFrame) -> tuple[Array, list[tuple[str, ...]]]:
    """Each row's number among the combinations of levels that occur, and those combinations."""
    codes = np.zeros(len(groups), dtype=np.int64)
    for _, column in groups.items():
        key = codes * len(column.cat.categories) + column.cat.codes.to_numpy()
        _, first, codes = np.unique(key, return_index=True, return_inverse=True)
    return codes, list(groups.iloc[first].itertuples(index=False, name=None))


def _named(fit: "Fit", name: str) -> pd.Series:
    used, seen = fit.problem.frame, fit.problem.observations
    if used is None or seen is None:
        raise DataError(
            f"{fit.problem.model.name}.stan has no declaration, and so no columns. Give an array "
            "with a label for each observation."
        )
    if name == seen.outcome and name not in fit.problem.coding.columns:
        raise DataError(f"{name} is the outcome, so it cannot make the groups. Choose a predictor.")
    frames = [used]
    if (
        fit.given is not None
        and seen.unit in ("row", "match", "set")
        and len(fit.given) == seen.given
    ):
        frames.append(fit.given.iloc[seen.kept])
    for same in str, loose:
        for frame in frames:
            if same(name) in map(same, frame.columns):
                return find_column(frame, name)
    advice = suggest(name, [str(column) for column in frames[-1].columns])
    if fit.given is None:
        advice += (
            " A saved fit keeps only the columns that it used: fit again, or give a Series with a "
            "label for each row."
        )
    raise DataError(f"The fitted rows have no column {name!r}. {advice}")


def _aligned(fit: "Fit", labels: Any, count: int) -> pd.Series:
    """Labels for the fitted rows, from labels for those or for every row of the data."""
    if labels.ndim != 1:
        raise DataError("The groups must be one label for each row.")
    column = pd.Series(labels, name=getattr(labels, "name", None) or "group")
    used, seen = fit.problem.frame, fit.problem.observations
    # A Series is matched by its index, as in pandas, since it may have been sorted since the fit.
    indexed = isinstance(labels, pd.Series) and labels.index.is_unique
    if indexed and used is not None and used.index.isin(column.index).all():
        return column.loc[used.index]
    if seen is not None and len(column) == seen.given != count:
        return column.iloc[seen.kept]
    if len(column) != count:
        raise DataError(f"There are {len(column):,} group labels for {count:,} fitted rows.")
    return column
