"""Smaller programs cut from a user's: some of its terms, and only the code and data they need."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from bayeszoo.audit.flow import ADDING_SUFFIXES, assignments
from bayeszoo.audit.terms import Target, Term
from bayeszoo.engines import bind
from bayeszoo.engines.protocol import Engine, StanData
from bayeszoo.errors import DataError, UnsupportedError
from bayeszoo.stan.constants import with_constants
from bayeszoo.stan.declarations import Declaration, declarations, declared
from bayeszoo.stan.source import BLOCKS
from bayeszoo.stan.statements import Statement, simple_statements, statements
from bayeszoo.stan.tokens import (
    edited,
    names_in,
    replacing,
    spell,
    text_at,
    tokenize,
    unused_prefix,
)

# Stan functions for added code, in which @ stands for a prefix that the program does not use.
FLATTENING = """
vector @flat(real x) { return rep_vector(x, 1); }
vector @flat(vector x) { return x; }
vector @flat(row_vector x) { return x'; }
vector @flat(matrix x) { return to_vector(x); }
vector @flat(array[] real x) { return to_vector(x); }
real @at(vector x, int i) { return x[rows(x) == 1 ? 1 : i]; }
"""
_RUN_BLOCKS = BLOCKS[1:-1]
_CONTAINERS = {0: "real", 1: "vector", 2: "matrix"}


@dataclass(frozen=True)
class Runner:
    """The user's data, and the engine to turn to when the embedded one cannot run a program."""

    data: StanData
    engine: str

    def bind(self, source: str, more: StanData | None = None) -> Engine:
        """A program bound to those of the data, and of `more`, that it declares."""
        known = {**self.data, **(more or {})}
        data = {one.name: known[one.name] for one in declared(source, "data") if one.name in known}
        try:
            return bind(source, data, "embedded")
        except (
            UnsupportedError,
            DataError,
        ):  # It reports some of its limits as faults of the data.
            return bind(source, data, self.engine)


@dataclass(frozen=True)
class Cut:
    """What to keep of a program, and what to add."""

    terms: tuple[Term, ...] = ()
    instead: Mapping[Statement, str] = field(default_factory=dict)  # code in a statement's place
    extra: Mapping[str, str] = field(default_factory=dict)  # code at the end of a block
    opening: str = ""  # code at the start of the model block
    # Parameters that become data, with their shapes.
    fixed: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    guards: bool = False  # keep `reject` and the constraints on transformed parameters


def free_type(variable: Declaration, shape: Iterable[object] | None = None) -> str:
    """The type of a variable without its constraints, and optionally with other sizes."""
    if variable.base.startswith(("int", "complex", "tuple")):
        return variable.full_type
    sizes, arrays = (
        list(map(str, variable.sizes if shape is None else shape)),
        len(variable.array_sizes),
    )
    base = "row_vector" if variable.base == "row_vector" else _CONTAINERS[len(variable.base_sizes)]
    outer = f"array[{', '.join(sizes[:arrays])}] " if arrays else ""
    return outer + base + (f"[{', '.join(sizes[arrays:])}]" if variable.base_sizes else "")


def is_guard(statement: Statement) -> bool:
    """Whether a statement can reject a point: `reject`, or a constrained declaration."""
    constrained = any(
        one.bounds or one.base not in ("row_vector", "int", *_CONTAINERS.values())
        for one in declarations(statement)
    )
    return constrained or statement.tokens[0].text == "reject"


def cut_program(target: Target, cut: Cut) -> str:
    """The program that `cut` describes, with every constant."""
    source = target.flow.source
    code = _rewritten(target, cut)
    kept, needed = _needed(source, cut, code)

    def written(statement: Statement) -> str:
        return code.get(statement, spell(statement.tokens))

    functions = [
        f"{spell(one.head)} {{ {' '.join(_rendered(part, written) for part in one.body)} }}"
        for one in target.flow.functions_called(needed)
    ]
    bodies = {"functions": functions} | {
        block: [
            _rendered(one, lambda simple: written(simple) if simple in kept else "")
            for one in statements(source, block)
        ]
        for block in _RUN_BLOCKS
    }
    bodies["model"].insert(0, cut.opening)
    for name, shape in cut.fixed.items():
        bodies["data"].append(f"{free_type(target.flow.parameters[name], shape)} {name};")
    program = "\n".join(
        f"{block} {{ {' '.join(body)} {cut.extra.get(block, '')} }}"
        for block, body in bodies.items()
    )
    return with_constants(_prefixed(program, unused_prefix(source)))


def _prefixed(program: str, prefix: str) -> str:
    marks = [token for token in tokenize(program) if token.text == "@"]
    return edited(program, [replacing([mark], prefix) for mark in marks])


def _needed(
    source: str, cut: Cut, code: Mapping[Statement, str]
) -> tuple[set[Statement], set[str]]:
    """The simple statements to keep, and every name in them."""
    sites = [
        (block, *site)
        for block in _RUN_BLOCKS
        for site in simple_statements(statements(source, block))
    ]
    kept: set[Statement] = set()
    needed = _names(" ".join(cut.extra.values()))
    count = -1
    while count < len(kept):
        count = len(kept)
        # Later statements need earlier ones, so going backwards settles in few passes.
        for block, statement, parents in reversed(sites):
            sets = {name for name, _, _ in assignments(statement)}
            if statement not in kept and (
                sets & needed or _is_essential(block, statement, code, cut)
            ):
                kept.add(statement)
                needed |= _names(code.get(statement, spell(statement.tokens)))
                needed |= names_in(token for parent in parents for token in parent.head)
    return kept, needed


def _names(code: str) -> set[str]:
    """The user's names in some code. Those after an @ are not the user's."""
    tokens = tokenize(code)
    return names_in(token for at, token in enumerate(tokens) if text_at(tokens, at - 1) != "@")


def _is_essential(
    block: str, statement: Statement, code: Mapping[Statement, str], cut: Cut
) -> bool:
    tokens = statement.tokens
    if block == "parameters" or tokens[0].text in ("break", "continue"):
        return True
    if block in ("data", "transformed data"):
        return False
    if statement in cut.instead or any(term.site.statement == statement for term in cut.terms):
        return True
    if is_guard(statement):
        return cut.guards
    adds = any(name.endswith(ADDING_SUFFIXES) for name in names_in(tokens))
    # What is left of `target +=` hands over a running total.
    return (adds or tokens[0].text == "target") and code.get(statement) != ""


def _rewritten(target: Target, cut: Cut) -> dict[Statement, str]:
    """The code of each statement that does not stay as it is."""
    source = target.flow.source
    code = {}
    for statement in statements(source, "parameters"):
        free = [one for one in declarations(statement) if one.name not in cut.fixed]
        code[statement] = " ".join(f"{one.full_type} {one.name};" for one in free)
    for statement in () if cut.guards else statements(source, "transformed parameters"):
        if variables := declarations(statement):
            code[statement] = " ".join(
                f"{free_type(one)} {one.name}{' = ' if one.value else ''}{spell(one.value)};"
                for one in variables
            )
    for term in (*target.prior, *target.likelihood):
        statement = term.site.statement
        parts = [spell(one.tokens) for one in cut.terms if one.site.statement == statement]
        if term.total and parts:
            code[statement] = f"{term.total} += {' '.join(parts)};"
        elif (term.total or term.density) and not parts:
            code[statement] = ""
    return {**code, **cut.instead}


def _rendered(statement: Statement, written: Callable[[Statement], str]) -> str:
    """A statement as source, or nothing if none of its parts is left."""
    if statement.kind == "simple":
        return written(statement)
    parts = [_rendered(part, written) for part in statement.body]
    if not any(parts):
        return ""
    if statement.kind in ("block", "profile"):
        return f"{{ {' '.join(parts)} }}"
    branches = " else ".join(f"{{ {part} }}" for part in parts)
    return f"{statement.kind} ({spell(statement.head)}) {branches}"
