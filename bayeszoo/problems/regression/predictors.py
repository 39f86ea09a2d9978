"""A regression's predictors: for each formula, its fixed, monotonic, group and smooth terms."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from bayeszoo.errors import FormulaError
from bayeszoo.formulas.design import MOST_COLUMNS, Design, build_design
from bayeszoo.formulas.evaluation import Evaluator
from bayeszoo.formulas.formula import Formula, Terms, parse_formula, term_text
from bayeszoo.problems.catalog import Model
from bayeszoo.problems.coding import PredictorCoding
from bayeszoo.problems.problem import Request
from bayeszoo.problems.regression.further_columns import further_columns, sources
from bayeszoo.problems.regression.groups import Group, group_on
from bayeszoo.problems.regression.splines import spline_on
from bayeszoo.problems.selection import named_columns
from bayeszoo.stan.declarations import declared
from bayeszoo.support.arrays import Floats

MAIN = ""  # the name of the predictor whose formula has the outcome
BY_CUTPOINT = "cs"  # and of the one that holds its cs() terms


@dataclass(frozen=True)
class Predictor:
    """One formula on some rows. With `categories`, each after the first has its own copy of it."""

    name: str
    formula: Formula
    design: Design
    groups: list[Group]  # one for each group term of the formula
    splines: list[Group]
    offsets: Floats
    categories: list[str]

    @property
    def prefixes(self) -> list[str]:
        """What the labels of each of its linear predictors begin with."""
        return [f"{name}: " if name else "" for name in self.categories[1:] or [self.name]]

    @property
    def steps(self) -> list[list[int]]:
        """The design's columns for each monotonic term."""
        names = [term_text(term) for term in self.formula.fixed.terms if term[0].function == "mo"]
        return [[at for at, term in enumerate(self.design.terms) if term == one] for one in names]

    def varying(self) -> Iterator[tuple[Group, dict[int, float]]]:
        """Each term with an sd, and the sign with which it enters each linear predictor."""
        terms: list[Group] = []
        for term, group in zip(self.formula.groups, self.groups, strict=True):
            terms += [group] if term.correlated else group.uncorrelated()
        signs = {prefix: {at: 1.0} for at, prefix in enumerate(self.prefixes)}
        if len(signs) > 1:
            # The baseline has effects too, so that which category it is changes nothing.
            signs = {f"{self.categories[0]}: ": dict.fromkeys(range(len(signs)), -1.0)} | signs
        for group in terms + self.splines:
            yield from ((replace(group, prefix=prefix), into) for prefix, into in signs.items())

    def only(self, coefficients: list[str]) -> "Predictor":
        return replace(self, design=self.design.only(coefficients))

    def coding(self) -> PredictorCoding:
        levels = [group.levels for group in self.groups]
        return PredictorCoding(self.name, self.design.names, self.design.terms, levels)


def settings_of(model: Model, name: str) -> Mapping[str, Any]:
    """What the declaration says about one predictor's coefficients."""
    main = model.declaration.get("coefficients", {})
    settings: Mapping[str, Any] = model.declaration.get("predictors", {}).get(name, main)
    return settings


def formulas_of(model: Model, header: Collection[object], request: Request) -> dict[str, Formula]:
    """The formula of each predictor, the main one first."""
    reserved = named_columns(request.options, "trials", "weights")
    reserved += sources(further_columns(model, request.options, header))
    names = [name for name in header if name not in reserved]
    main = parse_formula(request.formula, names)
    if main.response is None:
        raise FormulaError(f"The formula {request.formula!r} needs an outcome on the left of ~.")
    formulas, others = {MAIN: main}, [name for name in names if name not in main.response.columns]
    if main.by_cutpoint:
        formulas[BY_CUTPOINT] = Formula(None, Terms(True, main.by_cutpoint), (), ())
    for name in model.declaration.get("predictors", {}):
        text = request.options.get(name, "~ 1")
        if not isinstance(text, str) or text.partition("~")[0].strip():
            raise FormulaError(f'{name} is a formula with nothing on the left: {name}="~ x".')
        formulas[name] = parse_formula(text, others)
        if set(formulas[name].columns()) & set(main.response.columns):
            raise FormulaError(f"The outcome cannot be a predictor in {name}. Remove it.")
    return formulas


def cutpoint_names(categories: list[str]) -> list[str]:
    return [f"{low}|{high}" for low, high in pairwise(categories)]


def predictor_on(
    model: Model,
    name: str,
    formula: Formula,
    rows: Evaluator,
    categories: list[str],
    known: PredictorCoding | None = None,
) -> Predictor:
    """One formula on these rows, with every column of its design."""
    kind = model.declaration.get("response") if name in (MAIN, BY_CUTPOINT) else None
    _require_support(model, formula, kind)
    if kind == "ordered" or formula.strata:  # Cutpoints are intercepts, and a set's cancels.
        design = build_design(replace(formula.fixed, intercept=True), rows)
        design = design.only(design.names[1:])
    else:
        coding = settings_of(model, name).get("coding", "treatment")
        design = build_design(formula.fixed, rows, coding)
    if name == BY_CUTPOINT:
        categories = ["", *cutpoint_names(categories)]
    elif kind != "category":
        categories = []
    if (count := len(design.names) * (len(categories) - 1)) > MOST_COLUMNS:
        raise FormulaError(
            f"{len(design.names):,} coefficients for each of {len(categories) - 1} categories make "
            f"{count:,}, over the limit of {MOST_COLUMNS:,}. Merge categories or drop terms."
        )
    levels = known.groups if known else [[] for _ in formula.groups]
    return Predictor(
        name,
        formula,
        design,
        [group_on(term, rows, seen) for term, seen in zip(formula.groups, levels, strict=True)],
        [spline_on(term, rows) for term in formula.smooths],
        sum(map(rows.column_of_numbers, formula.offsets), np.zeros(len(rows.weight))),
        categories,
    )


def _require_support(model: Model, formula: Formula, kind: str | None) -> None:
    """A program can take a kind of term if it reads that term's data."""
    takes = {one.name: one.base for one in declared(model.source, "data")}
    varies = any(one.name == "z" for one in declared(model.source, "parameters"))
    if formula.groups and not (varies and "member" in takes):
        raise FormulaError(f"The {model.name} model has no group terms. Use the group as a factor.")
    if formula.smooths and not (varies and "S" in takes):
        raise FormulaError(f"The {model.name} model takes no s(). Use poly().")
    if any(part.function == "mo" for part in formula.predictors) and "steps" not in takes:
        raise FormulaError(f"The {model.name} model takes no mo(). Use C().")
    if formula.by_cutpoint and not (kind == "ordered" and takes.get("offsets") == "matrix"):
        raise FormulaError(f"The {model.name} model takes no cs(), which is for ordinal models.")
    if formula.strata and "cases" not in takes:
        raise FormulaError(f"strata() is for the conditional_logistic model, not {model.name}.")
    if "rival_X" in takes and not formula.strata:
        raise FormulaError(
            f'The {model.name} model needs its sets named: "case ~ x + strata(set)".'
        )
    one_for_each = kind == "category" and takes.get("offsets") == "matrix"
    if formula.offsets and ("offsets" not in takes or one_for_each):
        raise FormulaError(f"The {model.name} model takes no offset. Remove it.")
