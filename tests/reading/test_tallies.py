import numpy as np
import pandas as pd
import pytest

import bayeszoo as bz
from bayeszoo.reading.tallies import require_counts_used
from bayeszoo.reading.two_way.table import as_table

CELLS = pd.DataFrame({"a": list("ppqq"), "b": list("xyxy"), "count": [50, 48, 52, 41]})


@pytest.mark.parametrize("blank", [np.nan, "NA"])
def test_a_blank_count_is_never_zero(blank):
    data = CELLS.assign(count=[50, 48, 52, blank])
    for call in (
        lambda: bz.fit("loglinear", data, "count ~ a * b"),
        lambda: bz.compare_formulas("loglinear", data, ["count ~ a + b", "count ~ a * b"]),
        lambda: bz.fit("logistic", data, "b ~ a", weights="count"),
    ):
        with pytest.raises(bz.DataError, match=r"'count' has .* in data row 4"):
            call()


def test_a_label_left_blank_for_as_above_does_not_empty_its_cell():
    data = CELLS.assign(a=["p", None, "q", None])
    for call in lambda: bz.fit("loglinear", data, "count ~ a * b"), lambda: as_table(data):
        with pytest.raises(bz.DataError, match="label in every row"):
            call()


@pytest.mark.parametrize(
    ("data", "used"),
    [
        (bz.load_data("titanic"), ["Survived", "Sex"]),
        (bz.load_data("titanic"), ["Survived", "Class", "Sex", "Age", "Freq"]),
        (bz.load_data("titanic").query("Freq > 0").reset_index(), ["Survived"]),
        (bz.load_data("housing").rename(columns={"Freq": "tenants"}), ["Sat", "Infl"]),
        (bz.load_data("titanic")[["Sex", "Survived", "Freq"]], ["Survived", "Sex"]),
        (CELLS[:3].assign(share=[0.33, 0.32, 0.35]), ["b", "a"]),
        (pd.DataFrame({"goals": [0, 1, 2, 4], "n": [9, 12, 7, 1]}), ["goals"]),
        (pd.DataFrame({"party": list("abc"), "votes": [9, 12, 7]}), ["party"]),
    ],
)
def test_cells_are_not_taken_for_individuals(data, used):
    with pytest.raises(bz.DataError, match="weights=1 if each row"):
        require_counts_used(data, used, "weights")


def test_rows_of_individuals_raise_no_alarm():
    rng = np.random.default_rng(1)
    for rows in [8, 12, 20, 40, 200] * 8:
        visits = pd.DataFrame({"id": np.arange(rows) // 4, "visit": np.arange(rows) % 4})
        people = pd.DataFrame({"g": rng.integers(0, 2, rows), "x": rng.normal(size=rows)})
        for design in visits, people:
            outcomes = {"y": rng.integers(0, 2, rows), "z": rng.normal(size=rows)}
            data = design.assign(**outcomes, count=rng.poisson(20, rows))
            for outcome in outcomes:
                require_counts_used(data, [outcome, *design], "weights")


@pytest.mark.parametrize(
    ("model", "formula"),
    [("logistic", "b ~ a"), ("beta_binomial", "b ~ a"), ("loglinear", "~ a + b")],
)
def test_a_weight_of_one_says_that_rows_are_individuals(model, formula):
    stated = bz.fit(model, CELLS, formula, weights=1, seed=1)
    plain = bz.fit(model, CELLS[["a", "b"]], formula, seed=1)
    pd.testing.assert_frame_equal(stated.summary(), plain.summary())
    pd.testing.assert_frame_equal(stated.predict(CELLS), plain.predict(CELLS))


def test_two_short_columns_of_ratings_are_not_a_grid():
    ratings = pd.DataFrame({"ann": [1, 2] * 10, "bob": [1, 2, 1, 1] * 5})
    assert bz.kappa(ratings).table.counts.tolist() == [[10, 0], [5, 5]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"arm": ["old", "new"], "cured": ["3O", 15], "ill": [70, 85]}, "'cured' has '3O'"),
        (CELLS.assign(count=[50, "4B", 52, 41]), "'count' has '4B'"),
        ({"arm": ["old", "new"], "cured": [3, 1], "ill": [7, 9], "% cured": [30, 10]}, "% cured"),
    ],
)
def test_the_bad_cell_of_a_table_is_named(data, message):
    with pytest.raises(bz.DataError, match=message):
        bz.independence(pd.DataFrame(data))


def test_sides_with_unrelated_labels_are_not_paired_by_guess():
    grid = pd.DataFrame([[5, 3], [2, 4]], index=["approve", "disapprove"], columns=["no", "yes"])
    with pytest.raises(bz.DataError, match="levels option"):
        as_table(grid, square=True)
