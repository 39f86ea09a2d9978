"""The log odds ratios of 2 x 2 tables, given each table's margins (Cornfield 1956)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from bayeszoo.numerics.curves import log_cumulative
from bayeszoo.numerics.hierarchies import Hierarchy, log_standard_normal, spanning
from bayeszoo.support.arrays import Array, Floats

# Terms either side of the mode, at most one sd apart. The sum is then right to about 1e-8.
_TERMS = np.arange(-16.0, 17)
_KNOTS, _KNOT_REACH = 161, 80
_POINTS = 801
_MOST_PASSES = 8
_SPREAD_NODES, _SPREAD_REACH, _NEGLIGIBLE = 32, 40, 20


def shift_to_odds_ratio(
    a: Floats, b: Floats, c: Floats, d: Floats, ratio: float | Floats
) -> Floats:
    """What to move from b and c to a and d for the table to have this odds ratio."""
    cross = 2 * ratio * ((a + d) * (b + c) + 2 * (a * d + b * c))
    root = np.sqrt((a - d) ** 2 + (ratio * (b - c)) ** 2 + cross)
    shift: Floats = 2 * (ratio * b * c - a * d) / np.maximum(a + d + ratio * (b + c) + root, 1e-300)
    return shift


@dataclass(frozen=True)
class Hypergeometrics:
    """Fisher's noncentral hypergeometric likelihood, for counts shaped (..., strata, 2, 2)."""

    counts: Array

    def log(self, theta: Floats) -> Floats:
        return self.terms(theta)[0]

    def derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        return self.terms(theta)[1:]

    def terms(self, theta: Floats) -> tuple[Floats, Floats, Floats]:
        """The log probability and its derivatives, summing over shifts of the first cell."""
        a, b, c, d = (self.counts[..., i, j, None].astype(float) for i in (0, 1) for j in (0, 1))
        theta = theta[..., None]
        mode = np.rint(shift_to_odds_ratio(a, b, c, d, np.exp(np.clip(theta, -200, 200))))
        precision = sum(1 / (cell + 0.5) for cell in (a + mode, b - mode, c - mode, d + mode))
        stride = np.maximum(1, np.floor(precision**-0.5))
        shift = mode + stride * _TERMS
        logs = shift * theta + sum(gammaln(cell + 1) for cell in (a, b, c, d))
        logs -= sum(gammaln(cell + 1) for cell in (a + shift, b - shift, c - shift, d + shift))
        top = logs.max(axis=-1, keepdims=True)
        weights = np.exp(logs - top)
        total = weights.sum(axis=-1, keepdims=True)
        mean = (weights * shift).sum(axis=-1, keepdims=True) / total
        variance = (weights * (shift - mean) ** 2).sum(axis=-1, keepdims=True) / total
        return -(top + np.log(total * stride))[..., 0], -mean[..., 0], variance[..., 0]


class Tabulated:
    """One study's likelihoods as cubic Hermite splines, which cost far less to evaluate."""

    def __init__(self, counts: Array) -> None:
        cells = counts + 0.5
        self.centre = np.log(cells).reshape(-1, 4) @ [1, -1, -1, 1]
        self.width = np.minimum(1, np.sqrt((1 / cells).sum(axis=(1, 2))))
        self.end = np.arcsinh(_KNOT_REACH / self.width)
        steps = np.linspace(-1, 1, _KNOTS)[:, None]
        self.knots = self.centre + self.width * np.sinh(steps * self.end)
        terms = [Hypergeometrics(counts).terms(part) for part in np.array_split(self.knots, 8)]
        values, slopes, self.information = map(np.concatenate, zip(*terms, strict=True))
        gaps = np.diff(self.knots, axis=0)
        chord, left, right = np.diff(values, axis=0) / gaps, slopes[:-1], slopes[1:]
        square, cube = (3 * chord - 2 * left - right) / gaps, (left + right - 2 * chord) / gaps**2
        self.powers = np.array([values[:-1], left, square, cube]).reshape(4, -1)

    def log(self, theta: Floats) -> Floats:
        at, gap = self._place(theta)
        value, slope, square, cube = self.powers[:, at]
        logs: Floats = value + gap * (slope + gap * (square + gap * cube))
        return logs

    def derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        at, gap = self._place(theta)
        _, slope, square, cube = self.powers[:, at]
        information = (self.information.flat[at] + self.information[1:].flat[at]) / 2
        return slope + gap * (2 * square + 3 * gap * cube), information

    def _place(self, theta: Floats) -> tuple[Array, Floats]:
        share = (np.arcsinh((theta - self.centre) / self.width) / self.end + 1) / 2
        knot = np.clip(share * (_KNOTS - 1), 0, _KNOTS - 2).astype(np.intp)
        at = knot * len(self.centre) + np.arange(len(self.centre))
        return at, theta - self.knots.flat[at]


def log_bf_common(counts: Array, mean: float, sd: float, copies: float | Floats = 1.0) -> Floats:
    """For each study in (studies, strata, 2, 2), one shared odds ratio against none."""
    likelihood, zero = Hypergeometrics(counts), np.zeros(counts.shape[:2])
    common = Hierarchy(likelihood, zero + mean, sd, 0.0, copies).log_evidence()
    log_bf: Floats = common - (copies * likelihood.log(zero)).sum(axis=1)
    return log_bf


class Strata:
    """One study, with a normal prior on its log odds ratio. A curve is (points, log densities)."""

    def __init__(self, counts: Array, mean: float, sd: float) -> None:
        self.distinct, self.which, copies = np.unique(
            counts, axis=0, return_inverse=True, return_counts=True
        )
        self.copies, self.mean, self.sd = copies.astype(float), mean, sd
        self.likelihood = Tabulated(self.distinct)
        self.means = np.full((1, len(copies)), mean)

    def log_bf_common(self) -> float:
        return float(log_bf_common(self.distinct[None], self.mean, self.sd, self.copies)[0])

    def without_each(self) -> Floats:
        """The change in the common odds ratio's log Bayes factor from leaving out each stratum."""
        whole, fewer = self.log_bf_common(), self.copies - np.eye(len(self.copies))
        null = self.likelihood.log(0 * self.means)[0]
        changes = [
            Hierarchy(self.likelihood, self.means, self.sd, 0.0, copies).log_evidence()[0]
            - copies @ null
            for copies in fewer
        ]
        return np.asarray(np.array(changes)[self.which] - whole)

    def common_curve(self) -> tuple[Floats, Floats]:
        """The posterior of a log odds ratio that all strata share."""
        peak, _, width = Hierarchy(self.likelihood, self.means, self.sd, 0.0, self.copies).mode()
        z = spanning(peak[0], width[0], _POINTS)
        theta = self.mean + self.sd * z
        return theta[:, 0], self.likelihood.log(theta) @ self.copies + log_standard_normal(z[:, 0])

    def own_curves(self) -> list[tuple[Floats, Floats]]:
        """The posterior of each stratum's log odds ratio, from its own counts alone."""
        model, zero = Hierarchy(self.likelihood, self.means, 0.0, self.sd), 0 * self.means
        e = spanning(*model.given(zero, zero), _POINTS)
        theta, logs = (self.mean + self.sd * e)[:, 0], model.log_joint(zero, e)[:, 0]
        return [(theta[:, at], logs[:, at]) for at in self.which]

    def varying(self, scale: float) -> tuple[float, tuple[Floats, Floats]]:
        """Log odds ratios that scatter normally, with a half-normal prior on their sd.

        Returns the log Bayes factor against no effect, and the posterior of that sd.
        """
        from scipy.interpolate import CubicSpline

        unit = min(scale, self.likelihood.width.min())
        null = Hypergeometrics(self.distinct).log(self.means[0] * 0) @ self.copies
        low, high = 0.0, np.arcsinh(_SPREAD_REACH * max(scale, 0.5) / unit)
        # Each pass narrows the grid of arcsinh(sd / unit) to where the last one found the mass.
        for _ in range(_MOST_PASSES):
            steps = np.linspace(low, high, _SPREAD_NODES)
            spread = unit * np.sinh(steps)
            means = np.repeat(self.means, _SPREAD_NODES, axis=0)
            model = Hierarchy(self.likelihood, means, self.sd, spread[:, None], self.copies)
            logs = model.log_evidence() + log_standard_normal(spread / scale) + np.log(2 / scale)
            kept = np.flatnonzero(logs > logs.max() - _NEGLIGIBLE)
            if len(kept) > _SPREAD_NODES / 2:
                break
            low, high = steps[np.clip([kept[0] - 1, kept[-1] + 1], 0, _SPREAD_NODES - 1)]
        fine = np.linspace(steps[0], steps[-1], _POINTS)
        curve = unit * np.sinh(fine), CubicSpline(steps, logs)(fine)
        return float(log_cumulative(*curve)[-1] - null), curve
