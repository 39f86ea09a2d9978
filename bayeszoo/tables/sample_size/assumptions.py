"""Assumed values, each of which is a number or a distribution spelled as a prior is."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayeszoo.errors import PriorError
from bayeszoo.priors.distributions import read_prior
from bayeszoo.support.arrays import Floats

# Each family's name in SciPy, and its arguments there.
_IN_SCIPY: dict[str, tuple[str, Callable[..., tuple[float, ...]]]] = {
    "normal": ("norm", lambda *same: same),
    "student_t": ("t", lambda *same: same),
    "cauchy": ("cauchy", lambda *same: same),
    "logistic": ("logistic", lambda *same: same),
    "double_exponential": ("laplace", lambda *same: same),
    "beta": ("beta", lambda *same: same),
    "exponential": ("expon", lambda rate: (0, 1 / rate)),
    "gamma": ("gamma", lambda shape, rate: (shape, 0, 1 / rate)),
    "inv_gamma": ("invgamma", lambda shape, scale: (shape, 0, scale)),
    "lognormal": ("lognorm", lambda location, scale: (scale, 0, np.exp(location))),
    "uniform": ("uniform", lambda low, high: (low, high - low)),
}


def draw_values(value: Any, count: int, rng: np.random.Generator) -> Floats:
    """`count` copies of a number, or draws from a distribution such as "normal(0.5, 0.1)"."""
    try:
        if np.isfinite(number := float(value)):
            return np.full(count, number)
    except (TypeError, ValueError):
        pass
    if not isinstance(value, str) or "(" not in value:
        raise PriorError(f"Cannot use {value!r}. Give a number, or such as 'normal(0.5, 0.1)'.")
    from scipy import stats

    prior = read_prior(value).within(-np.inf, np.inf)
    if prior.name not in _IN_SCIPY:
        raise PriorError(f"Nothing can be drawn from {value!r}. Give a proper distribution.")
    name, translate = _IN_SCIPY[prior.name]
    family, arguments = getattr(stats, name), translate(*prior.arguments)
    low, high = family.cdf([prior.lower, prior.upper], *arguments)
    return np.asarray(family.ppf(rng.uniform(low, high, count), *arguments))
