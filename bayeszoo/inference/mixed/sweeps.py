"""Metropolis-within-Gibbs for many chains at once, in the coordinates of `Conditional`.

In those coordinates the groups, the core and the scales are nearly independent however the terms
trade off. One evaluation of the rows accepts or rejects every group of a term separately.
"""

import math
from dataclasses import dataclass

import numpy as np

from bayeszoo.inference.mixed.elimination import Conditional
from bayeszoo.inference.mixed.laplace_fit import Guide
from bayeszoo.inference.mixed.student import df_for, student_log_density, student_step
from bayeszoo.inference.mixed.terms import Term
from bayeszoo.support.arrays import Array, Floats

_GROUP_DF = 6.0
_LEAST_ACCEPTANCE = 0.25
# Short steps, now and then, free a chain from a corner that the proposal seldom visits.
_SHORT_STEP, _SHORT_SHARE = 0.5, 0.15


@dataclass
class Tuning:
    """One move's step size, and its recent acceptance rate."""

    step: float = 1.0
    acceptance: float = 0.5

    def learn(self, taken: Array) -> None:
        rate = float(taken.mean())
        self.acceptance += (rate - self.acceptance) / 8
        self.step = min(1, self.step * math.exp((rate - _LEAST_ACCEPTANCE) / 2))


class Sweeper:
    """A batch of independent chains. While `adapting`, they share what they learn of step sizes."""

    def __init__(
        self, guides: list[Guide], scales: Floats, latent: Floats, rng: np.random.Generator
    ) -> None:
        self.guides, self.model, self._rng = guides, guides[0].system.model, rng
        self.covariances, self.latent = self.model.covariances(scales), latent
        self.adapting = True
        self.tunings: dict[object, Tuning] = {}
        self._log_lik = self.model.log_lik(latent)

    def sweep(self) -> None:
        """Move every block's groups, core and scales."""
        for guide in self.guides:
            block, given = guide.system.block, guide.system.given(self.latent)
            now = Conditional(guide.system, self.covariances, given)
            standard = now.standardise(self.latent)
            if self.model.normal:
                for _, own in block.stages:
                    standard[:, own] = self._rng.standard_normal(standard[:, own].shape)
                self.latent = now.place(standard, self.latent, len(block.stages))
            else:
                for term in block.tree:
                    self._move_groups(now, standard, term)
            weight = now.log_weight(standard, self.latent, self._log_lik)
            if len(guide.system.core):
                self._move_core(now, standard, weight)
            # The scales are the slowest to mix, and the more so the less often they move.
            tuning = self._tuning(block, "scales")
            slow = tuning.acceptance < 0.6 and not self.model.normal
            for _ in range(1 + slow * len(guide.at)):
                self._move_scales(guide, given, standard, weight)

    def _move_groups(self, now: Conditional, standard: Floats, term: Term) -> None:
        block, old = now.system.block, term.of(standard).copy()
        inner, tuning = block.tree[: block.tree.index(term) + 1], self._tuning(block, term)
        term.of(standard)[:] = new = student_step(old, self._step(tuning), _GROUP_DF, self._rng)
        latent = now.place(standard, self.latent, sum(one.width for one in inner))
        log_lik = self.model.log_lik(latent)
        change = block.rows[term].total(log_lik - self._log_lik)
        for one in inner:
            after, before = (self.covariances.log_kernel(one, at) for at in (latent, self.latent))
            change += block.nesting[one, term].total(after - before)
        change += student_log_density(old, _GROUP_DF) - student_log_density(new, _GROUP_DF)
        taken = self._accept(tuning, change)
        term.of(standard)[:] = np.where(taken[:, None], new, old)
        self._log_lik = np.where(block.rows[term].spread(taken), log_lik, self._log_lik)
        for one in inner:
            moved = block.nesting[one, term].spread(taken)[:, None]
            one.of(latent)[:] = np.where(moved, one.of(latent), one.of(self.latent))
        self.latent = latent

    def _move_core(self, now: Conditional, standard: Floats, weight: Floats) -> None:
        core, tuning = now.system.core, self._tuning(now.system.block, "core")
        old, df = standard[:, core], df_for(len(core))
        standard[:, core] = new = student_step(old, self._step(tuning), df, self._rng)
        offset = student_log_density(old, df) - student_log_density(new, df)
        taken = self._try(tuning, now, standard, weight, offset)
        standard[:, core] = np.where(taken[:, None], new, old)

    def _move_scales(
        self, guide: Guide, given: tuple[Floats, Floats], standard: Floats, weight: Floats
    ) -> None:
        tuning, old = self._tuning(guide.system.block, "scales"), self.covariances.scales
        new = guide.proposal.step(old[:, guide.at], self._step(tuning), self._rng)
        proposed = self.model.covariances(guide.with_scales(old, new))
        offset = guide.proposal.log_density(old[:, guide.at]) - guide.proposal.log_density(new)
        taken = self._try(
            tuning, Conditional(guide.system, proposed, given), standard, weight, offset
        )
        self.covariances = self.covariances.updated(taken, proposed)

    def _try(
        self, tuning: Tuning, at: Conditional, standard: Floats, weight: Floats, offset: Floats
    ) -> Array:
        """Accept or reject a whole new state for each chain, and bring `weight` up to date."""
        latent = at.place(standard, self.latent)
        log_lik = self.model.log_lik(latent)
        proposed = at.log_weight(standard, latent, log_lik)
        taken = self._accept(tuning, proposed - weight + offset)
        weight[taken], self.latent[taken] = proposed[taken], latent[taken]
        self._log_lik[taken] = log_lik[taken]
        return taken

    def _tuning(self, *move: object) -> Tuning:
        return self.tunings.setdefault(move, Tuning())

    def _step(self, tuning: Tuning) -> float:
        short = not self.adapting and self._rng.random() < _SHORT_SHARE
        return tuning.step * (_SHORT_STEP if short else 1)

    def _accept(self, tuning: Tuning, log_ratio: Floats) -> Array:
        taken = log_ratio > -self._rng.standard_exponential(log_ratio.shape)
        if self.adapting:
            tuning.learn(taken)
        return np.asarray(taken)
