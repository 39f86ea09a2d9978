"""A fit in words: what it prints, and its JSON record."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from bayeszoo.display import Section
from bayeszoo.fits.odds_ratios import coding_sentences, is_table, ratio_name
from bayeszoo.fits.studies import overall_sections
from bayeszoo.inference.sampling.routes import ROUTES
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.shapes import observations_of

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

_MOST_PRINTED = 60


def title(problem: Problem) -> str:
    formula = problem.request.formula
    return f"{problem.model.title}: {formula}" if formula else problem.model.title


def data_sentences(problem: Problem) -> list[str]:
    seen = problem.observations
    if seen is None or problem.bare:
        return problem.notes + problem.cautions
    scored = " LOO leaves out a whole row at a time, and BIC counts rows."
    sentence = f"{size_text(problem)}.{scored if _pooled_trials(problem) else ''}"
    return [sentence, *problem.notes, *problem.cautions]


def size_text(problem: Problem) -> str:
    """How much data there are, as "189 observations"."""
    seen = observations_of(problem)
    if trials := _pooled_trials(problem):
        return f"{trials:,} trials in {_plural(seen.count, 'row')}"
    count = _plural(seen.count, "observation" if seen.unit == "row" else seen.unit)
    return count + (f" in {len(seen.kept):,} weighted rows" if seen.count != len(seen.kept) else "")


def scored_unit(problem: Problem) -> str:
    """What LOO leaves out, and BIC counts."""
    seen = problem.observations
    if _pooled_trials(problem):
        return "row of trials"
    return seen.unit if seen and seen.unit != "row" else "observation"


def _pooled_trials(problem: Problem) -> int | None:
    """The number of binomial trials, if any row holds several."""
    trials, seen = problem.rows.get("trials"), problem.observations
    if seen is None or trials is None or trials.max() <= 1:
        return None
    return int(seen.frequency @ trials[seen.row_of].astype(float))


def sampling_sentence(fit: "Fit") -> str:
    settings = fit.settings
    return (
        f"{_plural(settings.chains, 'chain')} of {settings.draws:,} draws from {ROUTES[fit.route]} "
        f"({fit.posterior.engine_name} engine, seed {settings.seed})."
    )


def sections(fit: "Fit") -> list[Section]:
    table = fit.summary(details=False)
    hidden = sum(len(one.labels) for one in fit.problem.outputs) - min(len(table), _MOST_PRINTED)
    priors = [f"{name} ~ {text}" for name, text in fit.priors.items()]
    more = [f"summary() has {hidden:,} more rows."] if hidden else []
    parts = [Section(title(fit.problem), text=data_sentences(fit.problem))]
    if priors:
        parts.append(Section("Priors", text=priors))
    parts.append(
        Section("Posterior", table.head(_MOST_PRINTED), more + coding_sentences(fit.problem))
    )
    if is_table(fit.problem):
        parts += ratio_sections(fit)
    parts += overall_sections(fit)
    parts.append(Section("Sampling", text=[sampling_sentence(fit), *_checks(fit)]))
    return parts


def ratio_sections(fit: "Fit") -> list[Section]:
    """The odds or rate ratios, where the model has any."""
    if not (ratio := ratio_name(fit.problem)):
        return []
    table = fit.summary(ratios=True).iloc[:, 2:5]
    table = table[~table.index.str.endswith("Intercept")]
    hidden = len(table) - _MOST_PRINTED
    text = [f"summary(ratios=True) has {hidden:,} more rows."] if hidden > 0 else []
    if is_table(fit.problem):
        text.append("Each is against the first level of both factors, with the others held fixed.")
    return [Section(f"{ratio.capitalize()}s", table.head(_MOST_PRINTED), text)]


def _checks(fit: "Fit") -> list[str]:
    return [] if fit.route == "exact" else fit.diagnostics.sentences()


def record(fit: "Fit") -> dict[str, Any]:
    problem, seen = fit.problem, fit.problem.observations
    return {
        "model": problem.model.name,
        "formula": problem.request.formula,
        "observations": seen.count if seen else None,
        "trials": _pooled_trials(problem),
        "unit": scored_unit(problem),
        "notes": problem.notes + problem.cautions,
        "priors": fit.priors,
        "summary": fit.summary(),
        **{part.heading.lower(): part.table for part in overall_sections(fit)},
        "diagnostics": {**asdict(fit.diagnostics), "problems": fit.diagnostics.problems},
        "route": fit.route,
        "engine": fit.posterior.engine_name,
        **asdict(fit.settings),
    }


def _plural(count: int, noun: str) -> str:
    if count != 1:
        noun += "es" if noun.endswith("ch") else "s"
    return f"{count:,} {noun}"
