"""Each kind of two-way model's options and priors. A declaration's `response` names one."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeszoo.errors import BayesZooError, DataError, PriorError, listing
from bayeszoo.numerics.table_factors import checked_concentration, margin_shape
from bayeszoo.priors.book import PriorBook, encode
from bayeszoo.priors.distributions import read_call
from bayeszoo.problems.level_order import by_side, scores_of, side_of, sides
from bayeszoo.problems.problem import Output
from bayeszoo.problems.structures import MOST_SAMPLED_LEVELS, distances, structure_basis
from bayeszoo.reading.two_way.counts import Table
from bayeszoo.support.arrays import Floats

MOST_LEVELS, MOST_SCORED_LEVELS = 100, 50


@dataclass(frozen=True)
class Setup:
    constants: dict[str, Any]
    parameter_count: int
    notes: Sequence[str] = ()
    outputs: Sequence[Output] = ()  # which lead the summary


@dataclass(frozen=True)
class Kind:
    set_up: Callable[[Table, Mapping[str, Any], PriorBook], Setup]
    options: tuple[str, ...] = ()
    square: bool = True
    most_levels: int = MOST_LEVELS
    scored: bool = False  # whether the order of the levels matters


def _concentration(book: PriorBook, default: float, condition: str = "") -> float:
    """The shape of each cell in the Dirichlet prior on p."""
    stated, shape = book.text("p"), default
    if stated:
        name, arguments, *bounds = read_call(stated[1])
        if name != "dirichlet" or len(arguments) != 1 or any(map(math.isfinite, bounds)):
            raise PriorError(
                f'The prior on p takes one shape for every cell, as in "dirichlet(1)", not '
                f"{stated[1]!r}."
            )
        shape = checked_concentration(arguments[0])
    given = f" given {condition}" if condition else ""
    book.described["p"] = f"dirichlet({shape:.4g}){given}" + ("" if stated else " (default)")
    return shape


def _table(table: Table, options: Mapping[str, Any], book: PriorBook) -> Setup:
    """The priors of Gunel and Dickey (1974) for a fixed grand total."""
    height, width = table.counts.shape
    independent = options.get("independent", False)
    if independent not in (True, False):
        raise BayesZooError(f"independent must be True or False, not {independent!r}.")
    shape = _concentration(book, 1.0, "independence" if independent else "")
    sets = 1 if independent else height
    constants = {
        "R": sets,
        "first_concentration": margin_shape(width, shape) if independent else width * shape,
        "second_concentration": margin_shape(height, shape) if independent else shape,
        "rated": 0,
        "distance": np.zeros((0, width)),
    }
    return Setup(constants, height - 1 + sets * (width - 1))


def _ratings(table: Table, options: Mapping[str, Any], book: PriorBook) -> Setup:
    """Past two levels the prior is worth one pair in all, so empty cells cannot drag kappa down."""
    size, weighting = len(table.counts), options.get("weighting")
    distance = distances(table, weighting)
    if size == 2 and not book.text("p"):
        first_shape = shape = 1.0
        book.described |= dict.fromkeys(
            (table.row_name, "conditional rates"), "beta(1, 1) (default)"
        )
    else:
        shape = _concentration(book, 1 / size**2)
        first_shape = size * shape
    constants: dict[str, Any] = {
        "R": size,
        "first_concentration": first_shape,
        "second_concentration": shape,
    }
    constants |= {"rated": 1, "distance": distance}
    scores = ", ".join(f"{score:g}" for score in table.scores)
    notes = [f"The weights are {weighting} in the scores {scores}."] if weighting else []
    return Setup(
        constants, size**2 - 1, notes, [Output(x, [x]) for x in ("kappa", "agreement", "chance")]
    )


def _structured(table: Table, options: Mapping[str, Any], book: PriorBook) -> Setup:
    structure = str(options.get("structure", "quasi_symmetry")).replace("-", "_")
    basis = structure_basis(structure, len(table.counts))
    words = structure.replace("_", "-")
    shape = _concentration(book, 1.0, "" if structure == "saturated" else words)
    constants = {"concentration": shape, "P": basis.shape[1], "basis": basis}
    return Setup(constants, basis.shape[1], [f"Structure: {words}."])


def _balanced(table: Table, _: Mapping[str, Any], book: PriorBook) -> Setup:
    size = len(table.counts)
    return Setup({"concentration": _concentration(book, 1.0, "equal margins")}, size * (size - 1))


def trend_scores(table: Table, options: Mapping[str, Any]) -> list[Floats | None]:
    """The scores of the rows and of the columns. The variable named `unordered` has none."""
    given, name = by_side(table, options.get("scores"), "scores"), options.get("unordered")
    free = None if name is None else side_of(table, name)
    if free in given:
        raise DataError(f"{name} cannot both be unordered and have scores. Keep one.")
    return [None if side == free else scores_of(table, side, given.get(side)) for side in (0, 1)]


def _ordered(table: Table, options: Mapping[str, Any], book: PriorBook) -> Setup:
    """Each variable's axes have a total variance of one over its levels, whatever its units."""
    from scipy.linalg import helmert

    if (rows_fixed := options.get("rows_fixed", False)) not in (True, False):
        raise BayesZooError(f"rows_fixed must be True or False, not {rows_fixed!r}.")
    axes, steps, notes = [], [], []
    labels = ["log_odds_ratio", "log_extreme_odds_ratio"]
    found = trend_scores(table, options)
    for (name, levels), scores in zip(sides(table), found, strict=True):
        if scores is None:
            axes.append(helmert(len(levels)).T * math.sqrt(len(levels) / (len(levels) - 1)))
            steps.append(axes[-1])
            labels = [f"log_odds_ratio[{level}]" for level in levels]
        else:
            axes.append(((scores - scores.mean()) / scores.std())[:, None])
            steps.append(np.array([[1 / scores.std()]]))
            notes.append(f"The scores of {name} are {listing(f'{x:g}' for x in scores)}.")
    basis, contrast = np.kron(*axes), np.kron(*steps)
    if len(contrast) == 1:
        contrast = np.vstack([contrast, np.ptp(axes[0]) * np.ptp(axes[1])])
    (prior,) = book.declared("slope", {"default": "normal(0, 1)"})
    slopes = basis.shape[1]
    if len(notes) == 1 and (prior.truncated or prior.name != "normal" or prior.arguments[0]):
        raise PriorError(
            "With an unordered variable the slopes have no direction, so their prior must be "
            "normal(0, sd)."
        )
    constants: dict[str, Any] = {
        "rows_fixed": int(rows_fixed),
        "P": slopes,
        "basis": basis,
        "M": len(contrast),
    }
    constants |= {"slope_prior": encode([prior] * slopes), "contrast": contrast}
    book.described["margins"] = "dirichlet(1)"
    return Setup(
        constants,
        sum(table.counts.shape) - 2 + slopes,
        notes,
        [Output("log_odds_ratio", labels, {"contrast": labels})],
    )


KINDS = {
    "ordered": Kind(
        _ordered, ("scores", "unordered", "rows_fixed"), False, MOST_SCORED_LEVELS, scored=True
    ),
    "table": Kind(_table, ("independent",), square=False),
    "ratings": Kind(_ratings, ("weighting",)),
    "structured": Kind(_structured, ("structure",), most_levels=MOST_SAMPLED_LEVELS),
    "balanced": Kind(_balanced, most_levels=MOST_SAMPLED_LEVELS),
}
