"""Start-up, large data, searches and other operations against their targets, in fresh processes."""

import json
import math
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import psutil

import bayeszoo as bz
from benchmarks.cases import BIRTHWT
from benchmarks.common import OTHERS, REPLY, figure, parser_for, print_table, report
from benchmarks.workloads import SEARCHES

BAYESZOO = (sys.executable, "-m", "bayeszoo")
# Each job's description, then its most seconds and gigabytes.
TARGETS = {
    "import": ("`import bayeszoo`", 0.3, None),
    "help": ("`bayeszoo --help`", 0.3, None),
    "table": ("A table test from a CSV", 1, None),
    "birthwt": ("birthwt from the command line: fit, LOO, evidence", None, None),
    "categorical": ("1,000,000 categorical rows: fit, LOO, evidence", 5, None),
    "rows_100k": ("100,000 rows, 10 predictors: fit, evidence", 15, None),
    "rows_100k_loo": ("The same with LOO", 60, 1.5),
    "rows_1m": ("1,000,000 rows, 10 predictors: fit, evidence", None, 3),
    "bradley_terry": ("Bradley-Terry, 500 players, 100,000 matches", 60, None),
    "groups": ("2,000 group intercepts, 50,000 rows", 60, None),
    "search_logistic": ("Search: the logistic models of birthwt", 5, None),
    "search_linear": ("Search: linear models of 15 predictors", 10, None),
    "reproduce": ("`bayeszoo reproduce`", None, None),
}


@dataclass(frozen=True)
class Run:
    wall: float = math.nan
    gigabytes: float = math.nan
    reply: dict[str, Any] = field(default_factory=dict)
    ok: bool = False

    @property
    def seconds(self) -> float:
        """The job's own time if it reports one, which leaves out simulating its data."""
        return self.reply.get("seconds", self.wall) if self.ok else math.nan


def watch(process: psutil.Popen, done: threading.Event, peaks: list[int], limit: float) -> None:
    """Sample the memory of a process and its children, and end them at the time limit."""
    deadline = time.monotonic() + limit
    while not done.wait(0.02 if len(peaks) < 50 else 0.1):
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peaks.append(sum(member.memory_info().rss for member in family))
            for member in family if time.monotonic() > deadline else ():
                member.kill()


def launch(command: tuple[Any, ...], limit: float) -> Run:
    began, done, peaks = time.perf_counter(), threading.Event(), [0]
    try:
        process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    except FileNotFoundError:
        return Run()
    threading.Thread(target=watch, args=(process, done, peaks, limit), daemon=True).start()
    output, errors = process.communicate()
    wall = time.perf_counter() - began
    done.set()
    if process.returncode:
        report(*command, f"ended with status {process.returncode}:", errors[-300:])
    reply = json.loads(output.partition(REPLY)[2] or "{}")
    return Run(wall, max(peaks) / 1e9, reply, not process.returncode)


@cache
def measure(command: tuple[Any, ...], limit: float) -> Run:
    """The median of up to five runs, repeating for five seconds."""
    runs = [launch(command, limit)]
    while runs[-1].ok and len(runs) < 5 and sum(run.wall for run in runs) < 5:
        runs.append(launch(command, limit))
    return sorted(runs, key=lambda run: run.wall)[(len(runs) - 1) // 2] if runs[-1].ok else runs[-1]


def run_ours(name: str, options: Any) -> Run:
    births = options.folder / "birthwt.csv"
    table = ("--rows", "smoke", "--columns", "low", "--sampling", "joint")
    commands = {
        "import": (sys.executable, "-c", "import bayeszoo"),
        "help": (*BAYESZOO, "--help"),
        "table": (*BAYESZOO, "independence", births, *table),
        "birthwt": (*BAYESZOO, "fit", "logistic", births, BIRTHWT, "--loo", "--evidence"),
        "reproduce": (*BAYESZOO, "reproduce"),
    }
    workload = (sys.executable, "-m", "benchmarks.workloads", name)
    return measure(commands.get(name, workload), options.limit)


def beside(peer: str, theirs: Run, ours: Run) -> str:
    if not theirs.ok:
        return f"{peer} absent"
    return f"{peer} {figure(theirs.seconds)} s ({figure(theirs.seconds / ours.seconds)}x)"


def search_peers(name: str, ours: Run, options: Any) -> Iterator[str]:
    case, path = SEARCHES[name], options.folder / f"{name}.csv"
    case.frame().to_csv(path, index=False)
    family = "gaussian" if case.model == "linear" else "binomial"
    for peer in ("rstanarm loop, scaled", "BAS"):
        command = (options.rscript, OTHERS / "search.R", peer, family, path, case.formula)
        yield beside(peer, measure(command, options.limit), ours)


def row(name: str, options: Any) -> list[Any]:
    (title, seconds, gigabytes), ours = TARGETS[name], run_ours(name, options)
    faults = ours.reply.get("faults", []) if ours.ok else ["failed, or ran out of time"]
    notes, targets = [ours.reply.get("note"), *faults], [f"{seconds} s"] * bool(seconds)
    if name == "birthwt":
        command = (options.rscript, OTHERS / "birthwt.R", options.folder / "birthwt.csv", BIRTHWT)
        theirs = measure(command, options.limit)
        seconds, targets = theirs.seconds / 2, ["2x Rscript"]
        notes.append(beside("Rscript", theirs, ours))
    elif name == "rows_1m":
        smaller = run_ours("rows_100k", options).seconds
        seconds, targets = 12 * smaller, ["12x the time of 100,000"]
        notes.append(f"{figure(ours.seconds / smaller)}x")
    elif name in SEARCHES:
        notes += search_peers(name, ours, options)
    targets += [f"{gigabytes} GB"] * bool(gigabytes)
    met = ours.seconds <= (seconds or math.inf) and ours.gigabytes <= (gigabytes or math.inf)
    unknown = not targets or math.isnan(seconds or 0)
    verdict = "NO" if faults else "" if unknown else "yes" if met else "NO"
    figures = ours.seconds, ours.wall, ours.gigabytes
    return [title, *figures, ", ".join(targets), verdict, "; ".join(filter(None, notes))]


def print_operations(options: Any) -> None:
    run = run_ours("operations", options)
    rows = [["failed, or ran out of time", "", "", "", "NO"]] * (not run.ok)
    for step, usual in run.reply.get("usual", {}).items():
        large = run.reply["tenfold"][step]
        rows.append([step, usual, large, large / usual, "yes" if large <= 12 * usual else "NO"])
    print_table(["Operation", "2,000 rows (s)", "20,000 rows (s)", "Growth", "At most 12x"], rows)
    print(f"Peak memory of the operations: {figure(run.gigabytes)} GB.")


def main() -> None:
    parser, names = parser_for(__doc__), [*TARGETS, "operations"]
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--limit", type=float, default=400, help="seconds for any one process")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options.folder = Path(folder)
        bz.load_data("birthwt").to_csv(options.folder / "birthwt.csv", index=False)
        header = ["Job", "Seconds", "Whole process (s)", "Peak GB", "Target", "Met", "Notes"]
        if jobs := [name for name in options.only if name in TARGETS]:
            print_table(header, (row(name, options) for name in jobs))
        if "operations" in options.only:
            print_operations(options)


if __name__ == "__main__":
    main()
