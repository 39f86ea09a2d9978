"""How much the answers depend on the prior, and on single observations."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeszoo.comparison.comparability import require_priors_used
from bayeszoo.errors import BayesZooError, EvidenceError, PriorError, suggest
from bayeszoo.fits.fit import Fit
from bayeszoo.fits.fitting import fit_problem
from bayeszoo.inference.conjugate import closed_form
from bayeszoo.inference.sampling.settings import Settings
from bayeszoo.numerics.convergence import ess_mean
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.numerics.logs import log_mean_exp
from bayeszoo.numerics.pareto import smooth
from bayeszoo.priors.book import decode, encode
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.shapes import data_of, inputs_for
from bayeszoo.problems.stan_data import check_data
from bayeszoo.support.arrays import Floats
from bayeszoo.support.executors import run_all

if TYPE_CHECKING:
    from bayeszoo.comparison.comparing import Comparison

SCALES = (0.25, 0.5, 1.0, 2.0, 4.0)
_SAFE_K = 0.5
_LEAST_SHARE = 0.25  # of the draws that reweighting must leave effective
_BOUNDS = slice(4, 6)  # the columns of an encoded prior that hold its support
Priors = Sequence[Mapping[str, str]]


def of_fit(
    fit: Fit, scales: Sequence[float] | None, priors: Priors | None, **executing: Any
) -> pd.DataFrame:
    """A row for each prior: the evidence, how it was found, and the posterior means."""
    variants = variants_of(fit.problem, scales, priors, alone=True)
    for problem in variants.values():
        require_priors_used([problem])
    return _table(fit, variants, executing)


def of_comparison(
    comparison: "Comparison",
    scales: Sequence[float] | None,
    priors: Priors | None,
    **executing: Any,
) -> pd.DataFrame:
    """Bayes factors are against the model that was best in the comparison itself."""
    if comparison["log_z"].isna().all():
        raise EvidenceError("None of these models has a marginal likelihood to vary.")
    variants = {
        name: variants_of(fit.problem, scales, priors) for name, fit in comparison.fits.items()
    }
    for same_setting in zip(*(one.values() for one in variants.values()), strict=True):
        require_priors_used(same_setting)
    tables = {
        name: _table(fit, variants[name], executing)[["log_z", "mcse", "method", "reliable"]]
        for name, fit in comparison.fits.items()
    }
    best = tables[str(comparison["log_z"].idxmax())]["log_z"]
    log_z = pd.DataFrame({name: table["log_z"] for name, table in tables.items()})
    log_odds = log_z + comparison.log_prior
    odds = log_odds.sub(log_odds.max(axis=1), axis=0).apply(np.exp)
    for name, table in tables.items():
        table.insert(2, "log_bf", table["log_z"] - best)
        table.insert(3, "probability", odds[name] / odds.sum(axis=1))
    return pd.concat(tables, names=["model"]).swaplevel().loc[list(best.index)]


def influence(comparison: "Comparison", first: str | None, second: str | None) -> pd.DataFrame:
    """Since p(y) = p(y_i | the rest) p(the rest), the influence is a difference of LOO scores."""
    ranked = list(comparison["log_z"].sort_values(ascending=False).index)
    first = first or next(name for name in ranked if name != second)
    second = second or next(name for name in ranked if name != first)
    for name in (first, second):
        if name not in ranked:
            raise BayesZooError(f"The comparison has no model {name!r}. {suggest(name, ranked)}")
    fits = comparison.fits[first], comparison.fits[second]
    one, other = (fit.loo(refit=not fit.problem.bare) for fit in fits)
    assert one.pareto_k is not None and other.pareto_k is not None
    change = one.pointwise - other.pointwise
    log_bf = comparison["log_z"][first] - comparison["log_z"][second]
    columns = {"influence": change, "log_bf_without": log_bf - change}
    columns["pareto_k"] = np.maximum(one.pareto_k, other.pareto_k)
    frame = fits[0].problem.frame
    index = frame.index if frame is not None and len(frame) == len(change) else None
    table = pd.DataFrame(columns, index)
    table.columns.name = f"{first} against {second}"
    return table.sort_values("influence", key=abs, ascending=False)


def variants_of(
    problem: Problem, scales: Sequence[float] | None, priors: Priors | None, alone: bool = False
) -> dict[Any, Problem]:
    """The problem under each prior to be tried, by its scale or its description."""
    if priors is not None:
        if scales is not None or not priors or not all(isinstance(one, Mapping) for one in priors):
            raise PriorError(
                'Give either scales, or priors as a list: [{"beta": "normal(0, 1)"}, ...].'
            )
        return {_label(one): _restated(problem, one) for one in priors}
    chosen = SCALES if scales is None else np.ravel(scales).tolist()
    if not len(chosen) or not all(isinstance(x, Real) and 1e-6 <= float(x) <= 1e6 for x in chosen):
        raise PriorError("scales are multiples of the prior's spread, from 1e-6 to 1e6.")
    return {float(scale): _stretched(problem, scale, alone) for scale in chosen}


def _label(priors: Mapping[str, str]) -> str:
    return "; ".join(f"{key} ~ {text}" for key, text in priors.items()) or "as fitted"


def _restated(problem: Problem, priors: Mapping[str, Any]) -> Problem:
    """The problem with these priors over its own. A bare program's priors are its data."""
    if problem.bare:
        data = problem.constants
        for name in priors:
            if name not in data:
                raise PriorError(f"The program has no data {name!r}. {suggest(name, data)}")
        return replace(problem, constants=check_data(problem.source, {**data, **priors}))
    request = replace(problem.request, priors={**problem.request.priors, **priors})
    other = inputs_for(problem.model).prepare(problem.model, data_of(problem), request)
    unused = {key: text for key, text in other.unused_priors.items() if key in priors}
    return replace(other, unused_priors=unused, cautions=[])


def _stretched(problem: Problem, scale: float, alone: bool) -> Problem:
    """Widen every prior but a default intercept's, which the models of a comparison share.

    That one varies too where it is the only prior of a fit that is `alone`.
    """
    if problem.bare:
        raise PriorError(
            "A bare program's priors cannot be scaled from outside. Pass the scale as data, and "
            'vary it with priors=[{"prior_sd": 1}, {"prior_sd": 10}].'
        )
    encoded = {name: value for name, value in problem.constants.items() if name.endswith("_prior")}
    unscaled = problem.unscaled
    if alone and all(len(unscaled.get(name, [])) == len(rows) for name, rows in encoded.items()):
        unscaled = {}
    changed = {}
    for name, value in problem.constants.items():
        if name in encoded:
            held, rows = unscaled.get(name, []), enumerate(decode(value))
            changed[name] = encode(p if at in held else p.stretched(scale) for at, p in rows)
        elif name == "scale_constant":  # a prior's spread, where other constants are known values
            changed[name] = value * scale
        elif name.endswith("concentration"):
            changed[name] = np.asarray(value) / scale**2
    return replace(problem, constants=problem.constants | changed, cautions=[], unused_priors={})


def _table(fit: Fit, variants: dict[Any, Problem], executing: Mapping[str, Any]) -> pd.DataFrame:
    """Reweight the fit's draws for each variant, and refit where that is unsafe."""
    rows = {key: _reweighted(fit, problem) for key, problem in variants.items()}
    unsafe = [key for key, row in rows.items() if "log_z" not in row]
    problems = [variants[key] for key in unsafe]
    refits = run_all(_refitted, problems, shared=fit.settings, label="Refitting", **executing)
    for key, outcome in zip(unsafe, refits, strict=True):
        rows[key] = outcome.result() | rows[key]
    name = "scale" if isinstance(next(iter(rows)), float) else "priors"
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name=name))


def _reweighted(fit: Fit, other: Problem) -> dict[str, Any]:
    """The row for `other` by importance sampling. Where that is unsafe, only what was learnt."""
    if closed_form(other) or not _same_coordinates(fit.problem, other):
        return {}
    points = fit.posterior.points
    ratios: Floats = other.prior().log_density(points) - fit.problem.prior().log_density(points)
    if np.ptp(ratios) > 0:
        ratios, shape = smooth(ratios)
    else:
        shape = 0.0
    log_ratio = log_mean_exp(ratios)
    weights = np.exp(ratios - log_ratio)
    # Weights that hardly vary are safe, whatever shape is fitted to them.
    safe_tail = shape < _SAFE_K or weights.max() < 2
    if not (safe_tail and np.mean(weights**2) < 1 / _LEAST_SHARE):
        return {"pareto_k": shape}
    base = _evidence(fit)
    error = weights.std() / math.sqrt(ess_mean(weights.reshape(fit.settings.chains, -1)))
    found = replace(base, log_z=base.log_z + log_ratio, mcse=math.hypot(base.mcse, error))
    return _row(fit, found, "reweighted", weights) | {"pareto_k": shape}


def _same_coordinates(first: Problem, second: Problem) -> bool:
    """Whether the two differ only in the normalised prior densities over one parameter space."""
    if first.bare or "prior_mass" in first.model.declaration:
        return False
    if first.improper or second.improper:
        return False
    for name, value in first.constants.items():
        other = second.constants[name]
        if name.endswith("_prior"):
            value, other = value[:, _BOUNDS], other[:, _BOUNDS]
        if not (name.endswith("concentration") or np.array_equal(value, other)):
            return False
    return True


def _refitted(problem: Problem, settings: Settings) -> dict[str, Any]:
    fit = fit_problem(problem, settings)
    found = _evidence(fit)
    return _row(fit, found, "exact" if found.method == "exact" else "refitted", None)


def _evidence(fit: Fit) -> Evidence:
    try:
        return fit.evidence()
    except EvidenceError:
        return Evidence(math.nan, math.nan, "", reliable=False)


def _row(fit: Fit, found: Evidence, method: str, weights: Floats | None) -> dict[str, Any]:
    if weights is None:
        means = fit.summary(details=False)["mean"]
    else:
        matrix, labels = fit.matrix(details=False)
        means = pd.Series(np.average(matrix, axis=0, weights=weights), labels)
    row: dict[str, Any] = {
        "log_z": found.log_z,
        "mcse": found.mcse,
        "method": method,
        "reliable": found.reliable,
        "pareto_k": math.nan,
    }
    # A parameter may have the name of one of those columns.
    return row | {f"{name} mean" if name in row else str(name): x for name, x in means.items()}
