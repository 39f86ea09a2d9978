"""Prior distributions as users spell them. Their densities are in models/include/priors.stan."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from bayeszoo.errors import PriorError, suggest
from bayeszoo.support.arrays import Floats

INF = math.inf
SUPPORTS = {"real": (-INF, INF), "positive": (0.0, INF), "probability": (0.0, 1.0)}


@dataclass(frozen=True)
class Family:
    kind: int  # its number in priors.stan
    arguments: tuple[str, ...]
    # The probability below x, given the arguments. Improper families have none.
    cdf: Callable[..., Any] | None
    support: tuple[float, float] = SUPPORTS["real"]
    heavy_tailed: bool = False

    @property
    def log_density(self) -> Callable[..., Any] | None:
        """For the families that closed forms take as priors on a scale."""
        return _LOG_DENSITIES.get(self.kind)


def _laplace_cdf(x: float, location: float, scale: float) -> float:
    tail = math.exp(-abs(x - location) / scale) / 2
    return tail if x < location else 1 - tail


_PLACED, _POSITIVE = ("location", "scale"), SUPPORTS["positive"]
FAMILIES = {
    "flat": Family(0, (), None),
    "normal": Family(1, _PLACED, lambda x, m, s: special.ndtr((x - m) / s)),
    "student_t": Family(
        2, ("df", *_PLACED), lambda x, n, m, s: special.stdtr(n, (x - m) / s), heavy_tailed=True
    ),
    "cauchy": Family(3, _PLACED, lambda x, m, s: math.atan2(s, m - x) / math.pi, heavy_tailed=True),
    "exponential": Family(4, ("rate",), lambda x, r: -math.expm1(-r * x), _POSITIVE),
    "gamma": Family(5, ("shape", "rate"), lambda x, a, r: special.gammainc(a, r * x), _POSITIVE),
    "inv_gamma": Family(
        6, ("shape", "scale"), lambda x, a, s: special.gammaincc(a, s / x), _POSITIVE, True
    ),
    "lognormal": Family(
        7, _PLACED, lambda x, m, s: special.ndtr((math.log(x) - m) / s), _POSITIVE, True
    ),
    "beta": Family(8, ("a", "b"), lambda x, a, b: special.betainc(a, b, x), (0.0, 1.0)),
    "uniform": Family(9, ("low", "high"), lambda x, low, high: (x - low) / (high - low)),
    "logistic": Family(10, _PLACED, lambda x, m, s: special.expit((x - m) / s)),
    "double_exponential": Family(11, _PLACED, _laplace_cdf),
    "power": Family(12, ("exponent",), None, _POSITIVE),
}


def _student_t(x: Floats, df: float, location: float, scale: float) -> Any:
    constant = -special.betaln(df / 2, 0.5) - math.log(math.sqrt(df) * scale)
    return constant - (df + 1) / 2 * np.log1p(((x - location) / scale) ** 2 / df)


def _normal(x: Floats, location: float, scale: float) -> Any:
    return -(((x - location) / scale) ** 2) / 2 - math.log(math.sqrt(2 * math.pi) * scale)


def _gamma(x: Floats, shape: float, rate: float) -> Any:
    return shape * math.log(rate) - math.lgamma(shape) + (shape - 1) * np.log(x) - rate * x


_LOG_DENSITIES: dict[int, Callable[..., Any]] = {
    0: np.zeros_like,
    1: _normal,
    2: _student_t,
    3: lambda x, location, scale: _student_t(x, 1, location, scale),
    4: lambda x, rate: _gamma(x, 1, rate),
    5: _gamma,
    6: lambda x, shape, scale: _gamma(1 / x, shape, scale) - 2 * np.log(x),
    7: lambda x, location, scale: _normal(np.log(x), location, scale) - np.log(x),
    12: lambda x, exponent: exponent * np.log(x),
}
_ANY_SIGN = {"location", "low", "high", "exponent"}
_CALL = re.compile(r"\s*(\w+)\s*(?:\(([^()]*)\))?\s*(?:T\s*\[([^,\]]*),([^,\]]*)\])?\s*;?\s*")
# The mass inside the bounds is a difference of probabilities, which loses its digits below this.
_LEAST_MASS = 1e-9


@dataclass(frozen=True)
class Prior:
    """A distribution, cut to bounds. With `squared`, both describe the parameter's square."""

    name: str
    arguments: tuple[float, ...] = ()
    lower: float = -INF
    upper: float = INF
    squared: bool = False

    @property
    def family(self) -> Family:
        return FAMILIES[self.name]

    @property
    def named_arguments(self) -> dict[str, float]:
        return dict(zip(self.family.arguments, self.arguments, strict=True))

    @property
    def support(self) -> tuple[float, float]:
        """The range of the distribution before any bounds."""
        if self.name == "uniform":
            return self.arguments[0], self.arguments[1]
        return self.family.support

    @property
    def truncated(self) -> bool:
        return self.lower > self.support[0] or self.upper < self.support[1]

    @property
    def proper(self) -> bool:
        return self.family.cdf is not None

    def within(self, lower: float, upper: float) -> "Prior":
        """The prior cut to a parameter's range."""
        lower = max(lower, self.lower, self.support[0])
        upper = min(upper, self.upper, self.support[1])
        cut = replace(self, lower=lower, upper=upper)
        if not lower < upper or cut.mass < _LEAST_MASS:
            raise PriorError(
                f"The prior {self} has almost no probability in the range that its parameter and "
                "its bounds allow. Move the prior or widen the bounds."
            )
        return cut

    @property
    def mass(self) -> float:
        """The probability between the bounds."""
        cdf = self.family.cdf
        if cdf is None:
            return 1.0
        below = cdf(self.lower, *self.arguments) if self.lower > self.support[0] else 0.0
        above = cdf(self.upper, *self.arguments) if self.upper < self.support[1] else 1.0
        return float(above - below)

    def log_density_of_log(self, log_x: Floats) -> Floats:
        """The density of the log of a positive parameter that has this prior."""
        assert self.family.log_density is not None
        power = 1 + self.squared
        at = self.family.log_density(np.exp(power * log_x), *self.arguments)
        return np.asarray(at + power * log_x + math.log(power / self.mass))

    def row(self) -> list[float]:
        """The eight numbers that priors.stan reads."""
        bounds = [math.sqrt(x) if self.squared else x for x in (self.lower, self.upper)]
        padded = [*self.arguments, 0.0, 0.0, 0.0][:3]
        return [self.family.kind, *padded, *bounds, float(self.squared), math.log(self.mass)]

    @classmethod
    def from_row(cls, row: Any) -> "Prior":
        name = next(name for name, family in FAMILIES.items() if family.kind == row[0])
        arguments = tuple(float(x) for x in row[1 : 1 + len(FAMILIES[name].arguments)])
        lower, upper = (float(x) ** 2 if row[6] else float(x) for x in row[4:6])
        return cls(name, arguments, lower, upper, bool(row[6]))

    def stretched(self, factor: float) -> "Prior":
        """The prior with its spread multiplied by about `factor`, and its centre kept."""
        values = self.named_arguments
        if "location" in values:
            values["scale"] *= factor
        elif self.name == "exponential":
            values["rate"] /= factor
        elif self.name in ("gamma", "inv_gamma", "beta"):
            values = {key: value / factor**2 for key, value in values.items()}
        return replace(self, arguments=tuple(values.values()))

    def __str__(self) -> str:
        text = self.name + (f"({spell(self.arguments)})" if self.arguments else "")
        if not self.truncated:
            return text
        lower, upper = ("" if math.isinf(x) else spell([x]) for x in (self.lower, self.upper))
        return f"{text} T[{lower}, {upper}]"


def spell(values: Any) -> str:
    return ", ".join(f"{value:.10g}" for value in values)


def read_call(text: object) -> tuple[str, tuple[float, ...], float, float]:
    """The name, arguments and bounds in text such as "normal(0, 1) T[0, ]"."""
    match = _CALL.fullmatch(text) if isinstance(text, str) else None
    try:
        if match:
            name, listed, lower, upper = (part.strip() for part in match.groups(""))
            arguments = tuple(map(float, listed.split(","))) if listed else ()
            bounds = float(lower or -INF), float(upper or INF)
            if all(map(math.isfinite, arguments)) and bounds[0] < bounds[1]:
                return name.lower(), arguments, *bounds
    except ValueError:
        pass
    raise PriorError(
        f"Cannot read the prior {text!r}. Spell it as Stan does, with plain numbers: "
        '"normal(0, 2.5)", or with bounds, "normal(0, 2.5) T[0, 10]".'
    )


def read_prior(text: object) -> Prior:
    name, arguments, lower, upper = read_call(text)
    if name == "std_normal" and not arguments:
        name, arguments = "normal", (0.0, 1.0)
    if name.startswith("half"):
        raise PriorError(
            f"Write {text!r} without 'half': a prior on a positive parameter is cut at zero and "
            "normalised for you."
        )
    if name not in FAMILIES:
        raise PriorError(f"Unknown distribution {name!r}. {suggest(name, FAMILIES, 20)}")
    wanted = FAMILIES[name].arguments
    if len(arguments) != len(wanted):
        raise PriorError(f"The prior {text!r} should read {name}({', '.join(wanted)}).")
    for argument, value in zip(wanted, arguments, strict=True):
        if value <= 0 and argument not in _ANY_SIGN:
            raise PriorError(f"The {argument} in the prior {text!r} must be above zero.")
    return Prior(name, arguments, lower, upper)
