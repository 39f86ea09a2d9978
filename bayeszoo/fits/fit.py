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
from bayeszoo.errors import BayesZooError, require_choice
from bayeszoo.fits import (
    arviz_tree,
    evidence,
    narration,
    odds_ratios,
    prediction,
    presentation,
    scoring,
    summaries,
    verification,
)
from bayeszoo.fits.maximum_likelihood import MaximumLikelihood, maximise, posterior_mode
from bayeszoo.inference.conjugate import closed_form
from bayeszoo.inference.draws import Posterior
from bayeszoo.inference.sampling.diagnostics import Diagnostics
from bayeszoo.inference.sampling.settings import Settings
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.problems.problem import Problem
from bayeszoo.support.arrays import Floats
from bayeszoo.support.executors import require_placement

if TYPE_CHECKING:
    from xarray import DataTree

    from bayeszoo.audit.normalisation import Normalisation
    from bayeszoo.fits.checks.checking import Checks
    from bayeszoo.fits.effects.result import Effects
    from bayeszoo.fits.hypotheses.term_table import Terms
    from bayeszoo.fits.hypotheses.testing import Hypotheses


class Fit(Result):
    """Posterior draws, and everything that follows from them. `fit` and `load_fit` make one."""

    def __init__(self, problem: Problem, settings: Settings, posterior: Posterior) -> None:
        self.problem, self.settings, self.posterior = problem, settings, posterior
        # The user's data, with the columns that the formula does not use. They are never saved.
        self.given: pd.DataFrame | None = None
        self._evidence: dict[tuple[Any, ...], Evidence] = {}
        self._scores: dict[bool, scoring.Scores] = {}
        self._maximum: MaximumLikelihood | None = None

    @property
    def priors(self) -> dict[str, str]:
        """The priors that were used, described for reading."""
        return dict(self.problem.priors)

    @property
    def seed(self) -> int:
        """The seed that repeats this fit."""
        return self.settings.seed

    @property
    def route(self) -> str:
        """How the draws were made: exact, independence, integrated, sweeps, curvature or nuts."""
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
        """Each parameter's mean, sd, median, interval and diagnostics.

        Parameters
        ----------
        level
            The probability within the interval.
        interval
            "equal" tails, or "hdi" for the highest density.
        ratios
            Give exp of the coefficients instead: odds ratios or rate ratios. A log-linear model
            gives the conditional odds ratios of its factors.
        details
            False leaves out the group effects and other long vectors.

        Returns
        -------
        pandas.DataFrame
            A row for each parameter, unrounded.
        """
        matrix, labels = odds_ratios.ratio_draws(self) if ratios else self.matrix(details)
        exact = closed_form(self.problem) if self.route == "exact" and not ratios else None
        table = summaries.describe(
            matrix, labels, level, interval, exact.marginals if exact else None
        )
        return summaries.with_diagnostics(table, matrix, self.settings.chains)

    @cached_property
    def idata(self) -> "DataTree":
        """The fit for ArviZ. The log likelihood and new outcomes are computed when first read."""
        return arviz_tree.for_analysis(self)

    def full_tree(self, most_pointwise: int) -> "DataTree":
        """The part of `idata` that is saved, with at most so many pointwise values."""
        return arviz_tree.for_saving(self, most_pointwise)

    @cached_property
    def audit(self) -> "Normalisation":
        """What the checks of your own program found. `evidence` reports it."""
        return verification.audit(self)

    def evidence(
        self,
        method: str = "auto",
        *,
        target_error: float | None = None,
        assume_normalised: bool = False,
        observed: str | Sequence[str] | None = None,
    ) -> Evidence:
        """The log marginal likelihood, with its Monte Carlo error.

        Parameters
        ----------
        method
            "exact", "bridge", "importance", "laplace", "laplace_metropolis" or "chib". "auto" is
            exact where a closed form exists, and bridge otherwise.
        target_error
            Go on until the error is this small.
        assume_normalised
            Take your word for whatever cannot be verified in a program of your own.
        observed
            The data that are the outcome of a bare Stan program, where it leaves that in doubt.

        Returns
        -------
        Evidence
            With `log_z`, `mcse`, `method`, `reliable` and `notes`.
        """
        if observed is not None:
            if not self.problem.bare:
                raise BayesZooError("observed is for a bare Stan program. Leave it out.")
            other = verification.vouched(self, observed, assume_normalised)
            return other.evidence(method, target_error=target_error)
        key = (method, target_error, assume_normalised)
        if key not in self._evidence:
            self._evidence[key] = evidence.estimate_evidence(self, *key)
        return self._evidence[key]

    def evidences(
        self, *, target_error: float | None = None, assume_normalised: bool = False
    ) -> pd.DataFrame:
        """The log marginal likelihood by every method.

        Parameters
        ----------
        target_error, assume_normalised
            As in `evidence`.

        Returns
        -------
        pandas.DataFrame
            A row for each method.
        """
        precision = {"target_error": target_error, "assume_normalised": assume_normalised}
        return evidence.side_by_side(self, precision)

    def check(self, by: Any = None) -> "Checks":
        """Look for misfit, by setting statistics of the data beside those of simulated data.

        Parameters
        ----------
        by
            A column, or several, in whose groups to check too. The formula need not use it.

        Returns
        -------
        Checks
            A DataFrame with a row for each statistic: `observed`, `expected`, `low`, `high` and
            `flagged`. Its `advice` says what to try next.
        """
        from bayeszoo.fits.checks.checking import check

        return check(self, by)

    def loo(
        self,
        refit: bool | None = None,
        *,
        group: Any = None,
        workers: int | None = None,
        executor: Any = None,
    ) -> scoring.Accuracy:
        """Leave-one-out accuracy, by Pareto-smoothed importance sampling.

        Parameters
        ----------
        refit
            Score each row or group with a high Pareto k exactly, by fitting without it. By
            default that is done for up to 30 groups, and for no rows.
        group
            A column, or several, whose groups are left out whole. The formula need not use it.
        workers, executor
            A number of local processes; or an Executor, a Dask client or a scheduler's address.

        Returns
        -------
        Accuracy
            With `elpd`, `se`, `p`, `pointwise`, `pareto_k` and `reliable`.
        """
        from bayeszoo.fits.cross_validation import loo_by_group

        if refit is not None:
            require_choice("value for refit", refit, (True, False))
        require_placement(workers, executor)
        where = {"workers": workers, "executor": executor}
        if group is None:
            return scoring.loo(self, refit, where)
        return loo_by_group(self, group, refit, where)

    def kfold(
        self,
        k: int = 10,
        group: Any = None,
        *,
        seed: int = 1,
        workers: int | None = None,
        executor: Any = None,
    ) -> scoring.Accuracy:
        """The accuracy that `loo` measures, by refitting without each of k folds.

        Parameters
        ----------
        k
            The number of folds; at most one for each group.
        group
            A column, or several, whose groups stay whole and are scored as in `loo`.
        seed
            Deals the folds. Fits of the same rows get the same folds from the same seed.
        workers, executor
            A number of local processes; or an Executor, a Dask client or a scheduler's address.

        Returns
        -------
        Accuracy
            With `elpd`, `se`, `p`, `pointwise` and `reliable`.
        """
        from bayeszoo.fits.cross_validation import kfold

        require_placement(workers, executor)
        return kfold(self, k, group, seed, {"workers": workers, "executor": executor})

    def waic(self) -> scoring.Accuracy:
        """Watanabe's estimate of the accuracy that `loo` measures, in the same form."""
        return scoring.waic(self)

    def criteria(self, at: str = "maximum", *, loo: bool = True) -> pd.Series:
        """AIC, BIC, DIC, WAIC and LOOIC, on the deviance scale.

        Parameters
        ----------
        at
            The deviance in AIC and BIC: at the "maximum" likelihood, its posterior "mean" or
            "median", or its value at the "posterior_mean".
        loo
            False skips LOOIC, the slow one.

        Returns
        -------
        pandas.Series
            AIC and BIC are blank for a model with no clear number of parameters.
        """
        return scoring.criteria(self, at, loo)

    def scores(
        self, leave_out: bool = False, *, workers: int | None = None, executor: Any = None
    ) -> scoring.Scores:
        """The pass over the pointwise log likelihood that the criteria share."""
        leave_out |= True in self._scores
        if leave_out not in self._scores:
            self._scores[leave_out] = scoring.score(self, leave_out, workers, executor)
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
        """The log likelihood of one observation of each row.

        Parameters
        ----------
        new
            A DataFrame, a dict or a file of rows. By default, the fitted rows.

        Returns
        -------
        numpy.ndarray
            Shaped (draws, rows).
        """
        return prediction.log_likelihood(self, new)

    def predict(
        self,
        new: Any = None,
        *,
        kind: str = "mean",
        level: float = 0.95,
        groups: str | None = None,
    ) -> pd.DataFrame:
        """A prediction for each row, with an interval.

        Parameters
        ----------
        new
            A DataFrame, a dict or a file of rows. By default, the fitted rows.
        kind
            The expected outcome ("mean"), or a new "observation" with its noise.
        level
            The probability within the interval.
        groups
            In a mixed model: each row's own ("fitted"), one with effects of zero ("typical"), the
            "average" over the population, or a "new" one. By default "fitted", or "average" if the
            rows lack the group's column.

        Returns
        -------
        pandas.DataFrame
            A row for each row: the prediction, the `groups` that it is for, then the predictors.
            Models of categories give each category's probability.
        """
        points = self.posterior.points
        return prediction.predict(self.problem, points, new, kind, level, self.seed, groups)

    def predict_draws(
        self, new: Any = None, *, kind: str = "mean", groups: str | None = None
    ) -> Floats:
        """The draws behind `predict`.

        Parameters
        ----------
        new, kind, groups
            As in `predict`.

        Returns
        -------
        numpy.ndarray
            Shaped (draws, rows), with a last axis for probabilities of categories. Observed
            categories are numbered from 1.
        """
        points = self.posterior.points
        return prediction.predict_draws(self.problem, points, new, kind, self.seed, groups)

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
        """The posterior probability of a statement.

        Parameters
        ----------
        hypothesis
            In the summary's names, such as "smoke > 0" or "abs(age) < 0.1".

        Returns
        -------
        float
        """
        from bayeszoo.fits.hypotheses.claims import probability

        return probability(self.draws, hypothesis)

    def test(self, *hypotheses: str | list[str]) -> "Hypotheses":
        """The Bayes factor of each hypothesis against the fitted model.

        Parameters
        ----------
        hypotheses
            Equalities, intervals and orderings in the summary's names, such as "smoke = 0",
            "abs(lwt) < 0.01", "a > b > c" or "a = b and c > 0".

        Returns
        -------
        Hypotheses
            A DataFrame with a row for each: `log_bf`, `mcse`, `reliable` and `probability`.
        """
        from bayeszoo.fits.hypotheses.testing import test

        return test(self, hypotheses)

    def test_terms(self) -> "Terms":
        """The Bayes factor for each term of a regression, against the model without it.

        The interactions that contain a term are left out of both models.

        Returns
        -------
        Terms
            A DataFrame with a row for each term: `log_bf`, `mcse` and `reliable`.
        """
        from bayeszoo.fits.hypotheses.term_table import test_terms

        return test_terms(self)

    def means(
        self,
        *factors: str,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        groups: str | None = None,
        level: float = 0.95,
    ) -> "Effects":
        """The average prediction when every fitted row is given each level of the factors.

        Parameters
        ----------
        factors
            The columns' names. With none, the rows are averaged as they are.
        by, at, groups, level
            As in `contrasts`.

        Returns
        -------
        Effects
            A DataFrame indexed by level.
        """
        from bayeszoo.fits.effects.asking import means

        found = means(self, factors, by, at, groups, level)
        return found.asked_of(self, "means", *factors, by=by, at=at, groups=groups, level=level)

    def contrasts(
        self,
        factor: str,
        *,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        scale: str = "difference",
        groups: str | None = None,
        level: float = 0.95,
    ) -> "Effects":
        """The change in the average prediction between each pair of a factor's levels.

        Parameters
        ----------
        factor
            The column's name.
        by
            Columns whose values split the rows, each adding a level to the index.
        at
            Values to give every row, as {"age": 30}. A list adds a level to the index; for the
            factor itself, it chooses the values to compare.
        scale
            The "difference", "ratio" or "odds_ratio" of the averaged predictions, or the difference
            in the linear predictor ("link").
        groups
            In a mixed model: each row's own ("fitted"), one with effects of zero ("typical"), the
            "average" over the population, or a "new" one. By default "fitted".
        level
            The probability within the interval.

        Returns
        -------
        Effects
            A DataFrame with a row for each pair, which also has `draws`, `probability`,
            `differences`, `number_needed_to_treat` and `plot`.
        """
        from bayeszoo.fits.effects.asking import contrasts

        found = contrasts(self, factor, by, at, scale, groups, level)
        options = {"by": by, "at": at, "scale": scale, "groups": groups, "level": level}
        return found.asked_of(self, "contrasts", factor, **options)

    def marginal_effects(
        self,
        *predictors: str,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        scale: str = "difference",
        groups: str | None = None,
        level: float = 0.95,
    ) -> "Effects":
        """Each predictor's effect on the expected outcome, averaged over the fitted rows.

        Parameters
        ----------
        predictors
            The columns to report; all by default.
        by, at, scale, groups, level
            As in `contrasts`. A measurement's ratio is for one unit more.

        Returns
        -------
        Effects
            A DataFrame with a slope for each measurement, and a change from the first level for
            each factor. A measurement with no slope, as in I(x > 0), has a discrete change.
        """
        from bayeszoo.fits.effects.asking import marginal_effects

        found = marginal_effects(self, predictors, by, at, scale, groups, level)
        options = {"by": by, "at": at, "scale": scale, "groups": groups, "level": level}
        return found.asked_of(self, "marginal_effects", *predictors, **options)

    def group_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each group's total effect: its own value of each coefficient that varies.

        That is the fixed coefficient, plus the group's effect and those of the groups that hold it.

        Parameters
        ----------
        level
            The probability within the interval.

        Returns
        -------
        pandas.DataFrame
            Indexed by grouping, coefficient and group, on the scale of the linear predictor.
        """
        from bayeszoo.fits.group_summaries import group_effects

        return group_effects(self, level)

    def icc(self, *, level: float = 0.95) -> pd.DataFrame:
        """The intraclass correlation: the groups' share of the variance that is left unexplained.

        Parameters
        ----------
        level
            The probability within the interval.

        Returns
        -------
        pandas.DataFrame
            A row for each grouping and, if there are several, one for "all groups".
        """
        from bayeszoo.fits.group_summaries import icc

        return icc(self, level)

    def sensitivity(
        self,
        scales: Sequence[float] | None = None,
        priors: Sequence[Mapping[str, str]] | None = None,
        *,
        workers: int | None = None,
        executor: Any = None,
    ) -> pd.DataFrame:
        """The evidence and the posterior means under other priors.

        Parameters
        ----------
        scales
            Multiples of the prior's spread.
        priors
            Or a list of priors to try, each as in `fit`.
        workers, executor
            A number of local processes; or an Executor, a Dask client or a scheduler's address.

        Returns
        -------
        pandas.DataFrame
            A row for each prior.
        """
        from bayeszoo.comparison.sensitivity import of_fit

        require_placement(workers, executor)
        return of_fit(self, scales, priors, workers=workers, executor=executor)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write one netCDF file that `load_fit` and ArviZ can open. It contains the data.

        Parameters
        ----------
        path
            The file, which is replaced only once the new one is whole.

        Returns
        -------
        pathlib.Path
        """
        from bayeszoo.fits.storage import save_fit

        return save_fit(self, path)

    def export_stan(self, folder: str | os.PathLike[str]) -> Path:
        """Write this fit's model as one plain Stan program, to read, edit or run elsewhere.

        Parameters
        ----------
        folder
            Where to write model.stan and data.json. Existing files are never replaced.

        Returns
        -------
        pathlib.Path
            The program, which has its priors written out, no includes and no unused branches.
        """
        from bayeszoo.fits.stan_export import export_stan

        return export_stan(self.problem, folder)

    def sections(self) -> list[Section]:
        return narration.sections(self)

    def plots(self) -> dict[str, str]:
        return presentation.plots(self)

    def has_computed(self, score: str) -> bool:
        """Whether the default "evidence" or "loo" is at hand, and so costs nothing more."""
        return (
            ("auto", None, False) in self._evidence if score == "evidence" else True in self._scores
        )

    def paragraph(self, focus: str | Sequence[str] | None = None) -> str:
        """The model, its findings and its computation, in words ready for a paper.

        Parameters
        ----------
        focus
            The predictors to speak of, which also get their average predictions. By default, all.

        Returns
        -------
        str
        """
        from bayeszoo.fits.prose.composing import findings, focused, paragraph

        return paragraph(self, findings(self, focused(self, focus)))

    def to_dict(self) -> dict[str, Any]:
        return narration.record(self)

    def __getstate__(self) -> dict[str, Any]:
        state = {key: value for key, value in vars(self).items() if key not in ("density", "idata")}
        return state | {"given": None}

    def matrix(self, details: bool) -> tuple[Floats, list[str]]:
        """The draws and their names, without the cost of a DataFrame."""
        outputs = [one for one in self.problem.outputs if details or not one.detail]
        values = [
            self.posterior.values[one.variable].reshape(-1, len(one.labels)) for one in outputs
        ]
        none = np.empty((self.settings.chains * self.settings.draws, 0))
        return np.hstack([none, *values]), [label for one in outputs for label in one.labels]
