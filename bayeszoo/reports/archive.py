"""Saving any result in the file format of a fit, and opening it without running anything from it.

A result is stored as its fields. Only the classes listed here can be built from a file. Their
names here, and their fields' names, are part of the format.
"""

import dataclasses
import datetime
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.comparison.comparing import Comparison
from bayeszoo.comparison.pooling import Pooled
from bayeszoo.display import FilePath, Result
from bayeszoo.errors import BayesZooError
from bayeszoo.fits import records, storage
from bayeszoo.fits.checks.checking import Checks
from bayeszoo.fits.effects.result import Effects, Measure
from bayeszoo.fits.fit import Fit
from bayeszoo.fits.hypotheses.term_table import Terms as TermTests
from bayeszoo.fits.hypotheses.testing import Hypotheses
from bayeszoo.fits.maximum_likelihood import MaximumLikelihood
from bayeszoo.fits.proportional_odds import ProportionalOdds
from bayeszoo.fits.scoring import Accuracy
from bayeszoo.fits.studies import Overall
from bayeszoo.formulas.expressions import Expression, tokens_of
from bayeszoo.formulas.formula import Formula, GroupTerm, SmoothTerm, Terms
from bayeszoo.numerics.betas import Beta
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.problems.problem import Problem, Request
from bayeszoo.problems.ratings import Ratings
from bayeszoo.problems.shapes import frame_of
from bayeszoo.reading.two_way.answers import Layers
from bayeszoo.reading.two_way.arrivals import Arrivals
from bayeszoo.reading.two_way.counts import Table
from bayeszoo.searching.exact import ExactSubmodels
from bayeszoo.searching.model_prior import ModelPrior
from bayeszoo.searching.refitted import RefittedSubmodels
from bayeszoo.searching.result import Ranking, Search
from bayeszoo.searching.sampled import SampledSubmodels
from bayeszoo.searching.space import Choice, Space
from bayeszoo.searching.stochastic import Exploration
from bayeszoo.searching.submodels import Submodels
from bayeszoo.tables.ab_test import ABTest
from bayeszoo.tables.bayes_rule import Hypotheses as BayesRule
from bayeszoo.tables.fleiss import FleissKappa
from bayeszoo.tables.goodness_of_fit import GoodnessOfFit
from bayeszoo.tables.independence import Independence
from bayeszoo.tables.mcnemar import McNemar
from bayeszoo.tables.normal_priors import Normal
from bayeszoo.tables.proportions import TwoProportions
from bayeszoo.tables.sample_size.planning import Design
from bayeszoo.tables.stratified import Stratified
from bayeszoo.tables.symmetry import Symmetry
from bayeszoo.tables.trend import Trend

_CLASSES: dict[str, Any] = {
    "BayesRule": BayesRule,
    **{
        kind.__name__: kind
        for kind in (
            *(
                Comparison,
                Pooled,
                Overall,
                Checks,
                Effects,
                Measure,
                Hypotheses,
                Evidence,
                Accuracy,
            ),
            *(MaximumLikelihood, ProportionalOdds, Design, Table, Layers, Arrivals, Beta, Normal),
            *(ABTest, GoodnessOfFit, Independence, McNemar, Stratified, Symmetry, Trend),
            *(TwoProportions, Search, Ranking, ModelPrior, Exploration, Space, Choice, Request),
            *(FleissKappa, Ratings, ExactSubmodels, RefittedSubmodels, SampledSubmodels),
            *(Formula, Terms, GroupTerm, SmoothTerm),
        )
    },
    "TermTests": TermTests,
}
_NAMES = {kind: name for name, kind in _CLASSES.items()}


def save(result: Result, path: FilePath) -> Path:
    """See `Result.save`."""
    return storage.save_record({storage.RESULT: _encoded(result)}, path)


def load(path: FilePath) -> Any:
    """Open any result that `save` wrote: a fit, a comparison, a search, a test, effects...

    Parameters
    ----------
    path
        The netCDF file. Nothing in it is run.

    Returns
    -------
    Result
        Of the kind that was saved, with all its methods.
    """

    def build(record: records.Record) -> Any:
        is_fit = storage.RESULT not in record
        return records.from_record(record) if is_fit else _decoded(record[storage.RESULT])

    return storage.load_record(path, build)


def _encoded(value: Any) -> Any:
    """Plain values and arrays as they are, and anything else as {kind: contents}."""
    if value is None or isinstance(value, str | int | float | np.generic | np.ndarray):
        return value
    if type(value) in _NAMES:
        return {_NAMES[type(value)]: {key: _encoded(x) for key, x in _fields(value).items()}}
    for name, (kind, encode, _) in _OTHERS.items():
        if isinstance(value, kind) and not (isinstance(value, Result) and kind is not Fit):
            return {name: encode(value)}
    raise BayesZooError(f"A {type(value).__name__} cannot be saved. Use its to_dict() or table().")


def _decoded(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((name, contents),) = value.items()
    if name in _OTHERS:
        return _OTHERS[name][2](contents)
    kind, fields = _CLASSES[name], {key: _decoded(item) for key, item in contents.items()}
    if not issubclass(kind, pd.DataFrame):
        return kind(**fields)
    table = kind(fields["cells"])
    for key in table._metadata:
        setattr(table, key, fields[key])
    return table


def _fields(value: Any) -> dict[str, Any]:
    if isinstance(value, pd.DataFrame):
        return {
            "cells": pd.DataFrame(value),
            **{key: getattr(value, key) for key in value._metadata},
        }
    if isinstance(value, tuple):
        return dict(value._asdict())  # type: ignore[attr-defined]
    fields = {one.name: getattr(value, one.name) for one in dataclasses.fields(value) if one.init}
    if isinstance(value, Submodels):  # As with a fit, unused columns and row labels stay behind.
        used = value.frame.columns.isin(frame_of(value.problem).columns)
        fields["frame"] = value.frame.loc[:, used].reset_index(drop=True)
    return fields


def _items(values: Any) -> list[Any]:
    return [_encoded(value) for value in values]


def _list(items: list[Any]) -> list[Any]:
    return [_decoded(item) for item in items]


def _column(values: Any) -> Any:
    """A Series or one level of an index. Storage takes numbers and categories as they are."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.array
    is_numbers = isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf"
    return (
        values.to_numpy() if is_numbers else _encoded([None if x is pd.NA else x for x in values])
    )


def _index(index: pd.Index) -> list[Any]:
    return [[name, _column(index.get_level_values(at))] for at, name in enumerate(index.names)]


def _index_from(levels: list[Any]) -> pd.Index:
    each = [pd.Index(_decoded(x), name=name, tupleize_cols=False) for name, x in levels]
    return pd.MultiIndex.from_arrays(each) if each[1:] else each[0]


def _frame(table: pd.DataFrame) -> list[Any]:
    return [_index(table.index), _index(table.columns), *(_column(x) for _, x in table.items())]


def _frame_from(parts: list[Any]) -> pd.DataFrame:
    index, columns = map(_index_from, parts[:2])
    return pd.DataFrame(dict(enumerate(_list(parts[2:]))), index).set_axis(columns, axis=1)


# For each other kind of value: its type, and the ways into and out of a file.
_OTHERS: dict[str, tuple[Any, Any, Any]] = {
    "fit": (Fit, records.to_record, records.from_record),
    "problem": (Problem, records.problem_record, records.problem_from),
    "expression": (Expression, lambda x: x.text, lambda text: Expression.of(tokens_of(text))),
    "frame": (pd.DataFrame, _frame, _frame_from),
    "series": (
        pd.Series,
        lambda x: _frame(x.to_frame(x.name)),
        lambda x: _frame_from(x).iloc[:, 0],
    ),
    "index": (pd.Index, _index, _index_from),
    "time": (datetime.date, lambda x: x.isoformat(), pd.Timestamp),
    "dict": (Mapping, lambda x: _items(x.items()), lambda x: dict(_list(x))),
    "tuple": (tuple, _items, lambda x: tuple(_list(x))),
    "list": (list | range, _items, _list),
}
