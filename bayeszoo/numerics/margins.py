"""The total prior weight of all tables that share a table's row and column totals.

A table g weighs the product over cells of Gamma(g + a) / g!, for concentration a.
"""

import math

import numpy as np

from bayeszoo.errors import DataError
from bayeszoo.numerics.gammas import log_gamma_ratio
from bayeszoo.support.arrays import Array, Floats

MAX_STATES = 2_000_000
MAX_STEPS = 300_000_000
STEPS_PER_SLICE = 300  # What one NumPy call costs, in additions.


def log_total_weight(counts: Array, concentration: float) -> float:
    """The log of the summed weights, for a table with no empty row or column."""
    rows, columns = sorted(counts.sum(axis=1).tolist()), sorted(counts.sum(axis=0).tolist())
    if counts.shape == (2, 2):
        return _two_by_two(min(rows, columns), max(rows, columns), concentration)
    rows, columns = sorted([rows, columns], key=_state_count)
    return _column_by_column(rows, columns, concentration)


def _two_by_two(rows: list[int], columns: list[int], concentration: float) -> float:
    """Sum over the one free cell, which runs from zero to the smallest margin.

    A long range is summed on a stretched grid, with unit steps at both ends and wide ones
    between, each term weighted by its step. The stretch is smooth, so by Poisson summation the
    total is right to about ten digits, from a number of terms that the counts hardly affect.
    """
    span = rows[0]
    if concentration == 1:
        return math.log(span + 1)
    growth = min(0.5, 0.8 / math.sqrt(concentration))
    steps = min(span, math.ceil(2 * (math.log(span) + 27) / growth))
    index = np.arange(steps + 1.0)
    share = 1 / (1 + np.exp(growth * (steps / 2 - index)))
    cell = index + (span - steps) * share
    width = 1 + (span - steps) * growth * share * share[::-1]
    rest = cell[::-1]
    cells = np.array([cell, rest, rest + (columns[0] - span), cell + (columns[1] - span)])
    terms = log_gamma_ratio(cells, concentration).sum(axis=0)
    peak = terms.max()
    return float(peak + math.log(width @ np.exp(terms - peak)))


def _state_count(totals: list[int]) -> int:
    return math.prod(total + 1 for total in totals[:-1])


def _column_by_column(rows: list[int], columns: list[int], concentration: float) -> float:
    """Dynamic programming over the running totals of every row but the largest."""
    _require_feasible(_state_count(rows) <= MAX_STATES)
    shape = [total + 1 for total in rows[:-1]]
    axes = np.ix_(*(np.arange(float(size)) for size in shape))
    used = np.asarray(sum(axes)).astype(int)
    slice_steps = STEPS_PER_SLICE + math.prod(n - axis for n, axis in zip(shape, axes, strict=True))
    steps_up_to = np.bincount(used.ravel(), np.ravel(slice_steps)).cumsum()
    steps = sum(steps_up_to[min(total, len(steps_up_to) - 1)] for total in columns[:-2])
    _require_feasible(steps <= MAX_STEPS)
    free_cells = sum(log_gamma_ratio(axis, concentration) for axis in axes)

    def column_weights(total: int) -> Floats:
        last_cell = total - np.arange(float(len(steps_up_to)))
        last = np.where(last_cell < 0, -np.inf, log_gamma_ratio(abs(last_cell), concentration))
        weights: Floats = free_cells + last[used]
        return weights

    running = column_weights(columns[-2])
    for total in columns[:-2]:
        running = _log_convolve(running, column_weights(total))
    complete = running + np.flip(column_weights(columns[-1]))
    return float(np.logaddexp.reduce(complete.ravel()))


def _log_convolve(running: Floats, column: Floats) -> Floats:
    result = np.full_like(running, -np.inf)
    for cells in np.argwhere(np.isfinite(column)).tolist():
        target = result[tuple(slice(cell, None) for cell in cells)]
        source = running[tuple(slice(size) for size in target.shape)]
        np.logaddexp(target, source + column[tuple(cells)], out=target)
    return result


def _require_feasible(feasible: bool) -> None:
    if not feasible:
        raise DataError(
            "Too many tables share these margins to sum over with both margins fixed (the limits "
            f"are {MAX_STATES:,} running totals and {MAX_STEPS:,} steps). Merge some levels, or, "
            "unless the design really fixed both margins, choose another sampling plan."
        )
