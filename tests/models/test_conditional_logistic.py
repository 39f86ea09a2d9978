import itertools

import numpy as np
import pandas as pd
import pytest
from oracles import at_random_points
from scipy import special, stats

import bayeszoo as bz

MODEL, INFERT = "conditional_logistic", "case ~ spontaneous + induced + strata(stratum)"
RNG = np.random.default_rng(3)
SIZES, CASES = [2, 5, 3, 6, 4, 4], [1, 2, 2, 4, 1, 3]
ROWS = pd.DataFrame(
    {
        "set": np.repeat(range(6), SIZES),
        "y": np.concatenate([np.arange(size) < k for size, k in zip(SIZES, CASES, strict=True)]),
        "x": RNG.normal(5, 2, 24),
        "shift": RNG.normal(size=24),
    }
).sample(frac=1, random_state=1)


def subsets(members, slope):
    """Every way for the set's cases to fall, and the probability of each."""
    eta = (slope * members.x + members["shift"]).to_numpy()
    ways = np.array(
        [
            np.isin(range(len(eta)), chosen)
            for chosen in itertools.combinations(range(len(eta)), members.y.sum())
        ]
    )
    return ways, special.softmax(ways @ eta)


@pytest.fixture(scope="module")
def infert():
    return bz.fit(MODEL, "infert", INFERT, seed=1)


def test_the_density_sums_over_every_subset(engine):
    within = ROWS.x - ROWS.groupby("set").x.transform("mean")
    formula = "y ~ x + offset(shift) + strata(set)"
    for value, at in at_random_points(MODEL, ROWS, formula, engine, free=["beta"]):
        expected = stats.norm.logpdf(at["beta"][0], 0, 2 / within.std(ddof=0))
        for _, members in ROWS.groupby("set"):
            ways, chances = subsets(members, at["beta"][0])
            expected += np.log(chances[(ways == members.y.to_numpy()).all(axis=1)].item())
        assert value == pytest.approx(expected, abs=1e-6)


def test_a_prediction_is_each_members_chance_of_being_a_case():
    fit = bz.fit(MODEL, ROWS, "y ~ x + offset(shift) + strata(set)", seed=1)
    found = pd.Series(fit.predict_draws()[0], ROWS.index)
    for _, members in ROWS.groupby("set"):
        ways, chances = subsets(members, fit.draws["x"][0])
        np.testing.assert_allclose(found[members.index], chances @ ways)


def test_infert_matches_clogit(infert):
    # From the R package survival.
    classical = infert.maximum_likelihood()
    np.testing.assert_allclose(classical.table["estimate"], [1.98588, 1.40901], atol=1e-4)
    np.testing.assert_allclose(classical.table["se"], [0.35244, 0.36071], atol=1e-4)
    assert classical.log_likelihood == pytest.approx(-64.20224, abs=1e-4)
    assert infert.summary(ratios=True).loc["spontaneous", "50%"] == pytest.approx(7.3, rel=0.06)
    assert len(infert.loo().pointwise) == 83


def test_an_effect_changes_one_member_against_its_rivals(infert):
    rows, slope = bz.load_data("infert"), infert.draws["spontaneous"].to_numpy()
    chance = infert.predict_draws()
    expected = slope * (chance * (1 - chance)).mean(axis=1)
    found = infert.marginal_effects("spontaneous")
    assert len(chance.T) == len(rows)
    assert found["mean"].item() == pytest.approx(expected.mean(), rel=0.01)


def test_sets_that_say_nothing_are_dropped_with_what_is_constant_in_a_set(infert):
    rows = bz.load_data("infert")
    extra = rows.head(4).assign(stratum=[100, 100, 101, 101], case=[0, 0, 1, 1])
    with pytest.warns(bz.BayesZooWarning) as caught:
        fit = bz.fit(MODEL, pd.concat([extra, rows]), f"{INFERT} + age", seed=1)
    assert "Dropped 2 sets that lack a case or a control" in str(caught[0].message)
    assert "constant within sets" in str(caught[1].message)
    assert fit.evidence().log_z == pytest.approx(infert.evidence().log_z, abs=0.01)


@pytest.mark.parametrize(
    ("model", "formula", "options", "message"),
    [
        (MODEL, "y ~ x", {}, "needs its sets named"),
        ("logistic", "y ~ x + strata(set)", {}, "is for the conditional_logistic"),
        (MODEL, "y ~ shift + strata(x)", {}, "No set of x has both"),
        (MODEL, "y ~ x + strata(set)", {"weights": "w"}, "A weight counts whole sets"),
        (MODEL, "cbind(w, w) ~ x + strata(set)", {}, "a row for each member"),
    ],
)
def test_bad_input_is_explained(model, formula, options, message):
    with pytest.raises(bz.BayesZooError, match=message):
        bz.fit(model, ROWS.assign(w=np.arange(24) + 1), formula, **options)


def test_a_coefficient_for_each_small_set_points_here():
    with pytest.warns(bz.BayesZooWarning, match=r"conditional_logistic model with strata\(stratum"):
        bz.fit("logistic", "infert", "case ~ spontaneous + C(stratum)", seed=1, draws=200)


def test_the_null_model_has_no_parameters_and_still_compares():
    found = bz.compare_formulas(MODEL, "infert", ["case ~ strata(stratum)", INFERT], seed=1)
    null, chance = (
        found.iloc[list(found.index).index("case ~ strata(stratum)")],
        -82 * np.log(3) - np.log(2),
    )
    assert [null["log_z"], null["elpd_loo"], -null["aic"] / 2] == pytest.approx([chance] * 3)
    fit = found.fits["case ~ strata(stratum)"]
    assert fit.predict()["mean"].sum() == pytest.approx(83)
    assert "83 sets" in str(fit)
