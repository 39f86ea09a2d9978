"""The entries: what each thesis printed, what is known of any slip, and the recipe."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import pandas as pd

from bayeszoo.errors import require_choice

_FOLDER = Path(__file__).parent
_LAST_LINES = "\n\nresults = run(seed=1)\nfor name, value in results.items():\n"
_LAST_LINES += '    print(name, value, sep="\\n")\n'


@dataclass(frozen=True)
class Entry:
    id: str
    title: str
    note: str = ""
    confirmed: str = ""  # a cause that was shown to give the printed numbers
    inferred: str = ""  # a likely cause
    unexplained: str = ""
    effective_draws: float = float("inf")  # behind the printed posterior summaries
    figures: Mapping[str, str] = field(default_factory=dict)  # captions, by name

    @property
    def module(self) -> str:
        return self.id.replace("-", "_").replace(".", "_")

    @property
    def causes(self) -> list[str]:
        kinds = {
            "Confirmed cause": self.confirmed,
            "Inferred cause": self.inferred,
            "Not explained": self.unexplained,
        }
        return [f"{kind}: {text}" for kind, text in kinds.items() if text]


@cache
def catalog() -> dict[str, Entry]:
    found = tomllib.loads((_FOLDER / "entries.toml").read_text(encoding="utf-8"))
    return {name: Entry(name, **fields) for name, fields in found.items()}


def find_entry(name: str) -> Entry:
    require_choice("entry", name, catalog())
    return catalog()[name]


@cache
def printed_rows() -> pd.DataFrame:
    """Each quantity's printed text, by id and quantity.

    `error` is roughly the Monte Carlo error, over both runs, of what is no posterior summary.
    `depends_on` is "sample" for an unseeded sample, and "survey" if the survey file is needed too.
    """
    rows = pd.read_csv(_FOLDER / "printed.csv", dtype=str, keep_default_na=False)
    return rows.set_index(["id", "quantity"])


def entries() -> pd.DataFrame:
    """The entries that `reproduce` takes, by id."""
    titles = {name: entry.title for name, entry in catalog().items()}
    return pd.Series(titles, name="title").rename_axis("id").to_frame()


def recipe(id: str) -> str:
    """The code behind an entry, ready to paste, run and adapt."""
    path = _FOLDER / "recipes" / f"{find_entry(id).module}.py"
    return path.read_text(encoding="utf-8") + _LAST_LINES
