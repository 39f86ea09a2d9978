"""The recomputed values against right_values.csv.

Those come from closed forms, quadrature, maximum likelihood and importance sampling, without this
package. A posterior summary's tolerance is 0.1 posterior sd for a mean or sd, and 0.4 for a tail.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import bayeszoo as bz
from bayeszoo import thesis
from bayeszoo.thesis import stand_ins

RIGHT = pd.read_csv(Path(__file__).with_name("right_values.csv"), index_col=["id", "quantity"])
NEED_SURVEY = ["null deviance at n=400", "residual deviance at n=400", "AIC at n=400"]
NEED_SURVEY_ROWS = [("olid-4.1", quantity) for quantity in NEED_SURVEY]


@pytest.fixture(scope="module", params=[1, 20170601])
def everything(request):
    return bz.reproduce(seed=request.param, workers=1)


@pytest.mark.parametrize("entry", thesis.entries().index)
def test_values_and_verdicts_are_right(everything, entry):
    right = RIGHT.drop(NEED_SURVEY_ROWS).loc[entry]
    found = everything.set_index(["id", "quantity"]).loc[entry].loc[right.index]
    within = (found["computed"] - right["right"]).abs() <= right["tolerance"] + 1e-9
    assert found["computed"][~within].to_dict() == {}
    assert found["verdict"].to_dict() == right["verdict"].to_dict()


def test_only_the_survey_rows_are_left_uncomputed(everything):
    missing = everything[everything["computed"].isna()]
    assert missing["quantity"].tolist() == NEED_SURVEY
    assert set(missing["verdict"]) == {"needs survey file"}
    assert everything.ok


@pytest.mark.parametrize(
    ("entry", "tolerance"),
    [
        ("matsavelas-s1.7", 0.1),
        ("matsavelas-2.3", 0.01),
        ("matsavelas-s2.9", 0.01),
        ("matsavelas-3.3", 0.06),
        ("matsavelas-s3.3", 0.02),
        ("matsavelas-4.3", 2),
        ("matsavelas-s5.1", 0.005),
        ("matsavelas-5.5", 0.25),
        ("olid-3.3", 0.03),
    ],
)
def test_each_slip_returns_the_printed_numbers(everything, entry, tolerance):
    rows = everything[everything["id"] == entry].dropna(subset=["printed", "as_run"])
    assert len(rows) >= 2
    assert rows["as_run"].tolist() == pytest.approx(rows["printed"].tolist(), abs=tolerance)


@pytest.mark.parametrize(("number", "level"), [(0, "no"), (1, "yes")])
def test_varying_slopes_are_near_each_groups_own(everything, number, level):
    rows = bz.load_data("nhanes_rooms").query("partnered == @level")

    def surprise(b):
        mean = rows["people"] * np.exp(b[0] + b[1] * rows["income"] / 1e6)
        return -stats.poisson.logpmf(rows["rooms"], mean).sum()

    own = optimize.minimize(surprise, [1.5, 4], method="Nelder-Mead").x[1]
    found = everything.set_index("quantity")["computed"]
    assert found[f"varying slopes, group {number} slope mean"] == pytest.approx(own, abs=0.05)


def test_survey_rows_are_the_average_over_subsamples(tmp_path):
    rng = np.random.default_rng(0)
    income = rng.choice([1e4, 4e4, 1e5], 6000)
    rooms = 1 + rng.binomial(12, 0.3 + 2.5e-6 * income)
    survey = pd.DataFrame({"Age": 40, "HHIncomeMid": income, "HomeRooms": rooms})
    left_out = pd.DataFrame({"Age": [9, 40], "HHIncomeMid": [1e4, None], "HomeRooms": 900})
    pd.concat([survey, left_out]).to_csv(tmp_path / "survey.csv", index=False, na_rep="NA")

    picks = rng.integers(6000, size=(4000, 400))
    x, y = (income[picks] - 5e4) / 1e5, rooms[picks]
    null, mean = (np.broadcast_to(y.mean(axis=1, keepdims=True), y.shape) for _ in range(2))
    design = np.stack([np.ones_like(x), x], axis=1)
    for _ in range(6):
        information = (design * mean[:, None]) @ design.mT
        step = np.linalg.solve(information, design @ (y - mean)[..., None])
        mean = mean * np.exp((step * design).sum(axis=1))
    best, null, full = (-2 * stats.poisson.logpmf(y, m).sum(axis=1).mean() for m in (y, null, mean))

    found = bz.reproduce("olid-4.1", nhanes=tmp_path / "survey.csv").set_index("quantity")
    expected = [null - best, full - best, full + 4]
    assert found["computed"][NEED_SURVEY].tolist() == pytest.approx(expected, abs=1)
    assert set(found["verdict"][NEED_SURVEY]) == {"not recoverable"}


def test_the_stand_in_gives_back_the_printed_table():
    sample = stand_ins.olid_sample()
    line = stats.linregress(sample["poverty"], sample["rooms"])
    found = [line.intercept, line.slope, line.intercept_stderr, line.stderr]
    assert found == pytest.approx([4.48302, 0.56516, 0.18686, 0.05571], abs=1e-7)
