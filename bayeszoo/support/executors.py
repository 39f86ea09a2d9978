"""Many independent tasks: here, on local workers, or on any `concurrent.futures.Executor`."""

import math
import multiprocessing
import os
import tempfile
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import closing, contextmanager
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from bayeszoo.errors import BayesZooError, warn
from bayeszoo.support.progress import track
from bayeszoo.support.tasks import (
    Job,
    Outcome,
    end_with_parent,
    packed,
    run_batch,
    task_conditions,
    within_task,
)
from bayeszoo.support.threads import cores
from bayeszoo.support.validation import require_whole

T = TypeVar("T")
# Each finished item's position and outcome, in any order.
Finished: TypeAlias = Generator[tuple[int, Outcome[Any]], None, None]

START_UP_SECONDS = 1.5  # for a new worker to import NumPy, SciPy and pandas
CONNECTION_SECONDS = 10.0
_IDLE_SECONDS = 1.0
MOST_BATCHES = 256
MOST_CRASHES = 10
MOST_WORKERS = 512


def run_all(
    function: Callable[..., T],
    items: Iterable[Any],
    *,
    shared: Any = None,
    executor: Any = None,
    workers: int | None = None,
    label: str = "",
) -> list[Outcome[T]]:
    """`function(item)`, or `function(item, shared)`, for every item, in the order given.

    Work starts in this process and moves to local workers once that pays for starting them.
    `workers=1` keeps it here and a larger number moves it at once. `executor` is an `Executor`,
    a Dask client or the address of a Dask scheduler. `shared` is sent once and must not be changed
    by `function`, which should draw its random numbers from a seed in the item.
    """
    require_placement(workers, executor)
    job, queue = Job(function, shared), list(items)
    if not queue:
        return []

    def finished() -> Finished:
        if executor is not None:
            yield from _on_executor(executor, job, queue, workers)
        elif workers is None or workers == 1:
            yield from _here_first(job, queue, may_move=workers is None and not within_task())
        else:
            yield from _on_local_workers(packed(job), queue, workers)

    with closing(finished()) as running:
        by_position = dict(track(running, label, len(queue)))
    outcomes = [by_position[position] for position in range(len(queue))]
    for category, message in dict.fromkeys(each for one in outcomes for each in one.warned):
        warn(message, category)
    return outcomes


def require_placement(workers: int | None, executor: Any) -> None:
    """Refuse a `workers` or an `executor` that `run_all` could not use."""
    if workers is not None:
        require_whole("workers", workers, 1, MOST_WORKERS)
    is_dask = hasattr(executor, "get_executor") or (isinstance(executor, str) and executor.strip())
    if not (is_dask or isinstance(executor, Executor | None)):
        raise BayesZooError(
            "executor must be a concurrent.futures.Executor, a Dask client or the address of a "
            f"Dask scheduler, not {executor!r}."
        )
    if is_dask and workers is not None:
        raise BayesZooError("A Dask cluster has its own workers. Give one or the other.")


def _here_first(job: Job, items: Sequence[Any], may_move: bool) -> Finished:
    """Run items in this process for as long as workers would not finish the rest sooner."""
    workers = cores() if may_move else 1
    with task_conditions():
        began = time.perf_counter()
        for position, item in enumerate(items):
            yield position, job.run(item)
            spent, left = time.perf_counter() - began, len(items) - position - 1
            if position == 0:
                # The first item also pays for imports, so only a very slow one counts.
                began, each = time.perf_counter(), spent - 2 * START_UP_SECONDS
            else:
                each = spent / position if spent > START_UP_SECONDS / 20 else 0
            if left and each * (left - math.ceil(left / workers)) > START_UP_SECONDS:
                try:
                    parcel = packed(job)
                    break
                except BayesZooError:
                    workers = 1
        else:
            return
    yield from _on_local_workers(parcel, items, workers, first=position + 1)


def _on_local_workers(
    parcel: bytes, items: Sequence[Any], workers: int, first: int = 0
) -> Finished:
    """Run items on a pool. A crash breaks all of a pool, so what it took with it runs again."""
    positions: Sequence[int] = range(first, len(items))
    with tempfile.TemporaryDirectory(dir=_lifeline(os.getpid())[2].name) as folder:
        path = Path(folder, "job")
        path.write_bytes(parcel)
        lost = []
        for position, outcome in _on_pool(path, items, positions, min(workers, len(positions))):
            if isinstance(outcome.error, BrokenExecutor):
                lost.append((position, outcome))
            else:
                yield position, outcome
        crashes = 0
        for position, outcome in sorted(lost, key=lambda pair: pair[0]):
            if crashes < MOST_CRASHES:
                [(_, outcome)] = _on_pool(path, items, [position], 1)
                crashes += isinstance(outcome.error, BrokenExecutor)
            yield position, outcome


def _on_pool(job: Path, items: Sequence[Any], positions: Sequence[int], workers: int) -> Finished:
    import loky

    reader, _, folder = _lifeline(os.getpid())
    pool = loky.get_reusable_executor(
        workers, timeout=60, initializer=end_with_parent, initargs=(reader, folder.name)
    )
    try:
        yield from _in_batches(pool, job, items, positions, MOST_BATCHES, cancel=False)
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise


@cache
def _lifeline(process: int) -> tuple[Any, Any, tempfile.TemporaryDirectory[str]]:
    """The two ends of a pipe, which closes however this process ends, and a folder for its jobs."""
    return *multiprocessing.Pipe(duplex=False), tempfile.TemporaryDirectory(prefix="bayeszoo-")


def _on_executor(executor: Any, job: Job, items: Sequence[Any], workers: int | None) -> Finished:
    everything = range(len(items))
    if isinstance(executor, Executor):
        # An Executor has no way to keep data, so the job goes with each of a few batches.
        with task_conditions():  # its threads may be unable to change this process's settings
            yield from _in_batches(executor, job, items, everything, 4 * (workers or cores()))
        return
    with _dask_client(executor) as client:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # Unlike scattered data, a task's result comes back when its worker is lost.
            parcel = client.submit(bytes, packed(job), pure=False)
        remote = client.get_executor(pure=False)
        # The user's own client may be waiting in a queue for its first worker, or scale itself.
        manned = isinstance(executor, str)

        def check() -> None:
            nonlocal manned
            if manned and not getattr(client.cluster, "_adaptive", None):
                _await_worker(client)
            manned = manned or bool(client.nthreads())

        check()
        yield from _in_batches(remote, parcel, items, everything, MOST_BATCHES, when_idle=check)


@contextmanager
def _dask_client(cluster: Any) -> Iterator[Any]:
    """The client given, or one that lasts for the block if `cluster` is an address."""
    if hasattr(cluster, "get_executor"):
        yield cluster
        return
    try:
        from distributed import Client, Security
    except ImportError as error:
        raise BayesZooError(
            "Using a scheduler needs Dask, which is the extra bayeszoo[dask]. "
            'Install it with: pip install "dask[distributed]"'
        ) from error
    try:
        secure = cluster.startswith(("tls://", "wss://"))
        if secure and Security().get_connection_args("client")["ssl_context"] is None:
            raise BayesZooError(
                f"{cluster} needs certificates. Set distributed.comm.tls in Dask's configuration, "
                "or pass a Client that has them."
            )
        client = Client(cluster, timeout=CONNECTION_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BayesZooError(
            f"No Dask scheduler answered at {cluster} ({error}). Check that it is running, and "
            "write its address as tcp://HOST:PORT."
        ) from error
    with closing(client):
        yield client


def _await_worker(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=CONNECTION_SECONDS)
    except TimeoutError as error:
        address = client.scheduler.address
        raise BayesZooError(
            f"The Dask scheduler at {address} has no workers. Start one with: dask worker {address}"
        ) from error
    except OSError as error:
        raise BayesZooError(f"The Dask scheduler was lost ({error}). Restart it.") from error


def _in_batches(
    executor: Executor,
    job: Any,
    items: Sequence[Any],
    positions: Sequence[int],
    most: int,
    cancel: bool = True,
    when_idle: Callable[[], None] = lambda: None,
) -> Finished:
    """Run the items at `positions`, dealt into at most `most` batches."""
    batches: dict[Future[list[Outcome[Any]]], Sequence[int]] = {}
    try:
        for start in range(min(most, len(positions))):
            batch = positions[start::most]
            try:
                batches[executor.submit(run_batch, job, [items[at] for at in batch])] = batch
            except BrokenExecutor as error:
                yield from zip(batch, repeat(Outcome(error=error)))
        while batches:
            done, _ = wait(batches, _IDLE_SECONDS, FIRST_COMPLETED)
            if not done:
                when_idle()
            for future in done:
                try:
                    outcomes: Iterable[Outcome[Any]] = future.result()
                except Exception as error:  # a worker died, or a value could not travel
                    outcomes = repeat(Outcome(error=error))
                yield from zip(batches.pop(future), outcomes, strict=False)
    finally:
        # Loky's pools are stopped instead: they log an error for each cancelled future.
        for future in batches if cancel else ():
            future.cancel()
