"""An A/B test with a beta prior on each rate."""

from typing import Any

import bayeszoo as bz


def run(seed: int = 1) -> dict[str, Any]:
    def analyse(trials: list[int]) -> dict[str, Any]:
        test = bz.two_proportions([72, 120], trials, prior="beta(3, 25)", seed=seed)
        shapes = {k: {"shape 1": beta.a, "shape 2": beta.b} for k, beta in test.posteriors.items()}
        return {
            "posterior of": shapes,
            "B - A": test.summary().loc["difference"],
            "P(B > A)": test.probability_greater["B"],
        }

    # Counting every trial as a failure adds the successes to the trials.
    return analyse([600, 750]) | {"as run": analyse([600 + 72, 750 + 120])}
