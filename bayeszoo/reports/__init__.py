"""What leaves the program: HTML reports, tables for a paper, and saved results."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bayeszoo.display import FilePath, Result, Section
from bayeszoo.reports.page import page, write_page
from bayeszoo.support.atomic import writable

__all__ = ["page", "write_page", "write_report"]


def write_report(
    result: Result,
    path: FilePath,
    focus: str | Sequence[str] | None = None,
    extras: Sequence[Section] = (),
) -> Path:
    """Write one page on any result.

    Parameters
    ----------
    result, path, focus
        As in `Result.report`.
    extras
        Further sections, which follow the main findings.

    Returns
    -------
    pathlib.Path
    """
    from bayeszoo.reports.contents import contents

    target = writable(path, "report")
    return write_page(*contents(result, focus, extras), target)


def table_of(result: Result, path: FilePath | None, **options: Any) -> pd.DataFrame:
    from bayeszoo.reports import paper_tables

    return paper_tables.table_of(result, path, **options)


def save_result(result: Result, path: FilePath) -> Path:
    from bayeszoo.reports.archive import save

    return save(result, path)
