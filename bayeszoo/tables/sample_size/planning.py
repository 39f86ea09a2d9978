"""design(): simulate studies, and count how often their evidence is compelling or misleading."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Protocol

import numpy as np
import pandas as pd

from bayeszoo.display import Result, Section
from bayeszoo.errors import BayesZooError, DataError, require_choice
from bayeszoo.problems.catalog import models
from bayeszoo.support.arrays import Array, Floats
from bayeszoo.support.executors import run_all
from bayeszoo.support.validation import choose_seed, require_whole
from bayeszoo.tables.sample_size.table_studies import KINDS, TableStudies

MOST_STUDIES, MOST_SIZES, LARGEST_SIZE, MOST_FACTORS = 10**6, 1000, 10**9, 10**7
USUAL_LOOKS = 10
USUAL_POWER = 0.8


class Studies(Protocol):
    """A source of simulated studies. `batch` of them make one task."""

    batch: int

    def describe(self) -> str:
        """The analysis, for a sentence."""

    def simulate(
        self, count: int, under_null: bool, sizes: Array, rng: np.random.Generator
    ) -> Callable[[int, Array, float], Floats]:
        """A function of a look, of the studies still running and of the log threshold."""


@dataclass(frozen=True, repr=False, eq=False)
class Design(Result):
    """Simulated studies. `log_bfs` is (2, studies, sizes): under the effect, then under the null.

    A study that has stopped keeps its last factor. One that could not be analysed has NaN.
    """

    analysis: str
    sizes: Array
    log_bfs: Floats
    threshold: float
    sequential: bool
    seed: int

    def summary(self) -> pd.DataFrame:
        """The chance of each kind of evidence at each size, or by then if sequential.

        Returns
        -------
        DataFrame
            Indexed by `n`. `compelling` and `misleading` assume the effect, and `null_compelling`
            and `null_misleading` the null. `mcse` is the largest standard error of the four. A
            sequential design adds the average sizes `mean_n` and `null_mean_n`.
        """
        return self._chances.copy()

    def needed(self, power: float = USUAL_POWER) -> int | None:
        """The smallest size tried whose chance of compelling evidence for the effect is enough.

        Parameters
        ----------
        power
            The chance that is wanted.

        Returns
        -------
        int or None
            None if no size reached it.
        """
        if not (isinstance(power, Real) and 0 < power < 1):
            raise BayesZooError(f"power must lie between 0 and 1, such as 0.8, not {power!r}.")
        enough = self.sizes[self._chances["compelling"].to_numpy() >= power]
        return int(enough[0]) if len(enough) else None

    def plots(self) -> dict[str, str]:
        return {"design": "designs.chances", "evidence": "designs.evidence"}

    def sections(self) -> list[Section]:
        meaning = (
            f"Evidence is compelling if the Bayes factor reaches {self.threshold:g} for the true "
            "hypothesis, and misleading if for the false one. The null columns assume no effect. "
            "n is the total over all groups."
        )
        shown = self._chances.map(lambda x: f"{x:.3f}")
        for name in shown.filter(like="mean_n"):
            shown[name] = self._chances[name].map("{:,.0f}".format)
        title = "Sequential design" if self.sequential else "Design with a fixed size"
        table = shown.rename_axis(index=None, columns="n")
        return [Section(title, table, [self.paragraph(), meaning])]

    def to_dict(self) -> dict[str, Any]:
        return {
            "analysis": "design",
            "of": self.analysis,
            "threshold": self.threshold,
            "sequential": self.sequential,
            "studies": self.log_bfs.shape[1],
            "summary": self._chances,
            "needed": self.needed(),
            "not_analysed": np.isnan(self.log_bfs).mean(axis=(0, 1)),
            "seed": self.seed,
        }

    def paragraph(self) -> str:
        size = self.needed() or int(self.sizes[-1])
        row = self._chances.loc[size]
        stopping = f", each stopping at the first of {len(self.sizes)} looks that is decisive"
        text = (
            f"We simulated {self.log_bfs.shape[1]:,} studies under each hypothesis for "
            f"{self.analysis}{stopping * self.sequential} (seed {self.seed}). "
            + (f"No size tried gives an {USUAL_POWER:.0%} chance. " * (self.needed() is None))
            + f"With {'up to ' * self.sequential}{size:,} observations, the Bayes factor reaches "
            f"{self.threshold:g} for the assumed effect in {row['compelling']:.1%} of studies and "
            f"against it in {row['misleading']:.1%}. If there is no effect, it reaches that for "
            f"the null in {row['null_compelling']:.1%} and against in {row['null_misleading']:.1%}."
        )
        if failed := np.isnan(self.log_bfs).mean(axis=(0, 1)).max():
            text += (
                f" At some sizes, up to {failed:.1%} of studies had too little data to analyse. "
                "They count as inconclusive."
            )
        return text

    @cached_property
    def _chances(self) -> pd.DataFrame:
        bound, studies = math.log(self.threshold), self.log_bfs.shape[1]
        above, below = (self.log_bfs >= bound).mean(axis=1), (self.log_bfs <= -bound).mean(axis=1)
        columns = {"compelling": above[0], "misleading": below[0]}
        columns |= {"null_compelling": below[1], "null_misleading": above[1]}
        # Two more studies on either side keep the error of a share of 0 or 1 from being zero.
        shares = (np.array(list(columns.values())) * studies + 2) / (studies + 4)
        columns["mcse"] = np.sqrt(shares * (1 - shares) / studies).max(axis=0)
        if self.sequential:
            running = np.column_stack([np.ones(2), 1 - (above + below)[:, :-1]])
            means = (running * np.diff(self.sizes, prepend=0)).cumsum(axis=1)
            columns |= {"mean_n": means[0], "null_mean_n": means[1]}
        return pd.DataFrame(columns, pd.Index(self.sizes, name="n"))


def design(
    test: str,
    effect: Any,
    n: int | Sequence[int],
    *,
    formulas: Sequence[str] | None = None,
    predictors: Any = None,
    null: Any = None,
    threshold: float = 10,
    sequential: bool = False,
    studies: int = 1000,
    seed: int | None = 0,
    workers: int | None = None,
    executor: Any = None,
    **options: Any,
) -> Design:
    """Simulate the chance of compelling and of misleading evidence at each sample size.

    Parameters
    ----------
    test
        A table test, such as "ab_test" or "independence", or a regression model.
    effect
        The assumed truth: rates by arm, cell probabilities, or a regression's parameters by name.
        Any number may be a distribution, such as "beta(30, 270)". It may also be a function of a
        NumPy generator that returns one truth, or for a regression a fit to draw from.
    n
        The total sizes to try. A sequential design looks at each, or ten times up to a lone size.
    formulas
        For a regression, the alternative and then the null.
    predictors
        For a regression, pilot data to resample, or a dict that gives each column a number, a
        distribution or a list of values to take in turn.
    null
        The truth under the null. By default it is `effect` with the association taken out.
    threshold
        The Bayes factor that is compelling, for either side.
    sequential
        Whether a study stops at its first compelling look.
    studies
        How many to simulate under each hypothesis.
    seed
        Repeats the result, on any number of workers.
    workers, executor
        Local processes, or an executor, Dask client or scheduler's address.
    options
        For the test or the model, such as `sampling`, `prior` or `priors`.

    Returns
    -------
    Design
        Its `summary()` has a row for each size, and `needed()` picks one.
    """
    if not (isinstance(threshold, Real) and 1 < threshold < math.inf):
        raise BayesZooError(f"threshold must be a Bayes factor above 1, not {threshold!r}.")
    require_whole("studies", studies, 1, MOST_STUDIES)
    sizes, seed = _sizes(n, sequential), choose_seed(seed)
    if studies * len(sizes) > MOST_FACTORS:
        raise BayesZooError(f"Studies times sizes must be at most {MOST_FACTORS:,}. Use fewer.")
    source = _studies(test, effect, null, formulas, predictors, options)
    starts = range(0, studies, source.batch)
    tasks = [(side, at, min(source.batch, studies - at)) for side in (0, 1) for at in starts]
    shared = source, sizes, math.log(threshold), bool(sequential), seed
    outcomes = run_all(
        _run_batch, tasks, shared=shared, workers=workers, executor=executor, label="Simulating"
    )
    log_bfs = np.concatenate([outcome.result() for outcome in outcomes]).reshape(2, studies, -1)
    if np.isnan(log_bfs).all():
        raise DataError("No simulated study had enough data to analyse. Try larger sizes.")
    return Design(source.describe(), sizes, log_bfs, float(threshold), bool(sequential), seed)


def _studies(
    test: Any, effect: Any, null: Any, formulas: Any, predictors: Any, options: dict[str, Any]
) -> Studies:
    name = str(test).replace("-", "_")
    if name in KINDS:
        if formulas is not None or predictors is not None:
            raise BayesZooError(f"The {name} test takes no formulas or predictors.")
        return TableStudies(name, effect, null, options)
    if not name.endswith(".stan"):
        require_choice("test or model", name, [*KINDS, *models().index])
    from bayeszoo.tables.sample_size.regression_studies import RegressionStudies

    return RegressionStudies(test, effect, null, formulas, predictors, options)


def _sizes(n: Any, sequential: bool) -> Array:
    given = list(n) if pd.api.types.is_list_like(n) else [n]
    if not 1 <= len(given) <= MOST_SIZES:
        raise BayesZooError(f"Give from 1 to {MOST_SIZES:,} sizes.")
    for size in given:
        require_whole("n", size, 2, LARGEST_SIZE)
    if sequential and len(given) == 1:
        given = [max(2, given[0] * look // USUAL_LOOKS) for look in range(1, USUAL_LOOKS + 1)]
    return np.unique(given)


def _run_batch(
    task: tuple[int, int, int], shared: tuple[Studies, Array, float, bool, int]
) -> Floats:
    (side, start, count), (source, sizes, bound, sequential, seed) = task, shared
    at_look = source.simulate(count, bool(side), sizes, np.random.default_rng([seed, side, start]))
    log_bfs, latest = np.empty((count, len(sizes))), np.zeros(count)
    for look in range(len(sizes)):
        running = np.flatnonzero(~(sequential & (abs(latest) >= bound)))
        if len(running):
            latest[running] = at_look(look, running, bound)
        log_bfs[:, look] = latest
    return log_bfs
