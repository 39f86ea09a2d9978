"""A command's result as text or JSON."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from bayeszoo.cli.effect_options import TABLES
from bayeszoo.display import Result, Section, jsonable, section_text

_MOST_PRINTED = 60
_HEADINGS = {
    "icc": "Intraclass correlation",
    "group_effects": "Each group's coefficients",
    "loo": "Leave-one-out accuracy",
    "kfold": "K-fold accuracy",
    "predictions": "Averaged predictions",
    "nnt": "Number needed to treat",
    "hypothesis": "Posterior probability",
    "sensitivity": "Sensitivity to the prior",
    **{f"{x}_sensitivity": f"Sensitivity of the {x} to the prior" for x in TABLES},
    "test_sensitivity": "Sensitivity of the hypotheses to the prior",
    "term_sensitivity": "Sensitivity of the terms to the prior",
    "pool_sensitivity": "Sensitivity of the inclusion Bayes factors to the prior",
    "influence": "Rows with most influence on the log Bayes factor",
}


@dataclass(frozen=True)
class Answer:
    """A result, with the further results that options asked for, each under its JSON key."""

    main: Any
    extras: dict[str, Any] = field(default_factory=dict)


def as_text(result: Any) -> str:
    if isinstance(result, Answer):
        return "\n\n".join([as_text(result.main), *map(section_text, extra_sections(result))])
    if isinstance(result, dict):
        return "\n".join(f"{key}: {value}" for key, value in result.items())
    return section_text(_sections(result)[0]) if type(result) is pd.DataFrame else str(result)


def extra_sections(answer: Answer) -> list[Section]:
    """The further results, each under its own heading or else its option's."""
    sections = []
    for name, extra in answer.extras.items():
        first, *rest = _sections(extra)
        heading = first.heading or _HEADINGS.get(name, name.capitalize())
        sections += [replace(first, heading=heading), *rest]
    return sections


def _sections(result: Any) -> list[Section]:
    if isinstance(result, Result):
        return result.sections()
    if isinstance(result, pd.Series):
        return [Section(table=result.to_frame("").T)]
    if isinstance(result, pd.DataFrame):
        hidden = len(result) - _MOST_PRINTED
        more = [f"{hidden:,} more rows: use --table FILE or --json for all."] if hidden > 0 else []
        return [Section("", result.head(_MOST_PRINTED), more)]
    return [Section(text=as_text(result).splitlines())]


def as_json(result: Any) -> str:
    if isinstance(result, Answer):
        result = jsonable(result.main) | result.extras
    return json.dumps(jsonable(result), allow_nan=False, indent=2)
