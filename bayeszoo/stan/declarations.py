"""The variables that a Stan program declares."""

from dataclasses import dataclass
from functools import lru_cache

from bayeszoo.stan.statements import Statement, statements
from bayeszoo.stan.tokens import Tokens, closing, find, spell, split, text_at

_SCALARS = ("int", "real", "complex", "tuple")
_SQUARE = ("cov_matrix", "corr_matrix", "cholesky_factor_cov", "cholesky_factor_corr")
_INFINITE = ("negative_infinity()", "positive_infinity()")
TYPES = frozenset(
    (
        *_SCALARS,
        *_SQUARE,
        *("vector", "row_vector", "matrix"),
        *("complex_vector", "complex_row_vector", "complex_matrix"),
        *("simplex", "unit_vector", "ordered", "positive_ordered"),
        *("sum_to_zero_vector", "sum_to_zero_matrix"),
        *("row_stochastic_matrix", "column_stochastic_matrix"),
    )
)


@dataclass(frozen=True)
class Declaration:
    """One variable. Sizes and bounds are Stan expressions."""

    name: str
    base: str  # the type without its array dimensions: "int", "vector", "simplex", "tuple"...
    array_sizes: tuple[str, ...]
    base_sizes: tuple[str, ...]  # two for every kind of matrix
    lower: str | None
    upper: str | None
    line: int
    full_type: str  # as written, with its sizes and constraints
    value: Tokens  # the initial value, if the declaration gives one

    @property
    def sizes(self) -> tuple[str, ...]:
        """The size along each axis, array axes first."""
        return self.array_sizes + self.base_sizes

    @property
    def bounds(self) -> tuple[str, ...]:
        """Whichever of the lower and upper bounds are declared."""
        return tuple(bound for bound in (self.lower, self.upper) if bound is not None)


@lru_cache(maxsize=128)
def declared(source: str, block: str) -> list[Declaration]:
    """The top-level variables of a block, in order."""
    return [one for statement in statements(source, block) for one in declarations(statement)]


def declared_type(source: str, block: str, name: str) -> str | None:
    """A top-level variable's type without its array dimensions, or None if it is not declared."""
    return next((one.base for one in declared(source, block) if one.name == name), None)


def declarations(statement: Statement) -> list[Declaration]:
    """The variables that a statement declares, if it is a declaration."""
    rest = statement.tokens[:-1]
    array_sizes: tuple[str, ...] = ()
    if text_at(rest, 0) == "array":
        array_sizes, rest = _bracketed(rest[1:], "[")
    base = text_at(rest, 0)
    if base not in TYPES:
        return []
    _, rest = _bracketed(rest[1:], "(")
    bounds = {}
    if text_at(rest, 0) == "<":
        end = find(rest, ">")
        bounds = {text_at(part, 0): spell(part[2:]) for part in split(rest[1:end], ",")}
        rest = rest[end + 1 :]
    sizes, rest = _bracketed(rest, "[")
    if base in _SQUARE and len(sizes) == 1:
        sizes *= 2
    lower, upper = (
        None if bounds.get(side) in _INFINITE else bounds.get(side) for side in ("lower", "upper")
    )
    full_type = spell(statement.tokens[: -1 - len(rest)])
    return [
        Declaration(
            part[0].text, base, array_sizes, sizes, lower, upper, part[0].line, full_type, part[2:]
        )
        for part in split(rest, ",")
        if part
    ]


def _bracketed(tokens: Tokens, bracket: str) -> tuple[tuple[str, ...], Tokens]:
    """The expressions in a leading bracket, if there is one, and the tokens after it."""
    if text_at(tokens, 0) != bracket:
        return (), tokens
    end = closing(tokens, 0)
    return tuple(spell(part) for part in split(tokens[1:end], ",")), tokens[end + 1 :]
