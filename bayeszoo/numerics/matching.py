"""Fitting a proposal to the first half of each chain.

The noise in a sample covariance, not the posterior's shape, is usually the main source of error in
an evidence estimate. Each route here is a way to have less of it.
"""

import math
from dataclasses import replace

import numpy as np

from bayeszoo.errors import EvidenceError
from bayeszoo.numerics.proposal import Proposal
from bayeszoo.numerics.target import Posterior
from bayeszoo.support.arrays import Floats

_LARGEST_QUADRATIC = 24
_LARGEST_DENSE = 2000
_DRAWS_PER_COEFFICIENT = 5
# By chance alone, sample moments gain about half a unit of log likelihood for each coefficient.
_LARGEST_CHANCE_GAIN = 2.5
_SINGULAR = 1e-14
_DEGREES_OF_FREEDOM = (1, 2, 3, 5, 8, 15, 30, 60, 150, 400, 1500)
_CONVINCING_GAIN = 3
_HEAVY_TAILED_DF = 5


def matched_proposal(posterior: Posterior, curvature: Floats | None = None) -> Proposal:
    """A normal or Student-t near the posterior. `curvature` is a guess at its factor."""
    half = posterior.draws[:, : posterior.draws.shape[1] // 2]
    size = half.shape[2]
    points = half.reshape(-1, size)
    diagonal = Proposal(points.mean(axis=0), points.std(axis=0))
    guesses = [diagonal]
    if curvature is not None:
        if np.shape(curvature) not in ((size,), (size, size)):
            raise EvidenceError(
                f"curvature must be shaped {(size, size)}, not {np.shape(curvature)}."
            )
        guesses.append(Proposal(diagonal.centre, np.asarray(curvature, float)))
        # A guess that the draws cannot fault saves evaluating the density at them.
        if posterior.known is None and size <= _LARGEST_QUADRATIC:
            gain = np.sum(normal_fit(points).log_density(points) - guesses[1].log_density(points))
            if gain < size * (size + 1) / 2 + _CONVINCING_GAIN:
                return _with_tails(guesses[1], points)
    if size <= _LARGEST_QUADRATIC and (regressed := _regressed(posterior, points)):
        return _with_tails(regressed, points)
    if size**2 <= len(points) / 10:
        return _robust(_with_tails(normal_fit(points), points), points)
    training, held = (
        part.reshape(-1, size) for part in np.split(half, [half.shape[1] * 3 // 4], 1)
    )
    # Held-out draws judge a centre that has not seen them.
    guesses = [replace(guess, centre=training.mean(axis=0)) for guess in guesses]
    if size <= _LARGEST_DENSE:
        guesses = [_shrunk(guess, training, held) for guess in guesses]
    best = max(guesses, key=lambda guess: float(guess.log_density(held).sum()))
    return replace(_with_tails(best, held), centre=diagonal.centre)


def normal_fit(points: Floats) -> Proposal:
    """The normal with the mean and covariance of points (n, d)."""
    diagonal = Proposal(points.mean(axis=0), points.std(axis=0, ddof=1))
    variances, axes = _principal_axes(diagonal.standardise(points))
    if variances[0] < _SINGULAR * variances[-1]:
        raise EvidenceError(
            "The draws do not vary in every direction. Take more draws than there are "
            "parameters, and leave out any that the others determine, such as a simplex's last."
        )
    return _stretched(diagonal, axes * np.sqrt(variances))


def _principal_axes(centred: Floats) -> tuple[Floats, Floats]:
    return np.linalg.eigh(centred.T @ centred / (len(centred) - 1))


def _stretched(base: Proposal, factor: Floats) -> Proposal:
    product = base.factor[:, None] * factor if base.factor.ndim == 1 else base.factor @ factor
    return replace(base, factor=product)


def _regressed(posterior: Posterior, points: Floats) -> Proposal | None:
    """The normal whose log density is the least-squares fit to the posterior's, if it fits well."""
    _, length, size = posterior.draws.shape
    rows, columns = np.triu_indices(size)
    coefficients, available = 1 + size + len(rows), len(points)
    if available < _DRAWS_PER_COEFFICIENT * coefficients:
        return None
    moments = normal_fit(points)
    wanted = max(500, 15 * coefficients) if posterior.known is None else 2000
    part = slice(0, length // 2, max(1, available // wanted))
    standard = moments.standardise(posterior.draws[:, part]).reshape(-1, size).T.copy()
    values = posterior.values(part).ravel()
    values = values - values.mean()
    design = np.vstack([np.ones_like(values), standard, standard[rows] * standard[columns]])
    try:
        solution = np.linalg.solve(design @ design.T, design @ values)
        upper = np.zeros((size, size))
        upper[rows, columns] = solution[1 + size :]
        factor = np.linalg.inv(np.linalg.cholesky(-upper - upper.T)).T
    except np.linalg.LinAlgError:
        return None
    regressed = _stretched(moments, factor)
    gain = np.sum(moments.log_density(points) - regressed.log_density(points))
    return regressed if gain < _LARGEST_CHANCE_GAIN * coefficients else None


def _robust(proposal: Proposal, points: Floats) -> Proposal:
    """Under heavy tails a few draws decide the moments, so refit by EM with those weighted down."""
    if proposal.df > _HEAVY_TAILED_DF:
        return proposal
    for _ in range(8):
        standard = proposal.standardise(points)
        weights = 1 / (proposal.df + np.vecdot(standard, standard))
        shape = np.atleast_2d(np.cov(standard.T, aweights=weights, bias=True))
        centre = weights @ points / weights.sum()
        proposal = _stretched(replace(proposal, centre=centre), np.linalg.cholesky(shape))
    return _with_tails(replace(proposal, df=math.inf), points)


def _shrunk(base: Proposal, training: Floats, held: Floats) -> Proposal:
    """Principal axes from the training draws, with variances from the held-out ones (Lam 2016).

    Forcing the variances into the training order pools those that differ only by noise.
    """
    from scipy.optimize import isotonic_regression

    _, axes = _principal_axes(base.standardise(training))
    variances = isotonic_regression(np.mean((base.standardise(held) @ axes) ** 2, axis=0)).x
    return _stretched(base, axes * np.sqrt(np.maximum(variances, _SINGULAR)))


def _with_tails(normal: Proposal, points: Floats) -> Proposal:
    """The Student-t of the same shape that best fits `points`, if clearly better than `normal`."""
    standard = normal.standardise(points)
    size, squared = standard.shape[1], np.vecdot(standard, standard)
    degrees = np.array(_DEGREES_OF_FREEDOM, float)[:, None]
    variance = np.full_like(degrees, np.median(squared) / size)
    for _ in range(6):
        # The accelerated EM step of Kent, Tyler and Vardi (1994).
        weights = 1 / (degrees * variance + squared)
        variance = (weights @ squared / weights.sum(axis=1) / size)[:, None]
    unit = Proposal(np.zeros(size), np.ones(size))
    options = [
        Proposal(unit.centre, unit.factor * math.sqrt(v), df)
        for v, df in zip(variance.flat, _DEGREES_OF_FREEDOM, strict=True)
    ]
    scores = [option.log_density(standard).sum() for option in options]
    if max(scores) < unit.log_density(standard).sum() + _CONVINCING_GAIN:
        return normal
    best = options[int(np.argmax(scores))]
    return Proposal(normal.centre, normal.factor * best.factor[0], best.df)
