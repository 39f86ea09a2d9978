"""The models that a formula allows. A model is an integer with one bit for each of its terms."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayeszoo.errors import FormulaError, suggest
from bayeszoo.formulas.formula import (
    Formula,
    Term,
    Terms,
    formula_text,
    group_text,
    parse_formula,
    term_text,
)
from bayeszoo.numerics.logs import log_sum_exp
from bayeszoo.problems.regression.predictors import BY_CUTPOINT, MAIN
from bayeszoo.support.arrays import Array, Floats

MOST_TERMS = 200
_NO_TERMS = Terms(True, ())


def bits(model: int) -> Iterator[int]:
    """The positions of a model's terms, in order."""
    while model:
        lowest = model & -model
        yield lowest.bit_length() - 1
        model ^= lowest


@dataclass(frozen=True)
class Choice:
    """Something that a model may have or lack."""

    predictor: str
    text: str  # as a formula spells it
    kind: str  # "fixed", "group", or "flexible": s(x) or cs(x), which takes the place of x
    parts: Term = ()

    @property
    def name(self) -> str:
        return f"{self.predictor}: {self.text}" if self.predictor else self.text

    def needs(self, other: "Choice") -> bool:
        margin = other.kind == "fixed" and set(other.parts) <= set(self.parts)
        return other == self or (other.predictor == self.predictor and margin)


@dataclass(frozen=True)
class Region:
    """The models that have some terms and lack others."""

    having: int
    lacking: int

    def holds(self, has: Array) -> Array:
        """Marks its rows in a table of `Space.membership`."""
        having, lacking = (has[:, list(bits(terms))] for terms in (self.having, self.lacking))
        return np.asarray(having.all(axis=1) & ~lacking.any(axis=1))

    def log_mass(self, has: Array, log_weights: Floats) -> float:
        return log_sum_exp(np.append(log_weights[self.holds(has)], -np.inf))


@dataclass(frozen=True)
class Space:
    """The subsets of the choices that hold the forced ones and respect marginality."""

    formulas: Mapping[str, Formula]  # of the largest model, by predictor
    choices: tuple[Choice, ...]  # each after those that it needs
    below: tuple[int, ...]  # for each term: itself and the terms that it needs
    above: tuple[int, ...]  # for each term: itself and the terms that need it
    forced: int

    @property
    def largest(self) -> Formula:
        return self.formulas[MAIN]

    @cached_property
    def names(self) -> list[str]:
        return [choice.name for choice in self.choices]

    @property
    def full(self) -> int:
        return (1 << len(self.below)) - 1

    @property
    def free(self) -> int:
        return self.full ^ self.forced

    @cached_property
    def _interactions(self) -> int:
        return sum(1 << at for at, needed in enumerate(self.below) if needed != 1 << at)

    def closure(self, model: int) -> int:
        """The smallest allowed model with these terms."""
        for at in bits(model & self._interactions):
            model |= self.below[at]
        return model | self.forced

    def allows(self, model: int) -> bool:
        return self.closure(model) == model

    def sides(self, at: int) -> tuple[Region, Region]:
        """The models with a term, and those without it."""
        return Region(self.below[at], 0), Region(0, self.above[at])

    def matched_sides(self, at: int) -> tuple[Region, Region]:
        """The same among the models with the term's margins and none of its interactions."""
        below, above, own = self.below[at], self.above[at], 1 << at
        return Region(below, above ^ own), Region(below ^ own, above)

    def enumerate(self) -> list[int]:
        models = [self.forced]
        for at in bits(self.free):
            needed = self.below[at] ^ 1 << at
            models += [model | 1 << at for model in models if model & needed == needed]
        return models

    def membership(self, models: Sequence[int]) -> Array:
        """Whether each model (row) has each term (column)."""
        width = len(self.below) // 8 + 1
        packed = np.frombuffer(b"".join(one.to_bytes(width, "little") for one in models), np.uint8)
        table = np.unpackbits(packed.reshape(-1, width), 1, len(self.below), "little")
        return table.view(bool)

    def formula(self, model: int, predictor: str = MAIN) -> str:
        """One predictor's formula in a model."""
        own, start, offsets = self._spelling[predictor]
        for flexible, plain in self._replacing:
            model &= ~plain if model & flexible else model
        terms = [self.choices[at].text for at in bits(model & own)] or ["1"]
        return f"{start} {' + '.join(terms + offsets)}"

    def options(self, model: int) -> dict[str, str]:
        """The formulas of a model's other predictors, as `fit` takes them."""
        return {name: self.formula(model, name) for name in self.formulas if name != MAIN}

    def label(self, model: int) -> str:
        others = (f"{name} {text}" for name, text in self.options(model).items())
        return ", ".join([self.formula(model), *others])

    @cached_property
    def _spelling(self) -> dict[str, tuple[int, str, list[str]]]:
        """For each predictor: its terms' bits, and what comes before and after them."""
        return {
            name: (
                sum(1 << at for at, one in enumerate(self.choices) if one.predictor == name),
                outcome_side(formula),
                _always(formula),
            )
            for name, formula in self.formulas.items()
        }

    @cached_property
    def _replacing(self) -> list[tuple[int, int]]:
        return [
            (1 << at, 1 << self.choices.index(_fixed(one.predictor, one.parts)))
            for at, one in enumerate(self.choices)
            if one.kind == "flexible"
        ]


def outcome_side(formula: Formula) -> str:
    return f"{formula.response.text} ~" if formula.response else "~"


def space_of(
    formulas: Mapping[str, Formula],
    force: Any,
    free: Any,
    columns: Iterable[object],
    main_effects: bool,
) -> Space:
    """Every model has the terms in `force`, and the group terms that are not in `free`.

    With `main_effects`, every model has those too.
    """
    formulas = {name: one for name, one in formulas.items() if name != BY_CUTPOINT}
    choices = tuple(one for name, formula in formulas.items() for one in _choices(name, formula))
    if len(choices) > MOST_TERMS:
        raise FormulaError(
            f"The formula has {len(choices):,} terms, over a search's limit of {MOST_TERMS}. Drop "
            "some, or limit the interactions as in (a + b + c)^2."
        )
    below = [sum(1 << at for at, x in enumerate(choices) if one.needs(x)) for one in choices]
    above = [sum(1 << at for at, x in enumerate(choices) if x.needs(one)) for one in choices]
    forced = sum(
        1 << at
        for at, one in enumerate(choices)
        if one.kind == "group" or (main_effects and len(one.parts) == 1)
    )
    for at in _named("free", free, choices, columns):
        if choices[at].kind == "group":
            forced &= ~(1 << at)
    for at in _named("force", force, choices, columns):
        forced |= below[at]
    space = Space(formulas, choices, tuple(below), tuple(above), forced)
    if not space.free:
        raise FormulaError(
            "There is only one model, so nothing to search. Add terms, force fewer, or use fit()."
        )
    return space


def _fixed(predictor: str, parts: Term) -> Choice:
    return Choice(predictor, term_text(parts), "fixed", parts)


def _choices(name: str, formula: Formula) -> list[Choice]:
    terms = sorted(formula.fixed.terms + formula.by_cutpoint, key=len)
    found = [_fixed(name, parts) for parts in terms]
    for smooth in formula.smooths:
        alone = Formula(None, Terms(True, ((smooth.x,),)), (), (), (smooth,))
        found.append(Choice(name, formula_text(alone).removeprefix("~ "), "flexible", (smooth.x,)))
    found += [Choice(name, f"cs({term_text(x)})", "flexible", x) for x in formula.by_cutpoint]
    return found + [Choice(name, group_text(group), "group") for group in formula.groups]


def _always(formula: Formula) -> list[str]:
    """What the formula holds besides its choices, such as offsets."""
    rest = replace(formula, response=None, fixed=_NO_TERMS, groups=(), smooths=(), by_cutpoint=())
    return [text] if (text := formula_text(rest).removeprefix("~ ")) != "1" else []


def _named(
    option: str, given: Any, choices: tuple[Choice, ...], columns: Iterable[object]
) -> Iterator[int]:
    """The positions of the terms that an option names. Another predictor's are as "zero: x"."""
    texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if given is not None and not all(isinstance(text, str) and text.strip() for text in texts):
        raise FormulaError(f'{option} must name terms, such as ["age", "(1 | g)"], not {given!r}.')
    for text in [] if given is None else texts:
        name, _, rest = text.partition(": ")
        if not any(one.predictor == name for one in choices):
            name, rest = MAIN, text
        for wanted in _choices(name, parse_formula(f"~ {rest}", columns)):
            alike = [
                at
                for at, one in enumerate(choices)
                if (one.predictor, one.kind, set(one.parts))
                == (name, wanted.kind, set(wanted.parts))
                and (one.kind != "group" or one == wanted)
            ]
            if not alike:
                offered = suggest(wanted.name, (one.name for one in choices))
                raise FormulaError(
                    f"Cannot {option} {wanted.name!r}, which is not in the formula. {offered}"
                )
            yield from alike
