"""A regression's rows as sparse maps from its coefficients to its linear predictors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from bayeszoo.support.arrays import Array, Floats

_DENSE_SHARE = 0.1  # a map this full is multiplied faster as an array


@dataclass(frozen=True)
class LinearMap:
    """For each linear predictor, a matrix with a row for each row of data.

    Its columns multiply beta, then the group and spline effects, then a one for the offset.
    """

    matrices: list[Any]

    @classmethod
    def of(
        cls, constants: Mapping[str, Any], rows: Mapping[str, Array], columns: Array | None = None
    ) -> "LinearMap":
        """From the data of regression/data.stan. `rows` may hold only some `columns` of X."""
        design, slots, member = rows["X"], rows["Z"], rows["member"]
        columns = np.arange(design.shape[1]) if columns is None else columns
        offsets, owner = rows["offsets"].reshape(len(design), -1), np.asarray(constants["owner"])
        last, start, matrices = constants["B"] + constants["U"], 0, []
        for at, (first, end) in enumerate(constants["span"]):
            fixed = np.flatnonzero((first <= columns + 1) & (columns < end))
            varying = np.flatnonzero(owner[: slots.shape[1]] == at + 1)
            values = np.hstack([design[:, fixed], slots[:, varying], offsets[:, at : at + 1]])
            places = np.full(values.shape, last, dtype=np.int32)
            places[:, : len(fixed)] = start + columns[fixed] + 1 - first
            places[:, len(fixed) :][:, : len(varying)] = constants["B"] + member[:, varying] - 1
            used = values != 0
            starts = np.append(0, used.sum(axis=1).cumsum()).astype(np.int32)
            shape = (len(values), last + 1)
            matrices.append(sparse.csr_array((values[used], places[used], starts), shape))
            start += end - first + 1
        return cls(matrices)

    def __len__(self) -> int:
        return int(self.matrices[0].shape[0])

    def __sub__(self, other: "LinearMap") -> "LinearMap":
        return LinearMap([a - b for a, b in zip(self.matrices, other.matrices, strict=True)])

    def take(self, rows: slice | Array) -> "LinearMap":
        return LinearMap([matrix[rows] for matrix in self.matrices])

    def times(self, columns: Floats, blocks: int = 1) -> Floats:
        """The product with (coefficients, draws), shaped (predictors, rows, draws).

        With `blocks`, the draws are cut into that many runs, and successive rows take them in turn,
        so that each run of draws can have rows of its own.
        """
        size, draws = columns.shape
        if blocks > 1:
            columns = columns.reshape(size * blocks, -1)
        found = np.empty((len(self.matrices), len(self), columns.shape[1]))
        for matrix, place in zip(self.matrices, found, strict=True):
            if blocks > 1:
                block = np.repeat(np.arange(len(self)) % blocks, np.diff(matrix.indptr))
                parts = (matrix.data, matrix.indices * blocks + block, matrix.indptr)
                place[:] = sparse.csr_array(parts, (len(self), size * blocks)) @ columns
            elif matrix.nnz > _DENSE_SHARE * size * len(self) and draws > 1:
                np.matmul(matrix.toarray(), columns, out=place)
            else:
                place[:] = matrix @ columns
        return found.reshape(len(found), -1, draws)

    def weighted_sums(self, weights: Floats) -> Floats:
        """From weights (predictors, sums, rows), each sum of rows: (sums, coefficients)."""
        pairs = zip(self.matrices, weights, strict=True)
        return np.asarray(sum(matrix.T @ weight.T for matrix, weight in pairs)).T
