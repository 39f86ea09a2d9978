import numpy as np
import pandas as pd
import pytest

from bayeszoo.errors import BayesZooWarning, DataError
from bayeszoo.reading.two_way.table import as_table

COUNTS = [[5, 3], [2, 4]]
CELLS = pd.DataFrame(
    {"arm": ["a", "a", "b", "b"], "cured": ["no", "yes"] * 2, "Freq": [5, 3, 2, 4]}
)
PEOPLE = CELLS.loc[CELLS.index.repeat(CELLS.Freq), ["arm", "cured"]]


def ratings(first, second):
    return pd.DataFrame({"ann": first, "bob": second})


def rated(first, second, **options):
    return as_table(ratings(first, second), "ann", "bob", square=True, **options)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (COUNTS, {}),
        (np.array(COUNTS, dtype=float), {}),
        (pd.DataFrame(COUNTS), {}),
        (pd.DataFrame(COUNTS, columns=["no", "yes"]), {}),
        (pd.crosstab(PEOPLE.arm.to_numpy(), PEOPLE.cured.to_numpy()), {}),
        (pd.crosstab(PEOPLE.arm.to_numpy(), PEOPLE.cured.to_numpy(), margins=True), {}),
        (pd.crosstab(PEOPLE.arm.to_numpy() == "b", (PEOPLE.cured.to_numpy() == "yes") * 1), {}),
        (CELLS.pivot(index="arm", columns="cured"), {}),
        (CELLS, {}),
        (CELLS, {"rows": "arm", "columns": "cured"}),
        (CELLS.rename(columns={"Freq": "cases"}), {"counts": "cases"}),
        (PEOPLE, {}),
        (PEOPLE.assign(age=30), {"rows": "arm", "columns": "cured"}),
    ],
)
def test_every_form_gives_the_same_counts(data, options):
    assert as_table(data, **options).counts.tolist() == COUNTS


@pytest.mark.filterwarnings("ignore:Left out as totals")
@pytest.mark.parametrize(
    "text",
    [
        "arm,no,yes\na,5,3\nb,2,4\n",
        "arm,N,Y\na,5,3\nb,2,4\n",
        ";no;yes;Total\na;5;3;8\nb;2;4;6\nTotal;7;7;14\n",
        "first,1,2\n1,5,3\n2,2,4\n",
        CELLS.to_csv(index=False),
        PEOPLE.to_csv(index=False),
    ],
)
def test_files(tmp_path, text):
    path = tmp_path / "table.csv"
    path.write_text(text)
    assert as_table(path).counts.tolist() == COUNTS


def test_a_bundled_table_keeps_its_names_and_order():
    table = as_table("race_dolls", columns="doll")
    assert (table.row_name, table.row_levels) == ("child", ("white", "black"))
    assert table.counts.tolist() == [[50, 21], [48, 41]]


def test_other_variables_are_summed_over():
    by_site = pd.concat([CELLS.assign(site=site) for site in ("north", "south")])
    assert as_table(by_site, "arm", "cured").counts.tolist() == [[10, 6], [4, 8]]


def test_blank_answers_are_counted_and_reported():
    people = ratings(["x", "y", None, "x", "y"], ["x", "y", "y", "", "x"])
    table = as_table(people)
    assert (table.total, table.dropped) == (3, 2)
    assert "blank answer: 2" in table.section("").text[0]
    assert as_table(people.assign(count=[1, 1, 10, 20, 1])).dropped == 30
    assert as_table(pd.crosstab(people.ann, people.bob, dropna=False)).dropped == 2


def test_typed_zeros_stay_and_unused_categories_go():
    assert as_table([[1, 0, 2], [3, 0, 4]]).counts.shape == (2, 3)
    unused = PEOPLE.astype({"arm": pd.CategoricalDtype(["a", "b", "c"])})
    assert as_table(unused).row_levels == ("a", "b")


def test_counts_are_never_silently_taken_for_people():
    cells = CELLS.rename(columns={"Freq": "mice"})
    with pytest.raises(DataError, match="counts='mice'"):
        as_table(cells, "arm", "cured")
    assert as_table(cells, "arm", "cured", counts=1).total == 4
    with pytest.warns(BayesZooWarning, match="'frequency' was not used"):
        assert as_table(PEOPLE.assign(frequency=3), "arm", "cured").total == 14


def test_people_are_never_silently_taken_for_a_grid():
    people = pd.DataFrame({"id": list("abcd"), "ann": [1, 2, 2, 1], "bob": [1, 2, 1, 1]})
    for data in people, people.set_index("id"), people[["ann", "bob"]]:
        with pytest.raises(DataError, match="Name the two variables"):
            as_table(data)


def test_a_category_that_one_rater_never_used():
    first, second = ["a", "b", "c", "c"], ["a", "c", "c", "c"]
    crossed = pd.crosstab(np.array(first), np.array(second))
    for table in rated(first, second), as_table(crossed, square=True):
        assert table.counts.tolist() == [[1, 0, 0], [0, 0, 1], [0, 0, 2]]


def test_sides_with_different_labels_are_paired_in_order_with_a_warning():
    grid = pd.DataFrame(COUNTS, ["was well", "was ill"], ["is well", "is ill"])
    with pytest.warns(BayesZooWarning, match="was ill = is ill"):
        assert as_table(grid, square=True).counts.tolist() == COUNTS


def test_numeric_ratings_keep_their_values():
    table = rated([1, 2, 10, 5], [1.0, 4.0, 5.0, None])
    assert table.scores == (1, 2, 4, 5, 10)
    assert table.ordered


def test_the_order_of_text_levels_is_known_only_if_somebody_chose_it():
    order = ("low", "medium", "high")
    first, second = ["low", "high", "medium"], ["Low", "High", "High"]
    assert not rated(first, second).ordered
    assert not rated(pd.Categorical(first), second).ordered
    typed = pd.DataFrame([[1, 0, 0], [0, 0, 1], [0, 0, 1]], order, order)
    for table in (
        rated(first, second, levels=order),
        rated(pd.Categorical(first, order), second),
        rated(first, pd.Categorical(["low", "high", "high"], order, ordered=True)),
        as_table(typed, square=True),
        as_table(typed.to_numpy(), square=True, levels=order),
    ):
        assert (table.row_levels, table.ordered, table.scores) == (order, True, (1, 2, 3))
        assert table.counts.tolist() == typed.to_numpy().tolist()


def test_a_declared_order_counts_even_if_it_is_alphabetical():
    grades = pd.Categorical(["a", "c"], ["a", "b", "c"], ordered=True)
    table = rated(grades, grades)
    assert (table.row_levels, table.ordered) == (("a", "b", "c"), True)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([[1, 2], [3]], {}, "all of one length"),
        ([1, 2, 3], {}, "two dimensions"),
        ([[1, -2], [3, 4]], {}, "Row 1, column 2"),
        ([[1, 2], [0.5, 4]], {}, "not proportions"),
        ([[1, 2], [np.nan, 4]], {}, "write 0"),
        ([[1, 2], [np.inf, 4]], {}, "limit"),
        ([[0, 0], [0, 0]], {}, "no observations"),
        ([[1, 2]], {}, "two or more levels"),
        (np.ones((400, 400)), {}, "limit is 100,000"),
        (ratings(range(5000), range(5000)), {}, "identifier"),
        (pd.DataFrame({"arm": ["a", "b"], "events": [1, 2], "n": [9, 9]}), {}, "and trials"),
        (COUNTS, {"rows": "arm"}, "must be a DataFrame"),
        (CELLS, {"rows": "arm", "columns": "arm"}, "must differ"),
        (CELLS, {"rows": "amr"}, "Did you mean 'arm'"),
        (ratings([None, "a"], ["b", None]), {}, "blank answer"),
        ([[1, 2, 3], [4, 5, 6]], {"square": True}, "must be square"),
        (PEOPLE, {"square": True}, "no level in common"),
        (ratings(list("abc"), list("abc")), {"square": True, "levels": ["a", "b"]}, "also hold c"),
    ],
)
def test_mistakes_are_named(data, options, message):
    with pytest.raises(DataError, match=message):
        as_table(data, **options)
