"""Saturated and homogeneous-association models of a three-way table."""

from typing import Any

import pandas as pd

import bayeszoo as bz


def run(seed: int = 1) -> dict[str, Any]:
    cells = bz.load_data("dayton")
    a, c, m = (cells[name] == "No" for name in ("alcohol", "cigarettes", "marijuana"))
    terms = {"a": a, "c": c, "m": m, "a:c": a & c, "a:m": a & m, "c:m": c & m, "a:c:m": a & c & m}
    saturated = pd.DataFrame(terms, dtype=float)
    priors = {"Intercept": "normal(0, 10)", "beta": "normal(0, 2.5)"}
    found: dict[str, Any] = {}
    for name, design in {"saturated": saturated, "homogeneous": saturated.iloc[:, :-1]}.items():
        # As in rstanarm, the intercept's prior applies once the columns are centred.
        centred = (design - design.mean()).assign(count=cells["count"])
        fit = bz.fit("poisson", centred, "count ~ .", priors=priors, draws=3000, seed=seed)
        draws = fit.draws.set_axis(["intercept", *design], axis=1)
        draws["intercept"] -= draws[design.columns] @ design.mean()
        found[name] = draws.describe([0.025, 0.5, 0.975]).rename({"std": "sd"}).T
        found[f"log evidence {name}"] = fit.evidence().log_z
        best = fit.maximum_likelihood()
        found[f"{name} ML deviance ({best.df_residual} df)"] = best.deviance
    return found | {"number of coefficients": len(found["saturated"])}
