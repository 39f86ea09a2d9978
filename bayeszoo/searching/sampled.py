"""Submodels without a closed form: Laplace's method, then importance sampling, then a full fit."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeszoo.engines.protocol import Engine, Variables
from bayeszoo.inference.sampling.probes import is_log_concave
from bayeszoo.numerics.curvature import Mode, find_mode
from bayeszoo.numerics.estimate import PILOT_COUNT, Evidence, refine
from bayeszoo.numerics.importance import defensive, weighted_estimate
from bayeszoo.numerics.proposal import Proposal
from bayeszoo.numerics.ratios import ProposalRatios, effective_count
from bayeszoo.searching.submodels import resample
from bayeszoo.searching.subspaces import NestedSubmodels
from bayeszoo.support.arrays import Floats

# Resampling draws from candidates needs this many effective ones, and so many more for each draw.
_FEWEST_EFFECTIVE, _EFFECTIVE_PER_DRAW = 25, 4
# Past these limits the proposal is poor, and a full fit is the better route.
_CANDIDATE_MULTIPLES, _MOST_CANDIDATES = (2, 8, 32), 40_000
_MOST_COUNT, _LEAST_EFFICIENCY = 16 * PILOT_COUNT, 0.05
# A model with a twentieth of the probability is refined to this error, and gets so many draws.
_CHECKING_ERROR, _MANY_DRAWS = 0.01, 200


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


class SampledSubmodels(NestedSubmodels):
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
        # Only a fit looks for a second mode, so the models that matter most get one.
        if self.concave or target_error > _CHECKING_ERROR:
            return self._sampled(model, target_error) or self.quiet_fit(model).evidence()
        return self.quiet_fit(model).evidence()

    def _sampled(self, model: int, target_error: float) -> Evidence | None:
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
        return None

    def draw(self, model: int, count: int) -> Variables:
        subspace, rng = self.subspace(model), self.rng(model, 2)
        density = self._density(model)
        peak = self._peak(density)
        proposal = defensive(Proposal(peak.point, peak.factor))
        needed = _FEWEST_EFFECTIVE + _EFFECTIVE_PER_DRAW * count
        sizes = [k * needed for k in _CANDIDATE_MULTIPLES if k * needed <= _MOST_CANDIDATES]
        for size in sizes if peak.converged and (self.concave or count < _MANY_DRAWS) else ():
            points = proposal.draw(size, rng)
            ratios = density.log_density(points) - proposal.log_density(points)
            weights = np.exp(ratios - ratios.max())
            if effective_count(weights) >= needed:
                chosen = points[resample(weights, count, rng)]
                theta = chosen[:, : len(subspace.triangle)] @ subspace.basis.T
                return self.engine.constrain(chosen @ density.axes.T) | {"theta": theta}
        return super().draw(model, count)

    def agrees_with_fits(self) -> bool:
        """Whether the subspaces give the evidence that a fit gives, at both ends of the search.

        They might not for a user's program with priors of its own, or with a second mode.
        """
        if self.problem.model.bundled and self.concave:
            return True
        agreements = []
        for model in (self.space.forced, self.space.full):
            if sampled := self._sampled(model, _CHECKING_ERROR):
                fitted = self.quiet_fit(model).evidence()
                error = math.hypot(sampled.mcse, fitted.mcse)
                agreements.append(abs(sampled.log_z - fitted.log_z) < 5 * error)
            elif model == self.space.forced and not self.problem.model.bundled:
                return False  # Only a smaller model shows what becomes of the prior.
        return all(agreements)

    @cached_property
    def concave(self) -> bool:
        """Whether the largest model is log-concave, which leaves each submodel one mode."""
        return is_log_concave(self.engine, self._largest, self.rng(0, 6))

    def _density(self, model: int) -> _Restricted:
        """Its coordinates are those of the subspace, and then the family's own parameters."""
        axes, theta = self.subspace(model).axes, self.engine.layout["theta"]
        whole = np.zeros((self.engine.dim, len(axes.T)))
        whole[theta] = axes
        return _Restricted(self.engine, np.hstack([whole, self._other_axes]))

    @cached_property
    def _other_axes(self) -> Floats:
        return np.delete(np.eye(self.engine.dim), self.engine.layout["theta"], axis=1)

    @cached_property
    def _start(self) -> Floats:
        return self.problem.start_for(self.engine)

    @cached_property
    def _largest(self) -> Mode:
        return find_mode(self.engine.gradient, self._start)

    @cached_property
    def _root(self) -> Floats:
        """A square root of the precision at the largest model's mode."""
        return np.linalg.inv(self._largest.factor)

    def _peak(self, density: _Restricted) -> Mode:
        """Climb from where the largest model's normal approximation puts this model's mode."""
        mode, root = self._largest.point, self._root
        turned, triangle = np.linalg.qr(root @ density.axes)
        factor = np.linalg.inv(triangle)
        peak = find_mode(density.gradient, factor @ (root @ mode @ turned), factor)
        return peak if peak.converged else find_mode(density.gradient, self._start @ density.axes)
