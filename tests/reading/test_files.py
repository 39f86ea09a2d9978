import csv
import io
import random
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from bayeszoo.errors import BayesZooError, BayesZooWarning, DataError
from bayeszoo.reading import formats
from bayeszoo.reading.columns import as_factor, clean_column, find_column
from bayeszoo.reading.datasets import load_data
from bayeszoo.reading.two_way.table import as_table

pytestmark = pytest.mark.filterwarnings(
    "error::bayeszoo.errors.BayesZooWarning", "ignore:Read the text as"
)

TABLE = pd.DataFrame(
    {"group": ["Café", "None", "£ ±"], "dose (µg)": [1234.5, np.nan, -0.25], "n": [3, 0, 12]}
)
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
EUROPEAN = "group;dose (µg);n\nCafé;1.234,5;3\nNone;;0\n£ ±;-0,25;12\n"


@pytest.fixture
def load(tmp_path):
    def write_and_load(content, **options):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_data(path, **options)

    return write_and_load


def workbook(**sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(stream)
    return stream.getvalue()


SAME = {
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    **{f"delimiter {mark!r}": CLEAN.replace(",", mark) for mark in ("\t", ";", "|", " , ")},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "european": EUROPEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "titles with commas": "Trial, site 2\nExported, today\n\n" + EUROPEAN,
    "padded titles": "Trial é,,\nExported,2024\n,,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n,,\n\n"),
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "repeated header": CLEAN.replace("None", CLEAN.split("\n")[0] + "\nNone"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    **{f"missing {word}": CLEAN.replace(",,", f",{word},") for word in ("NA", "#N/A", "-", "null")},
    "xlsx": workbook(
        data=[
            ["Title"],
            [],
            list(TABLE),
            ["Café ", 1234.5, 3],
            ["None", "NA", "0"],
            ["£ ±", -0.25, 12],
        ]
    ),
    "parquet": TABLE.set_index("group").to_parquet(),
}


@pytest.mark.parametrize("variant", SAME)
def test_every_way_of_saving_gives_the_same_table(load, variant):
    pd.testing.assert_frame_equal(load(SAME[variant]), TABLE)


def test_random_tables_survive_any_dialect(load):
    rng = random.Random(1)
    words = ["a b", "x,y", "p;q", 'say "hi"', "é", "£", "two\nlines", "None", "yes"]
    for _ in range(60):
        rows = rng.randint(2, 12)
        numbers = [0.5] + [round(rng.uniform(-20, 20), 3) for _ in range(rows - 1)]
        frame = pd.DataFrame({"w": rng.choices(words, k=rows), "x": numbers, "k": range(rows)})
        frame = frame[rng.sample(list(frame), 3)]
        text = frame.to_csv(
            index=False,
            sep=rng.choice(",;\t"),
            decimal=rng.choice(".,"),
            quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        )
        content = text.encode(rng.choice(["utf-8", "utf-16", "utf-8-sig"]))
        pd.testing.assert_frame_equal(load(content), frame, obj=repr(text))


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(EUROPEAN.encode("cp1252"))))
    pd.testing.assert_frame_equal(load_data("-"), TABLE)


def test_r_write_table(load):
    frame = load('"g" "x"\n"1" "a b" 0.5\n"2" "c" 2\n')
    assert frame[["g", "x"]].to_numpy().tolist() == [["a b", 0.5], ["c", 2]]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x\n1,5\n2,25\n", [1.5, 2.25]),
        ("Goals scored\n\nx\n1\n2\n3\n4\n", [1, 2, 3, 4]),
        ("x\nNew York\nSan Jose\n", ["New York", "San Jose"]),
        ("x,y,\na,b,\nc,d,checked\n", ["a", "c"]),
        ("x\ty\n2\t\n3\t\n", [2, 3]),
        ("g,x\na,1.234\n", [1.234]),
        ("x;y\n1.234;0,5\n", [1234]),
        ("x;y\n1.234;0.5\n", [1.234]),
        ('x,y\n1.234,"1,2"\n2.345,3\n', [1.234, 2.345]),
        ('x,y\n1.234,"0,2"\n2.345,"0,1,2"\n', [1.234, 2.345]),
        ("x,y\n1,a;b\n2,c;d\n", [1, 2]),
        ("x;y\n" + "1;1\n" * 300 + "1,234;1\n0,5;1\n", [1] * 300 + [1.234, 0.5]),
    ],
    ids=range(12),
)
def test_what_the_file_itself_settles(load, text, values):
    assert load(text)["x"].tolist() == values


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        ("g;x\na;1.234\n", 1.234, 1234),
        ("g;x\n1,2;1.234\n", 1.234, 1234),
        ('g,x\na,"1,234"\n', 1234, 1.234),
        ("g\tx\n" + "a\t1\n" * 300 + "a\t1.234\n", 1.234, 1234),
    ],
    ids=["semicolon", "beside choices", "comma", "late"],
)
def test_an_ambiguous_number_is_refused_only_when_used(load, text, point, comma):
    frame = load(text)
    with pytest.raises(DataError, match="decimals or thousands"):
        clean_column(frame["x"])
    assert load(text, decimal=".")["x"].iloc[-1] == point
    assert load(text, decimal=",")["x"].iloc[-1] == comma


def test_repeated_names_are_refused_only_when_used(load):
    frame = load("x,x,y\n1,2,3\n")
    assert find_column(frame, "y").tolist() == [3]
    with pytest.raises(DataError, match="2 columns answer to 'x'"):
        find_column(frame, "x")


@pytest.mark.parametrize(
    ("text", "message", "rows"),
    [(CLEAN + "\nSource: us\n", "notes below", 3), (CLEAN + "a,1\n", "fewer cells.*: 5", 4)],
)
def test_doubtful_rows_are_reported(load, text, message, rows):
    with pytest.warns(BayesZooWarning, match=message):
        assert len(load(text)) == rows


REFUSED = {
    "is empty": "",
    "no data under": "a,b\n",
    "holds numbers": "1,2\n3,4\n",
    "Line 3 has 3 cells": "a,b\n1,2\n3,4,5\n6,7\n",
    "Line 302 has 3 cells": "a,b\n" + "1,2\n" * 300 + "3,4,5\n",
    "Line 2 has 3 cells": "a,b\n7,1,5\n7,2,5\n",
    "never closed": 'a,b\n1,"2\n3,4\n',
    "cut short": "a,b\né,é\né,é".encode()[:-1],
    "JSON": '{"a": [1, 2]}',
    "not plain text": bytes(range(256)),
    "20,000 columns": "a," * 20_001 + "\n1\n",
    "damaged": SAME["xlsx"][:500],
    "old or password": b"\xd0\xcf\x11\xe0",
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_cause(load, message):
    with pytest.raises(DataError, match=message):
        load(REFUSED[message])


def test_wrong_options(load):
    with pytest.raises(BayesZooError, match="decimal mark"):
        load(CLEAN, decimal=";")
    with pytest.raises(DataError, match="not a workbook"):
        load(CLEAN, sheet="data")


def test_size_limit(load, monkeypatch):
    monkeypatch.setattr(formats, "MOST_BYTES", 10)
    with pytest.raises(DataError, match="It is over"):
        load(CLEAN)


def test_a_missing_extra_gets_an_install_hint(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(DataError, match=r"pip install openpyxl"):
        load(SAME["xlsx"])


def test_sheets(load):
    content = workbook(notes=[["Read me"]], one=[["x", "y"], [1, 2]], two=[["x", "y"], [3, 4]])
    with pytest.warns(BayesZooWarning, match="Read sheet 'one'"):
        assert load(content)["x"].tolist() == [1]
    assert load(content, sheet="two")["x"].tolist() == [3]
    with pytest.raises(DataError, match="Did you mean 'two'"):
        load(content, sheet="twoo")


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_value_labels_become_levels_but_not_on_a_measurement(tmp_path, write):
    frame = pd.DataFrame({"pain": [3, 1, 2] * 10, "age": [*range(20, 49), 99]}, dtype="int32")
    labels = {"pain": {1: "mild", 2: "bad", 3: "awful"}, "age": {99: "refused"}}
    write(frame, tmp_path / "file", variable_value_labels=labels)
    loaded = load_data(tmp_path / "file")
    assert list(clean_column(loaded["pain"]).cat.categories) == ["mild", "bad", "awful"]
    assert loaded["pain"].tolist()[:3] == ["awful", "mild", "bad"]
    with pytest.raises(DataError, match="'refused' in data row 30"):
        clean_column(loaded["age"])


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_labels_on_a_scale_leave_it_numeric(tmp_path, write):
    frame = pd.DataFrame(
        {"age": [*range(55, 90)], "trust": [*range(1, 8)] * 5, "why": [1, 2, 3, 4, 4] * 7},
        dtype="int32",
    )
    labels = {
        "age": {89: "89 or older", 99: "no answer"},
        "trust": {1: "not at all", 7: "completely", 8: "don't know"},
        "why": {1: "cost", 2: "other", 3: "time", 4: "other"},
    }
    write(frame, tmp_path / "file", variable_value_labels=labels)
    loaded = load_data(tmp_path / "file")
    for name in "age", "trust":
        assert clean_column(loaded[name]).tolist() == frame[name].tolist()
    assert loaded["why"].tolist()[:4] == ["cost", "other", "time", "other"]


def test_stata_floats_are_the_numbers_that_were_typed(tmp_path):
    pd.DataFrame({"dose": np.float32([0.2, 0.1])}).to_stata(tmp_path / "file")
    assert load_data(tmp_path / "file")["dose"].tolist() == [0.2, 0.1]


@pytest.mark.parametrize(
    "codes", [["1.1", "1.10", "2.5"], ["007", "07", "12"], [str(10**18 + k) for k in range(3)]]
)
def test_codes_stay_as_typed_when_used_as_labels(load, codes):
    rows = [["code", "y"], *([code, "1"] for code in codes), [None, "1"]]
    text = "\n".join(f"{code or ''},{y}" for code, y in rows)
    for content in text, text.replace(",", ";"), workbook(data=rows):
        column = load(content)["code"]
        assert as_factor(column).tolist()[:3] == codes
        np.testing.assert_allclose(clean_column(column)[:3], np.array(codes, dtype=float))


def test_failed_formulas_are_missing(load):
    rows = [["g", "x"], ["a", 1], ["#DIV/0!", "#REF!"], ["#VALUE!", 2], ["b", "#NUM!"]]
    for content in workbook(data=rows), "\n".join(f"{g},{x}" for g, x in rows):
        frame = load(content)
        assert (frame["g"].dropna().tolist(), frame["x"].dropna().tolist()) == (["a", "b"], [1, 2])


def test_merged_cells_fill_their_rows(load):
    rows = [["Trial"], ["arm", "ann", "bob"], ["a", 1, 2], [None, 3], ["b", 5, 6], [None, 7, 8]]
    book, stream = openpyxl.load_workbook(io.BytesIO(workbook(data=rows))), io.BytesIO()
    for span in "A1:C1", "A3:A4", "A5:A7", "B4:C4":
        book["data"].merge_cells(span)
    book.save(stream)
    expected = {"arm": list("aabb"), "ann": [1, 3, 5, 7], "bob": [2, 3, 6, 8]}
    assert load(stream.getvalue()).to_dict("list") == expected


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("Windows-1251", ["Москва", "Казань"]),
        ("Windows-1250", ["Łódź", "Wrocław"]),
        ("CP932", ["東京", "大阪"]),
        ("Windows-1252", ["low £", "high £"]),
    ],
)
def test_a_code_page_is_detected_and_named(load, encoding, labels):
    content = "g,y\n{},1\n{},0\n".format(*labels).encode(encoding)
    with pytest.warns(BayesZooWarning, match=encoding):
        assert load(content)["g"].tolist() == labels


def test_the_encoding_can_be_stated(load):
    content = "g,y\nMuğla,1\n".encode("cp1254")
    assert load(content, encoding="cp1254")["g"].tolist() == ["Muğla"]
    for wrong in "utf-8", "klingon":
        with pytest.raises(DataError, match="cannot be read as"):
            load(content, encoding=wrong)


def test_polars_frames():
    pl = pytest.importorskip("polars")
    grade = pl.Series(["low", "high", "low"], dtype=pl.Enum(["low", "high"]))
    frame = pl.DataFrame({"grade": grade, "g": ["a", "b", None], "x": [1, None, 3]})
    for source in frame, frame.lazy():
        loaded = load_data(source)
        assert list(loaded["grade"].cat.categories) == ["low", "high"]
        np.testing.assert_array_equal(clean_column(loaded["x"]), [1, np.nan, 3])
    assert as_table(frame, "grade", "g").total == 2
