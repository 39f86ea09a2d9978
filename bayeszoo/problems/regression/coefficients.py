"""Priors on regression coefficients: stated ones as written, and a g-prior on the rest.

The coefficients are basis @ theta, with independent priors on theta. The default slopes are
N(0, c / Cov(X)) over individuals, which is invariant to units and to baseline levels.
"""

import re
from dataclasses import dataclass

import numpy as np

from bayeszoo.errors import FormulaError, PriorError, listing
from bayeszoo.formulas.design import INTERCEPT, Design
from bayeszoo.priors.book import PriorBook
from bayeszoo.priors.distributions import Prior
from bayeszoo.support.arrays import Array, Floats

_ALIASED = 1e-7  # the share of a column's spread that earlier columns must leave unexplained
_STANDARD = Prior("normal", (0.0, 1.0))


@dataclass(frozen=True)
class Defaults:
    intercept: Prior | None  # at the mean of the predictors; None if cutpoints take its place
    slope_scale: float  # the square root of c
    unit: str = ""  # the parameter that scales both, if any


@dataclass(frozen=True)
class Coefficients:
    design: Design
    basis: Floats
    priors: list[Prior]
    default: Array  # which elements of theta have default priors
    mean: Floats  # of the design's columns
    cautions: list[str]

    @property
    def slopes(self) -> list[int]:
        """The elements of theta other than intercepts."""
        names = self.design.names
        return [at for at in range(len(self.priors)) if names[at % len(names)] != INTERCEPT]


def stated_priors(design: Design, book: PriorBook, prefix: str = "") -> list[Prior | None]:
    """Each column's stated prior: by its own name, else its term's, else "beta"."""
    priors = []
    for name, term in zip(design.names, design.terms, strict=True):
        wider = [] if name == INTERCEPT else [term, _plain(name), "beta"]
        priors.append(book.stated(prefix + name, name, *wider))
    return priors


def _plain(name: str) -> str:
    """A coefficient's name without its levels, so that "race" covers the columns of C(race)."""
    return re.sub(r"\[[^\]]*\]", "", name)


def choose_priors(
    design: Design, weight: Floats, stated: list[Prior | None], defaults: Defaults, book: PriorBook
) -> Coefficients:
    """Drop the default columns that add nothing, and build the basis for the rest."""
    root, mean = _root_and_mean(design, weight)
    aliased = aliased_columns(root, mean, allow_constant=defaults.intercept is not None)
    cautions = _alias_cautions(design, aliased, stated)
    kept = [at for at in range(len(mean)) if at not in aliased or stated[at]]
    root, mean = root[:, kept], mean[kept]
    priors = [stated[at] or _STANDARD for at in kept]
    default = np.array([stated[at] is None for at in kept], dtype=bool)
    basis, slopes = np.eye(len(kept)), np.flatnonzero(default)
    level = slopes[aliased_columns(root[:, slopes], mean[slopes], allow_constant=False)]
    if len(level) and defaults.intercept:
        # These columns add up to a constant: the intercept, or every level of a factor.
        constant = np.zeros(len(kept))
        constant[slopes] = _constant_combination(root[:, slopes], mean[slopes], level[0] == slopes)
        basis -= np.outer(constant, mean)
        basis[:, level[0]], priors[level[0]] = constant, defaults.intercept
        slopes = slopes[slopes != level[0]]
        _record_intercept(book, defaults.intercept, defaults.unit)
    if len(slopes):
        has_level = bool(len(level)) or INTERCEPT in design.names
        # With no intercept and no cutpoints, the columns' size about zero is what counts.
        centred = has_level or defaults.intercept is None
        size = root if centred else np.vstack([mean, root])
        basis[:, slopes] = basis[:, slopes] @ _whitening(size[:, slopes]) * defaults.slope_scale
        _record_slopes(book, defaults, some_stated=any(stated[1:] if has_level else stated))
    design = design.only([design.names[at] for at in kept])
    return Coefficients(design, basis, priors, default, mean, cautions)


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


def _record_intercept(book: PriorBook, prior: Prior, unit: str) -> None:
    book.record(INTERCEPT, prior, ", at the mean of the predictors (default)")
    if unit:
        book.described[INTERCEPT] = book.described[INTERCEPT].replace(" 1)", f" {unit})")


def _record_slopes(book: PriorBook, defaults: Defaults, some_stated: bool) -> None:
    variance = f"{defaults.unit}^2" if defaults.unit else f"{defaults.slope_scale**2:.4g}"
    key = "other slopes" if some_stated else "slopes"
    book.described[key] = f"unit-information g-prior, N(0, {variance} n (X'X)^-1) (default)"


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


def _alias_cautions(design: Design, aliased: list[int], stated: list[Prior | None]) -> list[str]:
    dropped = [design.names[at] for at in aliased if not stated[at]]
    held = {design.names[at]: prior for at in aliased if (prior := stated[at])}
    if not all(prior.proper for prior in held.values()):
        raise PriorError(
            f"{listing(held)} is constant or a combination of earlier terms, so a flat prior "
            "leaves the posterior undefined. Remove the term or give it a proper prior."
        )
    reason = "constant, or a combination of earlier terms"
    cautions = []
    if dropped:
        cautions.append(f"Dropped as {reason}: {listing(dropped)}.")
    if held:
        cautions.append(
            f"Only the prior separates these from other terms ({reason}): {listing(held)}."
        )
    return cautions


def by_category(
    design: Design, weight: Floats, categories: list[str], defaults: Defaults, book: PriorBook
) -> Coefficients:
    """A set of coefficients for each category after the baseline, stacked category by category."""
    stated = [stated_priors(design, book, f"{category}: ") for category in categories]
    patterns = {tuple(prior is None for prior in each) for each in stated}
    if len(patterns) > 1:
        raise PriorError("A coefficient with a stated prior needs one in every category.")
    one = choose_priors(design, weight, stated[0], defaults, book)
    if not one.design.names:
        raise FormulaError("The formula leaves no coefficient. Keep the intercept.")
    # Contrasts with one baseline, among exchangeable categories, are correlated by a half.
    count = len(categories)
    exchangeable = np.linalg.cholesky((np.eye(count) + 1) / 2)
    basis = np.kron(exchangeable, one.basis * one.default)
    basis += np.kron(np.eye(count), one.basis * ~one.default)
    kept = [design.names.index(name) for name in one.design.names]
    priors = [each[at] or one.priors[k] for each in stated for k, at in enumerate(kept)]
    return Coefficients(
        one.design, basis, priors, np.tile(one.default, count), one.mean, one.cautions
    )
