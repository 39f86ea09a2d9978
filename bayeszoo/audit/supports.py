"""Bounds that the outcome sets. They belong to the likelihood, so the prior reaches past them."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from bayeszoo.audit.faults import unverified
from bayeszoo.audit.subject import Probe, Subject, Sum
from bayeszoo.audit.writing import free_type
from bayeszoo.stan.declarations import Declaration
from bayeszoo.stan.tokens import tokenize


def without_support(
    subject: Subject, variable: Declaration, outcome: Collection[str]
) -> tuple[Declaration, list[str]]:
    """A parameter without such bounds, and a doubt for each at which the density goes on."""
    draw, doubts = subject.draws[0], []
    kept = {"lower": variable.lower, "upper": variable.upper}
    for (side, bound), sign in zip(list(kept.items()), (-1, 1), strict=True):
        if bound and _is_from_outcome(subject, bound, outcome):
            kept[side], shape = None, np.shape(draw[variable.name])
            ending = f"@out = @along(@flat({bound}), @length, 1);"
            value = Probe(subject, {}, ending=ending)(draw, int(np.prod(shape))).reshape(shape)
            beyond = draw | {variable.name: value + sign * 1e-6 * (1 + np.abs(value))}
            if Sum(subject, subject.target.terms).at(beyond) > -np.inf:
                problem = (
                    f"the {side} bound of {variable.name} depends on the outcome, but the "
                    "likelihood does not end there."
                )
                fix = "Set the bound without looking at the outcome, or remove it."
                doubts.append(unverified(variable.line, problem, fix))
    if (kept["lower"], kept["upper"]) == (variable.lower, variable.upper):
        return variable, []
    bounds = ", ".join(f"{side}={bound}" for side, bound in kept.items() if bound)
    outer, _, inner = free_type(variable).rpartition(variable.base)
    full_type = f"{outer}{variable.base}{bounds and f'<{bounds}>'}{inner}"
    return replace(variable, lower=kept["lower"], upper=kept["upper"], full_type=full_type), doubts


def _is_from_outcome(subject: Subject, bound: str, outcome: Collection[str]) -> bool:
    """Whether a bound is computed from the outcome, or is data that equal its extreme."""
    flow, fixed = subject.flow, subject.fixed
    real = [fixed[name] for name in outcome if flow.variables[name].base != "int"]
    extremes = {float(end(values)) for values in real for end in (np.min, np.max)} - {0, 1}
    is_extreme = bound in flow.data and not np.ndim(fixed[bound]) and fixed[bound] in extremes
    return is_extreme or not flow.reach(tokenize(bound)).isdisjoint(outcome)
