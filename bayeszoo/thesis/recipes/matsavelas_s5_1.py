"""McNemar's test of matched pairs."""

import math
from typing import Any

import bayeszoo as bz


def run(seed: int = 1) -> dict[str, Any]:
    votes = bz.mcnemar("votes", seed=seed)
    null, alternative = votes.log_evidence_null, votes.log_evidence_alternative
    # Without the binomial coefficient for 16 of the 70 who changed party.
    bare = alternative - math.log(math.comb(70, 16))
    return {
        "log evidence": {"H0": null, "H1": alternative},
        "BF01": votes.bf01,
        "log BF01": -votes.log_bf10,
        "BF10": votes.bf10,
        "McNemar chi-squared, uncorrected": votes.chi_squared.statistic,
        "as run": {"log evidence H1": bare, "BF01": null - bare},
    }
