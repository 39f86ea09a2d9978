"""Linear regression with an informative prior."""

from typing import Any

import pandas as pd

import bayeszoo as bz
from bayeszoo.thesis import stand_ins


def run(seed: int = 1) -> dict[str, Any]:
    def analyse(data: pd.DataFrame, variance: float) -> tuple[bz.Fit, pd.DataFrame]:
        sd = variance**0.5
        priors = {"Intercept": f"normal(6, {sd})", "beta": f"normal(1, {sd})", "sigma": "jeffreys"}
        fit = bz.fit("linear", data, "rooms ~ poverty", priors=priors, draws=3500, seed=seed)
        return fit, fit.summary().set_axis(["intercept", "slope", "sigma"])

    fit, stated = analyse(stand_ins.olid_sample(), 0.02)
    _, as_run = analyse(stand_ins.olid_sample(), 0.01)
    return {
        "": stated,
        "prior variance 0.01,": as_run,
        "all adults,": analyse(stand_ins.all_adults(), 0.02)[1],
        "as run": as_run,
        "Figure 3.4": lambda: fit.plot("trace", parameters=["Intercept", "poverty"]),
        "Figure 3.5": lambda: stand_ins.labelled(fit.plot("effect")),
    }
