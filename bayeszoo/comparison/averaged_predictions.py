"""Predictions averaged over the models of a comparison."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import BayesZooError, listing
from bayeszoo.fits.fit import Fit
from bayeszoo.fits.prediction import Predicting, enough_draws, with_predictors
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.shapes import observations_of
from bayeszoo.reading.datasets import load_data
from bayeszoo.support.arrays import Array, Floats
from bayeszoo.support.validation import interval_points

_NEGLIGIBLE = 1e-9  # a weight
_CHUNK_VALUES, _MOST_UNTHINNED = 4_000_000, 20_000_000


def averaged_predictions(
    fits: Mapping[str, Fit], weights: pd.Series, new: Any, kind: str, level: float, groups: Any
) -> pd.DataFrame:
    """A summary of the mixture of the fits' predictions, in the form of `Fit.predict`."""
    _require_same_quantity(fits)
    ends, new = np.array(interval_points(level)), None if new is None else load_data(new)
    categories = next(iter(fits.values())).problem.categories
    kind = "mean" if categories and kind == "observation" else kind
    mixed = any(fit.problem.constants.get("U") for fit in fits.values())
    requests = {
        # `groups` is for the models that have them.
        name: Predicting.of(
            fit.problem, new, kind, groups if fit.problem.constants.get("U") or not mixed else None
        )
        for name, fit in fits.items()
    }
    used = [name for name in fits if weights[name] > _NEGLIGIBLE]
    kept = np.asarray(sorted(set.intersection(*(set(requests[name].kept) for name in used))), int)
    points = {name: fits[name].posterior.points for name in used}
    width = sum(map(len, points.values())) * max(1, len(categories))
    if width * len(kept) > _MOST_UNTHINNED:
        points = {name: enough_draws(values, level) for name, values in points.items()}
    shares = np.concatenate([np.full(len(x), weights[name] / len(x)) for name, x in points.items()])

    def draws(rows: Array) -> Iterator[Floats]:
        for name in used:
            request, own = requests[name], fits[name].problem.categories
            distinct = observations_of(request.rows.problem).row_of
            some = request.rows.take(distinct[np.searchsorted(request.kept, rows)])
            found = np.hstack(list(request.draws(some, points[name], kind, fits[name].seed)))
            yield found[..., list(map(own.index, categories))] if own else found

    step = max(1, _CHUNK_VALUES // len(shares) // max(1, len(categories)))
    parts = [
        _summarised(np.concatenate(list(draws(kept[at : at + step]))), shares, ends, categories)
        for at in range(0, len(kept), step)
    ]
    if not parts:
        raise BayesZooError("No row has every predictor that the models need. Fill in the blanks.")
    frames = [request.frame for request in requests.values()]
    frame = frames[0] if new is not None else pd.DataFrame(_columns(frames), frames[0].index)
    names = dict.fromkeys(name for fit in fits.values() for name in fit.problem.coding.columns)
    return with_predictors(pd.concat(parts).set_axis(kept), frame, list(names))


def _columns(frames: list[pd.DataFrame]) -> dict[Any, Any]:
    return {name: column.array for frame in frames for name, column in frame.items()}


def _require_same_quantity(fits: Mapping[str, Fit]) -> None:
    if bare := [name for name, fit in fits.items() if fit.problem.bare]:
        raise BayesZooError(
            f"Averaging needs models with a declaration, and {listing(bare)} has none. Mix their "
            "predict_draws() by the comparison's weights instead."
        )
    quantities = {name: _quantity(fit.problem) for name, fit in fits.items()}
    if len(set(quantities.values())) > 1:
        each = "; ".join(f'"{name}", {quantity}' for name, quantity in quantities.items())
        raise BayesZooError(
            f"The models predict different things ({each}). Compare models of one kind of outcome."
        )


def _quantity(problem: Problem) -> str:
    if problem.categories:
        return f"the chances of {', '.join(sorted(problem.categories))}"
    if problem.model.declaration.get("response") == "binary":
        return f"the chance of {problem.coding.choices.get('success', 'success')}"
    return "the mean"


def _summarised(draws: Floats, shares: Floats, ends: Floats, categories: list[str]) -> pd.DataFrame:
    """Each draw counts by its share, so the mean is exactly the average of the models' means."""
    values, shares = np.moveaxis(draws, 0, -1), shares / shares.sum()
    mean, order = values @ shares, np.argsort(values, axis=-1)
    below, ordered = np.cumsum(shares[order], axis=-1), np.take_along_axis(values, order, -1)
    quantiles = {}
    for end in ends:
        position = (below[..., :-1] < end).sum(axis=-1, keepdims=True)
        # A row that any model cannot estimate stays blank.
        found = np.take_along_axis(ordered, position, -1)[..., 0]
        quantiles[f"{100 * end:.4g}%"] = np.where(np.isnan(mean), np.nan, found)
    if not categories:
        sd = np.sqrt((values - mean[:, None]) ** 2 @ shares)
        return pd.DataFrame({"mean": mean, "sd": sd, **quantiles})
    low, _, high = quantiles
    columns = dict(zip(categories, mean.T, strict=True))
    for at, name in enumerate(categories):
        columns |= {f"{name} {end}": quantiles[end][:, at] for end in (low, high)}
    return pd.DataFrame(columns)
