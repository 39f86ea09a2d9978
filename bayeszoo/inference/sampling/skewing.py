"""Skewing a symmetric proposal so that it leans the way the posterior does.

Along the proposal's axes the log posterior is about l'x - x'x / 2 + T[x, x, x] / 6. The map

    x[k] = z[k] exp(sum(B[k, i] z[i], i <= k)) + sum(T[k, i, j] z[i] z[j], i, j < k) / 2 + shift[k]

with B[k, i] = T[k, k, i] / 2 and B[k, k] = T[k, k, k] / 6 cancels both odd terms to first order.
It is triangular, so its Jacobian is a product, and the density of its points is known exactly.
"""

from dataclasses import dataclass

import numpy as np

from bayeszoo.engines.protocol import Engine
from bayeszoo.inference.sampling.thresholds import LIMITS
from bayeszoo.numerics.proposal import Proposal
from bayeszoo.support.arrays import Floats

# The cubic term needs dim^2 gradients, and dim^3 operations a draw.
_ALWAYS_SKEWED = 30
_HARMLESS_MISFIT = 0.16
_REACH = 0.7  # along each of two axes, which is one standard deviation in all
# The skew stops growing here, so that the tails stay a Student-t's.
_EDGE = 3.0
# Under 1 / _EDGE, which keeps the map one-to-one.
_MOST_LEAN = 0.2


@dataclass(frozen=True)
class Skew:
    linear: Floats  # (dim,)
    cubic: Floats  # (dim, dim, dim), symmetric

    def apply(self, standard: Floats) -> tuple[Floats, Floats]:
        """Where each point (n, dim) goes, and the log of the map's Jacobian there."""
        axes = np.arange(len(self.linear))
        lean = np.clip(self.cubic[axes, axes, axes] / 6, -_MOST_LEAN, _MOST_LEAN)
        growth = np.tril(self.cubic[axes, axes], -1) / 2 + np.diag(lean)
        z = np.ascontiguousarray(standard.T)
        held = np.clip(z, -_EDGE, _EDGE)
        log_scales = growth @ held
        skewed = z * np.exp(log_scales) + (self.linear + growth.sum(axis=0) + lean)[:, None]
        for k in axes[1:]:
            skewed[k] += np.einsum("in,in->n", self.cubic[k, :k, :k] / 2 @ held[:k], held[:k])
        own_slopes = 1 + lean[:, None] * z * (z == held)
        return skewed.T, log_scales.sum(axis=0) + np.log(own_slopes.prod(axis=0))


def skew_of(engine: Engine, proposal: Proposal, misfit: float) -> Skew | None:
    """Third derivatives come from the even part of the gradient, one standard deviation out."""
    dim = engine.dim
    if dim > (LIMITS.cubic_size if misfit > _HARMLESS_MISFIT else _ALWAYS_SKEWED):
        return None
    first, second = np.triu_indices(dim)
    # On the diagonal this is twice an axis, and so the same formula serves every pair.
    steps = (np.eye(dim)[first] + np.eye(dim)[second]) * _REACH
    values, slopes = engine.gradient(proposal.place(np.vstack([steps, -steps, np.zeros(dim)])))
    if not (np.isfinite(values).all() and np.isfinite(slopes).all()):
        return None
    slopes = slopes @ proposal.factor
    even = np.empty((dim, dim, dim))
    even[first, second] = even[second, first] = (
        (slopes[: len(steps)] + slopes[len(steps) : -1]) / 2 - slopes[-1]
    ) / _REACH**2
    alone = even[np.arange(dim), np.arange(dim)] / 4
    cubic = even - alone[:, None] - alone[None, :]
    return Skew(slopes[-1], (cubic + cubic.transpose(1, 2, 0) + cubic.transpose(2, 0, 1)) / 3)
