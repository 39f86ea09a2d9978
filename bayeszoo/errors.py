"""The exceptions and the warning that bayeszoo raises."""

import difflib
import functools
import inspect
import warnings
from collections.abc import Callable, Iterable
from typing import Any


class BayesZooError(Exception):
    """A mistake that the user can mend. The message names the cause and the remedy."""


class DataError(BayesZooError):
    """A file, column or table cannot be used as given."""


class FormulaError(BayesZooError):
    """A formula cannot be read or does not suit the model."""


class PriorError(BayesZooError):
    """A prior is misspelled or does not suit its parameter."""


class ModelError(BayesZooError):
    """A model is unknown, or its Stan program or declaration is faulty."""


class EngineError(BayesZooError):
    """Stan could not be found or could not run the program."""


class UnsupportedError(EngineError):
    """The embedded engine lacks a function that the program calls."""


class EvidenceError(BayesZooError):
    """The marginal likelihood is undefined or cannot be trusted for this model."""


class BayesZooWarning(UserWarning):
    """A result was returned, and something about it needs attention."""


def warn(message: str, category: type[Warning] = BayesZooWarning) -> None:
    """Raise a warning that points at the user's own line, however deep the call."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def suggest(name: object, options: Iterable[object], most: int = 12) -> str:
    """A sentence offering the option nearest to `name`, or else listing the options."""
    names = [str(option) for option in options]
    by_lower = {option.lower(): option for option in names}
    near = difflib.get_close_matches(str(name).lower(), by_lower, n=1)
    if near:
        return f"Did you mean {by_lower[near[0]]!r}?"
    return f"Choose from {listing(names, most)}." if names else "There are none to choose from."


def listing(items: Iterable[object], most: int = 12) -> str:
    """Items joined by commas, cut short after `most`."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def require_choice(what: str, value: object, options: Iterable[object]) -> None:
    """Refuse a `value` that is not among `options`."""
    choices = list(options)
    if value not in choices:
        raise BayesZooError(f"Unknown {what} {value!r}. {suggest(value, choices)}")


def checking_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, refusing an unknown keyword with a suggestion in place of a TypeError.

    Every public function and every method of a result passes through here. One that takes
    `**options` must check them itself.
    """
    parameters = inspect.signature(function).parameters.values()
    if any(one.kind is one.VAR_KEYWORD for one in parameters):
        return function
    names = [one.name for one in parameters if one.kind is not one.VAR_POSITIONAL]
    names = [name for name in names if name != "self"]

    @functools.wraps(function)
    def checked(*arguments: Any, **options: Any) -> Any:
        for name in options:
            if name not in names:
                advice = suggest(name, names)
                raise BayesZooError(f"{function.__name__}() has no option {name!r}. {advice}")
        return function(*arguments, **options)

    return checked
