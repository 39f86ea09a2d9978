"""Tables of posterior draws."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import require_choice
from bayeszoo.inference.conjugate.closed_form import Marginal
from bayeszoo.numerics.convergence import convergence
from bayeszoo.support.arrays import Floats
from bayeszoo.support.validation import interval_points

INTERVALS = ("equal", "hdi")


def describe(
    draws: Floats,
    labels: Sequence[Any],
    level: float = 0.95,
    interval: str = "equal",
    exact: Mapping[str, Marginal] | None = None,
) -> pd.DataFrame:
    """Mean, sd, interval and median of each column of `draws`, from `exact` where that has them."""
    require_choice("interval", interval, INTERVALS)
    points = np.array(interval_points(level))
    table = np.vstack([draws.mean(axis=0), draws.std(axis=0, ddof=1), quantiles(draws, points)]).T
    for row, label in zip(table, labels, strict=True) if exact else ():
        if exact and label in exact:
            row[:] = exact[label].mean, exact[label].sd, *exact[label].quantiles(points)
    names = [f"{100 * point:.4g}%" for point in points]
    if interval == "hdi":
        from arviz_stats.base import array_stats

        table[:, [2, 4]] = array_stats.hdi(draws.T, prob=level, axis=-1)
        names = ["hdi_lower", names[1], "hdi_upper"]
    return pd.DataFrame(table, pd.Index(labels), ["mean", "sd", *names])


def quantiles(draws: Floats, points: Floats) -> Floats:
    """As np.quantile along the first axis. Sorting contiguous rows is several times faster."""
    ordered = np.sort(np.ascontiguousarray(draws.T), axis=1)
    position = points * (len(draws) - 1)
    below, above = (
        ordered[:, np.floor(position).astype(int)],
        ordered[:, np.ceil(position).astype(int)],
    )
    return np.asarray(below + (above - below) * (position % 1)).T


def with_diagnostics(table: pd.DataFrame, draws: Floats, chains: int) -> pd.DataFrame:
    found = convergence(draws.reshape(chains, len(draws) // chains, -1))
    values = np.column_stack([table.to_numpy(), found.ess_bulk, found.ess_tail, found.r_hat])
    return pd.DataFrame(values, table.index, [*table.columns, "ess_bulk", "ess_tail", "r_hat"])
