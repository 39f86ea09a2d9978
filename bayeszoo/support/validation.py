"""Checks of the plain numbers that public functions take. Nothing heavy is imported here."""

import secrets
from numbers import Integral, Real

from bayeszoo.errors import BayesZooError


def interval_points(level: float, highest: float = 1) -> list[float]:
    """The probabilities of an equal-tailed interval's lower end, the median and its upper end."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise BayesZooError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    if level > highest:
        raise BayesZooError(f"level must be at most {highest}, not {level!r}.")
    return [(1 - level) / 2, 0.5, (1 + level) / 2]


def choose_seed(seed: int | None) -> int:
    """The user's seed, or a fresh one that the result can report."""
    if seed is None:
        return secrets.randbelow(2**31)
    require_whole("seed", seed, 0, 2**32 - 1)
    return int(seed)


def require_whole(name: str, value: object, least: int, most: int) -> None:
    """Refuse anything but a whole number within the bounds."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise BayesZooError(
            f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}."
        )
