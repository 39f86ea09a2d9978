"""Stan source as tokens. Faulty source is tolerated, so that Stan itself reports the fault."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

_TOKEN = re.compile(
    r"""(?P<blank>\s+|//[^\n]*|/\*.*?\*/)
      | (?P<include>\#include\s+(?:"[^"\n]*"|'[^'\n]*'|<[^>\n]*>|\S+))
      | (?P<string>"[^"\n]*")
      | (?P<number>(?:\d[\d_]*(?:\.[\d_]*)?|\.\d[\d_]*)(?:[eE][+-]?\d+)?i?)
      | (?P<name>[A-Za-z]\w*)
      | (?P<symbol>%/%|\.[*/]=|\.[*/^]|[-+*/<>=!]=|&&|\|\||.)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


class Token(NamedTuple):
    """A name, number, string, symbol or include directive, and where it starts."""

    kind: str
    text: str
    start: int
    line: int

    @property
    def end(self) -> int:
        """The offset just past the token."""
        return self.start + len(self.text)


Tokens: TypeAlias = tuple[Token, ...]


class Edit(NamedTuple):
    """A replacement for `source[start:end]`."""

    start: int
    end: int
    text: str


@lru_cache(maxsize=256)
def tokenize(source: str) -> Tokens:
    """The tokens of `source`, without comments and white space."""
    tokens, line = [], 1
    for match in _TOKEN.finditer(source):
        if match.lastgroup != "blank":
            tokens.append(Token(str(match.lastgroup), match.group(), match.start(), line))
        line += match.group().count("\n")
    return tuple(tokens)


def outermost(tokens: Tokens, start: int = 0) -> Iterator[int]:
    """Positions from `start` on that no bracket encloses, the outermost brackets included."""
    depth = 0
    for position in range(start, len(tokens)):
        step = _DEPTH.get(tokens[position].text, 0)
        if min(depth, depth + step) <= 0:
            yield position
        depth += step


def find(tokens: Tokens, *texts: str, start: int = 0) -> int:
    """The first position of one of `texts` outside brackets, or else `len(tokens)`."""
    return next((at for at in outermost(tokens, start) if tokens[at].text in texts), len(tokens))


def closing(tokens: Tokens, opening: int) -> int:
    """The position of the bracket that closes the one at `opening`, or else `len(tokens)`."""
    return find(tokens, ")", "]", "}", start=opening)


def split(tokens: Tokens, *separators: str) -> list[Tokens]:
    """The runs of tokens between those separators that no bracket encloses."""
    parts, start = [], 0
    while start < len(tokens):
        stop = find(tokens, *separators, start=start)
        parts.append(tokens[start:stop])
        start = stop + 1
    return parts


def text_at(tokens: Tokens, position: int) -> str:
    """The text of a token, or nothing if there is none at `position`."""
    return tokens[position].text if 0 <= position < len(tokens) else ""


def spell(tokens: Sequence[Token]) -> str:
    """The tokens as source on one line, with a space wherever the original had a gap."""
    return "".join(
        (" " if at and tokens[at - 1].end != token.start else "") + token.text
        for at, token in enumerate(tokens)
    )


def names_in(tokens: Iterable[Token]) -> set[str]:
    """Every identifier among `tokens`."""
    return {token.text for token in tokens if token.kind == "name"}


def replacing(tokens: Sequence[Token], text: str) -> Edit:
    """An edit that puts `text` in the place of a run of tokens."""
    return Edit(tokens[0].start, tokens[-1].end, text)


def edited(source: str, edits: Iterable[Edit]) -> str:
    """`source` after edits that do not overlap. What they leave stays on its own line."""
    pieces, done = [], 0
    for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [source[done:start], text, "\n" * source.count("\n", start, end)]
        done = end
    return "".join(pieces) + source[done:]


def unused_prefix(source: str) -> str:
    """A prefix for new Stan names that cannot clash with any in `source`."""
    prefix = "bz_"
    while prefix in source:
        prefix = f"z{prefix}"
    return prefix
