"""The fast route reaches plateaus and ridges, on measured grounds alone."""

import numpy as np
import pandas as pd
import pytest
from oracles import grid_integral
from scipy import special, stats

import bayeszoo as bz
from bayeszoo.engines import bind
from bayeszoo.inference.sampling import Settings, sample
from bayeszoo.inference.sampling.approximation import Normal
from bayeszoo.inference.sampling.probes import is_log_concave, reaches_tails
from bayeszoo.numerics.ascent import ascend
from bayeszoo.numerics.curvature import find_mode


def program(model):
    return bind(f"parameters {{ vector[8] a; }} model {{ {model} }}", {})


def test_the_plateau_towards_poisson_is_drawn():
    rows = pd.DataFrame({"y": np.random.default_rng(3).negative_binomial(3, 0.6, 100)})
    fits = [bz.fit("negative_binomial", rows, "y ~ 1", seed=seed) for seed in (3, 9, 10)]
    shape = np.concatenate([fit.draws["shape"] for fit in fits])
    assert np.log(shape).std() == pytest.approx(0.856, abs=0.05)
    assert np.mean(shape > 100) == pytest.approx(0.0116, abs=0.003)


def test_the_curved_plateau_towards_no_zero_inflation_is_drawn():
    counts = np.array([62, 48, 42, 26, 13, 6, 3])
    source = """data { vector[7] n; } parameters { real zi; real eta; } model {
      zi ~ normal(0, 5); eta ~ normal(0, 5);
      target += n[1] * log_mix(inv_logit(zi), 0, -exp(eta));
      for (k in 1:6) target += n[k + 1] * (log1m_inv_logit(zi) + k * eta - exp(eta));
    }"""
    engine = bind(source, {"n": counts * [0.85, 1, 1, 1, 1, 1, 1]})
    _, mean, mesh, values = grid_integral(engine.log_density, [-12, 0.6], [14, 0.5], 301)
    masses = special.softmax(values)
    zi = np.concatenate([sample(engine, Settings(seed)).points[..., 0] for seed in range(3)])
    assert zi.std() == pytest.approx(np.sqrt(masses @ (mesh[:, 0] - mean[0]) ** 2), rel=0.08)
    assert np.mean(zi < -8) == pytest.approx(masses @ (mesh[:, 0] < -8), rel=0.35)


@pytest.mark.parametrize(
    ("model", "concave"),
    [
        ("a ~ normal(0, 3); 1 ~ bernoulli_logit(sum(a));", True),
        ("a ~ normal(0, 3); 4 ~ poisson_log(a);", True),
        ("a[2:] ~ normal(0, 1); a[1] ~ student_t(30, 0, 1);", False),
        ("a ~ normal(0, 1); 1 ~ normal(a[1], exp(a[2]));", False),
    ],
)
def test_log_concavity_is_measured(model, concave):
    engine = program(model)
    mode = find_mode(engine.gradient, np.zeros(8))
    for seed in range(5):
        assert is_log_concave(engine, mode, np.random.default_rng(seed)) == concave


@pytest.mark.parametrize(("share", "reached"), [(1e-6, True), (0.004, False)])
def test_a_faint_ridge_that_curves_away_is_seen(share, reached):
    engine = program(
        f"target += log_mix({share}, normal_lpdf(a[1] | 0, 20), std_normal_lpdf(a[1]));"
        "a[2] ~ normal(6 * tanh((a[1] / 6)^4), 1); a[3:] ~ normal(0, 1);"
    )
    proposals = stats.norm.rvs(size=(4000, 8), random_state=1)
    assert reaches_tails(engine, Normal(np.zeros(8), np.eye(8)), proposals) == reached


def test_many_starts_reach_the_top_of_an_exponential_wall_together():
    engine = program("4 ~ poisson_log(a); a[1] ~ normal(a[2], 0.1);")
    starts = np.random.default_rng(1).uniform(-15, 15, (10, 8))
    ends, _ = ascend(engine.gradient, starts, np.ones(8), 150)
    np.testing.assert_allclose(ends, np.log(4), atol=0.01)
