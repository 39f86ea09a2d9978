"""Informative data of any scale overrule the default priors of the one-sample and paired models."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayeszoo as bz

ENDS = ["2.5%", "97.5%"]


def grouped(*samples):
    groups = np.repeat(np.arange(len(samples)), list(map(len, samples)))
    return pd.DataFrame({"y": np.concatenate(samples), "g": groups})


def assert_alike(model, data, formula, flat, **options):
    """Medians within a third of the flat posterior's sd, and widths within 20%."""
    default, reference = (
        bz.fit(model, data, formula, priors=priors, seed=1, **options).summary()
        for priors in ({}, flat)
    )
    widths = [table[ENDS[1]] - table[ENDS[0]] for table in (default, reference)]
    np.testing.assert_allclose(*widths, rtol=0.2)
    return (default["50%"] - reference["50%"]) / widths[1] * 4


def test_mice_keep_their_own_mean_and_sd_beside_rats():
    unit = stats.zscore(np.arange(10.0), ddof=1)
    table = bz.fit("normal", grouped(25 + 2 * unit, 300 + 25 * unit), "y ~ g", seed=1).summary()
    np.testing.assert_allclose(table.loc[["mu[0]", "mu[1]"], "50%"], [25, 300], rtol=0.005)
    np.testing.assert_allclose(table.loc[["sigma[0]", "sigma[1]"], "50%"], [2, 25], rtol=0.2)


@pytest.mark.parametrize("model", ["normal", "lognormal"])
def test_measurements_of_any_scale(model):
    rng = np.random.default_rng(1)
    for _ in range(15):
        sizes = rng.choice([11, 11, 30, 2000], rng.integers(1, 5))
        samples = [rng.normal(rng.normal(0, 20), 10 ** rng.uniform(-6, 0.5), n) for n in sizes]
        data = grouped(*(np.exp(y) if model == "lognormal" else y * 1e6 for y in samples))
        shifts = assert_alike(model, data, "y ~ g", {"mu": "jeffreys", "sigma": "jeffreys"})
        assert shifts.filter(like="mu").abs().max() < 0.25
        assert shifts.abs().max() < 0.5


def test_gamma_samples_of_any_scale():
    rng = np.random.default_rng(2)
    for _ in range(3):
        shapes, rates = 10 ** rng.uniform(0, 4, 2), 10 ** rng.uniform(-6, 6, 2)
        samples = [rng.gamma(a, 1 / b, 15) for a, b in zip(shapes, rates, strict=True)]
        table = bz.fit("gamma", grouped(*samples), "y ~ g", seed=1).summary()
        for group, y in enumerate(samples):
            # Under priors flat in the logs, the rate integrates out.
            grid = np.geomspace(0.01, 1e6, 4000)
            log_density = special.gammaln(15 * grid) - 15 * special.gammaln(grid)
            log_density += grid * (np.log(y).sum() - 15 * np.log(y.sum()))
            expected = np.interp([0.025, 0.5, 0.975], special.softmax(log_density).cumsum(), grid)
            found = table.loc[f"shape[{group}]", ["2.5%", "50%", "97.5%"]].to_numpy(float)
            assert found[1] == pytest.approx(expected[1], rel=0.2)
            assert np.ptp(found) == pytest.approx(np.ptp(expected), rel=0.2)


@pytest.mark.parametrize("model", ["poisson_gamma", "poisson_lognormal"])
def test_rates_over_any_exposures(model):
    rng = np.random.default_rng(3)
    for _ in range(4):
        data = pd.DataFrame({"y": rng.permutation([11, 40, 10**5]), "g": [0, 1, 2]})
        data["time"] = 10 ** rng.uniform(-9, 9, 3)
        shifts = assert_alike(model, data, "y ~ g + offset(log(time))", {"rate": "jeffreys"})
        assert shifts.abs().max() < 0.4


def test_proportions_of_any_size():
    data = pd.DataFrame({"y": [11, 10**6 - 11, 12], "n": [10**9, 10**6, 25], "g": [0, 1, 2]})
    shifts = assert_alike("beta_binomial", data, "y ~ g", {"p": "jeffreys"}, trials="n")
    assert shifts.abs().max() < 0.25


def test_the_bayes_factor_grows_without_limit_with_t():
    noise = stats.zscore(np.arange(11.0))

    def log_bf(gap):
        data = grouped(noise, gap + noise)
        split, joined = (bz.fit("normal", data, f).evidence().log_z for f in ("y ~ g", "y"))
        return split - joined

    factors = list(map(log_bf, [0, 10, 1e3, 1e5]))
    assert factors[0] < 0 < factors[1]
    assert (np.diff(factors[1:]) > 15 * np.log(100)).all()


def test_a_group_with_little_to_say_borrows_the_others_scale():
    data = grouped(stats.zscore(np.arange(30.0)), [0.5], [1.0, 1.0], [0.2, 0.3])
    sigmas = bz.fit("normal", data, "y ~ g").summary()["50%"].filter(like="sigma")
    assert sigmas.between(0.5, 2).all()


def test_players_of_very_unequal_ability():
    """Each of 20 players beats the next in 90 games of 100."""
    ladder = pd.DataFrame({"p": range(19), "q": range(1, 20), "wins1": 90, "wins2": 10})
    draws = bz.fit("bradley_terry", ladder, "cbind(wins1, wins2) ~ p + q", seed=1).draws
    gap = draws["ability[0]"] - draws["ability[19]"]
    sd = np.sqrt(19 / 9)
    assert gap.mean() == pytest.approx(19 * np.log(9), abs=sd)
    assert gap.std() == pytest.approx(sd, rel=0.2)
