"""Find where a posterior's mass lies, and draw from it by the fastest route that passes."""

from dataclasses import replace

import numpy as np

from bayeszoo.engines.protocol import Chains, Engine
from bayeszoo.errors import ModelError
from bayeszoo.inference.sampling.approximation import Normal, mode_shares, widened
from bayeszoo.inference.sampling.diagnostics import Diagnostics
from bayeszoo.inference.sampling.modes import ModeSearch, first_mode, rough_draws
from bayeszoo.inference.sampling.nuts import SCOUTS, sample_by_nuts, scout
from bayeszoo.inference.sampling.probes import is_log_concave
from bayeszoo.inference.sampling.resampling import sample_independently
from bayeszoo.inference.sampling.settings import MOST_CHAINS, Geometry, Settings
from bayeszoo.inference.sampling.thresholds import LIMITS
from bayeszoo.inference.sampling.weighting import joined, unsettled
from bayeszoo.support.arrays import Floats

ROUTES = {
    "exact": "exact draws from the closed-form posterior",
    "independence": "an independence sampler",
    "integrated": "an independence sampler with the group effects integrated out",
    "sweeps": "a Metropolis-within-Gibbs sampler that moves a term's groups at once",
    "curvature": "Stan's NUTS with a metric from the posterior's curvature",
    "nuts": "Stan's NUTS with an adapted metric",
}
_FEWEST_FOR_A_MODE = 2000  # draws, which must measure its mass


def sample(engine: Engine, settings: Settings, geometry: Geometry | None = None) -> Chains:
    """Posterior draws. See `sample_checked`."""
    return sample_checked(engine, settings, geometry or Geometry())[0]


def sample_checked(
    engine: Engine, settings: Settings, geometry: Geometry
) -> tuple[Chains, Diagnostics]:
    """Draw from a program's posterior, with each of its modes in proportion to its mass.

    Parameters
    ----------
    engine
        The program, bound to its data.
    settings
        How many draws to make, and whether NUTS must make them.
    geometry
        Where to look for modes.

    Returns
    -------
    tuple of Chains and Diagnostics
        The first draws that pass the diagnostics, or else those that came nearest.
    """
    if engine.dim == 0:
        raise ModelError("The model has no parameters, so there is nothing to sample.")
    settings.require_room(engine.dim)
    rng = np.random.default_rng(settings.seed)
    normals, settled = _survey(engine, geometry, rng)
    chains, diagnostics = _sample_near(engine, normals, settings, rng)
    if settled:
        return chains, diagnostics
    return unsettled(chains), replace(diagnostics, modes_settled=False)


def _sample_near(
    engine: Engine, normals: list[Normal], settings: Settings, rng: np.random.Generator
) -> tuple[Chains, Diagnostics]:
    chains = settings.method == "auto" and sample_independently(engine, normals, settings, rng)
    if chains and (diagnostics := Diagnostics.of(chains)).mixed:
        return chains, diagnostics
    if len(normals) == 1:
        return sample_by_nuts(engine, normals[0], settings, rng)
    shares = np.minimum(3 * mode_shares(engine, normals), 1)
    lengths = np.maximum(shares * settings.draws, _FEWEST_FOR_A_MODE / settings.chains)
    runs = [
        _sample_mode(engine, normals, at, replace(settings, draws=int(length)), rng)
        for at, length in enumerate(lengths)
    ]
    chains = joined(engine, normals, runs, settings, rng)
    return chains, Diagnostics.of(chains)


def _sample_mode(
    engine: Engine, normals: list[Normal], mode: int, settings: Settings, rng: np.random.Generator
) -> Chains:
    """A run from one mode, with more chains if most leave it for another."""
    # A step that suits one mode may not suit the way to another.
    own = [replace(normals[mode], divergent=True)]
    run = _sample_near(engine, own, settings, rng)[0]
    nearest = np.argmax([replace(one, df=4).log_density(run.points) for one in normals], axis=0)
    if np.mean(nearest == mode) > 0.5:
        return run
    more = replace(settings, chains=min(4 * settings.chains, MOST_CHAINS))
    return _sample_near(engine, own, more, rng)[0]


def _survey(
    engine: Engine, geometry: Geometry, rng: np.random.Generator
) -> tuple[list[Normal], bool]:
    """An approximation for each region that holds mass, and whether that seems to be all."""
    start = np.zeros(engine.dim) if geometry.start is None else geometry.start
    first, thorough = first_mode(engine, start), geometry.search == "thorough"
    searchable, small = engine.dim <= LIMITS.hessian_size, engine.dim <= LIMITS.small_size
    near_first = first.converged and widened(engine, Normal(first.point, first.factor), rng)
    if near_first and not thorough:
        if not searchable and _fits(near_first):
            return [near_first], True
        # A plateau can pass for concave, but then it is also far from normal.
        regular = near_first.misfit < LIMITS.trusted_misfit or engine.dim > LIMITS.cubic_size
        optional = searchable and regular and geometry.search == "unless_concave"
        if optional and is_log_concave(engine, first, rng):
            return [replace(near_first, concave=True)], True
    prior = geometry.prior() if geometry.prior else None
    draws = rough_draws(prior, start, thorough or not searchable, rng)
    search = ModeSearch(engine, first, prior, draws, rng)
    # Where one mode among many parameters says nothing of the mass, more would only take longer.
    modes = (
        search.run(thorough) if small or (searchable and near_first and _fits(near_first)) else []
    )
    normals = [
        near_first
        if near_first and mode is first
        else widened(engine, Normal(mode.point, mode.factor), rng)
        for mode in modes
    ]
    if normals and (_fits(normals[0]) or (len(normals) > 1 and engine.dim <= LIMITS.tiny_size)):
        return normals, search.settled
    # A hierarchical program's mode can lie far from its mass, and then says nothing of it.
    starts = _scout_starts(engine, start, draws, rng)
    if len(modes) > 1:
        starts = np.vstack([starts, [mode.point for mode in modes]])
    normals, settled = scout(engine, starts, rng)
    return normals, search.settled and (settled or len(normals) <= len(modes))


def _fits(normal: Normal) -> bool:
    return normal.misfit < LIMITS.misfit_each * len(normal.centre)


def _scout_starts(engine: Engine, start: Floats, draws: Floats, rng: np.random.Generator) -> Floats:
    """Stan's usual starts in mirrored pairs, for a free sign, and the most probable prior draws."""
    offsets = rng.uniform(-2, 2, (50, 1, engine.dim)) * [[1], [-1]]
    offsets[10:] *= np.geomspace(1, 0.01, 40)[:, None, None]
    usual = (start + offsets).reshape(-1, engine.dim)
    likely = draws[:64][np.argsort(-engine.log_density(draws[:64]))[:2]]
    candidates = np.vstack([likely, usual, draws])
    starts = np.empty((0, engine.dim))
    for batch in np.array_split(candidates, len(candidates) // SCOUTS):
        values, slopes = engine.gradient(batch)
        starts = np.vstack([starts, batch[np.isfinite(values) & np.isfinite(slopes).all(axis=1)]])
        if len(starts) >= SCOUTS:
            break
    # With no valid start, Stan's own message names the cause.
    return np.resize(starts if len(starts) else usual, (SCOUTS, engine.dim))
