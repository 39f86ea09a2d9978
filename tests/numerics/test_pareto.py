import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.special import log_softmax

from bayeszoo.numerics.pareto import pareto_k, smooth

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(("count", "spread"), [(100, 1), (4000, 0.1), (4000, 3)])
def test_matches_arviz(count, spread):
    log_weights = np.random.default_rng(count).normal(-900, spread, count)
    # ArviZ takes log likelihoods, whose negatives are the log weights.
    expected, expected_k = array_stats.psislw(-log_weights)
    smoothed, k = smooth(log_weights)
    assert k == pytest.approx(expected_k)
    assert log_softmax(smoothed) == pytest.approx(expected)
    assert np.median(smoothed) == np.median(log_weights)


@pytest.mark.parametrize("shape", [0.2, 0.9])
def test_recovers_a_known_shape(shape):
    log_weights = shape * np.random.default_rng(2).exponential(size=400_000)
    assert pareto_k(log_weights) == pytest.approx(shape, abs=0.08)


def test_equal_weights_have_no_tail():
    smoothed, k = smooth(np.full(500, 3.0))
    assert k == -np.inf
    assert (smoothed == 3).all()


def test_zero_weights_stay_zero():
    log_weights = np.random.default_rng(3).normal(0, 0.3, 1000)
    log_weights[:400] = -np.inf
    smoothed, k = smooth(log_weights)
    assert k < 0.5
    assert np.isneginf(smoothed).sum() == 400


@pytest.mark.parametrize(
    "log_weights",
    [
        np.full(100, -np.inf),
        np.arange(10.0),
        np.r_[0, np.full(99, -np.inf)],
        np.r_[50, np.zeros(99)],
    ],
)
def test_hopeless_weights_have_infinite_shape(log_weights):
    assert pareto_k(log_weights) == np.inf
