"""A fit as the DataTree that ArviZ reads.

ArviZ has no frequency weights, so its pointwise groups need a column for each observation. They are
computed only when read, and a fit of a small table of many people stays small until then.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeszoo.fits import prediction
from bayeszoo.fits.checks.replicates import can_replicate
from bayeszoo.problems.problem import NewRows
from bayeszoo.problems.shapes import observations_of
from bayeszoo.support.arrays import Array, Floats

if TYPE_CHECKING:
    from xarray import Dataset, DataTree

    from bayeszoo.fits.fit import Fit

_MOST_POINTWISE = 50_000_000  # loo() has no such limit
_SAMPLES = ("chain", "draw")


def for_analysis(fit: "Fit") -> "DataTree":
    """The posterior, the sampler's statistics, the data, the log likelihood and new outcomes."""
    return _tree(fit, _MOST_POINTWISE, replicated=can_replicate(fit))


def for_saving(fit: "Fit", most_pointwise: int) -> "DataTree":
    """The log likelihood is left out where it would outgrow the distinct rows."""
    if not fit.problem.bare:
        most_pointwise = min(most_pointwise, 2 * fit.problem.size * len(fit.posterior.points))
    return _tree(fit, most_pointwise, replicated=False)


def _tree(fit: "Fit", most_pointwise: int, replicated: bool) -> "DataTree":
    from xarray import Dataset, DataTree

    from bayeszoo.support.deferred import deferred

    shape = fit.posterior.chains.points.shape[:2]
    samples = {name: np.arange(size) for name, size in zip(_SAMPLES, shape, strict=True)}
    groups = {"posterior": _posterior(fit).assign_coords(samples)}
    if stats := fit.posterior.chains.stats:
        groups["sample_stats"] = Dataset({k: (_SAMPLES, v) for k, v in stats.items()}, samples)

    def add(group: str, size: int, compute: Callable[["Fit"], Floats], kind: type = float) -> None:
        values = deferred(partial(compute, fit), (*shape, size), kind)
        coords = samples | {"observation": np.arange(size)}
        groups[group] = Dataset({"y": ((*_SAMPLES, "observation"), values)}, coords)

    problem, values, observed = fit.problem, fit.posterior.values, None
    if problem.bare:
        if "log_lik" in values:
            add("log_likelihood", values["log_lik"][0].size, _log_likelihood)
        observed = np.ravel(problem.constants["y"]) if replicated else None
    elif (seen := observations_of(problem)).count * shape[0] * shape[1] <= most_pointwise:
        add("log_likelihood", seen.count, _log_likelihood)
        observed = problem.rows.get("y", seen.values)[_row_of_each(fit)]
    if observed is not None:
        coords = {"observation": np.arange(len(observed))}
        groups["observed_data"] = Dataset({"y": ("observation", observed)}, coords)
        if replicated:
            # ArviZ draws whole numbers as bars, and others as densities.
            kind = int if observed.dtype.kind in "iu" and not problem.bare else float
            add("posterior_predictive", len(observed), _replicates, kind)
    for group in groups.values():
        group.attrs["inference_library"] = "bayeszoo"
    return DataTree.from_dict(groups)


def _posterior(fit: "Fit") -> "Dataset":
    """A variable that has a dimension's name, such as `draw`, gains an underscore."""
    from xarray import Dataset

    outputs, chains = fit.problem.outputs, fit.settings.chains
    coords: dict[str, Any] = {dim: labels for one in outputs for dim, labels in one.dims.items()}
    dimensions = {*_SAMPLES, *coords}
    taken = dimensions | {one.variable for one in outputs}
    variables = {}
    for one in outputs:
        name = one.variable
        while one.variable in dimensions and name in taken:
            name += "_"
        taken.add(name)
        shaped = fit.posterior.values[one.variable].reshape(
            chains, -1, *map(len, one.dims.values())
        )
        variables[name] = ((*_SAMPLES, *one.dims), shaped)
    return Dataset(variables, coords)


def _row_of_each(fit: "Fit") -> Array:
    """Each observation's distinct row."""
    seen = observations_of(fit.problem)
    return np.repeat(seen.row_of, seen.frequency)


def _log_likelihood(fit: "Fit") -> Floats:
    if fit.problem.bare:
        return fit.log_likelihood()
    return np.repeat(fit.log_likelihood(), observations_of(fit.problem).frequency, axis=1)


def _replicates(fit: "Fit") -> Floats:
    if fit.problem.bare:
        return fit.posterior.values["y_rep"]
    each = NewRows(fit.problem.take(_row_of_each(fit)))
    return np.hstack(list(prediction.replay(each, fit.posterior.points, "observation", fit.seed)))
