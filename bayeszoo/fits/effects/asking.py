"""Adjusted means, contrasts and marginal effects."""

import itertools
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeszoo.errors import BayesZooError, listing, require_choice, suggest
from bayeszoo.fits.effects.estimating import SCALES, Plan, Setting, estimate
from bayeszoo.fits.effects.predictor_roles import NUDGE, Column, columns_of
from bayeszoo.fits.effects.result import Effects, Measure
from bayeszoo.fits.effects.scenarios import Population, Scenario
from bayeszoo.fits.group_choices import choose_groups, groupings
from bayeszoo.formulas.evaluation import level_position
from bayeszoo.problems.coding import RegressionCoding
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.regression.preparing import with_row_for_each_member
from bayeszoo.problems.shapes import frame_of, observations_of
from bayeszoo.reading.cells import label
from bayeszoo.support.validation import interval_points

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

MOST_CONTRASTED = 50
MOST_SPLITS = 500
By = str | Sequence[str] | None
At = Mapping[str, Any] | None


def means(
    fit: "Fit", factors: Sequence[str], by: By, at: At, groups: str | None, level: float
) -> Effects:
    """The average prediction with every row given each level in turn."""
    setting, columns, chosen = _setting(fit, factors, by, at, "difference", groups, level)
    levels = [_levels(columns[name], chosen, "Means") for name in chosen]
    combinations = list(itertools.product(*levels))
    plan = Plan()
    for values in combinations:
        plan.effects.append((*plan.add(Scenario(dict(zip(chosen, values, strict=True)))),))
    prefix = ":".join(chosen)
    names = [f"{prefix}[{':'.join(map(label, x))}]" if x else "mean" for x in combinations]
    keys = pd.DataFrame(combinations, columns=list(chosen)) if chosen else _keys("name", names)
    return _table(setting, [plan] * len(setting.settings), keys, names, "means")


def contrasts(
    fit: "Fit", factor: str, by: By, at: At, scale: str, groups: str | None, level: float
) -> Effects:
    """The change in the average prediction between each two levels of a factor."""
    setting, columns, chosen = _setting(fit, [factor], by, at, scale, groups, level)
    levels = _levels(columns[factor], chosen, "Contrasts")
    if not 2 <= len(levels) <= MOST_CONTRASTED:
        raise BayesZooError(
            f"Contrasts need from 2 to {MOST_CONTRASTED} levels, and {factor} has {len(levels)}. "
            f'Choose some with at={{"{factor}": [...]}}, or use marginal_effects.'
        )
    plan = Plan([Scenario({factor: value}) for value in levels])
    plan.effects = [(b, a) for a, b in itertools.combinations(range(len(levels)), 2)]
    pairs = [f"{label(levels[b])} - {label(levels[a])}" for b, a in plan.effects]
    names = [f"{factor}[{pair}]" for pair in pairs]
    plans = [plan] * len(setting.settings)
    return _table(setting, plans, _keys("contrast", pairs), names, "contrasts")


def marginal_effects(
    fit: "Fit",
    predictors: Sequence[str],
    by: By,
    at: At,
    scale: str,
    groups: str | None,
    level: float,
) -> Effects:
    """A slope for each measurement, and a change from the first level for each factor."""
    setting, columns, _ = _setting(fit, predictors, by, at, scale, groups, level, keep_at=True)
    asked = dict.fromkeys(predictors or [x for x in columns if not columns[x].offset_only])
    plans, names = [Plan() for _ in setting.settings], []
    for name in asked:
        column = columns[name]
        if column.levels is None:
            names.append(_add_measurement(plans, column, setting))
            continue
        for plan in plans:
            first, *others = plan.add(*(Scenario({name: value}) for value in column.levels))
            plan.effects += [(other, first) for other in others]
        names += [f"{name}[{label(x)} - {label(column.levels[0])}]" for x in column.levels[1:]]
    if not names:
        raise BayesZooError("The model has no predictors, so there are no effects to average.")
    return _table(setting, plans, _keys("effect", names), names, "marginal effects")


def _add_measurement(plans: list[Plan], column: Column, setting: Setting) -> str:
    """Add its slope to each plan, or else a discrete change. Returns the effect's name."""
    population, name = setting.population, column.name
    everyone = np.arange(len(population.people))
    tables = [population.columns | population.changed(x, everyone) for x in setting.settings]
    nudges = [column.nudges(rows) for rows in tables]
    smooth = all(step is not None for step in nudges)
    unit = 1.0 if smooth else column.unit
    for plan, rows, step in zip(plans, tables, nudges, strict=True):
        x = rows[name].to_numpy(float)
        if smooth and step is not None and setting.scale in ("difference", "link"):
            factor = 1 / ((x + step) - (x - step))
            ends = [Scenario({name: end}, factor, 1 / NUDGE) for end in (x + step, x - step)]
        else:
            # A row that would leave the domain ends its change where it stands.
            start = np.where(column.defined(rows, x + unit), x, x - unit)
            ends = [Scenario({name: end}) for end in (start + unit, start)]
        plan.effects.append((*plan.add(*ends),))
    return name if smooth else f"{name}[+{unit:g}]"


def _setting(
    fit: "Fit",
    named: Sequence[str],
    by: By,
    at: At,
    scale: str,
    groups: str | None,
    level: float,
    keep_at: bool = False,
) -> tuple[Setting, dict[str, Column], dict[str, list[Any] | None]]:
    """The checked request, the model's columns, and any values that `at` gives the named ones."""
    problem = with_row_for_each_member(fit.problem)
    fit = type(fit)(problem, fit.settings, fit.posterior)
    if problem.frame is None or not isinstance(problem.coding, RegressionCoding):
        raise BayesZooError("Means, contrasts and marginal effects need a regression model.")
    interval_points(level)
    require_choice("scale", scale, SCALES)
    if scale == "odds_ratio" and not is_probability(problem):
        raise BayesZooError('Only probabilities have odds. Use scale="ratio".')
    if not isinstance(at, Mapping | None):
        raise BayesZooError('at is a dict of values to set, such as {"age": [30, 60]}.')
    columns = columns_of(problem)
    for name in (*named, *(at or ())):
        if not isinstance(name, str) or name not in columns:
            grouping = any(name in names for names in groupings(problem).values())
            advice = f'For each group, use by="{name}".' if grouping else suggest(name, columns)
            raise BayesZooError(f"The model has no predictor {name!r}. {advice}")
    values = {name: _values(columns[name], given) for name, given in (at or {}).items()}
    chosen = {name: None if keep_at else values.pop(name, None) for name in dict.fromkeys(named)}
    splits = _splits(problem, by, values)
    population = Population(problem, list(dict.fromkeys([*problem.coding.columns, *splits])))
    choice = choose_groups(problem, groups)
    return Setting(fit, population, splits, values, scale, choice, level), columns, chosen


def is_probability(problem: Problem) -> bool:
    """Whether the model's mean is a probability."""
    return bool(problem.categories) or problem.model.declaration.get("response") == "binary"


def _splits(problem: Problem, by: By, at: Mapping[str, Any]) -> list[str]:
    names = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
    frame = frame_of(problem)
    for name in names:
        if not isinstance(name, str) or name not in frame:
            raise BayesZooError(
                f"by takes columns that the model uses, and {name!r} is not one. "
                + suggest(name, frame.columns)
            )
        if name in at or names.count(name) > 1:
            raise BayesZooError(f"{name} is named twice in by and at. Keep one.")
        if (count := frame[name].nunique()) > MOST_SPLITS:
            raise BayesZooError(
                f"{name} has {count:,} values, and by takes at most {MOST_SPLITS}. Choose some "
                f'with at={{"{name}": [...]}}.'
            )
    return list(map(str, names))


def _values(column: Column, given: Any) -> list[Any]:
    """The values that `at` gives a column, as the fitted data spell them."""
    values = list(given) if pd.api.types.is_list_like(given) else [given]
    if column.is_factor and column.levels:
        labels = list(map(label, column.levels))
        values = [column.levels[level_position(x, labels, column.name)] for x in values]
    else:
        numbers = pd.to_numeric(pd.Series(values, dtype=object), errors="coerce")
        if not np.isfinite(numbers.astype(float)).all():
            raise BayesZooError(f"at must give {column.name} numbers, not {listing(values)}.")
        values = [x if isinstance(x, Real) else y for x, y in zip(values, numbers, strict=True)]
    if not values:
        raise BayesZooError(f"at gives {column.name} no value. Give one, or leave it out.")
    return list(dict.fromkeys(values))


def _levels(column: Column, chosen: Mapping[str, list[Any] | None], what: str) -> list[Any]:
    if not (levels := chosen[column.name] or column.levels):
        raise BayesZooError(
            f"{what} need a factor, and {column.name} is a measurement. Choose its values with "
            f'at={{"{column.name}": [...]}}, or use marginal_effects.'
        )
    return levels


def _keys(heading: str, labels: list[str]) -> pd.DataFrame:
    return pd.DataFrame({heading: labels})


def _table(
    setting: Setting, plans: list[Plan], keys: pd.DataFrame, names: list[str], kind: str
) -> Effects:
    """A row for each effect, category, value of `by` and combination of the values in `at`."""
    draws, cells = estimate(setting, plans)
    listed = [name for name, values in setting.at.items() if values[1:]]
    settings = [tuple(one[name] for name in listed) for one in setting.settings]
    heads = zip(keys.itertuples(index=False), names, strict=True)
    rows, columns = [], []
    for ((first, *others), name), output, cell, values in itertools.product(
        heads, setting.outputs, cells, settings
    ):
        tail = f": {output}" if output else ""
        rows.append((f"{label(first)}{tail}" if tail else first, *others, *cell, *values))
        columns.append(name + tail)
    splits = [*setting.by, *listed]
    # A factor may also split the rows, and an index needs distinct names.
    headings = [*keys.columns, *(f"observed {x}" if x in keys else x for x in splits)]
    problem = setting.fit.problem
    held = [f"{name} = {label(x[0])}" for name, x in setting.at.items() if not x[1:]]
    measure = Measure(
        kind,
        setting.scale,
        outcome_text(problem),
        is_probability(problem),
        setting.level,
        [
            "Averaged over the fitted rows"
            + (f" within each {' and '.join(setting.by)}" if setting.by else "")
            + (f", with {listing(held)}." if held else "."),
            *setting.groups.sentences,
        ],
    )
    labels = pd.DataFrame(rows, columns=headings, dtype=object).apply(_as_typed)
    # Of several linear predictors, those that a predictor does not enter are left out.
    idle = (draws == 0).all(axis=(2, 3, 4))
    idle &= (setting.scale == "link") & ~idle.all(axis=1, keepdims=True)
    kept = np.flatnonzero(np.repeat(~idle.ravel(), len(cells) * len(settings)))
    names, draws = [columns[at] for at in kept], draws.reshape(len(rows), -1)[kept].T
    return Effects.of(draws, labels.iloc[kept], names, len(splits), measure)


def _as_typed(labels: pd.Series) -> pd.Series:
    """A factor's levels are kept as text, but those that are plain numbers index as numbers."""
    numbers = pd.to_numeric(labels, errors="coerce")
    same = numbers.notna().all() and list(map(label, numbers)) == list(map(label, labels))
    return numbers if same else labels.infer_objects()


def outcome_text(problem: Problem) -> str:
    """What the model's mean is, as "probability that low is 1"."""
    seen, event = observations_of(problem), problem.coding.choices.get("success")
    if event is not None:
        return f"probability that {seen.outcome} is {event}"
    if is_probability(problem):
        return f"probability of {seen.outcome}"
    return "expected count" if seen.unit == "cell" else f"expected {seen.outcome}"
