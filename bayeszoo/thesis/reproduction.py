"""The table that reproduce() returns, and the files made from it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from bayeszoo.display import Result, Section, number
from bayeszoo.exports import export_table
from bayeszoo.thesis.judging import VERDICTS
from bayeszoo.thesis.ledger import catalog, printed_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Two theses, recomputed"
_SOURCES = (
    'N. Matsavelas (2019), "Bayesian Model Comparison and Hypothesis Testing for Contingency '
    'Tables Using R", MSc thesis, Athens University of Economics and Business.',
    'P. Olid (2017), "Making Models with Bayes", California State University, San Bernardino, '
    "Electronic Theses, Projects, and Dissertations 593.",
)
_COLUMNS = (
    '"computed" is for the model that the text describes, and "as run" for the version with the '
    'slip. An "s" in an id marks a section; the other ids are tables.'
)


class Reproduction(Result, pd.DataFrame):  # type: ignore[misc]
    """A DataFrame with a row for each quantity. `problems` says what, if anything, went wrong."""

    _metadata: ClassVar[list[str]] = ["seed", "problems"]
    seed: int
    problems: list[str]
    to_dict = pd.DataFrame.to_dict  # type: ignore[assignment]

    @property
    def ok(self) -> bool:
        return not self.problems and not self["verdict"].isin(["failed", "differs"]).any()

    def sections(self) -> list[Section]:
        opening = Section(TITLE, text=[*_SOURCES, _COLUMNS])
        return [opening, *self._entries().values(), self._summary()]

    def paragraph(self) -> str:
        counts = self["verdict"].value_counts()
        tally = ", ".join(f"{name}: {counts[name]}" for name in VERDICTS if name in counts)
        return f"We recomputed these quantities with bayeszoo, using seed {self.seed} ({tally})."

    def record(self) -> dict[str, Any]:
        fields = ("title", "note", "confirmed", "inferred", "unexplained")
        entries = {
            name: {key: getattr(catalog()[name], key) for key in fields}
            for name in self["id"].unique()
        }
        rows = self.to_dict("records")
        return {"rows": rows, "entries": entries, "seed": self.seed, "problems": self.problems}

    def write(self, folder: Path, figures: Mapping[str, Sequence["Figure"]]) -> None:
        """Write tables/ and report.html. An entry that failed keeps its earlier tables."""
        from bayeszoo.reports import write_page

        for name, rows in self.groupby("id", sort=False):
            if not (rows["verdict"] == "failed").any():
                export_table(rows.reset_index(drop=True), folder / "tables" / f"{name}.csv")
                for suffix in ("md", "tex"):
                    export_table(_shown(rows), folder / "tables" / f"{name}.{suffix}")
        write_page(TITLE, self._parts(figures), folder / "report.html")

    def _parts(self, figures: Mapping[str, Sequence["Figure"]]) -> Iterator["Section | Figure"]:
        yield Section(text=[*_SOURCES, _COLUMNS])
        yield self._summary()
        for name, section in self._entries().items():
            yield section
            yield from figures.get(name, ())

    def _entries(self) -> dict[str, Section]:
        sections = {}
        for name, rows in self.groupby("id", sort=False):
            entry = catalog()[str(name)]
            text = [*entry.causes, *filter(None, [entry.note])]
            sections[entry.id] = Section(f"{entry.id}: {entry.title}", _shown(rows), text)
        return sections

    def _summary(self) -> Section:
        counts = self["verdict"].value_counts()
        lines = [
            f"{name.capitalize()} ({counts[name]}): {meaning}."
            for name, meaning in VERDICTS.items()
            if name in counts
        ]
        return Section(f"Verdicts, with seed {self.seed}", text=[*lines, *self.problems])


def _shown(rows: pd.DataFrame) -> pd.DataFrame:
    """One entry as text, with the thesis's own digits. Empty columns are left out."""
    texts = printed_rows().loc[rows["id"].iloc[0], "printed"][rows["quantity"]].tolist()
    columns = {
        "printed": texts,
        "computed": list(map(_beside, rows["computed"], texts)),
        "as run": list(map(_beside, rows["as_run"], texts)),
        "verdict": rows["verdict"].tolist(),
    }
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    return pd.DataFrame(filled, pd.Index(rows["quantity"]))


def _beside(value: float, printed: str) -> str:
    """A value with three figures or two decimals, and at least as many decimals as the print."""
    if math.isnan(value) or abs(value - round(value)) < 1e-9:
        return "" if math.isnan(value) else str(round(value))
    places = max(2, len(printed.partition(".")[2]))
    return max(number(value, 3 if printed else 4), f"{value:.{places}f}", key=len)
