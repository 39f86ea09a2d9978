"""A fitted model. Each method hands its work to the module that does it."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeszoo.display import Result, Section
from bayeszoo.engines.protocol import Engine
from bayeszoo.errors import BayesZooError
from bayeszoo.fits import evidence, narration, prediction, presentation, scoring, summaries
from bayeszoo.fits.maximum_likelihood import MaximumLikelihood, maximise, posterior_mode
from bayeszoo.inference.conjugate import closed_form
from bayeszoo.inference.draws import Posterior
from bayeszoo.inference.sampling.diagnostics import Diagnostics
from bayeszoo.inference.sampling.settings import Settings
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.problems.problem import Problem
from bayeszoo.support.arrays import Floats

if TYPE_CHECKING:
    from xarray import DataTree

# idata holds the pointwise log likelihood up to this many values. loo() has no such limit.
_MOST_IN_IDATA = 50_000_000


class Fit(Result):
    """Posterior draws, and everything that follows from them."""

    def __init__(self, problem: Problem, settings: Settings, posterior: Posterior) -> None:
        self.problem, self.settings, self.posterior = problem, settings, posterior
        self._evidence: dict[tuple[Any, ...], Evidence] = {}
        self._scores: dict[bool, scoring.Scores] = {}
        self._maximum: MaximumLikelihood | None = None

    @property
    def priors(self) -> dict[str, str]:
        """The priors that were used, described for reading."""
        return dict(self.problem.priors)

    @property
    def seed(self) -> int:
        return self.settings.seed

    @property
    def route(self) -> str:
        """How the draws were made: exact, independence, curvature or nuts."""
        return self.posterior.route

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """The worst R-hat and effective sample sizes, the divergences, and any `problems`."""
        return self.posterior.diagnostics or Diagnostics.of(self.posterior.chains)

    @cached_property
    def density(self) -> Engine:
        """The program bound to its data."""
        return self.posterior.engine or self.problem.posterior()

    @property
    def draws(self) -> pd.DataFrame:
        """A row for each draw, chain after chain, and a column for each name in the summary."""
        matrix, labels = self.matrix(details=True)
        return pd.DataFrame(matrix, columns=labels, copy=False)

    def summary(
        self,
        level: float = 0.95,
        interval: str = "equal",
        *,
        ratios: bool = False,
        details: bool = True,
    ) -> pd.DataFrame:
        """Each parameter's mean, sd, median, interval ("equal" or "hdi") and diagnostics.

        `ratios` gives exp of the coefficients instead: odds ratios or rate ratios.
        `details=False` leaves out the group effects and other long vectors.
        """
        matrix, labels = self._ratios() if ratios else self.matrix(details)
        exact = closed_form(self.problem) if self.route == "exact" and not ratios else None
        table = summaries.describe(
            matrix, labels, level, interval, exact.marginals if exact else None
        )
        return summaries.with_diagnostics(table, matrix, self.settings.chains)

    @cached_property
    def idata(self) -> "DataTree":
        """The draws for ArviZ, with the pointwise log likelihood unless that would be huge."""
        return self.full_tree(_MOST_IN_IDATA)

    def full_tree(self, most_pointwise: int) -> "DataTree":
        """`idata`, with the log likelihood only if it has at most so many values."""
        problem, seen = self.problem, self.problem.observations
        groups: dict[str, Any] = {"sample_stats": self.posterior.chains.stats}
        if not problem.rows and "log_lik" in self.posterior.values:
            pointwise = self.log_likelihood()
        elif problem.rows and seen and seen.count * len(self.posterior.points) <= most_pointwise:
            # ArviZ has no frequency weights, so each observation gets its own column.
            pointwise = np.repeat(self.log_likelihood(), seen.frequency, axis=1)
            y = problem.rows.get("y", seen.values)[seen.row_of]
            groups["observed_data"] = {"y": np.repeat(y, seen.frequency)}
        else:
            return self.data_tree(**groups)
        by_chain = pointwise.reshape(self.settings.chains, self.settings.draws, -1)
        return self.data_tree(**groups, log_likelihood={"y": by_chain})

    def data_tree(self, **groups: Any) -> "DataTree":
        """The posterior alone as a DataTree, with any further groups given."""
        outputs, values = self.problem.outputs, self.posterior.values
        return summaries.data_tree(outputs, values, self.settings.chains, **groups)

    def evidence(
        self,
        method: str = "auto",
        *,
        target_error: float | None = None,
        assume_normalised: bool = False,
    ) -> Evidence:
        """The log marginal likelihood, with its Monte Carlo error.

        `method` is exact, bridge, importance, laplace, laplace_metropolis or chib. "auto" is exact
        where a closed form exists, and bridge otherwise. `assume_normalised` takes your word that
        your own program's prior integrates to one.
        """
        key = (method, target_error, assume_normalised)
        if key not in self._evidence:
            self._evidence[key] = evidence.estimate_evidence(self, *key)
        return self._evidence[key]

    def evidences(self, **precision: Any) -> pd.DataFrame:
        """The log marginal likelihood by every method, with the options of `evidence`."""
        return evidence.side_by_side(self, precision)

    def loo(self, refit: bool = False, **executing: Any) -> scoring.Accuracy:
        """Leave-one-out accuracy by PSIS. `refit` scores the rows with high Pareto k exactly."""
        return scoring.loo(self, refit, **executing)

    def waic(self) -> scoring.Accuracy:
        return scoring.waic(self)

    def criteria(self, at: str = "maximum", *, loo: bool = True) -> pd.Series:
        """AIC, BIC, DIC, WAIC and LOOIC, on the deviance scale.

        AIC and BIC take the deviance at the "maximum" likelihood, or else its posterior "mean" or
        "median", or its value at the "posterior_mean". `loo=False` skips LOOIC, the slow one.
        """
        return scoring.criteria(self, at, loo)

    def scores(self, leave_out: bool = False) -> scoring.Scores:
        """The pass over the pointwise log likelihood that the criteria share."""
        leave_out |= True in self._scores
        if leave_out not in self._scores:
            self._scores[leave_out] = scoring.score(self, leave_out)
        return self._scores[leave_out]

    def maximum_likelihood(self) -> MaximumLikelihood:
        """The classical fit: `table`, `log_likelihood`, `deviance` and `df_residual`."""
        self._maximum = self._maximum or maximise(self.problem)
        return self._maximum

    def mode(self) -> pd.DataFrame:
        """The `mode` and `sd` of Laplace's normal approximation to the posterior.

        It is found on Stan's unconstrained scale: for a positive parameter, that of its log.
        """
        return posterior_mode(self.problem, self.density)

    def log_likelihood(self, new: Any = None) -> Floats:
        """The log likelihood of each fitted row, or of each row of `new`, at each draw."""
        return prediction.log_likelihood(self, new)

    def predict(self, new: Any = None, *, kind: str = "mean", level: float = 0.95) -> pd.DataFrame:
        """For each row, the expected outcome ("mean") or a new "observation", with an interval.

        Models of categories give each category's probability.
        """
        return prediction.predict(self.problem, self.posterior.points, new, kind, level, self.seed)

    def predict_draws(self, new: Any = None, *, kind: str = "mean") -> Floats:
        """The draws behind `predict`, shaped (draws, rows). Categories are numbered from 1."""
        return prediction.predict_draws(self.problem, self.posterior.points, new, kind, self.seed)

    def as_priors(self) -> dict[str, str]:
        """A conjugate posterior in the spelling of `priors`, for the next fit."""
        exact = closed_form(self.problem)
        if exact is None or exact.as_priors is None:
            raise BayesZooError("Only a conjugate one-sample posterior can be the next prior.")
        return dict(exact.as_priors)

    def prior_draws(self) -> "Fit":
        """The same model without its data. Its `predict_draws` are the prior predictive draws."""
        from bayeszoo.fits.questions import prior_fit

        return prior_fit(self)

    def probability(self, hypothesis: str) -> float:
        """The posterior probability of a statement such as "smoke > 0" or "abs(age) < 0.1"."""
        from bayeszoo.fits.questions import probability

        return probability(self, hypothesis)

    def contrasts(self, factor: str, *, level: float = 0.95) -> pd.DataFrame:
        """The average difference in the expected outcome between each pair of a factor's levels."""
        from bayeszoo.fits.effects import contrasts

        return contrasts(self, factor, level)

    def marginal_effects(self, *predictors: str, level: float = 0.95) -> pd.DataFrame:
        """Each predictor's effect on the expected outcome, averaged over the fitted rows."""
        from bayeszoo.fits.effects import marginal_effects

        return marginal_effects(self, predictors, level)

    def sensitivity(
        self,
        scales: Sequence[float] | None = None,
        priors: Sequence[Mapping[str, str]] | None = None,
        **executing: Any,
    ) -> pd.DataFrame:
        """The evidence and the posterior means at other scales of the prior, or other priors."""
        from bayeszoo.comparison.sensitivity import of_fit

        return of_fit(self, scales, priors, **executing)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write one netCDF file that `load_fit` and ArviZ can open. It contains the data."""
        from bayeszoo.fits.storage import save_fit

        return save_fit(self, path)

    def sections(self) -> list[Section]:
        return narration.sections(self)

    def plots(self) -> dict[str, str]:
        return presentation.plots(self)

    def report_plots(self) -> dict[str, dict[str, Any]]:
        return presentation.report_plots(self)

    def report_sections(self) -> list[Section]:
        return presentation.report_sections(self)

    def paragraph(self) -> str:
        return narration.paragraph(self)

    def to_dict(self) -> dict[str, Any]:
        return narration.record(self)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("density", "idata")}

    def matrix(self, details: bool) -> tuple[Floats, list[str]]:
        """The draws and their names, without the cost of a DataFrame."""
        outputs = [one for one in self.problem.outputs if details or not one.detail]
        values = [
            self.posterior.values[one.variable].reshape(-1, len(one.labels)) for one in outputs
        ]
        return np.hstack(values), [label for one in outputs for label in one.labels]

    def _ratios(self) -> tuple[Floats, list[str]]:
        labels = next((one.labels for one in self.problem.outputs if one.variable == "beta"), None)
        if labels is None or "ratio" not in self.problem.model.declaration:
            raise BayesZooError("Only coefficients on a logit or log scale can be given as ratios.")
        return np.exp(self.posterior.values["beta"]), labels
