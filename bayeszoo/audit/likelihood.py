"""Which terms are the likelihood, of which data, and whether they integrate to one over them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from bayeszoo.audit.faults import OutOfTimeError, unverified
from bayeszoo.audit.flow import Site
from bayeszoo.audit.form import FACTOR, REPEATS, VARIATE, Form, ancestors, built_in, conditions
from bayeszoo.audit.roles import Roles
from bayeszoo.audit.rows import Measurement, measure
from bayeszoo.audit.subject import MOST_SECONDS, Subject, Sum, Values
from bayeszoo.audit.terms import Term
from bayeszoo.audit.writing import guard
from bayeszoo.engines.functions import RejectionError
from bayeszoo.errors import ModelError, listing
from bayeszoo.stan.built_ins import is_discrete
from bayeszoo.stan.tokens import spell, tokenize
from bayeszoo.support.arrays import Floats

_MOST_CANDIDATES = 4
_MEND = (
    "Add what it lacks, such as a constant, a Jacobian or the probabilities of a mixture's states. "
    "If it lacks nothing, pass assume_normalised=True."
)
_NAME_OUTCOME = "If it belongs to the prior, name the outcome with observed=."


@dataclass(frozen=True)
class Described:
    """Values of which the likelihood gives the probability."""

    name: str
    values: Floats
    frequency: Floats
    continuous: bool
    has_atoms: bool = False


@dataclass
class Likelihood:
    terms: set[Term] = field(default_factory=set)
    outcome: set[str] = field(default_factory=set)
    described: list[Described] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    imputed: set[str] = field(default_factory=set)  # parameters that share a density with the data


def verify_likelihood(subject: Subject, roles: Roles) -> Likelihood:
    """Take each term that speaks of data, with all others that read the same outcome."""
    found, failed = Likelihood(), dict[Term, Likelihood]()
    for seed in sorted(roles.seeds, key=roles.may_be_prior):
        is_optional = bool(found.terms) and roles.may_be_prior(seed)
        is_done = any(seed in one.terms for one in (found, *failed.values()))
        if is_done or (is_optional and not roles.reads_rows(seed)):
            continue
        for outcome in roles.candidates(seed, found.terms)[:_MOST_CANDIDATES]:
            group, outcome = roles.group(outcome, found.terms)
            # A lone number that a possible prior reads is taken for a hyperparameter.
            is_number = not any(subject.flow.variables[name].sizes for name in outcome)
            if not group or (is_number and is_optional):
                continue
            trial = _verified(subject, group, outcome, roles.spare(group, found.terms))
            if not trial.doubts:
                _merge(found, trial)
            elif seed in group:
                failed.setdefault(seed, trial)
            if seed in found.terms or (seed in failed and subject.time_left < -1):
                break
    for seed, trial in failed.items():
        # What is no density of any of its data may still be the only prior of a parameter.
        if found.terms.isdisjoint(trial.terms) and not (found.terms and roles.may_be_prior(seed)):
            _merge(found, trial)
    sources = subject.flow.data_in(tokenize(" + ".join(found.outcome)), values_only=True)
    for term in roles.terms:
        if not (term.parameters or term.uses or term in found.terms) and term.reads & sources:
            _merge(found, _unknown([term]))
    if events := [term for term in roles.events if term not in found.terms]:
        _merge(found, _by_form(subject, events, set()) or _unknown(events))
    rest = [term for term in roles.terms if term not in found.terms]
    if doubtful := [term for term in rest if roles.is_doubtful(term, found.terms)]:
        problem = (
            f"{doubtful[0].quoted} may be part of the prior, "
            "or of a likelihood that lacks constants."
        )
        doubt = unverified(doubtful[0].line, problem, f"{_NAME_OUTCOME} {_MEND}")
        _merge(found, Likelihood(set(doubtful), doubts=[] if found.doubts else [doubt]))
    return found


def _merge(found: Likelihood, more: Likelihood) -> None:
    found.terms |= more.terms
    found.outcome |= more.outcome
    found.described += more.described
    found.doubts += more.doubts
    found.imputed |= more.imputed


def _unknown(terms: Sequence[Term]) -> Likelihood:
    problem = f"{terms[0].quoted} could not be shown to be part of a density of the data."
    return Likelihood(set(terms), doubts=[unverified(terms[0].line, problem, _MEND)])


def _verified(
    subject: Subject, terms: list[Term], outcome: set[str], spare: list[Term]
) -> Likelihood:
    if not (outcome := {name for name in outcome if np.size(subject.fixed[name])}):
        is_nothing = Sum(subject, terms).at(subject.draws[0]) == 0
        return Likelihood(set(terms)) if is_nothing else _unknown(terms)
    guards = list(_guards(subject, outcome))
    formal = None if guards else _by_form(subject, terms, outcome)
    # A term beside a sound density may truncate it, and one beside an unsound one may mend it.
    varying = any(term.parameters for term in spare)
    is_derived = formal and any(one.name not in outcome for one in formal.described)
    if formal and not varying and not (spare and is_derived):
        return formal
    try:
        measured = measure(subject, terms, outcome, spare, guards)
    except OutOfTimeError:
        measured = Measurement("could not be integrated in the time allowed")
        subject.most_seconds += MOST_SECONDS  # The prior is still to be measured.
    if formal and (measured.fault or not measured.helpers):
        return formal
    found = Likelihood({*terms, *measured.helpers}, outcome)
    for name in sorted(outcome):
        values = np.asarray(subject.fixed[name], float)
        weights = np.ones(()) if measured.weights is None else measured.weights
        frequency = np.broadcast_to(weights.T, values.T.shape).T.ravel()
        read = np.ones(values.size, bool)
        read[[at for other, at in measured.unread if other == name]] = False
        continuous = not measured.discrete and subject.flow.variables[name].base != "int"
        found.described.append(
            Described(name, values.ravel()[read], frequency[read], continuous, measured.has_atoms)
        )
    if measured.fault:
        problem = f"as a density of {listing(sorted(outcome))}, the likelihood {measured.fault}"
        advice = "" if all(term.densities for term in terms) else f"{_NAME_OUTCOME} "
        found.doubts.append(unverified(terms[0].line, f"{problem.rstrip(',')}.", advice + _MEND))
    return found


def _guards(subject: Subject, outcome: set[str]) -> Iterator[Site]:
    """The statements that may reject a point because of the outcome."""
    for site in subject.flow.sites:
        reads = subject.flow.reach(site.statement.tokens + site.control)
        if guard(site) is not None and reads & outcome and reads & subject.flow.parameters.keys():
            yield site


def _by_form(subject: Subject, terms: list[Term], outcome: set[str]) -> Likelihood | None:
    """The likelihood, perhaps with a fault, if its form settles the matter."""
    flow = subject.flow
    densities = [density for term in terms if (density := built_in(flow, term))]
    if len(densities) < len(terms):
        return None
    imputed = set[str]().union(*(flow.parameters_in(one.variate) for one in densities))
    try:
        form = Form(subject, terms, outcome | imputed)
    except (RejectionError, ModelError):
        return None
    if outcome and not any(map(form.variables_of, terms)):
        return None
    found = Likelihood(set(terms), outcome, imputed=imputed)
    counts, frequency = form.counts(terms), np.zeros(form.size)
    parents: dict[str, set[str]] = {name: set() for name in form.spans}
    for term, density in zip(terms, densities, strict=True):
        rows, elements = form.table[form.entries[term].rows], form.entries[term].elements
        names = form.variables_of(term)
        weights = rows[:, FACTOR] if term.factor else np.ones(len(rows))
        is_listed = any(
            flow.data[one].sizes
            for one in flow.data_in(term.tokens)
            - flow.data_in(sum(density.arguments, density.variate))
        )
        if (
            (np.mod(weights, 1) != 0).any()
            or (weights < 0).any()
            or (names and not is_listed and (weights > 1).any())
        ):
            problem = (
                f"{term.quoted} is weighted, so it is no density. Only whole numbers, "
                "one for each row, count as frequencies."
            )
            found.doubts.append(unverified(term.line, problem, f"{_NAME_OUTCOME} {_MEND}"))
        given = flow.reach(conditions(term), stop=outcome) & form.spans.keys()
        if flow.reach(term.site.control, stop=outcome) & names:
            return None
        for name in names:
            parents[name] |= given
        if elements is not None:
            np.add.at(frequency, elements, weights)
            continue
        # Values computed from the data are taken as the outcome, if nothing else describes those.
        shared = any(form.variables_of(other) & names for other in terms if other is not term)
        room = sum(np.size(subject.fixed[name]) for name in names)
        if names and (shared or given & names or names & imputed or len(rows) > room):
            return None
        if names and rows[:, REPEATS].max(initial=1) > 1:
            return None
        continuous = not is_discrete(density.distribution)
        times = weights * rows[:, REPEATS]
        found.described.append(
            Described(spell(density.variate), rows[:, VARIATE], times, continuous)
        )
    if any(
        flow.parameters[name].bounds or (counts[form.spans[name]] != 1).any() for name in imputed
    ):
        return None
    for name in sorted(outcome):
        span, values = form.spans[name], np.ravel(subject.fixed[name]).astype(float)
        own = [term for term in terms if name in form.variables_of(term)]
        if counts[span].max(initial=0) > 1:
            problem = (
                f"an element of {name} gets {counts[span].max():.0f} densities, "
                "so the likelihood does not integrate to one."
            )
            fix = "Give each observation one distribution, with arguments of its own size."
            found.doubts.append(unverified(own[-1].line, problem, fix))
        if (read := counts[span] > 0).any():
            continuous = not any(is_discrete(one.distribution) for term in own for one in term.uses)
            found.described.append(Described(name, values[read], frequency[span][read], continuous))
    circular = {name for name in parents if name in ancestors(parents, [name])}
    try:
        is_ordered = not circular or form.is_ordered(circular, list(_others(subject, outcome)))
    except RejectionError:
        return None
    if not is_ordered and not found.doubts:
        problem = (
            f"the density of {listing(sorted(circular))} depends on the same values that it "
            "describes, so the likelihood does not integrate to one."
        )
        fix = (
            "Let each element depend on earlier ones only, or add the log Jacobian. "
            "If it is there, pass assume_normalised=True."
        )
        found.doubts.append(unverified(terms[0].line, problem, fix))
    return found


def _others(subject: Subject, outcome: Collection[str]) -> Iterator[Values]:
    """Two other values for the outcome, within the range that was seen, and for the parameters."""
    for draw, is_mirrored in zip(subject.draws[1:], (True, False), strict=False):
        other = dict(draw)
        for name in outcome:
            seen = np.asarray(draw[name])
            shuffled = subject.rng.permutation(seen.ravel()).reshape(seen.shape)
            other[name] = seen.min() + seen.max() - seen if is_mirrored else shuffled
        yield other
