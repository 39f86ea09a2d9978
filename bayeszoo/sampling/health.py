"""Whether a set of chains can be trusted, in plain words."""

from dataclasses import dataclass

import numpy as np

from bayeszoo.engines.protocol import Chains
from bayeszoo.numerics.diagnostics import convergence

# The thresholds of Vehtari, Gelman, Simpson, Carpenter and Buerkner (2021).
MOST_R_HAT = 1.01
LEAST_ESS = 400


@dataclass(frozen=True)
class Health:
    """The worst of each diagnostic over the sampled parameters."""

    r_hat: float
    ess_bulk: float
    ess_tail: float
    divergences: int
    draws: int

    @classmethod
    def of(cls, chains: Chains) -> "Health":
        count = chains.points.shape[0] * chains.points.shape[1]
        found = convergence(chains.points)
        return cls(
            # A parameter that never moved has no R-hat.
            r_hat=float(np.nan_to_num(found.r_hat, nan=np.inf).max(initial=1)),
            ess_bulk=float(np.nan_to_num(found.ess_bulk).min(initial=10 * count)),
            ess_tail=float(np.nan_to_num(found.ess_tail).min(initial=10 * count)),
            divergences=int(np.sum(chains.stats.get("diverging", 0))),
            draws=count,
        )

    @property
    def ess(self) -> float:
        return min(self.ess_bulk, self.ess_tail)

    @property
    def mixed(self) -> bool:
        """Whether the chains did as well as their length allows, divergences aside."""
        return self.ess >= min(LEAST_ESS, self.draws / 10) and self.r_hat <= max(
            MOST_R_HAT, 1 + 40 / self.draws
        )

    @property
    def problems(self) -> list[str]:
        """What is wrong, and what to do about it. Empty for a sound fit."""
        found = []
        if self.r_hat > MOST_R_HAT:
            found.append(
                f"The chains disagree (R-hat {self.r_hat:.3f}, above {MOST_R_HAT}), so the results "
                "may be wrong. Ask for more draws; if that does not help, the posterior may have "
                "several modes or need firmer priors."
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
            f"The chains agree (R-hat at most {MOST_R_HAT}), are worth over {LEAST_ESS} "
            "independent draws, and have no divergences."
        ]
