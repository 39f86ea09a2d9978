"""The data on an effect plot.

The curve holds the other predictors fixed and the data do not, so raw data can lie far from the
curve of a model that fits. Each dot is therefore a partial residual: it stands to the curve as the
observation stands to its own fitted value, by difference, by ratio or by odds ratio.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logit

from bayeszoo.fits.effects.asking import is_probability
from bayeszoo.fits.group_choices import GroupChoice
from bayeszoo.fits.prediction import predict_draws
from bayeszoo.numerics.weights import some_observations
from bayeszoo.plots import marks
from bayeszoo.plots.grids import MOST_LEVELS, Grid
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.shapes import frame_of, observations_of
from bayeszoo.support.arrays import Floats

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

_MOST_DOTS = 1500
_DRAWS = 50
_TINY = 1e-12


@dataclass(frozen=True)
class Outcomes:
    """One panel's data, with an entry for each fitted row."""

    problem: Problem
    observed: Floats  # an amount, or a share of the row's people
    fitted: Floats
    people: Floats


def by_panel(fit: "Fit", grid: Grid, groups: GroupChoice, count: int) -> list[Outcomes]:
    problem, seen = fit.problem, observations_of(fit.problem)
    fitted = _fitted(fit, grid, groups)
    y, people = problem.rows["y"][seen.row_of], seen.frequency.astype(float)
    if problem.categories:
        return [Outcomes(problem, 1.0 * (y == k + 1), fitted[:, k], people) for k in range(count)]
    if "trials" in problem.rows:
        trials = problem.rows["trials"][seen.row_of]
        y, people = y / np.maximum(trials, 1), people * trials
    if seen.unit == "cell":
        # A table has the very cells that the curve is for.
        for name, value in grid.held.items():
            people = people * (frame_of(problem)[name].astype(str) == str(value)).to_numpy()
    return [Outcomes(problem, y, fitted, people)]


def _fitted(fit: "Fit", grid: Grid, groups: GroupChoice) -> Floats:
    """Each row's mean, without the effects of groups that the curve is not for.

    Those effects would absorb whatever the curve misses in a predictor that is constant in a group.
    """
    problem, points = fit.problem, fit.posterior.points
    if problem.constants["G"]:
        points = points[marks.spaced(len(points), _DRAWS)]
    else:
        points = points.mean(axis=0, keepdims=True)
    own = "fitted" in groups.by_name.values()
    rows = frame_of(problem).drop(columns=grid.unnamed) if own and grid.unnamed else None
    asked = "average" if groups.by_name and not own else None
    return np.asarray(predict_draws(problem, points, rows, "mean", fit.seed, asked).mean(axis=0))


def for_series(
    data: Outcomes, grid: Grid, series: int, curve: Floats, adjust: bool
) -> tuple[Floats, Floats, Floats]:
    """The places, heights and areas of single observations, or of observed shares in bins."""
    along = grid.along
    drawn = (data.people > 0) & (grid.split.of_row == series)
    rows = np.flatnonzero(drawn & (along.continuous | (along.of_row >= 0)))
    x, people = along.of_row[rows].astype(float), data.people[rows]
    if not len(rows):
        return x, x, x
    on_curve = np.interp(x, along.values if along.continuous else range(len(curve)), curve)
    columns = np.array([x, data.observed[rows], data.fitted[rows], on_curve])
    if is_probability(data.problem):
        # Rows that are already groups, such as doses, each keep their own dot.
        grouped = not along.continuous or people.mean() >= 5
        bins = marks.equal_bins(x, people, MOST_LEVELS if grouped else None)
        sizes = np.bincount(bins, people)
        columns = np.array([np.bincount(bins, column * people) for column in columns]) / sizes
        areas = 10 + 35 * sizes / sizes.max()
    else:
        columns = columns[:, some_observations(people, _MOST_DOTS)]
        areas = np.full(columns.shape[1], 28.0 if len(drawn) < 50 else 12.0)
        if not along.continuous:
            columns[0] += np.random.default_rng(0).uniform(-0.03, 0.03, len(areas))
    return columns[0], _adjusted(data.problem, *columns[1:]) if adjust else columns[1], areas


def _adjusted(problem: Problem, observed: Floats, fitted: Floats, on_curve: Floats) -> Floats:
    if is_probability(problem):
        own, held = logit(np.clip([fitted, on_curve], _TINY, 1 - _TINY))
        return np.asarray(expit(logit(np.clip(observed, 0, 1)) - own + held))
    if problem.model.declaration.get("response") == "real":
        return observed - fitted + on_curve
    return observed / np.maximum(fitted, _TINY) * on_curve
