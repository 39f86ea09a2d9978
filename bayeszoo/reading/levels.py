"""The levels of a factor: which spellings are one level, their order, and which is the event."""

import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import BayesZooWarning, DataError, listing
from bayeszoo.reading.cells import DASHES, MISSING, is_number, label, loose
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


def factor(series: pd.Series, codes: Array, cells: Sequence[Any]) -> pd.Series:
    """A Categorical of `cells[codes]`, less missing values and with variant spellings merged.

    A Categorical `series` keeps its order. Other levels are sorted naturally.
    """
    declared = series.dtype if isinstance(series.dtype, pd.CategoricalDtype) else None
    groups = _spellings(cells)
    if declared and len(groups) == len(cells) and all(cell == label(cell) for cell in cells):
        return series
    sizes = np.bincount(codes + 1, minlength=len(cells) + 1)[1:]
    names = [_usual_spelling(cells, group, sizes) for group in groups]
    _report_merges(series.name, [[cells[code] for code in group] for group in groups])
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


def _spellings(cells: Sequence[Any]) -> list[list[int]]:
    """The codes of each level. A dash is a missing value unless there is a plus to oppose it."""
    missing = MISSING if "+" in cells else MISSING | DASHES
    groups = defaultdict(list)
    for code, cell in enumerate(cells):
        if label(cell) not in missing:
            groups[loose(cell)].append(code)
    return list(groups.values())


def _usual_spelling(cells: Sequence[Any], group: list[int], sizes: Array) -> Any:
    if len(group) > 1:
        group = sorted(group, key=lambda code: (-sizes[code], label(cells[code])))
    cell = cells[group[0]]
    return label(cell) if isinstance(cell, str) else cell


def _report_merges(name: object, levels: list[list[Any]]) -> None:
    merged = [" = ".join(map(repr, spellings)) for spellings in levels if len(spellings) > 1]
    if not merged:
        return
    cause = f"Column {name!r} has levels that differ only in case or spacing: {listing(merged, 5)}."
    if len(levels) == 1:
        raise DataError(f"{cause} It has no others, so give them names that differ in more.")
    message = f"{cause} They were merged. Rename them if they are different levels."
    warnings.warn(message, BayesZooWarning, stacklevel=2)


def _natural_key(level: object) -> list[Any]:
    """Sorts "dose 2" before "dose 10", and "-2" before "-1"."""
    parts = re.split(r"((?:^-)?\d+(?:\.\d+)?)", label(level).casefold())
    return [float(part) if position % 2 else part for position, part in enumerate(parts)]
