"""Tables as CSV, Markdown, LaTeX, Word or Excel, with the user's text kept as text."""

import os
import re
import textwrap
from pathlib import Path
from typing import Any

import pandas as pd

from bayeszoo.errors import BayesZooError, require_choice
from bayeszoo.exports.cell_text import INTERVAL, NUMBER, Sheet, figure_columns
from bayeszoo.exports.office import write_excel, write_word
from bayeszoo.support.atomic import replacing, writable

SUFFIXES = {".csv": "csv", ".md": "markdown", ".tex": "latex"}

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|~$&^@]|:(?=\S)")
_LATEX = str.maketrans(
    {special: "\\" + special for special in "&%$#_{}"}
    # A row that began with a bare [ or * would be read as an argument of the line break before it.
    | {special: "{" + special + "}" for special in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
    | {"\N{MULTIPLICATION SIGN}": r"$\times$"}
)
_POWER = re.compile(r"(-?\d\.\d+)e([+-]\d+)")
_WITH_ERROR = re.compile(rf"{NUMBER.pattern} \({NUMBER.pattern}\)")
_LETTERS_ACROSS = 70  # a page
_OFFICE = {".docx": write_word, ".xlsx": write_excel}


def export_table(table: "pd.DataFrame | pd.Series[Any]", path: str | os.PathLike[str]) -> Path:
    """Write a table in the format that the suffix names.

    Parameters
    ----------
    table
        Any DataFrame or Series, such as a result's `table()` or `summary()`.
    path
        A .csv, .md, .tex, .docx or .xlsx file. It is replaced only once the new one is whole.

    Returns
    -------
    pathlib.Path
    """
    suffix = writable(path, "table").suffix.lower()
    if suffix in _OFFICE:
        with replacing(path) as scratch:
            _OFFICE[suffix](_sheet(table), scratch)
        return Path(path).expanduser()
    text = table_text(table, SUFFIXES[suffix])
    # Without the byte-order mark, Excel reads accents in the local code page.
    encoding = "utf-8-sig" if suffix == ".csv" and not text.isascii() else "utf-8"
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode(encoding))
    return Path(path).expanduser()


def table_text(table: "pd.DataFrame | pd.Series[Any]", format: str) -> str:
    """A table as the text of a file.

    Parameters
    ----------
    table
        Any DataFrame or Series.
    format
        "csv", which is unrounded, or "markdown" or "latex", which are rounded as printed.

    Returns
    -------
    str
    """
    writers = {"csv": _csv, "markdown": _markdown, "latex": _latex}
    require_choice("table format", format, writers)
    return writers[format](_sheet(table, with_headings=format != "csv"))


def _sheet(table: Any, with_headings: bool = True) -> Sheet:
    if not isinstance(table, pd.DataFrame | pd.Series):
        raise BayesZooError(
            f"Only a DataFrame or a Series can be exported, not a {type(table).__name__}. "
            "Pass one of the result's tables, such as its table() or summary()."
        )
    return Sheet.of(table, with_headings)


def _csv(sheet: Sheet) -> str:
    inert = sheet.frame.astype(object).map(_inert).rename(columns=_inert)
    # With this line ending, a cell that holds either of its characters is quoted.
    return inert.to_csv(index=False, lineterminator="\r\n")


def _inert(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    runs = isinstance(cell, str) and _FORMULA.match(cell) and not NUMBER.fullmatch(cell)
    return f"'{cell}" if runs else cell


def _markdown(sheet: Sheet) -> str:
    def escaped(text: str) -> str:
        return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", text)

    cells = sheet.text()
    # An interval's brackets are no link, and read better bare.
    header, *rows = ([x if INTERVAL.fullmatch(x) else escaped(x) for x in row] for row in cells)
    for at in sheet.headings:
        rows[at][0] = f"*{rows[at][0]}*"
    rule = ["---:" if right else ":---" for right in figure_columns(cells)]
    lines = "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])
    return lines + (f"\n{escaped(' '.join(sheet.note.split()))}\n" if sheet.note else "")


def _latex(sheet: Sheet) -> str:
    cells = sheet.text()
    header, *rows = ([_latex_text(cell) for cell in row] for row in cells)
    is_wide = bool(sheet.note) and sum(sheet.letters(cells)) > _LETTERS_ACROSS
    if is_wide:
        header = [_stacked(cell) for cell in cells[0]]
    for at, row in enumerate(rows if sheet.headings else ()):
        wide = rf"\multicolumn{{{len(row)}}}{{l}}{{\itshape {row[0]}}}"
        row[:] = [wide] if at in sheet.headings else [rf"\quad {row[0]}", *row[1:]]
    first, *body = (" & ".join(row) + r" \\" for row in [header, *rows])
    sides = "".join("r" if right else "l" for right in figure_columns(cells))
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", first, r"\midrule", *body]
    lines += [r"\bottomrule", r"\end{tabular}"]
    if is_wide:
        lines = [
            r"\noindent{\footnotesize\setlength{\tabcolsep}{3pt}%",
            *lines[:-1],
            lines[-1] + "}",
        ]
    if sheet.note:
        note = _latex_text(" ".join(sheet.note.split()))
        lines.append(rf"\par\smallskip{{\footnotesize\noindent {note}\par}}")
    return "\n".join(lines) + "\n"


def _stacked(heading: str) -> str:
    """A heading over several lines, since a tabular's cells do not wrap."""
    lines = textwrap.wrap(heading, 13, break_long_words=False, break_on_hyphens=False)
    stack = r"\\".join(map(_latex_text, lines))
    return rf"\begin{{tabular}}[b]{{@{{}}c@{{}}}}{stack}\end{{tabular}}" if lines[1:] else stack


def _latex_text(text: str) -> str:
    if power := _POWER.fullmatch(text):
        return rf"${power[1]} \times 10^{{{int(power[2])}}}$"
    if NUMBER.fullmatch(text) or INTERVAL.fullmatch(text) or _WITH_ERROR.fullmatch(text):
        return text.replace("-", "$-$")
    return re.sub("-(?=-)", "-{}", text.translate(_LATEX))
