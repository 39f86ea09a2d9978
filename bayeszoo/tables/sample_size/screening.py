"""Bayes factors that are only as precise as it takes to tell which side of a threshold they lie."""

from collections.abc import Callable, Sequence

import numpy as np

from bayeszoo.engines.protocol import Engine
from bayeszoo.errors import EvidenceError
from bayeszoo.fits.fitting import fit_problem
from bayeszoo.inference.conjugate import closed_form
from bayeszoo.inference.sampling.settings import Settings
from bayeszoo.numerics.curvature import Mode, find_mode
from bayeszoo.numerics.importance import defensive, importance_from
from bayeszoo.numerics.proposal import Proposal
from bayeszoo.problems.problem import Problem
from bayeszoo.support.arrays import Array, Floats

# Laplace's approximation is trusted while it is further than this from the threshold, in logs.
MARGIN = 0.3
_MOST_MISFIT = 0.75
SHARED_POINTS = 8192
# Errors of a log evidence: one too small to move a share of studies, and one too large to trust.
_HARMLESS_ERROR, _USELESS_ERROR = 0.1, 0.5


def screened_log_bf(
    problems: Sequence[Problem], offset: float, bound: float, rng: np.random.Generator
) -> float:
    """`offset`, plus the first problem's log evidence, less the second's if there is one."""
    seed, signs = int(rng.integers(2**31)), [1, -1][: len(problems)]
    rough, precise = zip(*(_estimates(problem, seed) for problem in problems), strict=True)
    log_bf = offset + float(np.dot(signs, rough))
    if abs(abs(log_bf) - bound) > MARGIN:
        return log_bf
    return offset + float(np.dot(signs, [estimate() for estimate in precise]))


def shared_log_evidences(
    typical: Problem, cells: Array, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The log evidence and its error for each row of cell counts, from one importance sample.

    A table's log likelihood is linear in its counts, so the program's `log_p` serves every study.
    """
    engine, prior = typical.posterior(), typical.prior()
    peak = find_mode(engine.gradient, typical.start_for(engine))
    # The studies' modes scatter about as widely as each one's posterior.
    proposal = defensive(Proposal(peak.point, peak.factor * np.sqrt(2)))
    points = proposal.draw(SHARED_POINTS, rng)
    log_p = prior.generate(points, wanted=["log_p"])["log_p"]
    logs = cells @ log_p.T + (prior.log_density(points) - proposal.log_density(points))
    top = logs.max(axis=1)
    weights = np.exp(logs - top[:, None])
    total = weights.sum(axis=1)
    return top + np.log(total / SHARED_POINTS), np.sqrt(np.vecdot(weights, weights)) / total


def in_doubt(log_bfs: Floats, errors: Floats, bound: float) -> Array:
    """Whether each estimate could well be on the wrong side of the threshold."""
    near = abs(abs(log_bfs) - bound) < 3 * errors
    return np.asarray(~(errors < _USELESS_ERROR) | (near & (errors > _HARMLESS_ERROR)))


def _estimates(problem: Problem, seed: int) -> tuple[float, Callable[[], float]]:
    """A quick log evidence, and the way to a precise one."""
    plain = problem.model.bundled and problem.parameter_count is not None  # It has no groups.
    if plain and not problem.improper and not closed_form(problem):
        engine = problem.posterior()
        peak = find_mode(engine.gradient, problem.start_for(engine))

        def sampled() -> float:
            proposal = defensive(Proposal(peak.point, peak.factor))
            found = importance_from(proposal, engine.log_density, seed=seed)
            return found.log_z if found.reliable else _from_fit(problem, seed)

        if peak.converged and _is_near_normal(peak, engine):
            return peak.log_mass, sampled
        log_z = sampled() if peak.converged else _from_fit(problem, seed)
    else:
        log_z = _from_fit(problem, seed)
    return log_z, lambda: log_z


def _is_near_normal(peak: Mode, engine: Engine) -> bool:
    """Two sds from the mode along each axis, a normal's log density has fallen by two."""
    steps = 2 * np.vstack([peak.factor.T, -peak.factor.T])
    falls = peak.log_density - engine.log_density(peak.point + steps)
    return bool((abs(falls - 2) < _MOST_MISFIT).all())


def _from_fit(problem: Problem, seed: int) -> float:
    if not problem.improper and (exact := closed_form(problem)):
        return exact.log_z
    found = fit_problem(problem, Settings(seed)).evidence()
    if not found.reliable:
        raise EvidenceError(f"The evidence is unreliable. {' '.join(found.notes)}")
    return found.log_z
