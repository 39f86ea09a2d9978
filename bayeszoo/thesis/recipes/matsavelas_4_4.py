"""A predictor against its log, by leave-one-out cross-validation."""

from typing import Any

import bayeszoo as bz

FORMULAS = {"lwt": "low ~ race + lwt", "log(lwt)": "low ~ race + log(lwt)"}
PRIORS = {"Intercept": "normal(0, 1)", "beta": "normal(0, 1)"}


def run(seed: int = 1) -> dict[str, Any]:
    births = bz.load_data("birthwt")
    numbered, factor = (
        bz.compare_formulas("logistic", data, FORMULAS, priors=PRIORS, seed=seed)
        for data in (births.assign(race=births["race"].cat.codes + 1), births)
    )
    found: dict[str, Any] = {"elpd_loo": numbered["elpd_loo"]}
    for name, one in {"difference": numbered, "difference, race as a factor": factor}.items():
        gap = one.relative_to("lwt").loc["log(lwt)"]
        found[name] = {"elpd": gap["elpd_diff"], "se": gap["se_diff"]}
    return found
