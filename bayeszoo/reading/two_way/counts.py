"""The checked, labelled counts that every table analysis starts from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.display import Section
from bayeszoo.errors import DataError
from bayeszoo.support.arrays import Array

MAX_CELLS = 100_000
MAX_TOTAL = 10**15  # Every count and margin stays exact as a float.
MOST_SHOWN = 30


@dataclass(frozen=True, eq=False)
class Table:
    """A two-way table of counts, with its levels as text.

    `dropped` counts the observations left out for a blank answer, and `has_labels` is false when
    the levels are just positions. Two fields are set on square tables: `ordered` says
    that the order of the levels is known rather than merely alphabetical, and `scores` holds the
    levels' values if they are numbers, or else their positions.
    """

    counts: Array
    row_levels: tuple[str, ...]
    column_levels: tuple[str, ...]
    row_name: str = "row"
    column_name: str = "column"
    dropped: int = 0
    has_labels: bool = True
    ordered: bool = False
    scores: tuple[float, ...] = ()
    ordered_sides: tuple[bool, bool] = (False, False)  # whether each side declared its order

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    def labelled(self, values: Array | None = None) -> pd.DataFrame:
        """The counts, or other values of the same shape, under the table's labels."""
        return pd.DataFrame(
            self.counts if values is None else values,
            pd.Index(self.row_levels, name=self.row_name),
            pd.Index(self.column_levels, name=self.column_name),
        )

    def row_label(self, position: int) -> str:
        return f"{self.row_name} = {self.row_levels[position]}"

    def column_label(self, position: int) -> str:
        return f"{self.column_name} = {self.column_levels[position]}"

    def section(self, heading: str) -> Section:
        """The counts for printing, with what was left out."""
        height, width = self.counts.shape
        text = f"n = {self.total:,} in {height} x {width} cells."
        if self.dropped:
            text += f" Left out for a blank answer: {self.dropped:,}."
        return Section(
            heading, self.labelled() if max(height, width) <= MOST_SHOWN else None, [text]
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "rows": self.row_name,
            "columns": self.column_name,
            "row_levels": self.row_levels,
            "column_levels": self.column_levels,
            "counts": self.counts,
            "n": self.total,
            "dropped": self.dropped,
        }


def require_size(height: int, width: int) -> None:
    if height * width > MAX_CELLS:
        raise DataError(
            f"The table would have {height:,} x {width:,} cells, and the limit is {MAX_CELLS:,}. "
            "Check that neither variable is an identifier or a measurement, or merge some levels."
        )


def count_matrix(values: object) -> Array:
    """A two-dimensional array of whole numbers, copied from `values`."""
    try:
        numbers = np.asarray(values, dtype=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(
            "A table must be rows of counts, all of one length, such as [[50, 48], [21, 41]]. "
            "Put labelled data in a DataFrame."
        ) from error
    if numbers.ndim != 2:
        raise DataError(
            f"A table must have two dimensions, and this has {numbers.ndim}. "
            "Give rows of counts, such as [[50, 48], [21, 41]]."
        )
    require_size(*numbers.shape)
    whole = (numbers >= 0) & (numbers == np.rint(numbers))
    if not whole.all():
        row, column = np.argwhere(~whole)[0]
        raise DataError(
            f"Row {row + 1}, column {column + 1} of the table holds {numbers[row, column]:g}. "
            "Give whole counts, not proportions, and write 0 in an empty cell."
        )
    if numbers.sum() > MAX_TOTAL:
        raise DataError(f"The counts add up to more than the limit of {MAX_TOTAL:.0e}. Check them.")
    return numbers.astype(np.int64)
