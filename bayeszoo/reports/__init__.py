"""Self-contained HTML reports."""

import os
from pathlib import Path

from bayeszoo.display import Result
from bayeszoo.reports.contents import contents
from bayeszoo.reports.page import page, write_page
from bayeszoo.support.atomic import writable

__all__ = ["page", "write_page", "write_report"]


def write_report(result: Result, path: str | os.PathLike[str]) -> Path:
    """Write one page on a fit, a comparison, a search or a table test."""
    target = writable(path, "report")
    return write_page(*contents(result), target)
