"""A model with group terms, taken apart into its prior, its rows and its effects.

A state has two parts. `scales` are the unconstrained sds and correlations. `latent` is the effects
on their own scale, then every other unconstrained parameter (the fixed ones) less its origin.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeszoo.engines.protocol import Engine
from bayeszoo.errors import EngineError
from bayeszoo.inference.mixed.group_terms import Block, Term, effects_design, terms_of, times
from bayeszoo.inference.mixed.student import squares
from bayeszoo.inference.mixed.variants import with_few_groups, with_free_offsets
from bayeszoo.problems.problem import Problem
from bayeszoo.support.arrays import Array, Floats

LOG_TWO_PI = math.log(2 * math.pi)
# Arrays of about this many numbers stay in the processor's cache.
_BATCH_VALUES = 100_000
# The largest sum of squares, in units of sigma squared, that leaves a few digits after cancelling.
MOST_CANCELLED = 1e14
_IMPOSSIBLE = -1e200


@dataclass(frozen=True)
class Covariances:
    """The effects' prior at each of n values of the scales."""

    scales: Floats
    whitening: dict[Term, Floats]  # (n, width, width): takes a group's effects to its z
    log_volume: Floats  # the log of the normal prior's constant; -inf where it is out of range
    precision: Floats  # of a normal outcome about its mean; one for other outcomes

    def updated(self, where: Array, other: "Covariances") -> "Covariances":
        """A copy with the `other`'s values for the marked states."""

        def merged(own: Floats, new: Floats) -> Floats:
            return np.where(where.reshape(-1, *[1] * (own.ndim - 1)), new, own)

        return Covariances(
            merged(self.scales, other.scales),
            {term: merged(own, other.whitening[term]) for term, own in self.whitening.items()},
            merged(self.log_volume, other.log_volume),
            merged(self.precision, other.precision),
        )

    def standardised(self, term: Term, latent: Floats) -> Floats:
        """The term's z, shaped (n, width, levels)."""
        whitening = self.whitening[term]
        return whitening * term.of(latent) if term.width == 1 else whitening @ term.of(latent)

    def log_kernel(self, term: Term, latent: Floats) -> Floats:
        """Each group's log prior, less its constant."""
        return squares(self.standardised(term, latent)) / -2


class Hierarchy:
    """The pieces of a problem's Stan program that the samplers of mixed models need."""

    def __init__(self, problem: Problem) -> None:
        # These programs are called thousands of times, which CmdStan would do far too slowly.
        problem = replace(problem, request=replace(problem.request, engine="embedded"))
        self.problem, self.terms = problem, terms_of(problem)
        self.effects = int(problem.constants["U"])
        self.design = effects_design(problem)
        self.normal, seen = _is_normal(problem), problem.observations
        self.unit = float(seen.values.std()) if seen and seen.continuous else 1.0  # of a predictor
        self._weight = None if (problem.rows["weight"] == 1).all() else problem.rows["weight"]
        self.prior = with_few_groups(problem).prior()
        self._z = np.concatenate([np.eye(term.width).ravel() for term in self.terms])
        layout = self.prior.layout
        at = np.arange(self.prior.dim)
        names = ["group_sd", "partial_cor"] + ["sigma"] * self.normal
        self._scales = np.concatenate([at[layout[name]] for name in names if name in layout])
        self._fixed = np.setdiff1d(at, np.concatenate([self._scales, at[layout["z"]]]))
        start = problem.start_for(self.prior)
        self.origin, self.usual_scales = start[self._fixed], start[self._scales]
        self.size = self.effects + len(self._fixed)
        self.dim = self.size + len(self._scales)
        self.z = slice(layout["z"].start, layout["z"].start + self.effects)  # in a whole point
        # The fixed parameters, such as a shape, that are not plain coefficients.
        self.is_transformed = ~np.isin(
            self._fixed, at[layout.get("theta", slice(0))][~_bounded(problem)]
        )
        self.is_sd = ~np.isin(self._scales, at[layout.get("partial_cor", slice(0))])

    def is_precise(self, scales: Floats) -> bool:
        """False if a normal outcome's sigma is so small that it is lost in rounding."""
        total = self.problem.rows["weight"] @ np.square(self.residuals) if self.normal else 0
        return bool(total * self.covariances(scales).precision.max() < MOST_CANCELLED / 100)

    @cached_property
    def residuals(self) -> Floats:
        """A normal outcome less its predictor at the origin."""
        rows, beta = self.problem.rows, self.problem.constants["basis"] @ self.origin
        return np.asarray(rows["y"] - rows["offsets"] - rows["X"] @ beta)

    def batch(self, block: Block) -> int:
        """How many states to work on at once."""
        core = block.core_size + len(self._fixed)
        rows = 0 if self.normal else self.design.shape[0]
        linked = sum(term.size for term in block.tree) * core // 4
        return max(1, _BATCH_VALUES // (rows + self.size + linked + core * core))

    def scales_of(self, block: Block) -> Array:
        """The positions of the scales that bear on a block."""
        constants = self.problem.constants
        own = np.zeros(constants["Q"], dtype=bool)
        for term in block.tree + block.core:
            own[term.sds] = True
        pairs = np.reshape(constants["pair"], (-1, 2)).astype(int)
        return np.flatnonzero(np.concatenate([own, own[pairs[:, 0] - 1], [True] * self.normal]))

    @cached_property
    def _logged(self) -> bool:
        """Whether the scales are just the logs of the sds, so that Stan need not be asked."""
        trial = self.usual_scales + np.array([[-1.0], [2.0]])
        found = self.prior.generate(self.prior_points(trial, 0), wanted=["effect"])
        sds = np.hstack([found[name] for name in ["effect", "sigma"][: 1 + self.normal]])
        return sds.shape == trial.shape and np.allclose(sds, np.exp(trial), 1e-14, 0)

    def covariances(self, scales: Floats) -> Covariances:
        if self._logged:
            found = {"effect": np.exp(scales), "sigma": np.exp(scales[:, -1])}
        else:
            found = self.prior.generate(self.prior_points(scales, 0), wanted=["effect"])
        first = 0
        whitening: dict[Term, Floats] = {}
        log_volume = np.full(len(scales), -self.effects / 2 * LOG_TWO_PI)
        for term in self.terms:
            factor = found["effect"][:, first : first + term.width**2].reshape(
                -1, term.width, term.width
            )
            first, single = first + term.width**2, term.width == 1
            log_det = np.log(factor[:, 0, 0]) if single else np.linalg.slogdet(factor)[1]
            usable = np.abs(log_det) < 300
            factor = np.where(usable[:, None, None], factor, np.eye(term.width))
            whitening[term] = 1 / factor if single else np.linalg.inv(factor)
            log_volume -= np.where(usable, term.levels * log_det, np.inf)
        precision = found["sigma"].ravel() ** -2.0 if self.normal else np.ones(len(scales))
        return Covariances(scales, whitening, log_volume, precision)

    def log_prior(self, scales: Floats, latent: Floats) -> Floats:
        """The log prior of everything but the effects."""
        points = self.prior_points(scales, latent[:, self.effects :])
        return np.asarray(
            self.prior.log_density(points) + (self._z.sum() + len(self._z) * LOG_TWO_PI) / 2
        )

    def prior_slopes(self, scales: Floats, fixed: Floats) -> Floats:
        """The gradient of the log prior in the fixed parameters."""
        return self.prior.gradient(self.prior_points(scales, fixed))[1][:, self._fixed]

    def log_lik(self, latent: Floats) -> Floats:
        """Each row's weighted log likelihood, or a vast negative number where it has none.

        A normal outcome needs only its sufficient statistics, and so has no rows here.
        """
        if self.normal:
            return np.empty((len(latent), 0))
        try:
            found = self._pointwise.generate(self.row_points(latent), wanted=["log_lik"])["log_lik"]
        except EngineError:
            if len(latent) > 1:
                return np.concatenate([self.log_lik(half) for half in np.array_split(latent, 2)])
            found = np.full((1, self.problem.size), np.nan)
        found = np.fmax(found, _IMPOSSIBLE)
        return found if self._weight is None else np.multiply(found, self._weight, out=found)

    def log_joint(self, covariances: Covariances, latent: Floats, log_lik: Floats) -> Floats:
        """The log posterior of states, with every constant, given their rows' `log_lik`."""
        total = log_lik.sum(axis=1) + self.log_prior(covariances.scales, latent)
        for term in self.terms:
            total += covariances.log_kernel(term, latent).sum(axis=1)
        return np.asarray(total + covariances.log_volume)

    @cached_property
    def whole(self) -> Engine:
        """The problem's own program."""
        return self.problem.bind()

    @cached_property
    def rows(self) -> Engine:
        """The program without groups. Its points are the fixed parameters, then the offsets."""
        return with_free_offsets(self.problem).bind()

    @cached_property
    def _pointwise(self) -> Engine:
        return with_free_offsets(self.problem).bind(pointwise=True)

    def row_points(self, latent: Floats) -> Floats:
        count = len(self.origin)
        points = np.empty((len(latent), count + self.design.shape[0]))
        points[:, :count] = self.origin + latent[:, self.effects :]
        np.add(times(self.design, latent[:, : self.effects]), self._offsets, out=points[:, count:])
        return points

    def points(self, covariances: Covariances, latent: Floats) -> Floats:
        """States as unconstrained points of the problem's own program."""
        short = self.prior_points(covariances.scales, latent[:, self.effects :])
        z = [covariances.standardised(term, latent).reshape(len(latent), -1) for term in self.terms]
        at = self.prior.layout["z"]
        return np.hstack([short[:, : at.start], *z, short[:, at.stop :]])

    def scales_at(self, points: Floats) -> Floats:
        return points[..., self._in_whole_point(self._scales)]

    def latent_at(self, points: Floats) -> Floats:
        """With `scales_at`, the inverse of `points`."""
        whitening, z = self.covariances(self.scales_at(points)).whitening, points[:, self.z]
        effects = [np.linalg.inv(whitening[term]) @ term.of(z) for term in self.terms]
        fixed = points[:, self._in_whole_point(self._fixed)] - self.origin
        return np.hstack([*(part.reshape(len(points), -1) for part in effects), fixed])

    def _in_whole_point(self, positions: Array) -> Array:
        return np.asarray(positions + (positions > self.z.start) * (self.dim - self.prior.dim))

    @cached_property
    def _offsets(self) -> Floats:
        return np.asarray(self.problem.rows["offsets"].T.ravel())

    def parted(self, point: Floats) -> tuple[Floats, Floats]:
        """The scales and the fixed parameters in a point of the `prior`."""
        return point[self._scales], point[self._fixed]

    def prior_points(self, scales: Floats, fixed: Floats | float) -> Floats:
        points = np.zeros((len(scales), self.prior.dim))
        points[:, self._scales], points[:, self._fixed] = scales, self.origin + fixed
        points[:, self.prior.layout["z"]] = self._z
        return points


def _is_normal(problem: Problem) -> bool:
    """Whether, given the scales, the log likelihood is a quadratic in the latent vector."""
    plain = not _bounded(problem).any() and not problem.constants["M"]
    return problem.model.exact == "linear" and plain


def _bounded(problem: Problem) -> Array:
    return np.asarray(
        np.isfinite(np.reshape(problem.constants["theta_prior"], (-1, 8))[:, 4:6]).any(axis=1)
    )
