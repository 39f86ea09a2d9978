"""Bradley-Terry abilities, with a fixed and with an unknown prior scale."""

from typing import Any

import pandas as pd
from scipy.special import expit

import bayeszoo as bz


def run(seed: int = 1) -> dict[str, Any]:
    games = pd.DataFrame({"winner": list("111112"), "loser": list("222221")})

    def analyse(**priors: str) -> tuple[bz.Fit, dict[str, Any]]:
        fit = bz.fit("bradley_terry", games, priors=priors, draws=5000, seed=seed)
        ability = fit.summary().loc[["ability[1]", "ability[2]"]].set_axis(["1", "2"])
        return fit, {
            "ability": ability,
            "P(team 2 wins)": {
                "at the posterior mean": expit(ability["mean"]["2"] - ability["mean"]["1"]),
                "posterior mean": bz.head_to_head(fit, "2", "1")["win"].item(),
            },
            "log evidence": fit.evidence().log_z,
        }

    _, stated = analyse(ability="normal(0, 1)")
    fit, as_run = analyse(scale="lognormal(0, 0.5)")
    return stated | {
        "hierarchical": as_run,
        "as run": as_run,
        "Figure 5.1": lambda: fit.plot("trace"),
    }
