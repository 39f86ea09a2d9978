import ctypes
import os
import signal
import threading
import time

import numpy as np
import pytest

from bayeszoo.engines.batches import call_on_rows
from bayeszoo.support.threads import cores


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


@pytest.mark.skipif(os.name != "posix" or cores() == 1, reason="signals a batch on threads")
def test_ctrl_c_stops_a_batch_and_leaves_no_call_running(request):
    # A suite run as a background job inherits an ignored SIGINT.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    row = ctypes.POINTER(ctypes.c_double)
    main = threading.main_thread().ident

    @ctypes.CFUNCTYPE(ctypes.c_int, row)
    def mark(cell):
        if cell[0] < 0:
            signal.pthread_kill(main, signal.SIGINT)
        time.sleep(0.002)
        cell[0] = 1
        return 0

    function, cells = ctypes.cast(mark, ctypes.CFUNCTYPE(ctypes.c_int)), np.zeros(5000)
    cells[20] = -1
    with pytest.raises(KeyboardInterrupt):
        call_on_rows(function, cells)
    done = cells.sum()
    time.sleep(0.05)
    assert cells.sum() == done < 2500
    assert not call_on_rows(function, np.zeros(20)).any()
