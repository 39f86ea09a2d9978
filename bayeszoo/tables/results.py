"""What the table tests have in common."""

import math
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from bayeszoo.display import FilePath, Result, Section, exponential
from bayeszoo.errors import DataError, PriorError
from bayeszoo.reading.two_way.counts import Table
from bayeszoo.support.arrays import Array, Floats
from bayeszoo.support.verdicts import strength
from bayeszoo.tables import effect_sizes
from bayeszoo.tables.classical import adjusted_residuals

LARGEST_LOG = math.log(sys.float_info.max)
MOST_INFLUENCE_CELLS = 2500
SENSITIVITY_CONCENTRATIONS = (0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0)


class TableVerb:
    """`result.table`: called, it is `Result.table`; its attributes are those of the counts."""

    def __init__(self, result: Any) -> None:
        self._result = result

    def __call__(self, path: FilePath | None = None, **options: Any) -> pd.DataFrame:
        return Result.table(self._result, path, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._result.observed, name)


class TableTest(Result):
    """A Bayes factor of an alternative against a null, with an effect size from the same prior.

    A test is a frozen dataclass. It gives `log_bf10`, `draws` and `effect_name`, and for
    `sensitivity` the methods `_usual_priors`, `_with_prior` and `_factor_rows`.
    """

    observed: Table
    table = property(TableVerb)
    null: ClassVar[str] = "independence"
    batch: ClassVar[int] = 250  # simulated studies that make a task of a few hundredths of a second

    @property
    def log_bf10(self) -> float:
        """The natural log of the Bayes factor for the alternative."""
        raise NotImplementedError

    @property
    def bf10(self) -> float:
        """The Bayes factor, infinite past the largest float. `log_bf10` is always finite."""
        return _exp(self.log_bf10)

    @property
    def bf01(self) -> float:
        """The Bayes factor for the null."""
        return _exp(-self.log_bf10)

    @property
    def effect_name(self) -> str:
        """The row of `summary` that stands for the size of the effect."""
        return str(self._summary.index[0])

    @property
    def draws(self) -> Any:
        """Posterior draws under the alternative."""
        raise NotImplementedError

    @property
    def named_draws(self) -> pd.DataFrame:
        """The draws as a table, with a column for each row of `summary`."""
        draws: pd.DataFrame = self.draws
        return draws

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """The posterior of each effect size, given the alternative.

        Parameters
        ----------
        level
            The probability inside the equal-tailed interval.

        Returns
        -------
        DataFrame
            A row for each quantity: mean, sd, lower end, median and upper end.
        """
        return self._summarise(effect_sizes.summary_points(level))

    def probability(self, hypothesis: str) -> float:
        """The posterior probability of a statement, given the alternative.

        Parameters
        ----------
        hypothesis
            Comparisons of the quantities in `summary`, such as "odds_ratio > 1".

        Returns
        -------
        float
            The share of the draws in which it holds.
        """
        from bayeszoo.fits.hypotheses.claims import probability

        return probability(self.named_draws, hypothesis)

    def sensitivity(self, priors: Iterable[Any] | None = None) -> pd.DataFrame:
        """The Bayes factor and the effect size under each of several priors.

        Parameters
        ----------
        priors
            Priors as the test takes them. A number is a concentration, the shape of a symmetric
            beta, or the sd of a normal. The default is a range from vague to tight.

        Returns
        -------
        DataFrame
            Indexed by prior: `log_bf10`, `bf10`, and the effect's median and 95% interval.
        """
        rows = []
        for prior in self._usual_priors() if priors is None else _as_list(priors):
            test = self._with_prior(prior)
            low, median, high = test._summary.loc[self.effect_name].to_numpy()[2:]
            effect = {self.effect_name: median, "2.5%": low, "97.5%": high}
            rows += [row | effect for row in test._factor_rows()]
        return pd.DataFrame(rows).set_index(next(iter(rows[0])))

    def influence(self) -> pd.DataFrame:
        """The change in `log_bf10` from removing one observation of each cell.

        Returns
        -------
        DataFrame
            Shaped as the table, with NaN in an empty cell.
        """
        counts = self.observed.counts
        if counts.size > MOST_INFLUENCE_CELLS:
            raise DataError(
                f"Influence needs a table of at most {MOST_INFLUENCE_CELLS:,} cells, and this has "
                f"{counts.size:,}. Merge some levels."
            )
        whole, changes = self.log_bf10, np.full(counts.shape, np.nan)
        for cell in zip(*np.nonzero(counts), strict=True):
            rest = counts.copy()
            rest[cell] -= 1
            changes[cell] = (self._log_bf10_of(rest) if rest.any() else 0.0) - whole
        return self.observed.labelled(changes)

    def log_bf10s(self, stack: Array) -> Floats:
        """The same test on other data.

        Parameters
        ----------
        stack
            Counts, with a first axis of studies.

        Returns
        -------
        array
            Each study's `log_bf10`.
        """
        return np.array([self._log_bf10_of(one) if one.any() else 0.0 for one in stack])

    def screened_log_bf10s(self, stack: Array, bound: float) -> Floats:
        """As `log_bf10s`, but it may be rough where it is far from `bound` and its negative."""
        return self.log_bf10s(stack)

    def null_residuals(self) -> Floats:
        """Each cell's departure from the null, in standard errors."""
        return adjusted_residuals(self.observed.counts)

    def plots(self) -> dict[str, str]:
        return {
            "posterior": "tables.posterior",
            "residuals": "tables.residuals",
            **({"mosaic": "mosaic.of_test"} if len(self.observed.counts) > 1 else {}),
            "sensitivity": "sensitivity.of_test",
        }

    @cached_property
    def _summary(self) -> pd.DataFrame:
        return self.summary()

    def _summarise(self, points: list[float]) -> pd.DataFrame:
        return effect_sizes.draws_frame(self.named_draws, points)

    def _usual_priors(self) -> list[Any]:
        raise NotImplementedError

    def _with_prior(self, prior: Any) -> Self:
        raise NotImplementedError

    def _factor_rows(self) -> list[dict[str, Any]]:
        """This test's rows in a sensitivity table. The first entry of each names the prior."""
        raise NotImplementedError

    def _with_counts(self, counts: Array) -> Self:
        return replace(self, observed=replace(self.observed, counts=counts))  # type: ignore[type-var]

    def _log_bf10_of(self, counts: Array) -> float:
        """The same test on other counts."""
        return self._with_counts(counts).log_bf10


def factor_fields(log_bf10: float) -> dict[str, Any]:
    """A Bayes factor's entries in `to_dict` and in sensitivity tables."""
    return {"log_bf10": log_bf10, "bf10": _exp(log_bf10)}


def factor_section(log_bfs: Mapping[str, float], *text: str) -> Section:
    """Bayes factors against the null, written out so that none overflows."""
    rows = [
        (exponential(log_bf), round(log_bf, 9), f"{strength(log_bf)}, {_side(log_bf)}")
        for log_bf in log_bfs.values()
    ]
    table = pd.DataFrame(rows, list(log_bfs), ["BF10", "log BF10", "evidence"])
    return Section("Bayes factor", table, text)


def usual_concentrations(own: float) -> list[float]:
    """The concentrations of a sensitivity table."""
    return sorted({*SENSITIVITY_CONCENTRATIONS, own})


def _as_list(priors: object) -> list[object]:
    if isinstance(priors, str) or not isinstance(priors, Iterable):
        return [priors]
    if listed := list(priors):
        return listed
    raise PriorError("Give at least one prior to try, or none at all for the usual range.")


def _side(log_bf: float) -> str:
    return "for" if log_bf >= 0 else "against"


def _exp(log_value: float) -> float:
    return math.exp(log_value) if log_value < LARGEST_LOG else math.inf
