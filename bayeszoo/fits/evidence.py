"""The marginal likelihood of a fit, by whichever estimator is asked for."""

import math
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeszoo.engines.protocol import Engine
from bayeszoo.errors import EvidenceError, listing, require_choice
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


def require_possible(
    problem: Problem, method: str = "auto", assume_normalised: bool = False
) -> None:
    """Refuse, without sampling, an evidence that is plainly undefined."""
    require_choice("evidence method", method, ("auto", *METHODS))
    if problem.improper:
        raise EvidenceError(
            f"The prior on {listing(problem.improper)} is improper, so the marginal likelihood is "
            "undefined. Give it a proper prior, or compare by LOO."
        )
    if method == "exact" and not closed_form(problem):
        raise EvidenceError("This model has no closed form under these priors. Use method='auto'.")
    if not (problem.model.bundled or assume_normalised):
        from bayeszoo.audit.bare import outcome_named
        from bayeszoo.audit.review import missing_priors

        with problem.model.locating():
            source, observed = problem.model.source, outcome_named(problem)
            for fault in missing_priors(source, problem.data(), observed):
                raise fault


def estimate_evidence(
    fit: "Fit", method: str, target_error: float | None, assume_normalised: bool
) -> Evidence:
    problem = fit.problem
    assume_normalised |= problem.request.options.get("assume_normalised", False)
    require_possible(problem, method, assume_normalised)
    if method == "laplace" and target_error is not None:
        raise EvidenceError("The Laplace approximation has a bias that no target_error can reduce.")
    if method in ("auto", "exact") and (exact := closed_form(problem)):
        return Evidence(exact.log_z, 0.0, "exact")
    with problem.model.locating():
        missing = _missing_constant(fit, target_error, assume_normalised)
    found = _estimate(fit, "bridge" if method == "auto" else method, target_error)
    found = replace(
        found,
        log_z=found.log_z + missing.log_z,
        mcse=math.hypot(found.mcse, missing.mcse),
        reliable=found.reliable and missing.reliable,
    )
    return found.noting(*missing.notes).doubting(*_doubts_about_draws(fit))


def target_integral(fit: "Fit", target_error: float | None = None) -> Evidence:
    """The integral of the program's target as it stands, whatever the mass of its prior."""
    return _estimate(fit, "bridge", target_error).doubting(*_doubts_about_draws(fit))


def side_by_side(fit: "Fit", precision: dict[str, Any]) -> pd.DataFrame:
    """Every estimator that applies. An `approximate` one has a bias that its mcse leaves out."""
    methods = [one for one in METHODS if one != "exact" or closed_form(fit.problem)]
    untargeted: dict[str, Any] = precision | {"target_error": None}
    found = [fit.evidence(m, **(untargeted if m == "laplace" else precision)) for m in methods]
    rows = [(one.log_z, one.mcse, one.reliable, "laplace" in one.method) for one in found]
    index = pd.Index([one.method for one in found], name="method")
    return pd.DataFrame(rows, index, ["log_z", "mcse", "reliable", "approximate"])


def _estimate(fit: "Fit", method: str, target_error: float | None) -> Evidence:
    chains, seed = fit.posterior.chains, np.random.SeedSequence([fit.settings.seed, 1])
    several = bool(np.ptp(chains.stats.get("mode", 0)))
    if method == "bridge" and not several and (hierarchy := hierarchy_of(fit.problem)):
        return mixed_evidence(hierarchy, chains.points, seed, target_error)
    engine = fit.density
    centre = fit.posterior.points.mean(axis=0)
    if method == "laplace":
        found = laplace(find_mode(engine.gradient, centre), engine.log_density, seed=seed)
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


def _missing_constant(fit: "Fit", target_error: float | None, assume_normalised: bool) -> Evidence:
    """What must be added because the program's prior does not integrate to one."""
    model = fit.problem.model
    if model.bundled:
        if model.declaration.get("prior_mass") != "estimate":
            return _NOTHING
        mass = prior_mass(fit.problem.prior(), fit.seed, target_error)
        return replace(mass, log_z=-mass.log_z)
    found = fit.audit
    if found.refusal and not assume_normalised:
        raise copy(found.refusal)
    missing = Evidence(found.log_offset, found.mcse, "").noting(*map(model.locate, found.notes))
    if assume_normalised and (found.refusal or found.doubts):
        return missing.noting("The program is taken to be normalised, on your word.")
    return missing.doubting(*map(model.locate, found.doubts))


def prior_mass(prior: Engine, seed: int, target_error: float | None = None) -> Evidence:
    """The integral of a prior, by bridge sampling. Its log is zero if the prior is normalised."""
    chains = sample(prior, Settings(seed))
    return bridge_sampling(chains.points, prior.log_density, seed=seed, target_error=target_error)
