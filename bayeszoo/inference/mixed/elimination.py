"""The normal distribution of a block's latent values under a quadratic likelihood.

This is a sparse Cholesky factorisation, done for many values of the scales at once. It turns a
standard normal vector into the block's values, so that a group's element moves only that group and
the groups inside it.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from bayeszoo.inference.mixed.group_terms import Block, times
from bayeszoo.inference.mixed.hierarchy import LOG_TWO_PI, MOST_CANCELLED, Covariances, Hierarchy
from bayeszoo.inference.mixed.quadratic import Quadratic
from bayeszoo.inference.mixed.student import student_log_density
from bayeszoo.support.arrays import Floats

_MOST_DENSE_PRODUCTS, _MOST_PRODUCTS = 500_000, 20_000_000


class System:
    """The entries of a quadratic that a block needs, which do not depend on the scales."""

    def __init__(self, model: Hierarchy, block: Block, quadratic: Quadratic) -> None:
        self.model, self.block, self.quadratic = model, block, quadratic
        within, across, at = quadratic.within, quadratic.across, np.arange(model.size)
        effects = np.concatenate([at[:0], *(at[term.effects] for term in block.core)])
        self.core = np.concatenate([effects, at[model.effects :]])
        # The core's columns of the whole matrix, a row for each.
        top = np.hstack([_dense(within[effects]), across[effects]])
        columns = np.vstack([top, across.T])
        self.corner = columns[:, self.core]
        # A stage's row holds its links to itself, to each later stage, and to the core.
        self.links: list[Floats] = []
        for stage, (term, own) in enumerate(block.stages):
            later = [
                within[at[own], at[other][block.nesting[term, outer].parents]]
                for outer, other in block.stages[stage:]
            ]
            self.links.append(np.vstack([*later, columns[:, own]]))
        # The first stage is the largest, and its links to the core are the same for every state.
        self.products = _products(columns[:, block.stages[0][1]]) if block.stages else None
        self.outside = np.ones(model.size, dtype=bool)
        self.outside[self.core] = False
        for _, own in block.stages:
            self.outside[own] = False

    def given(self, latent: Floats) -> tuple[Floats, Floats]:
        """The quadratic's linear and constant terms once the effects outside the block are set."""
        quadratic, count = self.quadratic, self.model.effects
        if not self.outside.any():
            return quadratic.linear[None], np.array([quadratic.constant])
        others = (latent * self.outside)[:, :count]
        pull = np.hstack([times(quadratic.within, others), others @ quadratic.across[:count]])
        linear = quadratic.linear - pull
        middle = (quadratic.linear + linear)[:, :count] / 2
        return linear, quadratic.constant + np.vecdot(middle, others)


class Conditional:
    """A block's normal distribution at each of n values of the scales.

    Standard vectors are laid out like latent ones; their elements outside the block are unused.
    """

    def __init__(
        self, system: System, covariances: Covariances, given: tuple[Floats, Floats]
    ) -> None:
        self.system, self.covariances = system, covariances
        block, (linear, constant) = system.block, given
        stages, count = block.stages, len(covariances.scales)
        # Work in units of the likelihood's precision, so that its entries serve every state.
        self._unit = unit = covariances.precision[:, None] ** -0.5
        diagonals, self._links, corner, right = self._with_priors(linear)
        rights = [linear[:, own] for _, own in stages]
        self._roots, self._centres = [], []
        log_det, fitted = np.zeros(count), np.zeros(count)
        for stage, (term, _) in enumerate(stages):
            link, inverse = self._links[stage], 1 / diagonals[stage]
            root, centre = np.sqrt(inverse), rights[stage] * inverse
            for step, (outer, _) in enumerate(stages[stage + 1 :]):
                total, later = block.nesting[term, outer].total, stage + 1 + step
                update = total((link[:, step] * inverse)[:, None] * link[:, step:])
                diagonals[later] = diagonals[later] - update[:, 0]
                self._links[later] = self._links[later] - update[:, 1:]
                rights[later] = rights[later] - total(link[:, step] * centre)
            to_core = link[:, len(stages) - stage - 1 :]
            if stage == 0 and system.products is not None:
                corner -= times(system.products, inverse).reshape(corner.shape)
            else:
                scaled = to_core * root[:, None]
                corner -= scaled @ scaled.mT
            right = right - _apply(to_core, centre)
            log_det += np.log(diagonals[stage]).sum(axis=1)
            fitted += np.vecdot(centre, rights[stage])
            self._roots.append(root)
            self._centres.append(centre)
        self._lower = _cholesky(corner)
        self._core_centre = _solve_lower(self._lower, right)
        log_det += 2 * np.log(np.diagonal(self._lower, axis1=1, axis2=2)).sum(axis=1)
        fitted += np.vecdot(self._core_centre, self._core_centre)
        size, log_unit = (~system.outside).sum(), np.log(unit[:, 0])
        self.log_volume = size * log_unit - log_det / 2  # the log Jacobian of `place`
        # The log integral over the block of the quadratic times the effects' prior.
        self.log_integral = covariances.precision * (constant + fitted / 2) + self.log_volume
        self.log_integral += covariances.log_volume + size * LOG_TWO_PI / 2
        self.log_integral -= system.quadratic.count * (LOG_TWO_PI / 2 + log_unit)
        # At absurd scales, rounding could pass for a high density.
        sound = np.isfinite(self.log_integral) & (
            -constant * covariances.precision < MOST_CANCELLED
        )
        self.log_integral[~sound] = -np.inf

    def log_weight(self, standard: Floats, latent: Floats, log_lik: Floats) -> Floats:
        """The log posterior of standard values. A normal outcome's tree is integrated out."""
        model, core = self.system.model, self.system.core
        if not model.normal:
            return np.asarray(model.log_joint(self.covariances, latent, log_lik) + self.log_volume)
        found = self.log_integral + student_log_density(standard[:, core], math.inf)
        found += model.log_prior(self.covariances.scales, latent)
        return np.asarray(found - self.system.quadratic.rest_at(latent[:, model.effects :]))

    def core_at(self, standard: Floats) -> Floats:
        """The core's values, from its own standard values (n, core)."""
        return _solve_upper(self._lower, self._core_centre + self._unit * standard)

    def place(self, standard: Floats, latent: Floats, stages: int | None = None) -> Floats:
        """`latent` with the block's values in it. Only the first `stages`, if given, are new."""
        core, latent = self.system.core, latent.copy()
        if stages is None:
            latent[:, core] = self.core_at(standard[:, core])
        for stage, (_, own) in reversed(list(enumerate(self.system.block.stages[:stages]))):
            noise = standard[:, own] * self._unit if self.system.model.normal else standard[:, own]
            latent[:, own] = self._mean(stage, latent) + self._roots[stage] * noise
        return latent

    def standardise(self, latent: Floats) -> Floats:
        """The inverse of `place`."""
        core, standard = self.system.core, np.zeros_like(latent)
        standard[:, core] = _apply(self._lower.mT, latent[:, core]) - self._core_centre
        for stage, (_, own) in enumerate(self.system.block.stages):
            standard[:, own] = (latent[:, own] - self._mean(stage, latent)) / self._roots[stage]
        return standard / self._unit

    def _mean(self, stage: int, latent: Floats) -> Floats:
        """The mean of a stage's effects, given the later stages and the core."""
        block, link = self.system.block, self._links[stage]
        (term, _), *later = block.stages[stage:]
        pull = _apply(link[:, len(later) :].mT, latent[:, self.system.core])
        for step, (outer, other) in enumerate(later):
            pull += link[:, step] * block.nesting[term, outer].spread(latent[:, other])
        pull *= self._roots[stage]
        pull *= self._roots[stage]
        return np.asarray(self._centres[stage] - pull)

    def _with_priors(self, linear: Floats) -> tuple[list[Floats], list[Floats], Floats, Floats]:
        """Each stage's diagonal and links, and the core's matrix and linear term."""
        system, variance = self.system, self._unit[:, :, None] ** 2
        priors = {t: w.mT @ w * variance for t, w in self.covariances.whitening.items()}
        diagonals, links, entries = [], [], iter(system.links)
        for term in system.block.tree:
            for row in range(term.width):
                entry, prior = next(entries), priors[term][:, row, row:, None]
                diagonals.append(entry[0] + prior[:, 0])
                link = entry[None, 1:]
                if row + 1 < term.width:
                    link = np.repeat(link, len(prior), axis=0)
                    link[:, : term.width - row - 1] += prior[:, 1:]
                links.append(link)
        corner, first = np.repeat(system.corner[None], len(variance), axis=0), 0
        for term in system.block.core:
            at = first + np.arange(term.size).reshape(term.width, term.levels)
            corner[:, at[:, None], at] += priors[term][..., None]
            first += term.size
        corner[:, first:, first:] += variance * system.quadratic.rest
        right = np.broadcast_to(linear[:, system.core], corner.shape[:2]).copy()
        right[:, first:] += variance[:, 0] * system.quadratic.rest_linear
        return diagonals, links, corner, right


def _dense(matrix: Any) -> Floats:
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())


def _apply(matrices: Floats, vectors: Floats) -> Floats:
    """Each matrix times its vector. A lone matrix serves them all, and is much quicker."""
    if len(matrices) == 1:
        return np.asarray(vectors @ matrices[0].T)
    return np.asarray((matrices @ vectors[:, :, None])[:, :, 0])


def _products(links: Floats) -> Any:
    """Each group's links times their transpose, as a column. None if that would save no time."""
    size, levels = links.shape
    if size * size * levels <= _MOST_DENSE_PRODUCTS:
        return (links[:, None] * links).reshape(size * size, levels)
    held = sparse.csc_array(links)
    counts = np.diff(held.indptr).astype(int)
    if counts @ counts > min(size * size * levels // 30, _MOST_PRODUCTS):
        return None
    # Pair each entry with every entry of its own column.
    group = np.repeat(np.arange(levels), counts)
    first = np.repeat(np.arange(held.nnz), counts[group])
    starts = counts[group].cumsum() - counts[group]
    second = np.arange(len(first)) + (held.indptr[group] - starts)[first]
    cells = held.indices[first].astype(int) * size + held.indices[second]
    ends = np.concatenate([[0], np.square(counts).cumsum()])
    return sparse.csc_array(
        (held.data[first] * held.data[second], cells, ends), (size * size, levels)
    )


def _cholesky(matrices: Floats) -> Floats:
    """NaN for a matrix that rounding has left indefinite, as happens at absurd scales."""
    try:
        return np.asarray(np.linalg.cholesky(matrices))
    except np.linalg.LinAlgError:
        if len(matrices) == 1:
            return np.full_like(matrices, np.nan)
        return np.concatenate([_cholesky(half) for half in np.array_split(matrices, 2)])


def _solve_lower(lower: Floats, right: Floats) -> Floats:
    solved = np.empty(lower.shape[:2])
    for k in range(lower.shape[1]):
        solved[:, k] = (right[:, k] - np.vecdot(lower[:, k, :k], solved[:, :k])) / lower[:, k, k]
    return solved


def _solve_upper(lower: Floats, right: Floats) -> Floats:
    """Solve lower' x = right. One factor may serve several right-hand sides."""
    solved = right.copy()
    for k in reversed(range(solved.shape[1])):
        solved[:, k] /= lower[:, k, k]
        solved[:, :k] -= lower[:, k, :k] * solved[:, k, None]
    return solved
