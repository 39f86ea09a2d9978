"""Simulated studies for the table tests. A study's truth is an array of cell probabilities."""

import importlib
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import BayesZooError, BayesZooWarning, DataError, checking_options
from bayeszoo.support.arrays import Array, Floats
from bayeszoo.tables.results import TableTest
from bayeszoo.tables.sample_size.assumptions import draw_values


def _independent(cells: Floats, _: Any) -> Floats:
    """The same margins, and in each stratum if there are strata."""
    totals = np.maximum(cells.sum(axis=(-2, -1), keepdims=True), 1e-300)
    product: Floats = cells.sum(axis=-1, keepdims=True) * cells.sum(axis=-2, keepdims=True) / totals
    return product


def _symmetric(cells: Floats, _: Any) -> Floats:
    return (cells + cells.swapaxes(1, 2)) / 2


def _stated(cells: Floats, test: Any) -> Floats:
    return np.broadcast_to(test.proportions, cells.shape)


@dataclass(frozen=True)
class Kind:
    """`axes` counts those of an effect, and `null` takes the effect out of each study's cells."""

    module: str
    example: str
    axes: int = 2
    null: Callable[[Floats, Any], Floats] = _independent
    by_rates: bool = False


_RATES, _CELLS = "a rate for each arm: [0.1, 0.15]", "a table: [[0.3, 0.2], [0.1, 0.4]]"
KINDS = {
    "two_proportions": Kind("proportions", _RATES, 1, by_rates=True),
    "ab_test": Kind("ab_test", _RATES, 1, by_rates=True),
    "goodness_of_fit": Kind("goodness_of_fit", "the proportions: [0.6, 0.4]", 1, _stated),
    "independence": Kind("independence", _CELLS),
    "trend": Kind("trend", _CELLS),
    "mcnemar": Kind("mcnemar", _CELLS, null=_symmetric),
    "symmetry": Kind("symmetry", _CELLS, null=_symmetric),
    "stratified": Kind("stratified", "a list of 2 x 2 tables", 3),
}


class TableStudies:
    """Studies that end in one table test, with the options that the test takes."""

    def __init__(self, name: str, effect: Any, null: Any, options: Mapping[str, Any]) -> None:
        self.name, self.kind, self.effect, self.null = name, KINDS[name], effect, null
        self.plan = "rows" if self.kind.by_rates else options.get("sampling", "joint")
        if self.plan in ("both", "all"):
            raise BayesZooError("Simulate one sampling plan: poisson, joint, rows or columns.")
        if isinstance(options.get("expected"), Mapping):
            raise DataError("Give expected as a list, in the order of the effect.")
        cells = self._cells(effect, 1, np.random.default_rng(0))
        if null is not None and self._cells(null, 1, np.random.default_rng(0)).shape != cells.shape:
            raise DataError("The null must have the same shape as the effect.")
        module = importlib.import_module(f"bayeszoo.tables.{self.kind.module}")
        example = (1 + np.rint(100 * cells[0])).tolist()
        with warnings.catch_warnings():  # The example only checks the options.
            warnings.simplefilter("ignore", BayesZooWarning)
            self.test: TableTest = checking_options(getattr(module, name))(example, **options)
        self.batch = self.test.batch

    def describe(self) -> str:
        """The analysis, for a sentence."""
        return self.name

    def simulate(
        self, count: int, under_null: bool, sizes: Array, rng: np.random.Generator
    ) -> Callable[[int, Array, float], Floats]:
        """Collect `count` studies. The result gives chosen studies' log factors at one look."""
        stated = self.null if under_null and self.null is not None else self.effect
        cells = self._cells(stated, count, rng)
        if under_null and self.null is None:
            cells = self.kind.null(cells, self.test)
        counts = self._collected(cells, sizes, rng)
        return lambda look, chosen, bound: self.test.screened_log_bf10s(counts[look, chosen], bound)

    def _cells(self, effect: Any, count: int, rng: np.random.Generator) -> Floats:
        if callable(effect):
            values = np.concatenate([self._values(effect(rng), 1, rng) for _ in range(count)])
        else:
            values = self._values(effect, count, rng)
        if self.kind.by_rates:
            values = np.stack([values, 1 - values], axis=-1)
        totals = values.sum(axis=tuple(range(1, values.ndim)), keepdims=True)
        if not ((values >= 0).all() and (totals > 0).all()):
            wanted = "from 0 to 1" if self.kind.by_rates else "zero or more, and not all zero"
            raise DataError(
                f"The assumed values must be {wanted}. Cut a distribution to that range, as in "
                "'normal(0.1, 0.05) T[0, 1]'."
            )
        cells: Floats = values / totals
        return cells

    def _values(self, effect: Any, count: int, rng: np.random.Generator) -> Floats:
        if self.kind.by_rates and isinstance(effect, Mapping) and "odds_ratio" in effect:
            if set(effect) != {"rate", "odds_ratio"}:
                raise DataError("Give the odds ratio with the first arm's rate, named 'rate'.")
            rate, ratio = (draw_values(effect[key], count, rng) for key in ("rate", "odds_ratio"))
            return np.column_stack([rate, rate * ratio / (1 - rate + rate * ratio)])
        if isinstance(effect, Mapping):
            effect = list(effect.values())
        entries = np.array(
            effect.to_numpy() if isinstance(effect, pd.DataFrame) else effect, object
        )
        if entries.ndim != self.kind.axes or entries.size < 2:
            raise DataError(f"The effect for {self.name} is {self.kind.example}.")
        draws = [draw_values(entry, count, rng) for entry in entries.flat]
        return np.transpose(draws).reshape(count, *entries.shape)

    def _collected(self, cells: Floats, sizes: Array, rng: np.random.Generator) -> Array:
        """The counts so far, shaped (looks, studies, ...). A fixed margin has its cells' shares."""
        if self.plan == "poisson":
            return rng.poisson(np.multiply.outer(np.diff(sizes, prepend=0), cells)).cumsum(axis=0)
        turned = cells.swapaxes(1, 2) if self.plan == "columns" else cells
        groups = turned if self.plan != "joint" else turned.reshape(len(cells), 1, -1)
        shares = groups.sum(axis=-1)
        totals = np.floor(np.multiply.outer(sizes, shares) + 0.5 + 1e-6).astype(np.int64)
        rates = groups / np.maximum(shares, 1e-300)[..., None]
        counts = rng.multinomial(np.diff(totals, axis=0, prepend=0), rates).cumsum(axis=0)
        if self.plan == "columns":
            return counts.swapaxes(2, 3)
        return counts if cells.ndim == 2 else counts.reshape(len(sizes), *cells.shape)
