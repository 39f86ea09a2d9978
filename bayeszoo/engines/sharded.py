"""A posterior over many rows, evaluated a shard of rows at a time."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from bayeszoo.engines.protocol import Chains, Engine, Nuts, Variables
from bayeszoo.support.arrays import Floats
from bayeszoo.support.progress import track


class ShardedEngine:
    """Each shard holds the prior and its own rows, so the prior is subtracted from all but one.

    Running every point through one shard before the next keeps its rows in the processor's cache,
    and the time in proportion to the rows.
    """

    def __init__(
        self, prior: Engine, shards: Sequence[Engine], whole: Callable[[], Engine]
    ) -> None:
        self._prior, self._shards, self._whole = prior, shards, whole
        self.name, self.dim = prior.name, prior.dim

    @property
    def layout(self) -> Mapping[str, slice]:
        return self._prior.layout

    def log_density(self, points: Floats) -> Floats:
        return self._total(lambda engine: engine.log_density(points)[:, None])[:, 0]

    def gradient(self, points: Floats) -> tuple[Floats, Floats]:
        total = self._total(lambda engine: np.column_stack(engine.gradient(points)))
        return total[:, 0], total[:, 1:]

    def constrain(self, points: Floats) -> Variables:
        return self._prior.constrain(points)

    def unconstrain(self, parameters: Mapping[str, Floats]) -> Floats:
        return self._prior.unconstrain(parameters)

    def generate(self, points: Floats, seed: int = 1, wanted: Collection[str] = ()) -> Variables:
        return self._prior.generate(points, seed, wanted)

    def sample(self, settings: Nuts) -> Chains:
        return self._whole().sample(settings)

    def _total(self, evaluate: Callable[[Engine], Floats]) -> Floats:
        prior = evaluate(self._prior)
        total = prior.copy()
        with np.errstate(invalid="ignore"):
            for shard in track(self._shards, "Evaluating"):
                total += evaluate(shard) - prior
        total[np.isnan(total[:, 0]), 0] = -np.inf
        return total
