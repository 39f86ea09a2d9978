"""Statistics of how the outcome depends on the predictors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, islice, pairwise, product

import numpy as np
import pandas as pd
from scipy import sparse

from bayeszoo.display import number
from bayeszoo.fits.checks.bands import Statistic
from bayeszoo.fits.checks.distribution import expected_and_variance, kind_of, realised
from bayeszoo.fits.checks.replicates import Replicates
from bayeszoo.fits.grouping import numbered
from bayeszoo.problems.coding import RegressionCoding, TableCoding
from bayeszoo.problems.regression.preparing import fitted_formulas
from bayeszoo.problems.shapes import frame_of
from bayeszoo.reading.columns import as_factor
from bayeszoo.support.arrays import Array, Floats

_BINS = 5
_MOST_PAIRS = 15  # of factors, and of a predictor with a group term
_MOST_SLOPE_LEVELS = 12
_TINY = 1e-12


@dataclass(frozen=True)
class Predictors:
    """The observations' columns, by the part that each plays."""

    factors: pd.DataFrame
    measurements: pd.DataFrame
    groupers: pd.DataFrame


@dataclass(frozen=True)
class Residuals:
    """One number for each outcome, such as a count or being in a category, less its mean."""

    suffix: str
    observed: Floats
    mean: Floats  # (replicates, observations)
    values: Floats  # the data's from the posterior mean, then each replicate's from its draw
    variance: Floats

    @classmethod
    def of(cls, suffix: str, outcomes: Array, mean: Floats, variance: Floats) -> "Residuals":
        values, variance = outcomes - np.vstack([mean.mean(axis=0), mean]), variance.mean(axis=0)
        return cls(
            suffix, outcomes[0], mean, values, np.maximum(variance, _TINY * variance.max() or 1)
        )

    def widened(self) -> "Residuals":
        """The replicates' residuals, made as large as the data's are about the same draws.

        Otherwise overdispersion would pass for a missing term, and so would the overconfidence of
        a model with many coefficients.
        """
        simulated = np.mean(self.values[1:] ** 2)
        ratio = np.mean((self.observed - self.mean) ** 2) / simulated if simulated else 1
        scale = np.append(1, np.full(len(self.mean), math.sqrt(max(ratio, 1))))
        return replace(self, values=self.values * scale[:, None])


def predictors_of(found: Replicates) -> Predictors:
    problem = found.problem
    if isinstance(problem.coding, TableCoding):
        levels = pd.Categorical.from_codes(
            problem.rows["x"][found.rows] - 1, pd.Index(problem.coding.levels[0])
        )
        frame = pd.DataFrame({frame_of(problem).columns[0]: levels})
    elif problem.frame is not None:
        frame = problem.frame[problem.coding.columns].iloc[found.kept].reset_index(drop=True)
    else:
        frame = pd.DataFrame()
    regression = isinstance(problem.coding, RegressionCoding)
    formulas = fitted_formulas(problem).values() if regression else []
    grouping = {name for one in formulas for part in one.groupers for name in part.columns}
    roles: list[dict[str, pd.Series]] = [{}, {}, {}]
    for name, column in frame.items():
        count = column.nunique()
        if regression and name not in grouping and column.dtype.kind in "iuf" and count > 2:
            roles[1][str(name)] = column.astype(float)
        elif count > 1:
            roles[2 if name in grouping else 0][str(name)] = as_factor(column)
    return Predictors(*map(pd.DataFrame, roles))


def residuals_of(found: Replicates) -> list[Residuals]:
    seen, residuals = found.problem.observations, _scored(found)
    # A table's cells have no spread of their own: all of it is a missing association.
    return residuals if seen and seen.unit == "cell" else [one.widened() for one in residuals]


def _scored(found: Replicates) -> list[Residuals]:
    """Ordered categories are scored 1, 2, 3..., and other categories are taken one at a time."""
    kind, outcomes, mean = kind_of(found), found.outcomes, found.mean
    if kind == "ordered":
        scores = np.arange(1.0, mean.shape[2] + 1)
        return [Residuals.of("", outcomes, mean @ scores, mean @ scores**2 - (mean @ scores) ** 2)]
    if kind == "category":
        return [
            Residuals.of(f", for {name}", outcomes == at + 1, chance, chance * (1 - chance))
            for at, name in enumerate(found.problem.categories)
            for chance in [mean[..., at]]
        ]
    mean, variance = expected_and_variance(found)
    if kind == "real":
        variance = variance * np.var(found.simulated - mean)
    return [Residuals.of("", outcomes, mean, variance)]


def structure_statistics(found: Replicates, residuals: list[Residuals]) -> Iterator[Statistic]:
    columns, kind = predictors_of(found), kind_of(found)
    if found.problem.categories:
        yield from _shares_by_level(found, columns.factors)
    if not isinstance(found.problem.coding, RegressionCoding):
        return
    for one in residuals:
        yield from _calibration(found, one)
        yield from _curvature(found, one, columns.measurements)
    if kind == "real":
        yield from _changing_spread(found)
    slopes = _slope_columns(columns)
    if kind == "ordered" and len(found.problem.categories) > 2:
        yield from _slopes_by_cutpoint(found, slopes)
    for pair in islice(combinations(map(str, columns.factors), 2), _MOST_PAIRS):
        cells = numbered(columns.factors[list(pair)])[0]
        yield between("interaction", f"misfit by {pair[0]} and {pair[1]}", pair, residuals, cells)
    single = [(name, x) for name, label, x in slopes if name == label]
    for (name, x), group in islice(product(single, map(str, columns.groupers)), _MOST_PAIRS):
        cells = numbered(columns.groupers[[group]])[0]
        within = x - (np.bincount(cells, x) / np.bincount(cells))[cells]
        if np.abs(within).max() > 1e-8:
            title = f"misfit of the slope of {name} by {group}"
            yield between("slopes", title, (name, group), residuals, cells, within)


def between(
    topic: str,
    name: str,
    columns: tuple[str, ...],
    residuals: list[Residuals],
    cells: Array,
    x: Floats | None = None,
) -> Statistic:
    """The mean square of each cell's standardised total of residuals, or of x times residuals."""
    totals = _totals(cells, x)
    squares = [
        (totals @ one.values.T) ** 2 / (totals.power(2) @ one.variance + 1e-300)[:, None]
        for one in residuals
    ]
    values = np.mean(squares, axis=(0, 1))
    return Statistic(topic, name, values, columns, 0, (0, math.inf), True, cells=totals.shape[0])


def _totals(cells: Array, x: Floats | None = None) -> sparse.csr_array:
    """The matrix that sums within cells."""
    weights = np.ones(len(cells)) if x is None else x
    return sparse.csr_array((weights, (cells, np.arange(len(cells)))))


def _shares_by_level(found: Replicates, factors: pd.DataFrame) -> Iterator[Statistic]:
    if factors.empty:
        return
    coded = {str(name): numbered(factors[[name]]) for name in factors}
    totals = sparse.vstack([_totals(cells) for cells, _ in coded.values()], format="csr")
    outcomes, sizes = np.ascontiguousarray(found.outcomes.T), totals.sum(axis=1)
    shares = {
        category: totals @ (outcomes == at + 1) / sizes[:, None]
        for at, category in enumerate(found.problem.categories)
    }
    levels = [(name, level) for name, (_, levels) in coded.items() for (level,) in levels]
    for (at, (name, level)), category in product(enumerate(levels), shares):
        title = f"share of {category} where {name} is {level}"
        yield Statistic("shares", title, shares[category][at], (name,), 1 / sizes[at], (0, 1))


def _calibration(found: Replicates, one: Residuals) -> Iterator[Statistic]:
    """The mean outcome in each fifth of the predictions.

    The predictions have seen the outcomes. Sorted by the posterior mean, a mixed model's look too
    timid; sorted afresh by each draw, those of many coefficients with wide priors look too bold.
    So only the gap that both sortings show counts as misfit.
    """
    trials = np.ones(len(one.observed)) if found.trials is None else found.trials
    mean = np.vstack([one.mean.mean(axis=0), one.mean])
    predicted = mean / np.maximum(trials, 1)
    if len(distinct := np.unique(predicted[0])) < 2 * _BINS:
        return
    # Each edge lies between two predictions, so that tied ones stay on one side of it.
    above = np.searchsorted(distinct, np.quantile(predicted[0], np.arange(1, _BINS) / _BINS))
    above = above.clip(1, len(distinct) - 1)
    edges = (distinct[above - 1] + distinct[above]) / 2
    bins = np.searchsorted(edges, predicted) + _BINS * np.arange(len(mean))[:, None]
    sizes, observed, expected, noise = (
        np.bincount(bins.ravel(), np.broadcast_to(x, bins.shape).ravel(), _BINS * len(bins))
        .reshape(-1, _BINS)
        .T
        for x in (trials, one.observed, mean, one.values)
    )
    shown, kind = [number(edge) for edge in edges], kind_of(found)
    spans = [f"{low} to {high}" for low, high in pairwise(shown)]
    limits = {"real": (-math.inf, math.inf), "binary": (0, 1)}.get(kind, (0, math.inf))
    for at, span in enumerate([f"below {shown[0]}", *spans, f"above {shown[-1]}"]):
        size, usual, gaps = sizes[at, 0], sizes[at, 1:].mean(), observed[at] - expected[at]
        if size and usual:
            level = observed[at, 0] / size
            gap = np.median([0, gaps[0] / size, gaps[1:].mean() / usual])
            values = np.append(level, level - gap + noise[at, 1:] / math.sqrt(size * usual))
            name = f"calibration {at + 1}: predicted {span}{one.suffix}"
            yield Statistic("calibration", name, values, (), (kind != "real") / size, limits)


def _curvature(
    found: Replicates, one: Residuals, measurements: pd.DataFrame
) -> Iterator[Statistic]:
    """Residuals along a U and an S in each measurement's ranks, less what the design can fit."""
    if measurements.empty:
        return
    ranks = 2 * (measurements.rank().to_numpy() - 0.5) / len(measurements) - 1
    root = np.sqrt(one.variance)[:, None]
    shapes = np.hstack([ranks**2, ranks**2 * ranks]) * root
    design = found.problem.rows["X"][found.rows]
    design = np.column_stack([root, (design - design.mean(axis=0)) * root])
    design /= np.maximum(np.linalg.norm(design, axis=0), _TINY)
    whole = np.linalg.norm(shapes, axis=0)
    shapes -= design @ np.linalg.lstsq(design.T @ design, design.T @ shapes, rcond=1e-10)[0]
    left = np.linalg.norm(shapes, axis=0)
    scores = one.values @ (shapes / root) / np.maximum(left, _TINY)
    for at, name in enumerate(map(str, measurements)):
        for column, shape in (at, "curvature"), (at + ranks.shape[1], "inflection"):
            if left[column] > 1e-4 * whole[column]:
                title = f"{shape} in {name}{one.suffix}"
                yield Statistic("curvature", title, scores[:, column], (name,))


def _changing_spread(found: Replicates) -> Iterator[Statistic]:
    """The correlation of the residuals' size with the prediction."""
    predicted = found.mean - found.mean.mean(axis=1, keepdims=True)
    if np.ptp(found.mean[0]) > 0:
        correlations = []
        for y in found.observed, found.simulated:
            size = np.abs(y - found.mean)
            scale = size.std(axis=1) * predicted.std(axis=1)
            correlations.append((size * predicted).mean(axis=1) / np.maximum(scale, 1e-300))
        name = "spread against prediction"
        yield Statistic("changing spread", name, realised(*correlations), limits=(-1, 1))


def _slope_columns(columns: Predictors) -> list[tuple[str, str, Floats]]:
    """Each measurement and each level's indicator, standardised, with its column and its label."""
    slopes = [(str(name), str(name), x.to_numpy()) for name, x in columns.measurements.items()]
    for name in map(str, columns.factors):
        cells, levels = numbered(columns.factors[[name]])
        if len(levels) == 2:
            slopes.append((name, name, cells))
        elif len(levels) <= _MOST_SLOPE_LEVELS:
            slopes += [(name, f"{name}[{x}]", cells == at) for at, (x,) in enumerate(levels)]
    return [(name, label, (x - x.mean()) / x.std()) for name, label, x in slopes]


def _slopes_by_cutpoint(
    found: Replicates, slopes: list[tuple[str, str, Floats]]
) -> Iterator[Statistic]:
    """One Newton step for a predictor's log odds ratio at each cutpoint, less their average."""
    if not slopes:
        return
    x, outcomes = np.column_stack([x for _, _, x in slopes]), found.outcomes
    above, scores, information = np.ones(found.simulated.shape), [], []
    for at in range(len(found.problem.categories) - 1):
        above = above - found.mean[..., at]
        one = Residuals.of("", outcomes > at + 1, above, above * (1 - above)).widened()
        centred = x - np.average(x, axis=0, weights=one.variance)
        scores.append(one.values @ centred)
        information.append(one.variance @ centred**2 + _TINY)
    shared = np.sum(scores, axis=0) / np.sum(information, axis=0)
    for (column, (name, label, _)), at in product(enumerate(slopes), range(len(scores))):
        values = scores[at][:, column] / information[at][column] - shared[:, column]
        title = f"extra slope of {label} above {found.problem.categories[at]}"
        yield Statistic("cutpoints", title, values, (name,), 1 / (1 + information[at][column]))
