"""The fastest sampler that passes its checks. Every route targets the exact posterior."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bayeszoo.engines.protocol import Chains, Engine, Nuts
from bayeszoo.errors import EngineError, ModelError
from bayeszoo.inference.sampling.approximation import (
    MOST_DENSE,
    Normal,
    at_mode,
    heaviest_modes,
    scattered_searches,
    widened,
)
from bayeszoo.inference.sampling.diagnostics import Diagnostics
from bayeszoo.inference.sampling.metropolis import MOST_MISFIT, sample_independently
from bayeszoo.inference.sampling.settings import Geometry, Settings
from bayeszoo.support.arrays import Floats

ROUTES = {
    "exact": "exact draws from the closed-form posterior",
    "independence": "an independence Metropolis-Hastings sampler",
    "curvature": "Stan's NUTS with a metric from the posterior's curvature",
    "nuts": "Stan's NUTS with full adaptation",
}
_STEP_SIZE_WARMUP = 100
_FULL_WARMUP = 1000
_CAUTIOUS = 0.95
_MOST_RUNS = 3
# Past these, the geometry is wrong, and more or smaller steps only cost time.
_HOPELESS_R_HAT, _HOPELESS_SHARE = 1.06, 0.03
# A warm-up has too few draws to estimate a larger dense metric.
_MOST_ADAPTED_DENSE = 50
_MOST_MISFIT_EACH = 2.0


def sample(engine: Engine, settings: Settings, geometry: Geometry | None = None) -> Chains:
    """Posterior draws. See `sample_checked`."""
    return sample_checked(engine, settings, geometry or Geometry())[0]


def sample_checked(
    engine: Engine, settings: Settings, geometry: Geometry
) -> tuple[Chains, Diagnostics]:
    """The first route's draws that pass the diagnostics, or else those that came nearest."""
    if engine.dim == 0:
        raise ModelError("The model has no parameters, so there is nothing to sample.")
    settings.require_room(engine.dim)
    best = None
    for attempt in _attempts(engine, settings, geometry, np.random.default_rng(settings.seed)):
        if best is None or _faults(attempt[1]) <= _faults(best[1]):
            best = attempt
        if not any(_faults(best[1])):
            break
    assert best is not None
    return best


def _faults(diagnostics: Diagnostics) -> tuple[bool, int]:
    return not diagnostics.mixed, diagnostics.divergences


def _attempts(
    engine: Engine, settings: Settings, geometry: Geometry, rng: np.random.Generator
) -> Iterator[tuple[Chains, Diagnostics]]:
    normal, starts = _survey(engine, settings.chains, geometry, rng)
    curvature = normal.factor if normal and normal.factor.ndim == 2 else None

    def runs(nuts: Nuts, route: str) -> Iterator[tuple[Chains, Diagnostics]]:
        """A run, then longer or more careful ones while that is all that it lacks."""
        thin = 1
        for _ in range(_MOST_RUNS):
            long = engine.sample(replace(nuts, draws=thin * nuts.draws))
            chains = replace(long.thinned(thin), route=route, curvature=curvature)
            yield chains, (diagnostics := Diagnostics.of(chains))
            if (
                diagnostics.r_hat > _HOPELESS_R_HAT
                or diagnostics.divergences > _HOPELESS_SHARE * diagnostics.draws
            ):
                return
            if diagnostics.divergences:
                if nuts.target_acceptance > 0.98:
                    return
                nuts = replace(nuts, target_acceptance=1 - (1 - nuts.target_acceptance) / 4)
            else:
                thin *= 3
            nuts = replace(nuts, seed=nuts.seed + 1)

    if starts is None and geometry.start is not None and geometry.start.any():
        starts = geometry.start
    full = Nuts(settings.chains, settings.draws, _FULL_WARMUP, int(rng.integers(2**31)), starts)
    if normal is not None:
        known = geometry.one_mode and geometry.light_tails and settings.method == "auto"
        suits = known and normal.factor.ndim == 2 and normal.misfit < MOST_MISFIT
        if suits and (chains := sample_independently(engine, normal, settings, rng)):
            yield chains, Diagnostics.of(chains)
        starts = _starts(engine, normal, settings.chains, rng)
        full = replace(full, starts=starts, inverse_metric=normal.metric)
        # Full adaptation meets any real fault again, and reports it.
        with suppress(EngineError):
            yield from runs(replace(full, warmup=_STEP_SIZE_WARMUP), "curvature")
        full = replace(full, target_acceptance=_CAUTIOUS)
        if engine.dim > _MOST_ADAPTED_DENSE and curvature is not None:
            full = replace(full, inverse_metric=np.diag(normal.covariance))
    yield from runs(full, "nuts")


def _survey(
    engine: Engine, chains: int, geometry: Geometry, rng: np.random.Generator
) -> tuple[Normal | None, Floats | None]:
    """An approximation if the posterior seems to have one mode; otherwise, where to start."""
    start = np.zeros(engine.dim) if geometry.start is None else geometry.start
    if geometry.one_mode and geometry.known_modes:
        (peak,) = geometry.known_modes
        return widened(engine, Normal(peak.point, peak.factor), rng), None
    if geometry.one_mode:
        normal = at_mode(engine, start, geometry.entangled)
        return (widened(engine, normal, rng), None) if normal else (None, None)
    climbed = scattered_searches(engine, start, rng) if engine.dim <= MOST_DENSE else []
    peaks = heaviest_modes([*climbed, *geometry.known_modes])
    if len(peaks) == 1:
        normal = widened(engine, Normal(peaks[0].point, peaks[0].factor), rng)
        # A hierarchical program's mode can lie far from its mass, and then says nothing of it.
        return normal if normal.misfit < _MOST_MISFIT_EACH * engine.dim else None, None
    # Chains that start on different modes and cannot cross between them fail R-hat, as they should.
    starts = [peaks[chain % len(peaks)].point for chain in range(chains)] if peaks else None
    return None, np.array(starts) if starts else None


def _starts(engine: Engine, normal: Normal, chains: int, rng: np.random.Generator) -> Floats:
    """Draws around the mode, pulled in where the posterior falls away faster than the normal."""
    starts = normal.draw(chains, rng)
    floor = engine.log_density(normal.centre[None])[0] - 2 * engine.dim - 10
    for _ in range(8):
        stray = engine.log_density(starts) < floor
        if not stray.any():
            break
        starts[stray] = (starts[stray] + normal.centre) / 2
    return starts
