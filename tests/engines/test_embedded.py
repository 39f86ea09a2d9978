import numpy as np

from bayeszoo.engines import bind
from bayeszoo.engines.cmdstan_transforms import Transforms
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
