"""How often check() flags a model that is right, and how often one that is wrong.

    python benchmarks/checks.py [--seeds 200] [--rows 300] [--cases "poisson" ...]

Each seed draws new data and fits them. Exits 1 if a right model is flagged significantly more
often than one time in twenty.
"""

import argparse
import sys
import warnings

import numpy as np
import pandas as pd
from common import print_table
from scipy import special, stats

import bayeszoo as bz

FORMULA = "y ~ x + w + f"
IDLE = [f"idle{at}" for at in range(40)]


def predictors(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    frame = pd.DataFrame({"x": rng.normal(size=rows), "w": rng.exponential(size=rows)})
    frame = frame.assign(f=rng.choice(list("abc"), rows), g=np.arange(rows) // 5, n=12)
    eta = 0.5 * frame["x"] - 0.3 * frame["w"] + 0.4 * (frame["f"] == "b")
    frame = frame.assign(eta=eta, u=0.8 * rng.normal(size=rows)[frame["g"]])
    return frame.join(pd.DataFrame(rng.normal(size=(rows, len(IDLE))), columns=IDLE))


def ordinal(rng: np.random.Generator, data: pd.DataFrame, spread: pd.Series | float) -> pd.Series:
    return np.digitize(data["eta"] + spread * rng.logistic(size=len(data)), [-1.2, 0, 1.2])


def nominal(rng: np.random.Generator, data: pd.DataFrame) -> np.ndarray:
    utility = np.outer(data["eta"], [0, 1, -1]) + rng.gumbel(size=(len(data), 3))
    return utility.argmax(axis=1)


def overdispersed(rng: np.random.Generator, data: pd.DataFrame, shape: float) -> np.ndarray:
    return rng.poisson(np.exp(1 + data["eta"]) * rng.gamma(shape, 1 / shape, len(data)))


def counts(rng: np.random.Generator, data: pd.DataFrame, shift: pd.Series | float) -> np.ndarray:
    return rng.poisson(np.exp(shift + data["eta"]))


def successes(rng: np.random.Generator, eta: pd.Series, trials: int = 1) -> np.ndarray:
    return rng.binomial(trials, special.expit(eta))


# Each case's model, its options, and how its outcome is drawn.
MIXED, TRIALS = {"formula": f"{FORMULA} + (1 | g)"}, {"trials": "n"}
WIDE = {"formula": " + ".join([FORMULA, *IDLE])}
RIGHT = {
    "poisson": ("poisson", {}, lambda r, d: counts(r, d, 1)),
    "poisson, rare events": ("poisson", {}, lambda r, d: counts(r, d, -2)),
    "poisson, by 60 groups": ("poisson", {"by": "g"}, lambda r, d: counts(r, d, 1)),
    "poisson, mixed": ("poisson", MIXED, lambda r, d: counts(r, d, 1 + d["u"])),
    "negative binomial": ("negative_binomial", {}, lambda r, d: overdispersed(r, d, 1)),
    "logistic": ("logistic", {}, lambda r, d: successes(r, d["eta"])),
    "logistic, 40 more predictors": ("logistic", WIDE, lambda r, d: successes(r, d["eta"])),
    "poisson, 40 more predictors": ("poisson", WIDE, lambda r, d: counts(r, d, 0)),
    "binomial": ("logistic", TRIALS, lambda r, d: successes(r, d["eta"], 12)),
    "ordinal": ("ordinal", {}, lambda r, d: ordinal(r, d, 1)),
    "multinomial": ("multinomial", {}, nominal),
    "linear": ("linear", {}, lambda r, d: r.normal(d["eta"])),
}
WRONG = {
    "poisson, gamma noise of shape 3": ("poisson", {}, lambda r, d: overdispersed(r, d, 3)),
    "poisson, 15% extra zeros": (
        "poisson",
        {},
        lambda r, d: counts(r, d, 1) * (r.random(len(d)) > 0.15),
    ),
    "binomial, logit noise of sd 0.6": (
        "logistic",
        TRIALS,
        lambda r, d: successes(r, r.normal(d["eta"], 0.6), 12),
    ),
    "ordinal, one level 3 times as spread": (
        "ordinal",
        {},
        lambda r, d: ordinal(r, d, 1 + 2 * (d["f"] == "c")),
    ),
    "ordinal, spread exp(x / 2)": ("ordinal", {}, lambda r, d: ordinal(r, d, np.exp(d["x"] / 2))),
    "logistic, 0.7 x squared left out": (
        "logistic",
        {},
        lambda r, d: successes(r, d["eta"] + 0.7 * (d["x"] ** 2 - 1)),
    ),
}


def is_flagged(case: str, rows: int, seed: int) -> bool:
    model, options, outcome = (RIGHT | WRONG)[case]
    rng, options = np.random.default_rng([seed, 16]), {"formula": FORMULA} | options
    data, by = predictors(rng, rows), options.pop("by", None)
    fit = bz.fit(model, data.assign(y=outcome(rng, data)), draws=250, seed=seed, **options)
    return bool(fit.check(by)["flagged"].any())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("--cases", nargs="+", default=[*RIGHT, *WRONG], choices=[*RIGHT, *WRONG])
    arguments, failed = parser.parse_args(), []
    warnings.simplefilter("ignore")  # Short chains are enough for a check.

    def row(case: str) -> list[object]:
        flags = sum(is_flagged(case, arguments.rows, seed + 1) for seed in range(arguments.seeds))
        if case in RIGHT and stats.binom.sf(flags - 1, arguments.seeds, 0.05) < 0.005:
            failed.append(case)
        return [case, "right" if case in RIGHT else "wrong", f"{flags} of {arguments.seeds}"]

    print_table(["Case", "The model is", "Flagged"], map(row, arguments.cases))
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
