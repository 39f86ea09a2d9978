"""A regression's priors, scaled to its data: coefficients, groups, cutpoints and the rest."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from bayeszoo.errors import DataError, PriorError
from bayeszoo.formulas.design import Design
from bayeszoo.priors.book import PriorBook, encode
from bayeszoo.priors.distributions import Prior
from bayeszoo.problems.catalog import Model
from bayeszoo.problems.problem import Output
from bayeszoo.problems.regression.coefficients import (
    Coefficients,
    Defaults,
    by_category,
    choose_priors,
    stated_priors,
)
from bayeszoo.problems.regression.groups import Grouping, group_priors
from bayeszoo.problems.responses import Response
from bayeszoo.support.arrays import Floats


@dataclass(frozen=True)
class Coded:
    """The distinct rows of a regression, as numbers."""

    kind: str  # of the outcome, as the declaration names it
    response: Response
    design: Design
    groups: list[Grouping]
    offsets: Floats
    weight: Floats


@dataclass(frozen=True)
class RegressionPriors:
    coefficients: Coefficients
    constants: dict[str, Any]  # their Stan data
    outputs: list[Output]  # every parameter but those of the groups
    slope_scale: float
    outcome_sd: float  # one, unless the outcome is a measurement


def regression_priors(model: Model, coded: Coded, book: PriorBook) -> RegressionPriors:
    people = _individuals(coded)
    location, sd = _location_and_sd(coded)
    defaults, design = _defaults(model, coded, location, sd), coded.design
    if coded.kind == "category":
        coefficients = by_category(design, people, coded.response.categories[1:], defaults, book)
    else:
        coefficients = choose_priors(design, people, stated_priors(design, book), defaults, book)
    constants = group_priors(coded.groups, people, defaults.slope_scale, book) | {
        "basis": coefficients.basis,
        "theta_prior": encode(coefficients.priors),
        "tied": coefficients.default * (1.0 if defaults.unit else 0.0),
    }
    outputs = _coefficient_outputs(coded, coefficients.design.names)
    for name, entry in model.declaration.get("priors", {}).items():
        prior = book.declared(name, entry, sd=sd, half_variance=sd**2 / 2)
        constants[f"{name}_prior"] = encode(prior)
        outputs.append(Output(name, [name]))
    if coded.kind == "ordered":
        cuts = [f"{low}|{high}" for low, high in pairwise(coded.response.categories)]
        constants |= _cutpoint_priors(len(cuts), coefficients.mean, book)
        outputs.append(Output("cutpoints", [f"cutpoints[{cut}]" for cut in cuts], {"cut": cuts}))
    return RegressionPriors(coefficients, constants, outputs, defaults.slope_scale, sd)


def usual_values(model: Model, priors: RegressionPriors, varying: Floats) -> dict[str, Any]:
    """The default priors' centres and the outcome's scale, unless zero is as good a start."""
    sd = priors.outcome_sd
    centres = np.where(priors.coefficients.default, priors.constants["theta_prior"][:, 1], np.nan)
    if not np.nan_to_num(centres).any() and sd == 1 and not varying.size:
        return {}
    others = dict.fromkeys(model.declaration.get("priors", {}), sd)
    return others | {"theta": centres, "spread": sd / 2 / np.abs(varying).mean(axis=0)}


def _individuals(coded: Coded) -> Floats:
    """How much each row counts in the g-prior, so that grouping the data does not change it."""
    if coded.kind == "count":
        return np.asarray(coded.weight * np.exp(coded.offsets - coded.offsets.max()))
    people = coded.weight * coded.response.rows.get("trials", 1)
    if not people.any():
        raise DataError("Every row has zero trials, so there is nothing to fit.")
    return people


def _location_and_sd(coded: Coded) -> tuple[float, float]:
    """The centre of the default intercept, and the unit of the default priors."""
    weight, offsets = coded.weight, coded.offsets
    if coded.kind == "real":
        y = coded.response.values - offsets
        location = float(np.average(y, weights=weight))
        sd = math.sqrt(np.average((y - location) ** 2, weights=weight))
        if sd <= 1e-14 * abs(location):
            raise DataError("The outcome never varies, so there is nothing to model.")
        return location, sd
    if coded.kind == "count":
        exposure = np.average(np.exp(offsets - offsets.max()), weights=weight)
        # Subtracting from zero, where negating would print a centre of -0.
        return 0.0 - float(offsets.max() + np.log(exposure)), 1.0
    return 0.0, 1.0


def _defaults(model: Model, coded: Coded, location: float, sd: float) -> Defaults:
    settings = model.declaration.get("coefficients", {})
    # With groups, sigma is only the spread within them, and says nothing of the coefficients.
    unit = "" if coded.groups else settings.get("tied_to", "")
    size = 1.0 if unit else sd
    intercept = Prior("normal", (location, settings.get("intercept_scale", 2.5) * size))
    slope_scale = math.sqrt(settings.get("unit_variance", 1)) * size
    return Defaults(None if coded.kind == "ordered" else intercept, slope_scale, unit)


def _cutpoint_priors(count: int, mean: Floats, book: PriorBook) -> dict[str, Floats]:
    """The default prior holds at the mean of the predictors, and a stated one at zero."""
    stated = book.stated("cutpoints")
    if stated is None:
        book.described["cutpoints"] = (
            "Dirichlet(1) category probabilities at the mean of the predictors (default)"
        )
        return {"cutpoints_prior": encode([Prior("logistic", (0.0, 1.0))] * count), "anchor": mean}
    if math.isfinite(stated.lower) or math.isfinite(stated.upper):
        raise PriorError("The prior on the cutpoints must cover every real number.")
    return {"cutpoints_prior": encode([stated] * count), "anchor": np.zeros_like(mean)}


def _coefficient_outputs(coded: Coded, names: list[str]) -> list[Output]:
    if coded.kind != "category":
        return [Output("beta", names, {"term": names})] if names else []
    others = coded.response.categories[1:]
    labels = [f"{category}: {name}" for category in others for name in names]
    return [Output("beta", labels, {"category": others, "term": names})]
