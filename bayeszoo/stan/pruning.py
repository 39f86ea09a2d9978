"""Cutting from a program what its data never reach.

The embedded engine reads the whole program for every fit, which outweighs a small fit's sampling.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from bayeszoo.stan.declarations import declarations
from bayeszoo.stan.source import BLOCKS
from bayeszoo.stan.statements import Statement, function_name, statements
from bayeszoo.stan.tokens import Edit, Tokens, edited, names_in, replacing, split

Known = tuple[tuple[str, int], ...]


@lru_cache(maxsize=64)
def pruned(source: str, known: Known) -> str:
    """`source` for data in which some integers have known values. What remains keeps its lines.

    Branches that cannot be taken go. So do the empty variables, functions and data that nothing
    else uses.
    """
    if not known:
        return source
    values = dict(known)
    running = [one for block in BLOCKS[2:] for one in statements(source, block)]
    # A function cannot see the data, so only what is known of a call such as max(y) holds there.
    calls = {name: value for name, value in known if "(" in name}
    edits = [*_decided(statements(source, "functions"), calls), *_decided(running, values)]
    source = edited(source, edits)
    used: set[str] = set()
    dead = []
    # Stan defines a name before its use, so one pass from the end finds everything in use.
    for block in reversed(BLOCKS):
        for one in reversed(statements(source, block)):
            optional = block in BLOCKS[:2] or _is_empty(one, values)
            if optional and not _defined_by(one) & used:
                dead.append(replacing(one.tokens, ""))
            else:
                used |= names_in(one.tokens)
    return edited(source, dead)


def _decided(
    sequence: Sequence[Statement], values: Mapping[str, int], nothing: str = ""
) -> Iterator[Edit]:
    """Edits that leave only the branch taken, wherever a condition is known."""
    for statement in sequence:
        taken = _truth(statement.head, values) if statement.kind == "if" else None
        if taken is None and statement.kind in ("block", "function"):
            yield from _decided(statement.body, values)
        elif taken is None:
            # A loop or a branch needs some statement for its body.
            for part in statement.body:
                yield from _decided([part], values, ";")
        elif not taken and len(statement.body) == 1:
            yield replacing(statement.tokens, nothing)
        else:
            branch = statement.body[not taken]
            yield Edit(statement.tokens[0].start, branch.tokens[0].start, "")
            yield Edit(branch.tokens[-1].end, statement.tokens[-1].end, "")
            yield from _decided([branch], values, nothing)


def _truth(condition: Tokens, values: Mapping[str, int]) -> bool | None:
    """The value of `n`, `!n`, `n > 0` or `n == 1`, or of several joined by && and ||, if known."""
    words = [token.text for token in condition]
    if "?" in words:
        return None
    for sign, decisive in (("||", True), ("&&", False)):
        if len(parts := split(condition, sign)) > 1:
            found = {_truth(part, values) for part in parts}
            return decisive if decisive in found else None if None in found else not decisive
    match words:
        case [name] if name in values:
            return values[name] != 0
        case ["!", name] if name in values:
            return values[name] == 0
        case [*left, ">" | "==" as sign, number] if "".join(left) in values and number.isdigit():
            value = values["".join(left)]
            return value > int(number) if sign == ">" else value == int(number)
    return None


def _is_empty(statement: Statement, values: Mapping[str, int]) -> bool:
    found = declarations(statement)
    return bool(found) and all(any(_is_zero(x, values) for x in one.sizes) for one in found)


def _is_zero(size: str, values: Mapping[str, int]) -> bool:
    factors = [factor.strip() for factor in size.split("*")]
    return all(map(str.isidentifier, factors)) and any(values.get(one) == 0 for one in factors)


def _defined_by(statement: Statement) -> set[str]:
    if statement.kind == "function":
        name = function_name(statement)
        # `y ~ d(a)` and `d_lupdf` both call d_lpdf, and a truncation calls d_lcdf.
        stem = name.rpartition("_l")[0]
        return {name, stem, f"{stem}_lupdf", f"{stem}_lupmf"}
    return {variable.name for variable in declarations(statement)}
