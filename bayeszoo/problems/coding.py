"""What a fit learnt from its data, so that other rows can be coded as the fitted ones were."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayeszoo.support.arrays import Array


@dataclass(frozen=True, kw_only=True)
class Coding:
    """What every shape of data records."""

    header: list[str] = field(default_factory=list)  # the columns that the formula was read against
    columns: list[str] = field(default_factory=list)  # those that a prediction needs
    # Levels, centres and bases, as formulas.evaluation.Evaluator keeps them. Plain JSON.
    state: dict[str, Any] = field(default_factory=dict)
    choices: dict[str, Any] = field(default_factory=dict)  # the outcome's event, or its levels

    @property
    def has_slopes(self) -> bool:
        """Whether it is a regression with more than an intercept."""
        return False


@dataclass(frozen=True)
class PredictorCoding:
    """One formula of a regression."""

    name: str  # the option that gave the formula; empty for the main one
    coefficients: list[str]  # the columns of its design that were kept
    terms: list[str]  # the term that each belongs to
    groups: list[list[list[str]]]  # for each group term, each group's level of each column


@dataclass(frozen=True, kw_only=True)
class RegressionCoding(Coding):
    """A regression or a log-linear model."""

    predictors: list[PredictorCoding]

    @property
    def main(self) -> PredictorCoding:
        return self.predictors[0]

    @property
    def has_slopes(self) -> bool:
        return any(name != "Intercept" for one in self.predictors for name in one.coefficients)


@dataclass(frozen=True, kw_only=True)
class MatchCoding(Coding):
    """Paired comparisons."""

    players: list[str]
    league: list[int]  # players with different numbers are linked by no chain of matches

    @property
    def newcomers(self) -> list[str]:
        """Those who played in no match, but whose covariates are known."""
        return list(self.choices.get("players", {}).get("newcomers", []))

    def apart(self, first: Array, second: Array) -> Array:
        """Whether each pair, numbered from 0, played in different leagues. Newcomers come last."""
        league = np.array(self.league + [0] * len(self.newcomers))
        return np.asarray((league[first] != league[second]) & (league[first] * league[second] > 0))


@dataclass(frozen=True, kw_only=True)
class TableCoding(Coding):
    """A two-way table."""

    levels: list[list[str]]  # of its rows, then its columns
