"""Independently scrambled Sobol sequences (Joe and Kuo 2008; Matousek 1998).

Importing scipy.stats takes a second, so only its table of direction numbers is read.
"""

from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import scipy

from bayeszoo.support.arrays import Array, Floats

_BITS = 32
_DIGITS = 24
# Later coordinates gain nothing from a sequence of practical length, and are pseudo-random.
_MOST_DIMENSIONS = 256
_TABLE = Path(scipy.__file__).parent / "stats" / "_sobol_direction_numbers.npz"


def sobol(
    replicates: int, count: int, size: int, rng: np.random.Generator, skip: int = 0
) -> Floats:
    """Points inside the unit cube, shaped (replicates, count, size).

    Each replicate is scrambled independently. A power of two for `count` is the most even.
    To continue the sequences, give `rng` in the same state and a multiple of that power as `skip`.
    """
    digits = (count - 1).bit_length()
    even = min(size, _MOST_DIMENSIONS)
    shift = rng.integers(2**_BITS, size=(replicates, even), dtype=np.uint32)
    padding = np.random.default_rng([int(rng.integers(2**63)), skip])
    directions = _scrambled(_directions(even)[: (skip + count - 1).bit_length()], replicates, rng)
    skipped = [digit for digit in range(skip.bit_length()) if skip >> digit & 1]
    integers = np.empty((replicates, 2**digits, even), np.uint32)
    integers[:, 0] = shift ^ np.bitwise_xor.reduce(directions[:, skipped], axis=1)
    for digit in range(digits):
        done = 2**digit
        integers[:, done : 2 * done] = integers[:, :done] ^ directions[:, digit, None]
    rest = padding.integers(2**_BITS, size=(replicates, count, size - even), dtype=np.uint32)
    return np.asarray((np.concatenate([integers[:, :count], rest], axis=2) + 0.5) / 2**_BITS)


def _scrambled(directions: Array, replicates: int, rng: np.random.Generator) -> Array:
    """Direction numbers times a random lower-triangular bit matrix for each replicate."""
    scrambled = np.zeros((replicates, *directions.shape), np.uint32)
    for digit in range(len(directions)):
        bit = 1 << (_BITS - 1 - digit)
        column = rng.integers(bit, 2 * bit, (replicates, 1, directions.shape[1]), np.uint32)
        scrambled ^= column * (directions & bit > 0)
    return scrambled


@cache
def _table() -> tuple[list[int], Array]:
    with np.load(_TABLE) as table:
        return table["poly"][:_MOST_DIMENSIONS].tolist(), table["vinit"][:_MOST_DIMENSIONS].copy()


@lru_cache(maxsize=64)
def _directions(size: int) -> Array:
    """Direction numbers shaped (digits, size), as 32-bit fractions."""
    if not _TABLE.exists():
        return _directions_from_sequence(size)
    polynomials, initial = _table()
    columns = [[1] * _DIGITS]
    for polynomial, start in zip(polynomials[1:size], initial[1:size].tolist(), strict=True):
        degree = polynomial.bit_length() - 1
        numbers = start[:degree]
        while len(numbers) < _DIGITS:
            following = numbers[-degree]
            for back in range(1, degree + 1):
                if polynomial >> (degree - back) & 1:
                    following ^= numbers[-back] << back
            numbers.append(following)
        columns.append(numbers)
    return np.array(np.array(columns) << (_BITS - 1 - np.arange(_DIGITS)), np.uint32).T


def _directions_from_sequence(size: int) -> Array:
    """The same numbers through SciPy's public interface, should its table ever move."""
    from scipy.stats import qmc

    engine = qmc.Sobol(size, scramble=False, bits=_BITS)
    # In Gray code order, point 2^(j + 1) - 1 is direction number j.
    rows = [engine.reset().fast_forward(2 ** (j + 1) - 1).random()[0] for j in range(_DIGITS)]
    return np.array(np.array(rows) * 2**_BITS, np.uint32)
