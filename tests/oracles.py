"""Independent truth: densities from SciPy, and integrals by quadrature."""

import numpy as np
from scipy import special, stats

from bayeszoo.fits.fitting import prepare


def at_random_points(model, data, formula, engine="embedded", spread=0.3, **options):
    """The program's log density less its Jacobian, with the reported values at the same points.

    The Jacobian is found numerically, from the map to the values that `free` lists.
    """
    free = options.pop("free")
    problem = prepare(model, data, formula, engine=engine, **options)
    density = problem.bind()
    centre = problem.start_for(density)
    points = centre + spread * np.random.default_rng(0).normal(size=(3, density.dim))
    for point, value in zip(points, density.log_density(points), strict=True):
        steps = 1e-5 * np.eye(density.dim)
        found = density.generate(np.vstack([point, point + steps, point - steps]))
        flat = np.hstack([found[name].reshape(1 + 2 * density.dim, -1) for name in free])
        above, below = np.split(flat[1:], 2)
        jacobian = np.linalg.slogdet((above - below) / 2e-5)[1]
        yield value - jacobian, {name: found[name][0] for name in free}


def g_prior(beta, design, people, variance, intercept):
    """N(0, variance / Cov(X)) on the slopes, and `intercept` on the predictor at the mean of X."""
    slopes = design[:, 1:]
    covariance = np.atleast_2d(np.cov(slopes.T, aweights=people, ddof=0))
    level = beta[0] + np.average(slopes, axis=0, weights=people) @ beta[1:]
    normal = stats.multivariate_normal(cov=variance * np.linalg.inv(covariance))
    return intercept.logpdf(level) + normal.logpdf(beta[1:])


def ordinal_log_lik(eta, y, cutpoints):
    edges = np.concatenate([[-np.inf], cutpoints, [np.inf]])
    return np.log(special.expit(edges[y + 1] - eta) - special.expit(edges[y] - eta))


def grid_integral(log_density, centre, half_widths, nodes=201):
    """log of the integral, and the means, by the trapezoid rule over a box."""
    axes = [np.linspace(c - w, c + w, nodes) for c, w in zip(centre, half_widths, strict=True)]
    mesh = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    values = log_density(mesh)
    cell = sum(np.log(axis[1] - axis[0]) for axis in axes)
    return special.logsumexp(values) + cell, special.softmax(values) @ mesh, mesh, values
