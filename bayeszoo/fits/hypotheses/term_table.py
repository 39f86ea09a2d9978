"""fit.test_terms(): a Bayes factor for each term of a regression."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from bayeszoo.display import Section
from bayeszoo.errors import FormulaError, ModelError, listing
from bayeszoo.fits.fitting import fit_problem
from bayeszoo.fits.hypotheses.claims import Statement, zeros
from bayeszoo.fits.hypotheses.fixed_terms import FixedTerm, fixed_terms
from bayeszoo.fits.hypotheses.testing import Factors, Vary, weigh_all
from bayeszoo.fits.hypotheses.weighing import Factor
from bayeszoo.formulas.formula import Formula, formula_text, group_text
from bayeszoo.problems.coding import RegressionCoding
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.regression.preparing import fitted_formulas
from bayeszoo.problems.regression.reformulating import with_formulas

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

_READING = (
    "Each Bayes factor is for keeping the term against dropping it, with the interactions that "
    "contain it left out of both models"
)
Row = tuple[str, Factor, str]  # the term, its factor, and the prior without it


class Terms(Factors):
    """A row for each term. `log_bf` is for keeping it against dropping it."""

    meaning = "for keeping the term"

    def again(self, vary: Vary) -> "Terms":
        return _table(self.fit, vary)

    def sections(self) -> list[Section]:
        return self._sections("Terms", [f"{_READING}."])

    def paragraph(self) -> str:
        return f"{_READING}. The factor was {self._listed()}."


def test_terms(fit: "Fit") -> Terms:
    """See `Fit.test_terms`."""
    if not isinstance(fit.problem.coding, RegressionCoding):
        raise ModelError(
            f"{fit.problem.model.name} is not a regression, so it has no terms to test. State a "
            "hypothesis for test()."
        )
    return _table(fit, None)


def _table(fit: "Fit", vary: Vary | None) -> Terms:
    def fitted(problem: Problem) -> "Fit":
        return fit_problem(replace(vary(problem) if vary else problem, cautions=[]), fit.settings)

    def without(name: str, formula: Formula) -> "Fit":
        return fitted(with_formulas(fit.problem, {name: formula}))

    whole, formulas = fitted(fit.problem) if vary else fit, fitted_formulas(fit.problem)
    terms = fixed_terms(fit.problem)
    curved = {(name, (one.x,)) for name, formula in formulas.items() for one in formula.smooths}
    rows = _fixed_rows(whole, [one for one in terms if (one.predictor, one.parts) not in curved])
    for name, formula in formulas.items():
        rows += _refitted_rows(whole, name, formula, without)
    if not rows:
        raise FormulaError(
            "The formula has no term but the intercept. State a hypothesis for test()."
        )
    factors, priors = ({row[0]: row[at] for row in rows} for at in (1, 2))
    return Terms.of(whole, "term", factors, priors)  # type: ignore[arg-type]


def _fixed_rows(fit: "Fit", tested: list[FixedTerm]) -> list[Row]:
    if not tested:
        return []
    terms = fixed_terms(fit.problem)
    above = [
        [
            one
            for one in terms
            if one.predictor == term.predictor and set(one.parts) > set(term.parts)
        ]
        for term in tested
    ]
    pairs = [
        (_dropped(higher), _dropped([term, *higher]))
        for term, higher in zip(tested, above, strict=True)
    ]
    distinct = {one.text: one for pair in pairs for one in pair if one.names}
    found = dict(zip(distinct, weigh_all(fit, list(distinct.values())), strict=True))
    rows = []
    for term, higher, (kept, dropped) in zip(tested, above, pairs, strict=True):
        factor = _ratio(found.get(kept.text, Factor(0, 0)), found[dropped.text])
        both = f", and without {listing(one.name for one in higher)} in both" if higher else ""
        rows.append((term.name, factor, f"dropped by setting it to zero in the fitted prior{both}"))
    return rows


def _dropped(terms: list[FixedTerm]) -> Statement:
    return zeros(sorted(name for term in terms for name in term.coefficients))


def _refitted_rows(
    fit: "Fit", name: str, formula: Formula, without: Callable[[str, Formula], "Fit"]
) -> Iterator[Row]:
    """Group terms and curves vanish at the edge of an sd's range, so each takes a new fit."""
    prefix = f"{name}: " * bool(name)

    def row(term: str, larger: "Fit", smaller: "Fit") -> Row:
        texts = (formula_text(fitted_formulas(one.problem)[name]) for one in (larger, smaller))
        factor = _ratio(Factor.of(larger.evidence()), Factor.of(smaller.evidence()))
        return prefix + term, factor, "the priors of {} against those of {}".format(*texts)

    for smooth in formula.smooths:
        straight = replace(formula, smooths=tuple(one for one in formula.smooths if one != smooth))
        linear = without(name, straight)
        own = [
            one
            for one in fixed_terms(linear.problem)
            if (one.predictor, one.parts) == (name, (smooth.x,))
        ]
        yield from _fixed_rows(linear, own)
        yield row(f"s({smooth.x.name})", fit, linear)
    for group in formula.groups:
        others = tuple(one for one in formula.groups if one != group)
        yield row(group_text(group), fit, without(name, replace(formula, groups=others)))


def _ratio(first: Factor, second: Factor) -> Factor:
    notes = tuple(dict.fromkeys(first.notes + second.notes))
    return Factor(first.log_bf - second.log_bf, math.hypot(first.mcse, second.mcse), notes)
