"""How each parameter's prior can be shown to integrate to one.

A joint prior integrates to one if each parameter has a normalised density given its parents and no
parameter is its own ancestor. What does not fit that pattern is left to numerical integration.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from bayeszoo.audit.faults import NormalisationError
from bayeszoo.audit.flow import Flow
from bayeszoo.audit.selections import indices, lag_conditions, selected_parameter
from bayeszoo.audit.terms import Target, Term, is_subtracted
from bayeszoo.stan.built_ins import (
    NATURAL_PRIORS,
    POSITIVE_ARGUMENTS,
    SUPPORT,
    UNBOUNDED_MULTIVARIATE,
)
from bayeszoo.stan.declarations import Declaration
from bayeszoo.stan.densities import Density

PLAIN_TYPES = ("real", "vector", "row_vector", "matrix")
_JOINT = ""  # stands for all the parameters that are integrated numerically


@dataclass(frozen=True)
class Plan:
    """Every parameter is in `stated`, `implicit`, `unproven` or `missing`."""

    target: Target
    stated: Mapping[str, list[tuple[Term, Density]]]  # built-in densities of the parameter itself
    implicit: tuple[str, ...]  # no prior, on a finite range: uniform
    unproven: tuple[str, ...]
    missing: tuple[str, ...]  # no prior, on an infinite range
    integrand: tuple[Term, ...]  # the prior of the unproven parameters
    constants: tuple[Term, ...]  # the program's own normalising constants


def plan_for(target: Target, empty: frozenset[str] = frozenset()) -> Plan:
    """Sort the parameters, other than the `empty` ones, and the terms of the prior."""
    flow = target.flow
    names = [name for name in flow.parameters if name not in empty]
    stated: dict[str, list[tuple[Term, Density]]] = {}
    others = []
    for term in target.prior:
        if term.density and (name := _stated_for(flow, term, term.density)):
            stated.setdefault(name, []).append((term, term.density))
        else:
            others.append(term)
    # A constant stays with a hand-written term beside it, which may be a vector that repeats it.
    by_hand = {term.site.statement for term in others if not _is_constant(flow, term)}
    integrand = [term for term in others if term.site.statement in by_hand]
    constants = tuple(term for term in others if term not in integrand)

    subjects = {term: _subjects(flow, term) for term in integrand}
    unproven = set[str]().union(*subjects.values()) - stated.keys()
    # A term in parameters that have priors already, such as -log(sigma), may belong to the density
    # of a child. Otherwise it alters their priors.
    parents = set[str]().union(
        *(term.parameters for term in integrand if subjects[term] & unproven)
    )
    for term, involved in subjects.items():
        if involved <= stated.keys() and (term.densities or not involved <= parents):
            unproven |= involved
    while circular := _circular(flow, stated, integrand, unproven):
        unproven |= circular
    integrand += [term for name in unproven for term, _ in stated.get(name, [])]
    rest = [name for name in names if name not in unproven and name not in stated]
    return Plan(
        target,
        stated={name: stated[name] for name in names if name in stated and name not in unproven},
        implicit=tuple(name for name in rest if _has_finite_range(flow.parameters[name])),
        unproven=tuple(name for name in names if name in unproven),
        missing=tuple(name for name in rest if not _has_finite_range(flow.parameters[name])),
        integrand=tuple(term for term in target.prior if term in integrand),
        constants=constants,
    )


def _has_finite_range(variable: Declaration) -> bool:
    if variable.base in PLAIN_TYPES:
        return len(variable.bounds) == 2
    return variable.base in ("simplex", "corr_matrix")


def _stated_for(flow: Flow, term: Term, density: Density) -> str | None:
    """The parameter to which a term gives a built-in density that suits its type, if any."""
    name, law = selected_parameter(flow, density.variate), density.distribution
    if name is None or term.site.scope or flow.parameters_in(term.site.control):
        return None
    if flow.own_density(density) or _may_be_skipped(flow, term):
        return None
    variable = flow.parameters[name]
    if variable.base not in PLAIN_TYPES:
        is_whole = density.variate[0].text == name and len(indices(density.variate, 0)) <= len(
            variable.array_sizes
        )
        suits = is_whole and law in NATURAL_PRIORS.get(variable.base, ())
    else:
        suits = law in SUPPORT or (law in UNBOUNDED_MULTIVARIATE and not variable.bounds)
    return name if suits and lag_conditions(flow, name, density) is not None else None


def _may_be_skipped(flow: Flow, term: Term) -> bool:
    """Whether a parameter decides on leaving a loop around the term."""
    return any(
        site.statement.tokens[0].text in ("break", "continue")
        and set(site.parents) & set(term.site.parents)
        and flow.parameters_in(site.control)
        for site in flow.sites
    )


def _is_constant(flow: Flow, term: Term) -> bool:
    """Whether a term is a number, or takes away the log probability of a range."""
    if term.site.scope or term.densities or not term.total:
        return False
    at_limits = term.uses and not any(flow.parameters_in(one.variate) for one, _ in term.uses)
    return not term.parameters or bool(at_limits and is_subtracted(term))


def _subjects(flow: Flow, term: Term) -> set[str]:
    """The parameters of which a term may be the prior."""
    if term.densities:
        return set().union(*(flow.parameters_in(one.variate, at) for one, at in term.densities))
    return set(term.parameters)


def _circular(
    flow: Flow,
    stated: Mapping[str, list[tuple[Term, Density]]],
    integrand: list[Term],
    unproven: set[str],
) -> set[str]:
    """The parameters, not yet among the unproven, that are their own ancestors."""
    parents: dict[str, set[str]] = {_JOINT: set().union(*(term.parameters for term in integrand))}
    for name in flow.parameters:
        given = flow.bounded_by(name)
        given = given.union(*(term.parameters for term, _ in stated.get(name, []))) - {name}
        parents.setdefault(_JOINT if name in unproven else name, set()).update(given)

    def is_circular(name: str) -> bool:
        seen, waiting = set[str](), [name]
        while waiting:
            new = {_JOINT if one in unproven else one for one in parents[waiting.pop()]} - seen
            seen |= new
            waiting += new
        return name in seen

    return {name for name in parents if name != _JOINT and is_circular(name)}


def plan_faults(plan: Plan) -> Iterator[NormalisationError]:
    """The faults of the prior that need no data to be seen."""
    flow = plan.target.flow
    for name in plan.missing:
        variable = flow.parameters[name]
        law = NATURAL_PRIORS.get(variable.base, ("normal(0, 5)",))[0]
        example = law if "(" in law else f"{law}(...)"
        if variable.base == "unit_vector" or "stochastic" in variable.base:
            problem = f"{name} has no prior, and the volume of a {variable.base} is not corrected."
            fix = "Build it in transformed parameters from parameters that have proper priors."
        else:
            problem = f"{name} has no prior, and a flat prior does not integrate to one."
            fix = f"Give it a proper prior on a scale that suits it, such as `{name} ~ {example};`."
        yield NormalisationError(variable.line, problem, fix)
    for term in plan.integrand if not plan.unproven else ():
        if not term.parameters:
            problem = f"the constant {term.quoted} cannot be matched with a prior."
            fix = "Remove it, or move it to the model block."
            yield NormalisationError(term.line, problem, fix)
    for term in (*plan.target.prior, *plan.target.likelihood):
        yield from _unbounded_scales(plan, term)
        if "target" in (token.text for token in term.tokens):
            problem = f"{term.quoted} depends on the target itself."
            yield NormalisationError(term.line, problem, "Write out the terms that it stands for.")


def _unbounded_scales(plan: Plan, term: Term) -> Iterator[NormalisationError]:
    """Stan rejects a negative scale, which cuts off part of its prior as a bound would."""
    flow, density = plan.target.flow, term.density
    if density is None or term.site.scope:
        return
    for position, argument in enumerate(density.arguments):
        name = selected_parameter(flow, argument) or ""
        if (
            position not in POSITIVE_ARGUMENTS.get(density.distribution, ())
            or name not in plan.stated
        ):
            continue
        variable = flow.parameters[name]
        if variable.lower is None and any(_allows_negatives(one) for _, one in plan.stated[name]):
            yield NormalisationError(
                variable.line,
                f"the prior of {name} allows negative values, which {density.law} rejects.",
                f"Declare {name} with <lower=0>.",
            )


def _allows_negatives(density: Density) -> bool:
    limited = density.truncation and density.truncation[0]
    return SUPPORT.get(density.distribution) == (None, None) and not limited
