"""Cutting from a zoo program what its data never reach.

The embedded engine reads the whole program for every fit, which outweighs a small fit's sampling.
"""

from functools import lru_cache

from bayeszoo.stan.declarations import declarations
from bayeszoo.stan.source import BLOCKS
from bayeszoo.stan.statements import Statement, function_name, statements
from bayeszoo.stan.tokens import edited, names_in, replacing


@lru_cache(maxsize=64)
def pruned(source: str, zero: str) -> str:
    """`source` for data in which the integer `zero` is 0. What remains keeps its lines.

    Statements under `if (zero > 0)` go, and so do the functions and data that only they use.
    """
    running = [one for block in BLOCKS[2:] for one in statements(source, block)]
    dead = [one for one in running if _needs_positive(one, zero)]
    used = names_in(token for one in running if one not in dead for token in one.tokens)
    # Stan defines a name before its use, so one pass from the end finds everything in use.
    for one in reversed(statements(source, "functions") + statements(source, "data")):
        if _defined_by(one) & used:
            used |= names_in(one.tokens)
        else:
            dead.append(one)
    return edited(source, [replacing(one.tokens, "") for one in dead])


def _needs_positive(statement: Statement, name: str) -> bool:
    if statement.kind != "if" or len(statement.body) > 1:
        return False
    words = [token.text for token in statement.head] + ["&&"]
    return words[:4] == [name, ">", "0", "&&"] and {"||", "?"}.isdisjoint(words)


def _defined_by(statement: Statement) -> set[str]:
    if statement.kind == "function":
        return {function_name(statement)}
    return {variable.name for variable in declarations(statement)}
