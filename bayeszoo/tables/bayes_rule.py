"""Bayes' rule over a finite set of named hypotheses."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bayeszoo.display import Result, Section, number
from bayeszoo.errors import DataError, listing, suggest
from bayeszoo.numerics.weights import normalised
from bayeszoo.support.arrays import Floats
from bayeszoo.support.verdicts import verdict

Named: TypeAlias = "Mapping[Any, float] | pd.Series[float]"


@dataclass(frozen=True, repr=False, eq=False)
class Hypotheses(Result):
    """Named hypotheses, with their prior and the likelihood of all the data seen so far."""

    names: tuple[Any, ...]
    log_prior: Floats
    log_likelihood: Floats

    @property
    def log_evidence(self) -> float:
        """The log probability of the data, averaged over the hypotheses."""
        return float(np.logaddexp.reduce(self.log_prior + self.log_likelihood))

    @property
    def prior(self) -> "pd.Series[float]":
        """Each hypothesis's probability before any data."""
        return self._series(self.log_prior, "prior")

    @property
    def posterior(self) -> "pd.Series[float]":
        """Each hypothesis's probability given all the data so far."""
        return self._series(self.log_prior + self.log_likelihood, "posterior")

    def update(self, likelihood: Named, *, log: bool = False) -> "Hypotheses":
        """Take in further data, independent of the earlier data given each hypothesis.

        Parameters
        ----------
        likelihood, log
            As in `bayes_rule`.

        Returns
        -------
        Hypotheses
            Given all the data so far.
        """
        values = _as_dict(likelihood, "likelihood")
        _require_same_names(self.names, values)
        added = _logs({name: values[name] for name in self.names}, "likelihood", log=log)
        updated = Hypotheses(self.names, self.log_prior, self.log_likelihood + added)
        if updated.log_evidence == -math.inf:
            raise DataError(
                "The data are impossible under every hypothesis that has any probability left. "
                "Check the likelihoods, or add a hypothesis that allows these data."
            )
        return updated

    def summary(self) -> pd.DataFrame:
        """Each hypothesis's prior, log likelihood and posterior."""
        table = self.prior.to_frame().assign(log_likelihood=self.log_likelihood)
        return table.assign(posterior=self.posterior.to_numpy())

    def sections(self) -> list[Section]:
        return [Section("Bayes' rule", self.summary(), [self.paragraph()])]

    def to_dict(self) -> dict[str, Any]:
        return {"hypotheses": self.summary(), "log_evidence": self.log_evidence}

    def paragraph(self) -> str:
        best, *others = np.argsort(-(self.log_prior + self.log_likelihood), kind="stable")
        text = (
            f"No hypothesis is more probable than {self.names[best]}, which went from a prior "
            f"probability of {number(self.prior.iloc[best])} to a posterior probability of "
            f"{number(self.posterior.iloc[best])}."
        )
        if not others or self.log_likelihood[others[0]] == -math.inf:
            return text
        log_bf = self.log_likelihood[best] - self.log_likelihood[others[0]]
        return f"{text} {verdict(log_bf, str(self.names[best]), str(self.names[others[0]]))}"

    def _series(self, logs: Floats, name: str) -> "pd.Series[float]":
        index = pd.Index(self.names, name="hypothesis", tupleize_cols=False)
        return pd.Series(normalised(logs, 0), index, dtype=float, name=name)


def bayes_rule(
    prior: "Named | Sequence[Any] | Hypotheses", likelihood: Named, *, log: bool = False
) -> Hypotheses:
    """Posterior probabilities of hypotheses that exclude each other.

    Parameters
    ----------
    prior
        A weight for each name, a list of equally likely names, or an earlier result.
    likelihood
        For each name, the probability or density of the data.
    log
        Whether the likelihoods are natural logs.

    Returns
    -------
    Hypotheses
        With `posterior`, `log_evidence` and `update`.
    """
    if isinstance(prior, Hypotheses):
        return prior.update(likelihood, log=log)
    if isinstance(prior, list | tuple):
        prior = pd.Series(1.0, pd.Index(prior, tupleize_cols=False))
    weights = _as_dict(prior, "prior")
    log_weights = _logs(weights, "prior", log=False)
    if not np.isfinite(log_weights).any():
        raise DataError("The prior must give a positive weight to at least one hypothesis.")
    log_prior = log_weights - np.logaddexp.reduce(log_weights)
    return Hypotheses(tuple(weights), log_prior, np.zeros(len(weights))).update(likelihood, log=log)


def _as_dict(values: object, what: str) -> dict[Any, Any]:
    if not isinstance(values, Mapping | pd.Series):
        raise DataError(f"Give the {what} by hypothesis name, as in {{'fair': 0.5, 'bent': 0.5}}.")
    named = dict(values.items())
    if len(named) < len(values):
        raise DataError(f"The {what} names a hypothesis twice. Give each its own name.")
    return named


def _require_same_names(names: tuple[Any, ...], likelihood: dict[Any, Any]) -> None:
    known = set(names)
    if unknown := [name for name in likelihood if name not in known]:
        raise DataError(f"The prior has no hypothesis {unknown[0]!r}. {suggest(unknown[0], names)}")
    if absent := [name for name in names if name not in likelihood]:
        raise DataError(f"Give a likelihood for every hypothesis. Missing: {listing(absent)}.")


def _logs(values: dict[Any, Any], what: str, *, log: bool) -> Floats:
    least, wanted = (-math.inf, "a log below infinity") if log else (0, "finite, zero or more")
    numbers = []
    for name, value in values.items():
        try:
            numbers.append(float(value))
        except (TypeError, ValueError, OverflowError):
            numbers.append(math.nan)
        if not least <= numbers[-1] < math.inf:
            raise DataError(f"The {what} of {name!r} is {value!r}. It must be a number, {wanted}.")
    with np.errstate(divide="ignore"):
        return np.array(numbers) if log else np.log(numbers)
