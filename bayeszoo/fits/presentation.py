"""Which plots suit a fit, and what its report adds to the printed form."""

from typing import TYPE_CHECKING, Any

from bayeszoo.display import Section
from bayeszoo.errors import BayesZooError
from bayeszoo.fits.checks.replicates import can_replicate
from bayeszoo.fits.narration import ratio_sections
from bayeszoo.fits.odds_ratios import is_table, ratio_name
from bayeszoo.fits.studies import is_meta_analysis
from bayeszoo.problems.coding import MatchCoding, RegressionCoding

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit


def plots(fit: "Fit") -> dict[str, str]:
    problem = fit.problem
    has_data = bool(problem.rows and problem.rows["weight"].any())  # Draws of a prior have none.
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


def report_plots(fit: "Fit") -> dict[str, dict[str, Any]]:
    estimates = "forest" if isinstance(fit.problem.coding, RegressionCoding) else "posterior"
    wanted = ["ranking", estimates, "effect", "ppc", *([] if fit.route == "exact" else ["trace"])]
    options = {"forest": {"ratios": bool(ratio_name(fit.problem))}}
    return {kind: options.get(kind, {}) for kind in wanted if kind in fit.plots()}


def report_sections(fit: "Fit") -> list[Section]:
    sections = fit.sections()
    after = [section.heading for section in sections].index("Posterior") + 1
    if not is_table(fit.problem):  # A table's odds ratios are in its printed form already.
        sections[after:after] = ratio_sections(fit)
    if not fit.problem.constants.get("prior_only") or not fit.problem.rows:
        sections.append(_scores(fit))
    return sections


def _scores(fit: "Fit") -> Section:
    text = []
    for name, score in ("Evidence", fit.evidence), ("LOO", fit.loo):
        try:
            text += f"{name}: {score()!r}".splitlines()
        except BayesZooError as error:
            text.append(f"{name} is not available. {error}")
    return Section("Evidence and predictive accuracy", text=text)
