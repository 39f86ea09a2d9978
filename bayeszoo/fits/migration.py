"""The records of older saved-fit formats, brought up to today's."""

import re
from dataclasses import replace

import numpy as np

from bayeszoo.engines import bind
from bayeszoo.fits.records import Record, problem_from
from bayeszoo.formulas.formula import GroupTerm, Terms, formula_text, parse_formula
from bayeszoo.problems.regression.preparing import predictors_of
from bayeszoo.problems.regression.stacking import stacked
from bayeszoo.stan.upgrading import RENAMED, TUNING, is_tuned, without_tuning


def from_format_1(document: list[Record]) -> Record:
    """Format 1 held the fields of three classes: the problem, the settings and the posterior."""
    problem, settings, posterior = document
    model, encoding = problem["model"], problem["encoding"]
    shape = "matches" if "players" in encoding else "table" if "levels" in encoding else "plain"
    record: Record = problem | {
        "model": model | {"program": model["source"], "zoo": model["bundled"]},
        "coding": {
            "shape": shape,
            **{"header": [], "state": {}, "choices": {}, **encoding},
            "columns": encoding.get("predictors", []),
        },
        "unscaled": {},
        "members": None,
        "settings": settings,
        "draws": posterior["chains"]
        | {"values": posterior["values"], "engine": posterior["engine_name"]},
    }
    if shape == "matches" and re.match(r"\s*cbind\s*\(", problem["request"]["formula"] or ""):
        record["request"]["options"]["cbind"] = "scores"  # its only meaning then
    if shape == "matches" and "cbind(" in (record["request"]["formula"] or ""):
        record["request"]["options"]["cbind"] = "scores"  # the only reading in format 1
    if "terms" in encoding:
        _upgrade_regression(record, encoding)
    return record


def _upgrade_regression(record: Record, encoding: Record) -> None:
    """Give a regression its predictors, and its program and draws the plain coordinates."""
    old, model = dict(record["constants"]), record["model"]
    main = {"coefficients": encoding["columns"], **{k: encoding[k] for k in ("terms", "groups")}}
    record["request"]["formula"] = _with_terms_apart(record["request"]["formula"], encoding)
    record["coding"] |= {"shape": "regression", "predictors": [{"name": "", **main}]}
    slopes = encoding["tested"]["theta_prior"]
    record["unscaled"] = {
        "theta_prior": [at for at in range(len(old["theta_prior"])) if at not in slopes],
        "partial_cor_prior": list(range(old["R"])),
        "cutpoints_prior": list(range(len(old.get("cutpoints_prior", [])))),
    }
    # The fit keeps the default priors that it had, when it is refitted too.
    model["declaration"].setdefault("coefficients", {})["group_sd"] = "normal(0, {scale})"
    record["constants"] = {RENAMED.get(k, k): v for k, v in old.items() if k not in TUNING}
    record["usual"] = {RENAMED.get(name, name): value for name, value in record["usual"].items()}
    model["program"] = without_tuning(model["source"])
    problem = problem_from(record)
    predictors = [one.only(encoding["columns"]) for one in predictors_of(problem)]
    record["constants"] |= stacked(problem.model, predictors)[0]
    record["constants"]["conjugate"] = int(old["tied"].any())
    if old["G"] and is_tuned(model["source"]):
        _untune_draws(record, old)


def _with_terms_apart(text: str, encoding: Record) -> str:
    """The formula with (1 + x || g) as (1 | g) + (0 + x | g), which is how format 1 read it."""
    formula = parse_formula(text, encoding["header"])
    if all(term.correlated for term in formula.groups):
        return text
    apart: list[GroupTerm] = []
    for term in formula.groups:
        parts = [Terms(True, ())] * term.varying.intercept
        parts += [Terms(False, (one,)) for one in term.varying.terms]
        apart += [term] if term.correlated else [GroupTerm(part, term.by) for part in parts]
    return formula_text(replace(formula, groups=tuple(dict.fromkeys(apart))))


def _untune_draws(record: Record, old: Record) -> None:
    draws, problem = record["draws"], problem_from(record)
    shape, first = draws["points"].shape, problem.take(slice(1))
    data = {**first.data(prior_only=True), **old}
    found = bind(record["model"]["source"], data).generate(draws["points"].reshape(-1, shape[2]))
    standard, q, u = [], 0, 0
    for levels, width in zip(old["levels"], old["width"], strict=True):
        effects = found["effect"][:, u : u + levels * width].reshape(-1, width, levels)
        factor = found["factor"][:, q : q + width, q : q + width]
        standard.append(np.linalg.solve(factor, effects).reshape(len(effects), -1))
        q, u = q + width, u + levels * width
    values = {RENAMED.get(name, name): value for name, value in found.items()}
    values |= {"z": np.hstack(standard), "theta": found.get("loading", np.empty(0))}
    draws["points"] = problem.prior().unconstrain(values).reshape(shape)
    # These two belong to the old coordinates.
    draws["stats"] = {name: value for name, value in draws["stats"].items() if name != "lp"}
    draws["curvature"] = None
