"""Parameter values that a program rejects whatever the outcome. They are cut from its prior."""

import math
import re
from collections.abc import Collection, Mapping
from itertools import compress

import numpy as np

from bayeszoo.audit.subject import Subject, Sum, Values
from bayeszoo.audit.writing import guard
from bayeszoo.engines.functions import RejectionError
from bayeszoo.errors import EngineError
from bayeszoo.stan.declarations import Declaration
from bayeszoo.stan.tokens import tokenize
from bayeszoo.support.arrays import Floats

_NUMBER = re.compile(r"\d[\d.]*(?:e[+-]?\d+)?")
# Overflow, underflow, rounding and a solver that gives up are no part of the model.
_NUMERICAL = re.compile(
    r"\binf\b|\bis -?0,|\bis 1, but must be|(?:is|by) -?[\d.]+e-(?:0[7-9]|[1-9]\d)|\bode\w*:|cvode",
    re.IGNORECASE,
)
_SOLVER = re.compile(r"\b(?:ode_|dae|integrate_|solve_|algebra_solver)\w* *\(")
_SCALES = (1, 1, 3, 3, 10, 30, 100, 600)
_PROBES_A_SCALE, _FEWEST_PROBES, _TRIALS_A_KIND = 8, 8, 6


class Rejections:
    """Tells a rejection that cuts the prior from overflow, and from the likelihood's support."""

    def __init__(
        self, subject: Subject, parameters: Mapping[str, Declaration], outcome: Collection[str]
    ) -> None:
        flow, self._subject, self._outcome = subject.flow, subject, outcome
        guards = [site for site in flow.sites if guard(site) is not None]
        guards = [site for site in guards if site.block != "transformed data"]
        rerun = {
            name
            for name in flow.derived.keys() - flow.given - set(outcome)
            if flow.reach(tokenize(name)) & set(outcome)
        }
        self._total = Sum(subject, subject.target.terms, guards, rerun)
        self._engine = subject.program((), parameters, subject.draws[0])
        self._start = subject.start(parameters)
        self._verdicts: dict[str, list[bool]] = {}
        self.cause = ""
        self._is_as_declared = list(parameters.values()) == [
            subject.flow.parameters[name] for name in subject.transforms.layout
        ]

    def cuts(self, values: Values) -> bool:
        """Whether the prior is cut off at `values`. A kind of failure is studied a few times."""
        message = self._failure(values)
        if message is None or _NUMERICAL.search(message):
            return False
        known = self._verdicts.setdefault(_NUMBER.sub("#", message), [])
        if len(known) < _TRIALS_A_KIND or len(set(known)) > 1:
            known.append(
                not self._is_support(values, message) and not self._overflows(values, message)
            )
        if known[-1]:
            self.cause = self.cause or message
        return known[-1]

    def deciders(self) -> set[str]:
        """The parameters that decide on a cut, if probes near and far find one."""
        subject, points, found = self._subject, self._probes(), set[str]()
        sound, probes = subject.draws[0], subject.values_at(self._engine, points)
        # The fit's own density is much the quicker way to clear a point.
        is_clear = np.zeros(len(points), bool)
        if self._is_as_declared and subject.density:
            is_clear = np.isfinite(subject.density.log_density(points))
        for at, probe in enumerate(compress(probes, ~is_clear)):
            if at > _FEWEST_PROBES and subject.time_left < -0.5:
                break
            if not self.cuts(probe) or not self.cuts(probe | {name: sound[name] for name in found}):
                continue
            for name in self._engine.layout:
                if self.cuts(nearer := probe | {name: sound[name]}):
                    probe = nearer
                else:
                    found.add(name)
            # Another parameter may lift the cut, as when one must exceed the other.
            for name in self._engine.layout.keys() - found:
                if not all(self._failure(probe | {name: one[name]}) for one in probes[::4]):
                    found.add(name)
        return found

    def _probes(self) -> Floats:
        """Points around the posterior and around zero, in all parameters or in one."""
        rng, spans, found = self._subject.rng, list(self._engine.layout.values()), []
        # A solver or an open loop can take very long at remote values.
        may_stall = _SOLVER.search(self._subject.flow.source) or self._subject.has_open_loop
        for scale in _SCALES[: 4 if may_stall else None]:
            steps = scale * rng.uniform(-1, 1, (_PROBES_A_SCALE + 2 * len(spans), self._engine.dim))
            points = self._start + steps
            points[:_PROBES_A_SCALE:2] = steps[:_PROBES_A_SCALE:2]
            for at, span in enumerate(spans):
                pair = slice(_PROBES_A_SCALE + 2 * at, _PROBES_A_SCALE + 2 * at + 2)
                points[pair] = self._start
                points[pair, span] += np.outer([1, -1], scale * np.sign(steps[0, span]))
            found.append(points)
        return np.vstack(found)

    def _failure(self, values: Values) -> str | None:
        try:
            return "the target is nan" if math.isnan(self._total(values, 1)[0]) else None
        except RejectionError as error:
            return str(error)

    def _is_support(self, values: Values, message: str) -> bool:
        """Whether some other outcome would be possible. A mass function has no such excuse."""
        real = [name for name in self._outcome if self._subject.flow.variables[name].base != "int"]
        for name in real if "nan" in message else self._outcome:
            seen = np.asarray(values[name])
            far = 1e6 * (1 + np.abs(seen).max(initial=0)) if name in real else 10_000
            for other in (far, -far, 1e-9, *np.unique(seen)[[0, -1] if seen.size else []]):
                if not self._failure(values | {name: np.full_like(seen, other)[()]}):
                    return True
        return False

    def _overflows(self, values: Values, message: str) -> bool:
        """Whether the density had vanished on the way to a NaN."""
        if "nan" not in message:
            return False
        try:
            inside, outside, last = self._start, self._engine.unconstrain(values)[0], 0.0
        except EngineError:  # rounding has already broken a constraint
            return True
        for _ in range(16):
            (middle,) = self._subject.values_at(
                self._engine, (point := (inside + outside) / 2)[None]
            )
            if (failure := self._failure(middle)) is None:
                inside, last = point, self._total.at(middle)
            elif _NUMERICAL.search(failure):
                return True
            else:
                outside = point
        return last < -1e30
