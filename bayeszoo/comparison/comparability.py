"""Making sure that the models in a comparison describe the same observations."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import BayesZooError, DataError, PriorError, listing
from bayeszoo.fits.fit import Fit
from bayeszoo.fits.verification import observations_of
from bayeszoo.problems.catalog import Model
from bayeszoo.problems.problem import Observations, Problem, Request
from bayeszoo.problems.selection import cleaned, complete_rows, named_columns, require_individuals
from bayeszoo.problems.shapes import inputs_for
from bayeszoo.support.arrays import Array, Floats

_INDEX = "the index"


def named_fits(fits: Any) -> dict[str, Fit]:
    if isinstance(fits, list | tuple) and all(isinstance(fit, Fit) for fit in fits):
        names = [fit.problem.request.formula or fit.problem.model.name for fit in fits]
        if len(set(names)) < len(names):
            names = [f"{at}: {fit.problem.model.name}" for at, fit in enumerate(fits, start=1)]
        fits = dict(zip(names, fits, strict=True))
    named = isinstance(fits, Mapping) and all(isinstance(fit, Fit) for fit in fits.values())
    if not named or len(fits) < 2:
        raise BayesZooError('compare takes two or more fits by name: {"small": fit, "large": fit}.')
    return dict(fits)


def named_formulas(formulas: Sequence[str] | Mapping[str, str]) -> dict[str, str]:
    named = dict(formulas) if isinstance(formulas, Mapping) else {text: text for text in formulas}
    if isinstance(formulas, str) or len(named) < max(2, len(formulas)):
        raise BayesZooError("A comparison needs two or more formulas, all different.")
    return named


def log_prior(prior: Any, names: list[str]) -> Floats:
    """Prior model probabilities, as logs up to a constant."""
    if prior is None:
        return np.zeros(len(names))
    if isinstance(prior, Mapping | pd.Series):
        prior = [prior[name] for name in names] if set(prior.keys()) == set(names) else []
    values = np.asarray(pd.to_numeric(pd.Series(prior), errors="coerce"), dtype=float)
    if values.shape != (len(names),) or not ((values > 0) & np.isfinite(values)).all():
        raise PriorError(f"Give one positive prior probability for each of {listing(names)}.")
    return np.asarray(np.log(values))


def shared_rows(
    model: Model, frame: pd.DataFrame, requests: Sequence[Request]
) -> tuple[pd.DataFrame, list[str]]:
    """The rows that every request can use, and a sentence on the rest."""
    names = []
    for one in requests:
        require_individuals(model, frame, one)
        # A blank weight is refused later: to drop its row would be to count it as zero.
        weights = named_columns(one.options, "weights")
        names += [x for x in inputs_for(model).columns(model, frame, one) if x not in weights]
    keep, dropped = complete_rows(cleaned(frame, dict.fromkeys(names), names), len(frame))
    return frame[keep], [f"{note} Every model uses the remaining rows." for note in dropped]


def require_priors_used(problems: Sequence[Problem]) -> None:
    """Refuse a stated prior that none of the models has a parameter for."""
    for key, message in problems[0].unused_priors.items():
        if all(key in problem.unused_priors for problem in problems):
            raise PriorError(problems[-1].unused_priors.get(key, message))


def require_same_observations(fits: Mapping[str, Fit]) -> list[str]:
    """Refuse fits of different data. Returns a note if that could not be checked."""
    seen = {name: observations_of(fit) for name, fit in fits.items()}
    require_same_problems({name: fit.problem for name, fit in fits.items() if not fit.problem.bare})
    if any(fit.problem.bare for fit in fits.values()):
        labelled = any(fit.problem.categories for fit in fits.values())
        _require_same({name: one and _one_by_one(one, labelled) for name, one in seen.items()})
    _require_same_order(fits)
    sizes = {name: _log_lik_size(fit) for name, fit in fits.items()}
    if len(set(sizes.values()) - {None}) > 1:
        counts = listing(f"{name}: {size}" for name, size in sizes.items() if size)
        raise DataError(f"The fits score different numbers of rows ({counts}). Fit the same rows.")
    unknown = [name for name, one in seen.items() if one is None]
    note = f"It could not be checked that {listing(unknown)} describes the same data as the rest."
    return [note] if unknown else []


def require_same_problems(problems: Mapping[str, Problem]) -> None:
    _require_same({name: one.observations for name, one in problems.items()})


def _one_by_one(seen: Observations, labelled: bool) -> Observations:
    """The observations as a bare program might hold them, with no rows dropped or merged.

    A program numbers `labelled` categories as it likes, so those are numbered as they appear.
    """
    values = np.repeat(seen.values[seen.row_of], seen.frequency, axis=0)
    if labelled and values.ndim == 1:
        values = pd.factorize(values)[0].astype(float)
    each, unit = np.arange(len(values)), seen.unit if seen.continuous else "row"
    return Observations(
        seen.outcome, unit, seen.continuous, values, each, 0 * each + 1, each, len(each)
    )


def _require_same(observations: Mapping[str, Observations | None]) -> None:
    known = [(name, one) for name, one in observations.items() if one]
    for name, seen in known[1:]:
        if reason := _difference(known[0][1], seen):
            raise DataError(f'"{known[0][0]}" and "{name}" cannot be compared: {reason}')


def _require_same_order(fits: Mapping[str, Fit]) -> None:
    """Equal outcomes in another order of rows would pair the wrong rows' LOO scores."""
    hashed = {name: _hashed(fit) for name, fit in fits.items()}
    for first, second in combinations(hashed, 2):
        if sign := _reordered(hashed[first], hashed[second]):
            raise DataError(
                f'"{first}" and "{second}" cannot be compared: their rows are in different orders, '
                f"as {sign} shows. Fit both to the rows in one order; compare_formulas does that "
                "for you."
            )


def _hashed(fit: Fit) -> dict[str, Array]:
    """A hash of each value in the fitted rows, by column. Unused columns show the order too."""
    used, seen = fit.problem.frame, fit.problem.observations
    if used is None or seen is None:
        return {}
    columns = dict(used.items())
    if fit.given is not None and len(fit.given) == seen.given and len(used) == len(seen.kept):
        columns = dict(fit.given.iloc[seen.kept].items()) | columns
    named = {f"the column {name}": column for name, column in columns.items()}
    hashes = {}
    for name, column in (named | {_INDEX: used.index.to_series()}).items():
        with suppress(TypeError):  # a column of lists
            hashes[name] = pd.util.hash_pandas_object(column, index=False).to_numpy()
    return hashes


def _reordered(first: dict[str, Array], second: dict[str, Array]) -> str | None:
    """A column that shows whole rows to have moved. One that was shuffled alone does not."""

    def same_rows(names: list[str]) -> bool:
        one, other = (np.sum([side[name] for name in names], axis=0) for side in (first, second))
        return np.array_equal(np.sort(one), np.sort(other))

    shared = [name for name in first if name in second and same_rows([name])]
    # Row labels may only have been renumbered, so the columns are tried without them first.
    for names in ([name for name in shared if name != _INDEX], shared):
        moved = [name for name in names if not np.array_equal(first[name], second[name])]
        if moved and same_rows(names):
            return moved[0]
    return None


def _log_lik_size(fit: Fit) -> int | None:
    if not fit.problem.bare and fit.problem.observations:
        return len(fit.problem.observations.row_of)
    log_lik = fit.posterior.values.get("log_lik")
    return None if log_lik is None else int(log_lik[0].size)


def _difference(first: Observations, second: Observations) -> str | None:
    if first.unit != second.unit:
        return (
            f"one gives the probability of each {first.unit} and the other of each {second.unit}. "
            "Fit both to the data in one form."
        )
    if first.continuous != second.continuous:
        return (
            "one gives densities of a measurement and the other probabilities of discrete "
            "outcomes. Compare models of one kind."
        )
    if first.unit == "cell" and first.outcome != second.outcome:
        return (
            f"they describe different tables ({first.outcome}; {second.outcome}). Keep every "
            "factor in both formulas, at least as a main effect."
        )
    if first.outcome != second.outcome and not _same_values(first, second):
        return (
            f"their outcomes differ ({first.outcome} against {second.outcome}). Probabilities of "
            "different quantities say nothing about each other: model one outcome in both."
        )
    same_rows = first.given != second.given or np.array_equal(first.kept, second.kept)
    if not (same_rows and np.array_equal(first.frequency, second.frequency)):
        return (
            f"they use different rows or weights ({first.count:,} observations in "
            f"{len(first.kept):,} rows, against {second.count:,} in {len(second.kept):,}). Fit "
            "both to the same rows; compare_formulas does that for you."
        )
    if not _same_values(first, second):
        return f"their values of {first.outcome} differ. Fit both to the same rows, in one order."
    return None


def _same_values(first: Observations, second: Observations) -> bool:
    one, other = first.values[first.row_of], second.values[second.row_of]
    # Stan and NumPy may round a logarithm differently.
    return one.shape == other.shape and np.allclose(one, other, rtol=1e-14, atol=0)
