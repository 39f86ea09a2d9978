"""Drawing from a problem's posterior, and reading the outputs off the draws."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayeszoo.engines.protocol import Chains, Engine, Variables
from bayeszoo.errors import PriorError, listing
from bayeszoo.inference.conjugate import closed_form
from bayeszoo.inference.mixed import hierarchy_of, sample_mixed, scales_are_pinned, without_groups
from bayeszoo.inference.mixed.hierarchy import Hierarchy
from bayeszoo.inference.sampling import Geometry, Settings, sample_checked
from bayeszoo.inference.sampling.diagnostics import Diagnostics
from bayeszoo.inference.sampling.thresholds import LIMITS
from bayeszoo.numerics.additive import additive_values
from bayeszoo.numerics.curvature import find_mode
from bayeszoo.problems.problem import Problem
from bayeszoo.support.arrays import Floats

_PIECE_VALUES = 1_000_000


@dataclass(frozen=True)
class Posterior:
    """A sampler's draws."""

    chains: Chains
    values: Variables  # each shaped (all draws, *declared shape)
    engine_name: str
    diagnostics: Diagnostics | None = None
    # Kept only to save building it again. Engines cannot be pickled.
    engine: Engine | None = field(default=None, repr=False)

    @property
    def route(self) -> str:
        return self.chains.route

    @property
    def points(self) -> Floats:
        """The unconstrained draws, chain after chain."""
        chains, draws, dim = self.chains.points.shape
        return self.chains.points.reshape(chains * draws, dim)

    def portable(self) -> "Posterior":
        return Posterior(self.chains, self.values, self.engine_name, self.diagnostics)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Posterior, (self.chains, self.values, self.engine_name, self.diagnostics)


class ExactPosterior(Posterior):
    """Draws from a closed form. Stan is not needed until something asks for the points."""

    route = "exact"

    def __init__(self, problem: Problem, settings: Settings, drawn: Variables) -> None:
        self._problem, self._chain_count, self._drawn = problem, settings.chains, drawn
        names = [output.variable for output in problem.outputs]
        if drawn.keys() >= set(names):
            values = {name: drawn[name] for name in names}
        else:
            values = outputs_at(problem, self._prior, self.points)
        engine_name = problem.request.engine.replace("auto", "embedded")
        vars(self).update(values=values, engine_name=engine_name, diagnostics=None, engine=None)

    @cached_property
    def _prior(self) -> Engine:
        return self._problem.prior()

    @cached_property
    def chains(self) -> Chains:
        has_outputs = bool(self._problem.outputs)
        points = self._prior.unconstrain(self._drawn) if has_outputs else self._drawn["theta"]
        return Chains(np.stack(np.split(points, self._chain_count)), route=self.route)


def draw_posterior(
    problem: Problem, settings: Settings, prior: Callable[[], Engine | None] | None = None
) -> Posterior:
    """Draw from a problem's posterior by the fastest route that passes its checks.

    Parameters
    ----------
    problem
        The model and its data.
    settings
        How many draws to make, and how.
    prior
        For a bare program, builds its prior alone, from whose draws modes are sought.

    Returns
    -------
    Posterior
        The draws, with the outputs at each.
    """
    if settings.method == "auto" and (exact := closed_form(problem)):
        settings.require_room(sum(len(output.labels) for output in problem.outputs))
        drawn = exact.draw(settings.chains * settings.draws, np.random.default_rng(settings.seed))
        return ExactPosterior(problem, settings, drawn)
    hierarchy = hierarchy_of(problem)
    if problem.improper:
        _require_proper_posterior(problem, hierarchy)
    free = settings.method == "auto" and problem.request.engine != "cmdstan"
    if hierarchy and free and (mixed := sample_mixed(hierarchy, settings)):
        chains, diagnostics = mixed
        values = outputs_at(problem, problem.prior(), chains.points.reshape(diagnostics.draws, -1))
        return Posterior(chains, values, "embedded", diagnostics)
    engine = problem.posterior()
    start = problem.start_for(engine)
    chains, diagnostics = sample_checked(engine, settings, _geometry(problem, start, prior))
    points = chains.points.reshape(-1, engine.dim)
    values = (
        outputs_at(problem, engine, points)
        if problem.rows
        else engine.generate(points, settings.seed)
    )
    return Posterior(chains, values, engine.name, diagnostics, engine)


def _geometry(
    problem: Problem, start: Floats, prior: Callable[[], Engine | None] | None
) -> Geometry:
    if problem.bare:
        return Geometry(start, prior, "thorough")
    # A stated prior's spike, or the place where one predictor takes over from another, can be too
    # narrow for the probe of concavity to meet.
    stated = any("constant" not in str(one) for one in problem.request.priors.values())
    doubtful = stated or "predictors" in problem.model.declaration
    return Geometry(start, problem.prior, "quick" if doubtful else "unless_concave")


def outputs_at(problem: Problem, engine: Engine, points: Floats) -> Variables:
    """The reported variables at each point."""
    names = [output.variable for output in problem.outputs]

    def generate(at: Floats) -> Variables:
        # In pieces, since the engine writes every parameter beside the variables that are wanted.
        step = max(1, _PIECE_VALUES // engine.dim)
        kept: Variables = {}
        for first in range(0, len(at), step):
            found = engine.generate(at[first : first + step], wanted=names)
            for name in names:
                if not first:
                    kept[name] = np.empty((len(at), *found[name].shape[1:]))
                kept[name][first : first + step] = found[name]
        return kept

    # Group effects are never additive, and a user's program could curve anywhere.
    worth_trying = problem.model.bundled and not problem.constants.get("G")
    return (worth_trying and additive_values(generate, points)) or generate(points)


def _require_proper_posterior(problem: Problem, hierarchy: Hierarchy | None) -> None:
    # Group effects have proper priors, so they pin down nothing that the rows leave loose.
    plain = without_groups(problem) if hierarchy else problem
    engine = plain.posterior()
    loose = (
        0 < engine.dim <= LIMITS.dense_size
        and not find_mode(engine.gradient, plain.start_for(engine)).converged
    )
    if loose or (hierarchy and not scales_are_pinned(hierarchy)):
        raise PriorError(
            f"These data do not pin down the posterior under the improper prior on "
            f"{listing(problem.improper)}. State a proper prior, or leave the default."
        )
