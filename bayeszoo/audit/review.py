"""What would block the fitting, evidence, LOO or prediction of a user's program."""

from collections.abc import Iterator
from dataclasses import dataclass

from bayeszoo.audit import refusals
from bayeszoo.audit.coverage import cutting_bounds
from bayeszoo.audit.faults import NormalisationError
from bayeszoo.audit.flow import Flow
from bayeszoo.audit.likelihood import likelihood_faults
from bayeszoo.audit.likelihood_mass import hand_written_densities
from bayeszoo.audit.normalisation import normalise
from bayeszoo.audit.plan import Plan, plan_faults, plan_for
from bayeszoo.audit.terms import target_of
from bayeszoo.engines import bind
from bayeszoo.errors import BayesZooError, DataError, listing
from bayeszoo.problems.stan_data import check_data
from bayeszoo.stan.built_ins import SUPPORT
from bayeszoo.stan.constants import normalised_names
from bayeszoo.stan.declarations import declared
from bayeszoo.stan.densities import Density
from bayeszoo.stan.source import STAN_LINE, Program, blocks
from bayeszoo.stan.tokens import spell

_OUTPUTS = {
    "loo": ("log_lik", "the log density of each observation, from an _lpdf or _lpmf function"),
    "prediction": ("y_rep", "a new draw of each observation, from an _rng function"),
}
_SETTLE = "Check again with data to settle it."


@dataclass(frozen=True)
class Finding:
    """An obstacle. It is not `certain` if only a check with data can settle it."""

    blocks: str  # "fitting", "evidence", "loo" or "prediction"
    file: str
    line: int
    problem: str
    fix: str
    certain: bool = True

    def __str__(self) -> str:
        effect = "blocks" if self.certain else "may block"
        return f"{self.file}, line {self.line} ({effect} {self.blocks}): {self.problem} {self.fix}"


def review(program: Program, data: object = None) -> list[Finding]:
    """The obstacles in a program. With `data`, every check that the evidence makes is run."""
    source = program.text
    clean = None
    try:
        if data is not None or not declared(source, "data"):
            clean = check_data(source, data)
        bind(source, clean or {}, generating=True)
    except BayesZooError as error:
        # Stan reads the program before the data, so a complaint about absent data clears it.
        if data is not None or clean is not None or not isinstance(error, DataError):
            return [_cannot_fit(program, error)]

    def finding(fault: NormalisationError, certain: bool) -> Finding:
        return Finding("evidence", *program.origin(fault.line), fault.problem, fault.fix, certain)

    plan = plan_for(target_of(normalised_names(source)))
    faults = [*likelihood_faults(plan.target), *plan_faults(plan)]
    found = [finding(fault, True) for fault in faults]
    if clean is None:
        found += [finding(fault, False) for fault in _doubts(plan)] if not faults else []
    else:
        try:
            normalise(source, clean, "auto", seed=1)
            found = []  # A parameter of size zero needs no prior.
        except NormalisationError as fault:
            found = found if finding(fault, True) in found else [finding(fault, True)]
    return [*dict.fromkeys(found), *_absent_outputs(program)]


def _cannot_fit(program: Program, error: BayesZooError) -> Finding:
    place = STAN_LINE.search(str(error))
    line = int(place["line"]) if place and place["line"] else 1
    fix = "Nothing more can be checked until this is mended."
    return Finding("fitting", *program.origin(line), program.locate(str(error)), fix)


def _doubts(plan: Plan) -> Iterator[NormalisationError]:
    """What only a run with data can clear."""
    flow = plan.target.flow
    if plan.unproven:
        line, fix = refusals.likely_fix(plan)
        problem = f"the prior of {listing(plan.unproven)} is not known to integrate to one."
        yield NormalisationError(line, problem, f"{fix} {_SETTLE}")
    for name in plan.implicit:
        if flow.bounded_by(name):
            yield refusals.varying_correction(plan, [name])
    for name, priors in plan.stated.items():
        if any(_may_vary(flow, name, density) for _, density in priors):
            yield refusals.varying_correction(plan, [name])
        variates = [
            tuple(token.text for token in one.variate)
            for term, one in priors
            if not term.site.parents
        ]
        if len(variates) > 1 and ((name,) in variates or len(set(variates)) < len(variates)):
            yield NormalisationError(
                priors[-1][0].line, f"{name} has two priors.", "Keep one of them."
            )
    for site, _, function in hand_written_densities(plan.target):
        yield NormalisationError(site.statement.line, f"{function} may lack constants.", _SETTLE)


def _may_vary(flow: Flow, name: str, density: Density) -> bool:
    """Whether the mass that a prior has within the declared bounds may depend on parameters."""
    variable = flow.parameters[name]
    if density.distribution not in SUPPORT or not any(cutting_bounds(variable, density)):
        return False
    # Half of a distribution lies on each side of its centre, whatever its scale.
    centre = (
        density.arguments[1:2] if density.distribution == "student_t" else density.arguments[:1]
    )
    is_half = SUPPORT[density.distribution] == (None, None) and variable.bounds == tuple(
        map(spell, centre)
    )
    return (
        bool(flow.bounded_by(name) or flow.parameters_in(sum(density.arguments, ())))
        and not is_half
    )


def _absent_outputs(program: Program) -> Iterator[Finding]:
    source = program.text
    outputs = [
        *declared(source, "transformed parameters"),
        *declared(source, "generated quantities"),
    ]
    last = max((block[0].line for block in blocks(source).values()), default=1)
    for use, (name, meaning) in _OUTPUTS.items():
        if name not in {one.name for one in outputs}:
            fix = f"In generated quantities, set {name} to {meaning}."
            yield Finding(use, *program.origin(last), f"there is no {name}.", fix)
