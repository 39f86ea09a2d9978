"""Stan programs whose log marginal likelihood is known without bayeszoo's estimators."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

from bayeszoo.support.resources import DATA


@dataclass(frozen=True)
class Problem:
    source: str
    data: dict[str, Any]
    log_z: float
    sampler: str = "auto"  # or "nuts", or "random walk"


def logistic() -> Problem:
    """birthwt with 9 coefficients. The truth is plain importance sampling on two million points."""
    births = pd.read_csv(DATA / "birthwt.csv")
    x = pd.get_dummies(births[["age", "lwt", "race", "smoke", "ptl", "ht", "ui"]], drop_first=True)
    x = np.c_[np.ones(len(x)), stats.zscore(x.to_numpy(float))]
    y = births["low"].to_numpy()

    def log_joint(beta: np.ndarray) -> np.ndarray:
        likelihood = special.log_expit(beta @ x.T * (2 * y - 1)).sum(axis=-1)
        return likelihood + stats.norm.logpdf(beta, 0, 2.5).sum(axis=-1)

    mode = optimize.minimize(lambda beta: -log_joint(beta), np.zeros(9)).x
    scale = np.linalg.inv(x.T * stats.logistic.pdf(x @ mode) @ x) * 1.1
    uniform = stats.qmc.Sobol(10, rng=1).random(2**21)
    means = []
    for block in np.split(uniform, 256):
        radius = np.sqrt(20 / stats.chi2.ppf(block[:, :1], 20))
        beta = mode + radius * stats.norm.ppf(block[:, 1:]) @ np.linalg.cholesky(scale).T
        log_weights = log_joint(beta) - stats.multivariate_t(mode, scale, 20).logpdf(beta)
        means.append(special.logsumexp(log_weights))
    source = """
        data { matrix[189, 9] x; array[189] int y; }
        parameters { vector[9] beta; }
        model { target += normal_lpdf(beta | 0, 2.5) + bernoulli_logit_lpmf(y | x * beta); }"""
    return Problem(source, {"x": x, "y": y}, special.logsumexp(means) - np.log(len(uniform)))


def linear() -> Problem:
    """A conjugate regression with 5 coefficients and an unknown variance."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(100, 5))
    y = x @ rng.normal(size=5) + rng.normal(size=100)
    source = """
        data { matrix[100, 5] x; vector[100] y; }
        parameters { vector[5] beta; real<lower=0> v; }
        model {
          target += inv_gamma_lpdf(v | 2, 2) + normal_lpdf(beta | 0, sqrt(v));
          target += normal_lpdf(y | x * beta, sqrt(v));
        }"""
    truth = stats.multivariate_t(shape=np.eye(100) + x @ x.T, df=4).logpdf(y)
    return Problem(source, {"x": x, "y": y}, truth)


def skewed(sampler: str = "nuts") -> Problem:
    """Five Poisson rates, each with one small count."""
    y = np.array([0, 0, 1, 2, 5])
    source = """
        data { array[5] int y; }
        parameters { vector<lower=0>[5] rate; }
        model { target += gamma_lpdf(rate | 0.5, 1) + poisson_lpmf(y | rate); }"""
    return Problem(source, {"y": y}, stats.nbinom.logpmf(y, 0.5, 0.5).sum(), sampler)


def heavy_tailed() -> Problem:
    """Four Cauchy locations with Cauchy priors, whose posteriors have no third moment."""
    y = np.array([0, 0.5, -1, 1.5])
    source = """
        data { vector[4] y; }
        parameters { vector[4] centre; }
        model { target += cauchy_lpdf(centre | 0, 1) + cauchy_lpdf(y | centre, 1); }"""
    return Problem(source, {"y": y}, stats.cauchy.logpdf(y, 0, 2).sum(), "nuts")


def bounded() -> Problem:
    """Three proportions, two of them piled against a bound."""
    y = np.array([0, 2, 10])
    source = """
        data { array[3] int y; }
        parameters { vector<lower=0, upper=1>[3] p; }
        model { target += beta_lpdf(p | 1, 1) + binomial_lpmf(y | 10, p); }"""
    return Problem(source, {"y": y}, -3 * np.log(11), "nuts")


def hierarchical(groups: int, noise: float, centred: bool) -> Problem:
    """Normal group means with an unknown spread, which quadrature integrates out."""
    y = np.random.default_rng(groups).normal(0.5, np.hypot(1, noise), groups)
    spreads = (np.arange(4000) + 0.5) / 500
    variance = spreads**2 + noise**2
    # The density of y under covariance variance * I + 1 1', by the Sherman-Morrison formula.
    quadratic = (y @ y - y.sum() ** 2 / (variance + groups)) / variance
    marginal = (
        -(groups * np.log(2 * np.pi * variance) + np.log1p(groups / variance) + quadratic) / 2
    )
    truth = special.logsumexp(marginal + stats.halfnorm.logpdf(spreads)) - np.log(500)
    prior, mean = ("mu, tau", "u") if centred else ("0, 1", "mu + tau * u")
    source = f"""
        data {{ vector[{groups}] y; }}
        parameters {{ real mu; real<lower=0> tau; vector[{groups}] u; }}
        model {{
          target += std_normal_lpdf(mu) + std_normal_lpdf(tau) + log(2);
          target += normal_lpdf(u | {prior}) + normal_lpdf(y | {mean}, {noise});
        }}"""
    return Problem(source, {"y": y}, truth, "nuts")


PROBLEMS = {
    "logistic": logistic,
    "linear": linear,
    "skewed": skewed,
    "heavy-tailed": heavy_tailed,
    "bounded": bounded,
    "autocorrelated": lambda: skewed("random walk"),
    "hierarchical, few groups": lambda: hierarchical(8, 1.5, centred=False),
    "hierarchical, centred": lambda: hierarchical(120, 0.5, centred=True),
    "hierarchical, non-centred": lambda: hierarchical(100, 1.5, centred=False),
}
