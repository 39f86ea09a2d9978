"""Whether a set of chains can be trusted, in plain words."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from bayeszoo.engines.protocol import Chains
from bayeszoo.inference.sampling.thresholds import LIMITS
from bayeszoo.numerics.convergence import convergence
from bayeszoo.support.arrays import Array, Floats

_UNSETTLED = (
    "The posterior has several modes, and they could not all be found and weighted, so the results "
    "may be wrong. Order or constrain the parameters that can swap places or signs, or give them "
    "firmer priors."
)


@dataclass(frozen=True)
class Diagnostics:
    """The worst of each diagnostic over the sampled parameters.

    Attributes
    ----------
    r_hat, ess_bulk, ess_tail
        The largest rank-normalised split R-hat, and the smallest effective sample sizes.
    divergences, draws
        How many transitions diverged, out of how many.
    r_hat_limit
        The R-hat above which the chains are said to disagree.
    modes, modes_settled
        How many separately weighted modes were drawn, and whether those weights can be trusted.
    """

    r_hat: float
    ess_bulk: float
    ess_tail: float
    divergences: int
    draws: int
    r_hat_limit: float = LIMITS.r_hat
    modes: int = 1
    modes_settled: bool = True

    @classmethod
    def of(cls, chains: Chains) -> "Diagnostics":
        """Diagnose chains, both as they stand and within their modes."""
        runs, length, parameters = chains.points.shape
        count, points, modes = runs * length, chains.points, chains.stats.get("mode")
        if modes is not None:
            points = np.concatenate([points, _within_modes(points, modes)], axis=2)
        found = convergence(points)
        diagnostics = cls(
            # A parameter that never moved has no R-hat.
            r_hat=float(np.nan_to_num(found.r_hat, nan=np.inf).max(initial=1)),
            ess_bulk=float(np.nan_to_num(found.ess_bulk).min(initial=10 * count)),
            ess_tail=float(np.nan_to_num(found.ess_tail).min(initial=10 * count)),
            divergences=int(np.sum(chains.stats.get("diverging", 0))),
            draws=count,
            modes=1 if modes is None else len(np.unique(modes)),
            modes_settled=not np.any(chains.stats.get("modes_unsettled", False)),
        )
        if parameters <= LIMITS.many_parameters or diagnostics.ess < LIMITS.ess:
            return diagnostics
        # The largest of many R-hats passes 1.01 by chance: 2 ESS (R-hat - 1) is about chi-squared.
        chance = 1 + special.chdtri(2 * runs - 1, 0.01 / parameters) / (2 * diagnostics.ess)
        limit = np.clip(chance, LIMITS.r_hat, LIMITS.r_hat_by_chance)
        return replace(diagnostics, r_hat_limit=float(limit))

    @property
    def ess(self) -> float:
        """The smaller of the bulk and tail effective sample sizes."""
        return min(self.ess_bulk, self.ess_tail)

    @property
    def mixed(self) -> bool:
        """Whether the chains did as well as their length allows, divergences aside."""
        return self.ess >= min(LIMITS.ess, self.draws / 10) and self.r_hat <= max(
            self.r_hat_limit, 1 + 40 / self.draws
        )

    @property
    def problems(self) -> list[str]:
        """What is wrong, and what to do about it. Empty for a sound fit."""
        found = [] if self.modes_settled else [_UNSETTLED]
        if self.r_hat > self.r_hat_limit:
            found.append(
                f"The chains disagree (R-hat {self.r_hat:.3f}, above {self.r_hat_limit:.3f}), "
                "so the results may be wrong. Ask for more draws; if that does not help, the "
                "posterior may have several modes or need firmer priors."
            )
        if self.ess < LIMITS.ess:
            found.append(
                f"The draws are worth only {self.ess:.0f} independent ones (under {LIMITS.ess}), "
                "so the estimates are noisy. Ask for more draws."
            )
        if self.divergences:
            found.append(
                f"{self.divergences:,} of {self.draws:,} transitions diverged, so the sampler may "
                "have missed part of the posterior. Firmer priors on the scales, or a non-centred "
                "form of the model, usually help."
            )
        return found

    @property
    def doubts(self) -> list[str]:
        """Those problems which mean that the draws may miss part of the posterior."""
        harmless = self.divergences <= LIMITS.harmless_divergences * self.draws
        return [] if self.mixed and self.modes_settled and harmless else self.problems

    def sentences(self) -> list[str]:
        """The verdict on the chains, as it is printed."""
        verdict = self.problems or [
            f"The chains agree (R-hat at most {self.r_hat_limit:.4g}), are worth over {LIMITS.ess} "
            "independent draws, and have no divergences."
        ]
        if self.modes > 1:
            verdict.append(
                f"The posterior has {self.modes} modes, each drawn in proportion to its mass, so a "
                "mean may fall between them."
            )
        return verdict


def _within_modes(points: Floats, modes: Array) -> Floats:
    """Each chain's draws, mode after mode and standardised, since jumps would hide slow mixing."""
    standard = np.empty_like(points)
    for mode in np.unique(modes):
        own = points[modes == mode]
        standard[modes == mode] = (own - own.mean(axis=0)) / np.maximum(own.std(axis=0), 1e-300)
    return np.take_along_axis(standard, modes.argsort(axis=1, kind="stable")[..., None], axis=1)
