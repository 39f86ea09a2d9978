"""One task run under the same conditions in any process or thread. See `executors`."""

import importlib
import os
import pickle
import shutil
import signal
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

from bayeszoo.errors import BayesZooError

T = TypeVar("T")

_this_thread = threading.local()


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """A task's value or error, and the category and text of each warning that it raised."""

    value: T | None = None
    error: Exception | None = None
    warned: tuple[tuple[type[Warning], str], ...] = ()

    def result(self) -> T:
        """The value. Raises the error if there is one."""
        if self.error is not None:
            raise self.error
        return cast(T, self.value)


@dataclass(frozen=True)
class Job:
    """What all the tasks of one run have in common."""

    function: Callable[..., Any]
    shared: Any

    def run(self, item: Any) -> Outcome[Any]:
        """Run one item. Call this within `task_conditions`."""
        outer = getattr(_this_thread, "warned", None)
        warned = _this_thread.warned = {}
        try:
            arguments = (item,) if self.shared is None else (item, self.shared)
            return Outcome(self.function(*arguments), None, tuple(warned))
        except Exception as error:
            return Outcome(None, error, tuple(warned))
        finally:
            _this_thread.warned = outer


def within_task() -> bool:
    """Whether the caller is itself a task, and so should start no workers of its own."""
    return getattr(_this_thread, "warned", None) is not None


class _Conditions:
    """One BLAS thread, so that sums round alike everywhere, and warnings kept by task.

    Both settings are process-wide: the first thread in makes them and the last out undoes them.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._undo = ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        from threadpoolctl import threadpool_limits

        with self._lock:
            if not self._users:
                self._make()
            self._users += 1
        try:
            with threadpool_limits(1):  # MKL and OpenMP keep a limit for each thread
                yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._undo.close()

    def _make(self) -> None:
        from threadpoolctl import threadpool_limits

        # SciPy has a BLAS of its own, and only one that is loaded can be limited.
        importlib.import_module("scipy.linalg")
        self._undo.enter_context(threadpool_limits(1))
        self._undo.enter_context(warnings.catch_warnings(action="always"))
        show = warnings.showwarning

        def keep(message: Warning | str, category: type[Warning], *place: Any) -> None:
            if within_task():
                _this_thread.warned[category, str(message)] = None
            else:
                show(message, category, *place)

        warnings.showwarning = keep  # type: ignore[assignment]


task_conditions = _Conditions()


def packed(job: Job) -> bytes:
    """A job as bytes for another process. Lambdas and a script's own functions can travel."""
    from loky.backend.reduction import dumps

    try:
        return bytes(dumps(job))
    except (pickle.PicklingError, TypeError, ValueError) as error:
        raise BayesZooError(
            f"The work cannot be sent to other processes ({error}). Use workers=1."
        ) from error


def end_with_parent(lifeline: Any, folder: str) -> None:
    """Make a local worker exit, and remove the `folder` of jobs, once its parent's pipe closes."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    # A terminal sends Ctrl-C to the workers too, but it is for the parent to stop them.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def run_batch(job: Job | bytes | Path, items: Sequence[Any]) -> list[Outcome[Any]]:
    """A worker's entry point. The job is given as it is, packed, or packed in a file."""
    unpacked = job if isinstance(job, Job) else _unpacked(job)
    with task_conditions():
        return [_able_to_travel(unpacked.run(item)) for item in items]


@lru_cache(maxsize=1)
def _unpacked(parcel: bytes | Path) -> Job:
    job: Job = pickle.loads(parcel.read_bytes() if isinstance(parcel, Path) else parcel)
    return job


def _able_to_travel(outcome: Outcome[Any]) -> Outcome[Any]:
    """Replace an error that cannot be unpickled, which would break a whole pool."""
    try:
        pickle.loads(pickle.dumps(outcome.error))
    except Exception:
        error = outcome.error
        return replace(outcome, error=RuntimeError(f"{type(error).__name__}: {error}"))
    return outcome
