import csv
import io
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayeszoo as bz
from bayeszoo.exports import export_table, table_text

ESTIMATES = pd.DataFrame({"mean": [-1 / 3, np.nan], "n": [12, 100_000]}, ["a_b", "race[black]"])
some_texts = settings(max_examples=60, derandomize=True, deadline=None, database=None)
TEXTS = st.text("ab1 =+-@|\\*_[]<>&%$#{}~^`\"',\n\r\t", min_size=1, max_size=8)


def everywhere(text):
    return pd.DataFrame([[text]], pd.Index([text], name=text), [text])


def csv_rows(table):
    return list(csv.reader(io.StringIO(table_text(table, "csv"), newline="")))


def test_csv_is_unrounded_and_keeps_negative_numbers(tmp_path):
    path = export_table(ESTIMATES, tmp_path / "table.CSV")
    assert path.read_text().splitlines() == [",mean,n", f"a_b,{-1 / 3!r},12", "race[black],,100000"]
    assert csv_rows(everywhere("-1.5e-3")) == [["-1.5e-3"] * 2] * 2


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1"])
def test_csv_disarms_formulas_in_cells_and_labels(text):
    assert csv_rows(everywhere(text)) == [[f"'{text}"] * 2] * 2
    assert csv_rows(everywhere(text).astype("category"))[1][1] == f"'{text}"


@some_texts
@given(TEXTS)
def test_csv_keeps_any_text_in_its_own_cell(text):
    rows = csv_rows(everywhere(text))
    assert [len(row) for row in rows] == [2, 2]
    assert {cell for row in rows for cell in row} <= {text, f"'{text}"}


def test_csv_marks_accents_as_utf8_for_spreadsheets(tmp_path):
    assert export_table(everywhere("é"), tmp_path / "t.csv").read_bytes()[:3] == b"\xef\xbb\xbf"


def test_markdown():
    assert table_text(ESTIMATES, "markdown").splitlines() == [
        "|  | mean | n |",
        "| :--- | ---: | ---: |",
        r"| a\_b | -0.333 | 12 |",
        r"| race\[black\] |  | 100000 |",
    ]


@some_texts
@given(TEXTS)
def test_markdown_escapes_any_markup(text):
    _, _, row = table_text(everywhere(text), "markdown").splitlines()
    unescaped = re.sub(r"\\.", "", row)
    assert unescaped.count("|") == 3
    assert not set(unescaped) & set("\\*_[]<>&$~`")
    assert re.sub(r"\\(.)", r"\1", row) == "| {0} | {0} |".format(" ".join(text.split()))


def test_latex():
    assert table_text(ESTIMATES, "latex").splitlines() == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r" & mean & n \\",
        r"\midrule",
        r"a\_b & $-$0.333 & 12 \\",
        r"race{[}black{]} &  & 100000 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_latex_specials_become_text():
    row = table_text(pd.DataFrame({"x": [r"\input{a} 5% & $#~^<|--"]}), "latex").splitlines()[4]
    assert row == (
        r"\textbackslash{}input\{a\} 5\% \& \$\#\textasciitilde{}\textasciicircum{}"
        r"\textless{}\textbar{}-{}- \\"
    )


def test_labels_of_crosstabs_series_and_nested_indexes_are_kept():
    births = bz.load_data("birthwt")
    assert csv_rows(pd.crosstab(births.smoke, births.low))[0] == ["smoke / low", "0", "1"]
    sizes = births.groupby(["smoke", "low"]).size().rename("n")
    assert csv_rows(sizes)[:2] == [["smoke", "low", "n"], ["0", "0", "86"]]


@pytest.mark.parametrize("format", ["csv", "markdown", "latex"])
def test_a_table_with_no_rows_keeps_its_header(format):
    assert "mean" in table_text(ESTIMATES.head(0), format)


def test_mistakes_are_named_and_write_nothing(tmp_path):
    with pytest.raises(bz.BayesZooError, match=r"suffix '\.ods'"):
        export_table(ESTIMATES, tmp_path / "table.ods")
    with pytest.raises(bz.BayesZooError, match="summary"):
        export_table(bz.mcnemar([[1, 2], [3, 4]]), tmp_path / "table.csv")
    with pytest.raises(bz.BayesZooError, match="markdown"):
        table_text(ESTIMATES, "markdwn")
    assert not list(tmp_path.iterdir())


def for_a_paper(names):
    index = pd.MultiIndex.from_product([["Odds ratio"], names], names=["Quantity", "Term"])
    table = pd.DataFrame({"Estimate [95% CrI]": "-2.09 [-2.46, 1.78]"}, index)
    table.attrs = {"note": "95% of #1 & <2>_3.", "grouped": True}
    return table


AWKWARD = ["=1+1", "a_b & 5% {c} $d #e ~f ^g \\h", "[1]", "x \N{MULTIPLICATION SIGN} é <b>", "007"]


def test_log_evidence_keeps_its_decimals():
    table = pd.DataFrame({"log_z": [-1234.561, -1234.912]})
    assert "-1234.561" in table_text(table, "markdown")


def test_word_holds_the_text_as_it_is(tmp_path):
    docx = pytest.importorskip("docx")
    document = docx.Document(export_table(for_a_paper(AWKWARD), tmp_path / "t.docx"))
    header, heading, *rows = ([cell.text for cell in row.cells] for row in document.tables[0].rows)
    assert (header, heading[0]) == (["Term", "Estimate [95% CrI]"], "Odds ratio")
    assert rows == [[name, "-2.09 [-2.46, 1.78]"] for name in AWKWARD]
    assert document.paragraphs[-1].text == "95% of #1 & <2>_3."


def test_excel_keeps_text_as_text_and_numbers_unrounded(tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    table = pd.DataFrame({"=A1": [-1 / 3, np.nan, np.inf, 2]}, ["=1+1", "#N/A", "007", "bell\a"])
    sheet = openpyxl.load_workbook(export_table(table, tmp_path / "t.xlsx")).active
    assert [x.value for x in sheet["A"][1:]] == ["=1+1", "#N/A", "007", "bell\ufffd"]
    assert {x.data_type for x in [*sheet["A"][1:], sheet["B1"]]} == {"s"}
    assert [x.value for x in sheet["B"]] == ["=A1", -1 / 3, None, "inf", 2]


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "docx", None)
    with pytest.raises(bz.BayesZooError, match=r"bayeszoo\[word\]"):
        export_table(ESTIMATES, tmp_path / "t.docx")
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles(tmp_path):
    wide = for_a_paper(["[a]"]).assign(**{f"* Model_{at} of several": "1.2e+10" for at in range(4)})
    tables = [ESTIMATES, for_a_paper(AWKWARD), wide, *map(everywhere, AWKWARD)]
    body = "\n\n".join(table_text(table, "latex") for table in tables)
    source = (
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    )
    (tmp_path / "paper.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120, check=False)
    assert done.returncode == 0, done.stdout[-1500:]
    assert (tmp_path / "paper.pdf").stat().st_size
