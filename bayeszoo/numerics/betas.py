"""Beta distributions, and contrasts between two of them, by quadrature on the logit scale.

The grids follow each distribution's own centre and width, so neither the cost nor the accuracy
depends on the size of the shapes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeszoo.numerics.curves import log_cumulative
from bayeszoo.numerics.gammas import reduced_lgamma
from bayeszoo.support.arrays import Floats

NODES = 4001
TAIL_NODES = 20001
BISECTIONS = 36
LARGEST_EXPONENT = 600.0


@dataclass(frozen=True)
class Beta:
    """A beta distribution with shapes `a` and `b`."""

    a: float
    b: float

    def __str__(self) -> str:
        return f"beta({self.a:.15g}, {self.b:.15g})"

    @property
    def shapes(self) -> tuple[float, float]:
        return self.a, self.b

    @property
    def mean(self) -> float:
        return self.a / (self.a + self.b)

    @property
    def variance(self) -> float:
        return self.a * self.b / (self.a + self.b) ** 2 / (self.a + self.b + 1)

    @cached_property
    def mirrored(self) -> "Beta":
        """The distribution of one minus the rate."""
        return Beta(self.b, self.a)

    @property
    def logit_mode(self) -> float:
        return math.log(self.a / self.b)

    @property
    def logit_width(self) -> float:
        return math.sqrt(1 / self.a + 1 / self.b)

    @property
    def logit_reach(self) -> float:
        """A distance from the mode beyond which the mass is negligible."""
        return 10 * self.logit_width + 40 / min(self.shapes)

    def logit_log_density(self, logits: Floats) -> Floats:
        """The log density of the rate's logit."""
        if self.a > self.b:
            return self.mirrored.logit_log_density(-logits)
        a, b, offset = self.a, self.b, logits - self.logit_mode
        capped = np.minimum(offset, LARGEST_EXPONENT)
        softplus = np.log1p(self.mean * np.expm1(capped)) + (offset - capped)
        peak = reduced_lgamma(a + b, 0) - reduced_lgamma(a, 0) - reduced_lgamma(b, 0)
        density: Floats = peak + a * offset - (a + b) * softplus
        return density

    @cached_property
    def grid(self) -> tuple[Floats, Floats]:
        """Logits that span the distribution, and the distribution function at each."""
        logits = _sinh_grid(self, self.logit_reach, NODES)
        cumulative = np.exp(log_cumulative(logits, self.logit_log_density(logits)))
        return logits, cumulative / cumulative[-1]

    def logit_cdf(self, logits: Floats) -> Floats:
        return np.interp(logits, *self.grid)

    def logit_quantiles(self, probabilities: list[float]) -> Floats:
        logits, cumulative = self.grid
        return np.interp(probabilities, cumulative, logits)


@dataclass(frozen=True)
class Scale:
    """A scale on which two rates are subtracted, as maps from and to their logits."""

    from_logit: Callable[[Floats], Floats]
    to_logit: Callable[[Floats], Floats]


def _log_rate(logits: Floats) -> Floats:
    log_rates: Floats = -np.logaddexp(0, -logits)
    return log_rates


def _logit_of_log(log_rates: Floats) -> Floats:
    logits: Floats = log_rates - np.log(-np.expm1(np.minimum(log_rates, 0)))
    return logits


RATE = Scale(lambda x: np.exp(_log_rate(x)), lambda p: _logit_of_log(np.log(np.maximum(p, 0))))
LOG_RATE = Scale(_log_rate, _logit_of_log)
LOG_ODDS = Scale(np.asarray, np.asarray)


def contrast_quantiles(
    first: Beta, second: Beta, scale: Scale, probabilities: list[float]
) -> Floats:
    """Quantiles of second minus first on `scale`."""
    tail = min(*probabilities, 1 - max(probabilities)) / 4
    first_range, second_range = (
        scale.from_logit(rate.logit_quantiles([tail, 1 - tail])) for rate in (first, second)
    )
    # Averaging over the narrower rate keeps the integrand smooth on that rate's grid.
    if np.ptp(first_range) > np.ptp(second_range):
        return -contrast_quantiles(second, first, scale, [1 - p for p in probabilities])
    logits, cumulative = first.grid
    nodes, masses = scale.from_logit((logits[1:] + logits[:-1]) / 2), np.diff(cumulative)
    low = np.full(len(probabilities), second_range[0] - first_range[1])
    high = np.full(len(probabilities), second_range[1] - first_range[0])
    with np.errstate(divide="ignore"):  # Rates of 0 and 1 have infinite logits.
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            short = (
                second.logit_cdf(scale.to_logit(nodes + middle[:, None])) @ masses < probabilities
            )
            low, high = np.where(short, middle, low), np.where(short, high, middle)
    quantiles: Floats = (low + high) / 2
    return quantiles


def log_probability_above(first: Beta, second: Beta) -> float:
    """log P(second > first), accurate even where the probability underflows."""
    if first == second:
        return -math.log(2)
    if second.logit_mode > first.logit_mode:
        return math.log1p(-math.exp(log_probability_above(second, first)))
    # The less likely order gets its mass from where the two densities overlap most.
    overlap = Beta(first.a + second.a, first.b + second.b)
    reach = max(r.logit_reach + abs(r.logit_mode - overlap.logit_mode) for r in (first, second))
    logits = _sinh_grid(overlap, reach, TAIL_NODES)
    integrand = second.logit_log_density(logits)
    integrand += log_cumulative(logits, first.logit_log_density(logits))
    return float(log_cumulative(logits[1:], integrand[1:])[-1])


def expected_shortfall(chosen: Beta, other: Beta) -> float:
    """E[max(other - chosen, 0)], the integral of P(chosen < rate < other) over the rate."""
    logits = np.union1d(chosen.grid[0], other.grid[0])
    between = chosen.logit_cdf(logits) * other.mirrored.logit_cdf(-logits)
    return float(np.trapezoid(between, RATE.from_logit(logits)))


def _sinh_grid(rate: Beta, reach: float, nodes: int) -> Floats:
    """Logits packed closely around the mode, and ever more widely out to `reach`."""
    width = min(1.0, rate.logit_width)
    end = math.asinh(reach / width)
    return rate.logit_mode + width * np.sinh(np.linspace(-end, end, nodes))
