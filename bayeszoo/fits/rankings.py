"""League tables and head-to-head chances from a Bradley-Terry fit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayeszoo.errors import BayesZooError, listing
from bayeszoo.fits.fit import Fit
from bayeszoo.fits.summaries import describe
from bayeszoo.problems.coding import MatchCoding
from bayeszoo.problems.match_results import player_numbers
from bayeszoo.support.arrays import Array, Floats

MOST_RANKED = 5000
MOST_PAIRS = 20_000


def ranking(fit: Fit, level: float = 0.95) -> pd.DataFrame:
    """The players, best first. Abilities are measured from the average player's.

    Ranks across different values of `component` rest on the prior alone.
    """
    players, ability = _abilities(fit)
    ranks = _ranks(ability)
    table = describe(ability - ability.mean(axis=1, keepdims=True), players, level)
    table = table.rename(columns={"mean": "ability"}).assign(
        expected_rank=ranks.mean(axis=0) + 1,
        probability_best=(ranks == 0).mean(axis=0),
        component=_coding(fit).league,
    )
    return table.rename_axis("player").sort_values("expected_rank")


def rank_probabilities(fit: Fit) -> pd.DataFrame:
    """The probability of each rank (columns, from 1) for each player (rows, best first)."""
    players, ability = _abilities(fit)
    count = len(players)
    if count > MOST_RANKED:
        raise BayesZooError(f"There are over {MOST_RANKED:,} players. Use ranking(fit) instead.")
    ranks = _ranks(ability)
    shares = np.array([np.bincount(column, minlength=count) for column in ranks.T]) / len(ranks)
    table = pd.DataFrame(shares, pd.Index(players, name="player"), pd.RangeIndex(1, count + 1))
    return table.rename_axis(columns="rank").take(np.argsort(ranks.mean(axis=0)))


def head_to_head(
    fit: Fit,
    first: str | Sequence[str] | None = None,
    second: str | Sequence[str] | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """The chances that `first` wins, ties or loses against `second`. None stands for everyone.

    `first` has any home advantage. `prior_only` marks pairs that no chain of matches connects.
    """
    coding = _coding(fit)
    if covariates := coding.columns[2:]:
        raise BayesZooError(f"The chances depend on {listing(covariates)}. Use predict().")
    players = coding.players + coding.newcomers
    sides = [
        player_numbers(pd.Series(coding.players if names is None else names, name=side), players)
        for side, names in (("first", first), ("second", second))
    ]
    if len(sides[0]) * len(sides[1]) > MOST_PAIRS:
        raise BayesZooError(f"That is over {MOST_PAIRS:,} pairs. Name the first or second player.")
    pairs = np.array([(one, other) for one in sides[0] for other in sides[1] if one != other])
    if not len(pairs):
        raise BayesZooError("A match needs two different players.")
    named = np.array(players)[pairs]
    table = fit.predict(pd.DataFrame(named, columns=coding.columns), level=level)
    table = table.iloc[:, :-2]  # The players go in the index.
    table.index = pd.MultiIndex.from_arrays(list(named.T), names=["first", "second"])
    return table.assign(prior_only=coding.apart(*pairs.T))


def _abilities(fit: Fit) -> tuple[list[str], Floats]:
    return _coding(fit).players, fit.posterior.values["ability"]


def _coding(fit: Fit) -> MatchCoding:
    if not isinstance(fit, Fit) or not isinstance(fit.problem.coding, MatchCoding):
        raise BayesZooError("Rankings need a fit of the bradley_terry model.")
    return fit.problem.coding


def _ranks(ability: Floats) -> Array:
    """Each player's rank from 0 in each draw."""
    return np.argsort(np.argsort(-ability, axis=1), axis=1)
