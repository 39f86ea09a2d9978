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

# Of a usual draw, as a share of the posterior sd. Draws in the tails err by up to twice as much.
MOST_ERROR = 0.05
FEWEST_ROWS = 8  # in each of the two samples
_BLOCKS = 25
_CENTRE = np.array([-1])
_STEP = 1e-4
_ROUNDING = 1e-9

# From averages shaped (one or two, effects, categories, draws) to the effects.
Compare = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Cell:
    """Some rows of a population, and the scenarios to average them under."""

    rows: Array
    share: Floats
    linear: LinearMap  # of these rows
    shifts: Sequence[Shift]
    factors: Sequence[Floats | None]

    def under(self, scenarios: Array) -> "Cell":
        """The same rows under some of the scenarios."""
        shifts = [self.shifts[at] for at in scenarios]
        return replace(self, shifts=shifts, factors=[self.factors[at] for at in scenarios])

    def weights(self, scenario: int, rows: slice | Array, share: Floats) -> Floats:
        factor = self.factors[scenario]
        return share if factor is None else share * factor[self.rows[rows]]


@dataclass(frozen=True)
class _Tangent:
    """One scenario's means near the centre of the posterior."""

    intercept: Floats  # (categories, rows)
    slopes: Floats  # (predictors, categories, rows)


def effects_in(
    cell: Cell,
    expectation: Expectation,
    sources: Array,
    compare: Compare,
    budget: float,
    rng: np.random.Generator,
) -> Floats:
    """Each effect at each draw, from the scenarios in its row of `sources`.

    Every row is used if that takes at most `budget` values.
    """
    count, size = len(cell.rows), FEWEST_ROWS
    found: dict[int, Floats] = {}
    pending = np.arange(len(sources))
    while len(pending):
        used, which = np.unique(sources[pending].T, return_inverse=True)
        part, which = cell.under(used), which.reshape(-1, len(pending))
        if count * len(used) * expectation.count * expectation.cost <= budget or 4 * size > count:
            found |= dict(zip(pending, compare(_exact(part, expectation)[which]), strict=True))
            break
        both = _sampled(part, expectation, size, rng)
        effects, first, second = (compare(one[which]) for one in (both.mean(axis=0), *both))
        found |= dict(zip(pending, effects, strict=True))
        with np.errstate(all="ignore"):
            error = np.sqrt(np.mean((first - second) ** 2, axis=-1)) / 2
            allowed = MOST_ERROR * effects.std(axis=-1) + _ROUNDING * np.abs(both).mean()
            # A sample may give an average that has no log, and then more rows are needed too.
            passed = error <= allowed
        pending, size = pending[~passed.all(axis=1)], 4 * size
    return np.array([found[at] for at in range(len(sources))])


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
    middle = expectation.coefficients[:, _CENTRE]
    centre = expectation.predicted(cell.linear, middle)
    first = centre + expectation.predicted(cell.shifts[0].of(cell.rows), middle)
    picks, worth = _picks(cell, first, _tangent(expectation, first), size, rng)
    estimates, tangents = [], []
    for at, shift in enumerate(cell.shifts):
        added = shift.of(cell.rows)
        tangent = _tangent(expectation, centre + expectation.predicted(added, middle))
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
            weights = cell.weights(at, picks[part], worth[part])
            sums = np.einsum("krhbs,rhb->hkbs", missed, weights)
            found[:, at] += sums.reshape(2, -1, len(draws))
    return np.asarray(found[..., :count])


def _picks(
    cell: Cell, centre: Predicted, tangent: _Tangent, size: int, rng: np.random.Generator
) -> tuple[Array, Floats]:
    """Rows for two samples in each run of draws, and the share that each stands for.

    Rows with like predictions miss alike, so one is drawn from each stratum of the prediction. Half
    the chance goes by how much a row's mean moves, since a few rows can outweigh all the rest.
    """
    weights = (cell.weights(at, slice(None), cell.share) for at in range(len(cell.shifts)))
    moves = sum(one / one.sum() for one in weights) * np.abs(tangent.slopes).sum(axis=(0, 1))
    chance = cell.share + (moves / moves.sum() if 0 < moves.sum() < np.inf else 0)
    chance /= chance.sum()
    order = np.argsort(centre.eta.sum(axis=0)[:, 0])
    places = (np.arange(size)[:, None, None] + rng.random((size, 2, _BLOCKS))) / size
    picks = order[np.searchsorted(chance[order].cumsum()[:-1], places)]
    return picks, (cell.share / chance)[picks] / size


def _tangent(expectation: Expectation, centre: Predicted) -> _Tangent:
    mean = expectation.mean(centre, _CENTRE)
    steps = _STEP * np.eye(len(centre.eta))[..., None, None]
    moved = [expectation.mean(replace(centre, eta=centre.eta + step), _CENTRE) for step in steps]
    slopes = (np.array(moved) - mean) / _STEP
    intercept = mean - (slopes * centre.eta[:, None]).sum(axis=0)
    return _Tangent(intercept[..., 0], slopes[..., 0])
