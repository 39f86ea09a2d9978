"""The marginal likelihood of a fit, by whichever estimator is asked for."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeszoo.engines.protocol import Engine
from bayeszoo.errors import BayesZooError, EvidenceError, listing, require_choice
from bayeszoo.inference.conjugate import closed_form
from bayeszoo.inference.mixed import hierarchy_of, mixed_evidence
from bayeszoo.inference.sampling import Settings, sample
from bayeszoo.numerics.bridge import bridge_sampling
from bayeszoo.numerics.chib import chib
from bayeszoo.numerics.curvature import find_mode
from bayeszoo.numerics.estimate import Estimator, Evidence
from bayeszoo.numerics.importance import importance_sampling
from bayeszoo.numerics.laplace import laplace, laplace_metropolis
from bayeszoo.numerics.warping import across_modes
from bayeszoo.problems.problem import Problem

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

_FROM_DRAWS: dict[str, Estimator] = {
    "bridge": bridge_sampling,
    "importance": importance_sampling,
    "laplace_metropolis": laplace_metropolis,
    "chib": chib,
}
METHODS = ("exact", "bridge", "importance", "laplace", "laplace_metropolis", "chib")
_NOTHING = Evidence(0.0, 0.0, "")


def estimate_evidence(
    fit: "Fit", method: str, target_error: float | None, assume_normalised: bool
) -> Evidence:
    require_choice("evidence method", method, ("auto", *METHODS))
    problem = fit.problem
    if problem.improper:
        raise EvidenceError(
            f"The prior on {listing(problem.improper)} is improper, so the marginal likelihood is "
            "undefined. Give it a proper prior, or compare by LOO."
        )
    if method in ("auto", "exact") and (exact := closed_form(problem)):
        return Evidence(exact.log_z, 0.0, "exact")
    if method == "exact":
        raise EvidenceError("This model has no closed form under these priors. Use method='auto'.")
    with problem.model.locating():
        missing = (
            _NOTHING if assume_normalised else missing_constant(problem, fit.seed, target_error)
        )
    found = _estimate(fit, "bridge" if method == "auto" else method, target_error)
    found = replace(
        found,
        log_z=found.log_z + missing.log_z,
        mcse=math.hypot(found.mcse, missing.mcse),
        reliable=found.reliable and missing.reliable,
    )
    return found.noting(*missing.notes).doubting(*_doubts_about_draws(fit))


def side_by_side(fit: "Fit", precision: dict[str, Any]) -> pd.DataFrame:
    """Every estimator that applies. An `approximate` one has a bias that its mcse leaves out."""
    found = [
        fit.evidence(m, **precision) for m in METHODS if m != "exact" or closed_form(fit.problem)
    ]
    rows = [(one.log_z, one.mcse, one.reliable, "laplace" in one.method) for one in found]
    index = pd.Index([one.method for one in found], name="method")
    return pd.DataFrame(rows, index, ["log_z", "mcse", "reliable", "approximate"])


def _estimate(fit: "Fit", method: str, target_error: float | None) -> Evidence:
    chains, seed = fit.posterior.chains, np.random.SeedSequence([fit.settings.seed, 1])
    if method == "bridge" and (hierarchy := hierarchy_of(fit.problem)):
        return mixed_evidence(hierarchy, chains.points, seed, target_error)
    engine = fit.density
    centre = fit.posterior.points.mean(axis=0)
    if method == "laplace":
        found = laplace(find_mode(engine.gradient, centre), engine.log_density, seed=seed)
        several = bool(np.ptp(chains.stats.get("mode", 0)))
        return found.doubting(*["It covers only one of the modes. Use bridge sampling."] * several)
    return across_modes(_FROM_DRAWS[method], chains.stats.get("mode"))(
        chains.points,
        engine.log_density,
        log_densities=chains.stats.get("lp"),
        curvature=chains.curvature,
        seed=seed,
        target_error=target_error,
    )


def _doubts_about_draws(fit: "Fit") -> list[str]:
    return [] if fit.route == "exact" else fit.diagnostics.doubts


def missing_constant(problem: Problem, seed: int, target_error: float | None = None) -> Evidence:
    """What must be added because the program's prior does not integrate to one."""
    model = problem.model
    if model.declaration.get("prior_mass") == "estimate":
        mass = prior_mass(problem.prior(), seed, target_error)
        return replace(mass, log_z=-mass.log_z)
    if model.bundled or (problem.rows and _prior_sums_to_one(problem, seed)):
        return _NOTHING
    from bayeszoo.audit.normalisation import normalise

    found = normalise(model.source, problem.data(), problem.request.engine, seed)
    return Evidence(found.log_offset, found.mcse, "", notes=tuple(map(model.locate, found.notes)))


def prior_mass(prior: Engine, seed: int, target_error: float | None = None) -> Evidence:
    """The integral of a prior, by bridge sampling. Its log is zero if the prior is normalised."""
    chains = sample(prior, Settings(seed))
    return bridge_sampling(chains.points, prior.log_density, seed=seed, target_error=target_error)


def _prior_sums_to_one(problem: Problem, seed: int) -> bool:
    prior = problem.without_data().prior()
    # A prior with no peak may be improper, and sampling it would take minutes.
    if not find_mode(prior.gradient, np.zeros(prior.dim)).converged:
        return False
    try:
        mass = prior_mass(prior, seed, 0.003)
    except BayesZooError:
        return False
    return mass.reliable and mass.mcse < 0.02 and abs(mass.log_z) < 0.002 + 4 * mass.mcse
