"""Parts that every report can have: a table for a paper, and a figure."""

from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from bayeszoo.display import Result, Section
from bayeszoo.errors import BayesZooError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Part: TypeAlias = "Section | Figure"
_MOST_ROWS = 60


def table_section(heading: str, table: pd.DataFrame) -> Section:
    """A result's `table()`, with its note."""
    hidden = len(table) - _MOST_ROWS
    more = [f"table() has {hidden:,} more rows."] if hidden > 0 else []
    notes = [note] if (note := table.attrs.get("note")) else []
    return Section(heading, table.head(_MOST_ROWS), [*notes, *more])


def figure(result: Result, kind: str, **options: Any) -> Part:
    """The plot, or the reason that there is none."""
    try:
        return result.plot(kind, **options)
    except BayesZooError as error:
        return Section(text=[f"The {kind} plot could not be drawn. {error}"])
