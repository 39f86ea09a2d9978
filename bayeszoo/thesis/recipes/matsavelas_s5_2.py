"""Symmetry, quasi-symmetry and marginal homogeneity in a square table."""

from typing import Any

import bayeszoo as bz


def run(seed: int = 1) -> dict[str, Any]:
    test, flat = bz.symmetry("vision", seed=seed), bz.symmetry("vision", prior="flat", seed=seed)
    deviance, log_z = test.models["deviance"], test.models["log_z"]
    return {
        "deviance,": {
            "symmetry (6 df)": deviance["symmetry"],
            "quasi-symmetry (3 df)": deviance["quasi_symmetry"],
            "marginal homogeneity (3 df)": deviance["marginal_homogeneity"],
            "symmetry given quasi-symmetry (3 df)": deviance["symmetry"]
            - deviance["quasi_symmetry"],
        },
        "Bowker statistic (6 df)": test.bowker.statistic,
        "Stuart-Maxwell statistic (3 df)": test.stuart_maxwell.statistic,
        "log evidence": {
            "saturated": log_z["saturated"],
            "symmetry matched": log_z["symmetry"],
            "symmetry flat": log_z["saturated"] - flat.log_bf10,
        },
        "log BF, symmetry over saturated": {"matched": -test.log_bf10, "flat": -flat.log_bf10},
    }
