"""Which predictor, column and term each of a regression's coefficients belongs to."""

from dataclasses import dataclass

from bayeszoo.formulas.design import INTERCEPT
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.regression.predictors import BY_CUTPOINT, MAIN
from bayeszoo.problems.regression.preparing import coding_of


@dataclass(frozen=True)
class Coefficient:
    """An element of beta."""

    label: str  # in the summary
    predictor: str
    copy: int  # which category or cutpoint it is for, where each has its own
    column: str
    term: str

    @property
    def is_intercept(self) -> bool:
        return self.column == INTERCEPT


def coefficients_of(problem: Problem) -> list[Coefficient]:
    """Every element of beta, in order."""
    labels = (name for one in problem.outputs if one.variable == "beta" for name in one.labels)
    copied = {BY_CUTPOINT, *[MAIN] * (problem.model.declaration.get("response") == "category")}
    return [
        Coefficient(next(labels), one.name, copy, column, term)
        for one in coding_of(problem).predictors
        for copy in range(len(problem.categories) - 1 if one.name in copied else 1)
        for column, term in zip(one.coefficients, one.terms, strict=True)
    ]
