"""Simulation-based calibration of the zoo (Talts et al. 2018), on the default sampling route.

Draw parameters and data from the prior, refit, and rank the truth among thinned draws. The ranks
of a right sampler are uniform. "wrong_prior" refits under another prior, and has to fail.
"""

import argparse
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

import bayeszoo as bz
from bayeszoo.support.executors import run_all
from benchmarks.cases import Case, league, simulate
from benchmarks.common import print_table, timed

KEPT, BINS = 99, 10
LEVEL = 0.01  # the chance that a right zoo fails anywhere
PEOPLE = 60  # in a simulated table
LEVELS = ["a", "b", "c"]
CONTROL, WRONG_PRIORS = "wrong_prior", {"beta": "normal(0, 0.4)"}


def rows(model: str, formula: str, priors: Any = None, **options: Any) -> Case:
    def template() -> pd.DataFrame:
        kind = "logistic" if model == "probit" or "beta_" in model else model
        kind = "poisson" if "poisson" in model or model.endswith("_negative_binomial") else kind
        frame = simulate("linear" if model in MEASURED else kind, 48, 2)
        frame["y"] = np.exp(frame["y"]) if model in MEASURED else frame["y"]
        row = np.arange(len(frame))
        return frame.assign(g=row % 8, pair=row % 24, item=row // 8, row=row, n=5)

    return Case(model, template, formula, {"priors": priors, **options})


def large_crossed(model: str, priors: Any) -> Case:
    row = np.arange(200)
    frame = partial(simulate(model, len(row), 1).assign, a=row % 50, b=row * 7 % 53)
    return Case(model, frame, "y ~ x1 + (1 | a) + (1 | b)", {"priors": priors})


def pairs() -> pd.DataFrame:
    return simulate("logistic", 80, 2).assign(set=np.arange(80) // 2, y=np.arange(80) % 2)


def studies(formula: str, priors: Any = None) -> Case:
    at = np.arange(15)
    frame = pd.DataFrame({"y": np.sin(at), "se": 0.1 + at / 30, "x": np.cos(at), "g": at % 5})
    stated = {"Intercept": "normal(0, 1)", "beta": "normal(0, 1)", "tau": "cauchy(0, 0.3)"}
    return Case(
        "meta_analysis", frame.copy, formula, {"priors": stated | (priors or {}), "se": "se"}
    )


def table(model: str, **options: Any) -> Case:
    cells = pd.MultiIndex.from_product([LEVELS, LEVELS], names=["u", "v"]).to_frame(index=False)
    return Case(model, lambda: cells.assign(y=np.arange(3, 12)), "y ~ u + v", options)


# Priors are stated where the default depends on the outcome, or gives counts in the millions.
MEASURED = ("normal", "lognormal", "gamma")
FIXED, SPREAD = "y ~ x1 + x2", {"sigma^2": "inv_gamma(3, 2)"}
COUNTS = {"Intercept": "normal(1, 1)"}
LINEAR = {"Intercept": "normal(0, 1)", "beta": "normal(0, 1)", **SPREAD}
GROUPED = {"beta": "normal(0, 0.5)", "sd": "normal(0, 0.7)"}
NESTED, CROSSED = "y ~ x1 + (1 | g) + (1 | pair)", "y ~ x1 + (1 | g) + (1 | item)"
MODELS = {
    "beta_binomial": rows("beta_binomial", "y"),
    "poisson_gamma": rows("poisson_gamma", "y", {"rate": "gamma(2, 1)"}),
    "poisson_lognormal": rows("poisson_lognormal", "y", {"rate": "lognormal(0, 1)"}),
    "normal": rows("normal", "y", {"mu": "normal(0, sigma)", **SPREAD}),
    "lognormal": rows("lognormal", "y", {"mu": "normal(0, sigma)", **SPREAD}),
    "gamma": rows("gamma", "y", {"shape": "lognormal(1, 0.7)", "rate": "lognormal(0, 1)"}),
    "dirichlet_multinomial": rows("dirichlet_multinomial", "y", levels=LEVELS),
    "linear": rows("linear", FIXED, LINEAR),
    "logistic": rows("logistic", FIXED),
    "probit": rows("probit", FIXED),
    "poisson": rows("poisson", FIXED, COUNTS),
    "negative_binomial": rows("negative_binomial", FIXED, COUNTS | {"shape": "gamma(2, 0.5)"}),
    "multinomial": rows("multinomial", "y ~ x1"),
    "ordinal": rows("ordinal", FIXED),
    "ordinal_probit": rows("ordinal", FIXED, link="probit"),
    "ordinal_cloglog": rows("ordinal", FIXED, link="cloglog"),
    "ordinal_adjacent": rows("ordinal", FIXED, kind="adjacent"),
    "ordinal_sequential_cs": rows("ordinal", "y ~ x1 + cs(x2)", kind="sequential"),
    "ordinal_cs": rows("ordinal", "y ~ x1 + cs(x2)"),
    **{
        f"{form}_{counts}": rows(f"{form}_{counts}", FIXED, COUNTS | shape, zero="~ x1")
        for form in ("zero_inflated", "hurdle")
        for counts, shape in (("poisson", {}), ("negative_binomial", {"shape": "gamma(2, 0.5)"}))
    },
    "beta_binomial_regression": rows("beta_binomial_regression", FIXED, trials="n"),
    "conditional_logistic": Case("conditional_logistic", pairs, "y ~ x1 + x2 + strata(set)"),
    "logistic_spline": rows("logistic", "y ~ s(x1)", trials="n"),
    "logistic_monotonic": rows("logistic", "y ~ x1 + mo(g)", trials="n"),
    "loglinear": table("loglinear", priors={"Intercept": "normal(2, 1)"}),
    "contingency": table("contingency"),
    "kappa": table("kappa", priors={"p": "dirichlet(1)"}),
    "square_table": table("square_table"),
    "marginal_homogeneity": table("marginal_homogeneity"),
    "bradley_terry": Case("bradley_terry", lambda: league(5, 60), "winner ~ home + away"),
    "bradley_terry_covariates": Case(
        "bradley_terry",
        lambda: league(6, 60).assign(rest=np.linspace(-1, 2, 60)),
        "winner ~ home + away + rest",
        {"players": {"name": [f"p{k}" for k in range(6)], "size": range(6)}, "ability": "~ size"},
    ),
    "meta_analysis": studies("y ~ x"),
    "meta_analysis_groups": studies("y ~ x + (1 | g)", GROUPED),
    "logistic_groups": rows("logistic", "y ~ x1 + (1 | g)", trials="n"),
    "poisson_groups": rows("poisson", "y ~ x1 + (1 | g)", COUNTS | GROUPED),
    "negative_binomial_groups": rows(
        "negative_binomial", "y ~ x1 + (1 | g)", COUNTS | GROUPED | {"shape": "gamma(2, 0.5)"}
    ),
    "linear_slopes": rows("linear", "y ~ x1 + (1 + x1 | g)", LINEAR | GROUPED),
    "linear_nested": rows("linear", NESTED, LINEAR | GROUPED),
    "linear_crossed": rows("linear", CROSSED, LINEAR | GROUPED),
    "logistic_nested": rows("logistic", NESTED),
    "logistic_crossed": rows("logistic", CROSSED, trials="n"),
    "poisson_by_row": rows("poisson", f"{NESTED} + (1 | row)", COUNTS | GROUPED),
    "ordinal_crossed": rows("ordinal", CROSSED),
    # Only crossed terms this large are sampled in turn.
    "linear_large_crossed": large_crossed("linear", LINEAR | GROUPED),
    "logistic_large_crossed": large_crossed("logistic", GROUPED),
    CONTROL: rows("logistic", FIXED),
}


@dataclass(frozen=True)
class Simulation:
    name: str
    seed: int
    truth: pd.Series
    frame: pd.DataFrame


def simulations(name: str, runs: int, seed: int) -> Iterator[Simulation]:
    case, rng = MODELS[name], np.random.default_rng(seed)
    frame = case.frame()
    prior = case.fit(frame, seed, draws=max(250, 5 * runs)).prior_draws()
    truths, outcomes = prior.draws, prior.predict_draws(kind="observation")
    categories = np.array(prior.problem.categories)
    for run, at in enumerate(np.linspace(0, len(truths) - 1, runs, dtype=int)):
        truth, y = truths.iloc[at], outcomes[at]
        if "p[a, a]" in truth:
            cells = truth[[f"p[{u}, {v}]" for u, v in zip(frame["u"], frame["v"], strict=True)]]
            new = {"y": rng.multinomial(PEOPLE, cells / cells.sum())}
        elif case.model == "bradley_terry":
            new = {"winner": frame["home"].where(y == 1, frame["away"])}
        elif case.model == "conditional_logistic":  # The first of each pair decides the second.
            new = {"y": np.column_stack([y[::2], 1 - y[::2]]).ravel()}
        elif len(categories):
            new = {"y": pd.Categorical(categories[y.astype(int) - 1], dtype=frame["y"].dtype)}
        else:
            new = {"y": y}
        yield Simulation(name, seed + 1 + run, truth, frame.assign(**new))


def rank(simulation: Simulation) -> tuple[pd.Series, str, bool] | None:
    """Each parameter's rank, the route, and whether the fit warned of its chains.

    Data that are refused, or lack a category, give None. Choosing by the data alone does not
    disturb the ranks.
    """
    wrong = {"priors": WRONG_PRIORS} if simulation.name == CONTROL else {}
    try:
        with warnings.catch_warnings(action="ignore", category=bz.BayesZooWarning):
            fit = MODELS[simulation.name].fit(simulation.frame, simulation.seed, **wrong)
    except bz.DataError:
        return None
    draws = fit.draws
    if set(draws) != set(simulation.truth.index):
        return None
    thinned = draws.iloc[np.linspace(0, len(draws) - 1, KEPT, dtype=int)]
    ranks = (thinned - simulation.truth < 0).sum()
    return ranks, fit.route, bool(fit.diagnostics.problems)


def uniformity(ranks: pd.Series) -> float:
    """The p-value of a chi-squared test."""
    counts = np.bincount(ranks * BINS // (KEPT + 1), minlength=BINS)
    return float(chdtrc(BINS - 1, np.sum((counts - counts.mean()) ** 2) / counts.mean()))


def calibrate(name: str, options: Any) -> dict[str, Any]:
    made = simulations(name, options.runs, options.seed)
    outcomes, seconds = timed(run_all, rank, made, workers=options.workers, label=name)
    errors = [outcome.error for outcome in outcomes if outcome.error]
    found = [outcome.value for outcome in outcomes if outcome.value]
    if errors:
        print(f"{name}: {len(errors)} fits raised, such as {errors[0]!r}", file=sys.stderr)
    ranks, routes, warned = zip(*found, strict=True)
    p_values = pd.DataFrame(ranks).apply(uniformity)
    smallest = min(1.0, float(p_values.min() * len(p_values)))
    uniform = smallest > LEVEL / len(MODELS)
    shares = (f"{route} {n / len(found):.0%}" for route, n in Counter(routes).most_common())
    return {
        "Model": name,
        "Runs": len(found),
        "Parameters": len(p_values),
        "Smallest p, corrected": smallest,
        "For": p_values.idxmin(),
        "Routes": ", ".join(shares),
        "Warned": sum(warned),
        "Errors": len(errors),
        "Seconds": seconds,
        "Uniform": "yes" if uniform else "no",
        "As expected": "yes" if uniform != (name == CONTROL) and not errors else "NO",
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    warnings.simplefilter("ignore", bz.BayesZooWarning)
    results = []
    for name in options.models:
        results.append(calibrate(name, options))
        print(*results[-1].values(), file=sys.stderr)
    print_table(list(results[0]), (list(result.values()) for result in results))
    return int(any(result["As expected"] == "NO" for result in results))


if __name__ == "__main__":
    sys.exit(main())
