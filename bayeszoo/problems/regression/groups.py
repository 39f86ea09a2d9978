"""Group terms such as (1 + x | g): effects drawn from a normal whose covariance is unknown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, PriorError
from bayeszoo.formulas.design import INTERCEPT, build_design
from bayeszoo.formulas.evaluation import Evaluator
from bayeszoo.formulas.formula import GroupTerm
from bayeszoo.priors.book import PriorBook
from bayeszoo.priors.distributions import SUPPORTS, Prior, read_call, read_prior
from bayeszoo.problems.selection import collapse
from bayeszoo.reading.cells import loose
from bayeszoo.reading.columns import as_factor
from bayeszoo.support.arrays import Array, Floats

MOST_EFFECTS = 200_000
MOST_VARYING = 8
_DEFAULT_LKJ = 1.0


@dataclass(frozen=True)
class GroupPriors:
    sds: list[Prior]
    partial_cors: list[Prior]  # in the order of `Group.pairs`
    recentre: Floats  # from effects at the mean of the predictors to effects at zero
    usual_sds: Floats


@dataclass(frozen=True)
class Group:
    """One group term on some rows."""

    name: str
    coefficients: list[str]  # those that vary
    values: Floats  # what each multiplies, in each row
    codes: Array  # each row's group
    levels: list[list[str]]  # each group's level of each grouping column
    fitted: int  # how many of the groups the fit has seen
    prefix: str = ""  # of its labels: the linear predictor's name, where there are several

    @property
    def width(self) -> int:
        return len(self.coefficients)

    @property
    def member(self) -> Array:
        """Which of the term's effects each element of `values` multiplies, from zero."""
        return self.codes[:, None] + len(self.levels) * np.arange(self.width)

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The later and the earlier coefficient of each correlation."""
        return [(later, earlier) for later in range(self.width) for earlier in range(later)]

    @property
    def sd_labels(self) -> list[str]:
        return [f"{self.prefix}sd({name} | {self.name})" for name in self.coefficients]

    @property
    def cor_labels(self) -> list[str]:
        names = self.coefficients
        return [f"{self.prefix}cor({names[a]}, {names[b]} | {self.name})" for b, a in self.pairs]

    @property
    def effect_labels(self) -> list[str]:
        return [
            f"{self.prefix}{name} | {self.name}[{':'.join(level)}]"
            for name in self.coefficients
            for level in self.levels
        ]

    def uncorrelated(self) -> Iterator["Group"]:
        """A term for each coefficient, as (1 + x || g) asks."""
        for at, name in enumerate(self.coefficients):
            yield replace(self, coefficients=[name], values=self.values[:, [at]])

    def sizes(self, weight: Floats, centre: Floats) -> Floats:
        """The root mean square of what each varying coefficient multiplies."""
        return np.asarray(np.sqrt(np.average((self.values - centre) ** 2, axis=0, weights=weight)))

    def priors(self, weight: Floats, default: str, scale: float, book: PriorBook) -> GroupPriors:
        """The `default` prior of an sd has `scale` in its braces for a standardised predictor."""
        stated = [
            book.stated(label, label.removeprefix(self.prefix), "sd", support="positive")
            for label in self.sd_labels
        ]
        centre, recentre = np.zeros(self.width), np.eye(self.width)
        if self.width > 1 and self.coefficients[0] == INTERCEPT and not any(stated):
            centre[1:] = np.average(self.values[:, 1:], axis=0, weights=weight)
            recentre[0, 1:] = -centre[1:]
        sds: list[Prior] = []
        sizes = self.sizes(weight, centre)
        for label, prior, size in zip(self.sd_labels, stated, sizes, strict=True):
            if size <= 1e-12 * np.abs(self.values).max():
                raise DataError(f"The predictor in {label} is constant. Remove it from the term.")
            if prior is None:
                prior = read_prior(default.format(scale=scale / size))
                prior = prior.within(*SUPPORTS["positive"])
                where = ", at the mean of the predictors" if centre.any() and not sds else ""
                book.record(label, prior, f"{where} (default)")
            sds.append(prior)
        shapes = [_lkj_shape(book) + (self.width - 2 - earlier) / 2 for _, earlier in self.pairs]
        partial_cors = [Prior("beta", (shape, shape), 0, 1) for shape in shapes]
        return GroupPriors(sds, partial_cors, recentre, scale / sizes / 2)


def group_on(term: GroupTerm, rows: Evaluator, known: Sequence[list[str]] = ()) -> Group:
    """A term on these rows. Groups that are not among the `known` ones are numbered after them."""
    factors = [pd.Categorical(as_factor(rows.series(part))) for part in term.by]
    row_of, first = collapse([factor.codes for factor in factors], len(rows.weight))
    order = np.lexsort([factor.codes[first] for factor in reversed(factors)])
    present = zip(*(factor[first[order]].tolist() for factor in factors), strict=True)
    levels = list(known)
    # A label as it was typed wins over one that differs from it only in case or spacing.
    numbers = {tuple(map(loose, level)): at for at, level in enumerate(levels)}
    numbers |= {tuple(level): at for at, level in enumerate(levels)}
    codes = np.empty(len(first), dtype=int)
    for group, level in zip(order, present, strict=True):
        found = numbers.get(level, numbers.get(tuple(map(loose, level)))) if known else None
        codes[group] = len(levels) if found is None else found
        if found is None:
            levels.append(list(level))
    name, design = ":".join(part.name for part in term.by), build_design(term.varying, rows)
    if len(design.names) > MOST_VARYING or len(levels) * len(design.names) > MOST_EFFECTS:
        raise DataError(
            f"The term for {name} has {len(design.names)} coefficients in each of {len(levels):,} "
            f"groups. The limits are {MOST_VARYING} coefficients and {MOST_EFFECTS:,} effects."
        )
    return Group(name, design.names, design.matrix, codes[row_of], levels, len(known or levels))


def _lkj_shape(book: PriorBook) -> float:
    stated = book.text("cor")
    name, arguments, *_ = read_call(stated[1]) if stated else ("lkj", (_DEFAULT_LKJ,))
    if name not in ("lkj", "lkj_corr") or len(arguments) != 1 or arguments[0] <= 0:
        raise PriorError('The prior on "cor" must read lkj(eta), with eta above zero.')
    book.described["cor"] = f"lkj({arguments[0]:g})" + ("" if stated else " (default)")
    return float(arguments[0])
