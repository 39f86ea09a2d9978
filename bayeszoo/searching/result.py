"""What a search returns."""

import math
from collections import Counter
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
from bayeszoo.numerics.logs import log_sum_exp
from bayeszoo.searching import wording
from bayeszoo.searching.model_prior import ModelPrior
from bayeszoo.searching.sampled import resample
from bayeszoo.searching.stochastic import Exploration
from bayeszoo.searching.submodels import Submodels
from bayeszoo.support.arrays import Array, Floats
from bayeszoo.support.progress import track
from bayeszoo.support.tasks import task_conditions

DRAWS = 4000
_MOST_RECORDED = 1000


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
    def draws(self) -> pd.DataFrame:
        """Model-averaged draws. A coefficient is zero in the models that lack its term."""
        table = pd.DataFrame(self._variables["theta"], columns=self.submodels.labels)
        others = {name: one[:, 0] for name, one in self._variables.items() if name != "theta"}
        return pd.concat([table, pd.DataFrame(others)], axis=1) if others else table

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """The averaged mean, sd, median and interval, and the term's inclusion probability."""
        draws = self.draws
        table = summaries.describe(draws.to_numpy(), list(draws.columns), level)
        slopes = self.inclusion[self.submodels.terms[1:]].tolist()
        return table.assign(inclusion=[1.0, *slopes] + [1.0] * (len(table) - len(slopes) - 1))

    def predict(self, new: Any = None, *, kind: str = "mean", level: float = 0.95) -> pd.DataFrame:
        """As `Fit.predict`, averaged over the models."""
        plain = self.submodels.plain
        points = plain.prior().unconstrain(self._variables)
        return prediction.predict(plain, points, new, kind, level, self.seed)

    def best(self) -> Fit:
        """The fit of the most probable model."""
        return self.submodels.fit(self.ranking.models[0])

    def median_model(self) -> Fit:
        """The fit of the terms whose probability is at least a half."""
        return self.submodels.fit(self._median)

    @property
    def median_formula(self) -> str:
        return self.submodels.space.formula(self._median)

    def terms(self) -> pd.DataFrame:
        """Each term's prior and posterior probability and log Bayes factor."""
        return pd.concat([self.prior_inclusion, self.inclusion, self.inclusion_bf], axis=1)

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
        weight = self.ranking.log_weight

        def log_mass(chosen: Array) -> float:
            return log_sum_exp(weight[chosen]) if chosen.any() else -math.inf

        return np.array([log_mass(has) - log_mass(~has) for has in self.included.to_numpy().T])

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
