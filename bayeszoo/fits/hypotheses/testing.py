"""fit.test(): the Bayes factors of stated hypotheses, side by side."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from bayeszoo.display import Result, Section, exponential
from bayeszoo.errors import BayesZooError, FormulaError, warn
from bayeszoo.fits.fitting import fit_problem
from bayeszoo.fits.hypotheses.claims import Statement, parse
from bayeszoo.fits.hypotheses.fixed_terms import fixed_terms, require_unaliased
from bayeszoo.fits.hypotheses.grammar import EXAMPLES
from bayeszoo.fits.hypotheses.sides import prior_of, sides_of
from bayeszoo.fits.hypotheses.soundness import (
    consistent,
    ignored_directions,
    require_estimable,
    require_parameters,
)
from bayeszoo.fits.hypotheses.weighing import Factor, surveyed, weigh
from bayeszoo.numerics.weights import normalised
from bayeszoo.problems.problem import Problem
from bayeszoo.support.verdicts import verdict

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

Vary = Callable[[Problem], Problem]
_FITTED = "the fitted model"


class Factors(Result, pd.DataFrame):  # type: ignore[misc]
    """A DataFrame of log Bayes factors, each with its `mcse` and whether it is `reliable`.

    Attributes
    ----------
    fit : Fit
        The fit that was tested.
    priors : dict
        For each row, the prior under it, in words.
    notes : list of str
        Why any row is not `reliable`.
    """

    _metadata: ClassVar[list[str]] = ["fit", "priors", "notes"]
    meaning: ClassVar[str]  # what a factor is for, and against
    fit: "Fit"
    priors: dict[str, str]
    notes: list[str]
    to_dict = pd.DataFrame.to_dict  # type: ignore[assignment]

    @classmethod
    def of(
        cls, fit: "Fit", index: str, factors: Mapping[str, Factor], priors: dict[str, str]
    ) -> Self:
        """The table of these factors. Each unreliable one raises a warning."""
        rows = [(one.log_bf, one.mcse, not one.notes) for one in factors.values()]
        table = cls(rows, pd.Index(list(factors), name=index), ["log_bf", "mcse", "reliable"])
        table.fit, table.priors = fit, priors
        table.notes = [f"{key}: {' '.join(one.notes)}" for key, one in factors.items() if one.notes]
        for note in table.notes:
            warn(note)
        return table

    def again(self, vary: Vary) -> "Factors":
        """The same tests with the priors changed."""
        raise NotImplementedError

    def sensitivity(
        self,
        scales: Sequence[float] | None = None,
        priors: Sequence[Mapping[str, str]] | None = None,
        *,
        workers: int | None = None,
        executor: Any = None,
    ) -> pd.DataFrame:
        """The same table under other priors.

        Parameters
        ----------
        scales
            Multiples of the prior's spread. The default runs from a quarter to four.
        priors
            Instead of `scales`, a list of `priors` as `fit` takes them.
        workers, executor
            Where the refits run.

        Returns
        -------
        DataFrame
            This table's columns, indexed by the scale or the priors, and then by its rows.
        """
        from bayeszoo.comparison.sensitivity_of_tests import of_tests

        return of_tests(self, scales, priors, workers=workers, executor=executor)

    def plots(self) -> dict[str, str]:
        return {"factors": "factors.factors"}

    def record(self) -> dict[str, Any]:
        return {
            "tests": pd.DataFrame(self).assign(prior=list(self.priors.values())),
            "priors": self.fit.priors,
            "notes": self.notes,
            "seed": self.fit.seed,
        }

    def _sections(self, title: str, reading: list[str]) -> list[Section]:
        table = pd.DataFrame(self)
        table.insert(0, "bayes_factor", [exponential(value) for value in self["log_bf"]])
        fitted = [f"{name} ~ {prior}" for name, prior in self.fit.priors.items()]
        under = [f"{name}: {prior}." for name, prior in self.priors.items()]
        return [
            Section(title, table, [*reading, *self.notes]),
            Section("Priors under test", text=[*fitted, *under]),
        ]

    def _listed(self) -> str:
        return "; ".join(
            f"{exponential(row['log_bf'])} for {name} (log {row['log_bf']:.2f}, Monte Carlo error "
            f"{row['mcse']:.3f})"
            if row["reliable"]
            else f"not reliably estimated for {name}"
            for name, row in self.iterrows()
        )


class Hypotheses(Factors):
    """A row for each hypothesis, in the order given.

    `log_bf` is for the hypothesis against the fitted model. `probability` shares one among the
    hypotheses, or between a lone one and the fitted model.
    """

    meaning = f"against {_FITTED}"

    def verdict(self) -> str:
        """What the Bayes factors say of the best hypothesis and its nearest rival."""
        if not self["reliable"].all():
            return "There is no verdict, because not every Bayes factor is reliable."
        ranked = self["log_bf"].sort_values(ascending=False)
        rival, against = (ranked.index[1], ranked.iloc[1]) if len(self) > 1 else (_FITTED, 0)
        return verdict(ranked.iloc[0] - against, ranked.index[0], rival)

    def again(self, vary: Vary) -> "Hypotheses":
        return test(fit_problem(vary(self.fit.problem), self.fit.settings), list(self.priors))

    def sections(self) -> list[Section]:
        among = "these hypotheses" if len(self) > 1 else f"this hypothesis and {_FITTED}"
        key = f"Bayes factors are against {_FITTED}. Probabilities start level between {among}."
        return self._sections("Hypotheses", [self.verdict(), key])

    def paragraph(self) -> str:
        return (
            f"Each hypothesis took the prior of {_FITTED}, restricted to the values that it "
            f"allows. The Bayes factor against {_FITTED} was {self._listed()}. {self.verdict()}"
        )

    def record(self) -> dict[str, Any]:
        return super().record() | {"verdict": self.verdict()}


def test(fit: "Fit", hypotheses: Sequence[str | list[str]]) -> Hypotheses:
    """See `Fit.test`."""
    texts = [
        text for one in hypotheses for text in (one if isinstance(one, list | tuple) else [one])
    ]
    if not texts:
        raise BayesZooError(f"State at least one hypothesis, {EXAMPLES}.")
    names = [label for output in fit.problem.outputs for label in output.labels]
    terms = {term.name: term.coefficients for term in fixed_terms(fit.problem)}
    statements = [consistent(parse(text, names, terms)) for text in texts]
    require_unaliased(fit.problem, statements)
    _require_distinct(statements)
    factors = dict(zip((one.text for one in statements), weigh_all(fit, statements), strict=True))
    priors = {one.text: _prior_under(one, factors[one.text]) for one in statements}
    table = Hypotheses.of(fit, "hypothesis", factors, priors)
    log_bf = table["log_bf"].to_numpy() if table["reliable"].all() else np.full(len(table), np.nan)
    table["probability"] = normalised(log_bf) if len(table) > 1 else expit(log_bf)
    return table


def weigh_all(fit: "Fit", statements: Sequence[Statement]) -> list[Factor]:
    """Each statement's factor, once all are known to be estimable."""
    posterior, prior = sides_of(fit, [name for one in statements for name in one.names])
    ignored = ignored_directions(posterior, prior_of(fit.problem))
    for statement in statements:
        require_parameters(statement, posterior)
        require_estimable(statement, posterior, ignored)
    if fit.route != "exact":
        posterior = surveyed(posterior, fit.seed)
    if not fit.problem.model.bundled:
        prior = surveyed(prior, fit.seed)
    return [weigh(posterior, prior, statement, fit.seed) for statement in statements]


def _require_distinct(statements: list[Statement]) -> None:
    seen = set()
    for one in statements:
        if (meaning := frozenset(map(frozenset, one.alternatives))) in seen:
            raise FormulaError(f"The hypothesis {one.text!r} is redundant: it is listed twice.")
        seen.add(meaning)


def _prior_under(statement: Statement, factor: Factor) -> str:
    relations = [one for each in statement.alternatives for one in each]
    bounded = any(one.sign.startswith(">") for one in relations)
    if statement.equalities:
        zeros = " and ".join(map(str, statement.equalities))
        return f"the fitted prior given {zeros}" + ", restricted to the inequalities" * bounded
    if not bounded:
        return "the fitted prior"
    share = factor.log_prior_share
    held = "" if math.isnan(share) else f", which holds {exponential(share)} of it"
    return f"the fitted prior restricted to this region{held}"
