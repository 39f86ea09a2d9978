"""Successes out of trials, with one log-odds for all games."""

from typing import Any

import pandas as pd
from scipy.special import expit

import bayeszoo as bz


def run(seed: int = 1) -> dict[str, Any]:
    def analyse(games: pd.DataFrame) -> dict[str, Any]:
        priors = {"Intercept": "normal(0, 1)"}
        fit = bz.fit(
            "logistic", games, "made ~ 1", trials="attempts", priors=priors, draws=4000, seed=seed
        )
        intercept = fit.summary().loc["Intercept"]
        return {
            "intercept": intercept,
            "success probability at the posterior mean": expit(intercept["mean"]),
        }

    games = bz.load_data("campazzo")
    return analyse(games) | {"as run": analyse(games.assign(attempts=8))}
