import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import bayeszoo as bz
from bayeszoo.display import jsonable
from bayeszoo.fits.hypotheses import quadrature

GROUPS = [f"g{at:02}" for at in range(20)]


def assert_right(fit, text, truth, most_error=0.02):
    found = fit.test(text).iloc[0]
    assert found["reliable"] and found["mcse"] < most_error
    assert found["log_bf"] == pytest.approx(truth, abs=4 * found["mcse"] + 1e-9)


def log_order_probability(distributions, grid):
    """That independent variables rise in the order given, by repeated integration."""
    below, total = np.ones(len(grid)), 0.0
    for one in distributions:
        below = integrate.cumulative_trapezoid(one.pdf(grid) * below, grid, initial=0)
        total, below = total + math.log(below[-1]), below / below[-1]
    return total


def rising(name):
    return " < ".join(f"{name}[{group}]" for group in GROUPS)


def proportion(successes, trials, **options):
    data = pd.DataFrame({"y": successes, "n": trials, "g": GROUPS[: len(successes)]})
    formula = "y ~ g" if len(data) > 1 else "y"
    return bz.fit("beta_binomial", data, formula, trials="n", seed=1, **options)


@pytest.fixture(scope="module")
def coin():
    return proportion([7], 10)


@pytest.fixture(scope="module")
def weights():
    return bz.fit("logistic", "birthwt", "low ~ lwt + smoke + race", seed=1)


BETA = stats.beta(8, 4)


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("p = 0.5", 0.25388),
        ("logit(p) = 0", BETA.logpdf(0.5)),
        ("p > 0.5", math.log(2 * BETA.sf(0.5))),
        ("0 < p < 0.01", math.log(100 * BETA.cdf(0.01))),
        ("abs(p - 0.5) < 1e-8", BETA.logpdf(0.5)),
        ("abs(p - 0.5) > 0.3", math.log((BETA.cdf(0.2) + BETA.sf(0.8)) / 0.4)),
        ("p < 0.3 or 0.1 < p < 0.4", math.log(BETA.cdf(0.4) / 0.4)),
        ("p != 0.5", 0),
    ],
)
def test_a_proportion(coin, text, truth):
    assert_right(coin, text, truth)


def test_nulls_hundreds_of_errors_away():
    assert_right(proportion([1000], 10**6), "p = 0.5", stats.beta(1001, 999_001).logpdf(0.5))
    y = np.array([9000, 10])
    pooled = special.betaln(1 + y.sum(), 1 + 18020 - y.sum())
    apart = special.betaln(1 + y, 9011 - y).sum()
    assert_right(proportion(y, 9010), "p[g00] = p[g01]", pooled - apart)


def test_a_vague_prior_whose_draws_underflow():
    fit = bz.fit("poisson_gamma", {"y": [3, 5, 9]}, priors={"rate": "gamma(0.001, 0.001)"}, seed=1)
    after, before = stats.gamma(17.001, scale=1 / 3.001), stats.gamma(0.001, scale=1000)
    assert_right(fit, "rate = 5", after.logpdf(5) - before.logpdf(5))
    assert_right(fit, "rate > 5", after.logsf(5) - before.logsf(5))


def test_a_rate_and_a_mean():
    counts = bz.fit("poisson_gamma", pd.DataFrame({"y": [3, 5, 2]}), priors={"rate": "gamma(2, 1)"})
    truth = stats.gamma(12, scale=1 / 4).logpdf(2) - stats.gamma(2).logpdf(2)
    assert_right(counts, "rate = 2", truth)
    y = np.random.default_rng(1).normal(3, 1, 25)  # zero is 15 errors away
    priors = {"mu": "normal(0, 2 * sigma)", "sigma^2": "inv_gamma(2, 2)"}
    fit = bz.fit("normal", pd.DataFrame({"y": y}), priors=priors, seed=1)
    size = 25.25
    scale = 2 + (y @ y - y.sum() ** 2 / size) / 2
    after = stats.t(29, y.sum() / size, math.sqrt(scale / 14.5 / size))
    assert_right(fit, "mu = 0", after.logpdf(0) - stats.t(4, 0, 2).logpdf(0))


@pytest.mark.parametrize("trend", [1, -1])
def test_an_ordering_of_twenty(trend):
    y = np.random.default_rng(1).binomial(30, 0.5 + trend * np.linspace(-0.3, 0.3, 20))
    after = log_order_probability([stats.beta(1 + k, 31 - k) for k in y], np.linspace(0, 1, 8001))
    assert_right(proportion(y, 30), rising("p"), after + math.lgamma(21))


def test_an_ordering_under_priors_that_differ():
    fit = proportion([2, 5, 4], 10, priors={"p[g01]": "beta(1, 3)"})
    before = [stats.beta(1, 1), stats.beta(1, 3), stats.beta(1, 1)]
    after = [stats.beta(3, 9), stats.beta(6, 8), stats.beta(5, 7)]
    grid = np.linspace(0, 1, 4001)
    truth = log_order_probability(after, grid) - log_order_probability(before, grid)
    assert_right(fit, "p[g00] < p[g01] < p[g02]", truth)


def test_an_ordering_of_twenty_under_long_tailed_priors_that_differ():
    rng = np.random.default_rng(1)
    y, reach = np.linspace(-2, 2, 20)[:, None] + rng.normal(size=(20, 6)), rng.uniform(1, 3, 20)
    priors = {f"mu[{g}]": f"normal(0, {k} * sigma)" for g, k in zip(GROUPS, reach, strict=True)}
    data = pd.DataFrame({"y": y.ravel(), "g": np.repeat(GROUPS, 6)})
    fit = bz.fit(
        "normal", data, "y ~ g", priors=priors | {"sigma^2": "inv_gamma(0.5, 0.5)"}, seed=1
    )
    size = 6 + reach**-2
    scale = np.sqrt((1 + (y**2).sum(axis=1) - y.sum(axis=1) ** 2 / size) / 7 / size)
    grid = np.sinh(np.linspace(-12, 12, 20_001))
    after = log_order_probability(map(stats.t, [7] * 20, y.sum(axis=1) / size, scale), grid)
    before = log_order_probability([stats.cauchy(0, k) for k in reach], grid)
    assert_right(fit, rising("mu"), after - before)


def test_a_curved_boundary():
    first, second = stats.beta(4, 18), stats.beta(15, 7)
    after = integrate.quad(lambda p: second.pdf(p) * first.sf(p + 0.2), 0, 0.8, epsabs=0)[0]
    assert_right(proportion([3, 14], 20), "p[g00] - p[g01] > 0.2", math.log(after / 0.32))


def test_the_probabilities_of_categories():
    y = np.random.default_rng(1).poisson(np.linspace(10, 30, 20))
    data = pd.DataFrame({"y": GROUPS, "n": y})
    fit = bz.fit("dirichlet_multinomial", data, "y", weights="n", seed=1)
    after = log_order_probability([stats.gamma(1 + k) for k in y], np.linspace(0, 90, 9001))
    assert_right(fit, rising("p"), after + math.lgamma(21))
    even = -y.sum() * math.log(20) - fit.evidence().log_z
    assert_right(fit, " and ".join(f"p[{group}] = 0.05" for group in GROUPS), even)
    with pytest.raises(bz.BayesZooError, match="No values"):
        fit.test("p[g00] = 0.6 and p[g01] = 0.6")


def test_linear_functions_of_a_normal_posterior():
    data = pd.DataFrame({"y": [1.0, 0.2, -2.0], "g": list("abc")})
    priors = {"mu": "normal(0, 1)", "sigma": "constant(1)"}
    fit = bz.fit("normal", data, "y ~ g", priors=priors, seed=1)
    equal = stats.norm(0.4, 1).logpdf(0) - stats.norm(0, math.sqrt(2)).logpdf(0)
    above = stats.norm(-1 - 0.3, math.sqrt(0.75)).logsf(0) - math.log(0.5)
    assert_right(fit, "mu[a] = mu[b] and mu[c] > (mu[a] + mu[b]) / 2", equal + above)


@pytest.mark.parametrize(
    ("model", "outcome"), [("logistic", "low"), ("linear", "bwt"), ("negative_binomial", "ftv")]
)
def test_dropping_a_term_agrees_with_two_evidences(model, outcome):
    full, less = (
        bz.fit(model, "birthwt", f"{outcome} ~ lwt + smoke{rest}", seed=1)
        for rest in ("+ race", "")
    )
    found = full.test("race = 0").iloc[0]
    error = math.hypot(found["mcse"], less.evidence().mcse)
    truth = less.evidence().log_z - full.evidence().log_z
    assert found["log_bf"] == pytest.approx(truth, abs=4 * error)


def test_two_players_by_quadrature():
    games = pd.DataFrame({"winner": ["a", "b"], "loser": ["b", "a"], "n": [14, 6]})
    fit = bz.fit("bradley_terry", games, weights="n", priors={"scale": "constant(1)"}, seed=1)
    prior = stats.norm(0, math.sqrt(2))
    whole = integrate.quad(
        lambda lead: special.expit(lead) ** 14 * special.expit(-lead) ** 6 * prior.pdf(lead), -9, 9
    )[0]
    assert_right(fit, "ability[a] = ability[b]", math.log(0.5**20 / whole))
    with pytest.raises(bz.BayesZooError, match="not estimable"):
        fit.test("ability[a] + ability[b] > 0")


def test_a_bare_program(tmp_path):
    program = tmp_path / "coin.stan"
    program.write_text(
        "data { int k; } parameters { real<lower=0, upper=1> p; } "
        "model { p ~ beta(2, 2); k ~ binomial(10, p); } "
        "generated quantities { real odds = p / (1 - p); real noise = normal_rng(0, 1); }"
    )
    fit = bz.fit(program, {"k": 7}, seed=1)
    assert_right(fit, "odds = 1", stats.beta(9, 5).logpdf(0.5) - math.log(1.5))
    with pytest.raises(bz.BayesZooError, match="simulated"):
        fit.test("noise > 0")


def test_a_second_mode_is_not_overlooked(tmp_path):
    program = tmp_path / "modes.stan"
    program.write_text(
        "data { vector[2] y; } parameters { real a; real b; } model { a ~ normal(0, 3); "
        "b ~ normal(0, 3); y[1] ~ normal(square(a), 0.5); y[2] ~ normal(b - a, 1); }"
    )
    fit = bz.fit(program, {"y": [9, 1]}, seed=1)
    a = np.linspace(-5, 5, 2001)
    heights = stats.norm.pdf(a, 0, 3) * stats.norm.pdf(9, a**2, 0.5)
    whole = heights @ stats.norm.pdf(1, -a, math.sqrt(10))
    assert_right(fit, "b = 0.5", math.log(heights @ stats.norm.pdf(1, 0.5 - a) / whole), 0.06)


def test_a_quantity_with_two_branches(coin):
    roots = 0.5 + np.array([-1, 1]) * math.sqrt(0.05)
    assert_right(coin, "p * (1 - p) = 0.2", math.log(BETA.pdf(roots).mean()))


def test_two_quantities_with_two_branches_are_not_trusted():
    with pytest.warns(bz.BayesZooWarning, match="separate places"):
        found = proportion([4, 6], 10).test("(p[g00] - 0.5)^2 = (p[g01] - 0.5)^2 = 0.04")
    assert not found["reliable"].any() and found["probability"].isna().all()
    assert "no verdict" in repr(found)


def test_several_hypotheses_share_the_probability(weights):
    found = weights.test("smoke = 0", "smoke > 0", "smoke < 0")
    assert list(found.columns) == ["log_bf", "mcse", "reliable", "probability"]
    assert list(found["probability"]) == pytest.approx(special.softmax(found["log_bf"]))
    assert np.exp(found["log_bf"].iloc[1:]).sum() == pytest.approx(2, abs=0.01)
    assert "under smoke > 0 as under smoke = 0" in found.paragraph()
    assert found.priors["smoke = 0"] == "the fitted prior given smoke = 0"
    assert pickle.loads(pickle.dumps(found)).priors == found.priors
    (dots, *_) = found.plot().axes[0].lines
    assert list(dots.get_xdata()) == list(found["log_bf"])
    record = json.loads(json.dumps(jsonable(found), allow_nan=False))
    assert record["tests"][0]["hypothesis"] == "smoke = 0"
    alone = weights.test("smoke = 0").iloc[0]
    assert alone["log_bf"] == found["log_bf"].iloc[0]
    assert alone["probability"] == pytest.approx(special.expit(alone["log_bf"]))


def test_sensitivity_refits_under_each_prior(coin):
    table = coin.test("p = 0.5").sensitivity(priors=[{"p": "beta(1, 1)"}, {"p": "beta(9, 9)"}])
    truth = [BETA.logpdf(0.5), stats.beta(16, 12).logpdf(0.5) - stats.beta(9, 9).logpdf(0.5)]
    assert list(table["log_bf"]) == pytest.approx(truth, abs=1e-3)


def test_impossible_questions_are_refused(coin, births):
    for texts, message in [
        (["p = 1.5"], "No values"),
        (["p = 0"], "edge of a range"),
        (["p > 0.5", "0.5 < p"], "listed twice"),
        (["log(p - 0.5) > -1"], "undefined"),
        ([], "at least one"),
    ]:
        with pytest.raises(bz.BayesZooError, match=message):
            coin.test(*texts)
    flat = bz.fit("poisson_gamma", pd.DataFrame({"y": [3, 5]}), priors={"rate": "jeffreys"})
    with pytest.raises(bz.BayesZooError, match="improper"):
        flat.test("rate = 1")
    twins, priors = births.assign(twin=births.smoke), {"beta": "normal(0, 1)"}
    with pytest.warns(bz.BayesZooWarning, match="Only the prior"):
        aliased = bz.fit("logistic", twins, "low ~ smoke + twin", priors=priors, seed=1)
    with pytest.raises(bz.BayesZooError, match="not estimable"):
        aliased.test("twin = 0")
    assert aliased.test("smoke + twin = 0")["reliable"].all()


def test_chains_take_over_where_importance_sampling_fails():
    def banana(points):
        return stats.norm.logpdf(points[:, 0]) + stats.norm.logpdf(
            points[:, 1:], points[:, :1] ** 2 / 2, 0.6
        ).sum(axis=1)

    found = quadrature.integrate(banana, 4, np.random.default_rng(1), patient=True)
    assert found.method == "bridge"
    assert found.log_z == pytest.approx(0, abs=4 * found.mcse) and found.mcse < 0.05
