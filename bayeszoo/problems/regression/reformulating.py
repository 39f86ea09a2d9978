"""The same regression with other terms."""

from collections.abc import Mapping
from dataclasses import replace

from bayeszoo.formulas.formula import Formula, formula_text
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.regression.predictors import MAIN
from bayeszoo.problems.shapes import data_of, inputs_for


def with_formulas(problem: Problem, formulas: Mapping[str, Formula]) -> Problem:
    """The problem on the same rows, with these formulas for the named predictors."""
    texts = {name: formula_text(formula) for name, formula in formulas.items()}
    main = texts.pop(MAIN, problem.request.formula)
    request = replace(problem.request, formula=main, options={**problem.request.options, **texts})
    return inputs_for(problem.model).prepare(problem.model, data_of(problem), request)
