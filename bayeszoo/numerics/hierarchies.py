"""Groups with one parameter each and a shared normal prior, integrated by quadrature.

Group k has theta[k] = means[k] + shared_sd * z + own_sd * e[k], where z and e are standard normal.
Given z the groups are independent, so one-dimensional rules suffice for any number of them. Arrays
end in the axes (studies, groups), and any earlier axes hold quadrature nodes.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np

from bayeszoo.numerics.gammas import HALF_LOG_TWO_PI
from bayeszoo.support.arrays import Floats

_MOST_STEPS = 200
_MOST_NODES = 160
# In sds of the prior, and in widths at the mode. Beyond the nearer, no mass is left.
_PRIOR_REACH, _MODE_REACH = 9, 60


class Likelihood(Protocol):
    """A concave log likelihood for each group, whose curvature changes by at most e in a unit."""

    def log(self, theta: Floats) -> Floats:
        """Its value, up to a constant that does not depend on theta."""

    def derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        """Its slope, and its curvature with the sign reversed."""


@dataclass(frozen=True)
class Hierarchy:
    """`means` is (studies, groups). `copies` counts the groups that have the very same data."""

    likelihood: Likelihood
    means: Floats
    shared_sd: float
    own_sd: float | Floats
    copies: float | Floats = 1.0

    def mode(self) -> tuple[Floats, Floats, Floats]:
        """z and e at the joint mode, and the width of z's posterior there."""
        shared, own = self.shared_sd, self.own_sd
        z, e = np.zeros_like(self.means[..., :1]), np.zeros_like(self.means)
        for _ in range(_MOST_STEPS):
            slope, information = self.likelihood.derivatives(self.means + shared * z + own * e)
            firmness = 1 + own**2 * information
            precision = 1 + shared**2 * self._total(information / firmness)
            z_step = shared * self._total((slope + own * information * e) / firmness) - z
            z_step /= precision
            e_step = (own * slope - e - shared * own * information * z_step) / firmness
            # Newton's method is safe for steps of up to one in theta.
            damping = np.maximum(1, abs(shared * z_step + own * e_step).max(axis=-1, keepdims=True))
            z, e = z + z_step / damping, e + e_step / damping
            if (z_step**2 * precision + e_step**2 * firmness).max() < 1e-6:
                break
        return z, e, 1 / np.sqrt(precision)

    def given(self, z: Floats, e: Floats) -> tuple[Floats, Floats]:
        """The mode of e given z, climbing from `e`, and the width of its posterior there."""
        own, centre = self.own_sd, self.means + self.shared_sd * z
        for _ in range(_MOST_STEPS):
            slope, information = self.likelihood.derivatives(centre + own * e)
            firmness = 1 + own**2 * information
            step = (own * slope - e) / firmness
            e = e + step / np.maximum(1, abs(own * step))
            if (step**2 * firmness).max() < 0.01:
                break
        return e, 1 / np.sqrt(firmness)

    def log_joint(self, z: Floats, e: Floats) -> Floats:
        """Each group's log likelihood plus the log prior density of its e."""
        theta = self.means + self.shared_sd * z + self.own_sd * e
        return self.likelihood.log(theta) + log_standard_normal(e)

    def log_evidence(self) -> Floats:
        """For each study, by Gauss-Hermite rules placed at the modes (Liu and Pierce 1994)."""
        peak, e, width = self.mode()
        terms = []
        for node, log_weight in zip(*_hermite(_node_count(self.shared_sd)), strict=True):
            z = peak + width * node
            if np.any(self.own_sd):
                e, e_width = self.given(z, e)
                nodes, log_weights = _hermite(_node_count(min(float(np.max(self.own_sd)), 2)))
                logs = self.log_joint(z, e + e_width * nodes) + log_weights
                groups = _log_sum(logs) + np.log(e_width)
            else:
                groups = self.likelihood.log(self.means + self.shared_sd * z)
            terms.append(self._total(groups) + log_standard_normal(z) + log_weight)
        return (_log_sum(np.array(terms)) + np.log(width))[..., 0]

    def _total(self, values: Floats) -> Floats:
        total: Floats = (self.copies * values).sum(axis=-1, keepdims=True)
        return total


def log_standard_normal(x: Floats) -> Floats:
    return -0.5 * x * x - HALF_LOG_TWO_PI


def spanning(mode: Floats, width: Floats, count: int) -> Floats:
    """Points, along a new first axis, that span a posterior whose prior is standard normal."""
    end = np.arcsinh(np.minimum(_PRIOR_REACH / width, _MODE_REACH))
    points: Floats = mode + width * np.sinh(np.multiply.outer(np.linspace(-1, 1, count), end))
    return points


def _node_count(sd: float) -> int:
    """Where a group has no successes its likelihood is a step, which a wide prior makes sharp."""
    return min(_MOST_NODES, math.ceil(8 + 10 * sd**2))


@cache
def _hermite(count: int) -> tuple[Floats, Floats]:
    """Nodes and log weights, shaped (count, 1, 1), for integrating something near a normal."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    return nodes[:, None, None], (np.log(weights) + nodes**2 / 2)[:, None, None]


def _log_sum(logs: Floats) -> Floats:
    top = logs.max(axis=0)
    total: Floats = top + np.log(np.exp(logs - top).sum(axis=0))
    return total
