"""Which plots suit a fit."""

from typing import TYPE_CHECKING

from bayeszoo.fits.checks.replicates import can_replicate
from bayeszoo.fits.studies import is_meta_analysis
from bayeszoo.problems.coding import MatchCoding

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit


def plots(fit: "Fit") -> dict[str, str]:
    problem = fit.problem
    has_data = not problem.bare and bool(problem.rows["weight"].any())  # A prior has none.
    updated = has_data and not problem.improper
    has_predictors = bool(problem.coding.columns) and bool(problem.coding.state)
    of_counts = problem.model.declaration.get("response") == "count"
    of_cells = problem.model.declaration.get("inputs") in ("cells", "two_way")
    candidates = {
        "ranking": ("rankings.league_table", isinstance(problem.coding, MatchCoding)),
        "posterior": ("parameters.posterior", True),
        "forest": ("parameters.forest", True),
        "trace": ("parameters.trace", True),
        "prior_posterior": ("priors.prior_posterior", updated),
        "effect": ("effects.effect", has_predictors and problem.members is None),
        "ppc": ("checks.ppc", can_replicate(fit)),
        "rootogram": ("checks.rootogram", can_replicate(fit) and of_counts and not of_cells),
        "mosaic": ("mosaic.of_fit", has_data and of_cells),
        "pareto_k": ("influence.pareto_k", has_data or "log_lik" in fit.posterior.values),
        "sensitivity": ("sensitivity.of_fit", updated),
    }
    found = {kind: drawer for kind, (drawer, suits) in candidates.items() if suits}
    if is_meta_analysis(problem):  # There, a forest plot is one of the studies.
        return {"forest": "meta_analysis.forest", "coefficients": found.pop("forest")} | found
    return found
