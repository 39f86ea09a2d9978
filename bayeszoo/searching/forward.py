"""Forward selection: add the term that helps most, for as long as one helps."""

import math

import pandas as pd

from bayeszoo.searching.model_prior import ModelPrior
from bayeszoo.searching.scores import LOOSEST, Scores
from bayeszoo.searching.space import bits

# Candidates this close to a step's leader in the screen are refined before the choice is made.
_CONTENDING = 2.0


def walk_forward(scores: Scores, prior: ModelPrior) -> pd.DataFrame:
    """A row for each model on the path, with its log Bayes factor against the one before."""
    space = scores.submodels.space

    def height(model: int) -> float:
        value = scores.log_z(model)
        return value + prior.log_weight(model) if math.isfinite(value) else -math.inf

    path, added = [space.forced], [""]
    while True:
        current = path[-1]
        larger = (current | 1 << at for at in bits(space.full ^ current))
        candidates = [current, *filter(space.allows, larger)]
        scores.screen([model for model in candidates if model not in scores.screened])
        scores.retry_failures()
        if scores.submodels.method == "laplace":
            floor = max(map(height, candidates)) - _CONTENDING
            close = [model for model in candidates if model == current or height(model) > floor]
            scores.refine(dict.fromkeys(close, LOOSEST / 4))
        best = max(candidates, key=height)
        if best == current:
            break
        path.append(best)
        added.append(space.names[(best ^ current).bit_length() - 1])
    table = pd.DataFrame(
        {"added": added, "formula": map(space.label, path), "log_z": map(scores.log_z, path)}
    )
    return table.assign(log_bf=table["log_z"].diff()).rename_axis("step")
