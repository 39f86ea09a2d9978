"""Bayesian analysis of categorical data and model comparison, built on Stan."""

import inspect
from typing import Any

import lazy_loader

from bayeszoo.errors import checking_options

__version__ = "0.1.0"

# The public names are listed in __init__.pyi. Each is imported when first used.
_imported, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    found = _imported(name)
    if inspect.isfunction(found) and (checked := checking_options(found)) is not found:
        checked.__module__ = __name__  # so that pickle finds it here
        found = checked
    globals()[name] = found
    return found
