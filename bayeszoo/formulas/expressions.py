"""The columns and function calls in a formula. Only the listed functions and operators can run."""

import ast
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from bayeszoo.errors import FormulaError, suggest

_NAME = r"[^\W\d][\w.\u0300-\u036f]*|`[^`]+`"
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_TOKEN = re.compile(rf"""{_NAME}|{_NUMBER}|"[^"]*"|'[^']*'|\*\*|\|\||[<>=!]=|\S""")
ELEMENTWISE: dict[str, Callable[[Any], Any]] = {
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")},
    "round": np.rint,
    "I": np.asarray,
    "offset": np.asarray,
}
FACTOR_FUNCTIONS = ("C", "factor")
FUNCTIONS = (
    *ELEMENTWISE,
    *FACTOR_FUNCTIONS,
    "center",
    "scale",
    "poly",
    "cbind",
    "s",
    "mo",
    "cs",
    "strata",
)
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_FROM_R = {
    **dict.fromkeys(("relevel", "Treatment", "contr.treatment"), 'Write C(x, ref="level").'),
    **dict.fromkeys(("as.factor", "ordered"), "Write C(x)."),
    **dict.fromkeys(("Sum", "contr.sum"), "For sum coding, write C(x, Sum)."),
    "trials": 'Write "successes | trials(n) ~ x".',
    "weights": 'Name the column with weights="w" (--weights w).',
}
_CODINGS = {
    **dict.fromkeys(("Sum", "sum", "contr.sum"), "sum"),
    **dict.fromkeys(("Treatment", "treatment", "contr.treatment"), "treatment"),
}
_SWITCHES = {**dict.fromkeys(("T", "True"), "TRUE"), **dict.fromkeys(("F", "False"), "FALSE")}
_SYNTAX = (
    ast.BoolOp,
    ast.And,
    ast.Or,
    ast.Call,
    ast.keyword,
    ast.BinOp,
    ast.UnaryOp,
    ast.Compare,
    ast.Name,
    ast.Constant,
    ast.Load,
)


def tokens_of(text: str) -> list[str]:
    return _TOKEN.findall(text)


def is_name(token: str) -> bool:
    return re.fullmatch(_NAME, token) is not None


def quoted(column: str) -> str:
    """A column's name as a formula must spell it."""
    return column if is_name(column) else f"`{column}`"


def outside_brackets(tokens: Sequence[str], *wanted: str) -> list[int]:
    """The positions of the wanted tokens that no bracket encloses."""
    depth, found = 0, []
    for at, token in enumerate(tokens):
        depth += (token == "(") - (token == ")")
        if depth == 0 and token in wanted:
            found.append(at)
    return found


def split_tokens(tokens: Sequence[str], *separators: str) -> list[list[str]]:
    """The pieces between separators that are outside brackets."""
    cuts = [-1, *outside_brackets(tokens, *separators), len(tokens)]
    return [list(tokens[before + 1 : after]) for before, after in pairwise(cuts)]


@dataclass(frozen=True)
class Expression:
    """A column, or arithmetic and calls on columns."""

    text: str
    columns: tuple[str, ...] = field(compare=False)
    tree: ast.expr = field(compare=False)  # in which column i is the name c<i>
    coding: str | None = field(default=None, compare=False)  # as C(f, Sum) asks for

    @classmethod
    def of(cls, tokens: Sequence[str], needs_column: bool = True) -> "Expression":
        columns: list[str] = []
        code = []
        coded = (
            len(tokens) > 5 and tokens[0] in FACTOR_FUNCTIONS and list(tokens[-3::2]) == [",", ")"]
        )
        coding = _CODINGS.get(tokens[-2]) if coded else None
        read = [*tokens[:-3], ")"] if coding else tokens
        for before, token, following in zip(["", *read], read, [*read[1:], ""], strict=False):
            if is_name(token) and following == "(" and token not in FUNCTIONS:
                advice = _FROM_R.get(token) or suggest(token, FUNCTIONS, len(FUNCTIONS))
                raise FormulaError(f"A formula cannot call {token}(). {advice}")
            if before == "=":
                token = _SWITCHES.get(token, token)
            if token in ("TRUE", "FALSE"):
                token = token.title()
            elif is_name(token) and following not in ("(", "="):
                columns.append(token.strip("`"))
                token = f"c{len(columns) - 1}"
            code.append({"^": "**", "&": "and", "|": "or"}.get(token, token))
        spaced = {
            ",": ", ",
            **{s: f" {s} " for s in ("+", "&", "|", "<", ">", "<=", ">=", "==", "!=")},
        }
        text = "".join(spaced.get(token, token) for token in tokens)
        try:
            tree = ast.parse(" ".join(code), mode="eval").body
        except (SyntaxError, ValueError, RecursionError):
            tree = ast.Tuple(elts=[])
        if (needs_column and not columns) or not all(
            isinstance(n, (*_SYNTAX, *OPERATORS)) for n in ast.walk(tree)
        ):
            raise FormulaError(
                f"Cannot read {' '.join(tokens)!r}. Use columns, numbers, + - * / ^, comparisons "
                "and the listed functions; put column names that hold spaces or signs in "
                "`backticks`."
            )
        text = quoted(columns[0]) if isinstance(tree, ast.Name) else text
        return cls(text, tuple(columns), tree, coding)

    @property
    def function(self) -> str | None:
        """The outermost function, if the expression is a call."""
        return getattr(self.tree.func, "id", None) if isinstance(self.tree, ast.Call) else None

    @property
    def is_column(self) -> bool:
        return isinstance(self.tree, ast.Name)

    @property
    def name(self) -> str:
        """What summaries call it. C(race) is plain race."""
        wrapped = self.function in FACTOR_FUNCTIONS and re.match(
            rf"\w+\((?:{_NAME})[,)]", self.text
        )
        return self.columns[0] if self.is_column or wrapped else self.text.replace("`", "")
