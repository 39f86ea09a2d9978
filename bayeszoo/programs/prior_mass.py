"""Numerical checks on a prior, for what its text cannot prove."""

import math
from dataclasses import dataclass

import numpy as np

from bayeszoo.arrays import Floats
from bayeszoo.engines.protocol import Engine, Nuts, Variables
from bayeszoo.errors import BayesZooError, listing
from bayeszoo.numerics.bridge import bridge_sampling
from bayeszoo.programs.faults import NormalisationError
from bayeszoo.programs.flow import assignments
from bayeszoo.programs.plan import Plan
from bayeszoo.programs.slicing import Cut, Runner, cut_program, free_type, is_guard
from bayeszoo.programs.statements import simple_statements, statements

_LARGEST_ERROR = 0.02
_LARGEST_REJECTED_SHARE = 0.001
_GUARD_PROBE_SCALES = (1, 3, 30, 600)


@dataclass(frozen=True)
class Mass:
    """The log of a prior's integral. The error is infinite if the integral could not be found."""

    log_mass: float
    mcse: float


def unproven_masses(plan: Plan, runner: Runner, examples: Variables, seed: int) -> list[Mass]:
    """The mass of the unproven part of a prior, given example values of the other parameters."""
    flow = plan.target.flow
    fixed = frozenset(examples.keys() - plan.unproven)
    as_data = " ".join(
        f"{free_type(flow.parameters[name], examples[name].shape[1:])} {name};"
        for name in sorted(fixed)
    )
    program = cut_program(plan.target, Cut(plan.integrand, extra={"data": as_data}, fixed=fixed))
    given = fixed & set().union(
        *(term.parameters for term in plan.integrand), *map(flow.bounded_by, plan.unproven)
    )
    # A mass that depends on other parameters could be one at a single value by chance.
    return [
        _mass(runner.bind(program, {name: examples[name][at] for name in fixed}), seed + at)
        for at in range(2 if given else 1)
    ]


def _mass(engine: Engine, seed: int) -> Mass:
    try:
        # An improper prior drives the chains towards overflow, which the result then shows.
        with np.errstate(all="ignore"):
            found = bridge_sampling(
                _draws(engine, seed, 1500), engine.log_density, seed=seed, target_error=0.002
            )
    except (BayesZooError, np.linalg.LinAlgError):
        return Mass(math.nan, math.inf)
    trusted = found.reliable and found.mcse < _LARGEST_ERROR
    return Mass(found.log_z, found.mcse if trusted else math.inf)


def _draws(engine: Engine, seed: int, count: int) -> Floats:
    # Shallow trees bound the time that an improper prior can take.
    return engine.sample(Nuts(4, count, 300, seed % 2**31, max_depth=7)).points


def require_unguarded(plan: Plan, runner: Runner, seed: int) -> None:
    """Refuse a prior of which `reject`, or a transformed parameter's constraint, cuts off a part."""
    target = plan.target
    guards = [
        statement
        for block in ("transformed parameters", "model")
        for statement, _ in simple_statements(statements(target.flow.source, block))
        if is_guard(statement)
    ]
    if not guards:
        return
    guarded = runner.bind(cut_program(target, Cut(guards=True)))
    scales = np.repeat(_GUARD_PROBE_SCALES, 64)[:, None]
    probes = scales * np.random.default_rng(seed).uniform(-1, 1, (len(scales), guarded.dim))
    if _rejected(guarded, runner.bind(cut_program(target, Cut())), probes) == 0:
        return
    prior = runner.bind(cut_program(target, Cut(target.prior)))
    share = _rejected(guarded, prior, _draws(prior, seed, 500).reshape(-1, prior.dim))
    if share > _LARGEST_REJECTED_SHARE:
        names = [name for guard in guards for name, _, _ in assignments(guard)]
        causes = [f"the constraint on {name}" for name in names]
        causes += ["`reject`"] * any(guard.tokens[0].text == "reject" for guard in guards)
        raise NormalisationError(
            guards[0].line,
            f"about {share:.0%} of the prior is cut off by {listing(causes).replace(', ', ' or ')}, "
            "so the rest does not integrate to one.",
            "Choose parameters and priors that always satisfy it.",
        )


def _rejected(guarded: Engine, free: Engine, points: Floats) -> float:
    """The share of points that only the guarded program rejects."""
    lost = np.isfinite(free.log_density(points)) & ~np.isfinite(guarded.log_density(points))
    return float(lost.mean())
