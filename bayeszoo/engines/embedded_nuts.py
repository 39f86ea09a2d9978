"""Stan's sampler on the embedded engine.

stanli's own `sample` discards the unconstrained draws and prints its progress to standard output,
so this calls the function beneath it. That is why stanli is pinned exactly.
"""

import ctypes
from typing import Any

import numpy as np
import stanli

from bayeszoo.engines.protocol import DATA_SEED, SAMPLER_STATS, Chains, Nuts
from bayeszoo.errors import EngineError
from bayeszoo.support.arrays import Floats
from bayeszoo.support.progress import counter
from bayeszoo.support.threads import cores

_REPORT_EVERY = 50


def run_nuts(mir: str, data: str, settings: Nuts) -> Chains:
    """Sample a compiled program. The model is built here because threads cannot share one."""
    model = stanli.Model(mir=mir, data=data, seed=DATA_SEED)
    shape = (settings.chains, settings.draws)
    points = np.empty((*shape, model.n_unconstrained))
    stats = np.empty((*shape, len(stanli.SAMPLER_COLUMNS)))
    constrained = np.empty((*shape, len(model._column_names()[0])))
    # These two arrays must outlive the call, since the options only point at them.
    starts, metric = settings.starts, settings.inverse_metric
    if starts is not None:
        starts = np.broadcast_to(starts, (settings.chains, model.n_unconstrained)).astype(
            float, "C"
        )
    if metric is not None:
        metric = np.broadcast_to(metric, (settings.chains, *metric.shape)).astype(float, "C")
    options, metric_options = _options(settings, starts), _metric_options(metric)
    message, interrupted = ctypes.create_string_buffer(4096), ctypes.c_int(0)
    total = settings.chains * (settings.warmup + settings.draws)
    with counter("Sampling", total) as advance, stanli._InterruptWatch() as watch:
        progress = stanli._SampleProgressCallback(lambda *_: advance(_REPORT_EVERY))
        failed = stanli._lib.stanli_sample_multi_metric(
            *(model._m, ctypes.byref(options), ctypes.byref(metric_options), _REPORT_EVERY),
            *(stanli._dptr(array) for array in (points, stats, constrained)),
            *(progress, None, watch.poll, None, ctypes.byref(interrupted)),
            *((stanli._SampleReport * settings.chains)(), message, len(message)),
        )
    if interrupted.value:
        watch.raise_interrupt()
    if failed:
        raise EngineError(f"Stan's sampler stopped: {message.value.decode()}")
    columns = zip(stanli.SAMPLER_COLUMNS, np.moveaxis(stats, -1, 0), strict=True)
    named = {SAMPLER_STATS[name]: values for name, values in columns}
    return Chains(points, named | {"diverging": named["diverging"] > 0})


def _options(settings: Nuts, starts: Floats | None) -> Any:
    options = stanli._SampleOpts()
    stanli._lib.stanli_sample_opts_init(ctypes.byref(options))
    options.seed = settings.seed % 2**32
    options.chains, options.num_threads = settings.chains, min(settings.chains, cores())
    options.warmup, options.samples = settings.warmup, settings.draws
    options.delta, options.max_depth = settings.target_acceptance, settings.max_depth
    if starts is not None:
        options.inits = stanli._dptr(starts)
    return options


def _metric_options(metric: Floats | None) -> Any:
    options = stanli._MetricOpts()
    stanli._lib.stanli_metric_opts_init(ctypes.byref(options))
    if metric is not None:
        options.metric = stanli._METRICS.index("dense_e" if metric.ndim == 3 else "diag_e")
        options.inv_metric = stanli._dptr(metric)
    return options
