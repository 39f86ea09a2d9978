"""Metropolis-within-Gibbs for a batch of chains, in the coordinates of `Conditional`.

In those coordinates the groups, the core and the scales are nearly independent however the terms
trade off. One evaluation of the rows accepts or rejects every group of a term separately.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayeszoo.inference.mixed.elimination import Conditional
from bayeszoo.inference.mixed.group_terms import Term
from bayeszoo.inference.mixed.laplace_fit import Guide
from bayeszoo.inference.mixed.lattices import lattice, summed_weight
from bayeszoo.inference.mixed.student import df_for, student_log_density, student_step
from bayeszoo.support.arrays import Array, Floats

_GROUP_DF = 6.0
_LATTICE_POINTS = 5
_WIDE_DF, _WIDE_SPREAD = 3.0, 1.4
_LEAST_ACCEPTANCE = 0.25
# Short steps, now and then, free a chain from a corner that the proposal seldom visits.
_SHORT_STEP, _SHORT_SHARE = 0.5, 0.15


@dataclass
class _Tuning:
    """One move's step size, and its recent acceptance rate."""

    step: float = 1.0
    acceptance: float = 0.7

    def learn(self, taken: Array) -> None:
        rate, trust = float(taken.mean()), min(1, taken.size / 8)
        self.acceptance += trust * (rate - self.acceptance) / 6
        self.step = min(1, self.step * math.exp((rate - _LEAST_ACCEPTANCE) * trust**0.5 / 2))


class Sweeper:
    """Independent chains. Only while `adapting` do they share what they learn of step sizes."""

    def __init__(
        self, guides: list[Guide], scales: Floats, latent: Floats, rng: np.random.Generator
    ) -> None:
        self.guides, self.model, self._rng = guides, guides[0].system.model, rng
        self.covariances, self.latent = self.model.covariances(scales), latent
        self.adapting, self.summing = True, False
        # Each standard value's fourth power at every sweep so far, which shows a heavy tail.
        self.fourth_powers: list[Floats] = []
        self.wide: Array = np.empty(0, dtype=int)  # the fixed parameters that have one
        self._tunings: dict[object, _Tuning] = {}
        self._log_lik = self.model.log_lik(latent)
        self._halves = self._sweep_by_halves()

    def advance(self, halves: int) -> None:
        """Make so many half sweeps. A sweep moves every block's groups, core and scales."""
        for _ in range(halves * len(self.guides)):
            next(self._halves)

    def _sweep_by_halves(self) -> Iterator[None]:
        while True:
            for guide in self.guides:
                block, given = guide.system.block, guide.system.given(self.latent)
                now = Conditional(guide.system, self.covariances, given)
                standard = now.standardise(self.latent)
                if self.model.normal:
                    for _, own in block.stages:
                        standard[:, own] = self._rng.standard_normal(standard[:, own].shape)
                    self.latent = now.place(standard, self.latent, len(block.stages))
                for term in block.tree * (not self.model.normal):
                    self._move_groups(now, standard, term)
                yield
                weight = now.log_weight(standard, self.latent, self._log_lik)
                for _ in range(1 + self.summing):
                    self._move_core(now, standard, weight)
                if self.summing and block.tree and block.tree[0].width == 1:
                    self._move_scales_summed(guide, given, now, standard)
                else:
                    self._move_scales(guide, given, standard, weight)
                self.fourth_powers.append(np.mean(standard[:, self.model.effects :] ** 4, axis=0))
                yield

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
        np.copyto(self._log_lik, log_lik, where=block.rows[term].spread(taken))
        for one in inner:
            moved = block.nesting[one, term].spread(taken)[:, None]
            np.copyto(one.of(self.latent), one.of(latent), where=moved)

    def _move_core(self, now: Conditional, standard: Floats, weight: Floats) -> None:
        """Move the core as a whole, apart from its wide parameters, which move one by one."""
        wide = self.model.effects + self.wide
        rest = np.setdiff1d(now.system.core, wide) if len(wide) else now.system.core
        moves = [(at, _WIDE_DF, _WIDE_SPREAD) for at in wide[:, None]]
        for at, df, spread in [(rest, df_for(len(rest)), 1.0)] * bool(len(rest)) + moves:
            tuning, old = self._tuning(now.system.block, *at[:2].tolist()), standard[:, at]
            new = student_step(old / spread, self._step(tuning), df, self._rng)
            offset = student_log_density(old / spread, df) - student_log_density(new, df)
            standard[:, at] = spread * new
            taken = self._try(tuning, now, standard, weight, offset)
            standard[:, at] = np.where(taken[:, None], spread * new, old)

    def _move_scales(
        self, guide: Guide, given: tuple[Floats, Floats], standard: Floats, weight: Floats
    ) -> None:
        tuning = self._tuning(guide.system.block)
        # The scales are the slowest to mix, and the more so the less often they move.
        for _ in range(1 + (tuning.acceptance < 0.55) + (tuning.acceptance < 0.35)):
            there, offset = self._offer_scales(guide, given, tuning)
            taken = self._try(tuning, there, standard, weight, offset)
            self.covariances = self.covariances.updated(taken, there.covariances)

    def _move_scales_summed(
        self, guide: Guide, given: tuple[Floats, Floats], now: Conditional, standard: Floats
    ) -> None:
        """With the innermost groups summed out, whose standard values hold the scales back."""
        leaf, tuning = guide.system.block.tree[0], self._tuning(guide.system.block, "summed")
        lattices = [lattice(_LATTICE_POINTS, leaf.width)]
        weight = summed_weight(now, standard, self.latent, lattices)[0]
        for _ in range(2):
            there, offset = self._offer_scales(guide, given, tuning)
            latent = there.place(standard, self.latent)
            proposed, summed = summed_weight(there, standard, latent, lattices)
            taken = self._accept(tuning, proposed - weight + offset)
            leaf.of(standard)[taken] = summed.pick(self._rng)[taken]
            weight[taken] = proposed[taken]
            self.latent[taken] = there.place(standard, latent, leaf.width)[taken]
            self.covariances = self.covariances.updated(taken, there.covariances)
        self._log_lik = self.model.log_lik(self.latent)

    def _offer_scales(
        self, guide: Guide, given: tuple[Floats, Floats], tuning: _Tuning
    ) -> tuple[Conditional, Floats]:
        """The block at proposed scales, and the log ratio of the proposal's densities."""
        old = self.covariances.scales[:, guide.at]
        new = guide.proposal.step(old, self._step(tuning), self._rng)
        offered = self.model.covariances(guide.with_scales(self.covariances.scales, new))
        offset = guide.proposal.log_density(old) - guide.proposal.log_density(new)
        return Conditional(guide.system, offered, given), offset

    def _try(
        self, tuning: _Tuning, at: Conditional, standard: Floats, weight: Floats, offset: Floats
    ) -> Array:
        """Accept or reject a whole new state for each chain, and bring `weight` up to date."""
        latent = at.place(standard, self.latent)
        log_lik = self.model.log_lik(latent)
        proposed = at.log_weight(standard, latent, log_lik)
        taken = self._accept(tuning, proposed - weight + offset)
        weight[taken], self.latent[taken] = proposed[taken], latent[taken]
        np.copyto(self._log_lik, log_lik, where=taken[:, None])
        return taken

    def _tuning(self, *move: object) -> _Tuning:
        return self._tunings.setdefault(move, _Tuning())

    def _step(self, tuning: _Tuning) -> float:
        short = not self.adapting and self._rng.random() < _SHORT_SHARE
        return tuning.step * (_SHORT_STEP if short else 1)

    def _accept(self, tuning: _Tuning, log_ratio: Floats) -> Array:
        taken = log_ratio > -self._rng.standard_exponential(log_ratio.shape)
        if self.adapting:
            tuning.learn(taken)
        return np.asarray(taken)
