"""A Student-t proposal that leans the way the posterior does.

Each draw z is kept with probability w(z) and otherwise mirrored, which gives the density
2 t(z) w(z) for any w with w(z) + w(-z) = 1. Taking w from the odd part of the log posterior removes
the leading error of a symmetric proposal (Pozza, Durante and Szabo, skew-symmetric approximations).
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeszoo.arrays import Floats
from bayeszoo.engines.protocol import Engine
from bayeszoo.numerics.proposal import Proposal

# The cubic term needs dim^2 gradients, and dim^3 operations a draw.
MOST_SKEWED = 30
# No point is ever ruled out, so the weights stay as bounded as the Student-t's own.
_FLOOR = 0.05
_REACH = 0.7  # along each of two axes, which is one standard deviation in all


@dataclass(frozen=True)
class Skewed:
    symmetric: Proposal
    linear: Floats  # (dim,)
    cubic: Floats | None  # (dim, dim, dim): the third derivatives along the proposal's axes

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Points, and the log density of each."""
        standard = self.symmetric.standard(count, rng)
        log_density = self.symmetric.log_density_at(standard)
        if self.cubic is not None:
            odd = standard @ self.linear
            for axis, layer in zip(standard.T, self.cubic, strict=True):
                odd += axis * np.vecdot(standard @ layer, standard) / 6
            keep = _FLOOR + (1 - 2 * _FLOOR) * special.expit(2 * odd)
            mirrored = rng.random(count) > keep
            standard[mirrored] *= -1
            log_density += np.log(2 * np.where(mirrored, 1 - keep, keep))
        return self.symmetric.place(standard), log_density


def skewed(engine: Engine, proposal: Proposal) -> Skewed:
    """Third derivatives come from the even part of the gradient, one standard deviation out."""
    dim = engine.dim
    if dim > MOST_SKEWED:
        return Skewed(proposal, np.zeros(dim), None)
    first, second = np.triu_indices(dim)
    # On the diagonal this is twice an axis, and so the same formula serves every pair.
    steps = (np.eye(dim)[first] + np.eye(dim)[second]) * _REACH
    values, slopes = engine.gradient(proposal.place(np.vstack([steps, -steps, np.zeros(dim)])))
    slopes = slopes @ proposal.factor
    if not np.isfinite(values).all():
        return Skewed(proposal, np.zeros(dim), None)
    even = np.empty((dim, dim, dim))
    even[first, second] = even[second, first] = (
        (slopes[: len(steps)] + slopes[len(steps) : -1]) / 2 - slopes[-1]
    ) / _REACH**2
    alone = even[np.arange(dim), np.arange(dim)] / 4
    return Skewed(proposal, slopes[-1], even - alone[:, None] - alone[None, :])
