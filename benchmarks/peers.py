"""Time bayeszoo and its peers on the same data, and check that their posteriors agree."""

import json
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from arviz_stats.base import array_stats

import bayeszoo as bz
from benchmarks import plain_stan
from benchmarks.cases import CASES, Case, unseen
from benchmarks.common import Ask, Job, PeerError, parser_for, report, timed, worker
from benchmarks.ratios import SAMPLERS, print_results
from benchmarks.translation import translate

QUICK = 8.0  # seconds; past this, one core or no QR cannot beat two cores with QR
TABLE = [[762, 327, 468], [484, 239, 477]]
Record = dict[str, Any]
Ours = Callable[[int, bool], Record]  # from a seed, and whether to add LOO and the evidence


@contextmanager
def start(peer: str, options: Any) -> Iterator[Ask | None]:
    if peer == "bayeszoo":
        yield None
    elif peer == "cmdstanpy":
        plain_stan.require_cmdstan()
        yield plain_stan.run
    elif peer == "bambi":
        with worker(options.bambi_python, "bambi_worker.py") as ask:
            yield ask
    else:
        packages = [peer, "bridgesampling"] if peer == "rstanarm" else [peer]
        with worker(options.rscript, "worker.R", *packages) as ask:
            yield ask


def is_heavy(job: Job) -> bool:
    return job["rows"] > 2000 or bool(job["group_sd"])


def settings_for(peer: str, job: Job) -> list[Job]:
    """The settings worth trying, likeliest first. None, if the peer lacks the model."""
    cores = [{"cores": 2}, {"cores": 1}]
    if peer in ("rstanarm", "MCMCpack") and not is_heavy(job):
        cores.reverse()  # forking R can cost more than a small fit
    if peer == "MCMCpack":
        lacks = job["group_sd"] or job["offset"] or job["paired"] or job["family"] == "ordinal"
        return [] if lacks else cores
    if peer != "rstanarm":
        return cores[:1]
    if job["family"] == "multinomial":
        return []
    qr = job["width"] > 1 and job["intercept"]
    without = [{"cores": 2 if is_heavy(job) else 1, "qr": False}] * (qr and not job["collinear"])
    return [each | {"qr": qr} for each in cores] + without


def describe(draws: np.ndarray) -> Record:
    """The same figures for everyone, by ArviZ, from draws laid out chain after chain."""
    chains = draws.T.reshape(draws.shape[1], 4, -1)
    bulk = float(array_stats.ess(chains, method="bulk").min())
    tail = float(array_stats.ess(chains, method="tail", prob=(0.05, 0.95)).min())
    return {
        "least_ess": min(bulk, tail),
        "bulk_ess": bulk,
        "sd_ess": float(array_stats.ess(chains, method="sd").min()),
        "mean": draws.mean(axis=0).tolist(),
        "sd": draws.std(axis=0).tolist(),
        "mcse": array_stats.mcse(chains, method="mean").tolist(),
    }


def repeat(run: Callable[[int], Record], runs: list[Record], count: int, budget: float) -> list:
    while len(runs) < count and sum(one.get("total", one["seconds"]) for one in runs) < budget:
        runs.append(run(len(runs) + 1))
    return runs


def run_bayeszoo(case: Case, frame: Any, labels: list[str], seed: int, scored: bool) -> Record:
    fit, seconds = timed(case.fit, frame, seed)
    times = {"seconds": seconds, "route": fit.route}
    if scored:
        times["total"] = seconds + timed(fit.loo)[1] + timed(fit.evidence)[1]
    return times | describe(fit.draws[labels].to_numpy())


def time_bayeszoo(ours: Ours, repeats: int) -> Record:
    runs = repeat(lambda seed: ours(seed, True), [], repeats, budget=30)
    return {"runs": runs, "totals": [one["total"] for one in runs], "setting": runs[0]["route"]}


def time_peer(peer: str, ask: Ask, ours: Ours, translation: Any, options: Any) -> Record:
    job = translation.job | {"task": peer.lower()}
    # A slow fit is made once, and serves both tables.
    job["scored"] = peer == "rstanarm" and is_heavy(job)

    def run(setting: Job, seed: int) -> Record:
        times = ask(job | setting | {"seed": seed})
        # A shared machine's speed drifts, so each run is compared with one made straight after it.
        times["beside"] = ours(seed, False)
        draws = np.loadtxt(job["out"], delimiter=",")
        return times | describe(draws if peer == "rstanarm" else translation.raw(draws))

    trials = []
    for setting in settings_for(peer, job):
        taken = trials[0][1]["seconds"] if trials else 0
        if taken < QUICK or setting["cores"] > trials[0][0]["cores"]:
            trials.append((setting, run(setting | ({"scored": False} if trials else {}), 1)))
    if not trials:
        return {"missing": "no such model"}
    best, first = max(trials, key=lambda trial: trial[1]["least_ess"] / trial[1]["seconds"])
    runs = repeat(lambda seed: run(best, seed), [first], options.repeats, options.budget)
    scored = [one for one in [trials[0][1], *runs[1:]] if "total" in one]
    if peer == "rstanarm" and not scored:
        both = best | {"scored": True}
        scored = repeat(lambda seed: run(both, seed), [], options.repeats, options.budget)
    return {"runs": runs, "totals": [one["total"] for one in scored], "setting": best}


def time_case(case: Case, peer: str, ask: Ask | None, options: Any, warm_up: bool) -> Record:
    frame = case.frame()
    fit = case.fit(frame, draws=100)
    with tempfile.TemporaryDirectory() as folder:
        translation = translate(case, frame, fit, Path(folder))
        ours = partial(run_bayeszoo, case, frame, translation.labels)
        if ask is None:
            if warm_up:
                fit.loo(), fit.evidence()
            record = time_bayeszoo(ours, options.repeats)
        elif warm_up:
            job = translation.job | {"task": peer.lower(), "scored": True}
            return ask(job | settings_for(peer, job)[0])
        else:
            record = time_peer(peer, ask, ours, translation, options)
    job = translation.job
    exact = job["family"] in ("logistic", "probit", "poisson") and not job["group_sd"]
    exact &= "beta" not in case.options.get("priors", {})
    return record | {"labels": translation.labels, "same_prior": exact}


def time_table(ask: Ask | None, repeats: int) -> Record:
    def run(calls: int) -> Record:
        if ask:
            return ask({"task": "table", "table": TABLE, "calls": calls, "seed": 1})
        counts = np.array(TABLE)
        found, seconds = timed(
            lambda: [bz.independence(counts, "joint").log_bf10 for _ in range(calls)]
        )
        return {"seconds": seconds / calls, "log_bf": found[0]}

    run(10)
    return {"runs": [run(500) for _ in range(repeats)]}


def measure(peer: str, options: Any) -> Iterator[tuple[str, Record]]:
    """Each case's record for one peer."""
    cases = {name: case for name, case in options.cases.items() if case and peer != "BayesFactor"}
    with start(peer, options) as ask:
        if "table" in options.cases and peer in ("bayeszoo", "BayesFactor"):
            yield "table", time_table(ask, options.repeats)
        if cases:
            time_case(CASES["birthwt"], peer, ask, options, warm_up=True)
        for name, case in cases.items():
            try:
                record, seconds = timed(time_case, case, peer, ask, options, warm_up=False)
                report(peer, name, f"{seconds:.1f} s")
            except (PeerError, bz.BayesZooError) as error:
                record = {"missing": "failed"}
                report(peer, name, "failed:", error)
            yield name, record


def main() -> int:
    parser, peers, cases = parser_for(__doc__), [*SAMPLERS, "BayesFactor"], [*CASES, "table"]
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    parser.add_argument("--unseen", type=int, metavar="SEED", help="random cases in their place")
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--budget", type=float, default=6, help="seconds, then no more repeats")
    parser.add_argument("--out", type=Path, help="a JSON file in which results accumulate")
    parser.add_argument("--bambi-python", default=os.environ.get("BAMBI_PYTHON", sys.executable))
    options = parser.parse_args()
    named = {name: CASES.get(name) for name in options.cases}
    options.cases = named if options.unseen is None else unseen(options.unseen)
    warnings.simplefilter("ignore", bz.BayesZooWarning)
    results = json.loads(options.out.read_text()) if options.out and options.out.exists() else {}
    for peer in options.peers:
        try:
            for name, record in measure(peer, options):
                results.setdefault(name, {})[peer] = record
                if options.out:
                    options.out.write_text(json.dumps(results))
        except PeerError as error:
            print(f"{peer} is absent: {error}")
    return int(not print_results({name: results.get(name, {}) for name in options.cases}))


if __name__ == "__main__":
    sys.exit(main())
