import numpy as np
import pytest
from scipy import stats

from bayeszoo.numerics.slices import real_pieces, whole_pieces


def total(pieces):
    return sum(piece.mass for piece in pieces)


@pytest.mark.parametrize(
    "law",
    [
        stats.norm(1e4, 1e-3),
        stats.cauchy(3),
        stats.gamma(0.2),
        stats.beta(0.4, 0.5),
        stats.uniform(2, 0.7),
        stats.lognorm(4),
    ],
)
def test_a_density_integrates_to_one_from_a_point_in_its_bulk(law):
    assert total(real_pieces(law.logpdf, {0, 1, law.ppf(0.8)}, 1.0)) == pytest.approx(1, abs=2e-5)


@pytest.mark.parametrize(
    "law",
    [
        stats.bernoulli(0.3),
        stats.poisson(4),
        stats.poisson(3e5),
        stats.nbinom(0.5, 1e-4),
        stats.binom(900, 0.99),
    ],
)
def test_a_mass_function_sums_to_one(law):
    assert total(whole_pieces(law.logpmf, {0, law.ppf(0.8)})) == pytest.approx(1, abs=1e-5)


def test_a_small_integral_is_as_precise_as_a_large_one():
    law = stats.laplace(0.3e-7, 1e-7)
    pieces = real_pieces(lambda x: law.logpdf(x) - law.logpdf(0), {0}, 1.0)
    assert total(pieces) * law.pdf(0) == pytest.approx(1, abs=2e-5)


def test_a_tail_that_does_not_decay_has_no_integral():
    assert total(real_pieces(lambda x: -np.log1p(np.abs(x)), {0}, 1.0)) == np.inf
    assert total(whole_pieces(lambda k: -np.log1p(np.abs(k)), {0})) == np.inf
