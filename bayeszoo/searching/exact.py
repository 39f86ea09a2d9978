"""Linear submodels, in closed form."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayeszoo.engines.protocol import Variables
from bayeszoo.inference.conjugate import linear
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.priors.book import decode
from bayeszoo.problems.problem import Problem
from bayeszoo.searching.submodels import Submodels
from bayeszoo.support.arrays import Floats

_BLOCK_VALUES = 2**21


class ExactSubmodels(Submodels):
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
        variance, count = self._variance, self._count
        rate = variance[1] + residual**2 / 2
        # Whitening leaves every axis of theta with the prior's precision plus one for each person.
        log_volume: Floats = -widths / 2 * math.log1p(count)
        return linear.log_evidence(variance, count, variance[0] + count / 2, rate) + log_volume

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
    def _count(self) -> float:
        return float(self.problem.rows["weight"].sum())

    @cached_property
    def _variance(self) -> tuple[float, float]:
        variance = linear.inverse_gamma_form(decode(self.problem.constants["sigma_prior"])[0])
        assert variance is not None
        return variance

    @cached_property
    def _vectors(self) -> Floats:
        """A row for each column of the design and then the outcome, with their inner products."""
        root = linear.posterior_root(self.problem)
        return np.vstack([(root[:, :-1] @ self.coordinates).T, root[:, -1]])

    @cached_property
    def _compact(self) -> Problem:
        """A few rows with the same sufficient statistics as all of them."""
        rows = self.plain.rows
        observed = np.column_stack([rows["X"], rows["y"] - rows["offsets"]])
        root = np.linalg.qr(np.sqrt(rows["weight"])[:, None] * observed, mode="r")
        weight = np.full(len(root), self._count / len(root))
        root /= np.sqrt(weight)[:, None]
        few = {"X": root[:, :-1], "y": root[:, -1], "offsets": 0 * weight, "weight": weight}
        return replace(self.plain, rows=few)
