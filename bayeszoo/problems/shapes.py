"""From a formula and a data frame to Stan data. A declaration's `inputs` names a module here."""

import importlib
from typing import TYPE_CHECKING, Protocol, cast

from bayeszoo.errors import ModelError, suggest

if TYPE_CHECKING:
    import pandas as pd

    from bayeszoo.problems.catalog import Model
    from bayeszoo.problems.problem import NewRows, Observations, Problem, Request

SHAPES = {
    "regression": "regression.preparing",
    "cells": "loglinear",
    "sample": "sample",
    "matches": "matches",
    "two_way": "two_way",
}


class Inputs(Protocol):
    """One shape of data."""

    def options(self, model: "Model") -> tuple[str, ...]:
        """The keyword arguments of `fit` that this model takes."""

    def columns(self, model: "Model", frame: "pd.DataFrame", request: "Request") -> list[str]:
        """The columns that `prepare` would read."""

    def prepare(self, model: "Model", frame: "pd.DataFrame", request: "Request") -> "Problem":
        """The problem to fit."""

    def encode(self, problem: "Problem", frame: "pd.DataFrame", scored: bool) -> "NewRows":
        """Other rows, coded as the fitted ones were. Unless `scored`, they need no outcome."""


def inputs_for(model: "Model") -> Inputs:
    shape = model.declaration["inputs"]
    if shape not in SHAPES:
        raise ModelError(
            f"{model.name} declares unknown inputs {shape!r}. {suggest(shape, SHAPES)}"
        )
    return cast(Inputs, importlib.import_module(f"bayeszoo.problems.{SHAPES[shape]}"))


def observations_of(problem: "Problem") -> "Observations":
    """Every shape of data records its observations. Only a bare program may have none."""
    assert problem.observations is not None
    return problem.observations


def frame_of(problem: "Problem") -> "pd.DataFrame":
    """Every shape of data keeps the rows that it used. Only a bare program has none."""
    assert problem.frame is not None
    return problem.frame


def data_of(problem: "Problem") -> "pd.DataFrame":
    """The rows from which the same problem can be prepared again."""
    return frame_of(problem) if problem.members is None else problem.members
