"""How results present themselves: in a terminal, in a notebook and as JSON."""

import functools
import html
import inspect
import math
import os
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeszoo.errors import BayesZooError, checking_options

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FilePath = str | os.PathLike[str]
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
    """One part of a result, printed in this order. Each piece may be left out.

    Parameters
    ----------
    heading
        Its title.
    table
        Unrounded numbers, which are rounded when shown.
    text
        Paragraphs of plain text.
    """

    heading: str = ""
    table: pd.DataFrame | None = None
    text: Sequence[str] = ()


class Result:
    """What every result offers, given its `sections`, `to_dict` and `paragraph`.

    A subclass's public methods refuse unknown keywords, and its `to_dict` may return tables and
    arrays: they reach the caller as plain values.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _check_methods(cls)

    def sections(self) -> list[Section]:
        """The printed form. The first heading is the title."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """The unrounded content, as plain values that `json.dumps` accepts.

        Returns
        -------
        dict
            A table is a list of records, and a missing or infinite number is None.
        """
        return {one.name: getattr(self, one.name) for one in fields(self)}  # type: ignore[arg-type]

    def record(self) -> dict[str, Any]:
        """What `--json` prints. It differs from `to_dict` where pandas has taken that name."""
        return self.to_dict()

    def paragraph(self) -> str:
        """The analysis and its finding, in words ready for a paper."""
        return " ".join(line for section in self.sections() for line in section.text)

    def summary(self) -> pd.DataFrame:
        """The result's main numbers, unrounded.

        Returns
        -------
        pandas.DataFrame
        """
        if isinstance(self, pd.DataFrame):
            return pd.DataFrame(self, copy=True)
        tables = (section.table for section in self.sections() if section.table is not None)
        if (first := next(tables, None)) is None:
            raise BayesZooError(f"A {type(self).__name__} has no table. Print it, or use to_dict.")
        return first

    def table(self, path: FilePath | None = None, **options: Any) -> pd.DataFrame:
        """A table for a paper: rounded text under plain headings.

        Parameters
        ----------
        path
            Also write it, as .docx, .xlsx, .tex, .md or .csv.
        options
            `level`, `digits` and, for a fit, `ratios` and `focus`, as in `bayeszoo.table`.

        Returns
        -------
        pandas.DataFrame
            With its footnote in `attrs["note"]`.
        """
        from bayeszoo.reports import table_of

        return table_of(self, path, **options)

    def save(self, path: FilePath) -> Path:
        """Write one netCDF file that `bayeszoo.load` opens. It contains any data that were used.

        Parameters
        ----------
        path
            The file, which is replaced only once the new one is whole.

        Returns
        -------
        pathlib.Path
        """
        from bayeszoo.reports import save_result

        return save_result(self, path)

    def plots(self) -> dict[str, str]:
        """Each kind of plot, the default first, and its "module.function" in bayeszoo.plots."""
        return {}

    def report_plots(self) -> dict[str, dict[str, Any]]:
        """The kinds of plot in a report, each with its options."""
        return {kind: {} for kind in self.plots()}

    def report_sections(self) -> list[Section]:
        """The sections of a report, which may say more than the printed form."""
        return self.sections()

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """Draw one of the plots that suit this result.

        Parameters
        ----------
        kind
            One of `bayeszoo.plots.kinds(result)`; the first by default.
        options
            `path` saves the figure. The rest depend on the kind.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from bayeszoo.plots import plot

        return plot(self, kind, **options)

    def report(self, path: FilePath, *, focus: str | Sequence[str] | None = None) -> Path:
        """Write one self-contained HTML page.

        Parameters
        ----------
        path
            The .html file to write.
        focus
            For a fit, the predictors that the page is about.

        Returns
        -------
        pathlib.Path
        """
        from bayeszoo.reports import write_report

        return write_report(self, path, focus)

    def __repr__(self) -> str:
        return "\n\n".join(section_text(section) for section in self.sections())

    def _repr_html_(self) -> str:
        return "\n".join(section_html(section) for section in self.sections())


def _check_methods(cls: type) -> None:
    for name, method in list(vars(cls).items()):
        borrowed = method is getattr(pd.DataFrame, name, None)
        if inspect.isfunction(method) and not name.startswith("_") and not borrowed:
            setattr(cls, name, checking_options(_plain(method) if name == "to_dict" else method))


def _plain(method: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(method)(lambda self: jsonable(method(self)))


_check_methods(Result)


def number(value: float, digits: int = 3) -> str:
    """A number with `digits` significant figures, or more if it has more before the point."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else str(value)
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}"
    return f"{value:.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def estimate_text(low: float, median: float, high: float, places: int | None = None) -> str:
    """As "2.09 [1.78, 2.46]". By default, with decimals enough to show the interval's width."""
    values = (median, low, high)
    if math.isnan(median):
        return "not estimable"
    if places is None:
        size = median if low > 0 else max(map(abs, values))
        usual = 2 if size < 10 else 1 if size < 100 else 0
        width = high - low
        places = max(usual, 1 - math.floor(math.log10(width))) if 0 < width < math.inf else usual

    def text(value: float) -> str:
        # A ratio that was rounded to zero would say that something cannot happen.
        lost = low > 0 and value < 10.0**-places / 2
        if lost or not abs(value) < 1e9 or (places > 8 and abs(value) < 1e-4):
            return number(value, 2)
        return fixed(value, places)

    return "{} [{}, {}]".format(*map(text, values))


def probability_text(value: float, places: int = 3) -> str:
    """A probability that is never rounded to impossible or certain."""
    least = 10.0**-places
    if value < least / 2:
        return f"<{least:g}"
    return f">{1 - least:g}" if value > 1 - least / 2 else fixed(value, places)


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
    return "" if math.isnan(value) else f"{value:z.{places}f}"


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
        keys, records = value.index.names, value.to_dict("records")
        if len(keys) > 1 and all(keys):
            labels = [dict(zip(keys, label, strict=True)) for label in value.index]
        else:
            labels = [{value.index.name or "name": label} for label in value.index]
        return [jsonable(label | record) for label, record in zip(labels, records, strict=True)]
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
