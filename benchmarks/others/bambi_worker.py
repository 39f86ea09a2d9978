"""Answers each line of JSON on standard input with a fit by Bambi and nutpie."""

import json
import sys
import time

import bambi
import numpy as np
import nutpie  # noqa: F401  (fail at once if it is missing)
import pandas as pd

FAMILIES = {
    "logistic": "bernoulli",
    "probit": "bernoulli",
    "poisson": "poisson",
    "negative_binomial": "negativebinomial",
    "linear": "gaussian",
    "multinomial": "categorical",
    "ordinal": "cumulative",
}


def build(job: dict, data: pd.DataFrame, slopes: list[str], groups: list[str]) -> bambi.Model:
    priors = {name: bambi.Prior("Normal", mu=0, sigma=job["slope_sd"]) for name in slopes}
    if job["intercept"]:
        priors["Intercept"] = bambi.Prior("Normal", mu=job["location"], sigma=job["intercept_sd"])
    if job["family"] == "negative_binomial":
        priors["alpha"] = bambi.Prior("InverseGamma", alpha=0.4, beta=0.3)
    for name, sd in zip(groups, job["group_sd"], strict=True):
        priors[name] = bambi.Prior("Normal", mu=0, sigma=bambi.Prior("HalfNormal", sigma=sd))
    terms = ["0"] * job["paired"] + slopes + ["offset(o)"] * job["offset"]
    terms += [f"({name})" for name in groups[-1:]]
    response, family = "y", FAMILIES[job["family"]]
    if data["n"].max() > 1:
        response, family = "p(y, n)", "binomial"
    link = "probit" if job["family"] == "probit" else None
    return bambi.Model(f"{response} ~ {' + '.join(terms)}", data, family, priors, link)


def run(job: dict) -> dict:
    data = pd.read_csv(job["data"])
    data = data.loc[data.index.repeat(data["f"])].reset_index(drop=True)
    if job["family"] in ("multinomial", "ordinal"):
        data["y"] = pd.Categorical(data["y"].astype(str), ordered=True)
    slopes = [f"w{k + 1}" for k in range(job["width"])]
    groups = ["1|g", "s|g"][: len(job["group_sd"])]
    began = time.perf_counter()
    posterior = build(job, data, slopes, groups).fit(
        draws=job["draws"],
        tune=400,  # nutpie's own default
        chains=4,
        cores=job["cores"],
        inference_method="nutpie",
        random_seed=job["seed"],
        progressbar=False,
    )["posterior"]
    seconds, count = time.perf_counter() - began, 4 * job["draws"]

    def found(*names: str) -> list[np.ndarray]:
        return [posterior[name].values.reshape(count, -1) for name in names if name in posterior]

    coefficients = np.stack(found("Intercept", *slopes), axis=2).reshape(count, -1)
    rest = found("sigma", "alpha", "threshold", *(f"{name}_sigma" for name in groups))
    np.savetxt(job["out"], np.hstack([coefficients, *rest]), delimiter=",")
    return {"seconds": seconds}


print("@@{}", flush=True)
for line in sys.stdin:
    try:
        reply = run(json.loads(line))
    except Exception as error:
        reply = {"error": repr(error)}
    print("\n@@", json.dumps(reply), flush=True)
