"""Poisson regression by maximum likelihood, from group totals."""

import math
from typing import Any

import numpy as np
import pandas as pd

import bayeszoo as bz

SIZE = 400


def run(seed: int = 1, nhanes: Any = None) -> dict[str, Any]:
    groups = bz.load_data("nhanes_rooms")
    groups["income"] /= 1e6
    fit = bz.fit("poisson", groups, "rooms ~ income + offset(log(people))", seed=seed)
    table = fit.maximum_likelihood().table.set_axis(["intercept", "slope"])
    printed = {"intercept": (1.555, 0.04578), "slope": (4.544, 0.6349)}
    return {
        "": table["estimate"],
        **(table["se"] * math.sqrt(groups["people"].sum() / SIZE)).add_suffix(" se at n=400"),
        "se on all adults": table["se"],
        "implied 95% limits": {
            name: {"low": estimate - 1.96 * se, "high": estimate + 1.96 * se}
            for name, (estimate, se) in printed.items()
        },
        **({} if nhanes is None else deviances(bz.load_data(nhanes), seed)),
        "Figure 4.1": lambda: both_lines(fit),
    }


def deviances(survey: pd.DataFrame, seed: int) -> dict[str, float]:
    """What a subsample gives on average: the same deviance for each degree of freedom."""
    adults = survey[survey["Age"] >= 18].dropna(subset=["HomeRooms", "HHIncomeMid"])
    null, full = (
        bz.fit("poisson", adults, f"HomeRooms ~ {terms}", seed=seed).maximum_likelihood()
        for terms in ("1", "HHIncomeMid")
    )
    residual = full.deviance / full.df_residual * (SIZE - 2)
    saturated = (-2 * full.log_likelihood - full.deviance) / len(adults) * SIZE
    return {
        "null deviance at n=400": null.deviance / null.df_residual * (SIZE - 1),
        "residual deviance at n=400": residual,
        "AIC at n=400": saturated + residual + 4,
    }


def both_lines(fit: bz.Fit) -> Any:
    figure = fit.plot("effect", x="income", at={"people": 1})
    axes, income = figure.axes[0], np.linspace(0.0025, 0.1)
    a, b = fit.maximum_likelihood().table["estimate"]
    axes.lines[0].set_label("Posterior")
    axes.plot(income, np.exp(a + b * income), "k--", linewidth=1, label="Maximum likelihood")
    axes.legend(frameon=False)
    axes.set_xlabel("income, millions of dollars")
    return figure
