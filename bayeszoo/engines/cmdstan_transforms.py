"""Constraining and unconstraining for CmdStan, which has no method that constrains a point."""

from collections.abc import Callable, Mapping

import numpy as np

from bayeszoo.engines.cmdstan_sources import transforms_only
from bayeszoo.engines.embedded import EmbeddedEngine
from bayeszoo.engines.protocol import StanData, Variables
from bayeszoo.errors import EngineError, UnsupportedError
from bayeszoo.stan.declarations import declarations, declared
from bayeszoo.stan.source import block_body
from bayeszoo.stan.statements import statements
from bayeszoo.stan.tokens import edited, replacing
from bayeszoo.support.arrays import Floats

# The embedded engine lacks these types. Each is a simplex along one axis.
_SIMPLEX_AXIS = {"row_stochastic_matrix": -1, "column_stochastic_matrix": -2}
_SIMPLEX = "data { int K; } parameters { simplex[K] p; }"
# The nearest value that meets each constraint of equality.
_PROJECTIONS: dict[str, Callable[[Floats], Floats]] = {
    "simplex": lambda x: x / x.sum(-1, keepdims=True),
    "row_stochastic_matrix": lambda x: x / x.sum(-1, keepdims=True),
    "column_stochastic_matrix": lambda x: x / x.sum(-2, keepdims=True),
    "unit_vector": lambda x: x / np.linalg.norm(x, axis=-1, keepdims=True),
    "cholesky_factor_corr": lambda x: x / np.linalg.norm(x, axis=-1, keepdims=True),
    "sum_to_zero_vector": lambda x: _centred(x, -1),
    "sum_to_zero_matrix": lambda x: _centred(_centred(x, -1), -2),
}


class Transforms:
    """A program's parameters block alone, on the embedded engine."""

    def __init__(self, source: str, data: StanData) -> None:
        self._bases = {one.name: one.base for one in declared(source, "parameters")}
        try:
            self._engine = EmbeddedEngine(_freed(transforms_only(source)), data)
        except UnsupportedError as error:
            raise EngineError(
                "The parameters block needs something that the embedded engine lacks. Pass its "
                f"sizes and bounds as data, or choose other types. ({error})"
            ) from None
        self.layout = self._engine.layout

    def constrain(self, points: Floats) -> Variables:
        variables = self._engine.constrain(points)
        for name, values in variables.items():
            if axis := _SIMPLEX_AXIS.get(self._bases.get(name, "")):
                variables[name] = _along(axis, values, _to_simplex)
        return variables

    def unconstrain(self, parameters: Mapping[str, Floats]) -> Floats:
        variables = dict(parameters)
        for name, base in self._bases.items():
            if base in _PROJECTIONS and np.size(variables.get(name, ())):
                variables[name] = _unrounded(np.asarray(variables[name], dtype=float), base)
                if axis := _SIMPLEX_AXIS.get(base):
                    variables[name] = _along(axis, variables[name], _from_simplex)
        return self._engine.unconstrain(variables)


def _freed(source: str) -> str:
    """`source` with stochastic matrices declared as the free matrices that Stan reads for them."""
    words, edits = [token.text for token in block_body(source, "parameters")], []
    for statement in statements(source, "parameters"):
        found = declarations(statement)
        axis = _SIMPLEX_AXIS.get(found[0].base) if found else None
        # A later parameter's bounds would need the constrained values.
        if axis and all(words.count(one.name) == 1 for one in found):
            sizes, outer = list(found[0].base_sizes), ", ".join(found[0].array_sizes)
            sizes[axis] = f"({sizes[axis]}) - 1"
            kind = f"{f'array[{outer}]' if outer else ''} matrix[{', '.join(sizes)}]"
            names = ", ".join(one.name for one in found)
            edits.append(replacing(statement.tokens, f"{kind} {names};"))
    return edited(source, edits)


def _along(axis: int, values: Floats, change: Callable[[Floats], Floats]) -> Floats:
    moved = np.moveaxis(values, axis, -1)
    rows = change(moved.reshape(-1, moved.shape[-1]))
    return np.moveaxis(rows.reshape(*moved.shape[:-1], rows.shape[1]), -1, axis)


def _to_simplex(rows: Floats) -> Floats:
    return EmbeddedEngine(_SIMPLEX, {"K": rows.shape[1] + 1}).constrain(rows)["p"]


def _from_simplex(rows: Floats) -> Floats:
    return EmbeddedEngine(_SIMPLEX, {"K": rows.shape[1]}).unconstrain({"p": rows})


def _unrounded(values: Floats, base: str) -> Floats:
    """Rounded in a CSV file, a simplex misses one by more than Stan allows. Larger faults stay."""
    exact = _PROJECTIONS[base](values)
    return exact if np.abs(exact - values).max() <= 1e-5 * np.abs(values).max() else values


def _centred(values: Floats, axis: int) -> Floats:
    return np.asarray(values - values.mean(axis, keepdims=True))
