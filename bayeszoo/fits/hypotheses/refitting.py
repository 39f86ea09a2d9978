"""Hypotheses on the coefficients of a model with group terms, weighed by fitting it again.

So many effects defeat a general integral, but the model's own sampler and evidence cope with them.
The coefficients get a normal prior that holds the posterior on the hypothesis, however far away
that is, and importance weights on the new draws undo the change of prior.
"""

import math
import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from bayeszoo.errors import BayesZooWarning
from bayeszoo.fits.fitting import fit_problem
from bayeszoo.fits.hypotheses.charts import Shape
from bayeszoo.fits.hypotheses.claims import Relation, Statement, binding
from bayeszoo.fits.hypotheses.polytopes import Polytope
from bayeszoo.fits.hypotheses.quadrature import UNKNOWN
from bayeszoo.fits.hypotheses.sides import Side
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.numerics.logs import log_mean_exp
from bayeszoo.numerics.proposal import Proposal
from bayeszoo.numerics.ratios import effective_count
from bayeszoo.numerics.two_sided import chain_variance
from bayeszoo.priors.book import decode, encode
from bayeszoo.priors.distributions import Prior
from bayeszoo.support.arrays import Array, Floats

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

_TIGHT = 1e-3  # the sd that stands for an equality, as a share of the posterior's
_SLACK = 0.2  # of the barrier's curvature, so that the new posterior is wider than its target
_OTHER_STREAM = 2**20
_ROUNDS, _MOST_DRIFT, _FEWEST_EFFECTIVE = 5, 0.4, 100


@dataclass(frozen=True)
class _Linear:
    """Comparisons as slopes @ theta[at] + offsets, the equalities first."""

    at: Array
    slopes: Floats
    offsets: Floats
    fixed: int


@dataclass(frozen=True)
class _Fence:
    """A normal factor, exp(pull @ theta - theta @ precision @ theta / 2), and its aim."""

    precision: Floats
    pull: Floats
    slack: Floats  # of each inequality, at the mean of the new posterior


def refitted_mass(
    fit: "Fit", side: Side, statement: Statement, relations: list[Relation]
) -> Evidence | None:
    """As `region_mass`. None unless the alternative is linear in unbounded coefficients."""
    first = fit.density.layout.get("theta", slice(0, 0)).start
    linear = _linear_form(fit, side, relations, first)
    if linear is None:
        return None
    theta = fit.posterior.points[:, first + linear.at]
    centre, covariance = theta.mean(axis=0), np.atleast_2d(np.cov(theta.T))
    equal, levels = linear.slopes[: linear.fixed], linear.offsets[: linear.fixed]
    tight = Proposal(-levels, _TIGHT * np.sqrt(np.vecdot(equal @ covariance, equal)))
    stiff = equal.T / tight.factor**2
    location, scale = _normal_prior(fit, linear.at, centre)
    precision = np.linalg.inv(covariance)
    pull = precision @ centre
    for _ in range(_ROUNDS):
        if (fence := _fence(linear, precision, pull)) is None:
            break
        normal = _normal(
            scale, location, fence.precision + stiff @ equal, fence.pull - stiff @ levels
        )
        axes = normal.factor / np.linalg.norm(normal.factor, axis=0)
        again = _refit(fit, linear.at, normal, axes)
        points = again.posterior.points.copy()
        points[:, first + linear.at] = drawn = points[:, first + linear.at] @ axes.T
        slack = (drawn @ linear.slopes.T + linear.offsets)[:, linear.fixed :]
        if (np.abs(slack.mean(axis=0) - fence.slack) > _MOST_DRIFT * slack.std(axis=0)).any():
            # The posterior is not normal out here, so the draws correct its slope.
            pull = (precision + fence.precision) @ drawn.mean(axis=0) - fence.pull
            continue
        weights = fit.problem.prior().log_density(points) + tight.log_density(drawn @ equal.T)
        weights -= again.problem.prior().log_density(again.posterior.points)
        values = side.values((points - side.centre) / side.scale, statement.names)
        share = (slack > 0).all(axis=1) / statement.satisfied(values).clip(1)
        with np.errstate(divide="ignore"):
            return _reweighted(again, weights + np.log(share) + np.linalg.slogdet(axes)[1])
    return UNKNOWN


def _linear_form(fit: "Fit", side: Side, relations: list[Relation], first: int) -> _Linear | None:
    constants = fit.problem.constants
    free = np.isinf(constants["theta_prior"].reshape(-1, 8)[:, 4:6]).all(axis=1)
    free[constants["steps"][:, 1] - 1] = False  # a monotonic term's rise multiplies its shares
    relations = binding(relations)
    rng, at = np.random.default_rng(0), np.flatnonzero(free)

    def excesses(theta: Floats, others: float = 0) -> Floats:
        points = others * rng.standard_normal((len(theta), side.dim))
        points[:, first + at] = theta
        return side.excesses(relations)(points)

    probes = rng.standard_normal((len(relations) + 8, len(at)))
    values = excesses(probes)
    if not len(at) or not np.allclose(
        excesses(probes, 1), values, 0, 1e-9 * np.ptp(values, axis=0)
    ):
        return None
    if Shape(excesses, probes).curved.any():
        return None
    level = excesses(np.zeros((1, len(at))))[0]
    slopes = (excesses(np.eye(len(at))) - level).T
    slopes[np.abs(slopes) < 1e-10 * np.abs(slopes).max(axis=1, keepdims=True)] = 0
    slopes /= side.scale[first + at]
    offsets, used = level - slopes @ side.centre[first + at], slopes.any(axis=0)
    return _Linear(at[used], slopes[:, used], offsets, sum(one.sign == "=" for one in relations))


def _normal_prior(fit: "Fit", at: Array, centre: Floats) -> tuple[Floats, Floats]:
    """Each coefficient's prior if it is normal, or else a normal that covers it and the data."""
    pairs = []
    for prior, mean in zip(decode(fit.problem.constants["theta_prior"][at]), centre, strict=True):
        location, scale = (prior.named_arguments[key] for key in ("location", "scale"))
        pairs.append(
            (location, scale if prior.name == "normal" else 2 * math.hypot(scale, mean - location))
        )
    return np.array(pairs)[:, 0], np.array(pairs)[:, 1]


def _fence(linear: _Linear, precision: Floats, pull: Floats) -> _Fence | None:
    """A normal factor that moves a normal posterior to where the inequalities hold."""
    equal, planes = np.split(linear.slopes, [linear.fixed])
    levels, offsets = np.split(linear.offsets, [linear.fixed])
    if not len(planes):
        return _Fence(0 * precision, 0 * pull, offsets)
    # In these coordinates the posterior given the equalities is standard normal.
    root = np.linalg.inv(np.linalg.cholesky(precision)).T
    mean = root @ root.T @ pull
    mean -= root @ np.linalg.lstsq(equal @ root, equal @ mean + levels)[0]
    axes = root @ np.linalg.qr((equal @ root).T, mode="complete")[0][:, linear.fixed :]
    polytope = Polytope(planes @ axes, planes @ mean + offsets)
    if (start := polytope.inside(0.01)) is None:
        return None
    mode = polytope.barrier_mode(lambda z: (-np.vecdot(z, z) / 2, -z), start, np.eye(len(start)))
    slack = polytope.slack(mode.point)
    stiffness = _SLACK / slack**2
    pulls = 1 / slack + stiffness * (slack - offsets)
    return _Fence(planes.T * stiffness @ planes, planes.T @ pulls, slack)


def _normal(scale: Floats, location: Floats, precision: Floats, pull: Floats) -> Proposal:
    """Independent normals times a normal factor, with its principal axes as the factor."""
    gains, axes = np.linalg.eigh(scale[:, None] * precision * scale)
    factor = scale[:, None] * axes / np.sqrt(1 + np.maximum(gains, 0))
    return Proposal(location + factor @ ((pull - precision @ location) @ factor), factor)


def _refit(fit: "Fit", at: Array, normal: Proposal, axes: Floats) -> "Fit":
    """The fit with theta[at] turned to the normal's axes, and given its independent priors."""
    problem, sds = fit.problem, np.linalg.norm(normal.factor, axis=0)
    basis, priors = problem.constants["basis"].copy(), problem.constants["theta_prior"].copy()
    basis[:, at] = basis[:, at] @ axes
    means = np.linalg.solve(axes, normal.centre)
    priors[at] = encode(Prior("normal", pair) for pair in zip(means, sds, strict=True))
    usual = np.array(problem.usual.get("theta", np.full(len(priors), np.nan)))
    usual[at] = means
    changed = replace(
        problem,
        constants=problem.constants | {"basis": basis, "theta_prior": priors},
        usual=problem.usual | {"theta": usual},
        cautions=[],
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", BayesZooWarning)  # Its evidence carries any doubts.
        # With the same seed, the errors of the two evidences would not be independent.
        return fit_problem(changed, replace(fit.settings, seed=fit.seed ^ _OTHER_STREAM))


def _reweighted(fit: "Fit", log_weights: Floats) -> Evidence:
    """The evidence times the mean weight."""
    if not np.isfinite(log_mean := log_mean_exp(log_weights)):
        return UNKNOWN
    weights, base = np.exp(log_weights - log_mean), fit.evidence()
    variance = chain_variance(weights.reshape(fit.settings.chains, -1)) if weights.std() else 0
    enough = effective_count(weights) > min(_FEWEST_EFFECTIVE, len(weights) / 4)
    return replace(
        base,
        log_z=base.log_z + log_mean,
        mcse=math.sqrt(base.mcse**2 + variance),
        reliable=base.reliable and enough,
    )
