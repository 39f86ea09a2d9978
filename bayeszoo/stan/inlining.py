"""Writing out the functions that add to the target, so that every term stands in a block."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from bayeszoo.stan.declarations import declarations
from bayeszoo.stan.statements import Statement, function_name, simple_statements, statements
from bayeszoo.stan.tokens import (
    Edit,
    Tokens,
    closing,
    edited,
    replacing,
    spell,
    split,
    text_at,
    unused_prefix,
)

_DEEPEST = 8


@lru_cache(maxsize=32)
def inlined(source: str) -> str:
    """`source` with each call of an _lp or _jacobian function replaced by its body, on its line.

    Calls of a function that is overloaded or returns early are left as they are.
    """
    for _ in range(_DEEPEST):
        if not (edits := list(_expansions(source))):
            break
        source = edited(source, edits)
    return source


def _expansions(source: str) -> Iterator[Edit]:
    defined = statements(source, "functions")
    names = [function_name(one) for one in defined]
    plain = {
        name: one
        for name, one in zip(names, defined, strict=True)
        if name.endswith(("_lp", "_jacobian"))
        and names.count(name) == 1
        and not any(token.text == "return" for part in one.body[:-1] for token in part.tokens)
    }
    for block in ("transformed parameters", "model"):
        for statement, _ in simple_statements(statements(source, block)):
            tokens = statement.tokens
            if calls := [at for at, token in enumerate(tokens) if token.text in plain]:
                prefix = f"{unused_prefix(source)}{tokens[0].start}_"
                code = _expanded(tokens, calls[0], plain[tokens[calls[0]].text], prefix)
                yield replacing(tokens, code if declarations(statement) else f"{{ {code} }}")


def _expanded(tokens: Tokens, at: int, definition: Statement, prefix: str) -> str:
    end, head = closing(tokens, at + 1), definition.head
    formals = split(head[[token.text for token in head].index(tokens[at].text) + 2 : -1], ",")
    parts = [one for one, _ in simple_statements(definition.body)]
    names = {local.name: prefix + local.name for one in parts for local in declarations(one)}
    inside = definition.tokens
    counters = [inside[k + 2].text for k, token in enumerate(inside) if token.text == "for"]
    names |= {counter: prefix + counter for counter in counters}
    code = []
    for formal, actual in zip(formals, split(tokens[at + 2 : end], ","), strict=False):
        name = formal[-1].text
        # A real argument may be given an integer, which would then divide as one.
        if spell(formal[:-1]).removeprefix("data ") == "real":
            code.append(f"real {prefix}{name} = {spell(actual)};")
            names[name] = prefix + name
        else:
            names[name] = spell(actual) if len(actual) == 1 else f"({spell(actual)})"
    body = [one.tokens for one in definition.body]
    result = body.pop()[1:-1] if body and text_at(body[-1], 0) == "return" else ()
    code += [_renamed(one, names) for one in body]
    if result:
        code.append(f"{spell(tokens[:at])} ({_renamed(result, names)}) {spell(tokens[end + 1 :])}")
    return " ".join(code)


def _renamed(tokens: Tokens, names: Mapping[str, str]) -> str:
    return " ".join(names.get(token.text, token.text) for token in tokens)
