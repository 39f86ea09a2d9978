"""Counts with many zeros, overdispersed successes, and the forms of ordinal regression."""

import numpy as np
import pandas as pd
import pytest
from oracles import at_random_points, g_prior
from scipy import special, stats

import bayeszoo as bz
from bayeszoo.fits.fitting import prepare

RNG = np.random.default_rng(6)
ROWS = pd.DataFrame({"x": RNG.normal(size=30), "u": RNG.normal(size=30), "y": np.arange(30) % 4})
ROWS["n"] = ROWS.y + RNG.integers(0, 5, 30)
X, U, ONE = (
    np.column_stack([np.ones(30), ROWS.x]),
    np.column_stack([np.ones(30), ROWS.u]),
    np.ones(30),
)
ZEROS = [f"{a}_{b}" for a in ("zero_inflated", "hurdle") for b in ("poisson", "negative_binomial")]
LINKS = {
    "logit": (stats.logistic, 4, stats.logistic),
    "probit": (stats.norm, np.pi / 2, stats.norm),
    "cloglog": (stats.gumbel_l, 2.08, stats.logistic(-0.5, 0.7)),
}
HOMES = {"data": "housing", "formula": "Sat ~ Infl + Type + Cont", "weights": "Freq"}
PAPERS = {"data": "biochemists", "formula": "art ~ fem + kid5 + ment", "zero": "~ ment"}


def count_pmf(model, y, mean, zero, shape):
    counts = stats.poisson(mean) if shape is None else stats.nbinom(shape, shape / (shape + mean))
    if model.startswith("hurdle"):
        return np.where(y == 0, zero, (1 - zero) * counts.pmf(y) / counts.sf(0))
    return zero * (y == 0) + (1 - zero) * counts.pmf(y)


@pytest.mark.parametrize("model", ZEROS)
def test_the_density_of_counts_with_zeros(model, engine):
    free = ["beta", "shape"] if "negative" in model else ["beta"]
    for value, at in at_random_points(model, ROWS, "y ~ x", engine, free=free, zero="~ u"):
        beta, shape = at["beta"], at.get("shape", [None])[0]
        prior = g_prior(beta[:2], X, ONE, 1, stats.norm(0, 5))
        prior += g_prior(beta[2:], U, ONE, 4, stats.norm(0, 2.5))
        prior += 0 if shape is None else stats.invgamma.logpdf(shape, 0.4, 0, 0.3)
        pmf = count_pmf(model, ROWS.y, np.exp(X @ beta[:2]), special.expit(U @ beta[2:]), shape)
        assert value == pytest.approx(prior + np.log(pmf).sum(), abs=1e-6)


@pytest.mark.parametrize("model", ZEROS)
def test_new_counts_follow_the_density(model):
    problem = prepare(model, ROWS, "y ~ 1")
    engine = problem.take([0]).bind(predictive=True, simulate=True)
    found = engine.generate(np.full((40_000, engine.dim), -0.3))
    (log_mean, logit), shape = found["beta"][0], found.get("shape", [[None]])[0][0]
    pmf = count_pmf(model, np.arange(200), np.exp(log_mean), special.expit(logit), shape)
    seen = np.bincount(np.minimum(found["y_rep"].ravel().astype(int), 4))
    assert stats.chisquare(seen, 40_000 * np.append(pmf[:4], 1 - pmf[:4].sum())).pvalue > 0.001
    assert found["y_mean"][0, 0] == pytest.approx(pmf @ np.arange(200))


def test_the_beta_binomial_density(engine):
    asked = ("beta_binomial_regression", ROWS, "y ~ x", engine)
    for value, at in at_random_points(*asked, free=["beta", "precision"], trials="n"):
        p, precision = special.expit(X @ at["beta"]), at["precision"][0]
        expected = g_prior(at["beta"], X, ROWS.n, 4, stats.norm(0, 2.5))
        expected += stats.lognorm.logpdf(precision, 2.5, 0, np.exp(2))
        expected += stats.betabinom.logpmf(ROWS.y, ROWS.n, p * precision, (1 - p) * precision).sum()
        assert value == pytest.approx(expected, abs=1e-6)


def ordinal_pmf(kind, below):
    """Each category's probability, from F at each cutpoint."""
    if kind == "cumulative":
        return np.diff(np.maximum.accumulate(below, axis=1), axis=1, prepend=0, append=1)
    if kind == "sequential":
        return np.column_stack([below, ONE]) * np.column_stack([ONE, 1 - below]).cumprod(axis=1)
    odds = np.column_stack([ONE, (1 - below) / below]).cumprod(axis=1)
    return odds / odds.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("kind", ["cumulative", "adjacent", "sequential"])
def test_ordinal_densities_with_a_slope_for_each_cutpoint(kind, link, engine):
    errors, variance, cutpoint_prior = LINKS[link]
    asked = {"free": ["beta", "cutpoints"], "kind": kind, "link": link, "spread": 0.04}
    for value, at in at_random_points("ordinal", ROWS, "y ~ x + cs(u)", engine, **asked):
        (slope, *slopes), cutpoints = at["beta"], at["cutpoints"]
        eta = slope * X[:, 1:] + np.outer(ROWS.u, slopes)
        alike = np.where(np.eye(3), 1, 0.75) * variance / ROWS.u.var(ddof=0)
        prior = stats.norm.logpdf(slope, 0, np.sqrt(variance) / ROWS.x.std(ddof=0))
        prior += stats.multivariate_normal(cov=alike).logpdf(slopes)
        prior += cutpoint_prior.logpdf(cutpoints - eta.mean(axis=0)).sum()
        prior += np.log(6) * (kind == "cumulative")
        pmf = ordinal_pmf(kind, errors.cdf(cutpoints - eta))
        assert value == pytest.approx(prior + np.log(pmf[range(30), ROWS.y]).sum(), abs=1e-6)


def test_crossing_curves_still_give_probabilities():
    engine = prepare("ordinal", ROWS, "y ~ cs(u)").bind(predictive=True)
    shares = engine.generate(np.random.default_rng(1).normal(size=(50, engine.dim)))["y_mean"]
    assert 0 <= shares.min() < 1e-8
    np.testing.assert_allclose(shares.sum(axis=2), 1, atol=1e-6)


@pytest.mark.parametrize(
    ("model", "asked", "published"),
    [
        # From the R packages pscl, glmmTMB and ordinal.
        ("zero_inflated_poisson", PAPERS, -1607.859),
        ("zero_inflated_negative_binomial", PAPERS, -1554.753),
        ("hurdle_poisson", PAPERS, -1610.832),
        ("hurdle_negative_binomial", PAPERS, -1557.545),
        (
            "beta_binomial_regression",
            {"data": "cbpp", "formula": "incidence ~ C(period)", "trials": "size"},
            -88.0417,
        ),
        ("ordinal", HOMES | {"link": "probit"}, -1739.844),
        ("ordinal", HOMES | {"link": "cloglog"}, -1742.027),
        ("ordinal", HOMES | {"formula": "Sat ~ Infl + cs(Type) + Cont"}, -1736.708),
    ],
)
def test_maximum_likelihood_matches_r(model, asked, published):
    found = bz.fit(model, **asked, seed=1, draws=500).maximum_likelihood()
    assert found.log_likelihood == pytest.approx(published, abs=1e-3)


def test_zero_models_compare_with_the_plain_ones():
    plain = {key: PAPERS[key] for key in ("data", "formula")}
    found = bz.compare(
        {"plain": bz.fit("poisson", **plain, seed=1), "zeros": bz.fit(ZEROS[0], **PAPERS, seed=1)}
    )
    assert found["log_bf"]["plain"] < -30
    assert found["elpd_diff"].abs()["plain"] > 30
    assert "zero: ment" in found.fits["zeros"].summary().index


@pytest.mark.parametrize("counts", [[0] * 12, [1, 2, 3, 5] * 3])
@pytest.mark.parametrize("model", ["zero_inflated_poisson", "hurdle_poisson"])
def test_no_zeros_or_only_zeros_match_quadrature(model, counts):
    fit = bz.fit(model, pd.DataFrame({"y": counts}), "y ~ 1", seed=1)
    log_mean, logit = np.meshgrid(np.linspace(-25, 25, 2001), np.linspace(-13, 13, 261))
    joint = stats.norm.pdf(log_mean, 0, 5) * stats.norm.pdf(logit, 0, 2.5)
    for y, times in zip(*np.unique(counts, return_counts=True), strict=True):
        joint *= count_pmf(model, y, np.exp(log_mean), special.expit(logit), None) ** times
    evidence = fit.evidence()
    assert evidence.log_z == pytest.approx(
        np.log(joint.sum() * 0.025 * 0.1), abs=1e-4 + 4 * evidence.mcse
    )
    for name, x in (("Intercept", log_mean), ("zero: Intercept", logit)):
        sd = np.sqrt(np.cov(x.ravel(), aweights=joint.ravel(), ddof=0))
        assert fit.summary().loc[name, "sd"] == pytest.approx(sd, rel=0.08)


def test_the_bayes_factor_tests_proportional_odds():
    rng = np.random.default_rng(2)
    x = rng.integers(0, 2, 600)
    u = rng.random(600)[:, None]

    def log_bf(slopes):
        y = (u > special.expit([-1, 1] - np.outer(x, slopes))).sum(axis=1)
        rows = pd.DataFrame({"x": x, "y": y})
        free, equal = (bz.fit("ordinal", rows, one, seed=1) for one in ("y ~ cs(x)", "y ~ x"))
        return free.evidence().log_z - equal.evidence().log_z

    assert log_bf([0.7, 0.7]) < 0
    assert log_bf([1.0, -0.5]) > 10


@pytest.mark.parametrize("model", ["multinomial", "ordinal"])
def test_a_count_column_for_each_category_is_the_same_people(model):
    long = bz.load_data("housing")
    wide = long.pivot_table("Freq", ["Infl", "Type", "Cont"], "Sat", observed=True).reset_index()
    by_column = bz.fit(model, wide, "cbind(Low, Medium, High) ~ Infl + Cont", seed=1)
    by_row = bz.fit(model, long, "Sat ~ Infl + Cont", weights="Freq", seed=1)
    assert by_column.summary().index.equals(by_row.summary().index)
    assert by_column.evidence().log_z == pytest.approx(by_row.evidence().log_z, abs=0.01)
    assert by_column.loo().elpd == pytest.approx(by_row.loo().elpd, abs=0.5)


@pytest.mark.parametrize(
    ("model", "formula", "options", "message"),
    [
        ("hurdle_poisson", "y ~ x", {"zero": "y ~ u"}, "nothing on the left"),
        ("hurdle_poisson", "y ~ x", {"zero": "~ y"}, "outcome cannot be a predictor"),
        ("poisson", "y ~ x", {"zero": "~ u"}, "no option 'zero'"),
        ("poisson", "y ~ cs(x)", {}, "for ordinal models"),
        ("ordinal", "y ~ x", {"link": "log"}, "Did you mean 'logit'"),
        ("multinomial", "cbind(y, y) ~ x", {}, "a different column"),
        ("multinomial", "cbind(y, u) ~ x", {}, "whole number"),
    ],
)
def test_bad_requests_are_explained(model, formula, options, message):
    with pytest.raises(bz.BayesZooError, match=message):
        prepare(model, ROWS, formula, **options)
