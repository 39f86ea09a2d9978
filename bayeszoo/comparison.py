"""compare(): fits of the same observations, side by side."""

import math
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayeszoo import comparability
from bayeszoo.arrays import Floats
from bayeszoo.catalog import load_model
from bayeszoo.datasets import load_data
from bayeszoo.display import Result, Section, exponential, fixed
from bayeszoo.errors import BayesZooWarning, EvidenceError, ModelError, listing, require_choice
from bayeszoo.executors import run_all
from bayeszoo.fitting import fit_problem, make_request
from bayeszoo.inputs import inputs_for
from bayeszoo.narration import data_sentences
from bayeszoo.numerics.criteria import total_and_error
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.problem import Problem
from bayeszoo.result import Fit
from bayeszoo.sampling.settings import Settings, choose_seed
from bayeszoo.scoring import Accuracy
from bayeszoo.verdicts import strength, verdict

_CRITERIA = ["aic", "bic", "dic", "waic", "looic"]
# Below this difference in elpd, its standard error is not to be trusted (Sivula et al. 2025).
_SMALL_ELPD = 4


class Comparison(Result, pd.DataFrame):  # type: ignore[misc]
    """A DataFrame with a row for each model, in the order given. `fits` holds the fits."""

    _metadata: ClassVar[list[str]] = ["fits", "notes", "scale", "log_prior"]
    fits: dict[str, Fit]
    notes: list[str]
    scale: str
    log_prior: Floats
    to_dict = pd.DataFrame.to_dict  # type: ignore[assignment]

    def verdict(self) -> str:
        """What the Bayes factors say, in a sentence or two."""
        log_z = self["log_z"].dropna().sort_values(ascending=False)
        if len(log_z) < 2:
            return (
                "No verdict from Bayes factors: fewer than two models have a marginal likelihood."
            )
        if shaky := list(log_z.index[~self["reliable"][log_z.index]]):
            return (
                f"No verdict from Bayes factors: the estimate for {listing(shaky)} is unreliable."
            )
        (best, second), gap = log_z.index[:2], log_z.iloc[0] - log_z.iloc[1]
        if gap <= 2 * math.hypot(*self["mcse"][[best, second]]):
            return f'The data do not separate "{best}" from "{second}".'
        likeliest = self["probability"].idxmax()
        return verdict(gap, f'"{best}"', f'"{second}"', self.scale) + (
            f' Of these models, "{likeliest}" has probability '
            f"{_probability(self['probability'].max())}."
        )

    def relative_to(self, name: str) -> pd.DataFrame:
        """`log_bf`, `elpd_diff` and `se_diff` against a named model instead of the best."""
        require_choice("model", name, self.fits)
        loos = {key: self.fits[key].loo() for key in self["elpd_loo"].dropna().index}
        problem = self.fits[name].problem
        gaps = [_loo_gap(loos.get(key), loos.get(name), problem) for key in self.index]
        table = pd.DataFrame(gaps, self.index, ["elpd_diff", "se_diff"])
        table.insert(0, "log_bf", self["log_z"] - self["log_z"][name])
        return table

    def sensitivity(
        self,
        scales: Sequence[float] | None = None,
        priors: Sequence[Mapping[str, str]] | None = None,
        **executing: Any,
    ) -> pd.DataFrame:
        """Each model's evidence and Bayes factor at other scales of the prior, or other priors."""
        from bayeszoo.sensitivity import of_comparison

        return of_comparison(self, scales, priors, **executing)

    def influence(self, first: str | None = None, second: str | None = None) -> pd.DataFrame:
        """How much one observation of each row adds to the log Bayes factor of two models."""
        from bayeszoo.sensitivity import influence

        return influence(self, first, second)

    def sections(self) -> list[Section]:
        some = next(iter(self.fits.values())).problem
        shared = data_sentences(replace(some, cautions=[]))
        return [
            Section("Model comparison", text=shared),
            Section(table=self._printed(), text=[self.verdict(), *self._on_prediction()]),
            Section("Priors", text=self._priors()),
            *[Section("Notes", text=self.notes)] * bool(self.notes),
        ]

    def paragraph(self) -> str:
        methods = listing(dict.fromkeys(self["method"].replace("", None).dropna()))
        return " ".join(
            [
                f"We compared {len(self)} Bayesian models with bayeszoo and Stan, by their "
                f"marginal likelihoods ({methods}) and by leave-one-out cross-validation.",
                f"The priors were {'; '.join(self._priors())}.",
                self.verdict(),
                *self._on_prediction(),
            ]
        )

    def record(self) -> dict[str, Any]:
        seeds = {name: fit.seed for name, fit in self.fits.items()}
        table = pd.DataFrame(self)
        return {"models": table, "verdict": self.verdict(), "notes": self.notes, "seeds": seeds}

    def _priors(self) -> list[str]:
        users: dict[str, list[str]] = {}
        for name, fit in self.fits.items():
            for key, text in fit.priors.items():
                users.setdefault(f"{key} ~ {text}", []).append(name)
        alike = len({str(fit.problem.request.priors) for fit in self.fits.values()}) == 1
        keys = [line.partition(" ~ ")[0] for line in users]
        return [
            line + f", in {listing(names, 3)}" * (keys.count(key) > 1 or not alike)
            for key, (line, names) in zip(keys, users.items(), strict=True)
        ] or ["as written in the programs"]

    def _on_prediction(self) -> list[str]:
        ranked = (
            pd.DataFrame(self).dropna(subset="elpd_loo").sort_values("elpd_loo", ascending=False)
        )
        if len(ranked) < 2:
            return []
        if not ranked["loo_reliable"].all():
            return ["No verdict from LOO, which is unreliable here: see the notes."]
        (best, second), gap, error = ranked.index[:2], *ranked.iloc[1][["elpd_diff", "se_diff"]]
        clear = (
            "a clear gap" if -gap > max(_SMALL_ELPD, 2 * error) else "too little to tell them apart"
        )
        return [
            f'By LOO, "{best}" predicts best, ahead of "{second}" by {abs(gap):.1f} '
            f"(standard error {error:.1f}): {clear}."
        ]

    def _printed(self) -> pd.DataFrame:
        def text(column: str, places: int = 1) -> pd.Series:
            return self[column].map(lambda value: fixed(value, places))

        columns = {
            "log Z": text("log_z", 3),
            "error": text("mcse", 4),
            "BF": self["log_bf"].map(exponential),
            "against": self["against"],
            "prob": self["probability"].map(_probability),
            "LOO": text("elpd_loo"),
            "diff": text("elpd_diff"),
            "se": text("se_diff"),
            **{name.upper(): text(name) for name in ("waic", "dic", "aic", "bic")},
        }
        return pd.DataFrame({name: cells for name, cells in columns.items() if cells.any()})


@dataclass(frozen=True)
class _Scored:
    evidence: Evidence | None
    loo: Accuracy | None
    criteria: pd.Series
    notes: list[str]


def compare(
    fits: Mapping[str, Fit] | Sequence[Fit] | Fit,
    *more: Fit,
    prior: Mapping[str, float] | Sequence[float] | None = None,
    scale: str = "kass_raftery",
    **executing: Any,
) -> Comparison:
    """Compare fits of the same observations by marginal likelihood, LOO and information criteria.

    `prior` gives prior model probabilities, equal by default. `scale` words the Bayes factors:
    "kass_raftery" or "jeffreys". `workers` or `executor` choose where the scoring runs.
    """
    named = comparability.named_fits([fits, *more] if more else fits)
    strength(0, scale)
    log_prior = comparability.log_prior(prior, list(named))
    notes = comparability.require_same_observations(named)
    outcomes = run_all(_score, named.values(), label="Scoring models", **executing)
    scored = {name: outcome.result() for name, outcome in zip(named, outcomes, strict=True)}
    if not any(one.evidence or one.loo for one in scored.values()):
        raise EvidenceError(" ".join(next(iter(scored.values())).notes))
    columns = _evidence_columns(list(scored.values()), log_prior, scale)
    columns |= _loo_columns(list(scored.values()), next(iter(named.values())).problem)
    columns |= {name: [one.criteria[name] for one in scored.values()] for name in _CRITERIA}
    comparison = Comparison(columns, pd.Index(list(named), name="model"))
    remarks: dict[str, list[str]] = {}
    for name, one in scored.items():
        for note in one.notes:
            remarks.setdefault(note, []).append(name)
    notes += [
        note if len(who) == len(named) else f"{listing(who)}: {note}"
        for note, who in remarks.items()
    ]
    comparison.fits, comparison.notes, comparison.scale = named, notes, scale
    comparison.log_prior = log_prior
    return comparison


def compare_formulas(
    model: str | os.PathLike[str],
    data: Any,
    formulas: Sequence[str] | Mapping[str, str],
    *,
    priors: Mapping[str, str] | None = None,
    prior: Mapping[str, float] | Sequence[float] | None = None,
    scale: str = "kass_raftery",
    method: str = "auto",
    engine: str = "auto",
    chains: int = 4,
    draws: int = 1000,
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
    **options: Any,
) -> Comparison:
    """Fit each formula to the rows that all of them can use, and compare the fits.

    Each of `priors` applies to the models that have its parameter. See `fit` and `compare`.
    """
    found, frame = load_model(model), load_data(data)
    if not found.declaration:
        raise ModelError(
            f"{found.name}.stan takes no formula. Fit each program, then compare the fits."
        )
    named = comparability.named_formulas(formulas)
    settings = Settings(choose_seed(seed), chains, draws, method)
    strength(0, scale)
    comparability.log_prior(prior, list(named))
    requests = [make_request(found, text, priors, engine, options) for text in named.values()]
    frame, dropped = comparability.shared_rows(found, frame, requests)
    for caution in dropped:
        warnings.warn(caution, BayesZooWarning, stacklevel=2)
    with found.locating():
        problems = [inputs_for(found).prepare(found, frame, r) for r in requests]
    comparability.require_priors_used(problems)
    comparability.require_same_problems(dict(zip(named, problems, strict=True)))
    executing: dict[str, Any] = {"workers": workers, "executor": executor}
    outcomes = run_all(_fit_and_score, problems, shared=settings, label="Fitting", **executing)
    fits = {name: outcome.result() for name, outcome in zip(named, outcomes, strict=True)}
    comparison = compare(fits, prior=prior, scale=scale, workers=1)
    comparison.notes[:0] = dropped
    return comparison


def _fit_and_score(problem: Problem, settings: Settings) -> Fit:
    fit = fit_problem(problem, settings)
    _score(fit)  # The fit keeps its scores, so they travel back from a worker with it.
    return fit


def _score(fit: Fit) -> _Scored:
    evidence, loo, criteria = None, None, pd.Series(math.nan, _CRITERIA)
    notes = fit.problem.cautions + ([] if fit.route == "exact" else fit.diagnostics.problems)
    try:
        evidence = fit.evidence()
        notes += evidence.notes
    except EvidenceError as error:
        notes.append(str(error))
    if fit.problem.rows or "log_lik" in fit.posterior.values:
        loo, criteria = fit.loo(), fit.criteria()
        notes += loo.notes
    else:
        notes.append("LOO and the criteria need a log_lik vector in the generated quantities.")
    return _Scored(evidence, loo, criteria, notes)


def _evidence_columns(scored: list[_Scored], log_prior: Floats, scale: str) -> dict[str, Any]:
    found = [one.evidence or Evidence(math.nan, math.nan, "", False) for one in scored]
    log_z = np.array([one.log_z for one in found])
    log_bf = log_z - max(log_z[np.isfinite(log_z)], default=math.nan)
    log_posterior = log_bf + log_prior
    weights = np.exp(log_posterior - max(log_posterior[np.isfinite(log_posterior)], default=0))
    trusted = all(one.reliable for one in found if math.isfinite(one.log_z))
    return {
        "log_z": log_z,
        "mcse": [one.mcse for one in found],
        "log_bf": log_bf,
        "against": [strength(x, scale) if trusted and x < 0 else "" for x in log_bf],
        "probability": weights / (np.nansum(weights) or math.nan),
        "method": [one.method for one in found],
        "reliable": [one.reliable for one in found],
    }


def _loo_columns(scored: list[_Scored], problem: Problem) -> dict[str, Any]:
    loos = [one.loo for one in scored]
    best = max((loo for loo in loos if loo), key=lambda loo: loo.elpd, default=None)
    rows = []
    for loo in loos:
        gap = _loo_gap(loo, best, problem)
        rows.append((loo.elpd, *gap, loo.p, loo.reliable) if loo else (*[math.nan] * 4, False))
    names = ("elpd_loo", "elpd_diff", "se_diff", "p_loo", "loo_reliable")
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def _loo_gap(loo: Accuracy | None, other: Accuracy | None, problem: Problem) -> tuple[float, float]:
    """The difference in elpd and its standard error."""
    if loo is None or other is None:
        return math.nan, math.nan
    seen = problem.observations if problem.rows else None
    frequency = seen.frequency if seen else np.ones(len(loo.pointwise))
    return total_and_error(loo.pointwise - other.pointwise, frequency)


def _probability(value: float) -> str:
    if math.isnan(value):
        return ""
    return "<0.001" if value < 0.0005 else ">0.999" if value > 0.9995 else f"{value:.3f}"
