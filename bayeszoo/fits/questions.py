"""What the prior alone implies."""

from dataclasses import replace
from typing import TYPE_CHECKING

from bayeszoo.errors import ModelError, PriorError, listing
from bayeszoo.inference.draws import draw_posterior

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit


def prior_fit(fit: "Fit") -> "Fit":
    """A fit whose draws come from the prior alone."""
    problem = fit.problem
    if problem.bare:
        raise ModelError(
            "Drawing from the prior needs a model with a declaration. For a bare program, add a "
            "data flag that leaves the likelihood out."
        )
    if problem.improper:
        raise PriorError(
            f"The prior on {listing(problem.improper)} is improper, so nothing can be drawn from "
            "it. State a proper one."
        )
    alone = replace(
        problem.without_data(), notes=["These are draws from the prior alone."], cautions=[]
    )
    return type(fit)(alone, fit.settings, draw_posterior(alone, fit.settings))
