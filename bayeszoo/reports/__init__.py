"""Self-contained HTML reports."""

from bayeszoo.reports.page import page, write_page

__all__ = ["page", "write_page"]
