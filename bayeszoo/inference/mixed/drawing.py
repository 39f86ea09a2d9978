"""Choosing how to draw from the posterior of a model with group terms."""

import numpy as np

from bayeszoo.engines.protocol import Chains
from bayeszoo.inference.mixed.chains import sample_by_sweeps
from bayeszoo.inference.mixed.conflict import only_mode
from bayeszoo.inference.mixed.group_terms import blocks_of
from bayeszoo.inference.mixed.hierarchy import Hierarchy
from bayeszoo.inference.mixed.independent import sample_at_once
from bayeszoo.inference.sampling.diagnostics import Diagnostics
from bayeszoo.inference.sampling.settings import Settings

# Past this many rows NUTS would take an hour, so chains that fail are reported as they are.
_MOST_ROWS_FOR_NUTS = 20_000


@np.errstate(all="ignore")
def sample_mixed(model: Hierarchy, settings: Settings) -> tuple[Chains, Diagnostics] | None:
    """Draws of the program's own parameters, or None if NUTS should be tried instead."""
    settings.require_room(model.dim)
    try:
        return _sample(model, settings, np.random.default_rng(settings.seed))
    except np.linalg.LinAlgError:  # A search has run off to scales that have no proposal.
        return None


def _sample(
    model: Hierarchy, settings: Settings, rng: np.random.Generator
) -> tuple[Chains, Diagnostics] | None:
    laplace = only_mode(model, blocks_of(model.terms), rng)
    if laplace is None or not model.is_precise(laplace.scales):
        return None
    chains = sample_at_once(laplace, settings, rng)
    if chains is not None and (diagnostics := Diagnostics.of(chains)).mixed:
        return chains, diagnostics
    chains, diagnostics = sample_by_sweeps(laplace, settings, rng)
    too_large = model.problem.size > _MOST_ROWS_FOR_NUTS
    return (chains, diagnostics) if diagnostics.mixed or too_large else None
