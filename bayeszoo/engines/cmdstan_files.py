"""The files that CmdStan reads and writes."""

import re
from itertools import groupby
from pathlib import Path

import numpy as np
from stanio import dump_stan_json

from bayeszoo.engines.cmdstan_sources import COPY_PREFIX, SPARE_SIZE
from bayeszoo.engines.protocol import StanData, Variables
from bayeszoo.errors import DataError, EngineError
from bayeszoo.support.arrays import Floats

_ROUTINE = re.compile("Elapsed Time|^Iteration:")


def data_json(data: StanData, spare: int) -> str:
    try:
        return str(dump_stan_json({**data, SPARE_SIZE: spare}))
    except TypeError as error:
        raise DataError(f"Stan takes only numbers and arrays of numbers: {error}.") from None


def write_json(path: Path, values: StanData) -> None:
    path.write_text(dump_stan_json(values), "utf-8")


def last_message(log: Path) -> str:
    """Stan's last distinct lines, after its echo of the settings."""
    text = log.read_text("utf-8", errors="replace")
    lines = re.split(r"^num_threads = .*", text, maxsplit=1, flags=re.MULTILINE)[-1].splitlines()
    distinct = dict.fromkeys(line.strip() for line in lines if not _ROUTINE.search(line))
    return "\n".join([line for line in distinct if line][-8:])


def iterations(log: Path) -> int:
    """How far a running chain has come."""
    return max(map(int, re.findall(rb"Iteration: *(\d+)", log.read_bytes())), default=0)


def read_table(path: Path, width: int | None = None) -> tuple[list[str], Floats]:
    """The header and the first `width` columns of a Stan CSV file, which may be absent or empty."""
    lines = []
    if path.exists():
        with path.open(encoding="utf-8", errors="replace") as file:
            lines = [line for line in file if line.strip() and not line.startswith("#")]
    names = lines[0].strip().split(",")[:width] if lines else []
    if len(lines) < 2:
        return names, np.empty((0, len(names)))
    return names, np.loadtxt(lines[1:], delimiter=",", ndmin=2, usecols=range(len(names)))


def write_variables(path: Path, variables: Variables) -> None:
    """Write Stan's CSV layout, in which the first index runs fastest."""
    names = [
        ".".join([name, *(str(at + 1) for at in reversed(index))])
        for name, values in variables.items()
        for index in np.ndindex(values.shape[:0:-1])
    ]
    rows = np.hstack([values.reshape(len(values), -1, order="F") for values in variables.values()])
    if not np.isfinite(rows).all():
        raise EngineError("Some points give parameter values that are not finite.")
    np.savetxt(path, rows, "%.17g", ",", header=",".join(names), comments="")


def as_variables(names: list[str], rows: Floats) -> Variables:
    """The inverse of `write_variables`. Tuples' arrays and complex numbers stay flat."""
    variables, start = {}, 0
    for name, group in groupby(names, key=lambda column: column.partition(".")[0]):
        columns = list(group)
        values = rows[:, start : start + len(columns)]
        sizes = columns[-1].split(".")[1:]
        if all(size.isdigit() for size in sizes):
            values = values.reshape(len(rows), *map(int, sizes), order="F")
        variables[name.removeprefix(COPY_PREFIX)] = np.ascontiguousarray(values)
        start += len(columns)
    return variables
