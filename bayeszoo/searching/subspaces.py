"""Submodels as subspaces of the largest model.

Under the default g-prior, the slopes of theta are standard normal in whitened coordinates. A
submodel's own g-prior is the standard normal on the subspace that its centred columns span there,
so one program bound to one data set serves every model.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeszoo.problems.regression.coefficient_names import coefficients_of
from bayeszoo.problems.regression.coefficients import aliased_columns
from bayeszoo.problems.regression.preparing import aliases_of, predictors_of
from bayeszoo.searching.submodels import Submodels
from bayeszoo.support.arrays import Array, Floats

_ROUNDING = 1e-13  # of a column's size: any less spread makes it a constant


@dataclass(frozen=True)
class Subspace:
    """A point phi of a submodel is theta = axes @ phi in the largest model."""

    axes: Floats
    triangle: Floats
    chosen: Array

    @property
    def basis(self) -> Floats:
        """From phi to every coefficient, with exact zeros for those that the model lacks."""
        basis = np.zeros((len(self.chosen), len(self.triangle)))
        basis[self.chosen] = np.linalg.inv(self.triangle)
        return basis


class NestedSubmodels(Submodels):
    @cached_property
    def coordinates(self) -> Floats:
        """Each coefficient of `plain` as a value of theta: its column's mean and centred part."""
        inverse: Floats = np.linalg.inv(self.problem.constants["basis"])
        if len(inverse) == len(self.coefficients):
            return inverse
        from scipy.linalg import block_diag

        blocks, constant = [], []
        for aliases, full in zip(
            aliases_of(self.problem), predictors_of(self.problem), strict=True
        ):
            # Each dropped column is a combination of those that were kept.
            design, dropped = full.design.matrix, ~np.isin(full.design.names, self._kept(full.name))
            combinations = np.eye(len(dropped))
            combinations[:, dropped] -= aliases.directions
            blocks += [combinations[~dropped]] * len(full.prefixes)
            flat = np.ptp(design, axis=0) <= _ROUNDING * np.abs(design).max(axis=0)
            constant += [flat] * len(full.prefixes)
        found = inverse @ block_diag(*blocks)
        found[np.ix_(self._slopes, np.hstack(constant))] = 0
        return np.asarray(found)

    def columns(self, models: Sequence[int]) -> Array:
        """Whether each model (row) has each coefficient, less those that it would drop."""
        chosen = np.array(self.space.membership(models)[:, self.owners] | (self.owners < 0))
        if len(self.coordinates) < len(self.coefficients):
            centred = self.coordinates[self._slopes]
            for row in chosen:
                slopes = np.flatnonzero(row & (self.owners >= 0))
                row[slopes[aliased_columns(centred[:, slopes], 0.0 * slopes, False)]] = False
        return chosen

    def subspace(self, model: int) -> Subspace:
        chosen = self.columns([model])[0]
        # The intercept's column is the first axis, which the factorisation keeps up to its sign.
        axes, triangle = np.linalg.qr(self.coordinates[:, chosen])
        signs = np.sign(np.diag(triangle))
        return Subspace(axes * signs, triangle * signs[:, None], chosen)

    def _kept(self, predictor: str) -> list[str]:
        return [one.column for one in coefficients_of(self.problem) if one.predictor == predictor]

    @cached_property
    def _slopes(self) -> Array:
        """Marks the elements of theta that are not intercepts."""
        return np.array([not one.is_intercept for one in coefficients_of(self.problem)], dtype=bool)
