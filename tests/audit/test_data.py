import numpy as np
import pandas as pd
import pytest

from bayeszoo.engines import bind
from bayeszoo.errors import DataError
from bayeszoo.problems.stan_data import check_data

SOURCE = """data { int N; int K; matrix[N, K] X; array[N] int y; real scale; }
parameters { real m; } model { target += m * X[1, K] * y[N] * scale; }"""
GOOD = {"N": 3, "K": 2, "X": np.arange(6.0).reshape(3, 2), "y": [0, 0, 1], "scale": 2}


def test_everyday_values_reach_stan_intact():
    given = {
        "N": 3.0,
        "K": np.array([2]),
        "X": pd.DataFrame({"a": [0, 2, 4], "b": [7.0, 3.0, 5.0]}),
        "y": pd.Series([False, False, True], dtype="boolean"),
        "scale": np.int8(2),
        "unused": "text",
    }
    clean = check_data(SOURCE, given)
    assert list(clean) == list(GOOD)
    assert bind(SOURCE, clean).log_density(np.ones((1, 1)))[0] == 14


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": GOOD["X"].T}, r"'X' has shape \[2, 3\].*\[N, K\] = \[3, 2\]. Transpose"),
        ({"X": GOOD["X"].ravel()}, "'X'.*Reshape"),
        ({"X": [[1, 2], [3], [4, 5]]}, "'X' must hold real numbers, in rows of equal length"),
        ({"X": [[1, 2], [3, None], [4, 5]]}, r"X\[2, 2\] is nan"),
        ({"X": [[1, 2], [3, 4], [np.inf, 5]]}, r"X\[3, 1\] is inf"),
        ({"X": np.ma.masked_equal(GOOD["X"], 1)}, r"X\[1, 2\] is nan"),
        ({"y": [0, 1]}, r"'y' has shape \[2\]"),
        ({"y": [0, 0.5, 1]}, r"y\[2\] is 0.5.*whole"),
        ({"y": pd.array([0, None, 1], dtype="Int64")}, r"y\[2\] is nan"),
        ({"y": ["no", "no", "yes"]}, "'y'.*Code categories"),
        ({"N": 2**31}, "N is 2147483648"),
        ({"N": -1}, "'X' would have the negative size"),
        ({"scale": [1, 2]}, "'scale'.*a single number"),
    ],
)
def test_faulty_data_name_the_variable(change, message):
    with pytest.raises(DataError, match=message):
        check_data(SOURCE, GOOD | change)


def test_a_misspelled_name_is_suggested():
    with pytest.raises(DataError, match=r"lack 'scale'.*Did you mean 'Scale'"):
        check_data(SOURCE, {key.replace("scale", "Scale"): value for key, value in GOOD.items()})


def test_stan_evaluates_size_expressions():
    source = """functions { int twice(int n) { return 2 * n; } }
    data { int G; array[G] int sizes; matrix[sum(sizes), G > 1 ? twice(G) %/% 2 : 9] X; }"""
    data = {"G": 2, "sizes": [1, 2], "X": np.ones((3, 2))}
    assert check_data(source, data)["X"].shape == (3, 2)
    with pytest.raises(DataError, match="Transpose"):
        check_data(source, data | {"X": np.ones((2, 3))})


def test_json_files_follow_stans_conventions(tmp_path):
    path = tmp_path / "data.json"
    path.write_text('{"N": 0, "K": 2, "X": [], "scale": "Inf"}')
    clean = check_data(SOURCE, path)
    assert (clean["X"].shape, clean["y"].shape, clean["scale"]) == ((0, 2), (0,), np.inf)
    path.write_text("N <- 3")
    with pytest.raises(DataError, match="not Stan JSON"):
        check_data(SOURCE, path)


def test_missing_values_pass_if_the_program_tests_for_them():
    source = "data { vector[2] y; } transformed data { int absent = is_nan(y[1]); }"
    assert np.isnan(check_data(source, {"y": [np.nan, 1]})["y"][0])
