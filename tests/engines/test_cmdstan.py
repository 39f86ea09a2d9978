import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from bayeszoo.engines import bind, toolchain
from bayeszoo.engines.cmdstan import CmdStanEngine
from bayeszoo.engines.cmdstan_sources import transforms_only
from bayeszoo.engines.cmdstan_transforms import Transforms
from bayeszoo.engines.embedded import EmbeddedEngine
from bayeszoo.engines.protocol import SAMPLER_STATS, Nuts
from bayeszoo.errors import DataError, EngineError, ModelError, UnsupportedError

# With K = 0 and J = 0 there are no parameters.
PROGRAM = """
data { int<lower=0> K; int<lower=0> J; int N; vector[N] y; real wall; real limit; }
parameters { matrix[K, 3] B; vector<lower=0>[J] s; array[J] simplex[3] p; }
transformed parameters { matrix[3, K] T = B', U = 2 * B'; }
model {
  if (K > 0 && B[1, 1] > wall) reject("past the wall");
  target += normal_lpdf(to_vector(B) | 1, 2);
  target += lognormal_lpdf(s | 0, 0.5);
  for (j in 1:J) target += dirichlet_lpdf(p[j] | [2, 3, 4]');
  target += normal_lpdf(y | 0, 1);
}
generated quantities {
  real total = sum(B);
  if (total > limit) reject("past the limit");
  real noise = normal_rng(total, 1);
}
"""
DATA = {"K": 2, "J": 1, "N": 2, "y": np.array([0.5, -1]), "wall": 50.0, "limit": 100.0}
CONSTANT = stats.norm.logpdf(DATA["y"]).sum()
POINTS = np.random.default_rng(1).normal(size=(40, 9))

# The embedded engine has no trace() and no stochastic matrices.
BEYOND_EMBEDDED = """
functions {
  real spread(matrix m) { return trace(m); }
  real half(real x) { return x / 2; }
  real quarter(real x) { return half(half(x)); }
}
data { matrix[2, 2] M; int J; real tilt; }
transformed data {
  real scale = spread(M);
  real luck = normal_rng(0, 1);
  real floor_at = 0;
  for (i in 1:2) floor_at += quarter(M[i, 1]);
}
parameters {
  real<lower=floor_at> x;
  array[J] row_stochastic_matrix[2, 3] R;
  array[J] column_stochastic_matrix[3, 2] C;
}
model {
  target += exponential_lpdf(x - floor_at | trace(M * x) / x);
  for (j in 1:J) target += tilt * j * (R[j, 1, 2] + 3 * C[j, 3, 1]);
}
generated quantities {
  real copy = scale, drawn = luck;
  array[2] int k = multinomial_rng([0.5, 0.5]', 9);
}
"""


def needs_cmdstan(test):
    absent = pytest.mark.skipif(toolchain.find_cmdstan() is None, reason="CmdStan is not installed")
    return pytest.mark.cmdstan(absent(test))


@pytest.fixture(scope="module")
def engine():
    return CmdStanEngine(PROGRAM, DATA)


@needs_cmdstan
def test_density_and_gradient_match_scipy_with_constants():
    points = POINTS[:, :6]
    values, gradients = CmdStanEngine(PROGRAM, DATA | {"J": 0}).gradient(points)
    assert_allclose(values, stats.norm(1, 2).logpdf(points).sum(axis=1) + CONSTANT, rtol=1e-13)
    assert_allclose(gradients, (1 - points) / 4, atol=1e-14)


@needs_cmdstan
def test_every_method_agrees_with_the_embedded_engine(engine):
    embedded = EmbeddedEngine(PROGRAM, DATA)
    assert engine.dim == embedded.dim == 9
    for ours, theirs in zip(engine.gradient(POINTS), embedded.gradient(POINTS), strict=True):
        assert_allclose(ours, theirs, atol=1e-12, rtol=0)
    ours, theirs = engine.generate(POINTS), embedded.generate(POINTS)
    assert set(ours) == set(theirs) == {"B", "s", "p", "T", "U", "total", "noise"}
    for name in set(ours) - {"noise"}:
        assert_allclose(ours[name], theirs[name], atol=1e-13, rtol=0, strict=True)
    assert_array_equal(ours["T"], ours["B"].transpose(0, 2, 1))
    assert_allclose(engine.unconstrain(ours), POINTS, atol=1e-12)
    as_cmdstanpy_reads = {name: values.round(8) for name, values in ours.items()}
    assert_allclose(engine.unconstrain(as_cmdstanpy_reads), POINTS, atol=1e-6)


@needs_cmdstan
def test_rejected_points_leave_the_others_alone(engine):
    points, expected = POINTS.copy(), engine.log_density(POINTS)
    points[[0, 1, 17, 39], 0], points[5, 3] = 60, np.nan
    expected[[0, 1, 5, 17, 39]] = -np.inf
    assert_array_equal(engine.log_density(points), expected)


@needs_cmdstan
def test_generation_follows_its_seed_and_never_drops_a_draw(engine):
    first, again, other = (engine.generate(POINTS, seed)["noise"] for seed in (5, 5, 6))
    assert_array_equal(first, again)
    assert (first != other).all()
    points = POINTS.copy()
    points[7, 1] = 200
    with pytest.raises(EngineError, match="past the limit"):
        engine.generate(points)


@needs_cmdstan
def test_sampling_finds_the_known_posterior_and_leaves_no_files(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    chains = engine.sample(Nuts(chains=3, draws=1000, warmup=300, seed=1))
    assert not list(tmp_path.iterdir())
    assert chains.points.shape == (3, 1000, 9)
    assert list(chains.stats) == list(SAMPLER_STATS.values())
    assert chains.stats["diverging"].dtype == bool
    assert (chains.points[0] != chains.points[1]).all()
    points = chains.points.reshape(-1, 9)
    assert_allclose(engine.log_density(points), chains.stats["lp"].ravel(), rtol=1e-13)
    draws = engine.constrain(points)
    assert_allclose([draws["B"].mean(), draws["B"].std()], [1, 2], atol=0.07)
    assert_allclose(draws["p"].mean(axis=0), [[2 / 9, 3 / 9, 4 / 9]], atol=0.015)


@needs_cmdstan
@pytest.mark.parametrize("shaped", [np.asarray, np.diag])
def test_a_given_metric_outlasts_a_short_warm_up_only(shaped):
    normal = CmdStanEngine(PROGRAM, DATA | {"J": 0})
    settings = Nuts(2, 20, 140, seed=1, inverse_metric=shaped(np.full(6, 4e-6)))
    # Against a posterior variance of 4, this metric calls for steps near 1,000.
    assert normal.sample(settings).stats["step_size"].min() > 300
    assert normal.sample(replace(settings, warmup=200)).stats["step_size"].max() < 30


@needs_cmdstan
def test_starts_depth_acceptance_and_seed_are_honoured(engine):
    crawl = Nuts(2, 3, 0, 1, starts=POINTS[:2], inverse_metric=np.full(9, 1e-20), max_depth=2)
    chains = engine.sample(crawl)
    assert_allclose(chains.points[:, 0], POINTS[:2], atol=1e-6)
    assert chains.stats["tree_depth"].max() == 2
    usual = Nuts(1, 10, 200, 1)
    first, again, other, careful = (
        engine.sample(replace(usual, **change))
        for change in ({}, {}, {"seed": 2}, {"target_acceptance": 0.99})
    )
    assert_array_equal(first.points, again.points)
    assert (first.points != other.points).all()
    assert careful.stats["step_size"].max() < 0.7 * first.stats["step_size"].min()


@needs_cmdstan
def test_no_parameters_no_rows_and_no_points(engine):
    bare = CmdStanEngine(PROGRAM, DATA | {"K": 0, "J": 0})
    assert bare.dim == 0
    assert_allclose(bare.log_density(np.empty((3, 0))), [CONSTANT] * 3)
    assert_array_equal(bare.generate(np.empty((3, 0)))["total"], [0, 0, 0])
    rowless = CmdStanEngine(PROGRAM, DATA | {"N": 0, "y": np.empty(0), "wall": np.inf})
    assert_allclose(rowless.log_density(POINTS), engine.log_density(POINTS) - CONSTANT)
    assert engine.log_density(POINTS[:0]).shape == (0,)
    assert engine.generate(POINTS[:0])["T"].shape == (0, 3, 2)
    no_matrix = CmdStanEngine(PROGRAM, DATA | {"K": 0})
    assert no_matrix.sample(Nuts(1, 5, 5, 1, starts=POINTS[:1, :3])).points.shape == (1, 5, 3)


@needs_cmdstan
def test_faults_carry_stans_message(engine):
    with pytest.raises(ModelError, match="line 2") as caught:
        CmdStanEngine("parameters {\n real x }", {})
    assert "bayeszoo_" not in str(caught.value)
    with pytest.raises(DataError, match="K is -1"):
        CmdStanEngine(PROGRAM, DATA | {"K": -1})
    with pytest.raises(DataError, match="variable name=y"):
        CmdStanEngine(PROGRAM, DATA | {"N": 3})
    with pytest.raises(EngineError, match="past the wall"):
        CmdStanEngine(PROGRAM, DATA | {"wall": -50.0}).sample(Nuts(2, 5, 5, 1))
    with pytest.raises(EngineError, match="delta"):
        engine.sample(Nuts(1, 5, 5, 1, target_acceptance=1.5))
    with pytest.raises(EngineError, match="shaped"):
        engine.log_density(POINTS[:, :4])


@needs_cmdstan
def test_threads_can_share_an_engine(engine):
    with ThreadPoolExecutor(4) as threads:
        parts = list(threads.map(engine.log_density, np.split(POINTS, 8)))
    assert_array_equal(np.concatenate(parts), engine.log_density(POINTS))


@needs_cmdstan
def test_a_program_beyond_the_embedded_engine_runs_by_default():
    data = {"M": np.array([[1.0, 0], [3, 2]]), "J": 0, "tilt": 0.0}
    with pytest.raises(UnsupportedError):
        EmbeddedEngine(BEYOND_EMBEDDED, data)
    engine, points = bind(BEYOND_EMBEDDED, data), POINTS[:, :1]
    excess = np.exp(points[:, 0])
    assert_allclose(engine.log_density(points), stats.expon(0, 1 / 3).logpdf(excess) + points[:, 0])
    variables = engine.generate(points)
    assert_allclose(variables["x"], 1 + excess)
    assert (variables["copy"] == 3).all()
    assert (variables["k"].sum(axis=1) == 9).all()
    assert_array_equal(engine.generate(points, seed=2)["drawn"], variables["drawn"])
    first, second = (engine.sample(Nuts(1, 50, 50, seed)).points for seed in (1, 2**32 - 1))
    assert (first != second).all()


@needs_cmdstan
def test_stochastic_matrices_are_constrained_as_cmdstan_does_it():
    data = {"M": np.eye(2), "J": 2}
    flat, tilted = (CmdStanEngine(BEYOND_EMBEDDED, data | {"tilt": tilt}) for tilt in (0, 1))
    points = np.random.default_rng(3).normal(size=(10, flat.dim))
    draws = flat.generate(points)
    expected = (draws["R"][..., 0, 1] + 3 * draws["C"][..., 2, 0]) @ [1, 2]
    assert_allclose(tilted.log_density(points) - flat.log_density(points), expected)
    assert_allclose(flat.unconstrain(draws), points)


def test_transforms_keep_only_what_the_parameters_need():
    source = transforms_only(BEYOND_EMBEDDED)
    assert "trace" not in source
    engine = Transforms(source, {"M": np.array([[2.0, 0], [6, 2]]), "J": 0, "tilt": 0.0})
    assert_allclose(engine.constrain(np.zeros((1, 1)))["x"], [3])


@pytest.mark.parametrize(
    ("kind", "dim"),
    [
        ("simplex[7]", 6),
        ("unit_vector[3]", 3),
        ("sum_to_zero_vector[7]", 6),
        ("sum_to_zero_matrix[3, 4]", 6),
        ("cholesky_factor_corr[4]", 6),
        ("row_stochastic_matrix[3, 4]", 9),
        ("column_stochastic_matrix[3, 4]", 8),
    ],
)
def test_rounded_draws_can_be_unconstrained(kind, dim):
    transforms = Transforms(f"parameters {{ array[2] {kind} x; }}", {})
    exact = transforms.constrain(np.random.default_rng(2).normal(size=(20, 2 * dim)))["x"]
    points = transforms.unconstrain({"x": exact.round(6)})
    assert_allclose(transforms.constrain(points)["x"], exact, atol=1e-5)


def test_a_fault_larger_than_rounding_is_refused():
    with pytest.raises(EngineError, match="constraints"):
        Transforms("parameters { simplex[2] p; }", {}).unconstrain({"p": np.array([[0.5, 0.51]])})
