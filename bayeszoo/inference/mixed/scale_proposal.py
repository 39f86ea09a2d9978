"""A mixture of Student-t distributions that proposes a block's scales.

It is fitted on a warped axis. A small sd enters as itself, since on the log scale it has a long
tail along which the other scales stand still; a large sd enters as its log.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeszoo.inference.mixed.student import student_log_density, student_step
from bayeszoo.support.arrays import Array, Floats

_MOST_COMPONENTS = 8
_DRAWS_EACH = 20  # for each component and dimension
_ITERATIONS = 6
# Below this share of its knee an sd is logged again, so that the whole axis has a meaning.
_FOOT = 0.1


@dataclass(frozen=True)
class ScaleProposal:
    knees: Floats  # (d,): where each axis turns from linear to log; -inf for one that is not warped
    shares: Floats  # (components,)
    centres: Floats  # (components, d)
    factors: Floats  # (components, d, d), of the scale matrices

    @classmethod
    def around(cls, centre: Floats, covariance: Floats) -> "ScaleProposal":
        plain = np.full(len(centre), -np.inf)
        return cls(plain, np.ones(1), centre[None], np.linalg.cholesky(covariance)[None])

    @classmethod
    def fitted(cls, points: Floats, weights: Floats, worth: float, sds: Array) -> "ScaleProposal":
        """By EM, with as many components as points worth so many independent draws can bear."""
        knees, size = (
            np.where(sds, np.log(weights @ np.exp(points.clip(-600, 600))), -np.inf),
            len(sds),
        )
        points = _warp(points, knees)[0]
        centre = weights @ points
        whole = (points - centre).T * weights @ (points - centre)
        whole += np.diag(np.diag(whole) * size / worth + 1e-14)
        count = int(np.clip(worth // (_DRAWS_EACH * size), 1, _MOST_COMPONENTS))
        found = replace(cls.around(centre, whole), knees=knees)
        # Start from slices along the widest axis, which is where a tail or a second mode lies.
        order = np.argsort(points @ np.linalg.eigh(whole)[1][:, -1])
        slices = np.empty(len(points), dtype=int)
        slices[order] = np.minimum(weights[order].cumsum() * count, count - 1)
        members = (slices == np.arange(count)[:, None]) * 1.0
        for _ in range(_ITERATIONS * (count > 1)):
            held = members * weights
            shares = held.sum(axis=1) + 1e-9
            centres = (held @ points + 1e-9 * centre) / shares[:, None]
            gaps = points - centres[:, None]
            # A little of the whole spread keeps a component from closing on a few points.
            scatter = (gaps.mT * held[:, None]) @ gaps + whole / worth
            factors = np.linalg.cholesky(scatter / (shares + 1 / worth)[:, None, None])
            found = cls(knees, shares / shares.sum(), centres, factors)
            members = _shares(found._by_component(points, math.inf))
        return found

    @property
    def centre(self) -> Floats:
        return _unwarp(self.shares @ self.centres, self.knees)

    def distance(self, point: Floats) -> Floats:
        """How many standard deviations a point lies from the centre, along each axis."""
        mean, spread = self._moments
        return np.asarray((_warp(point, self.knees)[0] - mean) / spread)

    def matched(self, draws: Floats, tolerance: float = 0) -> "ScaleProposal":
        """The same shape, with the draws' mean and spread on each axis that is far from them."""
        warped, (mean, spread) = _warp(draws, self.knees)[0], self._moments
        # Chains that have barely moved must not close the proposal on themselves.
        ratios, shifts = np.maximum(warped.std(axis=0) / spread, 0.7), warped.mean(axis=0) - mean
        far = np.maximum(np.abs(shifts) / spread, np.abs(np.log(ratios))) > tolerance
        ratios = np.where(far, ratios, 1)
        centres = mean + far * shifts + ratios * (self.centres - mean)
        return replace(self, centres=centres, factors=ratios[:, None] * self.factors)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        which = self.shares.cumsum()[:-1].searchsorted(rng.random(count))
        return self._place(
            which, student_step(np.empty((count, len(self.knees))), 1, self._df, rng)
        )

    def step(self, points: Floats, size: float, rng: np.random.Generator) -> Floats:
        """A move that is reversible for the mixture. A size of one forgets where it began."""
        if size >= 1:
            return self.draw(len(points), rng)
        warped = _warp(points, self.knees)[0]
        running = _shares(self._by_component(warped)).cumsum(axis=0)
        which = (running[:-1] < rng.random(len(points))).sum(axis=0)
        standard = self._standardise(warped)[which, np.arange(len(points))]
        return self._place(which, student_step(standard, size, self._df, rng))

    def log_density(self, points: Floats) -> Floats:
        warped, log_slope = _warp(points, self.knees)
        parts = self._by_component(warped)
        top = parts.max(axis=0)
        return np.asarray(top + np.log(np.exp(parts - top).sum(axis=0)) + log_slope)

    @property
    def _df(self) -> float:
        return 6 + 0.7 * len(self.knees)

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        mean = self.shares @ self.centres
        within = np.square(self.factors).sum(axis=2)
        return mean, np.sqrt(self.shares @ ((self.centres - mean) ** 2 + within))

    @cached_property
    def _inverses(self) -> Floats:
        return np.linalg.inv(self.factors)

    def _standardise(self, warped: Floats) -> Floats:
        return np.asarray((warped - self.centres[:, None]) @ self._inverses.mT)

    def _place(self, which: Array, standard: Floats) -> Floats:
        warped = self.centres[which] + np.einsum("nij,nj->ni", self.factors[which], standard)
        return _unwarp(warped, self.knees)

    def _by_component(self, warped: Floats, df: float | None = None) -> Floats:
        volumes = np.log(np.diagonal(self.factors, axis1=1, axis2=2)).sum(axis=1)
        heights = np.log(self.shares) - volumes
        return np.asarray(
            student_log_density(self._standardise(warped).mT, df or self._df) + heights[:, None]
        )


def _warp(points: Floats, knees: Floats) -> tuple[Floats, Floats]:
    """Log sds on the warped axis, and the log Jacobian."""
    plain = np.isinf(knees)
    above = points - np.where(plain, 0, knees)
    bent = np.where(plain, 0, above.clip(math.log(_FOOT), 0))
    return np.exp(bent) * (1 + above - bent) - 1, bent.sum(axis=-1)


def _unwarp(warped: Floats, knees: Floats) -> Floats:
    plain = np.isinf(knees)
    slope = np.where(plain, 1, (warped + 1).clip(_FOOT, 1))
    return np.asarray((warped + 1) / slope - 1 + np.log(slope) + np.where(plain, 0, knees))


def _shares(log_values: Floats) -> Floats:
    values = np.exp(log_values - log_values.max(axis=0))
    return np.asarray(values / values.sum(axis=0))
