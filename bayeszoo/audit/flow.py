"""Which variables each expression of a program depends on.

The analysis ignores the order of statements, so it can find too many dependencies but not too few.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from bayeszoo.stan.declarations import declarations, declared
from bayeszoo.stan.densities import Density, called
from bayeszoo.stan.statements import Statement, function_name, simple_statements, statements
from bayeszoo.stan.tokens import Tokens, closing, find, names_in, split, text_at, tokenize

ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", ".*=", "./=")
ADDING_SUFFIXES = ("_lp", "_jacobian")
_DENSITY_SUFFIXES = ("_lpdf", "_lpmf", "_lcdf", "_lccdf", "_cdf")
_SIZE_FUNCTIONS = ("size", "rows", "cols", "dims", "num_elements")


@dataclass(frozen=True)
class Site:
    """A simple statement in its place."""

    statement: Statement
    parents: tuple[Statement, ...]
    scope: str  # the function that holds it, or nothing

    @property
    def control(self) -> Tokens:
        """The ranges and conditions that decide how often the statement runs."""
        return tuple(token for parent in self.parents for token in parent.head)


@dataclass(frozen=True)
class Definition:
    """One source of a variable's value."""

    scope: str
    value: Tokens
    control: Tokens = ()


class Flow:
    """The dependencies of a program. A function's own variables are named "function.variable"."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.parameters = {one.name: one for one in declared(source, "parameters")}
        self.data = {one.name: one for one in declared(source, "data")}
        self.functions: dict[str, list[Statement]] = defaultdict(list)
        for definition in statements(source, "functions"):
            self.functions[function_name(definition)].append(definition)
        self.definitions: dict[str, list[Definition]] = defaultdict(list)
        self.sites: list[Site] = []
        self._followed: set[str] = set()
        for block in ("transformed data", "transformed parameters", "model"):
            self._read(statements(source, block), "")
        sizes = [size for one in (self.data | self.parameters).values() for size in one.sizes]
        self._sizes = {name for size in sizes for name in names_in(tokenize(size))}

    def reach(self, tokens: Tokens, scope: str = "", values_only: bool = False) -> set[str]:
        """Every name that feeds an expression; with `values_only`, not as an index or a test."""
        found, waiting = set(), [Definition(scope, tokens)]
        while waiting:
            step = waiting.pop()
            for name in _read_names(
                step.value + (() if values_only else step.control), values_only
            ):
                if (variable := self._qualified(name, step.scope)) not in found:
                    found.add(variable)
                    waiting += self.definitions.get(variable, [])
        return found

    def parameters_in(self, tokens: Tokens, scope: str = "") -> set[str]:
        """The parameters that an expression depends on in any way."""
        return self.reach(tokens, scope) & self.parameters.keys()

    def bounded_by(self, parameter: str) -> set[str]:
        """The parameters on which a parameter's declared bounds depend."""
        return self.parameters_in(tokenize(" + ".join(self.parameters[parameter].bounds)))

    def data_in(self, tokens: Tokens, scope: str = "") -> set[str]:
        """The data whose values enter an expression, leaving out sizes and indices."""
        reached = self.reach(tokens, scope, values_only=True) & self.data.keys()
        return {name for name in reached if self.data[name].sizes or name not in self._sizes}

    def densities_in(self, tokens: Tokens, scope: str = "") -> list[tuple[Density, str]]:
        """The probability functions whose values enter an expression, each with its scope."""
        steps = [Definition(scope, tokens)]
        for name in sorted(self.reach(tokens, scope, values_only=True)):
            steps += self.definitions.get(name, [])
        return [(density, step.scope) for step in steps for density in called(step.value)]

    def functions_called(self, names: set[str]) -> list[Statement]:
        """The user's functions among `names`, and those that they call, in order of definition."""
        found: set[Statement] = set()
        # A `~` statement calls foo_lpdf, and perhaps foo_lcdf, by the name foo.
        while (
            new := {
                definition
                for name, definitions in self.functions.items()
                if name in names
                or (name.endswith(_DENSITY_SUFFIXES) and name.rpartition("_")[0] in names)
                for definition in definitions
            }
            - found
        ):
            found |= new
            names = names_in(token for definition in new for token in definition.tokens)
        return sorted(found, key=lambda definition: definition.tokens[0].start)

    def own_density(self, density: Density) -> str | None:
        """The name of the user's function for a density, unless it is built in."""
        names = (f"{density.distribution}_{suffix}" for suffix in ("lpdf", "lpmf"))
        return next((name for name in names if name in self.functions), None)

    def calls_densities(self, function: str) -> bool:
        """Whether a user's function calls a density other than itself, however indirectly."""
        names = names_in(token for one in self.functions_called({function}) for token in one.tokens)
        return any(name.endswith(("_lpdf", "_lpmf")) for name in names - {function})

    def _qualified(self, name: str, scope: str) -> str:
        return f"{scope}.{name}" if scope and name not in self.functions else name

    def _define(self, name: str, scope: str, definition: Definition) -> None:
        self.definitions[self._qualified(name, scope)].append(definition)

    def _read(self, roots: tuple[Statement, ...], scope: str) -> None:
        for statement, parents in simple_statements(roots):
            site = Site(statement, parents, scope)
            self.sites.append(site)
            for loop in parents:
                if loop.kind == "for" and loop.head:
                    self._define(loop.head[0].text, scope, Definition(scope, loop.head[2:]))
            for name, index, value in assignments(statement):
                self._define(name, scope, Definition(scope, value, site.control + index))
            if statement.tokens[0].text == "return":
                self._define(scope, "", Definition(scope, statement.tokens[1:-1], site.control))
            self._follow_calls(site)

    def _follow_calls(self, site: Site) -> None:
        """Look inside the functions that add to the target or hide a density."""
        tokens = site.statement.tokens
        for at, token in enumerate(tokens):
            name = token.text
            if name not in self.functions or name.endswith(_DENSITY_SUFFIXES):
                continue
            if not (name.endswith(ADDING_SUFFIXES) or self.calls_densities(name)):
                continue
            for definition in self.functions[name]:
                passed = zip(signature(definition), _arguments(tokens, at), strict=False)
                for argument, value in passed:
                    self._define(
                        argument[-1].text, name, Definition(site.scope, value, site.control)
                    )
            if name not in self._followed:
                self._followed.add(name)
                for definition in self.functions[name]:
                    self._read(definition.body, name)


@lru_cache(maxsize=32)
def flow_of(source: str) -> Flow:
    """The dependencies of a program."""
    return Flow(source)


def assignments(statement: Statement) -> list[tuple[str, Tokens, Tokens]]:
    """Each variable that a statement declares or sets, with the indices and the value."""
    if variables := declarations(statement):
        return [(one.name, (), one.value) for one in variables]
    tokens = statement.tokens
    at = find(tokens, *ASSIGNMENTS)
    if at == len(tokens) or tokens[0].text in ("target", "jacobian"):
        return []
    # A bracket on the left unpacks a tuple into several variables.
    places = split(tokens[1 : at - 1], ",") if tokens[0].text == "(" else [tokens[:at]]
    return [(place[0].text, place[1:], tokens[at + 1 : -1]) for place in places if place]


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


def signature(definition: Statement) -> list[Tokens]:
    """The type and name of each argument of a user's function."""
    head = definition.head
    opening = [token.text for token in head].index(function_name(definition)) + 1
    return [part for part in split(head[opening + 1 : -1], ",") if part]


def _arguments(tokens: Tokens, at: int) -> list[Tokens]:
    """What the function named at `at` receives, directly or from reduce_sum or map_rect."""
    if text_at(tokens, at + 1) == "(":
        return split(tokens[at + 2 : closing(tokens, at + 1)], ",")
    passed = split(tokens[at + 2 : closing(tokens, at - 1)], ",")
    if text_at(tokens, at - 2).startswith("reduce_sum"):
        return [*passed[:1], (), (), *passed[2:]]
    return passed
