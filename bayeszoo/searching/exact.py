"""Linear submodels, in closed form."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import special

from bayeszoo.engines.protocol import Variables
from bayeszoo.errors import DataError
from bayeszoo.inference.conjugate import linear
from bayeszoo.inference.conjugate.semiconjugate import EXACT_FIT, EXACT_FIT_MESSAGE
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.priors.book import decode
from bayeszoo.problems.problem import Problem, with_same_squares
from bayeszoo.searching.subspaces import NestedSubmodels
from bayeszoo.support.arrays import Array, Floats

_BLOCK_VALUES = 2**21


class ExactSubmodels(NestedSubmodels):
    method = "exact"
    batch = 4096
    usually_enumerated = 2**17
    most_enumerated = 2**20
    most_visited = 150_000

    def screen(self, models: Sequence[int]) -> Floats:
        chosen = self.columns(models)
        widths, residual = chosen.sum(axis=1), np.empty(len(models))
        with_outcome = np.ones((len(models), chosen.shape[1] + 1), dtype=bool)
        with_outcome[:, :-1] = chosen
        step = max(1, _BLOCK_VALUES // self._vectors.size)
        for width in set(widths.tolist()):
            alike = np.flatnonzero(widths == width)
            for start in range(0, len(alike), step):
                block = alike[start : start + step]
                stack = self._vectors[with_outcome[block].nonzero()[1].reshape(len(block), -1)]
                # The raw factor holds the triangle's diagonal, at half the cost.
                residual[block] = np.linalg.qr(stack.mT, mode="raw")[0][:, width, width]
        return self._log_evidence(widths, residual**2)

    def _log_evidence(self, widths: Array, residual: Floats) -> Floats:
        """Whitening makes a model's evidence a function of its size and residual sum of squares."""
        count, constants = float(self.problem.rows["weight"].sum()), self.problem.constants
        (prior,) = decode(constants["sigma_prior"])
        total = self._vectors[-1] @ self._vectors[-1]
        explained = np.maximum(total - residual, 0)
        if constants["conjugate"]:
            variance = linear.inverse_gamma_form(prior)
            assert variance is not None
            rate = variance[1] + (residual + explained / (1 + count)) / 2
            volume: Floats = -widths / 2 * math.log1p(count)
            return linear.log_evidence(variance, count, variance[0] + count / 2, rate) + volume
        df = count - widths
        if (residual[df > 0] <= EXACT_FIT * total).any():
            raise DataError(EXACT_FIT_MESSAGE)
        # The nodes of log sigma spread out into the tails, which are long with few rows to spare.
        nodes, step = np.linspace(-3.6, 3.6, 49 if df.min() >= 20 else 401, retstep=True)
        reach = np.sqrt(1 / np.maximum(df, 1))[:, None]
        centre = np.log(np.where(df > 0, residual, total) / np.maximum(df, 1)) / 2
        log_sigma = centre[:, None] + reach * 1.5 * np.sinh(nodes)
        variance_at, gains = np.exp(2 * log_sigma), self._gains
        spread = variance_at + gains[-1] ** 2
        heights = (
            -(
                residual[:, None] / variance_at
                + explained[:, None] / spread
                + (widths[:, None] - 1) * np.log(spread)
                + np.log(variance_at + gains[0] ** 2)
            )
            / 2
        )
        heights += prior.log_density_of_log(log_sigma) - df[:, None] * log_sigma
        heights += np.log(reach * 1.5 * step * np.cosh(nodes)) - count / 2 * math.log(2 * math.pi)
        return np.asarray(special.logsumexp(heights, axis=1))

    def refine(self, model: int, target_error: float) -> Evidence:
        return Evidence(float(self.screen([model])[0]), 0.0, self.method)

    def draw(self, model: int, count: int) -> Variables:
        basis, constants = self.subspace(model).basis, self.problem.constants
        own = {name: constants[name][: basis.shape[1]] for name in ("theta_prior", "tied")}
        solved = linear.solve(replace(self._compact, constants=constants | own | {"basis": basis}))
        assert solved is not None
        drawn = solved.draw(count, self.rng(model, 2))
        return {"sigma": drawn["sigma"], "theta": drawn["theta"] @ basis.T}

    @cached_property
    def _root(self) -> Floats:
        """The triangle of the predictors of theta and, in the last column, the centred outcome."""
        rows, constants = with_same_squares(self.problem.rows), self.problem.constants
        design = rows["X"] @ constants["basis"]
        observed = np.column_stack([design, rows["y"] - design @ constants["theta_prior"][:, 1]])
        padded = np.vstack([np.sqrt(rows["weight"])[:, None] * observed, 0 * observed[:1]])
        return np.asarray(np.linalg.qr(padded, mode="r"))

    @cached_property
    def _gains(self) -> Floats:
        """The size of each column of theta's predictors, times its prior's sd."""
        return np.asarray(
            np.abs(np.diag(self._root)[:-1]) * self.problem.constants["theta_prior"][:, 2]
        )

    @cached_property
    def _vectors(self) -> Floats:
        """A row for each column of the design and then the outcome, with their inner products."""
        return np.vstack([(self._root[:, :-1] @ self.coordinates).T, self._root[:, -1]])

    @cached_property
    def _compact(self) -> Problem:
        return replace(self.plain, rows=with_same_squares(self.plain.rows))
