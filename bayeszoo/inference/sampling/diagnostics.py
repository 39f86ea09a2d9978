"""Whether a set of chains can be trusted, in plain words."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from bayeszoo.engines.protocol import Chains
from bayeszoo.numerics.convergence import convergence

# The thresholds of Vehtari, Gelman, Simpson, Carpenter and Buerkner (2021).
MOST_R_HAT = 1.01
LEAST_ESS = 400
_MANY_PARAMETERS, _MOST_BY_CHANCE = 100, 1.02


@dataclass(frozen=True)
class Diagnostics:
    """The worst of each diagnostic over the sampled parameters."""

    r_hat: float
    ess_bulk: float
    ess_tail: float
    divergences: int
    draws: int
    r_hat_limit: float = MOST_R_HAT

    @classmethod
    def of(cls, chains: Chains) -> "Diagnostics":
        count = chains.points.shape[0] * chains.points.shape[1]
        found = convergence(chains.points)
        diagnostics = cls(
            # A parameter that never moved has no R-hat.
            r_hat=float(np.nan_to_num(found.r_hat, nan=np.inf).max(initial=1)),
            ess_bulk=float(np.nan_to_num(found.ess_bulk).min(initial=10 * count)),
            ess_tail=float(np.nan_to_num(found.ess_tail).min(initial=10 * count)),
            divergences=int(np.sum(chains.stats.get("diverging", 0))),
            draws=count,
        )
        runs, _, parameters = chains.points.shape
        if parameters <= _MANY_PARAMETERS or diagnostics.ess < LEAST_ESS:
            return diagnostics
        # The largest of many R-hats passes 1.01 by chance: 2 ESS (R-hat - 1) is about chi-squared.
        chance = 1 + special.chdtri(2 * runs - 1, 0.01 / parameters) / (2 * diagnostics.ess)
        return replace(diagnostics, r_hat_limit=float(np.clip(chance, MOST_R_HAT, _MOST_BY_CHANCE)))

    @property
    def ess(self) -> float:
        return min(self.ess_bulk, self.ess_tail)

    @property
    def mixed(self) -> bool:
        """Whether the chains did as well as their length allows, divergences aside."""
        return self.ess >= min(LEAST_ESS, self.draws / 10) and self.r_hat <= max(
            self.r_hat_limit, 1 + 40 / self.draws
        )

    @property
    def problems(self) -> list[str]:
        """What is wrong, and what to do about it. Empty for a sound fit."""
        found = []
        if self.r_hat > self.r_hat_limit:
            found.append(
                f"The chains disagree (R-hat {self.r_hat:.3f}, above {self.r_hat_limit:.3f}), "
                "so the results may be wrong. Ask for more draws; if that does not help, the "
                "posterior may have several modes or need firmer priors."
            )
        if self.ess < LEAST_ESS:
            found.append(
                f"The draws are worth only {self.ess:.0f} independent ones (under {LEAST_ESS}), so "
                "the estimates are noisy. Ask for more draws."
            )
        if self.divergences:
            found.append(
                f"{self.divergences:,} of {self.draws:,} transitions diverged, so the sampler may "
                "have missed part of the posterior. Firmer priors on the scales, or a non-centred "
                "form of the model, usually help."
            )
        return found

    def sentences(self) -> list[str]:
        return self.problems or [
            f"The chains agree (R-hat at most {self.r_hat_limit:.4g}), are worth over {LEAST_ESS} "
            "independent draws, and have no divergences."
        ]
