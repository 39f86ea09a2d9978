"""Ask Stan how often each element gets a prior, and what constant each prior lacks.

One derived program answers both. Each parameter has an unconstrained twin, and each prior becomes
the sum of the twin's elements, so the gradient counts them. Each constant is multiplied by a weight
of its own, so the gradient is its value.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayeszoo.audit.plan import Plan
from bayeszoo.audit.selections import invalid_conditions, lag_conditions
from bayeszoo.audit.slicing import FLATTENING, Cut, Runner, cut_program, free_type
from bayeszoo.audit.terms import Term
from bayeszoo.stan.built_ins import SUPPORT, UNBOUNDED_MULTIVARIATE
from bayeszoo.stan.declarations import Declaration
from bayeszoo.stan.densities import Density, spell_call
from bayeszoo.stan.statements import Statement
from bayeszoo.stan.tokens import spell
from bayeszoo.support.arrays import Floats

Range = tuple[str | None, str | None]

_PROBE_SCALES = (1, -1, 20, -20)
_NESTED_SUM = """
real @sum(array[] TYPE x) {
  real total = 0;
  for (i in 1:size(x)) total += sum(x[i]);
  return total;
}
real @sum(TYPE x) { return sum(x); }
"""


@dataclass(frozen=True)
class Audit:
    """Each array has one entry for each probe point at which the prior could be evaluated."""

    counts: Mapping[str, Floats]  # how many priors each element of a stated parameter has
    corrections: Mapping[str, Floats]  # the log constant that a parameter's prior lacks
    repeated: tuple[str, ...]  # one element against a vector of arguments
    unordered: tuple[str, ...]  # an element that depends on itself or on a later one
    invalid: tuple[str, ...]  # an argument that leaves the range that Stan allows
    supplied: Floats  # the sum of the program's own constants


def audit(
    plan: Plan, runner: Runner, shapes: Mapping[str, tuple[int, ...]], probes: Floats
) -> Audit:
    """Run the derived program at unconstrained points of the user's."""
    writer = _Writer(plan, shapes)
    engine = runner.bind(cut_program(plan.target, writer.cut()))
    # Remote points only raise flags: the constants there are lost to rounding.
    points = np.vstack([probes * scale for scale in _PROBE_SCALES])
    added = np.zeros((len(points), engine.dim - points.shape[1]))
    values, gradients = engine.gradient(np.hstack([points, added]))
    measured, usable = gradients[:, points.shape[1] :], np.isfinite(values)
    found = measured[: len(probes)][usable[: len(probes)]]
    raised = dict(zip(writer.slots, np.count_nonzero(measured[usable], axis=0), strict=False))
    slots = dict(zip(writer.slots, found.T, strict=False))
    counts, start = {}, len(slots)
    for name in plan.stated:
        stop = start + int(np.prod(shapes[name]))
        counts[name] = _as_declared(
            plan.target.flow.parameters[name], shapes[name], found[:, start:stop]
        )
        start = stop

    def flagged(kind: str) -> tuple[str, ...]:
        return tuple(name for (slot, name), flag in raised.items() if slot == kind and flag)

    corrections = {name: value for (slot, name), value in slots.items() if slot == "correction"}
    return Audit(
        counts,
        corrections,
        flagged("repeated"),
        flagged("unordered"),
        flagged("invalid"),
        slots["supplied", ""],
    )


def _as_declared(variable: Declaration, shape: tuple[int, ...], values: Floats) -> Floats:
    """Stan lays out arrays by row, and the matrices within them by column."""
    if len(variable.base_sizes) < 2:
        return values.reshape(len(values), *shape)
    return values.reshape(len(values), *shape[:-2], shape[-1], shape[-2]).swapaxes(-1, -2)


class _Writer:
    """Writes the derived program, and remembers what each weight measures."""

    def __init__(self, plan: Plan, shapes: Mapping[str, tuple[int, ...]]) -> None:
        self.plan, self.shapes, self.flow = plan, shapes, plan.target.flow
        self.slots = {("supplied", ""): 1}

    def cut(self) -> Cut:
        code: dict[Statement, str] = defaultdict(str)
        for name, priors in self.plan.stated.items():
            for term, density in priors:
                code[term.site.statement] += self._stated(self.flow.parameters[name], term, density)
        for term in self.plan.constants:
            value = f"sum(@flat({spell(term.tokens)}))"
            code[term.site.statement] += self._measure(term.total, "supplied", "", value)
        uniform = " ".join(
            self._implicit(self.flow.parameters[name]) for name in self.plan.implicit
        )
        twins = " ".join(
            f"{free_type(self.flow.parameters[name], self.shapes[name])} @twin_{name};"
            for name in self.plan.stated
        )
        sums = [_NESTED_SUM.replace("TYPE", kind) for kind in ("vector", "row_vector")]
        extra = {
            "functions": FLATTENING + "".join(sums),
            "parameters": f"vector[{len(self.slots)}] @weights; {twins}",
            "model": uniform,
        }
        return Cut(instead=dict(code), extra=extra)

    def _measure(self, total: str, kind: str, name: str, value: str) -> str:
        slot = self.slots.setdefault((kind, name), len(self.slots) + 1)
        return f"{total} += @weights[{slot}] * ({value}); "

    def _stated(self, variable: Declaration, term: Term, density: Density) -> str:
        name, total = variable.name, term.total or "target"
        twin = " ".join(
            f"@twin_{name}" if one.text == name else one.text for one in density.variate
        )
        if density.distribution in UNBOUNDED_MULTIVARIATE:
            code = f"int @n = num_elements({twin}); {total} += @sum({twin}); "
        else:
            code = f"int @n = rows(@flat({twin})); {total} += sum(@flat({twin})); "
        for condition in lag_conditions(self.flow, name, density) or ():
            code += self._measure(total, "unordered", name, f"!({condition})")
        for condition in invalid_conditions(self.flow, density):
            code += self._measure(total, "invalid", name, condition)
        arguments = [spell(argument) for argument in density.arguments]
        if density.distribution in SUPPORT:
            for argument in arguments:
                if _number(argument) is None:
                    code += self._measure(
                        total, "repeated", name, f"@n > 0 && rows(@flat({argument})) > @n"
                    )
            code += self._truncation(variable, total, density, arguments)
        elif density.distribution in UNBOUNDED_MULTIVARIATE:
            mean = arguments[-2]
            code += self._measure(total, "repeated", name, f"@n > 0 && num_elements({mean}) > @n")
        return f"{{ {code}}} "

    def _truncation(
        self, variable: Declaration, total: str, density: Density, arguments: list[str]
    ) -> str:
        """Minus the log probability that the stated prior gives to the declared range."""
        lower, upper = (end and end.format(*arguments) for end in SUPPORT[density.distribution])
        stated = density.truncation or (None, None)
        inside = cutting_bounds(variable, density)
        if not any(inside):
            return ""
        containers = [text for text in (*arguments, *filter(None, inside)) if _number(text) is None]
        local = {text: f"@x{at}" for at, text in enumerate(dict.fromkeys(containers))}

        def element(text: str | None) -> str | None:
            return f"@at({local[text]}, @i)" if text in local else text

        at_i = [str(element(argument)) for argument in arguments]
        support = (element(lower), element(upper))
        narrowed = (
            _extreme("fmax", element(inside[0]), stated[0]),
            _extreme("fmin", element(inside[1]), stated[1]),
        )
        masses = [
            _log_mass(density.distribution, at_i, ends, support) for ends in (stated, narrowed)
        ]
        value = f"{masses[0]} - {masses[1]}"
        if not local:
            return self._measure(total, "correction", variable.name, f"@n * ({value})")
        code = "".join(
            f"vector[rows(@flat({text}))] {x} = @flat({text}); " for text, x in local.items()
        )
        return f"{code}for (@i in 1:@n) {self._measure(total, 'correction', variable.name, value)}"

    def _implicit(self, variable: Declaration) -> str:
        """The log density of the uniform distribution over a parameter's range."""
        shape = self.shapes[variable.name]
        copies = int(np.prod(shape[: len(variable.array_sizes)]))
        if variable.base == "simplex":
            value = f"{copies} * lgamma({shape[-1]})"
        elif variable.base == "corr_matrix":
            value = f"{copies} * lkj_corr_lpdf(diag_matrix(rep_vector(1, {shape[-1]})) | 1)"
        else:
            lower, upper = (f"@flat({bound})" for bound in variable.bounds)
            if all(_number(bound) is not None for bound in variable.bounds):
                value = f"-{int(np.prod(shape))} * log(({variable.upper}) - ({variable.lower}))"
            else:
                width = f"-log(@at({upper}, @i) - @at({lower}, @i))"
                each = self._measure("target", "correction", variable.name, width)
                return f"for (@i in 1:{int(np.prod(shape))}) {each}"
        return self._measure("target", "correction", variable.name, value)


def cutting_bounds(variable: Declaration, density: Density) -> list[str | None]:
    """The declared lower and upper bounds, each only if a univariate prior may reach past it."""
    arguments = [spell(argument) for argument in density.arguments]
    support = [end and end.format(*arguments) for end in SUPPORT[density.distribution]]
    sides = zip(
        (variable.lower, variable.upper), support, density.truncation or (None, None), strict=True
    )
    return [
        bound if bound and not _same(bound, end) and not _same(bound, limit) else None
        for bound, end, limit in sides
    ]


def _log_mass(distribution: str, arguments: list[str], ends: Range, support: Range) -> str:
    """A Stan expression for the log probability between two ends."""
    lower, upper = (
        end and _extreme("fmin", _extreme("fmax", end, support[0]), support[1]) for end in ends
    )

    def tail(suffix: str, end: str) -> str:
        return spell_call(f"{distribution}_{suffix}", end, *arguments)

    if distribution == "uniform":
        # Stan's cumulative functions treat its ends as outside the support.
        start, stop = support
        return f"(log(({upper or stop}) - ({lower or start})) - log(({stop}) - ({start})))"
    if lower and upper:
        return f"log_diff_exp({tail('lcdf', upper)}, {tail('lcdf', lower)})"
    if lower:
        return tail("lccdf", lower)
    return tail("lcdf", upper) if upper else "0"


def _extreme(function: str, first: str | None, second: str | None) -> str | None:
    return f"{function}({first}, {second})" if first and second else first or second


def _number(text: str) -> float | None:
    try:
        return None if text[-1].isalpha() else float(text.replace(" ", ""))
    except ValueError:
        return None


def _same(first: str, second: str | None) -> bool:
    if second is None:
        return False
    is_same_number = _number(first) is not None and _number(first) == _number(second)
    return is_same_number or first.replace(" ", "") == second.replace(" ", "")
