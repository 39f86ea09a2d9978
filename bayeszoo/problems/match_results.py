"""Reading who played and who won, however the results were written."""

import itertools
import re

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, FormulaError, require_choice, suggest
from bayeszoo.formulas.evaluation import Evaluator
from bayeszoo.formulas.expressions import Expression
from bayeszoo.reading.cells import loose, place
from bayeszoo.reading.columns import as_counts, as_factor
from bayeszoo.reading.spellings import matching_key
from bayeszoo.support.arrays import Array, Floats

_TIES = dict.fromkeys(("draw", "drawn", "tie", "tied"), 0.5)
_SCORES = {
    **dict.fromkeys(("1", "true", "yes", "win", "won", "w", "h", "home"), 1.0),
    **dict.fromkeys(("0", "false", "no", "loss", "lost", "l", "a", "away"), 0.0),
    **dict.fromkeys(("0.5", "d", *_TIES), 0.5),
}
_PAIRS = {
    "scores": re.compile(r"score|goal|point|pts|runs|^ft[ha]g$", re.IGNORECASE),
    "wins": re.compile(r"(?<![a-z])wins?(?![a-z])|(?<=[a-z])Wins?(?![a-z])|^Wins?(?![a-z])|wins$"),
}


def pair_meaning(outcome: Expression | None, stated: object) -> str | None:
    """Whether cbind(a, b) holds one match's "scores" or counts of "wins". Otherwise None."""
    if outcome is None or outcome.function != "cbind":
        if stated is not None:
            raise FormulaError("cbind= says what cbind(a, b) holds, and the formula has none.")
        return None
    if stated is not None:
        require_choice("cbind", stated, _PAIRS)
        return str(stated)
    meant = [meaning for meaning, word in _PAIRS.items() if all(map(word.search, outcome.columns))]
    if len(meant) != 1:
        raise FormulaError(
            f"{outcome.text} could hold the scores of one match or each player's number of wins. "
            'Say which, with cbind="scores" or cbind="wins" (--option cbind=wins).'
        )
    return meant[0]


def win_counts(outcome: Expression, rows: Evaluator) -> list[Array]:
    """How often the first-named player won, and how often the second."""
    index = rows.columns[outcome.columns[0]].index
    return [
        as_counts(pd.Series(x, index, name=outcome.name), "wins") for x in _pair(outcome, rows).T
    ]


def _pair(outcome: Expression, rows: Evaluator) -> Floats:
    pair = rows.numbers(outcome)
    if pair.shape[1] != 2:
        raise FormulaError(f"{outcome.text} should hold two numbers, one for each player.")
    return pair


def players_in(sides: list[pd.Series]) -> list[str]:
    """Everyone who played, once. A name that each column spells its own way is one player."""
    listed = [pd.Categorical(as_factor(x)).remove_unused_categories().categories for x in sides]
    key = matching_key(*listed)
    names: dict[str, str] = {}
    for name in itertools.chain(*listed):
        names.setdefault(key(name), name)
    return list(names.values())


def player_numbers(side: pd.Series, players: list[str]) -> Array:
    """Each row's player, from 0."""
    numbers = _looked_up(side, {name: at for at, name in enumerate(players)})
    if (unseen := np.isnan(numbers)).any():
        raise DataError(
            f"{place(side, unseen)}, who played in none of the fitted matches. "
            f"{suggest(side[unseen].iloc[0], players)}"
        )
    return numbers.astype(int)


def first_scores(
    outcome: Expression, rows: Evaluator, first: Array, second: Array, players: list[str]
) -> Floats:
    """1 where the first-named player won, 0.5 for a tie, and 0 for a loss."""
    if outcome.function == "cbind":
        points = _pair(outcome, rows)
        return np.asarray((np.sign(points[:, 0] - points[:, 1]) + 1) / 2)
    column = rows.series(outcome)
    winner = _looked_up(column, {name: at for at, name in enumerate(players)})
    by_name = np.select([winner == first, winner == second], [1, 0], _looked_up(column, _TIES))
    by_code = _looked_up(column, _SCORES)
    if {"h", "a"} & set(map(loose, players)) and not np.isnan(by_name).any():
        return by_name
    readings = [scores for scores in (by_name, by_code) if not np.isnan(scores).any()]
    if not readings:
        unread = min(np.isnan(by_name), np.isnan(by_code), key=np.count_nonzero)
        raise DataError(
            f"{place(column, unread)}, which does not say who won. Give the winner's name or "
            "'draw' in every row; or else 1, 0.5 or 0 for the first-named player."
        )
    if not np.array_equal(readings[0], readings[-1]):
        raise DataError(
            f"{outcome.name} could hold the winner's name or the first player's score. Give the "
            "players names that are not scores."
        )
    return readings[0]


def _looked_up(column: pd.Series, known: dict[str, float] | dict[str, int]) -> Floats:
    values = pd.Categorical(as_factor(column))
    key = matching_key(known)
    by_key = {key(name): value for name, value in known.items()}
    found = [by_key.get(key(text), np.nan) for text in values.categories]
    return np.take([*found, np.nan], values.codes)  # a blank has code -1
