"""Regression inputs: an outcome, predictors, offsets and group terms."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.arrays import Array, Floats
from bayeszoo.catalog import Model
from bayeszoo.distributions import Prior
from bayeszoo.errors import DataError, FormulaError, ModelError, PriorError, suggest
from bayeszoo.inputs import responses
from bayeszoo.inputs.coefficients import (
    Coefficients,
    Defaults,
    by_category,
    choose_priors,
    stated_priors,
)
from bayeszoo.inputs.design import Design, build_design
from bayeszoo.inputs.evaluation import Evaluator
from bayeszoo.inputs.expressions import FACTOR_FUNCTIONS
from bayeszoo.inputs.formula import Formula, parse_formula
from bayeszoo.inputs.group_tuning import tune_groups, unwidened
from bayeszoo.inputs.groups import (
    Grouping,
    fresh_positions,
    group_data,
    group_outputs,
    group_priors,
    grouping,
)
from bayeszoo.inputs.responses import Response
from bayeszoo.inputs.selection import Selection, named_columns, select
from bayeszoo.inputs.separation import separation_cautions
from bayeszoo.priors import PriorBook
from bayeszoo.priors import encode as encode_priors
from bayeszoo.problem import NewRows, Output, Problem, Request
from bayeszoo.programs.declarations import declared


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
    offsets = _offsets(formula, rows)
    people = _individuals(kind, response, chosen.weight, offsets)
    book = PriorBook(request.priors)
    design = _design(model, formula, rows)
    defaults, scales = _defaults(model, formula, response, chosen.weight, offsets)
    if kind == "category":
        coefficients = by_category(design, people, response.categories[1:], defaults, book)
    else:
        coefficients = choose_priors(design, people, stated_priors(design, book), defaults, book)
    groups = [grouping(term, rows) for term in formula.groups]
    constants, stan_rows = _stan_data(coefficients.design, groups, offsets, response, chosen)
    constants |= group_priors(groups, people, defaults.slope_scale, book)
    constants |= {"basis": coefficients.basis, "theta_prior": encode_priors(coefficients.priors)}
    constants |= unwidened(constants["P"], constants["Q"])
    constants["tied"] = coefficients.default * float(bool(defaults.unit))
    extras, extra_outputs = _other_parameters(model, response, coefficients, book, scales)
    cautions = chosen.cautions + coefficients.cautions
    if kind == "binary":
        cautions += separation_cautions(formula.fixed, coefficients.design, rows, **response.rows)
    outputs = _coefficient_outputs(kind, coefficients.design, response) + extra_outputs
    count = sum(len(output.labels) for output in outputs)
    # Heavy-tailed priors that conflict with the data can give a second mode.
    one_mode = model.declaration.get("one_mode", bool(groups))
    one_mode &= not any(prior.family.heavy_tailed for prior in coefficients.priors)
    problem = Problem(
        model,
        request,
        constants | extras,
        stan_rows,
        outputs + group_outputs(groups),
        chosen.observations(formula.response.name, response.values, continuous=kind == "real"),
        chosen.frame,
        book.described,
        book.improper,
        book.unused(),
        notes=[response.note] if response.note else [],
        cautions=cautions,
        encoding={
            "header": [str(name) for name in frame.columns],
            "state": rows.state | {"fitted": True},
            "columns": coefficients.design.names,
            "terms": coefficients.design.terms,
            "groups": [group.levels for group in groups],
            # What sensitivity() widens. Models that are compared usually share the rest.
            "tested": {
                "theta_prior": coefficients.slopes,
                "spread_prior": [*range(constants["Q"])],
            },
            "choices": response.choices,
            "predictors": formula.columns(with_response=False),
        },
        categories=response.categories,
        parameter_count=None if groups else count,
        one_mode=one_mode,
        light_tails=not groups,
        entangled=len(groups) > 1,
        usual=_usual_values(model, coefficients, stan_rows["Z"], scales["sd"]),
    )
    return tune_groups(problem, defaults.slope_scale) if groups else problem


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
    constants, stan_rows = _stan_data(design, groups, _offsets(formula, rows), response, chosen)
    fresh = fresh_positions(groups, known)
    constants |= _guess_with_new_groups(problem.constants, groups, known, fresh)
    other = replace(
        problem,
        constants=problem.constants | constants,
        rows=stan_rows,
        observations=chosen.observations("", response.values),
        cautions=chosen.cautions,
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


def _individuals(kind: str, response: Response, weight: Floats, offsets: Floats) -> Floats:
    """How much each row counts in the g-prior, so that grouping the data does not change it."""
    if kind == "count":
        return np.asarray(weight * np.exp(offsets - offsets.max()))
    people = weight * response.rows.get("trials", 1)
    if not people.any():
        raise DataError("Every row has zero trials, so there is nothing to fit.")
    return people


def _design(model: Model, formula: Formula, rows: Evaluator) -> Design:
    settings = model.declaration.get("coefficients", {})
    if _kind(model) != "ordered":
        return build_design(formula.fixed, rows, settings.get("coding", "treatment"))
    # The cutpoints are the intercepts.
    design = build_design(replace(formula.fixed, intercept=True), rows)
    return design.only(design.names[1:])


def _defaults(
    model: Model, formula: Formula, response: Response, weight: Floats, offsets: Floats
) -> tuple[Defaults, dict[str, float]]:
    """The default coefficient priors, and the outcome's scales for a declaration's braces."""
    settings, kind = model.declaration.get("coefficients", {}), _kind(model)
    location, sd = 0.0, 1.0
    if kind == "real":
        y = response.values - offsets
        location = float(np.average(y, weights=weight))
        sd = math.sqrt(np.average((y - location) ** 2, weights=weight))
        if sd <= 1e-14 * abs(location):
            raise DataError("The outcome never varies, so there is nothing to model.")
    elif kind == "count":
        exposure = np.average(np.exp(offsets - offsets.max()), weights=weight)
        location = 0.0 - float(offsets.max() + np.log(exposure))
    # With groups, sigma is only the spread within them, and says nothing of the coefficients.
    unit = "" if formula.groups else settings.get("tied_to", "")
    size = 1.0 if unit else sd
    intercept = Prior("normal", (location, settings.get("intercept_scale", 2.5) * size))
    slope_scale = math.sqrt(settings.get("unit_variance", 1)) * size
    defaults = Defaults(None if kind == "ordered" else intercept, slope_scale, unit)
    return defaults, {"sd": sd, "half_variance": sd**2 / 2}


def _stan_data(
    design: Design, groups: list[Grouping], offsets: Floats, response: Response, chosen: Selection
) -> tuple[dict[str, Any], dict[str, Array]]:
    constants, rows = group_data(groups, *design.matrix.shape)
    rows |= {"weight": chosen.weight, "X": design.matrix, "offsets": offsets, **response.rows}
    return constants | response.constants | {"P": len(design.names)}, rows


def _other_parameters(
    model: Model,
    response: Response,
    coefficients: Coefficients,
    book: PriorBook,
    scales: dict[str, float],
) -> tuple[dict[str, Any], list[Output]]:
    """Priors and outputs for the cutpoints, and for the declaration's own parameters."""
    constants, outputs = {}, []
    for name, entry in model.declaration.get("priors", {}).items():
        constants[f"{name}_prior"] = encode_priors(book.declared(name, entry, [name], **scales))
        outputs.append(Output(name, [name]))
    if _kind(model) == "ordered":
        levels = response.categories
        cuts = [f"{low}|{high}" for low, high in pairwise(levels)]
        stated = book.stated("cutpoints")
        if stated and (math.isfinite(stated.lower) or math.isfinite(stated.upper)):
            raise PriorError("The prior on the cutpoints must cover every real number.")
        if stated is None:
            book.described["cutpoints"] = (
                "Dirichlet(1) category probabilities at the mean of the predictors (default)"
            )
        prior = stated or Prior("logistic", (0.0, 1.0))
        constants["cutpoints_prior"] = encode_priors([prior] * len(cuts))
        constants["anchor"] = coefficients.mean * (stated is None)
        outputs.append(Output("cutpoints", [f"cutpoints[{cut}]" for cut in cuts], {"cut": cuts}))
    return constants, outputs


def _coefficient_outputs(kind: str, design: Design, response: Response) -> list[Output]:
    if kind != "category":
        return [Output("beta", design.names, {"term": design.names})] if design.names else []
    others = response.categories[1:]
    labels = [f"{category}: {name}" for category in others for name in design.names]
    return [Output("beta", labels, {"category": others, "term": design.names})]


def _usual_values(
    model: Model, coefficients: Coefficients, varying: Floats, sd: float
) -> dict[str, Any]:
    """The default priors' centres and the outcome's scale, unless zero is as good a start."""
    centres = np.where(coefficients.default, encode_priors(coefficients.priors)[:, 1], np.nan)
    if not np.nan_to_num(centres).any() and sd == 1 and not varying.size:
        return {}
    others = dict.fromkeys(model.declaration.get("priors", {}), sd)
    return others | {"theta": centres, "spread": sd / 2 / np.abs(varying).mean(axis=0)}
