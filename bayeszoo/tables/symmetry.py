"""Symmetry and its relatives in a square table of matched pairs (Matsavelas 2019, section 5.2)."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayeszoo.display import Section, number
from bayeszoo.errors import listing, require_choice
from bayeszoo.numerics.table_factors import checked_concentration
from bayeszoo.numerics.weights import normalised
from bayeszoo.problems.structures import MOST_SAMPLED_LEVELS
from bayeszoo.reading.two_way.table import Table, as_table
from bayeszoo.support.arrays import Floats
from bayeszoo.support.validation import choose_seed
from bayeszoo.support.verdicts import verdict
from bayeszoo.tables import effect_sizes
from bayeszoo.tables.classical import (
    ChiSquared,
    bowker_test,
    stuart_maxwell_test,
    symmetry_residuals,
)
from bayeszoo.tables.results import TableTest, factor_fields, factor_section, usual_concentrations
from bayeszoo.tables.square_models import (
    LEAST_SAMPLED_CONCENTRATION,
    SAMPLED,
    compare_square,
    saturated,
    symmetric,
)

# Under symmetry, the Dirichlet shape of two opposite cells' sum, in concentrations.
PAIR_SHAPES = {"matched": 2, "flat": 1}
_ASYMMETRY = (
    "Asymmetry is the sum of the gaps between opposite cells, as a share of the pairs off the "
    "diagonal. It cannot be negative, so its interval excludes zero even under symmetry."
)


@dataclass(frozen=True, repr=False, eq=False)
class Symmetry(TableTest):
    """A test of the saturated model against symmetry. `models` adds the models between them."""

    observed: Table
    concentration: float
    prior: str
    seed: int | None
    null = "symmetry"

    @property
    def log_bf10(self) -> float:
        """The saturated model against symmetry."""
        null = symmetric(self.observed.counts, self.concentration, self._pair_shape)
        return saturated(self.observed.counts, self.concentration).log_z - null.log_z

    @cached_property
    def models(self) -> pd.DataFrame:
        """Every model's evidence and deviance, best first. Three of them run Stan."""
        return compare_square(self.observed, self.concentration, self._pair_shape, self.seed)

    @property
    def bowker(self) -> ChiSquared:
        """The classical test of symmetry."""
        return bowker_test(self.observed.counts)

    @property
    def stuart_maxwell(self) -> ChiSquared:
        """The classical test of equal margins."""
        return stuart_maxwell_test(self.observed.counts)

    @cached_property
    def draws(self) -> pd.DataFrame:
        """Exact draws of the quantities in `summary`, under the saturated model."""
        logs = effect_sizes.cell_log_draws(self.observed.counts + self.concentration, self.seed)
        changes = normalised(np.where(np.eye(logs.shape[1]), -np.inf, logs), (1, 2))
        asymmetry = abs(changes - changes.swapaxes(1, 2)).sum(axis=(1, 2)) / 2
        cells = normalised(logs, (1, 2))
        names = ["asymmetry", *(f"difference[{level}]" for level in self.observed.row_levels)]
        differences = cells.sum(axis=1) - cells.sum(axis=2)
        return pd.DataFrame(np.column_stack([asymmetry, differences]), columns=names)

    def null_residuals(self) -> Floats:
        return symmetry_residuals(self.observed.counts)

    def sections(self) -> list[Section]:
        table = self.observed
        shown = self.models.drop(columns=["reliable", "same_as"]).round({"deviance": 4})
        shown["log_z"] = shown["log_z"].map("{:.2f}".format)
        meaning = (
            f"A difference is the proportion in {table.column_name} less that in {table.row_name}."
        )
        classical = [
            *self.bowker.sentences("Bowker's statistic for symmetry"),
            *self.stuart_maxwell.sentences("The Stuart-Maxwell statistic for equal margins")[:1],
        ]
        return [
            table.section(f"Symmetry of {table.row_name} and {table.column_name}"),
            factor_section({"asymmetry": self.log_bf10}, self._finding, f"Prior: {self._prior}."),
            Section("Models", shown, self._model_notes()),
            effect_sizes.summary_section(self._summary, _ASYMMETRY, meaning),
            Section("Classical tests", text=classical),
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "analysis": "symmetry",
            "table": self.observed.to_dict(),
            "concentration": self.concentration,
            "prior": self.prior,
            **factor_fields(self.log_bf10),
            "models": self.models,
            "summary": self._summary,
            "bowker": asdict(self.bowker),
            "stuart_maxwell": asdict(self.stuart_maxwell),
        }

    def paragraph(self) -> str:
        table = self.observed
        return (
            f"We tested the symmetry of {table.row_name} and {table.column_name} in "
            f"{table.total:,} pairs, with {self._prior}. {self._finding} "
            f"{' '.join(self._model_notes())} Under the saturated model the asymmetry is "
            f"{effect_sizes.interval_text(self._summary, 'asymmetry')}. {_ASYMMETRY}"
        )

    def _usual_priors(self) -> list[float]:
        return usual_concentrations(self.concentration)

    def _with_prior(self, prior: object) -> Self:
        return replace(self, concentration=checked_concentration(prior))

    def _factor_rows(self) -> list[dict[str, Any]]:
        return [{"concentration": self.concentration, **factor_fields(self.log_bf10)}]

    @property
    def _pair_shape(self) -> float:
        return PAIR_SHAPES[self.prior] * self.concentration

    @property
    def _finding(self) -> str:
        return verdict(self.log_bf10, "the saturated model", "symmetry")

    @property
    def _prior(self) -> str:
        flat = ", except that symmetry gives that concentration to each sum of opposite cells"
        return (
            f"a Dirichlet of concentration {self.concentration:g} in each cell, conditioned on "
            "each model" + flat * (self.prior == "flat")
        )

    def _model_notes(self) -> list[str]:
        models, size = self.models, len(self.observed.counts)
        if doubtful := list(models.index[~models["reliable"]]):
            notes = [
                f"The evidence for {listing(doubtful)} is unreliable, so no model is named best."
            ]
        else:
            best = models["probability"].idxmax()
            chance = number(models["probability"].max())
            notes = [f"From equal prior odds, the most probable model is {best} ({chance})."]
        if same := [f"{name} is {other}" for name, other in models["same_as"].items() if other]:
            notes.append(f"With {size} levels, {listing(same)}. Each model counts once.")
        if SAMPLED[0] not in models.index:
            notes.append(
                f"Past {MOST_SAMPLED_LEVELS} levels, or below a concentration of "
                f"{LEAST_SAMPLED_CONCENTRATION}, only closed forms are compared."
            )
        return notes


def symmetry(
    table: object,
    *,
    rows: str | None = None,
    columns: str | None = None,
    counts: str | None = None,
    levels: Sequence[Any] | None = None,
    concentration: float = 1,
    prior: str = "matched",
    seed: int | None = 0,
) -> Symmetry:
    """Weigh the saturated model against symmetry in a square table of matched pairs.

    Parameters
    ----------
    table, rows, columns, counts
        The pairs, as in `independence`.
    levels
        The levels that both variables share, in order.
    concentration
        The Dirichlet shape of each cell.
    prior
        Under symmetry, the sum of two opposite cells has twice that shape if this is "matched",
        and the same shape if it is "flat".
    seed
        For the posterior draws.

    Returns
    -------
    Symmetry
        With the exact `log_bf10` against symmetry, and `models` for its relatives.
    """
    pairs = as_table(table, rows, columns, counts, square=True, levels=levels)
    require_choice("symmetry prior", prior, PAIR_SHAPES)
    return Symmetry(pairs, checked_concentration(concentration), prior, choose_seed(seed))
