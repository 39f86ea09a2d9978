"""A fit's paragraph: what was fitted, what was found, and how it was computed."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeszoo.errors import BayesZooError, require_choice
from bayeszoo.fits.narration import size_text
from bayeszoo.fits.odds_ratios import is_table, ratio_name
from bayeszoo.fits.prose import parameter_text
from bayeszoo.fits.prose.changes import Change, Changes
from bayeszoo.fits.prose.phrases import (
    estimate,
    joined,
    mean_name,
    outcome_name,
    sentence,
    values_text,
)
from bayeszoo.fits.prose.predictor_text import Scale, average_sentences, change_sentences
from bayeszoo.fits.studies import Overall, is_meta_analysis
from bayeszoo.inference.sampling.routes import ROUTES
from bayeszoo.problems.coding import MatchCoding, RegressionCoding
from bayeszoo.problems.problem import Output, Problem
from bayeszoo.problems.regression.predictors import MAIN
from bayeszoo.problems.regression.preparing import fitted_formulas

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

Focus = str | Sequence[str] | None
# Estimates in a sentence, before they give way to a range: in passing, and when asked for.
_MOST_LISTED, _MOST_IN_FOCUS = 6, 12
_MOST_PRIORS = 8
_PEOPLE = ("Poisson", "Bradley", "Dirichlet", "Cohen")
# Notes that the paragraph says in its own way.
_SAID = ("Modelling the ", "Each category is compared", "With ")
_TERMS = ("beta", "sd", "cor", "cutpoints")
KEY = "Estimates are posterior medians with 95% credible intervals."


def paragraph(fit: "Fit", found: Sequence[str]) -> str:
    """The findings, between the model and the computation."""
    return " ".join([*_model(fit.problem), KEY, *found, *_priors(fit), *_sampling(fit)])


def focused(fit: "Fit", focus: Focus) -> list[str] | None:
    """The names in `focus`, checked. A term such as "a:b" stands for its columns."""
    if focus is None:
        return None
    problem = fit.problem
    known = {name: [name] for name in problem.coding.columns}
    if isinstance(problem.coding, RegressionCoding):
        formulas = fitted_formulas(problem).values()
        parts = [x for one in formulas for x in (*one.fixed.expressions, *one.groupers)]
        known = {name: [name] for part in parts for name in part.columns}
        known |= {part.text: list(part.columns) for part in parts}
    elif isinstance(problem.coding, MatchCoding):
        known = {name: [name] for name in problem.coding.players}
    known = {one.variable: [one.variable] for one in _others(problem)} | known
    asked: list[Any] = list(focus) if isinstance(focus, list | tuple) else [focus]
    if not asked:
        raise BayesZooError("focus names no predictor. Name one, or leave it out for all.")
    names = []
    for item in asked:
        is_term = isinstance(item, str) and item not in known
        for name in map(str.strip, item.replace("*", ":").split(":")) if is_term else [item]:
            require_choice("focus", name, known)
            names += known[name]
    return list(dict.fromkeys(names))


def findings(fit: "Fit", names: list[str] | None, most_columns: int | None = None) -> list[str]:
    """Sentences on the named predictors, or on all, or on the clearest `most_columns` of them."""
    problem, most = fit.problem, _MOST_IN_FOCUS if names else _MOST_LISTED
    others = _others(problem)
    if is_table(problem):
        can_list = ratio_name(problem) or not any(x[1:] for x in _terms(problem))
        many = ["The model has too many odds ratios to list."]
        found = parameter_text.association_sentences(fit, names, most) if can_list else many
    elif isinstance(problem.coding, RegressionCoding):
        found = _regression(fit, names, most, most_columns)
        found += parameter_text.group_sentences(fit, names, most)
    elif isinstance(problem.coding, MatchCoding):
        found = parameter_text.ranking_sentences(fit, names)
    else:
        found, names = [], None if set(names or ()) & set(problem.coding.columns) else names
    others = [one for one in others if names is None or one.variable in names]
    return found + parameter_text.parameter_sentences(fit, others[: 2 * most], most)


def _regression(
    fit: "Fit", names: list[str] | None, most: int, most_columns: int | None
) -> list[str]:
    problem, changes = fit.problem, Changes(fit)
    pooled = _pooled(fit) if is_meta_analysis(problem) and names is None else []
    if not changes.names:
        return (pooled or _overall(fit)) if names is None else []
    chosen = [name for name in names or changes.names if name in changes.names]
    found, sentences = changes.of(chosen), pooled
    if most_columns and not names and len(chosen) > most_columns:
        clearest = dict.fromkeys(one.name for one in sorted(found, key=_clarity, reverse=True))
        sentences.append(
            f"These are the {most_columns} clearest of {len(chosen):,} predictors, so their "
            "effects may be overstated."
        )
        chosen = list(clearest)[:most_columns]
        found = [one for one in found if one.name in chosen]
    # A difference on a link scale means little to a reader without the predictions.
    obscure = "link" in Scale.of(problem, MAIN).measure and len(chosen) <= _MOST_LISTED
    if names:
        found.sort(key=lambda one: chosen.index(one.name))
    sentences += change_sentences(problem, found, most)
    for name in chosen if names or obscure else ():
        sentences += average_sentences(changes, name)
    formula = changes.formulas[MAIN]
    rest = [x for x in formula.columns(False) if x in changes.names and x not in chosen]
    if names and chosen and rest:
        listed = joined(rest) if len(rest) <= most else f"{len(rest):,} other predictors"
        sentences.append(f"The model also included {listed}.")
    groups = dict.fromkeys(part.name for part in formula.groupers)
    if groups and chosen and Scale.of(problem, MAIN).is_ratio:
        sentences.append(f"The ratios hold within a level of {joined(groups)}.")
    return sentences


def _clarity(change: Change) -> float:
    """The largest of its effects, in posterior standard deviations."""
    with np.errstate(invalid="ignore"):
        sizes = np.abs(change.draws.mean(axis=-1)) / change.draws.std(axis=-1)
    return float(np.nan_to_num(sizes).max())


def _overall(fit: "Fit") -> list[str]:
    """The one prediction of a regression that has no predictors."""
    problem = fit.problem
    typical = {"groups": "typical"} if fitted_formulas(problem)[MAIN].groups else {}
    draws = fit.means(**typical).draws.to_numpy().T  # type: ignore[arg-type]
    places = [f"for {name}" for name in problem.categories] or [""]
    subject = mean_name(problem)
    text = values_text(subject, list(zip(places, draws, strict=True)), _MOST_LISTED)
    return [sentence("in a typical group, " * bool(typical) + text)]


def _pooled(fit: "Fit") -> list[str]:
    """A meta-analysis's overall effect, and its prediction interval."""
    if (overall := Overall.of(fit.problem)) is None:
        return []
    effect, new = map(estimate, overall.draws(fit).to_numpy().T)
    prediction = f", and that predicted for a new study was {new}" * (new != effect)
    return [f"The pooled {outcome_name(fit.problem)}{overall.where} was {effect}{prediction}."]


def _terms(problem: Problem) -> Sequence[Sequence[object]]:
    return fitted_formulas(problem)[MAIN].fixed.terms


def _others(problem: Problem) -> list[Output]:
    """The parameters that are neither a regression's terms nor players' abilities."""
    told = {RegressionCoding: _TERMS, MatchCoding: ("ability",)}.get(type(problem.coding), ())
    return [one for one in problem.outputs if not one.detail and one.variable not in told]


def _model(problem: Problem) -> list[str]:
    title, request = problem.model.title, problem.request
    if problem.bare:
        return [f"We fitted the Stan program {title} with bayeszoo.", *problem.cautions]
    name = title if title.startswith(_PEOPLE) else title[0].lower() + title[1:]
    name += "" if name.endswith(("regression", "model", "analysis")) else " model"
    declared = (
        *problem.model.declaration.get("predictors", ()),
        *problem.model.declaration.get("options", ()),
    )
    stated = [f"{key}: {request.options[key]}" for key in declared if key in request.options]
    about = "; ".join(filter(None, [request.formula, *stated]))
    size = f" to {size_text(problem)}" if problem.observations else ""
    sentences = [f"We fitted a Bayesian {name}{f' ({about})' if about else ''}{size}."]
    if problem.model.declaration.get("response") == "ordered":
        lowest, *_, highest = problem.categories
        sentences.append(f"The categories ran from {lowest} to {highest}.")
    notes = [note for note in problem.notes if not note.startswith(_SAID)]
    return [*sentences, *map(_as_sentence, [*notes, *problem.cautions])]


def _as_sentence(note: str) -> str:
    """A printed note may be a fragment, such as "7 players." or "Dropped 2 rows."."""
    if note.startswith("Dropped "):
        return f"We d{note[1:]}"
    return f"There were {note}" if re.match(r"[\d,]+ (people in|players\.)", note) else note


def _priors(fit: "Fit") -> list[str]:
    if not fit.priors:
        return []
    texts = []
    for name, prior in list(fit.priors.items())[:_MOST_PRIORS]:
        # The g-prior's name defines it, without each slope's sd.
        prior = prior.removesuffix(" (default)").partition(", normal about zero")[0]
        prior, _, where = prior.partition(", at the mean")
        prior = prior.replace(" T[0, ]", " above zero")
        prior, step, rest = prior.partition(" for the whole rise")
        texts.append(
            f"{prior} for {name}{step and ' overall'}{rest}{where and ' at the mean'}{where}"
        )
    texts += ["and others"] * (len(fit.priors) > _MOST_PRIORS)
    whose = "were" if fit.problem.request.priors else "were bayeszoo's defaults"
    return [f"The priors {whose}: {'; '.join(texts)}."]


def _sampling(fit: "Fit") -> list[str]:
    count = f"{len(fit.posterior.points):,}"
    if fit.route == "exact":
        return [f"We took {count} {ROUTES[fit.route]}, using bayeszoo."]
    found = fit.diagnostics
    text = f"We took {count} draws from {ROUTES[fit.route]}, using bayeszoo and Stan"
    if found.problems or found.modes > 1:
        return [f"{text}.", *found.sentences()]
    shown = fit.summary(details=False)
    r_hat = math.ceil(1000 * max([found.r_hat, *shown["r_hat"].dropna()])) / 1000
    ess = math.floor(min([found.ess, *shown[["ess_bulk", "ess_tail"]].min(axis=1).dropna()]))
    return [
        f"{text}; R-hat was at most {r_hat:.3f} and the effective sample size at least {ess:,}."
    ]
