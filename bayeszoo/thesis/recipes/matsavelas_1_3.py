"""Four priors on a Poisson rate, with Laplace's approximation for its log."""

import math
from typing import Any

import bayeszoo as bz

PRIORS = {
    "M1": "gamma(4.5, 2)",
    "M2": "lognormal(1, 0.5)",
    "M3": "lognormal(2, 0.5)",
    "M4": "lognormal(1, 2)",
}


def run(seed: int = 1) -> dict[str, Any]:
    def fit(prior: str) -> bz.Fit:
        return bz.fit("poisson_gamma", "liverpool", "goals", priors={"rate": prior}, seed=seed)

    fits = {name: fit(prior) for name, prior in PRIORS.items()}
    log_z = {name: one.evidence().log_z for name, one in fits.items()}
    rate = fits["M1"].summary().loc["rate"]
    found: dict[str, Any] = {
        "M1 posterior shape": (rate["mean"] / rate["sd"]) ** 2,
        "M1 posterior rate": rate["mean"] / rate["sd"] ** 2,
        **{f"BF2{k}": math.exp(log_z["M2"] - log_z[f"M{k}"]) for k in (1, 3, 4)},
    }
    for name, one in fits.items():
        mode, sd = one.mode().to_numpy()[0]
        found[name] = {"mode": math.log(mode), "sd": sd / mode, "log evidence": log_z[name]}
    # LearnBayes scales the likelihood to unit area. A uniform prior measures that area.
    log_area = fit("uniform(0, 10)").evidence().log_z + math.log(10)
    found["as run"] = {f"{name} log evidence": log_z[name] - log_area for name in fits}
    return found
