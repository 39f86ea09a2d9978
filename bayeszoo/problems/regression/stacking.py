"""Predictors side by side, as the data of models/include/regression/data.stan."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayeszoo.errors import DataError, listing
from bayeszoo.problems.catalog import Model
from bayeszoo.problems.problem import Output
from bayeszoo.problems.regression.groups import Group
from bayeszoo.problems.regression.predictors import Predictor
from bayeszoo.stan.declarations import declared_type
from bayeszoo.support.arrays import Array


def stacked(
    model: Model, predictors: Sequence[Predictor]
) -> tuple[dict[str, Any], dict[str, Array]]:
    """The Stan data of every term, apart from priors: the constants, and those that go by row."""
    spans: list[list[int]] = []
    steps, offsets, owners, values, members = [], [], [], [], []
    columns = coefficients = effects = 0
    for predictor in predictors:
        first, width = len(spans), len(predictor.design.names)
        for _ in predictor.prefixes:
            spans.append([columns + 1, columns + width])
            steps += [
                [coefficients + at[0] + 1, coefficients + at[-1] + 1] for at in predictor.steps
            ]
            offsets.append(predictor.offsets)
            coefficients += width
        for group, into in predictor.varying():
            for at, sign in into.items():
                owners += [first + at + 1] * group.values.shape[1]
                values.append(sign * group.values)
                members.append(effects + 1 + group.member)
            effects += len(group.levels) * group.width
        columns += width
    groups, count = varying_terms(predictors), len(predictors[0].offsets)
    constants = {
        **{"P": columns, "B": coefficients, "D": len(spans), "span": np.array(spans)},
        **{"M": len(steps), "steps": np.array(steps, dtype=int).reshape(-1, 2)},
        **{"G": len(groups), "Q": sum(group.width for group in groups), "U": effects},
        "levels": [len(group.levels) for group in groups],
        "width": [group.width for group in groups],
        **{"S": len(owners), "owner": owners},
    }
    by_predictor = declared_type(model.source, "data", "offsets") == "matrix"
    designs = [predictor.design.matrix for predictor in predictors]
    return constants, {
        "X": np.hstack(designs) if designs[1:] else designs[0],
        "offsets": np.column_stack(offsets) if by_predictor else offsets[0],
        "Z": np.hstack([np.empty((count, 0)), *values]),
        "member": np.hstack([np.empty((count, 0), dtype=int), *members]),
    }


def varying_terms(predictors: Sequence[Predictor]) -> list[Group]:
    """Every group term and spline, in the order of their effects."""
    return [group for predictor in predictors for group, _ in predictor.varying()]


def group_outputs(groups: Sequence[Group]) -> list[Output]:
    sds = [label for group in groups for label in group.sd_labels]
    if len(set(sds)) < len(sds):
        twice = next(label for label in sds if sds.count(label) > 1)
        raise DataError(f"Two group terms both give {twice}. Write (0 + x | g) for a slope alone.")
    cors = [label for group in groups for label in group.cor_labels]
    effects = [label for group in groups for label in group.effect_labels]
    outputs = [
        Output("sd", sds, {"varying": sds}),
        Output("cor", cors, {"varying_pair": cors}),
        Output("effect", effects, {"group_effect": effects}, detail=True),
    ]
    return [output for output in outputs if output.labels]


def unseen_positions(groups: Sequence[Group]) -> list[int]:
    """Where the effects of groups that the fit has not seen belong among the fitted effects."""
    positions, end = [], 0
    for group in groups:
        for _ in range(group.width):
            end += group.fitted
            positions += [end] * (len(group.levels) - group.fitted)
    return positions


def unseen_cautions(groups: Sequence[Group]) -> list[str]:
    """A misspelt group looks just like a new one, so new ones are named."""
    unseen = {one.name: [":".join(level) for level in one.levels[one.fitted :]] for one in groups}
    return [
        f"Not in the fit, so drawn from the population: {name} {listing(levels, 5)}."
        for name, levels in unseen.items()
        if levels
    ]
