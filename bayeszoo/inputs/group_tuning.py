"""Coordinates in which group effects are nearly standard normal, however full the groups are.

The program centres and scales each effect by a quadratic guess at its group's likelihood. This
finds that guess from the program's own pointwise log likelihood. A poor guess only slows sampling.
"""

from dataclasses import replace

import numpy as np

from bayeszoo.arrays import Floats
from bayeszoo.engines.protocol import Variables
from bayeszoo.numerics.curvature import axis_scales, climb_roughly, find_peak
from bayeszoo.problem import Problem

_ROUNDS = 8
_SETTLED = 0.2  # in standard deviations of an effect
_FEW_PARAMETERS = 60


def tune_groups(problem: Problem, scale: float) -> Problem:
    """The same posterior in better coordinates. `scale` is a usual size for the linear predictor."""
    effects = problem.constants["U"]
    point = problem.start_for(problem.prior())
    for _ in range(_ROUNDS):
        guess = _quadratic_guess(problem, point, 1e-3 * scale)
        if not all(np.isfinite(values).all() for values in guess.values()):
            break
        tuned = replace(problem, constants=problem.constants | guess)
        engine = tuned.posterior()
        start = np.concatenate([point[:-effects], np.zeros(effects)])
        (value,), (slope,) = engine.gradient(start[None])
        if np.isfinite(value):
            problem = tuned
        else:  # A guess made far from the data overshoots, so climb in the old coordinates.
            engine = problem.posterior()
            start, slope = point, engine.gradient(point[None])[1][0]
        if engine.dim <= _FEW_PARAMETERS:
            point = find_peak(engine.gradient, start).point
        else:
            scales = np.ones(engine.dim)
            scales[:-effects] = axis_scales(engine.gradient, start, slope, engine.dim - effects)
            point = climb_roughly(engine.gradient, start, scales)
        problem = replace(problem, start=point)
        if np.abs(point[-effects:]).max() < _SETTLED:
            break
    return problem


def row_derivatives(
    problem: Problem, point: Floats, step: float
) -> tuple[Floats, Floats, Floats, Variables]:
    """Each row's log likelihood, its slope and bend in the linear predictor, and the outputs."""
    size = problem.size
    shifted = problem.take(np.tile(np.arange(size), 3))
    shifted.rows["offsets"] = shifted.rows["offsets"] + np.repeat([-step, 0, step], size)
    found = shifted.bind(prior_only=True, pointwise=True).generate(point[None])
    below, at, above = found["log_lik"].reshape(3, size) * problem.rows["weight"]
    return at, (above - below) / (2 * step), np.maximum(2 * at - above - below, 0) / step**2, found


def _quadratic_guess(problem: Problem, point: Floats, step: float) -> dict[str, Floats]:
    """Each group's information, and its pull on the effects when the coefficients are zero."""
    rows = problem.rows
    _, score, bend, found = row_derivatives(problem, point, step)
    fixed = rows["X"] @ found["beta"][0] if "beta" in found else 0
    information, pull, coupling, first = [], [], [], 0
    for levels, width in zip(problem.constants["levels"], problem.constants["width"], strict=True):
        z, member = (rows[name][:, first : first + width] for name in ("Z", "member"))
        codes = member[:, 0] - 1 - sum(len(part) for part in pull)
        own = (z * found["effect"][0][member - 1]).sum(axis=1)
        for column in z.T:
            information += [np.bincount(codes, bend * column * other, levels) for other in z.T]
            pull.append(np.bincount(codes, column * (score + bend * (fixed + own)), levels))
            sums = [np.bincount(codes, bend * column * x, levels) for x in rows["X"].T]
            coupling.append(np.reshape(sums, (-1, levels)).T)
        first += width
    parts = {"information": information, "pull": pull, "coupling": coupling}
    return {name: np.concatenate(pieces) for name, pieces in parts.items()}
