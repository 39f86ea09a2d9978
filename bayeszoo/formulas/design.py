"""Design matrices, with factors coded as R codes them."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from bayeszoo.errors import DataError, FormulaError
from bayeszoo.formulas.evaluation import Evaluator, Factor
from bayeszoo.formulas.expressions import Expression
from bayeszoo.formulas.formula import Term, Terms, term_text
from bayeszoo.support.arrays import Floats

INTERCEPT = "Intercept"
MOST_LEVELS = 500
MOST_COLUMNS = 2000
MOST_CELLS = 200_000_000
# Below this many people, a level for each may be meant.
_FEW_PEOPLE = 30


@dataclass(frozen=True)
class Design:
    matrix: Floats
    names: list[str]
    terms: list[str]  # the term that each column belongs to

    def only(self, names: list[str]) -> "Design":
        if names == self.names:
            return self
        kept = [self.names.index(name) for name in names]
        return Design(self.matrix[:, kept], names, [self.terms[at] for at in kept])


def build_design(terms: Terms, evaluator: Evaluator, coding: str = "treatment") -> Design:
    """Treatment coding compares with the first level; sum coding, with the mean of the levels."""
    rows = len(evaluator.weight)
    plan = _contrast_plan(terms, evaluator)
    width = sum(
        math.prod(_width(evaluator, part, part in reduced) for part in term)
        for term, reduced in plan.items()
    )
    if width > MOST_COLUMNS or width * rows > MOST_CELLS:
        raise FormulaError(
            f"The formula gives {width:,} coefficients on {rows:,} distinct rows. The limits are "
            f"{MOST_COLUMNS:,} coefficients and {MOST_CELLS:,} in their product. Drop "
            "interactions, or model a factor with many levels as (1 | group)."
        )
    matrix = np.ones((rows, width + terms.intercept), order="F")
    names = [INTERCEPT] if terms.intercept else []
    owners = names.copy()
    for term, reduced in plan.items():
        parts = [_columns(evaluator, part, part in reduced, coding) for part in term]
        # The first variable's level changes fastest, as in R.
        for chosen in itertools.product(*(part.items() for part in reversed(parts))):
            for _, column in chosen:
                matrix[:, len(names)] *= column
            names.append(":".join(name for name, _ in reversed(chosen)))
            owners.append(term_text(term))
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise FormulaError(f"Two terms both give a coefficient {twice!r}. Remove or rename one.")
    return Design(matrix, names, owners)


def _contrast_plan(terms: Terms, evaluator: Evaluator) -> dict[Term, set[Expression]]:
    """For each term, the factors that lose a column because an earlier term already spans it."""
    earlier: list[set[Expression]] = []
    plan = {}
    spans_constant = terms.intercept
    for term in terms.terms:
        factors = [part for part in term if isinstance(evaluator.variable(part), Factor)]
        plan[term] = {
            part
            for part in factors
            if (
                any(set(term) - {part} <= other for other in earlier)
                if term[1:]
                else spans_constant
            )
        }
        spans_constant |= len(term) == len(factors) == 1
        earlier.append(set(term))
    return plan


def _width(evaluator: Evaluator, part: Expression, reduced: bool) -> int:
    value = evaluator.variable(part)
    if not isinstance(value, Factor):
        return int(value[0].size)
    count = len(value.levels)
    one_each = "fitted" not in evaluator.state and count == evaluator.weight.sum() > _FEW_PEOPLE
    if count > MOST_LEVELS or one_each:
        reason = "one for each row" if one_each else f"over the limit of {MOST_LEVELS}"
        raise DataError(
            f"{part.name} has {count:,} levels, {reason}. If it identifies rows, leave it out; "
            f"if it names groups, use (1 | {part.name})."
        )
    return max(count - reduced, 1)


def _columns(
    evaluator: Evaluator, part: Expression, reduced: bool, coding: str
) -> dict[str, Floats]:
    value = evaluator.variable(part)
    if not isinstance(value, Factor):
        if value.ndim == 1:
            return {part.name: value}
        return {f"{part.name}[{at + 1}]": column for at, column in enumerate(value.T)}
    marks = {f"{part.name}[{level}]": value.codes == at for at, level in enumerate(value.levels)}
    # A lone level keeps its column, which is then dropped by name as constant.
    if not reduced or len(marks) == 1:
        return marks
    if (part.coding or coding) == "treatment":
        return dict(list(marks.items())[1:])
    if coding != "sum":  # Among factors that are compared with a baseline, this one stands out.
        marks = {f"{part.name}[S.{x}]": value.codes == at for at, x in enumerate(value.levels)}
    _, last = marks.popitem()
    return {name: mark.astype(np.int8) - last for name, mark in marks.items()}
