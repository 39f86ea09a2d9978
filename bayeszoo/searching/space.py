"""The models that a formula allows. A model is an integer with one bit for each of its terms."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayeszoo.errors import FormulaError, suggest
from bayeszoo.formulas.formula import Formula, parse_formula, term_text
from bayeszoo.support.arrays import Array

MOST_TERMS = 200


def bits(model: int) -> Iterator[int]:
    """The positions of a model's terms, in order."""
    while model:
        lowest = model & -model
        yield lowest.bit_length() - 1
        model ^= lowest


@dataclass(frozen=True)
class Space:
    """The subsets of a formula's terms that hold the forced terms and respect marginality."""

    largest: Formula
    below: tuple[int, ...]  # for each term: itself and the terms that it needs
    above: tuple[int, ...]  # for each term: itself and the terms that need it
    forced: int

    @cached_property
    def names(self) -> list[str]:
        return [term_text(term) for term in self.largest.fixed.terms]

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

    def enumerate(self) -> list[int]:
        models = [self.forced]
        # A formula lists each term after those that it needs.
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

    def formula(self, model: int) -> str:
        terms = [self.names[at] for at in bits(model)] or ["1"]
        offsets = [offset.text for offset in self.largest.offsets]
        return f"{outcome_side(self.largest)} {' + '.join(terms + offsets)}"


def outcome_side(formula: Formula) -> str:
    return f"{formula.response.text} ~" if formula.response else "~"


def space_of(formula: Formula, force: Any, columns: Iterable[object], main_effects: bool) -> Space:
    """`force` names the terms that every model has. With `main_effects`, every model has those."""
    terms = [frozenset(term) for term in formula.fixed.terms]
    if len(terms) > MOST_TERMS:
        raise FormulaError(
            f"The formula has {len(terms):,} terms, over a search's limit of {MOST_TERMS}. Drop "
            "some, or limit the interactions as in (a + b + c)^2."
        )
    below = tuple(sum(1 << at for at, other in enumerate(terms) if other <= one) for one in terms)
    above = tuple(sum(1 << at for at, other in enumerate(terms) if other >= one) for one in terms)
    forced = sum(1 << at for at, term in enumerate(terms) if main_effects and len(term) == 1)
    for text in _texts(force):
        for term in parse_formula(f"~ {text}", columns).fixed.terms:
            if frozenset(term) not in terms:
                offered = suggest(term_text(term), map(term_text, formula.fixed.terms))
                raise FormulaError(
                    f"Cannot force {term_text(term)!r}, which is not in the formula. {offered}"
                )
            forced |= below[terms.index(frozenset(term))]
    space = Space(formula, below, above, forced)
    if not space.free:
        raise FormulaError(
            "There is only one model, so nothing to search. Add terms, force fewer, or use fit()."
        )
    return space


def _texts(force: Any) -> list[str]:
    texts = list(force) if isinstance(force, Iterable) and not isinstance(force, str) else [force]
    if force is not None and not all(isinstance(text, str) and text.strip() for text in texts):
        raise FormulaError(f'force must name terms, such as ["age", "race"], not {force!r}.')
    return [] if force is None else texts
