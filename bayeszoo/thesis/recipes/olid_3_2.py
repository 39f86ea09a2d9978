"""Linear regression with a flat prior."""

from typing import Any

import bayeszoo as bz
from bayeszoo.thesis import stand_ins


def run(seed: int = 1) -> dict[str, Any]:
    priors = {"Intercept": "flat", "beta": "flat", "sigma": "jeffreys"}
    fit, everyone = (
        bz.fit("linear", data, "rooms ~ poverty", priors=priors, seed=seed)
        for data in (stand_ins.olid_sample(), stand_ins.all_adults())
    )
    names = ["intercept", "slope", "sigma"]
    return {
        "": fit.summary().set_axis(names),
        "all adults, posterior mean": everyone.summary()["mean"].set_axis(names),
        "Figure 3.2": lambda: fit.plot("trace", parameters=["Intercept", "poverty"]),
        "Figure 3.3": lambda: stand_ins.labelled(fit.plot("effect")),
    }
