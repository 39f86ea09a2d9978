"""What every way of scoring a formula's submodels shares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayeszoo.engines.protocol import Engine, Variables
from bayeszoo.fits.fit import Fit
from bayeszoo.fits.fitting import fit_problem, prepare
from bayeszoo.inference.sampling.settings import Settings
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.problems.problem import Problem, Request
from bayeszoo.problems.regression.coefficient_names import Coefficient, coefficients_of
from bayeszoo.problems.regression.predictors import BY_CUTPOINT, MAIN
from bayeszoo.problems.shapes import inputs_for
from bayeszoo.searching.embedding import embedded
from bayeszoo.searching.space import Space
from bayeszoo.support.arrays import Array, Floats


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
        fit = self.quiet_fit(model)
        points = fit.posterior.points
        chosen = resample(np.ones(len(points)), count, self.rng(model, 2))
        return embedded(fit, chosen, self.plain, self.plain_engine)

    def fit(self, model: int) -> Fit:
        """The ordinary fit of one model."""
        return fit_problem(self._problem_of(model), Settings(self.seed))

    def quiet_fit(self, model: int) -> Fit:
        """The same, without the cautions that the largest model has already given."""
        return fit_problem(replace(self._problem_of(model), cautions=[]), Settings(self.seed))

    def rng(self, model: int, purpose: int) -> np.random.Generator:
        """Random numbers that depend on neither the worker nor the order of the work."""
        return np.random.default_rng([self.seed, purpose, model])

    @cached_property
    def coefficients(self) -> list[Coefficient]:
        """The elements of beta in `plain`."""
        return coefficients_of(self.plain)

    @cached_property
    def owners(self) -> Array:
        """The term that brings each coefficient in, or -1 for an intercept."""
        terms = {(one.predictor, one.text): at for at, one in enumerate(self.space.choices)}
        names = (
            MAIN if one.predictor == BY_CUTPOINT else one.predictor for one in self.coefficients
        )
        pairs = zip(names, (one.term for one in self.coefficients), strict=True)
        return np.array([terms.get(pair, -1) for pair in pairs], dtype=int)

    def _problem_of(self, model: int) -> Problem:
        options = {**self.request.options, **self.space.options(model)}
        formula, engine = self.space.formula(model), self.request.engine
        return prepare(self.problem.model, self.frame, formula, engine=engine, **options)

    @cached_property
    def plain_engine(self) -> Engine:
        return self.plain.prior()

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.endswith("engine")}


def plain_problem(problem: Problem, frame: pd.DataFrame, request: Request, space: Space) -> Problem:
    """Stated priors keep every column as written. These ones are never evaluated."""
    prefixes = [f"{name}: " if name else "" for name in space.formulas]
    stated = {prefix + key: "normal(0, 1)" for prefix in prefixes for key in ("Intercept", "beta")}
    plain = inputs_for(problem.model).prepare(problem.model, frame, replace(request, priors=stated))
    return replace(plain, cautions=[], unused_priors={})


def resample(weights: Floats, count: int, rng: np.random.Generator) -> Array:
    """Systematic resampling: each position appears within one of its expected number of times."""
    edges = np.cumsum(weights)
    marks: Floats = (rng.random() + np.arange(count)) / count * edges[-1]
    return np.searchsorted(edges, marks)
