"""The ways to spell a beta prior on a rate."""

import re
from collections.abc import Sequence
from numbers import Real
from typing import TypeAlias

import numpy as np

from bayeszoo.errors import PriorError
from bayeszoo.numerics.betas import Beta
from bayeszoo.numerics.table_factors import LARGEST_SHAPE, SMALLEST_SHAPE

RatePrior: TypeAlias = str | Sequence[float] | Beta

NAMED = {"jeffreys": Beta(0.5, 0.5), "uniform": Beta(1.0, 1.0)}
# Symmetric priors, from vague to tight, for sensitivity tables.
SENSITIVITY_SHAPES = (0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0)
_SPELLING = re.compile(r"beta\s*\(([^,]*),([^,]*)\)")


def rate_prior(prior: object) -> Beta:
    """Read "beta(a, b)", "jeffreys", "uniform" or a pair of shapes."""
    if isinstance(prior, Beta):
        return prior
    shapes = prior
    if isinstance(prior, str):
        text = prior.strip().lower()
        if text in NAMED:
            return NAMED[text]
        shapes = spelled.groups() if (spelled := _SPELLING.fullmatch(text)) else None
    try:
        a, b = np.array(shapes, dtype=float).tolist()
        if SMALLEST_SHAPE <= a <= LARGEST_SHAPE and SMALLEST_SHAPE <= b <= LARGEST_SHAPE:
            return Beta(a, b)
    except (TypeError, ValueError):
        pass
    raise PriorError(
        f"Cannot use the prior {prior!r}. Give 'beta(a, b)', a pair of shapes, 'uniform' or "
        f"'jeffreys', with shapes from {SMALLEST_SHAPE:g} to {LARGEST_SHAPE:g}."
    )


def usual_priors(own: object) -> list[object]:
    """The priors of a sensitivity table: the test's own, and a range of symmetric ones."""
    symmetric = [Beta(shape, shape) for shape in SENSITIVITY_SHAPES]
    return [*symmetric] if own in symmetric else [own, *symmetric]


def as_shapes(prior: object) -> object:
    """In a sensitivity table, a lone number c stands for beta(c, c)."""
    return (prior, prior) if isinstance(prior, Real) else prior
