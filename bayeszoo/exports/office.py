"""Tables as Word documents and Excel workbooks."""

import importlib
import re
import textwrap
from pathlib import Path
from typing import Any

import pandas as pd

from bayeszoo.errors import BayesZooError
from bayeszoo.exports.cell_text import Sheet, figure_columns

MOST_WORD_CELLS = 50_000
MOST_WORD_COLUMNS = 63  # Word's own limit
MOST_EXCEL_CELLS = (1_048_575, 16_384)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_POINTS = 10
_POINTS_A_LETTER, _POINTS_OF_MARGIN = 5.2, 14


def write_word(sheet: Sheet, path: Path) -> None:
    """One table, ruled above and below as journals print them, and its note."""
    docx = _library("docx", "word")
    rows, (height, width) = sheet.text(), sheet.frame.shape
    if height * width > MOST_WORD_CELLS or width > MOST_WORD_COLUMNS:
        raise BayesZooError(
            f"A Word table takes {MOST_WORD_COLUMNS} columns and {MOST_WORD_CELLS:,} cells, and "
            f"this is {height:,} by {width:,}. Write .xlsx or .csv."
        )
    points, document, right = docx.shared.Pt, docx.Document(), figure_columns(rows)
    style = document.styles["Normal"]
    style.font.name, style.font.size = "Times New Roman", points(_POINTS)
    style.paragraph_format.space_before = style.paragraph_format.space_after = points(2)
    style.paragraph_format.line_spacing = 1
    document.core_properties.author = document.core_properties.comments = ""
    widths = [n * _POINTS_A_LETTER + _POINTS_OF_MARGIN for n in sheet.letters(rows)]
    page = document.sections[0]
    page.left_margin = page.right_margin = points(72)
    if sum(widths) > 1.25 * (page.page_width.pt - 144):
        page.orientation = docx.enum.section.WD_ORIENT.LANDSCAPE
        page.page_width, page.page_height = page.page_height, page.page_width
    shrink = min(1, (page.page_width.pt - 144) / sum(widths))
    table = document.add_table(len(rows), width)
    table.autofit = False
    for column, size in zip(table.columns, widths, strict=True):
        column.width = points(size * shrink)
    for at, (row, texts) in enumerate(zip(table.rows, rows, strict=True)):
        cells, is_heading = row.cells, at - 1 in sheet.headings
        sides = ["top"] * (at == 0) + ["bottom"] * (at in (0, len(rows) - 1))
        for cell, size in zip(cells, widths, strict=True):
            cell.width = points(size * shrink)
        cells = [cells[0].merge(cells[-1])] if is_heading else cells
        for cell, text, is_figure in zip(cells, texts, right, strict=False):
            paragraph = cell.paragraphs[0]
            run = paragraph.add_run(_writable(text))
            run.bold, run.italic = at == 0, is_heading
            paragraph.alignment = docx.enum.text.WD_ALIGN_PARAGRAPH(2 * is_figure)
            _rule(docx, cell, sides)
        if is_heading:
            cells[0].paragraphs[0].paragraph_format.keep_with_next = True
        elif at and sheet.headings:
            cells[0].paragraphs[0].paragraph_format.left_indent = points(8)
    # The header is repeated on each page.
    table.rows[0]._tr.get_or_add_trPr().append(docx.oxml.OxmlElement("w:tblHeader"))
    document.add_paragraph().add_run(_writable(sheet.note)).font.size = points(_POINTS - 1)
    document.save(str(path))


def write_excel(sheet: Sheet, path: Path) -> None:
    """Numbers stay unrounded numbers, and text stays text."""
    openpyxl = _library("openpyxl", "excel")
    frame, styles = sheet.frame, openpyxl.styles
    if any(size > most for size, most in zip(frame.shape, MOST_EXCEL_CELLS, strict=True)):
        raise BayesZooError("The table is larger than an Excel sheet. Write .csv.")
    book = openpyxl.Workbook(write_only=True)
    page = book.create_sheet("Table")
    shown = Sheet(frame.head(200), sheet.headings, "").text()
    for at, letters in enumerate(sheet.letters(shown), 1):
        page.column_dimensions[openpyxl.utils.get_column_letter(at)].width = letters + 3
    page.freeze_panes, page.sheet_properties.pageSetUpPr.fitToPage = "A2", True
    page.page_setup.fitToHeight = 0
    sides = [styles.Alignment("right" if x else "left") for x in figure_columns(shown)]

    def cell(value: Any, **looks: Any) -> Any:
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return None
        is_number = isinstance(value, int | float) and abs(value) < float("inf")
        made = openpyxl.cell.WriteOnlyCell(page, value if is_number else _writable(str(value)))
        if not is_number:
            made.data_type, made.number_format = "s", "@"  # never a formula, even once edited
        for name, look in looks.items():
            setattr(made, name, look)
        return made

    head = {"font": styles.Font(bold=True), "border": styles.Border(bottom=styles.Side("thin"))}
    page.append([cell(x, alignment=to, **head) for x, to in zip(frame.columns, sides, strict=True)])
    for at, row in enumerate(frame.astype(object).itertuples(index=False)):
        if at in sheet.headings:
            page.append([cell(row[0], font=styles.Font(italic=True))])
        else:
            page.append([cell(x, alignment=to) for x, to in zip(row, sides, strict=True)])
    if sheet.note:
        width = sum(sheet.letters(shown)) + 3 * frame.shape[1]
        for line in ["", *textwrap.wrap(sheet.note, width)]:
            page.append([cell(line, font=styles.Font(size=9))])
    book.save(path)


def _library(name: str, extra: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise BayesZooError(
            f'Writing for {extra.capitalize()} needs an extra: pip install "bayeszoo[{extra}]".'
        ) from None


def _rule(docx: Any, cell: Any, sides: list[str]) -> None:
    """python-docx has no call for borders, so they are written as XML."""
    if sides:
        lines = "".join(f'<w:{side} w:val="single" w:sz="6"/>' for side in sides)
        borders = f"<w:tcBorders {docx.oxml.ns.nsdecls('w')}>{lines}</w:tcBorders>"
        cell._tc.get_or_add_tcPr().append(docx.oxml.parse_xml(borders))


def _writable(text: str) -> str:
    return _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", text)
