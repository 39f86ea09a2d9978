"""The evidence of many models: a screen of all, and a refinement of those that matter."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayeszoo.errors import EvidenceError
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.numerics.weights import normalised
from bayeszoo.searching.submodels import Submodels
from bayeszoo.support.arrays import Array, Floats
from bayeszoo.support.executors import run_all

REFINED_MASS = 0.999
MOST_REFINED = 400
# The error allowed in a model's probability, and the limits this sets on that of its log evidence.
_PROBABILITY_ERROR, _TIGHTEST, LOOSEST = 0.0005, 0.004, 0.02
_RIDGE = 0.1


@dataclass
class Scores:
    """What is known of each model so far. It holds numbers, never draws."""

    submodels: Submodels
    executing: Mapping[str, Any]
    screened: dict[int, float] = field(default_factory=dict)  # NaN where the screen failed
    refined: dict[int, Evidence] = field(default_factory=dict)
    errors: dict[int, str] = field(default_factory=dict)

    def screen(self, models: Sequence[int]) -> None:
        if self.submodels.method == "fit":
            self.refine(dict.fromkeys(models, LOOSEST))
            lost = dict.fromkeys(models, math.nan)
            self.screened |= lost | {one: self.log_z(one) for one in models if one in self.refined}
            return
        size = self.submodels.batch
        batches = [models[at : at + size] for at in range(0, len(models), size)]
        outcomes = run_all(
            _screen, batches, shared=self.submodels, label="Screening models", **self.executing
        )
        for batch, outcome in zip(batches, outcomes, strict=True):
            if outcome.error:
                self.errors |= dict.fromkeys(batch, message(outcome.error))
            values = [math.nan] * len(batch) if outcome.error else outcome.result().tolist()
            self.screened.update(zip(batch, values, strict=True))

    def refine(self, targets: Mapping[int, float]) -> None:
        """Estimate each model's evidence to its target error, unless that has been done."""
        items = [item for item in targets.items() if item[0] not in self.refined]
        outcomes = run_all(
            _refine, items, shared=self.submodels, label="Refining models", **self.executing
        )
        for (model, _), outcome in zip(items, outcomes, strict=True):
            if outcome.error:
                self.errors[model] = message(outcome.error)
            else:
                self.refined[model] = outcome.result()
                self.errors.pop(model, None)

    def log_z(self, model: int) -> float:
        return self.refined[model].log_z if model in self.refined else self.screened[model]

    def retry_failures(self) -> None:
        """Give the models that the screen lost a second chance, one by one."""
        lost = [model for model, value in self.screened.items() if not math.isfinite(value)]
        self.errors = dict.fromkeys(lost, "The posterior's mode was not found.") | self.errors
        self.refine(dict.fromkeys(lost[:MOST_REFINED], _TIGHTEST))
        if not any(math.isfinite(self.log_z(model)) for model in self.screened):
            raise EvidenceError(f"Every model failed. The first said: {self.errors[lost[0]]}")

    def refine_leaders(self, models: Sequence[int], log_prior: Floats, has: Array) -> None:
        """Refine the models with the mass, and each term's best model with it and without."""
        if self.submodels.method == "fit":  # A stochastic search's chains bring back no errors.
            self.refine(dict.fromkeys(models, LOOSEST))
        if self.submodels.method != "laplace":
            return
        log_posterior = np.array([self.log_z(model) for model in models]) + log_prior
        order = np.argsort(-log_posterior, kind="stable")
        share = normalised(log_posterior)
        leading = min(int(np.searchsorted(share[order].cumsum(), REFINED_MASS)) + 1, MOST_REFINED)
        chosen = np.r_[: min(leading, len(order)), has[order].argmax(0), has[order].argmin(0)]
        targets = np.clip(_PROBABILITY_ERROR / (share + 1e-300), _TIGHTEST, LOOSEST)
        self.refine({models[at]: float(targets[at]) for at in order[np.unique(chosen)]})

    def columns(self, models: Sequence[int], has: Array) -> dict[str, Array]:
        """Each model's log_z, mcse, method and reliable."""
        screened = np.array([self.screened[model] for model in models])
        log_z, mcse = screened.copy(), np.zeros(len(models))
        method = np.full(len(models), self.submodels.method, dtype=object)
        reliable, refined = np.ones(len(models), dtype=bool), np.zeros(len(models), dtype=bool)
        for at, model in enumerate(models):
            if found := self.refined.get(model):
                log_z[at], mcse[at], method[at] = found.log_z, found.mcse, found.method
                reliable[at], refined[at] = found.reliable, True
        if self.submodels.method == "laplace":
            both = refined & reliable & np.isfinite(screened)
            shift, mcse[~refined] = _calibration((log_z - screened)[both], has[both], has[~refined])
            log_z[~refined] += shift
        return {"log_z": log_z, "mcse": mcse, "method": method, "reliable": reliable}


def message(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def _calibration(gaps: Floats, known: Array, wanted: Array) -> tuple[Floats, float]:
    """Laplace's error in the `wanted` models as the `known` ones predict it, and its usual size.

    The error grows with each term. Left alone, it would favour whichever models were refined.
    """
    if not len(gaps):
        return np.zeros(len(wanted)), math.nan
    centre = known.mean(axis=0)
    centred = known - centre
    gram = centred.T @ centred + _RIDGE * np.eye(len(centre))
    slopes = np.linalg.solve(gram, centred.T @ gaps)
    return gaps.mean() + (wanted - centre) @ slopes, math.sqrt(np.square(gaps).mean())


def _screen(models: Sequence[int], submodels: Submodels) -> Floats:
    return submodels.screen(models)


def _refine(item: tuple[int, float], submodels: Submodels) -> Evidence:
    found = submodels.refine(*item)
    if not math.isfinite(found.log_z):
        raise EvidenceError(" ".join(found.notes) or "The evidence is not a finite number.")
    return found
