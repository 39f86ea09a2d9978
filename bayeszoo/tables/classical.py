"""The classical statistics shown beside the Bayes factors."""

import math
from dataclasses import dataclass

import numpy as np

from bayeszoo.display import number
from bayeszoo.numerics.gammas import expected_counts
from bayeszoo.support.arrays import Array, Floats

SMALLEST_TRUSTED_EXPECTED = 5


@dataclass(frozen=True)
class ChiSquared:
    """A chi-squared test. The `yates_` fields are None unless it has one degree of freedom."""

    statistic: float
    df: int
    p_value: float
    yates_statistic: float | None
    yates_p_value: float | None
    smallest_expected: float

    def sentences(self, name: str) -> list[str]:
        """The test in words, under this name."""
        if self.df == 0:
            return [f"{name} is undefined for these counts."]
        text = f"{name} is {number(self.statistic)} on {self.df} df, {_p_text(self.p_value)}"
        if self.yates_statistic is not None and self.yates_p_value is not None:
            corrected = f"{number(self.yates_statistic)}, {_p_text(self.yates_p_value)}"
            text += f" (with Yates's correction {corrected})"
        if self.smallest_expected >= SMALLEST_TRUSTED_EXPECTED:
            return [f"{text}."]
        return [
            f"{text}.",
            f"The smallest expected count is {number(self.smallest_expected)}, so the p-value is "
            "rough. The Bayes factor needs no such approximation.",
        ]


def chi_squared_test(observed: Array, expected: Floats, df: int) -> ChiSquared:
    """Pearson's test over the cells whose expected count is positive."""
    possible = expected > 0
    gaps, expected = abs(observed - expected)[possible], expected[possible]
    statistic = float((gaps**2 / expected).sum())
    yates = float((np.maximum(gaps - 0.5, 0) ** 2 / expected).sum()) if df == 1 else None
    return ChiSquared(
        statistic=statistic,
        df=df,
        p_value=upper_tail(statistic, df),
        yates_statistic=yates,
        yates_p_value=None if yates is None else upper_tail(yates, df),
        smallest_expected=float(min(expected, default=0)),
    )


def independence_test(counts: Array) -> ChiSquared:
    """Pearson's test of independence. Empty rows and columns add no degrees of freedom."""
    df = (counts.any(axis=1).sum() - 1) * (counts.any(axis=0).sum() - 1)
    return chi_squared_test(counts, expected_counts(counts), int(df))


def trend_test(counts: Array, down: Floats | None, across: Floats | None) -> ChiSquared:
    """Mantel's (1963) test of correlated scores, or of equal mean scores if one side has none."""
    if across is None:
        return trend_test(counts.T, across, down)
    total, by_row, by_column = counts.sum(), counts.sum(axis=1), counts.sum(axis=0)
    if min(int(np.count_nonzero(by_row)), len(set(across[by_column > 0]))) < 2:
        return ChiSquared(0.0, 0, 1.0, None, None, 0.0)
    centred = across - by_column @ across / total
    sums = counts @ centred
    if down is None:
        explained, df = sums @ (sums / np.maximum(by_row, 1)), int(np.count_nonzero(by_row)) - 1
    else:
        spread = by_row @ (down - by_row @ down / total) ** 2
        explained, df = (down @ sums) ** 2 / (spread or math.inf), 1
    statistic = float((total - 1) * explained / (by_column @ centred**2))
    # The statistic adds up whole rows, so small cells do it no harm.
    return ChiSquared(statistic, df, upper_tail(statistic, df), None, None, math.inf)


def bowker_test(counts: Array) -> ChiSquared:
    """Pearson's test of symmetry. Two empty opposite cells add no degree of freedom."""
    changes = counts - np.diag(counts.diagonal())
    expected = (changes + changes.T) / 2
    return chi_squared_test(changes, expected, int(np.count_nonzero(expected)) // 2)


def stuart_maxwell_test(counts: Array) -> ChiSquared:
    """The score test of equal margins. Its df fall where no pair links two sets of levels."""
    both = counts + counts.T
    np.fill_diagonal(both, 0)
    links = both > 0
    df = int(np.linalg.matrix_rank(np.diag(links.sum(axis=1)) - links))
    variances, axes = np.linalg.eigh(np.diag(both.sum(axis=1)) - both)
    gaps = (counts.sum(axis=1) - counts.sum(axis=0)) @ axes
    kept = slice(len(counts) - df, None)
    statistic = float((gaps[kept] ** 2 / variances[kept]).sum())
    smallest = min(both.sum(axis=1)[links.any(axis=1)] / 2, default=0)
    return ChiSquared(statistic, df, upper_tail(statistic, df), None, None, float(smallest))


def adjusted_residuals(counts: Array) -> Floats:
    """Pearson residuals scaled to unit variance; zero where the margins determine the cell."""
    expected, total = expected_counts(counts), counts.sum()
    variance = expected * np.outer(1 - counts.sum(axis=1) / total, 1 - counts.sum(axis=0) / total)
    residuals: Floats = (counts - expected) / np.sqrt(np.where(variance > 0, variance, np.inf))
    return residuals


def symmetry_residuals(counts: Array) -> Floats:
    """The gap between each cell and its opposite, scaled to unit variance under symmetry."""
    residuals: Floats = (counts - counts.T) / np.sqrt(np.maximum(counts + counts.T, 1))
    return residuals


def upper_tail(statistic: float, df: int) -> float:
    """The chi-squared tail as a finite sum, which spares a command the import of SciPy."""
    half = statistic / 2
    if half == 0 or df == 0:
        return 1.0
    powers = (twice / 2 for twice in range(df % 2, df, 2))
    series = sum(math.exp(k * math.log(half) - half - math.lgamma(k + 1)) for k in powers)
    return min(1.0, series + df % 2 * math.erfc(math.sqrt(half)))


def _p_text(p_value: float) -> str:
    return f"p = {number(p_value)}" if p_value > 1e-300 else "p < 1e-300"
