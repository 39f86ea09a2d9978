"""The jobs that `scale` times. `python -m benchmarks.workloads NAME` runs one and prints JSON."""

import json
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import bayeszoo as bz
from benchmarks.cases import CASES, Case, league, simulated
from benchmarks.common import REPLY, timed

SEARCHES = {"search_logistic": CASES["birthwt"], "search_linear": simulated("linear", 500, 15)}


def fitting(case: Case, *steps: str) -> dict[str, Any]:
    """A fit, then the named methods. Making the data is not timed."""
    fit, seconds = timed(case.fit, case.frame())
    parts, faults = {"fit": seconds}, list(fit.diagnostics.problems)
    for step in steps:
        found, parts[step] = timed(getattr(fit, step))
        faults += [f"{step} is unreliable"] * (not found.reliable)
    note = ", ".join([fit.route, *(f"{step} {part:.1f} s" for step, part in parts.items())])
    return {"seconds": sum(parts.values()), "note": note, "faults": faults}


def searching(case: Case) -> dict[str, Any]:
    found, seconds = timed(bz.search, case.model, case.frame(), case.formula, seed=1)
    faults = [f"{len(found.failures)} models failed"] * bool(len(found.failures))
    return {"seconds": seconds, "note": f"{len(found.models):,} models", "faults": faults}


def operations(rows: int) -> dict[str, float]:
    case = simulated("logistic", rows, 5)
    frame = case.frame()
    fit = case.fit(frame)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        frame.to_csv(folder / "data.csv", index=False)
        steps = {
            "read a CSV": partial(bz.load_data, folder / "data.csv"),
            "summary": fit.summary,
            "predict": partial(fit.predict, frame),
            "plot": partial(fit.plot, path=folder / "plot.png"),
            "save": partial(fit.save, folder / "fit.nc"),
            "load": partial(bz.load_fit, folder / "fit.nc"),
            "sensitivity": fit.sensitivity,
        }
        return {step: timed(function)[1] for step, function in steps.items()}


def growth() -> dict[str, Any]:
    operations(100)  # pays for the imports
    return {"usual": operations(2_000), "tenfold": operations(20_000)}


WORKLOADS: dict[str, Callable[[], dict[str, Any]]] = {
    "categorical": partial(fitting, simulated("logistic", 10**6, 4, levels=4), "loo", "evidence"),
    "rows_100k": partial(fitting, simulated("logistic", 10**5, 10), "evidence"),
    "rows_100k_loo": partial(fitting, simulated("logistic", 10**5, 10), "evidence", "loo"),
    "rows_1m": partial(fitting, simulated("logistic", 10**6, 10), "evidence"),
    "bradley_terry": partial(
        fitting, Case("bradley_terry", partial(league, 500, 10**5), "winner ~ home + away")
    ),
    "groups": partial(fitting, simulated("logistic", 50_000, 2, groups=2_000)),
    **{name: partial(searching, case) for name, case in SEARCHES.items()},
    "operations": growth,
}

if __name__ == "__main__":
    print(REPLY, json.dumps(WORKLOADS[sys.argv[1]]()))
