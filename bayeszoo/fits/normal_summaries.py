"""Summaries of very many rows' means, where the posterior is so narrow that they are normal.

The means are evaluated one sd either side of the centre along each axis of the posterior, in place
of at every draw. The result is used only if it matches the draws on the least certain rows.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import special

from bayeszoo.fits.summaries import describe
from bayeszoo.support.arrays import Array, Floats
from bayeszoo.support.validation import interval_points

MOST_AXES = 100
_CHECKED = 100  # rows with the widest posteriors, and as many again from all over
_MOST_ERROR = 0.08  # root mean square, as a share of the posterior sd
_UNBOUNDED: dict[str, tuple[Any, Any]] = {
    "real": (np.asarray, np.asarray),
    "count": (np.log, np.exp),
}

# The means at some points, of some rows or else all, in chunks shaped (points, rows, ...).
Means = Callable[[Floats, Array | None], Iterator[Floats]]


def normal_summaries(means: Means, points: Floats, response: str, level: float) -> Floats | None:
    """Each row's mean, sd, lower end, median and upper end: (rows, ..., 5). None if not normal."""
    centre = points.mean(axis=0)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(points.T)))
    steps = (axes * np.sqrt(np.maximum(variances, 0))).T
    around = np.vstack([centre, centre + steps, centre - steps])
    with np.errstate(all="ignore"):
        parts = [_summaries(part, response, level) for part in means(around, None)]
    found, spread = (np.concatenate(column) for column in zip(*parts, strict=True))
    widest = np.argsort(spread.reshape(len(spread), -1).max(axis=1))[-_CHECKED:]
    rows = np.append(widest, np.linspace(0, len(found) - 1, _CHECKED).astype(int))
    draws = np.concatenate(list(means(points, rows)), axis=1).reshape(len(points), -1)
    truth = describe(draws, range(draws.shape[1]), level).to_numpy().reshape(found[rows].shape)
    with np.errstate(all="ignore"):
        errors = (found[rows] - truth) / truth[..., 1:2]
    # The widest rows, the others, each category and each summary must all pass.
    typical = np.sqrt(np.mean(errors.reshape(2, -1, *errors.shape[1:]) ** 2, axis=1))
    passed = (typical <= _MOST_ERROR).all() and (np.abs(errors) <= 3 * _MOST_ERROR).all()
    return found if passed and np.isfinite(found).all() else None


def _summaries(values: Floats, response: str, level: float) -> tuple[Floats, Floats]:
    """From the values around the centre: the summaries, and the sd on an unbounded scale."""
    forward, back = _UNBOUNDED.get(response, (special.logit, special.expit))
    values = forward(values)
    above, below = np.split(values[1:], 2)
    middle = values[0] + ((above + below) / 2 - values[0]).sum(axis=0)
    spread = np.sqrt(((above - below) ** 2).sum(axis=0)) / 2
    nodes, weights = special.roots_hermitenorm(5)
    weights, scores = weights / weights.sum(), special.ndtri(interval_points(level))
    at_nodes, ends = (back(middle[..., None] + spread[..., None] * z) for z in (nodes, scores))
    mean = (at_nodes @ weights)[..., None]
    sd = np.sqrt((at_nodes - mean) ** 2 @ weights)[..., None]
    return np.concatenate([mean, sd, ends], axis=-1), spread
