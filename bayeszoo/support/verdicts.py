"""Bayes factors in words."""

import math

from bayeszoo.display import exponential
from bayeszoo.errors import require_choice

# The smallest Bayes factor that earns each label: Kass and Raftery (1995), Jeffreys (1961).
SCALES: dict[str, dict[float, str]] = {
    "kass_raftery": {1: "weak", 3: "positive", 20: "strong", 150: "very strong"},
    "jeffreys": {1: "weak", 10**0.5: "substantial", 10: "strong", 10**1.5: "very strong",
                 100: "decisive"},
}  # fmt: skip


def strength(log_bf: float, scale: str = "kass_raftery") -> str:
    """The label of a Bayes factor, whichever side it favours."""
    require_choice("scale", scale, SCALES)
    return [label for least, label in SCALES[scale].items() if abs(log_bf) >= math.log(least)][-1]


def verdict(log_bf: float, alternative: str, null: str, scale: str = "kass_raftery") -> str:
    """One sentence on a Bayes factor of `alternative` against `null`."""
    winner, loser = (alternative, null) if log_bf >= 0 else (null, alternative)
    return (
        f"The data are {exponential(abs(log_bf))} times as likely under {winner} as under "
        f"{loser}: {strength(log_bf, scale)} evidence."
    )
