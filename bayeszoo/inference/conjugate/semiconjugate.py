"""Linear regression under normal priors that do not depend on sigma.

Given sigma the posterior is normal, so only sigma is left to integrate, on a grid of its log.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeszoo.engines.protocol import Variables
from bayeszoo.errors import DataError, PriorError
from bayeszoo.inference.conjugate.closed_form import ClosedForm, Marginal
from bayeszoo.numerics.logs import log_sum_exp
from bayeszoo.priors.distributions import Prior
from bayeszoo.problems.problem import Problem
from bayeszoo.support.arrays import Floats

EXACT_FIT = 1e-26  # of the outcome's sum of squares: any smaller residual is rounding
EXACT_FIT_MESSAGE = (
    "The predictors give the outcome exactly, so there is no error to model. Remove the one that "
    "is the outcome in another form, or state a prior that keeps sigma from zero."
)
_REACH = 80.0  # of the first grid, either side of the log of the outcome's size
_NEGLIGIBLE = 36.0
_FINE = 2e-3  # the second difference of the log density, at a twentieth of an sd between nodes
_SPLIT = 6


@dataclass(frozen=True)
class ScaleGrid:
    """The posterior of a standard deviation, in equal cells of its log."""

    nodes: Floats
    step: float
    mass: Floats
    log_z: float

    @classmethod
    def of(cls, log_density: Callable[[Floats], Floats], centre: float) -> "ScaleGrid":
        """From the joint density of the data and the log, and a rough value of that log."""
        nodes, step, heights = _grid(log_density, centre)
        log_total = float(log_sum_exp(heights))
        return cls(nodes, step, np.exp(heights - log_total), log_total + math.log(step))

    def quantiles(self, shares: Floats) -> Floats:
        above = np.cumsum(self.mass)
        cell = np.searchsorted(above, shares * above[-1])
        within = 0.5 - (above[cell] - shares) / self.mass[cell]
        return np.asarray(np.exp(self.nodes[cell] + self.step * within))

    def coarse(self) -> tuple[Floats, Floats]:
        """Enough values, with their weights, to average a smooth function over."""
        mass = self.mass[::_SPLIT]
        return np.exp(self.nodes[::_SPLIT]), mass / mass.sum()

    def marginal(self) -> Marginal:
        values, mass = self.coarse()
        centre = float(mass @ values)
        return Marginal(centre, math.sqrt(mass @ (values - centre) ** 2), self.quantiles)


@dataclass(frozen=True)
class _Rotated:
    """theta = centre + factor @ w, where the elements of w are independent given sigma."""

    centre: Floats
    factor: Floats
    gain: Floats  # the data see gain * w, with an error of sigma
    seen: Floats
    precision: Floats  # of each element's prior: one, or zero if it is flat
    df: float
    residual: float
    log_constant: float

    def log_likelihood(self, log_sigma: Floats) -> Floats:
        """With theta integrated out."""
        variance, proper = np.exp(2 * log_sigma), self.precision > 0
        total = variance[:, None] + self.gain[proper] ** 2
        fitted = (np.log(total) + self.seen[proper] ** 2 / total).sum(axis=1)
        return np.asarray(
            self.log_constant - self.df * log_sigma - (self.residual / variance + fitted) / 2
        )

    def given(self, sigma: Floats) -> tuple[Floats, Floats]:
        """The means and variances of w, shaped (sigmas, elements)."""
        variance = sigma[:, None] ** 2
        total = self.gain**2 + self.precision * variance
        return self.gain * self.seen / total, variance / total


def solve(problem: Problem, priors: list[Prior], sigma_prior: Prior) -> ClosedForm | None:
    """None unless each prior on theta is normal or flat, and none is bounded."""
    bounded = sigma_prior.lower > 0 or math.isfinite(sigma_prior.upper)
    plain = all(one.name in ("normal", "flat") and not one.truncated for one in priors)
    if bounded or not plain or sigma_prior.family.log_density is None:
        return None
    basis, rotated = problem.constants["basis"], _rotate(problem, priors)
    size = math.sqrt(rotated.residual + rotated.seen @ rotated.seen) or 1.0
    grid = ScaleGrid.of(
        lambda at: rotated.log_likelihood(at) + sigma_prior.log_density_of_log(at), math.log(size)
    )

    def draw(count: int, rng: np.random.Generator) -> Variables:
        sigma = grid.quantiles(rng.random(count))
        mean, variance = rotated.given(sigma)
        w = mean + np.sqrt(variance) * rng.standard_normal(mean.shape)
        theta = rotated.centre + w @ rotated.factor.T
        return {"sigma": sigma[:, None], "theta": theta, "beta": theta @ basis.T}

    if rotated.df < 4:  # The grid would hide moments that are infinite.
        return ClosedForm(grid.log_z, draw)
    sigmas, mass_at = grid.coarse()
    (mean, variance), loadings = rotated.given(sigmas), basis @ rotated.factor
    means = (basis @ rotated.centre)[:, None] + loadings @ mean.T
    mixtures = normal_mixtures(mass_at, means, loadings**2 @ variance.T)
    marginals = dict(zip(problem.outputs[0].labels, mixtures, strict=True))
    return ClosedForm(grid.log_z, draw, marginals | {"sigma": grid.marginal()})


def _rotate(problem: Problem, priors: list[Prior]) -> _Rotated:
    rows, constants = problem.rows, problem.constants
    flat = np.array([not prior.proper for prior in priors], dtype=bool)
    location, scale = np.where(flat, [[0], [1]], constants["theta_prior"][:, 1:3].T)
    order, free, size = np.argsort(~flat, kind="stable"), int(flat.sum()), len(priors)
    design, y = rows["X"] @ constants["basis"], rows["y"] - rows["offsets"]
    observed = np.zeros((max(len(y), size + 1), size + 1))
    observed[: len(y)] = np.column_stack([(design * scale)[:, order], y - design @ location])
    observed[: len(y)] *= np.sqrt(rows["weight"])[:, None]
    root = np.asarray(np.linalg.qr(observed, mode="r"))
    count = float(rows["weight"].sum())
    if count <= free > 0:
        raise PriorError("These data are too few for flat priors. State proper ones.")
    # Flat priors absorb their own rows of the triangle. The rest are made diagonal.
    left, gain, right = np.linalg.svd(root[free:size, free:size])
    inverse = np.linalg.inv(root[:free, :free])
    factor = np.zeros((size, size))
    factor[order[:free]] = np.hstack([inverse, -inverse @ root[:free, free:size] @ right.T])
    factor[order[free:], free:] = right.T
    residual = float(root[-1, -1] ** 2)
    return _Rotated(
        location,
        scale[:, None] * factor,
        np.r_[np.ones(free), gain],
        np.r_[root[:free, -1], left.T @ root[free:size, -1]],
        1.0 * (np.arange(size) >= free),
        count - size,
        residual * (residual > EXACT_FIT * (rows["weight"] @ y**2)),
        float(np.log(np.abs(np.diag(inverse))).sum() - (count - free) / 2 * math.log(2 * math.pi)),
    )


def _grid(log_density: Callable[[Floats], Floats], centre: float) -> tuple[Floats, float, Floats]:
    """Equally spaced nodes wherever there is mass, their spacing, and the log density at each."""
    step = 1.0
    nodes = centre + np.arange(-_REACH, _REACH)
    with np.errstate(over="ignore"):
        heights = log_density(nodes)
    if heights[0] > heights.max() - _NEGLIGIBLE:
        raise DataError(EXACT_FIT_MESSAGE)
    if heights[-1] > heights.max() - _NEGLIGIBLE:
        raise PriorError("These data are too few for flat priors. State proper ones.")
    while True:
        middle, top = heights[1:-1], int(heights[1:-1].argmax())
        matters = middle > middle[top] - _NEGLIGIBLE
        if 2 * middle[top] - heights[top] - heights[top + 2] < _FINE and step < 0.1:
            return nodes, step, heights
        # A mode that is narrower than the spacing shows only as a local maximum.
        matters |= (middle > heights[:-2]) & (middle > heights[2:])
        kept = np.convolve(matters, np.ones(3)) > 0
        step /= _SPLIT
        nodes = (nodes[kept, None] + step * (np.arange(_SPLIT) - (_SPLIT - 1) / 2)).ravel()
        heights = log_density(nodes)


def normal_mixtures(mass: Floats, means: Floats, variances: Floats) -> list[Marginal]:
    """For each row of `means` and `variances`, the mixture of those normals."""
    centres = means @ mass
    sds = np.sqrt((variances + (means - centres[:, None]) ** 2) @ mass)

    def marginal(at: int) -> Marginal:
        def quantiles(shares: Floats) -> Floats:
            # By Chebyshev's inequality, the quantile lies within this bracket.
            reach = sds[at] / np.sqrt(np.minimum(shares, 1 - shares))
            low, high, scales = centres[at] - reach, centres[at] + reach, np.sqrt(variances[at])
            x = centres[at] + sds[at] * special.ndtri(shares)
            while True:
                z = (x[:, None] - means[at]) / scales
                excess = special.ndtr(z) @ mass - shares
                if np.abs(excess).max() < 1e-9 or (high - low).max() < 1e-9 * np.abs(x).max():
                    return np.asarray(x)
                low, high = np.where(excess < 0, x, low), np.where(excess > 0, x, high)
                density = np.exp(-(z**2) / 2) @ (mass / scales) / math.sqrt(2 * math.pi)
                newton = x - excess / np.maximum(density, 1e-300)
                x = np.where((low < newton) & (newton < high), newton, (low + high) / 2)

        return Marginal(float(centres[at]), float(sds[at]), quantiles)

    return [marginal(at) for at in range(len(means))]
