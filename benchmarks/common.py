"""What the benchmark programs share: finding and talking to peers, and printing tables."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

OTHERS = Path(__file__).parent / "others"
REPLY = "@@"  # starts a worker's answer, among whatever its libraries print

Job = dict[str, Any]
Ask = Callable[[Job], dict[str, Any]]


class PeerError(Exception):
    """A peer is absent, or could not do a job."""


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rscript", default=os.environ.get("RSCRIPT", "Rscript"))
    return parser


@contextmanager
def worker(interpreter: str, script: str, *arguments: str) -> Iterator[Ask]:
    """A warm process that answers each line of JSON with another."""
    if not shutil.which(interpreter):
        raise PeerError(f"no interpreter {interpreter!r}")
    command = [interpreter, str(OTHERS / script), *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stderr=log, text=True, **pipes) as process,
    ):

        def answer() -> dict[str, Any]:
            for line in process.stdout:
                if REPLY in line:
                    reply = json.loads(line.partition(REPLY)[2])
                    if "error" in reply:
                        raise PeerError(reply["error"])
                    return reply
            log.seek(0)
            raise PeerError(" ".join(log.read().split())[-150:])

        def ask(job: Job) -> dict[str, Any]:
            if process.poll() is None:
                print(json.dumps(job), file=process.stdin, flush=True)
            return answer()

        answer()
        yield ask


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    began = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - began


def figure(value: float) -> str:
    """Three significant figures."""
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Markdown. Each row appears as soon as it is ready."""
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        cells = (figure(cell) if isinstance(cell, float) else str(cell) for cell in row)
        print("|", " | ".join(cell.replace("|", r"\|") for cell in cells), "|", flush=True)
    print()


def report(*words: Any) -> None:
    print(*words, file=sys.stderr, flush=True)
