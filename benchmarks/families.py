"""Time the further regression families against a precompiled Stan program of each."""

import argparse
import sys
from collections.abc import Iterator
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import bayeszoo as bz
from benchmarks import plain_stan
from benchmarks.cases import Case, simulate
from benchmarks.common import figure, print_table, timed
from benchmarks.peers import describe

FORMULA, MEMBERS, TRIALS = "y ~ x1 + x2 + x3 + x4", 4, 10
# In the order of others/families.stan.
FAMILIES = {
    **{
        f"{form}_{counts}": {"zero": "~ x1"}
        for form in ("zero_inflated", "hurdle")
        for counts in ("poisson", "negative_binomial")
    },
    "beta_binomial_regression": {"trials": "n"},
    "ordinal, probit": {"link": "probit"},
    "ordinal, adjacent": {"kind": "adjacent"},
    "ordinal, sequential": {"kind": "sequential"},
    "conditional_logistic": {},
}


def rows_for(model: str, count: int) -> pd.DataFrame:
    rng = np.random.default_rng(count)
    if model == "ordinal":
        return simulate(model, count, 4)
    if model == "conditional_logistic":
        frame = simulate("linear", count, 4).assign(set=np.arange(count) // MEMBERS)
        return frame.assign(y=1 * (frame["y"] == frame.groupby("set")["y"].transform("max")))
    frame = simulate("negative_binomial", count, 4).assign(n=TRIALS)
    if model == "beta_binomial_regression":
        p = expit(frame["x1"] / 2)
        return frame.assign(y=rng.binomial(TRIALS, rng.beta(5 * p, 5 - 5 * p)))
    return frame.assign(y=frame["y"] * (rng.random(count) > expit(frame["x1"] - 1)))


def stan_data(family: int, frame: pd.DataFrame, fit: bz.Fit) -> dict[str, Any]:
    constants, ordinal = fit.problem.constants, bool(fit.problem.categories)
    x = frame[["x1", "x2", "x3", "x4"]].to_numpy()
    design = x if family > 5 else np.column_stack([np.ones(len(x)), x])
    width, basis = design.shape[1], constants["basis"]
    y = frame["y"].cat.codes.to_numpy() + 1 if ordinal else frame["y"].to_numpy()
    return {
        **{"family": family, "N": len(y), "P": width, "Q": len(basis) - width, "y": y},
        "K": len(fit.problem.categories) or MEMBERS,
        "X": design @ basis[:width, :width],
        "Z": design[:, : len(basis) - width] @ basis[width:, width:],
        "trials": np.full(len(y), TRIALS),
        "prior_sd": constants["theta_prior"][:, 2],
        **{"N0": (y == 0).sum(), "zeros": 1 + np.flatnonzero(y == 0), "others": 1 + y.nonzero()[0]},
    }


def measure(options: Any) -> Iterator[list[Any]]:
    program = plain_stan.compiled("families")
    for family, (name, asked) in enumerate(FAMILIES.items(), start=1):
        model = name.partition(",")[0]
        formula = FORMULA + " + strata(set)" * (model == "conditional_logistic")
        for count in options.rows:
            case, frame = Case(model, "", formula, asked), rows_for(model, count)
            data = stan_data(family, frame, case.fit(frame, draws=500))
            ratios, gaps, spent = [], [], 0.0
            while len(ratios) < options.repeats and spent < options.budget:
                seed = len(ratios) + 1
                settings = {
                    "parallel_chains": 2,
                    "seed": seed,
                    "inits": 0.5,
                    "show_progress": False,
                }
                sampled, theirs = timed(program.sample, data, chains=4, **settings)
                fit, ours = timed(case.fit, frame, seed)
                beta = sampled.stan_variable("b") @ fit.problem.constants["basis"].T
                peer, own = describe(beta), describe(fit.posterior.values["beta"])
                ratios.append(own["least_ess"] / ours / (peer["least_ess"] / theirs))
                gaps.append(np.abs(np.subtract(own["mean"], peer["mean"]) / own["sd"]).max())
                spent += theirs
            yield [name, count, fit.route, ours, theirs, f"{figure(median(ratios))}x", max(gaps)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--budget", type=float, default=2, help="seconds, then no more repeats")
    options = parser.parse_args()
    plain_stan.require_cmdstan()
    header = [
        "Family",
        "Rows",
        "Route",
        "Seconds",
        "Stan's",
        "Lead",
        "Largest gap in a mean, in sds",
    ]
    print_table(header, measure(options))
    return 0


if __name__ == "__main__":
    sys.exit(main())
