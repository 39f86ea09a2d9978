import numpy as np
import pytest
from scipy import special, stats
from scipy.signal import lfilter

from bayeszoo.errors import EvidenceError
from bayeszoo.numerics import bridge
from bayeszoo.numerics.bridge import bridge_sampling

pytestmark = pytest.mark.filterwarnings("error")


def normal(points):
    return stats.norm.logpdf(points).sum(axis=1)


def log_gamma(points):
    """Skewed, with integral gamma(2) = 1 in each coordinate."""
    return (2 * points - np.exp(points)).sum(axis=1)


def normal_draws(*shape):
    return np.random.default_rng(0).standard_normal(shape)


def log_gamma_draws(size, seed=0):
    return np.log(np.random.default_rng(seed).gamma(2, size=(4, 1000, size)))


def assert_close(found, truth, largest_error):
    assert found.reliable, found
    assert abs(found.log_z - truth) < 3.5 * found.mcse < 3.5 * largest_error


@pytest.mark.parametrize("memory", [0, 0.9])
def test_two_standard_errors_cover_the_truth(memory):
    covered = 0
    for seed in range(200):
        noise = np.random.default_rng(seed).standard_normal((4, 1600, 2))
        chains = lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=1)[:, 100:]
        draws = np.log(-special.log_ndtr(chains))
        found = bridge_sampling(draws, lambda x: (x - np.exp(x)).sum(axis=1), seed=1000 + seed)
        covered += abs(found.log_z) < 2 * found.mcse
    assert 180 <= covered <= 198


def test_heavy_tails():
    draws = np.random.default_rng(1).standard_cauchy((4000, 2))
    found = bridge_sampling(draws, lambda x: -np.log1p(x**2).sum(axis=1), seed=1)
    assert_close(found, 2 * np.log(np.pi), 0.03)


@pytest.mark.parametrize("size", [300, 2001])
def test_many_parameters(size):
    assert_close(bridge_sampling(normal_draws(2, 600, size), normal, seed=1), 0, 0.15)


def test_curvature_helps_when_right_and_is_set_aside_when_wrong():
    factor = np.eye(60) + np.random.default_rng(1).normal(0, 0.1, (60, 60))
    draws = normal_draws(4, 1000, 60) @ factor.T
    density = stats.multivariate_normal(cov=factor @ factor.T).logpdf
    assert_close(bridge_sampling(draws, density, curvature=factor, seed=1), 0, 0.002)
    assert_close(
        bridge_sampling(draws, density, curvature=np.geomspace(1, 1e4, 60), seed=1), 0, 0.03
    )


def test_every_kind_of_bound_with_a_density_of_one_point():
    rng = np.random.default_rng(2)
    columns = [
        2 + 3 * rng.beta(0.5, 9, 2000),
        1 + rng.gamma(3, size=2000),
        -rng.exponential(size=2000),
        rng.normal(size=2000),
    ]

    def density(point):
        a, b, c, d = point
        return -0.5 * np.log(a - 2) + 8 * np.log(5 - a) + 2 * np.log(b - 1) - (b - 1) + c - d**2 / 2

    draws = np.column_stack(columns)
    bounds = {"lower": [2, 1, None, -np.inf], "upper": [5, None, 0, None]}
    truth = special.betaln(0.5, 9) + 8.5 * np.log(3) + np.log(2 * np.sqrt(2 * np.pi))
    for known in (None, density(draws.T)):
        found = bridge_sampling(
            draws, density, log_densities=known, vectorised=False, seed=1, **bounds
        )
        assert_close(found, truth, 0.02)


def test_nan_outside_the_support_counts_as_zero_density():
    draws = np.random.default_rng(3).beta(3, 9, 4000)
    found = bridge_sampling(draws, lambda p: np.log(45) + 2 * np.log(p) + 8 * np.log1p(-p), seed=1)
    assert_close(found, -np.log(11), 0.005)


def test_known_values_without_their_constants_are_not_believed():
    draws = log_gamma_draws(2)
    known = log_gamma(draws.reshape(-1, 2)).reshape(4, -1) + 2.76
    assert_close(bridge_sampling(draws, log_gamma, log_densities=known, seed=1), 0, 0.005)


@pytest.mark.parametrize(
    ("draws", "density", "most"),
    [(normal_draws(4, 1000, 3), normal, 1600), (log_gamma_draws(3), log_gamma, 6200)],
)
def test_work_follows_difficulty(draws, density, most):
    counts = []

    def counted(points):
        counts.append(len(points))
        return density(points)

    bridge_sampling(draws, counted, log_densities=density(draws.reshape(-1, 3)), seed=1)
    assert most / 2 < sum(counts) < most


def test_target_error_is_met_or_explained():
    draws = log_gamma_draws(2)
    assert_close(bridge_sampling(draws, log_gamma, seed=1, target_error=0.0007), 0, 0.0007)
    missed = bridge_sampling(draws, log_gamma, seed=1, target_error=1e-8)
    assert_close(missed, 0, 0.0007)
    assert "was not met" in missed.notes[0]


def test_a_missing_jacobian_is_noticed():
    found = bridge_sampling(log_gamma_draws(3), lambda x: log_gamma(x) - x.sum(axis=1), seed=1)
    assert not found.reliable
    assert "Jacobian" in found.notes[0]


def test_poor_overlap_is_unreliable():
    draws = np.random.default_rng(4).standard_cauchy((4, 250, 150))
    found = bridge_sampling(draws, lambda x: stats.cauchy.logpdf(x).sum(axis=1), seed=1)
    assert not found.reliable
    assert "overlap" in str(found)


def test_a_failed_iteration_gives_no_number(monkeypatch):
    monkeypatch.setattr(bridge, "_MOST_ITERATIONS", 1)
    found = bridge_sampling(log_gamma_draws(2), log_gamma, seed=1)
    assert not found.reliable
    assert np.isnan(found.log_z)


DRAWS = normal_draws(400, 2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"draws": DRAWS[:30]}, "at least 100 draws"),
        ({"draws": DRAWS[None, None]}, "must be shaped"),
        ({"draws": [["a", "b"]]}, "array of numbers"),
        ({"draws": np.r_[DRAWS, [[np.nan, 0]]]}, "NaN"),
        ({"draws": np.c_[DRAWS, np.ones(400)]}, "column 2"),
        ({"draws": np.c_[DRAWS, 1 - DRAWS.sum(axis=1)]}, "simplex"),
        ({"log_density": np.zeros(400)}, "must be a function"),
        ({"log_density": lambda point: -np.sum(point**2)}, "vectorised=False"),
        ({"log_density": lambda point: -(point[0] ** 2) - point[1] ** 2}, "vectorised=False"),
        ({"log_density": lambda x: np.log(x[:, 0])}, "not finite at some of the draws"),
        ({"log_density": lambda x: np.full(len(x), np.inf)}, r"\+inf"),
        ({"log_densities": np.zeros(3)}, "one for each draw"),
        ({"lower": [None, 0]}, "bounds in column 1"),
        ({"lower": 9, "upper": -9}, "bounds in column 0, 1"),
        ({"upper": [9, 9, 9]}, "one for each parameter"),
        ({"curvature": np.eye(3)}, "curvature"),
        ({"target_error": 0}, "positive number"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_input_names_its_cause(changes, message):
    with pytest.raises(EvidenceError, match=message):
        bridge_sampling(**{"draws": DRAWS, "log_density": normal, **changes})
