"""Drawing from a problem's posterior, and reading the outputs off the draws."""

from dataclasses import dataclass, field

import numpy as np

from bayeszoo.arrays import Floats
from bayeszoo.conjugate import closed_form
from bayeszoo.engines.protocol import Chains, Engine, Variables
from bayeszoo.errors import PriorError, listing
from bayeszoo.numerics.curvature import find_peak
from bayeszoo.problem import Problem
from bayeszoo.sampling import Geometry, Settings, sample_checked
from bayeszoo.sampling.approximation import MOST_DENSE
from bayeszoo.sampling.health import Health

_PROBES = 3


@dataclass(frozen=True)
class Posterior:
    chains: Chains
    values: Variables  # each shaped (all draws, *declared shape)
    engine_name: str
    health: Health | None = None
    # Kept only to save building it again. Engines cannot be pickled.
    engine: Engine | None = field(default=None, repr=False)

    @property
    def points(self) -> Floats:
        """The unconstrained draws, chain after chain."""
        return self.chains.points.reshape(-1, self.chains.points.shape[2])

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Posterior, (self.chains, self.values, self.engine_name, self.health)


def draw_posterior(problem: Problem, settings: Settings) -> Posterior:
    exact = closed_form(problem) if settings.method == "auto" else None
    engine, health = None, None
    if exact:
        writer = problem.prior()
        drawn = exact.draw(settings.chains * settings.draws, np.random.default_rng(settings.seed))
        points = writer.unconstrain(drawn).reshape(settings.chains, settings.draws, -1)
        chains = Chains(points, route="exact")
    else:
        engine = problem.posterior()
        if problem.improper:
            _require_proper_posterior(problem, engine)
        geometry = Geometry(problem.one_mode, problem.light_tails, problem.start)
        chains, health = sample_checked(engine, settings, geometry)
        # With every flag off, a declared model's outputs cost the same for any number of rows.
        writer = engine if not problem.rows or problem.size < 1000 else problem.prior()
    points = chains.points.reshape(-1, writer.dim)
    values = (
        outputs_at(problem, writer, points)
        if problem.rows
        else writer.generate(points, settings.seed)
    )
    return Posterior(chains, values, writer.name, health, engine)


def outputs_at(problem: Problem, engine: Engine, points: Floats) -> Variables:
    """The reported variables at each point.

    A zoo model's outputs are often a linear function of the point. Then a few evaluations give
    that function, and a matrix product does the rest.
    """
    names = [output.variable for output in problem.outputs]

    def generate(at: Floats) -> Variables:
        found = engine.generate(at)
        return {name: found[name] for name in names}

    if not problem.model.bundled or len(points) < 10 * (engine.dim + _PROBES):
        return generate(points)
    centre, scale = points.mean(axis=0), points.std(axis=0) + 1e-300
    checks = points[[0, points[:, 0].argmin(), points[:, -1].argmax()]]
    probed = generate(np.vstack([centre, centre + np.diag(scale), checks]))
    linear = {}
    for name, values in probed.items():
        flat = values.reshape(len(values), -1)
        slopes = (flat[1:-_PROBES] - flat[0]) / scale[:, None]
        error = np.abs(flat[0] + (checks - centre) @ slopes - flat[-_PROBES:])
        if not (error <= 1e-10 * np.ptp(flat, axis=0)).all():
            return generate(points)
        linear[name] = (flat[0] + (points - centre) @ slopes).reshape(-1, *values.shape[1:])
    return linear


def _require_proper_posterior(problem: Problem, engine: Engine) -> None:
    start = np.zeros(engine.dim) if problem.start is None else problem.start
    if engine.dim <= MOST_DENSE and not find_peak(engine.gradient, start).converged:
        raise PriorError(
            f"These data do not pin down the posterior under the improper prior on "
            f"{listing(problem.improper)}. State a proper prior, or leave the default."
        )
