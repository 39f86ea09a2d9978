import numpy as np
import pytest
from scipy import stats

from bayeszoo.numerics import sobol
from bayeszoo.numerics.proposal import Proposal

CENTRE = np.array([1.0, -2.0, 0.5])
FACTOR = np.array([[2.0, 0.3, -1.0], [0.5, -1.0, 0.0], [0.1, 0.4, 0.7]])


@pytest.mark.parametrize("df", [3, np.inf])
def test_density_matches_scipy(df):
    points = np.random.default_rng(0).normal(size=(20, 3))
    expected = stats.multivariate_t(CENTRE, FACTOR @ FACTOR.T, df).logpdf(points)
    assert Proposal(CENTRE, FACTOR, df).log_density(points) == pytest.approx(expected)


@pytest.mark.parametrize(("df", "radius"), [(5, stats.f(3, 5, scale=3)), (np.inf, stats.chi2(3))])
def test_both_kinds_of_draws_follow_the_density(df, radius):
    proposal, rng = Proposal(CENTRE, FACTOR, df), np.random.default_rng(1)
    for points in (proposal.draw(8192, rng), proposal.draw_quasi(512, rng).reshape(-1, 3)):
        squared = (np.linalg.solve(FACTOR, (points - CENTRE).T) ** 2).sum(axis=0)
        assert stats.kstest(squared, radius.cdf).pvalue > 0.01


def test_every_replicate_is_stratified_and_distinct():
    points = sobol.sobol(3, 64, 300, np.random.default_rng(2))
    assert points.shape == (3, 64, 300)
    assert (np.sort((points[..., :256] * 64).astype(int), axis=1) == np.arange(64)[:, None]).all()
    squares = (points[..., :2] * 8).astype(int) @ [8, 1]
    assert (np.sort(squares, axis=1) == np.arange(64)).all()
    assert not np.isin(points[0, :, 0], points[1, :, 0]).any()


def test_skipping_continues_the_same_sequences():
    whole = sobol.sobol(2, 64, 5, np.random.default_rng(3))
    assert (sobol.sobol(2, 16, 5, np.random.default_rng(3), skip=48) == whole[:, 48:]).all()


def test_a_vector_stands_for_a_diagonal_factor():
    scales = np.array([0.1, 2.0, 30.0])
    short, full = Proposal(CENTRE, scales, 4), Proposal(CENTRE, np.diag(scales), 4)
    points = short.draw(5, np.random.default_rng(4))
    assert points == pytest.approx(full.draw(5, np.random.default_rng(4)))
    assert short.log_density(points) == pytest.approx(full.log_density(points))
