"""A regression's terms, as the coefficients that a hypothesis can name."""

from dataclasses import dataclass, replace

import numpy as np

from bayeszoo.errors import FormulaError
from bayeszoo.fits.hypotheses.statements import Statement
from bayeszoo.formulas.formula import Term, term_text
from bayeszoo.problems.coding import RegressionCoding
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.regression.preparing import (
    aliases_of,
    coding_of,
    fitted_formulas,
    predictors_of,
)


@dataclass(frozen=True)
class FixedTerm:
    name: str  # as the summary would spell it
    predictor: str
    parts: Term
    coefficients: list[str]  # those that, at zero, remove it


def coefficient_labels(problem: Problem) -> list[list[list[str]]]:
    """The summary's names by predictor, then by category, then by column of the design."""
    predictors = coding_of(problem).predictors
    labels = next((one.labels for one in problem.outputs if one.variable == "beta"), [])
    copies = [problem.constants["D"] - len(predictors) + 1] + [1] * (len(predictors) - 1)
    stream = iter(labels)
    return [
        [[next(stream) for _ in one.coefficients] for _ in range(count)]
        for one, count in zip(predictors, copies, strict=True)
    ]


def fixed_terms(problem: Problem) -> list[FixedTerm]:
    """The terms that kept a column. Anything but a regression has none."""
    if not isinstance(problem.coding, RegressionCoding):
        return []
    formulas, found = fitted_formulas(problem), []
    for coding, copies in zip(problem.coding.predictors, coefficient_labels(problem), strict=True):
        for parts in formulas[coding.name].fixed.terms:
            columns = [at for at, term in enumerate(coding.terms) if term == term_text(parts)]
            if parts[0].function == "mo":  # The rest are shares of the last.
                columns = columns[-1:]
            name = f"{coding.name}: " * bool(coding.name) + ":".join(part.name for part in parts)
            labels = [copy[at] for copy in copies for at in columns]
            found += [FixedTerm(name, coding.name, parts, labels)] if labels else []
    return found


def require_unaliased(problem: Problem, statements: list[Statement]) -> None:
    """Refuse a comparison whose meaning depends on which of some aliased columns was dropped."""
    if not isinstance(problem.coding, RegressionCoding):
        return
    each = predictors_of(problem), problem.coding.predictors, coefficient_labels(problem)
    if all(full.design.names == kept.coefficients for full, kept, _ in zip(*each, strict=True)):
        return
    relations = [each for one in statements for case in one.alternatives for each in case]
    for aliases, full, kept, copies in zip(aliases_of(problem), *each, strict=True):
        contrasts = replace(aliases, constants=0 * aliases.constants)
        columns = [full.design.names.index(name) for name in kept.coefficients]
        sizes = np.abs(full.design.matrix[:, columns]).max(axis=0)
        for labels in copies:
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
