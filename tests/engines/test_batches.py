import ctypes
import time

import numpy as np
import pytest

from bayeszoo.engines.batches import call_on_rows


@pytest.mark.parametrize("pause", [0, 1e-4])
@pytest.mark.parametrize("count", [1, 4, 5, 101])
def test_each_row_gets_one_call_and_its_own_verdict(count, pause):
    row = ctypes.POINTER(ctypes.c_double)

    @ctypes.CFUNCTYPE(ctypes.c_int, row, ctypes.c_bool, row)
    def add(pair, negate, total):
        time.sleep(pause)
        total[0] += (pair[0] + pair[1]) * (-1 if negate else 1)
        return pair[0] < 0

    pairs, totals = np.random.default_rng(count).normal(size=(count, 2)), np.zeros(count)
    failed = call_on_rows(ctypes.cast(add, ctypes.CFUNCTYPE(ctypes.c_int)), pairs, True, totals)
    np.testing.assert_array_equal(totals, -pairs.sum(axis=1))
    np.testing.assert_array_equal(failed, pairs[:, 0] < 0)
