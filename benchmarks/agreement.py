"""How often the 95% interval of `fleiss_kappa` holds the true kappa, for six kinds of rater."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtri

import bayeszoo as bz
from bayeszoo.support.arrays import Array
from benchmarks.common import print_table

STUDIES, POPULATION = 200, 100_000
SIZES = ((12, 3), (12, 8), (30, 3), (30, 8), (100, 4))  # items and raters
Raters = Callable[[np.random.Generator, int, int], Array]


def guessing(shares: list[float], accuracy: Any) -> Raters:
    """Each rater knows the item's class, with the class's accuracy, or else guesses."""

    def rate(rng: np.random.Generator, items: int, raters: int) -> Array:
        truth, guess = (rng.choice(len(shares), (items, n), p=shares) for n in (1, raters))
        knows = rng.random(guess.shape) < np.broadcast_to(accuracy, len(shares))[truth]
        return np.where(knows, truth, guess)

    return rate


def grading(rng: np.random.Generator, items: int, raters: int) -> Array:
    """Five grades of a normal quality, which each rater sees with error."""
    seen = rng.normal(0, 0.8**0.5, (items, 1)) + rng.normal(0, 0.2**0.5, (items, raters))
    return np.digitize(seen, ndtri(np.arange(1, 5) / 5))


KINDS = {
    "two even classes": guessing([0.5, 0.5], 0.8),
    "a rare class": guessing([0.9, 0.1], 0.7),
    "easy and hard classes": guessing([0.6, 0.3, 0.1], [0.3, 0.6, 0.95]),
    "near perfect": guessing([0.25] * 4, 0.95),
    "pure chance": guessing([0.4, 0.3, 0.3], 0),
    "grades": grading,
}


def analysed(ratings: Array) -> Any:
    counts = np.eye(ratings.max() + 1, dtype=int)[ratings].sum(axis=1)
    return bz.fleiss_kappa(counts, counts=True, levels=list(map(str, range(counts.shape[1]))))


def coverage(rate: Raters, rng: np.random.Generator) -> list[float]:
    """The true kappa, then the coverage at each size. Studies with one level have no kappa."""
    row = [truth := analysed(rate(rng, POPULATION, 6)).sample_kappa]
    for size in SIZES:
        studies = [one for _ in range(STUDIES) if np.ptp(one := rate(rng, *size))]
        ends = np.array([analysed(one).draws["kappa"].quantile([0.025, 0.975]) for one in studies])
        row.append(np.mean((ends[:, 0] < truth) & (truth < ends[:, 1])))
    return row


def main() -> None:
    rng = np.random.default_rng(1)
    rows = ([name, *(f"{x:.2f}" for x in coverage(rate, rng))] for name, rate in KINDS.items())
    print_table(["Raters", "Kappa", *(f"{items} x {raters}" for items, raters in SIZES)], rows)


if __name__ == "__main__":
    main()
