"""The cause and the fix for each way in which a prior can fail its checks."""

import math
from collections.abc import Mapping

import numpy as np

from bayeszoo.audit.coverage import Audit
from bayeszoo.audit.faults import NormalisationError
from bayeszoo.audit.plan import Plan
from bayeszoo.audit.prior_mass import Mass
from bayeszoo.audit.selections import selected_parameter
from bayeszoo.audit.terms import Term
from bayeszoo.errors import listing
from bayeszoo.stan.tokens import spell

_IF_CENSORED = "If it holds censored data, integrate them out with an _lccdf or _lcdf term instead."


def require_one_prior_each(plan: Plan, found: Audit) -> None:
    """Refuse unless every element of each stated parameter has exactly one prior."""
    parameters = plan.target.flow.parameters
    if len(found.supplied) < 3:
        names = list(found.corrections or parameters)
        raise NormalisationError(
            parameters[names[0]].line,
            f"the prior of {listing(names)} cannot be evaluated over the declared range.",
            "Check that the bounds are finite and in order, and that the prior has mass in them.",
        )
    for name, counts in found.counts.items():
        line = plan.stated[name][-1][0].line
        if name in found.repeated:
            problem = f"{name} is smaller than an argument of its prior, so it gets many priors."
            raise NormalisationError(
                line, problem, "Make the sizes agree, or put the data on the left."
            )
        if name in found.unordered:
            problem = f"an element of {name} has a prior that depends on itself or on a later one."
            fix = "Let each depend on earlier elements only, or use a multivariate prior."
            raise NormalisationError(line, problem, fix)
        if name in found.invalid:
            problem = f"the prior of {name} has a scale or shape that can be negative."
            raise NormalisationError(
                line, problem, "Bound or transform the parameters that set it."
            )
        wrong = np.argwhere(np.abs(counts - 1) > 1e-9)
        if len(wrong):
            count = round(counts[tuple(wrong[0])])
            element = f"{name}{(wrong[0, 1:] + 1).tolist()}" if counts.ndim > 1 else name
            if count == 0:
                raise NormalisationError(line, f"{element} has no prior.", "Give it a proper one.")
            problem = f"{element} has {count} priors, whose product does not integrate to one."
            raise NormalisationError(line, problem, "Keep one of them.")


def require_uncensored(plan: Plan, name: str) -> None:
    """A bounded parameter with the data's own law may be censored data, which need no constant."""
    laws = {density.key for term in plan.target.likelihood for density, _ in term.densities}
    for term, density in plan.stated.get(name, []):
        if density.key in laws and term.parameters - {name}:
            raise varying_correction(plan, [name])


def varying_correction(plan: Plan, names: list[str]) -> NormalisationError:
    """The refusal of a prior whose mass depends on other parameters."""
    if not names:
        term = next(term for term in plan.constants if term.parameters)
        problem = f"{term.quoted} changes the prior of {listing(sorted(term.parameters))}."
        return NormalisationError(
            term.line, problem, "To truncate a distribution, use T[lower, upper]."
        )
    flow, name = plan.target.flow, names[0]
    variable = flow.parameters[name]
    if name in plan.implicit:
        uniform = f"{name} ~ uniform({variable.lower}, {variable.upper});"
        return NormalisationError(
            variable.line,
            f"the bounds of {name} depend on {listing(sorted(flow.bounded_by(name)))}, so its flat "
            "prior has no fixed height.",
            f"Add `{uniform}`, which changes the posterior.",
        )
    term, density = plan.stated[name][0]
    parents = listing(sorted((term.parameters | flow.bounded_by(name)) - {name}))
    limits = f"{variable.lower or ''}, {variable.upper or ''}"
    truncated = f"{spell(density.variate)} ~ {density.law} T[{limits}];"
    return NormalisationError(
        term.line,
        f"the mass that the prior of {name} has within its bounds depends on {parents or name}.",
        f"Write `{truncated}`, which changes the posterior. {_IF_CENSORED}",
    )


def unexplained_constants(
    plan: Plan, lacking: Mapping[str, float], supplied: float
) -> NormalisationError:
    """The refusal of constants that are not those that the priors lack."""
    added = listing((term.quoted for term in plan.constants), 3)
    needs = listing(f"{name} {value:+.4f}" for name, value in lacking.items()) or "none"
    return NormalisationError(
        plan.constants[0].line,
        f"the program adds {supplied:+.4f} to the target ({added}), "
        f"which is not what its priors lack ({needs}).",
        "Remove it: the constants of built-in distributions are supplied for you.",
    )


def wrong_mass(plan: Plan, masses: list[Mass], supplied: float) -> NormalisationError:
    """The refusal of a prior whose numerical integral is not one."""
    names, first = listing(plan.unproven), masses[0]
    if any(math.isinf(mass.mcse) for mass in masses):
        problem = (
            f"the prior of {names} could not be shown to integrate to one, and may be improper."
        )
    elif np.ptp([mass.log_mass for mass in masses]) > 8 * max(mass.mcse for mass in masses) + 0.01:
        problem = f"the prior of {names} has a mass that depends on other parameters."
    else:
        problem = f"the prior of {names} has log mass {first.log_mass + supplied:+.2f}, not zero."
    line, fix = likely_fix(plan)
    return NormalisationError(line, problem, fix)


def likely_fix(plan: Plan) -> tuple[int, str]:
    """The line and the remedy that most often mend a prior of the unproven kind."""
    flow = plan.target.flow
    for name in plan.unproven:
        variable = flow.parameters[name]
        if variable.base in ("ordered", "positive_ordered"):
            size = variable.base_sizes[0]
            copies = "".join(f"({count}) * " for count in variable.array_sizes)
            halves = f", and `{size} * log(2)` for a prior centred on zero"
            return variable.line, (
                f"{name} is {variable.base}: with the same prior on each element, add "
                f"`target += {copies}lgamma({size} + 1);`"
                f"{halves if variable.base == 'positive_ordered' else ''}."
            )
        if variable.base.startswith("sum_to_zero"):
            return variable.line, (
                f"{name} is a {variable.base}, with fewer dimensions than its prior. For a vector "
                f"with normal(0, s), add `target += log(s) + 0.5 * log(2 * pi());`."
            )
    term = next((term for term in plan.integrand if _is_transformed(plan, term)), None)
    if term and term.density and flow.data_in(term.density.variate):
        return term.line, (
            f"`{spell(term.density.variate)}` mixes data with parameters. Put the data alone left "
            "of `~`, and give missing values a statement of their own."
        )
    if term and term.density:
        return term.line, (
            f"`{spell(term.density.variate)}` is a function of parameters. Add the log Jacobian of "
            "the change of variables, or declare it as the parameter; and give each only one prior."
        )
    term = next((term for term in plan.integrand if not term.density), plan.integrand[0])
    return term.line, (
        f"Check {term.quoted}: a prior needs all its constants, including any for the declared "
        "bounds, and a term of the likelihood needs an _lpdf or _lpmf function."
    )


def _is_transformed(plan: Plan, term: Term) -> bool:
    if term.density is None or term.site.scope:
        return False
    return selected_parameter(plan.target.flow, term.density.variate) is None
