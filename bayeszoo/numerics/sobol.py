"""Independently randomised Sobol sequences, from SciPy's."""

from functools import lru_cache

import numpy as np

from bayeszoo.support.arrays import Array, Floats

_BITS = 32
# Later coordinates gain nothing from a sequence of practical length, and are pseudo-random.
_MOST_DIMENSIONS = 256


def sobol(
    replicates: int, count: int, size: int, rng: np.random.Generator, skip: int = 0
) -> Floats:
    """Points inside the unit cube, shaped (replicates, count, size).

    Each replicate has its own random digital shift. `count` must be a power of two. To continue the
    sequences, give `rng` in the same state and a multiple of `count` as `skip`.
    """
    even = min(size, _MOST_DIMENSIONS)
    shifts = rng.integers(2**_BITS, size=(replicates, 1, even), dtype=np.uint32)
    padding = np.random.default_rng([int(rng.integers(2**63)), skip])
    rest = padding.integers(2**_BITS, size=(replicates, count, size - even), dtype=np.uint32)
    integers = np.concatenate([_sequence(even, count, skip) ^ shifts, rest], axis=2)
    return np.asarray((integers + 0.5) / 2**_BITS)


@lru_cache(maxsize=64)
def _sequence(size: int, count: int, skip: int) -> Array:
    """One fixed scrambling serves every replicate, since it costs far more than a shift."""
    from scipy.stats import qmc

    engine = qmc.Sobol(size, bits=_BITS, seed=0)
    if skip:
        engine.fast_forward(skip)
    return np.array(engine.random(count) * 2**_BITS, np.uint32)
