"""Log ratios of the posterior to a proposal, evaluated only as they are needed.

The posterior is averaged with its mirror image about the proposal's centre. That keeps its
integral and removes its skew: the Warp-III of Meng and Schilling (2002).
"""

import math

import numpy as np

from bayeszoo.errors import EvidenceError
from bayeszoo.numerics.estimate import Seed
from bayeszoo.numerics.proposal import REPLICATES, Proposal
from bayeszoo.numerics.target import Posterior, evaluate
from bayeszoo.support.arrays import Floats, LogDensity

_BLOCK_VALUES = 2**21
# An error estimated from few replicates is Student-t distributed, with this much more variance.
_STUDENT_INFLATION = (REPLICATES - 1) / (REPLICATES - 3)


class ProposalRatios:
    """At quasi-random draws from the proposal."""

    def __init__(self, proposal: Proposal, log_density: LogDensity, seed: Seed) -> None:
        self._proposal, self._log_density = proposal, log_density
        try:
            self._scrambling = int(np.random.default_rng(seed).integers(2**63))
        except (TypeError, ValueError) as error:
            raise EvidenceError(f"seed must be a whole number, 0 or more, not {seed!r}.") from error
        self._ratios = np.empty((REPLICATES, 0))

    def first(self, count: int) -> Floats:
        """Ratios shaped (replicates, count), for a `count` that is a power of two."""
        proposal = self._proposal
        block = 2 ** max(1, int(math.log2(_BLOCK_VALUES / REPLICATES / len(proposal.centre))))
        while (done := self._ratios.shape[1]) < count:
            rng = np.random.default_rng(self._scrambling)
            standard = proposal.standard_quasi(min(done or count, block), rng, skip=done)
            points = proposal.place(standard)
            values = evaluate(self._log_density, np.stack([points, 2 * proposal.centre - points]))
            ratios = _mirrored(values[0], values[1]) - proposal.log_density_at(standard)
            self._ratios = np.hstack([self._ratios, ratios])
        return self._ratios[:, :count]


class PosteriorRatios:
    """At the second half of each chain, which the proposal was not fitted to."""

    def __init__(self, proposal: Proposal, posterior: Posterior) -> None:
        self._proposal, self._posterior = proposal, posterior
        chains, length, _ = posterior.draws.shape
        self._start = length // 2
        self._ratios = np.empty((chains, 0))

    def first(self, count: int) -> Floats:
        """Ratios shaped (chains, count), or as many as there are."""
        part = slice(self._start + self._ratios.shape[1], self._start + count)
        points = self._posterior.draws[:, part]
        if points.size:
            images = evaluate(self._posterior.log_density, 2 * self._proposal.centre - points)
            values = _mirrored(self._posterior.values(part), images)
            self._ratios = np.hstack([self._ratios, values - self._proposal.log_density(points)])
        return self._ratios[:, :count]


def _mirrored(values: Floats, images: Floats) -> Floats:
    return np.asarray(np.logaddexp(values, images) - math.log(2))


def replicate_variance(terms: Floats) -> float:
    """The variance of the mean of quasi-random terms (replicates, count)."""
    return float(terms.mean(axis=1).var(ddof=1)) / REPLICATES * _STUDENT_INFLATION


def effective_count(weights: Floats) -> float:
    """How many equal weights would be as informative (Kish)."""
    return float(weights.sum() ** 2 / np.sum(weights**2))
