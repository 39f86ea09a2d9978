"""A fit in words: what it prints, its paragraph for a paper, and its JSON record."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from bayeszoo.display import Section, number
from bayeszoo.problem import Problem
from bayeszoo.sampling.routes import ROUTES

if TYPE_CHECKING:
    from bayeszoo.result import Fit

_MOST_PRINTED = 60
_MOST_NARRATED = 8


def title(problem: Problem) -> str:
    return problem.model.title + (f": {problem.request.formula}" if problem.request.formula else "")


def data_sentences(problem: Problem) -> list[str]:
    seen = problem.observations
    if seen is None or not problem.rows:
        return problem.notes + problem.cautions
    count = f"{seen.count:,} observations" if seen.unit == "row" else _plural(seen.count, seen.unit)
    rows = f" in {len(seen.kept):,} weighted rows" if seen.count != len(seen.kept) else ""
    return [f"{count}{rows}.", *problem.notes, *problem.cautions]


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
    checks = [] if fit.route == "exact" else fit.diagnostics.sentences()
    more = [f"summary() has {hidden:,} more rows."] * bool(hidden)
    return [
        Section(title(fit.problem), text=data_sentences(fit.problem)),
        *[Section("Priors", text=priors)] * bool(priors),
        Section("Posterior", table.head(_MOST_PRINTED), more),
        Section("Sampling", text=[sampling_sentence(fit), *checks]),
    ]


def paragraph(fit: "Fit") -> str:
    problem = fit.problem
    ratio = problem.model.declaration.get("ratio")
    slopes = [name for name in problem.encoding.get("columns", []) if name != "Intercept"]
    table = fit.summary(ratios=bool(ratio and slopes), details=False)
    if slopes:
        table = table[[not name.endswith("Intercept") for name in table.index]]
    what = f"{ratio}s" if ratio and slopes else "parameters"
    estimates = "; ".join(
        f"{name} {number(row['50%'])} [{number(row['2.5%'])}, {number(row['97.5%'])}]"
        for name, row in table.head(_MOST_NARRATED).iterrows()
    )
    priors = "; ".join(f"{name}: {text}" for name, text in fit.priors.items()).replace(
        " (default)", ""
    )
    checks = [] if fit.route == "exact" else fit.diagnostics.sentences()
    return " ".join(
        [
            f"We fitted a Bayesian model ({title(problem)}) with bayeszoo and Stan.",
            *data_sentences(problem),
            *[f"The priors were {priors}."] * bool(priors),
            f"We took {sampling_sentence(fit)}",
            *checks,
            f"Posterior medians of the {what}, with 95% credible intervals, were: {estimates}"
            + ("; the rest are in the table." if len(table) > _MOST_NARRATED else "."),
        ]
    )


def record(fit: "Fit") -> dict[str, Any]:
    problem, seen = fit.problem, fit.problem.observations
    return {
        "model": problem.model.name,
        "formula": problem.request.formula,
        "observations": seen and seen.count,
        "notes": problem.notes + problem.cautions,
        "priors": fit.priors,
        "summary": fit.summary(),
        "diagnostics": {**asdict(fit.diagnostics), "problems": fit.diagnostics.problems},
        "route": fit.route,
        "engine": fit.posterior.engine_name,
        **asdict(fit.settings),
    }


def _plural(count: int, noun: str) -> str:
    ending = "es" if noun.endswith("ch") else "s"
    return f"{count:,} {noun}{ending * (count != 1)}"
