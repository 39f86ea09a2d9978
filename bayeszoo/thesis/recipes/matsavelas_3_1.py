"""Logistic regression, by maximum likelihood and with vague priors."""

from typing import Any

from scipy.special import expit

import bayeszoo as bz


def run(seed: int = 1) -> dict[str, Any]:
    flights = bz.load_data("orings")
    priors = dict.fromkeys(["Intercept", "beta"], "normal(0, 100)")
    fit = bz.fit("logistic", flights, "failure ~ temperature", priors=priors, draws=6000, seed=seed)
    summary = fit.summary().set_axis(["intercept", "slope"])
    a, b = summary["mean"]
    a_ml, b_ml = fit.maximum_likelihood().table["estimate"]
    usual = flights["temperature"].mean()
    days = {"mean temperature": usual, "31 F": 31}
    predicted = fit.predict({"temperature": list(days.values())})["mean"]
    return {
        "ML": {
            "intercept": a_ml,
            "slope": b_ml,
            "P(failure) at mean temperature": expit(a_ml + b_ml * usual),
        },
        "": summary,
        "P(failure) at the posterior mean": {day: expit(a + b * x) for day, x in days.items()},
        "posterior mean of P(failure)": predicted.set_axis(list(days)),
        "log evidence": fit.evidence().log_z,
    }
