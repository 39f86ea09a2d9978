"""The patterns that a square table may follow, and the distances between its levels."""

import numpy as np

from bayeszoo.errors import DataError, listing, require_choice
from bayeszoo.reading.two_way.counts import Table
from bayeszoo.support.arrays import Floats

# Each log-linear structure has one effect for each value of these groupings of the cells.
STRUCTURES = {
    "saturated": ("cell",),
    "symmetry": ("pair",),
    "quasi_symmetry": ("pair", "row"),
    "quasi_independence": ("row", "column", "diagonal"),
    "independence": ("row", "column"),
}
WEIGHTINGS = {"linear": 1, "quadratic": 2}
MOST_SAMPLED_LEVELS = 12


def structure_basis(structure: str, size: int) -> Floats:
    """Orthonormal columns that span a structure's log probabilities, up to their constant."""
    require_choice("structure", structure, STRUCTURES)
    row, column = np.divmod(np.arange(size**2), size)
    groupings = {
        "cell": row * size + column,
        "pair": np.minimum(row, column) * size + np.maximum(row, column),
        "row": row,
        "column": column,
        "diagonal": np.where(row == column, row, -1),
    }
    basis = np.full((size**2, 1), 1 / size)
    # Gram-Schmidt, since the axes of an SVD may differ between machines, and saved draws use them.
    for name in STRUCTURES[structure]:
        for value in np.unique(groupings[name]):
            effect = (groupings[name] == value).astype(float)
            effect -= basis @ (effect @ basis)
            if (length := np.linalg.norm(effect)) > 1e-6:
                basis = np.column_stack([basis, effect / length])
    return basis[:, 1:]


def distances(table: Table, weighting: str | None) -> Floats:
    """How far each two ratings disagree, from 0 to 1: one less kappa's weights."""
    size = len(table.counts)
    if weighting is not None:
        require_choice("weighting", weighting, list(WEIGHTINGS))
    if weighting is None or size == 2:
        return 1 - np.eye(size)
    if not table.ordered:
        raise DataError(
            f"{weighting.capitalize()} weights need the order of the levels "
            f"({listing(table.row_levels)}). Give it with the levels option, lowest first."
        )
    return score_distances(np.asarray(table.scores), weighting)


def score_distances(scores: Floats, weighting: str) -> Floats:
    """As `distances`, for ordered levels with these scores."""
    gaps = abs(np.subtract.outer(scores, scores))
    return np.asarray((gaps / gaps.max()) ** WEIGHTINGS[weighting])
