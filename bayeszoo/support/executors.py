"""Many independent tasks: here, on local workers, or on any `concurrent.futures.Executor`."""

import math
import tempfile
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar, cast

from bayeszoo.errors import BayesZooError
from bayeszoo.support.progress import track
from bayeszoo.support.tasks import Job, Report, packed, run_batch, task_conditions, within_task

T = TypeVar("T")
# Each finished item's position and report, in any order.
Finished: TypeAlias = Generator[tuple[int, Report], None, None]

START_UP_SECONDS = 1.5  # for a new worker to import NumPy, SciPy and pandas
CONNECTION_SECONDS = 10.0
MOST_BATCHES = 256
MOST_CRASHES = 10
MOST_WORKERS = 512


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """What became of one item: its value, or else the error that it raised."""

    value: T | None = None
    error: Exception | None = None

    def result(self) -> T:
        """The value. Raises the error if there is one."""
        if self.error is not None:
            raise self.error
        return cast(T, self.value)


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
    if workers is not None and (isinstance(workers, bool) or not _is_count(workers)):
        raise BayesZooError(
            f"workers must be a whole number from 1 to {MOST_WORKERS}, not {workers!r}."
        )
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
    reports = [by_position[position] for position in range(len(queue))]
    for category, message in dict.fromkeys(each for one in reports for each in one.warned):
        warnings.warn(message, category, stacklevel=2)
    return [Outcome(report.value, report.error) for report in reports]


def _is_count(workers: object) -> bool:
    return hasattr(workers, "__index__") and 1 <= workers.__index__() <= MOST_WORKERS


def _here_first(job: Job, items: Sequence[Any], may_move: bool) -> Finished:
    """Run items in this process for as long as workers would not finish the rest sooner."""
    cores = _cores() if may_move else 1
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
            if left and each * (left - math.ceil(left / cores)) > START_UP_SECONDS:
                try:
                    parcel = packed(job)
                    break
                except BayesZooError:
                    cores = 1
        else:
            return
    yield from _on_local_workers(parcel, items, cores, first=position + 1)


def _cores() -> int:
    """The cores that this process may use, within any container's limit."""
    import loky

    return int(loky.cpu_count())


def _on_local_workers(
    parcel: bytes, items: Sequence[Any], workers: int, first: int = 0
) -> Finished:
    """Run items on a pool. A crash breaks all of a pool, so what it took with it runs again."""
    positions: Sequence[int] = range(first, len(items))
    with tempfile.TemporaryDirectory(prefix="bayeszoo-") as folder:
        path = Path(folder, "job")
        path.write_bytes(parcel)
        lost = []
        for position, report in _on_pool(path, items, positions, min(workers, len(positions))):
            if isinstance(report.error, BrokenExecutor):
                lost.append((position, report))
            else:
                yield position, report
        crashes = 0
        for position, report in sorted(lost, key=lambda pair: pair[0]):
            if crashes < MOST_CRASHES:
                [(_, report)] = _on_pool(path, items, [position], 1)
                crashes += isinstance(report.error, BrokenExecutor)
            yield position, report


def _on_pool(job: Path, items: Sequence[Any], positions: Sequence[int], workers: int) -> Finished:
    import loky

    pool = loky.get_reusable_executor(max_workers=workers, timeout=60)
    try:
        yield from _in_batches(pool, job, items, positions, MOST_BATCHES, cancel=False)
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise


def _on_executor(executor: Any, job: Job, items: Sequence[Any], workers: int | None) -> Finished:
    everything = range(len(items))
    if isinstance(executor, Executor):
        # An Executor has no way to keep data, so the job goes with each of a few batches.
        with task_conditions():  # its threads may be unable to change this process's settings
            yield from _in_batches(executor, job, items, everything, 4 * (workers or _cores()))
        return
    with _dask_client(executor) as client:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # Unlike scattered data, a task's result comes back when its worker is lost.
            parcel = client.submit(bytes, packed(job), pure=False)
        remote = client.get_executor(pure=False)
        yield from _in_batches(remote, parcel, items, everything, MOST_BATCHES)


@contextmanager
def _dask_client(cluster: Any) -> Iterator[Any]:
    """The client given, or one that lasts for the block if `cluster` is an address."""
    if hasattr(cluster, "get_executor"):
        yield cluster
        return
    if not isinstance(cluster, str) or not cluster.strip():
        raise BayesZooError(
            "executor must be a concurrent.futures.Executor, a Dask client or the address of a "
            f"Dask scheduler, not {cluster!r}."
        )
    try:
        from distributed import Client
    except ImportError as error:
        raise BayesZooError(
            "Using a scheduler needs Dask, which is the extra bayeszoo[dask]. "
            'Install it with: pip install "dask[distributed]"'
        ) from error
    try:
        client = Client(cluster, timeout=CONNECTION_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BayesZooError(
            f"No Dask scheduler answered at {cluster} ({error}). Check that it is running, and "
            "write its address as tcp://HOST:PORT."
        ) from error
    try:
        _await_worker(client, cluster)
        yield client
    finally:
        client.close()


def _await_worker(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=CONNECTION_SECONDS)
    except TimeoutError as error:
        raise BayesZooError(
            f"The Dask scheduler at {address} has no workers. Start one with: dask worker {address}"
        ) from error


def _in_batches(
    executor: Executor,
    job: Any,
    items: Sequence[Any],
    positions: Sequence[int],
    most: int,
    cancel: bool = True,
) -> Finished:
    """Run the items at `positions`, dealt into at most `most` batches."""
    batches: dict[Future[list[Report]], Sequence[int]] = {}
    try:
        for start in range(min(most, len(positions))):
            batch = positions[start::most]
            try:
                batches[executor.submit(run_batch, job, [items[at] for at in batch])] = batch
            except BrokenExecutor as error:
                yield from zip(batch, repeat(Report(error=error)))
        for future in as_completed(batches):
            try:
                reports: Iterable[Report] = future.result()
            except Exception as error:  # a worker died, or a value could not travel
                reports = repeat(Report(error=error))
            yield from zip(batches.pop(future), reports, strict=False)
    finally:
        # Loky's pools are stopped instead: they log an error for each cancelled future.
        for future in batches if cancel else ():
            future.cancel()
