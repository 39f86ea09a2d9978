"""compare(): fits of the same observations, side by side."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayeszoo.comparison import comparability, verdict_text
from bayeszoo.comparison.averaged_predictions import averaged_predictions
from bayeszoo.comparison.sensitivity import influence, of_comparison
from bayeszoo.display import Result, Section
from bayeszoo.errors import EvidenceError, ModelError, listing, require_choice, warn
from bayeszoo.fits import narration
from bayeszoo.fits.fit import Fit
from bayeszoo.fits.fitting import fit_problem, make_request
from bayeszoo.fits.scoring import Accuracy
from bayeszoo.fits.verification import vouched
from bayeszoo.inference.sampling.settings import Settings
from bayeszoo.numerics.criteria import stacking_weights, total_and_error
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.numerics.weights import normalised
from bayeszoo.problems.catalog import load_model
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.shapes import inputs_for
from bayeszoo.reading.datasets import load_data
from bayeszoo.support.arrays import Floats
from bayeszoo.support.executors import require_placement, run_all
from bayeszoo.support.validation import choose_seed
from bayeszoo.support.verdicts import SCALES, strength

_CRITERIA = ["aic", "bic", "dic", "waic", "looic"]
_RELIABILITY = {"stacking": "loo_reliable", "probability": "reliable"}  # of each kind of weight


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
        return verdict_text.verdict(self)

    def relative_to(self, name: str) -> pd.DataFrame:
        """The differences from one model, instead of from the best.

        Parameters
        ----------
        name
            That model's name.

        Returns
        -------
        pandas.DataFrame
            `log_bf`, `elpd_diff` and `se_diff` for each model.
        """
        require_choice("model", name, self.fits)
        loos = {key: self.fits[key].loo() for key in self["elpd_loo"].dropna().index}
        problem = self.fits[name].problem
        gaps = [_loo_gap(loos.get(key), loos.get(name), problem) for key in self.index]
        table = pd.DataFrame(gaps, self.index, ["elpd_diff", "se_diff"])
        table.insert(0, "log_bf", self["log_z"] - self["log_z"][name])
        return table

    def predict(
        self,
        new: Any = None,
        weights: str = "stacking",
        *,
        kind: str = "mean",
        level: float = 0.95,
        groups: str | None = None,
    ) -> pd.DataFrame:
        """A prediction for each row from a mixture of the models.

        Parameters
        ----------
        new, kind, level, groups
            As in `Fit.predict`.
        weights
            "stacking" for the mixture that predicts best by LOO, or "probability" for the models'
            posterior probabilities.

        Returns
        -------
        pandas.DataFrame
            As from `Fit.predict`. Its intervals include the disagreement between the models.
        """
        require_choice("weights", weights, _RELIABILITY)
        if blank := list(self.index[self[weights].isna()]):
            raise EvidenceError(
                f"{listing(blank)} has no {weights} weight: see the comparison's notes. Use the "
                "other weights, or compare without it."
            )
        if shaky := list(self.index[~self[_RELIABILITY[weights]]]):
            warn(f"The {weights} weights rest on an unreliable estimate for {listing(shaky)}.")
        return averaged_predictions(self.fits, self[weights], new, kind, level, groups)

    def sensitivity(
        self,
        scales: Sequence[float] | None = None,
        priors: Sequence[Mapping[str, str]] | None = None,
        *,
        workers: int | None = None,
        executor: Any = None,
    ) -> pd.DataFrame:
        """Each model's evidence and Bayes factor under other priors.

        Parameters
        ----------
        scales, priors, workers, executor
            As in `Fit.sensitivity`.

        Returns
        -------
        pandas.DataFrame
            A row for each prior and model.
        """
        require_placement(workers, executor)
        return of_comparison(self, scales, priors, workers=workers, executor=executor)

    def influence(self, first: str | None = None, second: str | None = None) -> pd.DataFrame:
        """How much one observation of each row adds to the log Bayes factor of two models.

        Parameters
        ----------
        first, second
            The models' names; by default the best two.

        Returns
        -------
        pandas.DataFrame
            The rows, the most influential first.
        """
        return influence(self, first, second)

    def sections(self) -> list[Section]:
        return verdict_text.sections(self)

    def plots(self) -> dict[str, str]:
        weighed = {"sensitivity": "sensitivity.of_comparison"} if self["log_z"].count() > 1 else {}
        return {"compare": "models.compare", **weighed}

    def report_plots(self) -> dict[str, dict[str, Any]]:
        return {"compare": {}}  # The sensitivity plot would mean more fits.

    def report_sections(self) -> list[Section]:
        rows = {
            name: {
                "model": narration.title(fit.problem),
                "draws": len(fit.posterior.points),
                "r_hat": f"{fit.diagnostics.r_hat:.3f}",
                "ess": round(fit.diagnostics.ess),
                "divergences": fit.diagnostics.divergences,
            }
            for name, fit in self.fits.items()
        }
        table = pd.DataFrame.from_dict(rows, orient="index")
        note = "Each diagnostic is the worst over the parameters."
        return [*self.sections(), Section("Models and diagnostics", table, [note])]

    def paragraph(self) -> str:
        return verdict_text.paragraph(self)

    def record(self) -> dict[str, Any]:
        seeds = {name: fit.seed for name, fit in self.fits.items()}
        table = pd.DataFrame(self)
        return {"models": table, "verdict": self.verdict(), "notes": self.notes, "seeds": seeds}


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
    observed: str | Sequence[str] | None = None,
    assume_normalised: bool = False,
    workers: int | None = None,
    executor: Any = None,
) -> Comparison:
    """Compare fits of the same observations by marginal likelihood, LOO and information criteria.

    Parameters
    ----------
    fits, more
        Two or more fits: in a dict by name, in a list, or one after another.
    prior
        The models' prior probabilities; equal by default.
    scale
        The wording of Bayes factors: "kass_raftery" or "jeffreys".
    observed, assume_normalised
        For the programs of your own among the fits, as in `Fit.evidence`.
    workers, executor
        A number of local processes; or an Executor, a Dask client or a scheduler's address.

    Returns
    -------
    Comparison
        A DataFrame with a row for each model.
    """
    named = comparability.named_fits([fits, *more] if more else fits)
    named = {name: vouched(fit, observed, assume_normalised) for name, fit in named.items()}
    require_choice("scale", scale, SCALES)
    log_prior = comparability.log_prior(prior, list(named))
    notes = comparability.require_same_observations(named)
    outcomes = run_all(
        _score, named.values(), label="Scoring models", workers=workers, executor=executor
    )
    scored = {name: outcome.result() for name, outcome in zip(named, outcomes, strict=True)}
    if not any(one.evidence or one.loo for one in scored.values()):
        raise EvidenceError(" ".join(next(iter(scored.values())).notes))
    columns = _evidence_columns(list(scored.values()), log_prior, scale)
    columns |= _loo_columns(list(scored.values()), next(iter(named.values())).problem)
    columns |= {name: [one.criteria[name] for one in scored.values()] for name in _CRITERIA}
    comparison = Comparison(columns, pd.Index(list(named), name="model"))
    comparison.fits, comparison.scale, comparison.log_prior = named, scale, log_prior
    comparison.notes = notes + _merged_notes(scored)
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

    Parameters
    ----------
    model, data, method, engine, chains, draws, seed, options
        As in `fit`.
    formulas
        Two or more, in a list or in a dict by name.
    priors
        As in `fit`. Each applies to the models that have its parameter.
    prior, scale, workers, executor
        As in `compare`.

    Returns
    -------
    Comparison
        A DataFrame with a row for each formula.
    """
    found, frame = load_model(model), load_data(data)
    if not found.declaration:
        raise ModelError(
            f"{found.name}.stan takes no formula. Fit each program, then compare the fits."
        )
    named = comparability.named_formulas(formulas)
    settings = Settings(choose_seed(seed), chains, draws, method)
    require_choice("scale", scale, SCALES)
    comparability.log_prior(prior, list(named))
    requests = [make_request(found, text, priors, engine, options) for text in named.values()]
    frame, dropped = comparability.shared_rows(found, frame, requests)
    for caution in dropped:
        warn(caution)
    with found.locating():
        problems = [inputs_for(found).prepare(found, frame, r) for r in requests]
    comparability.require_priors_used(problems)
    comparability.require_same_problems(dict(zip(named, problems, strict=True)))
    if improper := dict.fromkeys(name for one in problems for name in one.improper):
        warn(
            f"The prior on {listing(improper)} is improper, so the models that have it get no "
            "Bayes factor, only LOO and the criteria. Give it a proper prior for both."
        )
    outcomes = run_all(
        _fit_and_score,
        problems,
        shared=settings,
        label="Fitting",
        workers=workers,
        executor=executor,
    )
    fits = {name: outcome.result() for name, outcome in zip(named, outcomes, strict=True)}
    for fit in fits.values():
        fit.given = frame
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
    if not fit.problem.bare or "log_lik" in fit.posterior.values:
        loo, criteria = fit.loo(), fit.criteria()
        notes += loo.notes
    else:
        notes.append("LOO and the criteria need a log_lik vector in the generated quantities.")
    return _Scored(evidence, loo, criteria, notes)


def _merged_notes(scored: Mapping[str, _Scored]) -> list[str]:
    """Each note once, naming its models unless it applies to all of them."""
    models_of: dict[str, list[str]] = {}
    for name, one in scored.items():
        for note in one.notes:
            models_of.setdefault(note, []).append(name)
    return [
        note if len(names) == len(scored) else f"{listing(names)}: {note}"
        for note, names in models_of.items()
    ]


def _evidence_columns(scored: list[_Scored], log_prior: Floats, scale: str) -> dict[str, Any]:
    found = [one.evidence or Evidence(math.nan, math.nan, "", False) for one in scored]
    log_z = np.array([one.log_z for one in found])
    log_bf = log_z - max(log_z[np.isfinite(log_z)], default=math.nan)
    trusted = all(one.reliable for one in found if math.isfinite(one.log_z))
    return {
        "log_z": log_z,
        "mcse": [one.mcse for one in found],
        "log_bf": log_bf,
        "against": [strength(x, scale) if trusted and x < 0 else "" for x in log_bf],
        "probability": normalised(log_bf + log_prior),
        "method": [one.method for one in found],
        "reliable": [one.reliable for one in found],
    }


def _loo_columns(scored: list[_Scored], problem: Problem) -> dict[str, Any]:
    loos = [one.loo for one in scored]
    best = max((loo for loo in loos if loo), key=lambda loo: loo.elpd, default=None)
    gaps = [_loo_gap(loo, best, problem) for loo in loos]
    return {
        "elpd_loo": [loo.elpd if loo else math.nan for loo in loos],
        "elpd_diff": [difference for difference, _ in gaps],
        "se_diff": [error for _, error in gaps],
        "p_loo": [loo.p if loo else math.nan for loo in loos],
        "loo_reliable": [loo.reliable if loo else False for loo in loos],
        "stacking": _stacking(loos, problem),
    }


def _stacking(loos: list[Accuracy | None], problem: Problem) -> Floats:
    weights, scored = np.full(len(loos), math.nan), {at: x for at, x in enumerate(loos) if x}
    if len(scored) > 1:
        pointwise = np.column_stack([loo.pointwise for loo in scored.values()])
        if np.isfinite(pointwise.max(axis=1)).all():
            weights[list(scored)] = stacking_weights(pointwise, _frequency(problem, len(pointwise)))
    return weights


def _frequency(problem: Problem, rows: int) -> Floats:
    seen = problem.observations if not problem.bare else None
    return seen.frequency if seen else np.ones(rows)


def _loo_gap(loo: Accuracy | None, other: Accuracy | None, problem: Problem) -> tuple[float, float]:
    """The difference in elpd and its standard error."""
    if loo is None or other is None:
        return math.nan, math.nan
    return total_and_error(loo.pointwise - other.pointwise, _frequency(problem, len(loo.pointwise)))
