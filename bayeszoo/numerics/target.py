"""Draws and a log density from any source, checked and moved to an unbounded scale."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit

from bayeszoo.errors import EvidenceError, listing
from bayeszoo.numerics.convergence import Convergence, convergence
from bayeszoo.support.arrays import Floats, LogDensity

_FEWEST_DRAWS = 100
_SHORTEST_CHAIN = 20
_LARGEST_R_HAT = 1.05
_SMALLEST_ESS = 100
_NEVER_THINNED = 3000
_PROBES = 4


@dataclass(frozen=True)
class Posterior:
    """Draws (chains, draws, d), their log density, and its values (chains, draws) if known."""

    draws: Floats
    log_density: LogDensity
    known: Floats | None

    def values(self, part: slice) -> Floats:
        """The log density at a part of every chain."""
        values = (
            evaluate(self.log_density, self.draws[:, part])
            if self.known is None
            else self.known[:, part]
        )
        if not np.isfinite(values).all():
            raise EvidenceError(
                "The log density is not finite at some of the draws, so they are not draws from "
                "it. Check that both use the same parameters, in the same order and on one scale."
            )
        return values

    @cached_property
    def _convergence(self) -> Convergence:
        return convergence(self.draws)

    def thinned(self) -> "Posterior":
        """Without the draws that add little to their neighbours, since each costs an evaluation."""
        chains, length, _ = self.draws.shape
        kept = max(_NEVER_THINNED, chains * _SHORTEST_CHAIN, 4 * self._convergence.ess_bulk.max())
        step = max(1, int(chains * length / kept))
        known = None if self.known is None else self.known[:, ::step]
        return Posterior(self.draws[:, ::step], self.log_density, known)

    def doubts(self) -> list[str]:
        """Advice, if the chains cannot be taken to represent the posterior."""
        r_hat, ess = self._convergence.r_hat.max(), self._convergence.ess_bulk.min()
        if not r_hat <= _LARGEST_R_HAT:
            fault = f"have not converged (R-hat is {r_hat:.3g}, above {_LARGEST_R_HAT})"
        elif ess < _SMALLEST_ESS:
            fault = f"hold only {ess:.0f} effective draws, and {_SMALLEST_ESS} are needed"
        else:
            return []
        return [f"The chains {fault}. Take more draws, or reparameterise the model."]


def evaluate(log_density: LogDensity, points: Floats) -> Floats:
    """The log density at points (..., d), with NaN read as undefined."""
    flat = points.reshape(-1, points.shape[-1])
    with np.errstate(all="ignore"):
        values = np.asarray(log_density(flat), float)
    if values.shape not in ((len(flat),), (len(flat), 1)):
        raise EvidenceError(
            f"The log density returned shape {values.shape} for {len(flat)} points, and should "
            "return one number for each. If it takes one point at a time, pass vectorised=False."
        )
    if np.isposinf(values).any():
        raise EvidenceError("The log density is +inf at some points. Check it for overflow.")
    return np.where(np.isnan(values), -np.inf, values).reshape(points.shape[:-1])


def checked_posterior(
    draws: ArrayLike,
    log_density: Callable[[Any], Any],
    log_densities: ArrayLike | None = None,
    *,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    vectorised: bool = True,
) -> Posterior:
    """Validate the arguments of `bridge_sampling`, which describes them."""
    chains = _checked_draws(draws)
    if not callable(log_density):
        raise EvidenceError("log_density must be a function. Pass known values as log_densities.")

    def batched(points: Floats) -> Floats:
        return np.asarray(log_density(points) if vectorised else [log_density(p) for p in points])

    known = _confirmed(log_densities, chains, batched)
    if lower is None and upper is None:
        return Posterior(chains, batched, known)
    size = chains.shape[2]
    box = _Box(_bound("lower", lower, size, -np.inf), _bound("upper", upper, size, np.inf))
    free = box.unconstrain(chains)
    return Posterior(
        free,
        lambda points: evaluate(batched, box.constrain(points)) + box.log_jacobian(points),
        None if known is None else known + box.log_jacobian(free),
    )


def _numbers(name: str, values: ArrayLike) -> Floats:
    try:
        return np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise EvidenceError(f"{name} must be an array of numbers: {error}.") from error


def _checked_draws(draws: ArrayLike) -> Floats:
    given = _numbers("draws", draws)
    if not 1 <= given.ndim <= 3 or not given.size:
        raise EvidenceError(
            f"draws must be shaped (chains, draws, d) or (draws, d), not {given.shape}."
        )
    chains = given if given.ndim == 3 else given.reshape(1, len(given), -1)
    count, length, _ = chains.shape
    if length < _SHORTEST_CHAIN or count * length < _FEWEST_DRAWS:
        raise EvidenceError(
            f"The evidence needs at least {_FEWEST_DRAWS} draws, {_SHORTEST_CHAIN} in each chain, "
            f"and (chains, draws, parameters) is {chains.shape}. Take more draws."
        )
    if not np.isfinite(chains).all():
        raise EvidenceError("The draws contain NaN or infinite values. Check the sampler's output.")
    first_half = chains[:, : length // 2]
    if (fixed := np.flatnonzero((first_half == chains[0, 0]).all(axis=(0, 1)))).size:
        raise EvidenceError(
            f"The draws do not move in column {listing(fixed)} (counting from 0). Leave out "
            "constants, and check that the sampler is not stuck."
        )
    return chains


def _confirmed(given: ArrayLike | None, chains: Floats, log_density: LogDensity) -> Floats | None:
    """The known values if they are this density's. Samplers often round them or drop constants."""
    count, length, size = chains.shape
    # Unlike d, this many points shows up a function that reads its argument as one point.
    probes = np.linspace(0, count * length - 1, _PROBES + (size == _PROBES)).astype(int)
    actual = evaluate(log_density, chains[probes // length, probes % length])
    if given is None:
        return None
    known = _numbers("log_densities", given)
    if known.shape not in ((count, length), (count * length,)):
        raise EvidenceError(
            f"log_densities must be shaped {(count, length)}, one for each draw, not {known.shape}."
        )
    agree = np.allclose(known.ravel()[probes], actual, rtol=1e-11, atol=1e-6)
    return known.reshape(count, length) if agree else None


def _bound(name: str, given: ArrayLike | None, size: int, absent: float) -> Floats:
    bound = _numbers(name, absent if given is None else given)
    if bound.shape not in ((), (size,)):
        raise EvidenceError(f"{name} must be one number, or {size}: one for each parameter.")
    return np.broadcast_to(np.where(np.isnan(bound), absent, bound), size)


class _Box:
    """Stan's transforms: a log for one bound, and a logit for two."""

    def __init__(self, lower: Floats, upper: Floats) -> None:
        self.lower, self.upper = lower, upper
        self.both = np.isfinite(lower) & np.isfinite(upper)
        self.one = np.isfinite(lower) ^ np.isfinite(upper)
        self.width = upper[self.both] - lower[self.both]
        self.edge = np.where(np.isfinite(lower), lower, upper)[self.one]
        self.inward = np.where(np.isfinite(lower), 1, -1)[self.one]

    def unconstrain(self, points: Floats) -> Floats:
        inside = ((points > self.lower) & (points < self.upper)).all(axis=(0, 1))
        if not inside.all():
            raise EvidenceError(
                f"Draws lie on or beyond the bounds in column {listing(np.flatnonzero(~inside))} "
                "(counting from 0). Check lower and upper, and that the draws are not rounded."
            )
        free, between = points.copy(), points[..., self.both]
        free[..., self.one] = np.log(self.inward * (points[..., self.one] - self.edge))
        free[..., self.both] = np.log(
            (between - self.lower[self.both]) / (self.upper[self.both] - between)
        )
        return free

    def constrain(self, free: Floats) -> Floats:
        points = free.copy()
        points[..., self.one] = self.edge + self.inward * np.exp(free[..., self.one])
        points[..., self.both] = self.lower[self.both] + self.width * expit(free[..., self.both])
        # Far out, rounding lands on a bound, where a density may be infinite.
        return np.asarray(
            np.clip(points, np.nextafter(self.lower, np.inf), np.nextafter(self.upper, -np.inf))
        )

    def log_jacobian(self, free: Floats) -> Floats:
        between = free[..., self.both]
        logistic = np.log(self.width) + log_expit(between) + log_expit(-between)
        return np.asarray(free[..., self.one].sum(axis=-1) + logistic.sum(axis=-1))
