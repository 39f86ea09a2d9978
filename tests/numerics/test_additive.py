import numpy as np
import pytest

from bayeszoo.numerics.additive import additive_values

POINTS = np.random.default_rng(1).normal([0, 5, -3], [1, 0.01, 2], (400, 3))


def test_sums_of_linear_and_exponential_terms_come_from_a_few_points():
    asked = []

    def function(x):
        asked.append(len(x))
        return {"cuts": x[:, :1] + np.exp(x[:, 1:]).cumsum(axis=1), "one": x @ [1, -2, 3]}

    found = additive_values(function, POINTS)
    assert sum(asked) < 20
    for name, values in function(POINTS).items():
        np.testing.assert_allclose(found[name], values, rtol=1e-9)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[:, 0] * x[:, 2],
        lambda x: np.tanh(x[:, 0]),
        lambda x: np.exp(-x[:, 2]),
        lambda x: np.where(x[:, 0] > 2, np.inf, x[:, 0]),
    ],
)
def test_any_other_function_is_declined(function):
    with np.errstate(invalid="ignore"):
        assert additive_values(lambda x: {"y": function(x)}, POINTS) is None
