"""Gunel and Dickey's Bayes factor under each sampling plan."""

from typing import Any

import bayeszoo as bz

TABLES = {
    "T22": [[50, 48], [21, 41]],
    "T23": [[12, 5, 9], [3, 14, 7]],
    "T44": [[1, 3, 10, 6], [2, 3, 10, 7], [1, 6, 14, 12], [0, 1, 9, 11]],
}
PLANS = {"Poisson": "poisson", "joint": "joint", "rows fixed": "rows", "columns fixed": "columns"}


def run(seed: int = 1) -> dict[str, Any]:
    found = {}
    for name, table in TABLES.items():
        plans = PLANS | {"both fixed": "both"} if name == "T22" else PLANS
        for a in (1, 2.5):
            found[f"log BF10 {name} a={a}"] = {
                label: bz.independence(table, plan, concentration=a, seed=seed).log_bf10
                for label, plan in plans.items()
            }
    return found
