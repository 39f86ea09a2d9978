"""Each regression program's density, constants included, against SciPy."""

import numpy as np
import pandas as pd
import pytest
from oracles import at_random_points, g_prior, ordinal_log_lik
from scipy import special, stats

import bayeszoo as bz

RNG = np.random.default_rng(5)
N = 40
ROWS = pd.DataFrame(
    {
        "x": RNG.normal(3, 2, N),
        "f": RNG.choice(list("abc"), N),
        "g": np.arange(N) % 5,
        "h": np.arange(N) % 3,
        "w": RNG.integers(1, 4, N),
        "n": RNG.integers(3, 9, N),
        "k": RNG.integers(0, 4, N),
        "y": RNG.normal(10, 3, N),
        "exposure": RNG.uniform(1, 5, N),
    }
)
X = np.column_stack([np.ones(N), ROWS.x, ROWS.f == "b", ROWS.f == "c"])
W = ROWS.w.to_numpy()


def check(expected, model, formula, engine, free, **options):
    points = at_random_points(model, ROWS, formula, engine, free=free, weights="w", **options)
    for value, found in points:
        assert value == pytest.approx(expected(**found), abs=1e-6)


@pytest.mark.parametrize(
    ("model", "link", "variance", "scale"),
    [("logistic", special.expit, 4, 2.5), ("probit", special.ndtr, np.pi / 2, 1.5)],
)
def test_binomial(engine, model, link, variance, scale):
    def expected(beta):
        prior = g_prior(beta, X, W * ROWS.n, variance, stats.norm(0, scale))
        return prior + W @ stats.binom.logpmf(ROWS.k, ROWS.n, link(X @ beta))

    check(expected, model, "k ~ x + f", engine, ["beta"], trials="n")


def test_poisson(engine):
    def expected(beta):
        level = stats.norm(-np.log(np.average(ROWS.exposure, weights=W)), 5)
        prior = g_prior(beta, X, W * ROWS.exposure, 1, level)
        return prior + W @ stats.poisson.logpmf(ROWS.k, ROWS.exposure * np.exp(X @ beta))

    check(expected, "poisson", "k ~ x + f + offset(log(exposure))", engine, ["beta"])


def test_negative_binomial(engine):
    def expected(beta, shape):
        prior = g_prior(beta, X, W, 1, stats.norm(0, 5)) + stats.invgamma.logpdf(
            shape[0], 0.4, 0, 0.3
        )
        return prior + W @ stats.nbinom.logpmf(ROWS.k, shape, shape / (shape + np.exp(X @ beta)))

    check(expected, "negative_binomial", "k ~ x + f", engine, ["beta", "shape"])


def test_linear(engine):
    mean, variance = np.average(ROWS.y, weights=W), np.cov(ROWS.y, aweights=W, ddof=0)

    def expected(beta, sigma):
        prior = g_prior(beta, X, W, variance, stats.norm(mean, np.sqrt(variance)))
        prior += stats.halfcauchy.logpdf(sigma[0], 0, np.sqrt(variance))
        return prior + W @ stats.norm.logpdf(ROWS.y, X @ beta, sigma[0])

    def conjugate(beta, sigma):
        sigma = sigma[0]
        prior = g_prior(beta, X, W, sigma**2, stats.norm(mean, sigma))
        prior += stats.invgamma.logpdf(sigma**2, 0.5, 0, variance / 2) + np.log(2 * sigma)
        return prior + W @ stats.norm.logpdf(ROWS.y, X @ beta, sigma)

    check(expected, "linear", "y ~ x + f", engine, ["beta", "sigma"])
    check(conjugate, "linear", "y ~ x + f", engine, ["beta", "sigma"], defaults="conjugate")


def test_a_monotonic_term_has_a_normal_rise_shared_out_by_a_dirichlet(engine):
    def expected(beta):
        rise, effect = beta[-1], np.append(0, beta[1:])[ROWS.g]
        sd = np.sqrt(np.cov(ROWS.g / 4, aweights=W, ddof=0))
        shares = np.diff([0, *beta[1:]]) / rise
        prior = stats.norm.logpdf(beta[0] + np.average(effect, weights=W), 0, 5)
        prior += stats.norm.logpdf(rise, 0, 1 / sd) - 3 * np.log(abs(rise))
        prior += stats.dirichlet.logpdf(shares, np.ones(4))
        return prior + W @ stats.poisson.logpmf(ROWS.k, np.exp(beta[0] + effect))

    check(expected, "poisson", "k ~ mo(g)", engine, ["beta"])


def test_ordinal_default_is_dirichlet_at_the_mean(engine):
    def expected(beta, cutpoints):
        covariance = np.cov(X[:, 1:].T, aweights=W, ddof=0)
        prior = stats.multivariate_normal(cov=4 * np.linalg.inv(covariance)).logpdf(beta)
        below = special.expit(cutpoints - np.average(X[:, 1:], axis=0, weights=W) @ beta)
        prior += stats.dirichlet.logpdf(np.diff([0, *below, 1]), np.ones(4))
        prior += np.log(below * (1 - below)).sum()
        return prior + W @ ordinal_log_lik(X[:, 1:] @ beta, ROWS.k.to_numpy(), cutpoints)

    check(expected, "ordinal", "k ~ x + f", engine, ["beta", "cutpoints"])


def test_ordinal_stated_cutpoints_are_ordered_draws():
    def expected(beta, cutpoints):
        prior = stats.norm.logpdf(beta, 0, 2).sum() + stats.norm.logpdf(cutpoints, 1, 3).sum()
        likelihood = W @ ordinal_log_lik(X[:, 1:] @ beta, ROWS.k.to_numpy(), cutpoints)
        return prior + np.log(6) + likelihood

    priors = {"beta": "normal(0, 2)", "cutpoints": "normal(1, 3)"}
    check(expected, "ordinal", "k ~ x + f", "embedded", ["beta", "cutpoints"], priors=priors)


def test_multinomial(engine):
    def expected(beta):
        beta = beta.reshape(2, 2)
        shared = (np.eye(2) + 1) / 2
        mean, variance = np.average(ROWS.x, weights=W), np.cov(ROWS.x, aweights=W, ddof=0)
        prior = stats.multivariate_normal(cov=2.5**2 * shared).logpdf(beta @ [1, mean])
        prior += stats.multivariate_normal(cov=4 / variance * shared).logpdf(beta[:, 1])
        logits = special.log_softmax(np.column_stack([np.zeros(N), X[:, :2] @ beta.T]), axis=1)
        return prior + W @ logits[np.arange(N), pd.Categorical(ROWS.f).codes]

    check(expected, "multinomial", "f ~ x", engine, ["beta"])


def test_loglinear(engine):
    table = pd.DataFrame({"a": list("xxxyyy"), "b": list("pqrpqr"), "n": [5, 0, 3, 9, 4, 7]})
    b = np.tile([[1, 0], [0, 1], [-1, -1]], (2, 1))
    design = np.column_stack([np.ones(6), np.repeat([1, -1], 3), b])
    for value, found in at_random_points("loglinear", table, "n ~ a + b", engine, free=["beta"]):
        beta = found["beta"]
        slopes = stats.multivariate_normal(cov=6 * np.linalg.inv(design.T @ design)[1:, 1:])
        expected = stats.norm.logpdf(beta[0], 0, 5) + slopes.logpdf(beta[1:])
        expected += stats.poisson.logpmf(table.n, np.exp(design @ beta)).sum()
        assert value == pytest.approx(expected, abs=1e-6)


def test_correlated_and_crossed_group_effects(engine):
    def expected(beta, sd, cor, effect):
        by_g, by_h = effect[:15].reshape(3, 5).T, effect[15:]
        correlation = np.eye(3)
        correlation[np.tril_indices(3, -1)] = correlation[np.triu_indices(3, 1)] = cor
        # The LKJ(2) density of a 3 x 3 matrix is its determinant over 3 pi^2 / 16.
        prior = np.log(np.linalg.det(correlation) / (3 * np.pi**2 / 16))
        prior += stats.norm.logpdf(beta, 0, 2).sum() + stats.expon.logpdf(sd).sum()
        prior += (
            stats.multivariate_normal(cov=correlation * np.outer(sd[:3], sd[:3])).logpdf(by_g).sum()
        )
        prior += stats.norm.logpdf(by_h, 0, sd[3]).sum()
        varying = np.column_stack([np.ones(N), ROWS.x, ROWS.exposure])
        eta = X[:, :2] @ beta + (varying * by_g[ROWS.g]).sum(axis=1) + by_h[ROWS.h]
        return prior + W @ stats.poisson.logpmf(ROWS.k, np.exp(eta))

    priors = {"Intercept": "normal(0, 2)", "beta": "normal(0, 2)", "sd": "exponential(1)"}
    priors["cor"] = "lkj(2)"
    formula = "k ~ x + (1 + x + exposure | g) + (1 | h)"
    check(expected, "poisson", formula, engine, ["beta", "sd", "cor", "effect"], priors=priors)


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("normal(1, 2)", stats.norm(1, 2)),
        ("student_t(3, 1, 2)", stats.t(3, 1, 2)),
        ("cauchy(1, 2)", stats.cauchy(1, 2)),
        ("exponential(2)", stats.expon(0, 1 / 2)),
        ("gamma(3, 2)", stats.gamma(3, 0, 1 / 2)),
        ("inv_gamma(3, 2)", stats.invgamma(3, 0, 2)),
        ("lognormal(0.5, 2)", stats.lognorm(2, 0, np.exp(0.5))),
        ("beta(2, 3)", stats.beta(2, 3)),
        ("uniform(-1, 3)", stats.uniform(-1, 4)),
        ("logistic(1, 2)", stats.logistic(1, 2)),
        ("double_exponential(0.5, 2)", stats.laplace(0.5, 2)),
    ],
)
@pytest.mark.parametrize("bounds", [None, (0.2, 0.9), (0.3, np.inf)])
def test_every_prior_family_is_normalised_within_its_bounds(text, truth, bounds):
    mass = truth.cdf(bounds[1]) - truth.cdf(bounds[0]) if bounds else 1
    spelled = text + (f" T[{bounds[0]}, {bounds[1]}]" if bounds else "")

    def expected(beta):
        prior = stats.norm.logpdf(beta[0]) + truth.logpdf(beta[1]) - np.log(mass)
        return prior + W @ stats.poisson.logpmf(ROWS.k, np.exp(beta[0] + beta[1] * ROWS.h))

    priors = {"Intercept": "normal(0, 1)", "h": spelled}
    check(expected, "poisson", "k ~ h", "embedded", ["beta"], priors=priors)


def test_huge_linear_predictors_do_not_cut_the_posterior_short():
    rows = pd.DataFrame({"x": [-2000.0, -1000, 1000, 2000], "y": [0, 0, 1, 1]})
    for model in ("logistic", "probit"):
        with pytest.warns(bz.BayesZooWarning):
            fit = bz.fit(model, rows, "y ~ x - 1", priors={"x": "normal(0, 1)"}, seed=1)
        # The likelihood is one for a positive slope and zero otherwise.
        assert fit.summary().loc["x", "mean"] == pytest.approx(np.sqrt(2 / np.pi), abs=0.1)
