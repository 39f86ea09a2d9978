"""A Stan program's text: its includes, its blocks, and the user's line for each of its lines."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from bayeszoo.errors import ModelError, listing
from bayeszoo.stan.tokens import Edit, Tokens, closing, edited, find, replacing, tokenize

BLOCKS = (
    "functions",
    "data",
    "transformed data",
    "parameters",
    "transformed parameters",
    "model",
    "generated quantities",
)
# Files that include each other twice over would otherwise grow without limit.
MOST_LINES = 200_000

STAN_LINE = re.compile(
    r"(?:'[^'\n]*', )?\bline (?P<line>\d+)|^ *(?P<quoted>\d+):(?=  |$)", re.MULTILINE
)


@dataclass(frozen=True)
class Program:
    """A Stan program with its includes expanded."""

    text: str
    name: str
    origins: tuple[tuple[str, int], ...] = ()  # the file and line of each line of `text`

    def origin(self, line: int) -> tuple[str, int]:
        """The user's file and line for a line of `text`, both counted from one."""
        if not self.origins:
            return f"{self.name}.stan", line
        return self.origins[min(max(line, 1), len(self.origins)) - 1]

    def locate(self, message: str) -> str:
        """`message` with each "line N" of `text` turned into the user's own file and line."""

        def moved(match: re.Match[str]) -> str:
            file, line = self.origin(int(match["line"] or match["quoted"]))
            return f"'{file}', line {line}" if match["line"] else f"{line:6d}:"

        return STAN_LINE.sub(moved, message)


def read_program(
    path: str | os.PathLike[str], include_dirs: Iterable[str | os.PathLike[str]] = ()
) -> Program:
    """Read a Stan file. Includes are sought beside the files, then in `include_dirs`."""
    path = Path(path).expanduser()
    folders = [path.parent, *map(Path, include_dirs)]
    lines, origins = [], []
    for text, origin in _expanded(path, folders, ()):
        lines.append(text)
        origins.append(origin)
        if len(lines) > MOST_LINES:
            raise ModelError(f"{path} has over {MOST_LINES:,} lines with its includes. Shorten it.")
    return Program("\n".join(lines) + "\n", path.stem, tuple(origins))


def _expanded(
    path: Path, folders: list[Path], parents: tuple[Path, ...]
) -> Iterator[tuple[str, tuple[str, int]]]:
    """Each line of a file, or of a file that it includes, with its origin."""
    if path.resolve() in parents:
        circle = " includes ".join(file.name for file in (*parents, path))
        raise ModelError(f"The includes go round in a circle: {circle}. Remove one of them.")
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise ModelError(f"Cannot read the Stan program {path}: {error.strerror}.") from error

    def numbered(piece: str, first: int) -> Iterator[tuple[str, tuple[str, int]]]:
        for number, content in enumerate(piece.rstrip().split("\n") if piece else [], first):
            yield content, (str(path), number)

    done, line = 0, 1
    for token in tokenize(text):
        if token.kind == "include":
            yield from numbered(text[done : token.start], line)
            name = token.text.removeprefix("#include").strip().strip("\"'<>")
            included = _sought(name, [path.parent, *folders], f"{path}, line {token.line}")
            yield from _expanded(included, folders, (*parents, path.resolve()))
            done, line = token.end, token.line + token.text.count("\n")
    yield from numbered(text[done:], line)


def _sought(name: str, folders: list[Path], place: str) -> Path:
    for folder in folders:
        # Stan reads "/a/b.stan" as relative to the include folders too.
        for candidate in (folder / name.lstrip("/"), folder / name):
            if candidate.is_file():
                return candidate
    raise ModelError(
        f"{place} includes {name!r}, which is not in {listing(dict.fromkeys(folders))}. "
        "Correct the name or put the file there."
    )


@lru_cache(maxsize=256)
def blocks(source: str) -> Mapping[str, Tokens]:
    """The tokens of each block, from its name to its closing brace, up to any that is malformed."""
    tokens, found, start = tokenize(source), {}, 0
    while start < len(tokens):
        opening = find(tokens, "{", start=start)
        name = " ".join(token.text for token in tokens[start:opening])
        end = closing(tokens, opening)
        if name not in BLOCKS or name in found or end == len(tokens):
            break
        found[name] = tokens[start : end + 1]
        start = end + 1
    return found


def block_body(source: str, name: str) -> Tokens:
    """The tokens between the braces of a block. An absent block has none."""
    tokens = blocks(source).get(name, ())
    return tokens[find(tokens, "{") + 1 : -1]


@lru_cache(maxsize=256)
def without_blocks(source: str, *names: str) -> str:
    """`source` without the named blocks. Everything else keeps its line."""
    found = blocks(source)
    return edited(source, [replacing(found[name], "") for name in found if name in names])


@lru_cache(maxsize=256)
def append_to_block(source: str, name: str, statement: str) -> str:
    """`source` with `statement` at the end of a block, which is created if it is absent."""
    found = blocks(source)
    if name in found:
        at = found[name][-1].start
        return edited(source, [Edit(at, at, f" {statement} ")])
    earlier = [found[block][-1].end for block in BLOCKS[: BLOCKS.index(name)] if block in found]
    at = max(earlier, default=0)
    return edited(source, [Edit(at, at, f" {name} {{ {statement} }} ")])
