"""Proportional-odds regression on a table of counts."""

from typing import Any

import bayeszoo as bz


def run(seed: int = 1) -> dict[str, Any]:
    formula = "Sat ~ Infl + Type + Cont"
    priors = {"beta": "normal(0, 10)", "cutpoints": "normal(0, 10)"}
    fit = bz.fit(
        "ordinal", "housing", formula, weights="Freq", priors=priors, draws=3000, seed=seed
    )
    names = ["InflMedium", "InflHigh", "TypeApartment", "TypeAtrium", "TypeTerrace", "ContHigh"]
    return {
        "": fit.summary().set_axis([*names, "cut Low/Medium", "cut Medium/High"]),
        "Figure 3.2": lambda: fit.plot("forest"),
    }
