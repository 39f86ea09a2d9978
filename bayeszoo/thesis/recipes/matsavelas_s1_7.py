"""The evidence for two normal priors on a player's mean score."""

import math
from typing import Any

import bayeszoo as bz


def run(seed: int = 1) -> dict[str, Any]:
    def log_evidence(mu: str) -> float:
        priors = {"mu": mu, "sigma": "cauchy(0, 1)"}
        return bz.fit("normal", "sloukas", "points", priors=priors, seed=seed).evidence().log_z

    m0, m1, narrow = map(log_evidence, ["normal(9, 5)", "normal(11, 1)", "normal(9, 1)"])
    # What Stan's ~ leaves out of 28 normal densities and one half-Cauchy.
    dropped = 14 * math.log(2 * math.pi) + math.log(math.pi / 2)
    return {
        "log evidence": {"M0": m0, "M1": m1},
        "BF01": math.exp(m0 - m1),
        "BF10": math.exp(m1 - m0),
        "log evidence, mu ~ N(9, 1)": narrow,
        "BF10, M0 with mu ~ N(9, 1)": math.exp(m1 - narrow),
        "as run": {
            "log evidence": {"M0": narrow + dropped, "M1": m1 + dropped},
            "BF01": math.exp(narrow - m1),
            "BF10": math.exp(m1 - narrow),
        },
    }
