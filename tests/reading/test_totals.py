import io

import numpy as np
import pandas as pd
import pytest

from bayeszoo.errors import BayesZooWarning, DataError
from bayeszoo.reading.columns import drop_totals, read_grid
from bayeszoo.reading.datasets import load_data

pytestmark = pytest.mark.filterwarnings("error::bayeszoo.errors.BayesZooWarning")

LONG = "g,h,n\na,x,10\na,y,20\nb,x,30\nb,y,45\n"


def saved(tmp_path, text):
    path = tmp_path / "table.csv"
    path.write_text(text)
    return path


@pytest.mark.parametrize(
    "text",
    [
        ",x,y\n1,10,20\n2,30,45\n",
        "x,y\n1,10,20\n2,30,45\n",
        "Votes\n,Second,\nFirst,x,y\n1,10,20\n2,30,45\n",
        "g;x;y;Total\n1;10;20;30\n2;30;45;75\nTotal;40;65;105\n",
        "g,x,y,Row total\n1,10,20,30\n2,30,45,75\nColumn total,40,65,\n",
        "g,x,y,n\n1,10,20,30\n2,30,45,75\n",
        "g,N,x,y\n1,30,10,20\n2,75,30,45\nN,105,40,65\n",
        "g,All,x,y\nSum,105,40,65\n1,30,10,20\n2,75,30,45\n",
    ],
)
def test_grids(tmp_path, text):
    grid = read_grid(saved(tmp_path, text))
    assert grid.to_dict("index") == {"1": {"x": 10, "y": 20}, "2": {"x": 30, "y": 45}}
    assert (grid.dtypes == np.int64).all()


def test_margins_of_random_crosstabs_are_dropped():
    rng = np.random.default_rng(1)
    for _ in range(10):
        a, b = rng.integers(0, rng.integers(2, 5), (2, 60))
        with_margins = pd.crosstab(a, b, margins=True)
        for result in (drop_totals(with_margins), read_grid(with_margins)):
            np.testing.assert_array_equal(result, pd.crosstab(a, b))


def test_all_is_a_category_unless_it_adds_up(tmp_path):
    grid = read_grid(saved(tmp_path, "g,None,Some,All\na,1,2,3\nb,4,5,6\n"))
    assert list(grid) == ["None", "Some", "All"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("g,x,y\na,1,2\nb,3,4\nTotal,4,7\n", "not the sum"),
        ("g,x,y\nold,1,2\nOld,3,4\n", "repeats row labels"),
        ("arm,cured,ill,n\nold,30,70,100\nnew,15,85,101\n", "not the sum"),
        ("arm,cured,ill,enrolled\nold,30,70,100\nnew,15,85,100\n", "name it Total"),
        ("arm,cured,ill\nold,30,70\nnew,15,85\nboth,45,155\n", "name it Total"),
        ("g,x,y\na,1,\nb,3,4\n", "'y' has no value in row 'a'"),
        ("g,x,y\na,1,2.5\nb,3,4\n", "whole numbers"),
        ("1,2\n3,4\n", "row labels"),
    ],
)
def test_bad_grids(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        read_grid(saved(tmp_path, text))


@pytest.mark.parametrize(
    "totals",
    [
        "Total,,105\n",
        "TOTAL,Total,105\n",
        "All,,105\n",
        "Total,-,105\n",
        "Total,,104\n",
        "Total,x,40\nTotal,y,65\n",
        "a,Total,30\nb,Total,75\nTotal,,105\n",
        "a,Total,30\nb,Total,75\nTotal,x,40\nTotal,y,65\nTotal,Total,105\n",
    ],
)
def test_total_rows_are_not_levels(tmp_path, totals):
    declared = pd.read_csv(io.StringIO(LONG + totals), dtype={"g": "category"})
    for source in (saved(tmp_path, LONG + totals), declared):
        with pytest.warns(BayesZooWarning, match="Left out as totals"):
            frame = load_data(source)
        assert frame["n"].tolist() == [10, 20, 30, 45]
    assert list(frame["g"].cat.categories) == ["a", "b"]


def test_a_total_that_does_not_add_up_is_not_taken_for_a_level(tmp_path):
    with pytest.raises(DataError, match="rename it if it is a level"):
        load_data(saved(tmp_path, "party,n\nred,40\nblue,60\nTotal,101\n"))


def test_a_total_under_a_numeric_column(tmp_path):
    with pytest.warns(BayesZooWarning, match="data row 3"):
        frame = load_data(saved(tmp_path, "dose,n\n0.5,4\n1.125,6\nTotal,10\n"))
    assert frame["dose"].tolist() == [0.5, 1.125]


@pytest.mark.parametrize(
    "text",
    [
        "knee,pain,n\nPartial,yes,10\nPartial,no,10\nTotal,yes,15\nTotal,no,5\n",
        "knee,pain\nPartial,1\nTotal,0\nPartial,0\nTotal,1\n",
        "ate,ill\nnone,0\nsome,1\nall,1\n",
        "answer,n\nY,12\nU,3\nN,15\n",
    ],
)
def test_real_levels_that_sound_like_totals_are_kept(tmp_path, text):
    assert len(load_data(saved(tmp_path, text))) == text.count("\n") - 1


def test_a_total_below_a_level_that_sounds_like_one(tmp_path):
    with pytest.warns(BayesZooWarning, match="data row 3"):
        frame = load_data(saved(tmp_path, "party,n\nGreen,4\nAll others,6\nTotal,10\n"))
    assert frame["party"].tolist() == ["Green", "All others"]
