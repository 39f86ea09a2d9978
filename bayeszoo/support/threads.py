"""Work on several threads that an interruption can stop safely."""

import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

_PREFIX = "bayeszoo"


@cache
def cores() -> int:
    """The cores that this process may use, within any container's limit."""
    import loky

    return int(loky.cpu_count())


def on_threads(function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
    """`function` of each item, on a thread for each core. Each call should be brief.

    No call is still running when this returns or raises, so C code never writes to freed arrays.
    """
    if len(items) < 2 or threading.current_thread().name.startswith(_PREFIX) or cores() == 1:
        return list(map(function, items))
    with _interrupts_deferred() as reasons_to_stop:

        def run(item: Any) -> Any:
            return None if reasons_to_stop else function(item)

        futures = [_pool(os.getpid()).submit(run, item) for item in items]
        try:
            return [future.result() for future in futures]
        except BaseException as error:
            reasons_to_stop.append(error)
            wait(futures)
            raise


@contextmanager
def _interrupts_deferred() -> Iterator[list[BaseException]]:
    """Note Ctrl-C in the list yielded, and raise it after the block.

    Raised at once, it could land inside the pool's own locks and leave one held for good.
    """
    noted: list[BaseException] = []
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield noted
        return

    def note(number: int, frame: Any) -> None:
        try:
            handler(number, frame)
        except BaseException as interruption:
            noted.append(interruption)

    signal.signal(signal.SIGINT, note)
    try:
        yield noted
    finally:
        signal.signal(signal.SIGINT, handler)
        if noted:
            raise noted[0]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process. The engine keeps a workspace for each thread, so threads are reused."""
    return ThreadPoolExecutor(cores(), thread_name_prefix=f"{_PREFIX}-{process}")
