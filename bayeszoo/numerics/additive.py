"""Many values of a costly function from a few, where it is linear in x and exp(x).

Coefficients, positive scales and ordered cutpoints are all such functions of Stan's unconstrained
coordinates.
"""

from collections.abc import Callable

import numpy as np

from bayeszoo.support.arrays import Floats

_CHECKS = 8
_TOLERANCE = 1e-10  # as a share of each value's range
_WIDEST = 30.0


def additive_values(
    function: Callable[[Floats], dict[str, Floats]], points: Floats
) -> dict[str, Floats] | None:
    """`function(points)`, or None unless that form reproduces it at points held back as checks."""
    count, dim = points.shape
    if count < 4 * (2 * dim + _CHECKS):
        return None
    columns = np.ascontiguousarray(points.T)
    low, high = columns.min(axis=1), columns.max(axis=1)
    centre, reach = (low + high) / 2, (high - low) / 2
    if not (reach > 0).all():
        return None
    checks = np.r_[: _CHECKS - 2, columns[0].argmin(), columns[-1].argmax()]
    # Each axis is probed at both ends of its range, so nothing is extrapolated.
    ends = np.diag(reach)
    probed = function(np.vstack([centre, centre + ends, centre - ends, points[checks]]))
    found, moved = {}, points - centre
    for name, values in probed.items():
        flat = values.reshape(len(values), -1)
        up, down = flat[1 : dim + 1] - flat[0], flat[dim + 1 : -_CHECKS] - flat[0]
        allowed = _TOLERANCE * np.ptp(flat, axis=0)
        curved = (np.abs(up + down) > allowed).any(axis=1)
        if not np.isfinite(flat).all() or (reach[curved] > _WIDEST).any():
            return None
        # The even part gives the multiple of exp, and the rest of the odd part is linear.
        half = reach[curved, None]
        growth = (up + down)[curved] / (2 * np.sinh(half / 2)) ** 2
        odd = (up - down) / 2
        odd[curved] -= growth * np.sinh(half)
        whole = flat[0] + moved @ (odd / reach[:, None])
        if curved.any():
            whole += np.expm1(moved[:, curved]) @ growth
        if not (np.abs(whole[checks] - flat[-_CHECKS:]) <= allowed).all():
            return None
        found[name] = whole.reshape(-1, *values.shape[1:])
    return found
