"""The error and time of the default evidence, against R's bridgesampling.

Each seed samples afresh. Each side is judged against a long run under its own prior.
"""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

import bayeszoo as bz
from benchmarks.cases import CASES
from benchmarks.common import Ask, PeerError, parser_for, print_table, timed, worker
from benchmarks.translation import translate

METHODS = {"normal": "bridgesampling, default", "warp3": "bridgesampling, Warp-III"}


def summarise(runs: list[Any], truth: float) -> list[float]:
    """The root-mean-square error, bias and median seconds of (estimate, seconds) pairs."""
    errors, seconds = (np.array(runs) - [truth, 0]).T
    return [float(np.sqrt(np.mean(errors**2))), float(errors.mean()), float(np.median(seconds))]


def rows(name: str, ask: Ask | None, options: Any) -> Iterator[list[Any]]:
    case, seeds, long_run = CASES[name], range(2, options.seeds + 2), 1000 * options.longer
    frame = case.frame()
    reference = case.fit(frame, draws=long_run)
    truth = reference.evidence(target_error=reference.evidence().mcse / 2).log_z
    runs = [timed(case.fit(frame, seed).evidence) for seed in seeds]
    ours = summarise([(found.log_z, seconds) for found, seconds in runs], truth)
    yield [name, "bayeszoo", f"{truth:.4f}", *ours, "", ""]
    if ask is None:
        return
    with tempfile.TemporaryDirectory() as folder:
        job = translate(case, frame, reference, Path(folder)).job
        job |= {"task": "bridge", "qr": True, "cores": 2, "methods": list(METHODS)}
        truth = ask(job | {"draws": long_run, "methods": ["warp3"]})["warp3"][0]
        replies = [ask(job | {"seed": seed}) for seed in seeds]
    for method, title in METHODS.items():
        theirs = summarise([reply[method] for reply in replies], truth)
        yield [name, title, f"{truth:.4f}", *theirs, theirs[0] / ours[0], theirs[2] / ours[2]]


def main() -> None:
    parser = parser_for(__doc__)
    names = ["birthwt", "lung_cancer", "cbpp"]
    parser.add_argument("--cases", nargs="+", choices=names, default=names)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--longer", type=int, default=15, help="the long run's multiple of draws")
    options = parser.parse_args()
    warnings.simplefilter("ignore", bz.BayesZooWarning)
    with ExitStack() as stack:
        try:
            ask = stack.enter_context(
                worker(options.rscript, "worker.R", "rstanarm", "bridgesampling")
            )
        except PeerError as error:
            ask = None
            print(f"bridgesampling is absent: {error}")
        header = ["Case", "Estimator", "Long run", "RMSE", "Bias", "Seconds"]
        found = (row for name in options.cases for row in rows(name, ask, options))
        print_table([*header, "RMSE ratio", "Time ratio"], found)


if __name__ == "__main__":
    main()
