"""Predictions against one predictor, with the others held at typical values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayeszoo.arrays import Array, Floats
from bayeszoo.errors import BayesZooError, require_choice
from bayeszoo.inputs.regression import formula_of
from bayeszoo.plots import canvas, marks
from bayeszoo.prediction import new_rows
from bayeszoo.problem import Problem

if TYPE_CHECKING:
    from bayeszoo.result import Fit

_GRID_POINTS = 60
_MOST_LEVELS = 40
_MOST_PANELS = 12
_MOST_DOTS = 1500
_MOST_BINS = 10
_FEWEST_IN_BIN = 18
_NEW_GROUP = "(a new one)"


@dataclass(frozen=True)
class _Axis:
    """The values of a predictor to predict at, and where each fitted row falls among them."""

    name: str
    values: list[Any]
    continuous: bool
    of_row: Array  # the row's own value if continuous, else its position in `values` or -1
    left_out: str = ""


def effect(
    fit: "Fit",
    *,
    x: str | None = None,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
) -> Figure:
    problem = fit.problem
    x = _checked_names(problem, x, by, at or {})
    along, split = _axis(problem, x, _MOST_LEVELS), _split(problem, by)
    held = {
        name: value for name, value in _typical(problem, at or {}).items() if name not in (x, by)
    }
    grid = pd.DataFrame({x: along.values * len(split.values), **held})
    if by:
        grid[by] = [value for value in split.values for _ in along.values]
    bands = _bands(fit, grid, level).reshape(-1, len(split.values), len(along.values), 3)
    titles = problem.categories[:_MOST_PANELS] or [""]
    caption = f"Predictions against {x}, with {100 * level:g}% credible intervals."
    height = 4.2 if len(titles) == 1 else 3.2 if len(titles) <= 3 else 2.4
    columns = 2 if len(titles) == 4 else 3
    figure, axes = canvas.panels(caption, len(titles), columns, height, sharey=True)
    totals, sizes = _observed(problem, grid, held)
    lines = {}
    for panel, title, band, total in zip(axes, titles, bands, totals, strict=False):
        for series, value in enumerate(split.values):
            shift = (series - (len(split.values) - 1) / 2) * 0.5 / len(split.values)
            colour, rows = canvas.PALETTE[series], (split.of_row == series) & (sizes > 0)
            lines[_text(value)] = _draw_band(panel, along, band[series], shift, colour)
            _draw_data(panel, problem, along, total * rows, sizes * rows, shift, colour)
        if not along.continuous:
            canvas.name_ticks(panel, list(map(_text, along.values)), 80 // min(len(axes), columns))
            panel.set_xlim(-0.6, len(along.values) - 0.4)
        panel.set_title(canvas.short(title, 28))
        panel.set_xlabel(canvas.short(x, 30))
        panel.grid(axis="y")
    axes[0].set_ylabel(_outcome_label(problem))
    if by:
        canvas.legend(figure, lines.items(), canvas.short(by))
    fixed = ", ".join(f"{canvas.short(name)} = {_text(value)}" for name, value in held.items())
    remarks = [
        f"Predictions with {100 * level:g}% intervals{f', at {fixed}' * bool(held)}.",
        f"Faint dots are the data{', unadjusted' * bool(held)}.",
        along.left_out,
        split.left_out,
        canvas.left_out(len(titles), len(problem.categories), "categories"),
    ]
    canvas.note(figure, " ".join(filter(None, remarks)))
    return figure


def predictors(problem: Problem) -> list[str]:
    """The columns to draw against, with those that are only exposures or groups last."""
    if not problem.encoding.get("predictors") or "header" not in problem.encoding:
        return []
    fixed = _columns(problem)[0]
    return sorted(problem.encoding["predictors"], key=lambda name: name not in fixed)


def _columns(problem: Problem) -> tuple[set[str], set[str]]:
    """The columns in the fixed terms, and those that name groups."""
    formula = formula_of(pd.DataFrame(columns=problem.encoding["header"]), problem.request)
    fixed = {name for term in formula.fixed.terms for part in term for name in part.columns}
    return fixed, {name for part in formula.groupers for name in part.columns}


def _checked_names(problem: Problem, x: str | None, by: str | None, at: Mapping[str, Any]) -> str:
    names = predictors(problem)
    if not isinstance(at, Mapping):
        raise BayesZooError('at is a dict of the values to hold, such as {"age": 30}.')
    for name in [*filter(None, (x, by)), *at]:
        require_choice("predictor", name, names)
    x = x or next((name for name in names if name != by and name not in at), names[0])
    if x == by or x in at or by in at:
        raise BayesZooError("x, by and at must name different predictors.")
    return x


def _column(problem: Problem, name: str) -> tuple[pd.Series, Array]:
    """A predictor in the fitted rows, and how many people each row stands for."""
    assert problem.frame is not None and problem.observations is not None
    seen = problem.observations
    trials = problem.rows["trials"][seen.row_of] if "trials" in problem.rows else 1
    return problem.frame[name], seen.frequency * trials


def _is_continuous(problem: Problem, name: str) -> bool:
    column, _ = _column(problem, name)
    formula = formula_of(pd.DataFrame(columns=problem.encoding["header"]), problem.request)
    factors = [
        part
        for part in formula.predictors
        if part.text in problem.encoding["state"].get("levels", {})
    ]
    as_levels = any(name in part.columns for part in factors + formula.groupers)
    return column.dtype.kind in "iuf" and not as_levels and column.nunique() > 2


def _axis(problem: Problem, name: str, most: int, as_levels: bool = False) -> _Axis:
    column, _ = _column(problem, name)
    if _is_continuous(problem, name) and not as_levels:
        values = np.linspace(column.min(), column.max(), _GRID_POINTS)
        return _Axis(name, values.tolist(), True, column.to_numpy(float))
    codes, levels = pd.factorize(column, sort=True)
    rest = canvas.left_out(most, len(levels), f"levels of {canvas.short(name)}")
    return _Axis(name, levels.tolist()[:most], False, np.where(codes < most, codes, -1), rest)


def _split(problem: Problem, by: str | None) -> _Axis:
    """A series for each level of `by`, or for a low, a middle and a high value of a measurement."""
    if by is None:
        assert problem.frame is not None
        return _Axis("", [""], False, np.zeros(len(problem.frame), dtype=int))
    column, people = _column(problem, by)
    if not _is_continuous(problem, by) or column.nunique() <= 5:
        return _axis(problem, by, len(canvas.PALETTE), as_levels=True)
    values = np.unique(_quantiles(column, people, [0.1, 0.5, 0.9]))
    nearest = np.searchsorted((values[1:] + values[:-1]) / 2, column.to_numpy())
    return _Axis(by, values.tolist(), False, nearest)


def _quantiles(column: pd.Series, people: Array, points: Any) -> Any:
    return np.quantile(column.to_numpy(float), points, weights=people, method="inverted_cdf")


def _typical(problem: Problem, at: Mapping[str, Any]) -> dict[str, Any]:
    """Each measurement's median, each factor's commonest level, and a group not yet seen."""
    fixed, groups = _columns(problem)
    values: dict[str, Any] = {}
    for name in problem.encoding["predictors"]:
        column, people = _column(problem, name)
        if name in groups - fixed:
            values[name] = _NEW_GROUP
        elif _is_continuous(problem, name):
            values[name] = float(_quantiles(column, people, 0.5))
        else:
            codes, levels = pd.factorize(column, sort=True)
            values[name] = levels.tolist()[np.bincount(codes, people).argmax()]
    return values | dict(at)


def _bands(fit: "Fit", grid: pd.DataFrame, level: float) -> Floats:
    """The low end, centre and high end of each prediction, shaped (categories, rows, 3)."""
    table, count = fit.predict(grid, level=level).to_numpy(), len(fit.problem.categories)
    if len(table) < len(grid):
        raise BayesZooError("A value in at is missing. Give a number or a level for each.")
    if not count:
        return table[None, :, 2:5]
    return np.stack([table[:, count::2].T, table[:, :count].T, table[:, count + 1 :: 2].T], axis=2)


def _observed(
    problem: Problem, grid: pd.DataFrame, held: Mapping[str, Any]
) -> tuple[Floats, Floats]:
    """Each fitted row's total outcome for each panel, and the size that makes it a mean."""
    seen = problem.observations
    assert seen is not None and problem.frame is not None
    y, sizes = problem.rows["y"][seen.row_of], seen.frequency.astype(float)
    if problem.categories:
        shown = min(len(problem.categories), _MOST_PANELS)
        return (y == np.arange(1, shown + 1)[:, None]) * sizes, sizes
    if "trials" in problem.rows:
        return (y * sizes)[None], sizes * problem.rows["trials"][seen.row_of]
    if seen.unit == "cell":
        for name, value in held.items():
            sizes = sizes * (problem.frame[name].astype(str) == str(value)).to_numpy()
    offsets = new_rows(problem, grid)[0].problem.rows.get("offsets", np.zeros(1))
    if offsets.any() and np.ptp(offsets) == 0:
        # Bring the data to the exposure that the predictions are for.
        gap = offsets[0] - problem.rows["offsets"][seen.row_of]
        y = y + gap if seen.continuous else y * np.exp(gap)
    return (y * sizes)[None], sizes


def _draw_band(axes: Axes, along: _Axis, band: Floats, shift: float, colour: str) -> Any:
    low, centre, high = band.T
    if along.continuous:
        axes.fill_between(along.values, low, high, color=colour, alpha=0.15, linewidth=0)
        return axes.plot(along.values, centre, color=colour, linewidth=2)[0]
    places = np.arange(len(centre)) + shift
    axes.vlines(places, low, high, color=colour, linewidth=2, zorder=3)
    return axes.plot(places, centre, "o", color=colour, mfc="white", mew=1.8, zorder=3)[0]


def _draw_data(
    axes: Axes,
    problem: Problem,
    along: _Axis,
    totals: Floats,
    sizes: Floats,
    shift: float,
    colour: str,
) -> None:
    """Single observations of an amount; for a probability, the observed share in each bin."""
    rows = np.flatnonzero((sizes > 0) & (along.continuous | (along.of_row >= 0)))
    if not len(rows):
        return
    x, totals, sizes = along.of_row[rows].astype(float), totals[rows], sizes[rows]
    area: Any = 12
    if problem.categories or "trials" in problem.rows:
        most = int(np.clip(sizes.sum() // _FEWEST_IN_BIN, 2, _MOST_BINS))
        # Rows that are already groups, such as doses, each keep their own dot.
        grouped = not along.continuous or sizes.mean() >= 5
        bins = marks.equal_bins(x, sizes, _MOST_LEVELS if grouped else most)
        x, totals, sizes = (np.bincount(bins, values) for values in (x * sizes, totals, sizes))
        x, area = x / sizes, 10 + 35 * sizes / sizes.max()
    else:
        some = marks.some_observations(sizes, _MOST_DOTS)
        x, totals, sizes = x[some], totals[some], sizes[some]
        if not along.continuous:
            x = x + np.random.default_rng(0).uniform(-0.04, 0.04, len(x))
    places = x if along.continuous else x + shift + 0.09
    axes.scatter(places, totals / sizes, area, color=colour, alpha=0.4, linewidths=0)


def _outcome_label(problem: Problem) -> str:
    assert problem.observations is not None
    outcome = canvas.short(problem.observations.outcome, 26)
    event = problem.encoding.get("choices", {}).get("success")
    if event is not None:
        return f"Probability that {outcome} is {canvas.short(event, 16)}"
    if problem.categories or "trials" in problem.rows:
        return f"Probability of {outcome}"
    return "Expected count" if problem.observations.unit == "cell" else f"Expected {outcome}"


def _text(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
