"""A program under audit, with its data, and the means to run any part of it."""

import math
import time
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from bayeszoo.audit.faults import OutOfTimeError
from bayeszoo.audit.flow import Site
from bayeszoo.audit.terms import Term, target_of
from bayeszoo.audit.writing import adding, body, finished, free_type
from bayeszoo.engines import bind
from bayeszoo.engines.functions import RejectionError, StanFunction
from bayeszoo.engines.protocol import Engine, StanData
from bayeszoo.errors import UnsupportedError
from bayeszoo.stan.declarations import Declaration
from bayeszoo.stan.source import BLOCKS, append_to_block, without_blocks
from bayeszoo.stan.tokens import names_in, tokenize, unused_prefix
from bayeszoo.support.arrays import Floats

Values = dict[str, Any]  # data, transformed data and parameters, by name
# In processor seconds. Checks that only add assurance stop at the first, and all at the second.
_USUAL_SECONDS, MOST_SECONDS = 0.7, 5.0


class Subject:
    """`draws` are a few unconstrained points from the posterior."""

    def __init__(self, source: str, data: StanData, engine: str, draws: Floats, seed: int) -> None:
        self.target, self._source, self._data = target_of(source), source, data
        self.flow, self.engine_name = self.target.flow, engine
        self.density: Engine | None = None  # the whole program, if it is at hand
        self.points, self.rng = draws, np.random.default_rng(seed)
        self._started, self.most_seconds, self.calls = time.thread_time(), MOST_SECONDS, 0

    @property
    def has_open_loop(self) -> bool:
        return "while" in names_in(tokenize(self._source))

    @property
    def time_left(self) -> float:
        """The seconds left for checks that only add assurance."""
        return _USUAL_SECONDS - (time.thread_time() - self._started)

    def require_time(self) -> None:
        if self.time_left < _USUAL_SECONDS - self.most_seconds:
            raise OutOfTimeError(f"the checks did not finish in {self.most_seconds:.0f} seconds.")

    @cached_property
    def fixed(self) -> Values:
        """The data and the transformed data, and every parameter as zeros of its shape."""
        flow, prefix = self.flow, unused_prefix(self._source)
        others = flow.derived | flow.parameters
        code = [f"{free_type(one)} {prefix}{name} = {name};" for name, one in flow.derived.items()]
        for name, one in others.items():
            sizes = ", ".join([*one.sizes, "0"])
            code.append(f"array[{len(one.sizes) + 1}] int {prefix}size_{name} = {{{sizes}}};")
        source = without_blocks(self._source, *BLOCKS[3:])
        source = append_to_block(source, "parameters", f"real {prefix}unused;")
        source = append_to_block(source, "generated quantities", " ".join(code))
        found = self._bind(source, self._data, outputs_first=True).generate(np.zeros((1, 1)))
        values = {name: self._typed(name, self._data[name]) for name in flow.data}
        for name in others:
            shape = found[f"{prefix}size_{name}"][0, :-1].astype(int)
            values[name] = self._typed(name, found.get(prefix + name, np.zeros((1, *shape)))[0])
        return values

    @cached_property
    def transforms(self) -> Engine:
        """The parameters as declared, with no prior and no likelihood."""
        return self._bind(without_blocks(self._source, *BLOCKS[4:]), self._data)

    @cached_property
    def draws(self) -> list[Values]:
        """Every variable at each of the posterior's points."""
        return self.values_at(self.transforms, self.points)

    def values_at(self, engine: Engine, points: Floats, rest: Values | None = None) -> list[Values]:
        found, rest = engine.constrain(points), rest or self.fixed
        return [rest | {name: found[name][at] for name in found} for at in range(len(points))]

    def adds_up_to(self, density: Engine) -> bool:
        """Whether the terms, run one by one, give a program's density at the first point."""
        first = self.points[:1]
        total = Sum(self, self.target.terms).at(self.draws[0]) + self.transforms.log_density(first)
        return bool(np.allclose(total, density.log_density(first), 1e-6, 0.01))

    def start(self, free: Mapping[str, Declaration]) -> Floats:
        """The first draw as a point of a program whose parameters are `free`."""
        parts = [
            self.points[0, self.transforms.layout[name]]
            if one == self.flow.parameters[name]
            else self.program((), {name: one}, self.draws[0]).unconstrain(self.draws[0])[0]
            for name, one in free.items()
        ]
        return np.concatenate([[], *parts])

    def program(
        self, terms: Iterable[Term], free: Mapping[str, Declaration], rest: Values
    ) -> Engine:
        """The program of some terms, whose parameters are `free`; the others are as in `rest`."""
        model, read = body(self.target, {term: adding(self.flow, term, "target") for term in terms})
        parameters = " ".join(f"{one.full_type} {name};" for name, one in free.items())
        read |= names_in(tokenize(parameters))
        data = {name: rest[name] for name in self.flow.variables if name in read - free.keys()}
        # Sizes are data too, so that CmdStan compiles one program for all.
        prefix, declared = unused_prefix(self.flow.source), []
        for name in list(data):
            data[f"{prefix}{name}_size"] = shape = [*np.shape(data[name]), 0]
            sizes = [f"@{name}_size[{axis}]" for axis in range(1, len(shape))]
            kind = free_type(self.flow.variables[name], sizes)
            declared.append(f"array[{len(shape)}] int @{name}_size; {kind} {name};")
        code = f"data {{ {' '.join(declared)} }} parameters {{ {parameters} }} model {{ {model} }}"
        functions, code = finished(self.flow, code)
        return self._bind(f"functions {{ {functions} }} {code}", data)

    def _bind(self, source: str, data: StanData, outputs_first: bool = False) -> Engine:
        try:
            return bind(source, data, "embedded", outputs_first=outputs_first)
        except UnsupportedError:
            return bind(source, data, self.engine_name, outputs_first=outputs_first)

    def _typed(self, name: str, value: Any) -> Any:
        whole = self.flow.variables[name].base == "int"
        array = np.asarray(value, dtype=np.int64 if whole else float)
        return array if array.ndim else array.item()


class Probe:
    """Part of a program as a function of all its variables. `code` fills the vector `@out`."""

    def __init__(
        self,
        subject: Subject,
        code: Mapping[Term, str],
        opening: str = "",
        ending: str = "",
        guards: Collection[Site] = (),
        rerun: Collection[str] = (),
    ) -> None:
        flow, self._subject = subject.flow, subject
        text, self.inputs = body(subject.target, code, ending, guards, rerun)
        inputs = {name: one for name, one in flow.variables.items() if name in self.inputs}
        prefix = unused_prefix(flow.source)
        self._length = f"{prefix}length"
        formals = [
            f"data {free_type(one, [''] * len(one.sizes))} {name}" for name, one in inputs.items()
        ]
        functions, text = finished(
            flow,
            f"vector @probe({', '.join([*formals, 'int @length'])}) {{ "
            f"vector[@length] @out = rep_vector(0, @length); {opening} {text} return @out; }}",
        )
        kinds = {name: free_type(one, ["{}"] * len(one.sizes)) for name, one in inputs.items()}
        kinds[self._length] = "int"
        self._function = StanFunction(
            functions + text, f"{prefix}probe", kinds, subject.engine_name
        )

    def __call__(self, values: Values, length: int) -> Floats:
        self._subject.require_time()
        self._subject.calls += 1
        return self._function(values | {self._length: length}, length)


class Sum(Probe):
    """The sum of some terms."""

    def __init__(
        self,
        subject: Subject,
        terms: Iterable[Term],
        guards: Collection[Site] = (),
        rerun: Collection[str] = (),
    ) -> None:
        code = {term: adding(subject.flow, term, "@total") for term in terms}
        super().__init__(subject, code, "real @total = 0;", "@out[1] = @total;", guards, rerun)

    def at(self, values: Values) -> float:
        """Minus infinity where Stan rejects the values, or the sum is not a number."""
        try:
            total = float(self(values, 1)[0])
        except RejectionError:
            return -math.inf
        return total if math.isfinite(total) else -math.inf
