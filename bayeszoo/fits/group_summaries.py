"""What a model's group terms say: each group's own coefficients, and the share of the variance."""

from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayeszoo.errors import BayesZooError
from bayeszoo.fits.summaries import describe
from bayeszoo.inference.mixed.group_terms import Term, terms_of
from bayeszoo.problems.coding import RegressionCoding
from bayeszoo.problems.regression.groups import Group
from bayeszoo.problems.regression.preparing import predictors_of
from bayeszoo.support.arrays import Floats

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

_ALL = "all groups"
_BATCH_VALUES = 2_000_000


def group_effects(fit: "Fit", level: float) -> pd.DataFrame:
    """Each group's coefficients: the fixed one, its own effect and those of groups around it."""
    # For each grouping and coefficient, the terms that add to it, with their signs and positions.
    parts: dict[tuple[str, str], list[tuple[Term, int, float]]] = defaultdict(list)
    groups = {}
    for group, term, signs in _group_terms(fit):
        groups[group.name] = group, term
        for prefix, sign in signs.items():
            for at, name in enumerate(group.coefficients):
                parts[group.name, prefix + name].append((term, at, sign))
    (fixed, names), effects = fit.matrix(details=False), fit.posterior.values["effect"]
    tables = []
    for grouping, coefficient in parts:
        group, own = groups[grouping]
        around = [
            (term.of(effects)[:, at], parents, sign)
            for (_, name), terms in parts.items()
            for term, at, sign in terms
            if name == coefficient and (parents := own.parents(term)) is not None
        ]
        shared = fixed[:, [names.index(coefficient)]] if coefficient in names else 0
        for some in np.array_split(
            np.arange(own.levels), 1 + own.levels * len(fixed) // _BATCH_VALUES
        ):
            total = shared + sum(sign * draws[:, parents[some]] for draws, parents, sign in around)
            labels = [(grouping, coefficient, ":".join(group.levels[at])) for at in some]
            tables.append(describe(np.asarray(total), labels, level))
    return pd.concat(tables).rename_axis(["grouping", "coefficient", "group"])


def icc(fit: "Fit", level: float) -> pd.DataFrame:
    """Each grouping's share of the variance that the fixed terms leave, on the link scale."""
    terms, residual = _group_terms(fit), _residual_variance(fit)
    (draws, names), weight = fit.matrix(details=False), fit.problem.rows["weight"]
    named = dict(zip(names, draws.T, strict=True))
    variances: dict[str, Floats] = defaultdict(lambda: np.zeros(len(draws)))
    for group, _, _ in terms:
        # With slopes the variance differs from row to row, so take its mean (Johnson 2014).
        moments = group.values.T * weight @ group.values / weight.sum()
        sds = [named[label] for label in group.sd_labels]
        variances[group.name] += np.diag(moments) @ np.square(sds)
        for (a, b), label in zip(group.pairs, group.cor_labels, strict=True):
            variances[group.name] += 2 * moments[a, b] * sds[a] * sds[b] * named[label]
    between = np.sum(list(variances.values()), axis=0)
    shares = variances | {_ALL: between} if len(variances) > 1 else variances
    found = describe(
        (np.array(list(shares.values())) / (between + residual)).T, list(shares), level
    )
    return found.rename_axis("grouping")


def _group_terms(fit: "Fit") -> list[tuple[Group, Term, dict[str, float]]]:
    """Each term but the splines, with its sign in each linear predictor, by that one's prefix."""
    problem, found = fit.problem, []
    if isinstance(problem.coding, RegressionCoding) and problem.constants["G"]:
        varying = [(one, *pair) for one in predictors_of(problem) for pair in one.varying()]
        found = [
            (group, term, {predictor.prefixes[at]: sign for at, sign in into.items()})
            for (predictor, group, into), term in zip(varying, terms_of(problem), strict=True)
            if group.name in [one.name for one in predictor.groups]
        ]
    if not found:
        raise BayesZooError(
            "This fit has no group terms. Add one such as (1 | school) to its formula."
        )
    return found


def _residual_variance(fit: "Fit") -> Floats | float:
    """On the link scale. That of a count is the lognormal one of Nakagawa and others (2017)."""
    problem, values = fit.problem, fit.posterior.values
    declaration = problem.model.declaration
    if "latent_variance" in declaration:
        return float(declaration["latent_variance"])
    if declaration.get("exact") == "linear":
        return np.asarray(values["sigma"].ravel() ** 2)
    if declaration.get("response") == "count" and problem.constants["D"] == 1:
        mean = np.average(problem.rows["y"], weights=problem.rows["weight"])
        return np.asarray(np.log1p(1 / mean + 1 / np.ravel(values.get("shape", np.inf))))
    raise BayesZooError(
        f"The {problem.model.name} model has no one residual variance, and so no intraclass "
        "correlation. Report its standard deviations instead."
    )
