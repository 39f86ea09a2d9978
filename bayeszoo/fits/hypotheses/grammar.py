"""Reading a hypothesis into a tree of names, numbers and operations. Nothing is run as Python."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from bayeszoo.errors import FormulaError, suggest

EXAMPLES = 'such as "smoke > 0", "-0.1 < age < 0.1" or "a > b and a > 0"'
SIGNS = ("<", "<=", ">", ">=", "=", "==", "!=")
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")},
    "logit": special.logit,
    "inv_logit": special.expit,
}
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "sum": lambda *terms: reduce(np.add, terms),
    "negative": np.negative,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    **_FUNCTIONS,
}
_SPELLINGS = {"&": "and", "&&": "and", "|": "or", "||": "or", "**": "^", "≤": "<=", "≥": ">=",
              "≠": "!=", "\N{MINUS SIGN}": "-"}  # fmt: skip
_OTHER_TOKENS = (
    r"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
    r"|(?P<word>[^\W\d][\w.]*(?:\[[^\]]*\])?(?::[^\W\d][\w.]*(?:\[[^\]]*\])?)*)"
    r"|\*\*|&&|\|\||[<>=!]=|\S"
)
_DEEPEST = 40


@dataclass(frozen=True)
class Node:
    """An operation on other nodes, or a "name" or "number" with its `value`."""

    operation: str
    parts: tuple["Node", ...] = ()
    value: Any = None  # for a chain of comparisons, its signs

    def walk(self) -> list["Node"]:
        """This node and all below it."""
        return [self, *(below for part in self.parts for below in part.walk())]

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        """The arithmetic, given each name's values."""
        if not self.parts:
            return values[self.value] if self.operation == "name" else self.value
        return _ARITHMETIC[self.operation](*(part.evaluate(values) for part in self.parts))

    @property
    def members(self) -> tuple["Node", ...]:
        """A list's elements, or else the node itself."""
        return self.parts if self.operation == "set" else (self,)

    @property
    def is_arithmetic(self) -> bool:
        return all(not node.parts or node.operation in _ARITHMETIC for node in self.walk())

    def __str__(self) -> str:
        if not self.parts:
            return str(self.value) if self.operation == "name" else f"{self.value:.12g}"
        if self.operation in _FUNCTIONS:
            return f"{self.operation}({self.parts[0]})"
        parts = [f"({part})" if part.operation == "sum" else str(part) for part in self.parts]
        if self.operation == "negative":
            return f"-{parts[0]}"
        return f" {self.operation.replace('sum', '+')} ".join(parts).replace("+ -", "- ")


def read(text: str, names: Mapping[str, list[str]]) -> Node:
    """The tree of `text`, in which each of `names` stands for one parameter or more."""
    reader = _Reader(text, names)
    tree = reader.joined("or", 0)
    if reader.tokens:
        raise reader.stuck()
    return tree


class _Reader:
    """Recursive descent, from the loosest operator to the tightest."""

    def __init__(self, text: str, names: Mapping[str, list[str]]) -> None:
        self.text, self.names = text, names
        # A parameter's name may hold anything, as sd(1 | site) does, so names are matched first.
        mentioned = sorted((name for name in names if name in text), key=len, reverse=True)
        known = "|".join(map(re.escape, mentioned)) or "(?!)"
        pattern = rf"`(?P<quoted>[^`]*)`|(?P<name>{known})(?![\w.\[(:])|{_OTHER_TOKENS}"
        self.tokens = [self._token(match) for match in re.finditer(pattern, text)][::-1]

    def _token(self, match: re.Match[str]) -> Node | str:
        word = match[match.lastgroup or 0]
        if match.lastgroup == "number":
            return Node("number", value=float(word))
        if match.lastgroup in ("quoted", "name") and word in self.names:
            members = tuple(Node("name", value=name) for name in self.names[word])
            return Node("set", members) if members[1:] else members[0]
        if match.lastgroup is None or word in ("and", "or", *_FUNCTIONS):
            return _SPELLINGS.get(word, word)
        if self.text.startswith("(", match.end()):
            calls = [name for name in self.names if name.startswith(f"{word}(")]
            advice = suggest(self.text, calls) if calls else suggest(word, _FUNCTIONS)
            raise FormulaError(f"A hypothesis cannot call {word}(). {advice}")
        factor = word.partition("[")[0]
        is_level = factor in self.names and self.names[factor][0].startswith(f"{factor}[")
        baseline = " For a factor's baseline level, write 0." if is_level else ""
        advice = suggest(word, self.names)
        raise FormulaError(f"The fit has no parameter {word!r}. {advice}{baseline}")

    def stuck(self) -> FormulaError:
        where = f"at {str(self.tokens[-1])!r}" if self.tokens else "at its end"
        return FormulaError(
            f"Cannot read {self.text!r} {where}. A hypothesis is a comparison, {EXAMPLES}."
        )

    def take(self, *wanted: str) -> str | None:
        return str(self.tokens.pop()) if self.tokens and self.tokens[-1] in wanted else None

    def joined(self, word: str, depth: int) -> Node:
        parts: list[Node] = []
        while not parts or self.take(word):
            parts.append(self.joined("and", depth) if word == "or" else self.chain(depth))
        return Node(word, tuple(parts)) if parts[1:] else parts[0]

    def chain(self, depth: int) -> Node:
        sides, signs = [self.sum(depth)], []
        while sign := self.take(*SIGNS):
            signs.append(sign)
            sides.append(self.sum(depth))
        return Node("chain", tuple(sides), tuple(signs)) if signs else sides[0]

    def sum(self, depth: int) -> Node:
        terms = [self.product(depth)]
        while sign := self.take("+", "-"):
            term = self.product(depth)
            terms.append(term if sign == "+" else Node("negative", (term,)))
        return Node("sum", tuple(terms)) if terms[1:] else terms[0]

    def product(self, depth: int) -> Node:
        found = self.power(depth)
        while sign := self.take("*", "/"):
            depth += 1
            found = Node(sign, (found, self.power(depth)))
        return found

    def power(self, depth: int) -> Node:
        if depth > _DEEPEST:
            raise FormulaError(f"A hypothesis may nest {_DEEPEST} operations at most. Simplify it.")
        if sign := self.take("-", "+"):
            found = self.power(depth + 1)
            return Node("negative", (found,)) if sign == "-" else found
        base = self.atom(depth + 1)
        return Node("^", (base, self.power(depth + 1))) if self.take("^") else base

    def atom(self, depth: int) -> Node:
        if self.tokens and isinstance(leaf := self.tokens[-1], Node):
            self.tokens.pop()
            return leaf
        function = self.take(*_FUNCTIONS)
        if not self.take("("):
            raise self.stuck()
        members = [self.joined("or", depth)]
        while self.take(","):
            members.append(self.joined("or", depth))
        if not self.take(")"):
            raise self.stuck()
        if function:
            members = [Node(function, (one,)) for member in members for one in member.members]
        members = [one for member in members for one in member.members]
        return Node("set", tuple(members)) if members[1:] else members[0]
