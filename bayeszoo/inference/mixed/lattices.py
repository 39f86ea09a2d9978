"""Summing each group's effects over a small lattice that passes through its own standard value.

The sum is the exact marginal density of a larger space in which the lattice's shift is a variable
too. So a coarse lattice costs efficiency, and never biases a sampler or an estimate.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit

from bayeszoo.inference.mixed.elimination import Conditional
from bayeszoo.support.arrays import Floats

SCALE = 0.8  # of the logistic distribution that the lattice is mapped to
_MOST_POINTS = 251


@dataclass(frozen=True)
class Summed:
    """A term's standard values at each point of its lattice, and each group's log weights."""

    nodes: Floats  # (points, n, width, levels)
    log_weights: Floats  # (points, n, levels)

    @property
    def log_means(self) -> Floats:
        top = self.log_weights.max(axis=0)
        return np.asarray(top + np.log(np.exp(self.log_weights - top).mean(axis=0)))

    def pick(self, rng: np.random.Generator) -> Floats:
        """One point for each group, by its weight."""
        running = np.exp(self.log_weights - self.log_weights.max(axis=0)).cumsum(axis=0)
        chosen = (running[:-1] < running[-1] * rng.random(running.shape[1:])).sum(axis=0)
        return np.asarray(np.take_along_axis(self.nodes, chosen[None, :, None], axis=0)[0])


def summed_weight(
    at: Conditional, standard: Floats, latent: Floats, lattices: Sequence[Floats]
) -> tuple[Floats, Summed]:
    """As `at.log_weight`, with an inner term summed over each lattice; and the outermost sum."""
    model, inner = at.system.model, at.system.block.tree[: len(lattices)]
    summed = _summed(at, standard, latent, lattices)
    found = summed.log_means.sum(axis=1) + model.log_prior(at.covariances.scales, latent)
    for term in model.terms:
        if term not in inner:
            found += at.covariances.log_kernel(term, latent).sum(axis=1)
    return found + at.covariances.log_volume + at.log_volume, summed


def _summed(
    at: Conditional, standard: Floats, latent: Floats, lattices: Sequence[Floats]
) -> Summed:
    block, standard = at.system.block, standard.copy()
    *inner, term = tree = block.tree[: len(lattices)]
    shares = expit(term.of(standard) / SCALE) + lattices[-1][:, None, :, None]
    shares -= shares >= 1
    below, above = np.log(shares), np.log(1 - shares)
    nodes, log_weights = SCALE * (below - above), (math.log(SCALE) - below - above).sum(axis=2)
    for node, log_weight in zip(nodes, log_weights, strict=True):
        term.of(standard)[:] = node
        latent = at.place(standard, latent, sum(one.width for one in tree))
        log_weight += at.covariances.log_kernel(term, latent)
        if inner:
            inside = _summed(at, standard, latent, lattices[:-1]).log_means
            log_weight += block.nesting[inner[-1], term].total(inside)
        else:
            log_weight += block.rows[term].total(at.system.model.log_lik(latent))
    return Summed(nodes, np.fmax(log_weights, -1e300))


@cache
def lattice(points: int, width: int) -> Floats:
    """Korobov's points in the unit cube, about as fine as so many `points` on a line."""
    count = min(round(points ** (0.4 + 0.6 * width)), _MOST_POINTS)
    steps = np.arange(count)[:, None]
    choices: list[Floats] = [
        steps * [pow(base, k, count) for k in range(width)] % count / count
        for base in range(1, count)
    ]
    # The worst-case error for smooth periodic functions (Sloan and Joe 1994).
    return min(
        choices, key=lambda at: (1 + 2 * np.pi**2 * (at * at - at + 1 / 6)).prod(axis=1).sum()
    )
