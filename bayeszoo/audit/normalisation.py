"""Make the evidence of a user's own program right, or say why it cannot be relied on."""

import math
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import combinations, islice
from typing import cast

import numpy as np

from bayeszoo.audit.apart import run_apart
from bayeszoo.audit.faults import NormalisationError, OutOfTimeError, unverified
from bayeszoo.audit.likelihood import Described, Likelihood, verify_likelihood
from bayeszoo.audit.prior import PriorMass, measure_prior
from bayeszoo.audit.roles import Roles
from bayeszoo.audit.subject import Probe, Subject, Sum
from bayeszoo.audit.terms import Term
from bayeszoo.engines.functions import RejectionError, can_call_here
from bayeszoo.engines.protocol import Engine, StanData
from bayeszoo.errors import DataError, EngineError, ModelError, listing
from bayeszoo.stan.constants import with_constants
from bayeszoo.stan.tokens import tokenize
from bayeszoo.support.arrays import Floats

_TYPED_CONSTANT = 1e-3  # lets a program write log(2) as 0.693
_MOST_SUBSETS = 4096
_DRAWS = 4
_WALL_FACTOR = 12  # A process that must start, on a busy machine, gets this much longer.
# A slow program is allowed about as long as its fit is likely to have taken.
_GRADIENTS_A_DRAW, _LONGEST_SECONDS = 10, 120


@dataclass(frozen=True)
class Normalisation:
    """The log evidence is that of `with_constants(source)` plus `log_offset`, give or take `mcse`.

    It is verified if there are no `doubts`. Messages say "line N", which `Program.locate` turns
    into the user's file and line.
    """

    log_offset: float = 0.0
    mcse: float = 0.0
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    described: tuple[Described, ...] = ()
    has_plain_prior: bool = False  # whether `prior_engine` is the prior, up to a constant
    refusal: NormalisationError | None = None  # why there is no evidence at all


def normalise(
    source: str,
    data: StanData,
    density: Engine,
    points: Floats,
    seed: int,
    observed: Collection[str] = (),
    *,
    is_apart: bool = False,
) -> Normalisation:
    """Verify a program's likelihood and measure its prior, given draws from its `density`."""
    spread = np.linspace(0, len(points) - 1, _DRAWS).astype(int)
    subject = Subject(source, data, density.name, points[spread], seed)
    subject.density, began = density, time.thread_time()
    density.gradient(subject.points)
    fit_seconds = (time.thread_time() - began) / _DRAWS * _GRADIENTS_A_DRAW * len(points)
    subject.most_seconds = max(subject.most_seconds, min(fit_seconds, _LONGEST_SECONDS))
    Roles(subject.target, observed)  # A misspelt name is the user's to mend.
    restored = source != with_constants(source)
    try:
        if is_apart or (can_call_here() and not subject.has_open_loop):
            return _normalised(subject, density, seed, observed, restored)
        # CmdStan may have to compile, which takes minutes.
        seconds = _WALL_FACTOR * subject.most_seconds if density.name == "embedded" else None
        arguments = (source, dict(data), density.name, points, seed, list(observed))
        return cast(Normalisation, run_apart(arguments, seconds))
    except (ModelError, DataError, EngineError, RejectionError, OutOfTimeError) as error:
        cause = (
            error
            if isinstance(error, OutOfTimeError)
            else f"Stan could not run its parts on their own: {error}"
        )
        fix = "If its prior and likelihood each integrate to one, pass assume_normalised=True."
        return Normalisation(doubts=(f"Not verified or corrected, because {cause} {fix}",))


@np.errstate(all="ignore")
def _normalised(
    subject: Subject, density: Engine, seed: int, observed: Collection[str], restored: bool
) -> Normalisation:
    if not subject.adds_up_to(density):
        raise ModelError("they do not add up to its target. Write each as a `target +=` statement.")
    roles = Roles(subject.target, observed, _idle(subject))
    likelihood = verify_likelihood(subject, roles)
    if not likelihood.terms and any(
        one.parameters
        and (one not in roles.priors or roles.reads_rows(one))
        and not roles.is_with_prior(one)
        for one in roles.terms
    ):
        problem = "no data have a distribution, so this is the integral of the target as written."
        return Normalisation(
            doubts=(
                unverified(
                    roles.terms[0].line,
                    problem,
                    "Put the outcome left of `~`, or name it with observed=.",
                ),
            )
        )
    rest = [term for term in roles.terms if term not in likelihood.terms]
    try:
        prior = measure_prior(subject, rest, likelihood, seed)
    except NormalisationError as refusal:
        return Normalisation(described=tuple(likelihood.described), refusal=refusal)
    sized = subject.transforms.layout.keys()
    constants = {
        term: Sum(subject, [term]).at(subject.draws[0])
        for term in rest
        if not term.parameters & sized
    }
    log_mass = sum(prior.parts.values())
    log_mass += _own_constants(roles, constants, log_mass, prior, bool(likelihood.doubts))
    notes = ["The constants that `~` and _lupdf or _lupmf drop were restored."] * restored
    notes += [*_prior_notes(prior, log_mass), *_likelihood_notes(subject, roles, likelihood)]
    doubts = (*likelihood.doubts, *prior.doubts)
    for term in (one for one in rest if one.parameters & likelihood.imputed):
        problem = f"{term.quoted} involves values that share a density with the data."
        doubts += (unverified(term.line, problem, "Give those a statement of their own."),)
    for term in () if observed else filter(roles.reads_rows, prior.repeated):
        problem = f"{term.quoted} may be a likelihood with its sides swapped."
        fix = "Put the outcome left of `~`, or name it with observed=."
        doubts += (unverified(term.line, problem, fix),)
    presumed = Roles(subject.target, observed).presumed_prior
    differ = {*presumed} & {*roles.terms} ^ {*rest}
    is_plain = (
        prior.is_whole and not likelihood.imputed and not any(one.parameters for one in differ)
    )
    described = tuple(likelihood.described)
    return Normalisation(
        round(-log_mass, 12) + 0.0, prior.mcse, tuple(notes), doubts, described, is_plain
    )


def _idle(subject: Subject) -> list[Term]:
    """The terms that data switch off, as `prior_only` does."""
    flow = subject.flow
    switched = [
        term
        for term in subject.target.terms
        if term.site.control
        and not flow.parameters_in(term.site.control)
        and not any(flow.data[name].sizes for name in flow.data_in(term.site.control))
    ]
    if not switched:
        return []
    code = {term: f"@out[{at}] = 1;" for at, term in enumerate(switched, 1)}
    reached = Probe(subject, code)(subject.draws[0], len(code))
    return [term for term, flag in zip(switched, reached, strict=True) if not flag]


def _own_constants(
    roles: Roles, constants: dict[Term, float], log_mass: float, prior: PriorMass, is_unsure: bool
) -> float:
    """The sum of the constants that belong to the prior.

    Beside a verified likelihood all do. Otherwise, only those that make the prior's mass one.
    """
    if not is_unsure:
        return sum(constants.values())
    sure = sum(value for term, value in constants.items() if roles.is_with_prior(term))
    others = [value for term, value in constants.items() if not roles.is_with_prior(term)]
    subsets = (one for size in range(len(others) + 1) for one in combinations(others, size))
    tolerance = 4 * prior.mcse + _TYPED_CONSTANT
    fitting = (
        sum(one)
        for one in islice(subsets, _MOST_SUBSETS)
        if abs(log_mass + sure + sum(one)) < tolerance
    )
    return sure + next(fitting, 0.0)


def _prior_notes(prior: PriorMass, log_mass: float) -> Iterator[str]:
    yield from prior.notes
    parts = [f"{value:+.4f} for {what}" for what, value in prior.parts.items() if abs(value) > 5e-5]
    if abs(own := log_mass - math.fsum(prior.parts.values())) > 5e-5:
        parts.append(f"{own:+.4f} for the program's own constants")
    error = f" +/- {max(prior.mcse, 1e-4):.4f}" if prior.mcse else ""
    if abs(log_mass) > 5e-5:
        yield (
            f"The prior was renormalised ({-log_mass:+.4f}{error} to the log evidence). Its log "
            f"mass is {'; '.join(parts)}."
        )


def _likelihood_notes(subject: Subject, roles: Roles, likelihood: Likelihood) -> Iterator[str]:
    if not likelihood.terms:
        yield "The program gives no distribution to any data, so its evidence is one."
    for one in likelihood.described:
        sources = subject.flow.data_in(tokenize(one.name), values_only=True)
        seen = np.concatenate([[], *(np.ravel(subject.fixed[name]) for name in sources)])
        if sources and one.continuous and not np.isin(one.values, seen).all():
            yield (
                f"The likelihood is of `{one.name}`, not of {listing(sorted(sources))}. "
                "It compares "
                "with models of the original data only if the program adds the log Jacobian."
            )
    for term in roles.priors:
        if reused := term.reads & likelihood.outcome:
            yield (
                f"The prior at line {term.line} depends on {listing(sorted(reused))}, so the "
                "evidence uses those data twice."
            )
