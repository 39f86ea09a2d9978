"""How often two reported errors of a hypothesis's log Bayes factor cover the truth.

    python benchmarks/hypotheses.py [--seeds 200]

Each seed fits the model afresh. Exits 1 if a coverage leaves 90 to 99%.
"""

import argparse
import math
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from common import print_table
from scipy import integrate, special, stats

import bayeszoo as bz

GROUPS = [f"g{at:02}" for at in range(20)]


@dataclass(frozen=True)
class Case:
    name: str
    fitting: tuple[str, pd.DataFrame, str, dict[str, Any]]
    hypothesis: str
    truth: float


def log_order_factor(posteriors: Sequence[Any], grid: np.ndarray) -> float:
    """For independent variables rising in the order given, under an exchangeable prior."""
    below, total = np.ones(len(grid)), math.lgamma(len(posteriors) + 1)
    for one in posteriors:
        below = integrate.cumulative_trapezoid(one.pdf(grid) * below, grid, initial=0)
        total, below = total + math.log(below[-1]), below / below[-1]
    return total


def rates(successes: Sequence[int], trials: int) -> tuple[str, pd.DataFrame, str, dict[str, Any]]:
    data = pd.DataFrame({"y": successes, "n": trials, "g": GROUPS[: len(successes)]})
    return "beta_binomial", data, "y ~ g", {"trials": "n"}


def far_logistic() -> Case:
    data = pd.DataFrame({"x": [0, 1], "y": [150, 405], "n": 550})
    priors = {"Intercept": "normal(0, 2)", "x": "normal(0, 2)"}
    base, slope = np.meshgrid(np.linspace(-2, 1, 1201), np.linspace(0, 4, 1601))
    heights = stats.norm.logpdf(base, 0, 2) + stats.norm.logpdf(slope, 0, 2)
    for x, y, n in data.to_numpy():
        heights += stats.binom.logpmf(y, n, special.expit(base + slope * x))
    density = special.logsumexp(heights[0]) - special.logsumexp(heights) - math.log(0.0025)
    fitting = "logistic", data, "y ~ x", {"trials": "n", "priors": priors}
    truth = density - stats.norm.logpdf(0, 0, 2)
    return Case("A logistic slope 15 errors from zero", fitting, "x = 0", truth)


def far_slope_with_groups(rng: np.random.Generator) -> Case:
    data = pd.DataFrame({"g": np.repeat(GROUPS[:8], 6), "x": rng.normal(size=48)})
    data["y"] = 2.2 * data.x + np.repeat(rng.normal(size=8), 6) + rng.normal(size=48)
    priors = dict.fromkeys(("Intercept", "x"), "normal(0, 2)")
    priors |= dict.fromkeys(("sigma", "sd"), "lognormal(0, 0.5)")
    groups = pd.get_dummies(data.g).to_numpy(float)

    def log_evidence(fixed: np.ndarray) -> float:
        heights = [
            stats.multivariate_normal.logpdf(
                data.y,
                cov=fixed + np.exp(2 * sd) * groups @ groups.T + np.exp(2 * sigma) * np.eye(48),
            )
            - 2 * (sigma**2 + sd**2)
            for sigma in np.arange(-1, 2, 0.08)
            for sd in np.arange(-2.5, 2.5, 0.15)
        ]
        return special.logsumexp(heights)

    truth = log_evidence(np.array(4.0)) - log_evidence(4 + 4 * np.outer(data.x, data.x))
    fitting = "linear", data, "y ~ x + (1 | g)", {"priors": priors}
    return Case("A far slope in a mixed model", fitting, "x = 0", truth)


def cases() -> Iterator[Case]:
    rng, rising = np.random.default_rng(1), " < ".join(f"p[{group}]" for group in GROUPS)
    yield far_logistic()
    y = rng.binomial(30, np.linspace(0.2, 0.8, 20))
    truth = log_order_factor([stats.beta(1 + k, 31 - k) for k in y], np.linspace(0, 1, 40_001))
    yield Case("An ordering of 20 rates", rates(y, 30), rising, truth)
    y = rng.poisson(np.linspace(30, 10, 20))
    truth = log_order_factor([stats.gamma(1 + k) for k in y], np.linspace(0, 90, 90_001))
    fitting = "dirichlet_multinomial", pd.DataFrame({"y": GROUPS, "n": y}), "y", {"weights": "n"}
    yield Case("An ordering of 20 shares, against the data", fitting, rising, truth)
    low, middle, high = stats.beta(4, 18), stats.beta(6, 16), stats.beta(15, 7)
    after = integrate.quad(lambda p: high.pdf(p) * low.sf(p + 0.2), 0, 0.8, epsabs=0)[0]
    truth = math.log(after / 0.32)
    yield Case("A difference of rates", rates([3, 14], 20), "p[g00] - p[g01] > 0.2", truth)
    after = integrate.quad(lambda p: low.pdf(p) * middle.pdf(p) * high.sf(p), 0, 1)[0]
    text, truth = "p[g00] = p[g01] < p[g02]", math.log(after / 0.5)
    yield Case("An equality and an ordering", rates([3, 5, 14], 20), text, truth)
    yield far_slope_with_groups(rng)


def measure(case: Case, seeds: int) -> list[Any]:
    *arguments, options = case.fitting
    found, seconds = [], 0.0
    for seed in range(seeds):
        fit = bz.fit(*arguments, **options, seed=seed)
        began = time.process_time()
        found.append(fit.test(case.hypothesis).iloc[0])
        seconds += time.process_time() - began
    table = pd.DataFrame(found).astype(float)
    misses = table["log_bf"] - case.truth
    covered = (misses.abs() <= 2 * table["mcse"]) & (table["reliable"] > 0)
    errors = math.sqrt(np.mean(misses**2)), table["mcse"].mean()
    return [case.name, f"{case.truth:.3f}", *errors, 100 * covered.mean(), seconds / seeds]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    seeds = parser.parse_args().seeds
    rows = [measure(case, seeds) for case in cases()]
    print_table(["Hypothesis", "Log BF", "Actual error", "Reported", "Covered, %", "CPU s"], rows)
    return int(not all(90 <= row[4] <= 99 for row in rows))


if __name__ == "__main__":
    sys.exit(main())
