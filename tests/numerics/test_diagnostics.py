import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from bayeszoo.numerics.convergence import convergence, ess_mean


def varied_draws(chains, length, seed):
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal((7, chains, length))
    columns = [
        lfilter([1], [1, -rho], z) for rho, z in zip((0, 0.6, 0.98, -0.5), noise, strict=False)
    ]
    last_move = np.maximum.accumulate(np.arange(length) * (rng.random(length) < 0.4))
    columns += [noise[4][:, last_move], noise[5] + np.arange(chains)[:, None], noise[6].round()]
    return np.stack(columns, axis=2)


@pytest.mark.parametrize(("chains", "length"), [(4, 1000), (2, 301), (3, 40), (4, 13), (2, 9)])
def test_matches_arviz(chains, length):
    draws = varied_draws(chains, length, seed=length)
    axes = {"chain_axis": 0, "draw_axis": 1}
    found = convergence(draws)
    assert found.r_hat == pytest.approx(array_stats.rhat(draws, **axes))
    assert found.ess_bulk == pytest.approx(array_stats.ess(draws, method="bulk", **axes))
    assert found.ess_tail == pytest.approx(array_stats.ess(draws, method="tail", prob=0.05, **axes))
    assert ess_mean(draws) == pytest.approx(array_stats.ess(draws, method="mean", **axes))


def test_ess_of_an_autoregression_is_known():
    chains = lfilter([1], [1, -0.8], np.random.default_rng(0).standard_normal((4, 50_000)))
    assert float(ess_mean(chains)) == pytest.approx(200_000 * 0.2 / 1.8, rel=0.05)


@pytest.mark.filterwarnings("error")
def test_constant_stuck_and_undefined_quantities_leave_the_others_alone():
    draws = np.random.default_rng(1).standard_normal((4, 100, 4))
    draws[..., 0], draws[..., 1], draws[0, 0, 2] = 0.1, np.arange(4)[:, None], np.nan
    found = convergence(draws)
    assert np.isnan(found.r_hat[[0, 2]]).all()
    assert found.ess_bulk[0] == found.ess_tail[0] == 400
    assert found.r_hat[1] > 100
    assert found.ess_bulk[3] == pytest.approx(convergence(draws[..., 3:]).ess_bulk[0])


def test_a_lone_drifting_chain_is_caught():
    assert convergence(np.arange(200.0).reshape(1, -1, 1)).r_hat[0] > 1.5


def test_too_few_draws_give_nan():
    assert np.isnan(convergence(np.ones((4, 3, 2))).ess_bulk).all()
