"""What the variate and the arguments of a density say about the parameters in them."""

from bayeszoo.programs.densities import Density
from bayeszoo.programs.distributions import POSITIVE_ARGUMENTS, SUPPORT
from bayeszoo.programs.flow import Flow
from bayeszoo.programs.tokens import (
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
    own = _first_index(density.variate, 0) if density.variate[0].text == name else None
    if own is None or name in flow.parameters_in(others):
        return None
    if len(own) == 2:
        calls = {
            token.text for at, token in enumerate(arguments) if text_at(arguments, at + 1) == "("
        }
        if density.distribution not in SUPPORT or (calls & names_in(arguments)) - _ELEMENTWISE:
            return None
    conditions = []
    for at in (at for at, token in enumerate(arguments) if token.text == name):
        if (earlier := _first_index(arguments, at)) is None:
            return None
        # Two ranges pair off element by element; otherwise the whole of one must come first.
        compared = earlier[0] if len(own) == 2 else earlier[-1]
        conditions.append(
            f"({compared or 1}) < ({own[0] or 1})" if compared or len(own) == 2 else "0"
        )
    return conditions


def _first_index(tokens: Tokens, at: int) -> tuple[str, ...] | None:
    """The first index of the name at `at`: one expression, or the two ends of a range."""
    if text_at(tokens, at + 1) != "[":
        return None
    indices = split(tokens[at + 2 : closing(tokens, at + 1)], ",")
    if not indices or not indices[0] or find(indices[0], "?") < len(indices[0]):
        return None
    first = indices[0]
    colon = find(first, ":")
    return (
        (spell(first),)
        if colon == len(first)
        else (spell(first[:colon]), spell(first[colon + 1 :]))
    )
