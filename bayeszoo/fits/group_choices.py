"""Which groups a mixed model predicts for: fitted ones, a typical one, the average or new ones."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from bayeszoo.errors import BayesZooError, DataError, listing, require_choice
from bayeszoo.problems.coding import RegressionCoding
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.regression.preparing import fitted_formulas
from bayeszoo.support.arrays import Array, Floats

CHOICES = {
    "fitted": "each row's own group",
    "typical": "a typical group, whose effects are zero",
    "average": "the average over the population of groups",
    "new": "a new group from the population",
}


@dataclass(frozen=True)
class GroupChoice:
    """One of CHOICES for each grouping, by its name, as "school" or "school:class"."""

    by_name: dict[str, str]

    def __str__(self) -> str:
        used = set(self.by_name.values())
        return listing(used if len(used) < 2 else map(": ".join, self.by_name.items()))

    @property
    def sentences(self) -> list[str]:
        """What was chosen, in words. A model with no groups has none."""
        names = {
            choice: [name for name, one in self.by_name.items() if one == choice]
            for choice in self.by_name.values()
        }
        return [
            f'For {listing(these)}: {CHOICES[choice]} (groups="{choice}").'
            for choice, these in names.items()
        ]

    def simulated(self) -> "GroupChoice":
        """An observation from the whole population is one from a new group."""
        swap = {"average": "new"}
        return GroupChoice({name: swap.get(one, one) for name, one in self.by_name.items()})

    def of_coefficients(self, problem: Problem) -> Array:
        """The choice for each varying coefficient, in the order of `sd`."""
        return np.array([self.by_name.get(name, "fitted") for name in _grouping_of_each(problem)])

    def of_rows(self, fitted: Problem, problem: Problem) -> list[str]:
        """Which groups each distinct row of `problem` is for. One that is not `fitted` is new."""
        names, constants = _grouping_of_each(problem), problem.constants
        sizes = np.repeat(constants["levels"], constants["width"])
        seen = sizes.cumsum() - sizes + np.repeat(fitted.constants["levels"], constants["width"])
        effects = problem.rows["member"] - 1
        varying = coefficient_of_effects(problem)[effects[0]]
        slots = [[names[q] for q in varying].index(name) for name in self.by_name]
        unseen = (effects >= seen[varying])[:, slots]
        distinct, which = np.unique(unseen, axis=0, return_inverse=True)
        texts = []
        for row in distinct:
            new = [x for x, is_new in zip(self.by_name, row, strict=True) if is_new]
            changed = {name: "new" for name in new if self.by_name[name] == "fitted"}
            texts.append(str(GroupChoice(self.by_name | changed)))
        return [texts[at] for at in which.ravel()]

    def applied(
        self, problem: Problem, points: Floats, rng: np.random.Generator, one_new: bool = False
    ) -> Floats:
        """Points of `problem` with the standardised effects of new groups drawn afresh, and those
        of the typical and the average group at zero. With `one_new`, all rows share a new group.
        """
        if set(self.by_name.values()) <= {"fitted"}:
            return points
        points, first = points.copy(), problem.prior().layout["z"].start
        sizes = np.repeat(problem.constants["levels"], problem.constants["width"])
        for choice, size in zip(self.of_coefficients(problem), sizes, strict=True):
            if choice != "fitted":
                shape = (len(points), 1 if one_new else size)
                points[:, first : first + size] = choice == "new" and rng.standard_normal(shape)
            first += size
        return points


def groupings(problem: Problem) -> dict[str, list[str]]:
    """The columns of each grouping."""
    if not isinstance(problem.coding, RegressionCoding):
        return {}
    return {
        ":".join(part.name for part in term.by): [name for x in term.by for name in x.columns]
        for formula in fitted_formulas(problem).values()
        for term in formula.groups
    }


def only_groups(problem: Problem) -> list[str]:
    """The columns that name groups and enter the model in no other way."""
    if not (names := [name for columns in groupings(problem).values() for name in columns]):
        return []
    formulas = fitted_formulas(problem).values()
    parts = [part for one in formulas for part in (*one.fixed.expressions, *one.offsets)]
    parts += [part for one in formulas for term in one.groups for part in term.varying.expressions]
    others = {name for part in parts for name in part.columns}
    return [name for name in dict.fromkeys(names) if name not in others]


def choose_groups(
    problem: Problem, groups: str | None, absent: Collection[str] = ()
) -> GroupChoice:
    """The choice that was asked for; or else the fitted groups, unless a column is `absent`."""
    known = groupings(problem)
    if groups is not None:
        require_choice("choice of groups", groups, CHOICES)
        if not known:
            raise BayesZooError("groups needs a model with a group term. Leave it out.")
    if groups == "fitted" and absent:
        raise DataError(
            f'The new rows lack {listing(absent)}, which groups="fitted" needs. Add it, or choose '
            '"typical", "average" or "new".'
        )
    return GroupChoice(
        {
            name: groups or ("average" if set(columns) & set(absent) else "fitted")
            for name, columns in known.items()
        }
    )


def coefficient_of_effects(problem: Problem) -> Array:
    """For each group or spline effect, which varying coefficient it belongs to."""
    widths = np.asarray(problem.constants["width"], dtype=int)
    sizes = np.repeat(problem.constants["levels"], widths).astype(int)
    return np.repeat(np.arange(len(sizes)), sizes)


def _grouping_of_each(problem: Problem) -> list[str]:
    """For each varying coefficient, its grouping. A spline has none, and keeps its effects."""
    labels = next((one.labels for one in problem.outputs if one.variable == "sd"), [])
    names = groupings(problem)
    return [next((name for name in names if x.endswith(f" | {name})")), "") for x in labels]
