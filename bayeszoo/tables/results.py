"""What the closed-form table tests have in common."""

import math
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.display import Result, Section, exponential
from bayeszoo.errors import DataError
from bayeszoo.reading.two_way.counts import Table
from bayeszoo.support.arrays import Array
from bayeszoo.support.verdicts import strength

LARGEST_LOG = math.log(sys.float_info.max)
MOST_INFLUENCE_CELLS = 2500


class TableTest(Result):
    """A result with an exact Bayes factor of an alternative against a null."""

    table: Table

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

    def influence(self) -> pd.DataFrame:
        """The change in `log_bf10` from removing one observation of each cell; NaN if empty."""
        counts = self.table.counts
        if counts.size > MOST_INFLUENCE_CELLS:
            raise DataError(
                f"Influence needs a table of at most {MOST_INFLUENCE_CELLS:,} cells, and this has "
                f"{counts.size:,}. Merge some levels."
            )
        whole, changes = self.log_bf10, np.full(counts.shape, np.nan)
        for cell in zip(*np.nonzero(counts), strict=True):
            rest = counts.copy()
            rest[cell] -= 1
            changes[cell] = (self._log_bf10_of(rest) if rest.any() else 0.0) - whole
        return self.table.labelled(changes)

    def _log_bf10_of(self, counts: Array) -> float:
        """The same test on other counts."""
        other = replace(self, table=replace(self.table, counts=counts))  # type: ignore[type-var]
        return other.log_bf10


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
