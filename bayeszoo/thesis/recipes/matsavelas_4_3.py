"""AIC, BIC, DIC and the evidence of nine nested logistic models."""

from typing import Any

import bayeszoo as bz

TERMS = ["1", "race", "lwt", "age", "smoke", "ptl", "ht", "ui", "ftv"]


def run(seed: int = 1) -> dict[str, Any]:
    births = bz.load_data("birthwt")
    numbered = births.assign(race=births["race"].cat.codes + 1)
    found: dict[str, Any] = {}
    for k in range(len(TERMS)):
        formula = "low ~ " + " + ".join(TERMS[: k + 1])
        priors = dict.fromkeys(["Intercept", *TERMS[1 : k + 1]], "normal(0, 1)")
        fit = bz.fit("logistic", numbered, formula, priors=priors, draws=2500, seed=seed)
        count = found[f"m{k} number of parameters"] = fit.maximum_likelihood().parameter_count
        for name, at in {"min": "maximum", "mean": "mean", "median": "median"}.items():
            criteria = fit.criteria(at, loo=False)
            found[f"m{k} {name}AIC"], found[f"m{k} {name}BIC"] = criteria[["aic", "bic"]]
        found[f"DIC m{k}"], found[f"log evidence m{k}"] = criteria["dic"], fit.evidence().log_z
        # The deviance summed over four chains, and never fewer than two parameters.
        found[f"as run m{k} meanAIC"] = 4 * (found[f"m{k} meanAIC"] - 2 * count) + 2 * max(2, count)
        best = bz.fit("logistic", births, formula, seed=seed).maximum_likelihood()
        found[f"ML AIC, race as a factor m{k}"] = 2 * (best.parameter_count - best.log_likelihood)
    return found
