"""Questions about a fit's parameters: a stated hypothesis, and what the prior alone implies."""

import re
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayeszoo.errors import BayesZooError, FormulaError, ModelError, PriorError, listing, suggest
from bayeszoo.formulas.evaluation import Evaluator
from bayeszoo.formulas.expressions import Expression, outside_brackets, split_tokens, tokens_of
from bayeszoo.inference.draws import draw_posterior
from bayeszoo.support.arrays import Array

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

_COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
_BARE_NAME = re.compile(r"(?<![\w.`])([^\W\d][\w.]*(?:\[[^\]]*\])?)(?![\w.(])")
_EXAMPLES = 'such as "smoke > 0", "-0.1 < age < 0.1" or "a > b and a > 0"'


def probability(fit: "Fit", hypothesis: str) -> float:
    """The share of draws that satisfy comparisons joined by `and` and `or`."""
    if not isinstance(hypothesis, str):
        raise BayesZooError(f"A hypothesis is text, {_EXAMPLES}.")
    draws = fit.draws
    tokens = tokens_of(_with_parameters_quoted(hypothesis, draws))
    if {"=", "==", "!="} & set(tokens):
        raise BayesZooError(
            "An exact value has posterior probability zero. State a region, such as "
            '"abs(x) < 0.1", or compare the models with and without the term.'
        )
    alternatives = [
        np.all([_holds(part, draws) for part in split_tokens(one, "and", "&")], axis=0)
        for one in split_tokens(tokens, "or", "|")
    ]
    return float(np.any(alternatives, axis=0).mean())


def _with_parameters_quoted(hypothesis: str, draws: pd.DataFrame) -> str:
    """Backticks round each parameter, so that a name such as smoke:race[black] is one token."""
    mentioned = [name for name in draws.columns if name in hypothesis]
    if not mentioned:
        return hypothesis
    names = "|".join(map(re.escape, sorted(mentioned, key=len, reverse=True)))
    pattern = rf"(`[^`]*`)|(?<![\w.])({names})(?![\w.\[(])"
    return re.sub(pattern, lambda match: match[1] or f"`{match[2]}`", hypothesis)


def _holds(tokens: list[str], draws: pd.DataFrame) -> Array:
    """For each draw, whether a chain of comparisons such as a < b < c is true."""
    signs = [tokens[at] for at in outside_brackets(tokens, *_COMPARISONS)]
    sides = split_tokens(tokens, *_COMPARISONS)
    if not signs or not all(sides):
        raise BayesZooError(f"A hypothesis is a comparison, {_EXAMPLES}.")
    steps = zip(signs, pairwise(_value(side, draws) for side in sides), strict=True)
    return np.asarray(np.all([_COMPARISONS[sign](*pair) for sign, pair in steps], axis=0))


def _value(tokens: list[str], draws: pd.DataFrame) -> Array:
    # Parameters are quoted by now, so a name that is left over, and is no function, is a mistake.
    unquoted = "".join("0" if token[0] in "`'\"" else token for token in tokens)
    if unknown := _BARE_NAME.search(unquoted):
        raise _no_parameter(unknown[1], draws)
    expression = Expression.of(tokens, needs_column=False)
    for name in expression.columns:
        if name not in draws:
            raise _no_parameter(name, draws)
    columns = {name: draws[name] for name in expression.columns}
    value = np.broadcast_to(Evaluator(columns, np.ones(len(draws)), {}).raw(expression), len(draws))
    if np.isnan(value).any():
        raise FormulaError(f"{expression.name} is undefined for some draws. Restate it.")
    return value


def _no_parameter(name: str, draws: pd.DataFrame) -> FormulaError:
    return FormulaError(f"The fit has no parameter {name!r}. {suggest(name, draws)}")


def prior_fit(fit: "Fit") -> "Fit":
    """A fit whose draws come from the prior alone."""
    problem = fit.problem
    if not problem.rows:
        raise ModelError(
            "Drawing from the prior needs a model with a declaration. For a bare program, add a "
            "data flag that leaves the likelihood out."
        )
    if problem.improper:
        raise PriorError(
            f"The prior on {listing(problem.improper)} is improper, so nothing can be drawn from "
            "it. State a proper one."
        )
    alone = replace(
        problem.without_data(), notes=["These are draws from the prior alone."], cautions=[]
    )
    return type(fit)(alone, fit.settings, draw_posterior(alone, fit.settings))
