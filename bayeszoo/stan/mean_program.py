"""A regression program turned into a function from its linear predictors to y_mean."""

from functools import lru_cache
from itertools import pairwise

from bayeszoo.stan.declarations import Declaration, declarations, declared
from bayeszoo.stan.pruning import pruned
from bayeszoo.stan.source import append_to_block, block_body, without_blocks
from bayeszoo.stan.statements import statements
from bayeszoo.stan.tokens import edited, names_in, replacing

# The sizes that count a regression's terms. With none, each linear predictor is its offset.
TERM_SIZES = ("P", "B", "M", "G", "Q", "R", "U", "S")
_FLAGS = (("predictive", 1), ("pointwise", 0), ("simulate", 0))
_PLAIN = ("real", "vector", "matrix")


@lru_cache(maxsize=32)
def mean_program(source: str) -> str:
    """The generated quantities of `source`, for data with no terms.

    Its parameters are unconstrained: whichever parameters and transformed parameters the generated
    quantities read, and `offsets`, which is otherwise data.
    """
    source = pruned(source, (*((size, 0) for size in TERM_SIZES), *_FLAGS))
    read = names_in(block_body(source, "generated quantities"))
    inputs = [
        one
        for block in ("parameters", "transformed parameters")
        for one in declared(source, block)
        if one.name in read
    ]
    moved = [
        statement
        for statement in statements(source, "data")
        if [one.name for one in declarations(statement)] == ["offsets"]
    ]
    inputs += [declarations(statement)[0] for statement in moved]
    source = edited(source, [replacing(statement.tokens, "") for statement in moved])
    source = without_blocks(source, "parameters", "transformed parameters", "model")
    return append_to_block(source, "parameters", " ".join(map(_unconstrained, inputs)))


def indexes_terms(source: str) -> bool:
    """Whether a `mean_program` reads single elements of something that has none, as X[:, 2]."""
    known = (one for block in ("data", "parameters") for one in declared(source, block))
    empty = {one.name for one in known if set(one.sizes) & set(TERM_SIZES)}
    words = [token.text for token in block_body(source, "generated quantities")]
    return any(name in empty and after == "[" for name, after in pairwise(words))


def _unconstrained(one: Declaration) -> str:
    array = f"array[{', '.join(one.array_sizes)}] " if one.array_sizes else ""
    base = one.base if one.base == "row_vector" else _PLAIN[len(one.base_sizes)]
    sizes = f"[{', '.join(one.base_sizes)}]" if one.base_sizes else ""
    return f"{array}{base}{sizes} {one.name};"
