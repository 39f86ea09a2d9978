"""What the caller asks of the sampler, and what it knows about the posterior."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from bayeszoo.engines.protocol import Engine
from bayeszoo.errors import BayesZooError, require_choice
from bayeszoo.support.arrays import Floats
from bayeszoo.support.validation import require_whole

METHODS = ("auto", "nuts")
MOST_CHAINS = 64
MOST_DRAWS = 1_000_000
MOST_VALUES = 250_000_000


@dataclass(frozen=True)
class Settings:
    """How many draws to make, and how.

    Parameters
    ----------
    seed
        Makes the draws repeatable.
    chains, draws
        The number of chains, and the draws kept from each.
    method
        "auto" takes the fastest route that passes its checks; "nuts" forces Stan's sampler.
    """

    seed: int
    chains: int = 4
    draws: int = 1000
    method: str = "auto"

    def __post_init__(self) -> None:
        require_choice("method", self.method, METHODS)
        require_whole("chains", self.chains, 1, MOST_CHAINS)
        require_whole("draws", self.draws, 10, MOST_DRAWS)

    def require_room(self, parameters: int) -> None:
        """Refuse draws of this many parameters if they would not fit in memory."""
        if self.chains * self.draws * parameters > MOST_VALUES:
            raise BayesZooError(
                f"{self.chains * self.draws:,} draws of {parameters:,} parameters are over the "
                f"limit of {MOST_VALUES:,} numbers. Ask for fewer draws."
            )


@dataclass(frozen=True)
class Geometry:
    """Where to look for a posterior's mass. Nothing here is taken as a promise about its shape.

    Parameters
    ----------
    start
        An unconstrained point from which to optimise. The default is the origin.
    prior
        Builds the prior alone, over the same parameters. Other modes are sought from its draws.
    search
        How hard to look for them: "thorough"; "quick", which turns thorough on finding one; or
        "unless_concave", which is quick unless the log density is measured to be concave.
    """

    start: Floats | None = None
    prior: Callable[[], Engine | None] | None = None
    search: Literal["unless_concave", "quick", "thorough"] = "thorough"
