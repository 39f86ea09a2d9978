"""Printing a command's result, and writing the files that it asked for."""

import json
from argparse import Namespace
from dataclasses import dataclass, field, is_dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import bayeszoo as bz
from bayeszoo.display import Result, Section, jsonable, section_text
from bayeszoo.errors import BayesZooError
from bayeszoo.support.atomic import writable

_MOST_PRINTED = 60
_LONGEST_NAME = 255  # anything longer is a formula, and too long to look up as a file
_HEADINGS = {
    "loo": "Leave-one-out accuracy",
    "effects": "Average marginal effects",
    "hypothesis": "Posterior probability",
    "sensitivity": "Sensitivity to the prior",
    "influence": "Rows with most influence on the log Bayes factor",
}


@dataclass(frozen=True)
class Answer:
    """A result, with the further results that options asked for, each under its JSON key."""

    main: Any
    extras: dict[str, Any] = field(default_factory=dict)


def as_text(result: Any) -> str:
    if isinstance(result, Answer):
        parts = [_heading(name, extra) + as_text(extra) for name, extra in result.extras.items()]
        return "\n\n".join([as_text(result.main), *parts])
    if isinstance(result, dict):
        return "\n".join(f"{key}: {as_text(value)}" for key, value in result.items())
    if isinstance(result, pd.Series):
        return as_text(result.to_frame("").T)
    if isinstance(result, pd.DataFrame) and not isinstance(result, Result):
        hidden = len(result) - _MOST_PRINTED
        more = [f"{hidden:,} more rows: use --table FILE or --json for all."] if hidden > 0 else []
        return section_text(Section("", result.head(_MOST_PRINTED), more))
    return str(result)


def _heading(name: str, extra: Any) -> str:
    return "" if isinstance(extra, Result) else _HEADINGS.get(name, name.capitalize()) + "\n"


def as_json(result: Any) -> str:
    return json.dumps(_plain(result), allow_nan=False, indent=2)


def _plain(result: Any) -> Any:
    if isinstance(result, Answer):
        return _plain(result.main) | {name: _plain(x) for name, x in result.extras.items()}
    if is_dataclass(result) and not isinstance(result, Result):
        return jsonable(vars(result))
    return jsonable(result)


def require_writable(arguments: Namespace) -> None:
    """Refuse a bad output path before any work is done."""
    given = vars(arguments)
    paths = [(given.get("save"), None), *((given.get(kind), kind) for kind in ("report", "table"))]
    paths += [(path, "picture") for _, path in _plots(arguments)]
    targets = [writable(path, kind).resolve() for path, kind in paths if path]
    taken = _input_paths(arguments)
    for target in targets:
        if target in taken or targets.count(target) > 1:
            raise BayesZooError(f"{target} is an input or another output. Choose another name.")


def _input_paths(arguments: Namespace) -> list[Path]:
    names: list[str] = []
    for key in ("data", "fit", "model", "items"):
        if value := getattr(arguments, key, None):
            names += value if isinstance(value, list) else [value]
    return [Path(name).expanduser().resolve() for name in names if 0 < len(name) < _LONGEST_NAME]


def write_files(result: Any, arguments: Namespace) -> None:
    main = result.main if isinstance(result, Answer) else result
    given = vars(arguments)
    if given.get("save"):
        main.save(given["save"])
    if given.get("table"):
        bz.export_table(_main_table(main), given["table"])
    for kind, path in _plots(arguments):
        axes = {"x": arguments.plot_x, "by": arguments.plot_by} if kind == "effect" else {}
        main.plot(kind, path=path, **axes)
    if given.get("report"):
        main.report(given["report"])


def _plots(arguments: Namespace) -> list[tuple[str | None, str]]:
    parts = [item.partition("=") for item in getattr(arguments, "plot", None) or ()]
    return [(kind, path) if path else (None, kind) for kind, _, path in parts]


def _main_table(result: Any) -> pd.DataFrame:
    if isinstance(result, pd.DataFrame):
        return pd.DataFrame(result)
    table: pd.DataFrame = result.models if hasattr(result, "models") else result.summary()
    return table
