"""Labels that differ only in case or spacing: one level typed two ways, or two levels."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from bayeszoo.errors import DataError, listing
from bayeszoo.reading.cells import label, loose, without_slips

Key: TypeAlias = Callable[[object], str]

SPELLINGS = ("keep", "merge")
REMEDY = (
    'Say whether they are different levels, by loading the data with spellings="keep" or '
    'spellings="merge" (--spellings on the command line).'
)
_SHORT_WORDS = frozenset({"no", "ja", "si", "sí", "ok", "y", "n", "m", "f", "w"})
_TOKEN = re.compile(r"[^\W\d]+|\d+|\S")
# Three letters or more with a vowel, and not pairs of alleles such as aabb.
_WORD = re.compile(r"(?!(?:(.)\1)+$)(?=.*[^bcdfghj-np-tv-xz])[^\W\d]{3,}")


def alike(cells: Sequence[Any]) -> list[list[int]]:
    """The positions of the cells, in groups that differ only in case or spacing."""
    groups = defaultdict(list)
    for position, cell in enumerate(cells):
        groups[loose(cell)].append(position)
    return list(groups.values())


def are_one_word(spellings: Iterable[object]) -> bool:
    """Whether these differ as Male and male do. In codes such as AA and Aa, case has meaning."""
    split = {tuple(_TOKEN.findall(without_slips(spelling))) for spelling in spellings}
    if len({tuple(filter(str.isdigit, tokens)) for tokens in split}) > 1:
        return False
    if len(set(map(len, split))) > 1:
        return len({"".join(tokens) for tokens in split}) == 1 or any(
            _WORD.fullmatch(token.casefold()) for token in max(split, key=len)
        )
    varied = [set(forms) for forms in zip(*split, strict=True) if len(set(forms)) > 1]
    return not varied or any(map(_are_cases_of_a_word, varied))


def _are_cases_of_a_word(forms: set[str]) -> bool:
    word = min(forms).casefold()
    usual = all(form in (form.lower(), form.upper(), form.title()) for form in forms)
    return usual and (word in _SHORT_WORDS or bool(_WORD.fullmatch(word)))


def matching_key(*sides: Iterable[object]) -> Key:
    """What to match labels by: case and spacing count only if they tell a side's levels apart."""
    labelled = [set(map(label, side)) for side in sides]
    return loose if all(len(set(map(loose, side))) == len(side) for side in labelled) else label


def find_level(wanted: object, levels: Sequence[Any]) -> int | None:
    """The position of the level spelt `wanted`, or else of the only one that is nearly so."""
    for key in (label, loose, _as_number):
        sought = key(wanted)
        found = [position for position, level in enumerate(levels) if key(level) == sought]
        if len(found) == 1:
            return found[0]
    return None


def require_typed_codes(numbers: Sequence[str], levels: Sequence[str], column: str) -> None:
    """Refuse numbers that could be either of two levels, such as 1.1 and 1.10."""
    given, codes = set(numbers), defaultdict(list)
    for level in levels:
        codes[_as_number(level)].append(level)
    for number, twins in codes.items():
        if len(twins) > 1 and number in given:
            raise DataError(
                f"{column} holds the number {number}, which could be any of the levels "
                f"{listing(twins)}. Give the column as a pandas Categorical of text."
            )


def _as_number(cell: object) -> str:
    """The label that a code such as 007 or 1.10 has once it is read as a number."""
    text = label(cell)
    return label(float(text)) if re.fullmatch(r"\d{1,15}(?:\.\d+)?", text) else text
