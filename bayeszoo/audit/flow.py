"""Which variables each expression of a program depends on.

The analysis ignores the order of statements, so it can find too many dependencies but not too few.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from bayeszoo.stan.declarations import declarations, declared
from bayeszoo.stan.densities import Density, called
from bayeszoo.stan.statements import Statement, function_name, simple_statements, statements
from bayeszoo.stan.tokens import Tokens, closing, find, names_in, split, text_at, tokenize

RUN_BLOCKS = ("transformed data", "transformed parameters", "model")
_ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", ".*=", "./=")
_SIZE_FUNCTIONS = ("size", "rows", "cols", "dims", "num_elements")


@dataclass(frozen=True)
class Site:
    """A simple statement in its place."""

    statement: Statement
    parents: tuple[Statement, ...]
    block: str
    control: Tokens  # the ranges and conditions that decide how often it runs


class Flow:
    """The dependencies of a program whose functions add nothing to the target."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.parameters = {one.name: one for one in declared(source, "parameters")}
        self.data = {one.name: one for one in declared(source, "data")}
        self.derived = {one.name: one for one in declared(source, "transformed data")}
        self.variables = self.data | self.derived | self.parameters
        self.sites = [site for block in RUN_BLOCKS for site in _sites(source, block)]
        self.sizes = _names_of([size for one in self.variables.values() for size in one.sizes])
        # Each value that a variable is given, with the indices and conditions that go with it.
        self._definitions: dict[str, list[tuple[Tokens, Tokens]]] = defaultdict(list)
        for site in self.sites:
            for loop in site.parents:
                if loop.kind == "for" and loop.head:
                    value = loop.head[2:]
                    is_range = find(value, ":") < len(value)
                    self._definitions[loop.head[0].text] += [
                        ((), value) if is_range else (value, ())
                    ]
            for name, index, value in assignments(site.statement):
                self._definitions[name].append((value, site.control + index))
        # Transformed data that are random, or that size a parameter, are taken as given.
        self.given = self.derived.keys() & _names_of(
            [size for one in self.parameters.values() for size in one.sizes]
        )
        self.given |= {
            name
            for name in self.derived
            if any(other.endswith("_rng") for other in self.reach(tokenize(name)))
        }
        for name in self.given:
            del self._definitions[name]

    def reach(
        self, tokens: Tokens, values_only: bool = False, stop: Collection[str] = ()
    ) -> set[str]:
        """Every name that feeds an expression; with `values_only`, not as an index or a test."""
        found: set[str] = set()
        waiting = [tokens]
        while waiting:
            for name in set(_read_names(waiting.pop(), values_only)) - found:
                found.add(name)
                for value, control in () if name in stop else self._definitions.get(name, []):
                    waiting += [value] if values_only else [value, control]
        return found

    def parameters_in(self, tokens: Tokens) -> set[str]:
        """The parameters that an expression depends on in any way."""
        return self.reach(tokens) & self.parameters.keys()

    def data_in(self, tokens: Tokens, values_only: bool = False) -> set[str]:
        """The data that an expression depends on, other than sizes."""
        found = self.reach(tokens, values_only) & self.data.keys()
        return {name for name in found if self.data[name].sizes or name not in self.sizes}

    def densities_in(self, tokens: Tokens) -> list[Density]:
        """The probability functions whose values enter an expression."""
        names = sorted(self.reach(tokens, values_only=True))
        values = [value for name in names for value, _ in self._definitions.get(name, [])]
        return [density for value in (tokens, *values) for density in called(value)]

    def functions_called(self, names: set[str]) -> list[Statement]:
        """The user's functions among `names`, and those that they call, in order of definition."""
        defined, found = statements(self.source, "functions"), set[Statement]()
        while new := {one for one in defined if function_name(one) in names} - found:
            found |= new
            names = names_in(token for one in new for token in one.tokens)
        return [one for one in defined if one in found]


def _sites(source: str, block: str) -> Iterator[Site]:
    placed = list(simple_statements(statements(source, block)))
    exits = [parents for one, parents in placed if one.tokens[0].text in ("break", "continue")]
    for statement, parents in placed:
        # Whatever decides on leaving a loop controls all that the loop holds.
        around = [*parents, *(one for path in exits if path[0] in parents for one in path)]
        yield Site(statement, parents, block, tuple(token for one in around for token in one.head))


def assignments(statement: Statement) -> list[tuple[str, Tokens, Tokens]]:
    """Each variable that a statement declares or sets, with the indices and the value."""
    if variables := declarations(statement):
        return [(one.name, (), one.value) for one in variables]
    tokens = statement.tokens
    at = find(tokens, *_ASSIGNMENTS)
    if at == len(tokens) or tokens[0].text in ("target", "jacobian"):
        return []
    # A bracket on the left unpacks a tuple into several variables.
    places = split(tokens[1 : at - 1], ",") if tokens[0].text == "(" else [tokens[:at]]
    return [(place[0].text, place[1:], tokens[at + 1 : -1]) for place in places if place]


def _names_of(expressions: list[str]) -> set[str]:
    return names_in(tokenize(" ".join(expressions)))


def _read_names(tokens: Tokens, values_only: bool) -> Iterator[str]:
    at = 0
    while at < len(tokens):
        token = tokens[at]
        follows_value = at > 0 and (tokens[at - 1].kind == "name" or tokens[at - 1].text in ")]'")
        if token.text in _SIZE_FUNCTIONS and text_at(tokens, at + 1) == "(":
            at = closing(tokens, at + 1)
        elif values_only and token.text == "[" and follows_value:
            at = closing(tokens, at)
        elif token.kind == "name":
            yield token.text
        at += 1
