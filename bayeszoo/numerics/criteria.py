"""Pointwise predictive accuracy from a log-likelihood matrix."""

from typing import NamedTuple

import numpy as np

from bayeszoo.numerics.logs import log_sum_exp
from bayeszoo.numerics.pareto import smooth
from bayeszoo.support.arrays import Floats

# Weights whose logs span less than this have no tail to smooth. Their Pareto k is given as zero.
_EVEN_WEIGHTS = 0.5


class Pointwise(NamedTuple):
    """One value for each observation."""

    lppd: Floats  # the log of the mean likelihood
    variance: Floats  # of the log likelihood: WAIC's penalty
    elpd_loo: Floats
    pareto_k: Floats


def score_pointwise(log_lik: Floats, leave_out: bool, r_eff: float = 1.0) -> Pointwise:
    """Score a matrix shaped (observations, draws). PSIS-LOO runs if `leave_out`."""
    top = log_lik.max(axis=1)
    likelihood = np.exp(log_lik - top[:, None])
    lppd = top + np.log(likelihood.mean(axis=1))
    elpd, shape = np.full((2, len(log_lik)), np.nan)
    if leave_out:
        with np.errstate(divide="ignore", over="ignore"):
            elpd, shape = top - np.log((1 / likelihood).mean(axis=1)), np.zeros(len(top))
        for at in np.flatnonzero(top - log_lik.min(axis=1) > _EVEN_WEIGHTS):
            elpd[at], shape[at] = _smoothed(log_lik[at], r_eff)
    return Pointwise(lppd, log_lik.var(axis=1, ddof=1), elpd, shape)


def _smoothed(log_lik: Floats, r_eff: float) -> tuple[float, float]:
    """One observation's elpd and Pareto k, which is zero if the largest weights are all equal."""
    log_weights, shape = smooth(-log_lik, r_eff)
    elpd = log_sum_exp(log_weights + log_lik) - log_sum_exp(log_weights)
    return elpd, 0.0 if shape == -np.inf else shape


def pareto_limit(draws: int) -> float:
    """The Pareto k above which PSIS cannot be trusted (Vehtari et al. 2024)."""
    return min(0.7, 1 - 1 / float(np.log10(draws)))


def total_and_error(pointwise: Floats, frequency: Floats) -> tuple[float, float]:
    """The sum over observations and its standard error, each counted `frequency` times."""
    count, total = frequency.sum(), float(frequency @ pointwise)
    squares = frequency @ (pointwise - total / count) ** 2
    return total, float(np.sqrt(count * squares / (count - 1))) if count > 1 else np.nan


def stacking_weights(pointwise: Floats, frequency: Floats) -> Floats:
    """The mixture of models whose LOO predictions score best (Yao et al. 2018).

    `pointwise` is shaped (observations, models), and each observation counts `frequency` times.
    """
    from scipy.optimize import minimize

    density = np.exp(pointwise - pointwise.max(axis=1, keepdims=True))
    share, count = frequency / frequency.sum(), pointwise.shape[1]

    # With the total added as a penalty, the best weights sum to one without a constraint.
    def loss(weights: Floats) -> tuple[float, Floats]:
        mixed = density @ weights + 1e-12 * share.min(where=share > 0, initial=1)
        return weights.sum() - share @ np.log(mixed), 1 - (share / mixed) @ density

    start, options = np.full(count, 1 / count), {"ftol": 1e-16, "gtol": 1e-11}
    found = minimize(loss, start, jac=True, bounds=[(0, None)] * count, options=options)  # type: ignore[call-overload]
    return np.asarray(found.x / found.x.sum())
