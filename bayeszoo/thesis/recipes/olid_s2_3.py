"""One proportion with a beta prior."""

from typing import Any

import numpy as np
import pandas as pd

import bayeszoo as bz


def run(seed: int = 1) -> dict[str, Any]:
    adults = pd.DataFrame({"diabetic": [7], "asked": [100]})
    fit, uniform = (
        bz.fit("beta_binomial", adults, "diabetic", trials="asked", priors={"p": prior}, seed=seed)
        for prior in ("beta(10.81, 42.24)", "beta(1, 1)")
    )
    p = fit.summary().loc["p"]
    size = p["mean"] * (1 - p["mean"]) / p["sd"] ** 2 - 1
    return {
        "prior": fit.prior_draws().summary().loc["p"],
        "posterior": {"shape 1": size * p["mean"], "shape 2": size * (1 - p["mean"]), **p},
        "mean of the normalised likelihood": uniform.summary()["mean"]["p"],
        "Figure 2.1": beta_priors,
        "Figure 2.2": lambda: fit.plot("prior_posterior", likelihood=True),
    }


def beta_priors() -> Any:
    from matplotlib.figure import Figure
    from scipy.stats import beta

    figure = Figure((7.5, 5), layout="constrained")
    shapes, p = [(1, 1), (2, 3), (2, 2), (2, 8), (8, 8), (8, 2)], np.linspace(0, 1, 201)
    for axes, (a, b) in zip(
        figure.subplots(3, 2, sharex=True, sharey=True).flat, shapes, strict=True
    ):
        axes.plot(p, beta.pdf(p, a, b))
        axes.set(title=f"Beta({a}, {b})", xlim=(0, 1), ylim=(0, 4))
    figure.supxlabel("p")
    figure.supylabel("Density")
    return figure
