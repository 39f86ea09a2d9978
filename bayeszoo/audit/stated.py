"""The priors that are normalised by their form, and the mass that declared bounds leave them."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from bayeszoo.audit.form import ARGUMENTS, LOWER, UPPER, Form, built_in
from bayeszoo.audit.roles import PLAIN_TYPES
from bayeszoo.audit.subject import Probe, Subject, Values
from bayeszoo.audit.terms import Term
from bayeszoo.engines.functions import RejectionError, StanFunction
from bayeszoo.errors import ModelError
from bayeszoo.stan.built_ins import NATURAL_PRIORS, SUPPORT, UNBOUNDED_MULTIVARIATE
from bayeszoo.stan.declarations import Declaration
from bayeszoo.stan.densities import Density, spell_call
from bayeszoo.stan.tokens import spell
from bayeszoo.support.arrays import Floats

_RANGE_MASS = """vector mass(matrix x) {{
  vector[rows(x)] result = rep_vector(0, rows(x));
  for (i in 1:rows(x)) {{
    if (x[i, 1] >= x[i, 2]) result[i] = negative_infinity();
    else if (is_inf(x[i, 1])) result[i] = is_inf(x[i, 2]) ? 0 : {lcdf2};
    else if (is_inf(x[i, 2])) result[i] = {lccdf1};
    else if ({lcdf1} < -0.7) result[i] = log_diff_exp({lcdf2}, {lcdf1});
    else result[i] = log_diff_exp({lccdf1}, {lccdf2});
  }}
  return result;
}}"""


class Stated:
    """The built-in priors among some terms. `priors` gives the terms of each parameter."""

    def __init__(
        self, subject: Subject, terms: Sequence[Term], parameters: Mapping[str, Declaration]
    ) -> None:
        self._subject, self._parameters = subject, parameters
        plain = [
            term
            for term in terms
            if (density := built_in(subject.flow, term))
            and not (density.cumulative or term.factor)
            and subject.flow.parameters_in(density.variate) <= parameters.keys()
        ]
        self.form = Form(subject, (), parameters)
        with suppress(ModelError):
            self.form = Form(subject, plain, parameters)
        self.priors: dict[str, list[Term]] = {name: [] for name in parameters}
        for term, entries in self.form.entries.items():
            names = self.form.variables_of(term)
            if term.density and entries.elements is not None:
                owners = [name for name in names if self._among(entries.elements, name).any()]
                rows = self.form.table[entries.rows]
                if all(_suits(parameters[name], term.density, rows) for name in owners):
                    for name in owners:
                        self.priors[name].append(term)
        self.terms = {term for terms in self.priors.values() for term in terms}
        self.counts = self.form.counts(self.terms)
        writes = [
            f"@out[{side * self.form.size + span.start + 1}:{side * self.form.size + span.stop}]"
            f" = @along(@flat({bound}), {span.stop - span.start}, 1);"
            for name, span in self.form.spans.items()
            for side, sign in enumerate(("negative", "positive"))
            if (bound := _bounds_of(parameters[name])[side] or f"{sign}_infinity()")
        ]
        self._bounds = Probe(subject, {}, ending=" ".join(writes))
        self._functions: dict[str, StanFunction] = {}

    def log_masses(self, values: Values, names: Sequence[str]) -> Floats:
        """The log mass of each parameter's prior, given the values of the others."""
        try:
            bounds = self._bounds(values, 2 * self.form.size).reshape(2, -1).T
            logs = np.where(self.counts == 0, np.log(np.ptp(bounds, axis=1)), 0)
            cut = {
                term
                for name in names
                if any(_bounds_of(self._parameters[name]))
                for term in self.priors[name]
            }
            table = self.form.tabulate(values) if cut else self.form.table
            for term in cut:
                entries = self.form.entries[term]
                logs[entries.elements] = self._inside(
                    term, table[entries.rows], bounds[entries.elements]
                )
        except RejectionError:
            return np.full(len(names), np.nan)
        return np.array([self._total(name, logs[self.form.spans[name]]) for name in names])

    def _total(self, name: str, logs: Floats) -> float:
        variable, shape = self._parameters[name], np.shape(self._subject.fixed[name])
        if variable.base in PLAIN_TYPES:
            return float(logs.sum())
        if variable.base.endswith("ordered"):
            # Like and independent draws are in order once in K! times.
            return float(logs.sum() - len(logs) / shape[-1] * math.lgamma(shape[-1] + 1))
        # Only a simplex is left without a prior: its volume is 1 / (K - 1)!.
        return -float(np.isinf(logs).sum() / shape[-1] * math.lgamma(shape[-1]))

    def _among(self, elements: Floats, name: str) -> Floats:
        span = self.form.spans[name]
        return np.asarray((span.start <= elements) & (elements < span.stop))

    def _inside(self, term: Term, rows: Floats, bounds: Floats) -> Floats:
        """The log probability that a prior, as truncated by `T`, gives to the declared range."""
        assert term.density
        lower, upper = term.density.truncation or (None, None)
        stated = np.where([bool(lower), bool(upper)], rows[:, [LOWER, UPPER]], [-np.inf, np.inf])
        narrowed = np.column_stack(
            [np.maximum(stated, bounds)[:, 0], np.minimum(stated, bounds)[:, 1]]
        )
        arguments = rows[:, ARGUMENTS : ARGUMENTS + len(term.density.arguments)]
        inside, whole = (self._range(term.density, ends, arguments) for ends in (narrowed, stated))
        return inside - whole

    def _range(self, density: Density, ends: Floats, arguments: Floats) -> Floats:
        law, ends = density.distribution, ends.copy()
        for side, (end, sign) in enumerate(zip(SUPPORT[law], (-1, 1), strict=True)):
            limit = arguments[:, int(end[1])] if end and "{" in end else float(end or sign * np.inf)
            ends[sign * ends[:, side] >= sign * limit, side] = sign * np.inf
        if np.isinf(ends).all():
            return np.zeros(len(ends))
        if law not in self._functions:
            given = [f"x[i, {3 + at}]" for at in range(arguments.shape[1])]
            calls = {
                f"{tail}{side}": spell_call(f"{law}_{tail}", f"x[i, {side}]", *given)
                for tail in ("lcdf", "lccdf")
                for side in (1, 2)
            }
            code = _RANGE_MASS.format(**calls)
            self._functions[law] = StanFunction(code, "mass", {"x": "matrix[{}, {}]"}, "embedded")
        rows = np.hstack([ends, arguments])
        alike = (rows == rows[0]).all()
        return np.resize(
            self._functions[law]({"x": rows[:1] if alike else rows}, 1 if alike else len(rows)),
            len(rows),
        )


def _bounds_of(variable: Declaration) -> tuple[str | None, str | None]:
    return "0" if variable.base == "positive_ordered" else variable.lower, variable.upper


def _suits(variable: Declaration, density: Density, rows: Floats) -> bool:
    """Whether the mass of a distribution over a type is known."""
    law = density.distribution
    if variable.base in PLAIN_TYPES:
        return law in SUPPORT or (law in UNBOUNDED_MULTIVARIATE and not variable.bounds)
    if variable.base.endswith("ordered"):
        is_whole = spell(density.variate) == variable.name
        return law in SUPPORT and is_whole and not np.ptp(rows[:, LOWER:], axis=0).any()
    return law in NATURAL_PRIORS.get(variable.base, ())
