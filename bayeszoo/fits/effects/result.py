"""A table of effects that keeps its draws."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np
import pandas as pd

from bayeszoo.display import Result, Section, jsonable, number
from bayeszoo.errors import BayesZooError, listing, require_choice, warn
from bayeszoo.fits.summaries import describe
from bayeszoo.problems.problem import Problem
from bayeszoo.reading.cells import label
from bayeszoo.support.arrays import Floats

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

MOST_DIFFERENCES = 5000
_MOST_PRINTED = 60
_MOST_NARRATED = 12
# What each scale gives, and what comparing two of those gives.
_QUANTITIES = {
    "difference": ("difference in the {}", "difference of differences in the {}"),
    "ratio": ("ratio of the {}", "ratio of ratios of the {}"),
    "odds_ratio": ("odds ratio for the {}", "ratio of odds ratios for the {}"),
    "link": ("difference in the linear predictor", "difference of differences on the link scale"),
}
_TITLES = {"means": "Adjusted means", "marginal effects": "Average marginal effects"}
RATIOS = ("ratio", "odds_ratio")


@dataclass(frozen=True)
class Measure:
    """What a table's numbers are."""

    kind: str  # "means", "contrasts", "marginal effects" or "differences"
    scale: str
    outcome: str  # the model's mean in words, as "probability that low is 1"
    probability: bool  # whether that is a probability
    level: float
    notes: list[str]

    @property
    def null(self) -> float:
        """The value that stands for no effect."""
        return float(self.scale in RATIOS)

    @property
    def quantity(self) -> str:
        """What each number is, in words."""
        if self.kind == "means":
            return self.outcome
        return _QUANTITIES[self.scale][self.kind == "differences"].format(self.outcome)


class Effects(Result, pd.DataFrame):  # type: ignore[misc]
    """A DataFrame of adjusted means, contrasts or marginal effects.

    Attributes
    ----------
    measure
        What the numbers are: their `kind`, `scale`, `quantity` in words, `null` value and `notes`.
    fit
        The fit that they are from.
    """

    _metadata: ClassVar[list[str]] = ["measure", "_draws", "_names", "_splits", "fit", "_calls"]
    measure: Measure
    _draws: Floats
    _names: list[str]  # each row's name without its splits, as "smoke[1 - 0]"
    _splits: int  # how many of the index's last levels come from `by` and `at`
    fit: "Fit"
    _calls: list[tuple[str, tuple[Any, ...], dict[str, Any]]]  # that led here from the fit
    to_dict = pd.DataFrame.to_dict  # type: ignore[assignment]

    @classmethod
    def of(
        cls,
        draws: Floats,
        labels: pd.DataFrame,
        names: list[str],
        splits: int,
        measure: Measure,
    ) -> "Effects":
        """The table for a column of `draws` for each row of `labels`, which become its index."""
        several = labels.shape[1] > 1
        index = (
            pd.MultiIndex.from_frame(labels) if several else pd.Index(labels.iloc[:, 0].tolist())
        )
        table = cls(_described(draws, index, measure.null, measure.level))
        table._draws, table._names, table._splits = draws, names, splits
        table.measure = measure
        if table.blank:
            warn(table._blank_sentence())
        return table

    @property
    def draws(self) -> pd.DataFrame:
        """A row for each draw, and a column for each effect, as `probability` names it."""
        return pd.DataFrame(self._draws, columns=self._full_names())

    @property
    def blank(self) -> list[str]:
        """The effects that cannot be estimated."""
        return list(self.draws.columns[self.draws.isna().any()])

    def summary(self, level: float | None = None, interval: str = "equal") -> pd.DataFrame:
        """The table with other intervals.

        Parameters
        ----------
        level
            The probability within the interval; by default the table's own.
        interval
            "equal" tails, or "hdi" for the highest density.

        Returns
        -------
        pandas.DataFrame
        """
        level = self.measure.level if level is None else level
        return _described(self._draws, self.index, self.measure.null, level, interval)

    def probability(self, hypothesis: str) -> float:
        """The posterior probability of a statement about the effects.

        Parameters
        ----------
        hypothesis
            In the names of the columns of `draws`, such as "smoke[1 - 0] > 0.1".

        Returns
        -------
        float
        """
        from bayeszoo.fits.hypotheses.claims import probability

        return probability(self.draws, hypothesis)

    def differences(self, between: str | None = None) -> "Effects":
        """Compare each two rows that differ only in one level of the index.

        On contrasts these are differences of differences, or ratios of ratios.

        Parameters
        ----------
        between
            The name of that level: a column in `by` or `at`. By default, the last.

        Returns
        -------
        Effects
        """
        if not self._splits:
            raise BayesZooError("Differences compare effects that by or at has split. Add one.")
        labels = self.index.to_frame(index=False)
        splits = list(labels.columns[-self._splits :])
        between = splits[-1] if between is None else between
        require_choice("split", between, splits)
        sets = labels.groupby([x for x in labels if x != between], sort=False).indices.values()
        if not 0 < sum(len(rows) * (len(rows) - 1) // 2 for rows in sets) <= MOST_DIFFERENCES:
            raise BayesZooError(
                f"Differences need from 1 to {MOST_DIFFERENCES:,} pairs of values of {between}. "
                "Choose its values with at."
            )
        pairs = sorted(x for rows in sets for x in itertools.combinations(np.asarray(rows), 2))
        earlier, later = [a for a, _ in pairs], [b for _, b in pairs]
        values = list(map(label, labels[between]))
        labels = labels.iloc[later].assign(
            **{between: [f"{values[b]} - {values[a]}" for a, b in pairs]}
        )
        compare = np.divide if self.measure.null else np.subtract
        kind = "contrasts" if self.measure.kind == "means" else "differences"
        found = Effects.of(
            compare(self._draws[:, later], self._draws[:, earlier]),
            labels,
            [self._names[at] for at in later],
            self._splits,
            replace(self.measure, kind=kind),
        )
        found.fit, found._calls = self.fit, [*self._calls, ("differences", (between,), {})]
        return found

    def asked_of(self, fit: "Fit", method: str, *arguments: Any, **options: Any) -> "Effects":
        """Record the call that made this table, so that `sensitivity` can repeat it."""
        self.fit, self._calls = fit, [(method, arguments, options)]
        return self

    def again(self, vary: Callable[[Problem], Problem]) -> "Effects":
        """The same effects with the priors changed."""
        from bayeszoo.fits.fitting import fit_problem

        found: Any = fit_problem(vary(self.fit.problem), self.fit.settings)
        for method, arguments, options in self._calls:
            require_choice(
                "effect", method, ("means", "contrasts", "marginal_effects", "differences")
            )
            found = getattr(found, method)(*arguments, **options)
        return cast("Effects", found)

    def sensitivity(
        self,
        scales: Sequence[float] | None = None,
        priors: Sequence[Mapping[str, str]] | None = None,
        *,
        workers: int | None = None,
        executor: Any = None,
    ) -> pd.DataFrame:
        """The same table under other priors, each from a new fit.

        Parameters
        ----------
        scales, priors, workers, executor
            As in `Fit.sensitivity`.

        Returns
        -------
        pandas.DataFrame
            This table's columns, indexed by the scale or the priors, and then by its rows.
        """
        from bayeszoo.comparison.sensitivity_of_tests import of_tests

        return of_tests(self, scales, priors, workers=workers, executor=executor)

    def number_needed_to_treat(self) -> pd.DataFrame:
        """How many must have the change for one more, or one fewer, to have the outcome.

        Returns
        -------
        pandas.DataFrame
            `nnt` is the reciprocal of the median difference, and `events` says whether it brings
            one "more" or one "fewer". `lower` and `upper` are the reciprocals of the interval's
            ends (Altman 1998). If the interval holds zero, `upper` is infinite, and it comes back
            on the other side to `opposite`.
        """
        measure = self.measure
        changes = measure.kind in ("contrasts", "marginal effects")
        if not (changes and measure.probability and measure.scale == "difference"):
            raise BayesZooError(
                "A number needed to treat comes from a difference in probability. Use contrasts() "
                'with scale="difference", on a model of a yes/no outcome or of categories.'
            )
        ends = self.summary().iloc[:, 2:5].to_numpy()
        sign = np.where(ends[:, 1] < 0, -1, 1)
        least, median, most = np.sort(ends * sign[:, None], axis=1).T
        with np.errstate(divide="ignore"):
            columns = {
                "nnt": 1 / median,
                "events": np.where(np.isnan(median), "", np.where(sign > 0, "more", "fewer")),
                "lower": 1 / most,
                "upper": 1 / np.maximum(least, 0),
                "opposite": np.where(least < 0, -1 / least, np.nan),
            }
        return pd.DataFrame(columns, self.index)

    def sections(self) -> list[Section]:
        measure, table = self.measure, pd.DataFrame(self).head(_MOST_PRINTED)
        if self._splits:
            named = table.index.to_frame().iloc[:, -self._splits :]
            for name, values in named.items():
                texts = [f"{name}={label(value)}" for value in values.unique()]
                table = table.rename(dict(zip(values.unique(), texts, strict=True)), level=name)
        table = table.drop(columns="p_positive") if measure.kind == "means" else table
        text = list(measure.notes)
        if measure.null:
            text.append(
                "b - a is b over a, a measurement's ratio is for one unit more, and p_positive is "
                "the probability that a ratio exceeds one."
            )
        if (hidden := len(self) - len(table)) > 0:
            text.append(f"{hidden:,} more rows are not shown.")
        text += [self._blank_sentence()] if self.blank else []
        title = _TITLES.get(measure.kind, measure.kind.capitalize())
        return [Section(f"{title}: {measure.quantity}", table, text)]

    def paragraph(self) -> str:
        measure, ends = self.measure, self.summary().iloc[:, 2:5].to_numpy()
        estimates = [
            f"{name}, {number(median)} [{number(low)}, {number(high)}]"
            for name, (low, median, high) in zip(self._full_names(), ends, strict=True)
            if not np.isnan(median)
        ]
        found = (
            f"The {measure.quantity} had these posterior medians and {100 * measure.level:g}% "
            f"credible intervals: {'; '.join(estimates[:_MOST_NARRATED])}"
            + ("; the rest are in the table." if estimates[_MOST_NARRATED:] else ".")
        )
        blank = [self._blank_sentence()] if self.blank else []
        return " ".join([*[found][: len(estimates)], *measure.notes, *blank])

    def record(self) -> Any:
        return jsonable(pd.DataFrame(self))

    def plots(self) -> dict[str, str]:
        return {"forest": "effect_tables.forest"}

    def _full_names(self) -> list[str]:
        if not self._splits:
            return self._names
        headings = self.index.names[-self._splits :]
        splits = [zip(headings, row[-self._splits :], strict=True) for row in self.index]
        return [
            f"{name} | {', '.join(f'{key}={label(value)}' for key, value in pairs)}"
            for name, pairs in zip(self._names, splits, strict=True)
        ]

    def _blank_sentence(self) -> str:
        return (
            f"These are not estimable, and are left blank: {listing(self.blank, 8)}. The fitted "
            "data never vary the predictors in that way, as in an empty cell. Try by or at."
        )


def _described(
    draws: Floats, index: pd.Index, null: float, level: float, interval: str = "equal"
) -> pd.DataFrame:
    known = ~np.isnan(draws).any(axis=0)
    table = describe(np.where(known, draws, 0), range(len(index)), level, interval)
    table["p_positive"] = (draws > null).mean(axis=0)
    table[~known] = np.nan
    return table.set_axis(index)
