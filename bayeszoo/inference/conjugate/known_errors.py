"""A regression of estimates with known standard errors, under normal priors.

Given tau the posterior is normal, so only tau is left to integrate, on a grid of its log.
"""

import math
from dataclasses import dataclass

import numpy as np

from bayeszoo.engines.protocol import Variables
from bayeszoo.errors import BayesZooError
from bayeszoo.inference.conjugate.closed_form import ClosedForm
from bayeszoo.inference.conjugate.semiconjugate import ScaleGrid, normal_mixtures
from bayeszoo.priors.book import decode
from bayeszoo.problems.problem import Problem
from bayeszoo.support.arrays import Floats

# Rows times coefficients squared. Past this, the samplers cost less than a solution for each draw.
_MOST_WORK = 5_000_000
_MOST_COEFFICIENTS = 30
_WIDEST_ERRORS = 1e4  # the largest standard error over the least, before digits are lost
_CHUNK_VALUES = 100_000


@dataclass(frozen=True)
class _Squares:
    """The sums of squares of (u, 1) at any tau, where theta = centre + factor @ u."""

    centre: Floats
    factor: Floats
    products: Floats  # each row's, flattened
    prior: Floats
    variance: Floats
    weight: Floats
    log_constant: float

    def given(self, tau: Floats) -> tuple[Floats, Floats, Floats]:
        """At each tau: the log likelihood, and u's mean and a root of its covariance."""
        parts = np.array_split(tau, 1 + len(tau) * len(self.weight) // _CHUNK_VALUES)
        totals = (part[:, None] ** 2 + self.variance for part in parts)
        sums, logs = zip(
            *((1 / x @ self.products, np.log(x) @ self.weight) for x in totals), strict=True
        )
        squares = np.concatenate(sums).reshape(len(tau), *self.prior.shape) + self.prior
        root = _inverse_root(squares[:, :-1, :-1])
        seen = np.einsum("nij,ni->nj", root, squares[:, :-1, -1])
        misfit = squares[:, -1, -1] - np.vecdot(seen, seen) + np.concatenate(logs)
        log_volume = np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)
        mean = np.einsum("nij,nj->ni", root, seen)
        return self.log_constant + log_volume - misfit / 2, mean, root


def solve(problem: Problem) -> ClosedForm | None:
    """None with group terms, with priors that are bounded or not normal, or for a large problem."""
    constants, se = problem.constants, problem.rows["se"]
    priors, scales = decode(constants["theta_prior"]), decode(constants.get("tau_prior", []))
    normal = all(one.name == "normal" and not one.truncated for one in priors)
    plain = all(
        one.proper and one.family.log_density and one.lower <= 0 and one.upper == math.inf
        for one in scales
    )
    small = len(priors) <= _MOST_COEFFICIENTS and len(se) * (len(priors) + 9) ** 2 <= _MOST_WORK
    if constants["G"] or not (priors and normal and plain and (small or not scales)):
        return None
    if se.max() > _WIDEST_ERRORS * se.min():
        return None
    squares, basis = _squares(problem), constants["basis"]
    try:
        grid = scales and ScaleGrid.of(
            lambda at: squares.given(np.exp(at))[0] + scales[0].log_density_of_log(at),
            math.log(np.median(se)),
        )
    except BayesZooError:  # The prior spreads tau over more orders of magnitude than the grid.
        return None

    def draw(count: int, rng: np.random.Generator) -> Variables:
        tau = grid.quantiles(rng.random(count)) if grid else np.zeros(1)
        _, mean, root = squares.given(tau)
        u = mean + np.einsum("...ij,...j->...i", root, rng.standard_normal((count, len(priors))))
        theta = squares.centre + u @ squares.factor.T
        tau = tau[:, None] if grid else np.empty((count, 0))
        return {"tau": tau, "theta": theta, "beta": theta @ basis.T}

    if grid and problem.rows["weight"].sum() < 4:  # The grid would hide infinite moments.
        return ClosedForm(grid.log_z, draw)
    taus, mass = grid.coarse() if grid else (np.zeros(1), np.ones(1))
    (log_z, mean, root), loadings = squares.given(taus), basis @ squares.factor
    means = (basis @ squares.centre)[:, None] + loadings @ mean.T
    mixtures = normal_mixtures(mass, means, ((loadings @ root) ** 2).sum(axis=2).T)
    marginals = dict(zip(problem.outputs[0].labels, mixtures, strict=True))
    if not grid:
        return ClosedForm(float(log_z[0]), draw, marginals)
    return ClosedForm(grid.log_z, draw, marginals | {"tau": grid.marginal()})


def _squares(problem: Problem) -> _Squares:
    """The coordinates make the posterior standard normal if tau is zero, which keeps the digits."""
    rows, (location, scale) = problem.rows, problem.constants["theta_prior"][:, 1:3].T
    design, y = rows["X"] @ problem.constants["basis"], rows["y"] - rows["offsets"]
    # Each normal prior acts as one more observation.
    pseudo = np.column_stack([np.eye(len(scale)), location]) / scale[:, None]
    observed = np.sqrt(rows["weight"])[:, None] * np.column_stack([design, y])
    stacked = np.vstack([observed / rows["se"][:, None], pseudo])
    triangle = np.asarray(np.linalg.qr(stacked, mode="r"))
    factor = np.linalg.inv(triangle[:-1, :-1])
    centre = factor @ triangle[:-1, -1]
    change = np.block([[factor, -centre[:, None]], [0 * centre, 1]])
    observed, pseudo = observed @ change, pseudo @ change
    log_volume = np.log(np.abs(np.diag(factor)) / scale).sum()
    return _Squares(
        centre,
        factor,
        np.einsum("ni,nj->nij", observed, observed).reshape(len(y), -1),
        pseudo.T @ pseudo,
        rows["se"] ** 2,
        rows["weight"],
        float(log_volume - rows["weight"].sum() / 2 * math.log(2 * math.pi)),
    )


def _inverse_root(precision: Floats) -> Floats:
    """Upper triangles R with R R' the inverse of each. A loop over columns beats one over draws."""
    work = np.moveaxis(precision, 0, -1).copy()
    root = np.zeros_like(work)
    root[np.diag_indices(len(work))] = 1
    for at in range(len(work)):
        pivot = np.sqrt(work[at, at])
        root[: at + 1, at] /= pivot
        row = work[at, at + 1 :] / pivot
        root[: at + 1, at + 1 :] -= root[: at + 1, at, None] * row
        work[at + 1 :, at + 1 :] -= row[:, None] * row
    return np.moveaxis(root, -1, 0)
