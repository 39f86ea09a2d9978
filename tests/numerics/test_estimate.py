"""What holds for every estimator that starts from draws."""

import numpy as np
import pytest
from scipy import special

from bayeszoo.errors import EvidenceError
from bayeszoo.numerics.bridge import bridge_sampling
from bayeszoo.numerics.chib import chib
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.numerics.importance import importance_sampling
from bayeszoo.numerics.laplace import laplace_metropolis

CONSISTENT = [bridge_sampling, importance_sampling, chib]
EVERY = [*CONSISTENT, laplace_metropolis]
SHAPES = np.array([8.0, 15.0, 40.0])
DRAWS = np.log(np.random.default_rng(0).gamma(SHAPES, size=(4, 1000, 3)))

pytestmark = pytest.mark.filterwarnings("error")


def log_gamma(points):
    return (SHAPES * points - np.exp(points)).sum(axis=1)


@pytest.mark.parametrize("estimator", CONSISTENT)
@pytest.mark.parametrize("seed", range(4))
def test_truth_survives_any_units_and_constant(estimator, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(3, 3)) * 10 ** rng.uniform(-5, 5, 3)
    inverse, constant = np.linalg.inv(matrix), rng.uniform(-1e6, 1e6)
    found = estimator(DRAWS @ matrix, lambda x: log_gamma(x @ inverse) + constant, seed=seed)
    truth = special.gammaln(SHAPES).sum() + np.linalg.slogdet(matrix)[1] + constant
    assert found.reliable
    assert abs(found.log_z - truth) < 3.5 * found.mcse < 0.006


@pytest.mark.parametrize("estimator", EVERY)
def test_a_seed_repeats_the_result(estimator):
    assert estimator(DRAWS, log_gamma, seed=5) == estimator(DRAWS, log_gamma, seed=5)


@pytest.mark.parametrize("estimator", EVERY)
def test_unconverged_chains_are_unreliable(estimator):
    found = estimator(DRAWS + 0.2 * np.arange(4)[:, None, None], log_gamma, seed=1)
    assert not found.reliable
    assert "R-hat" in found.notes[-1]


@pytest.mark.parametrize("estimator", EVERY)
@pytest.mark.parametrize("target", [-1, np.nan, "0.01"])
def test_a_bad_target_is_refused(estimator, target):
    with pytest.raises(EvidenceError, match="positive number"):
        estimator(DRAWS, log_gamma, target_error=target)


def test_printing_follows_the_error():
    found = Evidence(-124.272241, 0.00123, "bridge")
    assert repr(found) == "log marginal likelihood -124.2722 +/- 0.0012 (bridge)"
    assert repr(found.doubting("Why.")).endswith("(bridge, unreliable)\nWhy.")
    assert repr(Evidence(-2.0, 0.0, "exact")) == "log marginal likelihood -2.0000 (exact)"
