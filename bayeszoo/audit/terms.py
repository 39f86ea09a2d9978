"""The terms that a program adds to its target."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from bayeszoo.audit.flow import Flow, Site
from bayeszoo.stan.constants import normalised_names
from bayeszoo.stan.densities import Density, called, sampled
from bayeszoo.stan.inlining import inlined
from bayeszoo.stan.statements import Statement
from bayeszoo.stan.tokens import Tokens, closing, find, names_in, outermost, spell, split, text_at

_LOOSER_THAN_PLUS = ("?", "||", "&&", "==", "!=", "<", "<=", ">", ">=")
_LONGEST_QUOTE = 60


@dataclass(frozen=True, eq=False)
class Term:
    """A `~` statement, or one summand of a `target +=` statement."""

    site: Site
    tokens: Tokens  # with its sign
    density: Density | None  # if the term is one probability function, perhaps times `factor`
    factor: str
    uses: tuple[Density, ...]  # every probability function that feeds it
    reads: frozenset[str]  # every name that it depends on
    parameters: frozenset[str]

    @property
    def line(self) -> int:
        """The line on which the term starts."""
        return self.tokens[0].line

    @property
    def quoted(self) -> str:
        """The term as a message shows it."""
        text = spell(self.tokens).removeprefix("+").strip()
        return f"`{text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + '...'}`"

    @property
    def densities(self) -> list[Density]:
        """The probability functions that feed it, other than cumulative ones."""
        return [density for density in self.uses if not density.cumulative]

    @property
    def is_subtracted(self) -> bool:
        return self.tokens[0].text == "-"


@dataclass(frozen=True)
class Target:
    """A program's terms, and the statements that only pass a running total of them along."""

    flow: Flow
    terms: tuple[Term, ...]
    totals: frozenset[Statement]


@lru_cache(maxsize=32)
def target_of(source: str) -> Target:
    """The terms of a program, with every constant."""
    flow = Flow(inlined(normalised_names(source)))
    running = dict(_running_totals(flow))
    passing = frozenset(running.values())
    totals = {"target", "jacobian", *running}
    sites = [site for site in flow.sites if site.statement not in passing]
    return Target(flow, tuple(t for site in sites for t in _terms(flow, site, totals)), passing)


def _terms(flow: Flow, site: Site, totals: set[str]) -> Iterator[Term]:
    def term(tokens: Tokens, density: Density | None, factor: str = "") -> Term:
        reads = frozenset(flow.reach(tokens + site.control))
        uses = (density,) if density else tuple(flow.densities_in(tokens))
        return Term(site, tokens, density, factor, uses, reads, reads & set(flow.parameters))

    tokens = site.statement.tokens
    if density := sampled(site.statement):
        yield term(tokens[:-1], density)
    # A running total is given its first terms where it is declared.
    elif (start := int(tokens[0].text == "real")) + 3 < len(tokens) and tokens[
        start
    ].text in totals:
        value = tokens[start + 2 : -1]
        # A formula stays whole, since a vector in it repeats the numbers beside it.
        for part in _summands(value) if called(value) else [value]:
            if spell(part) not in ("0", "0.0"):
                yield term(part, *_lone_density(flow, part))


def _summands(tokens: Tokens) -> list[Tokens]:
    """An expression cut before each plus or minus that joins two of its terms."""
    while text_at(tokens, 0) == "(" and closing(tokens, 0) == len(tokens) - 1:
        tokens = tokens[1:-1]
    if find(tokens, *_LOOSER_THAN_PLUS) < len(tokens):
        return [tokens]
    cuts = [
        at
        for at in outermost(tokens)
        if at
        and tokens[at].text in ("+", "-")
        and (tokens[at - 1].kind != "symbol" or tokens[at - 1].text in ")]}'")
    ]
    return [tokens[start:stop] for start, stop in pairwise([0, *cuts, len(tokens)])]


def _lone_density(flow: Flow, tokens: Tokens) -> tuple[Density | None, str]:
    """The probability function of a term such as `n * normal_lccdf(u | m, s)`, and its factor."""
    factors = split(tokens[tokens[0].text == "+" :], "*")
    calls = [
        one
        for one in factors
        if text_at(one, 0).endswith(("_lpdf", "_lpmf", "_lcdf", "_lccdf"))
        and closing(one, 1) == len(one) - 1
    ]
    others = [one for one in factors if one not in calls]
    if len(calls) != 1 or tokens[0].text == "-" or flow.parameters_in(sum(others, ())):
        return None, ""
    if find(tokens, *_LOOSER_THAN_PLUS) < len(tokens):
        return None, ""
    return called(calls[0])[0], " * ".join(map(spell, others))


def _running_totals(flow: Flow) -> Iterator[tuple[str, Statement]]:
    """Variables, like the `lprior` of brms, that only collect terms for one `target +=`."""
    for last in flow.sites:
        texts = [token.text for token in last.statement.tokens]
        if last.control or len(texts) != 4 or texts[:2] != ["target", "+="]:
            continue
        name = texts[2]
        mentions = [
            one for one in flow.sites if name in names_in(one.statement.tokens + one.control)
        ]
        if len(mentions) < 2 or mentions[-1] is not last:
            continue
        first, *rest = [[token.text for token in one.statement.tokens] for one in mentions[:-1]]
        if first[:3] in (["real", name, "="], ["real", name, ";"]) and all(
            one[:2] == [name, "=" if at == 0 and len(first) == 3 else "+="] and name not in one[2:]
            for at, one in enumerate(rest)
        ):
            yield name, last.statement
