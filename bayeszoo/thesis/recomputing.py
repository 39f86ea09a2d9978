"""reproduce(): run the recipes, judge their values, and write what was asked for."""

import importlib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from bayeszoo.errors import BayesZooError, DataError, warn
from bayeszoo.reading.cleaning import clean_column
from bayeszoo.reading.columns import find_column
from bayeszoo.reading.datasets import load_data
from bayeszoo.support.atomic import writable
from bayeszoo.support.executors import run_all
from bayeszoo.support.validation import choose_seed
from bayeszoo.thesis.judging import judge
from bayeszoo.thesis.ledger import Entry, catalog, find_entry, printed_rows
from bayeszoo.thesis.reproduction import Reproduction

_SURVEY_COLUMNS = ("Age", "HomeRooms", "HHIncomeMid")


@dataclass(frozen=True)
class _Request:
    seed: int
    survey: pd.DataFrame | None
    draw: bool


@dataclass(frozen=True)
class _Found:
    values: dict[str, float] | None
    figures: list[Any] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def reproduce(
    ids: str | Iterable[str] | None = None,
    *,
    seed: int | None = 1,
    out: str | os.PathLike[str] | None = None,
    nhanes: Any = None,
    workers: int | None = None,
) -> Reproduction:
    """Recompute the tables of Matsavelas (2019) and Olid (2017), beside their printed values.

    `ids` picks some of `thesis.entries()`. `out` is a folder for report.html and the tables.
    `nhanes` is the table of R's NHANES package, as a path or a DataFrame. If one entry or file
    fails, the rest are still returned, with a warning and with `ok` false.
    """
    chosen = _chosen(ids)
    request = _Request(choose_seed(seed), None if nhanes is None else _survey(nhanes), bool(out))
    folder = _prepared(out) if out else None
    outcomes = run_all(_run, chosen, shared=request, workers=workers, label="Reproducing")
    found = {
        entry.id: outcome.value or _Found(None, problems=[f"{entry.id} failed: {outcome.error}"])
        for entry, outcome in zip(chosen, outcomes, strict=True)
    }
    rows = [judge(entry, found[entry.id].values) for entry in chosen]
    result = Reproduction(pd.concat(rows, ignore_index=True))
    result.seed = request.seed
    result.problems = [problem for one in found.values() for problem in one.problems]
    if folder:
        try:
            result.write(folder, {name: one.figures for name, one in found.items()})
        except BayesZooError as error:
            result.problems.append(str(error))
    for problem in result.problems:
        warn(problem)
    return result


def _chosen(ids: str | Iterable[str] | None) -> list[Entry]:
    if ids is None:
        return list(catalog().values())
    names = ids if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
    chosen = {entry.id: entry for entry in map(find_entry, names)}
    if not chosen:
        raise BayesZooError("No entry was named. Leave out ids to reproduce them all.")
    return list(chosen.values())


def _survey(source: Any) -> pd.DataFrame:
    frame = load_data(source)
    survey = pd.DataFrame({key: clean_column(find_column(frame, key)) for key in _SURVEY_COLUMNS})
    for name, column in survey.items():
        if not pd.api.types.is_numeric_dtype(column):
            raise DataError(f"The survey's {name} must hold numbers, as in R's NHANES package.")
    return survey


def _prepared(out: str | os.PathLike[str]) -> Path:
    """The output folder, made or refused before any work is done."""
    folder = Path(out).expanduser()
    try:
        (folder / "tables").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BayesZooError(
            f"Could not use {folder} as a folder: {error.strerror}. Choose another place."
        ) from error
    writable(folder / "report.html")
    return folder


def _run(entry: Entry, request: _Request) -> _Found:
    recipe = importlib.import_module(f"bayeszoo.thesis.recipes.{entry.module}")
    needs_survey = "survey" in set(printed_rows().loc[entry.id]["depends_on"])
    extra = {"nhanes": request.survey} if needs_survey else {}
    named = dict(_flattened("", recipe.run(request.seed, **extra)))
    found = _Found({name: float(x) for name, x in named.items() if not callable(x)})
    for name, caption in entry.figures.items() if request.draw else ():
        try:
            figure = named[name]()
        except Exception as error:  # The numbers are worth keeping without their picture.
            found.problems.append(f"{name} of {entry.id} could not be drawn: {error}")
        else:
            figure.set_label(f"{name}. {caption}")
            found.figures.append(figure)
    return found


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("index")
    if isinstance(value, Mapping | pd.Series):
        for key, inner in value.items():
            yield from _flattened(f"{name} {key}".strip(), inner)
    else:
        yield name, value
