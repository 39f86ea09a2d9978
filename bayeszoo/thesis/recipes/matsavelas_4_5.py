"""Leave-one-out cross-validation of nine nested logistic models."""

from typing import Any

import bayeszoo as bz


def run(seed: int = 1) -> dict[str, Any]:
    terms = ["race", "lwt", "age", "smoke", "ptl", "ht", "ui", "ftv"]
    formulas = {f"m{k}": "low ~ " + " + ".join(["1", *terms[:k]]) for k in range(9)}
    priors = dict.fromkeys(["Intercept", "beta"], "normal(0, 1)")

    def compare(data: Any) -> bz.Comparison:
        return bz.compare_formulas("logistic", data, formulas, priors=priors, draws=2000, seed=seed)

    births = bz.load_data("birthwt")
    numbered = compare(births.assign(race=births["race"].cat.codes + 1))
    return {
        "": numbered.relative_to("m7").assign(elpd_loo=numbered["elpd_loo"]),
        "elpd_loo, race as a factor": compare(births)["elpd_loo"],
    }
