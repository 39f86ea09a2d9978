"""The ways to spell a normal prior on a log odds ratio or a logit."""

from numbers import Real
from typing import NamedTuple

from bayeszoo.errors import DataError, PriorError
from bayeszoo.priors.distributions import read_prior

# The ranges within which the quadrature is accurate.
SMALLEST_SD, LARGEST_SD, LARGEST_MEAN = 0.001, 5, 20
MOST_OBSERVATIONS = 10**10
SENSITIVITY_SDS = (0.05, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0)


class Normal(NamedTuple):
    """A normal prior."""

    mean: float
    sd: float

    def __str__(self) -> str:
        return f"normal({self.mean:g}, {self.sd:.4g})"


def normal_prior(prior: object, mean: float = 0.0) -> Normal:
    """Read "normal(mean, sd)", or a number, which is the sd of a normal around `mean`."""
    found = None
    if (isinstance(prior, Real) and not isinstance(prior, bool)) or (
        isinstance(prior, str) and prior.strip().replace(".", "", 1).isdecimal()
    ):
        found = Normal(mean, float(prior))
    elif (read := read_prior(prior)).name == "normal" and not read.truncated:
        found = Normal(*read.arguments)
    if found and SMALLEST_SD <= found.sd <= LARGEST_SD and abs(found.mean) <= LARGEST_MEAN:
        return found
    raise PriorError(
        f"Cannot use the prior {prior!r}. Give 'normal(mean, sd)' or an sd, with the sd from "
        f"{SMALLEST_SD} to {LARGEST_SD} and the mean within {LARGEST_MEAN} of zero."
    )


def usual_sds(own: Normal) -> list[float]:
    """The sds of a sensitivity table."""
    return sorted({*SENSITIVITY_SDS, own.sd})


def require_integrable(total: int) -> None:
    """Refuse counts so large that the quadrature would lose its digits."""
    if total > MOST_OBSERVATIONS:
        raise DataError(
            f"The counts add up to more than this test's limit of {MOST_OBSERVATIONS:.0e}. Check "
            "them, or use independence."
        )
