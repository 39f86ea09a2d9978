import math

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import bayeszoo as bz
from bayeszoo.fits.fitting import prepare

RNG = np.random.default_rng(11)
DATA = pd.DataFrame(
    {
        "g": list("ABAB") * 6,
        "x": RNG.gamma(4, 0.5, 24),
        "k": RNG.integers(0, 6, 24),
        "n": RNG.integers(5, 9, 24),
        "c": RNG.choice(["low", "mid", "top"], 24),
    }
)
IN_B = (DATA.g == "B").to_numpy(dtype=int)
CONJUGATE = [
    ("beta_binomial", "k ~ g", {"trials": "n"}, {"p": "beta(2, 3)", "p[B]": "jeffreys"}),
    ("poisson_gamma", "k ~ g + offset(log(n))", {}, {"rate": "gamma(2, 3)"}),
    ("poisson_gamma", "k", {}, {"rate": "exponential(2)"}),
    ("normal", "x ~ g", {}, {"mu": "normal(1, 2 * sigma)", "sigma^2": "inv_gamma(2, 3)"}),
    ("normal", "x ~ g", {}, {"mu": "normal(1, 0.5)", "sigma": "constant(2)"}),
    ("lognormal", "x", {}, {"mu": "normal(0, sigma)", "sigma^2": "inv_gamma(1, 1)"}),
    ("lognormal", "x", {}, {"mu": "normal(0, 3 * sigma)", "sigma": "constant(0.5)"}),
    ("dirichlet_multinomial", "c ~ g", {"levels": "low,mid,top"}, {"p": "dirichlet(1, 2, 3)"}),
]
ONE, TWO = np.array([0.3, 0.6]), np.array([1.5, 0.8])
DENSITIES = {
    "beta_binomial": ("k ~ g", {"p": ONE}, stats.binom(DATA.n, ONE[IN_B]).logpmf(DATA.k)),
    "poisson_gamma": ("k ~ g", {"rate": TWO}, stats.poisson(TWO[IN_B]).logpmf(DATA.k)),
    "poisson_lognormal": (
        "k ~ g + offset(log(n))",
        {"rate": TWO},
        stats.poisson(TWO[IN_B] * DATA.n).logpmf(DATA.k),
    ),
    "normal": ("x ~ g", {"mu": ONE, "sigma": TWO}, stats.norm(ONE[IN_B], TWO[IN_B]).logpdf(DATA.x)),
    "lognormal": (
        "x ~ g",
        {"mu": ONE, "sigma": TWO},
        stats.lognorm(TWO[IN_B], scale=np.exp(ONE[IN_B])).logpdf(DATA.x),
    ),
    "gamma": (
        "x ~ g",
        {"shape": TWO, "rate": ONE},
        stats.gamma(TWO[IN_B], scale=1 / ONE[IN_B]).logpdf(DATA.x),
    ),
}


@pytest.mark.parametrize("model", DENSITIES)
def test_log_density_matches_scipy(model):
    formula, values, pointwise = DENSITIES[model]
    trials = "n" if model == "beta_binomial" else None
    priors = dict.fromkeys(values, "uniform(0, 1)" if trials else "gamma(2, 3)")
    engine = prepare(model, DATA, formula, priors=priors, trials=trials).posterior()
    at = np.concatenate(list(values.values()))
    prior = np.log(at * (1 - at)) if trials else stats.gamma(2, scale=1 / 3).logpdf(at) + np.log(at)
    point = engine.unconstrain({name: value[None] for name, value in values.items()})
    assert engine.log_density(point)[0] == pytest.approx(pointwise.sum() + prior.sum(), abs=1e-9)


@pytest.mark.parametrize(("model", "formula", "options", "priors"), CONJUGATE)
def test_closed_form_agrees_with_stan(model, formula, options, priors, capfd):
    exact, sampled = (
        bz.fit(model, DATA, formula, priors=priors, seed=1, method=method, **options)
        for method in ("auto", "nuts")
    )
    assert (exact.route, exact.evidence().method) == ("exact", "exact")
    assert sampled.evidence("bridge").log_z == pytest.approx(exact.evidence().log_z, abs=0.015)
    truth = exact.summary()
    for draws in (exact.draws, sampled.draws):
        assert (abs(draws.mean() - truth["mean"]) < 0.1 * truth["sd"]).all()
        assert (abs(draws.std() / truth["sd"] - 1) < 0.1).all()
        assert (abs((draws < truth["97.5%"]).mean() - 0.975) < 0.015).all()
    assert exact.loo().elpd == pytest.approx(sampled.loo().elpd, abs=0.4)
    assert np.isfinite(exact.predict_draws(kind="observation")).all()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("model", "formula", "options", "priors"), CONJUGATE)
def test_updating_in_two_steps_equals_one(model, formula, options, priors):
    whole = bz.fit(model, DATA, formula, priors=priors, **options)
    early = bz.fit(model, DATA[:9], formula, priors=priors, **options)
    late = bz.fit(model, DATA[9:], formula, priors=early.as_priors(), **options)
    joint = early.evidence().log_z + late.evidence().log_z
    assert joint == pytest.approx(whole.evidence().log_z, abs=1e-9)
    np.testing.assert_allclose(late.summary().iloc[:, :5], whole.summary().iloc[:, :5], rtol=1e-9)


def test_category_priors_follow_their_names_into_the_next_fit():
    early = bz.fit("dirichlet_multinomial", pd.DataFrame({"c": list("aaab")}))
    batch = pd.DataFrame({"c": list("ab")})
    late = bz.fit("dirichlet_multinomial", batch, levels=["b", "a"], priors=early.as_priors())
    assert late.as_priors() == {"p[b]": "dirichlet(3)", "p[a]": "dirichlet(5)"}


@pytest.mark.parametrize(
    ("model", "data", "priors", "log_z"),
    [
        ("normal", "sloukas", {"mu": "normal(9, 5)", "sigma": "cauchy(0, 1)"}, -87.009),
        ("normal", "sloukas", {"mu": "normal(11, 1)", "sigma": "cauchy(0, 1)"}, -85.791),
        ("poisson_gamma", "liverpool", {"rate": "gamma(4.5, 2)"}, -67.6991),
        ("poisson_lognormal", "liverpool", {"rate": "lognormal(2, 0.5)"}, -70.285),
    ],
)
def test_evidence_matches_quadrature_of_the_thesis_examples(model, data, priors, log_z):
    found = bz.fit(model, data, priors=priors, seed=1).evidence()
    assert found.log_z == pytest.approx(log_z, abs=0.005)


def test_gamma_evidence_matches_quadrature():
    priors = {"shape": "exponential(0.2)", "rate": "gamma(2, 1)"}
    x, n = DATA.x, len(DATA)

    def rate_integrated_out(shape):
        log_value = (shape - 1) * np.log(x).sum() - n * special.gammaln(shape) - 0.2 * shape
        log_value += special.gammaln(n * shape + 2) - (n * shape + 2) * math.log(x.sum() + 1)
        return 0.2 * math.exp(log_value)

    truth = math.log(integrate.quad(rate_integrated_out, 0, 40, epsabs=0)[0])
    found = bz.fit("gamma", DATA, "x", priors=priors, seed=1).evidence()
    assert found.log_z == pytest.approx(truth, abs=0.005)


def test_two_of_ten_has_evidence_one_eleventh():
    fit = bz.fit("beta_binomial", pd.DataFrame({"k": [2], "n": [10]}), trials="n")
    assert fit.evidence().log_z == pytest.approx(-math.log(11), abs=1e-12)


def test_the_default_normal_evidence_is_a_multivariate_t():
    x = DATA.x.to_numpy()
    marginal = stats.multivariate_t(np.full(len(x), x.mean()), x.var() * (np.eye(len(x)) + 1), df=1)
    found = bz.fit("normal", DATA, "x").evidence().log_z
    assert found == pytest.approx(marginal.logpdf(x), abs=1e-9)


def test_jeffreys_priors_give_the_classical_interval_and_no_evidence():
    fit = bz.fit("normal", DATA, "x", priors={"mu": "jeffreys", "sigma": "jeffreys"})
    interval = stats.ttest_1samp(DATA.x, 0).confidence_interval()
    np.testing.assert_allclose(fit.summary().loc["mu", ["2.5%", "97.5%"]], interval)
    counts = bz.fit("poisson_gamma", "liverpool", priors={"rate": "jeffreys"})
    assert counts.as_priors() == {"rate": "gamma(89.5, 38)"}
    with pytest.raises(bz.EvidenceError, match="improper"):
        counts.evidence()


@pytest.mark.parametrize(
    ("model", "simulate", "truth"),
    [
        ("beta_binomial", lambda rng: rng.random(2000) < 0.3, [0.3]),
        ("poisson_gamma", lambda rng: rng.poisson(5e4, 2000), [5e4]),
        ("poisson_lognormal", lambda rng: rng.poisson(0.05, 2000), [0.05]),
        ("normal", lambda rng: rng.normal(1e9, 3, 500), [1e9, 3]),
        ("lognormal", lambda rng: rng.lognormal(-9, 0.5, 500), [-9, 0.5]),
        ("gamma", lambda rng: rng.gamma(2, 1e6, 500), [2, 1e-6]),
        (
            "dirichlet_multinomial",
            lambda rng: rng.choice(3, 900, p=[0.2, 0.3, 0.5]),
            [0.2, 0.3, 0.5],
        ),
    ],
)
def test_parameters_are_recovered_and_replicates_resemble_the_data(model, simulate, truth):
    y = simulate(np.random.default_rng(3))
    fit = bz.fit(model, pd.DataFrame({"y": y}), seed=1, draws=500)
    table = fit.summary()
    assert (abs(table["mean"] - truth) < 3.5 * table["sd"]).all()
    assert (
        abs(fit.maximum_likelihood().table["estimate"] - table["mean"]) < 0.3 * table["sd"]
    ).all()
    again = fit.predict_draws(pd.DataFrame({"row": range(20)}), kind="observation")
    assert again.mean() - bool(fit.problem.categories) == pytest.approx(
        y.mean(), abs=0.05 * y.std()
    )
    assert again.std() == pytest.approx(y.std(), rel=0.1)


@pytest.mark.parametrize("model", ["normal", "lognormal", "gamma"])
def test_units_change_the_evidence_only_by_their_jacobian(model):
    metres, microns = (bz.fit(model, DATA[["x"]] * unit, seed=1).evidence() for unit in (1, 1e6))
    assert microns.log_z + len(DATA) * math.log(1e6) == pytest.approx(metres.log_z, abs=0.005)


@pytest.mark.parametrize("model", ["beta_binomial", "poisson_gamma", "dirichlet_multinomial"])
def test_weights_equal_repeated_rows(model):
    table = pd.DataFrame({"y": [0, 1], "count": [12, 5]})
    weighted = bz.fit(model, table, weights="count", seed=1)
    expanded = bz.fit(model, table.loc[table.index.repeat(table["count"]), ["y"]], seed=1)
    assert weighted.evidence().log_z == pytest.approx(expanded.evidence().log_z)
    np.testing.assert_allclose(weighted.criteria(), expanded.criteria())


def test_a_category_counted_zero_times_keeps_its_probability():
    table = pd.DataFrame({"c": list("abc"), "count": [5, 0, 2]})
    fit = bz.fit("dirichlet_multinomial", table, weights="count")
    np.testing.assert_allclose(fit.summary()["mean"], [0.6, 0.1, 0.3])
    assert fit.maximum_likelihood().log_likelihood == pytest.approx(
        5 * math.log(5 / 7) + 2 * math.log(2 / 7), abs=1e-4
    )


@pytest.mark.parametrize(
    ("model", "y", "options"),
    [
        ("beta_binomial", 1, {"priors": {"p": "beta(0.001, 0.001)"}}),
        ("beta_binomial", 0, {"priors": {"p": "beta(0.001, 0.001)"}}),
        ("poisson_gamma", 0, {"priors": {"rate": "gamma(0.001, 0.001)"}}),
        ("dirichlet_multinomial", "a", {"priors": {"p": "dirichlet(0.001)"}, "levels": "a,b,c"}),
    ],
)
def test_tiny_shapes_leave_everything_finite(model, y, options):
    fit = bz.fit(model, pd.DataFrame({"y": [y] * 5}), seed=1, **options)
    assert np.isfinite(fit.posterior.points).all()
    assert np.isfinite(fit.summary()["mean"]).all()
    assert -0.5 < fit.loo().elpd <= 1e-9


def test_sensitivity_widens_a_dirichlet():
    table = bz.fit("dirichlet_multinomial", DATA, "c").sensitivity([2])
    wider = bz.fit("dirichlet_multinomial", DATA, "c", priors={"p": "dirichlet(0.25)"})
    assert table["log_z"].item() == pytest.approx(wider.evidence().log_z)


def test_new_rows_take_their_own_group_and_exposure():
    fit = bz.fit("poisson_gamma", DATA, "k ~ g + offset(log(n))", seed=1)
    predicted = fit.predict({"g": "B", "n": 10})["mean"].item()
    assert predicted == pytest.approx(10 * fit.draws["rate[B]"].mean())
    with pytest.raises(bz.DataError, match="no level 'Z'"):
        fit.predict({"g": "Z", "n": 10})


def test_a_users_own_model_needs_no_python(tmp_path):
    (tmp_path / "wait.stan").write_text(
        "functions {\n#include priors.stan\n}\n"
        "data {\n#include sample/data.stan\n vector[N] y; matrix[G, 8] rate_prior; }\n"
        "parameters { vector<lower=rate_prior[:, 5], upper=rate_prior[:, 6]>[G] rate; }\n"
        "model { target += priors_lpdf(rate | rate_prior);\n"
        "  if (!prior_only) target += dot_product(weight, log(rate[group]) - rate[group] .* y); }"
    )
    (tmp_path / "wait.toml").write_text(
        'inputs = "sample"\nresponse = "positive"\n[priors]\n'
        'rate = { default = "exponential({mean})", support = "positive" }'
    )
    table = bz.fit(tmp_path / "wait.stan", DATA, "x", seed=1).summary()
    assert table.loc["rate", "mean"] == pytest.approx(1 / DATA.x.mean(), rel=0.02)


@pytest.mark.parametrize(
    ("model", "formula", "priors", "message"),
    [
        ("normal", None, {}, "Name the outcome"),
        ("normal", "x ~ g + c", {}, "use a regression"),
        ("normal", "x ~ (1 | g)", {}, "use a regression"),
        ("normal", "x ~ offset(n)", {}, "no offset"),
        ("normal", "c", {}, "holds labels"),
        ("normal", "I(0 * x)", {}, "never varies"),
        ("normal", "x", {"sigma": "constant(0)"}, "one positive number"),
        ("normal", "x", {"mu": "constant(0)"}, "cannot be a constant"),
        ("normal", "x", {"mu": "cauchy(0, sigma)"}, "Only a normal"),
        ("normal", "x ~ g", {"sigma[A]": "constant(1)"}, "every group"),
        ("normal", "x", {"sigm": "normal(0, 1)"}, "Did you mean 'sigma'"),
        ("gamma", "k", {}, "above zero"),
        ("gamma", "x", {"shape": "jeffreys"}, "no Jeffreys"),
        ("poisson_gamma", "x", {}, "whole numbers"),
        ("poisson_gamma", "k ~ offset(1000 * n)", {}, "offset.log"),
        ("poisson_gamma", "I(0 * k)", {"rate": "power(-1)"}, "too few events"),
        ("beta_binomial", "k", {}, "two levels"),
        ("dirichlet_multinomial", "c", {"p": "dirichlet(1, 2)"}, "each of low, mid, top"),
        ("dirichlet_multinomial", "c", {"p": "dirichlet(0)"}, "positive"),
    ],
)
def test_mistakes_are_named(model, formula, priors, message):
    with pytest.raises(bz.BayesZooError, match=message):
        bz.fit(model, DATA, formula, priors=priors)
