import os
import signal
import socket
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import pytest
from cluster import dask_cluster
from threadpoolctl import threadpool_info, threadpool_limits

from bayeszoo.errors import BayesZooError, BayesZooWarning, DataError
from bayeszoo.support import executors
from bayeszoo.support.executors import run_all

# Workers cannot import this file.
cloudpickle.register_pickle_by_value(sys.modules[__name__])

MATRIX = np.random.default_rng(0).normal(size=(200, 200))


def projection(seed, matrix):
    warnings.warn(f"parity {seed % 2}", BayesZooWarning, stacklevel=1)
    if seed == 3:
        raise DataError("three is bad")
    return float((matrix @ np.random.default_rng(seed).normal(size=matrix.shape)).sum())


def values(outcomes):
    return [outcome.result() for outcome in outcomes]


@pytest.fixture(scope="module")
def cluster():
    with dask_cluster() as running:
        yield running


@pytest.fixture(params=["auto", "inline", "pool", "threads", "client", "address"])
def route(request):
    if request.param == "threads":
        with ThreadPoolExecutor(3) as threads:
            yield {"executor": threads}
    elif request.param in ("client", "address"):
        yield {"executor": getattr(request.getfixturevalue("cluster"), request.param)}
    else:
        yield {"workers": {"auto": None, "inline": 1, "pool": 2}[request.param]}


def test_every_route_gives_the_same_values_errors_and_warnings(route):
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        expected = [None if seed == 3 else projection(seed, MATRIX) for seed in range(20)]
    with pytest.warns(BayesZooWarning) as caught:
        outcomes = run_all(projection, range(20), shared=MATRIX, **route)
    assert [outcome.value for outcome in outcomes] == expected
    assert [at for at, outcome in enumerate(outcomes) if outcome.error] == [3]
    with pytest.raises(DataError, match="three is bad"):
        outcomes[3].result()
    ours = [str(each.message) for each in caught if each.category is BayesZooWarning]
    assert ours == ["parity 0", "parity 1"]


def test_tasks_have_one_blas_thread_and_the_caller_keeps_its_own(route):
    def threads(_):
        return {library["num_threads"] for library in threadpool_info()}

    run_all(threads, [0])
    with threadpool_limits(2):
        assert values(run_all(threads, range(3), **route)) == [{1}] * 3
        assert threads(None) == {2}


def test_more_items_than_batches_keep_their_order():
    assert values(run_all(abs, range(0, -1000, -1), workers=2)) == list(range(1000))
    assert run_all(abs, [], workers=2) == []


def test_shared_data_is_unpacked_once_a_worker(tmp_path):
    def arrive(log):
        with log.open("a") as file:
            file.write("x")
        return 5

    class Data:
        def __reduce__(self):
            return arrive, (tmp_path / "log",)

    outcomes = run_all(lambda item, data: item + data, range(30), shared=Data(), workers=2)
    assert values(outcomes) == list(range(5, 35))
    assert (tmp_path / "log").read_text() in ("x", "xx")


def test_work_moves_to_workers_only_when_that_pays(monkeypatch):
    def process(_):
        time.sleep(0.002)
        return os.getpid()

    here = os.getpid()
    monkeypatch.setattr(executors, "cores", lambda: 2)
    monkeypatch.setattr(executors, "START_UP_SECONDS", 1e6)
    assert set(values(run_all(process, range(8)))) == {here}
    monkeypatch.setattr(executors, "START_UP_SECONDS", 1e-6)
    assert [pid == here for pid in values(run_all(process, range(8)))] == [True] + [False] * 7
    nested = run_all(lambda _: set(values(run_all(process, range(8)))), [0])
    assert values(nested) == [{here}]
    unsendable = run_all(lambda item, _: process(item), range(8), shared=threading.Lock())
    assert set(values(unsendable)) == {here}


def test_an_error_that_cannot_be_pickled_spoils_only_its_own_item():
    class AwkwardError(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")

    def task(item):
        if item == 1:
            raise AwkwardError("this", "that")
        return item

    outcomes = run_all(task, range(4), workers=2)
    assert [outcome.value for outcome in outcomes] == [0, None, 2, 3]
    assert "AwkwardError: this and that" in str(outcomes[1].error)


def test_a_crashed_local_worker_spoils_only_its_own_item():
    outcomes = run_all(lambda item: os._exit(1) if item == 2 else item, range(8), workers=2)
    assert [outcome.value for outcome in outcomes] == [0, 1, None, 3, 4, 5, 6, 7]
    assert "terminated" in str(outcomes[2].error)


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_workers_end_with_a_script_that_has_no_main_guard(tmp_path, name):
    script, scratch = tmp_path / "script.py", tmp_path / "scratch"
    scratch.mkdir()
    script.write_text(
        "import os, signal, time\n"
        "from bayeszoo.support.executors import run_all\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "def wait(item):\n"
        "    os.write(1, b'started\\n')\n"
        "    time.sleep(200)\n"
        "run_all(wait, range(50), workers=2)\n"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    variables = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen([sys.executable, script], env=variables, **pipes) as process:
        assert [process.stdout.readline() for _ in range(2)] == ["started\n"] * 2
        process.send_signal(getattr(signal, name))
        # The workers share these pipes, which close only when the last of them has gone.
        later, errors = process.communicate(timeout=120)
    assert later == ""
    assert errors.count("Traceback") == errors.count("KeyboardInterrupt") == (name == "SIGINT")
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "workers must"),
        ({"workers": 1.5}, "workers must"),
        ({"workers": 10**6}, "workers must"),
        ({"executor": 4}, "executor must"),
        ({"executor": ""}, "executor must"),
        ({"workers": 2, "shared": threading.Lock()}, "workers=1"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(BayesZooError, match=message):
        run_all(abs, [1], **options)


def test_an_unreachable_scheduler_and_missing_dask_are_explained(monkeypatch):
    monkeypatch.setattr(executors, "CONNECTION_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(BayesZooError, match="No Dask scheduler answered"):
            run_all(abs, [1], executor=address)
        with pytest.raises(BayesZooError, match="needs certificates"):
            run_all(abs, [1], executor=address.replace("tcp", "tls"))
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(BayesZooError, match="pip install"):
            run_all(abs, [1], executor=address)


def test_losing_the_last_dask_worker_and_having_none_are_explained(monkeypatch):
    monkeypatch.setattr(executors, "CONNECTION_SECONDS", 3)
    with dask_cluster(workers=1) as doomed:
        with pytest.raises(BayesZooError, match="has no workers"):
            run_all(os._exit, [1], executor=doomed.client)
        with pytest.raises(BayesZooError, match="has no workers"):
            run_all(abs, [1], executor=doomed.address)


def test_a_dask_worker_killed_in_mid_run_loses_nothing():
    with dask_cluster() as doomed:
        victim, survivor = doomed.workers

        def task(item, shared):
            time.sleep(0.02)
            if os.getpid() == shared["victim"]:
                os.kill(os.getpid(), signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
            return item**2

        outcomes = run_all(task, range(60), shared={"victim": victim.pid}, executor=doomed.address)
        assert victim.wait(timeout=60) != 0
        assert survivor.poll() is None
    assert values(outcomes) == [item**2 for item in range(60)]
