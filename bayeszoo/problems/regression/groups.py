"""Group terms such as (1 + x | g), as the data of models/include/regression/data.stan."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, PriorError, listing
from bayeszoo.formulas.design import INTERCEPT, Design, build_design
from bayeszoo.formulas.evaluation import Evaluator
from bayeszoo.formulas.formula import GroupTerm
from bayeszoo.priors.book import PriorBook, encode
from bayeszoo.priors.distributions import SUPPORTS, Prior, read_call
from bayeszoo.problems.problem import Output
from bayeszoo.problems.selection import collapse
from bayeszoo.reading.cells import loose
from bayeszoo.reading.columns import as_factor
from bayeszoo.support.arrays import Array, Floats

MOST_EFFECTS = 50_000
MOST_VARYING = 8
_DEFAULT_LKJ = 1.0


@dataclass(frozen=True)
class Grouping:
    """One group term on some rows."""

    name: str
    design: Design
    codes: Array
    levels: list[list[str]]  # each group's level of each grouping column

    @property
    def width(self) -> int:
        return len(self.design.names)


def grouping(term: GroupTerm, rows: Evaluator, known: Sequence[list[str]] = ()) -> Grouping:
    """A term on these rows. Groups that are not among the `known` ones are numbered after them."""
    factors = [pd.Categorical(as_factor(rows.series(part))) for part in term.by]
    row_of, first = collapse([factor.codes for factor in factors], len(rows.weight))
    order = np.lexsort([factor.codes[first] for factor in reversed(factors)])
    present = zip(*(factor[first[order]].tolist() for factor in factors), strict=True)
    levels = list(known)
    numbers = {tuple(map(loose, level)): at for at, level in enumerate(levels)}
    codes = np.empty(len(first), dtype=int)
    for group, level in zip(order, present, strict=True):
        codes[group] = numbers.get(tuple(map(loose, level)), len(levels)) if known else len(levels)
        if codes[group] == len(levels):
            levels.append(list(level))
    name, design = ":".join(part.name for part in term.by), build_design(term.varying, rows)
    if len(design.names) > MOST_VARYING or len(levels) * len(design.names) > MOST_EFFECTS:
        raise DataError(
            f"The term for {name} has {len(design.names)} coefficients in each of {len(levels):,} "
            f"groups. The limits are {MOST_VARYING} coefficients and {MOST_EFFECTS:,} effects."
        )
    return Grouping(name, design, codes[row_of], levels)


def group_data(
    groups: Sequence[Grouping], rows: int, columns: int
) -> tuple[dict[str, Any], dict[str, Array]]:
    """The constants and rows that place each effect. The coordinates are left non-centred."""
    levels, width = [len(g.levels) for g in groups], [g.width for g in groups]
    members, effects = [], 0
    for group in groups:
        for _ in range(group.width):
            members.append(effects + group.codes + 1)
            effects += len(group.levels)
    entries = sum(j * w * w for j, w in zip(levels, width, strict=True))
    constants = {
        **{"G": len(groups), "levels": levels, "width": width, "Q": sum(width), "U": effects},
        **{"H": entries, "information": np.zeros(entries), "pull": np.zeros(effects)},
        "coupling": np.zeros((effects, columns)),
    }
    return constants, {
        "Z": np.column_stack([np.empty((rows, 0)), *(group.design.matrix for group in groups)]),
        "member": np.column_stack([np.empty((rows, 0), dtype=int), *members]),
    }


def group_priors(
    groups: Sequence[Grouping], weight: Floats, scale: float, book: PriorBook
) -> dict[str, Any]:
    """By default, half-normal spreads for standardised predictors, and LKJ correlations."""
    spreads: list[Prior] = []
    pairs, partials = [], []
    recentre = np.eye(sum(group.width for group in groups))
    for group in groups:
        first, matrix = len(spreads), group.design.matrix
        stated = [book.stated(name, "sd", support="positive") for name in _sd_names(group)]
        centre = np.zeros(group.width)
        if group.design.names[0] == INTERCEPT and not any(stated):
            centre[1:] = np.average(matrix[:, 1:], axis=0, weights=weight) if centre[1:].size else 0
            recentre[first, first + 1 : first + group.width] = -centre[1:]
        sizes = np.sqrt(np.average((matrix - centre) ** 2, axis=0, weights=weight))
        for name, prior, size in zip(_sd_names(group), stated, sizes, strict=True):
            if size < 1e-12 * np.abs(matrix).max():
                raise DataError(f"The predictor in {name} is constant. Remove it from the term.")
            if prior is None:
                prior = Prior("normal", (0.0, scale / size)).within(*SUPPORTS["positive"])
                centred = centre.any() and len(spreads) == first
                where = ", at the mean of the predictors" if centred else ""
                book.record(name, prior, f"{where} (default)")
            spreads.append(prior)
        for later, earlier in _pairs(group):
            shape = _lkj_shape(book) + (group.width - 2 - earlier) / 2
            pairs.append([first + later + 1, first + earlier + 1])
            partials.append(Prior("beta", (shape, shape), 0, 1))
    return {
        **{"spread_prior": encode(spreads), "recentre": recentre, "R": len(pairs)},
        **{"pair": np.array(pairs, dtype=int).reshape(-1, 2), "partial_prior": encode(partials)},
    }


def group_outputs(groups: Sequence[Grouping]) -> list[Output]:
    sds = [name for group in groups for name in _sd_names(group)]
    if len(set(sds)) < len(sds):
        twice = next(name for name in sds if sds.count(name) > 1)
        raise DataError(f"Two group terms both give {twice}. Write (0 + x | g) for a slope alone.")
    cors = [
        f"cor({group.design.names[earlier]}, {group.design.names[later]} | {group.name})"
        for group in groups
        for later, earlier in _pairs(group)
    ]
    effects = [
        f"{name} | {group.name}[{':'.join(level)}]"
        for group in groups
        for name in group.design.names
        for level in group.levels
    ]
    outputs = [
        Output("sd", sds, {"varying": sds}),
        Output("cor", cors, {"varying_pair": cors}),
        Output("effect", effects, {"group_effect": effects}, detail=True),
    ]
    return [output for output in outputs if output.labels]


def fresh_positions(
    groups: Sequence[Grouping], known: Sequence[Sequence[Any]], power: int = 1
) -> list[int]:
    """Where the new groups belong in a vector with width^power entries for each fitted group."""
    positions, end = [], 0
    for group, fitted in zip(groups, known, strict=True):
        for _ in range(group.width**power):
            end += len(fitted)
            positions += [end] * (len(group.levels) - len(fitted))
    return positions


def unseen_cautions(groups: Sequence[Grouping], known: Sequence[Sequence[Any]]) -> list[str]:
    """A misspelt group looks just like a new one, so new ones are named."""
    unseen = {
        group.name: [":".join(level) for level in group.levels[len(fitted) :]]
        for group, fitted in zip(groups, known, strict=True)
    }
    return [
        f"Not in the fit, so drawn from the population: {name} {listing(levels, 5)}."
        for name, levels in unseen.items()
        if levels
    ]


def _sd_names(group: Grouping) -> list[str]:
    return [f"sd({name} | {group.name})" for name in group.design.names]


def _pairs(group: Grouping) -> Iterator[tuple[int, int]]:
    return ((later, earlier) for later in range(group.width) for earlier in range(later))


def _lkj_shape(book: PriorBook) -> float:
    stated = book.text("cor")
    name, arguments, *_ = read_call(stated[1]) if stated else ("lkj", (_DEFAULT_LKJ,))
    if name not in ("lkj", "lkj_corr") or len(arguments) != 1 or arguments[0] <= 0:
        raise PriorError('The prior on "cor" must read lkj(eta), with eta above zero.')
    book.described["cor"] = f"lkj({arguments[0]:g})" + ("" if stated else " (default)")
    return float(arguments[0])
