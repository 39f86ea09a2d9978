"""The embedded engine: stanli runs Stan programs with no compiler, behind BridgeStan's API."""

import math
import re
import threading
from collections.abc import Collection, Mapping
from functools import cached_property, lru_cache
from itertools import pairwise, starmap
from typing import Any

import bridgestan
import numpy as np
import orjson
import stanli

from bayeszoo.engines.batches import c_function, call_on_rows
from bayeszoo.engines.embedded_nuts import run_nuts
from bayeszoo.engines.protocol import DATA_SEED, Chains, Nuts, StanData, Variables
from bayeszoo.errors import DataError, EngineError, ModelError, UnsupportedError
from bayeszoo.stan.declarations import declared
from bayeszoo.stan.source import append_to_block, without_blocks
from bayeszoo.support.arrays import Floats

# On Windows, BridgeStan would download its source to find libraries that stanli does not need.
bridgestan.compile.WINDOWS_PATH_SET = True

LOADING_THREAD = threading.current_thread()
_LIBRARY = str(stanli._runtime_lib_path())
# stanli drops every output when one cannot be compiled, and turns a whole draw to NaN when one
# cannot be computed. The last output shows whether either has happened.
_SENTINEL = "bayeszoo_finished"
_UNSUPPORTED = re.compile(
    r"unsupported|not supported|supported only|unknown function|needs a fixed", re.IGNORECASE
)
_GET_CMDSTAN = "CmdStan can run it: `bayeszoo doctor` says how to install it."


class EmbeddedEngine:
    """A program bound to its data. Each part of the program is built when first needed."""

    name = "embedded"

    def __init__(self, source: str, data: StanData, outputs_first: bool = False) -> None:
        self._source = source
        self._json = orjson.dumps(
            {name: _encodable(value) for name, value in data.items()},
            option=orjson.OPT_SERIALIZE_NUMPY,
        ).decode()
        # Random numbers stay out of the fitting run, where an error in them would spoil a draw.
        self._fitting_source = without_blocks(source, "generated quantities")
        self._first = self._outputs if outputs_first else self._density
        self.dim: int = self._first.param_unc_num()

    @cached_property
    def layout(self) -> Mapping[str, slice]:
        names = self._first.param_unc_names() if self.dim else []
        stops = {name.partition(".")[0]: stop for stop, name in enumerate(names, start=1)}
        return dict(zip(stops, starmap(slice, pairwise((0, *stops.values()))), strict=True))

    def log_density(self, points: Floats) -> Floats:
        return self._evaluate("bs_log_density", self._checked(points))

    def gradient(self, points: Floats) -> tuple[Floats, Floats]:
        points = self._checked(points)
        gradients = np.zeros_like(points)
        return self._evaluate("bs_log_density_gradient", points, gradients), gradients

    def constrain(self, points: Floats) -> Variables:
        return self._write(self._transforms, points, None)

    def unconstrain(self, parameters: Mapping[str, Floats]) -> Floats:
        columns = [
            np.reshape(parameters[name], (-1, math.prod(shape)))[:, np.argsort(order)]
            for name, (shape, _, order) in _columns(self._density, False).items()
        ]
        values = np.ascontiguousarray(np.hstack(columns), dtype=float)
        points = np.empty((len(values), self.dim))
        unconstrain = c_function(_LIBRARY, "bs_param_unconstrain")
        if call_on_rows(
            unconstrain, self._density.model, values, points, None, parallel=False
        ).any():
            raise EngineError("Some parameter values break the program's constraints.")
        return points

    def generate(self, points: Floats, seed: int = 1, wanted: Collection[str] = ()) -> Variables:
        later = {one.name for one in declared(self._source, "generated quantities")}
        if wanted and later.isdisjoint(wanted):
            return self._write(self._density, points, self._density.new_rng(1))
        variables = self._write(self._outputs, points, self._outputs.new_rng(seed % 2**32))
        failed = variables.pop(_SENTINEL) != 1
        if failed.any():
            raise EngineError(
                f"The generated quantities failed for {failed.sum()} of {len(failed)} draws. "
                "Check the arguments of the functions in that block."
            )
        return variables

    def sample(self, settings: Nuts) -> Chains:
        return run_nuts(compile_program(self._fitting_source), self._json, settings)

    def require_outputs(self) -> None:
        """Raise UnsupportedError unless the generated quantities can be computed."""
        _ = self._outputs

    @cached_property
    def _density(self) -> Any:
        return self._build(self._fitting_source)

    @cached_property
    def _transforms(self) -> Any:
        return self._build(without_blocks(self._fitting_source, "transformed parameters", "model"))

    @cached_property
    def _outputs(self) -> Any:
        source = without_blocks(self._source, "model")
        model = self._build(
            append_to_block(source, "generated quantities", f"real {_SENTINEL} = 1;")
        )
        if _SENTINEL not in _columns(model, True):
            raise UnsupportedError(
                "The embedded engine lacks a function that the generated quantities call. "
                + _GET_CMDSTAN
            )
        return model

    def _build(self, source: str) -> Any:
        manifest = {"build_id": stanli.build_id(), "mir": compile_program(source), "name": "model"}
        rest = "}" if self._json == "{}" else "," + self._json[1:]
        data = '{"__stanli":' + orjson.dumps(manifest).decode() + rest
        try:
            model = bridgestan.StanModel(
                _LIBRARY, data, seed=DATA_SEED, warn=False, capture_stan_prints=False
            )
        except RuntimeError as error:
            if _UNSUPPORTED.search(str(error)):
                message = f"The embedded engine cannot run this program ({error}). {_GET_CMDSTAN}"
                raise UnsupportedError(message) from None
            raise DataError(f"Stan rejected the data: {error}") from None
        model.data = ""  # BridgeStan keeps its own copy of the text, which can be large.
        return model

    def _checked(self, points: Floats) -> Floats:
        # The C functions trust the width of a row.
        if np.ndim(points) != 2 or np.shape(points)[1] != self.dim:
            raise EngineError(f"Expected points shaped (n, {self.dim}), not {np.shape(points)}.")
        return np.ascontiguousarray(points, dtype=float)

    def _evaluate(self, name: str, points: Floats, *gradients: Floats) -> Floats:
        values = np.empty(len(points))
        model = self._density.model
        failed = call_on_rows(
            c_function(_LIBRARY, name), model, True, True, points, values, *gradients, None
        )
        values[failed | ~np.isfinite(values)] = -np.inf
        return values

    def _write(self, model: Any, points: Floats, rng: Any) -> Variables:
        points, everything = self._checked(points), rng is not None
        values = np.empty(
            (len(points), model.param_num(include_tp=everything, include_gq=everything))
        )
        failed = call_on_rows(
            c_function(_LIBRARY, "bs_param_constrain"),
            *(model.model, everything, everything, points, values, rng and rng.ptr, None),
            parallel=not everything,  # one stream of random numbers, read in order
        )
        values[failed] = np.nan
        return {
            name: _arranged(values[:, start : start + len(order)], order).reshape(-1, *shape)
            for name, (shape, start, order) in _columns(model, everything).items()
        }


def _arranged(values: Floats, order: Any) -> Floats:
    return values if (np.diff(order) > 0).all() else values[:, order]


@lru_cache(maxsize=128)
def compile_program(source: str) -> str:
    try:
        return str(stanli.stan_to_mir(source))
    except RuntimeError as error:
        raise ModelError(str(error).strip()) from None


def _columns(model: Any, everything: bool) -> dict[str, tuple[tuple[int, ...], int, Any]]:
    """Each variable's shape, its first column, and its columns in row-major order."""
    known = model.__dict__.setdefault("columns", {})
    if everything not in known:
        last: dict[str, tuple[str, int]] = {}
        names = model.param_names(include_tp=everything, include_gq=everything)
        for stop, column in enumerate(filter(None, names), start=1):
            name, _, index = column.partition(".")
            last[name] = (index, stop)
        layout, start = {}, 0
        for name, (index, stop) in last.items():
            sizes = index.split(".") if index else []
            # Tuples and complex numbers have no rectangular shape, so they stay flat.
            plain = ":" not in index and all(size.isdigit() for size in sizes)
            shape = tuple(map(int, sizes)) if plain else (stop - start,)
            layout[name] = (shape, start, np.arange(stop - start).reshape(shape, order="F").ravel())
            start = stop
        known[everything] = layout
    return dict(known[everything])


def _encodable(value: Any) -> Any:
    """A value that orjson writes as Stan reads it. JSON has no infinities, so Stan takes text."""
    if isinstance(value, Mapping):
        return {key: _encodable(item) for key, item in value.items()}
    array = np.asarray(value)
    if array.dtype == object:
        return [_encodable(item) for item in value]
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        spelled = array.astype(object)
        spelled[array == np.inf], spelled[array == -np.inf] = "Inf", "-Inf"
        spelled[np.isnan(array)] = "NaN"
        return spelled.tolist()
    return np.ascontiguousarray(array) if array.ndim else array.item()
