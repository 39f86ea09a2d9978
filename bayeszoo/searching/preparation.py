"""From a user's request to the submodels of its formula, refusing what a search cannot do."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from bayeszoo.comparison.comparability import shared_rows
from bayeszoo.errors import FormulaError, ModelError, PriorError, listing
from bayeszoo.fits.fitting import make_request, prepare
from bayeszoo.formulas.formula import Formula, parse_formula, term_text
from bayeszoo.problems.catalog import Model, load_model
from bayeszoo.problems.problem import Problem, Request
from bayeszoo.problems.regression.preparing import coding_of
from bayeszoo.reading.datasets import load_data
from bayeszoo.searching.exact import ExactSubmodels
from bayeszoo.searching.sampled import SampledSubmodels
from bayeszoo.searching.space import outcome_side, space_of
from bayeszoo.searching.submodels import Submodels, plain_problem

MODELS = ("linear", "logistic", "probit", "poisson", "loglinear")
MOST_COEFFICIENTS = 500


def submodels_of(
    model: str | os.PathLike[str],
    data: Any,
    formula: str,
    force: Any,
    engine: str,
    seed: int,
    options: Mapping[str, Any],
) -> tuple[Submodels, list[str]]:
    """The submodels, and any cautions about the data."""
    found = _searchable(model)
    if options.get("priors"):
        raise PriorError(
            "A search uses the default priors, which adapt to each model's terms. To state "
            "priors, list the models for compare_formulas()."
        )
    request = make_request(found, formula, None, engine, {**options, "priors": None})
    frame, is_table = load_data(data), found.declaration["inputs"] == "cells"
    frame, cautions = shared_rows(found, frame, [request])
    largest = _read(frame, request)
    if is_table:
        request = replace(request, formula=_hierarchical(largest))
        largest = _read(frame, request)
    space = space_of(largest, force, frame.columns, main_effects=is_table)
    problem = prepare(found, frame, request.formula, engine=engine, **request.options)
    plain = plain_problem(problem, frame, request)
    _require_suitable_design(largest, plain)
    kind = ExactSubmodels if found.exact == "linear" else SampledSubmodels
    submodels = kind(space, frame, request, problem, plain, seed)
    return submodels, cautions + [f"In the largest model: {text}" for text in problem.cautions]


def _searchable(model: str | os.PathLike[str]) -> Model:
    found = load_model(model)
    if not found.bundled or found.name not in MODELS:
        raise ModelError(
            f"A search works with the zoo's {listing(MODELS)} models, not {str(model)!r}. "
            "For others, list the candidates for compare_formulas() or compare()."
        )
    return found


def _read(frame: pd.DataFrame, request: Request) -> Formula:
    reserved = [request.options.get(key) for key in ("trials", "weights")]
    formula = parse_formula(request.formula, [c for c in frame.columns if c not in reserved])
    if formula.groups:
        raise FormulaError(
            "A search takes no group terms. Use the group as a factor, or list the models for "
            "compare_formulas()."
        )
    if formula.smooths or any(part.function == "mo" for part in formula.predictors):
        raise FormulaError("A search takes no s() or mo(). List the models for compare_formulas().")
    if not formula.fixed.intercept:
        raise FormulaError("Every model of a search has an intercept. Remove the 0 or - 1.")
    return formula


def _hierarchical(formula: Formula) -> str:
    """Each term with all its margins. Main effects alone name a table: they stand for all of it."""
    terms = formula.fixed.terms
    if all(len(term) == 1 for term in terms):
        terms = (tuple(formula.fixed.expressions),)
    crossed = (" * ".join(part.text for part in term) for term in terms)
    return f"{outcome_side(formula)} {' + '.join(crossed)}"


def _require_suitable_design(formula: Formula, plain: Problem) -> None:
    if (width := len(coding_of(plain).main.coefficients)) > MOST_COEFFICIENTS:
        raise FormulaError(
            f"The largest model has {width:,} coefficients, over a search's limit of "
            f"{MOST_COEFFICIENTS}. Drop terms, or limit the interactions as in (a + b + c)^2."
        )
    # Without its margin, a factor is coded by whichever other interaction happens to be present.
    factors, terms = plain.coding.state.get("levels", {}), formula.fixed.terms
    for at, term in enumerate(terms):
        for part in (part for part in term if part.text in factors and term[1:]):
            margin = tuple(other for other in term if other != part)
            holders = [set(other) for other in terms[:at] if set(margin) <= set(other)]
            if holders and set(margin) not in holders:
                raise FormulaError(
                    f"{term_text(term)} would mean different things in different models, because "
                    f"the formula lacks {term_text(margin)}. Add that term."
                )
