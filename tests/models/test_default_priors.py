"""Informative data of any scale overrule the regressions' default priors."""

import numpy as np
import pandas as pd
import pytest
from oracles import grid_integral
from scipy import special, stats

import bayeszoo as bz

WEIGHTS = [115, 117, 120, 123, 126, 129, 132, 135, 139, 142, 146, 150, 154, 159, 164]
WOMEN = pd.DataFrame({"height": range(58, 73), "weight": WEIGHTS})
COUNTS = ["poisson", "negative_binomial", "zero_inflated_poisson"]
FAMILIES = ["logistic", "probit", "ordinal", "multinomial", *COUNTS]
FLAT = {"Intercept": "flat", "beta": "flat", "sigma": "jeffreys"}


def widths(fit):
    summary = fit.summary(details=False)
    return (summary["97.5%"] - summary["2.5%"]).drop("sigma")


def log_bf(model, rows, larger, smaller, **options):
    first, second = (bz.fit(model, rows, one, seed=1, **options) for one in (larger, smaller))
    return first.evidence().log_z - second.evidence().log_z


def test_the_square_of_height_is_found_in_womens_weights():
    curved = "weight ~ height + I(height^2)"
    assert bz.fit("linear", WOMEN, curved).summary().loc["sigma", "50%"] == pytest.approx(
        0.384, rel=0.1
    )
    # The R package BayesFactor gives 12.3, under Zellner and Siow's prior.
    assert log_bf("linear", WOMEN, curved, "weight ~ height") == pytest.approx(12.3, abs=0.5)


@pytest.mark.parametrize("seed", range(40))
def test_linear_defaults_stay_within_a_fifth_of_flat_priors(seed):
    rng = np.random.default_rng(seed)
    slopes, intercept = rng.choice([1, 2, 8, 19]), seed % 3 > 0
    count = slopes + intercept + rng.choice([10, 30])
    x = rng.normal(rng.choice([0, 50]), 1, (count, slopes)) * 10 ** rng.uniform(-4, 4, slopes)
    signal = x / x.std(axis=0) @ rng.normal(size=slopes) * rng.choice([0, 1, 1e3, 1e6])
    y = (signal + intercept * rng.normal(0, 1e3) + rng.normal(size=count)) * 10 ** rng.uniform(
        -6, 6
    )
    rows, formula = pd.DataFrame(x).add_prefix("x").assign(y=y), f"y ~ {int(intercept)} + ."
    flat = {key: prior for key, prior in FLAT.items() if intercept or key != "Intercept"}
    default, free = (bz.fit("linear", rows, formula, priors=one, seed=1) for one in (None, flat))
    assert (widths(default) / widths(free)).between(0.8, 1.2).all()
    assert default.summary().loc["sigma", "50%"] == pytest.approx(
        free.summary().loc["sigma", "50%"], rel=0.2
    )


def test_the_bayes_factor_grows_without_limit_with_t():
    x, noise = np.arange(12.0), np.random.default_rng(0).normal(size=12)
    rows = [pd.DataFrame({"x": x, "y": x + noise * 10.0**-power}) for power in range(0, 9, 2)]
    factors = [log_bf("linear", one, "y ~ x", "y ~ 1") for one in rows]
    # With ten degrees of freedom, each hundredfold rise in t is worth nine logs of a hundred.
    np.testing.assert_allclose(np.diff(factors)[1:], 9 * np.log(100), rtol=0.01)


@pytest.mark.parametrize("between", [15, 15_000])
def test_a_change_within_people_is_seen_however_much_they_differ(between):
    rng = np.random.default_rng(2)
    after, person = np.repeat([0, 1], 20), np.tile(np.arange(20), 2)
    w = rng.normal(70, between, 20)[person] - after + rng.normal(0, 0.3, 40)
    rows, change = pd.DataFrame({"w": w, "after": after, "person": person}), w[20:] - w[:20]
    found = bz.fit("linear", rows, "w ~ after + (1 | person)", seed=1).summary().loc["after"]
    low, high = stats.t.interval(0.95, 19, change.mean(), stats.sem(change))
    assert found["mean"] == pytest.approx(change.mean(), abs=0.3 * stats.sem(change))
    assert found["97.5%"] - found["2.5%"] == pytest.approx(high - low, rel=0.2)
    assert log_bf("linear", rows, "w ~ after + (1 | person)", "w ~ (1 | person)") > 12


def test_an_outcome_that_the_predictors_give_exactly_is_refused():
    with pytest.raises(bz.DataError, match="exactly"):
        bz.fit("linear", WOMEN.assign(metres=WOMEN.height * 0.0254), "metres ~ height")


@pytest.mark.parametrize(
    ("priors", "sigma_prior"),
    [
        ({"Intercept": "normal(0, 30)", "sigma": "cauchy(0, 5)"}, stats.halfcauchy(0, 5)),
        # A prior this far from the data gives sigma two modes.
        ({"Intercept": "normal(0, 16)", "sigma": "lognormal(2, 3)"}, stats.lognorm(3, 0, np.e**2)),
        ({"Intercept": "normal(0, 10)", "sigma": "exponential(0.1)"}, stats.expon(0, 10)),
    ],
)
def test_normal_priors_are_solved_exactly_whatever_the_prior_on_sigma(priors, sigma_prior):
    fit = bz.fit("linear", WOMEN, "weight ~ 1", priors=priors, seed=1)
    scale = float(priors["Intercept"].split()[1].rstrip(")"))

    def joint(at):
        mean, sigma = at[:, 0], np.exp(at[:, 1])
        prior = stats.norm.logpdf(mean, 0, scale) + sigma_prior.logpdf(sigma) + at[:, 1]
        return prior + stats.norm.logpdf(np.array(WEIGHTS)[:, None], mean, sigma).sum(axis=0)

    log_z, _, mesh, values = grid_integral(joint, [60, 4], [130, 3], nodes=401)
    mass = special.softmax(values)
    assert fit.route == "exact"
    assert fit.evidence().log_z == pytest.approx(log_z, abs=1e-5)
    for name, x in (("Intercept", mesh[:, 0]), ("sigma", np.exp(mesh[:, 1]))):
        found, sd = fit.summary(0.99).loc[name], np.sqrt(np.cov(x, aweights=mass, ddof=0))
        assert [found["mean"], found["sd"]] == pytest.approx([mass @ x, sd], rel=1e-4)
        assert mass[x < found["0.5%"]].sum() == pytest.approx(0.005, abs=0.001)
        assert mass[x > found["99.5%"]].sum() == pytest.approx(0.005, abs=0.001)
        assert fit.draws[name].mean() == pytest.approx(mass @ x, abs=0.07 * sd)


def simulated(model, rng, count=3000):
    """Rows whose predictor, offset and outcome are on wild scales."""
    z = rng.normal(size=count)
    exposure = 10 ** rng.uniform(-6, 6) * rng.uniform(0.5, 2, count)
    rows = pd.DataFrame({"x": (z + rng.normal(0, 100)) * 10 ** rng.uniform(-6, 6), "t": exposure})
    eta, level = rng.uniform(-1, 1) * z, 10 ** rng.uniform(0, 6)
    latent = eta + rng.logistic(rng.uniform(-2, 2), size=count)
    mean = level * np.exp(eta) * exposure / exposure.mean()
    outcomes = {
        "poisson": lambda: rng.poisson(mean),
        "negative_binomial": lambda: rng.negative_binomial(2, 2 / (2 + mean)),
        "zero_inflated_poisson": lambda: rng.poisson(mean) * (rng.random(count) < 0.7),
        **dict.fromkeys(("logistic", "probit"), lambda: latent > 0),
        **dict.fromkeys(("ordinal", "multinomial"), lambda: np.digitize(latent, [-1, 1])),
    }
    offset = " + offset(log(t))" * (model not in ("multinomial", "probit"))
    return rows.assign(y=outcomes[model]()), f"y ~ x{offset}"


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("model", FAMILIES)
def test_informative_data_of_any_scale_overrule_the_defaults(model, seed):
    fit = bz.fit(model, *simulated(model, np.random.default_rng(seed)), seed=1, draws=500)
    posterior, classical = fit.summary(), fit.maximum_likelihood().table
    assert ((posterior["mean"] - classical["estimate"]).abs() < 0.3 * classical["se"]).all()
    assert (posterior["sd"] / classical["se"]).between(0.88, 1.12).all()


def test_groups_that_differ_widely_overrule_the_default_of_their_sd():
    rng = np.random.default_rng(1)
    effect, group = rng.normal(0, 4, 20), np.repeat(np.arange(20), 5)
    rows = pd.DataFrame({"g": group, "y": rng.poisson(np.exp(9 + effect[group]))})
    found = bz.fit("poisson", rows, "y ~ (1 | g)", seed=1).summary().loc["sd(Intercept | g)"]
    assert found["50%"] == pytest.approx(effect.std(ddof=1), rel=0.12)


def test_sensitivity_varies_the_prior_of_sigma():
    fit = bz.fit("linear", WOMEN, "weight ~ height", priors={"sigma": "normal(0, 0.5)"}, seed=1)
    assert fit.sensitivity([0.25, 4.0])["sigma"].diff().iloc[1] > 0.5


def test_the_priors_show_what_the_default_implies_for_each_slope():
    rows = pd.DataFrame({"exposed": np.arange(500) < 5, "y": np.arange(500) % 3})
    fit = bz.fit("poisson", rows.astype(int), "y ~ exposed", seed=1)
    assert "exposed 10.1" in fit.priors["slopes"]
    assert fit.prior_draws().summary().loc["exposed", "sd"] == pytest.approx(10.05, rel=0.05)
