"""Rewrite a Stan program so that its log density keeps every constant."""

import re
from functools import lru_cache

from bayeszoo.stan.built_ins import is_discrete
from bayeszoo.stan.densities import Density, sampled
from bayeszoo.stan.statements import Statement, function_name, simple_statements, statements
from bayeszoo.stan.tokens import Edit, edited, replacing, spell, tokenize, unused_prefix

_UNNORMALISED = re.compile(r"(?<=\w_l)u(?=p[dm]f$)")


@lru_cache(maxsize=64)
def with_constants(source: str) -> str:
    """`source` with `~`, `_lupdf` and `_lupmf` made to keep their constants, line for line."""
    source = normalised_names(source)
    edits: list[Edit] = []
    for block in ("functions", "model"):
        for statement, _ in simple_statements(statements(source, block)):
            if density := sampled(statement):
                edits += _restored(source, statement, density, in_model=block == "model")
    return edited(source, edits)


def normalised_names(source: str) -> str:
    """`source` with each `_lupdf` and `_lupmf` function replaced by the one with constants."""
    renamed = [
        replacing([token], _UNNORMALISED.sub("", token.text))
        for token in tokenize(source)
        if token.kind == "name" and _UNNORMALISED.search(token.text)
    ]
    return edited(source, renamed)


def density_suffix(source: str, distribution: str) -> str:
    """The suffix, pmf or pdf, of a distribution that is built in or that `source` defines."""
    defined = {function_name(definition) for definition in statements(source, "functions")}
    built_in = is_discrete(distribution) and f"{distribution}_lpdf" not in defined
    return "pmf" if built_in or f"{distribution}_lpmf" in defined else "pdf"


def _restored(source: str, statement: Statement, density: Density, in_model: bool) -> list[Edit]:
    tokens, name = statement.tokens, density.distribution
    start, end = tokens[0].start, tokens[-1].end
    suffix = density_suffix(source, name)
    if density.truncation is None:
        tilde = len(density.variate)
        return [
            Edit(start, start, f"target += {name}_l{suffix}("),
            replacing(tokens[tilde : tilde + 3], "| " if density.arguments else ""),
        ]
    # A truncated statement stays, so that Stan handles its limits; only what it drops is added.
    if in_model:
        before, kept = "", density.call(f"lu{suffix}")
    else:
        # Functions that add to the target may not call _lupdf, so they measure what `~` keeps.
        measured = f"{unused_prefix(source)}kept"
        untruncated = f"{spell(density.variate)} ~ {density.law};"
        before = f"real {measured} = -target(); {untruncated} {measured} += target(); "
        kept = f"2 * {measured}"
    return [
        Edit(start, start, f"{{ {before}"),
        Edit(end, end, f" target += {density.call(f'l{suffix}')} - {kept}; }}"),
    ]
