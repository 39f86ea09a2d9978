"""The mass of a program's prior.

Each parameter's prior has a mass given the others: known from its form, or else integrated. Where
that mass is the same for all their values, the parameter drops out. The parameters on which a mass
or a rejection does depend are integrated together.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from bayeszoo.audit.faults import NormalisationError
from bayeszoo.audit.form import ancestors, conditions
from bayeszoo.audit.integrals import integral, prior_draws
from bayeszoo.audit.likelihood import Likelihood
from bayeszoo.audit.rejections import Rejections
from bayeszoo.audit.roles import PLAIN_TYPES, has_finite_range, missing_prior
from bayeszoo.audit.stated import Stated
from bayeszoo.audit.subject import Subject, Sum, Values
from bayeszoo.audit.supports import without_support
from bayeszoo.audit.terms import Term
from bayeszoo.engines.protocol import Engine
from bayeszoo.errors import listing
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.stan.declarations import Declaration
from bayeszoo.stan.tokens import tokenize
from bayeszoo.support.arrays import Floats

Weight = Callable[[Values], float]
_PROBE_SCALES = (0, 0, 1, 1, 1, 3, 3, 3, 10, 10)


@dataclass
class PriorMass:
    """`parts` has the log mass of each part of the prior, under a phrase that says what it is."""

    parts: dict[str, float] = field(default_factory=dict)
    mcse: float = 0.0
    is_whole: bool = True  # false if a rejection cuts it, or a bound is the likelihood's
    repeated: list[Term] = field(default_factory=list)  # those that give an element a second prior
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


def measure_prior(
    subject: Subject, terms: Sequence[Term], likelihood: Likelihood, seed: int
) -> PriorMass:
    """The integral of `terms` over the parameters. Raises NormalisationError if it is infinite."""
    with np.errstate(all="ignore"):
        return _Prior(subject, terms, likelihood, seed).measure()


class _Prior:
    def __init__(self, subject: Subject, terms: Sequence[Term], likelihood: Likelihood, seed: int):
        self.subject, self.flow, self.likelihood, self.seed = (
            subject,
            subject.flow,
            likelihood,
            seed,
        )
        self.found = PriorMass()
        self.parameters: dict[str, Declaration] = {}
        for name, one in self.flow.parameters.items():
            if name in subject.transforms.layout and name not in likelihood.imputed:
                self.parameters[name], doubts = without_support(subject, one, likelihood.outcome)
                self.found.doubts += doubts
                self.found.is_whole &= self.parameters[name] == one
        terms = [term for term in terms if term.parameters & self.parameters.keys()]
        self.stated = Stated(subject, terms, self.parameters)
        self.own = {name: list(priors) for name, priors in self.stated.priors.items()}
        self.limits: dict[str, list[Term]] = {name: [] for name in self.parameters}
        self.unproven: set[str] = set()
        self._assign([term for term in terms if term not in self.stated.terms])

    def measure(self) -> PriorMass:
        proven = [name for name in self.parameters if name not in self.unproven]
        constant: dict[tuple[str, ...], Evidence] = {}
        weights: dict[tuple[str, ...], Weight | None] = {}
        probes = self._probes()
        masses = np.array([self.stated.log_masses(values, proven) for values in probes])
        for name, logs in zip(proven, masses.T, strict=True):
            own = Sum(self.subject, self.limits[name]).at if self.limits[name] else lambda _: 0.0
            logs = logs + [own(values) for values in probes]
            if self._is_censored(name, logs):
                self.found.is_whole = False
                self.found.notes.append(
                    f"{name} is taken for censored data, so its bounds belong to the likelihood."
                )
            elif np.isfinite(logs[0]) and np.ptp(logs[np.abs(logs) < 30 + 2 * abs(logs[0])]) < 1e-6:
                constant[name,] = Evidence(float(logs[0]), 0.0, "")
            else:
                weights[name,] = lambda values, name=name, own=own: float(  # type: ignore[misc]
                    self.stated.log_masses(values, [name])[0] + own(values)
                )
        for names in self._components():
            masses_ = [
                self._integral(names, values)
                for values in probes[: 7 if self._parents(names) else 1 : 3]
            ]
            if _agree(masses_):
                constant[names] = masses_[0]
            elif self._parents(names) and masses_[0].reliable:
                weights[names] = self._interpolated(names, masses_[0], probes[3:7:3])
            else:
                raise self._improper(names)
        core = self._jointly(weights)
        for names, mass in constant.items():
            if not core & set(names):
                self._add(self._described(names), mass)
        return self.found

    def _jointly(self, weights: Mapping[tuple[str, ...], Weight | None]) -> set[str]:
        """Integrate the parameters that masses and rejections depend on, and say which they are."""
        rejections = Rejections(self.subject, self.parameters, self.likelihood.outcome)
        seeds = {
            name
            for names, weight in weights.items()
            for name in (self._parents(names) if weight else names)
        }
        deciders = rejections.deciders()
        is_cut = bool(deciders) and self._is_cut(self._closure(deciders), rejections)
        core = self._closure(seeds | (deciders if is_cut else set()))
        if not core:
            return core
        outside = [weight for names, weight in weights.items() if weight and not core & set(names)]
        if is_cut:
            self.found.is_whole = False
            outside.append(lambda values: -math.inf if rejections.cuts(values) else 0.0)
        mass = self._integral(core, self.subject.draws[0], outside)
        varying = [name for names in weights for name in names]
        names = [name for name in self.parameters if name in core or name in varying]
        if not mass.reliable:
            raise self._improper(names, varying)
        cut = f", where Stan does not reject it ({rejections.cause.strip()})" if is_cut else ""
        self._add(f"the joint prior of {listing(names)}{cut}", mass)
        return core

    def _add(self, description: str, mass: Evidence) -> None:
        self.found.parts[description] = mass.log_z
        self.found.mcse = math.hypot(self.found.mcse, mass.mcse)

    def _described(self, names: Sequence[str]) -> str:
        if names[0] in self.unproven:
            return f"the prior of {listing(names)}, integrated numerically"
        kind = "prior" if self.own[names[0]] else "flat prior"
        return f"the {kind} of {names[0]} over its declared range"

    def _assign(self, others: list[Term]) -> None:
        """Give each term to the parameters of which it is the prior, and see whose form fails."""
        counts = {name: self.stated.counts[span] for name, span in self.stated.form.spans.items()}
        lacking = {name for name in self.parameters if (counts[name] == 0).any()}
        self.unproven = {name for name in self.parameters if counts[name].max() > 1}
        self.found.repeated = [term for name in sorted(self.unproven) for term in self.own[name]]
        for term in sorted(
            others, key=lambda term: not (term.densities or term.parameters & lacking)
        ):
            keys = {one.key for one in term.uses}
            limited = [
                name
                for name, priors in self.stated.priors.items()
                if any(
                    one.uses[0].key in keys or (keys and one.site == term.site) for one in priors
                )
            ]
            if (
                limited
                and not term.densities
                and not any(self.flow.parameters_in(one.variate) & {*limited} for one in term.uses)
            ):
                bounded = [
                    name
                    for name in limited
                    if self.parameters[name].bounds and not self.limits[name]
                ]
                self.limits[(bounded or limited)[0]].append(term)
                continue
            subjects = set[str]().union(
                *(self.flow.parameters_in(one.variate) for one in term.densities)
            )
            subjects = subjects or lacking & term.parameters
            # A term such as -log(sigma) belongs to the density of any child of sigma.
            children = [name for name in self.unproven if term.parameters <= self._parents([name])]
            for name in {
                *(subjects or sorted(children)[:1] or term.parameters)
            } & self.parameters.keys():
                self.own[name].append(term)
                self.unproven.add(name)
        for name in sorted(lacking - self.unproven):
            variable = self.parameters[name]
            (log_width,) = self.stated.log_masses(self.subject.draws[0], [name])
            if not has_finite_range(variable) or (variable.bounds and log_width == np.inf):
                place = np.argwhere(counts[name].reshape(np.shape(self.subject.fixed[name])) == 0)[
                    0
                ]
                raise missing_prior(
                    self.flow,
                    variable,
                    f"{name}{(place + 1).tolist()}" if counts[name].any() else name,
                )
            if variable.base not in (*PLAIN_TYPES, "simplex"):
                self.unproven.add(name)
        parents = {name: self._parents([name], itself=True) for name in self.parameters}
        for name in self.parameters:
            circle = {
                one for one in ancestors(parents, [name]) if name in ancestors(parents, [one])
            }
            if circle and name == min(circle) and not self._is_ordered(circle):
                self.unproven |= circle
        # A term that several parameters share is integrated over all of them.
        for _ in self.parameters:
            shared = {term for name in self.unproven for term in self.own[name]}
            self.unproven |= {name for name, terms in self.own.items() if shared & set(terms)}

    def _is_ordered(self, circle: set[str]) -> bool:
        bounds = " + ".join(bound for name in circle for bound in self.parameters[name].bounds)
        if circle & (self.unproven | self.flow.parameters_in(tokenize(bounds))):
            return False
        return self.stated.form.is_ordered(circle, self.subject.draws[1:2])

    def _parents(self, names: Collection[str], itself: bool = False) -> set[str]:
        found = set[str]()
        for name in names:
            found |= self.flow.parameters_in(tokenize(" + ".join(self.parameters[name].bounds)))
            for term in (*self.own[name], *self.limits[name]):
                given = (
                    self.flow.parameters_in(conditions(term))
                    if term in self.stated.terms
                    else term.parameters - {name}
                )
                found |= given
        return (found & self.parameters.keys()) - (set() if itself else set(names))

    def _closure(self, names: set[str]) -> set[str]:
        """With their ancestors, and all that is integrated together with any of those."""
        links = {name: self._parents([name]) for name in self.parameters}
        for part in self._components():
            links |= {name: links[name] | set(part) for name in part}
        return names | ancestors(links, names)

    def _components(self) -> Iterator[tuple[str, ...]]:
        parents = {name: self._parents([name]) for name in self.parameters}
        links = {
            name: {
                other
                for other in self.unproven
                if set(self.own[name]) & set(self.own[other])
                or (other in ancestors(parents, [name]) and name in ancestors(parents, [other]))
            }
            for name in self.unproven
        }
        parts = [{name} | ancestors(links, [name]) for name in self.parameters if name in links]
        yield from dict.fromkeys(
            tuple(name for name in self.parameters if name in part) for part in parts
        )

    def _engine(self, names: Collection[str], values: Values) -> tuple[Engine, Floats]:
        terms = {term for name in names for term in (*self.own[name], *self.limits[name])}
        free = {name: one for name, one in self.parameters.items() if name in names}
        ordered = [term for term in self.subject.target.terms if term in terms]
        return self.subject.program(ordered, free, values), self.subject.start(free)

    def _integral(
        self, names: Collection[str], values: Values, weights: Sequence[Weight] = ()
    ) -> Evidence:
        self.subject.require_time()
        engine, start = self._engine(names, values)
        bounded = np.zeros(engine.dim, bool)
        for name, span in engine.layout.items():
            one = self.parameters[name]
            bounded[span] = bool(one.bounds) or one.base not in (
                *PLAIN_TYPES,
                "sum_to_zero_vector",
                "ordered",
            )
            if one.bounds and one.base in PLAIN_TYPES:
                bounded[span] = engine.constrain(start[None])[name].ravel() != start[span]

        def weight(points: Floats) -> Floats:
            logs = [
                sum(one(at) for one in weights)
                for at in self.subject.values_at(engine, points, values)
            ]
            return np.where(np.isfinite(logs), logs, -np.inf)

        return integral(engine, start, bounded, self.seed, weight if weights else None)

    def _interpolated(
        self, names: tuple[str, ...], first: Evidence, others: Sequence[Values]
    ) -> Weight | None:
        """A mass that depends on one scale, as a curve. Sampled together, they form a funnel."""
        from scipy.interpolate import CubicSpline

        draw, parents = self.subject.draws[0], sorted(self._parents(names))
        if len(parents) > 1:
            parents = [
                name
                for name in parents
                if not _agree([first, self._integral(names, draw | {name: others[0][name]})])
            ]
        if (
            len(parents) != 1
            or np.size(draw[parents[0]]) > 1
            or self.parameters[parents[0]].lower != "0"
        ):
            return None
        (parent,) = parents
        steps = np.arange(-14, 10, 1 if first.mcse == 0 else 4)
        masses = {
            step: self._integral(names, draw | {parent: draw[parent] * math.exp(step)})
            for step in steps
        }
        masses = {step: mass for step, mass in masses.items() if mass.reliable}
        if len(masses) < len(steps) / 2:
            return None
        curve = CubicSpline(list(masses), [one.log_z for one in masses.values()], bc_type="natural")
        self.found.mcse = math.hypot(
            self.found.mcse, max(one.mcse for one in masses.values()), 0.001
        )

        def weight(values: Values) -> float:
            step = float(np.log(np.sum(values[parent]) / np.sum(draw[parent])))
            end = np.clip(step, min(masses), max(masses))
            return float(curve(end) + curve(end, 1) * (step - end))

        return weight

    def _is_cut(self, core: set[str], rejections: Rejections) -> bool:
        """Whether the rejections reach where the prior has its mass."""
        engine, start = self._engine(core, self.subject.draws[0])
        points = prior_draws(engine, start, self.seed, 500).points.reshape(-1, engine.dim)
        for at, values in enumerate(
            self.subject.values_at(
                engine, self.subject.rng.permutation(points), self.subject.draws[0]
            )
        ):
            if rejections.cuts(values):
                return True
            if at > 300 and self.subject.time_left < 0:
                self.found.mcse = math.hypot(self.found.mcse, 1 / at)
                break
        return False

    def _probes(self) -> list[Values]:
        """Values of the parameters near the posterior, then farther and farther from it."""
        start = self.subject.points[0]
        steps = self.subject.rng.uniform(-1, 1, (len(_PROBE_SCALES), len(start)))
        steps = np.sign(steps) * (1 + np.abs(steps)) / 2 * np.array(_PROBE_SCALES)[:, None]
        steps[3] = -steps[6] / 2
        return self.subject.values_at(self.subject.transforms, start + steps)

    def _is_censored(self, name: str, logs: Floats) -> bool:
        """A bounded parameter with the data's own law, on which nothing depends, is a datum."""
        others = [term for term in self.subject.target.terms if term not in self.own[name]]
        laws = {one.distribution for term in self.likelihood.terms for one in term.densities}
        is_leaf = not any(name in term.parameters for term in others)
        like_data = any(term.uses[0].distribution in laws for term in self.own[name])
        return bool(
            is_leaf and like_data and self._parents([name]) and np.nanmax(np.abs(logs)) > 1e-9
        )

    def _improper(self, names: Sequence[str], varying: Sequence[str] = ()) -> NormalisationError:
        terms = [term for name in (*varying, *names) for term in self.own[name]]
        problem = (
            f"the prior of {listing(names)} has no finite mass that could be measured, "
            "so it is probably improper."
        )
        fix = "Give each parameter a proper prior."
        if varying:
            fix = (
                f"The mass of the prior of {listing(varying)} depends on its parents: add the "
                "term that normalises it, such as "
                "T[lower, upper], or `target += log(s);` for a sum_to_zero_vector with normal(0, "
                "s)."
            )
        return NormalisationError(
            terms[0].line if terms else self.parameters[names[0]].line, problem, fix
        )


def _agree(masses: Sequence[Evidence]) -> bool:
    error = 5 * math.hypot(*(one.mcse for one in masses)) + 1e-3
    return all(one.reliable for one in masses) and np.ptp([one.log_z for one in masses]) < error
