import numpy as np
import pytest
from scipy import special

from bayeszoo.numerics.curvature import Mode
from bayeszoo.numerics.laplace import laplace, laplace_metropolis


def gamma_integral(shape, size, converged=True):
    """The mode and log density of a log-gamma, for which Laplace's answer is Stirling's."""

    def log_density(points):
        return (shape * points - np.exp(points)).sum(axis=1)

    mode = np.full(size, np.log(shape))
    height = log_density(mode[None])[0]
    return Mode(mode, height, np.eye(size) / np.sqrt(shape), converged), log_density


@pytest.mark.parametrize(("shape", "reliable"), [(20, True), (2, False)])
def test_laplace_is_stirlings_formula_and_knows_when_that_is_poor(shape, reliable):
    found = laplace(*gamma_integral(shape, 4), seed=1)
    stirling = 4 * ((shape - 0.5) * np.log(shape) - shape + np.log(2 * np.pi) / 2)
    assert found.log_z == pytest.approx(stirling)
    assert found.reliable == reliable == (4 * special.gammaln(shape) - stirling < 0.1)
    assert found.mcse == 0
    assert "bias" in found.notes[0]


def test_a_failed_search_for_the_mode_is_unreliable():
    assert not laplace(*gamma_integral(20, 2, converged=False), seed=1).reliable


def test_laplace_metropolis_scatters_about_its_limit_as_much_as_it_says():
    log_density = gamma_integral(3, 1)[1]
    draws = np.log(np.random.default_rng(1).gamma(3, size=(200, 2, 500, 1)))
    found = [laplace_metropolis(each, log_density, seed=1) for each in draws]
    estimates = np.array([each.log_z for each in found])
    mean, variance = special.digamma(3), special.polygamma(1, 3)
    limit = 3 * mean - np.exp(mean) + np.log(2 * np.pi * variance) / 2
    assert estimates.mean() == pytest.approx(limit, abs=0.005)
    assert estimates.std() == pytest.approx(np.mean([each.mcse for each in found]), rel=0.15)
