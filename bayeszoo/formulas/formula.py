"""R-style formulas. formulaic does the algebra of terms; it never sees or runs the user's text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import TypeAlias

from bayeszoo.errors import FormulaError
from bayeszoo.formulas.expressions import Expression, is_name, quoted, split_tokens, tokens_of

Term: TypeAlias = tuple[Expression, ...]
MOST_CHARACTERS = 20_000
# Crossing k variables gives 2^k terms.
MOST_CROSSED = 10
_ALONE = ("offset", "s", "mo", "cs", "strata")


@dataclass(frozen=True)
class Terms:
    intercept: bool
    terms: tuple[Term, ...]

    @property
    def expressions(self) -> list[Expression]:
        return list(dict.fromkeys(part for term in self.terms for part in term))


@dataclass(frozen=True)
class GroupTerm:
    """(varying | by), or (varying || by)."""

    varying: Terms
    by: Term
    correlated: bool = True


@dataclass(frozen=True)
class SmoothTerm:
    """The curved part of s(x). Its straight part is among the fixed terms."""

    x: Expression
    knots: int | None = None


@dataclass(frozen=True)
class Formula:
    response: Expression | None
    fixed: Terms
    offsets: tuple[Expression, ...]
    groups: tuple[GroupTerm, ...]
    smooths: tuple[SmoothTerm, ...] = ()
    by_cutpoint: tuple[Term, ...] = ()  # those inside cs(), which are not among the fixed terms
    strata: Term = ()  # the columns that name each row's matched set

    @property
    def predictors(self) -> list[Expression]:
        varying = [part for group in self.groups for part in group.varying.expressions]
        specific = [part for term in self.by_cutpoint for part in term]
        return [
            *self.fixed.expressions,
            *specific,
            *self.offsets,
            *varying,
            *self.groupers,
            *self.strata,
        ]

    @property
    def groupers(self) -> list[Expression]:
        return [part for group in self.groups for part in group.by]

    def columns(self, with_response: bool = True) -> list[str]:
        parts = [self.response] if with_response and self.response else []
        return list(dict.fromkeys(n for part in parts + self.predictors for n in part.columns))


def term_text(term: Term) -> str:
    """A term as a formula would spell it."""
    return ":".join(part.text for part in term)


def group_text(group: GroupTerm) -> str:
    varying = " + ".join([str(int(group.varying.intercept)), *map(term_text, group.varying.terms)])
    return f"({varying} {'|' if group.correlated else '||'} {term_text(group.by)})"


def formula_text(formula: Formula) -> str:
    """A formula spelled out, term by term."""
    curved = {(term.x,): term for term in formula.smooths}
    parts = [] if formula.fixed.intercept else ["0"]
    for term in formula.fixed.terms:
        knots = f", k={curved[term].knots}" if term in curved and curved[term].knots else ""
        parts.append(f"s({term_text(term)}{knots})" if term in curved else term_text(term))
    parts += [f"cs({term_text(term)})" for term in formula.by_cutpoint]
    parts += [f"strata({part.text})" for part in formula.strata]
    parts += [offset.text for offset in formula.offsets]
    parts += map(group_text, formula.groups)
    outcome = f"{formula.response.text} " if formula.response else ""
    return f"{outcome}~ {' + '.join(parts) or '1'}"


def parse_formula(text: object, columns: Iterable[object] = ()) -> Formula:
    """Read a formula. `columns` give the meaning of ".", and let names hold unquoted spaces."""
    if not isinstance(text, str) or not text.strip():
        raise FormulaError('This model needs a formula, such as "outcome ~ x + group".')
    if len(text) > MOST_CHARACTERS:
        raise FormulaError(f"The formula is longer than {MOST_CHARACTERS:,} characters.")
    return _parse(text, tuple(map(str, columns)))


@lru_cache(maxsize=512)
def _parse(text: str, columns: tuple[str, ...]) -> Formula:
    sides = split_tokens(tokens_of(_with_names_quoted(text, columns)), "~")
    if len(sides) != 2:
        raise FormulaError(f'The formula {text!r} needs one ~, as in "outcome ~ x + group".')
    response = _response(sides[0]) if sides[0] else None
    others = [name for name in columns if not (response and name in response.columns)]
    everything = ["(", *_joined(([quoted(name)] for name in others), "+"), ")"]
    meaning = {".": everything} | ({} if "Intercept" in columns else {"Intercept": ["1"]})
    right = [item for token in sides[1] for item in meaning.get(token, [token])]
    fixed = []
    groups: list[GroupTerm] = []
    for summand in split_tokens(right, "+"):
        if summand[:1] == ["("] and {"|", "||"} & set(summand[: _closing(summand, 0)]):
            end = _closing(summand, 0)
            groups += _group_terms(summand[1:end])
            summand = summand[end + 1 :]
            if not summand:
                continue
        fixed.append(summand)
    terms = _terms(_joined(fixed, "+") if fixed else ["1"])
    _require_alone(terms, groups)
    offsets = [term for term in terms.terms if term[0].function == "offset"]
    smooths = {term: _smooth(term[0]) for term in terms.terms if term[0].function == "s"}
    straight = ((smooths[term].x,) if term in smooths else term for term in terms.terms)
    kept = tuple(term for term in dict.fromkeys(straight) if term not in offsets)
    calls = [term for term in kept if term[0].function == "cs"]
    inner = [_terms(tokens_of(call.text)[2:-1]) for (call,) in calls]
    specific = tuple(dict.fromkeys(term for one in inner for term in one.terms))
    if any(part.function in _ALONE for term in specific for part in term):
        raise FormulaError("cs() takes plain terms, with no s(), mo() or offset() inside it.")
    matched = [term for term in kept if term[0].function == "strata"]
    named = (one for (call,) in matched for one in split_tokens(tokens_of(call.text)[2:-1], ","))
    strata = tuple(map(Expression.of, named))
    if not all(part.is_column for part in strata):
        raise FormulaError("strata() takes the names of columns, as in strata(set).")
    # As with s(), naming a term both ways means the more flexible.
    kept = tuple(term for term in kept if term not in (*calls, *specific, *matched))
    if response and (response,) in kept + specific:
        raise FormulaError(f"{response.text} is on both sides of the formula. Remove one.")
    return Formula(
        response,
        Terms(terms.intercept, kept),
        tuple(term[0] for term in offsets),
        tuple(dict.fromkeys(groups)),
        tuple(smooths.values()),
        specific,
        strata,
    )


def _require_alone(terms: Terms, groups: Sequence[GroupTerm]) -> None:
    inside = [part for term in terms.terms if term[1:] for part in term]
    inside += [part for group in groups for part in (*group.varying.expressions, *group.by)]
    for part in inside:
        if part.function in _ALONE:
            raise FormulaError(
                f"{part.text} cannot be part of an interaction or a group term. Add it with +."
            )
    if not terms.intercept and any(part.function == "mo" for part in terms.expressions):
        raise FormulaError("mo() is measured from its lowest level, so keep the intercept.")


def _smooth(call: Expression) -> SmoothTerm:
    x, *options = split_tokens(tokens_of(call.text)[2:-1], ",")
    knots = re.fullmatch(r"k=(\d{1,2})", "".join(options[0])) if len(options) == 1 else None
    if options and not (knots and int(knots[1]) >= 4):
        raise FormulaError(
            f"Cannot read {call.text}. Write s(x), or s(x, k=20) for from 4 to 99 knots."
        )
    return SmoothTerm(Expression.of(x), int(knots[1]) if knots else None)


def _response(tokens: list[str]) -> Expression:
    """The outcome. brms's y | trials(n) is cbind(y, n - y)."""
    outcome, *additions = split_tokens(tokens, "|")
    added = additions[0] if len(additions) == 1 else []
    if outcome and added[:2] == ["trials", "("] and _closing(added, 1) == len(added) - 1:
        trials, y = (x if len(x) == 1 else ["(", *x, ")"] for x in (added[2:-1], outcome))
        tokens = ["cbind", "(", *outcome, ",", *trials, "-", *y, ")"]
    return Expression.of(tokens)


def _with_names_quoted(text: str, columns: Sequence[str]) -> str:
    """Backticks round the column names that need them, such as birth weight."""
    spaced = [
        name for name in columns if re.search(r"\w\s+[\w(]", name) and name.lower() in text.lower()
    ]
    if not spaced:
        return text
    names = "|".join(map(re.escape, sorted(spaced, key=len, reverse=True)))
    pattern = rf"""(`[^`]*`|"[^"]*"|'[^']*')|(?<![\w.])({names})(?![\w.])"""
    return re.sub(pattern, lambda match: match[1] or f"`{match[2]}`", text, flags=re.IGNORECASE)


def _group_terms(tokens: list[str]) -> Iterator[GroupTerm]:
    bar = "||" if "||" in tokens else "|"
    sides = split_tokens(tokens, bar)
    if len(sides) != 2 or not all(sides):
        raise FormulaError("A group term reads (1 | group) or (1 + x | group).")
    varying = _terms(sides[0])
    groupings = _terms(sides[1]).terms
    if not groupings or not (varying.intercept or varying.terms):
        raise FormulaError("A group term reads (1 | group) or (1 + x | group).")
    return (GroupTerm(varying, by, correlated=bar == "|") for by in groupings)


def _terms(tokens: list[str]) -> Terms:
    """Expand *, /, ^ and - over stand-in names."""
    expressions: dict[Expression, str] = {}
    algebra, at = [], 0
    while at < len(tokens):
        end = at
        if is_name(tokens[at]):
            end = _closing(tokens, at + 1) if tokens[at + 1 : at + 2] == ["("] else at
            part = Expression.of(tokens[at : end + 1])
            algebra.append(expressions.setdefault(part, f"v{len(expressions)}"))
        elif re.fullmatch(r"[-+*/:^()]|\*\*|\d", tokens[at]):
            algebra.append(tokens[at])
        else:
            raise FormulaError(
                f"{tokens[at]!r} has no meaning there in a formula. Put arithmetic inside I(), "
                "group terms in brackets as (1 | group), and awkward column names in `backticks`."
            )
        at = end + 1
    powers = [int(b) for a, b in pairwise(algebra) if a in ("**", "^") and b.isdigit()]
    for name, sign in pairwise(algebra):
        if name.startswith("v") and sign in ("**", "^"):
            text = next(part.text for part, known in expressions.items() if known == name)
            raise FormulaError(f"In a formula ^ crosses terms. For a power, write I({text}^2).")
    crossed = max(part.count("*") for part in split_tokens(algebra, "+")) + 1
    if crossed > MOST_CROSSED or len(expressions) ** max(powers, default=1) > 10**6:
        raise FormulaError("The formula has too many interactions. Cross fewer variables.")
    parts = {name: part for part, name in expressions.items()}
    expanded = _expand(" ".join(algebra))
    if expanded is None:
        raise FormulaError(
            f"Cannot read {' '.join(tokens)!r} as terms. Check for a missing or doubled operator; "
            "put column names that hold spaces or signs in `backticks`."
        )
    terms = tuple(tuple(parts[name] for name in term) for term in expanded if term != ("1",))
    return Terms(("1",) in expanded, terms)


@lru_cache(maxsize=512)
def _expand(algebra: str) -> list[tuple[str, ...]] | None:
    from formulaic import Formula as Algebra
    from formulaic.errors import FormulaicError

    if not algebra or re.search(r"[-+*/:^] $|\+ \+", algebra + " "):
        return None
    try:
        terms = [tuple(factor.expr for factor in term.factors) for term in Algebra(algebra)]
    except (FormulaicError, RecursionError):
        return None
    numbered = any(name.isdigit() for term in terms if term != ("1",) for name in term)
    return None if numbered else terms


def _closing(tokens: Sequence[str], opening: int) -> int:
    depth = 0
    for at in range(opening, len(tokens)):
        depth += (tokens[at] == "(") - (tokens[at] == ")")
        if depth == 0:
            return at
    raise FormulaError("The formula opens a bracket that it does not close.")


def _joined(pieces: Iterable[list[str]], separator: str) -> list[str]:
    return [token for piece in pieces for token in (separator, *piece)][1:]
