import pandas as pd
import pytest

from bayeszoo.errors import DataError
from bayeszoo.reading.columns import clean_column, drop_totals
from bayeszoo.reading.datasets import describe_dataset, list_datasets, load_data
from bayeszoo.support.resources import DATA

NAMES = sorted(path.stem for path in DATA.glob("*.csv"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", NAMES)
def test_each_set_is_complete_documented_and_left_alone_by_the_checks(name):
    frame, record = load_data(name), describe_dataset(name)
    assert list(frame) == list(record["columns"])
    assert all(record[key] for key in ("title", "description", "source", "licence"))
    assert frame.notna().all().all()
    assert len(frame) == list_datasets().loc[name, "rows"] == len(drop_totals(frame))
    for _, column in frame.items():
        pd.testing.assert_series_equal(clean_column(column), column)


@pytest.mark.parametrize("name", NAMES)
def test_the_file_reader_agrees_with_pandas_on_each_set(name):
    path = DATA / f"{name}.csv"
    pd.testing.assert_frame_equal(load_data(path), pd.read_csv(path))


@pytest.mark.parametrize(
    ("name", "column", "total"),
    [
        ("birthwt", "low", 59),
        ("orings", "failure", 7),
        ("campazzo", "attempts", 46),
        ("liverpool", "goals", 89),
        ("lung_cancer", "cases", 224),
        ("dayton", "count", 2276),
        ("housing", "Freq", 1681),
        ("aspirin", "count", 22071),
        ("votes", "count", 433),
        ("vision", "count", 7477),
        ("surveys", "count", 537),
        ("titanic", "Freq", 2201),
        ("nhanes_rooms", "people", 6833),
    ],
)
def test_published_totals(name, column, total):
    assert load_data(name)[column].sum() == total


def test_declared_order_is_kept():
    assert list(load_data("birthwt")["race"].cat.categories) == ["white", "black", "other"]
    assert load_data("hsb2")["ses"].min() == "low"
    assert not load_data("hsb2")["prog"].cat.ordered


def test_changing_a_loaded_frame_changes_nothing_else():
    first = load_data("orings")
    second = load_data(first)
    second.loc[0, "temperature"] = -1
    assert first.loc[0, "temperature"] == 53
    first.loc[0, "temperature"] = -2
    assert load_data("orings").loc[0, "temperature"] == 53


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("birthweight", "Did you mean 'birthwt'"),
        (DATA / "oring.csv", "Did you mean 'orings.csv'"),
        (DATA, "Cannot read"),
        ("a,b\n" * 500, "There is no file"),
        (None, "not NoneType"),
    ],
    ids=["name", "path", "folder", "pasted", "none"],
)
def test_unknown_sources(source, message):
    with pytest.raises(DataError, match=message):
        load_data(source)


def test_describing_an_unknown_set():
    with pytest.raises(DataError, match="Did you mean 'titanic'"):
        describe_dataset("Titanik")
