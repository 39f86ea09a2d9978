"""What the text of a program says about which of its terms are prior and which are likelihood.

These are only first guesses. The likelihood is then verified, and the prior's mass measured.
"""

from collections.abc import Collection, Iterable
from functools import cached_property

from bayeszoo.audit.faults import NormalisationError
from bayeszoo.audit.flow import Flow
from bayeszoo.audit.form import built_in
from bayeszoo.audit.terms import Target, Term
from bayeszoo.errors import DataError, suggest
from bayeszoo.stan.built_ins import NATURAL_PRIORS, is_discrete
from bayeszoo.stan.declarations import Declaration
from bayeszoo.stan.densities import Density
from bayeszoo.stan.tokens import Tokens, names_in, tokenize

PLAIN_TYPES = ("real", "vector", "row_vector", "matrix")
_UNBOUNDED_TYPES = ("ordered", "sum_to_zero", "cov")


def has_finite_range(variable: Declaration) -> bool:
    """Whether a flat prior on a parameter is proper."""
    if variable.base in PLAIN_TYPES:
        return len(variable.bounds) == 2
    return not any(word in variable.base for word in (*_UNBOUNDED_TYPES, "complex", "tuple"))


class Roles:
    """`observed` names the outcome, if the user has; `idle` terms are never reached."""

    def __init__(
        self, target: Target, observed: Collection[str] = (), idle: Collection[Term] = ()
    ) -> None:
        self.flow = flow = target.flow
        known = flow.data | flow.derived
        for name in set(observed) - known.keys():
            raise DataError(f"observed names {name!r}, which is not data. {suggest(name, known)}")
        self.observed, self.terms = set(observed), [one for one in target.terms if one not in idle]
        # Terms that give a density to parameters alone, whatever data their arguments use.
        self.priors = [
            term
            for term in self.terms
            if term.densities and all(self._is_of_parameters(one, term) for one in term.densities)
        ]
        self.events = [term for term in self.terms if self._is_event(term)]
        # A constraint on a sum leaves its parameter in need of a prior.
        variates = [one.variate for term in self.priors for one in term.densities]
        whole = [one for one in variates if names_in(one).isdisjoint(("sum", "mean"))]
        self._stated = flow.parameters_in(sum(whole, ()))

    @cached_property
    def seeds(self) -> list[Term]:
        """The terms that may be a density of data, those that call one first."""
        found = [
            term
            for term in self.terms
            if term not in self.priors and self._data(term) and not self.is_with_prior(term)
        ]
        if self.observed:
            return [term for term in found if term.reads & self.observed]
        plain = [term for term in found if self._variate_data(term.densities)]
        loose = [
            term
            for term in found
            if term.parameters and term not in (*plain, *self.events) and not self._is_limit(term)
        ]
        return plain + loose

    @property
    def presumed_prior(self) -> list[Term]:
        """The prior, as far as the text tells."""
        seeds = [seed for seed in self.seeds if not self.may_be_prior(seed)] or self.seeds[-1:]
        outcome = set[str]().union(*(self.candidates(seed, ())[0] for seed in seeds))
        likelihood = [*self.group(outcome, ())[0], *self.events]
        return [
            one
            for one in self.terms
            if one not in likelihood and not self.is_doubtful(one, likelihood)
        ]

    def candidates(self, seed: Term, taken: Collection[Term]) -> list[set[str]]:
        """The data of which a term may be the density, the likeliest first."""
        flow = self.flow
        if self.observed:
            return [self.observed & seed.reads]
        direct = [one for one in seed.uses if not flow.parameters_in(one.variate)]
        pool = [seed] if seed.densities else [one for one in self.seeds if one not in taken]
        inside = self._variate_data(seed.densities)
        names = {name for term in pool for name in self._data(term)}
        if inside and len(direct) == len(seed.uses):
            names = inside
        containers = {name for name, one in flow.derived.items() if one.sizes}
        derived = names_in(token for one in direct for token in one.variate) & containers
        stated = [self._variate_data(direct), derived]
        # Transformed data come first, unless a Jacobian or another term reads their sources.
        others = [one.tokens + one.site.control for one in self.terms if one not in self.priors]
        if not flow.reach(sum(others, ()), stop=derived) & stated[0]:
            stated.reverse()
        # An index computed from several columns, such as the cell of a table, stands for them all.
        joint = [
            {name}
            for name in sorted(names_in(token for one in pool for token in one.tokens) & containers)
            if flow.derived[name].base == "int" and len(self._columns(tokenize(name))) > 1
        ]

        def rank(name: str) -> tuple[object, ...]:
            one = flow.data[name]
            axes = -len(one.sizes) if one.base == "int" else len(one.sizes)
            return name.lower() != "y", name not in inside, not one.sizes, axes, name

        found = [*stated, *joint, *({name} for name in sorted(names, key=rank))]
        return [one for at, one in enumerate(found) if one and one not in found[:at]]

    def group(self, outcome: set[str], taken: Collection[Term]) -> tuple[list[Term], set[str]]:
        """The terms that read an outcome, and the outcome widened to all that they describe."""
        flow, others = self.flow, (*self.priors, *taken)
        free = [term for term in self.terms if term not in others and not self.is_with_prior(term)]
        while True:
            terms = [term for term in free if term.reads & outcome]
            described = [one for term in terms for one in term.densities]
            known = outcome | flow.parameters.keys()
            more = self._variate_data(
                one for one in described if not flow.reach(one.variate) & known
            )
            if self.observed:
                more = {name for name in self.observed if any(name in term.reads for term in terms)}
            if more <= outcome:
                return terms, outcome
            outcome = outcome | more

    def spare(self, group: list[Term], taken: Collection[Term]) -> list[Term]:
        """The terms that do not read the outcome, but may be constants of its density."""
        parameters = set[str]().union(*(term.parameters for term in group))
        return [
            term
            for term in self.terms
            if term not in (*group, *taken, *self.events)
            and not term.densities
            and not self.is_with_prior(term)
            and term.parameters <= parameters
        ]

    def is_with_prior(self, term: Term) -> bool:
        """Whether a term stands beside a prior, or is the probability of a range under one."""
        laws = {one.key for prior in self.priors for one in prior.densities}
        beside = [one for one in self.terms if one.site.statement == term.site.statement]
        has_prior = any(one in self.priors for one in beside)
        is_plain = self._is_limit(term) or not self._data(term) or not term.parameters
        if (
            has_prior
            and is_plain
            and all(one in self.priors or not one.densities for one in beside)
        ):
            return True
        return self._is_limit(term) and all(one.key in laws for one in term.uses)

    def may_be_prior(self, term: Term) -> bool:
        """Whether a term that reads data is all the prior that a parameter has, as in ICAR."""
        flow = self.flow
        variates = [flow.parameters_in(one.variate) for one in term.densities]
        names = set[str]().union(*variates) if variates else term.parameters
        needs = any(not has_finite_range(flow.parameters[name]) for name in names - self._stated)
        return needs and all(variates) and not self.observed and not self._counts(term)

    def is_doubtful(self, term: Term, likelihood: Collection[Term]) -> bool:
        """Whether a term outside the verified likelihood cannot be put down to the prior."""
        if self.observed or term in self.priors or not term.parameters:
            return False
        if self.is_with_prior(term) or self.may_be_prior(term):
            return False
        if self._data(term) or term.uses or self._counts(term):
            return True
        # A term that grows with the rows, in the likelihood's parameters, is likely part of it.
        flow, unstated = self.flow, self.flow.parameters.keys() - self._stated
        outcome = self._variate_data(density for one in likelihood for density in one.densities)
        sizes = {size for name in outcome for size in flow.data[name].sizes}
        sizes -= {size for name in unstated for size in flow.parameters[name].sizes}
        feeds = {name for one in likelihood for name in one.parameters}
        return bool(term.reads & sizes) and term.parameters <= feeds

    def reads_rows(self, term: Term) -> bool:
        """Whether the values of a container of data enter a term."""
        return bool(self._columns(term.tokens))

    def _columns(self, tokens: Tokens) -> set[str]:
        return {name for name in self.flow.data_in(tokens, True) if self.flow.data[name].sizes}

    def _is_of_parameters(self, density: Density, term: Term) -> bool:
        """Once the outcome is named, a density of other data belongs to the prior as well."""
        flow = self.flow
        if flow.reach(density.variate) & (self.observed or self._columns(density.variate)):
            return False
        if flow.parameters_in(density.variate):
            return True
        is_event = not flow.data_in(density.variate, True) and is_discrete(density.distribution)
        return bool(self.observed and not is_event and not term.reads & self.observed)

    def _is_event(self, term: Term) -> bool:
        """Whether a term is the probability of something that the text says was seen."""
        density = built_in(self.flow, term)
        if density is None or not term.parameters or self.flow.parameters_in(density.variate):
            return False
        # With other data in its arguments, `0 ~ poisson(...)` is a formula in disguise.
        is_literal = is_discrete(density.distribution) and not self.flow.data_in(
            density.variate, True
        )
        is_literal &= bool(self.observed) or not self.reads_rows(term)
        return density.cumulative or is_literal

    def _is_limit(self, term: Term) -> bool:
        """Whether a term takes away the log probability of a range."""
        return (
            bool(term.uses) and not term.densities and (term.is_subtracted or not term.parameters)
        )

    def _counts(self, term: Term) -> bool:
        """Whether a term calls a mass function, which no parameter can have."""
        inside = self.flow.functions_called(set(term.reads))
        return any(token.text.endswith("_lpmf") for one in inside for token in one.tokens)

    def _data(self, term: Term) -> set[str]:
        return self.flow.data_in(term.tokens + (term.site.control if term.parameters else ()))

    def _variate_data(self, densities: Iterable[Density]) -> set[str]:
        found = set[str]().union(*(self.flow.data_in(one.variate, True) for one in densities))
        return {name for name in found if self.flow.data[name].sizes} or found


def missing_prior(flow: Flow, variable: Declaration, element: str) -> NormalisationError:
    """The refusal of a parameter, or an element of one, whose flat prior is improper."""
    law = NATURAL_PRIORS.get(variable.base, ("normal",))[0]
    example = f"{variable.name} ~ {law}({'0, 5' if law == 'normal' else '...'});"
    problem = f"{element} has no prior, and a flat prior does not integrate to one."
    fix = f"Give it a proper prior on a scale that suits it, such as `{example}`."
    if sum(variable.name in names_in(site.statement.tokens) for site in flow.sites) > 1:
        fix += (
            " If its prior reads data, keep it in its own statement and name the outcome with "
            "observed=."
        )
    return NormalisationError(variable.line, problem, fix)
