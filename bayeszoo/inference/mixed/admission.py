"""Which problems the mixed routes can take, and whether their posteriors are proper."""

import numpy as np

from bayeszoo.errors import BayesZooError
from bayeszoo.inference.mixed.elimination import Conditional
from bayeszoo.inference.mixed.group_terms import blocks_of
from bayeszoo.inference.mixed.hierarchy import Hierarchy
from bayeszoo.inference.mixed.laplace_fit import fit_laplace
from bayeszoo.problems.coding import RegressionCoding
from bayeszoo.problems.problem import Problem

_TRIALS, _FEW_ROWS = 4, 50
_admitted: set[str] = set()
# Steps in a log sd, out to where its density is a power; and the least fall between the two.
_TAILS, _LEAST_FALL = np.array([[6.0, 10.0], [-10.0, -14.0]]), 0.2


@np.errstate(all="ignore")
def hierarchy_of(problem: Problem) -> Hierarchy | None:
    """A regression with group terms taken apart, if the parts add up to its program's density.

    That is measured at a few random points: for a program of the zoo, once and on a few rows.
    """
    constants, source = problem.constants, problem.model.source
    grouped = isinstance(problem.coding, RegressionCoding) and constants["G"]
    if not grouped or constants.get("prior_only"):
        return None
    try:
        model = Hierarchy(problem)
        if not problem.model.bundled:
            return model if reproduces_density(model) else None
        if not model.normal and source not in _admitted:
            if not reproduces_density(Hierarchy(problem.take(slice(_FEW_ROWS)))):
                return None
            _admitted.add(source)
        return model
    except (BayesZooError, LookupError, ValueError):  # It is not built as the zoo's programs are.
        return None


def reproduces_density(model: Hierarchy) -> bool:
    """Whether the prior, the rows and the effects sum to the program's own log density."""
    engine, rng = model.whole, np.random.default_rng(0)
    points = model.problem.start_for(engine) + rng.normal(0, 0.3, (_TRIALS, engine.dim))
    covariances, latent = model.covariances(model.scales_at(points)), model.latent_at(points)
    found = model.log_joint(covariances, latent, model.log_lik(latent))
    found -= covariances.log_volume + model.effects / 2 * np.log(2 * np.pi)
    expected = engine.log_density(points)
    return bool(np.isfinite(expected).all() and np.allclose(found, expected, rtol=1e-10, atol=1e-7))


@np.errstate(all="ignore")
def scales_are_pinned(model: Hierarchy) -> bool:
    """Whether the posterior of each standard deviation falls away on both sides."""
    start = model.usual_scales[None], np.zeros((1, model.size))
    laplace = fit_laplace(model, blocks_of(model.terms), *start, np.random.default_rng(0))
    if laplace is None:
        return False
    for guide in laplace.guides:
        for at in guide.at[guide.at < model.problem.constants["Q"]]:
            scales = np.repeat(laplace.scales, _TAILS.size, axis=0)
            scales[:, at] += _TAILS.ravel()
            there = Conditional(
                guide.system, model.covariances(scales), guide.system.given(laplace.latent)
            )
            near, far = (
                (there.log_integral + model.log_prior(scales, laplace.latent)).reshape(2, 2).T
            )
            if (far > near - _LEAST_FALL).any():
                return False
    return True
