"""Simulated designs, against sums over every outcome that a study could have."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import special, stats

import bayeszoo as bz
from bayeszoo.priors.distributions import FAMILIES
from bayeszoo.tables.sample_size.assumptions import _IN_SCIPY, draw_values

BOUND = np.log(3)
LOGISTIC = {"formulas": ["y ~ x", "y ~ 1"], "predictors": {"x": [0, 1]}, "workers": 1}


def coin_log_bfs(n):
    return -np.log(n + 1) - stats.binom.logpmf(np.arange(n + 1), n, 0.5)


@pytest.mark.parametrize(
    ("effect", "outcomes"),
    [
        ([0.7, 0.3], stats.binom(40, 0.7)),
        (["gamma(7, 1)", "gamma(3, 1)"], stats.betabinom(40, 7, 3)),
        (lambda rng: rng.dirichlet([7, 3]), stats.betabinom(40, 7, 3)),
    ],
)
def test_a_fixed_size_agrees_with_the_sum_over_outcomes(effect, outcomes):
    row = bz.design("goodness_of_fit", effect, 40, threshold=3, studies=2000).summary().loc[40]
    real, null = outcomes.pmf(np.arange(41)), stats.binom.pmf(np.arange(41), 40, 0.5)
    above, below = coin_log_bfs(40) >= BOUND, coin_log_bfs(40) <= -BOUND
    wanted = [real @ above, real @ below, null @ below, null @ above]
    np.testing.assert_allclose(row.iloc[:4], wanted, atol=3 * row["mcse"])


def test_sequential_stopping_agrees_with_the_recursion_over_paths():
    options = {"threshold": 3, "studies": 3000, "sequential": True}
    table = bz.design("goodness_of_fit", [0.7, 0.3], [15, 30, 45], **options).summary()
    running, compelling, misleading, size = np.ones(1), 0, 0, 0
    for n, row in table.iterrows():
        size += 15 * running.sum()
        running = np.convolve(running, stats.binom.pmf(np.arange(16), 15, 0.7))
        compelling += running @ (coin_log_bfs(n) >= BOUND)
        misleading += running @ (coin_log_bfs(n) <= -BOUND)
        running = running * (abs(coin_log_bfs(n)) < BOUND)
        np.testing.assert_allclose(row.iloc[:2], [compelling, misleading], atol=3 * row["mcse"])
        assert row["mean_n"] == pytest.approx(size, abs=0.7)


def test_fixed_margins_agree_with_the_sum_over_outcomes():
    pairs = np.array(np.meshgrid(range(11), range(11))).reshape(2, -1).T
    log_bfs = np.array([bz.two_proportions(pair, [10, 10]).log_bf10 for pair in pairs])
    wanted = stats.binom.pmf(pairs, 10, [0.2, 0.7]).prod(axis=1) @ (log_bfs >= BOUND)
    for test, effect, options in (
        ("two_proportions", [0.2, 0.7], {}),
        ("two_proportions", {"rate": 0.2, "odds_ratio": 28 / 3}, {}),
        ("independence", [[2, 8], [7, 3]], {"sampling": "rows"}),
        ("independence", [[2, 7], [8, 3]], {"sampling": "columns"}),
    ):
        row = bz.design(test, effect, 20, threshold=3, **options).summary().loc[20]
        assert row["compelling"] == pytest.approx(wanted, abs=3 * row["mcse"])


@pytest.mark.parametrize("sampling", ["joint", "columns"])
def test_the_shared_sample_gives_each_study_its_trend_factor(sampling):
    stack = np.random.default_rng(0).poisson([[12, 8, 5], [6, 9, 11]], (4, 2, 3))
    found = bz.trend(stack[0], sampling).screened_log_bf10s(stack, BOUND)
    np.testing.assert_allclose(found, [bz.trend(x, sampling).log_bf10 for x in stack], atol=0.1)


def test_a_regression_recovers_the_information_in_its_assumed_effect():
    found = bz.design("logistic", {"Intercept": -1, "x": 1.5}, 2000, studies=20, **LOGISTIC)
    rates = special.expit([-1, 0.5])
    gain = 2000 * (stats.bernoulli.entropy(rates.mean()) - stats.bernoulli.entropy(rates).mean())
    # The unit-information prior charges half the log of n, as BIC does.
    charge = np.log(2000) / 2
    assert found.log_bfs[0].mean() == pytest.approx(gain - charge, abs=3 * np.sqrt(2 * gain / 20))
    assert found.log_bfs[1].mean() == pytest.approx(0.5 - charge, abs=0.6)


def test_studies_too_small_to_analyse_are_counted_and_inconclusive():
    options = {"formulas": ["y ~ poly(x, 2)", "y ~ 1"], "predictors": {"x": [0, 1, 2]}}
    found = bz.design(
        "poisson",
        {"Intercept": 0, "poly(x, 2)[1]": 1, "poly(x, 2)[2]": 0},
        [2, 30],
        studies=3,
        **options,
    )
    assert found.summary().loc[2].iloc[:4].sum() == 0
    assert "too little data" in found.paragraph()
    assert np.isfinite(found.log_bfs[..., 1]).all()


def test_an_executor_gives_the_same_studies():
    with ThreadPoolExecutor(2) as pool:
        there = bz.design("ab_test", [0.1, 0.2], [100, 600], studies=300, executor=pool)
    here = bz.design("ab_test", [0.1, 0.2], [100, 600], studies=300, workers=1)
    np.testing.assert_array_equal(here.log_bfs, there.log_bfs)
    assert (here.needed(0.5), here.needed(0.99)) == (600, None)


@pytest.mark.parametrize("name", _IN_SCIPY)
def test_each_distribution_is_drawn_as_it_is_spelled(name):
    arguments = [2, 3, 1.5][: len(FAMILIES[name].arguments)]
    draws = draw_values(f"{name}({str(arguments)[1:-1]})", 2000, np.random.default_rng(0))
    assert stats.kstest([FAMILIES[name].cdf(x, *arguments) for x in draws], "uniform").pvalue > 0.01


@pytest.mark.parametrize(
    ("test", "effect", "options", "message"),
    [
        ("ab_tset", [0.1, 0.2], {}, "ab_test"),
        ("ab_test", [0.1, 1.2], {}, "from 0 to 1"),
        ("ab_test", [0.1, 0.2], {"threshold": 0.1}, "above 1"),
        ("ab_test", [0.1, 0.2], {"prio": 1}, "prior"),
        ("independence", [[1, 2], [3, 4]], {}, "which totals"),
        ("independence", [1, 2], {"sampling": "joint"}, "is a table"),
        ("logistic", {"x": 1}, LOGISTIC, "needs a value for Intercept"),
        ("logistic", {"Intercept": 0, "z": 1}, LOGISTIC, "has a parameter 'z'"),
        (
            "linear",
            {"Intercept": 0, "x": 1, "sigma": -1},
            LOGISTIC,
            "cannot have the assumed sigma",
        ),
    ],
)
def test_mistakes_are_named(test, effect, options, message):
    with pytest.raises(bz.BayesZooError, match=message):
        bz.design(test, effect, 50, studies=2, **options)
