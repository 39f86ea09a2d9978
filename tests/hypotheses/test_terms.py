import math

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayeszoo as bz


def gap(model, data, larger, smaller, **options):
    """The log Bayes factor of two formulas, and its error."""
    first, second = (
        bz.fit(model, data, one, seed=2, **options).evidence() for one in (larger, smaller)
    )
    return first.log_z - second.log_z, math.hypot(first.mcse, second.mcse)


def assert_agrees(row, truth, error):
    assert row["reliable"]
    assert row["log_bf"] == pytest.approx(truth, abs=4 * math.hypot(row["mcse"], error))


@pytest.fixture(scope="module")
def schools():
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"g": np.repeat(list("abcdefgh"), 6), "x": rng.normal(size=48)})
    return data.assign(y=2 * data.x + np.repeat(rng.normal(size=8), 6) + rng.normal(size=48))


def test_each_term_is_tested_without_the_interactions_that_contain_it(births):
    table = bz.fit("linear", births, "bwt ~ lwt + smoke * race", seed=1).test_terms()
    for term, larger, smaller in [
        ("lwt", "lwt + smoke * race", "smoke * race"),
        ("race", "lwt + smoke + race", "lwt + smoke"),
        ("smoke:race", "lwt + smoke * race", "lwt + smoke + race"),
    ]:
        assert_agrees(
            table.loc[term], *gap("linear", births, f"bwt ~ {larger}", f"bwt ~ {smaller}")
        )
    assert "without smoke:race in both" in table.priors["race"]
    # Far out in its tail, a Bayes factor is inversely proportional to the prior's scale.
    wide = table.sensitivity([10, 100])["log_bf"]
    assert wide[10, "lwt"] - wide[100, "lwt"] == pytest.approx(math.log(10), abs=0.02)


def test_a_term_goes_from_every_category_at_once(births):
    table = bz.fit("multinomial", births, "race ~ lwt + smoke", seed=1).test_terms()
    truth = gap("multinomial", births, "race ~ lwt + smoke", "race ~ lwt")
    assert_agrees(table.loc["smoke"], *truth)


def test_monotonic_terms_and_curves(births):
    data = births.assign(visits=births.ftv.clip(upper=2))
    table = bz.fit("linear", data, "bwt ~ mo(visits)", seed=1).test_terms()
    assert_agrees(table.iloc[0], *gap("linear", data, "bwt ~ mo(visits)", "bwt ~ 1"))
    curve = bz.fit("linear", data, "bwt ~ s(age, k=5)", seed=1)
    table = curve.test_terms()
    assert_agrees(table.loc["age"], *gap("linear", data, "bwt ~ age", "bwt ~ 1"))
    line = bz.fit("linear", data, "bwt ~ age").evidence()
    assert_agrees(table.loc["s(age)"], curve.evidence().log_z - line.log_z, line.mcse)


def test_a_model_with_groups_against_quadrature(schools):
    priors = {"Intercept": "normal(0, 2)", "x": "cauchy(0, 1)"}
    priors |= {"sigma": "lognormal(0, 0.5)", "sd": "lognormal(0, 0.5)"}
    fit = bz.fit("linear", schools, "y ~ x + (1 | g)", priors=priors, seed=1)
    groups = pd.get_dummies(schools.g).to_numpy(float)

    def log_posterior(slopes):
        """Of the slope, up to a constant."""
        residuals, heights = schools.y.to_numpy() - slopes[:, None] * schools.x.to_numpy(), []
        for sigma in np.linspace(-1, 1.6, 27):
            for sd in np.linspace(-2, 2, 21):
                spread = 4 + np.exp(2 * sd) * groups @ groups.T + np.exp(2 * sigma) * np.eye(48)
                fitted = np.vecdot(residuals @ np.linalg.inv(spread), residuals)
                heights.append(
                    -(fitted + np.linalg.slogdet(spread)[1]) / 2 - 2 * (sigma**2 + sd**2)
                )
        return special.logsumexp(heights, axis=0) + stats.cauchy.logpdf(slopes)

    grid = np.arange(-1.995, 4, 0.01)
    heights = log_posterior(grid)
    whole = special.logsumexp(heights) + math.log(0.01)
    found = fit.test("x = 0", "x < 0")
    null = log_posterior(np.zeros(1))[0] - whole - stats.cauchy.logpdf(0)
    assert null < -20
    assert_agrees(found.iloc[0], null, 0)
    below = special.logsumexp(heights[grid < 0]) + math.log(0.01) - whole + math.log(2)
    assert_agrees(found.iloc[1], below, 0)


def test_a_group_term_has_a_row(schools):
    table = bz.fit("linear", schools, "y ~ (1 | g)", seed=1).test_terms()
    assert_agrees(table.loc["(1 | g)"], *gap("linear", schools, "y ~ (1 | g)", "y ~ 1"))


def test_aliased_columns_are_not_estimable(births):
    with pytest.warns(bz.BayesZooWarning, match="Dropped"):
        fit = bz.fit("linear", births.assign(kg=births.lwt / 2.2), "bwt ~ lwt + kg + smoke", seed=1)
    with pytest.raises(bz.BayesZooError, match="not estimable"):
        fit.test("lwt > 0")
    assert fit.test("smoke = 0")["reliable"].all()


def test_a_fit_without_terms_says_so():
    for model, formula in [("normal", "bwt"), ("linear", "bwt ~ 1")]:
        with pytest.raises(bz.BayesZooError, match="State a hypothesis"):
            bz.fit(model, "birthwt", formula, seed=1).test_terms()
