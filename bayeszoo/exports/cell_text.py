"""A table laid out flat, as every format needs it."""

import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayeszoo.display import formatted

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
INTERVAL = re.compile(rf"{NUMBER.pattern} \[{NUMBER.pattern}, {NUMBER.pattern}\]")
# A number, perhaps a bound, perhaps with its interval or its error.
_FIGURE = re.compile(rf"[<>]?{NUMBER.pattern}(,\d{{3}})*%?( \[.*\]| \(.*\))?")
_LONGEST_UNBROKEN = 45


@dataclass(frozen=True)
class Sheet:
    """Row labels are the first columns, under one row of text."""

    frame: pd.DataFrame  # unrounded
    headings: list[int]  # the rows that only introduce those below them
    note: str

    @classmethod
    def of(cls, table: "pd.DataFrame | pd.Series[Any]", with_headings: bool = True) -> "Sheet":
        """A table marked `grouped` has its first index level as headings."""
        frame, note = pd.DataFrame(table), str(table.attrs.get("note", ""))
        headings: list[int] = []
        if with_headings and table.attrs.get("grouped") and frame.index.nlevels == 2:
            frame, headings = under_headings(frame)
        return cls(_flat(frame), headings, note)

    def text(self) -> list[list[str]]:
        """The header and the rows, rounded as printed, each cell on one line."""
        shown = formatted(self.frame).astype(object).where(self.frame.notna().to_numpy(), "")
        rows = [list(self.frame.columns), *shown.to_numpy(object).tolist()]
        return [[" ".join(str(cell).split()) for cell in row] for row in rows]

    def letters(self, rows: list[list[str]]) -> list[int]:
        """The width of each column of `text()`. A heading runs across them, so does not count."""
        columns = zip(
            *(row for at, row in enumerate(rows, -1) if at not in self.headings), strict=True
        )
        return [min(max(map(len, column)) + 1, _LONGEST_UNBROKEN) for column in columns]


def figure_columns(rows: list[list[str]]) -> list[bool]:
    """Which columns hold only figures, and so are set to the right."""
    columns = zip(*rows, strict=True)
    return [all(_FIGURE.fullmatch(cell) for cell in column[1:] if cell) for column in columns]


def under_headings(table: pd.DataFrame) -> tuple[pd.DataFrame, list[int]]:
    """The first index level as rows of its own, and their positions."""
    labels: list[Any] = []
    rows: list[list[Any]] = []
    headings, last = [], None
    for (heading, name), row in zip(table.index, table.to_numpy(object).tolist(), strict=True):
        if heading != last:
            headings.append(len(rows))
            labels.append(last := heading)
            rows.append([""] * len(row))
        labels.append(name)
        rows.append(row)
    return pd.DataFrame(rows, pd.Index(labels, name=table.index.names[1]), table.columns), headings


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its row labels as the first columns, under one row of text."""
    header = [_joined(name) for name in table.columns]
    if isinstance(table.index, pd.RangeIndex) and table.index.name is None:
        return table.set_axis(header, axis=1)
    corner = [_joined(name) for name in table.index.names]
    corner[-1] = " / ".join(filter(None, [corner[-1], _joined(tuple(table.columns.names))]))
    parts = [table.index.to_frame(index=False), table.reset_index(drop=True)]
    return pd.concat(parts, axis=1, ignore_index=True).set_axis(corner + header, axis=1)


def _joined(label: Any) -> str:
    parts = label if isinstance(label, tuple) else (label,)
    return " ".join(str(part) for part in parts if part is not None)
