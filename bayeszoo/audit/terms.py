"""The terms that a program adds to its target, sorted into prior and likelihood."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from bayeszoo.audit.flow import Flow, Site, assignments, flow_of
from bayeszoo.stan.densities import Density, called, sampled
from bayeszoo.stan.tokens import Tokens, closing, find, names_in, outermost, spell, text_at

_LOOSER_THAN_PLUS = ("?", "||", "&&", "==", "!=", "<", "<=", ">", ">=")
_LONGEST_QUOTE = 60


@dataclass(frozen=True, eq=False)
class Term:
    """A `~` statement, or one summand of a `target +=` statement."""

    site: Site
    tokens: Tokens  # with its sign
    total: str  # what it is added to; nothing if it is a whole statement
    density: Density | None  # if the term is exactly one log density
    uses: tuple[tuple[Density, str], ...]  # every probability function that feeds it, with scope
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
    def densities(self) -> list[tuple[Density, str]]:
        """The probability functions that feed it, other than cumulative ones."""
        return [(density, scope) for density, scope in self.uses if not density.cumulative]


@dataclass(frozen=True)
class Target:
    """A program's terms by role."""

    flow: Flow
    prior: tuple[Term, ...]
    likelihood: tuple[Term, ...]
    observed: frozenset[str]  # the data that the likelihood describes


@lru_cache(maxsize=32)
def target_of(source: str) -> Target:
    """The terms of a program.

    A term is likelihood only on positive grounds. Any other counts as prior, because the prior's
    mass is checked afterwards: a wrong guess then ends in a refusal, not in a wrong evidence.
    """
    flow = flow_of(source)
    totals = {"target", "jacobian", *_running_totals(flow)}
    terms = [term for site in flow.sites for term in _terms(flow, site, totals)]
    uses = [use for term in terms for use in term.densities]
    on_data = [use for use in uses if not flow.parameters_in(use[0].variate, use[1])]
    on_data += [use for use in uses if _is_residual(flow, use[0].variate, use[1]) and not on_data]
    observed = {name for one, scope in on_data for name in _described(flow, one.variate, scope)}
    on_data += [use for use in uses if flow.data_in(use[0].variate, use[1]) & observed]
    prior_laws = {use[0].key for use in uses if use not in on_data}

    def is_likelihood(term: Term) -> bool:
        if term.densities:
            return any(use in on_data for use in term.densities)
        if term.uses and is_subtracted(term):
            # The probability of a range normalises a prior, even one whose scale comes from data.
            limits = set[str]().union(*(flow.data_in(one.variate, at) for one, at in term.uses))
            is_number = not term.parameters and not limits & observed
            if is_number or all(one.key in prior_laws for one, _ in term.uses):
                return False
        if flow.reach(term.tokens + term.site.control, term.site.scope) & observed:
            return True
        # Censoring and truncation use the cumulative function of the likelihood's own law.
        families = {_family(flow, *use) for use in on_data}
        return bool(term.parameters) and any(_family(flow, *use) in families for use in term.uses)

    likelihood = tuple(filter(is_likelihood, terms))
    prior = tuple(term for term in terms if term not in likelihood)
    return Target(flow, prior, likelihood, frozenset(observed))


def is_subtracted(term: Term) -> bool:
    """Whether a minus sign leads the term."""
    return term.tokens[0].text == "-"


def summands(tokens: Tokens) -> list[Tokens]:
    """An expression cut before each plus or minus that joins two of its terms."""
    if find(tokens, *_LOOSER_THAN_PLUS) < len(tokens):
        return [tokens]
    cuts = [
        at
        for at in outermost(tokens)
        if at
        and tokens[at].text in ("+", "-")
        and (tokens[at - 1].kind != "symbol" or tokens[at - 1].text in ")]}'")
    ]
    return [tokens[start:stop] for start, stop in pairwise([0, *cuts, len(tokens)]) if tokens]


def residual_data(flow: Flow, tokens: Tokens, scope: str) -> set[str]:
    """The data `y` of a variate such as `y - mu`, whose density is also the density of `y`."""
    parts = summands(tokens)
    name = text_at(tokens, 0)
    if len(parts) == 1 and not scope and is_variable(tokens) and name not in flow.parameters:
        values = [step.value for step in flow.definitions.get(name, []) if step.value]
        found = [_shifted_data(flow, summands(value), scope) for value in values]
        return set().union(*found) if all(found) else set()
    return _shifted_data(flow, parts, scope)


def _shifted_data(flow: Flow, parts: list[Tokens], scope: str) -> set[str]:
    bare = [part[1:] if part[0].text in ("+", "-") else part for part in parts]
    fixed = [part for part in bare if not flow.parameters_in(part, scope)]
    return {name for part in fixed if is_variable(part) for name in flow.data_in(part, scope)}


def is_variable(tokens: Tokens) -> bool:
    """Whether an expression is a name with nothing but indices after it."""
    rest = [tokens[at].text for at in outermost(tokens, 1)]
    return bool(tokens) and tokens[0].kind == "name" and set(rest) <= {"[", "]"}


def _is_residual(flow: Flow, tokens: Tokens, scope: str) -> bool:
    return bool(residual_data(flow, tokens, scope))


def _described(flow: Flow, variate: Tokens, scope: str) -> set[str]:
    if flow.parameters_in(variate, scope):
        return residual_data(flow, variate, scope)
    return flow.data_in(variate, scope)


def _family(flow: Flow, density: Density, scope: str) -> tuple[str, frozenset[str]]:
    """A distribution, whatever its link, and the parameters that its arguments depend on."""
    name = density.distribution.removesuffix("_glm").removesuffix("_id").removesuffix("_log")
    return name, frozenset(flow.parameters_in(sum(density.arguments, ()), scope))


def _terms(flow: Flow, site: Site, totals: set[str]) -> Iterator[Term]:
    tokens, scope = site.statement.tokens, site.scope

    def term(piece: Tokens, total: str, density: Density | None) -> Term:
        uses = [(density, scope)] if density else flow.densities_in(piece, scope)
        parameters = frozenset(flow.parameters_in(piece + site.control, scope))
        return Term(site, piece, total, density, tuple(uses), parameters)

    total = tokens[0].text
    if density := sampled(site.statement):
        yield term(tokens[:-1], "", density)
    elif total in totals and text_at(tokens, 1) == "+=":
        if spell(tokens[2:-1]) not in totals:
            yield from (term(part, total, _lone_density(part)) for part in summands(tokens[2:-1]))
    elif any(name.endswith("_jacobian") for name in names_in(tokens) - flow.functions.keys()):
        for _, _, value in assignments(site.statement):
            if any(token.text.endswith("_jacobian") for token in value[:-1]):
                yield term(value, "", None)


def _lone_density(tokens: Tokens) -> Density | None:
    tokens = tokens[1:] if tokens[0].text == "+" else tokens
    is_call = text_at(tokens, 1) == "(" and closing(tokens, 1) == len(tokens) - 1
    return (
        called(tokens)[0]
        if is_call and tokens[0].text.endswith(("_lpdf", "_lpmf")) and called(tokens)
        else None
    )


def _running_totals(flow: Flow) -> Iterator[str]:
    """Variables, like the `lprior` of brms, that only collect terms for one `target +=`."""
    for last in flow.sites:
        texts = [token.text for token in last.statement.tokens]
        if last.scope or last.parents or len(texts) != 4 or texts[:2] != ["target", "+="]:
            continue
        name = texts[2]
        mentions = [
            site for site in flow.sites if name in names_in(site.statement.tokens + site.control)
        ]
        if len(mentions) < 2 or mentions[-1] is not last:
            continue
        first, *additions = [
            [token.text for token in site.statement.tokens] for site in mentions[:-1]
        ]
        starts_at_zero = first in (["real", name, "=", "0", ";"], ["real", name, "=", "0.0", ";"])
        if starts_at_zero and all(
            one[:2] == [name, "+="] and name not in one[2:] for one in additions
        ):
            yield name
