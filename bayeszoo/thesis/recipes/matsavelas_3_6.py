"""Multinomial regression, against the academic programme."""

import math
from typing import Any

import bayeszoo as bz


def run(seed: int = 1) -> dict[str, Any]:
    priors = dict.fromkeys(["Intercept", "beta"], "normal(0, 10)")
    fit = bz.fit("multinomial", "hsb2", "prog ~ ses + write", priors=priors, draws=4500, seed=seed)
    terms = ["intercept", "ses middle", "ses high", "write"]
    names = [f"{programme} {term}" for programme in ("general", "vocational") for term in terms]
    summary = fit.summary().set_axis(names)
    return {
        "": summary,
        "general ses middle, as quoted in the prose": summary["mean"]["general ses middle"],
        "exp(mean of vocational ses middle)": math.exp(summary["mean"]["vocational ses middle"]),
        "log evidence": fit.evidence().log_z,
        "Figure 3.1": lambda: fit.plot("forest", parameters=list(fit.draws)),
    }
