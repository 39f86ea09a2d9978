"""Three priors on a Poisson rate, by leave-one-out cross-validation."""

from typing import Any

import bayeszoo as bz

PRIORS = {"gamma": "gamma(4.5, 2)", "normal": "normal(2, 0.5) T[0, ]", "M2": "lognormal(1, 0.5)"}


def run(seed: int = 1) -> dict[str, Any]:
    fits = {
        name: bz.fit(
            "poisson_gamma", "liverpool", "goals", priors={"rate": prior}, draws=5000, seed=seed
        )
        for name, prior in PRIORS.items()
    }
    table = bz.compare(fits)
    criteria = table[["aic", "bic"]].set_axis(["minAIC", "minBIC"], axis=1)
    return {
        "elpd_loo": table["elpd_loo"],
        "gamma - normal": table.relative_to("normal").loc["gamma"],
        "": criteria.add_suffix(" prior", axis=0),
    }
