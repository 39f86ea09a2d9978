"""Which terms are the prior of which parameters, and which parameters depend on which."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from bayeszoo.audit.form import ancestors, conditions
from bayeszoo.audit.roles import PLAIN_TYPES, has_finite_range, missing_prior
from bayeszoo.audit.stated import Stated
from bayeszoo.audit.subject import Subject
from bayeszoo.audit.terms import Term
from bayeszoo.stan.declarations import Declaration
from bayeszoo.stan.tokens import tokenize
from bayeszoo.support.arrays import Floats


class Graph:
    """Raises NormalisationError if an unbounded element has no prior.

    `own` has each parameter's terms, and `limits` those that normalise its truncation. The form of
    their terms does not give the mass of the `unproven` parameters.
    """

    def __init__(
        self, subject: Subject, terms: Sequence[Term], parameters: Mapping[str, Declaration]
    ) -> None:
        self._subject, self._flow, self._parameters = subject, subject.flow, parameters
        terms = [term for term in terms if term.parameters & parameters.keys()]
        self.stated = stated = Stated(subject, terms, parameters)
        self.own = {name: list(priors) for name, priors in stated.priors.items()}
        self.limits: dict[str, list[Term]] = {name: [] for name in parameters}
        counts = {name: stated.counts[span] for name, span in stated.form.spans.items()}
        lacking = {name for name in parameters if (counts[name] == 0).any()}
        self.unproven = {name for name in parameters if counts[name].max() > 1}
        self.repeated = [term for name in sorted(self.unproven) for term in self.own[name]]
        others = [term for term in terms if term not in stated.terms]
        for term in sorted(others, key=lambda one: not (one.densities or one.parameters & lacking)):
            self._assign(term, lacking)
        for name in sorted(lacking - self.unproven):
            self._take_as_flat(name, counts[name].reshape(np.shape(subject.fixed[name])))
        for circle in self._circles(itself=True):
            if not self._is_ordered(circle):
                self.unproven |= circle
        # A term that several parameters share is integrated over all of them.
        for _ in parameters:
            shared = {term for name in self.unproven for term in self.own[name]}
            self.unproven |= {name for name, own in self.own.items() if shared & set(own)}

    def parents(self, names: Collection[str], itself: bool = False) -> set[str]:
        """The parameters on which the bounds and the priors of `names` depend."""
        flow, found = self._flow, set[str]()
        for name in names:
            found |= flow.parameters_in(tokenize(" + ".join(self._parameters[name].bounds)))
            for term in (*self.own[name], *self.limits[name]):
                is_stated = term in self.stated.terms
                found |= (
                    flow.parameters_in(conditions(term)) if is_stated else term.parameters - {name}
                )
        return (found & self._parameters.keys()) - (set() if itself else set(names))

    def closure(self, names: set[str]) -> set[str]:
        """With their ancestors, and all that is integrated together with any of those."""
        links = {name: self.parents([name]) for name in self._parameters}
        for part in self.components():
            links |= {name: links[name] | set(part) for name in part}
        return names | ancestors(links, names)

    def components(self) -> list[tuple[str, ...]]:
        """The unproven parameters, in the groups that must be integrated together."""
        own, circles = self.own, self._circles()
        links = {
            name: {other for other in self.unproven if set(own[name]) & set(own[other])}.union(
                *(circle for circle in circles if name in circle)
            )
            for name in self.unproven
        }
        parts = [{name} | ancestors(links, [name]) for name in self._parameters if name in links]
        return list(dict.fromkeys(tuple(filter(part.__contains__, own)) for part in parts))

    def is_proper(self, names: Collection[str]) -> bool:
        """Whether each element has one built-in prior. However that is cut, its mass is finite."""
        form, terms = self.stated.form, {term for name in names for term in self.own[name]}
        if not terms <= form.entries.keys() or any(
            circle & {*names} for circle in self._circles(True)
        ):
            return False
        counts, kinds = form.counts(terms), [self._parameters[name].base for name in names]
        is_flat = any("sum_to_zero" in kind for kind in kinds)
        return not is_flat and all((counts[form.spans[name]] == 1).all() for name in names)

    def _circles(self, itself: bool = False) -> set[frozenset[str]]:
        """The sets of parameters that are each other's ancestors."""
        parents = {name: self.parents([name], itself) for name in self._parameters}
        above = {name: ancestors(parents, [name]) for name in parents}
        found = {frozenset(one for one in above[name] if name in above[one]) for name in above}
        return found - {frozenset()}

    def _assign(self, term: Term, lacking: set[str]) -> None:
        flow, keys = self._flow, {one.key for one in term.uses}
        limited = [
            name
            for name, priors in self.stated.priors.items()
            if any(one.uses[0].key in keys or (keys and one.site == term.site) for one in priors)
        ]
        ends = flow.parameters_in(sum((one.variate for one in term.uses), ()))
        if limited and not term.densities and ends.isdisjoint(limited):
            bounded = [
                one for one in limited if self._parameters[one].bounds and not self.limits[one]
            ]
            self.limits[(bounded or limited)[0]].append(term)
            return
        variates = flow.parameters_in(sum((one.variate for one in term.densities), ()))
        # A term such as -log(sigma) belongs to the density of any child of sigma.
        children = sorted(one for one in self.unproven if term.parameters <= self.parents([one]))
        subjects = variates or lacking & term.parameters or children[:1] or term.parameters
        for name in self._parameters.keys() & subjects:
            self.own[name].append(term)
            self.unproven.add(name)

    def _take_as_flat(self, name: str, counts: Floats) -> None:
        variable = self._parameters[name]
        (log_width,) = self.stated.log_masses(self._subject.draws[0], [name])
        if not has_finite_range(variable) or (variable.bounds and log_width == np.inf):
            place = (np.argwhere(counts == 0)[0] + 1).tolist() if counts.any() else ""
            raise missing_prior(self._flow, variable, f"{name}{place}")
        if variable.base not in (*PLAIN_TYPES, "simplex"):
            self.unproven.add(name)

    def _is_ordered(self, circle: frozenset[str]) -> bool:
        bounds = " + ".join(bound for name in circle for bound in self._parameters[name].bounds)
        if circle & (self.unproven | self._flow.parameters_in(tokenize(bounds))):
            return False
        return self.stated.form.is_ordered(circle, self._subject.draws[1:2])
