"""The agreement check and the tables, from the records that `peers` stores."""

from collections.abc import Iterator
from statistics import geometric_mean, median
from typing import Any

import numpy as np

from benchmarks.common import figure, print_table

SAMPLERS = ["bayeszoo", "rstanarm", "MCMCpack", "cmdstanpy", "bambi"]
MEASURES = {"least_ess": "Fastest peer", "bulk_ess": "By bulk ESS", "sd_ess": "By ESS of the sd"}
LEAST_ESS = 100
STANDARD_ERRORS = 4.5
# Further room between two means, in posterior sds.
SAME_PRIOR, NEAR_PRIOR = 0.03, 0.3
Results = dict[str, dict[str, Any]]


def disagreements(ours: dict[str, Any], theirs: dict[str, Any]) -> Iterator[str]:
    same = ours["same_prior"] and theirs["setting"].get("qr", True)
    a, b = ours["runs"][0], theirs["runs"][0]
    gaps = np.abs(np.subtract(b["mean"], a["mean"]) / a["sd"])
    noise = STANDARD_ERRORS * np.hypot(a["mcse"], b["mcse"]) / a["sd"]
    limits = noise + (SAME_PRIOR if same else NEAR_PRIOR)
    for label, gap, limit in zip(ours["labels"], gaps, limits, strict=True):
        if not gap <= limit:
            yield f"{label} by {gap:.2f} sd (limit {limit:.2f})"


def check(results: Results, table: dict[str, Any]) -> bool:
    pairs = {
        f"{name}, {peer}": list(disagreements(case["bayeszoo"], case[peer]))
        for name, case in results.items()
        for peer in SAMPLERS[1:]
        if has_mixed(case.get(peer, {}))
    }
    if len(table) == 2:
        gap = np.ptp([record["runs"][0]["log_bf"] for record in table.values()])
        pairs["table, BayesFactor"] = [f"log Bayes factor by {gap:.2g}"] * int(gap > 1e-6)
    differing = {pair: found for pair, found in pairs.items() if found}
    print(f"{len(pairs) - len(differing)} of {len(pairs)} peer results agree with bayeszoo's.")
    for pair, found in differing.items():
        print(f"- DIFFERS: {pair}: {'; '.join(found)}")
    return not differing


def has_mixed(record: dict[str, Any]) -> bool:
    """A ratio to chains that hardly moved would be huge, and would mean nothing."""
    return "runs" in record and median(run["least_ess"] for run in record["runs"]) >= LEAST_ESS


def rate(run: dict[str, Any], measure: str = "least_ess") -> float:
    return run[measure] / run["seconds"]


def leads(case: dict[str, Any], measure: str) -> dict[str, float]:
    """bayeszoo's effective draws per second over each peer's, as a median over pairs of runs."""
    return {
        peer: median(rate(run["beside"], measure) / rate(run, measure) for run in record["runs"])
        for peer, record in case.items()
        if peer != "bayeszoo" and has_mixed(record)
    }


def speed_rows(results: Results) -> Iterator[list[Any]]:
    ratios: dict[str, list[float]] = {column: [] for column in [*SAMPLERS[1:], *MEASURES]}
    for name, case in results.items():
        ours = median(map(rate, case["bayeszoo"]["runs"]))
        if found := leads(case, "least_ess"):
            found |= {measure: min(leads(case, measure).values()) for measure in MEASURES}
        for column, ratio in found.items():
            ratios[column].append(ratio)
        cells = [
            f"{figure(found[column])}x"
            if column in found
            else case.get(column, {"missing": "absent"}).get("missing", "did not mix")
            for column in ratios
        ]
        yield [name, case["bayeszoo"]["setting"], ours, *cells]
    yield ["Geometric mean", "", "", *map(mean_ratio, ratios.values())]


def workflow_rows(results: Results) -> Iterator[list[Any]]:
    ratios = []
    for name, case in results.items():
        ours, record = median(case["bayeszoo"]["totals"]), case.get("rstanarm", {})
        if record.get("totals"):
            ratios.append(median(record["totals"]) / ours)
            yield [name, ours, median(record["totals"]), f"{figure(ratios[-1])}x"]
        else:
            yield [name, ours, record.get("missing", "absent"), ""]
    yield ["Geometric mean", "", "", mean_ratio(ratios)]


def mean_ratio(ratios: list[float]) -> str:
    return f"{figure(geometric_mean(ratios))}x" if ratios else ""


def print_results(results: Results) -> bool:
    """Print everything, and say whether bayeszoo ran every case and all the posteriors agree."""
    table = results.pop("table", {})
    fitted = {name: case for name, case in results.items() if "runs" in case.get("bayeszoo", {})}
    agree = check(fitted, table)
    for name in results.keys() - fitted.keys():
        print(f"- bayeszoo has no result for {name}.")
    print("\nThe smallest bulk or tail ESS per second, with bayeszoo's ratio to each peer:")
    print_table(["Case", "Route", *SAMPLERS, *MEASURES.values()], speed_rows(fitted))
    print("Seconds for fit, LOO and evidence:")
    header = ["Case", "bayeszoo", "rstanarm, loo and bridgesampling", "Ratio"]
    print_table(header, workflow_rows(fitted))
    each = {peer: median(run["seconds"] for run in table[peer]["runs"]) for peer in table}
    if "bayeszoo" in each:
        rows = [
            [peer, 1000 * one, f"{figure(one / each['bayeszoo'])}x"] for peer, one in each.items()
        ]
        print_table(["Table test", "Milliseconds a call", "Ratio"], rows)
    return agree and len(fitted) == len(results)
