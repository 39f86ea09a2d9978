"""Checks of the plain numbers that public functions take. Nothing heavy is imported here."""

from numbers import Real

from bayeszoo.errors import BayesZooError


def interval_points(level: float, highest: float = 1) -> list[float]:
    """The probabilities of an equal-tailed interval's lower end, the median and its upper end."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise BayesZooError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    if level > highest:
        raise BayesZooError(f"level must be at most {highest}, not {level!r}.")
    return [(1 - level) / 2, 0.5, (1 + level) / 2]
