"""A search in words: what was covered, how it was scored, and what it found."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayeszoo.display import Section, exponential
from bayeszoo.errors import listing
from bayeszoo.fits.narration import data_sentences
from bayeszoo.searching.notation import letters
from bayeszoo.searching.stochastic import ACCEPTABLE_ERROR, CHAINS

if TYPE_CHECKING:
    from bayeszoo.searching.result import Search

_MOST_PRINTED = 10
_METHODS = {
    "exact": "in closed form",
    "importance": "by importance sampling",
    "bridge": "by bridge sampling",
    "laplace": "by Laplace's method, calibrated on the sampled models",
}
_DOUBTFUL_MASS = 0.001


def how_many(count: float) -> str:
    if math.isnan(count):
        return "a vast number of"
    return f"{count:,.0f}" if count < 1e12 else f"{count:.2e}"


def sections(found: "Search") -> list[Section]:
    problem, terms = found.submodels.problem, found.terms()
    title = f"{problem.model.title}, search over {found.submodels.request.formula}"
    columns = {
        "prior": terms["prior_inclusion"].map(_places),
        "posterior": terms["inclusion"].map(_places),
        "BF": terms["log_bf"].map(exponential),
    }
    if not np.allclose(terms["matched_log_bf"], terms["log_bf"], equal_nan=True):
        columns["matched BF"] = terms["matched_log_bf"].map(exponential)
    median = [f"Median-probability model: {found.median_formula}"]
    failed = found.failures.head(_MOST_PRINTED)
    parts = [Section(title, text=_data(found))]
    if found.path is not None:
        parts.append(Section("Forward path", found.path))
    parts += [
        Section("Best models", _leaders(found), _reading(found)),
        Section("Inclusion", pd.DataFrame(columns), median),
        Section("Priors", text=_priors(found)),
        Section("Method", text=method(found) + troubles(found)),
    ]
    if len(failed):
        parts.append(Section("Failures", failed))
    return parts


def paragraph(found: "Search") -> str:
    best, request = found.models.iloc[0], found.submodels.request
    leader = found.submodels.space.label(found.ranking.models[0])
    ranked = found.inclusion.sort_values(ascending=False, kind="stable")
    terms = listing(f"{name} {_places(value)}" for name, value in ranked.items())
    return " ".join(
        [
            f"We compared the submodels of {request.formula} "
            f"({found.submodels.problem.model.title.lower()}) with bayeszoo and Stan.",
            *_data(found),
            f"The priors were {'; '.join(_priors(found)).replace(' (default)', '')}.",
            *method(found),
            *troubles(found),
            f"The most probable model was {leader}, with probability "
            f"{_places(best['probability'])}.",
            *_reading(found),
            f"The posterior inclusion probabilities were: {terms}.",
        ]
    )


def method(found: "Search") -> list[str]:
    by_method = found.models.groupby("method", sort=False)["probability"]
    parts = [
        f"{len(group):,} {_METHODS.get(str(name), str(name))} (probability {_places(group.sum())})"
        for name, group in by_method
    ]
    uncounted = math.isnan(found.prior.count) or found.prior_inclusion.isna().any()
    sentences = [*_coverage(found), f"Evidence: {'; '.join(parts)}. Seed {found.seed}."]
    if uncounted:
        sentences.append(
            "The models are too many to count, so there are no inclusion Bayes factors."
        )
    return sentences


def troubles(found: "Search") -> list[str]:
    said = []
    if found.exploration and not found.converged:
        said.append(
            "The search did not converge: an inclusion probability has a standard error of "
            f"{found.exploration.error:.3f}, above {ACCEPTABLE_ERROR}. Force or drop some terms."
        )
    if len(found.failures):
        said.append(
            f"{len(found.failures):,} of the models failed: see `failures`. Those with no estimate "
            "at all are left out, so the probabilities are relative to the rest."
        )
    shaky = found.models[~found.models["reliable"]]
    if shaky["probability"].sum() > _DOUBTFUL_MASS:
        said.append(f"The evidence is unreliable for {listing(shaky['formula'], 3)}.")
    return said


def _coverage(found: "Search") -> list[str]:
    scored = f"{len(found.models):,} of {how_many(found.prior.count)} possible models"
    if found.path is not None:
        return [
            f"Forward selection scored {scored}. Probabilities are relative to those alone, and a "
            "better model may lie off the path."
        ]
    if found.exploration is None:
        return [f"Enumeration scored {scored}."]
    run = found.exploration
    return [
        f"A stochastic search ({CHAINS} chains, {run.steps:,} steps) scored {scored}. They hold an "
        f"estimated {run.coverage:.1%} of the probability, if no region escaped every chain.",
        "Between chains, the standard error of an inclusion probability is at most "
        f"{run.error:.4f}.",
    ]


def _leaders(found: "Search") -> pd.DataFrame:
    top, space = found.models.head(_MOST_PRINTED), found.submodels.space
    columns = {
        "model": top.get("notation", pd.Series(map(space.label, found.ranking.models[: len(top)]))),
        "prob": top["probability"].map(_places),
        "log Z": top["log_z"].map(_places),
        "error": top["mcse"].map(_places),
        "method": top["method"],
    }
    return pd.DataFrame(columns).set_axis(range(1, len(top) + 1))


def _reading(found: "Search") -> list[str]:
    if "notation" not in found.models:
        return []
    best = found.models.iloc[0]
    key = ", ".join(f"{letter} = {name}" for name, letter in letters(found.submodels.space).items())
    said = best["independences"]
    reading = "no two factors are independent given the rest" if said == "none" else said
    sentence = f"In {best['notation']}, {reading}."
    return [f"{key}.", sentence] if key else [sentence]


def _data(found: "Search") -> list[str]:
    return data_sentences(replace(found.submodels.problem, cautions=found.cautions))


def _priors(found: "Search") -> list[str]:
    priors = {"models": found.prior.text, **found.submodels.problem.priors}
    return [f"{name} ~ {text}" for name, text in priors.items()]


def _places(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.3f}"
