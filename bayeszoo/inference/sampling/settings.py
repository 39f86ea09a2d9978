"""What the caller asks of the sampler, and what it knows about the posterior."""

from dataclasses import dataclass

from bayeszoo.errors import BayesZooError, require_choice
from bayeszoo.numerics.curvature import Mode
from bayeszoo.support.arrays import Floats
from bayeszoo.support.validation import require_whole

METHODS = ("auto", "nuts")
MOST_CHAINS = 64
MOST_DRAWS = 1_000_000
MOST_VALUES = 250_000_000


@dataclass(frozen=True)
class Settings:
    seed: int
    chains: int = 4
    draws: int = 1000
    method: str = "auto"

    def __post_init__(self) -> None:
        require_choice("method", self.method, METHODS)
        require_whole("chains", self.chains, 1, MOST_CHAINS)
        require_whole("draws", self.draws, 10, MOST_DRAWS)

    def require_room(self, parameters: int) -> None:
        if self.chains * self.draws * parameters > MOST_VALUES:
            raise BayesZooError(
                f"{self.chains * self.draws:,} draws of {parameters:,} parameters are over the "
                f"limit of {MOST_VALUES:,} numbers. Ask for fewer draws."
            )


@dataclass(frozen=True)
class Geometry:
    """What is known about a posterior before sampling it. By default, nothing."""

    one_mode: bool = False
    light_tails: bool = False  # with one mode, this admits the independence sampler
    start: Floats | None = None
    entangled: bool = False  # so strongly correlated that even a large dense metric pays
    known_modes: tuple[Mode, ...] = ()  # the one mode, or some that a search might miss
