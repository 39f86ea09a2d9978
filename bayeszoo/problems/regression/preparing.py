"""Regression inputs: an outcome, predictors, offsets and group terms."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import FormulaError, ModelError, suggest
from bayeszoo.formulas.design import Design, build_design
from bayeszoo.formulas.evaluation import Evaluator
from bayeszoo.formulas.expressions import FACTOR_FUNCTIONS
from bayeszoo.formulas.formula import Formula, parse_formula
from bayeszoo.priors.book import PriorBook
from bayeszoo.problems import responses
from bayeszoo.problems.catalog import Model
from bayeszoo.problems.problem import NewRows, Problem, Request
from bayeszoo.problems.regression.default_priors import (
    Coded,
    RegressionPriors,
    regression_priors,
    usual_values,
)
from bayeszoo.problems.regression.group_tuning import tune_groups, unwidened
from bayeszoo.problems.regression.groups import (
    Grouping,
    fresh_positions,
    group_data,
    group_outputs,
    grouping,
    unseen_cautions,
)
from bayeszoo.problems.regression.separation import separation_cautions
from bayeszoo.problems.selection import Selection, named_columns, select
from bayeszoo.stan.declarations import declared
from bayeszoo.support.arrays import Array, Floats


def options(model: Model) -> tuple[str, ...]:
    return ("weights", *responses.OPTIONS.get(_kind(model), ()))


def columns(model: Model, frame: pd.DataFrame, request: Request) -> list[str]:
    formula = formula_of(frame, request)
    return [*formula.columns(), *named_columns(request.options, "trials", "weights")]


def formula_of(frame: pd.DataFrame, request: Request) -> Formula:
    reserved = named_columns(request.options, "trials", "weights")
    formula = parse_formula(request.formula, [c for c in frame.columns if c not in reserved])
    if formula.response is None:
        raise FormulaError(f"The formula {request.formula!r} needs an outcome on the left of ~.")
    return formula


def prepare(model: Model, frame: pd.DataFrame, request: Request) -> Problem:
    formula, kind = formula_of(frame, request), _kind(model)
    assert formula.response is not None
    _require_support(model, formula)
    chosen = _select(frame, formula, kind, request.options, with_response=True)
    rows = Evaluator(chosen.distinct, chosen.weight, {})
    response = responses.READERS[kind](formula.response, rows, request.options)
    offsets, design = _offsets(formula, rows), _design(model, formula, rows)
    groups = [grouping(term, rows) for term in formula.groups]
    coded = Coded(kind, response, design, groups, offsets, chosen.weight)
    book = PriorBook(request.priors)
    priors = regression_priors(model, coded, book)
    coded = replace(coded, design=priors.coefficients.design)
    constants, stan_rows = _stan_data(coded)
    cautions = chosen.cautions + priors.coefficients.cautions
    if kind == "binary":
        cautions += separation_cautions(formula.fixed, coded.design, rows, **response.rows)
    problem = Problem(
        model,
        request,
        constants | priors.constants | unwidened(constants["P"], constants["Q"]),
        stan_rows,
        priors.outputs + group_outputs(groups),
        chosen.observations(formula.response.name, response.values, continuous=kind == "real"),
        chosen.frame,
        book.described,
        book.improper,
        book.unused(),
        notes=[response.note] if response.note else [],
        cautions=cautions,
        encoding=_encoding(frame, formula, rows, coded, priors),
        categories=response.categories,
        parameter_count=None if groups else sum(len(one.labels) for one in priors.outputs),
        one_mode=_has_one_mode(model, coded, priors),
        light_tails=not groups,
        entangled=len(groups) > 1,
        usual=usual_values(model, priors, stan_rows["Z"]),
    )
    return tune_groups(problem, priors.slope_scale) if groups else problem


def _encoding(
    frame: pd.DataFrame, formula: Formula, rows: Evaluator, coded: Coded, priors: RegressionPriors
) -> dict[str, Any]:
    """What it takes to code other rows as these were."""
    return {
        "header": [str(name) for name in frame.columns],
        "state": rows.state | {"fitted": True},
        "columns": coded.design.names,
        "terms": coded.design.terms,
        "groups": [group.levels for group in coded.groups],
        # What sensitivity() widens. Models that are compared usually share the rest.
        "tested": {
            "theta_prior": priors.coefficients.slopes,
            "spread_prior": list(range(sum(group.width for group in coded.groups))),
        },
        "choices": coded.response.choices,
        "predictors": formula.columns(with_response=False),
    }


def _has_one_mode(model: Model, coded: Coded, priors: RegressionPriors) -> bool:
    # Heavy-tailed priors that conflict with the data can give a second mode.
    if any(prior.family.heavy_tailed for prior in priors.coefficients.priors):
        return False
    return bool(model.declaration.get("one_mode", coded.groups))


def encode(problem: Problem, frame: pd.DataFrame, scored: bool) -> NewRows:
    encoding, kind = problem.encoding, _kind(problem.model)
    formula = formula_of(pd.DataFrame(columns=encoding["header"]), problem.request)
    asked = problem.request.options
    wanted = ("trials", "weights") if scored else ("trials",)
    given = {key: asked[key] for key in wanted if key in asked and asked[key] in frame}
    chosen = _select(frame, formula, kind, given, with_response=scored)
    rows = Evaluator(chosen.distinct, chosen.weight, encoding["state"])
    outcome = formula.response if scored else None
    response = responses.READERS[kind](outcome, rows, given | encoding["choices"])
    design = _design(problem.model, formula, rows).only(encoding["columns"])
    known = encoding["groups"]
    groups = [
        grouping(term, rows, levels) for term, levels in zip(formula.groups, known, strict=True)
    ]
    coded = Coded(kind, response, design, groups, _offsets(formula, rows), chosen.weight)
    constants, stan_rows = _stan_data(coded)
    fresh = fresh_positions(groups, known)
    constants |= _guess_with_new_groups(problem.constants, groups, known, fresh)
    other = replace(
        problem,
        constants=problem.constants | constants,
        rows=stan_rows,
        observations=chosen.observations("", response.values),
        cautions=chosen.cautions + unseen_cautions(groups, known),
    )
    return NewRows(other, [problem.constants["U"] - position for position in fresh])


def _guess_with_new_groups(
    fitted: Mapping[str, Any], groups: list[Grouping], known: list[Any], fresh: list[int]
) -> dict[str, Floats]:
    """The fitted coordinates, with no information for the groups that are new."""
    blanks = fresh_positions(groups, known, power=2)
    return {
        "information": np.insert(fitted["information"], blanks, 0),
        "pull": np.insert(fitted["pull"], fresh, 0),
        "coupling": np.insert(fitted["coupling"], fresh, 0, axis=0),
    }


def _kind(model: Model) -> str:
    kind = model.declaration.get("response")
    if kind not in responses.READERS:
        raise ModelError(
            f"{model.name} has response = {kind!r}. {suggest(kind, responses.READERS)}"
        )
    return str(kind)


def _require_support(model: Model, formula: Formula) -> None:
    takes = {variable.name for variable in declared(model.source, "data")}
    if formula.groups and "member" not in takes:
        raise FormulaError(f"The {model.name} model has no group terms. Use the group as a factor.")
    if formula.offsets and "offsets" not in takes:
        raise FormulaError(f"The {model.name} model takes no offset. Remove it.")


def _select(
    frame: pd.DataFrame, formula: Formula, kind: str, given: Mapping[str, Any], with_response: bool
) -> Selection:
    factors = [part for part in formula.predictors if part.function in FACTOR_FUNCTIONS]
    if kind in ("category", "ordered") and formula.response:
        factors.append(formula.response)
    as_levels = {part.name for part in factors + formula.groupers}
    names = dict.fromkeys([*formula.columns(with_response), *named_columns(given, "trials")])
    return select(frame, names, next(iter(named_columns(given, "weights")), None), as_levels)


def _offsets(formula: Formula, rows: Evaluator) -> Floats:
    return sum(map(rows.column_of_numbers, formula.offsets), np.zeros(len(rows.weight)))


def _design(model: Model, formula: Formula, rows: Evaluator) -> Design:
    settings = model.declaration.get("coefficients", {})
    if _kind(model) != "ordered":
        return build_design(formula.fixed, rows, settings.get("coding", "treatment"))
    # The cutpoints are the intercepts.
    design = build_design(replace(formula.fixed, intercept=True), rows)
    return design.only(design.names[1:])


def _stan_data(coded: Coded) -> tuple[dict[str, Any], dict[str, Array]]:
    design, response = coded.design, coded.response
    constants, rows = group_data(coded.groups, *design.matrix.shape)
    rows |= {"weight": coded.weight, "X": design.matrix, "offsets": coded.offsets, **response.rows}
    return constants | response.constants | {"P": len(design.names)}, rows
