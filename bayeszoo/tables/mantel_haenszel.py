"""The classical analysis of 2 x 2 tables in strata, for counts shaped (strata, 2, 2)."""

import math
from dataclasses import dataclass

import numpy as np

from bayeszoo.display import number
from bayeszoo.numerics.strata import shift_to_odds_ratio
from bayeszoo.support.arrays import Array, Floats
from bayeszoo.tables.classical import ChiSquared, upper_tail

_NORMAL_97_5 = 1.959963984540054


@dataclass(frozen=True)
class MantelHaenszel:
    """The common odds ratio with its 95% interval, and the tests of no effect and of one effect.

    The interval is that of Robins, Breslow and Greenland (1986), and `homogeneity` is the test of
    Breslow and Day (1980). An estimate of zero or infinity has neither.
    """

    odds_ratio: float
    lower: float
    upper: float
    test: ChiSquared
    homogeneity: ChiSquared

    def sentences(self) -> list[str]:
        """The figures in words."""
        interval = f" (95% confidence interval {number(self.lower)} to {number(self.upper)})"
        estimate = number(self.odds_ratio) + interval * math.isfinite(self.lower)
        return [
            f"The Mantel-Haenszel odds ratio is {estimate}.",
            *self.test.sentences("The Cochran-Mantel-Haenszel chi-squared"),
            *self.homogeneity.sentences("The Breslow-Day statistic for equal odds ratios"),
        ]


def informative(counts: Array) -> Array:
    """Whether each stratum has both rows and both columns. If not, it has no odds ratio."""
    return np.asarray(counts.any(axis=-1).all(axis=-1) & counts.any(axis=-2).all(axis=-1))


def sample_odds_ratios(counts: Array) -> Floats:
    """Of each table. It is NaN if a row or column is empty."""
    cells = counts.astype(float)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(
            cells[..., 0, 0] * cells[..., 1, 1] / (cells[..., 0, 1] * cells[..., 1, 0])
        )


def mantel_haenszel(counts: Array) -> MantelHaenszel:
    """The figures of Mantel and Haenszel (1959). Some stratum must be informative."""
    cells = counts[informative(counts)].reshape(-1, 4).T.astype(float)
    (a, b, c, d), n = cells, cells.sum(axis=0)
    rising, falling, diagonal = a * d / n, b * c / n, (a + d) / n
    up, down = float(rising.sum()), float(falling.sum())
    variance = ((a + b) * (c + d) * (a + c) * (b + d) / (n**2 * (n - 1))).sum()
    statistic, yates = (float(x**2 / variance) for x in (up - down, max(abs(up - down) - 0.5, 0)))
    expected = np.array(
        [(a + b) * (a + c), (a + b) * (b + d), (c + d) * (a + c), (c + d) * (b + d)]
    )
    least = float((expected / n).sum(axis=1).min())
    test = ChiSquared(statistic, 1, upper_tail(statistic, 1), yates, upper_tail(yates, 1), least)
    if not (up and down):
        undefined = ChiSquared(0.0, 0, 1.0, None, None, 0.0)
        return MantelHaenszel(math.inf if up else 0.0, math.nan, math.nan, test, undefined)
    weights = diagonal / up + (1 - diagonal) / down
    reach = math.exp(_NORMAL_97_5 * math.sqrt(weights @ (rising / up + falling / down) / 2))
    ratio = up / down
    return MantelHaenszel(ratio, ratio / reach, ratio * reach, test, _breslow_day(cells, ratio))


def _breslow_day(cells: Floats, odds_ratio: float) -> ChiSquared:
    shift = shift_to_odds_ratio(cells[0], cells[1], cells[2], cells[3], odds_ratio)
    fitted = cells + np.outer([1, -1, -1, 1], shift)
    statistic, df = float((shift**2 / fitted).sum()), len(shift) - 1
    return ChiSquared(statistic, df, upper_tail(statistic, df), None, None, float(fitted.min()))
