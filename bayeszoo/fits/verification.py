"""A fit of a user's own program: its audit, and what the user says of it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayeszoo.problems.problem import Observations

if TYPE_CHECKING:
    from bayeszoo.audit.normalisation import Normalisation
    from bayeszoo.fits.fit import Fit


def audit(fit: "Fit") -> "Normalisation":
    from bayeszoo.audit.bare import outcome_named
    from bayeszoo.audit.normalisation import normalise

    problem = fit.problem
    data, points, observed = problem.data(), fit.posterior.points, outcome_named(problem)
    return normalise(problem.model.source, data, fit.density, points, fit.seed, observed)


def vouched(
    fit: "Fit", observed: str | Sequence[str] | None = None, assume_normalised: bool = False
) -> "Fit":
    """The fit as if it had been made with these options, where they apply to it."""
    from bayeszoo.fits.fit import Fit

    problem = fit.problem
    claims: dict[str, object] = {"observed": observed} if observed and problem.bare else {}
    if assume_normalised and not problem.model.bundled:
        claims["assume_normalised"] = True
    if not claims:
        return fit
    request = replace(problem.request, options={**problem.request.options, **claims})
    other = Fit(replace(problem, request=request), fit.settings, fit.posterior)
    other.given = fit.given
    return other


def observations_of(fit: "Fit") -> Observations | None:
    """What a fit's likelihood is the probability of, if that is known."""
    if not fit.problem.bare:
        return fit.problem.observations
    parts = [one for one in fit.audit.described if len(one.values)]
    if not parts:
        return None
    values = np.concatenate([one.values for one in parts])
    frequency, each = np.concatenate([one.frequency for one in parts]), np.arange(len(values))
    unit = "row, with point masses," if any(one.has_atoms for one in parts) else "row"
    names, continuous = ", ".join(one.name for one in parts), any(one.continuous for one in parts)
    whole = np.ceil(frequency).astype(int)
    return Observations(names, unit, continuous, values, each, whole, each, len(each))
