"""Poisson regression for rates, with the population as exposure."""

from typing import Any

import numpy as np

import bayeszoo as bz


def run(seed: int = 1) -> dict[str, Any]:
    formula = "cases ~ age + city + offset(log(population))"
    priors = dict.fromkeys(["Intercept", "beta"], "normal(0, 10)")
    fit = bz.fit("poisson", "lung_cancer", formula, priors=priors, draws=4000, seed=seed)
    ages = [f"age {band}" for band in ("55-59", "60-64", "65-69", "70-74", "75+")]
    summary = fit.summary().set_axis(["intercept", *ages, "Horsens", "Kolding", "Vejle"])
    return {
        "": summary,
        "exp(posterior mean)": np.exp(summary["mean"]),
        "log evidence": fit.evidence().log_z,
    }
