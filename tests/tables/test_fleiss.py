import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeszoo as bz
from bayeszoo.cli import main

DIAGNOSES = bz.load_data("diagnoses")
GAPS = DIAGNOSES.mask(np.random.default_rng(1).random(DIAGNOSES.shape) < 0.4)
LONG = GAPS.melt(var_name="who", value_name="said", ignore_index=False).reset_index(names="case")


def test_fleiss_s_own_figures():
    found = bz.fleiss_kappa("diagnoses")
    assert found.sample_kappa == pytest.approx(0.430, abs=5e-4)
    medians = found.summary()["50%"].filter(like="[")
    np.testing.assert_allclose(medians, [0.245, 0.245, 0.520, 0.471, 0.566], atol=0.03)


def test_the_tails_of_agreement_are_those_of_its_beta():
    pairs = [["a", "a"]] * 6 + [["b", "b"]] * 3 + [["a", "b"]] * 2
    draws = bz.fleiss_kappa(pairs).draws["agreement"]
    assert stats.kstest(draws, stats.beta(9.5, 2.5).cdf).statistic < 0.025


def test_every_form_of_the_data_gives_one_answer():
    wide = bz.fleiss_kappa(GAPS).summary()
    long = bz.fleiss_kappa(LONG, item="case", rating="said", rater="who").summary()
    counts = pd.crosstab(LONG["case"], LONG["said"]).reset_index(drop=True)
    pd.testing.assert_frame_equal(long, wide)
    pd.testing.assert_frame_equal(bz.fleiss_kappa(counts, counts=True).summary(), wide)


def test_weighted_kappa_with_missing_ratings_finds_the_truth():
    rng = np.random.default_rng(1)
    truth, scores = rng.integers(2, size=(4000, 1)), np.array([1, 2, 5])
    chances = np.array([[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]])
    values = scores[(rng.random((4000, 4, 1)) > chances.cumsum(axis=1)[truth]).sum(axis=2)]
    frame = pd.DataFrame(values).mask(rng.random(values.shape) < 0.3)
    # With quadratic weights, kappa is the correlation of two ratings of one item.
    means, square = chances @ scores, (chances @ scores**2).mean()
    correlation = means.var() / (square - means.mean() ** 2)
    found = bz.fleiss_kappa(frame, "quadratic").summary().loc["kappa"]
    assert abs(found["mean"] - correlation) < 3 * found["sd"] < 0.04


def test_perfect_agreement_on_a_few_items_is_not_certain():
    low, _, high = bz.fleiss_kappa([["a"] * 3, ["b"] * 3] * 4).summary().loc["kappa"].iloc[2:]
    assert 0.3 < low < 0.7 < high < 1


def test_a_third_rater_who_settles_disputes_is_noticed():
    rows = [["a", "a", None], ["b", "b", None], ["a", "b", "a"]] * 15
    with pytest.warns(bz.BayesZooWarning, match="settle disputes"):
        bz.fleiss_kappa(rows)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DIAGNOSES.reset_index(), {}, "index does not hold"),
        (LONG, {}, "item and rating"),
        (LONG, {"item": "case"}, "one of the three"),
        (pd.concat([LONG] * 2), {"item": "case", "rating": "said", "rater": "who"}, "before"),
        ([[3, 0, 0], [1, 2, 0], [0, 1, 2], [0, 0, 3]], {}, "counts=True"),
        (DIAGNOSES, {"weights": "linear"}, "order"),
        (DIAGNOSES, {"raters": ["rater1"]}, "two or more"),
        ([["a", "a", "a"]] * 4, {}, "same level"),
        ({"x": ["a", None], "y": [None, "b"]}, {"raters": ["x", "y"]}, "rated twice"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(bz.BayesZooError, match=message):
        bz.fleiss_kappa(data, **options)


def test_the_command_line_reads_long_data(tmp_path, capsys):
    LONG.to_csv(path := tmp_path / "long.csv", index=False)
    assert main(["fleiss-kappa", str(path), "--item", "case", "--rating", "said", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["sample_kappa"] == pytest.approx(bz.fleiss_kappa(GAPS).sample_kappa)
