"""The CmdStan engine: one compiled executable a program, for every method.

cmdstanpy builds the executable. It is then called directly, because cmdstanpy evaluates one point
a call and reports draws only on the constrained scale.
"""

import ctypes
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TypeAlias

import numpy as np

from bayeszoo.engines import cmdstan_files as files
from bayeszoo.engines import cmdstan_sources as sources
from bayeszoo.engines import toolchain
from bayeszoo.engines.cmdstan_transforms import Transforms
from bayeszoo.engines.protocol import DATA_SEED, SAMPLER_STATS, Chains, Nuts, StanData, Variables
from bayeszoo.engines.random_data import drawn_once
from bayeszoo.errors import DataError, EngineError, ModelError
from bayeszoo.support.arrays import Array, Floats
from bayeszoo.support.progress import counter
from bayeszoo.support.threads import cores

Process: TypeAlias = subprocess.Popen[bytes]

_STAT_TYPES = {"tree_depth": int, "n_steps": int, "diverging": bool}
_SHORTEST_METRIC_WARMUP = 150
_SET_PARENT_DEATH_SIGNAL = 1


class CmdStanEngine:
    """A program bound to its data. Each call has its own files and processes."""

    name = "cmdstan"

    def __init__(self, source: str, data: StanData) -> None:
        source, data = drawn_once(source, data)
        try:
            self._executable = toolchain.compiled(sources.for_cmdstan(source))
        except ModelError:
            toolchain.check_syntax(source)  # the same fault, quoted as the user wrote it
            raise
        self._variables = toolchain.build_environment(toolchain.require_cmdstan())
        self._source, self._data = source, dict(data)
        self._random_data = sources.has_random_data(source)
        self._json = files.data_json(data, spare=0)
        self.dim = self._count_parameters()
        if not self.dim:
            self._json = files.data_json(data, spare=1)

    @property
    def layout(self) -> Mapping[str, slice]:
        return self._transforms.layout if self.dim else {}

    def log_density(self, points: Floats) -> Floats:
        return self.gradient(points)[0]

    def gradient(self, points: Floats) -> tuple[Floats, Floats]:
        points = self._checked(points) if self.dim else np.zeros((len(self._checked(points)), 1))
        results = np.zeros((len(points), 1 + points.shape[1]))
        results[:, 0] = -np.inf
        pending = np.flatnonzero(np.isfinite(points).all(axis=1))
        size = len(pending)
        with self._workspace() as folder:
            while len(pending):
                batch = pending[:size]
                rows = self._log_prob(folder, points[batch])
                results[batch[: len(rows)]] = rows
                # CmdStan stops at a point that it rejects. Shorter batches keep the cost linear.
                pending = pending[len(rows) + (len(rows) < len(batch)) :]
                size = 4 * len(rows) + 16
        results[~np.isfinite(results[:, 0]), 0] = -np.inf
        return results[:, 0].copy(), results[:, 1 : 1 + self.dim].copy()

    def constrain(self, points: Floats) -> Variables:
        points = self._checked(points)
        return self._transforms.constrain(points) if self.dim else {}

    def unconstrain(self, parameters: Mapping[str, Floats]) -> Floats:
        return self._transforms.unconstrain(parameters)

    def generate(self, points: Floats, seed: int = 1, wanted: Collection[str] = ()) -> Variables:
        if not len(self._checked(points)):
            one = self.generate(np.ones((1, self.dim)), seed)
            return {name: values[:0] for name, values in one.items()}
        parameters = self.constrain(points)
        with self._workspace() as folder:
            given = parameters or {sources.SPARE: np.zeros((len(points), 1))}
            files.write_variables(folder / "draws.csv", given)
            [failure] = self._run(folder, ["generate_quantities", "fitted_params=draws.csv"], seed)
            names, rows = files.read_table(folder / "output0.csv")
            if failure or len(rows) != len(points) or (rows[:, -1] != 1).any():
                raise EngineError(
                    f"The generated quantities failed. {files.last_message(folder / 'log0')}"
                )
        return parameters | files.as_variables(names[:-1], rows[:, :-1])

    def sample(self, settings: Nuts) -> Chains:
        if not self.dim:
            raise EngineError("The program has no parameters to sample.")
        with self._workspace() as folder:
            method = _sampler_arguments(settings, self.dim, folder)
            # A chain's number varies its random stream without varying the transformed data.
            first = 1 + (settings.seed % 2**20) * 2**10 * self._random_data
            extras = [
                [f"diagnostic_file=chain{at}.csv", f"id={first + at}"]
                for at in range(settings.chains)
            ]
            if settings.starts is not None:
                self._write_starts(folder, settings.starts, settings.chains)
                extras = [[*extra, f"init=start{at}.json"] for at, extra in enumerate(extras)]
            with _progress(folder, settings) as wait:
                failures = self._run(folder, method, settings.seed, extras, wait)
            for chain in np.flatnonzero(failures):
                raise EngineError(f"Sampling failed. {files.last_message(folder / f'log{chain}')}")
            # A diagnostic file holds the sampler's columns, then the unconstrained position.
            width = len(SAMPLER_STATS) + self.dim
            tables = [
                files.read_table(folder / f"chain{at}.csv", width) for at in range(len(extras))
            ]
        names, draws = tables[0][0], np.stack([rows for _, rows in tables])
        stats: dict[str, Array] = {
            name: draws[..., names.index(column)].astype(_STAT_TYPES.get(name, float))
            for column, name in SAMPLER_STATS.items()
        }
        return Chains(draws[..., len(SAMPLER_STATS) :].copy(), stats)

    @cached_property
    def _transforms(self) -> Transforms:
        return Transforms(self._source, self._data)

    def _checked(self, points: Floats) -> Floats:
        array = np.asarray(points, dtype=float)
        if array.shape[1:] != (self.dim,):
            raise EngineError(f"CmdStan needs points shaped (n, {self.dim}), not {array.shape}.")
        return array

    def _count_parameters(self) -> int:
        """Offer a point of one number. CmdStan checks the data, then says how many it wants."""
        with self._workspace() as folder:
            files.write_json(folder / "points.json", {"params_r": [[0.0]]})
            self._run(folder, ["log_prob", "unconstrained_params=points.json"])
            if files.read_table(folder / "output0.csv")[0]:
                return 1
            message = files.last_message(folder / "log0")
        if wanted := re.search(r"Model has (\d+) parameters", message):
            return int(wanted[1])
        raise DataError(f"Stan rejected the data: {message}")

    def _log_prob(self, folder: Path, points: Floats) -> Floats:
        """The log density and gradient of each point before the first that Stan rejects."""
        files.write_json(folder / "points.json", {"params_r": points})
        (folder / "output0.csv").unlink(missing_ok=True)
        self._run(folder, ["log_prob", "unconstrained_params=points.json", "jacobian=1"])
        names, rows = files.read_table(folder / "output0.csv")
        if not names:
            raise EngineError(
                f"CmdStan could not evaluate the density. {files.last_message(folder / 'log0')}"
            )
        return rows

    def _write_starts(self, folder: Path, points: Floats, chains: int) -> None:
        starts = self.constrain(np.broadcast_to(points, (chains, self.dim)))
        for chain in range(chains):
            start = {name: values[chain] for name, values in starts.items()}
            files.write_json(folder / f"start{chain}.json", start)

    @contextmanager
    def _workspace(self) -> Iterator[Path]:
        try:
            with tempfile.TemporaryDirectory(prefix="bayeszoo-") as folder:
                Path(folder, "data.json").write_text(self._json, "utf-8")
                yield Path(folder)
        except OSError as error:
            raise EngineError(f"Could not run CmdStan: {error}.") from error

    def _run(
        self,
        folder: Path,
        method: list[str],
        seed: int = 1,
        extras: Sequence[list[str]] = ([],),
        wait: Callable[[Process], int] = subprocess.Popen.wait,
    ) -> list[int]:
        """Run a process for each of `extras`, as many at once as there are cores. Exit codes."""
        # The seed also makes any random transformed data, which must be the same in every call.
        seed = DATA_SEED if self._random_data else seed % 2**32
        common = [str(self._executable), *method, "data", "file=data.json"]
        common += ["random", f"seed={seed}", "output", "sig_figs=18", "refresh=50"]
        processes: list[Process] = []
        with ExitStack() as cleanup:
            for at, extra in enumerate(extras):
                if at >= cores():
                    wait(processes[at - cores()])
                with (folder / f"log{at}").open("wb") as log:
                    process = subprocess.Popen(
                        [*common, f"file=output{at}.csv", *extra],
                        cwd=folder,
                        env=self._variables,
                        stdin=subprocess.DEVNULL,
                        stdout=log,
                        stderr=log,
                        preexec_fn=_ending_with_parent() if method[0] == "sample" else None,
                    )
                processes.append(cleanup.enter_context(process))
                cleanup.callback(process.kill)
            codes = [wait(process) for process in processes]
        if crashed := [code for code in codes if not 0 <= code < 256]:
            raise EngineError(f"CmdStan was stopped (code {crashed[0]}). Is there enough memory?")
        return codes


def _ending_with_parent() -> Callable[[], object] | None:
    """What a new process calls so as to die with this one. Only Linux offers it."""
    if sys.platform != "linux":
        return None
    return partial(ctypes.CDLL(None).prctl, _SET_PARENT_DEATH_SIGNAL, int(signal.SIGKILL))


def _sampler_arguments(settings: Nuts, dim: int, folder: Path) -> list[str]:
    if settings.chains < 1 or settings.draws < 1 or settings.warmup < 0:
        raise EngineError("Sampling needs a chain, a draw, and a warm-up that is not negative.")
    adapt = [f"engaged={int(settings.warmup > 0)}", f"delta={settings.target_acceptance}"]
    nuts = ["algorithm=hmc", "engine=nuts", f"max_depth={settings.max_depth}"]
    if (metric := settings.inverse_metric) is not None:
        if np.shape(metric) not in ((dim,), (dim, dim)):
            raise EngineError(f"A metric shaped {np.shape(metric)} cannot suit {dim} parameters.")
        files.write_json(folder / "metric.json", {"inv_metric": np.asarray(metric, dtype=float)})
        kind = "dense_e" if np.ndim(metric) == 2 else "diag_e"
        nuts += [f"metric={kind}", "metric_file=metric.json"]
        if settings.warmup < _SHORTEST_METRIC_WARMUP:
            # Stan would shrink its windows to fit, and replace the metric with a poor estimate.
            adapt += ["init_buffer=0", "window=0", f"term_buffer={settings.warmup}"]
    counts = [f"num_samples={settings.draws}", f"num_warmup={settings.warmup}"]
    return ["sample", *counts, "adapt", *adapt, *nuts]


@contextmanager
def _progress(folder: Path, settings: Nuts) -> Iterator[Callable[[Process], int]]:
    """Yield a way to wait for a chain that moves a bar as the logs report iterations."""
    shown = 0
    with counter("Sampling", settings.chains * (settings.warmup + settings.draws)) as advance:

        def wait(process: Process) -> int:
            nonlocal shown
            while True:
                with suppress(subprocess.TimeoutExpired):
                    return process.wait(timeout=0.5)
                done = sum(map(files.iterations, folder.glob("log*")))
                advance(done - shown)
                shown = done

        yield wait
