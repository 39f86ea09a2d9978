"""What a meta-analysis says of the overall effect, of each study, and of a new one."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayeszoo.display import Section, number
from bayeszoo.fits.summaries import describe
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.regression.default_priors import standard_errors
from bayeszoo.problems.shapes import frame_of, observations_of
from bayeszoo.reading.cells import label
from bayeszoo.support.arrays import Array, Floats

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit


@dataclass(frozen=True)
class Overall:
    """The overall effect: the element of theta that moves every study alike."""

    position: int
    row: Floats  # the row of the design at which it is the expected effect
    where: str  # that row, in words

    @classmethod
    def of(cls, problem: Problem) -> "Overall | None":
        """None where the formula has no constant, or its prior gives the constant no element."""
        design, basis = problem.rows["X"], problem.constants["basis"]
        alike = np.flatnonzero(np.isclose(design @ basis, 1).all(axis=0))
        if not len(alike):
            return None
        row = np.linalg.inv(basis)[alike[0]]
        if len(row) == 1:
            return cls(0, row, "")
        at_mean = np.allclose(row, np.average(design, 0, problem.rows["weight"]))
        place = "their mean" if at_mean else "zero or their baseline levels"
        return cls(int(alike[0]), row, f" with the moderators at {place}")

    def draws(self, fit: "Fit") -> pd.DataFrame:
        """The overall `effect`, and the true effect in a `new_study`, from new groups."""
        problem, rows, rng = fit.problem, fit.problem.rows, np.random.default_rng([fit.seed, 3])
        effect = fit.posterior.values["beta"] @ self.row
        new = effect + rng.standard_normal(len(effect)) * heterogeneity(fit)
        if problem.constants["G"]:
            one, points = problem.take(slice(1)), fit.posterior.points.copy()
            slots = np.average(rows["Z"], 0, rows["weight"])[None]
            one.rows.update(X=0 * self.row[None], offsets=np.zeros(1), Z=slots)
            engine = one.bind(prior_only=True, predictive=True)
            points[:, engine.layout["z"]] = rng.standard_normal((len(new), problem.constants["U"]))
            new += engine.generate(points)["y_mean"][:, 0]
        return pd.DataFrame({"effect": effect, "new_study": new})

    def summary(self, fit: "Fit", level: float = 0.95) -> pd.DataFrame:
        draws = self.draws(fit)
        table = describe(draws.to_numpy(), list(draws), level)
        if not self.where:  # It is the one coefficient, whose own summary may be exact.
            table.iloc[0] = fit.summary(level, details=False).iloc[0, :5]
        return table

    def sentence(self, summary: pd.DataFrame) -> str:
        """The two rows of a 95% summary, for a paper."""
        rows = summary.loc[["effect", "new_study"]].to_numpy()[:, 2:]
        effect, new = ("{1} [{0}, {2}]".format(*map(number, row)) for row in rows)
        return (
            f"The overall effect{self.where} had a median and 95% credible interval of {effect}, "
            f"and the true effect in a new study {new}."
        )

    def legend(self) -> str:
        return (
            f"effect is the overall effect{self.where}. new_study is the true effect in one more "
            "such study, so its interval is the prediction interval."
        )


def is_meta_analysis(problem: Problem) -> bool:
    """Whether these are studies' estimates, as the zoo's program models them."""
    has_data = not problem.bare and bool(problem.rows["weight"].any())
    return has_data and problem.model.bundled and standard_errors(problem.model) is not None


def heterogeneity(fit: "Fit") -> Floats:
    """The draws of tau, which are zero for a common effect."""
    none = np.zeros(fit.settings.chains * fit.settings.draws)
    return np.ravel(fit.posterior.values.get("tau", none))


def overall_sections(fit: "Fit") -> list[Section]:
    """The part of a meta-analysis's printed form that other regressions lack."""
    if not is_meta_analysis(fit.problem) or not (overall := Overall.of(fit.problem)):
        return []
    advice = "pool(fit), or --pool, averages over whether there is an effect and any heterogeneity."
    text = [overall.legend(), *[advice] * ("tau" in fit.posterior.values)]
    return [Section("Overall", overall.summary(fit), text)]


def study_names(problem: Problem) -> list[str]:
    """From the `study` column, else an index of text, else the row's number in the data."""
    frame, numbers = frame_of(problem), observations_of(problem).kept + 1
    names = frame.get(problem.request.options.get("study"))
    if names is None:
        names = frame.index.to_series().where(np.full(len(frame), frame.index.dtype.kind == "O"))
    pairs = zip(names, numbers, strict=True)
    return [f"Study {at}" if pd.isna(name) is True else label(name) for name, at in pairs]


def true_effects(fit: "Fit", rows: Array) -> Floats:
    """Draws of the true effects of some distinct rows, each drawn towards what is expected."""
    problem = fit.problem.take(rows)
    expected = problem.bind(prior_only=True, predictive=True).generate(fit.posterior.points)
    y, variance = problem.rows["y"], problem.rows["se"] ** 2
    own = 1 - variance / (variance + heterogeneity(fit)[:, None] ** 2)
    noise = np.random.default_rng([fit.seed, 4]).standard_normal(own.shape)
    return np.asarray(own * y + (1 - own) * expected["y_mean"] + np.sqrt(own * variance) * noise)
