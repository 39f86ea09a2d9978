"""Drawing in the long tails of the parameters that a hypothesis compares.

All take the same increasing map, asinh, so a boundary such as a > b stays a plane.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeszoo.engines.protocol import Variables
from bayeszoo.fits.hypotheses.independent_parts import involved
from bayeszoo.fits.hypotheses.sides import Side
from bayeszoo.support.arrays import Array, Floats

_FAR, _MANY = 5, 0.01  # a tail is long if this share of the draws lie so many spreads out


def warped(side: Side, names: list[str]) -> Side | None:
    """The side with short tails on the named parameters, or None if they have them already."""
    chosen = involved(side, names)
    if chosen.sum() < 2 or np.mean(np.abs(side.some_draws(1000)[:, chosen]) > _FAR) < _MANY:
        return None
    warp = _Warp(side, chosen, np.median(side.centre[chosen]), np.median(side.scale[chosen]))
    draws = side.draws.copy()
    draws[..., chosen] = np.arcsinh((draws[..., chosen] - warp.centre) / warp.scale)
    return replace(side, density=warp, write=warp.write, draws=draws)


@dataclass(frozen=True)
class _Warp:
    side: Side
    chosen: Array
    centre: Any
    scale: Any

    def log_density(self, points: Floats) -> Floats:
        return self.side.density.log_density(self._plain(points)) + self._log_jacobian(points)

    def gradient(self, points: Floats) -> tuple[Floats, Floats]:
        value, slope = self.side.density.gradient(self._plain(points))
        own = points[:, self.chosen]
        slope[:, self.chosen] = slope[:, self.chosen] * self.scale * np.cosh(own) + np.tanh(own)
        return value + self._log_jacobian(points), slope

    def write(self, points: Floats, **options: Any) -> Variables:
        return self.side.write(self._plain(points), **options)

    def _plain(self, points: Floats) -> Floats:
        return np.where(
            self.chosen, self.centre + self.scale * np.sinh(points * self.chosen), points
        )

    def _log_jacobian(self, points: Floats) -> Floats:
        return np.asarray(np.log(self.scale * np.cosh(points[:, self.chosen])).sum(axis=1))
