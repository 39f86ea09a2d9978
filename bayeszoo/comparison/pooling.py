"""A meta-analysis averaged over whether there is an effect, and whether studies differ."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.comparison.comparability import require_priors_used
from bayeszoo.comparison.sensitivity import variants_of
from bayeszoo.display import Result, Section, exponential
from bayeszoo.errors import ModelError, warn
from bayeszoo.fits.fit import Fit
from bayeszoo.fits.fitting import fit_problem
from bayeszoo.fits.studies import Overall, heterogeneity, is_meta_analysis
from bayeszoo.fits.summaries import describe
from bayeszoo.numerics.logs import log_sum_exp
from bayeszoo.numerics.weights import normalised
from bayeszoo.priors.book import encode
from bayeszoo.problems.problem import Problem
from bayeszoo.support.verdicts import verdict

# Each model's name, and whether it has an effect and heterogeneity.
_MODELS = {
    f"{'effect' if effect else 'no effect'}, {'random' if varies else 'common'}": (effect, varies)
    for effect, varies in product((True, False), repeat=2)
}
_QUESTIONS = {"effect": ("an effect", "none"), "heterogeneity": ("heterogeneity", "none")}
_IF_PRESENT = "effect_if_present"


@dataclass(frozen=True, repr=False)
class Pooled(Result):
    """Four meta-analyses that begin equally probable, and their average.

    Attributes
    ----------
    fit : Fit
        The one with both an effect and heterogeneity.
    models : pandas.DataFrame
        Each one's `log_z`, its `mcse`, whether that is `reliable`, its posterior `probability`,
        and the median and 95% interval of its overall effect.
    draws : pandas.DataFrame
        Draws from the average, in which `effect` and `tau` are sometimes exactly zero.
    """

    fit: Fit
    models: pd.DataFrame
    draws: pd.DataFrame
    overall: Overall

    @cached_property
    def inclusion(self) -> pd.DataFrame:
        """For an effect and for heterogeneity: `log_bf`, `mcse`, `reliable` and `probability`."""
        log_z, mcse = (self.models[name].to_numpy() for name in ("log_z", "mcse"))
        reliable, rows = bool(self.models["reliable"].all()), []
        for has in np.array(list(_MODELS.values())).T:
            log_bf = float(log_sum_exp(log_z[has]) - log_sum_exp(log_z[~has]))
            error = math.hypot(*(x for at in (has, ~has) for x in normalised(log_z[at]) * mcse[at]))
            rows.append((log_bf, error, reliable, self.models["probability"][has].sum()))
        return pd.DataFrame(rows, list(_QUESTIONS), ["log_bf", "mcse", "reliable", "probability"])

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """The model-averaged estimates.

        Parameters
        ----------
        level
            The probability within the interval.

        Returns
        -------
        pandas.DataFrame
            Rows for the overall `effect`, `effect_if_present`, `new_study`, `tau` and each slope.
        """
        return describe(self.draws.to_numpy(), list(self.draws), level)

    def sensitivity(
        self,
        scales: Sequence[float] | None = None,
        priors: Sequence[Mapping[str, str]] | None = None,
    ) -> pd.DataFrame:
        """The inclusion Bayes factors under other priors.

        Parameters
        ----------
        scales
            Multiples of the prior's spread. The default runs from a quarter to four.
        priors
            Or a list of priors to try, each as in `fit`.

        Returns
        -------
        pandas.DataFrame
            `inclusion` under each.
        """
        variants = variants_of(self.fit.problem, scales, priors, alone=True)
        for problem in variants.values():
            require_priors_used([problem])
        fits = {key: fit_problem(one, self.fit.settings) for key, one in variants.items()}
        tables = {key: pool(fit).inclusion for key, fit in fits.items()}
        return pd.DataFrame(pd.concat(tables, names=["priors" if priors else "scale", "of"]))

    def sections(self) -> list[Section]:
        factors = self.inclusion.copy()
        factors.insert(0, "bayes_factor", [exponential(value) for value in factors["log_bf"]])
        start = "The four models begin equally probable. Each has any moderators and group terms."
        zero = f"The average counts an absent effect or tau as zero; {_IF_PRESENT} does not."
        return [
            Section("Model-averaged meta-analysis", self.models, [start]),
            Section("Inclusion Bayes factors", factors, self._verdicts()),
            Section("Averaged estimates", self.summary(), [self.overall.legend(), zero]),
        ]

    def paragraph(self) -> str:
        priors = "; ".join(f"{name}: {text}" for name, text in self.fit.priors.items())
        return (
            f"We averaged four Bayesian meta-analyses ({self.fit.problem.request.formula}), with "
            "and without an effect and heterogeneity, which began equally probable. The priors "
            f"were {priors.replace(' (default)', '')}. {' '.join(self._verdicts())} "
            f"{self.overall.sentence(self.summary())}"
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            **{"models": self.models, "inclusion": self.inclusion, "summary": self.summary()},
            **{"priors": self.fit.priors, "seed": self.fit.seed},
        }

    def plots(self) -> dict[str, str]:
        return {"forest": "meta_analysis.pooled_forest"}

    def _verdicts(self) -> list[str]:
        if not self.models["reliable"].all():
            return ["There is no verdict, because not every marginal likelihood is reliable."]
        return [verdict(self.inclusion["log_bf"][key], *pair) for key, pair in _QUESTIONS.items()]


def pool(fit: Fit) -> Pooled:
    """Average a meta-analysis over the presence of an effect and of heterogeneity.

    The method is that of Gronau and others (2021), "A primer on Bayesian model-averaged
    meta-analysis".

    Parameters
    ----------
    fit
        A random-effects fit of `meta_analysis`. The other three models take its priors.

    Returns
    -------
    Pooled
        With `models`, `inclusion`, `summary()` and `draws`.
    """
    if not (isinstance(fit, Fit) and is_meta_analysis(fit.problem)):
        raise ModelError("pool() needs a fit of the meta_analysis model.")
    if "tau" not in fit.posterior.values:
        raise ModelError('pool() starts from the fullest model. Fit again without kind="common".')
    if not (overall := Overall.of(fit.problem)):
        raise ModelError("pool() needs an overall effect. Keep the intercept in the formula.")
    rows, draws = [], []
    for effect, varies in _MODELS.values():
        problem = _restricted(fit.problem, overall, effect, varies)
        one = fit if effect and varies else fit_problem(problem, fit.settings)
        evidence, drawn = one.evidence(), _estimates(one, overall, effect)
        ends = np.quantile(drawn["effect"], [0.5, 0.025, 0.975])
        rows.append((evidence.log_z, evidence.mcse, evidence.reliable, *ends))
        draws.append(drawn)
    columns = ["log_z", "mcse", "reliable", "effect", "2.5%", "97.5%"]
    models = pd.DataFrame(rows, pd.Index(list(_MODELS), name="model"), columns)
    log_z = models["log_z"].to_numpy()
    models.insert(3, "probability", normalised(log_z))
    if not models["reliable"].all():
        warn("Not every model's marginal likelihood is reliable. Fit again with more draws.")
    mixed = _mixture(draws, log_z)
    mixed.insert(1, _IF_PRESENT, _mixture(draws[:2], log_z[:2])["effect"], allow_duplicates=True)
    return Pooled(fit, models, mixed, overall)


def _restricted(problem: Problem, overall: Overall, effect: bool, varies: bool) -> Problem:
    """An absent effect keeps its element of theta, which then touches nothing but its prior."""
    basis = problem.constants["basis"].copy()
    basis[:, overall.position] *= effect
    problem = replace(problem, constants=problem.constants | {"basis": basis}, cautions=[])
    if varies:
        return problem
    return replace(
        problem,
        model=problem.model.choosing({"kind": "common"}),
        constants=problem.constants | {"tau_prior": encode([])},
        outputs=[output for output in problem.outputs if output.variable != "tau"],
        usual={name: value for name, value in problem.usual.items() if name != "tau"},
    )


def _estimates(fit: Fit, overall: Overall, effect: bool) -> pd.DataFrame:
    found = overall.draws(fit).assign(tau=heterogeneity(fit))
    if not effect:  # Rounding would leave a trace of one.
        found = found.assign(effect=0.0, new_study=found["new_study"] - found["effect"])
    slopes = pd.DataFrame(fit.posterior.values["beta"], columns=fit.problem.outputs[0].labels)
    slopes = slopes.rename(columns=lambda name: f"beta[{name}]" if name in found else name)
    return pd.concat([found, slopes.drop(columns="Intercept", errors="ignore")], axis=1)


def _mixture(draws: Sequence[pd.DataFrame], log_z: Any) -> pd.DataFrame:
    """Each model gives its share of the draws, spread evenly along its chains."""
    count = len(draws[0])
    shares = (np.arange(count) * (math.sqrt(5) - 1) / 2) % 1
    model = np.searchsorted(np.cumsum(normalised(log_z))[:-1], shares, side="right")
    return pd.DataFrame(np.array(draws)[model, np.arange(count)], columns=draws[0].columns)
