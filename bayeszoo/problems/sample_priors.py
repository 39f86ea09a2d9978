"""The priors of a declaration's parameters, where each group has its own copy of them."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeszoo.errors import DataError, ModelError, PriorError, listing, suggest
from bayeszoo.priors.book import PriorBook, encode
from bayeszoo.priors.distributions import Prior, read_call, read_prior, spell
from bayeszoo.problems.problem import Output

_MOST_DESCRIBED = 6


@dataclass(frozen=True)
class Parameter:
    data: dict[str, Any]  # for Stan
    output: Output | None  # none for a known constant
    count: int  # of free values
    priors: Sequence[Prior] = ()


def element_names(name: str, *axes: Sequence[str]) -> list[str]:
    """Such as rate[A] or p[A, low], in row-major order. Empty axes are left out."""
    inner = [""]
    for axis in filter(None, axes):
        inner = [f"{before}, {level}" if before else level for before in inner for level in axis]
    return [f"{name}[{text}]" if text else name for text in inner]


def scalar(
    name: str,
    entry: Mapping[str, Any],
    groups: list[str],
    book: PriorBook,
    scales: Sequence[Mapping[str, float]],
) -> Parameter:
    """One number for each group, which has its own `scales`. `groups` is empty for one sample."""
    labels = element_names(name, groups)
    data: dict[str, Any] = {}
    known = _constants(name, entry, labels, book)
    if entry.get("constant"):
        data = {f"{name}_known": int(bool(known)), f"{name}_constant": np.array(known, dtype=float)}
    if known:
        return Parameter(data | {f"{name}_prior": encode([])}, None, 0)
    each = zip(labels, scales, strict=True)
    priors, tied = zip(*(_prior(name, one, entry, book, own) for one, own in each), strict=True)
    if len(labels) > _MOST_DESCRIBED:
        _describe_together(name, labels, entry, book)
    data[f"{name}_prior"] = encode(priors)
    if "tied_to" in entry:
        data[f"{name}_tied"] = np.array(tied, dtype=float)
    output = Output(name, labels, {"group": groups} if groups else {})
    return Parameter(data, output, len(labels), priors)


def _constants(
    name: str, entry: Mapping[str, Any], labels: list[str], book: PriorBook
) -> list[float]:
    """The values of a parameter that the user has fixed; otherwise none."""
    values = []
    for key, text in filter(None, (book.text(label, name) for label in labels)):
        if str(text).strip().startswith("constant"):
            arguments = read_call(text)[1]
            if not entry.get("constant"):
                raise PriorError(f"{key} cannot be a constant in this model. Give it a prior.")
            if len(arguments) != 1 or (entry.get("support") == "positive" and arguments[0] <= 0):
                raise PriorError(f"The prior {text!r} on {key} needs one positive number.")
            book.described[key] = f"constant({spell(arguments)})"
            values.append(arguments[0])
    if 0 < len(values) < len(labels):
        raise PriorError(f"Make {name} a constant in every group, or in none.")
    return values


def _prior(
    name: str, label: str, entry: Mapping[str, Any], book: PriorBook, scales: Mapping[str, float]
) -> tuple[Prior, bool]:
    """One element's prior, and whether its scale is a multiple of the parameter `tied_to`."""
    suffixes = ("", "^2") if entry.get("support") == "positive" else ("",)
    stated = book.text(*(key + suffix for key in (label, name) for suffix in suffixes))
    if not stated and "{group_" in entry["default"]:
        name = label
    key, text = stated or (name, _default(name, entry, scales))
    unit = entry.get("tied_to")
    tie = unit and re.fullmatch(rf"(.*,)(?:([^,*]+)\*)?\s*{re.escape(unit)}\s*\)\s*", str(text))
    if not tie:
        return book.declared(name, entry, [label], **scales)[0], False
    prior = read_prior(f"{tie[1]}{tie[2] or 1})")
    if prior.name != "normal":
        raise PriorError(f"Only a normal prior can be in units of {unit}, not {text!r}.")
    book.record(key, prior, "" if stated else " (default)")
    book.described[key] = book.described[key].replace(")", f" * {unit})", 1)
    return prior, True


def _describe_together(
    name: str, labels: list[str], entry: Mapping[str, Any], book: PriorBook
) -> None:
    """One line in place of every group's own default."""
    square = "^2" if entry.get("squared") else ""
    keys = [x + square for x in labels if book.described.get(x + square, "").endswith("(default)")]
    for key in keys:
        del book.described[key]
    if keys:
        book.described[name + square] = re.sub("[{}]", "", entry["default"]) + " (default)"


def _default(name: str, entry: Mapping[str, Any], scales: Mapping[str, float]) -> str:
    for scale in re.findall(r"\{(\w*)", entry["default"]):
        if scale not in scales:
            raise ModelError(
                f"The default prior of {name} asks for {scale!r}. {suggest(scale, scales)}"
            )
        if not math.isfinite(scales[scale]):
            raise DataError(
                f"The outcome never varies, so it cannot set the scale of a default prior. State "
                f"a prior for {name}."
            )
    return str(entry["default"].format(**scales))


def simplex(
    name: str, entry: Mapping[str, Any], groups: list[str], levels: list[str], book: PriorBook
) -> Parameter:
    """Probabilities of `levels` for each group, under a Dirichlet prior."""
    labels, shared = element_names(name, groups, levels), element_names(name, levels)
    values = []
    for at, label in enumerate(labels):
        level = at % len(levels)
        stated = book.text(label, shared[level], name)
        key, text = stated or (name, entry["default"])
        if str(text).strip().lower() == "jeffreys":
            text = entry.get("jeffreys", text)
        given = _concentrations(key, text, levels if key == name else levels[:1])
        order = f" for {listing(levels)}" if len(given) > 1 else ""
        book.described[key] = f"dirichlet({spell(given)}){order}" + ("" if stated else " (default)")
        values.append(given[level % len(given)])
    matrix = np.reshape(values, (-1, len(levels)))
    dims = ({"group": groups} if groups else {}) | {"category": levels}
    data = {f"{name}_concentration": matrix}
    return Parameter(data, Output(name, labels, dims), matrix[:, 1:].size)


def _concentrations(key: str, text: str, levels: list[str]) -> tuple[float, ...]:
    family, given, lower, upper = read_call(text)
    bounded = math.isfinite(lower) or math.isfinite(upper)
    if family != "dirichlet" or bounded or len(given) not in (1, len(levels)) or min(given) <= 0:
        each = f", or one for each of {listing(levels)} (levels=[...] adds unseen categories)"
        raise PriorError(
            f"The prior {text!r} on {key} should be dirichlet(...) with one positive number"
            f"{each if len(levels) > 1 else ''}."
        )
    return given
