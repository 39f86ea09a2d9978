"""The independence sampler's parts are exact, and the errors that it reports are its real ones."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeszoo as bz
from bayeszoo.engines import bind
from bayeszoo.inference.sampling import Settings, sample
from bayeszoo.inference.sampling.resampling import balanced_trios, resample
from bayeszoo.inference.sampling.roulette import roulette_weights
from bayeszoo.inference.sampling.skewing import Skew, skew_of
from bayeszoo.numerics.proposal import Proposal


@pytest.mark.parametrize("dim", [1, 2, 7])
@pytest.mark.parametrize("place", range(3))
def test_each_point_of_a_trio_is_a_student_t_draw(dim, place):
    points = balanced_trios(20_000, dim, 5, np.random.default_rng(dim))[place::3]
    assert stats.kstest(points[:, -1], stats.t(5).cdf).pvalue > 0.001
    assert stats.kstest(np.square(points).mean(axis=1), stats.f(dim, 5).cdf).pvalue > 0.001


@pytest.mark.parametrize("target", [stats.norm(0.8, 0.5), stats.gamma(3, -1, 0.5)])
def test_resampling_reaches_a_target_unlike_its_proposal(target):
    rng = np.random.default_rng(1)
    points = balanced_trios(200_000, 1, 4, rng)[:, 0]
    states = resample(target.logpdf(points) - stats.t.logpdf(points, 4), 500_000, rng)
    shares = [0.01, 0.1, 0.5, 0.9, 0.99]
    for place in range(3):
        found = target.cdf(np.quantile(points[states[place::3]], shares))
        np.testing.assert_allclose(found, shares, atol=0.006)


@pytest.mark.parametrize("seed", range(5))
def test_the_skew_reports_its_own_jacobian(seed):
    rng = np.random.default_rng(seed)
    skew = Skew(rng.normal(size=4), rng.normal(0, 0.8, (4, 4, 4)))
    points, steps = 2.5 * rng.normal(size=(20, 4)), 1e-6 * np.eye(4)
    for point, reported in zip(points, skew.apply(points)[1], strict=True):
        slopes = (skew.apply(point + steps)[0] - skew.apply(point - steps)[0]) / 2e-6
        assert np.linalg.slogdet(slopes) == pytest.approx((1, reported), abs=1e-5)


def test_the_skew_of_a_cubic_is_its_third_derivative():
    model = "target += 0.3 * x[1] - dot_self(x) / 2 + 0.1 * x[1]^3 + 0.2 * x[1] * x[2]^2;"
    engine = bind(f"parameters {{ vector[2] x; }} model {{ {model} }}", {})
    skew = skew_of(engine, Proposal(np.zeros(2), np.eye(2), 10), misfit=0)
    np.testing.assert_allclose(skew.linear, [0.3, 0], atol=1e-12)
    np.testing.assert_allclose(skew.cubic, [[[0.6, 0], [0, 0.4]], [[0, 0.4], [0.4, 0]]], atol=1e-12)


def test_a_skewed_posterior_has_the_quantiles_of_its_closed_form():
    rows = pd.DataFrame({"y": [1, 0, 2, 1]})
    fit = bz.fit("poisson", rows, "y ~ 1", priors={"Intercept": "flat"}, seed=1, draws=25_000)
    assert fit.route == "independence"
    shares = np.array([0.005, 0.05, 0.5, 0.95, 0.995])
    found = stats.gamma.cdf(np.exp(fit.draws["Intercept"].quantile(shares)), 4, scale=1 / 4)
    assert (np.abs(found - shares) < 4 * np.sqrt(shares * (1 - shares) / 50_000)).all()


@pytest.mark.filterwarnings("ignore::bayeszoo.BayesZooWarning")
@pytest.mark.parametrize("rows", [40, 400])
def test_the_means_vary_between_seeds_no_more_than_the_ess_says(rows):
    rng = np.random.default_rng([rows, 8])
    frame = pd.DataFrame(rng.normal(size=(rows, 8)), columns=list("abcdefgh"))
    frame["y"] = 1 * (0.7 * frame.a + rng.logistic(size=rows) > 0)
    fits = [bz.fit("logistic", frame, "y ~ .", seed=seed).posterior for seed in range(60)]
    fits = [fit for fit in fits if fit.route == "independence"]
    assert len(fits) > 20
    points = np.array([fit.points for fit in fits])
    errors = (points.mean(axis=1) - points.mean(axis=(0, 1))) / points.std(axis=(0, 1))
    ess = np.array([fit.diagnostics.ess_bulk for fit in fits])
    assert np.mean(ess[:, None] * errors**2) < 1.15


def test_weights_from_few_evaluations_are_unbiased():
    rng, counts = np.random.default_rng(1), []

    def log_density(points):
        counts.append(len(points))
        return stats.norm.logpdf(points[:, 0], 0.03, 1.01)

    points = rng.normal(size=(400_000, 1))
    squares, log_proposal = points[:, 0] ** 2, stats.norm.logpdf(points[:, 0])
    found = np.exp(roulette_weights(log_density, points, log_proposal, points, rng)[1])
    assert sum(counts) < len(points) / 3
    exact = np.exp(log_density(points) - log_proposal)
    for function in points[:, 0], squares, points[:, 0] > 2.5:
        wanted = np.average(function, weights=exact)
        correction = abs(wanted - function.mean())
        assert np.average(function, weights=found) == pytest.approx(wanted, abs=0.03 * correction)


@pytest.mark.parametrize("seed", range(3))
def test_no_draw_lies_beyond_a_wall_that_few_proposals_meet(seed):
    model = "a ~ std_normal(); if (sum(a) > 9) target += negative_infinity();"
    engine = bind(f"parameters {{ vector[9] a; }} model {{ {model} }}", {})
    chains = sample(engine, Settings(seed, draws=3000))
    assert chains.points.sum(axis=2).max() <= 9


def test_many_skewed_levels_are_matched_along_their_own_axes():
    counts = np.random.default_rng(1).integers(2, 15, 70)
    rows = pd.DataFrame(
        {"y": [*counts, *0 * counts], "level": [f"l{at:02}" for at in range(70)] * 2}
    )
    priors = {"Intercept": "flat", "beta": "flat"}
    fit = bz.fit("poisson", rows, "y ~ level", priors=priors, seed=1)
    assert fit.route == "independence"
    beta = fit.draws.to_numpy()
    shares = stats.gamma.cdf(2 * np.exp(beta[:, :1] + beta * (np.arange(70) > 0)), counts)
    found = [np.mean(shares < cut) for cut in (0.005, 0.5, 0.995)]
    np.testing.assert_allclose(found, [0.005, 0.5, 0.995], atol=0.002)
    assert np.abs(shares.mean(axis=0) - 0.5).max() < 0.02
