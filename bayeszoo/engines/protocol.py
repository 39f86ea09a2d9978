"""What the rest of the package asks of Stan."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeAlias

import numpy as np

from bayeszoo.support.arrays import Array, Floats

StanData: TypeAlias = Mapping[str, Any]
# Each variable's values, shaped (points, *declared shape). Variables of size zero are left out.
Variables: TypeAlias = dict[str, Floats]

# Every build of a program draws any random transformed data from this seed.
DATA_SEED = 1

# Stan's sampler columns under the names ArviZ expects.
SAMPLER_STATS = {
    "lp__": "lp",
    "accept_stat__": "acceptance_rate",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
    "n_leapfrog__": "n_steps",
    "divergent__": "diverging",
    "energy__": "energy",
}


@dataclass(frozen=True)
class Nuts:
    """Settings for one run of Stan's sampler."""

    chains: int
    draws: int
    warmup: int
    seed: int
    starts: Floats | None = None  # (chains, dim), unconstrained
    # (dim,) or (dim, dim). Stan adapts it only when the warm-up has 150 iterations or more.
    inverse_metric: Floats | None = None
    target_acceptance: float = 0.8
    max_depth: int = 10


@dataclass(frozen=True)
class Chains:
    """Posterior draws on the unconstrained scale, and how they were made."""

    points: Floats  # (chains, draws, dim)
    stats: dict[str, Array] = field(default_factory=dict)  # each (chains, draws)
    route: str = "nuts"
    curvature: Floats | None = None  # F, where F @ F.T approximates the posterior covariance

    def thinned(self, step: int) -> "Chains":
        """One draw in every `step`. A divergence between two is charged to the first."""
        stats = {name: values[:, ::step] for name, values in self.stats.items()}
        if "diverging" in stats:
            runs = self.stats["diverging"].reshape(len(self.points), -1, step)
            stats["diverging"] = runs.sum(axis=2) > 0
        return replace(self, points=np.ascontiguousarray(self.points[:, ::step]), stats=stats)


class Engine(Protocol):
    """A Stan program bound to its data. Points are unconstrained and shaped (n, dim)."""

    name: str
    dim: int

    @property
    def layout(self) -> Mapping[str, slice]:
        """Each parameter's slice of a point, in order. Those with no free value are left out."""

    def log_density(self, points: Floats) -> Floats:
        """The program's target with the Jacobian, and -inf where it rejects a point."""

    def gradient(self, points: Floats) -> tuple[Floats, Floats]:
        """The log density and its gradient."""

    def constrain(self, points: Floats) -> Variables:
        """The variables of the parameters block."""

    def unconstrain(self, parameters: Mapping[str, Floats]) -> Floats:
        """The inverse of `constrain`. Other variables are ignored."""

    def generate(self, points: Floats, seed: int = 1, wanted: Collection[str] = ()) -> Variables:
        """Parameters, transformed parameters and generated quantities.

        If any are `wanted`, the rest may be left out.
        """

    def sample(self, settings: Nuts) -> Chains:
        """Run NUTS."""
