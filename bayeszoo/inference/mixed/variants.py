"""A regression's own program, bound so that it gives one part of a mixed model."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from bayeszoo.problems.problem import Problem
from bayeszoo.stan.declarations import declarations
from bayeszoo.stan.source import append_to_block
from bayeszoo.stan.statements import statements
from bayeszoo.stan.tokens import edited, replacing, spell

_GROUP_SIZES = ("G", "Q", "R", "U", "S")
_GROUP_TABLES = (
    "levels",
    "width",
    "owner",
    "pair",
    "recentre",
    "group_sd_prior",
    "partial_cor_prior",
)


def without_groups(problem: Problem) -> Problem:
    """The same program and rows, with every group term and spline left out."""
    constants = {**dict.fromkeys(_GROUP_SIZES, 0), **dict.fromkeys(_GROUP_TABLES, ())}
    rows = {"Z": np.empty((problem.size, 0)), "member": np.empty((problem.size, 0), dtype=int)}
    return replace(problem, constants=problem.constants | constants, rows=problem.rows | rows)


def with_few_groups(problem: Problem) -> Problem:
    """A problem with the same priors, whose cost does not grow with the groups.

    Each term has a group for each varying coefficient, so that where z is the identity matrix the
    effects are a factor of their covariance.
    """
    constants, small = problem.constants, problem.take(slice(1))
    sizes = {"levels": constants["width"], "U": sum(width**2 for width in constants["width"])}
    rows = small.rows | {"member": np.ones_like(small.rows["member"])}
    return replace(small, constants=constants | sizes, rows=rows)


def with_free_offsets(problem: Problem) -> Problem:
    """No groups, and `offsets` as the last parameter, whose gradient is the rows' scores."""
    model = replace(problem.model, source=_offsets_as_parameter(problem.model.source))
    return replace(without_groups(problem), model=model)


@lru_cache(maxsize=16)
def _offsets_as_parameter(source: str) -> str:
    (offsets,) = (
        one
        for one in statements(source, "data")
        if "offsets" in [v.name for v in declarations(one)]
    )
    source = edited(source, [replacing(offsets.tokens, "")])
    return append_to_block(source, "parameters", spell(offsets.tokens))
