"""Predictive intervals that hold for many statistics at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayeszoo.support.arrays import Floats

FALSE_ALARMS = 0.05


@dataclass(frozen=True)
class Statistic:
    """A number computed from the data, and from each replicate."""

    topic: str  # what kind of misfit it looks for
    name: str
    values: Floats  # the observed value, then each replicate's
    columns: tuple[str, ...] = ()  # the predictors that it is about
    step: float = 0.0  # the least change, where it counts something
    limits: tuple[float, float] = (-math.inf, math.inf)
    one_sided: bool = False  # only a high value is misfit
    group: tuple[str, ...] = ()  # the levels of the observations that it is about, if not all
    cells: int = 1  # how many groups it compares


def simultaneous_bands(statistics: Sequence[Statistic]) -> tuple[Floats, Floats, Floats, Floats]:
    """Each statistic's replicated mean, interval, and observed distance from it in half-widths.

    The intervals are widened together until all but one replicate in twenty lie inside every one
    (Westfall and Young 1993). Each side has its own scale, since many statistics are skewed.
    """
    values = np.array([one.values for one in statistics])
    centre = values[:, 1:].mean(axis=1)
    gaps = values - centre[:, None]
    least = np.maximum([one.step for one in statistics], 1e-9 * np.abs(centre) + 1e-100)[:, None]
    low_matters = np.array([not one.one_sided for one in statistics])[:, None]
    scales, scores = [], np.zeros_like(gaps)
    for side in np.maximum(-gaps, 0) * low_matters, np.maximum(gaps, 0):
        # No replicate counts towards its own scale, just as the data do not.
        own = np.hstack([0 * least, side[:, 1:]])
        squares = (own**2).sum(axis=1, keepdims=True) - own**2
        count = (own > 0).sum(axis=1, keepdims=True) - (own > 0)
        scale = np.maximum(np.sqrt(np.maximum(squares, 0) / np.maximum(count, 1)), least)
        scales.append(scale[:, 0])
        scores += side / scale
    reach = max(np.quantile(scores[:, 1:].max(axis=0), 1 - FALSE_ALARMS, method="higher"), 1)
    floor, ceiling = np.array([one.limits for one in statistics]).T
    low = np.where(low_matters[:, 0], np.maximum(centre - reach * scales[0], floor), floor)
    return centre, low, np.minimum(centre + reach * scales[1], ceiling), scores[:, 0] / reach
