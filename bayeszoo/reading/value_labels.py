"""The value labels of Stata and SPSS, which name levels or only annotate a scale of numbers."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.reading.cells import MOST_RATINGS

_OPEN_END = re.compile(
    r"\b(?:or|and) (?:more|less|fewer|older|younger|over|under|above|below)\b|top.?cod"
)
_ZERO = re.compile(r"none|zero|never|no (?!answer|response|data|opinion).*|(?:less than|under) .*")
_NO_ANSWER = re.compile(r"refus|know|missing|answer|applicable|\b(?:dk|na|iap)\b")


def with_value_labels(
    frame: pd.DataFrame, labels: Mapping[Any, Mapping[Any, str] | None]
) -> pd.DataFrame:
    """The frame with each labelled column as ordered levels, or as numbers if it is a scale."""
    for name, named in labels.items():
        codes = sorted(frame[name].dropna().unique().tolist()) if named else []
        if not named or not any(code in named for code in codes):
            continue
        bare = [code for code in codes if code not in named]
        amounts = _amounts(named, bare) if frame[name].dtype.kind in "iuf" else set()
        words = {code: named[code] for code in codes if code in named and code not in amounts}
        if words and len(bare) > MOST_RATINGS:
            # Such as 99 for "refused": an analysis that uses the column names the cell.
            frame[name] = frame[name].astype(object).replace(words)
        elif words:
            levels = {code: named.get(code, code) for code in codes}
            order = list(dict.fromkeys(levels.values()))
            frame[name] = pd.Categorical(frame[name].map(levels), order, ordered=True)
    return frame


def _amounts(named: Mapping[Any, str], bare: list[Any]) -> set[Any]:
    """The labelled codes that are points on the scale of the unlabelled ones."""
    if len(bare) < 3:
        return set()
    step = np.diff(bare).max()
    texts = {code: text.casefold() for code, text in named.items() if not isinstance(code, str)}
    answers = [code for code, text in texts.items() if not _NO_ANSWER.search(text)]
    amounts = {code for code in answers if _states_amount(code, texts[code])}
    # A rating scale is labelled at both ends, and perhaps in the middle.
    low = max((code for code in answers if 0 < bare[0] - code <= step), default=None)
    high = min((code for code in answers if 0 < code - bare[-1] <= step), default=None)
    if low is not None and high is not None:
        anchors = {code for code in answers if low <= code <= high}
        amounts |= anchors if len(anchors) <= 3 else set()
    return amounts


def _states_amount(code: float, text: str) -> bool:
    """Such as "89+", "eight or more" or "none", but not "99 Refused" or "Region 9"."""
    number = rf"[<>=≤≥$€£ ]*{code:.15g} ?(?:\+.*|years?.*|or .*|and .*)?"
    return bool(
        re.fullmatch(number, text.replace(",", ""))
        or _OPEN_END.search(text)
        or (code == 0 and _ZERO.fullmatch(text))
    )
