"""Command-line text turned into the arguments of the Python functions."""

from argparse import Namespace
from collections.abc import Iterable
from typing import Any

import bayeszoo as bz
from bayeszoo.cli import flags
from bayeszoo.errors import BayesZooError


def pairs(items: Iterable[str] | None, example: str) -> dict[str, str]:
    """NAME=VALUE items as a dict."""
    found: dict[str, str] = {}
    for item in items or ():
        name, sign, value = (part.strip() for part in item.rpartition("="))
        if not (name and sign and value):
            raise BayesZooError(f"Cannot read {item!r}. Write it as in {example}.")
        if found.setdefault(name, value) != value:
            raise BayesZooError(f"{name} is given twice. Keep one.")
    return found


def picked(arguments: Namespace, *names: str) -> dict[str, Any]:
    """The arguments that the Python function takes under the same names."""
    return {name: getattr(arguments, name) for name in names}


def refuse(arguments: Namespace, names: Iterable[str], reason: str) -> None:
    """Refuse the first of these options that was typed, since it would have no effect."""
    for name in names:
        value = getattr(arguments, name, None)
        if name in getattr(arguments, "typed", ()) or value is True or isinstance(value, list):
            raise BayesZooError(f"--{name.replace('_', '-')} has no effect {reason}.")


def listed(text: str | None) -> list[str] | None:
    return None if text is None else [item.strip() for item in text.split(",")]


def source(arguments: Namespace, name: str | None) -> Any:
    """The data's name, or the data themselves where an option says how to read them."""
    reading = picked(arguments, *flags.dests(flags.reading))
    if name is None:
        refuse(arguments, reading, "without data to read. Leave it out")
    return bz.load_data(name, **reading) if name and any(reading.values()) else name


def model_options(arguments: Namespace) -> dict[str, Any]:
    named = ("trials", "se", "weights", "success", "baseline", "home", "engine")
    options = picked(arguments, *named)
    options |= picked(arguments, "zero", "link", "kind")
    options["levels"] = listed(arguments.levels)
    if arguments.structural_zero:
        example = "--structural-zero sex=male,pregnant=yes"
        options["structural_zeros"] = [pairs(listed(c), example) for c in arguments.structural_zero]
    for name, value in pairs(arguments.option, "--option ties=true").items():
        taken = options[name] is not None if name in options else name in vars(arguments)
        if taken or name in ("model", "data", "priors", "executor", "formulas"):
            raise BayesZooError(f"{name} is not set with --option. See --help.")
        options[name] = {"true": True, "false": False}.get(value.lower(), value)
    return {name: value for name, value in options.items() if value is not None}


def fit_options(arguments: Namespace) -> dict[str, Any]:
    settings = picked(arguments, "method", "chains", "draws", "seed")
    priors = pairs(arguments.prior, '--prior "beta=normal(0, 1)"')
    return {"priors": priors, **settings, **model_options(arguments)}


def executing(arguments: Namespace) -> dict[str, Any]:
    return {"workers": arguments.workers, "executor": arguments.scheduler}


def seeded(arguments: Namespace) -> dict[str, int]:
    """The seed if one was given, so that a function's own default stands otherwise."""
    return {} if arguments.seed is None else {"seed": arguments.seed}


def table_options(arguments: Namespace) -> dict[str, Any]:
    named = picked(arguments, "rows", "columns", "counts")
    return {"table": source(arguments, arguments.data), **named, **seeded(arguments)}
