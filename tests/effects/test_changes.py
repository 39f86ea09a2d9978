"""Each kind of term gets the right kind of change, and what cannot be estimated is blank."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayeszoo as bz

BIRTHS = bz.load_data("birthwt")


def linear(rows, formula):
    return bz.fit("linear", rows, formula, seed=1, defaults="conjugate", draws=200)


def noisy(rows, mean):
    return rows.assign(y=mean + np.random.default_rng(0).normal(0, 0.3, len(rows)))


def test_a_step_gets_the_change_across_it():
    fit = bz.fit("logistic", BIRTHS, "low ~ I(ptl > 0)", seed=1)
    a, b = fit.draws.to_numpy().T
    effects = fit.marginal_effects()
    np.testing.assert_allclose(effects.draws["ptl[1 - 0]"], expit(a + b) - expit(a))
    assert effects["mean"].item() == pytest.approx(0.33, abs=0.02)


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("I(age >= 30)", ["age[30 - 29]"]),
        ("C(age > 19) + I(age > 29)", ["age[20 - 19]", "age[30 - 19]"]),
        ("round(age / 25)", ["age[45 - 36]"]),
    ],
)
def test_steps_are_named_by_the_values_on_either_side(terms, names):
    fit = linear(BIRTHS, f"bwt ~ {terms}")
    effects = fit.marginal_effects().draws
    assert list(effects) == names
    np.testing.assert_allclose(effects, fit.draws.iloc[:, 1:-1].cumsum(axis=1))


@pytest.mark.parametrize(
    ("terms", "design"),
    [
        ("sqrt(ptl)", lambda x: [np.sqrt(x)]),
        ("ptl + I(ptl > 0)", lambda x: [x, 1 * (x > 0)]),
        ("abs(ptl - 1)", lambda x: [abs(x - 1)]),
    ],
)
def test_a_measurement_with_no_slope_gets_one_unit_more(terms, design):
    fit = linear(BIRTHS, f"bwt ~ {terms}")
    change = np.subtract(design(BIRTHS.ptl + 1), design(BIRTHS.ptl)).mean(axis=1)
    found = fit.marginal_effects().draws["ptl[+1]"]
    np.testing.assert_allclose(found, fit.draws.iloc[:, 1:-1] @ change)


@pytest.mark.parametrize(
    ("term", "derivative"),
    [
        ("log(x)", lambda x: 1 / x),
        ("sqrt(x)", lambda x: 0.5 / np.sqrt(x)),
        ("I(1 / x)", lambda x: -1 / x**2),
        ("I(x^2)", lambda x: 2 * x),
        ("log(90001 - x)", lambda x: -1 / (90001 - x)),
    ],
)
def test_each_row_has_its_own_step(term, derivative):
    x = np.geomspace(0.02, 90000, 30)
    fit = linear(noisy(pd.DataFrame({"x": x}), np.log(x)), f"y ~ {term}")
    truth = fit.draws.iloc[:, 1] * derivative(x).mean()
    np.testing.assert_allclose(fit.marginal_effects().draws["x"], truth, rtol=1e-5)


@pytest.mark.parametrize(
    ("model", "formula", "options"),
    [
        ("linear", "y ~ s(x) + mo(k)", {}),
        ("linear", "y ~ 0 + f * x + poly(x, 2):C(k, Sum) + (0 + x | g)", {}),
        ("zero_inflated_poisson", "n ~ x * f + offset(log(x))", {"zero": "~ log(x) + C(k)"}),
        ("ordinal", "k ~ cs(f) + x", {}),
        ("multinomial", "k ~ f + x", {}),
    ],
)
@pytest.mark.filterwarnings("ignore::bayeszoo.errors.BayesZooWarning")
def test_effects_are_differences_of_predictions_whatever_the_terms(model, formula, options):
    rng = np.random.default_rng(1)
    rows = pd.DataFrame({"x": rng.uniform(1, 3, 80), "f": rng.choice(["a", "b"], 80)})
    rows = rows.assign(k=rng.integers(3, size=80), g=rng.integers(6, size=80))
    rows = noisy(rows.assign(n=rng.poisson(rows.x) * rng.integers(2, size=80)), np.sin(3 * rows.x))
    fit = bz.fit(model, rows, formula, seed=1, chains=1, draws=50, **options)

    def average(**changes):
        return fit.predict_draws(rows.assign(**changes)).mean(axis=1).reshape(50, -1)

    truths = {
        "x": (average(x=rows.x + 1e-5) - average(x=rows.x - 1e-5)) / 2e-5,
        "f[b - a]": average(f="b") - average(f="a"),
        "k[2 - 0]": average(k=2) - average(k=0),
    }
    found = fit.marginal_effects().draws
    for name, truth in truths.items():
        if name[0] in fit.problem.coding.columns:
            columns = [column for column in found if column.startswith(name)]
            np.testing.assert_allclose(found[columns], truth, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("order", [["control", "drug"], ["drug", "control"]])
def test_what_the_design_cannot_estimate_is_blank_and_named(order):
    rng = np.random.default_rng(2)
    arm = pd.Categorical(np.repeat(["control", "drug"], 30), order)
    rows = pd.DataFrame({"arm": arm, "dose": (arm == "drug") * rng.uniform(1, 3, 60)})
    rows = noisy(rows.assign(age=rng.normal(1e4, 1, 60)), rows.dose)
    with pytest.warns(bz.BayesZooWarning, match="Dropped"):
        fit = linear(rows, "y ~ arm * dose + age")
    with pytest.warns(bz.BayesZooWarning, match=r"not estimable.*arm\[.*dose\."):
        effects = fit.marginal_effects()
    assert effects.isna().all(axis=1).tolist() == [True, True, False]
    assert "not estimable" in str(effects)
    with pytest.warns(bz.BayesZooWarning, match="dose . arm=control"):
        slopes = fit.marginal_effects("dose", by="arm")["mean"]
    assert slopes["dose", "drug"] == pytest.approx(1, abs=0.2)
    assert fit.contrasts("arm", at={"dose": 0}).notna().all(axis=None)
    with pytest.warns(bz.BayesZooWarning, match="not estimable"):
        found = fit.predict({"arm": ["control", "drug"], "dose": 2, "age": 1e4})["mean"]
    assert found.isna().tolist() == [True, False]


def test_a_slope_that_another_column_shadows_is_blank():
    x = np.linspace(1e6, 1e6 + 1, 40)
    with pytest.warns(bz.BayesZooWarning, match="Dropped"):
        fit = linear(noisy(pd.DataFrame({"x": x, "w": 2 * x}), x - 1e6), "y ~ x + w")
    with pytest.warns(bz.BayesZooWarning, match="not estimable"):
        assert fit.marginal_effects().blank == ["x", "w"]


def test_what_a_matched_set_shares_has_no_effect_to_estimate():
    members = bz.load_data("infert").assign(shared=lambda rows: rows.stratum.astype(float) % 7)
    formula = "case ~ spontaneous + shared + strata(stratum)"
    with pytest.warns(bz.BayesZooWarning, match="Dropped"):
        fit = bz.fit("conditional_logistic", members, formula, seed=1)
    with pytest.warns(bz.BayesZooWarning, match="not estimable"):
        effects = fit.marginal_effects()
    assert effects.blank == ["shared"]
    assert "probability that case is 1" in str(effects)


def test_averages_of_either_sign_have_no_ratio():
    fit = linear(BIRTHS.assign(bwt=BIRTHS.bwt - 2900), "bwt ~ smoke")
    with pytest.raises(bz.BayesZooError, match="have no ratio"):
        fit.contrasts("smoke", scale="ratio")
