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
from bayeszoo.reading.columns import clean_column, find_column
from bayeszoo.reading.datasets import load_data

pytestmark = pytest.mark.filterwarnings("error::bayeszoo.errors.BayesZooWarning")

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
        content = text.encode(rng.choice(["utf-8", "utf-16", "cp1252"]))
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
        ("x,y\n1,a;b\n2,c;d\n", [1, 2]),
        ("x;y\n" + "1;1\n" * 300 + "1,234;1\n0,5;1\n", [1] * 300 + [1.234, 0.5]),
    ],
    ids=range(10),
)
def test_what_the_file_itself_settles(load, text, values):
    assert load(text)["x"].tolist() == values


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        ("g;x\na;1.234\n", 1.234, 1234),
        ('g,x\na,"1,234"\n', 1234, 1.234),
        ("g\tx\n" + "a\t1\n" * 300 + "a\t1.234\n", 1.234, 1234),
    ],
    ids=["semicolon", "comma", "late"],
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
