"""Finding a posterior's modes by optimising from draws of its prior."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from bayeszoo.engines.protocol import Engine, Nuts
from bayeszoo.errors import EngineError
from bayeszoo.inference.sampling.thresholds import LIMITS
from bayeszoo.numerics.ascent import ascend
from bayeszoo.numerics.curvature import Mode, axis_scales, find_mode
from bayeszoo.numerics.proposal import Proposal
from bayeszoo.support.arrays import Array, Floats, Gradient

_PRIOR_DRAWS = 256
_QUICK_STARTS, _THOROUGH_STARTS = 4, 16
_QUICK_SCAN, _MOST_SCANNED = 16, 4000  # points for each parameter, and in all
_ASCENT_STEPS, _NEWTON_STEPS = 150, 20
_POWERS = (1e-3, 0.03, 0.2, 0.5, 1.0)
_CONFLICT = 3.0  # standard deviations
_MOST_FAILURES = 3
# Newton steps for refining ends are rationed, as each takes a gradient for every parameter.
_MOST_REFINED_PARAMETERS = 1500


def first_mode(engine: Engine, start: Floats) -> Mode:
    """Where optimising from `start` ends. Past the size limit, its factor is a vector."""
    if engine.dim <= LIMITS.small_size:
        return find_mode(engine.gradient, start)
    point = start
    for _ in range(2):
        (point,), (value,) = ascend(engine.gradient, point[None], scales_at(engine, point), 150)
    if engine.dim <= LIMITS.hessian_size:
        return find_mode(engine.gradient, point, steps=8 if engine.dim > LIMITS.dense_size else 20)
    return Mode(point, float(value), scales_at(engine, point), bool(np.isfinite(value)))


def scales_at(engine: Engine, point: Floats) -> Floats:
    """The standard deviation that each coordinate's curvature at `point` implies."""
    (value,), (slope,) = engine.gradient(point[None])
    return axis_scales(engine.gradient, point, slope) if np.isfinite(value) else np.ones(len(point))


def rough_draws(
    prior: Engine | None, start: Floats, thorough: bool, rng: np.random.Generator
) -> Floats:
    """Points that cover a prior, which may be improper. Failing that, points about `start`."""
    if prior is not None:
        if not thorough and (mode := find_mode(prior.gradient, start, steps=8)).converged:
            return Proposal(mode.point, mode.factor, df=4).draw(_PRIOR_DRAWS, rng)
        with suppress(EngineError):
            # Shallow trees bound the time that an improper prior can take.
            run = Nuts(2, _PRIOR_DRAWS // 2, 150, int(rng.integers(2**31)), max_depth=5)
            return rng.permutation(prior.sample(run).points.reshape(_PRIOR_DRAWS, -1))
    reach = rng.permutation(np.geomspace(1, 30, _PRIOR_DRAWS))
    return np.asarray(start + reach[:, None] * rng.uniform(-1, 1, (_PRIOR_DRAWS, len(start))))


@dataclass
class ModeSearch:
    """A search that goes on, within fixed bounds, until further starts would find nothing new."""

    engine: Engine
    first: Mode
    prior: Engine | None
    draws: Floats  # from `rough_draws`
    rng: np.random.Generator
    settled: bool = True  # false if the bounds ended it while it was still finding modes
    _found: list[Mode] = field(default_factory=list)
    _refined: int = 0
    _failures: int = 0

    def run(self, thorough: bool) -> list[Mode]:
        """The distinct modes that hold real mass, heaviest first."""
        self._keep(self.first)
        if not (self._follow_conflict() or thorough):
            self._optimise_from([*self._spread(_QUICK_STARTS), *self._near(_QUICK_SCAN)])
            if len(self._found) == 1 and self.first.converged:
                return self._heavy()
        scan = int(np.clip(_MOST_SCANNED // self.engine.dim, 4, _PRIOR_DRAWS))
        arrivals, quiet, heavy = 0, 0, self._heavy()
        for _ in range(LIMITS.most_starts // _THOROUGH_STARTS):
            spread = self._spread(_THOROUGH_STARTS)
            near = [] if quiet else [*self._near(scan), *self._relabelled()]
            ends, values = self._optimise_from([*spread, *near])
            before, heavy = heavy, self._heavy()
            quiet = quiet + 1 if list(map(id, heavy)) == list(map(id, before)) else 0
            arrivals += int(self._is_near(heavy, ends, values)[: len(spread)].sum())
            count = len(heavy)
            # So many arrivals leave one of several like modes unvisited once in 400 times.
            enough = count * (math.log(count) + 6) if count > 1 else 6
            if count == 0 or (quiet and arrivals >= enough) or quiet >= 2 * count + 1:
                return heavy
            if count > LIMITS.most_modes or self._spent():
                break
        self.settled = len(heavy) == 1 or (quiet > 2 and not self._spent())
        return heavy[: LIMITS.most_modes]

    def _heavy(self) -> list[Mode]:
        ranked = sorted(self._found, key=lambda mode: -mode.log_mass)
        return [m for m in ranked if m.log_mass > ranked[0].log_mass - LIMITS.negligible_log_mass]

    def _best(self) -> Mode:
        return max(self._found, key=lambda mode: mode.log_mass, default=self.first)

    def _spread(self, count: int) -> Floats:
        """Draws of the prior: half as they come, and half the most probable of many."""
        draws = self.rng.permutation(self.draws)[: 8 * count]
        # Mixing in the best mode's coordinates tames those that the prior leaves unbounded.
        mixed = np.where(self.rng.random(draws.shape) < 0.5, draws, self._best().point)
        if self.engine.dim > 1:
            draws[1::4] = mixed[1::4]
        values = self.engine.log_density(draws)
        draws, values = draws[np.isfinite(values)], values[np.isfinite(values)]
        half = count // 2
        return np.vstack([draws[:half], draws[half:][np.argsort(-values[half:])[:half]]])

    def _near(self, scan: int) -> Iterator[Floats]:
        """Starts that differ from the best mode in one respect."""
        best, dim = self._best(), self.engine.dim
        if not best.converged:
            return
        # The mirror image, for a free sign.
        yield -best.point
        # Other humps along each parameter's prior range, for a narrow peak or a spike.
        grid = np.sort(np.vstack([self.rng.permutation(self.draws)[:scan], best.point]), axis=0).T
        points = np.where(np.eye(dim, dtype=bool)[:, None], grid[..., None], best.point)
        values = self.engine.log_density(points.reshape(-1, dim)).reshape(grid.shape)
        padded = np.pad(values, ((0, 0), (1, 1)), constant_values=-np.inf)
        humps = (values > padded[:, :-2]) & (values > padded[:, 2:]) & (grid != best.point[:, None])
        yield from points[humps][np.argsort(-values[humps])[: _THOROUGH_STARTS // 2]]

    def _relabelled(self) -> Floats:
        """The most probable of the known modes with two parameters swapped, for label switching."""
        heavy, dim = self._heavy(), self.engine.dim
        if not heavy or dim == 1:
            return np.empty((0, dim))
        count = min(32 * len(heavy), 256)
        points = np.array([heavy[at].point for at in self.rng.integers(len(heavy), size=count)])
        rows, first = np.arange(count), self.rng.integers(dim, size=count)
        second = (first + self.rng.integers(1, dim, count)) % dim
        points[rows, first], points[rows, second] = points[rows, second], points[rows, first]
        points = np.unique(points, axis=0)
        values = self.engine.log_density(points)
        values[self._is_near(self._found, points, values)] = -np.inf
        return np.asarray(points[np.argsort(-values)[: _THOROUGH_STARTS // 2]])

    def _follow_conflict(self) -> bool:
        """Whether the prior and the data disagree. If so, the mode on each side is tracked.

        Each is followed from the mode of one alone, as the other is brought back by degrees.
        """
        prior, first = self.prior, self.first
        if prior is None or not first.converged:
            return False
        pull = np.linalg.norm(prior.gradient(first.point[None])[1][0] @ first.factor)
        low, high = np.quantile(self.draws, [0.16, 0.84], axis=0)
        wide = (high - low > 2 * _CONFLICT * np.linalg.norm(first.factor, axis=1)).all()
        values = prior.log_density(np.vstack([first.point, self.draws[:32]]))
        surprised = values[0] < np.median(values[1:]) - _CONFLICT**2 / 2
        if wide and pull < 1 and not surprised:
            return False

        def tempered(of_prior: float, of_data: float, points: Floats) -> tuple[Floats, Floats]:
            with np.errstate(invalid="ignore"):
                value, slope = (
                    of_prior * before + of_data * (whole - before)
                    for whole, before in zip(
                        self.engine.gradient(points), prior.gradient(points), strict=True
                    )
                )
            return np.where(np.isfinite(value), value, -np.inf), slope

        (likeliest,), _ = self._ascend(partial(tempered, _POWERS[0], 1), first.point[None])
        pulled = np.linalg.norm(first.inverse @ (likeliest - first.point)) > _CONFLICT
        if not (pulled or surprised):
            return False
        if self.engine.dim > LIMITS.small_size:
            self._optimise_from([likeliest])
            return False
        for point, path in (
            (likeliest, [(power, 1) for power in _POWERS]),
            (first.point, [(1, power) for power in _POWERS]),
        ):
            for powers in path:
                mode = find_mode(partial(tempered, *powers), point, steps=2 * _NEWTON_STEPS)
                point = mode.point if mode.converged else point
            self._keep(mode)
        return True

    def _optimise_from(self, starts: list[Floats]) -> tuple[Floats, Floats]:
        """Keep each new mode that the starts lead to, and return their ends and log densities."""
        engine = self.engine
        if not starts:
            return np.empty((0, engine.dim)), np.empty(0)
        known = partial(self._is_near, self._found)
        ends, values = self._ascend(engine.gradient, np.array(starts), known)
        self._failures = 0
        for at in np.argsort(-values):
            # A broad mode can outweigh a higher one, but not from any depth.
            floor = self._best().log_density - 25 - 2 * engine.dim if self._found else -np.inf
            if not values[at] > floor or self._failures >= _MOST_FAILURES or self._spent():
                break
            if not known(ends[at, None], values[at, None])[0]:
                self._refined += 1
                self._keep(find_mode(engine.gradient, ends[at], steps=_NEWTON_STEPS))
        return ends, values

    def _ascend(
        self,
        gradient: Gradient,
        starts: Floats,
        arrived: Callable[[Floats, Floats], Array] | None = None,
    ) -> tuple[Floats, Floats]:
        best, stride = self._best(), self.draws.std(axis=0)
        factor = best.factor if best.converged else np.ones(self.engine.dim)
        stride = np.maximum(stride, 5 * np.linalg.norm(best.factor, axis=1) * best.converged)
        return ascend(gradient, starts, factor, _ASCENT_STEPS, arrived=arrived, stride=stride)

    def _spent(self) -> bool:
        return self._refined >= min(max(_MOST_REFINED_PARAMETERS // self.engine.dim, 4), 100)

    def _keep(self, mode: Mode) -> None:
        if not mode.converged:
            self._failures += 1
        elif not self._is_near(self._found, mode.point[None], np.array([mode.log_density]), 0.5)[0]:
            self._found.append(mode)

    @staticmethod
    def _is_near(modes: list[Mode], points: Floats, values: Floats, radius: float = 3) -> Array:
        """Which points are near one of the modes, with about the density that it implies."""
        near = np.zeros(len(points), bool)
        for mode in modes:
            standard = (points - mode.point) @ mode.inverse.T
            drop = np.vecdot(standard, standard) / 2
            miss = np.abs(mode.log_density - drop - values)
            near |= (2 * drop < radius**2) & (miss < 0.1 + drop / 2)
        return near
