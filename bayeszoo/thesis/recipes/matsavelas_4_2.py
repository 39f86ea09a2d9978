"""The same criteria on 100 new values, averaged over all such samples."""

import math
from typing import Any

import bayeszoo as bz
from bayeszoo.thesis import stand_ins

NEW, PARAMETERS = 100, 2


def run(seed: int = 1) -> dict[str, Any]:
    def deviance(model: str, **priors: str) -> float:
        # Evenly spaced quantiles turn a mean over rows into an expectation over new values.
        quantiles = stand_ins.gamma_sample()
        fit = bz.fit(model, quantiles, "y", priors=priors, seed=seed)
        return float(-2 * NEW * fit.log_likelihood(quantiles).mean())

    def criteria(deviance: float) -> dict[str, float]:
        aic = deviance + 2 * PARAMETERS
        # Under flat priors, DIC's effective number of parameters is the actual number.
        return {"AIC": aic, "BIC": deviance + PARAMETERS * math.log(NEW), "DIC": aic}

    gamma = deviance("gamma", shape="flat", rate="flat")
    lognormal = deviance("lognormal", mu="flat", sigma="flat")
    positive = deviance("lognormal", mu="flat T[0, ]", sigma="flat")
    found = {"gamma": criteria(gamma), "lognormal": criteria(lognormal)}
    return {
        **found,
        "BIC - AIC": {model: one["BIC"] - one["AIC"] for model, one in found.items()},
        "as run": {"gamma DIC": gamma / 2, "lognormal": criteria(positive) | {"DIC": positive / 2}},
    }
