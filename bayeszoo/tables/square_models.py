"""Comparing the models of a square table, each under the Dirichlet prior conditioned on it."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeszoo.numerics.gammas import (
    expected_counts,
    half_deviance,
    reduced_dirichlet,
    reduced_multinomial,
)
from bayeszoo.numerics.weights import normalised
from bayeszoo.problems.structures import MOST_SAMPLED_LEVELS
from bayeszoo.reading.two_way.counts import Table
from bayeszoo.support.arrays import Array
from bayeszoo.support.validation import choose_seed

SAMPLED = ("quasi_symmetry", "quasi_independence", "marginal_homogeneity")
# In small tables, some models are others under a second name.
SAME_AS = {
    2: dict(zip(SAMPLED, ("saturated", "saturated", "symmetry"), strict=True)),
    3: {"quasi_independence": "quasi_symmetry"},
}
TARGET_ERROR = 0.05
# Below this the priors have tails too long to sample.
LEAST_SAMPLED_CONCENTRATION = 0.25


class Score(NamedTuple):
    """A model's log evidence, less the log probability of the table under its own proportions."""

    log_z: float
    deviance: float
    df: int
    mcse: float = 0.0
    reliable: bool = True


def saturated(counts: Array, concentration: float) -> Score:
    """A Dirichlet on all the cells."""
    return Score(reduced_dirichlet(counts.ravel().tolist(), [concentration] * counts.size), 0.0, 0)


def symmetric(counts: Array, concentration: float, pair_shape: float) -> Score:
    """A Dirichlet on the diagonal cells and the sums of opposite cells, each sum split in half."""
    both = counts + counts.T
    sums = both[np.triu_indices(len(counts), 1)].tolist()
    shapes = [concentration] * len(counts) + [pair_shape] * len(sums)
    misfit = half_deviance(counts, both / 2)
    log_z = reduced_dirichlet(counts.diagonal().tolist() + sums, shapes) - misfit
    return Score(log_z, 2 * misfit, len(sums))


def independent(counts: Array, concentration: float) -> Score:
    """A Dirichlet on each margin, as conditioning the cells' prior gives."""
    size, misfit = len(counts), half_deviance(counts, expected_counts(counts))
    shapes = [size * concentration] * size
    margins = sum(reduced_dirichlet(counts.sum(axis).tolist(), shapes) for axis in (0, 1))
    return Score(margins - misfit, 2 * misfit, (size - 1) ** 2)


def sampled(name: str, table: Table, concentration: float, seed: int | None) -> Score:
    """A model with no closed form, by its Stan program."""
    from bayeszoo.fits.fit import Fit
    from bayeszoo.inference.draws import draw_posterior
    from bayeszoo.inference.sampling.settings import Settings
    from bayeszoo.problems.catalog import load_model
    from bayeszoo.problems.problem import Request
    from bayeszoo.problems.two_way import from_table

    own_program = name == "marginal_homogeneity"
    model = load_model(name if own_program else "square_table")
    options = {} if own_program else {"structure": name}
    request = Request(priors={"p": f"dirichlet({concentration})"}, options=options)
    problem, settings = from_table(model, table, request), Settings(choose_seed(seed))
    fit = Fit(problem, settings, draw_posterior(problem, settings))
    evidence, best = fit.evidence(target_error=TARGET_ERROR), fit.maximum_likelihood()
    seen = problem.rows["weight"]
    ceiling = float(seen @ np.log(seen / seen.sum()))
    return Score(
        evidence.log_z - ceiling,
        max(0.0, 2 * (ceiling - best.log_likelihood)),
        table.counts.size - 1 - best.parameter_count,
        evidence.mcse,
        evidence.reliable and fit.diagnostics.mixed,
    )


def compare_square(
    table: Table, concentration: float, pair_shape: float, seed: int | None
) -> pd.DataFrame:
    """The models, best first. One that is `same_as` another leaves its probability to that one."""
    counts = table.counts
    aliases = SAME_AS.get(len(counts), {})
    scores = {
        "saturated": saturated(counts, concentration),
        "symmetry": symmetric(counts, concentration, pair_shape),
        "independence": independent(counts, concentration),
    }
    feasible = len(counts) <= MOST_SAMPLED_LEVELS and concentration >= LEAST_SAMPLED_CONCENTRATION
    for name in SAMPLED if feasible or len(counts) == 2 else ():
        same = aliases.get(name)
        scores[name] = scores[same] if same else sampled(name, table, concentration, seed)
    found = pd.DataFrame(list(scores.values()), pd.Index(list(scores), name="model"))
    found["same_as"] = [aliases.get(name, "") for name in scores]
    found["log_bf"] = found["log_z"] - found["log_z"].max()
    found["log_z"] += reduced_multinomial(counts.ravel().tolist())
    distinct = found["same_as"] == ""
    found["probability"] = math.nan
    found.loc[distinct, "probability"] = normalised(found["log_bf"][distinct].to_numpy(), 0)
    order = ["log_z", "mcse", "log_bf", "probability", "deviance", "df", "reliable", "same_as"]
    return found[order].sort_values("log_bf", ascending=False, kind="stable")
