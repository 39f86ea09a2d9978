"""Poisson regression with an intercept, and then a slope too, for each marital group."""

import math
from typing import Any

import bayeszoo as bz


def run(seed: int = 1) -> dict[str, Any]:
    groups = bz.load_data("nhanes_rooms")
    groups["income"] /= 1e6
    groups = groups[groups["partnered"] != "missing"]
    formula = "rooms ~ 0 + income + offset(log(people)) + (1 | partnered)"
    priors = {"beta": "flat", "sd^2": "inv_gamma(0.001, 0.001)"}
    fit = bz.fit("poisson", groups, formula, priors=priors, draws=4000, seed=seed)
    names = ["income", "Intercept | partnered[no]", "Intercept | partnered[yes]"]
    summary = fit.summary().loc[names].set_axis(["slope", "group 0 intercept", "group 1 intercept"])
    slope, widening = summary.loc["slope"], math.sqrt(groups["people"].sum() / 400)

    def lines(model: bz.Fit) -> Any:
        figure = model.plot("effect", x="income", by="partnered", at={"people": 1})
        figure.axes[0].set_xlabel("income, millions of dollars")
        return figure

    formula = "rooms ~ 0 + offset(log(people)) + (1 | partnered) + (0 + income | partnered)"
    varying = bz.fit("poisson", groups, formula, seed=seed)
    alone, partnered = (varying.draws[f"income | partnered[{level}]"] for level in ("no", "yes"))
    slopes = {
        "group 0 slope": alone,
        "group 1 slope": partnered,
        "slope difference": partnered - alone,
    }
    return {
        "": summary,
        "slope sd on all adults": slope["sd"],
        "slope 95% interval width at n=400": (slope["97.5%"] - slope["2.5%"]) * widening,
        "varying slopes,": {
            **{name: {"mean": one.mean(), "sd": one.std()} for name, one in slopes.items()},
            "P(group 1 is steeper)": (partnered > alone).mean(),
        },
        "Figure 4.2": lambda: fit.plot("trace", parameters=names),
        "Figure 4.3": lambda: lines(fit),
        "Added figure": lambda: lines(varying),
    }
