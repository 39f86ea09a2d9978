"""What a search returns."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from bayeszoo.display import Result, Section
from bayeszoo.engines.protocol import Variables
from bayeszoo.fits import prediction, summaries
from bayeszoo.fits.fit import Fit
from bayeszoo.fits.hypotheses import claims
from bayeszoo.inference.draws import outputs_at
from bayeszoo.searching import wording
from bayeszoo.searching.model_prior import ModelPrior
from bayeszoo.searching.space import Region
from bayeszoo.searching.stochastic import Exploration
from bayeszoo.searching.submodels import Submodels, resample
from bayeszoo.support.arrays import Floats
from bayeszoo.support.progress import track
from bayeszoo.support.tasks import task_conditions

DRAWS = 4000
_MOST_RECORDED = 1000
_ABSENT = 1e-90  # below this, an sd only stands for zero


@dataclass(frozen=True)
class Ranking:
    """The models that were scored, best first."""

    models: list[int]
    table: pd.DataFrame
    log_weight: Floats  # in averages; the weights sum to one


@dataclass(frozen=True, repr=False, eq=False)
class Search(Result):
    """The probabilities of a formula's submodels, and averages over them."""

    submodels: Submodels
    prior: ModelPrior
    strategy: str
    ranking: Ranking
    failures: pd.DataFrame  # formula and error
    cautions: list[str]
    exploration: Exploration | None
    path: pd.DataFrame | None  # the steps of a forward search

    @property
    def models(self) -> pd.DataFrame:
        """A row for each model, best first."""
        return self.ranking.table

    @property
    def seed(self) -> int:
        """The seed that repeats the search."""
        return self.submodels.seed

    @property
    def coverage(self) -> float:
        """The posterior probability of the models scored. A forward search cannot tell: NaN."""
        if self.exploration:
            return self.exploration.coverage
        return 1.0 if self.path is None else math.nan

    @property
    def converged(self) -> bool:
        """False if the chains of a stochastic search disagree."""
        return self.exploration is None or self.exploration.converged

    @cached_property
    def included(self) -> pd.DataFrame:
        """Whether each row of `models` has each term."""
        space = self.submodels.space
        return pd.DataFrame(space.membership(self.ranking.models), columns=space.names)

    @cached_property
    def inclusion(self) -> pd.Series:
        """Each term's posterior probability."""
        return self._by_term(expit(self._log_odds), "inclusion")

    @property
    def prior_inclusion(self) -> pd.Series:
        """Each term's prior probability, over the models that marginality allows."""
        space = self.submodels.space
        forced = space.membership([space.forced])[0]
        return self._by_term(np.where(forced, 1.0, expit(self.prior.log_odds)), "prior_inclusion")

    @property
    def inclusion_bf(self) -> pd.Series:
        """Each term's log Bayes factor. NaN for a forced term, and after a forward search."""
        prior = self.prior.log_odds if self.path is None else math.nan
        return self._by_term(self._log_odds - prior, "log_bf")

    @property
    def matched_bf(self) -> pd.Series:
        """Each term's log Bayes factor across matched models.

        The models that have the term, but no interaction containing it, are weighed against the
        same models without it. Evidence for an interaction then does not count for its margins.
        """
        prior = self.prior.matched_log_odds if self.path is None else math.nan
        log_odds = self._odds_between(self.submodels.space.matched_sides)
        return self._by_term(log_odds - prior, "matched_log_bf")

    @cached_property
    def draws(self) -> pd.DataFrame:
        """Model-averaged draws. A coefficient or an sd is zero in the models that lack its term."""
        plain, variables = self.submodels.plain, self._variables
        outputs = [one for one in plain.outputs if not one.detail and one.variable != "cor"]
        if plain.constants["M"] or any(one.variable not in (*variables, "beta") for one in outputs):
            variables = outputs_at(plain, self.submodels.plain_engine, self._points)
        values = {"beta": variables["theta"], **variables} if "theta" in variables else variables
        table = np.hstack([values[one.variable].reshape(DRAWS, -1) for one in outputs])
        labels = [label for one in outputs for label in one.labels]
        return pd.DataFrame(np.where(np.abs(table) < _ABSENT, 0, table), columns=labels)

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """Summarise the averaged draws.

        Parameters
        ----------
        level
            The probability within the interval.

        Returns
        -------
        pandas.DataFrame
            Each parameter's mean, sd, median and interval, and its term's `inclusion` probability.
        """
        draws, owners = self.draws, self.submodels.owners
        table = summaries.describe(draws.to_numpy(), list(draws.columns), level)
        inclusion = np.array((draws != 0).mean())
        inclusion[: len(owners)] = np.where(owners < 0, 1, self.inclusion.to_numpy()[owners])
        return table.assign(inclusion=inclusion)

    summary = coefficients

    def probability(self, hypothesis: str) -> float:
        """The posterior probability of a statement, averaged over the models.

        Parameters
        ----------
        hypothesis
            Inequalities in the names of `coefficients`, such as "smoke > 0".

        Returns
        -------
        float
        """
        return claims.probability(self.draws, hypothesis)

    def predict(self, new: Any = None, *, kind: str = "mean", level: float = 0.95) -> pd.DataFrame:
        """Predict, averaging over the models.

        Parameters
        ----------
        new, kind, level
            As in `Fit.predict`.

        Returns
        -------
        pandas.DataFrame
            A row for each row of `new`, or of the fitted data.
        """
        return prediction.predict(self.submodels.plain, self._points, new, kind, level, self.seed)

    def best(self) -> Fit:
        """Fit the most probable model.

        Returns
        -------
        Fit
        """
        return self.submodels.fit(self.ranking.models[0])

    def median_model(self) -> Fit:
        """Fit the terms whose probability is at least a half.

        Returns
        -------
        Fit
        """
        return self.submodels.fit(self._median)

    @property
    def median_formula(self) -> str:
        """The formula of `median_model`, followed by those of any other predictors."""
        return self.submodels.space.label(self._median)

    def terms(self) -> pd.DataFrame:
        """Tabulate the evidence on each term.

        Returns
        -------
        pandas.DataFrame
            `prior_inclusion`, `inclusion`, `log_bf` and `matched_log_bf`.
        """
        columns = [self.prior_inclusion, self.inclusion, self.inclusion_bf, self.matched_bf]
        return pd.concat(columns, axis=1)

    def sections(self) -> list[Section]:
        return wording.sections(self)

    def plots(self) -> dict[str, str]:
        return {"inclusion": "models.inclusion", "models": "models.best_models"}

    def paragraph(self) -> str:
        return wording.paragraph(self)

    def to_dict(self) -> dict[str, Any]:
        problem = self.submodels.problem
        return {
            "model": problem.model.name,
            "formula": self.submodels.request.formula,
            "strategy": self.strategy,
            "model_prior": self.prior.text,
            "priors": problem.priors,
            "possible": self.prior.count,
            "scored": len(self.models),
            "coverage": self.coverage,
            "converged": self.converged,
            "models": self.models.head(_MOST_RECORDED),
            "terms": self.terms(),
            "inclusion": self.inclusion,
            "median_model": self.median_formula,
            "coefficients": self.coefficients(),
            "path": self.path,
            "failures": self.failures,
            "notes": self.cautions + wording.method(self) + wording.troubles(self),
            "seed": self.seed,
        }

    @cached_property
    def _log_odds(self) -> Floats:
        return self._odds_between(self.submodels.space.sides)

    def _odds_between(self, sides: Callable[[int], tuple[Region, Region]]) -> Floats:
        has, weight = self.included.to_numpy(), self.ranking.log_weight
        pairs = map(sides, range(has.shape[1]))
        return np.array([x.log_mass(has, weight) - y.log_mass(has, weight) for x, y in pairs])

    @cached_property
    def _points(self) -> Floats:
        return self.submodels.plain_engine.unconstrain(self._variables)

    @property
    def _median(self) -> int:
        chosen = np.flatnonzero(self._log_odds >= 0).tolist()
        return self.submodels.space.closure(sum(1 << at for at in chosen))

    @cached_property
    def _variables(self) -> Variables:
        """A fixed number of draws, shared among the models in proportion to their weights."""
        rng = self.submodels.rng(0, 5)
        counts = Counter(resample(np.exp(self.ranking.log_weight), DRAWS, rng).tolist())
        with task_conditions():
            parts = [
                self.submodels.draw(self.ranking.models[at], count)
                for at, count in track(counts.items(), "Averaging")
            ]
        order = rng.permutation(DRAWS)
        return {name: np.vstack([part[name] for part in parts])[order] for name in parts[0]}

    def _by_term(self, values: Floats, name: str) -> pd.Series:
        return pd.Series(values, pd.Index(self.submodels.space.names, name="term"), name=name)
