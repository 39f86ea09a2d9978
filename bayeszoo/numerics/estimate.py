"""What every estimator of the marginal likelihood returns, and how much work it does."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Protocol, TypeAlias

import numpy as np

from bayeszoo.display import Result, Section
from bayeszoo.errors import EvidenceError
from bayeszoo.numerics.proposal import REPLICATES
from bayeszoo.support.arrays import Floats, LogDensity

Seed: TypeAlias = int | np.random.SeedSequence | np.random.Generator | None

# Counts are points in each replicate, and each point is evaluated with its mirror image.
PILOT_COUNT = 32
USUAL_COUNT = 128
MOST_COUNT = 16_384
_NEGLIGIBLE_ERROR = 0.0005
_LARGEST_USEFUL_ERROR = 0.2


@dataclass(frozen=True, repr=False)
class Evidence(Result):
    """A log marginal likelihood, and how far to trust it.

    Attributes
    ----------
    log_z, mcse
        The estimate, and its Monte Carlo standard error.
    method
        The estimator that made it.
    reliable
        False if a check failed. Draw no conclusion from such an estimate.
    notes
        What went wrong or was corrected, and what to do.
    """

    log_z: float
    mcse: float
    method: str
    reliable: bool = True
    notes: tuple[str, ...] = ()

    def noting(self, *notes: str) -> "Evidence":
        """A copy with further notes."""
        return replace(self, notes=self.notes + notes)

    def doubting(self, *reasons: str) -> "Evidence":
        """A copy marked unreliable, if there are any `reasons`."""
        return replace(self.noting(*reasons), reliable=self.reliable and not reasons)

    def sections(self) -> list[Section]:
        """The estimate with its error, and then the notes."""
        has_error = 0 < self.mcse < math.inf
        places = min(6, max(1, 1 - math.floor(math.log10(self.mcse)))) if has_error else 4
        error = f" +/- {max(self.mcse, 1e-6):.{places}f}" if has_error else ""
        status = self.method if self.reliable else f"{self.method}, unreliable"
        headline = f"log marginal likelihood {self.log_z:.{places}f}{error} ({status})"
        return [Section(text=[headline, *self.notes])]


class Estimator(Protocol):
    """The signature shared by the estimators that start from draws. See `bridge_sampling`."""

    def __call__(
        self,
        draws: Floats,
        log_density: LogDensity,
        *,
        log_densities: Floats | None = None,
        curvature: Floats | None = None,
        seed: Seed = None,
        target_error: float | None = None,
    ) -> Evidence: ...


def error_goal(target_error: float | None) -> float:
    """The checked target, which is infinite when there is none."""
    if target_error is None:
        return math.inf
    if not (isinstance(target_error, Real) and target_error > 0):
        raise EvidenceError(
            f"target_error must be a positive number such as 0.001, not {target_error!r}."
        )
    return target_error


def refine(
    estimate: Callable[[int], Evidence], target_error: float | None, usual: int = USUAL_COUNT
) -> Evidence:
    """Call `estimate` with growing counts: a pilot, the usual count, then on to `target_error`."""
    goal = error_goal(target_error)
    found = estimate(PILOT_COUNT)
    if found.reliable and found.mcse <= min(goal, _NEGLIGIBLE_ERROR):
        return found
    count, found = usual, estimate(usual)
    while goal < found.mcse < math.inf and count < MOST_COUNT:
        count *= 2
        found = estimate(count)
    if found.mcse > goal:
        found = found.noting(
            f"The target error of {goal:g} was not met: the error is {found.mcse:.2g} after "
            f"{2 * REPLICATES * count:,} evaluations, because the proposal does not match the "
            "posterior closely enough. Take more posterior draws, or accept a larger error."
        )
    if found.reliable and found.mcse > _LARGEST_USEFUL_ERROR:
        return found.doubting(
            f"An error above {_LARGEST_USEFUL_ERROR} is itself poorly estimated. Take more "
            "posterior draws, or set a smaller target_error."
        )
    return found
