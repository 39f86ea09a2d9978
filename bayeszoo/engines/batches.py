"""Calling BridgeStan's C functions on many points, without Python's overhead on each."""

import ctypes
import math
import time
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain, repeat
from typing import Any

import numpy as np

from bayeszoo.support.arrays import Array
from bayeszoo.support.threads import cores, on_threads

_TIMED_CALLS = 4
# Below these, threads spend longer on starting and on the interpreter lock than they save.
_SLOW_CALL_SECONDS = 2e-6
_SLOW_BATCH_SECONDS = 1e-3
# Ctrl-C is noticed between pieces.
_PIECE_SECONDS = 0.1

_byte_at = ctypes.c_char.from_address


@cache
def c_function(library: str, name: str) -> Callable[..., int]:
    """A function for `call_on_rows`. Declaring its argument types would double a call's cost."""
    return ctypes.CDLL(library)[name]


def call_on_rows(function: Callable[..., int], *arguments: Any, parallel: bool = True) -> Array:
    """Call `function` once for each row of the arrays among `arguments`; say which calls failed.

    The other arguments are flags, addresses, or None for a null pointer.
    """
    count = len(next(argument for argument in arguments if isinstance(argument, np.ndarray)))
    columns = [_column(argument) for argument in arguments]

    def run(start: int, stop: int) -> list[int]:
        return list(map(function, *(column(start, stop) for column in columns)))

    if count <= _TIMED_CALLS:
        return np.array(run(0, count), dtype=bool)
    codes, each = [], math.inf
    for row in zip(*(column(0, _TIMED_CALLS) for column in columns), strict=True):
        began = time.perf_counter()
        codes.append(function(*row))
        each = min(each, time.perf_counter() - began)
    if each * count < _SLOW_BATCH_SECONDS:
        return np.array(codes + run(_TIMED_CALLS, count), dtype=bool)
    shares = cores() if parallel and each > _SLOW_CALL_SECONDS else 1
    size = max(1, min(-(-(count - _TIMED_CALLS) // shares), int(_PIECE_SECONDS / each)))
    pieces = (on_threads if shares > 1 else map)(
        lambda start: run(start, min(start + size, count)), range(_TIMED_CALLS, count, size)
    )
    return np.fromiter(chain(codes, *pieces), dtype=bool, count=count)


def _column(argument: Any) -> Callable[[int, int], Iterable[Any]]:
    """What C is given for a range of rows. A bare address would be cut to the width of an int."""
    if isinstance(argument, np.ndarray):
        first, stride = _byte_at(argument.ctypes.data), max(argument[:1].nbytes, 1)
        return lambda start, stop: map(
            ctypes.byref, repeat(first), range(start * stride, stop * stride, stride)
        )
    if not isinstance(argument, bool | None):
        argument = ctypes.byref(_byte_at(argument))
    return lambda start, stop: repeat(argument, stop - start)
