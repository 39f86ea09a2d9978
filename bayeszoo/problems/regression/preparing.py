"""Regression inputs: an outcome, and a formula for each of the model's predictors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, ModelError, suggest
from bayeszoo.formulas.evaluation import Evaluator
from bayeszoo.formulas.expressions import FACTOR_FUNCTIONS
from bayeszoo.formulas.formula import Formula
from bayeszoo.priors.book import PriorBook
from bayeszoo.problems import responses
from bayeszoo.problems.catalog import Model
from bayeszoo.problems.coding import RegressionCoding
from bayeszoo.problems.problem import NewRows, Problem, Request
from bayeszoo.problems.regression.count_columns import one_row_a_category
from bayeszoo.problems.regression.default_priors import regression_priors
from bayeszoo.problems.regression.estimability import Aliases, aliases_in
from bayeszoo.problems.regression.further_columns import (
    further_columns,
    in_reach,
    numeric,
    sources,
    with_labels,
)
from bayeszoo.problems.regression.predictors import (
    BY_CUTPOINT,
    MAIN,
    Predictor,
    formulas_of,
    predictor_on,
)
from bayeszoo.problems.regression.separation import separation_cautions, sparse_level_cautions
from bayeszoo.problems.regression.sets import Sets, by_member, by_set, left_out
from bayeszoo.problems.regression.stacking import (
    group_outputs,
    stacked,
    unseen_cautions,
    unseen_positions,
    varying_terms,
)
from bayeszoo.problems.responses import Response
from bayeszoo.problems.selection import Selection, named_columns, select
from bayeszoo.problems.shapes import data_of, observations_of


def options(model: Model) -> tuple[str, ...]:
    tables = ("columns", "predictors", "options")
    others = [name for table in tables for name in model.declaration.get(table, {})]
    return ("weights", *responses.OPTIONS.get(_kind(model), ()), *others)


def columns(model: Model, frame: pd.DataFrame, request: Request) -> list[str]:
    used = _columns(formulas_of(model, frame.columns, request), with_response=True)
    used += sources(numeric(further_columns(model, request.options, frame.columns)))
    return [*used, *named_columns(request.options, "trials", "weights")]


def prepare(model: Model, frame: pd.DataFrame, request: Request) -> Problem:
    model = model.choosing(request.options)
    formulas, kind = formulas_of(model, frame.columns, request), _kind(model)
    outcome = formulas[MAIN].response
    assert outcome is not None
    if outcome.function == "cbind" and kind in ("category", "ordered"):
        tallies = one_row_a_category(frame, formulas, request)
        problem = prepare(model, tallies.frame, tallies.request)
        return replace(problem, cautions=tallies.cautions + problem.cautions)
    further = further_columns(model, request.options, frame.columns)
    numbers = numeric(further)
    chosen = _select(frame, formulas, kind, request.options, True, sources(numbers))
    rows = Evaluator(chosen.distinct, chosen.weight, {})
    response = responses.READERS[kind](outcome, rows, request.options)
    if (main := formulas[MAIN]).strata:
        _require_members(model, response)
        y = response.rows["y"][chosen.row_of]
        if not (informative := Sets.of(main, chosen.frame).informative(y)).all():
            caution = left_out(chosen.frame, main, informative)
            problem = prepare(model, chosen.frame[informative], request)
            return replace(problem, cautions=[*chosen.cautions, caution, *problem.cautions])
    response.rows.update({one.name: one.read(rows, scored=True) for one in numbers})
    book = PriorBook(request.priors)
    predictors = [
        predictor_on(model, name, formula, rows, response.categories)
        for name, formula in formulas.items()
    ]
    informing = predictors.copy()
    if main.strata:
        within = Sets.of(main, chosen.distinct).centred(predictors[0].design, chosen.weight)
        informing[0] = replace(predictors[0], design=within)
    priors = regression_priors(model, response, informing, chosen.weight, book)
    predictors = [one.only(kept) for one, kept in zip(predictors, priors.kept, strict=True)]
    groups = varying_terms(predictors)
    constants, stan_rows = stacked(model, predictors)
    cautions = chosen.cautions + priors.cautions
    if kind == "binary":
        cautions += separation_cautions(main.fixed, predictors[0].design, rows, **response.rows)
        cautions += sparse_level_cautions(main.fixed, rows, response.rows["trials"])
    needed = _columns(formulas, with_response=False)
    needed += sources(one for one in numbers if one.absent is None)
    problem = Problem(
        model,
        request,
        constants | response.constants | priors.constants,
        {"weight": chosen.weight, **stan_rows, **response.rows},
        priors.outputs + group_outputs(groups),
        chosen.observations(outcome.name, response.values, continuous=kind == "real"),
        with_labels(chosen, frame, further),
        book.described,
        book.improper,
        book.unused(),
        notes=[note for note in (response.note, _options_note(model, request)) if note],
        cautions=cautions,
        coding=RegressionCoding(
            header=[str(name) for name in frame.columns],
            columns=list(dict.fromkeys(needed)),
            state=rows.state | {"fitted": True},
            choices=response.choices,
            predictors=[predictor.coding() for predictor in predictors],
        ),
        categories=response.categories,
        parameter_count=None if groups else sum(len(one.labels) for one in priors.outputs),
        usual=priors.usual,
        unscaled=priors.unscaled,
    )
    return by_set(problem, main, chosen.frame) if main.strata else problem


def encode(problem: Problem, frame: pd.DataFrame, scored: bool) -> NewRows:
    main = fitted_formulas(problem)[MAIN]
    # How many cases a set has is part of what its members' chances are given.
    outcome = main.response.columns if main.strata and main.response else ()
    counted = bool(outcome) and all(name in frame and frame[name].notna().all() for name in outcome)
    chosen, response, full = _coded(problem, frame, scored or counted)
    known = coding_of(problem).predictors
    predictors = [one.only(kept.coefficients) for one, kept in zip(full, known, strict=True)]
    constants, stan_rows = stacked(problem.model, predictors)
    groups = varying_terms(predictors)
    other = replace(
        problem,
        constants=problem.constants | constants | response.constants,
        rows={"weight": chosen.weight, **stan_rows, **response.rows},
        observations=chosen.observations("", response.values),
        cautions=chosen.cautions + unseen_cautions(groups),
    )
    if main.strata and scored:
        other = by_set(other, main, chosen.frame)
    elif main.strata:
        y = response.rows["y"][chosen.row_of] if counted else None
        other = by_member(other, main, chosen.frame, y)
    if unseen := unseen_positions(groups):
        first = problem.prior().layout["z"].start
        unseen = [first + position for position in unseen]
    complete = all(one.design is whole.design for one, whole in zip(predictors, full, strict=True))
    if complete or main.strata:
        return NewRows(other, unseen)
    pairs = zip(aliases_of(problem), full, strict=True)
    estimable = np.all([aliases.estimable(one.design.matrix) for aliases, one in pairs], axis=0)
    return NewRows(other, unseen, estimable)


def with_row_for_each_member(problem: Problem) -> Problem:
    """The problem on the rows that the user gave, where its own rows are matched sets."""
    if problem.members is None:
        return problem
    members = encode(problem, problem.members, False).problem
    seen = replace(observations_of(members), outcome=observations_of(problem).outcome)
    return replace(members, observations=seen, frame=problem.members, members=None)


def coding_of(problem: Problem) -> RegressionCoding:
    """How a regression's rows are coded. Any other problem is refused."""
    if not isinstance(problem.coding, RegressionCoding):
        raise ModelError(f"This needs a regression, and {problem.model.name} is not one.")
    return problem.coding


def fitted_formulas(problem: Problem) -> dict[str, Formula]:
    """The formula of each of a regression's predictors, the main one first."""
    return formulas_of(problem.model, problem.coding.header, problem.request)


def predictors_of(problem: Problem) -> list[Predictor]:
    """A regression's predictors on its distinct rows, with the columns that were dropped."""
    return _coded(problem, data_of(problem), scored=True)[2]


def aliases_of(problem: Problem) -> list[Aliases]:
    """For each predictor, what its design cannot estimate."""
    ordered = _kind(problem.model) == "ordered"
    chosen, _, predictors = _coded(problem, data_of(problem), scored=True)
    if (main := predictors[0]).formula.strata:
        within = Sets.of(main.formula, chosen.distinct).centred(main.design, chosen.weight)
        predictors[0] = replace(main, design=within)
    return [
        aliases_in(
            full.design, kept.coefficients, cutpoints=ordered and full.name in (MAIN, BY_CUTPOINT)
        )
        for full, kept in zip(predictors, coding_of(problem).predictors, strict=True)
    ]


def _coded(
    problem: Problem, frame: pd.DataFrame, scored: bool
) -> tuple[Selection, Response, list[Predictor]]:
    """Rows coded with the levels and bases that the fit learnt."""
    coding, kind, asked = coding_of(problem), _kind(problem.model), problem.request.options
    formulas = fitted_formulas(problem)
    wanted = ("trials", "weights") if scored else ("trials",)
    given = {key: asked[key] for key in wanted if key in asked and asked[key] in frame}
    further = numeric(further_columns(problem.model, asked, coding.header))
    read = sources(in_reach(further, frame, scored))
    chosen = _select(frame, formulas, kind, given, scored, read)
    rows = Evaluator(chosen.distinct, chosen.weight, coding.state)
    outcome = formulas[MAIN].response if scored else None
    response = responses.READERS[kind](outcome, rows, given | coding.choices)
    response.rows.update({one.name: one.read(rows, scored) for one in further})
    predictors = [
        predictor_on(problem.model, one.name, formulas[one.name], rows, response.categories, one)
        for one in coding.predictors
    ]
    return chosen, response, predictors


def _kind(model: Model) -> str:
    kind = model.declaration.get("response")
    if kind not in responses.READERS:
        raise ModelError(
            f"{model.name} has response = {kind!r}. {suggest(kind, responses.READERS)}"
        )
    return str(kind)


def _require_members(model: Model, response: Response) -> None:
    if (response.rows.get("trials", np.zeros(1)) != 1).any():
        raise DataError(
            f"With strata(), {model.name} needs a yes/no outcome and a row for each member."
        )


def _options_note(model: Model, request: Request) -> str | None:
    """The other formulas and the choices that were asked for, which the title does not show."""
    declared = [*model.declaration.get("predictors", {}), *model.declaration.get("options", {})]
    asked = [f'{name}="{request.options[name]}"' for name in declared if name in request.options]
    return f"With {' and '.join(asked)}." if asked else None


def _columns(formulas: Mapping[str, Formula], with_response: bool) -> list[str]:
    names = (name for formula in formulas.values() for name in formula.columns(with_response))
    return list(dict.fromkeys(names))


def _select(
    frame: pd.DataFrame,
    formulas: Mapping[str, Formula],
    kind: str,
    given: Mapping[str, Any],
    with_response: bool,
    further: Sequence[str],
) -> Selection:
    factors = [
        part
        for formula in formulas.values()
        for part in formula.predictors
        if part.function in FACTOR_FUNCTIONS or part in (*formula.groupers, *formula.strata)
    ]
    if kind in ("category", "ordered") and (outcome := formulas[MAIN].response):
        factors.append(outcome)
    used = [*_columns(formulas, with_response), *named_columns(given, "trials"), *further]
    weights = next(iter(named_columns(given, "weights")), None)
    return select(frame, dict.fromkeys(used), weights, {part.name for part in factors})
