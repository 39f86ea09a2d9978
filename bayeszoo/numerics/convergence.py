"""Rank-normalised split R-hat and effective sample sizes.

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), Bayesian
Analysis 16, 667-718. Inside this module, arrays are shaped (quantities, chains, draws).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.special import ndtri

from bayeszoo.support.arrays import Array, Floats

FEWEST_DRAWS = 4
_BLOCK_VALUES = 40_000
_DIRECT_LAGS = (8, 32)
_TAIL_PROBABILITIES = (0.05, 0.95)


@dataclass(frozen=True)
class Convergence:
    """One value for each quantity. NaN marks too few draws or a value that is not finite.

    A quantity that never changes has no R-hat, and counts every draw as effective.
    """

    ess_bulk: Floats
    ess_tail: Floats
    r_hat: Floats


def convergence(draws: Array) -> Convergence:
    """Diagnose draws shaped (chains, draws, d). A lone chain is judged by its two halves."""
    found = np.full((3, draws.shape[2]), np.nan)
    for columns, block in _blocks(draws):
        halves = _split(block)
        bulk, ordered = _normal_scores(halves)
        count = ordered.shape[1]
        median = ordered[:, count // 2 - 1 : count // 2 + 1].mean(axis=1)
        folded, _ = _normal_scores(np.abs(halves - median[:, None, None]))
        if block.shape[2] % 2:  # Splitting left out the middle draws.
            ordered = np.sort(block.reshape(len(block), -1), axis=1)
        tail = _ess_tail(halves, ordered)
        found[:, columns] = _ess(bulk), tail, np.fmax(_r_hat(bulk), _r_hat(folded))
    return Convergence(*found)


def ess_mean(draws: Array) -> Floats:
    """Effective sample size of the mean: (d,) for (chains, draws, d), 0-d for (chains, draws)."""
    stacked = np.atleast_3d(draws)
    found = np.full(stacked.shape[2], np.nan)
    for columns, block in _blocks(stacked):
        found[columns] = _ess(_split(block))
    return found.reshape(draws.shape[2:])


def _blocks(draws: Array) -> Iterator[tuple[Array, Floats]]:
    """The finite quantities and their positions, in blocks small enough to stay in cache."""
    chains, length, size = draws.shape
    if length < FEWEST_DRAWS:
        return
    step = max(1, _BLOCK_VALUES // (chains * length))
    for start in range(0, size, step):
        block = np.ascontiguousarray(draws[..., start : start + step].transpose(2, 0, 1), float)
        finite = np.flatnonzero(np.isfinite(block).all(axis=(1, 2)))
        if finite.size:
            yield start + finite, block if finite.size == len(block) else block[finite]


def _split(block: Array) -> Array:
    size, chains, length = block.shape
    if length % 2:
        block = np.delete(block, length // 2, axis=2)
    return block.reshape(size, 2 * chains, length // 2)


@lru_cache(maxsize=4)
def _score_table(count: int) -> Floats:
    """Blom's normal scores for the ranks 1, 1.5, 2, ..., `count`."""
    return np.asarray(ndtri((np.arange(2, 2 * count + 1) / 2 - 0.375) / (count + 0.25)))


def _normal_scores(block: Floats) -> tuple[Floats, Floats]:
    """Each quantity's normal scores, ties sharing their mean rank, and its sorted values."""
    size, count = len(block), block[0].size
    offsets = np.arange(size)[:, None] * count
    order = block.reshape(size, count).argsort(axis=1)
    order += offsets
    ordered = block.take(order)
    table = _score_table(count)
    ranked = np.tile(table[::2], size)
    # Ties are few, so only they are given a mean rank.
    rows, tied = np.divmod(np.flatnonzero(ordered[:, 1:] == ordered[:, :-1]), count - 1)
    at = rows * count + tied
    begins = np.flatnonzero(np.diff(at, prepend=-2) > 1)
    lengths = np.diff(begins, append=len(at))
    ranked[at] = ranked[at + 1] = table[2 * tied[begins] + lengths].repeat(lengths)
    scores = np.empty(block.size)
    scores[order.ravel()] = ranked
    return scores.reshape(block.shape), ordered


def _r_hat(block: Floats) -> Floats:
    length = block.shape[2]
    means = block.mean(axis=2)
    centred = block - means[..., None]
    within = np.vecdot(centred, centred).mean(axis=1) / (length - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.sqrt(means.var(axis=1, ddof=1) / within + (length - 1) / length))


def _ess_tail(halves: Floats, ordered: Floats) -> Floats:
    ranks = [int(probability * (ordered.shape[1] - 1)) for probability in _TAIL_PROBABILITIES]
    low, high = (_ess((halves <= ordered[:, rank, None, None]) * 1.0) for rank in ranks)
    return np.asarray(np.minimum(low, high))


def _ess(block: Floats) -> Floats:
    """Geyer's initial monotone sequence estimator, pooled over chains."""
    size, chains, length = block.shape
    total = chains * length
    ess = np.full(size, float(total))
    means = block.mean(axis=2)
    centred, between = block - means[..., None], means.var(axis=1, ddof=1)
    pending = np.flatnonzero((block != block[:, :1, :1]).any(axis=(1, 2)))
    # Most sequences end within a few lags, where dot products are cheaper than a transform.
    every_lag = 2 * max(1, (length - 1) // 2)
    for lags in [*(lags for lags in _DIRECT_LAGS if lags < every_lag), every_lag]:
        if not pending.size:
            break
        covariance = _autocovariance(centred if pending.size == size else centred[pending], lags)
        variance = covariance[:, :1]
        rho = 1 - (variance * length / (length - 1) - covariance) / (
            variance + between[pending, None]
        )
        time, ended = _autocorrelation_time(rho)
        ess[pending] = total / np.maximum(time, 1 / np.log10(total))
        pending = pending[~ended]
    return ess


def _autocovariance(centred: Floats, lags: int) -> Floats:
    """The mean over chains at the first `lags` lags, shaped (quantities, lags)."""
    _, chains, length = centred.shape
    if lags <= _DIRECT_LAGS[-1]:
        products = [
            np.vecdot(centred[..., lag:], centred[..., : length - lag]) for lag in range(lags)
        ]
        return np.asarray(np.sum(products, axis=2).T / (chains * length))
    padded = next_fast_len(2 * length, real=True)
    spectrum = rfft(centred, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    return np.asarray(irfft(power, padded)[:, :lags] / length)


def _autocorrelation_time(rho: Floats) -> tuple[Floats, Array]:
    """The summed autocorrelations, and whether each sequence ended within the lags given."""
    rho[:, 0] = 1
    pairs = rho[:, ::2] + rho[:, 1::2]
    ended = np.asarray((pairs <= 0).any(axis=1))
    last = np.where(ended, (pairs <= 0).argmax(axis=1), pairs.shape[1] - 1)
    kept = np.arange(pairs.shape[1]) < last[:, None]
    rows = np.arange(len(rho))
    final = rho[rows, 2 * last]
    final = np.where((final > 0) | (pairs[rows, last] >= 0), final, 0)
    return 2 * (np.minimum.accumulate(pairs, axis=1) * kept).sum(axis=1) + final - 1, ended
