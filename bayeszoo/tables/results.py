"""What the closed-form table tests have in common."""

import math
import sys
from collections.abc import Mapping
from typing import Any

import pandas as pd

from bayeszoo.display import Result, Section, exponential
from bayeszoo.verdicts import strength

LARGEST_LOG = math.log(sys.float_info.max)


class TableTest(Result):
    """A result with an exact Bayes factor of an alternative against a null."""

    @property
    def log_bf10(self) -> float:
        raise NotImplementedError

    @property
    def bf10(self) -> float:
        """The Bayes factor, infinite past the largest float. `log_bf10` is always finite."""
        return _exp(self.log_bf10)

    @property
    def bf01(self) -> float:
        return _exp(-self.log_bf10)


def factor_fields(log_bf10: float) -> dict[str, Any]:
    """A Bayes factor's entries in `to_dict` and in sensitivity tables."""
    return {"log_bf10": log_bf10, "bf10": _exp(log_bf10)}


def factor_section(log_bfs: Mapping[str, float], *text: str) -> Section:
    """Bayes factors against the null, written out so that none overflows."""
    rows = [
        (exponential(log_bf), round(log_bf, 9), f"{strength(log_bf)}, {_side(log_bf)}")
        for log_bf in log_bfs.values()
    ]
    table = pd.DataFrame(rows, list(log_bfs), ["BF10", "log BF10", "evidence"])
    return Section("Bayes factor", table, text)


def posterior_fields(summary: pd.DataFrame, quantity: str) -> dict[str, Any]:
    """One effect size's entries in a sensitivity table."""
    low, median, high = summary.loc[quantity].to_numpy()[2:]
    return {quantity: median, "2.5%": low, "97.5%": high}


def _side(log_bf: float) -> str:
    return "for" if log_bf >= 0 else "against"


def _exp(log_value: float) -> float:
    return math.exp(log_value) if log_value < LARGEST_LOG else math.inf
