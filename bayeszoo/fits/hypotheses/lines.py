"""A hypothesis's share of a distribution, averaged over parallel lines through its draws.

On each line the share is a one-dimensional integral (Gelfand, Smith and Lee 1992). That takes no
shape for granted, so it serves curved quantities and many parameters alike, if the hypothesis has
at most one equality and is not far from the draws.
"""

import math

import numpy as np

from bayeszoo.fits.hypotheses.charts import STEP, jacobian
from bayeszoo.fits.hypotheses.claims import Statement, binding
from bayeszoo.fits.hypotheses.quadrature import UNKNOWN
from bayeszoo.fits.hypotheses.sides import Side, batches
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.numerics.logs import log_mean_exp
from bayeszoo.numerics.pareto import PARETO_LIMIT, pareto_k
from bayeszoo.numerics.ratios import effective_count
from bayeszoo.numerics.two_sided import chain_variance
from bayeszoo.support.arrays import Floats

_LINES, _MOST_DIFFERENCED = 1000, 1000
_NODES, _SPACING = np.arange(-18, 19), 0.22  # of t, where the distance along a line is sinh(t)
_BISECTIONS, _GRID_ERROR = 14, 0.002
_FEWEST_EFFECTIVE, _HEAVY_WEIGHT = 50, 10


def share_on_lines(
    side: Side, statement: Statement, rng: np.random.Generator, steepest: bool
) -> Evidence:
    """The log of a probability, or with an equality, of a density.

    The lines follow the equality, or else the rarest inequality: along its `steepest` slope, or as
    the draws move with it.
    """
    if statement.equalities[1:] or not side.mixed or (steepest and side.dim > _MOST_DIFFERENCED):
        return UNKNOWN
    points = side.some_draws(_LINES)
    with np.errstate(all="ignore"):
        direction = _direction(side, statement, points, steepest)
        parts = batches(points, len(_NODES) * side.dim)
        logs = np.hstack([_log_shares(side, statement, part, direction, rng) for part in parts])
    if not math.isfinite(log_mean := log_mean_exp(logs)):
        return UNKNOWN
    weights = np.exp(logs - log_mean)
    variance = chain_variance(weights.reshape(len(side.draws), -1)) if weights.std() > STEP else 0
    light = weights.max() < _HEAVY_WEIGHT or pareto_k(logs) < PARETO_LIMIT
    enough = effective_count(weights) > _FEWEST_EFFECTIVE
    return Evidence(log_mean, math.sqrt(variance + _GRID_ERROR**2), "lines", light and enough)


def _direction(side: Side, statement: Statement, points: Floats, steepest: bool) -> Floats:
    excesses = side.excesses(statement.equalities or binding(statement.alternatives[0]))
    values = excesses(points)
    rarest = (values > 0).sum(axis=0).argmin()
    ranks = values[:, rarest].argsort().argsort()
    slopes = (ranks - ranks.mean()) / ranks.std() @ np.clip(points, -4, 4) / len(points)
    # Among many parameters, chance correlations would add up to a poor direction.
    noise = min(3.5 / math.sqrt(len(points)), np.abs(slopes).max())
    slopes = np.where(np.abs(slopes) >= noise, slopes, 0)
    if steepest:
        slopes = jacobian(excesses, points[ranks.argsort()[len(ranks) // 2]])[rarest]
    direction = slopes / np.abs(slopes).max()
    # The unit is the usual spread on a line.
    some = points[:: len(points) // 32 + 1]
    ends = (side.log_density(some + step * direction) for step in (-0.1, 0, 0.1))
    curvature = np.median(np.array([-1, 2, -1]) @ np.array(list(ends))) / 0.01
    return np.asarray(direction / math.sqrt(max(curvature, 0.25)))


def _log_shares(
    side: Side, statement: Statement, points: Floats, direction: Floats, rng: np.random.Generator
) -> Floats:
    nodes = _SPACING * (_NODES + rng.random((len(points), 1)) - 0.5)
    distances = np.sinh(nodes)
    grid = (points[:, None] + distances[..., None] * direction).reshape(-1, side.dim)
    heights = side.log_density(grid).reshape(nodes.shape) + np.log(_SPACING * np.cosh(nodes))
    whole = np.logaddexp.reduce(heights, axis=1)
    if not statement.equalities:
        true = statement.satisfied(side.values(grid, statement.names)).reshape(nodes.shape) > 0
        return np.asarray(np.logaddexp.reduce(np.where(true, heights, -np.inf), axis=1) - whole)
    excess = side.excesses(statement.equalities)
    signs = np.sign(excess(grid)).reshape(nodes.shape)
    line, at = np.nonzero(signs[:, 1:] * signs[:, :-1] < 0)
    found = np.full(len(points), -np.inf)
    if not len(line):
        return found
    low, high = distances[line, at], distances[line, at + 1]
    for _ in range(_BISECTIONS):
        roots = points[line] + np.outer(middle := (low + high) / 2, direction)
        beyond = np.sign(excess(roots)[:, 0]) == signs[line, at]
        low, high = np.where(beyond, middle, low), np.where(beyond, high, middle)
    slopes = (excess(roots + STEP * direction) - excess(roots - STEP * direction))[:, 0] / STEP / 2
    true = statement.satisfied(side.values(roots, statement.names)) > 0
    logs = side.log_density(roots) - np.log(np.abs(slopes))
    np.logaddexp.at(found, line, np.where(true & np.isfinite(logs), logs, -np.inf))
    return np.asarray(found - whole)
