"""Statistics of the outcome's distribution: its level, spread, zeros and shape."""

import math
from collections.abc import Iterator

import numpy as np

from bayeszoo.fits.checks.bands import Statistic
from bayeszoo.fits.checks.replicates import Replicates
from bayeszoo.support.arrays import Array, Floats

_FEWEST_FOR_SHAPE = 8
_TINY = 1e-12


def kind_of(found: Replicates) -> str:
    """The declared response, as one of the kinds that have statistics of their own."""
    declared = found.problem.model.declaration.get("response")
    if found.problem.categories:
        return "ordered" if declared == "ordered" else "category"
    return declared if declared in ("binary", "count", "real", "positive") else "unknown"


def expected_and_variance(found: Replicates) -> tuple[Floats, Floats]:
    """Each outcome's mean at each draw, and the variance of a Poisson, a binomial or a unit normal.

    The variance only weights the residuals: the replicates say how large they should be.
    """
    kind, mean, trials = kind_of(found), found.mean, found.trials
    if kind == "binary":
        size = 1 if trials is None else trials
        return size * mean, size * mean * (1 - mean)
    return mean, mean if kind == "count" else np.ones((1, mean.shape[1]))


def distribution_statistics(found: Replicates) -> Iterator[Statistic]:
    kind, outcomes, trials = kind_of(found), found.outcomes, found.trials
    if found.problem.categories:
        for at, name in enumerate(found.problem.categories):
            yield share("shares", f"share of {name}", outcomes == at + 1)
        return
    size = max(1, len(found.observed) if trials is None else trials.sum())
    if kind == "binary":
        yield Statistic("mean", "proportion", outcomes.sum(axis=1) / size, (), 1 / size, (0, 1))
    elif kind == "count":
        yield Statistic("mean", "mean", outcomes.mean(axis=1), (), 1 / size, (0, math.inf))
    else:
        yield Statistic("mean", "mean", outcomes.mean(axis=1))
    if kind == "count" or (kind == "binary" and trials is not None and trials.max() > 1):
        yield _dispersion(found)
        yield share("zeros", "zeros", outcomes == 0)
    elif kind in ("real", "positive"):
        yield from _residual_shape(found, logged=kind == "positive")
    elif kind == "unknown":
        step = float(not (outcomes % 1).any())
        yield Statistic("spread", "sd", outcomes.std(axis=1), (), step / size, (0, math.inf))
        yield Statistic("tails", "smallest", outcomes.min(axis=1), step=step)
        yield Statistic("tails", "largest", outcomes.max(axis=1), step=step)
        if step:
            yield share("zeros", "zeros", outcomes == 0)


def share(topic: str, name: str, happened: Array) -> Statistic:
    return Statistic(topic, name, happened.mean(axis=1), (), 1 / happened.shape[1], (0, 1))


def realised(observed: Floats, simulated: Floats) -> Floats:
    """The values of a statistic that depends on the draw as well as on the outcomes.

    Residuals from the posterior mean would be smaller for the data, which it was fitted to, than
    for the replicates. So both are measured from each draw (Gelman, Meng and Stern 1996).
    """
    return np.append(np.median(observed), simulated)


def _dispersion(found: Replicates) -> Statistic:
    """The mean squared Pearson residual, which is near 1 for Poisson and binomial outcomes."""
    mean, variance = expected_and_variance(found)
    precision = 1 / np.maximum(variance, _TINY)
    pearson = (
        ((y - mean) ** 2 * precision).mean(axis=1) for y in (found.observed, found.simulated)
    )
    step = 1 / len(found.observed)
    return Statistic("dispersion", "dispersion", realised(*pearson), (), step, (0, math.inf))


def _residual_shape(found: Replicates, logged: bool) -> Iterator[Statistic]:
    if len(found.observed) < 2:
        return
    moments = []
    for y in found.observed, found.simulated:
        residuals = np.log(np.maximum(y / found.mean, 1e-300)) if logged else y - found.mean
        residuals -= residuals.mean(axis=1, keepdims=True)
        squares = residuals**2
        variance = np.maximum(squares.mean(axis=1), 1e-100)
        third, fourth = (squares * residuals).mean(axis=1), (squares**2).mean(axis=1)
        moments.append([np.sqrt(variance), third / variance**1.5, fourth / variance**2])
    spread, skewness, kurtosis = (realised(*pair) for pair in zip(*moments, strict=True))
    of = "log " if logged else ""
    yield Statistic("spread", f"{of}residual sd", spread, limits=(0, math.inf))
    if len(found.observed) >= _FEWEST_FOR_SHAPE:
        yield Statistic("tails", f"{of}residual skewness", skewness)
        yield Statistic("tails", f"{of}residual kurtosis", kurtosis, limits=(1, math.inf))
