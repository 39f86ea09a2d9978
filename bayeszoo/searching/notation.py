"""Log-linear models by their generating classes, and what they say about independence."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations

from bayeszoo.searching.space import Space, bits


def letters(space: Space) -> dict[str, str]:
    """Each factor's initial, or nothing if two factors share one."""
    names = [part.name for part in space.largest.fixed.expressions]
    initials = {name: name[0].upper() for name in names}
    return initials if len(set(initials.values())) == len(names) else {}


def describe_tables(space: Space, models: Sequence[int], quasi: bool) -> dict[str, list[str]]:
    """Each model's notation, such as (XY, XZ), and its independences in words."""
    terms = [[part.name for part in term] for term in space.largest.fixed.terms]
    short = letters(space)
    spelled = ["".join(map(short.__getitem__, t)) if short else ":".join(t) for t in terms]
    factors = [term[0] for term in terms if len(term) == 1]
    pairs = sum(1 << at for at, term in enumerate(terms) if len(term) == 2)

    def notation(model: int) -> str:
        highest = [at for at in bits(model) if model & space.above[at] == 1 << at]
        highest.sort(key=lambda at: -len(terms[at]))
        return f"({', '.join(spelled[at] for at in highest)})"

    @cache
    def reading(edges: int) -> str:
        word = "quasi-independent" if quasi else "independent"
        return _independences(factors, [set(terms[at]) for at in bits(edges)], word)

    return {
        "notation": [notation(model) for model in models],
        "independences": [reading(model & pairs) for model in models],
    }


def _independences(factors: list[str], edges: list[set[str]], word: str) -> str:
    """Unconnected groups are independent; so is an unjoined pair, given the rest of its group."""
    group_of = {factor: {factor} for factor in factors}
    for first, second in edges:
        merged = group_of[first] | group_of[second]
        group_of |= dict.fromkeys(merged, merged)
    groups = list(dict.fromkeys(tuple(f for f in factors if f in group_of[x]) for x in factors))
    said = []
    if len(groups) > 1:
        named = [f"({', '.join(group)})" if group[1:] else group[0] for group in groups]
        said.append(f"{_with_and(named)} are {'mutually ' if len(groups) > 2 else ''}{word}")
    for group in groups:
        for pair in combinations(group, 2):
            if set(pair) not in edges:
                rest = [factor for factor in group if factor not in pair]
                said.append(f"{_with_and(pair)} are {word} given {_with_and(rest)}")
    return "; ".join(said) or "none"


def _with_and(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else names[0]
