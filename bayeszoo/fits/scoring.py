"""How well a fit predicts: LOO, WAIC and the information criteria."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeszoo.display import Result, Section
from bayeszoo.errors import BayesZooError, ModelError, require_choice
from bayeszoo.fits.narration import scored_unit
from bayeszoo.inference.draws import draw_posterior
from bayeszoo.inference.sampling import Settings
from bayeszoo.numerics.criteria import Pointwise, pareto_limit, score_pointwise, total_and_error
from bayeszoo.numerics.logs import log_mean_exp
from bayeszoo.problems.problem import Problem
from bayeszoo.support.arrays import Array, Floats
from bayeszoo.support.executors import run_all
from bayeszoo.support.progress import counter
from bayeszoo.support.threads import on_threads

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

DEVIANCES = ("maximum", "mean", "median", "posterior_mean")
_CHUNK_VALUES = 2_000_000
MOST_REFITS = 200
# Past this many values, the draws are thinned. The total log likelihood has a variance near half
# the number of parameters, so 50 draws for each keep elpd's Monte Carlo error near 0.1.
_MOST_UNTHINNED = 20_000_000
_LEAST_DRAWS, _DRAWS_A_PARAMETER = 1000, 50
_DRAWS_AN_EFFECT = 2  # Group effects are too many for that. This keeps the error below 0.5.
_RESCORED_K = 0.3  # a row with a longer tail than this is scored again, on every draw
_WAIC_VARIANCE_LIMIT = 0.4  # Vehtari, Gelman and Gabry (2017)


@dataclass(frozen=True, repr=False)
class Accuracy(Result):
    """The expected log predictive density of new observations. Higher is better.

    Attributes
    ----------
    method
        "loo", "waic", or a name such as "10-fold".
    elpd, se
        The total over the observations, and its standard error.
    p
        The effective number of parameters.
    reliable, notes
        Whether the estimate can be trusted, and what to do if not.
    pointwise, pareto_k
        For one observation of each row that was used, its elpd and the tail of its weights.
        Where groups were left out, those of each group.
    unit
        What is predicted, one at a time.
    groups
        The groups that were left out, in the order of `pointwise`.
    """

    method: str
    elpd: float
    se: float
    p: float
    reliable: bool
    pointwise: Floats
    pareto_k: Floats | None = None
    notes: tuple[str, ...] = ()
    unit: str = "observation"
    groups: tuple[str, ...] | None = None

    def sections(self) -> list[Section]:
        status = self.method if self.unit == "observation" else f"{self.method} by {self.unit}"
        status += "" if self.reliable else ", unreliable"
        headline = f"elpd {self.elpd:.2f} +/- {self.se:.2f}, p {self.p:.2f} ({status})"
        return [Section(text=[headline, *self.notes])]


@dataclass(frozen=True)
class Scores:
    """One pass over the pointwise log likelihood."""

    pointwise: Pointwise  # by distinct row
    total: Floats  # the whole log likelihood at one draw in every `step`
    step: int = 1


def score(fit: "Fit", leave_out: bool, workers: int | None = None, executor: Any = None) -> Scores:
    """Score every distinct row: on this process's threads, unless told where."""
    problem, points, effective = fit.problem, fit.posterior.points, effective_draws(fit)
    if problem.bare:
        matrix = np.ascontiguousarray(program_log_lik(fit).T)
        pointwise = score_pointwise(matrix, leave_out, min(1, effective / len(points)))
        return Scores(pointwise, matrix.sum(axis=0))
    require_data(problem)
    problem = replace(problem, frame=None, observations=None)

    def scored(rows: Problem, at: Floats) -> Scores:
        parts, shared = list(chunks(rows, len(at))), (at, leave_out, min(1, effective / len(at)))
        if workers is None and executor is None:
            found = _score_here(parts, shared)
        else:
            where: dict[str, Any] = {"workers": workers, "executor": executor, "label": "Scoring"}
            found = [one.result() for one in run_all(_score_part, parts, shared=shared, **where)]
        columns = zip(*(part.pointwise for part in found), strict=True)
        total = np.sum([part.total for part in found], axis=0)
        return Scores(Pointwise(*map(np.concatenate, columns)), total)

    effects = problem.constants.get("U", 0)
    wanted = _DRAWS_A_PARAMETER * (points.shape[1] - effects) + _DRAWS_AN_EFFECT * effects
    step = len(points) // max(_LEAST_DRAWS, wanted)
    if step < 2 or problem.size * len(points) <= _MOST_UNTHINNED:
        return scored(problem, points)
    found = scored(problem, points[::step])
    if len(again := np.flatnonzero(found.pointwise.pareto_k > _RESCORED_K)):
        better = scored(problem.take(again), points).pointwise
        for column, values in zip(found.pointwise, better, strict=True):
            column[again] = values
    return replace(found, step=step)


def effective_draws(fit: "Fit") -> float:
    count, diagnostics = len(fit.posterior.points), fit.posterior.diagnostics
    return max(diagnostics.ess_bulk, count / 20) if diagnostics else count


def require_data(problem: Problem) -> None:
    if not problem.bare and not problem.rows["weight"].any():
        raise BayesZooError("Draws from the prior have seen no data to score. Use the fit itself.")


def without(problem: Problem, counts: Array) -> Problem:
    """The problem less so many observations of each distinct row, under the same priors."""
    return replace(problem, rows=problem.rows | {"weight": problem.rows["weight"] - counts})


def _score_here(parts: list[Problem], shared: tuple[Floats, bool, float]) -> list[Scores]:
    with counter("Scoring", len(parts)) as advance:

        def counted(part: Problem) -> Scores:
            found = _score_part(part, shared)
            advance(1)
            return found

        # The first part compiles the program for the rest.
        return [counted(parts[0]), *on_threads(counted, parts[1:])]


def chunks(problem: Problem, draws: int) -> Iterator[Problem]:
    """The problem in pieces whose draws-by-rows matrices stay small."""
    size = max(1, _CHUNK_VALUES // draws // max(1, len(problem.categories)))
    return (problem.take(slice(first, first + size)) for first in range(0, problem.size, size))


def log_lik_at(problem: Problem, points: Floats) -> Floats:
    """The log likelihood of one observation of each distinct row, shaped (points, rows)."""
    flags = {"prior_only": True, "pointwise": True} if not problem.bare else {}
    found = problem.bind(**flags).generate(points)
    return require_log_lik(problem, found).reshape(len(points), -1)


def program_log_lik(fit: "Fit") -> Floats:
    matrix = require_log_lik(fit.problem, fit.posterior.values)
    return matrix.reshape(len(matrix), -1)


def require_log_lik(problem: Problem, values: dict[str, Floats]) -> Floats:
    if "log_lik" not in values:
        raise ModelError(
            f"{problem.model.name}.stan has no log_lik, which LOO and WAIC need. Add a vector of "
            "that name to its generated quantities, with each observation's log likelihood."
        )
    return values["log_lik"]


def _score_part(problem: Problem, shared: tuple[Floats, bool, float]) -> Scores:
    points, leave_out, r_eff = shared
    matrix = np.ascontiguousarray(log_lik_at(problem, points).T)
    total = np.einsum("r,rd", problem.rows["weight"], matrix)  # BLAS would round by its threads
    return Scores(score_pointwise(matrix, leave_out, r_eff), total)


def loo(fit: "Fit", refit: bool | None, executing: dict[str, Any]) -> Accuracy:
    found = fit.scores(leave_out=True, **executing).pointwise
    elpd, shapes = found.elpd_loo.copy(), found.pareto_k.copy()
    limit = pareto_limit(len(fit.posterior.points))
    unsafe, notes = np.flatnonzero(shapes > limit), []
    if refit and len(unsafe):
        if fit.problem.bare or len(unsafe) > MOST_REFITS:
            raise BayesZooError(
                f"Refitting needs a declared model and at most {MOST_REFITS} unsafe rows; "
                f"this one has {len(unsafe):,}. Compare by the marginal likelihood instead."
            )
        shared = (fit.problem, fit.settings)
        refits = run_all(_left_out, unsafe, shared=shared, label="Refitting", **executing)
        elpd[unsafe], shapes[unsafe] = [one.result() for one in refits], 0.0
        notes.append(f"{len(unsafe)} rows were scored by refitting without them.")
    elif len(unsafe):
        remedy = " loo(refit=True) scores them exactly." if not fit.problem.bare else ""
        notes.append(f"{len(unsafe)} rows have Pareto k above {limit:.2f}.{remedy}")
    return _accuracy(fit, "loo", elpd, found.lppd, bool((shapes <= limit).all()), notes, shapes)


def _left_out(row: int, shared: tuple[Problem, Settings]) -> float:
    """The log predictive density of one observation of `row`, under a fit to all the others."""
    problem, settings = shared
    rest = draw_posterior(without(problem, 1.0 * (np.arange(problem.size) == row)), settings)
    return float(log_mean_exp(log_lik_at(problem.take(slice(row, row + 1)), rest.points)[:, 0]))


def waic(fit: "Fit") -> Accuracy:
    found = fit.scores().pointwise
    unsafe = int((found.variance > _WAIC_VARIANCE_LIMIT).sum())
    notes = [f"The log likelihood of {unsafe} rows varies too much for WAIC. Prefer LOO."]
    return _accuracy(
        fit, "waic", found.lppd - found.variance, found.lppd, not unsafe, notes * bool(unsafe)
    )


def _accuracy(
    fit: "Fit",
    method: str,
    elpd: Floats,
    lppd: Floats,
    reliable: bool,
    notes: list[str],
    shapes: Floats | None = None,
) -> Accuracy:
    weight, row_of = _weights(fit.problem, len(elpd))
    total, error = total_and_error(elpd, weight)
    if fit.posterior.diagnostics and not fit.posterior.diagnostics.mixed:
        reliable, notes = False, [*notes, "The chains have not converged."]
    by_row = None if shapes is None else shapes[row_of]
    penalty = float(weight @ (lppd - elpd))
    unit = scored_unit(fit.problem)
    return Accuracy(
        method, total, error, penalty, reliable, elpd[row_of], by_row, tuple(notes), unit
    )


def _weights(problem: Problem, size: int) -> tuple[Floats, Any]:
    if not problem.bare and problem.observations:
        return problem.rows["weight"], problem.observations.row_of
    return np.ones(size), slice(None)


def criteria(fit: "Fit", at: str, loo: bool = True) -> pd.Series:
    """AIC and BIC are blank for hierarchical models and bare programs, which have no clear size."""
    require_choice("deviance", at, DEVIANCES)
    looic, scores = -2 * fit.loo().elpd if loo else math.nan, fit.scores()
    weight, _ = _weights(fit.problem, len(scores.pointwise.lppd))
    deviances = {
        "mean": -2 * scores.total.mean(),
        "median": -2 * np.median(scores.total),
        "posterior_mean": -2 * log_lik_at_mean(fit, fit.problem) @ weight,
    }
    count, deviance = (
        math.nan if fit.problem.parameter_count is None else fit.problem.parameter_count,
        float(deviances.get(at, math.nan)),
    )
    if not math.isnan(count) and at == "maximum":
        best = fit.maximum_likelihood()
        count, deviance = best.parameter_count, -2 * best.log_likelihood
    return pd.Series(
        {
            "aic": deviance + 2 * count,
            "bic": deviance + count * math.log(weight.sum()),
            "dic": 2 * deviances["mean"] - deviances["posterior_mean"],
            "waic": -2 * fit.waic().elpd,
            "looic": looic,
        }
    )


def log_lik_at_mean(fit: "Fit", problem: Problem) -> Floats:
    """The mean is taken on Stan's unconstrained scale, where it is always a valid parameter."""
    mean = fit.posterior.points.mean(axis=0, keepdims=True)
    parts = chunks(problem, 50) if not problem.bare else [problem]
    return np.concatenate([log_lik_at(part, mean)[0] for part in parts])
