"""A real Dask cluster on loopback: a scheduler and its workers, each a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
PATIENCE = 120


@dataclass(frozen=True)
class Cluster:
    address: str
    client: object
    workers: list[subprocess.Popen]  # `workers[0].kill()` loses one for good


@contextmanager
def _running(program, folder, *arguments):
    command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *LOOPBACK, *arguments]
    settings = {"DASK_TEMPORARY_DIRECTORY": folder, "DASK_LOGGING__DISTRIBUTED": "error"}
    with subprocess.Popen(command, env=os.environ | settings) as process:
        try:
            yield process
        finally:
            process.kill()


def _address(file, scheduler):
    deadline = time.monotonic() + PATIENCE
    while scheduler.poll() is None and time.monotonic() < deadline:
        try:
            return json.loads(file.read_text())["address"]
        except (OSError, ValueError):
            time.sleep(0.05)
    raise RuntimeError("The Dask scheduler did not start.")


@contextmanager
def dask_cluster(workers=2):
    """Start a cluster, wait for its workers, and end every process afterwards."""
    from distributed import Client

    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        file = Path(folder, "scheduler.json")
        contact = ["--scheduler-file", str(file)]
        scheduler = stack.enter_context(_running("scheduler", folder, *contact, "--port", "0"))
        processes = [
            stack.enter_context(
                _running("worker", folder, *contact, "--no-nanny", "--nthreads", "1")
            )
            for _ in range(workers)
        ]
        address = _address(file, scheduler)
        client = Client(address, timeout=PATIENCE, set_as_default=False)
        stack.callback(client.close)
        if workers:
            client.wait_for_workers(workers, timeout=PATIENCE)
        yield Cluster(address, client, processes)
