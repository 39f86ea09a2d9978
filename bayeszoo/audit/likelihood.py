"""What can be told, from its text alone, about whether a likelihood keeps its constants."""

from collections.abc import Iterator

from bayeszoo.audit.faults import NormalisationError
from bayeszoo.audit.flow import Flow, signature
from bayeszoo.audit.terms import Target, Term, is_variable, residual_data
from bayeszoo.errors import listing
from bayeszoo.stan.built_ins import SUPPORT
from bayeszoo.stan.densities import Density, called
from bayeszoo.stan.tokens import Tokens, names_in, outermost, spell, text_at

# Weights of mixtures and hurdles are written with these, and have no constants to lose.
_LOG_PROBABILITIES = frozenset(
    ("log", "log1m", "log1m_exp", "log_inv_logit", "log1m_inv_logit", "log_sum_exp", "log_mix")
)
_SEPARATE = "Add the prior to the target in a statement of its own."
_WRITE_A_DENSITY = "Write it as `y ~ distribution(...)`, or with an _lpdf or _lpmf function."


def likelihood_faults(target: Target) -> Iterator[NormalisationError]:
    """The terms that cannot be trusted to be part of a normalised density of the data."""
    flow = target.flow
    for term in target.likelihood if target.likelihood else target.prior:
        by_hand = (
            not term.uses
            and term.parameters
            and flow.data_in(term.tokens + term.site.control, term.site.scope)
        )
        if by_hand and not (target.likelihood and _is_log_probability(term)):
            problem = f"{term.quoted} is a likelihood written by hand, which may lack constants."
            yield NormalisationError(term.line, problem, _WRITE_A_DENSITY)
    seen = set()
    for term in target.likelihood:
        yield from _variate_faults(target, term)
        site, variate = term.site, term.density.variate if term.density else ()
        if (
            site.scope
            or not flow.data_in(variate)
            or any(one.kind not in ("for", "block") for one in site.parents)
        ):
            continue
        # A loop repeats a variate that does not use its counter.
        counters = {loop.head[0].text for loop in site.parents if loop.kind == "for"}
        if counters - flow.reach(variate) or (not counters and spell(variate) in seen):
            problem = f"`{spell(variate)}` gets more than one density, so it is counted twice."
            yield NormalisationError(term.line, problem, "Give each observation one distribution.")
        seen |= set() if counters else {spell(variate)}


def _variate_faults(target: Target, term: Term) -> Iterator[NormalisationError]:
    flow = target.flow
    for density, scope in term.densities:
        if hidden := _hidden_priors(flow, density, scope):
            problem = (
                f"{density.distribution} mixes the likelihood with a prior on {listing(hidden)}."
            )
            yield NormalisationError(term.line, problem, _SEPARATE)
        involved = flow.parameters_in(density.variate, scope)
        if not involved or residual_data(flow, density.variate, scope):
            continue
        variate, names = spell(density.variate), listing(sorted(involved))
        if flow.data_in(density.variate, scope) & target.observed:
            problem = (
                f"the variate `{variate}` mixes data with the parameters {names}, so its density "
                "need not be a density of the data."
            )
            fix = (
                "Put the data alone left of `~`, and give missing values a statement of their own."
            )
        else:
            problem = f"{term.quoted} mixes the likelihood with a prior on {names}."
            fix = _SEPARATE
        yield NormalisationError(term.line, problem, fix)


def _hidden_priors(flow: Flow, density: Density, scope: str) -> list[str]:
    """The parameters to which a user's density of the data gives densities of their own."""
    hidden = set()
    for definition in flow.functions.get(flow.own_density(density) or "", []):
        first, *others = (argument[-1].text for argument in signature(definition))
        passed = dict(zip(others, density.arguments, strict=False))
        for inner in called(definition.tokens[len(definition.head) :]):
            names = names_in(inner.variate)
            if not inner.cumulative and first not in names:
                given = sum((passed[name] for name in names & passed.keys()), ())
                hidden |= flow.parameters_in(given, scope)
    return sorted(hidden)


def _is_log_probability(term: Term) -> bool:
    outer = (term.tokens[at].text for at in outermost(term.tokens))
    return not _LOG_PROBABILITIES.isdisjoint(outer)


def likelihood_notes(target: Target) -> list[str]:
    """What the evidence takes on trust about the likelihood."""
    if not target.likelihood:
        return ["The program gives no distribution to any data, so its evidence is one."]
    notes = [note for term in target.likelihood for note in _variate_notes(target, term)]
    composed = [term for term in target.likelihood if _is_composed(target.flow, term)]
    if composed:
        places = listing(dict.fromkeys(f"line {term.line}" for term in composed))
        notes.append(
            f"The likelihood at {places} is taken as written: the evidence is right if it "
            "integrates to one over the data."
        )
    for term in target.prior:
        arguments = sum(term.density.arguments, ()) if term.density else ()
        if reused := target.flow.data_in(arguments, term.site.scope) & target.observed:
            notes.append(
                f"The prior at line {term.line} depends on {listing(sorted(reused))}, so the "
                "evidence uses those data twice."
            )
    return list(dict.fromkeys(notes))


def _is_composed(flow: Flow, term: Term) -> bool:
    """Whether a term is put together from densities, rather than being one."""
    if term.density is None:
        return True
    function = flow.own_density(term.density)
    return function is not None and flow.calls_densities(function)


def _is_computed(flow: Flow, variate: Tokens) -> bool:
    """Whether a variate is anything more than a selection of data."""
    names = flow.reach(variate, values_only=True)
    values = [variate, *(step.value for name in names for step in flow.definitions.get(name, []))]
    return not all(is_variable(value) or text_at(value, 0) in ("", "to_vector") for value in values)


def _variate_notes(target: Target, term: Term) -> Iterator[str]:
    flow, density = target.flow, term.density
    if density is None or term.site.scope or density.distribution not in SUPPORT:
        return
    name, sources = text_at(density.variate, 0), flow.data_in(density.variate)
    if name in flow.data:
        variable, (lower, upper) = flow.data[name], SUPPORT[density.distribution]
        narrower = (variable.lower and not lower) or (variable.upper and not upper)
        if narrower and not density.truncation and all(one.density for one in target.likelihood):
            yield (
                f"{name} is declared with bounds, but its {density.distribution} distribution at "
                f"line {term.line} is not truncated. The evidence is that of the untruncated model."
            )
    elif (
        sources and not flow.parameters_in(density.variate) and _is_computed(flow, density.variate)
    ):
        yield (
            f"The density at line {term.line} is of `{spell(density.variate)}`, not of "
            f"{listing(sorted(sources))}. If that changes the scale, the evidence compares with "
            "models of the original data only when the program adds the log Jacobian."
        )
