"""One-sample inputs: an outcome, and perhaps a column that splits it into independent groups."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, FormulaError, ModelError, listing, suggest
from bayeszoo.formulas.evaluation import Evaluator, Factor
from bayeszoo.formulas.expressions import FACTOR_FUNCTIONS, Expression, quoted, tokens_of
from bayeszoo.formulas.formula import Formula, parse_formula
from bayeszoo.priors.book import PriorBook
from bayeszoo.problems import responses, sample_priors
from bayeszoo.problems.catalog import Model
from bayeszoo.problems.coding import Coding
from bayeszoo.problems.problem import NewRows, Problem, Request
from bayeszoo.problems.responses import Response
from bayeszoo.problems.sample_scales import scales_by_group
from bayeszoo.problems.selection import Selection, named_columns, select
from bayeszoo.reading.cells import place
from bayeszoo.stan.declarations import declared
from bayeszoo.support.arrays import Array

MOST_GROUPS = 1000


def _positive(outcome: Expression | None, rows: Evaluator, options: Mapping[str, Any]) -> Response:
    y = rows.column_of_numbers(outcome) if outcome else np.ones(len(rows.weight))
    if outcome and (y <= 0).any():
        raise DataError(
            f"{place(rows.series(outcome), y <= 0)}, but this model is for values above zero. "
            "Use the normal model, or a Poisson one for counts."
        )
    return Response({"y": y}, y)


_READERS = {kind: responses.READERS[kind] for kind in ("real", "count", "binary", "category")}
_READERS["positive"] = _positive
_OPTIONS = {"binary": ("trials", "success"), "category": ("levels",)}


def options(model: Model) -> tuple[str, ...]:
    return ("weights", *_OPTIONS.get(_kind(model), ()))


def columns(model: Model, frame: pd.DataFrame, request: Request) -> list[str]:
    formula = parse_formula(_formula_text(model, frame, request), frame.columns)
    return [*formula.columns(), *named_columns(request.options, "trials", "weights")]


def prepare(model: Model, frame: pd.DataFrame, request: Request) -> Problem:
    request, kind = replace(request, formula=_formula_text(model, frame, request)), _kind(model)
    formula = _formula(model, request, frame.columns)
    assert formula.response is not None
    if kind == "category" and "weights" in request.options:
        request = _with_empty_categories(frame, formula.response, request)
    chosen = _select(frame, formula, kind, request.options, with_response=True)
    rows = Evaluator(chosen.distinct, chosen.weight, {})
    response = _READERS[kind](formula.response, rows, request.options)
    stan_rows, groups = _stan_rows(formula, rows, response)
    book, scales = PriorBook(request.priors), scales_by_group(kind, stan_rows, max(1, len(groups)))
    parameters = [
        sample_priors.simplex(name, entry, groups, response.categories, book)
        if entry.get("support") == "simplex"
        else sample_priors.scalar(name, entry, groups, book, scales)
        for name, entry in model.declaration.get("priors", {}).items()
    ]
    constants = {key: value for one in parameters for key, value in one.data.items()}
    continuous = kind in ("real", "positive")
    return Problem(
        model,
        request,
        constants | response.constants | {"G": max(1, len(groups))},
        stan_rows,
        [one.output for one in parameters if one.output],
        chosen.observations(formula.response.name, response.values, continuous=continuous),
        chosen.frame,
        book.described,
        book.improper,
        book.unused(),
        notes=[response.note] if response.note and kind != "category" else [],
        cautions=chosen.cautions,
        coding=Coding(
            header=[str(name) for name in frame.columns],
            columns=formula.columns(with_response=False),
            state=rows.state | {"fitted": True},
            choices=response.choices,
        ),
        categories=response.categories,
        parameter_count=sum(one.count for one in parameters),
        usual=_usual_values(model, scales, constants),
    )


def encode(problem: Problem, frame: pd.DataFrame, scored: bool) -> NewRows:
    coding, kind = problem.coding, _kind(problem.model)
    formula = _formula(problem.model, problem.request, coding.header)
    wanted = ("trials", "weights") if scored else ("trials",)
    given = {
        k: name for k, name in problem.request.options.items() if k in wanted and name in frame
    }
    chosen = _select(frame, formula, kind, given, with_response=scored)
    rows = Evaluator(chosen.distinct, chosen.weight, coding.state)
    outcome = formula.response if scored else None
    response = _READERS[kind](outcome, rows, given | coding.choices)
    other = replace(
        problem,
        constants=problem.constants | response.constants,
        rows=_stan_rows(formula, rows, response)[0],
        observations=chosen.observations("", response.values),
        cautions=chosen.cautions,
    )
    return NewRows(other)


def _kind(model: Model) -> str:
    kind = model.declaration.get("response")
    if kind not in _READERS:
        raise ModelError(f"{model.name} has response = {kind!r}. {suggest(kind, _READERS)}")
    return str(kind)


def _formula_text(model: Model, frame: pd.DataFrame, request: Request) -> str:
    """The formula in full. Without one, the outcome is the only column that could be."""
    text = request.formula
    if text is None:
        reserved = named_columns(request.options, "trials", "weights")
        names = [name for name in frame.columns if name not in reserved]
        if len(names) > 1 and _kind(model) in ("real", "positive", "count"):
            names = list(frame[names].select_dtypes("number").columns)
        if len(names) != 1:
            raise FormulaError(
                f'Name the outcome, as in "y" or "y ~ group". The columns are '
                f"{listing(frame.columns)}."
            )
        text = quoted(str(names[0]))
    return f"{text} ~ 1" if isinstance(text, str) and text.strip() and "~" not in text else text


def _formula(model: Model, request: Request, header: Any) -> Formula:
    formula = parse_formula(request.formula, header)
    if (
        formula.response is None
        or formula.groups
        or formula.by_cutpoint
        or formula.strata
        or formula.smooths
        or len(formula.fixed.expressions) > 1
    ):
        raise FormulaError(
            f'The {model.name} model takes "y" or "y ~ group", not {request.formula!r}. For more '
            "predictors, use a regression."
        )
    if formula.offsets and all(one.name != "offsets" for one in declared(model.source, "data")):
        raise FormulaError(f"The {model.name} model takes no offset. Remove it.")
    return formula


def _with_empty_categories(frame: pd.DataFrame, outcome: Expression, request: Request) -> Request:
    """A category listed with a count of zero still has a probability."""
    weights = named_columns(request.options, "weights")[0]
    listed = select(frame, outcome.columns, weights, outcome.columns, keep_empty=True)
    rows = Evaluator(listed.distinct, listed.weight, {})
    levels = responses.category(outcome, rows, request.options).categories
    return replace(request, options={**request.options, "levels": levels})


def _select(
    frame: pd.DataFrame, formula: Formula, kind: str, given: Mapping[str, Any], with_response: bool
) -> Selection:
    factors = [*formula.fixed.expressions, formula.response if kind == "category" else None]
    names = dict.fromkeys([*formula.columns(with_response), *named_columns(given, "trials")])
    weights = next(iter(named_columns(given, "weights")), None)
    return select(frame, names, weights, {part.name for part in factors if part})


def _stan_rows(
    formula: Formula, rows: Evaluator, response: Response
) -> tuple[dict[str, Array], list[str]]:
    """The Stan data that go by row, and the groups' names."""
    factor = Factor(np.zeros(len(rows.weight), dtype=int), [])
    for part in formula.fixed.expressions:
        text = part.text if part.function in FACTOR_FUNCTIONS else f"C({part.text})"
        found = rows.variable(Expression.of(tokens_of(text)))
        assert isinstance(found, Factor)
        factor = found
        if len(factor.levels) > MOST_GROUPS:
            raise DataError(
                f"{part.name} has {len(factor.levels):,} levels, above the limit of "
                f"{MOST_GROUPS:,} groups. Use a regression, with (1 | {part.text}) for many groups."
            )
    stan_rows = {"weight": rows.weight, "group": factor.codes + 1, **response.rows}
    if "counts" in response.constants or formula.offsets:
        stan_rows["offsets"] = sum(map(rows.column_of_numbers, formula.offsets), 0 * rows.weight)
    return stan_rows, factor.levels


def _usual_values(
    model: Model, scales: list[dict[str, float]], known: Mapping[str, Any]
) -> dict[str, Any]:
    """Each parameter that is not a known constant begins at the scale that its `start` names."""
    return {
        name: [own[entry["start"]] for own in scales]
        for name, entry in model.declaration.get("priors", {}).items()
        if entry.get("start") in scales[0] and not known.get(f"{name}_known")
    }
