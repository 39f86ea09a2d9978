"""Draws by sweeps: the warm-up, and as much thinning as the diagnostics call for."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayeszoo.engines.protocol import Chains
from bayeszoo.inference.mixed.laplace_fit import (
    Guide,
    Laplace,
    in_batches,
    refreshed,
    settled_scales,
)
from bayeszoo.inference.mixed.sweeps import Sweeper
from bayeszoo.inference.sampling.diagnostics import Diagnostics
from bayeszoo.inference.sampling.settings import Settings
from bayeszoo.support.arrays import Floats
from bayeszoo.support.progress import counter
from bayeszoo.support.threads import on_threads

_WINDOW, _LONGEST_WINDOW = 6, 50  # sweeps
_LONG_WARM_UP, _MOST_WINDOWS = 3, 40
_SLOW_CORRELATION = 0.7  # of the scales, from one sweep to the next
_STATES, _LAST_STATES = 60, 300  # in a window, over all the runs
_EXPANDED = 32  # states over which the quadratic is averaged
_SLOW_WIDENING = 0.15
_NEAR_ENOUGH = 0.3  # standard deviations
_WIDE_FOURTH_MOMENT, _MOST_WIDE = 5.5, 12  # a standard normal's is 3
_SHORTEST_RUN = 40
# A model so small that this many states fit in a batch can afford a whole sweep for every draw.
_SMALL_BATCH = 100
_MOST_HALVES = 24  # of a sweep, for each draw
# The effective share of the draws that is needed, and that a longer run aims for.
_LEAST_SHARE, _GOOD_SHARE = 0.12, 0.15


class _Runs:
    """Independent runs of the sampler, in batches that threads can share."""

    def __init__(self, laplace: Laplace, count: int, batch: int, rng: np.random.Generator) -> None:
        self.guides, self.model = laplace.guides, laplace.guides[0].system.model
        scales = np.repeat(laplace.scales, count, axis=0)
        for guide in self.guides:
            gaps = guide.proposal.draw(count, rng) - scales[:, guide.at]
            scales[:, guide.at] += gaps.clip(-1, 1)
        parts = in_batches(scales, batch)
        self.sweepers = [
            Sweeper(self.guides, part, np.repeat(laplace.latent, len(part), axis=0), stream)
            for part, stream in zip(parts, rng.spawn(len(parts)), strict=True)
        ]

    @property
    def scales(self) -> Floats:
        return np.concatenate([one.covariances.scales for one in self.sweepers])

    @property
    def latent(self) -> Floats:
        return np.concatenate([one.latent for one in self.sweepers])

    def points(self) -> Floats:
        return np.concatenate(
            [self.model.points(one.covariances, one.latent) for one in self.sweepers]
        )

    def advance(self, halves: int, progress: Callable[[int], object]) -> None:
        for _ in range(halves):
            on_threads(np.errstate(all="ignore")(lambda one: one.advance(1)), self.sweepers)
            progress(1)

    def guide(self, guides: list[Guide]) -> None:
        self.guides = guides
        for one in self.sweepers:
            one.guides = guides

    def sum_if_slow(self, scales: Floats) -> None:
        """Take the costlier move of the scales from now on, if they crept in this window."""
        jumps = np.diff(scales.reshape(-1, *self.scales.shape), axis=0)
        correlations = 1 - np.square(jumps).mean(axis=(0, 1)) / scales.var(axis=0) / 2
        for one in self.sweepers:
            one.summing |= bool(correlations.max() > _SLOW_CORRELATION and not self.model.normal)

    def mark_wide(self) -> None:
        """Give a move of its own to each fixed parameter that has shown a long tail."""
        moments = np.mean([np.mean(one.fourth_powers, axis=0) for one in self.sweepers], axis=0)
        widest = np.argsort(-moments)[:_MOST_WIDE]
        for one in self.sweepers:
            one.wide = np.union1d(one.wide, widest[moments[widest] > _WIDE_FOURTH_MOMENT])


def sample_by_sweeps(
    laplace: Laplace, settings: Settings, rng: np.random.Generator
) -> tuple[Chains, Diagnostics]:
    """Each chain that is reported joins several independent runs, which are made side by side."""
    model = laplace.guides[0].system.model
    batch = min(model.batch(one.system.block) for one in laplace.guides)
    # More runs spread Python's overhead further, but each needs its own warm-up.
    wanted = min(2 + 2 * math.sqrt(batch), 48) / settings.chains
    each = max(1, min(round(wanted), settings.draws // _SHORTEST_RUN))
    count, length = each * settings.chains, -(-settings.draws // each)
    runs = _Runs(laplace, count, 2 * batch - 1, rng)
    _warm_up(runs, rng)
    points = np.empty((count, length, model.dim))

    def joined(values: Floats) -> Chains:
        chains = values.reshape(settings.chains, each * length, -1)[:, : settings.draws]
        return Chains(np.ascontiguousarray(chains), route="sweeps")

    cheap = batch >= _SMALL_BATCH or (model.normal and len(runs.guides) == 1)
    halves, kept = 1 + cheap, 0
    while True:
        with counter("Sampling", (length - kept) * halves) as progress:
            for at in range(kept, length):
                runs.advance(halves, progress)
                points[:, at] = runs.points()
        # The effects are many and quick to mix, so they are looked at last.
        found = Diagnostics.of(joined(np.delete(points, model.z, axis=2)))
        if halves == _MOST_HALVES or found.ess >= _LEAST_SHARE * found.draws:
            found = Diagnostics.of(chains := joined(points))
            if halves == _MOST_HALVES or found.mixed:
                return chains, found
        # Run on, and keep evenly spaced draws of the whole.
        more = np.clip(_GOOD_SHARE * found.draws / max(found.ess, 1), 1.3, 2)
        longer = min(math.ceil(halves * more), _MOST_HALVES)
        halves, kept = longer, length * halves // longer
        for at, old in enumerate(np.linspace(0, length - 1, kept + 1).round().astype(int)[1:]):
            points[:, at] = points[:, old]
        runs.mark_wide()


def _warm_up(runs: _Runs, rng: np.random.Generator) -> None:
    """Refit the guides to the runs until these stop drifting, and then once more with care."""
    with counter("Warming up", None) as progress:
        middles = [runs.scales.mean(axis=0)]
        for window in range(_MOST_WINDOWS):
            scales = _refit(runs, _STATES, progress)
            middles.append(scales.mean(axis=0))
            drift = np.abs(middles[-1] - middles[len(middles) // 2]) / scales.std(axis=0)
            if window >= _LONG_WARM_UP:
                runs.sum_if_slow(scales)
            if window >= 1 and drift.max() < 0.6 + 0.1 * window:
                break
        for one in runs.sweepers:
            one.fourth_powers.clear()
        scales, guides = _refit(runs, _LAST_STATES, progress), []
        runs.sum_if_slow(scales)
        slow = runs.sweepers[0].summing
        # Slow runs see too little of the posterior in one window.
        scales += slow * _SLOW_WIDENING * (scales - scales.mean(axis=0))
        for guide in runs.guides:
            found = settled_scales(guide, scales[-1:], runs.latent[-1:], rng)
            # The quadratic's own posterior has the finer shape, but may be misplaced or too narrow.
            proposal = found.proposal.matched(scales[:, guide.at], 0 if slow else _NEAR_ENOUGH)
            guides.append(replace(found, proposal=proposal))
        runs.guide(guides)
        runs.mark_wide()
        runs.advance(2 * _WINDOW, progress)
    for one in runs.sweepers:
        one.adapting = False


def _refit(runs: _Runs, states: int, progress: Callable[[int], object]) -> Floats:
    """Run a window of about so many states, fit the guides to it, and return its scales."""
    sweeps = int(np.clip(states // len(runs.scales), _WINDOW, _LONGEST_WINDOW))
    scales, latent = [], []
    for _ in range(sweeps):
        runs.advance(2, progress)
        scales.append(runs.scales)
        latent.append(runs.latent)
    seen, late = np.concatenate(scales), np.concatenate(latent[sweeps // 3 :])
    guides = refreshed(runs.guides, seen, late[:: max(1, len(late) // _EXPANDED)])
    runs.guide([replace(one, proposal=one.proposal.matched(seen[:, one.at])) for one in guides])
    return seen
