"""search(): choose a strategy, score the models, and weigh them."""

import math
import os
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import BayesZooError, require_choice, warn
from bayeszoo.numerics.logs import log_sum_exp
from bayeszoo.searching import wording
from bayeszoo.searching.forward import walk_forward
from bayeszoo.searching.model_prior import ModelPrior, model_prior_of
from bayeszoo.searching.notation import describe_tables
from bayeszoo.searching.preparation import submodels_of
from bayeszoo.searching.result import Ranking, Search
from bayeszoo.searching.scores import Scores
from bayeszoo.searching.stochastic import Exploration, explore
from bayeszoo.searching.submodels import Submodels
from bayeszoo.support.validation import choose_seed

STRATEGIES = ("auto", "enumerate", "stochastic", "forward")


def search(
    model: str | os.PathLike[str],
    data: Any,
    formula: str,
    *,
    force: Any = (),
    free: Any = (),
    model_prior: str = "uniform",
    strategy: str = "auto",
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
    engine: str = "auto",
    trials: str | None = None,
    weights: str | None = None,
    **options: Any,
) -> Search:
    """Weigh the submodels of a formula, under the default priors of `fit`.

    Parameters
    ----------
    model
        Any regression, in the zoo or your own, or "loglinear".
    data, formula
        As in `fit`. The formula is the largest model. An interaction enters only with its margins.
    force
        Terms that every model has. A log-linear model always has its main effects.
    free
        Group terms to search over, such as "(1 | site)". Every model has the others.
    model_prior
        "uniform", "beta_binomial" or "beta_binomial(a, b)".
    strategy
        "enumerate", "stochastic", "forward", or "auto": enumerate unless there are too many models.
    workers, executor
        A number of local processes; or an Executor, a Dask client or a Dask scheduler's address.
    seed, engine, trials, weights, options
        As in `fit`. The terms of a second formula, such as `zero`, are searched too.

    Returns
    -------
    Search
        Each model's probability, each term's, and averages over the models.
    """
    require_choice("strategy", strategy, STRATEGIES)
    options |= {"trials": trials, "weights": weights}
    submodels, cautions = submodels_of(
        model, data, formula, force, free, engine, choose_seed(seed), options
    )
    prior = model_prior_of(model_prior, submodels.space)
    strategy = _settled(strategy, prior.count, submodels)
    scores = Scores(submodels, {"workers": workers, "executor": executor})
    exploration = explore(scores, prior) if strategy == "stochastic" else None
    path = walk_forward(scores, prior) if strategy == "forward" else None
    if strategy == "enumerate":
        scores.screen(submodels.space.enumerate())
    scores.retry_failures()
    ranking = _rank(scores, prior, exploration)
    failures = [(submodels.space.label(one), text) for one, text in scores.errors.items()]
    result = Search(
        submodels,
        prior,
        strategy,
        ranking,
        pd.DataFrame(failures, columns=["formula", "error"]),
        cautions,
        exploration,
        path,
    )
    for caution in cautions + wording.troubles(result):
        warn(caution)
    return result


def _settled(strategy: str, count: float, submodels: Submodels) -> str:
    if strategy == "auto":
        return "enumerate" if count <= submodels.usually_enumerated else "stochastic"
    if strategy == "enumerate" and not count <= submodels.most_enumerated:
        raise BayesZooError(
            f"The formula allows {wording.how_many(count)} models, and the limit for enumerating "
            f'them is {submodels.most_enumerated:,}. Use strategy="stochastic", or force terms.'
        )
    return strategy


def _rank(scores: Scores, prior: ModelPrior, exploration: Exploration | None) -> Ranking:
    submodels, space = scores.submodels, scores.submodels.space
    models = [model for model in scores.screened if math.isfinite(scores.log_z(model))]
    has = space.membership(models)
    size = has.sum(axis=1)
    scores.refine_leaders(models, prior.by_size[size], has)
    columns = scores.columns(models, has)
    height = columns["log_z"] + prior.by_size[size]
    probability, log_weight = np.exp(height - log_sum_exp(height)), height
    if exploration:
        probability *= exploration.coverage
        log_weight = height + np.array([exploration.log_tilt[model] for model in models])
    order = np.argsort(-height, kind="stable")
    models = [models[at] for at in order]
    columns = {"probability": probability, **columns, "size": size}
    names = ("probability", "log_z", "mcse", "method", "size", "reliable")
    table: dict[str, Any] = {
        name or "formula": [space.formula(model, name) for model in models]
        for name in space.formulas
    }
    table |= {name: columns[name][order] for name in names}
    if submodels.problem.model.declaration["inputs"] == "cells":
        quasi = bool(submodels.request.options.get("structural_zeros"))
        table |= describe_tables(space, models, quasi)
    return Ranking(models, pd.DataFrame(table), log_weight[order] - log_sum_exp(log_weight))
