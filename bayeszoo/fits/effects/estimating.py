"""From scenarios, and the comparisons to make between them, to a table of effects."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import logit

from bayeszoo.errors import BayesZooError
from bayeszoo.fits.effects.averaging import FEWEST_ROWS, Cell, effects_in
from bayeszoo.fits.effects.result import RATIOS
from bayeszoo.fits.effects.scenarios import Population, Scenario
from bayeszoo.fits.expectation import Expectation
from bayeszoo.fits.group_choices import GroupChoice
from bayeszoo.fits.prediction import enough_draws, replay
from bayeszoo.problems.problem import NewRows
from bayeszoo.problems.regression.preparing import predictors_of
from bayeszoo.support.arrays import Array, Floats
from bayeszoo.support.progress import track

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

MOST_AVERAGES = 20_000
_BUDGET = 10_000_000  # values of the mean function, which take a fraction of a second
# Each scale: what is done to two averages, and then to the difference between them.
SCALES: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "difference": (np.asarray, np.asarray),
    "ratio": (np.log, np.exp),
    "odds_ratio": (logit, np.exp),
    "link": (np.asarray, np.asarray),
}


@dataclass
class Plan:
    """The scenarios to average under, and for each effect the one or two that it comes from."""

    scenarios: list[Scenario] = field(default_factory=list)
    effects: list[tuple[int, ...]] = field(default_factory=list)  # the later, then the earlier

    def add(self, *scenarios: Scenario) -> list[int]:
        self.scenarios += scenarios
        return list(range(len(self.scenarios) - len(scenarios), len(self.scenarios)))


@dataclass(frozen=True)
class Setting:
    """What every kind of effect can be asked for."""

    fit: "Fit"
    population: Population
    by: list[str]
    at: dict[str, list[Any]]
    scale: str
    groups: GroupChoice
    level: float

    @property
    def settings(self) -> list[dict[str, Any]]:
        """Each combination of the values in `at`."""
        return [dict(zip(self.at, x, strict=True)) for x in itertools.product(*self.at.values())]

    @cached_property
    def outputs(self) -> list[str]:
        """What each effect has a value for: categories or linear predictors, or just ""."""
        problem = self.fit.problem
        if self.scale != "link":
            return problem.categories or [""]
        return [x.removesuffix(": ") for one in predictors_of(problem) for x in one.prefixes]


def estimate(setting: Setting, plans: Sequence[Plan]) -> tuple[Floats, list[tuple[Any, ...]]]:
    """Draws shaped (effects, outputs, cells, plans, draws), and each cell's values of `by`.

    There is a plan for each of the `settings`. What cannot be estimated is NaN.
    """
    fit, population = setting.fit, setting.population
    cells = dict(_cells(population, setting.by))
    count = len(cells) * sum(len(plan.scenarios) for plan in plans)
    if count * len(setting.outputs) > MOST_AVERAGES:
        raise BayesZooError(
            f"That needs {count * len(setting.outputs):,} averages, over the limit of "
            f"{MOST_AVERAGES:,}. Name fewer predictors, or fewer values in by and at."
        )
    rng, points = np.random.default_rng([fit.seed, 3]), fit.posterior.points
    least = count * len(setting.outputs) * min(len(population.people), 2 * FEWEST_ROWS)
    if (least + points.shape[1] / 4) * len(points) > _BUDGET / 2:
        points = enough_draws(points, setting.level)
    points = setting.groups.applied(fit.problem, points, rng, one_new=True)
    expectation = Expectation(fit.problem, points, setting.groups, setting.scale == "link")
    linear, compare, found = expectation.prepare(), partial(_compared, setting.scale), []
    for plan, values in zip(plans, setting.settings, strict=True):
        scenarios = [replace(one, changes={**values, **one.changes}) for one in plan.scenarios]
        shifts = [population.shift(one) for one in scenarios]
        factors, sources = [one.factor for one in scenarios], np.array(plan.effects)
        for rows in track(list(cells.values()), "Averaging"):
            share = population.people[rows] / population.people[rows].sum()
            cell = Cell(rows, share, population.linear.take(rows), shifts, factors)
            known = np.array([one.estimable[one.pattern[rows]].all() for one in shifts])
            known = known[sources].all(axis=1)
            effects = np.full((len(sources), len(setting.outputs), len(points)), np.nan)
            if known.any() and linear:
                budget = _BUDGET / len(cells) / len(plans)
                effects[known] = effects_in(cell, expectation, sources[known], compare, budget, rng)
            elif known.any():
                averages = _replayed(points, population, cell, scenarios)
                effects[known] = compare(averages[sources[known].T])
            if setting.scale in RATIOS and np.isnan(effects[known]).any():
                raise BayesZooError(
                    "Some averages are zero or below, or have infinite odds, so they have no "
                    'ratio. Use scale="difference".'
                )
            found.append(effects)
    draws = np.reshape(found, (len(plans), len(cells), *found[0].shape))
    return draws.transpose(2, 3, 1, 0, 4), list(cells)


def _cells(population: Population, by: list[str]) -> Iterator[tuple[tuple[Any, ...], Array]]:
    rows = np.flatnonzero(population.people)
    if not by:
        yield (), rows
        return
    table = population.frame[by].iloc[rows].set_axis(rows)
    for values, part in table.groupby(by, observed=True):
        yield values, part.index.to_numpy()


def _compared(scale: str, averages: Floats) -> Floats:
    if len(averages) == 1:
        return np.asarray(averages[0])
    before, after = SCALES[scale]
    with np.errstate(all="ignore"):
        return np.asarray(after(before(averages[0]) - before(averages[1])))


def _replayed(
    points: Floats, population: Population, cell: Cell, scenarios: list[Scenario]
) -> Floats:
    """The averages from a program whose mean needs more of a row than its linear predictors."""
    averages = []
    for at, scenario in enumerate(scenarios):
        weights = cell.weights(at, slice(None), cell.share)
        total, done = np.zeros(()), 0
        for part in replay(NewRows(population.under(scenario, cell.rows)), points, "mean", 1):
            total = total + np.tensordot(part, weights[done : done + part.shape[1]], (1, 0))
            done += part.shape[1]
        averages.append(total.reshape(len(points), -1).T)
    return np.array(averages)
