"""Calling BridgeStan's C functions on many points, without Python's overhead on each."""

import ctypes
import math
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from bayeszoo.arrays import Array

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_TIMED_CALLS = 4
# Below these, threads spend longer on starting and on the interpreter lock than they save.
_SLOW_CALL_SECONDS = 5e-6
_SLOW_BATCH_SECONDS = 1e-3
# Ctrl-C is noticed between pieces.
_PIECE_SECONDS = 0.1

_POINTER, _FLAG = ctypes.c_void_p, ctypes.c_bool
_SIGNATURES = {
    "bs_log_density": (_POINTER, _FLAG, _FLAG, _POINTER, _POINTER, _POINTER),
    "bs_log_density_gradient": (_POINTER, _FLAG, _FLAG, _POINTER, _POINTER, _POINTER, _POINTER),
    "bs_param_constrain": (_POINTER, _FLAG, _FLAG, _POINTER, _POINTER, _POINTER, _POINTER),
    "bs_param_unconstrain": (_POINTER, _POINTER, _POINTER, _POINTER),
}


@cache
def c_function(library: str, name: str) -> Callable[..., int]:
    """A BridgeStan function that takes its arrays as bare addresses."""
    function = ctypes.CDLL(library)[name]
    function.argtypes, function.restype = _SIGNATURES[name], ctypes.c_int
    return function


def call_on_rows(function: Callable[..., int], *arguments: Any, parallel: bool = True) -> Array:
    """Call `function` once for each row of the arrays among `arguments`; say which calls failed."""
    count = len(next(argument for argument in arguments if isinstance(argument, np.ndarray)))

    columns = [_column(argument, count) for argument in arguments]

    def run(start: int, stop: int) -> list[int]:
        return list(map(function, *(column[start:stop] for column in columns)))

    if count <= _TIMED_CALLS or not parallel or CORES == 1:
        return np.array(run(0, count), dtype=bool)
    codes, each = [], math.inf
    for row in islice(zip(*columns, strict=True), _TIMED_CALLS):
        began = time.perf_counter()
        codes.append(function(*row))
        each = min(each, time.perf_counter() - began)
    if each < _SLOW_CALL_SECONDS or each * count < _SLOW_BATCH_SECONDS:
        return np.array(codes + run(_TIMED_CALLS, count), dtype=bool)
    size = max(1, min(-(-(count - _TIMED_CALLS) // CORES), int(_PIECE_SECONDS / each)))
    starts = range(_TIMED_CALLS, count, size)
    for piece in threads(os.getpid()).map(lambda at: run(at, min(at + size, count)), starts):
        codes += piece
    return np.array(codes, dtype=bool)


def _column(argument: Any, count: int) -> Sequence[Any]:
    if not isinstance(argument, np.ndarray):
        return [argument] * count
    address, stride = argument.ctypes.data, max(argument[:1].nbytes, 1)
    return range(address, address + count * stride, stride)


@cache
def threads(process: int) -> ThreadPoolExecutor:
    """One pool a process. The engine keeps a workspace for each thread, so threads are reused."""
    return ThreadPoolExecutor(CORES, thread_name_prefix=f"bayeszoo-{process}")
