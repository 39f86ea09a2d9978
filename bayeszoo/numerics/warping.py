"""Folding a posterior's modes onto one another: the Warp-U of Wang, Jones and Meng (2022)."""

import numpy as np
from scipy.special import logsumexp, softmax

from bayeszoo.numerics.estimate import Estimator, Evidence, Seed
from bayeszoo.numerics.matching import normal_fit
from bayeszoo.numerics.proposal import Proposal
from bayeszoo.numerics.target import evaluate
from bayeszoo.support.arrays import Array, Floats, LogDensity

_FEWEST_DRAWS = 10
_DRAWS_PER_PARAMETER = 10
_DF = 10


def across_modes(estimator: Estimator, modes: Array | None) -> Estimator:
    """Adapt an estimator of the marginal likelihood to draws from several modes.

    Each draw is standardised by its mode. The density of the results has one mode, and the same
    integral as the posterior.

    Parameters
    ----------
    estimator
        Such as `bridge_sampling`.
    modes
        Each draw's mode, shaped (chains, draws), or None if there is only one.

    Returns
    -------
    Estimator
        One with the same arguments.
    """
    if modes is None:
        return estimator

    def estimate(
        draws: Floats,
        log_density: LogDensity,
        *,
        log_densities: Floats | None = None,
        curvature: Floats | None = None,
        seed: Seed = None,
        target_error: float | None = None,
    ) -> Evidence:
        # The estimators judge a proposal by the second half of each chain, so fit to the first.
        half = draws.shape[1] // 2
        groups = [draws[:, :half][modes[:, :half] == mode] for mode in np.unique(modes)]
        groups = [group for group in groups if len(np.unique(group, axis=0)) >= _FEWEST_DRAWS]
        if len(groups) < 2:
            return estimator(draws, log_density, seed=seed, target_error=target_error)
        parts, log_shares = [_component(one) for one in groups], np.log(list(map(len, groups)))

        def log_terms(points: Floats) -> Floats:
            return np.stack([part.log_density(points) for part in parts], axis=-1) + log_shares

        def folded(standard: Floats) -> Floats:
            terms = []
            for at, part in enumerate(parts):
                near = log_terms(points := part.place(standard))
                share = near[:, at] - logsumexp(near, axis=1)
                terms.append(evaluate(log_density, points) + share + part.log_volume)
            return np.asarray(np.logaddexp.reduce(terms))

        rng = np.random.default_rng(seed)
        running = softmax(log_terms(draws), axis=-1).cumsum(axis=-1)[..., :-1]
        chosen = (running < rng.random((*modes.shape, 1))).sum(axis=-1)
        standard = np.empty_like(draws)
        for at, part in enumerate(parts):
            standard[chosen == at] = part.standardise(draws[chosen == at])
        # Putting each mode's draws together shows their autocorrelation, within each half.
        order = np.argsort(chosen + len(parts) * (np.arange(draws.shape[1]) >= half), kind="stable")
        standard = np.take_along_axis(standard, order[..., None], axis=1)
        return estimator(standard, folded, seed=rng, target_error=target_error)

    return estimate


def _component(points: Floats) -> Proposal:
    if len(np.unique(points, axis=0)) < _DRAWS_PER_PARAMETER * points.shape[1]:
        return Proposal(points.mean(axis=0), points.std(axis=0, ddof=1), _DF)
    normal = normal_fit(points)
    return Proposal(normal.centre, normal.factor, _DF)
