"""A regression's priors, scaled to its data: coefficients, groups, cutpoints and the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from bayeszoo.errors import DataError, PriorError
from bayeszoo.formulas.design import INTERCEPT
from bayeszoo.priors.book import PriorBook, encode
from bayeszoo.priors.distributions import Prior, read_prior
from bayeszoo.problems.catalog import Model
from bayeszoo.problems.problem import Output
from bayeszoo.problems.regression.coefficients import Coefficients, Defaults, coefficient_priors
from bayeszoo.problems.regression.groups import GroupPriors
from bayeszoo.problems.regression.predictors import (
    BY_CUTPOINT,
    MAIN,
    Predictor,
    cutpoint_names,
    settings_of,
)
from bayeszoo.problems.regression.stacking import varying_terms
from bayeszoo.problems.responses import Response
from bayeszoo.stan.declarations import declared_type
from bayeszoo.support.arrays import Floats

# A normal tail would hold down the sd of a few dozen groups that differ widely.
_GROUP_SD = "student_t(4, 0, {scale})"
# The prior correlation of one predictor's slopes at two cutpoints.
_ALIKE_AT_CUTPOINTS = 0.75


@dataclass(frozen=True)
class RegressionPriors:
    kept: list[list[str]]  # each predictor's columns, less those that add nothing
    constants: dict[str, Any]  # the priors' Stan data
    outputs: list[Output]  # every parameter but those of the groups
    cautions: list[str]
    usual: dict[str, Any]  # these two are as in Problem
    unscaled: dict[str, list[int]]


@dataclass(frozen=True)
class _Scale:
    """What one predictor's defaults take from the data."""

    people: Floats  # how much each row counts, so that grouping the rows changes nothing
    centre: float  # of the intercept
    unit: float = 1.0


def regression_priors(
    model: Model, response: Response, predictors: list[Predictor], weight: Floats, book: PriorBook
) -> RegressionPriors:
    kind, declared = model.declaration["response"], model.declaration.get("priors", {})
    reserved = {*declared, *(["sd", "cor"] * bool(varying_terms(predictors)))}
    reserved |= {"cutpoints"} if kind == "ordered" else set()
    scales = [_scale(model, response, predictor, weight) for predictor in predictors]
    blocks, groups = [], []
    for predictor, scale in zip(predictors, scales, strict=True):
        defaults = _defaults(model, response, predictor, scale)
        blocks.append(coefficient_priors(predictor, scale.people, defaults, reserved, book))
        default_sd = settings_of(model, predictor.name).get("group_sd", _GROUP_SD)
        groups += [
            group.priors(scale.people, default_sd, defaults.slope_scale, book)
            for group, _ in predictor.varying()
        ]
    kept = [one.only(block.names) for one, block in zip(predictors, blocks, strict=True)]
    constants = _coefficient_data(blocks) | _group_data(kept, groups)
    outputs, sd = _coefficient_outputs(kept, blocks), scales[0].unit
    for name, entry in declared.items():
        prior = book.declared(name, entry, sd=sd, half_variance=sd**2 / 2)
        constants[f"{name}_prior"] = encode(prior)
        outputs.append(Output(name, [name]))
    starts = accumulate((len(block.priors) for block in blocks), initial=0)
    shares = [
        first + at for first, block in zip(starts, blocks, strict=False) for at in block.shares
    ]
    unscaled = {
        "theta_prior": shares + ([] if standard_errors(model) else blocks[0].intercepts),
        "partial_cor_prior": list(range(constants["R"])),
    }
    if kind == "ordered":
        cuts = cutpoint_names(response.categories)
        constants |= _cutpoint_data(model, len(cuts), kept, blocks, -scales[0].centre, book)
        unscaled["cutpoints_prior"] = [] if book.text("cutpoints") else list(range(len(cuts)))
        outputs.append(Output("cutpoints", [f"cutpoints[{cut}]" for cut in cuts], {"cut": cuts}))
    return RegressionPriors(
        [block.names for block in blocks],
        constants,
        outputs,
        [caution for block in blocks for caution in block.cautions],
        _usual_values(constants, blocks, groups, dict.fromkeys(declared, sd)),
        unscaled,
    )


def standard_errors(model: Model) -> str | None:
    """The declared column of standard errors, if the outcome is a set of estimates."""
    name: str | None = settings_of(model, MAIN).get("standard_error")
    return name


def _scale(model: Model, response: Response, predictor: Predictor, weight: Floats) -> _Scale:
    kind = model.declaration["response"]
    offsets, people = predictor.offsets, weight * response.rows.get("trials", 1)
    if not people.any():
        raise DataError("Every row has zero trials, so there is nothing to fit.")
    if predictor.name == MAIN and kind == "real":
        y = response.values - offsets
        if errors := standard_errors(model):
            return _scale_of_estimates(y, response.rows[errors] ** 2, weight)
        mean = float(np.average(y, weights=weight))
        sd = math.sqrt(np.average((y - mean) ** 2, weights=weight))
        if sd <= 1e-14 * abs(mean):
            raise DataError("The outcome never varies, so there is nothing to model.")
        return _Scale(people, mean, sd)
    usual = np.average(offsets, weights=people)
    if predictor.name == MAIN and kind == "count":
        people = weight * np.exp(offsets - offsets.max())
        usual = offsets.max() + np.log(people.sum() / weight.sum())
    # Subtracting from zero, where negating would print a centre of -0.
    return _Scale(people, 0.0 - float(usual))


def _scale_of_estimates(y: Floats, variance: Floats, weight: Floats) -> _Scale:
    """The mean, and a typical study's sd about it, by DerSimonian and Laird's moments.

    Plain averages would let one tiny study with a wild estimate set the scale.
    """
    precision, count, between = weight / variance, weight.sum(), 0.0
    if count > 1 and (room := precision @ (1 - 1 / variance / precision.sum())) > 0:
        excess = precision @ (y - np.average(y, weights=precision)) ** 2 - (count - 1)
        between = max(0.0, excess / room)
    precision = weight / (variance + between)
    unit = math.sqrt(count / precision.sum())
    return _Scale(weight, float(np.average(y, weights=precision)), unit)


def _defaults(model: Model, response: Response, predictor: Predictor, scale: _Scale) -> Defaults:
    settings = settings_of(model, predictor.name)
    kind = model.declaration["response"] if predictor.name in (MAIN, BY_CUTPOINT) else None
    # With groups, sigma is only the spread within them, and says nothing of the coefficients.
    tied_to = "" if predictor.groups or predictor.splines else settings.get("tied_to", "")
    unit = 1.0 if tied_to else scale.unit
    intercept = Prior("normal", (scale.centre, settings.get("intercept_scale", 2.5) * unit))
    slope_scale = math.sqrt(settings.get("unit_variance", 1)) * unit
    defaults = Defaults(
        None if kind == "ordered" or predictor.formula.strata else intercept, slope_scale, tied_to
    )
    if predictor.name == BY_CUTPOINT:
        return replace(defaults, correlation=_ALIKE_AT_CUTPOINTS)
    if kind != "real" or "tied_to" in settings:
        return defaults
    about_zero = math.hypot(1, scale.centre / unit)
    if standard_errors(model):  # No effect is a hypothesis, so the prior must not lean either way.
        intercept = Prior("normal", (0.0, intercept.arguments[1] * about_zero))
        return replace(defaults, intercept=intercept, about_zero=about_zero)
    within = _within_groups(predictor, response.values - predictor.offsets, scale)
    return replace(defaults, about_zero=about_zero, within=within)


def _within_groups(predictor: Predictor, y: Floats, scale: _Scale) -> Floats | None:
    """The design's variation within groups, magnified as much as the outcome's is smaller there.

    Where the rows of a group are alike, a change within it is measured against their own spread.
    """
    people, columns = scale.people, np.column_stack([y, predictor.design.matrix])
    df = people.sum() - 1
    for group in sorted(predictor.groups, key=lambda group: -len(group.levels)):
        if group.coefficients[0] == INTERCEPT and len(group.levels) <= df:
            sums = np.column_stack([np.bincount(group.codes, people * x) for x in columns.T])
            columns = columns - (sums / np.bincount(group.codes, people)[:, None])[group.codes]
            df -= len(group.levels) - 1
    share = people @ columns[:, 0] ** 2 / max(df, 1) / scale.unit**2
    if df == people.sum() - 1 or not 1e-24 < share < 1:
        return None
    return np.asarray(np.sqrt(people / people.sum() * (1 / share - 1))[:, None] * columns[:, 1:])


def _coefficient_data(blocks: Sequence[Coefficients]) -> dict[str, Any]:
    tied = np.concatenate([block.tied for block in blocks])
    return {
        "basis": _block_diagonal([block.basis for block in blocks]),
        "theta_prior": encode(prior for block in blocks for prior in block.priors),
        "tied": tied,
        "conjugate": int(tied.any()),
    }


def _group_data(predictors: Sequence[Predictor], priors: Sequence[GroupPriors]) -> dict[str, Any]:
    terms = varying_terms(predictors)
    starts = accumulate((term.width for term in terms), initial=1)
    pairs = [
        np.add(pair, at) for at, term in zip(starts, terms, strict=False) for pair in term.pairs
    ]
    return {
        "group_sd_prior": encode(prior for one in priors for prior in one.sds),
        "partial_cor_prior": encode(prior for one in priors for prior in one.partial_cors),
        "recentre": _block_diagonal([one.recentre for one in priors]),
        "R": len(pairs),
        "pair": np.array(pairs, dtype=int).reshape(-1, 2),
    }


def _cutpoint_data(
    model: Model,
    count: int,
    predictors: Sequence[Predictor],
    blocks: Sequence[Coefficients],
    offset: float,
    book: PriorBook,
) -> dict[str, Floats]:
    """The default prior holds at the mean of the predictors, and a stated one at zero."""
    means = []
    for predictor, block in zip(predictors, blocks, strict=True):
        if predictor.name == BY_CUTPOINT:
            means.append(np.kron(np.eye(count), block.mean))
        else:
            means.append(np.tile(block.mean * (predictor.name == MAIN), (count, 1)))
    prior, anchor = book.stated("cutpoints"), np.hstack(means)
    if prior is None:
        prior = read_prior(settings_of(model, MAIN).get("cutpoints", "logistic(0, 1)"))
        prior = replace(prior, arguments=(prior.arguments[0] + offset, *prior.arguments[1:]))
        book.record("cutpoints", prior, ", at the mean of the predictors (default)")
    else:
        anchor *= 0
    if math.isfinite(prior.lower) or math.isfinite(prior.upper):
        raise PriorError("The prior on the cutpoints must cover every real number.")
    for_each = declared_type(model.source, "data", "anchor") == "matrix"
    return {"cutpoints_prior": encode([prior] * count), "anchor": anchor if for_each else anchor[0]}


def _coefficient_outputs(
    predictors: Sequence[Predictor], blocks: Sequence[Coefficients]
) -> list[Output]:
    labels = [label for block in blocks for label in block.labels]
    dims = {"term": labels}
    if predictors[0].categories and not predictors[1:]:
        dims = {"category": predictors[0].categories[1:], "term": blocks[0].names}
    return [Output("beta", labels, dims)] if labels else []


def _usual_values(
    constants: dict[str, Any],
    blocks: Sequence[Coefficients],
    groups: Sequence[GroupPriors],
    others: dict[str, float],
) -> dict[str, Any]:
    """The default priors' centres and the outcome's scale, unless zero is as good a start."""
    default = np.concatenate([block.default for block in blocks])
    centres = np.where(default, constants["theta_prior"][:, 1], np.nan)
    if not np.nan_to_num(centres).any() and set(others.values()) <= {1} and not groups:
        return {}
    sds = np.concatenate([[], *(group.usual_sds for group in groups)])
    return others | {"theta": centres, "group_sd": sds}


def _block_diagonal(blocks: Sequence[Floats]) -> Floats:
    ends = list(accumulate(map(len, blocks), initial=0))
    whole = np.zeros((ends[-1], ends[-1]))
    for (start, stop), block in zip(pairwise(ends), blocks, strict=True):
        whole[start:stop, start:stop] = block
    return whole
