"""Priors on regression coefficients: stated ones as written, and a g-prior on the rest.

The coefficients are basis @ theta, with independent priors on theta. The default slopes are
N(0, c / Cov(X)) over individuals, which is invariant to units and to baseline levels.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from bayeszoo.display import number
from bayeszoo.errors import FormulaError, PriorError, listing
from bayeszoo.formulas.design import INTERCEPT, Design
from bayeszoo.priors.book import PriorBook
from bayeszoo.priors.distributions import Prior
from bayeszoo.problems.regression.predictors import BY_CUTPOINT, MAIN, Predictor
from bayeszoo.support.arrays import Array, Floats

_ALIASED = 1e-7  # the share of a column's spread that earlier columns must leave unexplained
_STANDARD = Prior("normal", (0.0, 1.0))


@dataclass(frozen=True)
class Defaults:
    intercept: Prior | None  # at the mean of the predictors; None if cutpoints take its place
    slope_scale: float  # the square root of c
    unit: str = ""  # the parameter that scales both, if any
    about_zero: float = 1.0  # multiplies the slopes' scale where the design has no constant
    within: Floats | None = None  # rows whose inner products add to Cov(X)
    # Of a coefficient's copies. Contrasts of exchangeable categories with one baseline have 1/2.
    correlation: float = 0.5


@dataclass(frozen=True)
class Coefficients:
    """One predictor's priors. With categories, all but the first two go category by category."""

    names: list[str]  # the columns that were kept
    mean: Floats  # of each
    labels: list[str]
    basis: Floats
    priors: list[Prior]
    default: Array  # which elements of theta have the default intercept's prior or the g-prior
    tied: Floats  # one for those whose prior is in units of another parameter
    intercepts: list[int]  # those with the default intercept's prior
    shares: list[int]  # those that share out a monotonic term's effect
    cautions: list[str]


def coefficient_priors(
    predictor: Predictor,
    weight: Floats,
    defaults: Defaults,
    reserved: Collection[str],
    book: PriorBook,
) -> Coefficients:
    """Drop the default columns that add nothing, and build the basis for the rest.

    A column that has one of the `reserved` names of other parameters is labelled beta[name].
    """
    design, prefixes = predictor.design, predictor.prefixes
    names = [f"beta[{name}]" if name in reserved else name for name in design.names]
    stated = [_stated(predictor, names, prefix, weight, defaults, book) for prefix in prefixes]
    if len({tuple(prior is None for prior in each) for each in stated}) > 1:
        raise PriorError("A coefficient with a stated prior needs one in every category.")
    root, mean = _root_and_mean(design, weight)
    aliased = aliased_columns(root, mean, allow_constant=defaults.intercept is not None)
    cautions = _alias_cautions(
        design, aliased, stated[0], " within sets" * bool(predictor.formula.strata)
    )
    kept = [at for at in range(len(mean)) if at not in aliased or stated[0][at]]
    if predictor.categories and predictor.name == MAIN and not kept:
        raise FormulaError("The formula leaves no coefficient. Keep the intercept.")
    names, default = [names[at] for at in kept], np.array([not stated[0][at] for at in kept], bool)
    within = None if defaults.within is None else defaults.within[:, kept]
    basis, level = _basis(root[:, kept], mean[kept], within, default, INTERCEPT in names, defaults)
    _describe(book, predictor, names, basis, default, level, defaults)
    priors = [
        each[at] or (defaults.intercept if position == level else None) or _STANDARD
        for each in stated
        for position, at in enumerate(kept)
    ]
    count = len(prefixes)
    if count > 1:
        exchangeable = np.linalg.cholesky(np.where(np.eye(count), 1, defaults.correlation))
        basis = np.kron(exchangeable, basis * default) + np.kron(np.eye(count), basis * ~default)
    shares = [kept.index(at) for steps in predictor.steps for at in steps[:-1]]
    starts = [copy * len(kept) for copy in range(count)]
    return Coefficients(
        [design.names[at] for at in kept],
        mean[kept],
        [prefix + name for prefix in prefixes for name in names],
        basis,
        priors,
        np.tile(default, count),
        np.tile(default, count) * float(bool(defaults.unit)),
        [] if level is None else [start + level for start in starts],
        [start + at for start in starts for at in shares],
        cautions,
    )


def _stated(
    predictor: Predictor,
    names: list[str],
    prefix: str,
    weight: Floats,
    defaults: Defaults,
    book: PriorBook,
) -> list[Prior | None]:
    """Each column's prior outside the g-prior: by its own name, else its term's, else "beta"."""
    design = predictor.design
    priors: list[Prior | None] = []
    rises = {steps[-1]: steps for steps in predictor.steps}
    # Each share is of what remains, which makes every way of sharing the whole equally likely.
    shares = {at: steps[-1] - at for steps in predictor.steps for at in steps[:-1]}
    for at, (name, term) in enumerate(zip(names, design.terms, strict=True)):
        if at in shares:
            priors.append(Prior("beta", (1.0, float(shares[at])), 0, 1))
            continue
        wider = [term, re.sub(r"\[[^\]]*\]", "", name)] * (name == design.names[at])
        keys = [name] if name == INTERCEPT else [name, *wider, "beta"]
        # A key without a category covers them all, but never a predictor with its own formula.
        shared = keys if predictor.name in (MAIN, BY_CUTPOINT) else []
        prior = book.stated(*(prefix + key for key in keys), *shared)
        if prior is None and at in rises:
            score = design.matrix[:, rises[at]] @ np.linspace(0, 1, len(rises[at]) + 1)[1:]
            prior = _monotonic_default(score, weight, defaults)
            book.record(prefix + term, prior, " for the whole rise, Dirichlet(1) steps (default)")
        priors.append(prior)
    return priors


def _monotonic_default(score: Floats, weight: Floats, defaults: Defaults) -> Prior:
    """What the g-prior would be for the slope of equally spaced scores."""
    if defaults.unit:
        raise PriorError("mo() has no conjugate prior. State a prior for it, or use the defaults.")
    sd = float(np.sqrt(np.cov(score, aweights=weight, ddof=0)))
    return Prior("normal", (0.0, defaults.slope_scale / sd))


def _basis(
    root: Floats,
    mean: Floats,
    within: Floats | None,
    default: Array,
    has_intercept: bool,
    defaults: Defaults,
) -> tuple[Floats, int | None]:
    """The basis, and which element of theta is the predictor at the mean of X, if one is."""
    basis, slopes, level = np.eye(len(mean)), np.flatnonzero(default), None
    constants = slopes[aliased_columns(root[:, slopes], mean[slopes], allow_constant=False)]
    if len(constants) and defaults.intercept:
        # These columns add up to a constant: the intercept, or every level of a factor.
        level, constant = int(constants[0]), np.zeros(len(mean))
        constant[slopes] = _constant_combination(root[:, slopes], mean[slopes], slopes == level)
        basis -= np.outer(constant, mean)
        basis[:, level], slopes = constant, slopes[slopes != level]
    if len(slopes):
        size = root
        # With no intercept and no cutpoints, the columns' size about zero is what counts.
        if level is None and not has_intercept and defaults.intercept:
            size = np.vstack([mean, root]) / defaults.about_zero
        elif within is not None:
            size = np.vstack([root, within])
        basis[:, slopes] = basis[:, slopes] @ _whitening(size[:, slopes]) * defaults.slope_scale
    return basis, level


def _describe(
    book: PriorBook,
    predictor: Predictor,
    names: list[str],
    basis: Floats,
    default: Array,
    level: int | None,
    defaults: Defaults,
) -> None:
    """Record the default priors, with the sd that the g-prior gives each slope."""
    prefix = f"{predictor.name}: " if predictor.name else ""
    if level is not None and defaults.intercept:
        key = prefix + INTERCEPT
        book.record(key, defaults.intercept, ", at the mean of the predictors (default)")
        if defaults.unit:
            book.described[key] = book.described[key].replace(" 1)", f" {defaults.unit})")
    slopes = [at for at in np.flatnonzero(default) if at != level]
    if not slopes:
        return
    unit = f" {defaults.unit}" if defaults.unit else ""
    sds = np.linalg.norm(basis[np.ix_(slopes, slopes)], axis=1)
    each = listing(f"{names[at]} {number(sd)}{unit}" for at, sd in zip(slopes, sds, strict=True))
    some_stated = set(np.array(names)[~default]) - {INTERCEPT}
    book.described[prefix + ("other slopes" if some_stated else "slopes")] = (
        f"unit-information g-prior, normal about zero with sd: {each} (default)"
    )


def _root_and_mean(design: Design, weight: Floats) -> tuple[Floats, Floats]:
    """A triangular square root of the columns' covariance, and their mean."""
    share = weight / weight.sum()
    mean = share @ design.matrix
    centred = np.sqrt(share)[:, None] * (design.matrix - mean)
    # The triangle has the same inner products as the rows, and keeps all their precision.
    root = np.asarray(np.linalg.qr(centred, mode="r")) if design.names else centred[:0]
    root[:, np.linalg.norm(root, axis=0) <= 1e-13 * np.abs(mean)] = 0
    return root, mean


def _whitening(columns: Floats) -> Floats:
    """The triangle, with a positive diagonal, that makes the columns orthonormal."""
    triangle = np.linalg.qr(columns, mode="r")
    return np.asarray(np.linalg.inv(triangle) * np.sign(np.diag(triangle)))


def aliased_columns(root: Floats, mean: Floats, allow_constant: bool) -> list[int]:
    """The columns that earlier ones explain up to a constant.

    With `allow_constant`, the first such column that brings a new constant is kept.
    """
    size = np.linalg.norm(root, axis=0)
    axes, axis_means = np.empty((len(root), 0)), np.empty(0)
    found = []
    for at, column in enumerate(root.T):
        loadings = axes.T @ column
        loadings += axes.T @ (column - axes @ loadings)
        rest, rest_mean = column - axes @ loadings, mean[at] - axis_means @ loadings
        length = np.linalg.norm(rest)
        if length > _ALIASED * size[at]:
            axes = np.column_stack([axes, rest / length])
            axis_means = np.append(axis_means, rest_mean / length)
        elif allow_constant and abs(rest_mean) > _ALIASED * (abs(mean[at]) + size[at]):
            allow_constant = False
        else:
            found.append(at)
    return found


def _constant_combination(root: Floats, mean: Floats, last: Array) -> Floats:
    """The weights under which the columns sum to one in every row."""
    weights = last.astype(float)
    before = int(last.argmax())
    weights[:before] = -np.linalg.lstsq(root[:, :before], root[:, before])[0]
    return np.asarray(weights / (mean @ weights))


def _alias_cautions(
    design: Design, aliased: list[int], stated: list[Prior | None], where: str
) -> list[str]:
    dropped = [design.names[at] for at in aliased if not stated[at]]
    held = {design.names[at]: prior for at in aliased if (prior := stated[at])}
    if not all(prior.proper for prior in held.values()):
        raise PriorError(
            f"{listing(held)} is constant or a combination of earlier terms, so a flat prior "
            "leaves the posterior undefined. Remove the term or give it a proper prior."
        )
    reason = f"constant{where}, or a combination of earlier terms"
    cautions = []
    if dropped:
        cautions.append(f"Dropped as {reason}: {listing(dropped)}.")
    if held:
        cautions.append(
            f"Only the prior separates these from other terms ({reason}): {listing(held)}."
        )
    return cautions
