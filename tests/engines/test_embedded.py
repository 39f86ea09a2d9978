import bridgestan
import numpy as np
import pytest
from scipy import stats

import bayeszoo as bz
from bayeszoo.engines import bind
from bayeszoo.engines.cmdstan_transforms import Transforms
from bayeszoo.engines.random_data import drawn_once
from bayeszoo.engines.sharded import ShardedEngine

MANY_TYPES = """
parameters {
  vector[0] empty; simplex[3] shares; real<lower=0> sd; cholesky_factor_corr[3] L;
  simplex[1] fixed; array[2] matrix[2, 2] m;
}
model { sd ~ exponential(1); }
"""


def test_the_layout_finds_each_parameter_in_a_point():
    engine = bind(MANY_TYPES, {}, "embedded")
    expected = {"shares": slice(0, 2), "sd": slice(2, 3), "L": slice(3, 6), "m": slice(6, 14)}
    assert engine.layout == expected
    assert ShardedEngine(engine, [], lambda: engine).layout == expected
    assert Transforms(MANY_TYPES, {}).layout == expected
    assert bind("model {}", {}, "embedded").layout == {}
    before = engine.constrain(np.zeros((1, 14)))
    for name, where in expected.items():
        point = np.zeros((1, 14))
        point[0, where] = 0.5
        after = engine.constrain(point)
        assert [one for one in after if (after[one] != before[one]).any()] == [name]


RANDOM_DATA = """
transformed data {
  real unused = normal_rng(0, 1);
  array[20] real y = normal_rng(rep_vector(normal_rng(0, 30), 20), 1);
  real floor_ = min(y) - 10 - uniform_rng(0, 1);
}
parameters { real<lower=floor_> mu; }
model { mu ~ normal(0, 100); y ~ normal(mu, 1); }
generated quantities {
  array[20] real seen = y;
  vector[20] log_lik;
  for (n in 1:20) log_lik[n] = normal_lpdf(y[n] | mu, 1);
}
"""


@pytest.mark.parametrize("engine", ["embedded", pytest.param("cmdstan", marks=pytest.mark.cmdstan)])
def test_every_build_sees_the_same_random_data(tmp_path, engine):
    path = tmp_path / "simulated.stan"
    path.write_text(RANDOM_DATA)
    y = bind(RANDOM_DATA, {}, "embedded").generate(np.zeros((1, 1)))["seen"][0]
    fit = bz.fit(path, method="nuts", engine=engine, seed=7)
    assert fit.draws["seen[3]"].to_numpy() == pytest.approx(y[2])
    assert fit.draws["mu"].mean() == pytest.approx(y.mean(), abs=0.03)
    left_out = stats.norm.logpdf(y, (y.sum() - y) / 19, np.sqrt(1 + 1 / 19))
    assert fit.loo().elpd == pytest.approx(left_out.sum(), abs=0.2)


def test_cmdstan_is_given_the_numbers_that_the_embedded_engine_drew():
    source, data = drawn_once(RANDOM_DATA, {})
    points = np.linspace(-1, 3, 4)[:, None]
    assert "_rng" not in source
    expected = bind(RANDOM_DATA, {}, "embedded").log_density(points)
    assert bind(source, data, "embedded").log_density(points) == pytest.approx(expected)
    with pytest.raises(bz.EngineError, match="only CmdStan can draw"):
        drawn_once(RANDOM_DATA.replace("uniform_rng(0, 1)", "trace([[normal_rng(0, 1)]])"), {})


def test_windows_set_up_fetches_nothing(monkeypatch):
    calls = []
    monkeypatch.setattr(bridgestan.compile, "IS_WINDOWS", True)
    monkeypatch.setattr(bridgestan.compile, "get_bridgestan_path", lambda: calls.append(1))
    assert bind(MANY_TYPES, {}, "embedded").dim == 14
    assert not calls
