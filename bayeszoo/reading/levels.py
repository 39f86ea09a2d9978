"""The levels of a factor: which spellings are one level, their order, and which is the event."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, listing, warn
from bayeszoo.reading.cells import DASHES, MISSING, is_number, label, loose
from bayeszoo.reading.spellings import REMEDY, alike, are_one_word
from bayeszoo.support.arrays import Array

_EVENT_OF = {
    **{"0": "1", "no": "yes", "n": "y", "false": "true", "f": "t", "-": "+"},
    **{"failure": "success", "fail": "pass", "failed": "passed", "loss": "win", "lost": "won"},
    **{"negative": "positive", "neg": "pos", "absent": "present", "control": "case"},
    **{"alive": "dead", "survived": "died", "incorrect": "correct", "disagree": "agree"},
    **{"nein": "ja", "non": "oui", "não": "sim", "falsch": "wahr", "faux": "vrai"},
}
_EVENTS = {*_EVENT_OF.values(), "si", "sí", "sì"}
_NEGATIONS = ("no", "not", "non", "un", "never", "without")


def factor(
    series: pd.Series, codes: Array, cells: Sequence[Any], spellings: str | None = None
) -> pd.Series:
    """A Categorical of `cells[codes]`, less missing values and with variant spellings merged.

    A Categorical `series` keeps its levels and their order. Other levels are sorted naturally.
    `spellings` is the user's word on labels that differ only in case or spacing.
    """
    declared = series.dtype if isinstance(series.dtype, pd.CategoricalDtype) else None
    # A dash is a missing value unless there is a plus to oppose it.
    missing = {""} if declared else MISSING if "+" in cells else MISSING | DASHES
    key = label if spellings == "keep" or (declared and not spellings) else loose
    found = defaultdict(list)
    for code, cell in enumerate(cells):
        if label(cell) not in missing:
            found[key(cell)].append(code)
    groups = list(found.values())
    if declared and len(groups) == len(cells) and all(cell == label(cell) for cell in cells):
        return series
    sizes = np.bincount(codes + 1, minlength=len(cells) + 1)[1:]
    names = [_usual_spelling(cells, group, sizes) for group in groups]
    if not spellings:
        _check_merges(series.name, [[cells[code] for code in group] for group in groups])
    order = list(range(len(groups)))
    if declared is None:
        order.sort(key=lambda level: _natural_key(names[level]))
    recode = np.full(len(cells) + 1, -1)
    for position, level in enumerate(order):
        recode[groups[level]] = position
    dtype = pd.CategoricalDtype(
        [names[level] for level in order], bool(declared and declared.ordered)
    )
    values = pd.Categorical.from_codes(recode[codes], dtype=dtype, validate=False)
    return pd.Series(values, series.index, name=series.name)


def settle_spellings(frame: pd.DataFrame, choice: str) -> pd.DataFrame:
    """The frame with its alike labels merged under the commonest, or declared as levels."""
    result = frame.copy(deep=False)
    for at, (_, column) in enumerate(frame.items()):
        if column.dtype.kind in "OU" and all(map(pd.api.types.is_hashable, column.iloc[:20])):
            values = pd.Categorical(column)
            cells = values.categories.tolist()
            if any(len(group) > 1 for group in alike(cells)):
                result.isetitem(at, factor(column, values.codes.astype(int), cells, choice).array)
    return result


def event_level(levels: Sequence[str]) -> str | None:
    """The level to model among one or two, or None if a lone level gives no clue.

    It is the affirmative word or the larger number, and failing those the second level.
    """
    words = [loose(level) for level in levels]
    if len(levels) == 1:
        return levels[0] if words[0] in _EVENTS else _EVENT_OF.get(words[0])
    if all(map(is_number, levels)):
        return max(levels, key=_natural_key)
    first, second = (_affirmation(word, other) for word, other in (words, words[::-1]))
    return levels[0] if first > second else levels[1]


def _affirmation(word: str, other: str) -> int:
    if any(word.replace("-", "").replace("_", "") == prefix + other for prefix in _NEGATIONS):
        return -2
    return (word in _EVENTS) - (word in _EVENT_OF or word == "none")


def _usual_spelling(cells: Sequence[Any], group: list[int], sizes: Array) -> Any:
    if len(group) > 1:
        group = sorted(group, key=lambda code: (-sizes[code], label(cells[code])))
    cell = cells[group[0]]
    return label(cell) if isinstance(cell, str) else cell


def _check_merges(name: object, levels: list[list[Any]]) -> None:
    merged = [spellings for spellings in levels if len(spellings) > 1]
    if not merged:
        return
    doubtful = [
        spellings for spellings in merged if len(levels) == 1 or not are_one_word(spellings)
    ]
    shown = listing((" / ".join(map(repr, spellings)) for spellings in doubtful or merged), 5)
    cause = f"Column {name!r} has levels that differ only in case or spacing: {shown}."
    if doubtful:
        raise DataError(f"{cause} {REMEDY}")
    warn(f"{cause} They were merged, as one word.")


def _natural_key(level: object) -> list[Any]:
    """Sorts "dose 2" before "dose 10", and "-2" before "-1"."""
    parts = re.split(r"((?:^-)?\d+(?:\.\d+)?)", label(level).casefold())
    return [[float(part) if at % 2 else part for at, part in enumerate(parts)], label(level)]
