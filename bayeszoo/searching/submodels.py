"""Submodels as subspaces of the largest model.

Under the default g-prior, the slopes of theta are standard normal in whitened coordinates. A
submodel's own g-prior is the standard normal on the subspace that its centred columns span there,
so one program bound to one data set serves every model.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayeszoo.engines.protocol import Variables
from bayeszoo.fits.fit import Fit
from bayeszoo.fits.fitting import fit_problem, prepare
from bayeszoo.inference.sampling.settings import Settings
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.problems.problem import Problem, Request
from bayeszoo.problems.regression.coefficients import aliased_columns
from bayeszoo.problems.regression.preparing import coding_of
from bayeszoo.searching.space import Space
from bayeszoo.support.arrays import Array, Floats

_ROUNDING = 1e-11  # of a column's mean: any less spread is an error of least squares


@dataclass(frozen=True)
class Submodels:
    """What every task of a search needs. A subclass says how evidence and draws are found."""

    space: Space
    frame: pd.DataFrame  # the rows that every model uses
    request: Request  # as the user made it
    problem: Problem  # the largest model, under the default priors
    plain: Problem  # the same with every aliased column kept, and theta equal to the coefficients
    seed: int

    method: ClassVar[str]  # of `screen`
    batch: ClassVar[int]  # models in one task of the screen
    usually_enumerated: ClassVar[int]
    most_enumerated: ClassVar[int]
    most_visited: ClassVar[int]  # a stochastic search starts no further round after this many

    def screen(self, models: Sequence[int]) -> Floats:
        """Each model's log evidence by the quickest method, or NaN where that fails."""
        raise NotImplementedError

    def refine(self, model: int, target_error: float) -> Evidence:
        """One model's evidence, with its error."""
        raise NotImplementedError

    def draw(self, model: int, count: int) -> Variables:
        """Draws from one model's posterior, as parameters of `plain`."""
        raise NotImplementedError

    def fit(self, model: int) -> Fit:
        """The ordinary fit of one model."""
        formula, request = self.space.formula(model), self.request
        problem = prepare(
            self.problem.model, self.frame, formula, engine=request.engine, **request.options
        )
        return fit_problem(problem, Settings(self.seed))

    def rng(self, model: int, purpose: int) -> np.random.Generator:
        """Random numbers that depend on neither the worker nor the order of the work."""
        return np.random.default_rng([self.seed, purpose, model])

    @property
    def labels(self) -> list[str]:
        return list(coding_of(self.plain).main.coefficients)

    @property
    def terms(self) -> list[str]:
        """The term of each column."""
        return coding_of(self.plain).main.terms

    @cached_property
    def coordinates(self) -> Floats:
        """Each column of the design as a value of theta: its mean, and then its centred part."""
        rows, kept = self.problem.rows, coding_of(self.problem).main.coefficients
        inverse: Floats = np.linalg.inv(self.problem.constants["basis"])
        if kept == self.labels:
            return inverse
        weight = np.sqrt(rows["weight"] * rows.get("trials", 1))[:, None]
        whitened = rows["X"] @ self.problem.constants["basis"]
        found: Floats = np.linalg.lstsq(weight * whitened, weight * self.plain.rows["X"])[0]
        found[1:, np.linalg.norm(found[1:], axis=0) <= _ROUNDING * np.abs(found[0])] = 0
        found[:, [self.labels.index(name) for name in kept]] = inverse
        return found

    @cached_property
    def _owners(self) -> Array:
        return np.array([self.space.names.index(t) for t in self.terms[1:]])

    def columns(self, models: Sequence[int]) -> Array:
        """Whether each model (row) has each column of the design, less those it would drop."""
        chosen = np.ones((len(models), len(self.labels)), dtype=bool)
        chosen[:, 1:] = self.space.membership(models)[:, self._owners]
        if len(self.coordinates) < len(self.labels):
            for row in chosen:
                own = self.coordinates[:, row]
                row[np.flatnonzero(row)[aliased_columns(own[1:], own[0], True)]] = False
        return chosen

    def subspace(self, model: int) -> "Subspace":
        chosen = self.columns([model])[0]
        # The intercept's column is the first axis, which the factorisation keeps up to its sign.
        axes, triangle = np.linalg.qr(self.coordinates[:, chosen])
        signs = np.sign(np.diag(triangle))
        return Subspace(axes * signs, triangle * signs[:, None], chosen)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "engine"}


@dataclass(frozen=True)
class Subspace:
    """A point phi of a submodel is theta = axes @ phi in the largest model."""

    axes: Floats
    triangle: Floats
    chosen: Array

    @property
    def basis(self) -> Floats:
        """From phi to every coefficient, with exact zeros for those that the model lacks."""
        basis = np.zeros((len(self.chosen), len(self.triangle)))
        basis[self.chosen] = np.linalg.inv(self.triangle)
        return basis


def plain_problem(problem: Problem, frame: pd.DataFrame, request: Request) -> Problem:
    """Stated priors keep every column as written. These ones are never evaluated."""
    stated = dict.fromkeys(("Intercept", "beta"), "normal(0, 1)")
    plain = prepare(
        problem.model,
        frame,
        request.formula,
        priors=stated,
        engine=request.engine,
        **request.options,
    )
    return replace(plain, cautions=[])
