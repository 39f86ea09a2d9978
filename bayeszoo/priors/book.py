"""Matching a user's priors to a model's parameters, and encoding them as Stan data."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayeszoo.errors import PriorError, suggest
from bayeszoo.priors.distributions import SUPPORTS, Prior, read_prior
from bayeszoo.support.arrays import Floats


class PriorBook:
    """Hands out the stated priors, and records every prior that the model ends up with."""

    def __init__(self, stated: Mapping[str, str]) -> None:
        self._stated = {_squeezed(key): text for key, text in stated.items()}
        self._spelling = {_squeezed(key): key for key in stated}
        self._offered: dict[str, None] = {}
        self.described: dict[str, str] = {}
        self.improper: list[str] = []

    def text(self, *keys: str) -> tuple[str, str] | None:
        """The first of `keys` that the user stated, and what they wrote."""
        self._offered.update(dict.fromkeys(keys))
        found = [key for key in keys if _squeezed(key) in self._stated]
        return (found[0], self._stated[_squeezed(found[0])]) if found else None

    def stated(
        self, *keys: str, support: str = "real", jeffreys: str | None = None
    ) -> Prior | None:
        """The user's prior under the first of `keys` that has one. List the most specific first.

        A positive parameter also answers to its name with "^2", for a prior on its square.
        """
        suffixes = ("", "^2") if support == "positive" else ("",)
        found = self.text(*(key + suffix for key in keys for suffix in suffixes))
        if found is None:
            return None
        key, text = found
        if str(text).strip().lower() == "jeffreys":
            if jeffreys is None:
                raise PriorError(f"This model has no Jeffreys prior for {key}. State another.")
            prior = read_prior(jeffreys)
        else:
            prior = replace(read_prior(text), squared=key not in keys)
        prior = prior.within(*SUPPORTS[support])
        self.record(key, prior)
        return prior

    def declared(
        self, name: str, entry: Mapping[str, Any], labels: Sequence[str] = (), **scales: float
    ) -> list[Prior]:
        """The priors for one entry of a declaration's [priors]: one, or one for each label.

        `scales` fill the braces in the entry's default.
        """
        support, priors = entry.get("support", "real"), []
        for label in labels or [name]:
            prior = self.stated(label, name, support=support, jeffreys=entry.get("jeffreys"))
            if prior is None:
                prior = read_prior(entry["default"].format(**scales))
                prior = replace(prior, squared=entry.get("squared", False))
                prior = prior.within(*SUPPORTS[support])
                self.record(f"{name}^2" if prior.squared else name, prior, " (default)")
            priors.append(prior)
        return priors

    def record(self, key: str, prior: Prior, remark: str = "") -> None:
        shown = replace(prior, arguments=tuple(float(f"{x:.4g}") for x in prior.arguments))
        self.described[key] = f"{shown if remark else prior}{remark}"
        if not prior.proper and key not in self.improper:
            self.improper.append(key)

    def unused(self) -> dict[str, str]:
        """The stated priors that no parameter asked for, each with a message saying so."""
        known = {_squeezed(key) for key in self._offered}
        names = [name for name in self._offered if not name.endswith("^2")]
        return {
            key: f"This model has no parameter {key!r} to put a prior on. {suggest(key, names)}"
            for squeezed, key in self._spelling.items()
            if squeezed not in known
        }


def encode(priors: Iterable[Prior]) -> Floats:
    """The matrix that priors.stan reads."""
    return np.array([prior.row() for prior in priors], dtype=float).reshape(-1, 8)


def decode(matrix: Floats) -> list[Prior]:
    return [Prior.from_row(row) for row in matrix]


def _squeezed(key: object) -> str:
    """A key without its spaces, and with the parts of an interaction in one order."""
    parts = re.findall(r"(?:\([^)]*\)|\[[^\]]*\]|[^:])+", "".join(str(key).split()))
    return ":".join(sorted(parts))
