"""The files that a command was asked to write. Each holds what the other options asked for."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

import bayeszoo as bz
from bayeszoo.cli.effect_options import DERIVED, REFINEMENTS, TABLES
from bayeszoo.cli.options import listed
from bayeszoo.cli.output import Answer, extra_sections
from bayeszoo.cli.paper import focus_of
from bayeszoo.display import Result
from bayeszoo.errors import BayesZooError, listing, require_choice
from bayeszoo.support.atomic import writable

_LONGEST_NAME = 255  # anything longer is a formula, and too long to look up as a file
# Options that restate the estimates. Their tables take the place of the summary.
_RESTATING = ("ratios", "ml", *TABLES, *DERIVED, "ranking")
_FOR_PAPERS = (".docx", ".xlsx")
# The plot that each option asks for.
_PLOTS = {
    "ratios": "forest",
    **dict.fromkeys(("plot_x", "plot_by"), "effect"),
    **dict.fromkeys(("check", "check_by"), "ppc"),
    "ranking": "ranking",
    "sensitivity": "sensitivity",
}


def require_writable(arguments: Namespace) -> None:
    """Refuse a bad output path before any work is done."""
    given = vars(arguments)
    paths = [(given.get("save"), None), (given.get("report"), "report")]
    paths += [(path, "table") for _, path in _named(given.get("table"))]
    paths += [(path, "picture") for _, path, _ in _plots(given)]
    targets = [writable(path, kind).resolve() for path, kind in paths if path]
    taken = _input_paths(given)
    for target in targets:
        if target in taken or targets.count(target) > 1:
            raise BayesZooError(f"{target} is an input or another output. Choose another name.")


def write_files(result: Any, arguments: Namespace) -> None:
    answer, given = result if isinstance(result, Answer) else Answer(result), vars(arguments)
    if given.get("save"):
        answer.main.save(given["save"])
    for kind, path in _named(given.get("table")):
        for_paper = "paper" in answer.extras or Path(path).suffix.lower() in _FOR_PAPERS
        bz.export_table(_chosen_table(answer, kind, for_paper, focus_of(arguments)), path)
    for kind, path, options in _plots(given):
        if kind in answer.extras.keys() & {*TABLES, "differences"}:
            answer.extras[kind].plot(path=path)
        else:
            answer.main.plot(kind, path=path, **options)
    if given.get("report"):
        from bayeszoo.reports import write_report

        focus = listed(given.get("focus"))
        extras = {name: x for name, x in answer.extras.items() if name != "paper"}
        write_report(answer.main, given["report"], focus, extra_sections(Answer(None, extras)))


def _input_paths(given: dict[str, Any]) -> list[Path]:
    names: list[str] = []
    for key in ("data", "fit", "model", "items", "predict"):
        if value := given.get(key):
            names += value if isinstance(value, list) else [value]
    return [Path(name).expanduser().resolve() for name in names if 0 < len(name) < _LONGEST_NAME]


def _named(items: list[str] | None) -> list[tuple[str | None, str]]:
    """The kind, if any, and the path of each [KIND=]FILE."""
    parts = [(item, *item.partition("=")[::2]) for item in items or ()]
    return [
        (kind, path) if path and kind.replace("-", "_").isidentifier() else (None, item)
        for item, kind, path in parts
    ]


def _plots(given: dict[str, Any]) -> list[tuple[str | None, str, dict[str, Any]]]:
    """Each plot's kind, path and options."""
    # A curve of predictions cannot show what these options ask for, so their table is drawn.
    refined = any(map(given.get, ("means", *REFINEMENTS)))
    tables = ["differences"] if given.get("differences") else TABLES
    kinds = _PLOTS | {name: name if refined else "effect" for name in tables}
    wanted = list(dict.fromkeys(kind for option, kind in kinds.items() if given.get(option)))
    options: dict[str, dict[str, Any]] = {
        **{kind: {"ratios": True} for kind in ("forest", "posterior") if given.get("ratios")},
        "effect": {"x": given.get("plot_x") or given.get("contrasts"), "by": given.get("plot_by")},
        **{kind: {"by": listed(given.get("check_by"))} for kind in ("ppc", "rootogram")},
    }
    plots = []
    for kind, path in _named(given.get("plot")):
        if kind is None and len(wanted) > 1:
            choices = " or ".join(f"--plot {one}={path}" for one in wanted)
            raise BayesZooError(f"These options ask for different plots. Write {choices}.")
        kind = kind or next(iter(wanted), None)
        plots.append((kind, path, options.get(kind or "", {})))
    if (given.get("plot_x") or given.get("plot_by")) and all(one[0] != "effect" for one in plots):
        raise BayesZooError("--plot-x and --plot-by need an effect plot: --plot effect=FILE.")
    return plots


def _chosen_table(
    answer: Answer, kind: str | None, for_paper: bool, focus: dict[str, Any]
) -> pd.DataFrame:
    """The table of that kind; or else every table that was asked for, one under another."""

    def table(name: str) -> pd.DataFrame:
        if name == "estimates":
            return bz.table(answer.main, **focus)
        if name == "paper" or (for_paper and name == "ratios"):
            return answer.main.table(**focus)  # type: ignore[no-any-return]
        found = answer.main if name == "summary" else answer.extras[name]
        if for_paper and name != "summary" and isinstance(found, Result) and _has_table(found):
            return Result.table(found)
        return _table(found)

    is_result = isinstance(answer.main, Result)
    if kind is not None:
        kinds = ["summary", *["paper", "estimates"] * is_result, *answer.extras]
        require_choice("table", kind.replace("-", "_"), dict.fromkeys(kinds))
        return table(kind.replace("-", "_"))
    names = [name for name, extra in answer.extras.items() if _has_table(extra) and name != "paper"]
    if not set(names) & set(_RESTATING):
        names.insert(0, "paper" if for_paper and is_result else "summary")
    tables = {name: table(name) for name in names}
    if len(tables) == 1:
        return tables[names[0]]
    return pd.concat(
        {name: one.set_axis(_labels(one)) for name, one in tables.items()}, names=["table", "name"]
    )


def _has_table(extra: Any) -> bool:
    if isinstance(extra, Result):
        return any(section.table is not None for section in extra.sections())
    return isinstance(extra, pd.DataFrame)


def _table(result: Any) -> pd.DataFrame:
    if isinstance(result, pd.DataFrame):
        return pd.DataFrame(result)
    if hasattr(result, "models"):
        return pd.DataFrame(result.models)
    if _has_table(result):
        return pd.DataFrame(result.summary())
    entries = result.to_dict() if hasattr(result, "to_dict") else result
    return pd.DataFrame([{key: x for key, x in entries.items() if not isinstance(x, list)}])


def _labels(table: pd.DataFrame) -> list[str]:
    return [listing(label) if isinstance(label, tuple) else str(label) for label in table.index]
