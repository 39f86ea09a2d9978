"""Counts against stated proportions."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeszoo as bz

PEAS = {"round yellow": 315, "round green": 108, "wrinkled yellow": 101, "wrinkled green": 32}
RATIO = np.array([9, 3, 3, 1])


def test_a_proportion_against_one_half():
    exact = -np.log(101) - stats.binom.logpmf(60, 100, 0.5)
    assert bz.goodness_of_fit([60, 40]).log_bf10 == pytest.approx(exact, abs=1e-10)
    assert bz.goodness_of_fit([7, 3]).log_bf10 == pytest.approx(-0.254, abs=5e-4)


@pytest.mark.parametrize(
    ("concentration", "shapes"), [(0.5, [0.5] * 4), (1, [1] * 4), (5, 1 + RATIO)]
)
def test_the_factor_is_a_ratio_of_two_probabilities(concentration, shapes):
    counts = list(PEAS.values())
    test = bz.goodness_of_fit(PEAS, RATIO, concentration=concentration)
    free = stats.dirichlet_multinomial.logpmf(counts, shapes, 556)
    assert test.log_bf10 == pytest.approx(free - stats.multinomial.logpmf(counts, 556, RATIO / 16))
    classical = stats.chisquare(counts, 556 * RATIO / 16)
    assert test.chi_squared.p_value == pytest.approx(classical.pvalue)
    first = stats.beta(315 + shapes[0], 241 + sum(shapes[1:]))
    wanted = [first.mean(), first.std(), *first.ppf([0.025, 0.5, 0.975])]
    np.testing.assert_allclose(test.summary().iloc[0], wanted)
    assert test.probability("p[round yellow] > 0.55") == pytest.approx(first.sf(0.55), abs=0.01)


def test_every_form_of_the_data_gives_one_answer(tmp_path):
    wanted, stated = bz.goodness_of_fit(PEAS, RATIO).log_bf10, dict(zip(PEAS, RATIO, strict=True))
    cells = pd.DataFrame({"kind": list(PEAS), "peas": list(PEAS.values())})
    cells.to_csv(tmp_path / "peas.csv", index=False)
    answers = cells["kind"].repeat(cells["peas"])
    for data in (pd.Series(PEAS), cells, tmp_path / "peas.csv"):
        assert bz.goodness_of_fit(data, RATIO).log_bf10 == pytest.approx(wanted)
    for data in (answers, answers.value_counts(), answers.to_frame(), answers.tolist()):
        assert bz.goodness_of_fit(data, stated).log_bf10 == pytest.approx(wanted)


def test_a_named_category_that_nobody_chose_counts():
    test = bz.goodness_of_fit(pd.Series(list("aab")), {"a": 1, "b": 1, "c": 2})
    assert test.log_bf10 == pytest.approx(bz.goodness_of_fit([2, 1, 0], [1, 1, 2]).log_bf10)
    alone = bz.goodness_of_fit(pd.Series(list("aaa")), {"a": 1, "b": 1})
    assert alone.bf10 == pytest.approx(2)


def test_unnamed_proportions_are_refused_where_the_order_is_not_the_users():
    with pytest.raises(bz.DataError, match="by name"):
        bz.goodness_of_fit(pd.Series(["yes", "yes", "no"]), [0.75, 0.25])


@pytest.mark.parametrize(
    ("counts", "expected", "message"),
    [
        ([5], None, "two or more"),
        (pd.Series([1, 2, 2, 1, 3, 1]), None, "value_counts"),
        (pd.DataFrame({"x": [60, 40]}), None, "counts or one answer"),
        ([0, 0], None, "some observations"),
        ([0.6, 0.4], None, "whole counts"),
        ([[1, 2], [3, 4]], None, "one count for each"),
        ([5, 5], [1, 0], "above zero"),
        ([5, 5], [0.5, 0.3], "add up to 0.8"),
        ([5, 5], [1, 1, 1], "one expected proportion"),
        ({"a": 5, "b": 5}, {"a": 1, "c": 1}, "no level 'b'"),
    ],
)
def test_mistakes_are_named(counts, expected, message):
    with pytest.raises(bz.DataError, match=message):
        bz.goodness_of_fit(counts, expected)
