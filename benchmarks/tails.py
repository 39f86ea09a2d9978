"""Do the routes cut off a tail or a mode? Each is compared with quadrature, over many seeds.

    python -m benchmarks.tails [--seeds 20] [--cases NAME ...]

Every case has at most three parameters, so that a grid over the unconstrained scale gives the true
sd, 0.5% and 99.5% points and evidence. The tests of the models show that the density is right.
"""

import argparse
import warnings
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

import bayeszoo as bz

TAIL = 0.005


@dataclass(frozen=True)
class Case:
    model: str
    columns: dict[str, Any]
    formula: str = "y ~ 1"
    priors: dict[str, str] = field(default_factory=dict)

    def fit(self, **settings: Any) -> bz.Fit:
        frame = pd.DataFrame(self.columns)
        return bz.fit(self.model, frame, self.formula, priors=self.priors, **settings)


def cases() -> dict[str, Case]:
    rng = np.random.default_rng
    x = np.linspace(-2, 2, 20)
    scores = stats.norm.ppf((np.arange(20) + 0.5) / 20)
    far = {"Intercept": "student_t(30, 30, 2.2)", "sigma": "lognormal(0, 10)"}
    return {
        "plateau": Case("negative_binomial", {"y": rng(3).negative_binomial(3, 0.6, 100)}),
        "faint_plateau": Case("negative_binomial", {"y": rng(5).negative_binomial(3, 0.5, 110)}),
        "no_plateau": Case("negative_binomial", {"y": rng(3).negative_binomial(2, 0.2, 100)}),
        "really_poisson": Case("negative_binomial", {"y": rng(1).poisson(4, 50)}),
        "counts_in_conflict": Case(
            "negative_binomial",
            {"y": rng(1).negative_binomial(30, 30 / 230, 15)},
            priors={"Intercept": "normal(0, 0.4)"},
        ),
        "few_extra_zeros": Case(
            "zero_inflated_poisson", {"y": rng(1).poisson(2, 200) * (rng(2).random(200) > 0.12)}
        ),
        "no_extra_zeros": Case("zero_inflated_poisson", {"y": rng(1).poisson(1, 60)}),
        "zeros_or_spread": Case(
            "zero_inflated_negative_binomial", {"y": rng(1).negative_binomial(1.5, 0.4, 80)}
        ),
        "hurdle": Case("hurdle_negative_binomial", {"y": rng(2).negative_binomial(1.5, 0.4, 80)}),
        "really_binomial": Case(
            "beta_binomial_regression", {"y": rng(1).binomial(10, 0.3, 30)}, "cbind(y, 10 - y) ~ 1"
        ),
        "logistic": Case(
            "logistic", {"x": x, "y": 1 * (x + rng(1).logistic(size=20) > 0)}, "y ~ x"
        ),
        "separated": Case("logistic", {"x": x, "y": 1 * (x > 0)}, "y ~ x"),
        "separated_probit": Case("probit", {"x": x, "y": 1 * (x > 0)}, "y ~ x"),
        "rare_event": Case("logistic", {"y": [1] + [0] * 199}),
        "spike": Case(
            "logistic", {"y": [1] * 38 + [0] * 12}, priors={"Intercept": "cauchy(0, 0.01)"}
        ),
        "student_in_conflict": Case(
            "logistic", {"y": [1] * 45 + [0] * 15}, priors={"Intercept": "student_t(7, -1, 0.15)"}
        ),
        "bounded": Case(
            "logistic", {"y": [1] * 12 + [0] * 10}, priors={"Intercept": "normal(0, 2) T[0, ]"}
        ),
        "few_counts": Case("poisson", {"x": x, "y": rng(2).poisson(0.2, 20)}, "y ~ x"),
        "ordinal": Case(
            "ordinal", {"y": pd.Categorical(list("a" * 9 + "b" + "c" * 5), ordered=True)}
        ),
        "multinomial": Case("multinomial", {"y": list("a" * 9 + "b" + "c" * 5)}),
        "gamma": Case("gamma", {"y": rng(1).gamma(2, 1, 6)}),
        "linear_in_conflict": Case("linear", {"y": scores}, priors=far),
    }


def quadrature(fit: bz.Fit) -> tuple[float, list[tuple[np.ndarray, np.ndarray]]]:
    """The log evidence, and each coordinate's cell edges and masses."""
    draws = fit.posterior.points
    count = {1: 20_000, 2: 700, 3: 110}[draws.shape[1]]
    edges = []
    for column in draws.T:
        # Cells follow the draws where there are any, and then go on far beyond them.
        inner = np.linspace(column.min(), column.max(), count // 4)
        inner = np.union1d(inner, np.quantile(column, special.ndtr(np.linspace(-3, 3, count // 2))))
        outer = np.geomspace(column.std() / 50, 60, count // 6)
        edges.append(np.unique(np.r_[inner, column.min() - outer, column.max() + outer]))
    middles = np.meshgrid(*[(edge[1:] + edge[:-1]) / 2 for edge in edges], indexing="ij")
    values = fit.density.log_density(np.column_stack([one.ravel() for one in middles]))
    values = values.reshape(middles[0].shape)
    values += sum(np.meshgrid(*[np.log(np.diff(edge)) for edge in edges], indexing="ij"))
    masses, axes = special.softmax(values), range(len(edges))
    margins = [masses.sum(axis=tuple(a for a in axes if a != axis)) for axis in axes]
    return float(special.logsumexp(values)), list(zip(edges, margins, strict=True))


def judge(case: Case, method: str, seeds: int, truth: Any) -> dict[str, Any]:
    """The worst coordinate's mean result over seeds, for the fits that gave no warning."""
    log_z, margins = truth
    routes, ratios, beyond, errors = Counter[str](), [], [], []
    for seed in range(1, seeds + 1):
        fit = case.fit(seed=seed, method=method)
        if fit.diagnostics.problems:
            routes["warned"] += 1
            continue
        routes[fit.route] += 1
        errors.append((fit.evidence().log_z - log_z) / np.hypot(fit.evidence().mcse, 0.001))
        for column, (edges, masses) in zip(fit.posterior.points.T, margins, strict=True):
            middles = (edges[1:] + edges[:-1]) / 2
            ratios.append(column.var() / (masses @ (middles - masses @ middles) ** 2))
            low, high = np.interp([TAIL, 1 - TAIL], np.r_[0, masses.cumsum()], edges)
            beyond += [np.mean(column < low), np.mean(column > high)]
    found: dict[str, Any] = {"routes": dict(routes)}
    if errors:
        sds = np.sqrt(np.reshape(ratios, (len(errors), -1)).mean(axis=0))
        tails = 100 * np.reshape(beyond, (len(errors), -1)).mean(axis=0)
        found |= {
            "sd / true": sds[np.abs(sds - 1).argmax()],
            "least % beyond": tails.min(),
            "most % beyond": tails.max(),
            "worst z of evidence": np.abs(errors).max(),
        }
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--cases", nargs="+", choices=list(cases()), default=list(cases()))
    options = parser.parse_args()
    warnings.simplefilter("ignore", bz.BayesZooWarning)
    rows = {}
    for name in options.cases:
        case = cases()[name]
        truth = quadrature(case.fit(seed=0))
        for method in "auto", "nuts":
            rows[name, method] = judge(case, method, options.seeds, truth)
    print(pd.DataFrame.from_dict(rows, orient="index").round(3).to_string())


if __name__ == "__main__":
    main()
