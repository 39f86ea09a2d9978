"""What goes wrong for users of similar tools, and must not here."""

import pickle

import numpy as np
import pandas as pd
import pytest

import bayeszoo as bz

SEPARATED = pd.DataFrame({"x": [1, 2, 3, 4], "y": [0, 0, 1, 1]})


@pytest.mark.parametrize("method", ["auto", "nuts"])
def test_a_seed_repeats_a_result_and_an_unseeded_fit_reports_its_own(births, method):
    first = bz.fit("logistic", births, "low ~ lwt", method=method)
    again = bz.fit("logistic", births, "low ~ lwt", method=method, seed=first.seed)
    assert first.draws.equals(again.draws)
    assert first.evidence() == again.evidence()
    assert not first.draws.equals(bz.fit("logistic", births, "low ~ lwt", method=method).draws)


def test_separation_is_named_and_the_answer_is_finite():
    with pytest.warns(bz.BayesZooWarning, match="separated by x"):
        fit = bz.fit("logistic", SEPARATED, "y ~ x", seed=1)
    assert 0.5 < fit.summary().loc["x", "mean"] < 4
    assert fit.evidence().reliable
    assert fit.maximum_likelihood().table["estimate"].isna().all()
    assert fit.criteria()["aic"] == pytest.approx(4, abs=1e-3)


def test_separation_under_a_flat_prior_is_refused():
    with pytest.raises(bz.PriorError, match="improper prior"), pytest.warns(bz.BayesZooWarning):
        bz.fit("logistic", SEPARATED, "y ~ x", priors={"Intercept": "flat", "beta": "flat"})


def test_aliased_and_constant_columns_are_named_and_change_nothing(births):
    rows = births.assign(kg=births.lwt / 2.2 + 1, one=7.1, site="A")
    with pytest.warns(bz.BayesZooWarning, match=r"Dropped as constant.*kg, one, site\[A\]"):
        fit = bz.fit("logistic", rows, "low ~ lwt + kg + one + site", seed=1)
    plain = bz.fit("logistic", rows, "low ~ lwt", seed=1)
    assert fit.evidence().log_z == pytest.approx(plain.evidence().log_z, abs=0.003)
    assert len(fit.predict(rows)) == 189


def test_more_columns_than_rows_still_fits():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 9))).add_prefix("x")
    with pytest.warns(bz.BayesZooWarning, match="Dropped"):
        assert len(bz.fit("linear", rows, "x0 ~ .", seed=1).summary()) == 6


def test_dropped_rows_are_counted(births):
    rows = births.assign(lwt=births.lwt.where(births.index % 20 > 0))
    with pytest.warns(bz.BayesZooWarning, match=r"Dropped 10 of 189 rows .* lwt \(10\)"):
        assert "Dropped 10 of 189" in str(bz.fit("logistic", rows, "low ~ lwt", seed=1))


@pytest.mark.parametrize(("no", "yes"), [("no", "yes"), ("FALSE", "TRUE"), (1, 2), (False, True)])
def test_outcome_spellings_give_one_fit_and_name_the_level(births, no, yes):
    fit = bz.fit(
        "logistic", births.assign(low=births.low.map({0: no, 1: yes})), "low ~ lwt", seed=1
    )
    assert fit.draws.equals(bz.fit("logistic", births, "low ~ lwt", seed=1).draws)
    assert f"that low is {yes}.".lower() in str(fit).lower()


def test_text_levels_of_an_ordinal_outcome_need_their_order():
    housing = bz.load_data("housing")
    text = housing.assign(Sat=housing.Sat.astype(str))
    with pytest.raises(bz.DataError, match="order of the categories"):
        bz.fit("ordinal", text, "Sat ~ Infl", weights="Freq")
    fit = bz.fit(
        "ordinal", text, "Sat ~ Infl", weights="Freq", levels=["Low", "Medium", "High"], seed=1
    )
    assert fit.draws.equals(bz.fit("ordinal", housing, "Sat ~ Infl", weights="Freq", seed=1).draws)


def test_a_declared_rating_that_nobody_gave_is_kept():
    rows = pd.DataFrame({"y": [1, 2, 4, 5] * 10})
    fit = bz.fit("ordinal", rows, "y ~ 1", levels=[1, 2, 3, 4, 5], seed=1)
    found = fit.predict().iloc[0, :5]
    np.testing.assert_allclose(found, np.array([11, 11, 1, 11, 11]) / 45, atol=0.006)


def test_unseen_groups_draw_from_the_population_and_unseen_levels_are_named():
    fit = bz.fit("linear", "sleepstudy", "Reaction ~ Days + (1 + Days | Subject)", seed=1)
    draws = fit.draws
    with pytest.warns(bz.BayesZooWarning, match="from the population: Subject new"):
        new, known, same = fit.predict_draws({"Days": [0, 9, 0], "Subject": ["new", 308, "new"]}).T
    effects = draws["Intercept | Subject[308]"] + 9 * draws["Days | Subject[308]"]
    np.testing.assert_allclose(known, draws["Intercept"] + 9 * draws["Days"] + effects)
    standard = (new - draws["Intercept"]) / draws["sd(Intercept | Subject)"]
    assert (standard.mean(), standard.std()) == pytest.approx((0, 1), abs=0.06)
    assert (new == same).all()
    with pytest.raises(bz.DataError, match="race has no level 'purple'"):
        bz.fit("logistic", "birthwt", "low ~ race", seed=1).predict({"race": "purple"})


def test_predictions_line_up_with_incomplete_rows():
    fit = bz.fit("logistic", "birthwt", "low ~ lwt", seed=1)
    with pytest.warns(bz.BayesZooWarning, match="1 of 3 rows"):
        found = fit.predict(pd.DataFrame({"lwt": [None, 100, 200]}, index=[7, 7, 2]))["mean"]
    np.testing.assert_allclose(found, [np.nan, *fit.predict({"lwt": [100, 200]})["mean"]])
    assert found.index.tolist() == [7, 7, 2]


def test_new_rows_must_hold_what_the_prediction_needs():
    fit = bz.fit(
        "logistic",
        "cbpp",
        "incidence ~ C(period)",
        trials="size",
        priors={"period": "normal(0, 1)"},
        seed=1,
    )
    assert 0 < fit.predict({"period": 1})["mean"][0] < 1
    with pytest.raises(bz.DataError, match="lack size"):
        fit.predict({"period": 1}, kind="observation")
    with pytest.raises(bz.BayesZooError, match="no data to score"):
        fit.prior_draws().loo()


def test_a_stated_prior_applies_to_the_parameter_as_written(births):
    priors = {
        "Intercept": "normal(3, 0.5)",
        "race": "normal(-1, 0.1)",
        "race[other]": "gamma(4, 2)",
    }
    prior = (
        bz.fit("logistic", births, "low ~ lwt + race", priors=priors, seed=1)
        .prior_draws()
        .summary()
    )
    found = prior.loc[["Intercept", "race[black]", "race[other]", "lwt"]]
    expected = np.array([[3, 0.5], [-1, 0.1], [2, 1], [0, 2 / births.lwt.std(ddof=0)]])
    assert (abs(found[["mean", "sd"]] - expected).to_numpy() < 0.1 * expected[:, 1:]).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": "logistc"}, "Did you mean 'logistic'"),
        ({"model": "binomial"}, "called 'logistic'"),
        ({"data": "low ~ lwt", "formula": SEPARATED}, "order is model, data, formula"),
        ({"draws": 1_000_000, "chains": 64, "formula": "low ~ lwt + race"}, "fewer draws"),
        ({"data": "birthwgt"}, "Did you mean 'birthwt'"),
        ({"formula": None}, "needs a formula"),
        ({"priors": {"lwtt": "normal(0, 1)"}}, "Did you mean 'lwt'"),
        ({"priors": {"lwt": "norml(0, 1)"}}, "Did you mean 'normal'"),
        ({"priors": {"lwt": "normal(0)"}}, r"normal\(location, scale\)"),
        ({"priors": {"lwt": "normal(0, -1)"}}, "above zero"),
        ({"priors": {"lwt": "normal(0, 1); target += 1"}}, "Cannot read the prior"),
        ({"priors": {"lwt": "gamma(1, 1) T[, -1]"}}, "almost no probability"),
        ({"priors": "normal(0, 1)"}, "must be a dict"),
        ({"weights": "age", "trials": "smoke"}, "Successes cannot exceed trials"),
        ({"weights": [1, 2]}, "name of a column"),
        ({"wieghts": "age"}, "Did you mean 'weights'"),
        ({"model": "poisson", "formula": "I(low - 1) ~ lwt"}, "whole numbers"),
        ({"model": "multinomial", "formula": "race ~ offset(age)"}, "takes no offset"),
        ({"model": "ordinal", "formula": "bwt ~ lwt"}, "use the linear model"),
        ({"data": pd.DataFrame({"low": [0, 1], "lwt": [1, np.inf]})}, "finite number"),
        ({"data": pd.DataFrame({"low": [], "lwt": []})}, "from 1 to"),
        ({"chains": 0}, "chains must be"),
        ({"draws": 1e3}, "draws must be"),
        ({"seed": -1}, "seed must be"),
        ({"method": "nutz"}, "Did you mean 'nuts'"),
        ({"engine": "stan"}, "Unknown engine"),
    ],
)
def test_bad_input_gets_one_clear_message(change, message):
    with pytest.raises(bz.BayesZooError, match=message):
        bz.fit(**{"model": "logistic", "data": "birthwt", "formula": "low ~ lwt"} | change)


def test_arviz_accepts_the_draws_and_agrees_on_loo():
    import arviz_stats

    fit = bz.fit("ordinal", "housing", "Sat ~ Infl", weights="Freq", seed=1, draws=500)
    assert list(fit.idata.posterior["term"].values) == ["Infl[Medium]", "Infl[High]"]
    theirs = arviz_stats.summary(fit.idata, round_to="none")
    np.testing.assert_allclose(theirs["ess_bulk"], fit.summary()["ess_bulk"], rtol=1e-6)
    assert arviz_stats.loo(fit.idata).elpd == pytest.approx(fit.loo().elpd, abs=0.01)


def test_refitting_repairs_loo_where_pareto_k_is_high():
    from scipy import stats

    y = np.array([0.1, -0.3, 0.2, 0.5, -0.4, 0.0, 0.3, 12.0])
    priors = {"Intercept": "flat", "sigma": "jeffreys"}
    fit = bz.fit("linear", pd.DataFrame({"y": y}), "y ~ 1", priors=priors, seed=1, draws=20_000)
    rest = y[:-1]
    exact = stats.t.logpdf(12, 6, rest.mean(), rest.std(ddof=1) * np.sqrt(8 / 7))
    assert not fit.loo().reliable
    assert fit.loo().pointwise[-1] > exact + 5
    assert fit.loo(refit=True).reliable
    assert fit.loo(refit=True).pointwise[-1] < exact + 2


def test_a_fit_survives_pickling(births):
    fit = bz.fit("logistic", births, "low ~ lwt", seed=1)
    assert pickle.loads(pickle.dumps(fit)).evidence() == fit.evidence()
