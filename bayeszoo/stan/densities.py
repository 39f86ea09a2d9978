"""Uses of a distribution: `y ~ normal(a, b)`, `normal_lpdf(y | a, b)`, `normal_lcdf(y | a, b)`."""

import re
from dataclasses import dataclass

from bayeszoo.stan.statements import Statement
from bayeszoo.stan.tokens import Tokens, closing, find, spell, split, text_at

_SUFFIXED = re.compile(r"(\w+)_(lu?p[dm]f|lc?cdf|cdf)")


@dataclass(frozen=True)
class Density:
    """A distribution applied to a variate."""

    distribution: str
    variate: Tokens
    arguments: tuple[Tokens, ...]
    cumulative: bool = False
    truncation: tuple[str | None, str | None] | None = None

    @property
    def law(self) -> str:
        """The distribution with its arguments, as in "normal(0, 1)"."""
        return f"{self.distribution}({', '.join(map(spell, self.arguments))})"

    @property
    def key(self) -> str:
        """The law in a form that ignores spacing."""
        return self.law.replace(" ", "")

    def call(self, suffix: str) -> str:
        """The Stan expression that evaluates it with a suffix such as "lpdf"."""
        return spell_call(
            f"{self.distribution}_{suffix}", spell(self.variate), *map(spell, self.arguments)
        )


def spell_call(function: str, variate: str, *arguments: str) -> str:
    """A call of a probability function, which has a bar only if it has arguments."""
    return f"{function}({variate}{' | ' if arguments else ''}{', '.join(arguments)})"


def sampled(statement: Statement) -> Density | None:
    """The density of a `~` statement."""
    tokens = statement.tokens
    tilde = find(tokens, "~")
    end = closing(tokens, tilde + 2)
    if tilde == 0 or text_at(tokens, tilde + 2) != "(" or end == len(tokens):
        return None
    truncation = None
    if text_at(tokens, end + 1) == "T":
        limits = tokens[end + 3 : closing(tokens, end + 2)]
        comma = find(limits, ",")
        truncation = (spell(limits[:comma]) or None, spell(limits[comma + 1 :]) or None)
    arguments = tuple(split(tokens[tilde + 3 : end], ","))
    return Density(tokens[tilde + 1].text, tokens[:tilde], arguments, truncation=truncation)


def called(tokens: Tokens) -> list[Density]:
    """Every probability function that an expression calls, outermost first."""
    found = []
    for at, token in enumerate(tokens):
        match = _SUFFIXED.fullmatch(token.text)
        if not match:
            continue
        if text_at(tokens, at + 1) == "(":
            parts = split(tokens[at + 2 : closing(tokens, at + 1)], "|", ",")
        elif text_at(tokens, at - 2).startswith("reduce_sum"):
            # The sliced variate comes first, then the grain size.
            parts = split(tokens[at + 2 : closing(tokens, at - 1)], ",")
            del parts[1:2]
        else:
            continue
        if parts:
            found.append(Density(match[1], parts[0], tuple(parts[1:]), "cdf" in match[2]))
    return found
