"""Closed-form log Bayes factors for two-way tables (Gunel and Dickey 1974), and for pairs."""

import math
from collections.abc import Callable, Sequence
from numbers import Real

import numpy as np

from bayeszoo.errors import PriorError
from bayeszoo.numerics.gammas import (
    expected_counts,
    half_deviance,
    log_gamma_ratio,
    reduced_dirichlet,
    reduced_lgamma,
    reduced_multinomial,
)
from bayeszoo.numerics.margins import log_total_weight
from bayeszoo.support.arrays import Array

SMALLEST_SHAPE, LARGEST_SHAPE = 1e-6, 1e6


def checked_concentration(concentration: object) -> float:
    """The concentration as a float, within the range where the factors are accurate."""
    if isinstance(concentration, Real) and SMALLEST_SHAPE <= float(concentration) <= LARGEST_SHAPE:
        return float(concentration)
    raise PriorError(
        f"The concentration must be a number from {SMALLEST_SHAPE:g} to {LARGEST_SHAPE:g}, not "
        f"{concentration!r}. The usual choice is 1."
    )


def log_bf_groups(
    counts: Array, shapes: Sequence[Sequence[float]], null_shapes: Sequence[float]
) -> float:
    """One Dirichlet-multinomial for each row, against one that all rows share."""
    separate = sum(map(reduced_dirichlet, counts.tolist(), shapes))
    shared = reduced_dirichlet(counts.sum(axis=0).tolist(), null_shapes)
    return half_deviance(counts, expected_counts(counts)) + separate - shared


def pair_log_evidences(changes: Sequence[int], shapes: Sequence[float]) -> tuple[float, float]:
    """Binomial log evidences of two opposite changes: equally likely, and under a beta prior."""
    coefficient = reduced_multinomial(changes)
    imbalance = half_deviance(np.array(changes), np.full(2, sum(changes) / 2))
    return coefficient - imbalance, coefficient + reduced_dirichlet(changes, shapes)


def margin_shape(summed_cells: int, concentration: float) -> float:
    """The concentration that the null gives a margin whose totals each add up `summed_cells`."""
    shape = summed_cells * (concentration - 1) + 1
    if shape < 1e-12:
        raise PriorError(
            f"With this table and sampling plan the concentration must exceed "
            f"{summed_cells - 1}/{summed_cells}: at {concentration:g} the prior under "
            "independence is improper. The usual choice is 1."
        )
    return shape


def _rows_fixed(counts: Array, concentration: float) -> float:
    height, width = counts.shape
    null_shapes = [margin_shape(height, concentration)] * width
    return log_bf_groups(counts, [[concentration] * width] * height, null_shapes)


def _columns_fixed(counts: Array, concentration: float) -> float:
    return _rows_fixed(counts.T, concentration)


def _joint(counts: Array, concentration: float) -> float:
    # The joint evidence is that of the row totals times that of the rows given their totals.
    counts = counts if len(counts) >= counts.shape[1] else counts.T
    height, width = counts.shape
    given_totals = _rows_fixed(counts, concentration)
    totals = counts.sum(axis=1).tolist()
    dependent = reduced_dirichlet(totals, [width * concentration] * height)
    independent = reduced_dirichlet(totals, [margin_shape(width, concentration)] * height)
    return given_totals + dependent - independent


def _poisson(counts: Array, concentration: float) -> float:
    """The gamma priors have rate (cells * concentration) / n, as in BayesFactor and JASP."""
    given_total = _joint(counts, concentration)
    total, shape = int(counts.sum()), counts.size * concentration
    freedom = (len(counts) - 1) * (len(counts.T) - 1)
    dependent = reduced_lgamma(total, shape) - math.lgamma(shape)
    independent = reduced_lgamma(total, shape - freedom) - math.lgamma(shape - freedom)
    return given_total + dependent - independent - freedom * math.log1p(total / shape)


def _both_fixed(counts: Array, concentration: float) -> float:
    if not counts.all():
        counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) == 1:  # The margins allow this table alone.
        return 0.0
    dependent = -log_total_weight(counts, concentration)
    if concentration != 1:
        dependent += float(log_gamma_ratio(counts, concentration).sum())
    by_row = sum(map(reduced_multinomial, counts.tolist()))
    hypergeometric = by_row - reduced_multinomial(counts.sum(axis=0).tolist())
    return dependent - hypergeometric + half_deviance(counts, expected_counts(counts))


# Each plan's log Bayes factor for association, from the counts and the concentration.
LOG_BF10: dict[str, Callable[[Array, float], float]] = {
    "poisson": _poisson,
    "joint": _joint,
    "rows": _rows_fixed,
    "columns": _columns_fixed,
    "both": _both_fixed,
}
