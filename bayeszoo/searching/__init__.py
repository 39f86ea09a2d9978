"""Searching and averaging over the submodels of a formula."""

from bayeszoo.searching.result import Search
from bayeszoo.searching.running import search

__all__ = ["Search", "search"]
