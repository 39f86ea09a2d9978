"""What the variate and the arguments of a density say about the parameters in them."""

from bayeszoo.audit.flow import Flow
from bayeszoo.stan.built_ins import POSITIVE_ARGUMENTS, SUPPORT
from bayeszoo.stan.densities import Density
from bayeszoo.stan.tokens import (
    Tokens,
    closing,
    find,
    names_in,
    outermost,
    spell,
    split,
    text_at,
    tokenize,
)

_SELECTORS = frozenset(
    (
        *("to_vector", "to_row_vector", "to_array_1d", "transpose", "diagonal"),
        *("head", "tail", "segment", "row", "col", "sub_row", "sub_col", "block"),
    )
)
_ELEMENTWISE = frozenset(("exp", "log", "sqrt", "square", "abs", "inv_logit", "tanh"))


def selected_parameter(flow: Flow, tokens: Tokens) -> str | None:
    """The parameter of an expression that only picks elements, as `b[2:K]` or `to_vector(z)` do."""
    name, rest = text_at(tokens, 0), tokens[1:]
    if name in _SELECTORS and text_at(tokens, 1) == "(":
        end = closing(tokens, 1)
        inner = tokens[2:end]
        comma = find(inner, ",")
        if flow.parameters_in(inner[comma:]):
            return None
        name, rest = selected_parameter(flow, inner[:comma]) or "", tokens[end + 1 :]
    only_indices = all(rest[at].text in ("[", "]", "'") for at in outermost(rest))
    return (
        name if name in flow.parameters and only_indices and not flow.parameters_in(rest) else None
    )


def invalid_conditions(flow: Flow, density: Density) -> list[str]:
    """Stan conditions under which a scale or rate is negative, or a probability exceeds one."""
    conditions = []
    for position, argument in enumerate(density.arguments):
        if position not in POSITIVE_ARGUMENTS.get(
            density.distribution, ()
        ) or not flow.parameters_in(argument):
            continue
        variable = flow.parameters.get(selected_parameter(flow, argument) or "")
        function = text_at(argument, 0) if closing(argument, 1) == len(argument) - 1 else ""
        is_probability = function in ("inv_logit", "Phi") or (
            variable and variable.bounds == ("0", "1")
        )
        if not (
            is_probability or function in ("exp", "square") or (variable and variable.lower == "0")
        ):
            conditions.append(f"min(@flat({spell(argument)})) < 0")
        if density.distribution in ("bernoulli", "binomial") and not is_probability:
            conditions.append(f"max(@flat({spell(argument)})) > 1")
    return conditions


def lag_conditions(flow: Flow, name: str, density: Density) -> list[str] | None:
    """Stan conditions under which each element depends only on earlier ones, as in a random walk.

    There are none if the parameter is not among its own arguments. None means that it is, in a way
    that this cannot follow.
    """
    limits = " + ".join(filter(None, density.truncation or ()))
    arguments = sum(density.arguments, ()) + tokenize(limits)
    if name not in flow.parameters_in(arguments):
        return []
    others = tuple(token for token in arguments if token.kind == "name" and token.text != name)
    if density.variate[0].text != name or name in flow.parameters_in(others):
        return None
    calls = names_in(one for at, one in enumerate(arguments) if text_at(arguments, at + 1) == "(")
    is_elementwise = density.distribution in SUPPORT and calls <= _ELEMENTWISE
    own = indices(density.variate, 0)
    conditions = [
        _precedes(indices(arguments, at), own, is_elementwise)
        for at, token in enumerate(arguments)
        if token.text == name
    ]
    return [condition for condition in conditions if condition] if all(conditions) else None


def indices(tokens: Tokens, at: int) -> list[Tokens]:
    """The indices that follow the name at `at`, whether in one bracket or in several."""
    found = []
    while text_at(tokens, at + 1) == "[":
        end = closing(tokens, at + 1)
        found += split(tokens[at + 2 : end], ",")
        at = end
    return found


def _precedes(earlier: list[Tokens], own: list[Tokens], is_elementwise: bool) -> str | None:
    """A Stan condition that one element comes before another, at the first index that differs."""
    for before, after in zip(map(_ends, earlier), map(_ends, own), strict=False):
        if before is None or after is None:
            return None
        if before == after:
            continue
        # Two ranges pair off element by element; otherwise the whole of one must come first.
        if len(after) == 2 and is_elementwise:
            return f"({before[0] or 1}) < ({after[0] or 1})"
        return f"({before[-1]}) < ({after[0] or 1})" if before[-1] else None
    return None


def _ends(index: Tokens) -> tuple[str, ...] | None:
    """An index as one expression, or as the two ends of a range."""
    if find(index, "?") < len(index):
        return None
    colon = find(index, ":")
    if index and colon == len(index):
        return (spell(index),)
    return spell(index[:colon]), spell(index[colon + 1 :])
