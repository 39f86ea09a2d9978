"""Predictions, by replaying the fit's draws through its program on other rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayeszoo.engines import bind
from bayeszoo.engines.cmdstan_sources import has_random_data
from bayeszoo.errors import (
    BayesZooError,
    DataError,
    ModelError,
    listing,
    require_choice,
    warn,
)
from bayeszoo.fits.expectation import Expectation
from bayeszoo.fits.group_choices import GroupChoice, choose_groups, only_groups
from bayeszoo.fits.linear_maps import LinearMap
from bayeszoo.fits.normal_summaries import MOST_AXES, normal_summaries
from bayeszoo.fits.scoring import chunks, log_lik_at, program_log_lik
from bayeszoo.fits.summaries import describe
from bayeszoo.problems.coding import RegressionCoding
from bayeszoo.problems.problem import NewRows, Problem
from bayeszoo.problems.shapes import frame_of, inputs_for, observations_of
from bayeszoo.problems.stan_data import check_data
from bayeszoo.reading.cells import loose
from bayeszoo.reading.columns import find_column
from bayeszoo.reading.datasets import load_data
from bayeszoo.support.arrays import Array, Floats
from bayeszoo.support.progress import track
from bayeszoo.support.validation import interval_points

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

KINDS = {"mean": "y_mean", "observation": "y_rep"}
MOST_VALUES = 250_000_000
_MOST_UNTHINNED = 20_000_000  # means that are summarised from every draw
_MOST_DRAWN = 60_000_000  # and from any draws, if they prove to be normal
_FEW_VALUES = 2_000_000  # below this, binding Stan to the rows is as quick as anything
_THINNING_ERROR = 0.08  # of an interval's end, as a share of the posterior sd


def new_rows(
    problem: Problem,
    new: Any,
    scored: bool = False,
    counted: bool = False,
    expected: Sequence[str] = (),
) -> tuple[NewRows, pd.Index]:
    """`new` coded as the fitted rows were, or else the fitted rows; and an index for the results.

    `scored` rows need their outcome, and `counted` ones their number of trials. Cautions that
    hold any of the `expected` words are not raised.
    """
    if new is None:
        return NewRows(problem), frame_of(problem).index
    frame = load_data(new)
    present = {loose(name) for name in frame.columns}
    needed = list(problem.coding.columns)
    if counted and "trials" in problem.request.options:
        needed.append(problem.request.options["trials"])
    if absent := [name for name in needed if loose(name) not in present]:
        raise DataError(f"The new rows lack {listing(absent)}. They need {listing(needed, 30)}.")
    rows = inputs_for(problem.model).encode(problem, frame, scored)
    seen, cautions = observations_of(rows.problem), list(rows.problem.cautions)
    index = frame.index[seen.kept]
    if rows.estimable is not None and not rows.estimable.all():
        blank = index[~rows.estimable[seen.row_of]]
        cautions.append(
            f"These rows are not estimable, and are left blank: {listing(blank, 8)}. The fitted "
            "data never vary the predictors in that way, as in an empty cell."
        )
    for caution in cautions:
        if not any(words in caution for words in expected):
            warn(caution)
    return rows, index


def enough_draws(points: Floats, level: float) -> Floats:
    """Evenly spaced draws, whose interval ends are within a tenth of an sd of those of them all."""
    tail = interval_points(level)[0]
    variance = tail * (1 - tail) * 2 * np.pi * np.exp(ndtri(tail) ** 2)
    return points[:: int(1 + len(points) * _THINNING_ERROR**2 / variance)]


def replay(rows: NewRows, points: Floats, kind: str, seed: int) -> Iterator[Floats]:
    """y_mean or y_rep on successive chunks of rows, each shaped (points, rows, ...)."""
    require_choice("kind", kind, KINDS)
    rng = np.random.default_rng([seed, 2])
    points = rows.extend(points, rng)

    def generated(part: Problem) -> Floats:
        engine = part.bind(prior_only=True, predictive=True, simulate=kind == "observation")
        return _require(part, engine.generate(points, int(rng.integers(2**31))), KINDS[kind])

    parts = track(list(chunks(rows.problem, len(points))), "Predicting")
    return _blanked(rows, map(generated, parts))


def _require(problem: Problem, values: dict[str, Floats], name: str) -> Floats:
    if name not in values:
        raise ModelError(
            f"{problem.model.name}.stan has no {name}, which this prediction needs. Add it to the "
            "generated quantities."
        )
    return values[name]


@dataclass(frozen=True)
class Predicting:
    """Rows to predict, and the groups to predict them for."""

    rows: NewRows
    frame: pd.DataFrame  # as given
    kept: Array  # the positions in it of the rows that can be predicted
    groups: GroupChoice

    @classmethod
    def of(cls, problem: Problem, new: Any, kind: str, groups: str | None) -> "Predicting":
        require_choice("kind", kind, KINDS)
        new = problem.members if new is None else new
        if new is None:
            frame, choice = frame_of(problem), choose_groups(problem, groups)
            return cls(NewRows(problem), frame, np.arange(len(frame)), choice)
        frame = load_data(new)
        present, names = set(map(loose, frame.columns)), only_groups(problem)
        absent = [name for name in names if loose(name) not in present]
        choice = choose_groups(problem, groups, absent)
        # A group's name is not read where it makes no difference, so it may be blank or unknown.
        unread = names if groups in ("typical", "average") else absent
        given = [find_column(frame, name).name for name in unread if name not in absent]
        filled = frame.drop(columns=given)
        for name in unread:
            filled[name] = frame_of(problem)[name].iloc[0]
        unseen = [f"population: {name} " for name, x in choice.by_name.items() if x != "fitted"]
        rows, _ = new_rows(problem, filled, counted=kind == "observation", expected=unseen)
        return cls(rows, frame, observations_of(rows.problem).kept, choice)

    def draws(self, rows: NewRows, points: Floats, kind: str, seed: int) -> Iterator[Floats]:
        """As `replay`, for these groups."""
        problem, rng = rows.problem, np.random.default_rng([seed, 2])
        groups = self.groups.simulated() if kind == "observation" else self.groups
        points = groups.applied(problem, rows.extend(points, rng), rng)
        averaged = "average" in groups.by_name.values()
        many = problem.size * len(points) > _FEW_VALUES
        if kind == "mean" and isinstance(problem.coding, RegressionCoding) and (averaged or many):
            expectation = Expectation(problem, points, groups)
            if expectation.prepare():
                return _blanked(rows, _means(problem, expectation))
        return replay(replace(rows, fresh=[]), points, kind, seed)

    def summaries(self, points: Floats, kind: str, level: float, seed: int) -> Floats:
        """As the columns of `describe`, along a last axis. All the draws are never held at once."""
        problem = self.rows.problem
        each = problem.size * max(1, len(problem.categories))
        few = enough_draws(points, level) if len(points) * each > _MOST_UNTHINNED else points
        plain = kind == "mean" and isinstance(problem.coding, RegressionCoding)
        if (
            plain
            and len(few) * each > _MOST_DRAWN
            and points.shape[1] <= MOST_AXES
            and not self.groups.by_name
        ):

            def means(at: Floats, rows: Array | None) -> Iterator[Floats]:
                return self.draws(
                    self.rows if rows is None else self.rows.take(rows), at, kind, seed
                )

            found = normal_summaries(means, points, problem.model.declaration["response"], level)
            if found is not None:
                return found
        return np.concatenate(
            [_described(x, level) for x in self.draws(self.rows, few, kind, seed)]
        )


def _described(draws: Floats, level: float) -> Floats:
    flat = np.moveaxis(draws, 0, -1).reshape(-1, len(draws)).T
    return describe(flat, range(flat.shape[1]), level).to_numpy().reshape(*draws.shape[1:], -1)


def _means(problem: Problem, expectation: Expectation) -> Iterator[Floats]:
    rows = LinearMap.of(problem.constants, problem.rows)
    for part in expectation.of_rows(rows, np.arange(expectation.count)):
        yield part.T if problem.categories else part[0].T


def _blanked(rows: NewRows, parts: Iterator[Floats]) -> Iterator[Floats]:
    done = 0
    for draws in parts:
        if rows.estimable is not None:
            draws[:, ~rows.estimable[done : done + draws.shape[1]]] = np.nan
        done += draws.shape[1]
        yield draws


def predict_draws(
    problem: Problem, points: Floats, new: Any, kind: str, seed: int, groups: str | None = None
) -> Floats:
    """Draws shaped (points, rows), with a last axis for probabilities of categories."""
    if problem.bare:
        choose_groups(problem, groups)
        return _from_program(problem, points, new, kind, seed)
    request = Predicting.of(problem, new, kind, groups)
    if len(points) * len(request.kept) * max(1, len(problem.categories)) > MOST_VALUES:
        raise BayesZooError(
            f"{len(points):,} draws for {len(request.kept):,} rows would be over {MOST_VALUES:,} "
            "numbers. Use predict(), which summarises as it goes, or pass fewer rows."
        )
    # Identical rows share a mean, but each needs its own random outcome.
    each = request.rows.take(observations_of(request.rows.problem).row_of)
    return np.concatenate(list(request.draws(each, points, kind, seed)), axis=1)


def _from_program(problem: Problem, points: Floats, new: Any, kind: str, seed: int) -> Floats:
    """A bare program's y_mean or y_rep. `new` replaces some of its data."""
    require_choice("kind", kind, KINDS)
    if not isinstance(new, Mapping | None):
        raise DataError(
            f"{problem.model.name}.stan has no declaration, so its new data are a dict of the Stan "
            'variables that change, such as {"N_new": 2, "x_new": [0.5, 1.5]}.'
        )
    if new and has_random_data(problem.source):
        raise ModelError(
            "New data would redraw the random transformed data, so the draws would not apply. Draw "
            "those numbers in Python, and pass them as data."
        )
    data = check_data(problem.model.source, {**problem.constants, **(new or {})})
    engine = bind(problem.source, data, problem.request.engine)
    if engine.dim != points.shape[1]:
        raise ModelError("The new data change the number of parameters, so the draws do not apply.")
    found = engine.generate(points, seed)
    return _require(problem, found, KINDS[kind] if KINDS[kind] in found else "y_rep")


def predict(
    problem: Problem,
    points: Floats,
    new: Any,
    kind: str,
    level: float,
    seed: int,
    groups: str | None = None,
) -> pd.DataFrame:
    """A summary for each row, then the groups that it is for, and then its predictors."""
    if problem.bare:
        draws = predict_draws(problem, points, new, kind, seed, groups).reshape(len(points), -1)
        return describe(draws, range(draws.shape[1]), level)
    request, categories = Predicting.of(problem, new, kind, groups), problem.categories
    rows, frame = request.rows, request.frame
    table = _table(
        request.summaries(points, "mean" if categories else kind, level, seed), categories, level
    )
    if request.groups.by_name:
        used = request.groups.of_rows(problem, rows.problem)
        table.insert(table.shape[1], "groups", used, allow_duplicates=True)
    table = table.iloc[observations_of(rows.problem).row_of].set_axis(request.kept)
    return with_predictors(table, frame, problem.coding.columns)


def with_predictors(table: pd.DataFrame, frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Predictions indexed by their positions in `frame`, beside its named columns."""
    # An incomplete row gets blanks, so that the table still lines up with the data.
    table = table.reindex(range(len(frame))).set_axis(frame.index)
    present = set(map(loose, frame.columns))
    given = {
        f"{name} (given)" if name in table else name: find_column(frame, name).array
        for name in names
        if loose(name) in present
    }
    return pd.concat([table, pd.DataFrame(given, frame.index)], axis=1)


def _table(summaries: Floats, categories: list[str], level: float) -> pd.DataFrame:
    """For categories: each one's mean probability under its name, then the ends of its interval."""
    names = describe(np.zeros((2, 0)), [], level).columns
    if not categories:
        return pd.DataFrame(summaries, columns=names)
    ends = [f"{category} {end}" for category in categories for end in names[[2, 4]]]
    values = np.hstack([summaries[..., 0], summaries[..., [2, 4]].reshape(len(summaries), -1)])
    return pd.DataFrame(values, columns=[*categories, *ends])


def log_likelihood(fit: "Fit", new: Any) -> Floats:
    """Shaped (draws, rows): one observation of each row, fitted or new."""
    if fit.problem.bare:
        if new is not None:
            raise ModelError("Scoring new rows needs a model with a declaration.")
        return program_log_lik(fit)
    rows, index = new_rows(fit.problem, new, scored=True, counted=True)
    points = rows.extend(fit.posterior.points, np.random.default_rng([fit.settings.seed, 2]))
    if len(points) * len(index) > MOST_VALUES:
        raise BayesZooError(
            f"The pointwise log likelihood would be over {MOST_VALUES:,} numbers. loo() and waic() "
            "work through it in pieces; or pass fewer rows."
        )
    parts = [log_lik_at(part, points) for part in chunks(rows.problem, len(points))]
    return np.hstack(parts)[:, observations_of(rows.problem).row_of]
