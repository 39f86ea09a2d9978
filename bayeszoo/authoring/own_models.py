"""Starting a model of one's own, and finding out what it still lacks."""

import os
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.audit.bare import observed_in
from bayeszoo.audit.review import review
from bayeszoo.display import Result, Section
from bayeszoo.engines import check_syntax
from bayeszoo.errors import BayesZooError, EvidenceError, ModelError
from bayeszoo.fits.evidence import require_possible
from bayeszoo.fits.fit import Fit
from bayeszoo.fits.fitting import fit_problem, prepare
from bayeszoo.inference.sampling import Settings
from bayeszoo.problems.catalog import Model, load_model, model_paths
from bayeszoo.problems.problem import Request
from bayeszoo.stan.source import Program
from bayeszoo.support.atomic import replacing
from bayeszoo.support.resources import MODELS

_ABILITIES = ("fitting", "evidence", "loo", "prediction")


@dataclass(frozen=True, repr=False)
class Check(Result):
    name: str
    blockers: dict[str, list[str]]  # for each of fitting, evidence, loo and prediction
    ran: bool  # whether the model was fitted, or only read

    @property
    def ok(self) -> bool:
        return not any(self.blockers.values())

    def sections(self) -> list[Section]:
        fine = "works" if self.ran else "nothing found"
        status = ["see below" if found else fine for found in self.blockers.values()]
        if self.blockers["fitting"]:
            status[1:] = ["not tried"] * len(status[1:])
        table = pd.DataFrame({"": status}, list(self.blockers))
        # The compiler's messages point at the fault, so their lines must not be run together.
        messages = [message for found in self.blockers.values() for message in found]
        text = [line for message in messages for line in message.splitlines()]
        return [Section(f"Check of {self.name}", table, [*text, self.paragraph()])]

    def paragraph(self) -> str:
        return "The model was fitted." if self.ran else "The program was read, and not fitted."

    def to_dict(self) -> dict[str, Any]:
        return {"model": self.name, "ok": self.ok, "fitted": self.ran, **self.blockers}


def new_model(name: str, folder: str | os.PathLike[str] = ".") -> list[Path]:
    """Write NAME.stan and NAME.toml: a working, commented regression to start from."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,60}", name):
        raise ModelError(f"{name!r} cannot name a model. Use letters, digits and underscores.")
    if name in model_paths():
        raise ModelError(f"There is already a model called {name}. Choose another name.")
    paths = [Path(folder).expanduser() / f"{name}{suffix}" for suffix in (".stan", ".toml")]
    for path in paths:
        if path.exists():
            raise ModelError(f"{path} exists already. Choose another name, or move it.")
    try:
        paths[0].parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ModelError(f"Could not make the folder {folder}: {error.strerror}.") from None
    for path in paths:
        with replacing(path) as scratch:
            scratch.write_bytes((MODELS / "template" / f"model{path.suffix}").read_bytes())
    return paths


def check_model(
    model: str | os.PathLike[str], data: Any = None, formula: str | None = None, **options: Any
) -> Check:
    """What would block fitting, evidence, LOO or prediction.

    The model is fitted to `data`, or else to its declaration's example. With neither, it is read.
    """
    found = load_model(model)
    blockers: dict[str, list[str]] = {ability: [] for ability in _ABILITIES}
    given = found.declaration.get("example") if data is None else {"data": data, "formula": formula}
    if not found.declaration:
        observed = observed_in(Request(options={"observed": options.get("observed") or []}))
        for finding in review(Program(found.source, found.name, found.origins), data, observed):
            if finding.blocks == "evidence" and options.get("assume_normalised"):
                continue
            blockers[finding.blocks].append(str(finding))
    else:
        _try(blockers["fitting"], partial(check_syntax, found.source), found)
    if not given or blockers["fitting"]:
        return Check(found.name, blockers, ran=False)
    with warnings.catch_warnings(action="ignore"):
        problem = _try(blockers["fitting"], partial(prepare, found, **{**given, **options}), found)
        if problem and not problem.bare and not options.get("assume_normalised"):
            _try(blockers["evidence"], partial(require_possible, problem), found)
        # A missing prior can leave the posterior improper, and the sampler running for minutes.
        if not problem or (not problem.bare and blockers["evidence"]):
            return Check(found.name, blockers, ran=False)
        fit = _try(blockers["fitting"], partial(fit_problem, problem, Settings(1)), found)
        trials = {"evidence": _evidence, "loo": _loo, "prediction": _prediction}
        for ability, trial in trials.items():
            if fit and not blockers[ability]:
                _try(blockers[ability], partial(trial, fit), found)
    return Check(found.name, blockers, ran=fit is not None)


def _try(blockers: list[str], action: Callable[[], Any], model: Model) -> Any:
    try:
        with model.locating():
            return action()
    except BayesZooError as error:
        blockers.append(str(error))
        return None


def _evidence(fit: Fit) -> None:
    found = fit.evidence()
    if not found.reliable:
        raise EvidenceError(" ".join(found.notes))


def _loo(fit: Fit) -> None:
    problem, scores = fit.problem, fit.scores()
    points, total = fit.posterior.points[:: scores.step][:20], scores.total[:20]
    if not problem.bare:
        likelihood = fit.density.log_density(points) - problem.prior().log_density(points)
        if not np.allclose(total, likelihood, rtol=1e-6, atol=1e-6):
            raise ModelError(
                "log_lik does not add up to the likelihood in the model block. Compute both with "
                "one function, multiply by weight in the model block only, and put every term that "
                "involves the outcome under `if (!prior_only)`."
            )


def _prediction(fit: Fit) -> None:
    fit.predict(kind="observation")
