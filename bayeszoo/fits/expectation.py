"""The expected outcome of any rows at any draws, without binding Stan to those rows.

The linear predictors are matrix products, and the program's own y_mean turns them into means. The
average over a population of groups is an integral over the normal spread that they add.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from bayeszoo.engines.protocol import Variables
from bayeszoo.errors import BayesZooError, ModelError
from bayeszoo.fits.group_choices import GroupChoice, coefficient_of_effects
from bayeszoo.fits.linear_maps import LinearMap
from bayeszoo.fits.mean_function import MeanFunction, inputs_of
from bayeszoo.problems.problem import Problem
from bayeszoo.support.arrays import Array, Floats

CHUNK_VALUES = 250_000  # few enough to stay in the processor's cache
_PROBED = 16  # rows, and draws
_EXTREMES = 4
_MOST_NODES = 1100
_HERMITE_NODES = (1, 3, 5, 8, 12, 18, 32, 64, 128)
_SOBOL_POWERS = (3, 4, 5, 6, 7, 8, 9)
_INTEGRAL_ERROR = 0.01  # as a share of the posterior sd of one row's mean


@dataclass(frozen=True)
class Predicted:
    """Linear predictors, and what each row multiplies the effects that are averaged over by."""

    eta: Floats  # (predictors, rows, draws)
    loadings: Floats  # (predictors, rows, blocks of draws, varying coefficients)

    def __add__(self, other: "Predicted") -> "Predicted":
        return Predicted(self.eta + other.eta, self.loadings + other.loadings)


class Expectation:
    """A regression's means at some `points`, in which the `groups` have been applied.

    Draws are named by their positions, and position -1 is the mean of the draws. With `link`, the
    means are the linear predictors themselves.
    """

    def __init__(
        self, problem: Problem, points: Floats, groups: GroupChoice, link: bool = False
    ) -> None:
        self.count, self._problem, self._points = len(points), problem, points
        spreads = ["sd", "cor"] if "average" in groups.by_name.values() else []
        values = _values_at(problem, points, ["beta", "effect", *spreads, *inputs_of(problem)])
        parts = [values[name].T for name in ("beta", "effect") if name in values]
        self.coefficients = np.vstack([*parts, np.ones(self.count + 1)])
        self._function = None if link else MeanFunction(problem, values)
        self._averaged = np.flatnonzero(
            [] if link else groups.of_coefficients(problem) == "average"
        )
        self._covariance = _covariance(problem, values, self._averaged)
        self._selector = _selector(problem, self._averaged)
        self._spread_in: Array = np.empty(0, int)  # the linear predictors that the groups enter
        self._nodes: Floats = np.zeros((1, 0))
        self._weights: Floats = np.ones(1)

    @property
    def cost(self) -> int:
        """How many values Stan computes for each row and draw."""
        return len(self._weights) * max(1, len(self._problem.categories))

    def prepare(self) -> bool:
        """Say whether the program's mean depends on a row through its linear predictors alone."""
        problem = self._problem
        if self._function is None:
            return True
        rows = problem.take(np.linspace(0, problem.size - 1, _PROBED).astype(int))
        draws = np.linspace(0, self.count - 1, _PROBED).astype(int)
        replayed = rows.bind(prior_only=True, predictive=True).generate(self._points[draws])
        try:
            found = np.hstack(list(self.of_rows(LinearMap.of(rows.constants, rows.rows), draws)))
            same = np.allclose(found.T.ravel(), replayed["y_mean"].ravel(), 1e-7, 1e-10, True)
        except (BayesZooError, KeyError, ValueError):
            same = False
        if len(self._averaged):
            if not same:
                raise ModelError(
                    f"The y_mean of {problem.model.name} is not a function of its linear "
                    "predictors alone, so it cannot be averaged over groups. Use "
                    'groups="typical" or "new".'
                )
            self._choose_rule(draws)
        return bool(same)

    def predicted(self, rows: LinearMap, columns: Floats, blocks: int = 1) -> Predicted:
        """At some draws' columns of `coefficients`. See `LinearMap.times`."""
        eta = rows.times(columns, blocks)
        shape = (*eta.shape[:2], blocks, len(self._averaged))
        if not len(self._averaged):
            return Predicted(eta, np.empty(shape))
        loadings = [(matrix @ self._selector).toarray() for matrix in rows.matrices]
        return Predicted(eta, np.reshape(loadings, shape))

    def mean(self, predicted: Predicted, draws: Array) -> Floats:
        """Shaped (categories, rows, draws), with 1 for no categories."""
        if self._function is None:
            return predicted.eta
        if len(self._weights) == 1:
            return self._function(predicted.eta, draws)
        root, total = self._root(predicted.loadings, draws), np.zeros(())
        for node, weight in zip(self._nodes, self._weights, strict=True):
            eta = predicted.eta.copy()
            eta[self._spread_in] += np.tensordot(node, root, 1)
            total = total + weight * self._function(eta, draws)
        return total

    def of_rows(self, rows: LinearMap, draws: Array) -> Iterator[Floats]:
        """The means of successive chunks of rows."""
        columns = self.coefficients[:, draws]
        for part in pieces(len(rows), len(draws) * max(1, len(self._problem.categories))):
            yield self.mean(self.predicted(rows.take(part), columns), draws)

    def _root(self, loadings: Floats, draws: Array) -> Floats:
        """A square root of the groups' spread: (nodes' axes, predictors, rows or 1, draws)."""
        loadings = loadings[self._spread_in]
        if (loadings == loadings[:, :1]).all():
            loadings = loadings[:, :1]
        count, rows, blocks, width = loadings.shape
        covariance = self._covariance[draws].reshape(blocks, -1, width, width)
        spread = np.einsum("drbp,erbq,bspq->rbsde", loadings, loadings, covariance, optimize=True)
        spread = spread.reshape(rows, -1, count, count)
        if count == 1:
            return np.asarray(np.sqrt(np.maximum(spread, 0))).transpose(3, 2, 0, 1)
        ridge = 1e-12 * np.trace(spread, axis1=2, axis2=3)[..., None, None] + 1e-200
        return np.linalg.cholesky(spread + ridge * np.eye(count)).transpose(3, 2, 0, 1)

    def _choose_rule(self, draws: Array) -> None:
        """The coarsest rule of integration that agrees with the next.

        They are compared on these draws and on the most spread out, and likewise for the rows.
        """
        constants, rows = self._problem.constants, self._problem.rows
        spread = np.trace(self._covariance[:-1], axis1=1, axis2=2)
        draws = np.append(draws, spread.argsort()[-_EXTREMES:])
        chosen = np.linspace(0, self._problem.size - 1, _PROBED).astype(int)
        chosen = np.append(chosen, np.abs(rows["Z"]).sum(axis=1).argsort()[-_EXTREMES:])
        probe = LinearMap.of(constants, self._problem.take(chosen).rows)
        varying = coefficient_of_effects(self._problem)[rows["member"][0] - 1]
        owners = np.asarray(constants["owner"])[np.isin(varying, self._averaged)]
        self._spread_in = np.unique(owners) - 1
        predicted, earlier = self.predicted(probe, self.coefficients[:, draws]), np.full((), np.inf)
        for rule in _rules(len(self._spread_in)):
            before, (self._nodes, self._weights) = (self._nodes, self._weights), rule
            found = self.mean(predicted, draws)
            usual = found[..., :_PROBED]
            spread = usual.std(axis=2, keepdims=True) + 1e-10 * np.abs(found)
            # A draw far out in the tail may be wrong in proportion.
            allowed = _INTEGRAL_ERROR * (spread + np.abs(found - usual.mean(2, keepdims=True)) / 4)
            if (np.abs(found - earlier) <= allowed).all():
                self._nodes, self._weights = before
                return
            earlier = found


def pieces(count: int, each: int) -> Iterator[slice]:
    """Slices of `count` rows, each of which gives `each` values, that bound the memory used."""
    size = max(_PROBED, CHUNK_VALUES // each)
    return (slice(first, first + size) for first in range(0, count, size))


def _rules(dimensions: int) -> Iterator[tuple[Floats, Floats]]:
    """Ever finer nodes and weights for a standard normal: Gauss-Hermite's, or mirrored Sobol's."""
    if dimensions <= 3:
        for count in (one for one in _HERMITE_NODES if one**dimensions <= _MOST_NODES):
            nodes, weights = special.roots_hermitenorm(count)
            grid = np.array(list(itertools.product(range(count), repeat=dimensions)))
            yield nodes[grid], (weights / weights.sum())[grid].prod(axis=1)
        return
    from scipy.stats import qmc

    for power in _SOBOL_POWERS:
        half = special.ndtri(qmc.Sobol(dimensions, seed=0).random_base2(power))
        yield np.vstack([half, -half]), np.full(2 * len(half), 0.5 / len(half))


def _values_at(problem: Problem, points: Floats, names: list[str]) -> Variables:
    """Those of the named variables that exist, at each point and then at their own mean."""
    engine, parts = problem.prior(), []
    for part in pieces(len(points), points.shape[1]):
        found = engine.generate(points[part], wanted=names)
        parts.append({name: found[name].copy() for name in names if name in found})
    values = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return {name: np.concatenate([x, x.mean(axis=0)[None]]) for name, x in values.items()}


def _covariance(problem: Problem, values: Variables, chosen: Array) -> Floats:
    """Of the chosen varying coefficients, at each draw."""
    if not len(chosen):
        return np.empty(0)
    sd = values["sd"]
    correlation = np.tile(np.eye(sd.shape[1]), (len(sd), 1, 1))
    if "cor" in values:
        later, earlier = (np.asarray(problem.constants["pair"]) - 1).T
        correlation[:, later, earlier] = correlation[:, earlier, later] = values["cor"]
    return np.asarray(correlation * sd[:, None] * sd[..., None])[:, chosen][..., chosen]


def _selector(problem: Problem, chosen: Array) -> sparse.csr_array:
    """Adds up a linear map's columns for the effects of each chosen varying coefficient."""
    fixed = np.full(problem.constants["B"], -1)
    owner = np.concatenate([fixed, coefficient_of_effects(problem), [-1]])
    return sparse.csr_array(owner[:, None] == chosen, dtype=float)
