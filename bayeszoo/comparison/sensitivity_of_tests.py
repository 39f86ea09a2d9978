"""How much the Bayes factors of hypotheses, or a table of effects, depend on the prior."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from bayeszoo.comparison.comparability import require_priors_used
from bayeszoo.comparison.sensitivity import Priors, variants_of
from bayeszoo.fits.effects.result import Effects
from bayeszoo.fits.hypotheses.testing import Factors
from bayeszoo.problems.problem import Problem
from bayeszoo.support.executors import run_all


def of_tests(
    tests: Factors | Effects,
    scales: Sequence[float] | None,
    priors: Priors | None,
    **executing: Any,
) -> pd.DataFrame:
    """The table again under each prior, from new fits."""
    variants = variants_of(tests.fit.problem, scales, priors, alone=True)
    for problem in variants.values():
        require_priors_used([problem])
    shared = tests, scales, priors
    outcomes = run_all(_retested, variants, shared=shared, label="Refitting", **executing)
    tables = {key: outcome.result() for key, outcome in zip(variants, outcomes, strict=True)}
    return pd.DataFrame(pd.concat(tables, names=["scale" if priors is None else "priors"]))


def _retested(
    key: float | str, shared: tuple[Factors | Effects, Sequence[float] | None, Priors | None]
) -> pd.DataFrame:
    tests, scales, priors = shared

    def vary(problem: Problem) -> Problem:
        return variants_of(problem, scales, priors, alone=problem is tests.fit.problem)[key]

    return pd.DataFrame(tests.again(vary))
