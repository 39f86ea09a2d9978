"""What a conjugate model knows without sampling."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from bayeszoo.engines.protocol import Variables
from bayeszoo.support.arrays import Floats


@dataclass(frozen=True)
class Marginal:
    """One parameter's exact posterior."""

    mean: float
    sd: float
    quantiles: Callable[[Floats], Floats]


@dataclass(frozen=True)
class ClosedForm:
    log_z: float  # meaningless if a prior is improper
    draw: Callable[[int, np.random.Generator], Variables]  # the parameters, and any outputs at hand
    marginals: dict[str, Marginal] = field(default_factory=dict)  # by summary name
    # The posterior in the spelling of `priors`, where it can serve as the next fit's prior.
    as_priors: dict[str, str] | None = None


def student_t(df: float, location: float, scale: float) -> Marginal:
    return Marginal(
        location if df > 1 else math.nan,
        scale * math.sqrt(df / (df - 2)) if df > 2 else math.inf,
        lambda p: location + scale * special.stdtrit(df, p),
    )


def root_of_inverse_gamma(shape: float, scale: float) -> Marginal:
    """A standard deviation whose square is inverse gamma."""
    mean = math.sqrt(scale) / special.poch(shape - 0.5, 0.5) if shape > 0.5 else math.inf
    sd = math.sqrt(max(scale / (shape - 1) - mean**2, 0)) if shape > 1 else math.inf
    return Marginal(float(mean), sd, lambda p: np.sqrt(scale / special.gammainccinv(shape, p)))
