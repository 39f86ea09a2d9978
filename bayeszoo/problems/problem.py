"""A model joined to its data: everything needed to fit, score and save it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.engines import bind
from bayeszoo.engines.protocol import Engine
from bayeszoo.engines.sharded import ShardedEngine
from bayeszoo.problems.catalog import Model
from bayeszoo.problems.coding import Coding
from bayeszoo.stan.declarations import declared
from bayeszoo.stan.pruning import pruned
from bayeszoo.support.arrays import Array, Floats

_FLAGS = ("prior_only", "pointwise", "predictive", "simulate")
# Sizes that are zero for most regressions, whose programs can then be much shorter.
_OPTIONAL = ("G", "Q", "R", "U", "M", "conjugate")
# Rows in a shard: few enough to stay in the processor's cache while many points are evaluated.
_SHARD_CELLS = 60_000
_MOST_SHARDED_PARAMETERS = 500


@dataclass(frozen=True)
class Request:
    """What the user asked of a model, apart from the data."""

    formula: str | None = None
    priors: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)  # weights, trials, levels...
    engine: str = "auto"


@dataclass(frozen=True)
class Output:
    """A Stan variable worth reporting."""

    variable: str
    labels: list[str]  # each element's name in a summary, in row-major order
    dims: dict[str, list[str]] = field(default_factory=dict)  # none for a single number
    detail: bool = False  # too many to print, such as group effects


@dataclass(frozen=True)
class Observations:
    """What the likelihood is the probability of. Only fits that agree on it can be compared."""

    outcome: str
    unit: str  # what one observation is: "row", "cell", "match"...
    continuous: bool
    values: Floats  # the outcome of each distinct row, as numbers
    row_of: Array  # for each row that was kept, its distinct row
    frequency: Array  # for each row that was kept, how many observations it stands for
    kept: Array  # the positions of those rows in the user's data
    given: int  # how many rows the user's data had

    @property
    def count(self) -> int:
        return int(self.frequency.sum())


@dataclass(frozen=True)
class Problem:
    model: Model
    request: Request
    constants: dict[str, Any]  # Stan data that do not go by row
    rows: dict[str, Array]  # Stan data with an entry for each distinct row; none if `bare`
    outputs: list[Output]
    observations: Observations | None = None
    frame: pd.DataFrame | None = None  # the columns and rows that were used, cleaned
    priors: dict[str, str] = field(default_factory=dict)  # described for people
    improper: list[str] = field(default_factory=list)
    unused_priors: dict[str, str] = field(default_factory=dict)  # each with its error message
    notes: list[str] = field(default_factory=list)  # printed with the fit
    cautions: list[str] = field(default_factory=list)  # printed, and raised as warnings
    coding: Coding = field(default_factory=Coding)
    categories: list[str] = field(default_factory=list)  # the columns of y_mean, if it has any
    parameter_count: int | None = None  # for AIC and BIC; None where a count means nothing
    usual: dict[str, Any] = field(default_factory=dict)  # values to start from; NaN if none
    members: pd.DataFrame | None = None  # the rows used, where each of `frame` stands for a set
    # By Stan name, the rows of each encoded prior that a sensitivity analysis leaves as they are.
    unscaled: dict[str, list[int]] = field(default_factory=dict)

    @property
    def bare(self) -> bool:
        """Whether the program has no declaration, and so takes Stan data and no formula."""
        return not self.model.declaration

    @property
    def size(self) -> int:
        """The number of distinct rows."""
        return len(self.rows["weight"])

    @property
    def source(self) -> str:
        """The program to run, with any constants that a user's `~` drops put back."""
        if self.model.bundled:
            return self.model.source
        from bayeszoo.stan.constants import with_constants

        return with_constants(self.model.source)

    def data(self, **flags: bool) -> dict[str, Any]:
        """The Stan data, with the named flags of rows.stan switched on."""
        if self.bare:
            return self.constants
        switches = {flag: int(flags.get(flag, self.constants.get(flag, 0))) for flag in _FLAGS}
        fixed = self.model.declaration.get("data", {})
        given = {**self.constants, **fixed, **self.rows, "N": self.size, **switches}
        names = (one.name for one in declared(self.model.source, "data"))
        return {name: given[name] for name in names if name in given}

    def bind(self, **flags: bool) -> Engine:
        source, data = self.source, self.data(**flags)
        # CmdStan compiles once for all data, so it keeps the whole program.
        if not self.bare and self.request.engine != "cmdstan":
            zero = tuple((name, 0) for name in _OPTIONAL if np.array_equal(data.get(name, 1), 0))
            source = pruned(source, zero)
        # A user's density is always built, since it may be what needs CmdStan.
        by_row = self.model.bundled and bool(flags.get("pointwise") or flags.get("predictive"))
        return bind(source, data, self.request.engine, outputs_first=by_row)

    def take(self, rows: slice | Array) -> "Problem":
        """The same model on some of the distinct rows."""
        return replace(self, rows={name: values[rows] for name, values in self.rows.items()})

    def start_for(self, engine: Engine) -> Floats:
        """Where to begin optimising. A usual value outside its prior's bounds is passed over."""
        if not self.usual:
            return np.zeros(engine.dim)
        names = [variable.name for variable in declared(self.source, "parameters")]
        values = engine.generate(np.zeros((1, engine.dim)), wanted=names)
        for name in self.usual.keys() & values.keys():
            usual, (lower, upper) = self.usual[name], self.constants[f"{name}_prior"][:, 4:6].T
            values[name] = np.where((lower < usual) & (usual < upper), usual, values[name])
        return np.asarray(engine.unconstrain(values)[0])

    def without_data(self) -> "Problem":
        """The problem whose posterior is this one's prior."""
        # Bradley-Terry's coordinates are fitted to its matches, and suit the prior without them.
        plain = {name: 0 * self.constants[name] for name in self.constants.keys() & {"information"}}
        rows = self.rows | {"weight": 0 * self.rows["weight"]}
        return replace(self, rows=rows, constants=self.constants | plain | {"prior_only": 1})

    def prior(self) -> Engine:
        """The prior alone, at a cost that does not grow with the rows."""
        return self.take(slice(1)).bind(prior_only=True)

    def posterior(self) -> Engine:
        """The prior times the likelihood."""
        normal = self.model.exact == "linear" and not self.constants["G"]
        if normal and self.size > 2 * (self.constants["P"] + 2):
            return replace(self, rows=with_same_squares(self.rows)).bind()
        step = _SHARD_CELLS // (4 + sum(values[0].size for values in self.rows.values()))
        if self.bare or self.size < 3 * step or self.request.engine == "cmdstan":
            return self.bind()
        prior = self.prior()
        if prior.dim > _MOST_SHARDED_PARAMETERS:
            return self.bind()
        parts = np.array_split(np.arange(self.size), -(-self.size // max(step, 1000)))
        return ShardedEngine(prior, [self.take(part).bind() for part in parts], self.bind)


def with_same_squares(rows: dict[str, Array]) -> dict[str, Array]:
    """A few rows with the same count and sums of squares, and so the same normal likelihood."""
    weight = rows["weight"]
    columns = np.column_stack([rows["X"], rows["y"] - rows["offsets"]])
    triangle = np.linalg.qr(np.sqrt(weight)[:, None] * columns, mode="r")
    # Equal weights make up the count, and the rows shrink to match.
    each = weight.sum() / len(triangle)
    triangle = triangle / np.sqrt(each or 1)
    blank = {name: np.zeros_like(values[: len(triangle)]) for name, values in rows.items()}
    return blank | {"X": triangle[:, :-1], "y": triangle[:, -1], "weight": blank["weight"] + each}


@dataclass(frozen=True)
class NewRows:
    """A problem on other rows, for predicting or scoring them with an existing fit's draws."""

    problem: Problem
    # Groups that the fit has not seen take their effects from the population: a standard normal
    # draw is inserted into each point for each, before the fitted coordinate at this position.
    fresh: list[int] = field(default_factory=list)
    estimable: Array | None = None  # whether the design can predict each row; None if all

    def extend(self, points: Floats, rng: np.random.Generator) -> Floats:
        """The fit's points as points of this problem."""
        noise = rng.standard_normal((len(points), len(self.fresh)))
        return np.insert(points, self.fresh, noise, axis=1) if self.fresh else points

    def take(self, rows: slice | Array) -> "NewRows":
        """Some of the distinct rows."""
        estimable = None if self.estimable is None else self.estimable[rows]
        return NewRows(self.problem.take(rows), self.fresh, estimable)
