"""by, at and scale, against the formula of a logistic regression."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import bayeszoo as bz
from bayeszoo.cli import main

BIRTHS = bz.load_data("birthwt")


@pytest.fixture(scope="module")
def fit():
    return bz.fit("logistic", BIRTHS, "low ~ lwt + smoke * race", seed=1)


def risks(fit, rows=BIRTHS, **changes):
    rows = rows.assign(**changes)
    black, other = rows.race == "black", rows.race == "other"
    columns = [rows.lwt, rows.smoke, black, other, rows.smoke * black, rows.smoke * other]
    return expit(fit.draws.to_numpy() @ np.array([np.ones(len(rows)), *columns], float))


@pytest.mark.parametrize(
    ("scale", "compare"),
    [
        ("difference", lambda b, a: b.mean(axis=1) - a.mean(axis=1)),
        ("ratio", lambda b, a: b.mean(axis=1) / a.mean(axis=1)),
        ("odds_ratio", lambda b, a: np.exp(logit(b.mean(axis=1)) - logit(a.mean(axis=1)))),
        ("link", lambda b, a: (logit(b) - logit(a)).mean(axis=1)),
    ],
)
def test_each_scale_by_a_factor(fit, scale, compare):
    found, black = fit.contrasts("smoke", by="race", scale=scale), BIRTHS[BIRTHS.race == "black"]
    truth = compare(risks(fit, black, smoke=1), risks(fit, black, smoke=0))
    np.testing.assert_allclose(found.draws["smoke[1 - 0] | race=black"], truth)
    assert list(found) == ["mean", "sd", "2.5%", "50%", "97.5%", "p_positive"]
    row = found.loc["1 - 0", "black"]
    assert (row["50%"], row["p_positive"]) == pytest.approx(
        (np.median(truth), np.mean(truth > ("ratio" in scale)))
    )


def test_a_measurement_has_a_ratio_for_one_unit_more(fit):
    truth = risks(fit, lwt=BIRTHS.lwt + 1).mean(axis=1) / risks(fit).mean(axis=1)
    np.testing.assert_allclose(fit.marginal_effects("lwt", scale="ratio").draws["lwt"], truth)


def test_at_sets_values_and_a_list_adds_a_level(fit):
    slopes = fit.marginal_effects("lwt", at={"lwt": [100, 150], "race": "Other"})
    assert slopes.index.tolist() == [("lwt", 100), ("lwt", 150)]
    risk = risks(fit, lwt=150, race="other")
    truth = fit.draws.lwt * (risk * (1 - risk)).mean(axis=1)
    np.testing.assert_allclose(slopes.draws.iloc[:, 1], truth, rtol=1e-5)
    change = fit.contrasts("lwt", at={"lwt": [100, 150]}).draws["lwt[150 - 100]"]
    np.testing.assert_allclose(change, (risks(fit, lwt=150) - risks(fit, lwt=100)).mean(axis=1))


def test_means_are_indexed_by_level(fit):
    assert fit.means("race").index.tolist() == ["white", "black", "other"]
    found = fit.means("smoke", "race").loc[(1, "black"), "mean"]
    assert found == pytest.approx(risks(fit, smoke=1, race="black").mean())
    assert fit.means()["mean"].item() == pytest.approx(risks(fit).mean())


def test_rows_count_by_their_weights_and_trials():
    cells = BIRTHS.groupby(["smoke", "race"], as_index=False).low.agg(["sum", "size"])
    fit = bz.fit("logistic", cells, "sum ~ smoke + race", trials="size", seed=1)
    truth = fit.predict_draws(BIRTHS.assign(smoke=1)).mean(axis=1)
    np.testing.assert_allclose(fit.means("smoke").draws["smoke[1]"], truth)


@pytest.mark.parametrize(("scale", "compare"), [("difference", np.subtract), ("ratio", np.divide)])
def test_differences_of_differences(fit, scale, compare):
    gaps = fit.contrasts("smoke", by="race", scale=scale)
    truth = compare(gaps.draws.iloc[:, 2], gaps.draws.iloc[:, 0])
    assert gaps.differences().loc[("1 - 0", "other - white"), "mean"] == pytest.approx(truth.mean())
    statement = "smoke[1 - 0] | race=white > smoke[1 - 0] | race=other"
    assert gaps.probability(statement) == np.mean(truth < (scale == "ratio"))


def test_number_needed_to_treat(fit):
    gaps = fit.contrasts("smoke", by="race")
    (_, white), _, (_, other) = gaps.number_needed_to_treat().iterrows()
    assert white["events"] == "more"
    assert white[["upper", "nnt", "lower"]].tolist() == pytest.approx(list(1 / gaps.iloc[0, 2:5]))
    assert (other["upper"], other["opposite"]) == (np.inf, pytest.approx(-1 / gaps.iloc[2, 2]))
    with pytest.raises(bz.BayesZooError, match="difference in probability"):
        fit.contrasts("smoke", scale="ratio").number_needed_to_treat()


def test_a_table_plots_pickles_and_narrates(fit):
    gaps = pickle.loads(pickle.dumps(fit.contrasts("smoke", by="race", scale="ratio")))
    axes = gaps.plot().axes[0]
    np.testing.assert_allclose(axes.lines[0].get_xdata(), gaps["50%"])
    assert axes.get_xscale() == "log"
    assert f"race=black, {gaps['50%'].iloc[1]:.2f} [" in gaps.paragraph()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "age"}, "columns that the model uses"),
        ({"by": "race", "at": {"race": "white"}}, "named twice"),
        ({"at": {"race": "purple"}}, "no level 'purple'"),
        ({"at": {"lwt": "heavy"}}, "must give lwt numbers"),
        ({"at": {"lwt": []}}, "no value"),
        ({"at": "lwt"}, "at is a dict"),
        ({"at": {"lwtt": 1}}, "Did you mean 'lwt'"),
        ({"scale": "odds"}, "Unknown scale"),
        ({"groups": "average"}, "group term"),
    ],
)
def test_mistakes_are_named(fit, options, message):
    with pytest.raises(bz.BayesZooError, match=message):
        fit.contrasts("smoke", **options)


def test_the_command_gives_the_same(fit, tmp_path, capsys):
    saved, table = str(fit.save(tmp_path / "fit.nc")), tmp_path / "gaps.csv"
    asked = ["--contrasts", "smoke", "--by", "race", "--at", "lwt=120", "--scale", "ratio"]
    assert main(["show", saved, *asked, "--json", "--table", str(table)]) == 0
    found = pd.DataFrame(json.loads(capsys.readouterr().out)["contrasts"])
    truth = fit.contrasts("smoke", by="race", at={"lwt": 120}, scale="ratio")["mean"]
    assert found["race"].tolist() == ["white", "black", "other"]
    np.testing.assert_allclose([found["mean"], pd.read_csv(table)["mean"]], [truth, truth])
    assert main(["show", saved, "--scale", "ratio"]) != 0
    assert "--scale has no effect" in capsys.readouterr().err


def test_a_log_linear_model_reports_conditional_odds_ratios():
    cells = pd.DataFrame({"a": list("xxyy"), "b": list("uvuv"), "n": [400, 100, 100, 400]})
    fit = bz.fit("loglinear", cells, "n ~ a * b", seed=1)
    assert fit.summary(ratios=True)["50%"].to_dict() == {"a[y]:b[v]": pytest.approx(16, rel=0.02)}
    assert "sum coding" in str(fit)
    for text in str(fit), fit.paragraph():
        assert "conditional odds ratio" in text.lower()
        assert "rate ratio" not in text.lower()
    assert bz.fit("loglinear", cells, "n ~ a + b", seed=1).summary(ratios=True).empty


def test_odds_ratios_are_given_at_each_level_that_they_depend_on():
    counts = np.array([400, 100, 200, 300, 100, 500, 250, 150, 300, 200, 100, 600])
    cells = pd.MultiIndex.from_product([list("pq"), list("xy"), list("uvw")])
    cells = cells.to_frame(index=False, name=list("cab")).assign(n=counts)
    found = bz.fit("loglinear", cells, "n ~ a * b * c", seed=1).summary(ratios=True)["50%"]
    assert found["a[y]:b[w] | c[p]"] == pytest.approx(400 * 500 / (200 * 300), rel=0.03)
    assert found["a[y]:b[w] | c[q]"] == pytest.approx(250 * 600 / (300 * 200), rel=0.03)
