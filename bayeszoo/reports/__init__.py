"""Self-contained HTML reports."""

import os
from pathlib import Path

from bayeszoo.atomic import writable
from bayeszoo.display import Result
from bayeszoo.errors import require_choice
from bayeszoo.reports.contents import contents
from bayeszoo.reports.page import page, write_page

__all__ = ["page", "report_path", "write_page", "write_report"]


def report_path(path: str | os.PathLike[str]) -> Path:
    """The path, refused now if a report cannot go there."""
    target = writable(path)
    require_choice("report suffix", target.suffix.lower(), (".html", ".htm"))
    return target


def write_report(result: Result, path: str | os.PathLike[str]) -> Path:
    """Write one page on a fit, a comparison, a search or a table test."""
    target = report_path(path)
    return write_page(*contents(result), target)
