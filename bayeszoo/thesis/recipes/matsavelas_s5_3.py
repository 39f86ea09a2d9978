"""Cohen's kappa for two ratings."""

from typing import Any

import bayeszoo as bz


def run(seed: int = 1) -> dict[str, Any]:
    agreement = bz.kappa("surveys", seed=seed)
    return {"kappa": agreement.summary().loc["kappa"], "sample kappa": agreement.sample_kappa}
