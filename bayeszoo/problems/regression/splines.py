"""Penalised splines s(x), as group terms whose effects are the weights of curved basis functions.

The curve is a natural cubic spline with a normal prior on its second derivative (Wood 2017, section
5.8). Its straight part is an ordinary coefficient, so `y ~ x` is `y ~ s(x)` with an sd of zero.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeszoo.errors import DataError
from bayeszoo.formulas.evaluation import Evaluator
from bayeszoo.formulas.formula import SmoothTerm
from bayeszoo.problems.regression.groups import Group
from bayeszoo.support.arrays import Array, Floats

FEWEST_VALUES = 4
_USUAL_KNOTS = 10


@dataclass(frozen=True)
class Spline(Group):
    """Every basis function enters every row. Its sd is the usual distance from a straight line."""

    @property
    def member(self) -> Array:
        return np.broadcast_to(np.arange(len(self.levels)), self.values.shape)

    @property
    def sd_labels(self) -> list[str]:
        return [f"{self.prefix}sd({self.name})"]

    @property
    def effect_labels(self) -> list[str]:
        return [f"{self.prefix}{self.name}[{number}]" for (number,) in self.levels]

    def sizes(self, weight: Floats, centre: Floats) -> Floats:
        return np.ones(1)


def spline_on(term: SmoothTerm, rows: Evaluator) -> Spline:
    """A term on these rows. Its knots and basis are learnt once, into the evaluator's state."""
    x, name = rows.column_of_numbers(term.x), f"s({term.x.name})"
    key = f"s({term.x.text}, {term.knots})"
    if key not in rows.state:
        rows.state[key] = _learn(x, rows.weight, term.knots, name)
    learnt = {part: np.array(value) for part, value in rows.state[key].items()}
    values = _cubics(x, learnt["knots"]) @ learnt["basis"]
    levels = [[str(number + 1)] for number in range(values.shape[1])]
    return Spline(name, [name], values, np.zeros(len(x), dtype=int), levels, len(levels))


def _cubics(x: Floats, knots: Floats) -> Floats:
    """One, x and |x - knot|^3 for each knot, in units of the knots' range."""
    at, marks = ((value - knots[0]) / np.ptp(knots) for value in (x, knots))
    return np.column_stack([np.ones(len(x)), at, np.abs(at[:, None] - marks) ** 3])


def _learn(x: Floats, weight: Floats, count: int | None, name: str) -> dict[str, Any]:
    distinct = np.unique(x)
    if len(distinct) < (count or FEWEST_VALUES):
        raise DataError(
            f"{name} needs at least {count or FEWEST_VALUES} distinct values, and has "
            f"{len(distinct)}. Use fewer knots, or treat it as a factor with C() or mo()."
        )
    knots = np.quantile(distinct, np.linspace(0, 1, count or min(_USUAL_KNOTS, len(distinct))))
    at_knots = _cubics(knots, knots)
    # Weights orthogonal to a line make the curve straight beyond the ends.
    natural = np.linalg.qr(at_knots[:, :2], mode="complete")[0][:, 2:]
    roughness, axes = np.linalg.eigh(natural.T @ at_knots[:, 2:] @ natural)
    curved = natural @ axes / np.sqrt(np.maximum(roughness, 1e-13 * roughness[-1]))
    columns = _cubics(x, knots) * np.sqrt(weight / weight.sum())[:, None]
    basis = np.vstack([-np.linalg.lstsq(columns[:, :2], columns[:, 2:] @ curved)[0], curved])
    # The data then inform each effect apart from the others, the smoothest first.
    _, sizes, turn = np.linalg.svd(columns @ basis, full_matrices=False)
    basis = basis @ turn.T / np.linalg.norm(sizes)
    return {"knots": knots.tolist(), "basis": (basis * np.where(basis[0] < 0, -1, 1)).tolist()}
