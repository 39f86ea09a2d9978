"""From a user's request to the submodels of its formula, refusing what a search cannot do."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bayeszoo.comparison.comparability import shared_rows
from bayeszoo.errors import FormulaError, ModelError, PriorError
from bayeszoo.fits.fitting import make_request, prepare
from bayeszoo.formulas.formula import Formula, parse_formula, term_text
from bayeszoo.problems.catalog import Model, load_model
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.regression.predictors import MAIN, formulas_of
from bayeszoo.reading.datasets import load_data
from bayeszoo.searching.exact import ExactSubmodels
from bayeszoo.searching.refitted import RefittedSubmodels
from bayeszoo.searching.sampled import SampledSubmodels
from bayeszoo.searching.space import Space, outcome_side, space_of
from bayeszoo.searching.submodels import Submodels, plain_problem

MOST_COEFFICIENTS = 500


def submodels_of(
    model: str | os.PathLike[str],
    data: Any,
    formula: str,
    force: Any,
    free: Any,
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
    if is_table:
        header = [name for name in frame.columns if name != request.options.get("weights")]
        request = replace(request, formula=_hierarchical(parse_formula(formula, header)))
        formulas = {MAIN: parse_formula(request.formula, header)}
    else:
        formulas = formulas_of(found, frame.columns, request)
    if not all(one.fixed.intercept for one in formulas.values()):
        raise FormulaError("Every model of a search has an intercept. Remove the 0 or - 1.")
    space = space_of(formulas, force, free, frame.columns, main_effects=is_table)
    problem = prepare(found, frame, request.formula, engine=engine, **request.options)
    plain = plain_problem(problem, frame, request, space)
    _require_suitable_design(space, plain)
    submodels = _quickest(RefittedSubmodels(space, frame, request, problem, plain, seed))
    return submodels, cautions + [f"In the largest model: {text}" for text in problem.cautions]


def _searchable(model: str | os.PathLike[str]) -> Model:
    found = load_model(model)
    if found.declaration.get("inputs") not in ("regression", "cells"):
        raise ModelError(
            f"A search works with regressions and log-linear models, and {found.name} is neither. "
            "List the candidates for compare_formulas() or compare()."
        )
    return found


def _quickest(general: RefittedSubmodels) -> Submodels:
    """Submodels are subspaces of the largest unless it has terms that the g-prior leaves out."""
    problem, parts = general.problem, vars(general)
    plain_terms = all(one.kind == "fixed" for one in general.space.choices)
    if not plain_terms or problem.constants["M"] or not problem.constants["B"]:
        return general
    if problem.model.exact == "linear":
        return ExactSubmodels(**parts)
    sampled = SampledSubmodels(**parts)
    return sampled if sampled.agrees_with_fits() else general


def _hierarchical(formula: Formula) -> str:
    """Each term with all its margins. Main effects alone name a table: they stand for all of it."""
    terms = formula.fixed.terms
    if all(len(term) == 1 for term in terms):
        terms = (tuple(formula.fixed.expressions),)
    crossed = (" * ".join(part.text for part in term) for term in terms)
    return (
        f"{outcome_side(formula)} {' + '.join(crossed)}{'' if formula.fixed.intercept else ' - 1'}"
    )


def _require_suitable_design(space: Space, plain: Problem) -> None:
    if (width := plain.constants["B"]) > MOST_COEFFICIENTS:
        raise FormulaError(
            f"The largest model has {width:,} coefficients, over a search's limit of "
            f"{MOST_COEFFICIENTS}. Drop terms, or limit the interactions as in (a + b + c)^2."
        )
    # Without its margin, a factor is coded by whichever other interaction happens to be present.
    factors = plain.coding.state.get("levels", {})
    for terms in (formula.fixed.terms for formula in space.formulas.values()):
        for at, term in enumerate(terms):
            for part in (part for part in term if part.text in factors and term[1:]):
                margin = tuple(other for other in term if other != part)
                holders = [set(other) for other in terms[:at] if set(margin) <= set(other)]
                if holders and set(margin) not in holders:
                    raise FormulaError(
                        f"{term_text(term)} would mean different things in different models, "
                        f"because the formula lacks {term_text(margin)}. Add that term."
                    )
