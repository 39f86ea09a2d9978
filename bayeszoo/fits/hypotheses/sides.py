"""The posterior and the prior, in the one form in which a hypothesis is weighed under each."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Protocol

import numpy as np

from bayeszoo.audit.bare import prior_engine
from bayeszoo.engines.protocol import Chains, Engine, Nuts, Variables
from bayeszoo.errors import EvidenceError, PriorError, listing
from bayeszoo.fits.evidence import prior_mass, target_integral
from bayeszoo.fits.hypotheses.charts import Quantities
from bayeszoo.fits.hypotheses.claims import Relation
from bayeszoo.inference.conjugate import closed_form
from bayeszoo.inference.mixed.variants import with_few_groups
from bayeszoo.inference.sampling.diagnostics import Diagnostics
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.problems.coding import RegressionCoding
from bayeszoo.problems.problem import Output, Problem
from bayeszoo.support.arrays import Floats

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

ONE = Evidence(0.0, 0.0, "exact")
_CHAINS, _PRIOR_DRAWS, _WARMUP, _DEPTH = 4, 500, 150, 6
_QUARTILES_APART = 1.349  # in standard deviations of a normal
_BATCH_VALUES = 2**21
_NO_PRIOR = (
    "The program's prior cannot be run apart from its likelihood, so a hypothesis has no Bayes "
    "factor. Write the hypothesis as a second program, and compare the two."
)
_LARGEST_R_HAT = 1.05


class Density(Protocol):
    """The part of an engine that an integral needs."""

    def log_density(self, points: Floats) -> Floats: ...

    def gradient(self, points: Floats) -> tuple[Floats, Floats]: ...


@dataclass(frozen=True)
class Side:
    """An unnormalised density with draws from it.

    Its methods take standardised points: zero is the draws' median, and one is their spread.
    """

    density: Density
    write: Callable[..., Variables]  # as `Engine.generate`
    outputs: list[Output]
    draws: Floats  # (chains, draws, dim), on Stan's unconstrained scale
    find_total: Callable[[], Evidence] | None  # None leaves it to be integrated
    mixed: bool = True  # whether the draws are good enough to count
    one_piece: bool = True  # False if it has modes that an integral about one of them would miss
    grouped: "Fit | None" = None  # the fit, if this is a posterior with group terms

    @property
    def dim(self) -> int:
        return int(self.draws.shape[2])

    @cached_property
    def centre(self) -> Floats:
        return np.asarray(np.median(self._thinned(1000), axis=0))

    @cached_property
    def scale(self) -> Floats:
        low, high = np.quantile(self._thinned(1000), [0.25, 0.75], axis=0)
        return np.asarray(np.where(high > low, (high - low) / _QUARTILES_APART, 1))

    @property
    def longest_step(self) -> Floats:
        """A step that a logit or a log can take without losing its slope."""
        return np.maximum(2 / self.scale, 2)

    def log_density(self, points: Floats) -> Floats:
        return np.asarray(self.density.log_density(self._raw(points)) + np.log(self.scale).sum())

    def gradient(self, points: Floats) -> tuple[Floats, Floats]:
        """The log density, up to a constant, and its gradient."""
        value, slope = self.density.gradient(self._raw(points))
        return value, slope * self.scale

    def values(self, points: Floats, names: Sequence[str]) -> dict[str, Floats]:
        """The named parameters at each point."""
        places = [self._places[name] for name in names]
        wanted = {variable for variable, _ in places}
        pieces = []
        for batch in batches(points, len(self._places)):
            found = self.write(self._raw(batch), wanted=wanted)
            pieces.append([found[name].reshape(len(batch), -1)[:, at] * 1 for name, at in places])
        return dict(zip(names, np.hstack(pieces), strict=True))

    def excesses(self, relations: list[Relation]) -> Quantities:
        """The function that gives each comparison's left side less its right."""
        names = list(dict.fromkeys(name for one in relations for name in one.names))

        def excesses(points: Floats) -> Floats:
            values, found = self.values(points, names), np.empty((len(points), len(relations)))
            for at, one in enumerate(relations):
                found[:, at] = one.excess(values)
            return found

        return excesses

    def some_draws(self, most: int) -> Floats:
        """Evenly spaced draws, chain after chain."""
        return np.asarray((self._thinned(most) - self.centre) / self.scale)

    def _thinned(self, most: int) -> Floats:
        chains, length, _ = self.draws.shape
        return self.draws[:, :: math.ceil(chains * length / max(most, chains))].reshape(
            -1, self.dim
        )

    def _raw(self, points: Floats) -> Floats:
        return self.centre + self.scale * points

    @cached_property
    def _places(self) -> dict[str, tuple[str, int]]:
        return {
            label: (one.variable, at) for one in self.outputs for at, label in enumerate(one.labels)
        }


def batches(points: Floats, width: int) -> list[Floats]:
    """The points in runs that stay small when each is widened to `width` numbers."""
    return np.array_split(points, max(1, min(len(points), len(points) * width // _BATCH_VALUES)))


def sides_of(fit: "Fit", names: Collection[str]) -> tuple[Side, Side]:
    """The fit's posterior and its prior, for hypotheses on the named parameters."""
    problem = fit.problem
    if problem.improper:
        raise PriorError(
            f"The prior on {listing(problem.improper)} is improper, so a hypothesis has no Bayes "
            "factor. State a proper prior, or ask for the probability() of a region."
        )
    if not problem.model.bundled:
        fit.evidence()  # refuses a user's program whose prior may be improper, and says why
    if problem.bare and not fit.audit.has_plain_prior:
        raise EvidenceError(_NO_PRIOR)
    normalised = problem.model.bundled and "prior_mass" not in problem.model.declaration
    regression = isinstance(problem.coding, RegressionCoding)
    posterior = Side(
        fit.density,
        (problem.prior() if not problem.bare else fit.density).generate,
        problem.outputs,
        fit.posterior.chains.points,
        fit.evidence if normalised else cache(partial(target_integral, fit)),
        mixed=fit.route == "exact" or fit.diagnostics.r_hat < _LARGEST_R_HAT,
        grouped=fit if regression and problem.constants["G"] else None,
    )
    alone = problem.take(slice(1)).without_data() if not problem.bare else problem
    effects = (one.labels for one in problem.outputs if one.variable == "effect")
    if posterior.grouped and set(names).isdisjoint(next(effects)):
        alone = with_few_groups(alone)
    engine = prior_of(alone)
    draws, mixed = _prior_draws(alone, engine, fit.seed)
    return posterior, replace(
        posterior,
        density=engine,
        write=engine.generate if not problem.bare else posterior.write,
        draws=draws,
        find_total=(lambda: ONE) if normalised else cache(partial(prior_mass, engine, fit.seed)),
        mixed=mixed,
        grouped=None,
    )


def prior_of(problem: Problem) -> Engine:
    """The prior, in the coordinates of the posterior."""
    if (prior := problem.prior() if not problem.bare else prior_engine(problem)) is None:
        raise EvidenceError(_NO_PRIOR)
    return prior


def _prior_draws(alone: Problem, engine: Engine, seed: int) -> tuple[Floats, bool]:
    """A short run, since the draws mostly set the scale. Also whether it was a sound one."""
    rng = np.random.default_rng([seed, 4])
    if exact := closed_form(alone):
        points = engine.unconstrain(exact.draw(_CHAINS * _PRIOR_DRAWS, rng))
        if np.isfinite(points).all():
            return points.reshape(_CHAINS, -1, engine.dim), True
    start, stream = alone.start_for(engine), int(rng.integers(2**31))
    chains: Chains = engine.sample(
        Nuts(_CHAINS, _PRIOR_DRAWS, _WARMUP, stream, start, max_depth=_DEPTH)
    )
    found = Diagnostics.of(chains)
    return chains.points, found.r_hat < _LARGEST_R_HAT and found.divergences <= found.draws / 500
