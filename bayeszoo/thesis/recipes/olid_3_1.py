"""Least squares, which is the posterior under a flat prior."""

import math
from typing import Any

import pandas as pd

import bayeszoo as bz
from bayeszoo.thesis import stand_ins

FLAT = {"Intercept": "flat", "beta": "flat", "sigma": "jeffreys"}
ADULTS = 7481  # with or without the two answers


def run(seed: int = 1) -> dict[str, Any]:
    adults = stand_ins.all_adults()
    _, table, sd, r_squared = least_squares(adults, seed)
    complete = 500 * len(adults) / ADULTS
    sample = stand_ins.olid_sample()
    fit, implied, _, share = least_squares(sample, seed)
    t = implied["mean"] / implied["se"]
    return {
        "": table["mean"],
        "residual sd": sd,
        "R-squared": r_squared,
        **(table["se"] * math.sqrt(len(adults) / complete)).add_suffix(" se at n=500"),
        "complete cases at n=500": complete,
        "se on all adults": table["se"],
        "implied by the printed estimates": {
            **t.add_suffix(" t"),
            "F": t["slope"] ** 2,
            "adjusted R-squared": 1 - (1 - share) * (len(sample) - 1) / (len(sample) - 2),
        },
        "implied 95% limits": implied.rename(columns={"2.5%": "low", "97.5%": "high"}),
        "Figure 3.1": lambda: stand_ins.labelled(fit.plot("effect")),
    }


def least_squares(data: pd.DataFrame, seed: int) -> tuple[bz.Fit, pd.DataFrame, float, float]:
    """The fit, its coefficients with their standard errors, the residual sd and R-squared."""
    fit = bz.fit("linear", data, "rooms ~ poverty", priors=FLAT, seed=seed)
    best = fit.maximum_likelihood()
    sigma, unbiased = best.table["estimate"]["sigma"], math.sqrt(len(data) / (len(data) - 2))
    table = fit.summary().assign(se=best.table["se"] * unbiased).drop("sigma")
    share = 1 - (sigma / data["rooms"].std(ddof=0)) ** 2
    return fit, table.set_axis(["intercept", "slope"]), sigma * unbiased, share
