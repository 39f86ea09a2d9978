"""Bayesian analysis of categorical data and model comparison, built on Stan."""

import importlib
from typing import TYPE_CHECKING, Any

from bayeszoo.errors import (
    BayesZooError,
    BayesZooWarning,
    DataError,
    EngineError,
    EvidenceError,
    FormulaError,
    ModelError,
    PriorError,
)

__version__ = "0.1.0"

# Each name is imported when first used, since pandas alone takes a third of a second.
_HOMES = {
    "Fit": "result",
    "bayes_rule": "hypotheses",
    "bridge_sampling": "numerics.bridge",
    "compare": "comparison",
    "compare_formulas": "comparison",
    "describe_dataset": "datasets",
    "fit": "fitting",
    "independence": "tables.independence",
    "load_data": "datasets",
    "load_fit": "storage",
    "mcnemar": "tables.mcnemar",
    "models": "catalog",
    "two_proportions": "tables.proportions",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bayeszoo' has no attribute {name!r}")
    return getattr(importlib.import_module(f"bayeszoo.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *_HOMES])
