"""A fit's observations, with the outcomes that it expects and simulates for them."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from bayeszoo.errors import BayesZooError, ModelError
from bayeszoo.fits.scoring import chunks
from bayeszoo.numerics.weights import some_observations
from bayeszoo.problems.problem import Problem
from bayeszoo.support.arrays import Array, Floats
from bayeszoo.support.threads import on_threads

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

LEAST_REPLICATES, MOST_REPLICATES = 200, 1000
_MOST_VALUES = 4_000_000  # replicates x observations x categories
_CHEAP_VALUES = 1_000_000
_LEAST_OBSERVATIONS = 1000


@dataclass(frozen=True)
class Replicates:
    """Each observation, or a random sample of them. A frequency weight of 30 is 30 observations."""

    problem: Problem
    total: int  # how many observations the fit has
    kept: Array  # each observation's position among the fitted rows
    rows: Array  # and its distinct row
    observed: Floats
    simulated: Floats  # (replicates, observations)
    mean: Floats  # y_mean at each replicate's draw, with a last axis for categories

    @property
    def trials(self) -> Array | None:
        trials = self.problem.rows.get("trials")
        return None if trials is None else trials[self.rows]

    @property
    def outcomes(self) -> Floats:
        """The observed outcomes, and under them each replicate's."""
        return np.vstack([self.observed, self.simulated])

    def take(self, which: Array) -> "Replicates":
        """Some of the observations."""
        return replace(
            self,
            kept=self.kept[which],
            rows=self.rows[which],
            observed=self.observed[which],
            simulated=self.simulated[:, which],
            mean=self.mean[:, which],
        )


def can_replicate(fit: "Fit") -> bool:
    """A bare program needs a y_rep that matches the y in its data."""
    if not fit.problem.bare:
        return "y" in fit.problem.rows and "y_rep" in fit.problem.model.source
    simulated, observed = fit.posterior.values.get("y_rep"), fit.problem.constants.get("y")
    return simulated is not None and observed is not None and simulated[0].size == np.size(observed)


def fitted_row_count(fit: "Fit") -> int:
    seen = fit.problem.observations
    return len(seen.kept) if seen and not fit.problem.bare else np.size(fit.problem.constants["y"])


def replicate(
    fit: "Fit", most_replicates: int = MOST_REPLICATES, most_observations: int = 20_000
) -> Replicates:
    """Simulate data sets from evenly spaced draws, with each group's fitted effects."""
    problem, seen, points = fit.problem, fit.problem.observations, fit.posterior.points
    if not can_replicate(fit):
        raise ModelError(
            f"{problem.model.name}.stan has no y_rep to set beside its y, which a predictive check "
            "needs. Add it to the generated quantities."
        )
    declared = seen is not None and not problem.bare
    frequency = seen.frequency if seen and declared else np.ones(fitted_row_count(fit))
    width = max(1, len(problem.categories))
    room = max(_MOST_VALUES // LEAST_REPLICATES // width, _LEAST_OBSERVATIONS)
    kept = some_observations(frequency, min(room, most_observations))
    if not len(kept):
        raise BayesZooError("This fit has no observations to check.")
    count = int(np.clip(_CHEAP_VALUES // len(kept) // width, LEAST_REPLICATES, most_replicates))
    count = count if declared else min(count, len(points))
    draws = np.linspace(0, len(points) - 1, count).astype(int)
    if seen and declared:
        rows = seen.row_of[kept]
        observed = problem.rows["y"][rows]
        simulated, mean = _simulate(problem.take(rows), points[draws], fit.seed)
    else:
        rows, observed = kept, np.ravel(problem.constants["y"])[kept]
        simulated = fit.posterior.values["y_rep"][draws].reshape(len(draws), -1)[:, kept]
        mean = np.broadcast_to(simulated.mean(axis=0), simulated.shape)
    total = int(frequency.sum())
    return Replicates(problem, total, kept, rows, observed.astype(float), simulated, mean)


def _simulate(problem: Problem, points: Floats, seed: int) -> tuple[Floats, Floats]:
    """y_rep and y_mean. Categories are drawn here, because Stan draws them one at a time."""
    in_stan = not problem.categories

    def simulated(numbered: tuple[int, Problem]) -> tuple[Floats, Floats]:
        rng = np.random.default_rng([seed, 3, numbered[0]])
        engine = numbered[1].bind(prior_only=True, predictive=True, simulate=in_stan)
        found = engine.generate(points, int(rng.integers(2**31)))
        if in_stan:
            outcomes = found["y_rep"]
            return outcomes, found.get("y_mean", np.broadcast_to(outcomes.mean(0), outcomes.shape))
        below = found["y_mean"].cumsum(axis=2)
        chance = rng.random((*below.shape[:2], 1)) * below[..., -1:]
        return 1.0 + (below < chance).sum(axis=2), found["y_mean"]

    first, *rest = enumerate(chunks(problem, len(points)))
    # The first part compiles the program for the rest.
    outcomes, means = zip(simulated(first), *on_threads(simulated, rest), strict=True)
    return np.concatenate(outcomes, axis=1), np.concatenate(means, axis=1)
