"""check(): every statistic that suits the fit, against its replicates."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from bayeszoo.display import Result, Section
from bayeszoo.errors import BayesZooError
from bayeszoo.fits.checks.advice import Flag, advise
from bayeszoo.fits.checks.bands import Statistic, simultaneous_bands
from bayeszoo.fits.checks.distribution import distribution_statistics, kind_of
from bayeszoo.fits.checks.replicates import Replicates, fitted_row_count, replicate
from bayeszoo.fits.checks.structure import Residuals, between, residuals_of, structure_statistics
from bayeszoo.fits.grouping import groups_of, numbered
from bayeszoo.fits.scoring import require_data
from bayeszoo.support.arrays import Floats

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

MOST_GROUPS = 2000
_MOST_PRINTED = 16
EVERYONE = "(all)"


class Checks(Result, pd.DataFrame):  # type: ignore[misc]
    """A DataFrame with a row for each statistic.

    Its columns are `observed`; `expected`, `low` and `high` among data sets simulated from the
    fit; and `flagged`, where `observed` is outside that interval.

    Attributes
    ----------
    advice
        For each kind of misfit that was found, what it is and what to try next.
    notes
        How the intervals were made.
    """

    _metadata: ClassVar[list[str]] = ["advice", "notes", "_distances"]
    advice: list[str]
    notes: list[str]
    _distances: Floats  # from `expected`, where the interval's ends are at -1 and 1
    to_dict = pd.DataFrame.to_dict  # type: ignore[assignment]

    def verdict(self) -> str:
        """How many statistics were flagged, in a sentence."""
        count, flagged = len(self), int(self["flagged"].sum())
        if not flagged:
            return f"No misfit was found in {count:,} statistic{'s' * (count > 1)}."
        return f"{flagged:,} of {count:,} statistics {'are' if flagged > 1 else 'is'} flagged."

    def least_typical(self, count: int = 10) -> pd.DataFrame:
        """The statistics that are farthest from what the model expects.

        Parameters
        ----------
        count
            How many to give.

        Returns
        -------
        pandas.DataFrame
            Their rows, worst first, with a `distance` that is -1 at `low` and 1 at `high`.
        """
        table = pd.DataFrame(self).assign(distance=self._distances)
        return table.iloc[np.argsort(-np.abs(self._distances), kind="stable")[:count]]

    def plots(self) -> dict[str, str]:
        return {"checks": "check_statistics.distances"}

    def sections(self) -> list[Section]:
        table, hidden = pd.DataFrame(self), []
        if len(table) > _MOST_PRINTED:
            table = table.loc[table.index.isin(self.least_typical(_MOST_PRINTED).index)]
            hidden = [f"The {len(table)} least typical are shown."]
        table = table.assign(flagged=np.where(table["flagged"], "yes", ""))
        summary = " ".join([self.verdict(), *hidden, *self.notes])
        return [Section("Predictive checks", table, [summary, *self.advice])]

    def paragraph(self) -> str:
        method = (
            f"We compared {len(self):,} statistics of the data with their simultaneous 95% "
            "posterior predictive intervals."
        )
        flagged = pd.DataFrame(self).query("flagged")
        if flagged.empty:
            return f"{method} None was outside its interval."
        findings = [line.partition(". ")[0].rstrip(".") + "." for line in self.advice]
        outside = f"{len(flagged):,} {'were' if len(flagged) > 1 else 'was'} outside."
        return " ".join([method, f"Of these, {outside}", *findings])

    def record(self) -> dict[str, Any]:
        texts = {"verdict": self.verdict(), "advice": self.advice, "notes": self.notes}
        return {"statistics": pd.DataFrame(self), **texts}


def check(fit: "Fit", by: Any) -> Checks:
    require_data(fit.problem)
    found = replicate(fit)
    groups = pd.DataFrame() if by is None else groups_of(fit, by, fitted_row_count(fit))
    residuals = residuals_of(found)
    statistics = [*distribution_statistics(found), *structure_statistics(found, residuals)]
    if by is not None:
        statistics += _by_group(found, residuals, groups.iloc[found.kept])
    statistics = [one for one in statistics if np.isfinite(one.values).all()]
    if not statistics:
        raise BayesZooError("The fit simulates outcomes that are not finite. Narrow its priors.")
    expected, low, high, distance = simultaneous_bands(statistics)
    observed, flagged = np.array([one.values[0] for one in statistics]), distance > 1 + 1e-9
    columns = {"observed": observed, "expected": expected, "low": low, "high": high}
    checks = Checks(columns | {"flagged": flagged}, _index(statistics, list(groups)))
    order = np.argsort(-distance, kind="stable")
    flags = [Flag(statistics[at], bool(observed[at] > expected[at])) for at in order if flagged[at]]
    checks.advice = advise(fit.problem, kind_of(found), flags, list(map(str, groups)))
    checks.notes = _notes(fit, found)
    checks._distances = distance * np.sign(observed - expected)
    return checks


def _by_group(
    found: Replicates, residuals: list[Residuals], groups: pd.DataFrame
) -> list[Statistic]:
    cells, levels = numbered(groups)
    names = tuple(map(str, groups))
    if len(levels) > MOST_GROUPS:
        raise BayesZooError(
            f"{' and '.join(names)} would make {len(levels):,} groups, over the limit of "
            f"{MOST_GROUPS:,}. Group a measurement into ranges first."
        )
    statistics = [between("between", f"misfit between {':'.join(names)}", names, residuals, cells)]
    for at, level in enumerate(levels):
        part = found.take(np.flatnonzero(cells == at))
        statistics += [replace(one, group=level) for one in distribution_statistics(part)]
    return statistics


def _index(statistics: list[Statistic], by: list[Any]) -> pd.Index:
    if not by:
        return pd.Index([one.name for one in statistics], name="statistic")
    labels = [(one.name, *(one.group or [EVERYONE] * len(by))) for one in statistics]
    return pd.MultiIndex.from_tuples(labels, names=["statistic", *by])


def _notes(fit: "Fit", found: Replicates) -> list[str]:
    notes = ["A model that is right has all of them between low and high at least 19 times in 20."]
    if len(found.rows) < found.total:
        notes.append(f"They use {len(found.rows):,} of {found.total:,} observations, at random.")
    if fit.posterior.diagnostics and not fit.posterior.diagnostics.mixed:
        notes.append("The chains have not converged, so the checks cannot be trusted.")
    return notes
