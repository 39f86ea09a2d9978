"""The data frames of Polars, Arrow and any other library that narwhals knows."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

_PLAIN = (pd.DataFrame, pd.Series, np.ndarray, Mapping, list, tuple, str, os.PathLike)


def as_pandas(data: Any) -> Any:
    """Another library's frame or column as pandas's own. Anything else comes back unchanged."""
    if isinstance(data, _PLAIN):
        return data
    import narwhals as nw

    wrapped = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        wrapped = wrapped.collect()
    if isinstance(wrapped, nw.Series):
        return _column(wrapped).rename(wrapped.name or None)
    if isinstance(wrapped, nw.DataFrame):
        return pd.DataFrame({name: _column(wrapped[name]) for name in wrapped.columns})
    return data


def _column(column: Any) -> pd.Series:
    """By way of NumPy and lists, since Polars's own conversion needs pyarrow."""
    import narwhals as nw

    if column.dtype == nw.Enum:
        levels = list(column.dtype.categories)
        return pd.Series(pd.Categorical(column.to_list(), levels, ordered=True))
    if column.dtype == nw.Categorical:
        return pd.Series(pd.Categorical(column.to_list()))
    if column.dtype.is_integer() and column.null_count():
        return pd.Series(pd.array(column.to_list()))
    return pd.Series(column.to_numpy())
