"""The average of many rows' means at every draw, under each of many scenarios.

Where that is too much work, every row enters through its mean's tangent at the centre of the
posterior, which costs one evaluation a row. What the tangents miss is estimated on random rows,
which differ between runs of draws (the difference estimator of survey sampling). Two such samples
give the error, and they grow until it is small beside each effect's posterior sd.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayeszoo.fits.effects.scenarios import Shift
from bayeszoo.fits.expectation import Expectation, Predicted, pieces
from bayeszoo.fits.linear_maps import LinearMap
from bayeszoo.support.arrays import Array, Floats

MOST_ERROR = 0.1  # of each draw, as a share of the posterior sd
FEWEST_ROWS = 8  # in each of the two samples
_BLOCKS = 25
_CENTRE = np.array([-1])
_STEP = 1e-4

# From averages shaped (scenarios, categories, draws) to effects, with the draws last.
Combine = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Cell:
    """Some rows of a population, and the scenarios to average them under."""

    rows: Array
    share: Floats
    linear: LinearMap  # of these rows
    shifts: Sequence[Shift]
    factors: Sequence[Floats | None]

    def weights(self, scenario: int, rows: slice | Array, share: Floats) -> Floats:
        factor = self.factors[scenario]
        return share if factor is None else share * factor[self.rows[rows]]


@dataclass(frozen=True)
class _Tangent:
    """One scenario's means near the centre of the posterior."""

    intercept: Floats  # (categories, rows)
    slopes: Floats  # (predictors, categories, rows)


def effects_in(
    cell: Cell, expectation: Expectation, combine: Combine, budget: float, rng: np.random.Generator
) -> Floats:
    """The effects at each draw, using every row if that takes at most `budget` values."""
    count, each = len(cell.rows), len(cell.shifts) * expectation.count * expectation.cost
    size, earlier, done = FEWEST_ROWS, np.zeros(()), 0
    while count * each > budget and 4 * (done + size) < count:
        found = _sampled(cell, expectation, size, rng)
        earlier, done = (done * earlier + size * found) / (done + size), done + size
        effects, first, second = map(combine, (earlier.mean(axis=0), *earlier))
        with np.errstate(all="ignore"):
            error = np.sqrt(np.mean((first - second) ** 2, axis=-1)) / 2
            allowed = MOST_ERROR * effects.std(axis=-1) + 1e-9 * np.abs(earlier).mean()
            excess = np.nan_to_num(error / allowed).max()
        if excess <= 1:
            return effects
        size = int(done * min(1.3 * excess**2 - 1, 15)) + FEWEST_ROWS
    return combine(_exact(cell, expectation))


def _exact(cell: Cell, expectation: Expectation) -> Floats:
    draws, total = np.arange(expectation.count), np.zeros(())
    columns = expectation.coefficients[:, draws]
    for part in pieces(len(cell.rows), len(draws)):
        base, sums = expectation.predicted(cell.linear.take(part), columns), []
        for at, shift in enumerate(cell.shifts):
            moved = base + expectation.predicted(shift.of(cell.rows[part]), columns)
            sums.append(cell.weights(at, part, cell.share[part]) @ expectation.mean(moved, draws))
        total = total + np.array(sums)
    return total


def _sampled(cell: Cell, expectation: Expectation, size: int, rng: np.random.Generator) -> Floats:
    """Two independent estimates from `size` rows each: (2, scenarios, categories, draws)."""
    count = expectation.count
    draws = np.arange(-(-count // _BLOCKS) * _BLOCKS) % count
    columns = np.ascontiguousarray(expectation.coefficients[:, draws])
    picks = rng.choice(len(cell.rows), (size, 2, _BLOCKS), p=cell.share)
    centre = expectation.predicted(cell.linear, _CENTRE)
    estimates, tangents = [], []
    for at, shift in enumerate(cell.shifts):
        added = shift.of(cell.rows)
        tangent = _tangent(expectation, centre + expectation.predicted(added, _CENTRE))
        weights = cell.weights(at, slice(None), cell.share)
        slopes = tangent.slopes * weights
        gradient = cell.linear.weighted_sums(slopes) + added.weighted_sums(slopes)
        estimates.append((tangent.intercept @ weights)[:, None] + gradient @ columns)
        tangents.append(_Tangent(tangent.intercept[:, picks], tangent.slopes[..., picks]))
    found = np.array([estimates, estimates])
    for part in pieces(size, 2 * len(draws)):
        rows = picks[part].ravel()
        base = expectation.predicted(cell.linear.take(rows), columns, _BLOCKS)
        shape = (-1, *picks[part].shape, len(draws) // _BLOCKS)
        for at, (shift, tangent) in enumerate(zip(cell.shifts, tangents, strict=True)):
            moved = base + expectation.predicted(shift.of(cell.rows[rows]), columns, _BLOCKS)
            missed = expectation.mean(moved, draws).reshape(shape)
            missed = missed - tangent.intercept[:, part, ..., None]
            for slopes, eta in zip(tangent.slopes, moved.eta.reshape(shape), strict=True):
                missed -= slopes[:, part, ..., None] * eta
            weights = cell.weights(at, picks[part], np.full(picks[part].shape, 1 / size))
            sums = np.einsum("krhbs,rhb->hkbs", missed, weights)
            found[:, at] += sums.reshape(2, -1, len(draws))
    return np.asarray(found[..., :count])


def _tangent(expectation: Expectation, centre: Predicted) -> _Tangent:
    mean = expectation.mean(centre, _CENTRE)
    steps = _STEP * np.eye(len(centre.eta))[..., None, None]
    moved = [expectation.mean(replace(centre, eta=centre.eta + step), _CENTRE) for step in steps]
    slopes = (np.array(moved) - mean) / _STEP
    intercept = mean - (slopes * centre.eta[:, None]).sum(axis=0)
    return _Tangent(intercept[..., 0], slopes[..., 0])
