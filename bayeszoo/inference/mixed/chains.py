"""Draws by sweeps: the warm-up, and as much thinning as the diagnostics call for."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayeszoo.engines.protocol import Chains
from bayeszoo.inference.mixed.laplace_fit import Laplace, refreshed, search_scales
from bayeszoo.inference.mixed.sweeps import Sweeper
from bayeszoo.inference.sampling.diagnostics import Diagnostics
from bayeszoo.inference.sampling.settings import Settings
from bayeszoo.support.arrays import Floats
from bayeszoo.support.progress import counter

_WINDOW = 6  # sweeps
_MOST_WINDOWS = 40
_LAST_WINDOW = 400  # states, over all the chains
_EXPANDED = 32  # states over which the quadratic is averaged
_SEARCH_TRIALS = 600
_NEAR_ENOUGH = 0.3
_SHORTEST_RUN = 40
_MOST_THINNING = 12
# The share of the draws that their effective number should reach, for R-hat to pass with ease.
_GOOD_SHARE = 0.15


def sample_by_sweeps(
    laplace: Laplace, settings: Settings, rng: np.random.Generator
) -> tuple[Chains, Diagnostics]:
    """Each chain that is reported joins several independent runs, which are made side by side."""
    model = laplace.guides[0].system.model
    # More runs spread Python's overhead further, but each needs its own warm-up.
    wanted = 2.5 * math.sqrt(min(model.batch(one.system.block) for one in laplace.guides))
    each = max(1, min(round(wanted / settings.chains), settings.draws // _SHORTEST_RUN))
    runs, length = each * settings.chains, -(-settings.draws // each)
    sweeper = _warmed_up(laplace, runs, rng)
    points = np.empty((runs, length, model.dim))

    def joined(values: Floats) -> Chains:
        chains = values.reshape(settings.chains, each * length, -1)[:, : settings.draws]
        return Chains(np.ascontiguousarray(chains), route="sweeps")

    thin, kept = 1, 0
    while True:
        with counter("Sampling", (length - kept) * thin) as advance:
            for at in range(kept, length):
                _run(sweeper, thin, advance)
                points[:, at] = model.points(sweeper.covariances, sweeper.latent)
        # The effects are many and quick to mix, so they are looked at last.
        found = Diagnostics.of(joined(np.delete(points, model.z, axis=2)))
        if (found.mixed and found.ess >= _GOOD_SHARE * found.draws) or 2 * thin > _MOST_THINNING:
            found = Diagnostics.of(chains := joined(points))
            if found.mixed or 2 * thin > _MOST_THINNING:
                return chains, found
        more = math.ceil(1.2 * _GOOD_SHARE * found.draws / max(found.ess, 1))
        more = min(max(more, 2), 4, _MOST_THINNING // thin)
        thin, kept = thin * more, length // more
        for at in range(kept):
            points[:, at] = points[:, length - 1 - more * (kept - 1 - at)]


def _warmed_up(laplace: Laplace, runs: int, rng: np.random.Generator) -> Sweeper:
    """Refit the guides to the chains until these stop drifting, and then once more with care."""
    scales = np.repeat(laplace.scales, runs, axis=0)
    for guide in laplace.guides:
        scales[:, guide.at] += (guide.proposal.draw(runs, rng) - scales[:, guide.at]).clip(-1, 1)
    sweeper = Sweeper(laplace.guides, scales, np.repeat(laplace.latent, runs, axis=0), rng)
    with counter("Warming up", None) as advance:
        middles = [scales.mean(axis=0)]
        for window in range(_MOST_WINDOWS):
            scales = _refit(sweeper, max(_WINDOW, 60 // runs), advance)
            middles.append(scales.mean(axis=0))
            drift = np.abs(middles[-1] - middles[len(middles) // 2]) / scales.std(axis=0)
            if window >= 1 and drift.max() < 0.6 + 0.1 * window:
                break
        scales = _refit(sweeper, max(2 * _WINDOW, min(_LAST_WINDOW // runs, 60)), advance)
        for number, guide in enumerate(sweeper.guides):
            found = search_scales(guide, scales[-1:], sweeper.latent[-1:], rng, _SEARCH_TRIALS)[0]
            # The quadratic's own posterior has the finer shape, but may be misplaced or too narrow.
            proposal = found.proposal.matched(scales[:, guide.at], _NEAR_ENOUGH)
            sweeper.guides[number] = replace(found, proposal=proposal)
        _run(sweeper, _WINDOW, advance)
    sweeper.adapting = False
    return sweeper


def _refit(sweeper: Sweeper, sweeps: int, advance: Callable[[int], object]) -> Floats:
    """Run a window, fit the guides to it, and return its scales."""
    scales, latent = [], []
    for _ in range(sweeps):
        _run(sweeper, 1, advance)
        scales.append(sweeper.covariances.scales)
        latent.append(sweeper.latent.copy())
    seen, late = np.concatenate(scales), np.concatenate(latent[sweeps // 3 :])
    guides = refreshed(sweeper.guides, seen, late[:: max(1, len(late) // _EXPANDED)])
    sweeper.guides = [
        replace(one, proposal=one.proposal.matched(seen[:, one.at])) for one in guides
    ]
    return seen


def _run(sweeper: Sweeper, sweeps: int, advance: Callable[[int], object]) -> None:
    for _ in range(sweeps):
        sweeper.sweep()
        advance(1)
