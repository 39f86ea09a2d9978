import json
import math

import numpy as np
import pandas as pd
import pytest

import bayeszoo as bz
from bayeszoo.display import jsonable

RATINGS = np.array([[22, 2, 2, 0], [5, 7, 14, 0], [0, 2, 36, 0], [0, 1, 17, 10]])


def cohen(counts, weights):
    p = counts / counts.sum()
    chance = p.sum(axis=1) @ weights @ p.sum(axis=0)
    return ((weights * p).sum() - chance) / (1 - chance)


def test_the_two_surveys_of_matsavelas():
    found = bz.kappa([[136, 92], [69, 240]])
    row = found.summary().loc["kappa"]
    assert row[["mean", "sd"]].tolist() == pytest.approx([0.375, 0.0403], abs=0.002)
    assert row[["2.5%", "50%", "97.5%"]].tolist() == pytest.approx(
        [0.295, 0.3754, 0.453], abs=0.005
    )
    assert found.sample_kappa == pytest.approx(0.378191, abs=1e-6)
    assert found.bands["poor"] == pytest.approx(0.73, abs=0.02)
    assert "most likely poor" in found.paragraph()
    assert json.loads(json.dumps(jsonable(found), allow_nan=False))["analysis"] == "kappa"


@pytest.mark.parametrize(("weights", "power"), [("linear", 1), ("quadratic", 2)])
def test_weights_follow_the_scores_and_keep_a_gap(weights, power):
    scores = [1, 2, 4, 5]
    truth = cohen(RATINGS, 1 - (abs(np.subtract.outer(scores, scores)) / 4) ** power)
    found = bz.kappa(pd.DataFrame(RATINGS, scores, scores).rename_axis(columns="b"), weights)
    assert found.sample_kappa == pytest.approx(truth)
    assert found.summary().loc["kappa", "50%"] == pytest.approx(truth, abs=0.015)


def test_exact_draws_agree_with_nuts():
    exact = bz.kappa("vision", "linear")
    sampled = bz.fit("kappa", "vision", weighting="linear", method="nuts", seed=1)
    assert exact.route == "exact"
    assert "diverging" in sampled.posterior.chains.stats
    first, second = exact.summary(), sampled.summary()
    assert (abs(first["mean"] - second["mean"]) < 0.12 * first["sd"]).all()
    assert second["sd"].to_numpy() == pytest.approx(first["sd"].to_numpy(), rel=0.1)


def test_empty_cells_do_not_drag_kappa_down():
    counts = 5 * np.eye(10, dtype=int) + np.diag([1, 0, 1, 0, 1, 0, 1, 0, 1], 1)
    found = bz.kappa(counts)
    assert found.summary().loc["kappa", "mean"] == pytest.approx(found.sample_kappa, abs=0.025)


def test_the_raters_can_be_swapped():
    one, other = bz.kappa(RATINGS), bz.kappa(RATINGS.T)
    assert one.evidence().log_z == pytest.approx(other.evidence().log_z)
    assert one.draws["kappa"].mean() == pytest.approx(other.draws["kappa"].mean(), abs=0.004)


def test_text_levels_need_an_order_for_weights():
    order = ["low", "medium", "high"]
    frame = pd.DataFrame({"a": order * 3, "b": ["low", "medium", "medium"] * 2 + order})
    with pytest.raises(bz.DataError, match="order of the levels"):
        bz.kappa(frame, "linear")
    truth = bz.kappa([[3, 0, 0], [0, 3, 0], [0, 2, 1]], "linear").sample_kappa
    assert bz.kappa(frame, "linear", levels=order).sample_kappa == pytest.approx(truth)


def test_an_unused_level_is_aligned_and_blanks_are_counted():
    frame = pd.DataFrame({"a": ["x", "y", "z", "z", "x"], "b": ["x", "z", "z", "z", None]})
    with pytest.warns(bz.BayesZooWarning, match="blank answer: 1"):
        found = bz.kappa(frame)
    assert found.table.counts.tolist() == [[1, 0, 0], [0, 0, 1], [0, 0, 2]]


def test_one_level_for_everything_gets_no_reading():
    found = bz.kappa([[20, 0], [0, 0]])
    assert math.isnan(found.sample_kappa)
    assert "next to nothing" in found.paragraph()


def test_questions_about_the_prior():
    found = bz.kappa([[136, 92], [69, 240]])
    assert found.probability("kappa < 0.4") == found.bands["poor"]
    assert found.prior_draws().draws["agreement"].mean() == pytest.approx(0.5, abs=0.01)
    narrow, usual = found.sensitivity([0.25, 1])["kappa"]
    assert narrow < usual - 0.02


def test_refuses_unknown_weights():
    with pytest.raises(bz.BayesZooError, match="quadratic"):
        bz.kappa(RATINGS, "quadratc")
