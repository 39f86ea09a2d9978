"""Mixed models whose posteriors can be integrated on a grid, in NumPy and SciPy alone."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy import special, stats

PRIORS = {"Intercept": "normal(0, 1.5)", "sd": "normal(0, 1)"}
SIGMA_PRIOR = {"sigma": "lognormal(0, 0.5)"}
INTERCEPT_SD = 1.5
ROW_LOG_LIK = {
    "logistic": lambda y, eta: special.log_expit((2 * y - 1) * eta),
    "probit": lambda y, eta: special.log_ndtr((2 * y - 1) * eta),
    "poisson": lambda y, eta: y * eta - np.exp(eta) - special.gammaln(y + 1),
}


@dataclass(frozen=True)
class Truth:
    """The log marginal likelihood, and each term's sd on a grid with its distribution function."""

    log_z: float
    edges: np.ndarray
    below: list[np.ndarray]

    def share_below(self, term, values):
        return np.interp(values, self.edges, self.below[term])


def grouped(model, sizes, sds, nested=True, seed=0):
    """An outcome y and groups g0, g1... `sizes` counts the rows, then each term's groups."""
    rng = np.random.default_rng(seed)
    codes, eta, columns = np.arange(sizes[0]), np.full(sizes[0], 0.3), {}
    for term, (count, sd) in enumerate(zip(sizes[1:], sds, strict=True)):
        inner = codes if nested else np.arange(sizes[0])
        # Every group is used, but some far more than others.
        extra = rng.choice(count, inner.max() + 1 - count, p=rng.dirichlet(np.full(count, 2)))
        columns[f"g{term}"] = codes = rng.permutation([*range(count), *extra])[inner]
        eta += rng.normal(0, sd, count)[codes]
    y = {
        "linear": lambda: rng.normal(eta),
        "logistic": lambda: rng.binomial(1, special.expit(eta)),
        "probit": lambda: rng.binomial(1, special.ndtr(eta)),
        "poisson": lambda: rng.poisson(np.exp(eta)),
    }
    return pd.DataFrame({"y": y[model](), **columns})


def formula_for(frame):
    return "y ~ " + " + ".join(f"(1 | {name})" for name in frame.columns[1:])


def priors_for(model):
    return PRIORS | SIGMA_PRIOR if model == "linear" else PRIORS


def truth_of(model, frame, step=0.08, largest=4.0):
    """By the midpoint rule in each sd, which is very accurate since the integrand is even."""
    edges = np.arange(0, largest + step / 2, step)
    sds, terms = edges[1:] - step / 2, frame.shape[1] - 1
    heights = _linear(frame, sds) if model == "linear" else _nested(model, frame, sds)
    for term in range(terms):
        prior = stats.halfnorm.logpdf(sds) + np.log(step)
        heights = heights + prior.reshape(-1, *[1] * (terms - 1 - term))
    masses = special.softmax(heights)
    margins = [np.moveaxis(masses, t, 0).reshape(len(sds), -1).sum(axis=1) for t in range(terms)]
    return Truth(special.logsumexp(heights), edges, [np.append(0, m.cumsum()) for m in margins])


def _linear(frame, sds):
    """The outcome is multivariate normal, for any design. Sigma is summed over a log grid."""
    y, logs = frame.y.to_numpy(), np.arange(-1.5, 1.5, 0.02)
    parts = [np.ones((len(y), 1)), *(pd.get_dummies(frame[g]) for g in frame.columns[1:])]
    design, counts = np.hstack(parts).astype(float), [part.shape[1] for part in parts]
    cross, along, variance = design.T @ design, design.T @ y, np.exp(2 * logs)[:, None]
    heights = []
    for chosen in product(sds, repeat=len(parts) - 1):
        scale = np.repeat([INTERCEPT_SD, *chosen], counts)
        values, axes = np.linalg.eigh(cross * np.outer(scale, scale))
        explained = (((scale * along) @ axes) ** 2 / (variance + values)).sum(axis=1)
        log_det = np.log1p(values / variance).sum(axis=1) + 2 * len(y) * logs
        log_lik = -(log_det + (y @ y - explained) / variance[:, 0] + len(y) * np.log(2 * np.pi)) / 2
        heights.append(
            np.logaddexp.reduce(log_lik + stats.norm.logpdf(logs, 0, 0.5)) + np.log(0.02)
        )
    return np.reshape(heights, [len(sds)] * (len(parts) - 1))


def _nested(model, frame, sds):
    """Pass each group's likelihood, as a function of its predictor, up the tree."""
    step = sds[0]
    eta = np.arange(-14, 14, step)
    kernels = special.softmax(-(((eta - eta[:, None]) / sds[:, None, None]) ** 2) / 2, axis=1)
    codes = [np.arange(len(frame)), *frame.iloc[:, 1:].to_numpy().T, np.zeros(len(frame), int)]

    def passed(log_liks, level):
        parents = np.zeros(len(log_liks), dtype=int)
        parents[codes[level]] = codes[level + 1]
        log_liks = (parents == np.arange(parents.max() + 1)[:, None]) @ log_liks
        if level + 2 == len(codes):
            prior = stats.norm.logpdf(eta, 0, INTERCEPT_SD) + np.log(step)
            return np.logaddexp.reduce(log_liks[0] + prior)
        top = log_liks.max(axis=1, keepdims=True)
        liks = np.exp(np.maximum(log_liks - top, -300))
        return [passed(np.log(liks @ kernel + 1e-200) + top, level + 1) for kernel in kernels]

    kernels[kernels < 1e-100] = 0
    return np.array(passed(ROW_LOG_LIK[model](frame.y.to_numpy()[:, None], eta), 0))
