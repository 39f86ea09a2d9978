"""Pointwise predictive accuracy from a log-likelihood matrix."""

import warnings
from typing import NamedTuple

import numpy as np

from bayeszoo.arrays import Floats
from bayeszoo.numerics.logs import log_mean_exp


class Pointwise(NamedTuple):
    """One value for each observation."""

    lppd: Floats  # the log of the mean likelihood
    variance: Floats  # of the log likelihood: WAIC's penalty
    elpd_loo: Floats
    pareto_k: Floats


def score_pointwise(log_lik: Floats, leave_out: bool, r_eff: float = 1.0) -> Pointwise:
    """Score a matrix shaped (observations, draws). PSIS-LOO, from ArviZ, runs if `leave_out`."""
    top = log_lik.max(axis=1)
    lppd = top + np.log(np.exp(log_lik - top[:, None]).mean(axis=1))
    elpd, shape = np.full((2, len(log_lik)), np.nan)
    if leave_out:
        from arviz_stats.base import array_stats

        with warnings.catch_warnings(action="ignore"):
            for at, row in enumerate(log_lik):
                try:
                    elpd[at], shape[at], _ = array_stats.loo(row[None], r_eff=r_eff)
                except ValueError:  # the largest weights are all equal, so none needs smoothing
                    shape[at] = 0.0
                if np.isnan(elpd[at]):  # ties defeated the smoothing
                    elpd[at] = -log_mean_exp(-row)
        # Weights that hardly vary are safe, whatever shape is fitted to their rounding errors.
        shape = np.where(top - log_lik.min(axis=1) < 0.1, np.fmin(shape, 0), shape)
    return Pointwise(lppd, log_lik.var(axis=1, ddof=1), elpd, np.nan_to_num(shape, nan=np.inf))


def pareto_limit(draws: int) -> float:
    """The Pareto k above which PSIS cannot be trusted (Vehtari et al. 2024)."""
    return min(0.7, 1 - 1 / float(np.log10(draws)))


def total_and_error(pointwise: Floats, frequency: Floats) -> tuple[float, float]:
    """The sum over observations and its standard error, each counted `frequency` times."""
    count, total = frequency.sum(), float(frequency @ pointwise)
    squares = frequency @ (pointwise - total / count) ** 2
    return total, float(np.sqrt(count * squares / (count - 1))) if count > 1 else np.nan
