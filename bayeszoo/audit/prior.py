"""The mass of a program's prior.

Each parameter's prior has a mass given the others: known from its form, or else integrated. Where
that mass is the same for all their values, the parameter drops out. The parameters on which a mass
or a rejection does depend are integrated together.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from bayeszoo.audit.faults import NormalisationError, unverified
from bayeszoo.audit.graph import Graph
from bayeszoo.audit.integrals import integral, prior_draws
from bayeszoo.audit.likelihood import Likelihood
from bayeszoo.audit.rejections import Rejections
from bayeszoo.audit.roles import PLAIN_TYPES
from bayeszoo.audit.subject import Subject, Sum, Values
from bayeszoo.audit.supports import without_support
from bayeszoo.audit.terms import Term
from bayeszoo.engines.protocol import Engine
from bayeszoo.errors import EngineError, listing
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.stan.declarations import Declaration
from bayeszoo.stan.tokens import names_in, tokenize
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
        self.subject, self.flow, self.likelihood = subject, subject.flow, likelihood
        self.found, self.seed = PriorMass(), seed
        self.parameters: dict[str, Declaration] = {}
        for name, one in self.flow.parameters.items():
            if name in subject.transforms.layout and name not in likelihood.imputed:
                self.parameters[name], doubts = without_support(subject, one, likelihood.outcome)
                self.found.doubts += doubts
                self.found.is_whole &= self.parameters[name] == one
        self.graph = Graph(subject, terms, self.parameters)
        self.found.repeated = self.graph.repeated

    def measure(self) -> PriorMass:
        proven = [name for name in self.parameters if name not in self.graph.unproven]
        constant: dict[tuple[str, ...], Evidence] = {}
        weights: dict[tuple[str, ...], Weight | None] = {}
        probes = self._probes()
        masses = np.array([self.graph.stated.log_masses(values, proven) for values in probes])
        for name, logs in zip(proven, masses.T, strict=True):
            own = (
                Sum(self.subject, self.graph.limits[name]).at
                if self.graph.limits[name]
                else lambda _: 0.0
            )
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
                    self.graph.stated.log_masses(values, [name])[0] + own(values)
                )
        for names in self.graph.components():
            given = [
                self._integral(names, values)
                for values in probes[: 7 if self.graph.parents(names) else 1 : 3]
            ]
            # Sampling can miss a component, which would then be missing from the mass.
            is_short = abs(given[0].log_z) > 4 * given[0].mcse + 1e-3
            if self._is_mixture(names) and given[0].method != "quadrature" and is_short:
                self._doubt(names)
            elif _agree(given):
                constant[names] = given[0]
            elif self.graph.parents(names) and given[0].reliable:
                weights[names] = self._interpolated(names, given[0], probes[3:7:3])
            elif self.graph.is_proper(names):
                self._doubt(names)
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
            for name in (self.graph.parents(names) if weight else names)
        }
        deciders = rejections.deciders()
        is_cut = bool(deciders) and self._is_cut(self.graph.closure(deciders), rejections)
        core = self.graph.closure(seeds | (deciders if is_cut else set()))
        if not core:
            return core
        outside = [weight for names, weight in weights.items() if weight and not core & set(names)]
        if is_cut:
            self.found.is_whole = False
            outside.append(lambda values: -math.inf if rejections.cuts(values) else 0.0)
        mass = self._integral(core, self.subject.draws[0], outside)
        varying = [name for names in weights for name in names]
        names = [name for name in self.parameters if name in core or name in varying]
        if not mass.reliable and self.graph.is_proper(names):
            self._doubt(names)
            return set()
        if not mass.reliable:
            raise self._improper(names, varying)
        cut = f", where Stan does not reject it ({rejections.cause.strip()})" if is_cut else ""
        self._add(f"the joint prior of {listing(names)}{cut}", mass)
        return core

    def _doubt(self, names: Sequence[str]) -> None:
        problem = f"the mass of the prior of {listing(names)} could not be measured."
        fix = (
            "Use lighter tails, declare the bounds that Stan needs, or truncate with T[lower, "
            "upper]. "
            "If its mass is one, pass assume_normalised=True."
        )
        self.found.doubts.append(unverified(self.parameters[names[0]].line, problem, fix))

    def _add(self, description: str, mass: Evidence) -> None:
        self.found.parts[description] = mass.log_z
        self.found.mcse = math.hypot(self.found.mcse, mass.mcse)

    def _described(self, names: Sequence[str]) -> str:
        if names[0] in self.graph.unproven:
            return f"the prior of {listing(names)}, integrated numerically"
        kind = "prior" if self.graph.own[names[0]] else "flat prior"
        return f"the {kind} of {names[0]} over its declared range"

    def _engine(self, names: Collection[str], values: Values) -> tuple[Engine, Floats]:
        terms = {
            term for name in names for term in (*self.graph.own[name], *self.graph.limits[name])
        }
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
            bounded[span] = one.base not in (*PLAIN_TYPES, "sum_to_zero_vector", "ordered")
            if one.bounds:
                bounded[span] = engine.constrain(start[None])[name].ravel() != start[span]

        def weight(points: Floats) -> Floats:
            logs = [
                sum(one(at) for one in weights)
                for at in self.subject.values_at(engine, points, values)
            ]
            return np.where(np.isfinite(logs), logs, -np.inf)

        return integral(
            engine,
            start,
            bounded,
            self.seed,
            weight if weights else None,
            self._hints(names, engine, values),
        )

    def _is_mixture(self, names: Collection[str]) -> bool:
        reads = {name for one in names for term in self.graph.own[one] for name in term.reads}
        inside = names_in(
            token for one in self.flow.functions_called(reads) for token in one.tokens
        )
        return not (reads | inside).isdisjoint(("log_mix", "log_sum_exp"))

    def _hints(self, names: Collection[str], engine: Engine, values: Values) -> Floats | None:
        """A mixture's components lie at numbers that the program holds, or that its prior reads."""
        if not self._is_mixture(names):
            return None
        written = [float(one.text) for one in tokenize(self.flow.source) if one.kind == "number"]
        reads = {name for one in names for term in self.graph.own[one] for name in term.reads}
        read = [np.ravel(values[name])[:20] for name in sorted(reads & values.keys() - {*names})]
        points = [self.subject.start({name: self.parameters[name] for name in engine.layout})]
        for number in np.unique(np.concatenate([written, np.negative(written), *read])):
            with suppress(EngineError):  # outside the declared range
                alike = {name: np.full_like(values[name], number, float) for name in names}
                points.append(engine.unconstrain(alike)[0])
        return np.array([point for point in points if np.isfinite(point).all()])

    def _interpolated(
        self, names: tuple[str, ...], first: Evidence, others: Sequence[Values]
    ) -> Weight | None:
        """A mass that depends on one scale, as a curve. Sampled together, they form a funnel."""
        from scipy.interpolate import CubicSpline

        draw, parents = self.subject.draws[0], sorted(self.graph.parents(names))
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
        others = [term for term in self.subject.target.terms if term not in self.graph.own[name]]
        laws = {one.distribution for term in self.likelihood.terms for one in term.densities}
        is_leaf = not any(name in term.parameters for term in others)
        like_data = any(term.uses[0].distribution in laws for term in self.graph.own[name])
        return bool(
            is_leaf and like_data and self.graph.parents([name]) and np.nanmax(np.abs(logs)) > 1e-9
        )

    def _improper(self, names: Sequence[str], varying: Sequence[str] = ()) -> NormalisationError:
        terms = [term for name in (*varying, *names) for term in self.graph.own[name]]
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
