"""How well a fit predicts: LOO, WAIC and the information criteria."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeszoo.errors import BayesZooError, ModelError, require_choice
from bayeszoo.inference.draws import draw_posterior
from bayeszoo.inference.sampling import Settings
from bayeszoo.numerics.criteria import Pointwise, pareto_limit, score_pointwise, total_and_error
from bayeszoo.numerics.logs import log_mean_exp
from bayeszoo.problems.problem import Problem
from bayeszoo.support.arrays import Floats
from bayeszoo.support.executors import run_all

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

DEVIANCES = ("maximum", "mean", "median", "posterior_mean")
_CHUNK_VALUES = 2_000_000
MOST_REFITS = 200
_WAIC_VARIANCE_LIMIT = 0.4  # Vehtari, Gelman and Gabry (2017)


@dataclass(frozen=True, repr=False)
class Accuracy:
    """The expected log predictive density of new observations. Higher is better."""

    method: str
    elpd: float
    se: float
    p: float  # the effective number of parameters
    reliable: bool
    pointwise: Floats  # for one observation of each row that was used
    pareto_k: Floats | None = None
    notes: tuple[str, ...] = field(default=())

    def __repr__(self) -> str:
        status = "" if self.reliable else ", unreliable"
        headline = f"elpd {self.elpd:.2f} +/- {self.se:.2f}, p {self.p:.2f} ({self.method}{status})"
        return "\n".join([headline, *self.notes])


@dataclass(frozen=True)
class Scores:
    """One pass over the pointwise log likelihood."""

    pointwise: Pointwise  # by distinct row
    total: Floats  # the whole log likelihood at each draw


def score(fit: "Fit", leave_out: bool) -> Scores:
    problem, points = fit.problem, fit.posterior.points
    if problem.rows and not problem.rows["weight"].any():
        raise BayesZooError("Draws from the prior have seen no data to score. Use the fit itself.")
    r_eff = (
        min(1.0, fit.posterior.diagnostics.ess_bulk / len(points))
        if fit.posterior.diagnostics
        else 1.0
    )
    r_eff = max(r_eff, 0.05)
    if not problem.rows:
        matrix = program_log_lik(fit)
        return Scores(
            score_pointwise(np.ascontiguousarray(matrix.T), leave_out, r_eff), matrix.sum(axis=1)
        )
    parts = [replace(part, frame=None, observations=None) for part in chunks(problem, len(points))]
    shared = (points, leave_out, r_eff)
    found = [one.result() for one in run_all(_score_part, parts, shared=shared, label="Scoring")]
    columns = zip(*(part.pointwise for part in found), strict=True)
    return Scores(
        Pointwise(*map(np.concatenate, columns)), np.sum([p.total for p in found], axis=0)
    )


def chunks(problem: Problem, draws: int) -> Iterator[Problem]:
    """The problem in pieces whose draws-by-rows matrices stay small."""
    size = max(1, _CHUNK_VALUES // draws // max(1, len(problem.categories)))
    return (problem.take(slice(first, first + size)) for first in range(0, problem.size, size))


def log_lik_at(problem: Problem, points: Floats) -> Floats:
    """The log likelihood of one observation of each distinct row, shaped (points, rows)."""
    flags = {"prior_only": True, "pointwise": True} if problem.rows else {}
    found = problem.bind(**flags).generate(points)
    return _require_log_lik(problem, found).reshape(len(points), -1)


def program_log_lik(fit: "Fit") -> Floats:
    matrix = _require_log_lik(fit.problem, fit.posterior.values)
    return matrix.reshape(len(matrix), -1)


def _require_log_lik(problem: Problem, values: dict[str, Floats]) -> Floats:
    if "log_lik" not in values:
        raise ModelError(
            f"{problem.model.name}.stan has no log_lik, which LOO and WAIC need. Add a vector of "
            "that name to its generated quantities, with each observation's log likelihood."
        )
    return values["log_lik"]


def _score_part(problem: Problem, shared: tuple[Floats, bool, float]) -> Scores:
    points, leave_out, r_eff = shared
    matrix = np.ascontiguousarray(log_lik_at(problem, points).T)
    return Scores(score_pointwise(matrix, leave_out, r_eff), problem.rows["weight"] @ matrix)


def loo(fit: "Fit", refit: bool, **executing: Any) -> Accuracy:
    found = fit.scores(leave_out=True).pointwise
    elpd, shapes = found.elpd_loo.copy(), found.pareto_k.copy()
    limit = pareto_limit(len(fit.posterior.points))
    unsafe, notes = np.flatnonzero(shapes > limit), []
    if refit and len(unsafe):
        if not fit.problem.rows or len(unsafe) > MOST_REFITS:
            raise BayesZooError(
                f"Refitting needs a declared model and at most {MOST_REFITS} unsafe rows; "
                f"this one has {len(unsafe):,}. Compare by the marginal likelihood instead."
            )
        shared = (fit.problem, fit.settings)
        refits = run_all(_left_out, unsafe, shared=shared, label="Refitting", **executing)
        elpd[unsafe], shapes[unsafe] = [one.result() for one in refits], 0.0
        notes.append(f"{len(unsafe)} rows were scored by refitting without them.")
    elif len(unsafe):
        remedy = " loo(refit=True) scores them exactly." if fit.problem.rows else ""
        notes.append(f"{len(unsafe)} rows have Pareto k above {limit:.2f}.{remedy}")
    return _accuracy(fit, "loo", elpd, found.lppd, bool((shapes <= limit).all()), notes, shapes)


def _left_out(row: int, shared: tuple[Problem, Settings]) -> float:
    """The log predictive density of one observation of `row`, under a fit to all the others."""
    problem, settings = shared
    weight = problem.rows["weight"] - (np.arange(problem.size) == row)
    rest = draw_posterior(replace(problem, rows=problem.rows | {"weight": weight}), settings)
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
    return Accuracy(method, total, error, penalty, reliable, elpd[row_of], by_row, tuple(notes))


def _weights(problem: Problem, size: int) -> tuple[Floats, Any]:
    if problem.rows and problem.observations:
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
    count, deviance = fit.problem.parameter_count or math.nan, float(deviances.get(at, math.nan))
    if fit.problem.parameter_count and at == "maximum":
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
    parts = chunks(problem, 50) if problem.rows else [problem]
    return np.concatenate([log_lik_at(part, mean)[0] for part in parts])
