"""Summaries of a sample that fill the braces of its default priors.

A `group_` summary is that of all groups together, moved into the group's own 90% confidence
interval. So a small group borrows the others' scale, and an informative one sets its own.
"""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from scipy import special

from bayeszoo.errors import DataError
from bayeszoo.support.arrays import Array, Floats

Scales: TypeAlias = dict[str, Floats]
_MOST_OFFSET = 300
_TAIL = 0.05
_ROUNDING = 1e-14


def scales_by_group(kind: str, rows: Mapping[str, Array], groups: int) -> list[dict[str, float]]:
    """The summaries for each group, with NaN where the data cannot say."""
    sample = _Sample(rows["group"] - 1, rows["weight"], groups)
    y = rows["y"].astype(float)
    scales = _rates(sample, y, rows["offsets"]) if kind == "count" else _moments(sample, y)
    if kind == "positive":
        scales |= _gamma_moments(sample, y, scales)
        scales |= {f"{key}_of_logs": value for key, value in _moments(sample, np.log(y)).items()}
    columns = [np.broadcast_to(value, groups).tolist() for value in scales.values()]
    return [dict(zip(scales, row, strict=True)) for row in zip(*columns, strict=True)]


class _Sample:
    def __init__(self, group: Array, weight: Floats, groups: int) -> None:
        self.group, self.weight, self.groups = group, weight, groups
        self.sizes = self.totals(1.0)

    def totals(self, values: Floats | float) -> Floats:
        return np.asarray(np.bincount(self.group, self.weight * values, self.groups), dtype=float)

    def means(self, y: Floats) -> Floats:
        return self.totals(y) / self.sizes

    def variances(self, y: Floats, overall: Floats) -> Floats:
        """The variance within groups, for each. `overall` serves if no group varies."""
        means = self.means(y)
        squares = self.totals((y - means[self.group]) ** 2)
        varies = squares > self.sizes * (_ROUNDING * means) ** 2
        if not varies.any():
            return np.full(self.groups, overall)
        pooled = squares.sum() / (self.sizes.sum() - self.groups + 1)
        low, high = (squares / special.chdtri(self.sizes - 1, p) for p in (_TAIL, 1 - _TAIL))
        return np.asarray(np.where(varies, np.clip(pooled, low, high), pooled))


def _rates(sample: _Sample, y: Floats, offsets: Floats) -> Scales:
    if np.abs(offsets).max() > _MOST_OFFSET:
        raise DataError("The offset is too large to be a log. Write offset(log(exposure)).")
    events, exposure = sample.totals(y), sample.totals(np.exp(offsets))
    # Half an event keeps the rate above zero.
    pooled = (events.sum() + 0.5) / exposure.sum()
    low = np.where(events > 0, special.gammaincinv(events, _TAIL), 0) / exposure
    own = np.clip(pooled, low, special.gammaincinv(events + 1, 1 - _TAIL) / exposure)
    return {
        f"{prefix}{name}": value
        for prefix, mean in (("", pooled), ("group_", own))
        for name, value in (
            ("mean", mean),
            ("log_mean", np.log(mean)),
            ("half_inverse_mean", 0.5 / mean),
        )
    }


def _moments(sample: _Sample, y: Floats) -> Scales:
    mean = np.average(y, weights=sample.weight)
    sd = np.sqrt(np.average((y - mean) ** 2, weights=sample.weight))
    sd = np.where(sd > _ROUNDING * abs(mean), sd, np.nan)
    means, variances = sample.means(y), sample.variances(y, sd**2)
    return {
        "mean": mean,
        "sd": sd,
        "half_variance": sd**2 / 2,
        "group_mean": means,
        "group_sd": np.sqrt(variances),
        "group_half_variance": variances / 2,
        # A normal prior at the overall mean reaches the group's, if it is this many sds wide.
        "group_reach": np.sqrt(1 + np.nan_to_num((means - mean) ** 2 / variances)),
    }


def _gamma_moments(sample: _Sample, y: Floats, moments: Scales) -> Scales:
    """The gamma distributions with these moments. Groups pool their relative variance."""
    mean, means = moments["mean"], moments["group_mean"]
    shape = (mean / moments["sd"]) ** 2
    shapes = 1 / sample.variances(y / means[sample.group], 1 / shape)
    return {
        "shape": shape,
        "rate": shape / mean,
        "log_shape": np.log(shape),
        "log_rate": np.log(shape / mean),
        "group_shape": shapes,
        "group_rate": shapes / means,
        "group_log_shape": np.log(shapes),
        "group_log_rate": np.log(shapes / means),
    }
