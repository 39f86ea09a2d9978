"""Coordinates in which group effects are nearly standard normal, however full the groups are.

The program centres and scales each effect by a quadratic guess at its group's likelihood. This
finds that guess from the program's own pointwise log likelihood. A poor guess only slows sampling.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from bayeszoo.engines.protocol import Variables
from bayeszoo.numerics.curvature import axis_scales, find_mode, optimise_roughly
from bayeszoo.problems.problem import Problem
from bayeszoo.support.arrays import Floats

_ROUNDS = 8
_SETTLED = 0.2  # in standard deviations of an effect
_FEW_PARAMETERS = 60
_FEW_GROUPS = 12
_MOST_MEASURED = 400
_MOST_SHARE = 0.995


def tune_groups(problem: Problem, scale: float) -> Problem:
    """The same posterior in better coordinates. `scale` is a usual size of an effect."""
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
            point = find_mode(engine.gradient, start).point
        else:
            scales = np.ones(engine.dim)
            scales[:-effects] = axis_scales(engine.gradient, start, slope, engine.dim - effects)
            point = optimise_roughly(engine.gradient, start, scales)
        problem = replace(problem, start=point)
        if np.abs(point[-effects:]).max() < _SETTLED:
            break
    return _with_widening(problem, point)


def unwidened(coefficients: int, spreads: int) -> dict[str, Floats]:
    """The data under which the program takes theta as it is."""
    return {
        "widening": np.zeros((coefficients, spreads)),
        "usual_spread": np.zeros(spreads),
        "pivot": np.zeros(coefficients),
    }


def _with_widening(problem: Problem, point: Floats) -> Problem:
    """Measure the share of each coefficient's variance that each spread accounts for."""
    constants = problem.constants
    size, count, effects = constants["P"], constants["Q"], constants["U"]
    if size == 0 or min(constants["levels"]) > _FEW_GROUPS or len(point) > _MOST_MEASURED:
        return problem
    engine = problem.posterior()
    # The parameters end with theta, the spreads, the correlations and the effects.
    first = len(point) - effects - constants["R"] - count - size
    free = np.r_[first : first + size, len(point) - effects : len(point)]
    scales = axis_scales(engine.gradient, point, engine.gradient(point[None])[1][0])[free]

    def log_variances(at: Floats) -> Floats:
        moved = np.tile(at, (len(free) + 1, 1))
        moved[np.arange(len(free)), free] += 1e-3 * scales
        slopes = engine.gradient(moved)[1][:, free] * scales
        covariance = np.linalg.pinv(np.nan_to_num(slopes[-1] - slopes[:-1]), hermitian=True)
        return np.asarray(np.log(np.abs(np.diag(covariance)[:size]) + 1e-300))

    here, nudges = log_variances(point), 0.1 * np.eye(len(point))[first + size :][:count]
    share = np.clip([(log_variances(point + nudge) - here) / 0.2 for nudge in nudges], 0, 1).T
    share *= _MOST_SHARE / np.maximum(share.sum(axis=1, keepdims=True), _MOST_SHARE)
    share[np.isfinite(constants["theta_prior"][:, 4:6]).any(axis=1)] = 0  # a bound must stay put
    values = engine.generate(point[None], wanted=["theta", "spread"])
    usual = values["spread"][0]
    found = {"widening": share / usual**2, "usual_spread": usual}
    return replace(problem, constants=constants | found | {"pivot": values["theta"][0]})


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
    constants, x = problem.constants, rows["X"]
    information, slopes, coupling, first, effects = [], [], [], 0, 0
    for levels, width in zip(constants["levels"], constants["width"], strict=True):
        z, member = (rows[name][:, first : first + width] for name in ("Z", "member"))
        codes = member[:, 0] - 1 - effects
        own = (z * found["effect"][0][member - 1]).sum(axis=1)
        for column in z.T:
            information += [np.bincount(codes, bend * column * other, levels) for other in z.T]
            slopes.append(np.bincount(codes, column * (score + bend * own), levels))
            sums = [np.bincount(codes, bend * column * predictor, levels) for predictor in x.T]
            coupling.append(np.reshape(sums, (-1, levels)).T)
        first, effects = first + width, effects + levels * width
    pull, coupled = np.concatenate(slopes), np.concatenate(coupling)
    if "beta" in found:
        coupled = _shared_out(coupled, found["factor"][0], constants)
        pull += coupled @ found["beta"][0]
    return {"information": np.concatenate(information), "pull": pull, "coupling": coupled}


def _shared_out(coupling: Floats, factor: Floats, constants: dict[str, Any]) -> Floats:
    """When a coefficient moves, each term undoes its share of the change, not all of it.

    The shares follow how much variance each term's effects would add to that coefficient.
    """
    basis, parts, row, column = constants["basis"], [], 0, 0
    slack = np.empty((constants["G"], len(basis)))
    for term, (levels, width) in enumerate(
        zip(constants["levels"], constants["width"], strict=True)
    ):
        parts.append(coupling[row : row + levels * width] @ basis)
        spread = factor[column : column + width, column : column + width]
        slack[term] = (
            np.square(spread.T @ parts[-1].reshape(width, -1)).reshape(-1, len(basis)).sum(axis=0)
        )
        row, column = row + levels * width, column + width
    shares = slack / np.maximum(slack.sum(axis=0), 1e-300)
    shared = np.vstack([part * share for part, share in zip(parts, shares, strict=True)])
    return np.asarray(shared @ np.linalg.inv(basis))
