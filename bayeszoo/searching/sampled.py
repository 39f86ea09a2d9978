"""Submodels without a closed form: Laplace's method, then importance sampling, then a full fit."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeszoo.engines.protocol import Engine, Variables
from bayeszoo.numerics.curvature import Mode, find_mode
from bayeszoo.numerics.estimate import PILOT_COUNT, Evidence, refine
from bayeszoo.numerics.importance import defensive, weighted_estimate
from bayeszoo.numerics.proposal import Proposal
from bayeszoo.numerics.ratios import ProposalRatios, effective_count
from bayeszoo.searching.submodels import Submodels
from bayeszoo.support.arrays import Array, Floats

# Resampling draws from candidates needs this many effective ones, and so many more for each draw.
_FEWEST_EFFECTIVE, _EFFECTIVE_PER_DRAW = 25, 4
# Past these limits the proposal is poor, and a full fit is the better route.
_CANDIDATE_MULTIPLES, _MOST_CANDIDATES = (2, 8, 32), 40_000
_MOST_COUNT, _LEAST_EFFICIENCY = 16 * PILOT_COUNT, 0.05


@dataclass(frozen=True)
class _Restricted:
    """The largest model's density on a subspace, without the prior of the dropped axes."""

    engine: Engine
    axes: Floats

    @property
    def _constant(self) -> float:
        return (len(self.axes) - len(self.axes.T)) / 2 * math.log(2 * math.pi)

    def log_density(self, points: Floats) -> Floats:
        return self.engine.log_density(points @ self.axes.T) + self._constant

    def gradient(self, points: Floats) -> tuple[Floats, Floats]:
        values, slopes = self.engine.gradient(points @ self.axes.T)
        return values + self._constant, slopes @ self.axes


class _PoorProposalError(Exception):
    """Importance sampling would need more evaluations than a full fit."""


class SampledSubmodels(Submodels):
    method = "laplace"
    batch = 16
    usually_enumerated = 2**13
    most_enumerated = 2**17
    most_visited = 15_000

    @cached_property
    def engine(self) -> Engine:
        return self.problem.posterior()

    def screen(self, models: Sequence[int]) -> Floats:
        peaks = (self._peak(self._density(model)) for model in models)
        return np.array([peak.log_mass if peak.converged else math.nan for peak in peaks])

    def refine(self, model: int, target_error: float) -> Evidence:
        density = self._density(model)
        peak = self._peak(density)
        if peak.converged:
            proposal = defensive(Proposal(peak.point, peak.factor))
            ratios = ProposalRatios(proposal, density.log_density, self.rng(model, 1))

            def estimate(count: int) -> Evidence:
                if count > _MOST_COUNT:
                    raise _PoorProposalError
                logs = ratios.first(count)
                if not effective_count(np.exp(logs - logs.max())) > _LEAST_EFFICIENCY * logs.size:
                    raise _PoorProposalError
                return weighted_estimate(logs)

            with suppress(_PoorProposalError):
                found = refine(estimate, target_error, usual=PILOT_COUNT)
                if found.reliable:
                    return found
        return self.fit(model).evidence()

    def draw(self, model: int, count: int) -> Variables:
        subspace, rng = self.subspace(model), self.rng(model, 2)
        density = _Restricted(self.engine, subspace.axes)
        peak = self._peak(density)
        proposal = defensive(Proposal(peak.point, peak.factor))
        needed = _FEWEST_EFFECTIVE + _EFFECTIVE_PER_DRAW * count
        sizes = [k * needed for k in _CANDIDATE_MULTIPLES if k * needed <= _MOST_CANDIDATES]
        for size in sizes if peak.converged else ():
            points = proposal.draw(size, rng)
            ratios = density.log_density(points) - proposal.log_density(points)
            weights = np.exp(ratios - ratios.max())
            if effective_count(weights) >= needed:
                return {"theta": points[resample(weights, count, rng)] @ subspace.basis.T}
        draws = self.fit(model).draws.reindex(columns=self.labels, fill_value=0.0)
        return {"theta": draws.to_numpy()[resample(np.ones(len(draws)), count, rng)]}

    def _density(self, model: int) -> _Restricted:
        return _Restricted(self.engine, self.subspace(model).axes)

    @cached_property
    def _start(self) -> Floats:
        return self.problem.start_for(self.engine)

    @cached_property
    def _largest(self) -> tuple[Floats, Floats]:
        """The largest model's mode, and a square root of the precision there."""
        peak = find_mode(self.engine.gradient, self._start)
        return peak.point, np.linalg.inv(peak.factor)

    def _peak(self, density: _Restricted) -> Mode:
        """Climb from where the largest model's normal approximation puts this model's mode."""
        mode, root = self._largest
        turned, triangle = np.linalg.qr(root @ density.axes)
        factor = np.linalg.inv(triangle)
        peak = find_mode(density.gradient, factor @ (root @ mode @ turned), factor)
        return peak if peak.converged else find_mode(density.gradient, self._start @ density.axes)


def resample(weights: Floats, count: int, rng: np.random.Generator) -> Array:
    """Systematic resampling: each position appears within one of its expected number of times."""
    edges = np.cumsum(weights)
    marks: Floats = (rng.random() + np.arange(count)) / count * edges[-1]
    return np.searchsorted(edges, marks)
