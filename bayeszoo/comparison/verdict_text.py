"""A comparison in words: its verdicts, its printed table and its paragraph for a paper."""

import math
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from bayeszoo.display import Section, exponential, fixed
from bayeszoo.errors import listing
from bayeszoo.fits.narration import data_sentences
from bayeszoo.support import verdicts

if TYPE_CHECKING:
    from bayeszoo.comparison.comparing import Comparison

# Below this difference in elpd, its standard error is not to be trusted (Sivula et al. 2025).
_SMALL_ELPD = 4


def sections(comparison: "Comparison") -> list[Section]:
    first = next(iter(comparison.fits.values())).problem
    findings = [verdict(comparison), *_on_prediction(comparison)]
    parts = [
        Section("Model comparison", text=data_sentences(replace(first, cautions=[]))),
        Section(table=_printed(comparison), text=findings),
        Section("Priors", text=_priors(comparison)),
    ]
    if comparison.notes:
        parts.append(Section("Notes", text=comparison.notes))
    return parts


def paragraph(comparison: "Comparison") -> str:
    methods = listing(dict.fromkeys(method for method in comparison["method"] if method))
    sentences = [
        f"We compared {len(comparison)} Bayesian models with bayeszoo and Stan, by their "
        f"marginal likelihoods ({methods}) and by leave-one-out cross-validation.",
        verdict(comparison),
        *_on_prediction(comparison),
        f"The priors were {'; '.join(_priors(comparison))}.",
    ]
    return " ".join(sentences)


def verdict(comparison: "Comparison") -> str:
    log_z = comparison["log_z"].dropna().sort_values(ascending=False)
    if len(log_z) < 2:
        return "No verdict from Bayes factors: fewer than two models have a marginal likelihood."
    if shaky := [name for name in log_z.index if not comparison["reliable"][name]]:
        return f"No verdict from Bayes factors: the estimate for {listing(shaky)} is unreliable."
    best, second = log_z.index[:2]
    gap = log_z.iloc[0] - log_z.iloc[1]
    if gap <= 2 * math.hypot(*comparison["mcse"][[best, second]]):
        return f'The data do not separate "{best}" from "{second}".'
    finding = verdicts.verdict(gap, f'"{best}"', f'"{second}"', comparison.scale)
    chances = comparison["probability"]
    return (
        f'{finding} Of these models, "{chances.idxmax()}" has probability '
        f"{_probability(chances.max())}."
    )


def _on_prediction(comparison: "Comparison") -> list[str]:
    scored = pd.DataFrame(comparison).dropna(subset="elpd_loo")
    ranked = scored.sort_values("elpd_loo", ascending=False)
    if len(ranked) < 2:
        return []
    if not ranked["loo_reliable"].all():
        return ["No verdict from LOO, which is unreliable here: see the notes."]
    best, second = ranked.index[:2]
    gap, error = abs(ranked["elpd_diff"].iloc[1]), ranked["se_diff"].iloc[1]
    is_clear = gap > max(_SMALL_ELPD, 2 * error)
    reading = "a clear gap" if is_clear else "too little to tell them apart"
    return [
        f'By LOO, "{best}" predicts best, ahead of "{second}" by {gap:.1f} '
        f"(standard error {error:.1f}): {reading}."
    ]


def _priors(comparison: "Comparison") -> list[str]:
    """Each prior once, with the models that use it wherever the models differ."""
    users: dict[tuple[str, str], list[str]] = {}
    for name, fit in comparison.fits.items():
        for parameter, text in fit.priors.items():
            users.setdefault((parameter, text), []).append(name)
    stated_alike = len({str(fit.problem.request.priors) for fit in comparison.fits.values()}) == 1
    versions = Counter(parameter for parameter, _ in users)
    lines = []
    for (parameter, text), names in users.items():
        shared = stated_alike and versions[parameter] == 1
        where = "" if shared else f", in {listing(names, 3)}"
        lines.append(f"{parameter} ~ {text}{where}")
    return lines or ["as written in the programs"]


def _printed(comparison: "Comparison") -> pd.DataFrame:
    """The table as text, without the columns that are blank for every model."""

    def text(column: str, places: int = 1) -> pd.Series:
        return comparison[column].map(lambda value: fixed(value, places))

    columns = {
        "log Z": text("log_z", 3),
        "error": text("mcse", 4),
        "BF": comparison["log_bf"].map(exponential),
        "against": comparison["against"],
        "prob": comparison["probability"].map(_probability),
        "LOO": text("elpd_loo"),
        "diff": text("elpd_diff"),
        "se": text("se_diff"),
        "stack": text("stacking", 2),
        **{name.upper(): text(name) for name in ("waic", "dic", "aic", "bic")},
    }
    return pd.DataFrame({name: cells for name, cells in columns.items() if cells.any()})


def _probability(value: float) -> str:
    if value < 0.0005:
        return "<0.001"
    return ">0.999" if value > 0.9995 else fixed(value, 3)
