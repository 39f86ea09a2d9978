"""Cohen's kappa for two ratings of the same items (Matsavelas 2019, section 5.3)."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import pandas as pd

from bayeszoo.display import Section, number
from bayeszoo.fits.fit import Fit
from bayeszoo.fits.fitting import fit_problem
from bayeszoo.inference.sampling.settings import Settings
from bayeszoo.numerics.gammas import expected_counts
from bayeszoo.numerics.table_factors import checked_concentration
from bayeszoo.problems.catalog import load_model
from bayeszoo.problems.problem import Request
from bayeszoo.problems.two_way import from_table
from bayeszoo.reading.two_way.table import Table, as_table
from bayeszoo.support.arrays import Floats
from bayeszoo.support.validation import choose_seed
from bayeszoo.tables import effect_sizes
from bayeszoo.tables.results import TableVerb

# The least kappa that earns each word, by convention.
BANDS = {"poor": -math.inf, "fair to good": 0.4, "excellent": 0.75}
MOST_DRAWS, FEWEST_DRAWS, MOST_DRAWN_CELLS = 2500, 250, 500_000  # in each chain


class Kappa(Fit):
    """A fit of the kappa model, with the table, the sample kappa and a reading in words."""

    def __init__(self, fit: Fit, table: Table) -> None:
        super().__init__(fit.problem, fit.settings, fit.posterior)
        self.observed = table

    table = property(TableVerb)

    @property
    def sample_kappa(self) -> float:
        """Cohen's estimate. It is NaN when every rating is the same level."""
        distance, counts = self.problem.constants["distance"], self.observed.counts
        expected = (distance * expected_counts(counts)).sum()
        return float(1 - (distance * counts).sum() / expected) if expected else math.nan

    @property
    def bands(self) -> "pd.Series[float]":
        """The posterior probability that agreement is poor, fair to good, or excellent."""
        return band_probabilities(self.posterior.values["kappa"])

    def prior_draws(self) -> Fit:
        """The model without its data, as a plain fit, since it has no table to describe."""
        return Fit(self.problem, self.settings, self.posterior).prior_draws()

    def sections(self) -> list[Section]:
        table = self.observed
        return [
            table.section(f"Agreement of {table.row_name} and {table.column_name}"),
            Section("Posterior", self._headline(), [*self._reading(), *self._method()]),
        ]

    def report_plots(self) -> dict[str, dict[str, Any]]:
        return {"posterior": {}, "ppc": {}}

    def paragraph(self, focus: str | Sequence[str] | None = None) -> str:
        if focus is not None:
            return super().paragraph(focus)
        table = self.observed
        opening = (
            f"We measured the agreement of {table.row_name} and {table.column_name} on "
            f"{table.total:,} items by Cohen's kappa, which is "
            f"{effect_sizes.interval_text(self._headline(), 'kappa')}."
        )
        return " ".join([opening, *self._reading(), *self._method()])

    def to_dict(self) -> dict[str, Any]:
        return {
            "analysis": "kappa",
            "table": self.observed.to_dict(),
            "weights": self.problem.request.options.get("weighting"),
            "sample_kappa": self.sample_kappa,
            "bands": self.bands,
            **super().to_dict(),
        }

    def _headline(self) -> pd.DataFrame:
        headline = self.draws[["kappa", "agreement", "chance"]]
        return effect_sizes.draws_frame(headline, effect_sizes.summary_points(0.95))

    def _reading(self) -> list[str]:
        if math.isnan(self.sample_kappa):
            return ["Every rating is the same level, so these data say next to nothing of kappa."]
        return band_sentences(self.sample_kappa, self.bands)

    def _method(self) -> list[str]:
        priors = "; ".join(f"{name} ~ {text}" for name, text in self.priors.items())
        draws = f"From {len(self.posterior.points):,} exact draws (seed {self.seed})."
        return [*self.problem.notes[1:], f"Prior: {priors}. {draws}"]


def band_probabilities(draws: Floats) -> "pd.Series[float]":
    """The share of the draws of kappa in each of the conventional bands."""
    pairs = pairwise([*BANDS.values(), math.inf])
    return pd.Series([((low <= draws) & (draws < high)).mean() for low, high in pairs], list(BANDS))


def band_sentences(sample_kappa: float, bands: "pd.Series[float]") -> list[str]:
    """Those shares in words."""
    _, fair, excellent = BANDS.values()
    chances = ", ".join(f"{word} {chance:.2f}" for word, chance in bands.items())
    return [
        f"The sample kappa is {number(sample_kappa)}. Agreement beyond chance is most "
        f"likely {bands.idxmax()}, taking a kappa below {fair} as poor and from {excellent} as "
        f"excellent (probabilities: {chances})."
    ]


def kappa(
    table: object,
    weights: str | None = None,
    *,
    rows: str | None = None,
    columns: str | None = None,
    counts: str | None = None,
    levels: Sequence[Any] | None = None,
    concentration: float | None = None,
    seed: int | None = 0,
) -> Kappa:
    """The posterior of two ratings' agreement beyond chance.

    Parameters
    ----------
    table, rows, columns, counts
        The pairs, as in `independence`.
    levels
        The levels that both variables share, in order.
    weights
        "linear" or "quadratic" gives part credit to near misses on ordered levels.
    concentration
        Replaces the default prior by a Dirichlet with this shape in each cell.
    seed
        For the posterior draws.

    Returns
    -------
    Kappa
        A fit of the kappa model, with `sample_kappa` and `bands`.
    """
    ratings = as_table(table, rows, columns, counts, square=True, levels=levels)
    priors = {}
    if concentration is not None:
        priors["p"] = f"dirichlet({checked_concentration(concentration)})"
    request = Request(priors=priors, options={} if weights is None else {"weighting": weights})
    problem = from_table(load_model("kappa"), ratings, request)
    draws = max(FEWEST_DRAWS, min(MOST_DRAWS, MOST_DRAWN_CELLS // ratings.counts.size))
    return Kappa(fit_problem(problem, Settings(choose_seed(seed), draws=draws)), ratings)
