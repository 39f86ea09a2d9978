"""Numerical checks on a prior, for what its text cannot prove."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from bayeszoo.audit.faults import NormalisationError
from bayeszoo.audit.flow import assignments
from bayeszoo.audit.plan import Plan
from bayeszoo.audit.selections import invalid_conditions
from bayeszoo.audit.slicing import FLATTENING, Cut, Runner, cut_program, is_guard
from bayeszoo.audit.terms import Target
from bayeszoo.engines.protocol import Engine, Nuts, Variables
from bayeszoo.errors import BayesZooError
from bayeszoo.numerics.bridge import bridge_sampling
from bayeszoo.stan.statements import Statement, simple_statements, statements
from bayeszoo.support.arrays import Floats

_LARGEST_ERROR = 0.02
_LARGEST_REJECTED_SHARE = 0.001
_GUARD_PROBE_SCALES = (1, 3, 30, 600)


@dataclass(frozen=True)
class Mass:
    """The log of a prior's integral. The error is infinite if the integral could not be found."""

    log_mass: float
    mcse: float


def unproven_masses(
    plan: Plan, runner: Runner, examples: Variables, draws: int, seed: int
) -> list[Mass]:
    """The mass of the unproven part of a prior, given example values of the other parameters."""
    flow = plan.target.flow
    fixed = examples.keys() - plan.unproven
    shapes = {name: examples[name].shape[1:] for name in fixed}
    program = cut_program(plan.target, Cut(plan.integrand, fixed=shapes))
    given = fixed & set().union(
        *(term.parameters for term in plan.integrand), *map(flow.bounded_by, plan.unproven)
    )
    settings = [{name: examples[name][0] for name in fixed}]
    if given:
        # A mass that depends on other parameters could be one at a single value by chance.
        prior = runner.bind(cut_program(plan.target, Cut(plan.target.prior)))
        drawn = prior.constrain(_draws(prior, seed, 10)[:2, -1])
        settings += [{name: drawn[name][at] for name in fixed} for at in range(2)]
    return [
        _mass(runner.bind(program, values), draws, seed + at) for at, values in enumerate(settings)
    ]


def _mass(engine: Engine, draws: int, seed: int) -> Mass:
    try:
        # An improper prior drives the chains towards overflow, which the result then shows.
        with np.errstate(all="ignore"):
            found = bridge_sampling(
                _draws(engine, seed, draws), engine.log_density, seed=seed, target_error=0.002
            )
    except (BayesZooError, np.linalg.LinAlgError):
        return Mass(math.nan, math.inf)
    trusted = found.reliable and found.mcse < _LARGEST_ERROR
    return Mass(found.log_z, found.mcse if trusted else math.inf)


def _draws(engine: Engine, seed: int, count: int) -> Floats:
    # Shallow trees bound the time that an improper prior can take.
    return engine.sample(Nuts(4, count, 300, seed % 2**31, max_depth=7)).points


def require_unguarded(plan: Plan, runner: Runner, seed: int) -> None:
    """Refuse a prior that is cut short by `reject`, by a constraint or by an invalid argument."""
    target = plan.target
    causes, checks = _guards(target)
    if not causes:
        return
    cut = Cut(instead=checks, extra={"functions": FLATTENING}, guards=True)
    guarded = runner.bind(cut_program(target, cut))
    scales = np.repeat(_GUARD_PROBE_SCALES, 32)[:, None]
    probes = scales * np.random.default_rng(seed).uniform(-1, 1, (len(scales), guarded.dim))
    if np.isfinite(guarded.log_density(probes)).all():
        return
    if _rejected(guarded, runner.bind(cut_program(target, Cut())), probes) == 0:
        return
    prior = runner.bind(cut_program(target, Cut(target.prior)))
    share = _rejected(guarded, prior, _draws(prior, seed, 500).reshape(-1, prior.dim))
    if share > _LARGEST_REJECTED_SHARE:
        raise NormalisationError(
            min(causes.values()),
            f"about {100 * share:.2g}% of the prior is cut off by {' or '.join(causes)}, so the "
            "rest does not integrate to one.",
            "Choose parameters and priors that always satisfy it.",
        )


def _guards(target: Target) -> tuple[dict[str, int], dict[Statement, str]]:
    """What can reject a point, with its line, and code that rejects as the likelihood would."""
    causes: dict[str, int] = {}
    for block in ("transformed parameters", "model"):
        for statement, _ in simple_statements(statements(target.flow.source, block)):
            if is_guard(statement):
                names = [f"the constraint on {name}" for name, _, _ in assignments(statement)]
                causes |= dict.fromkeys(names or ["`reject`"], statement.line)
    checks: dict[Statement, str] = defaultdict(str)
    for term in target.likelihood:
        if term.density and not term.site.scope:
            for condition in invalid_conditions(target.flow, term.density):
                causes[f"the range that {term.density.law} allows"] = term.line
                checks[term.site.statement] += f'if ({condition}) reject("invalid"); '
    return causes, dict(checks)


def _rejected(guarded: Engine, free: Engine, points: Floats) -> float:
    """The share of points that only the guarded program rejects."""
    lost = np.isfinite(free.log_density(points)) & ~np.isfinite(guarded.log_density(points))
    return float(lost.mean())
