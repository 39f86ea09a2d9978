"""Tables as CSV, Markdown or LaTeX, with the user's text kept as text."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from bayeszoo.display import formatted
from bayeszoo.errors import BayesZooError, require_choice
from bayeszoo.support.atomic import replacing, writable

SUFFIXES = {".csv": "csv", ".md": "markdown", ".tex": "latex"}

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|~$&^@]|:(?=\S)")
_LATEX = str.maketrans(
    {special: "\\" + special for special in "&%$#_{}"}
    # A row that began with a bare [ or * would be read as an argument of the line break before it.
    | {special: "{" + special + "}" for special in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
)


def export_table(table: "pd.DataFrame | pd.Series[Any]", path: str | os.PathLike[str]) -> Path:
    """Write a table in the format that the suffix names: .csv, .md or .tex."""
    suffix = writable(path, "table").suffix.lower()
    text = table_text(table, SUFFIXES[suffix])
    # Without the byte-order mark, Excel reads accents in the local code page.
    encoding = "utf-8-sig" if suffix == ".csv" and not text.isascii() else "utf-8"
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode(encoding))
    return Path(path).expanduser()


def table_text(table: "pd.DataFrame | pd.Series[Any]", format: str) -> str:
    """A table as "csv", which is unrounded, or as "markdown" or "latex", rounded as printed."""
    writers = {"csv": _csv, "markdown": _markdown, "latex": _latex}
    require_choice("table format", format, writers)
    if not isinstance(table, pd.DataFrame | pd.Series):
        raise BayesZooError(
            f"Only a DataFrame or a Series can be exported, not a {type(table).__name__}. "
            "Pass one of the result's tables, such as its summary()."
        )
    return writers[format](_flat(pd.DataFrame(table)))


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


def _csv(table: pd.DataFrame) -> str:
    inert = table.astype(object).map(_inert).rename(columns=_inert)
    # With this line ending, a cell that holds either of its characters is quoted.
    return inert.to_csv(index=False, lineterminator="\r\n")


def _inert(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    runs = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if runs else cell


def _cells(table: pd.DataFrame, escape: Callable[[str], str]) -> tuple[list[list[str]], list[bool]]:
    """The header and rows as escaped lines of text, and which columns hold only numbers."""
    shown = formatted(table.astype(object).where(table.notna(), ""))
    rows = [
        [" ".join(str(cell).split()) for cell in row]
        for row in [list(table.columns), *shown.to_numpy(object).tolist()]
    ]
    numeric = [
        all(_NUMBER.fullmatch(cell) for cell in column[1:] if cell)
        for column in zip(*rows, strict=True)
    ]
    return [[escape(cell) for cell in row] for row in rows], numeric


def _markdown(table: pd.DataFrame) -> str:
    (header, *rows), numeric = _cells(table, lambda text: _MARKDOWN_SPECIAL.sub(r"\\\g<0>", text))
    rule = ["---:" if right else ":---" for right in numeric]
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])


def _latex(table: pd.DataFrame) -> str:
    cells, numeric = _cells(table, _latex_text)
    header, *rows = (" & ".join(row) + r" \\" for row in cells)
    opening = r"\begin{tabular}{" + "".join("r" if right else "l" for right in numeric) + "}"
    lines = [opening, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def _latex_text(text: str) -> str:
    if _NUMBER.fullmatch(text):
        return text.replace("-", "$-$")
    return re.sub("-(?=-)", "-{}", text.translate(_LATEX))
