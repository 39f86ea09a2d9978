"""The statements of a block as a tree. Expressions stay as tokens."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from bayeszoo.stan.source import block_body
from bayeszoo.stan.tokens import Tokens, closing, find, text_at

_HEADED = ("for", "while", "if", "profile")


@dataclass(frozen=True)
class Statement:
    """A "simple" statement, a "block", a "function", or a "for", "while", "if" or "profile".

    Tokens know their places, so two readings of one statement are equal and no others are.
    """

    kind: str
    tokens: Tokens
    # A loop's range, a condition, or a function's signature.
    head: Tokens = field(default=(), compare=False)
    body: tuple["Statement", ...] = field(default=(), compare=False)

    @property
    def line(self) -> int:
        """The line on which the statement starts."""
        return self.tokens[0].line


@lru_cache(maxsize=256)
def statements(source: str, block: str) -> tuple[Statement, ...]:
    """The top-level statements of a block, or the definitions in the functions block."""
    tokens = block_body(source, block)
    return tuple(_functions(tokens) if block == "functions" else _sequence(tokens))


def simple_statements(
    roots: Iterable[Statement], parents: tuple[Statement, ...] = ()
) -> Iterator[tuple[Statement, tuple[Statement, ...]]]:
    """Each simple statement in order, with the statements that enclose it, outermost first."""
    for statement in roots:
        if statement.kind == "simple":
            yield statement, parents
        else:
            yield from simple_statements(statement.body, (*parents, statement))


def function_name(definition: Statement) -> str:
    """The name that a definition in the functions block gives its function."""
    brackets = [at for at, token in enumerate(definition.head) if token.text == "("]
    last = len(definition.head) - 1
    opening = next((at for at in brackets if closing(definition.head, at) == last), 0)
    return text_at(definition.head, opening - 1)


def _functions(tokens: Tokens) -> Iterator[Statement]:
    start = 0
    while (opening := find(tokens, "{", ";", start=start)) < len(tokens):
        end = opening + 1
        if tokens[opening].text == "{":
            body = _statement(tokens, opening)
            end = opening + len(body.tokens)
            yield Statement("function", tokens[start:end], tokens[start:opening], body.body)
        start = end


def _sequence(tokens: Tokens) -> Iterator[Statement]:
    start = 0
    while start < len(tokens):
        statement = _statement(tokens, start)
        yield statement
        start += len(statement.tokens)


def _statement(tokens: Tokens, start: int) -> Statement:
    first = tokens[start].text
    if first == "{":
        end = closing(tokens, start)
        # An array literal can open a statement too: {a, b} ~ normal(0, 1);
        if text_at(tokens, end + 1) != "~":
            inner = tuple(_sequence(tokens[start + 1 : end]))
            return Statement("block", tokens[start : end + 1], body=inner)
    if first in _HEADED and text_at(tokens, start + 1) == "(":
        after_head = closing(tokens, start + 1) + 1
        if after_head < len(tokens):
            body = [_statement(tokens, after_head)]
            end = after_head + len(body[0].tokens)
            if first == "if" and text_at(tokens, end) == "else" and end + 1 < len(tokens):
                body.append(_statement(tokens, end + 1))
                end += 1 + len(body[1].tokens)
            head = tokens[start + 2 : after_head - 1]
            return Statement(first, tokens[start:end], head, tuple(body))
    return Statement("simple", tokens[start : find(tokens, ";", start=start) + 1])
