"""Predictions and effects for fitted, typical, average and new groups."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, roots_hermitenorm

import bayeszoo as bz

pytestmark = pytest.mark.filterwarnings("error::bayeszoo.errors.BayesZooWarning")
NODES, WEIGHTS = roots_hermitenorm(80)
WEIGHTS = WEIGHTS / WEIGHTS.sum()


def quickly(*arguments, **options):
    with warnings.catch_warnings(action="ignore"):
        return bz.fit(*arguments, seed=1, chains=1, draws=200, **options)


@pytest.fixture(scope="module")
def herds():
    return quickly("logistic", "cbpp", "incidence ~ C(period) + (1 | herd)", trials="size")


def test_each_choice_and_its_name(herds):
    draws, rows = herds.draws, {"period": 1, "herd": [1, 2]}
    centre, sd = draws["Intercept"].to_numpy(), draws["sd(Intercept | herd)"].to_numpy()
    truths = {
        "fitted": expit(centre + draws["Intercept | herd[1]"]),
        "typical": expit(centre),
        "average": expit(centre[:, None] + sd[:, None] * NODES) @ WEIGHTS,
    }
    for groups, truth in truths.items():
        found = herds.predict_draws(rows, groups=groups)[:, 0]
        np.testing.assert_allclose(found, truth, atol=0.03 * truth.std() * (groups == "average"))
        assert herds.predict(rows, groups=groups)["groups"].tolist() == [groups] * 2
    new = herds.predict_draws(rows, groups="new")
    standard = (np.log(new / (1 - new)) - centre[:, None]) / sd[:, None]
    np.testing.assert_allclose(np.cov(standard.T), np.eye(2), atol=0.25)
    assert herds.means("period", groups="average")["mean"][1] == pytest.approx(truth.mean(), 1e-3)


def test_without_the_column_the_average_is_used(herds):
    found = herds.predict({"period": 1})
    assert found[["groups", "period"]].to_numpy().tolist() == [["average", 1]]
    unread = herds.predict({"period": 1, "herd": [None, 99]}, groups="average")
    np.testing.assert_allclose(unread["mean"], found["mean"][0])
    with pytest.warns(bz.BayesZooWarning, match="herd 99"):
        assert herds.predict({"period": 1, "herd": [1, 99]}).groups.tolist() == ["fitted", "new"]
    assert herds.predict({"period": 1, "herd": 99}, groups="new").groups[0] == "new"
    with pytest.raises(bz.DataError, match="lack herd"):
        herds.predict({"period": 1}, groups="fitted")


def test_the_average_allows_for_correlated_slopes_and_for_each_grouping():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"g": np.arange(120) % 12, "h": np.arange(120) // 12})
    rows["x"] = rng.uniform(0, 2, 120)
    rows["y"] = rng.poisson(np.exp(1 + rng.normal(0, 0.4, 12)[rows.g] * (1 + rows.x)))
    fit = quickly("poisson", rows, "y ~ x + (1 + x | g) + (1 | h)")
    draws = fit.draws
    a, b = draws["sd(Intercept | g)"], 2 * draws["sd(x | g)"]
    variance = a**2 + b**2 + 2 * a * b * draws["cor(Intercept, x | g)"]
    truth = np.exp(draws.Intercept + 2 * draws.x + draws["Intercept | h[3]"] + variance / 2)
    np.testing.assert_allclose(fit.predict_draws({"x": 2, "h": 3})[:, 0], truth, rtol=0.02)
    assert fit.predict({"x": 2, "h": 3}).groups[0] == "g: average, h: fitted"


def test_the_average_over_several_linear_predictors():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"g": np.arange(200) % 10})
    rows["y"] = (rng.normal(0, 1, (10, 3))[rows.g] + rng.gumbel(size=(200, 3))).argmax(axis=1)
    fit = quickly("multinomial", rows, "y ~ 1 + (1 | g)")
    draw = fit.draws.iloc[0]
    scores = np.exp([0, *draw[:2]] + draw[2:5].to_numpy() * rng.normal(size=(200_000, 3)))
    truth = (scores / scores.sum(axis=1, keepdims=True)).mean(axis=0)
    np.testing.assert_allclose(fit.predict_draws(groups="average")[0, 0], truth, atol=0.003)


@pytest.mark.parametrize("groups", ["typical", "average", "new"])
def test_a_spline_keeps_its_curve(groups):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.uniform(-2, 2, 100), "g": np.arange(100) % 10})
    fit = quickly("linear", rows.assign(y=rows.x**2 + rng.normal(0, 0.1, 100)), "y ~ s(x) + (1|g)")
    found = fit.predict({"x": [-1.5, 0, 1.5]}, groups=groups)["mean"]
    np.testing.assert_allclose(found, [2.25, 0, 2.25], atol=0.1)


def test_the_effect_plot_shows_a_curve_that_the_groups_absorb():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"id": np.arange(900) // 10})
    rows["x"] = np.linspace(-2, 2, 90)[rows.id]
    rows["y"] = 1 * (rng.random(900) < expit(rows.x**2 - 1.5))
    fit = quickly("logistic", rows, "y ~ x + (1 | id)")
    figure = fit.plot("effect")
    band, dots = figure.axes[0].collections
    heights = dots.get_offsets()[:, 1]
    assert min(heights[0], heights[-1]) > 0.7 > 0.3 > heights[len(heights) // 2]
    assert np.ptp(band.get_paths()[0].vertices[:, 1]) < 0.35
