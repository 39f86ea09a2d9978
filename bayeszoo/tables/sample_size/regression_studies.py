"""Simulated studies for a pair of regression formulas. The outcomes come from the Stan program."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.engines.protocol import Engine
from bayeszoo.errors import (
    BayesZooError,
    BayesZooWarning,
    DataError,
    EvidenceError,
    FormulaError,
    PriorError,
    listing,
    suggest,
)
from bayeszoo.fits.fit import Fit
from bayeszoo.fits.fitting import make_request
from bayeszoo.fits.prediction import predict_draws
from bayeszoo.formulas.formula import parse_formula
from bayeszoo.problems.catalog import load_model
from bayeszoo.problems.problem import Problem, Request
from bayeszoo.problems.shapes import frame_of, inputs_for, observations_of
from bayeszoo.reading.datasets import load_data
from bayeszoo.support.arrays import Array, Floats
from bayeszoo.tables.sample_size.assumptions import draw_values
from bayeszoo.tables.sample_size.screening import screened_log_bf

MOST_ROWS = 100_000
_TEMPLATE_ROWS = 2000
# A fit's options that describe its own data, and not the simulated rows.
_OF_DATA = ("weights", "success")


class Truth:
    """One formula on placeholder outcomes, which turns named values into a point of its program."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.outputs = [output for output in problem.outputs if not output.detail]
        self.labels = [label for output in self.outputs for label in output.labels]

    def points(self, values: Floats, rng: np.random.Generator) -> Floats:
        """For values shaped (studies, labels). Group effects are drawn from their population."""
        distinct, which = np.unique(values, axis=0, return_inverse=True)
        points = np.array([self._solved(row) for row in distinct])[which.ravel()]
        groups = self._engine.layout.get("z", slice(0))
        points[:, groups] = rng.standard_normal(points[:, groups].shape)
        return points

    @cached_property
    def _engine(self) -> Engine:
        return self.problem.prior()

    def _solved(self, wanted: Floats) -> Floats:
        from scipy.optimize import least_squares

        def gaps(point: Floats) -> Floats:
            found = self._engine.generate(point[None])
            named = np.concatenate([found[output.variable].ravel() for output in self.outputs])
            return np.asarray(named - wanted)

        best = least_squares(gaps, np.zeros(self._engine.dim), gtol=1e-14, x_scale="jac")
        if missed := np.array(self.labels)[abs(best.fun) > 1e-4 * abs(wanted) + 1e-6].tolist():
            raise DataError(
                f"The model cannot have the assumed {listing(missed)}. Check the range."
            )
        return np.asarray(best.x)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_engine"}


class RegressionStudies:
    """Studies that compare the first formula with the second."""

    batch = 10

    def __init__(
        self, model: Any, effect: Any, null: Any, formulas: Any, predictors: Any, options: Any
    ) -> None:
        self.model, self.options = load_model(model), dict(options)
        if self.model.declaration.get("inputs") != "regression":
            raise BayesZooError(f"{self.model.name} is no regression. Name one, or a table test.")
        if not isinstance(formulas, list | tuple) or len(formulas) != 2:
            raise FormulaError('Give the alternative, then the null: formulas=["y ~ x", "y ~ 1"].')
        if "weights" in options:
            raise BayesZooError("Each simulated row is one observation, so leave out weights.")
        if isinstance(effect, Fit):
            predictors = _people(effect.problem) if predictors is None else predictors
            inherited = {
                k: v for k, v in effect.problem.request.options.items() if k not in _OF_DATA
            }
            if categories := effect.problem.categories:
                inherited["levels"] = list(categories)
            self.options, effect = inherited | self.options, effect.draws
        if predictors is None:
            raise DataError("Give the predictors: pilot data, or such as {'x': 'normal(0, 1)'}.")
        self.predictors = predictors if isinstance(predictors, Mapping) else load_data(predictors)
        self.formulas, self.effect, self.null = list(formulas), effect, null
        rng = np.random.default_rng(0)
        pilot = self.predictors
        rows = self._rows(_TEMPLATE_ROWS, rng) if isinstance(pilot, Mapping) else pilot
        self.outcome = self._outcome(rows)
        rows = rows.assign(
            **{self.outcome: rng.permutation(np.resize(self._placeholders(), len(rows)))}
        )
        priors, engine = self.options.pop("priors", None), self.options.pop("engine", "auto")
        self.requests = [
            make_request(self.model, x, priors, engine, self.options) for x in formulas
        ]
        self._require_usable_priors(rows)
        self.truths = [Truth(self._prepare(rows, replace(x, priors={}))) for x in self.requests]
        if not isinstance(pilot, Mapping):
            self.predictors = self._complete(pilot)
        for under_null in (False, True):
            self._points(1, under_null, rng)

    def describe(self) -> str:
        """The analysis, for a sentence."""
        return f'the {self.model.name} model "{self.formulas[0]}" against "{self.formulas[1]}"'

    def simulate(
        self, count: int, under_null: bool, sizes: Array, rng: np.random.Generator
    ) -> Callable[[int, Array, float], Floats]:
        """Collect `count` studies. The result gives chosen studies' log factors at one look."""
        most, problem = int(sizes[-1]), self.truths[under_null].problem
        if most > MOST_ROWS:
            raise DataError(f"A simulated regression has at most {MOST_ROWS:,} rows, not {most:,}.")
        frames = [self._rows(most, rng) for _ in range(count)]
        points, seed = self._points(count, under_null, rng), int(rng.integers(2**31))
        # One call gives every study's outcomes at every point, and each study keeps its own.
        stacked = pd.concat(frames, ignore_index=True)
        drawn = predict_draws(problem, points, stacked, "observation", seed)
        for study, frame in enumerate(frames):
            own = drawn[study, study * most : (study + 1) * most]
            levels = self.options.get("levels")
            frame[self.outcome] = np.array(levels)[own.astype(int) - 1] if levels else own
        return lambda look, chosen, bound: np.array(
            [self._log_bf(frames[study].iloc[: sizes[look]], bound, rng) for study in chosen]
        )

    def _prepare(self, rows: pd.DataFrame, request: Request) -> Problem:
        return inputs_for(self.model).prepare(self.model, rows, request)

    def _require_usable_priors(self, rows: pd.DataFrame) -> None:
        """A prior need suit only one of the formulas."""
        first, second = (self._prepare(rows, request) for request in self.requests)
        if unused := first.unused_priors.keys() & second.unused_priors.keys():
            raise PriorError(" ".join(first.unused_priors[key] for key in sorted(unused)))
        if improper := first.improper + second.improper:
            raise PriorError(f"A Bayes factor needs a proper prior on {listing(improper)}.")

    def _log_bf(self, rows: pd.DataFrame, bound: float, rng: np.random.Generator) -> float:
        """NaN where a study is too small to analyse, as when every outcome is the same."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", BayesZooWarning)
            try:
                problems = [self._prepare(rows, request) for request in self.requests]
                return screened_log_bf(problems, 0.0, bound, rng)
            except (DataError, FormulaError, EvidenceError):
                return math.nan

    def _points(self, count: int, under_null: bool, rng: np.random.Generator) -> Floats:
        truth = self.truths[under_null]
        values = self._values(self.effect, count, rng)
        if under_null and self.null is not None:
            values |= self._values(self.null, count, rng)
        if absent := [label for label in truth.labels if label not in values]:
            raise DataError(f"The effect needs a value for {listing(absent, 30)}.")
        return truth.points(np.column_stack([values[label] for label in truth.labels]), rng)

    def _values(self, effect: Any, count: int, rng: np.random.Generator) -> dict[str, Floats]:
        if callable(effect):
            effect = pd.DataFrame([effect(rng) for _ in range(count)])
        elif isinstance(effect, pd.DataFrame):
            effect = effect.sample(count, replace=True, random_state=rng)
        if isinstance(effect, pd.DataFrame):
            return {str(name): column.to_numpy(float) for name, column in effect.items()}
        known = list(dict.fromkeys(self.truths[0].labels + self.truths[1].labels))
        if not isinstance(effect, Mapping):
            raise DataError(f"Give the effect as a dict, with a value for {listing(known, 30)}.")
        for name in effect:
            if name not in known:
                raise DataError(f"Neither formula has a parameter {name!r}. {suggest(name, known)}")
        return {name: draw_values(value, count, rng) for name, value in effect.items()}

    def _rows(self, count: int, rng: np.random.Generator) -> pd.DataFrame:
        """Rows drawn from the pilot data, or built from the description of each column."""
        if isinstance(self.predictors, pd.DataFrame):
            chosen = rng.integers(len(self.predictors), size=count)
            return self.predictors.iloc[chosen].reset_index(drop=True)
        columns, turn = {}, np.arange(count)
        for name, value in self.predictors.items():
            if pd.api.types.is_list_like(value) and (levels := list(value)):
                turn, place = np.divmod(turn, len(levels))
                texts = all(isinstance(level, str) for level in levels)
                order = pd.CategoricalDtype(list(dict.fromkeys(levels))) if texts else None
                columns[name] = pd.Series(np.array(levels)[place], dtype=order)
            else:
                columns[name] = pd.Series(draw_values(value, count, rng))
        return pd.DataFrame(columns, pd.RangeIndex(count))

    def _complete(self, pilot: pd.DataFrame) -> pd.DataFrame:
        """The pilot's rows that both formulas can use, in the columns that they use."""
        used = [observations_of(truth.problem).kept for truth in self.truths]
        frames = [
            frame_of(truth.problem)
            .iloc[np.isin(kept, np.intersect1d(used[0], used[1]))]
            .reset_index(drop=True)
            for truth, kept in zip(self.truths, used, strict=True)
        ]
        return frames[0].assign(**frames[1]).drop(columns=self.outcome)

    def _outcome(self, rows: pd.DataFrame) -> str:
        responses = [parse_formula(one, list(rows.columns)).response for one in self.formulas]
        names = {one.columns[0] if one and one.is_column else None for one in responses}
        if len(names) > 1 or not (name := names.pop()):
            raise FormulaError('Both formulas need the same plain outcome, as in "y ~ x".')
        return str(name)

    def _placeholders(self) -> list[Any]:
        if self.model.declaration.get("response") in ("ordered", "category"):
            if not self.options.get("levels"):
                raise DataError("Give the outcome's categories with the levels option.")
            return list(self.options["levels"])
        return [0, 1]


def _people(problem: Problem) -> pd.DataFrame:
    """A fit's rows, each as often as its frequency weight says."""
    frequency = observations_of(problem).frequency
    return frame_of(problem).iloc[np.repeat(np.arange(len(frequency)), frequency.astype(int))]
