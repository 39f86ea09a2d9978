"""Running Stan's NUTS: short runs that find the mass and a metric, then one that grows to pass."""

import math
from dataclasses import replace

import numpy as np

from bayeszoo.engines.protocol import Chains, Engine, Nuts
from bayeszoo.inference.sampling.approximation import Normal, fitted
from bayeszoo.inference.sampling.diagnostics import Diagnostics
from bayeszoo.inference.sampling.settings import Settings
from bayeszoo.inference.sampling.thresholds import LIMITS
from bayeszoo.numerics.convergence import convergence
from bayeszoo.support.arrays import Floats

SCOUTS = 8
# Stan adapts the metric only in a warm-up of 150 iterations or more.
_STEP_SIZE_WARMUP, _PILOT_WARMUP, _SCOUT_WARMUP = 100, 40, 150
_SCOUT_DRAWS, _SCOUT_DEPTH = 40, 6
_PILOT_CHAINS, _PILOT_DRAWS, _PILOT_DEPTH = 2, (100, 200, 400), 8
_PILOT_R_HAT = 1.2
# The curvature at a mode is a good enough metric if it needs so few steps a draw.
_FEW_STEPS = 16
_CAUTIOUS = 0.98


def scout(engine: Engine, starts: Floats, rng: np.random.Generator) -> tuple[list[Normal], bool]:
    """Approximations to the separate regions that short chains settle in, heaviest first.

    This serves where the mass lies far from any mode, as in a hierarchical model. The flag is false
    when so many chains settled alone that there are probably more regions.
    """
    run = Nuts(len(starts), _SCOUT_DRAWS, _SCOUT_WARMUP, _seed(rng), starts, max_depth=_SCOUT_DEPTH)
    scouts = engine.sample(run)
    sds = np.maximum(scouts.points.std(axis=1), 1e-300)
    masses = scouts.stats["lp"].mean(axis=1) + np.log(sds).sum(axis=1)
    regions: list[tuple[float, Normal]] = []
    for at in np.argsort(-masses):
        draws = scouts.points[at, None]
        light = masses[at] < masses.max() - 2 * LIMITS.negligible_log_mass - engine.dim
        if light or any(_overlap(draws, normal.draws) for _, normal in regions):
            continue
        near = [_overlap(one[None], draws) for one in scouts.points]
        normal, pilot = _pilot(engine, fitted(engine, scouts.points[np.array(near)]), rng)
        if not any(_overlap(normal.draws, other.draws) for _, other in regions):
            regions.append((pilot.stats["lp"].mean() + normal.log_volume, normal))
    floor = max(mass for mass, _ in regions) - LIMITS.negligible_log_mass - engine.dim / 5
    heavy = [normal for mass, normal in sorted(regions, key=lambda one: -one[0]) if mass > floor]
    return heavy, len(heavy) <= len(starts) // 4


def _overlap(draws: Floats | None, other: Floats | None) -> bool:
    """Whether no parameter keeps two sets of draws apart."""
    assert draws is not None and other is not None
    gap = np.abs(draws.mean(axis=(0, 1)) - other.mean(axis=(0, 1)))
    return bool((gap <= 2.5 * (draws.std(axis=(0, 1)) + other.std(axis=(0, 1)))).all())


def _pilot(engine: Engine, normal: Normal, rng: np.random.Generator) -> tuple[Normal, Chains]:
    """A metric refitted over short runs until their chains agree, and the last of those runs."""
    for count in _PILOT_DRAWS:
        starts = _starts(engine, normal, _PILOT_CHAINS, rng)
        run = Nuts(_PILOT_CHAINS, count, _PILOT_WARMUP, _seed(rng), starts, normal.metric)
        chains = engine.sample(replace(run, max_depth=_PILOT_DEPTH))
        at_mode, cheap = normal.draws is None, chains.stats["n_steps"].mean() <= _FEW_STEPS
        agree = np.quantile(convergence(chains.points).r_hat, 0.95) < _PILOT_R_HAT
        if not (at_mode and cheap and agree):
            normal = fitted(engine, chains.points)
        if agree and (cheap or not at_mode):
            break
    return replace(normal, divergent=bool(chains.stats["diverging"].any())), chains


def sample_by_nuts(
    engine: Engine, normal: Normal, settings: Settings, rng: np.random.Generator
) -> tuple[Chains, Diagnostics]:
    """The first draws that pass the diagnostics, or else those that came nearest.

    A run that mixed slowly is continued, and thinned to the length asked for. One that diverged is
    replaced by a run with smaller steps. Either way, the last run gives the starts and the metric.
    """
    if normal.draws is None and not normal.concave and normal.misfit > LIMITS.trusted_misfit:
        normal = _pilot(engine, normal, rng)[0]
    route = "curvature" if normal.draws is None else "nuts"
    curvature = normal.factor if normal.factor.ndim == 2 and normal.draws is None else None
    starts = _starts(engine, normal, settings.chains, rng)
    run = Nuts(settings.chains, settings.draws, _STEP_SIZE_WARMUP, 0, starts, normal.metric)
    if normal.divergent:
        run = _more_cautious(run)
    attempts: list[tuple[Chains, Diagnostics]] = []
    kept, length = None, 1
    while len(attempts) < LIMITS.most_runs:
        done = 0 if kept is None else kept.points.shape[1]
        whole = engine.sample(replace(run, draws=length * settings.draws - done, seed=_seed(rng)))
        whole = whole if kept is None else _joined(kept, whole)
        chains = replace(whole.thinned(length), route=route, curvature=curvature)
        attempts.append((chains, found := Diagnostics.of(chains)))
        if found.mixed and not found.divergences:
            break
        hopeless = (
            found.r_hat > max(LIMITS.hopeless_r_hat, 1 + 100 / found.draws)
            or found.divergences > LIMITS.hopeless_divergences * found.draws
        )
        harmless = found.divergences <= LIMITS.harmless_divergences * found.draws
        # A stray divergence does not justify repeating a run that has been extended.
        if (hopeless and len(attempts) > 1) or (found.mixed and harmless and length > 1):
            break
        if found.divergences and run.target_acceptance < _CAUTIOUS:
            kept, run = None, _more_cautious(run)
        elif found.mixed or not harmless or length == LIMITS.longest_extension:
            break
        elif hopeless:
            kept, length = None, 2
        else:
            kept, length = whole, min(length * _shortfall(found), LIMITS.longest_extension)
        run = replace(run, starts=whole.points[:, -1])
        # Past this size, draws give only a diagonal, which is no match for a Hessian.
        if curvature is None or engine.dim <= LIMITS.dense_size:
            route, run = "nuts", replace(run, inverse_metric=fitted(engine, whole.points).metric)
    return min(reversed(attempts), key=lambda one: _faults(one[1]))


def _faults(found: Diagnostics) -> tuple[bool, float]:
    return not found.mixed, found.divergences if found.mixed else -found.ess


def _more_cautious(run: Nuts) -> Nuts:
    return replace(run, target_acceptance=1 - (1 - run.target_acceptance) / 4)


def _shortfall(found: Diagnostics) -> int:
    """How many times as long the chains should be. R-hat's excess falls as one over the length."""
    ratio = max(LIMITS.ess / max(found.ess, 1), (found.r_hat - 1) / (found.r_hat_limit - 1))
    return int(np.clip(math.ceil(1.2 * ratio), 2, 4))


def _joined(first: Chains, second: Chains) -> Chains:
    stats = {name: np.hstack([values, second.stats[name]]) for name, values in first.stats.items()}
    return Chains(np.hstack([first.points, second.points]), stats)


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


def _starts(engine: Engine, normal: Normal, chains: int, rng: np.random.Generator) -> Floats:
    """Earlier draws, or draws around the mode, pulled in where the posterior falls away faster."""
    if normal.draws is not None:
        count, length, _ = normal.draws.shape
        order = np.arange(chains)
        return np.asarray(normal.draws[order % count, length - 1 - (order // count * 7) % length])
    starts = normal.draw(chains, rng)
    floor = engine.log_density(normal.centre[None])[0] - 2 * engine.dim - 10
    for _ in range(8):
        stray = engine.log_density(starts) < floor
        if not stray.any():
            break
        starts[stray] = (starts[stray] + normal.centre) / 2
    return starts
