"""Posteriors built to defeat the fast routes must still come out right, or be flagged."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from oracles import grid_integral
from scipy import special, stats

import bayeszoo as bz
from bayeszoo.engines import bind
from bayeszoo.fits.fitting import prepare
from bayeszoo.inference.sampling import Geometry, Settings, sample_checked
from bayeszoo.inference.sampling.approximation import Normal
from bayeszoo.inference.sampling.nuts import sample_by_nuts

pytestmark = pytest.mark.filterwarnings("ignore::bayeszoo.BayesZooWarning")


def run(parameters, model):
    engine = bind(f"parameters {{ {parameters} }} model {{ {model} }}", {})
    return sample_checked(engine, Settings(seed=1), Geometry())


def test_a_near_normal_posterior_takes_the_independence_sampler_however_it_is_scaled():
    chains, diagnostics = run(
        "real a; real b;", "a ~ normal(1e4, 1e-4); b ~ normal(1e8 * (a - 1e4), 1e2);"
    )
    assert chains.route == "independence"
    assert diagnostics.ess > 3000
    assert chains.points.std(axis=(0, 1)) == pytest.approx([1e-4, 1e4], rel=0.05)


def test_heavy_tails_send_it_back_to_nuts():
    chains, _ = run("vector[6] a;", "a ~ student_t(2, 0, 1);")
    assert chains.route != "independence"
    assert np.mean(np.abs(chains.points) > 4) == pytest.approx(2 * stats.t.sf(4, 2), rel=0.25)


def test_a_funnel_goes_to_full_adaptation_and_is_flagged():
    chains, diagnostics = run(
        "real v; vector[9] x;", "v ~ normal(0, 3); x ~ normal(0, exp(v / 2));"
    )
    assert chains.route == "nuts"
    assert diagnostics.problems


def test_a_run_that_mixes_slowly_is_continued():
    engine = bind("parameters { vector[2] a; } model { a ~ normal(0, 1); }", {})
    runs, sample = [], engine.sample

    def hobbled(settings):
        slow = replace(settings, inverse_metric=np.array([1, 0.09]), max_depth=2)
        runs.append((settings, sample(slow)))
        return runs[-1][1]

    engine.sample = hobbled
    normal = Normal(np.zeros(2), np.ones(2), concave=True)
    chains, diagnostics = sample_by_nuts(engine, normal, Settings(1), np.random.default_rng(1))
    (_, first), (second, _), *_ = runs
    assert (second.starts == first.points[:, -1]).all()
    assert (chains.points[:, 0] == first.points[:, 0]).all()
    assert chains.points.shape == (4, 1000, 2)
    assert diagnostics.mixed


@pytest.mark.parametrize(
    ("prior", "density", "reach"),
    [("normal(0, 10)", stats.norm(0, 10), 60), ("student_t(3, 0, 1)", stats.t(3), 600)],
)
def test_separation_under_wide_and_heavy_priors_matches_quadrature(prior, density, reach):
    rows = pd.DataFrame({"x": [-2.0, -1, 1, 2], "y": [0, 0, 1, 1]})
    fit = bz.fit("logistic", rows, "y ~ x - 1", priors={"x": prior}, seed=1)

    def joint(b):
        return density.logpdf(b[:, 0]) + 2 * special.log_expit(b * [1, 2]).sum(axis=1)

    log_z, _, mesh, values = grid_integral(joint, [0], [reach], 60_001)
    shares = np.interp(
        fit.draws.x.quantile([0.05, 0.5, 0.95]), mesh[:, 0], special.softmax(values).cumsum()
    )
    np.testing.assert_allclose(shares, [0.05, 0.5, 0.95], atol=0.03)
    assert fit.evidence().log_z == pytest.approx(log_z, abs=4 * fit.evidence().mcse)


def test_shards_add_up_to_the_whole():
    rng = np.random.default_rng(1)
    rows = pd.DataFrame({"x": rng.normal(size=30_000), "y": rng.integers(0, 2, 30_000)})
    problem = prepare("logistic", rows, "y ~ x")
    points = rng.normal(size=(9, 2))
    assert type(problem.posterior()) is not type(problem.bind())
    for sharded, whole in zip(
        problem.posterior().gradient(points), problem.bind().gradient(points), strict=True
    ):
        np.testing.assert_allclose(sharded, whole, rtol=1e-10)


@pytest.mark.parametrize("formula", ["y ~ x + offset(o)", "y ~ 1", "y ~ x + o - 1"])
def test_a_linear_model_has_the_same_density_on_its_condensed_rows(formula):
    rng = np.random.default_rng(2)
    rows = pd.DataFrame(rng.normal([50, 3, 0], [2, 1, 1], (300, 3)), columns=["y", "x", "o"])
    problem = prepare("linear", rows.assign(n=rng.integers(0, 5, 300)), formula, weights="n")
    condensed, whole = problem.posterior(), problem.bind()
    points = problem.start_for(whole) + rng.normal(size=(9, whole.dim))
    for found, expected in zip(condensed.gradient(points), whole.gradient(points), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-10)


@pytest.mark.parametrize(("correlation", "dense"), [(0.01, False), (0.5, True)])
def test_a_large_metric_keeps_only_the_correlations_that_matter(correlation, dense):
    scales = np.geomspace(0.01, 100, 80)
    covariance = np.outer(scales, scales) * (correlation + (1 - correlation) * np.eye(80))
    metric = Normal(np.zeros(80), np.linalg.cholesky(covariance)).metric
    np.testing.assert_allclose(metric, covariance if dense else scales**2)
