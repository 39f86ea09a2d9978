"""Information criteria for a gamma and a lognormal model of one sample."""

from typing import Any

import bayeszoo as bz
from bayeszoo.thesis import stand_ins


def run(seed: int = 1) -> dict[str, Any]:
    def criteria(model: str, **priors: str) -> Any:
        fit = bz.fit(model, stand_ins.gamma_sample(), "y", priors=priors, seed=seed)
        return fit.criteria(at="posterior_mean", loo=False).rename(str.upper)

    gamma = criteria("gamma", shape="flat", rate="flat")
    positive = criteria("lognormal", mu="flat T[0, ]", sigma="flat")
    # Half the mean deviance, which DIC and AIC give between them.
    halves = [(one["DIC"] + one["AIC"] - 4) / 4 for one in (gamma, positive)]
    return {
        "gamma": gamma,
        "lognormal": criteria("lognormal", mu="flat", sigma="flat"),
        "as run": {"gamma DIC": halves[0], "lognormal": {**positive, "DIC": halves[1]}},
    }
