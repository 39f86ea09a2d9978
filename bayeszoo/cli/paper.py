"""--paper and --focus: a result's table and paragraph, as they would go into a paper."""

from argparse import Namespace
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayeszoo.cli.options import listed
from bayeszoo.cli.output import Answer
from bayeszoo.display import Result, Section
from bayeszoo.errors import BayesZooError


@dataclass(frozen=True, repr=False)
class Paper(Result):
    cells: pd.DataFrame
    text: str

    def sections(self) -> list[Section]:
        return [
            Section("Table for a paper", self.cells, [self.cells.attrs["note"]]),
            Section("Paragraph for a paper", text=[self.text]),
        ]

    def to_dict(self) -> dict[str, Any]:
        return {"table": self.cells, "note": self.cells.attrs["note"], "paragraph": self.text}


def focus_of(arguments: Namespace) -> dict[str, Any]:
    """The keyword that --focus stands for, if it was given."""
    focus = listed(getattr(arguments, "focus", None))
    return {} if focus is None else {"focus": focus}


def with_paper(result: Any, arguments: Namespace) -> Any:
    focus = focus_of(arguments)
    if not (focus or getattr(arguments, "paper", False)):
        return result
    answer = result if isinstance(result, Answer) else Answer(result)
    try:
        paper = Paper(answer.main.table(**focus), answer.main.paragraph(**focus))
    except BayesZooError:
        if arguments.save:  # A mistyped name must not cost the fit.
            answer.main.save(arguments.save)
        raise
    return Answer(answer.main, answer.extras | {"paper": paper})
