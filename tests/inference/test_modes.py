"""Programs with several modes get the right draws and evidence, or say that they do not."""

import math

import numpy as np
import pytest
from oracles import grid_integral
from scipy import stats

import bayeszoo as bz
from bayeszoo.engines import bind
from bayeszoo.engines.protocol import Chains
from bayeszoo.inference.sampling import Geometry, Settings, sample_checked
from bayeszoo.inference.sampling.diagnostics import Diagnostics
from bayeszoo.numerics.bridge import bridge_sampling
from bayeszoo.numerics.chib import chib
from bayeszoo.numerics.importance import importance_sampling
from bayeszoo.numerics.warping import across_modes

pytestmark = pytest.mark.filterwarnings("ignore::bayeszoo.BayesZooWarning")
METHODS = pytest.mark.parametrize("method", ["auto", "nuts"])


def run(parameters, model, method="auto", estimator=bridge_sampling):
    engine = bind(f"parameters {{ {parameters} }} model {{ {model} }}", {})
    chains, diagnostics = sample_checked(engine, Settings(1, method=method), Geometry())
    estimate = across_modes(estimator, chains.stats.get("mode"))
    return chains.points, diagnostics, estimate(chains.points, engine.log_density, seed=1)


@pytest.fixture
def fit_program(tmp_path):
    def fit(source, data, **settings):
        (tmp_path / "model.stan").write_text(source)
        return bz.fit(tmp_path / "model.stan", data, **settings)

    return fit


@METHODS
@pytest.mark.parametrize("gap", [0.35, 6])
@pytest.mark.parametrize("estimator", [bridge_sampling, importance_sampling, chib])
def test_modes_get_their_shares_whether_or_not_chains_can_cross(method, gap, estimator):
    model = f"target += log_mix(0.2, normal_lpdf(a | -1, 0.05), normal_lpdf(a | {gap} - 1, 0.1));"
    points, diagnostics, evidence = run("real a;", model, method, estimator)
    cuts = [-1, -0.87, gap - 1]
    truth = 0.2 * stats.norm.cdf(cuts, -1, 0.05) + 0.8 * stats.norm.cdf(cuts, gap - 1, 0.1)
    np.testing.assert_allclose((points < cuts).mean(axis=(0, 1)), truth, atol=0.03)
    assert diagnostics.modes == 2
    assert not diagnostics.problems
    assert evidence.log_z == pytest.approx(0, abs=4 * evidence.mcse + 0.002)


@METHODS
def test_all_six_labellings_of_three_components_are_counted(method):
    terms = ", ".join(f"normal_lpdf(y | mu[{k}], 0.2)" for k in (1, 2, 3))
    model = f"""target += normal_lpdf(mu | 0, 5);
      for (y in {{-4., 0., 4.}}) target += 10 * log_sum_exp([{terms}]);"""
    points, diagnostics, evidence = run("vector[3] mu;", model, method)
    variance = 0.2**2 / 10
    each = 10 * stats.norm.logpdf(0, 0, 0.2) + np.log(2 * np.pi * variance) / 2
    truth = 3 * each + stats.norm.logpdf([-4, 0, 4], 0, np.sqrt(25 + variance)).sum() + np.log(6)
    assert diagnostics.modes == 6
    assert np.mean(points[..., 0] > 2) == pytest.approx(1 / 3, abs=0.03)
    assert evidence.log_z == pytest.approx(truth, abs=0.02)


def test_too_many_modes_are_reported(fit_program):
    source = """data { vector[7] y; } parameters { vector[7] a; }
      model { a ~ normal(0, 2); y ~ normal(a .* a, 0.1); }"""
    fit = fit_program(source, {"y": np.full(7, 4.0)}, seed=1)
    assert "could not all be found" in fit.diagnostics.problems[0]
    assert not fit.evidence(assume_normalised=True).reliable


@pytest.mark.parametrize("seed", range(3))
def test_a_narrow_peak_far_out_in_the_prior_is_found(fit_program, seed):
    x = np.linspace(400, 700, 151)
    y = 2.5 * np.exp(-(((x - 680) / 4) ** 2) / 2) + np.random.default_rng(1).normal(0, 0.5, 151)
    source = """data { vector[151] x; vector[151] y; }
      parameters { real centre; real<lower=0> height; }
      model { centre ~ normal(550, 80); height ~ exponential(0.5);
              y ~ normal(height * exp(-square((x - centre) / 4) / 2), 0.5); }"""
    fit = fit_program(source, {"x": x, "y": y}, seed=seed)
    log_z, mean, _, _ = grid_integral(fit.density.log_density, [680, 0.5], [8, 1.5], 101)
    assert fit.draws.centre.mean() == pytest.approx(mean[0], abs=0.1)
    assert fit.evidence(assume_normalised=True).log_z == pytest.approx(log_z, abs=0.02)


def test_a_free_sign_with_latent_scores_counts_both_modes(fit_program):
    rng = np.random.default_rng(1)
    y = np.outer(rng.normal(size=25), [1.5, 1.0]) + rng.normal(0, 0.7, (25, 2))
    source = """data { matrix[25, 2] y; } parameters { row_vector[2] loading; vector[25] score; }
      model { loading ~ normal(0, 1); score ~ normal(0, 1);
              to_vector(y) ~ normal(to_vector(score * loading), 0.7); }"""
    fit = fit_program(source, {"y": y}, seed=1)

    def marginal(loading):
        total = 0.49 + np.square(loading).sum(axis=1)
        squares = (np.square(y).sum() - np.square(loading @ y.T).sum(axis=1) / total) / 0.49
        constant = 25 * np.log(0.49 * total * (2 * math.pi) ** 2)
        return stats.norm.logpdf(loading).sum(axis=1) - (constant + squares) / 2

    assert np.mean(fit.draws["loading[1]"] > 0) == pytest.approx(0.5, abs=0.04)
    evidence = fit.evidence(assume_normalised=True)
    assert evidence.reliable
    assert evidence.log_z == pytest.approx(grid_integral(marginal, [0, 0], [4, 4])[0], abs=0.06)


def test_jumps_between_modes_do_not_hide_slow_mixing_within_them():
    rng = np.random.default_rng(1)
    modes = rng.integers(2, size=(4, 1000))
    points = (100 * modes + rng.normal(size=modes.shape).cumsum(axis=1) / 30)[..., None]
    assert Diagnostics.of(Chains(points, {"mode": modes})).doubts
