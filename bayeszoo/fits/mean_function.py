"""A program's own y_mean, at any values of its linear predictors."""

import numpy as np

from bayeszoo.engines import bind
from bayeszoo.engines.protocol import Engine, Variables
from bayeszoo.errors import ModelError
from bayeszoo.problems.problem import Problem
from bayeszoo.stan.declarations import declared
from bayeszoo.stan.mean_program import TERM_SIZES, indexes_terms, mean_program
from bayeszoo.support.arrays import Array, Floats

# Stan is given a power of two of rows at a time, so that few engines are built.
_WIDEST = 512


def inputs_of(problem: Problem) -> list[str]:
    """The parameters that the mean depends on apart from the linear predictors, as cutpoints."""
    found = declared(mean_program(problem.source), "parameters")
    return [one.name for one in found if not set(one.sizes) & {"N", *TERM_SIZES}]


class MeanFunction:
    """y_mean at the draws of the `inputs_of` a problem, which are among `values`."""

    def __init__(self, problem: Problem, values: Variables) -> None:
        self._problem, self._source = problem, mean_program(problem.source)
        self._engines: dict[int, Engine] = {}
        # Stan lays a matrix out by columns.
        inputs = [
            values[one.name].swapaxes(-1, -2) if one.base == "matrix" else values[one.name]
            for one in declared(self._source, "parameters")
            if one.name in values and one.name in inputs_of(problem)
        ]
        self._inputs = np.hstack([one.reshape(len(one), -1) for one in inputs]) if inputs else None

    def __call__(self, eta: Floats, draws: Array) -> Floats:
        """From (predictors, rows, draws) to (categories, rows, draws), with 1 for no categories."""
        if self._inputs is None:
            found = self._at(eta.reshape(len(eta), 1, -1), np.empty((1, 0)))
            return found.reshape(-1, *eta.shape[1:])
        return self._at(eta.swapaxes(1, 2), self._inputs[draws]).swapaxes(1, 2)

    def _at(self, eta: Floats, inputs: Floats) -> Floats:
        """As above, with the draws before the rows."""
        count, draws, rows = eta.shape
        width = min(_WIDEST, 1 << (rows - 1).bit_length())
        pieces, first = -(-rows // width), inputs.shape[1]
        points = np.zeros((draws, pieces, first + count * width))
        points[..., :first] = inputs[:, None]
        whole, rest = divmod(rows, width)
        for at, values in enumerate(eta):
            place = points[..., first + at * width :][..., :width]
            place[:, :whole] = values[:, : whole * width].reshape(draws, whole, width)
            place[:, -1, :rest] = values[:, whole * width :]
        if width not in self._engines:
            self._engines[width] = self._bind(width)
        found = self._engines[width].generate(points.reshape(draws * pieces, -1))["y_mean"]
        return np.moveaxis(found.reshape(draws, pieces * width, -1)[:, :rows], 2, 0)

    def _bind(self, rows: int) -> Engine:
        if indexes_terms(self._source):
            raise ModelError("y_mean needs more of a row than its linear predictors.")
        given = self._problem.take(np.zeros(rows, int)).data(prior_only=True, predictive=True)
        given |= dict.fromkeys(TERM_SIZES, 0)
        given["span"] = np.tile([1, 0], (self._problem.constants["D"], 1))
        data = {}
        for one in declared(self._source, "data"):
            kept = tuple(slice(0 if size in TERM_SIZES else None) for size in one.sizes)
            empty = set(one.sizes) & set(TERM_SIZES)
            data[one.name] = np.asarray(given[one.name])[kept] if empty else given[one.name]
        return bind(self._source, data, "embedded", outputs_first=True)
