"""The regression models against quadrature, published fits and simulated truth."""

import numpy as np
import pandas as pd
import pytest
from oracles import grid_integral
from scipy import special, stats

import bayeszoo as bz
from bayeszoo.fits.evidence import prior_mass
from bayeszoo.fits.fitting import prepare


def agree(first, second):
    first, second = first.evidence(), second.evidence()
    return abs(first.log_z - second.log_z) <= 1e-8 + 4 * np.hypot(first.mcse, second.mcse)


@pytest.mark.parametrize("method", ["auto", "nuts"])
def test_logistic_posterior_evidence_and_loo_match_quadrature(method):
    rings = bz.load_data("orings").assign(t=lambda d: (d.temperature - 70) / 10)

    def pointwise(beta):
        return stats.bernoulli.logpmf(
            rings.failure, special.expit(beta[:, :1] + beta[:, 1:] * rings.t.to_numpy())
        )

    def joint(beta):
        return pointwise(beta).sum(axis=1) + stats.norm.logpdf(beta, 0, 3).sum(axis=1)

    log_z, mean, mesh, values = grid_integral(joint, [-1.3, -3], [4.5, 7])
    left_out = special.logsumexp(values[:, None] - pointwise(mesh), axis=0)
    priors = {"Intercept": "normal(0, 3)", "beta": "normal(0, 3)"}
    fit = bz.fit("logistic", rings, "failure ~ t", priors=priors, method=method, seed=3)
    summary = fit.summary()
    assert fit.route == {"auto": "independence", "nuts": "curvature"}[method]
    assert (abs(summary["mean"] - mean) < 4 * summary["sd"] / np.sqrt(summary["ess_bulk"])).all()
    table = fit.evidences()
    for name in ("bridge", "importance", "chib"):
        assert table.log_z[name] == pytest.approx(log_z, abs=4 * table.mcse[name])
    assert table.log_z["laplace"] == pytest.approx(log_z, abs=0.1)
    assert fit.loo().elpd == pytest.approx((special.logsumexp(values) - left_out).sum(), abs=0.2)


@pytest.mark.parametrize("model", ["logistic", "probit", "poisson", "linear"])
def test_baseline_and_units_leave_the_evidence_unchanged(births, model):
    changed = births.assign(lwt=births.lwt * 453_592.0 + 1e9, smoke=1 - births.smoke)
    first = bz.fit(model, births, "low ~ lwt * smoke + race", seed=1)
    second = bz.fit(model, changed, "low ~ lwt * smoke + C(race, 'other')", seed=2)
    assert "race[white]" in second.summary().index
    assert agree(first, second)


def test_a_factor_without_an_intercept_is_the_same_model():
    cancer = bz.load_data("lung_cancer")
    formulas = (f"cases ~ {start} + age + city + offset(log(population))" for start in "01")
    assert agree(*(bz.fit("poisson", cancer, formula, seed=1) for formula in formulas))


def test_units_of_exposure_leave_the_evidence_unchanged():
    formulas = (f"cases ~ age + offset(log(population * {unit}))" for unit in (1, 3e7))
    assert agree(*(bz.fit("poisson", "lung_cancer", formula, seed=1) for formula in formulas))


def test_the_multinomial_baseline_is_only_a_display_choice():
    first = bz.fit("multinomial", "hsb2", "prog ~ ses + write", seed=1)
    second = bz.fit("multinomial", "hsb2", "prog ~ ses + write", baseline="vocational", seed=2)
    assert agree(first, second)
    flipped = second.summary().loc["academic: write", "mean"]
    assert first.summary().loc["vocational: write", "mean"] == pytest.approx(-flipped, abs=0.003)


def test_two_categories_make_three_models_one(births):
    logistic = bz.fit("logistic", births, "low ~ lwt", seed=1)
    assert agree(logistic, bz.fit("multinomial", births, "low ~ lwt", seed=2))
    priors = {"beta": "normal(0, 1)"}
    ordinal = bz.fit(
        "ordinal", births, "low ~ lwt", priors=priors | {"cutpoints": "normal(0, 2)"}, seed=1
    )
    assert agree(
        ordinal,
        bz.fit(
            "logistic", births, "low ~ lwt", priors=priors | {"Intercept": "normal(0, 2)"}, seed=2
        ),
    )


def test_weighted_data_give_the_results_of_expanded_data():
    housing = bz.load_data("housing")
    people = housing.loc[housing.index.repeat(housing.Freq)].sample(frac=1, random_state=1)
    weighted = bz.fit("ordinal", housing, "Sat ~ Infl + Type", weights="Freq", seed=1)
    expanded = bz.fit("ordinal", people, "Sat ~ Infl + Type", seed=2)
    assert agree(weighted, expanded)
    assert weighted.criteria()["bic"] == pytest.approx(expanded.criteria()["bic"], abs=1e-5)
    assert weighted.loo().elpd == pytest.approx(expanded.loo().elpd, abs=0.4)
    assert weighted.loo().se == pytest.approx(expanded.loo().se, abs=0.05)


def test_binomial_rows_differ_from_their_trials_by_the_coefficients_alone():
    herds = bz.load_data("cbpp")
    split = pd.concat(
        [herds.assign(y=1, n=herds.incidence), herds.assign(y=0, n=herds["size"] - herds.incidence)]
    )
    rows = bz.fit(
        "logistic", herds, "cbind(incidence, size - incidence) ~ C(period)", seed=1
    ).evidence()
    trials = bz.fit("logistic", split, "y ~ C(period)", weights="n", seed=2).evidence()
    choices = np.log(special.comb(herds["size"], herds.incidence)).sum()
    assert rows.log_z == pytest.approx(trials.log_z + choices, abs=0.005)


def test_the_linear_closed_form_matches_stan_and_a_multivariate_t(births):
    exact = bz.fit("linear", births, "bwt ~ lwt + smoke", defaults="conjugate", seed=1)
    sampled = bz.fit(
        "linear", births, "bwt ~ lwt + smoke", defaults="conjugate", seed=1, method="nuts"
    )
    x = (births[["lwt", "smoke"]] - births[["lwt", "smoke"]].mean()).to_numpy()
    shape = np.eye(189) + 1 + 189 * x @ np.linalg.solve(x.T @ x, x.T)
    truth = stats.multivariate_t(
        np.full(189, births.bwt.mean()), births.bwt.var(ddof=0) * shape, df=1
    )
    assert (exact.route, exact.evidence().method) == ("exact", "exact")
    assert exact.evidence().log_z == pytest.approx(truth.logpdf(births.bwt), abs=1e-6)
    assert sampled.evidence("bridge").log_z == pytest.approx(exact.evidence().log_z, abs=0.005)
    for fit in (exact, sampled):
        gaps = (fit.draws.mean() - exact.summary()["mean"]) / exact.summary()["sd"]
        assert gaps.abs().max() < 0.08
        np.testing.assert_allclose(fit.draws.std(), exact.summary()["sd"], rtol=0.06)


def test_flat_priors_give_least_squares_and_no_evidence(births):
    priors = {"Intercept": "flat", "beta": "flat", "sigma": "jeffreys"}
    fit = bz.fit("linear", births, "bwt ~ lwt", priors=priors, seed=1)
    line = stats.linregress(births.lwt, births.bwt)
    expected = stats.t.interval(0.95, 187, line.slope, line.stderr)
    np.testing.assert_allclose(fit.summary().loc["lwt", ["2.5%", "97.5%"]], expected)
    with pytest.raises(bz.EvidenceError, match="Intercept, beta, sigma is improper"):
        fit.evidence()


@pytest.mark.parametrize(
    ("model", "data", "formula", "options", "deviance", "aic"),
    [  # As R's glm, and MASS's glm.nb and polr, give them.
        (
            "poisson",
            "lung_cancer",
            "cases ~ age + city + offset(log(population))",
            {},
            23.447,
            137.84,
        ),
        ("negative_binomial", "quine", "Days ~ Eth + Sex + Age + Lrn", {}, 167.95, 1109.15),
        ("ordinal", "housing", "Sat ~ Infl + Type + Cont", {"weights": "Freq"}, 3479.149, 3495.149),
        ("loglinear", "dayton", "count ~ (alcohol + cigarettes + marijuana)^2", {}, 0.374, 63.417),
    ],
)
def test_maximum_likelihood_matches_published_fits(model, data, formula, options, deviance, aic):
    fit = bz.fit(model, data, formula, seed=1, **options)
    assert fit.maximum_likelihood().deviance == pytest.approx(deviance, abs=0.005)
    assert fit.criteria()["aic"] == pytest.approx(aic, abs=0.005)


def test_aic_does_not_depend_on_the_prior(births):
    bounded = bz.fit("logistic", births, "low ~ lwt", priors={"lwt": "exponential(100)"}, seed=1)
    assert bounded.criteria()["aic"] == pytest.approx(232.6907, abs=1e-3)


def test_sleepstudy_agrees_with_lme4():
    fit = bz.fit("linear", "sleepstudy", "Reaction ~ Days + (1 + Days | Subject)", seed=1)
    summary = fit.summary()
    assert not fit.diagnostics.problems
    published = {"Intercept": 251.41, "Days": 10.47, "sigma": 25.59, "Days | Subject[308]": 9.20}
    published |= {"sd(Intercept | Subject)": 24.74, "sd(Days | Subject)": 5.92}
    published["cor(Intercept, Days | Subject)"] = 0.07
    # REML gives modes, and the posteriors of the spreads are skewed, so medians cannot equal them.
    for name, value in published.items():
        low, high = fit.draws[name].quantile([0.25, 0.75])
        assert low < value < high, name
    np.testing.assert_allclose(summary.loc[["Intercept", "Days"], "sd"], [6.82, 1.55], rtol=0.2)


def test_cbpp_agrees_with_lme4():
    fit = bz.fit("logistic", "cbpp", "incidence ~ C(period) + (1 | herd)", trials="size", seed=1)
    assert not fit.diagnostics.problems
    found = fit.summary(details=False)["50%"]
    np.testing.assert_allclose(found, [-1.398, -0.992, -1.128, -1.580, 0.642], atol=0.1)


def test_hierarchical_evidence_matches_quadrature():
    herds = bz.load_data("cbpp")
    nodes, weights = special.roots_hermitenorm(80)

    def joint(point):
        level, sd = point[:, 0], np.exp(point[:, 1])
        p = special.expit(level[:, None] + sd[:, None] * nodes)
        total = (
            stats.norm.logpdf(level, 0, 2.5) + np.log(2 * stats.t.pdf(sd, 4, 0, 2)) + point[:, 1]
        )
        for _, herd in herds.groupby("herd"):
            rows = stats.binom.logpmf(herd.incidence, herd["size"], p[..., None]).sum(axis=-1)
            total += special.logsumexp(rows, b=weights / weights.sum(), axis=1)
        return total

    found = bz.fit("logistic", herds, "incidence ~ (1 | herd)", trials="size", seed=1).evidence()
    assert found.mcse < 0.01
    assert found.log_z == pytest.approx(
        grid_integral(joint, [-2, -0.3], [1.8, 1.6], 41)[0], abs=4 * found.mcse
    )


def test_the_prior_with_group_terms_integrates_to_one():
    problem = prepare("poisson", "epil", "y ~ lbase + (1 + lbase | period)").without_data()
    mass = prior_mass(problem.prior(), seed=1)
    assert mass.log_z == pytest.approx(0, abs=4 * mass.mcse)
    assert mass.mcse < 0.02


@pytest.mark.parametrize(("groups", "size"), [(60, 2), (12, 300), (4, 100)])
@pytest.mark.parametrize("sd", [0.0, 1.0])
@pytest.mark.parametrize("model", ["linear", "logistic", "poisson"])
def test_sparse_and_full_groups_sample_cleanly(model, groups, size, sd):
    rng = np.random.default_rng(groups)
    g, x = np.arange(groups * size) % groups, rng.integers(0, 3, groups * size)
    eta = 0.2 + 0.3 * x + sd * rng.normal(size=groups)[g]
    y = {
        "linear": rng.normal(eta),
        "logistic": rng.random(len(g)) < special.expit(eta),
        "poisson": rng.poisson(np.exp(eta)),
    }
    fit = bz.fit(model, pd.DataFrame({"y": y[model], "x": x, "g": g}), "y ~ x + (1 | g)", seed=1)
    assert not fit.diagnostics.problems
    slope = fit.summary().loc["x"]
    assert slope["mean"] == pytest.approx(0.3, abs=3.5 * slope["sd"])


def test_crossed_groups_with_slopes_sample_cleanly():
    rng = np.random.default_rng(3)
    subject, item = np.divmod(np.arange(24 * 16), 16)
    x = (subject + item) % 2
    mean = (
        rng.normal(size=24)[subject]
        + rng.normal(0, 0.6, 16)[item]
        + x * rng.normal(0.3, 0.6, 24)[subject]
    )
    rows = pd.DataFrame({"y": rng.normal(mean, 0.5), "x": x, "s": subject, "i": item})
    fit = bz.fit("linear", rows, "y ~ x + (1 + x | s) + (1 | i)", seed=1)
    assert (fit.route, fit.diagnostics.problems) == ("integrated", [])
    assert fit.summary().loc["x", "mean"] == pytest.approx(
        rows.groupby("x").y.mean().diff()[1], abs=0.02
    )


def test_nested_groups_are_two_terms():
    rng = np.random.default_rng(1)
    school, room = np.repeat(np.arange(20), 40), np.tile(np.repeat(np.arange(4), 10), 20)
    schools, rooms = 2 * stats.zscore(rng.normal(size=20)), stats.zscore(rng.normal(size=80))
    y = schools[school] + rooms[4 * school + room] + rng.normal(0, 0.5, 800)
    fit = bz.fit("linear", pd.DataFrame({"y": y, "s": school, "r": room}), "y ~ (1 | s/r)", seed=1)
    found = fit.summary().loc[["sd(Intercept | s)", "sd(Intercept | s:r)", "sigma"]]
    assert (abs(found["mean"] - [2, 1, 0.5]) < 3 * found["sd"]).all()


@pytest.mark.parametrize(
    "model", ["linear", "logistic", "probit", "poisson", "negative_binomial", "ordinal"]
)
def test_parameters_are_recovered_and_replicates_match_their_means(model):
    rng = np.random.default_rng(2)
    rows = pd.DataFrame({"x": rng.integers(-2, 3, 3000), "f": rng.choice(["a", "b"], 3000)})
    eta = (0.5 * rows.x - 0.7 * (rows.f == "b")).to_numpy()
    rows["y"] = {
        "linear": rng.normal(eta).round(1),
        "logistic": eta + rng.logistic(size=3000) > 0,
        "probit": rng.normal(eta) > 0,
        "poisson": rng.poisson(np.exp(eta)),
        "negative_binomial": rng.negative_binomial(2, 2 / (2 + np.exp(eta))),
        "ordinal": np.digitize(eta + rng.logistic(size=3000), [-1, 0, 1.5]),
    }[model]
    fit = bz.fit(model, rows, "y ~ x + f", seed=1)
    found = fit.summary().loc[["x", "f[b]"]]
    assert (abs(found["mean"] - [0.5, -0.7]) < 3.5 * found["sd"]).all()
    replicates = fit.predict_draws(rows.head(200), kind="observation") - (model == "ordinal")
    assert replicates.mean() == pytest.approx(rows.y.mean(), abs=0.15)
    assert replicates.std() == pytest.approx(rows.y.std(), rel=0.12)


def test_multinomial_parameters_are_recovered():
    rng = np.random.default_rng(2)
    x = rng.integers(-2, 3, 3000)
    y = (np.outer(x, [0, 0.6, -0.4]) + rng.gumbel(size=(3000, 3))).argmax(axis=1)
    found = bz.fit("multinomial", pd.DataFrame({"x": x, "y": y}), "y ~ x", seed=1).summary()
    assert (abs(found["mean"] - [0, 0.6, 0, -0.4]) < 3.5 * found["sd"]).all()


def test_loglinear_takes_counts_or_people_and_fills_absent_cells():
    counts = bz.load_data("titanic")
    a, b, c = counts.columns[:3]
    people = counts.loc[counts.index.repeat(counts.iloc[:, -1])].iloc[:, :3]
    first = bz.fit("loglinear", counts, f"{counts.columns[-1]} ~ {a}*{b} + {c}", seed=1)
    second = bz.fit("loglinear", people, f"~ {c} + {a}*{b}", seed=2)
    assert second.problem.observations.count == 16
    assert agree(first, second)
    assert len(bz.compare([first, second])) == 2


def test_structural_zeros_give_quasi_independence():
    vision = bz.load_data("vision").query("right != left")
    zeros = [{"right": k, "left": k} for k in range(1, 5)]
    fit = bz.fit("loglinear", vision, "count ~ right + left", structural_zeros=zeros, seed=1)
    best = fit.maximum_likelihood()
    assert (best.df_residual, round(best.deviance, 1)) == (5, 199.1)  # Bishop, Fienberg and Holland
    with pytest.raises(bz.DataError, match="structural zero has a count"):
        bz.fit("loglinear", "vision", "count ~ right + left", structural_zeros=zeros)


def test_proportional_odds_check_tells_parallel_slopes_from_others():
    rng = np.random.default_rng(1)

    def p_value(spread):
        x = rng.integers(0, 2, 600)
        y = np.digitize(x + rng.logistic(size=600) * (1 + spread * x), [-1, 0.5, 2])
        return bz.proportional_odds(
            bz.fit("ordinal", pd.DataFrame({"x": x, "y": y}), "y ~ x", seed=1)
        ).p_value

    assert stats.kstest([p_value(0) for _ in range(25)], "uniform").pvalue > 0.01
    assert p_value(1.5) < 1e-4
