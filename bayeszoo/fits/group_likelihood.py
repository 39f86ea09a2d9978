"""The likelihood of whole groups of rows, with the effects that only they inform integrated out.

Importance sampling cannot remove a group from a posterior that holds the group's own effects. So
those are integrated over their population, draw by draw (Merkle, Furr and Rabe-Hesketh 2019), by
importance sampling from a Student t near their conditional posterior.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse, special

from bayeszoo.engines.protocol import Engine
from bayeszoo.errors import ModelError
from bayeszoo.fits.scoring import chunks, require_log_lik
from bayeszoo.problems.problem import Problem
from bayeszoo.support.arrays import Array, Floats
from bayeszoo.support.progress import track

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

_BATCH_POINTS, _BATCH_VALUES = 200, 2_000_000
_MOST_SHARED = 60  # effects, for the proposal to follow them
_MOST_OWN_EFFECTS = 300
_SPARE_GRADIENTS = 100


@dataclass(frozen=True)
class _Blocks:
    """Groups with equally many effects of their own. Every array runs over those groups first.

    Each group's log likelihood is near a quadratic in its effects e, whose gradient is
    `slopes @ features - curvature @ e`.
    """

    groups: Array
    effects: Array  # (groups, size): their positions in z
    sd: Array  # (groups, size): their rows of L
    together: Array  # (groups, size, size): which of them belong to one level of one term
    curvature: Floats
    slopes: Floats

    def take(self, which: Array) -> "_Blocks":
        return _Blocks(*(values[which] for values in vars(self).values()))

    def factors(self, factor: Floats) -> Floats:
        """From L at each point, the matrices that take each group's z to its effects."""
        return np.asarray(factor[:, self.sd[:, :, None], self.sd[:, None, :]] * self.together)

    def propose(
        self, z: Floats, factor: Floats, features: Floats, count: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """The points' own z and `count` proposals, with the log of prior over proposal at each."""
        size, factors = self.effects.shape[1], self.factors(factor)
        pull = np.einsum("gif,pf->pgi", self.slopes, features, optimize=True)[..., None]
        root = np.linalg.cholesky(np.eye(size) + factors.mT @ self.curvature @ factors)
        inverse, df = np.linalg.inv(root), 4.0 + 2 * size
        mean = inverse.mT @ (inverse @ (factors.mT @ pull))
        noise = rng.standard_normal((*mean.shape[:3], count))
        noise *= np.sqrt(df / rng.chisquare(df, (*mean.shape[:2], 1, count)))
        noise = np.concatenate([root.mT @ (z[:, self.effects, None] - mean), noise], axis=3)
        values = mean + inverse.mT @ noise
        log_proposal = np.log(np.diagonal(root, axis1=2, axis2=3)).sum(axis=2)[..., None]
        log_proposal = log_proposal - (df + size) / 2 * np.log1p((noise**2).sum(axis=2) / df)
        log_proposal += special.gammaln((df + size) / 2) - special.gammaln(df / 2)
        log_prior = -(values**2).sum(axis=2) / 2 + size / 2 * np.log(df / 2)
        return np.moveaxis(values, 3, 0), np.moveaxis(log_prior - log_proposal, 2, 0)


@dataclass(frozen=True)
class GroupLikelihood:
    """log p(a group's outcomes | every parameter but the group's own effects)."""

    problem: Problem
    counts: sparse.csr_array  # how many observations each group has in each distinct row
    blocks: list[_Blocks]
    shared_effects: Array  # those that the proposal follows

    @classmethod
    def of(cls, fit: "Fit", counts: sparse.csr_array) -> "GroupLikelihood":
        problem = replace(fit.problem, frame=None, observations=None)
        if not problem.constants.get("U") or "member" not in problem.rows:
            return cls(problem, counts, [], np.arange(0))
        owner = _owners(problem, counts)
        shared = np.flatnonzero(owner < 0)
        plain = cls(problem, counts, [], shared if len(shared) <= _MOST_SHARED else shared[:0])
        return replace(plain, blocks=plain._fitted(fit, _blocks(problem, owner)))

    def take(self, groups: Array) -> "GroupLikelihood":
        """Some of the groups, in increasing order, numbered from zero."""
        counts = self.counts[groups]
        rows = np.unique(counts.indices)
        blocks = [one.take(np.isin(one.groups, groups)) for one in self.blocks]
        blocks = [replace(one, groups=np.searchsorted(groups, one.groups)) for one in blocks]
        blocks = [one for one in blocks if len(one.groups)]
        return replace(self, problem=self.problem.take(rows), counts=counts[:, rows], blocks=blocks)

    def at(self, points: Floats, proposals: int, seed: int) -> tuple[Floats, Floats]:
        """Two estimates, each shaped (groups, points).

        The first is unbiased for the likelihood. The second counts each point's own effects among
        the proposals, so that at draws from the whole posterior its reciprocal is unbiased.
        """
        rng, prior = np.random.default_rng([seed, 4]), self.problem.prior()
        parts, copies = list(chunks(self.problem, _BATCH_POINTS)), 1 + proposals * bool(self.blocks)
        engines = [part.bind(prior_only=True, pointwise=True) for part in parts]
        edges = np.cumsum([0, *(part.size for part in parts)])
        counts = [self.counts[:, start:end] for start, end in pairwise(edges)]
        cells = sum(one.together.size for one in self.blocks) + copies * points.shape[1]
        step = max(1, min(_BATCH_VALUES // copies // parts[0].size, _BATCH_VALUES // cells))
        fresh, pooled = np.empty((2, self.counts.shape[0], len(points)))
        for first in track(range(0, len(points), step), "Scoring groups"):
            batch = slice(first, first + step)
            moved, log_weights = self._moved(prior, points[batch], copies, rng)
            for engine, count in zip(engines, counts, strict=True):
                log_lik = require_log_lik(self.problem, engine.generate(moved))
                log_weights += (count @ log_lik.T).T.reshape(log_weights.shape)
            log_weights[np.isnan(log_weights)] = -np.inf  # a proposal so far out that it overflows
            for result, terms in (fresh, log_weights[-proposals:]), (pooled, log_weights):
                result[:, batch] = special.logsumexp(terms, axis=0).T - np.log(len(terms))
        return fresh, pooled

    def _moved(
        self, prior: Engine, points: Floats, copies: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """The points, then copies with proposed effects; and each group's log weight in each."""
        moved = np.tile(points, (copies, 1, 1))
        log_weights = np.zeros((copies, len(points), self.counts.shape[0]))
        if self.blocks:
            z, (factor, _, features) = prior.layout["z"], self._read(prior, points)
            for one in self.blocks:
                values, log_ratio = one.propose(points[:, z], factor, features, copies - 1, rng)
                moved[:, :, z.start + one.effects] = values
                log_weights[:, :, one.groups] = log_ratio
        return moved.reshape(-1, points.shape[1]), log_weights

    def _read(self, prior: Engine, points: Floats) -> tuple[Floats, Floats, Floats]:
        """At each point: L, the effects, and what else the likelihood depends on."""
        found = prior.generate(points, wanted=["L", "effect"])
        if not found.keys() >= {"L", "effect"}:
            raise ModelError(
                f"To leave out its groups, {self.problem.model.name}.stan must compute L and "
                "effect from z, as the zoo's regressions do."
            )
        scales = ("z", "group_sd", "partial_cor")
        others = [points[:, part] for name, part in prior.layout.items() if name not in scales]
        features = [np.ones((len(points), 1)), *others, found["effect"][:, self.shared_effects]]
        return found["L"], found["effect"], np.hstack(features)

    def _fitted(self, fit: "Fit", blocks: list[_Blocks]) -> list[_Blocks]:
        """The quadratics, by regressing the likelihood's gradient on the draws."""
        if not blocks:
            return []
        prior, points = self.problem.prior(), fit.posterior.points
        unknowns = self._read(prior, points[:1])[2].size + blocks[-1].effects.shape[1]
        points = points[:: max(1, len(points) // (2 * unknowns + _SPARE_GRADIENTS))]
        factor, effects, features = self._read(prior, points)
        z, solver = prior.layout["z"], np.linalg.pinv(features, 1e-12)
        standardised = fit.density.gradient(points)[1][:, z] + points[:, z]
        fitted = []
        for one in blocks:
            pairs = zip(factor, standardised[:, one.effects, None], strict=True)
            gradients = [np.linalg.solve(one.factors(at[None])[0].mT, x)[..., 0] for at, x in pairs]
            # Each is now shaped (groups, size, points).
            gradient, own = np.stack(gradients, 2), np.moveaxis(effects[:, one.effects], 0, 2)
            left = own - own @ solver.T @ features.T
            curvature = -gradient @ left.mT @ np.linalg.pinv(left @ left.mT, hermitian=True)
            sizes, axes = np.linalg.eigh((curvature + curvature.mT) / 2)
            curvature = axes * np.maximum(sizes, 0)[:, None, :] @ axes.mT
            slopes = (gradient + curvature @ own) @ solver.T
            fitted.append(replace(one, curvature=curvature, slopes=slopes))
        return fitted


def _layout(problem: Problem) -> tuple[Array, Array]:
    """For each effect: its row of L, and a number that the effects of one level share."""
    sds, levels, rows, effects = [], [], 0, 0
    for count, width in zip(problem.constants["levels"], problem.constants["width"], strict=True):
        sds.append(rows + np.repeat(np.arange(width), count))
        levels.append(effects + np.tile(np.arange(count), width))
        rows, effects = rows + width, effects + count * width
    return np.concatenate(sds), np.concatenate(levels)


def _owners(problem: Problem, counts: sparse.csr_array) -> Array:
    """For each effect, the one group whose rows its level enters; or -1 if there are several."""
    (groups, rows), levels = counts.nonzero(), _layout(problem)[1]
    first, last = np.full(len(levels), counts.shape[0]), np.full(len(levels), -1)
    # A matched set's row also holds the effects of its other members.
    for name in (name for name in problem.rows if name.endswith("member")):
        at, slot = np.nonzero(problem.rows[name.replace("member", "Z")][rows])
        entered = levels[problem.rows[name][rows[at], slot] - 1]
        np.minimum.at(first, entered, groups[at])
        np.maximum.at(last, entered, groups[at])
    return np.asarray(np.where(first == last, first, -1)[levels])


def _blocks(problem: Problem, owner: Array) -> list[_Blocks]:
    """The groups that own effects, by how many they own, fewest first."""
    sds, levels = _layout(problem)
    owned = np.flatnonzero(owner >= 0)
    owned = owned[np.argsort(owner[owned], kind="stable")]
    sizes, blocks = np.bincount(owner[owned])[owner[owned]], []
    # So many effects are left in the draws, where importance sampling fails and so refits.
    for size in np.unique(sizes[sizes <= _MOST_OWN_EFFECTS]):
        own = owned[sizes == size].reshape(-1, size)
        together, blank = levels[own][:, :, None] == levels[own][:, None, :], np.empty(len(own))
        blocks.append(_Blocks(owner[own[:, 0]], own, sds[own], together, blank, blank))
    return blocks
