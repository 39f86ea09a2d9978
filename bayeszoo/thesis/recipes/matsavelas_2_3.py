"""The posterior of an odds ratio from four Poisson counts."""

from typing import Any

import bayeszoo as bz


def run(seed: int = 1) -> dict[str, Any]:
    def analyse(table: Any) -> dict[str, Any]:
        test = bz.independence(table, sampling="poisson", seed=seed)
        (a, b), (c, d) = test.observed.counts
        return {
            "no infarction": {"aspirin": b, "placebo": d},
            "total": test.observed.total,
            "sample odds ratio": a * d / (b * c),
            "posterior odds ratio": test.summary().loc["odds_ratio"],
        }

    return analyse("aspirin") | {"as run": analyse([[104, 11037], [189, 11034]])}
