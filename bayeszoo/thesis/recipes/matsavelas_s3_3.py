"""The O-ring regression under a prior with variance 1, and with precision 15."""

from typing import Any

import bayeszoo as bz


def run(seed: int = 1) -> dict[str, Any]:
    def analyse(sd: float) -> dict[str, Any]:
        priors = dict.fromkeys(["Intercept", "beta"], f"normal(15, {sd})")
        fit = bz.fit(
            "logistic", "orings", "failure ~ temperature", priors=priors, draws=2500, seed=seed
        )
        summary = fit.summary()
        return {
            "intercept": summary.loc["Intercept"],
            "slope": summary.loc["temperature"],
            "log evidence": fit.evidence().log_z,
        }

    stated, as_run = analyse(1), analyse(15**-0.5)
    named = {f"{name} under precision 15": value for name, value in as_run.items()}
    return stated | named | {"as run": as_run}
