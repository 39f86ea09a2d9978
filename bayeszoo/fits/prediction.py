"""Predictions, by replaying the fit's draws through its program on other rows."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeszoo.engines import bind
from bayeszoo.errors import (
    BayesZooError,
    DataError,
    ModelError,
    listing,
    require_choice,
    warn,
)
from bayeszoo.fits.scoring import chunks, log_lik_at, program_log_lik
from bayeszoo.fits.summaries import describe
from bayeszoo.problems.problem import NewRows, Problem
from bayeszoo.problems.shapes import frame_of, inputs_for, observations_of
from bayeszoo.problems.stan_data import check_data
from bayeszoo.reading.cells import loose
from bayeszoo.reading.datasets import load_data
from bayeszoo.support.arrays import Floats
from bayeszoo.support.progress import track

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

KINDS = {"mean": "y_mean", "observation": "y_rep"}
MOST_VALUES = 250_000_000


def new_rows(
    problem: Problem, new: Any, scored: bool = False, counted: bool = False
) -> tuple[NewRows, pd.Index]:
    """`new` coded as the fitted rows were, or else the fitted rows; and an index for the results.

    `scored` rows need their outcome, and `counted` ones their number of trials.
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
    for caution in rows.problem.cautions:
        warn(caution)
    if rows.estimable is not None and not rows.estimable.all():
        warn(
            "Some rows are not estimable, and are left blank: the fitted data never vary the "
            "predictors in that way, as in an empty cell."
        )
    return rows, frame.index[observations_of(rows.problem).kept]


def replay(rows: NewRows, points: Floats, kind: str, seed: int) -> Iterator[Floats]:
    """y_mean or y_rep on successive chunks of rows, each shaped (points, rows, ...)."""
    require_choice("kind", kind, KINDS)
    rng = np.random.default_rng([seed, 2])
    points = rows.extend(points, rng)
    done = 0
    for part in track(list(chunks(rows.problem, len(points))), "Predicting"):
        engine = part.bind(prior_only=True, predictive=True, simulate=kind == "observation")
        draws = _require(part, engine.generate(points, int(rng.integers(2**31))), KINDS[kind])
        if rows.estimable is not None:
            draws[:, ~rows.estimable[done : done + part.size]] = np.nan
        done += part.size
        yield draws


def _require(problem: Problem, values: dict[str, Floats], name: str) -> Floats:
    if name not in values:
        raise ModelError(
            f"{problem.model.name}.stan has no {name}, which this prediction needs. Add it to the "
            "generated quantities."
        )
    return values[name]


def predict_draws(problem: Problem, points: Floats, new: Any, kind: str, seed: int) -> Floats:
    """Draws shaped (points, rows), with a last axis for probabilities of categories."""
    if not problem.rows:
        return _from_program(problem, points, new, kind, seed)
    rows, index = new_rows(problem, new, counted=kind == "observation")
    if len(points) * len(index) * max(1, len(problem.categories)) > MOST_VALUES:
        raise BayesZooError(
            f"{len(points):,} draws for {len(index):,} rows would be over {MOST_VALUES:,} numbers. "
            "Use predict(), which summarises as it goes, or pass fewer rows."
        )
    # Identical rows share a mean, but each needs its own random outcome.
    each = rows.take(observations_of(rows.problem).row_of)
    return np.concatenate(list(replay(each, points, kind, seed)), axis=1)


def _from_program(problem: Problem, points: Floats, new: Any, kind: str, seed: int) -> Floats:
    """A bare program's y_mean or y_rep. `new` replaces some of its data."""
    require_choice("kind", kind, KINDS)
    if not isinstance(new, Mapping | None):
        raise DataError(
            f"{problem.model.name}.stan has no declaration, so its new data are a dict of the Stan "
            'variables that change, such as {"N_new": 2, "x_new": [0.5, 1.5]}.'
        )
    data = check_data(problem.model.source, {**problem.constants, **(new or {})})
    engine = bind(problem.source, data, problem.request.engine)
    if engine.dim != points.shape[1]:
        raise ModelError("The new data change the number of parameters, so the draws do not apply.")
    found = engine.generate(points, seed)
    return _require(problem, found, KINDS[kind] if KINDS[kind] in found else "y_rep")


def predict(
    problem: Problem, points: Floats, new: Any, kind: str, level: float, seed: int
) -> pd.DataFrame:
    """A summary for each row, made a chunk at a time so that all the draws are never held."""
    if not problem.rows:
        draws = _from_program(problem, points, new, kind, seed).reshape(len(points), -1)
        return describe(draws, range(draws.shape[1]), level)
    frame = None if new is None else load_data(new)
    rows, index = new_rows(problem, frame, counted=kind == "observation")
    categories = problem.categories
    parts = replay(rows, points, "mean" if categories else kind, seed)
    table = pd.concat([_summarised(part, categories, level) for part in parts])
    seen = observations_of(rows.problem)
    table = table.iloc[seen.row_of]
    if frame is None:
        return table.set_axis(index)
    # An incomplete row gets blanks, so that the table still lines up with the data.
    return table.set_axis(seen.kept).reindex(range(len(frame))).set_axis(frame.index)


def _summarised(draws: Floats, categories: list[str], level: float) -> pd.DataFrame:
    """For categories: each one's mean probability under its name, then the ends of its interval."""
    if not categories:
        return describe(draws, range(draws.shape[1]), level)
    tables = [describe(draws[..., k], range(draws.shape[1]), level) for k in range(len(categories))]
    columns = {name: table["mean"] for name, table in zip(categories, tables, strict=True)}
    for name, table in zip(categories, tables, strict=True):
        columns |= {f"{name} {end}": table[end] for end in table.columns[[2, 4]]}
    return pd.DataFrame(columns)


def log_likelihood(fit: "Fit", new: Any) -> Floats:
    """Shaped (draws, rows): one observation of each row, fitted or new."""
    if not fit.problem.rows:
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
