import datetime
import itertools
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from bayeszoo.errors import BayesZooWarning, DataError
from bayeszoo.reading.columns import as_binary, as_counts, as_factor, clean_column, find_column
from bayeszoo.reading.datasets import load_data
from bayeszoo.reading.two_way.table import as_table

pytestmark = pytest.mark.filterwarnings("error::bayeszoo.errors.BayesZooWarning")


def column(values, dtype=None):
    return pd.Series(values, dtype=dtype, name="x")


def test_finding_a_column():
    frame = pd.DataFrame([[1, 2, 3, 4]], columns=["age", "Age", " Taille e\u0301 ", 2020])
    found = [find_column(frame, name).item() for name in ("age", "Age", "taille é", "2020")]
    assert found == [1, 2, 3, 4]
    with pytest.raises(DataError, match="2 columns answer"):
        find_column(frame, "AGE")
    with pytest.raises(DataError, match="Did you mean"):
        find_column(frame, "agee")


@pytest.mark.parametrize(
    ("series", "values", "dtype"),
    [
        (column([" 1", "2 "]), [1, 2], "int64"),
        (column(["1,5", "n/a", "-", 2.125]), [1.5, np.nan, np.nan, 2.125], "float64"),
        (column(["$1,200.50", "$3"]), [1200.5, 3], "float64"),
        (column(["12%", "\N{MINUS SIGN}7 %"]), [12, -7], "int64"),
        (column([Decimal("1.125"), None]), [1.125, np.nan], "float64"),
        (column([1, None], "Int64"), [1, np.nan], "float64"),
        (column([1, 2], "int32[pyarrow]"), [1, 2], "int64"),
        (column(["TRUE", "false"]), [1, 0], "bool"),
        (column([True, None]), [1, np.nan], "boolean"),
        (column([None, None]), [np.nan, np.nan], "float64"),
    ],
)
def test_numbers_however_stored(series, values, dtype):
    cleaned = clean_column(series)
    np.testing.assert_array_equal(cleaned.to_numpy(dtype=float), values)
    assert (cleaned.dtype, cleaned.name) == (dtype, "x")


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (["dose 10", "dose 2", "NA", "", "-"], ["dose 2", "dose 10"]),
        (["None", "Na", "null"], ["Na", "None", "null"]),
        (["+", "-"], ["+", "-"]),
        (["0", "1", "2", "3+"], ["0", "1", "2", "3+"]),
        (pd.Categorical(["b"], ["c", "b", "a"]), ["c", "b", "a"]),
    ],
)
def test_levels(values, levels):
    assert list(clean_column(column(values)).cat.categories) == levels


@pytest.mark.parametrize(
    ("usual", "other"),
    [
        ("male", "MALE"),
        ("No", "no"),
        ("M", "m"),
        ("Arm A", "arm a"),
        ("dose 1", "dose1"),
        ("yes", "yes."),
        ("no", "\uff4e\uff4f"),
    ],
)
def test_one_word_typed_two_ways_merges_into_the_commonest(usual, other):
    with pytest.warns(BayesZooWarning, match="merged"):
        cleaned = clean_column(column([other, usual, usual, f" {usual}", "else"]))
    assert cleaned.tolist() == [usual] * 4 + ["else"]


@pytest.mark.parametrize(
    "codes", [("AABB", "AaBb"), ("AABB", "aabb"), ("Rr", "rr"), ("x7Qa", "x7qa"), ("1 2", "12 ")]
)
def test_codes_are_merged_or_kept_only_on_request(codes):
    data = {"x": [codes[0], *codes, "wild"]}
    with pytest.raises(DataError, match='spellings="keep"'):
        clean_column(load_data(data)["x"])
    for choice, levels in ("keep", 3), ("merge", 2):
        assert clean_column(load_data(data, spellings=choice)["x"]).nunique() == levels


@pytest.mark.parametrize("levels", [["AABB", "AaBb", "aabb"], ["EU", "NA", "-"], ["no", "No", "?"]])
def test_declared_levels_are_never_altered(levels):
    declared = column(pd.Categorical(levels, levels))
    pd.testing.assert_series_equal(as_factor(declared), declared)


def test_levels_that_differ_in_case_stay_apart_in_tables():
    genes = pd.Categorical(np.repeat(["AA", "Aa", "aa"], 10))
    pairs = pd.DataFrame({"first": genes, "second": genes})
    for table in pairs, pd.crosstab(pairs["first"], pairs["second"]):
        np.testing.assert_array_equal(as_table(table, square=True).counts, 10 * np.eye(3))


def test_short_floats_are_the_numbers_that_were_typed():
    assert clean_column(column([0.2, 0.1], "float32")).tolist() == [0.2, 0.1]


def test_long_identifiers_stay_apart_or_are_refused():
    ids = [10**18 + 1, 10**18 + 2, None]
    assert as_factor(column(ids, "Int64")).nunique() == 2
    with pytest.raises(DataError, match="too long"):
        as_factor(column(ids, float))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1.0, np.inf], "'inf' in data row 2"),
        ([*map(str, range(200)), "twelve"], "'twelve' in data row 201"),
        ([*map(str, range(20)), "<5"], "'<5' in data row 21"),
        ([*map(str, range(20)), *["refused"] * 30], "text in 29 more"),
        (["1", "2", "none"], "'none'"),
        (["1.5", "2.5", "3,5"], "'3,5'.*other decimal mark"),
        ([f"{n} kg" for n in range(20)], "unit"),
        (["AA", "Aa", "aa"], "differ only in case"),
        (["2024-01-31", "2024-02-01"], "dates"),
        (["31.01.2024"], "dates"),
        ([datetime.date(2024, 1, 31)], "dates"),
        (pd.date_range("2024", periods=2), "dates"),
        ([[1], [2]], "lists"),
    ],
)
def test_spoilt_columns(values, message):
    with pytest.raises(DataError, match=message):
        clean_column(column(values))


def test_factors():
    assert list(as_factor(column([10.0, 1.0, np.nan, 2.5])).cat.categories) == ["1", "2.5", "10"]
    assert as_factor(column(["1", "2", "3", "X", "X"])).nunique() == 4
    declared = as_factor(column(pd.Categorical([1, 4], [4, 3, 1], ordered=True)))
    assert (list(declared.cat.categories), declared.cat.ordered) == (["4", "3", "1"], True)
    with pytest.raises(DataError, match="'3o'"):
        as_factor(column(["1", "2", "3o"]))


def test_counts():
    counts = as_counts(column([3.0, 0.0]), "trials")
    assert (counts.tolist(), counts.dtype) == ([3, 0], np.int64)


@pytest.mark.parametrize("bad", [-1, 0.5, np.nan, 1e30, "many", "3+"])
def test_bad_counts(bad):
    with pytest.raises(DataError, match=r"row 2 .*trials must be whole"):
        as_counts(column([1, bad]), "trials")


@pytest.mark.parametrize(
    ("other", "event"),
    [
        (0, 1),
        (1, 2),
        (-1, 1),
        (False, True),
        ("No", "Yes"),
        ("nein", "ja"),
        ("control", "case"),
        ("not cured", "cured"),
        ("unemployed", "employed"),
    ],
)
def test_the_modelled_level_ignores_row_and_category_order(other, event):
    for rows, order in itertools.product(itertools.permutations([other, event]), repeat=2):
        for series in (column(list(rows)), column(pd.Categorical(rows, order))):
            outcome, name = as_binary(series)
            assert (outcome.tolist(), name) == ([row == event for row in rows], str(event))


@pytest.mark.parametrize(
    ("values", "success", "outcome", "name"),
    [
        (["red", "blue"], None, [1, 0], "red"),
        (["yes", "no"], "NO", [0, 1], "no"),
        ([1.0, 2.0], 1, [1, 0], "1"),
        ([0, 0], None, [0, 0], "1"),
        (["no"], "yes", [0], "yes"),
    ],
)
def test_other_outcomes(values, success, outcome, name):
    result = as_binary(column(values), success)
    assert (result[0].tolist(), result[1]) == (outcome, name)


@pytest.mark.parametrize(
    ("values", "success", "message"),
    [
        ([0, 1, 2], None, "two levels"),
        ([2, 2], None, "either outcome"),
        ([0, None, 1], None, "no value in data row 2"),
        (["yes", "no"], "yess", "Did you mean 'yes'"),
    ],
)
def test_bad_outcomes(values, success, message):
    with pytest.raises(DataError, match=message):
        as_binary(column(values), success)
