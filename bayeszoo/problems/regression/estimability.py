"""Which rows a design can predict, once columns that added nothing to it have been dropped."""

from dataclasses import dataclass

import numpy as np

from bayeszoo.formulas.design import Design
from bayeszoo.support.arrays import Array, Floats

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Aliases:
    """Combinations of a design's columns, dropped ones included, that are zero in every fitted row.

    The data say nothing of a row, or of a linear function of the coefficients, that has any part
    along one of them.
    """

    directions: Floats  # (columns, dropped)
    constants: Floats  # what is subtracted from each, where cutpoints stand for the intercept
    tolerance: Floats

    def estimable(self, matrix: Floats) -> Array:
        """Whether each row of a full design obeys the same relations as the fitted rows."""
        allowed = self.tolerance + _ROUNDING * np.abs(matrix) @ np.abs(self.directions)
        return np.asarray(
            (np.abs(matrix @ self.directions - self.constants) <= allowed).all(axis=1)
        )


def aliases_in(full: Design, kept: list[str], cutpoints: bool) -> Aliases:
    """How each column of the fitted design that is not among `kept` follows from those that are."""
    is_kept = np.isin(full.names, kept)
    others = np.column_stack([full.matrix[:, is_kept], np.full(len(full.matrix), float(cutpoints))])
    dropped, sizes = full.matrix[:, ~is_kept], np.abs(others).max(axis=0)
    sizes[sizes == 0] = 1
    weights = np.linalg.lstsq(others / sizes, dropped)[0] / sizes[:, None]
    directions = np.eye(len(full.names))[:, ~is_kept]
    directions[is_kept] = -weights[:-1]
    misfit = np.abs(dropped - others @ weights).max(axis=0)
    return Aliases(directions, weights[-1], 10 * misfit + _ROUNDING * np.abs(dropped).max(axis=0))
