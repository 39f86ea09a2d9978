"""Poisson regression with flat priors, from group totals."""

import math
from typing import Any

import bayeszoo as bz


def run(seed: int = 1) -> dict[str, Any]:
    groups = bz.load_data("nhanes_rooms")
    groups["income"] /= 1e6
    formula, priors = "rooms ~ income + offset(log(people))", {"Intercept": "flat", "beta": "flat"}
    fit = bz.fit("poisson", groups, formula, priors=priors, draws=5000, seed=seed)
    summary = fit.summary().set_axis(["intercept", "slope"])
    widening = math.sqrt(groups["people"].sum() / 400)
    return {
        "": summary,
        "sd on all adults": summary["sd"],
        "95% interval width at n=400": (summary["97.5%"] - summary["2.5%"]) * widening,
    }
