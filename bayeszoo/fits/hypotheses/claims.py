"""A hypothesis as alternatives, each a list of comparisons that must all hold."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import BayesZooError, FormulaError
from bayeszoo.fits.hypotheses.grammar import EXAMPLES, Node, read
from bayeszoo.support.arrays import Array, Floats

MOST_ALTERNATIVES = 64
_ZERO = Node("number", value=0.0)


@dataclass(frozen=True)
class Relation:
    """`left` is "=", "!=", ">" or ">=" `right`."""

    left: Node
    sign: str
    right: Node

    @property
    def names(self) -> list[str]:
        nodes = self.left.walk() + self.right.walk()
        return [node.value for node in nodes if node.operation == "name"]

    def excess(self, values: Mapping[str, Any]) -> Floats:
        """The left side less the right."""
        with np.errstate(all="ignore"):
            return np.asarray(self.left.evaluate(values) - self.right.evaluate(values))

    def __str__(self) -> str:
        return f"{self.left} {self.sign} {self.right}"


@dataclass(frozen=True)
class Statement:
    """A hypothesis that has been read. It is true where any of its alternatives is."""

    text: str
    names: list[str]  # the parameters that it mentions
    alternatives: list[list[Relation]]

    @property
    def equalities(self) -> list[Relation]:
        """Those of the first alternative."""
        return [one for one in self.alternatives[0] if one.sign == "="]

    @property
    def is_ordering(self) -> bool:
        """Whether it only says which parameters exceed which."""
        return all(
            one.sign.startswith(">") and one.left.operation == one.right.operation == "name"
            for relations in self.alternatives
            for one in relations
        )

    def satisfied(self, values: Mapping[str, Any]) -> Array:
        """For each point, how many alternatives have all their inequalities true."""
        count = np.zeros(len(values[self.names[0]]), int)
        for relations in self.alternatives:
            true = np.ones(len(count), bool)
            for one in relations:
                if one.sign in (">", ">="):
                    true &= one.excess(values) > 0 if one.sign == ">" else one.excess(values) >= 0
            count += true
        return count

    def require_defined(self, values: Mapping[str, Any], where: str = "some draws") -> None:
        for relations in self.alternatives:
            for one in relations:
                if np.isnan(one.excess(values)).any():
                    raise FormulaError(f"{one} is undefined for {where}. Restate it.")


def binding(relations: list[Relation]) -> list[Relation]:
    """The equalities, then the inequalities. "Not equal" rules out nothing."""
    return sorted((one for one in relations if one.sign != "!="), key=lambda one: one.sign != "=")


def zeros(names: list[str]) -> Statement:
    """The hypothesis that these parameters are all zero."""
    relations = [Relation(Node("name", value=name), "=", _ZERO) for name in names]
    return Statement(" and ".join(map(str, relations)), names, [relations])


def parse(
    text: str, names: Collection[str], terms: Mapping[str, list[str]] | None = None
) -> Statement:
    """Read a hypothesis about the parameters `names`. A term stands for the list of its own."""
    if not isinstance(text, str):
        raise BayesZooError(f"A hypothesis is text, {EXAMPLES}.")
    tree = read(text, {**(terms or {}), **{name: [name] for name in names}})
    alternatives = _alternatives(tree)
    mentioned = [node.value for node in tree.walk() if node.operation == "name"]
    if not mentioned:
        raise FormulaError(f"{text!r} names no parameter. State a comparison, {EXAMPLES}.")
    return Statement(text.strip(), list(dict.fromkeys(mentioned)), alternatives)


def probability(draws: pd.DataFrame, hypothesis: str) -> float:
    """The share of draws for which a statement is true.

    Parameters
    ----------
    draws
        A row for each draw and a column for each parameter.
    hypothesis
        Inequalities between arithmetic on the columns, joined by `and` and `or`.

    Returns
    -------
    float
        The posterior probability of the statement, if the draws are from the posterior.
    """
    statement = parse(hypothesis, list(draws.columns))
    if any(one.sign in ("=", "!=") for each in statement.alternatives for one in each):
        raise BayesZooError(
            "An exact value has posterior probability zero. State a region, such as "
            '"abs(x) < 0.1", or ask for its Bayes factor with a fit\'s test().'
        )
    values = {name: draws[name].to_numpy(float) for name in statement.names}
    statement.require_defined(values)
    return float(np.mean(statement.satisfied(values) > 0))


def _alternatives(node: Node) -> list[list[Relation]]:
    if node.operation == "or":
        found = [each for part in node.parts for each in _alternatives(part)]
        _require_few(len(found))
        return found
    if node.operation == "and":
        return _all_of([_alternatives(part) for part in node.parts])
    if node.operation != "chain":
        raise FormulaError(f"A hypothesis is a comparison, {EXAMPLES}.")
    return _all_of(
        [
            _without_abs(_relation(left, sign, right))
            for sign, sides in zip(node.value, pairwise(node.parts), strict=True)
            for left, right in _pairs(sign, *sides)
        ]
    )


def _pairs(sign: str, *sides: Node) -> list[tuple[Node, Node]]:
    """What is compared. (a, b) > c stands for a > c and b > c."""
    left, right = (side.members for side in sides)
    if not all(member.is_arithmetic for member in left + right):
        raise FormulaError(
            "Each side of a comparison is arithmetic on parameters, or a list such as (a, b). "
            "Join comparisons with `and` or `or`."
        )
    if sign in ("=", "==") and left[1:] and right[1:]:
        raise FormulaError("Two lists cannot be set equal. Write a = b = c, or join with `and`.")
    return list(product(left, right))


def _relation(left: Node, sign: str, right: Node) -> Relation:
    if sign.startswith("<"):
        return Relation(right, sign.replace("<", ">"), left)
    return Relation(left, sign.replace("==", "="), right)


def _all_of(parts: Sequence[list[list[Relation]]]) -> list[list[Relation]]:
    _require_few(math.prod(map(len, parts)))
    return [[one for each in chosen for one in each] for chosen in product(*parts)]


def _require_few(count: int) -> None:
    if count > MOST_ALTERNATIVES:
        raise FormulaError(
            f"The hypothesis splits into more than {MOST_ALTERNATIVES} cases. Use fewer of `or` "
            "and abs()."
        )


def _without_abs(relation: Relation) -> list[list[Relation]]:
    """The same comparison in smooth pieces."""
    left, sign, right = relation.left, relation.sign, relation.right
    bent = next((node for node in left.walk() + right.walk() if node.operation == "abs"), None)
    if bent is None or sign == "!=":
        return [[relation]]
    if sign == "=":
        raise FormulaError(f"{relation} has two solutions. State each as its own hypothesis.")
    both = bent.parts[0], Node("negative", bent.parts)
    cases = [
        _without_abs(Relation(_swapped(left, bent, one), sign, _swapped(right, bent, one)))
        for one in both
    ]
    if bent == right and bent not in left.walk():
        return _all_of(cases)
    signs = (_without_abs(Relation(one, ">=", _ZERO)) for one in both)
    return [each for pair in zip(cases, signs, strict=True) for each in _all_of(pair)]


def _swapped(node: Node, old: Node, new: Node) -> Node:
    if node == old:
        return new
    return replace(node, parts=tuple(_swapped(part, old, new) for part in node.parts))
