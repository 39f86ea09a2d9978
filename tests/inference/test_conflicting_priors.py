"""A prior that disagrees with the data can hold a second mode, which must get its due mass."""

import numpy as np
import pandas as pd
import pytest
from oracles import grid_integral
from scipy import special, stats

import bayeszoo as bz

pytestmark = pytest.mark.filterwarnings("ignore::bayeszoo.BayesZooWarning")
SHARES = [0.025, 0.5, 0.975]


def measurements(count):
    y = stats.norm.ppf((np.arange(count) + 0.5) / count)
    return pd.DataFrame({"y": y / y.std()})


def marginal_of_mean(prior, count, low, high):
    """Under p(sigma) = 1 / sigma, the likelihood of the mean of `measurements` is a Student-t."""

    def joint(mean):
        return prior.logpdf(mean[:, 0]) - count / 2 * np.log1p(mean[:, 0] ** 2)

    _, _, mesh, values = grid_integral(joint, [(low + high) / 2], [(high - low) / 2], 20_001)
    return mesh[:, 0], values


def test_a_cauchy_prior_that_the_data_outweigh_matches_quadrature():
    rows = pd.DataFrame({"y": [1] * 45 + [0] * 5})
    fit = bz.fit("logistic", rows, "y ~ 1", priors={"Intercept": "cauchy(0, 2.5)"}, seed=1)
    assert fit.route == "independence"

    def joint(b):
        return stats.cauchy.logpdf(b[:, 0], 0, 2.5) + special.log_expit(b * [1, -1]) @ [45, 5]

    _, _, mesh, values = grid_integral(joint, [4], [8], 20_001)
    found = np.interp(
        fit.draws.Intercept.quantile(SHARES), mesh[:, 0], special.softmax(values).cumsum()
    )
    np.testing.assert_allclose(found, SHARES, atol=0.015)


def test_a_spike_in_the_prior_gets_its_share():
    rows = pd.DataFrame({"y": [1] * 38 + [0] * 12})
    fit = bz.fit("logistic", rows, "y ~ 1", priors={"Intercept": "cauchy(0, 0.01)"}, seed=1)

    def joint(b):
        return stats.cauchy.logpdf(b[:, 0], 0, 0.01) + special.log_expit(b * [1, -1]) @ [38, 12]

    log_z, _, mesh, values = grid_integral(joint, [1], [3], 20_001)
    share = special.softmax(values) @ (mesh[:, 0] < 0.1)
    assert np.mean(fit.draws.Intercept < 0.1) == pytest.approx(share, abs=0.025)
    assert fit.evidence().log_z == pytest.approx(log_z, abs=0.03)


@pytest.mark.parametrize("method", ["auto", "nuts"])
def test_counts_far_from_their_prior_have_two_weighted_modes(method, tmp_path):
    rows = pd.DataFrame({"y": np.random.default_rng(1).negative_binomial(30, 30 / 230, 15)})
    priors = {"Intercept": "normal(0, 0.4)"}
    fit = bz.fit("negative_binomial", rows, "y ~ 1", priors=priors, method=method, seed=2)
    assert fit.draws.Intercept.mean() == pytest.approx(3.406, abs=0.04)
    fit.save(tmp_path / "fit.nc")
    for one in fit, bz.load_fit(tmp_path / "fit.nc"):
        assert one.diagnostics.modes == 2
        assert one.evidence().log_z == pytest.approx(-157.389, abs=0.015)
    assert not fit.evidence(method="laplace").reliable


@pytest.mark.parametrize(("location", "scale"), [(1, 5), (0.3, 0.1)])
def test_a_normal_prior_on_a_mean_matches_quadrature(location, scale):
    priors = {"Intercept": f"normal({location}, {scale})", "sigma": "jeffreys"}
    fit = bz.fit("linear", measurements(40), "y ~ 1", priors=priors, seed=1)
    mesh, values = marginal_of_mean(stats.norm(location, scale), 40, -2, 2)
    found = np.interp(fit.draws.Intercept.quantile(SHARES), mesh, special.softmax(values).cumsum())
    np.testing.assert_allclose(found, SHARES, atol=0.015)


@pytest.mark.parametrize(("model", "mean"), [("linear", "Intercept"), ("normal", "mu")])
@pytest.mark.parametrize(("gap", "scale"), [(10, 1), (30, 2.7), (100, 7.8), (1000, 62)])
@pytest.mark.parametrize("data_at_zero", [True, False])
def test_both_modes_of_a_prior_far_from_the_data_are_drawn(model, mean, gap, scale, data_at_zero):
    mesh, values = marginal_of_mean(stats.norm(gap, scale), 20, -2, gap + 5 * scale)
    peaks = values[1:-1][(values[1:-1] > values[:-2]) & (values[1:-1] > values[2:])]
    assert len(peaks) == 2
    shift = 0 if data_at_zero else -gap
    priors = {mean: f"normal({gap + shift}, {scale})", "sigma": "jeffreys"}
    fit = bz.fit(model, measurements(20) + shift, "y ~ 1", priors=priors, seed=1)
    share = special.softmax(values) @ (mesh < gap / 3)
    assert np.mean(fit.draws[mean] - shift < gap / 3) == pytest.approx(share, abs=0.03)


def test_a_prior_mode_that_holds_all_the_mass_is_the_answer():
    priors = {"Intercept": "normal(1000, 10)", "sigma": "jeffreys"}
    fit = bz.fit("linear", measurements(20), "y ~ 1", priors=priors, seed=1)
    mesh, values = marginal_of_mean(stats.norm(1000, 10), 20, -2, 1100)
    assert fit.draws.Intercept.mean() == pytest.approx(special.softmax(values) @ mesh, abs=0.5)


def test_a_prior_that_holds_sigma_elsewhere_gets_its_share():
    priors = {"Intercept": "flat", "sigma": "cauchy(2, 0.001)"}
    fit = bz.fit("linear", measurements(20), "y ~ 1", priors=priors, seed=1)
    sigma = np.linspace(0.3, 4, 100_001)
    masses = special.softmax(
        stats.cauchy.logpdf(sigma, 2, 0.001) - 19 * np.log(sigma) - 10 / sigma**2
    )
    assert np.mean(fit.draws.sigma < 1.8) == pytest.approx(masses @ (sigma < 1.8), abs=0.03)


def test_a_mode_in_which_the_groups_absorb_a_far_prior_is_found():
    rows, groups, each = bz.load_data("sleepstudy"), 18, 10
    priors = {"Intercept": "normal(3000, 125)", "sigma": "jeffreys"}
    priors["sd(Intercept | Subject)"] = "normal(0, 56)"
    fit = bz.fit("linear", rows, "Reaction ~ 1 + (1 | Subject)", priors=priors, seed=1)
    y = rows.Reaction.to_numpy().reshape(groups, each)
    means = y.mean(axis=1)

    def joint(logs):
        sigma, spread = np.exp(logs.T)
        between = spread**2 + sigma**2 / each
        within = -groups * (each - 1) * logs[:, 0] - y.size * y.var(axis=1).mean() / 2 / sigma**2
        among = -(groups - 1) / 2 * np.log(between) - groups * means.var() / 2 / between
        level = stats.norm.logpdf(means.mean(), 3000, np.sqrt(between / groups + 125**2))
        return within + among + level + stats.norm.logpdf(spread, 0, 56) + logs[:, 1]

    truth = grid_integral(joint, [4, 4], [1, 4], 401)[1][1]
    assert np.log(fit.draws["sd(Intercept | Subject)"]).mean() == pytest.approx(truth, abs=0.02)


def test_a_users_data_are_not_read_as_the_zoos_priors(tmp_path):
    path = tmp_path / "coin.stan"
    path.write_text(
        "data { vector[2] theta_prior; } parameters { real<lower=0, upper=1> theta; } "
        "model { theta ~ beta(theta_prior[1], theta_prior[2]); }"
    )
    fit = bz.fit(path, {"theta_prior": [6, 2]}, seed=1)
    assert fit.draws.theta.mean() == pytest.approx(0.75, abs=0.015)


@pytest.mark.parametrize(
    ("model", "rows", "priors"),
    [
        (
            "negative_binomial",
            pd.DataFrame({"y": np.random.default_rng(1).negative_binomial(30, 30 / 230, 15)}),
            {"Intercept": "normal(0, 0.4)"},
        ),
        ("linear", measurements(20), {"Intercept": "student_t(1000, 10, 1)", "sigma": "jeffreys"}),
    ],
)
def test_no_seed_misses_the_mode_on_either_side(model, rows, priors):
    for seed in range(12):
        assert bz.fit(model, rows, "y ~ 1", priors=priors, seed=seed).diagnostics.modes == 2
