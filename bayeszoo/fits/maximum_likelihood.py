"""Maximum likelihood, from the same Stan program with the prior taken away."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayeszoo.display import Result, Section
from bayeszoo.engines.protocol import Engine
from bayeszoo.errors import ModelError, listing
from bayeszoo.inference.draws import outputs_at
from bayeszoo.numerics.curvature import Mode, find_mode
from bayeszoo.problems.coding import RegressionCoding
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.shapes import data_of, inputs_for
from bayeszoo.support.arrays import Floats

# This much of the prior stays, so that there is a peak even where the likelihood has none.
_TRACE_OF_PRIOR = 1e-8
_UNBOUNDED = 300.0  # a standard error this many times the one under the whole prior
MOST_PARAMETERS = 1000


@dataclass(frozen=True, repr=False)
class MaximumLikelihood(Result):
    table: pd.DataFrame = field()  # type: ignore[assignment]  # estimate, se, z and p
    log_likelihood: float
    parameter_count: int
    problem: Problem
    point: Floats

    @cached_property
    def deviance(self) -> float:
        """Against the saturated model for counts and successes; otherwise -2 log likelihood."""
        saturates = self.problem.model.declaration.get("response") in ("binary", "count")
        saturates &= np.ndim(self.problem.rows.get("offsets", 0)) == 1
        saturates &= self.problem.members is None
        best = _saturated(self.problem, self.point) if saturates else 0.0
        return 2 * (best - self.log_likelihood)

    @property
    def df_residual(self) -> int:
        """As in R, a regression's dispersion parameters cost no degree of freedom."""
        problem = self.problem
        is_regression = isinstance(problem.coding, RegressionCoding)
        dispersions = len(problem.model.declaration.get("priors", {})) if is_regression else 0
        return int(problem.rows["weight"].sum()) - self.parameter_count + dispersions

    def sections(self) -> list[Section]:
        text = [self.paragraph()]
        if missing := list(self.table.index[self.table["estimate"].isna()]):
            text.append(f"The likelihood has no single maximum in {listing(missing)}.")
        return [Section("Maximum likelihood", self.table, text)]

    def paragraph(self) -> str:
        return (
            f"Log likelihood {self.log_likelihood:.2f} with {self.parameter_count} parameters; "
            f"deviance {self.deviance:.2f} on {self.df_residual:,} degrees of freedom."
        )

    def to_dict(self) -> dict[str, Any]:
        names = ("table", "log_likelihood", "parameter_count", "deviance", "df_residual")
        return {name: getattr(self, name) for name in names}


def maximise(problem: Problem) -> MaximumLikelihood:
    if problem.parameter_count is None or problem.parameter_count > MOST_PARAMETERS:
        raise ModelError(
            f"Maximum likelihood needs a declared model with no group terms and at most "
            f"{MOST_PARAMETERS:,} parameters. Use LOO or the marginal likelihood to compare others."
        )
    # A shape of data may offer `identified`, to pin down what only its prior could.
    problem = getattr(inputs_for(problem.model), "identified", _under_default_priors)(problem)
    joint, prior = problem.posterior(), problem.prior()
    if not joint.dim:
        table, nowhere = pd.DataFrame(columns=["estimate", "se", "z", "p"]), np.empty((1, 0))
        return MaximumLikelihood(
            table, float(joint.log_density(nowhere)[0]), 0, problem, nowhere[0]
        )

    def nearly_likelihood(points: Floats) -> tuple[Floats, Floats]:
        (values, slopes), (prior_values, prior_slopes) = (
            joint.gradient(points),
            prior.gradient(points),
        )
        share = 1 - _TRACE_OF_PRIOR
        finite = np.isfinite(values)
        return values - share * np.where(finite, prior_values, 0), slopes - share * prior_slopes

    mode = _mode(problem, joint)
    peak = find_mode(nearly_likelihood, mode.point, mode.factor)
    estimate, error = _delta_method(problem, prior, peak.point, peak.factor)
    unbounded = error > _UNBOUNDED * _delta_method(problem, prior, mode.point, mode.factor)[1]
    estimate[unbounded] = error[unbounded] = np.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        z = estimate / error
    tested = [output.variable == "beta" for output in problem.outputs for _ in output.labels]
    z = np.where(tested, z, np.nan)
    labels = [name for output in problem.outputs for name in output.labels]
    columns = {"estimate": estimate, "se": error, "z": z, "p": 2 * special.ndtr(-np.abs(z))}
    at = peak.point[None]
    value = float(joint.log_density(at)[0] - prior.log_density(at)[0])
    count = problem.parameter_count or 0
    return MaximumLikelihood(pd.DataFrame(columns, labels), value, count, problem, peak.point)


def posterior_mode(problem: Problem, joint: Engine) -> pd.DataFrame:
    """The normal approximation on Stan's unconstrained scale, carried over by the delta method."""
    if joint.dim > MOST_PARAMETERS:
        raise ModelError(f"The mode needs at most {MOST_PARAMETERS:,} parameters. Use summary().")
    peak = _mode(problem, joint)
    if not peak.converged:
        raise ModelError("The search for the posterior mode failed. Use summary().")
    mode, sd = _delta_method(problem, joint, peak.point, peak.factor)
    labels = [name for output in problem.outputs for name in output.labels]
    return pd.DataFrame({"mode": mode, "sd": sd}, labels)


def _mode(problem: Problem, joint: Engine) -> Mode:
    start = problem.start_for(joint)
    return find_mode(joint.gradient, start)


def _under_default_priors(problem: Problem) -> Problem:
    """Stated priors may bound a parameter or keep an aliased one. Constants belong to the model."""
    stated = problem.request.priors
    fixed = {key: text for key, text in stated.items() if text.strip().startswith("constant")}
    if fixed == stated or problem.frame is None:
        return problem
    request = replace(problem.request, priors=fixed)
    return inputs_for(problem.model).prepare(problem.model, data_of(problem), request)


def _delta_method(
    problem: Problem, engine: Any, point: Floats, factor: Floats
) -> tuple[Floats, Floats]:
    step = 1e-6
    points = np.vstack([point, point + step * factor.T, point - step * factor.T])
    found = outputs_at(problem, engine, points)
    flat = np.hstack([values.reshape(len(points), -1) for values in found.values()])
    above, below = np.split(flat[1:], 2)
    return flat[0], np.linalg.norm(above - below, axis=0) / (2 * step)


def _saturated(problem: Problem, point: Floats) -> float:
    """The log likelihood when each row has a linear predictor of its own, by Newton's method."""
    previous = -math.inf
    for _ in range(60):
        value, score, curvature = _row_derivatives(problem, point, 1e-3)
        if abs(value.sum() - previous) < 1e-9 * problem.size:
            break
        previous = value.sum()
        step = np.clip(score / np.maximum(curvature, np.abs(score) / 2 + 1e-300), -2, 2)
        problem = replace(problem, rows=problem.rows | {"offsets": problem.rows["offsets"] + step})
    return float(value.sum())


def _row_derivatives(problem: Problem, point: Floats, step: float) -> tuple[Floats, Floats, Floats]:
    """Each row's log likelihood, and its slope and curvature in the linear predictor."""
    size = problem.size
    shifted = problem.take(np.tile(np.arange(size), 3))
    shifted.rows["offsets"] = shifted.rows["offsets"] + np.repeat([-step, 0, step], size)
    found = shifted.bind(prior_only=True, pointwise=True).generate(point[None])
    below, at, above = found["log_lik"].reshape(3, size) * problem.rows["weight"]
    return at, (above - below) / (2 * step), np.maximum(2 * at - above - below, 0) / step**2
