"""Programs in the styles of the Stan User's Guide give the true evidence, or say why not."""

import math
from functools import partial
from pathlib import Path

import awkward_programs
import numpy as np
import pytest
from awkward_programs import each
from scipy import stats

from bayeszoo.errors import EvidenceError
from bayeszoo.fits.fitting import fit
from bayeszoo.stan.statements import statements

FOLDER = Path(__file__).parent / "stan"
Y = np.array([0.3, 1.2, -0.4, 2.1, 0.9, 1.6])
K = np.array([0, 3, 0, 1, 4, 2])
DATA = {"N": 6, "y": Y, "k": K}
normal = stats.norm.pdf
integral = partial(awkward_programs.integral, nodes=300)


def location_scale(prior, noise=0.0):
    """The mean, with its normal(0, 3) prior, is integrated in closed form."""

    def density(scale):
        variance = scale**2 + noise
        spread = each(normal(Y, Y.mean(), np.sqrt(variance))) * np.sqrt(2 * np.pi * variance / 6)
        return prior(scale) * spread * normal(Y.mean(), 0, np.sqrt(9 + variance / 6))

    return integral(density, (0, 30))


def gamma_poisson():
    return integral(
        lambda rate: stats.gamma.pdf(rate, 2) * each(stats.poisson.pmf(K, rate)), (0, 15)
    )


def mixture(a, b):
    weights = (a, (1 - a) * b, (1 - a) * (1 - b))
    return 2 * (1 - a) * each(sum(w * normal(Y, mean) for mean, w in enumerate(weights)))


def ordered(low, gap):
    prior = 2 * normal(low, 0, 3) * normal(low + gap, 0, 3)
    return prior * each(normal(Y[:3], low)) * each(normal(Y[3:], low + gap))


def zero_inflated(share, rate):
    counts = share * (K == 0) + (1 - share) * stats.poisson.pmf(K, rate)
    return stats.gamma.pdf(rate, 2) * each(counts)


def correlation(r):
    a, b = Y[::2] - 1, Y[1::2] - 1
    return 0.75 * (1 - r**2) * each(normal(a) * normal(b, r * a, np.sqrt(1 - r**2)))


def moving_average(theta):
    error, density = 0, stats.truncnorm.pdf(theta, -1, 1)
    for y in Y:
        error = y - theta * error
        density = density * normal(error)
    return density


def truncated(mu):
    mass = stats.norm.cdf(4, mu, 1.5) - stats.norm.cdf(-1, mu, 1.5)
    return stats.truncnorm.pdf(mu, -1, 0.5, 1, 2) * each(normal(Y, mu, 1.5) / mass)


STEPS = np.minimum.outer(range(6), range(6))
TRUTHS = {
    "binomial": lambda: -math.log(11),
    "half_cauchy": lambda: location_scale(stats.halfcauchy.pdf),
    "brms_style": lambda: location_scale(lambda s: 2 * stats.t.pdf(s, 3, 0, 2.5)),
    "non_centred": lambda: location_scale(stats.halfcauchy.pdf, noise=1),
    "implicit_uniform": lambda: integral(lambda m, s: each(normal(Y, m, s)) / 40, (-4, 4), (0, 5)),
    "random_walk": lambda: stats.multivariate_normal.logpdf(Y, cov=4 + STEPS / 4 + np.eye(6)),
    "mixture": lambda: integral(mixture, (0, 1), (0, 1)),
    "truncated": lambda: integral(truncated, (-1, 2)),
    "censored": lambda: integral(
        lambda m: normal(m, 0, 3) * each(normal(Y, m)) * stats.norm.sf(3, m) ** 2, (-5, 8)
    ),
    "jacobian": lambda: integral(
        lambda s: stats.lognorm.pdf(s, 1) * each(normal(Y, 1, s)), (0, 30)
    ),
    "ordered_normalised": lambda: integral(ordered, (-5, 6), (0, 8)),
    "ordered": lambda: integral(ordered, (-5, 6), (0, 8)),
    "missing_jacobian": lambda: integral(
        lambda s: stats.lognorm.pdf(s, 1, scale=math.e) * each(normal(Y, 1, s)), (0, 30)
    ),
    "sum_to_zero": lambda: stats.multivariate_normal.logpdf(Y, cov=5 * np.eye(6) - 4 / 6),
    "dependent_bounds": lambda: integral(
        lambda gap: 2 * normal(gap, 0, math.sqrt(2)) * each(normal(Y, gap)), (0, 8)
    ),
    "zero_inflated": lambda: integral(zero_inflated, (0, 1), (0, 15)),
    "multinomial": lambda: stats.dirichlet_multinomial.logpmf(K, [2] * 6, K.sum()),
    "user_density": gamma_poisson,
    "reduce_sum": gamma_poisson,
    "lp_function": gamma_poisson,
    "correlation": lambda: integral(correlation, (-1, 1)),
    "moving_average": lambda: integral(moving_average, (-1, 1)),
}


@pytest.mark.parametrize("name", TRUTHS)
def test_the_evidence_is_the_true_one(name):
    found = fit(FOLDER / f"{name}.stan", DATA, draws=2000, seed=1).evidence()
    assert found.reliable
    assert found.mcse < 0.01
    assert found.log_z == pytest.approx(TRUTHS[name](), abs=4 * found.mcse + 1e-4)


def test_the_refusal_names_the_file_and_line():
    with pytest.raises(EvidenceError, match=r"no_prior\.stan', line 7: sigma has no prior"):
        fit(FOLDER / "no_prior.stan", DATA, seed=1).evidence()


def test_the_evidence_does_not_depend_on_what_is_still_cached():
    first = fit(FOLDER / "half_cauchy.stan", DATA, seed=1).evidence()
    statements.cache_clear()
    assert fit(FOLDER / "half_cauchy.stan", DATA, seed=1).evidence() == first


def test_the_override_gives_the_integral_under_a_flat_prior():
    found = fit(FOLDER / "no_prior.stan", DATA, seed=1).evidence(assume_normalised=True)
    assert found.log_z == pytest.approx(location_scale(np.ones_like), abs=0.02)
