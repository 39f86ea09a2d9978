"""A regression's terms, as the coefficients that a hypothesis can name."""

from dataclasses import dataclass, replace

import numpy as np

from bayeszoo.errors import FormulaError
from bayeszoo.fits.hypotheses.claims import Statement
from bayeszoo.formulas.formula import Term, term_text
from bayeszoo.problems.coding import RegressionCoding
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.regression.coefficient_names import coefficients_of
from bayeszoo.problems.regression.predictors import BY_CUTPOINT, MAIN
from bayeszoo.problems.regression.preparing import (
    aliases_of,
    fitted_formulas,
    predictors_of,
)


@dataclass(frozen=True)
class FixedTerm:
    name: str  # as the summary would spell it
    predictor: str
    parts: Term
    coefficients: list[str]  # those that, at zero, remove it


def fixed_terms(problem: Problem) -> list[FixedTerm]:
    """The terms that kept a column. Anything but a regression has none."""
    if not isinstance(problem.coding, RegressionCoding):
        return []
    found, coefficients = [], coefficients_of(problem)
    for name, formula in fitted_formulas(problem).items():
        for parts in formula.fixed.terms:
            own = [x for x in coefficients if (x.predictor, x.term) == (name, term_text(parts))]
            if parts[0].function == "mo":  # The rest are shares of the last.
                own = [one for one in own if one.column == own[-1].column]
            text, labels = ":".join(part.name for part in parts), [one.label for one in own]
            if name == BY_CUTPOINT:
                found.append(FixedTerm(f"cs({text})", MAIN, parts, labels))
            else:
                found.append(FixedTerm(f"{name}: {text}" if name else text, name, parts, labels))
    return [term for term in found if term.coefficients]


def require_unaliased(problem: Problem, statements: list[Statement]) -> None:
    """Refuse a comparison whose meaning depends on which of some aliased columns was dropped."""
    if not isinstance(problem.coding, RegressionCoding):
        return
    coefficients = coefficients_of(problem)
    relations = [each for one in statements for case in one.alternatives for each in case]
    for aliases, full in zip(aliases_of(problem), predictors_of(problem), strict=True):
        contrasts = replace(aliases, constants=0 * aliases.constants)
        for copy in range(len(full.prefixes) if aliases.directions.size else 0):
            own = [one for one in coefficients if (one.predictor, one.copy) == (full.name, copy)]
            labels, columns = (
                [x.label for x in own],
                [full.design.names.index(x.column) for x in own],
            )
            sizes = np.abs(full.design.matrix[:, columns]).max(axis=0)
            for relation in relations:
                # Each coefficient in turn takes a step, which shows its weight in the comparison.
                steps = {name: 0.5 + np.equal([*labels, ""], name) / 4 for name in relation.names}
                excess = np.broadcast_to(relation.excess(steps), len(labels) + 1)
                row = np.zeros((1, len(full.design.names)))
                weights = np.nan_to_num(excess[:-1] - excess[-1])
                row[0, columns] = weights / (np.abs(weights / sizes).max(initial=0) or 1)
                if not contrasts.estimable(row).all():
                    raise FormulaError(
                        f"{relation} is not estimable: it involves a column that is aliased with "
                        "one that was dropped. Remove the aliased term from the formula."
                    )
