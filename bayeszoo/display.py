"""How results present themselves: in a terminal, in a notebook and as JSON."""

import html
import math
import os
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TEXT_WIDTH = 100
# Columns that are read by their differences or against a threshold, and so need fixed decimals.
_PLACES = {
    **dict.fromkeys(("log_z", "log_bf", "r_hat"), 3),
    **dict.fromkeys(("aic", "bic", "dic", "waic", "looic", "elpd_loo", "deviance"), 2),
    **dict.fromkeys(("ess_bulk", "ess_tail"), 0),
    "mcse": 4,
}


@dataclass(frozen=True)
class Section:
    """One part of a result: a heading, then a table, then sentences. Each may be empty."""

    heading: str = ""
    table: pd.DataFrame | None = None
    text: Sequence[str] = ()


class Result:
    """What every result offers, given its `sections`, `to_dict` and `paragraph`."""

    def sections(self) -> list[Section]:
        """The printed form. The first heading is the title."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """The unrounded content."""
        raise NotImplementedError

    def record(self) -> dict[str, Any]:
        """What `--json` prints. It differs from `to_dict` where pandas has taken that name."""
        return self.to_dict()

    def paragraph(self) -> str:
        """The analysis and its finding, in words ready for a paper."""
        raise NotImplementedError

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """Draw one of the plots that suit this result."""
        from bayeszoo.plots import plot

        return plot(self, kind, **options)

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write one self-contained HTML page."""
        from bayeszoo.reports import write_report

        return write_report(self, path)

    def __repr__(self) -> str:
        return "\n\n".join(section_text(section) for section in self.sections())

    def _repr_html_(self) -> str:
        return "\n".join(section_html(section) for section in self.sections())


def number(value: float, digits: int = 3) -> str:
    """A number with `digits` significant figures, or more if it has more before the point."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else str(value)
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}"
    return f"{value:.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def exponential(log_value: float) -> str:
    """exp(log_value), as a power of ten when it is too large or small to write out."""
    if not math.isfinite(log_value) or abs(log_value) < math.log(1e4):
        return number(math.exp(log_value))
    power, fraction = divmod(log_value / math.log(10), 1)
    mantissa, carry = f"{10**fraction:.2e}".split("e")
    return f"{mantissa}e{int(power) + int(carry):+d}"


def formatted(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its floats rounded to text. A column that is already text is kept."""
    shown = table.map(lambda cell: number(cell) if isinstance(cell, float) else cell)
    for at, name in enumerate(table.columns):
        if name in _PLACES and table.dtypes.iloc[at].kind == "f":
            shown.isetitem(at, [fixed(value, _PLACES[name]) for value in table.iloc[:, at]])
    return shown


def fixed(value: float, places: int) -> str:
    return "" if math.isnan(value) else f"{value:.{places}f}"


def section_text(section: Section) -> str:
    parts = [section.heading] if section.heading else []
    if section.table is not None:
        with pd.option_context("display.max_colwidth", None):
            parts.append(formatted(section.table).to_string(index_names=_has_named_axes(section)))
    parts += [textwrap.fill(line, TEXT_WIDTH, break_on_hyphens=False) for line in section.text]
    return "\n".join(parts)


def section_html(section: Section) -> str:
    parts = [f"<h3>{html.escape(section.heading)}</h3>"] if section.heading else []
    if section.table is not None:
        with pd.option_context("display.max_colwidth", None):
            table = formatted(section.table)
            parts.append(table.to_html(border=0, index_names=_has_named_axes(section)))
    parts += [f"<p>{html.escape(line)}</p>" for line in section.text]
    return "\n".join(parts)


def _has_named_axes(section: Section) -> bool:
    return section.table is not None and section.table.columns.name is not None


def jsonable(value: Any) -> Any:
    """Plain values for strict JSON: tables become lists of records, and NaN or infinity null."""
    if isinstance(value, Result):
        return jsonable(value.record())
    if isinstance(value, pd.DataFrame):
        key = value.index.name or "name"
        records = zip(value.index, value.to_dict("records"), strict=True)
        return [jsonable({key: label, **record}) for label, record in records]
    if isinstance(value, pd.Series):
        return jsonable(value.to_dict())
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return jsonable(value.tolist())
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or value is pd.NA:
        return None
    return value if isinstance(value, str | int) else str(value)
