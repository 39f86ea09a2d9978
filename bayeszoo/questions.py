"""Questions about a fit's parameters: a stated hypothesis, and what the prior alone implies."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeszoo.arrays import Array
from bayeszoo.errors import BayesZooError, FormulaError, ModelError, PriorError, listing, suggest
from bayeszoo.inputs.evaluation import Evaluator
from bayeszoo.inputs.expressions import Expression, tokens_of
from bayeszoo.posterior import draw_posterior

if TYPE_CHECKING:
    from bayeszoo.result import Fit

_COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
_EXAMPLES = 'such as "smoke > 0", "-0.1 < age < 0.1" or "a > b and a > 0"'


def probability(fit: "Fit", hypothesis: str) -> float:
    """The share of draws that satisfy comparisons joined by `and` and `or`."""
    if not isinstance(hypothesis, str):
        raise BayesZooError(f"A hypothesis is text, {_EXAMPLES}.")
    draws = fit.draws
    mentioned = sorted(
        (name for name in draws.columns if name in hypothesis), key=len, reverse=True
    )
    names = "|".join(map(re.escape, mentioned)) or "(?!)"
    pattern = rf"(`[^`]*`)|(?<![\w.])({names})(?![\w.\[(])"
    tokens = tokens_of(re.sub(pattern, lambda match: match[1] or f"`{match[2]}`", hypothesis))
    if {"=", "==", "!="} & set(tokens):
        raise BayesZooError(
            "An exact value has posterior probability zero. State a region, such as "
            '"abs(x) < 0.1", or compare the models with and without the term.'
        )
    alternatives = [
        np.logical_and.reduce([_holds(part, draws) for part in _split(one, "and", "&")[::2]])
        for one in _split(tokens, "or", "|")[::2]
    ]
    return float(np.logical_or.reduce(alternatives).mean())


def _split(tokens: list[str], *separators: str) -> list[Any]:
    """The runs of tokens, with the separator between each two."""
    pieces: list[Any] = [[]]
    for token in tokens:
        if token in separators:
            pieces += [token, []]
        else:
            pieces[-1].append(token)
    return pieces


def _holds(tokens: list[str], draws: pd.DataFrame) -> Array:
    pieces = _split(tokens, *_COMPARISONS)
    if len(pieces) < 3 or not all(pieces):
        raise BayesZooError(f"A hypothesis is a comparison, {_EXAMPLES}.")
    sides = [_value(side, draws) for side in pieces[::2]]
    steps = zip(pieces[1::2], sides, sides[1:], strict=False)
    return np.asarray(np.logical_and.reduce([_COMPARISONS[sign](a, b) for sign, a, b in steps]))


def _value(tokens: list[str], draws: pd.DataFrame) -> Any:
    unknown = re.search(r"(?<![\w.`])([^\W\d][\w.]*(?:\[[^\]]*\])?)(?![\w.(])", _unquoted(tokens))
    if unknown:
        raise FormulaError(f"The fit has no parameter {unknown[1]!r}. {suggest(unknown[1], draws)}")
    expression = Expression.of(tokens, needs_column=False)
    for name in expression.columns:
        if name not in draws:
            raise FormulaError(f"The fit has no parameter {name!r}. {suggest(name, draws)}")
    columns = {name: draws[name] for name in expression.columns}
    value = np.broadcast_to(Evaluator(columns, np.ones(len(draws)), {}).raw(expression), len(draws))
    if np.isnan(value).any():
        raise FormulaError(f"{expression.name} is undefined for some draws. Restate it.")
    return value


def _unquoted(tokens: list[str]) -> str:
    return "".join("0" if token.startswith("`") else token for token in tokens)


def prior_fit(fit: "Fit") -> "Fit":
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
