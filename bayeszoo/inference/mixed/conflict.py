"""The other modes that a posterior can have when its priors and its data disagree.

The data may win, or a prior may, with a standard deviation stretching to make up the difference.
"""

from dataclasses import replace

import numpy as np

from bayeszoo.inference.mixed.elimination import Conditional
from bayeszoo.inference.mixed.group_terms import Block
from bayeszoo.inference.mixed.hierarchy import Hierarchy
from bayeszoo.inference.mixed.laplace_fit import Laplace, fit_laplace
from bayeszoo.inference.sampling.thresholds import LIMITS
from bayeszoo.numerics.curvature import find_mode
from bayeszoo.priors.book import decode

_STRETCH = 5.0  # on the log scale
_SURPRISE = 6.0  # a fall in the log prior, beyond what chance gives
_SAME_PLACE = 1.5  # standard deviations


def only_mode(model: Hierarchy, blocks: list[Block], rng: np.random.Generator) -> Laplace | None:
    """The approximation at the one mode that matters, or None if there may be several."""
    scales, origin = model.usual_scales[None], np.zeros((1, model.size))
    first = fit_laplace(model, blocks, scales, origin, rng)
    if first is None or not (model.problem.request.priors or _surprises_prior(model, first)):
        return first
    peak = find_mode(model.prior.gradient, model.prior_points(scales, 0)[0])
    believed, spreads = (
        model.parted(peak.point),
        model.parted(np.linalg.norm(peak.factor, axis=1))[0],
    )
    latent = np.concatenate([np.zeros(model.effects), believed[1] - model.origin])[None]
    usable = np.isfinite(peak.log_density) and np.abs(believed[0] - scales[0]).max() < 30
    found: list[Laplace | None] = [first]
    if usable:
        found.append(fit_laplace(model, blocks, believed[0][None], latent, rng, spreads.clip(0, 1)))
    else:
        latent = origin
    groups = np.arange(scales.size) < model.problem.constants["Q"]
    for stretched in [groups, model.is_sd & ~groups][: 1 + model.normal]:
        found.append(fit_laplace(model, blocks, first.scales + _STRETCH * stretched, latent, rng))
    if (free := _without_heavy_priors(model)) and (
        start := fit_laplace(free, blocks, scales, origin, rng)
    ):
        found.append(fit_laplace(model, blocks, start.scales, start.latent, rng))
    best, *others = sorted((one for one in found if one), key=_log_mass, reverse=True)
    floor = _log_mass(best) - LIMITS.negligible_log_mass
    return best if all(_log_mass(one) < floor or _same(best, one) for one in others) else None


def _surprises_prior(model: Hierarchy, laplace: Laplace) -> bool:
    """Default priors are scaled to the data, so only extreme data can disagree with them."""
    usual, found = (model.log_prior(laplace.scales, share * laplace.latent)[0] for share in (0, 1))
    return bool(usual - found > len(model.origin) + _SURPRISE)


def _without_heavy_priors(model: Hierarchy) -> Hierarchy | None:
    """The model with flat priors in place of any that could hold a coefficient in a spike."""
    constants = model.problem.constants
    heavy = [prior.family.heavy_tailed for prior in decode(constants["theta_prior"])]
    if not any(heavy):
        return None
    flattened = constants["theta_prior"].copy()
    flattened[heavy, 0] = 0
    free = Hierarchy(replace(model.problem, constants=constants | {"theta_prior": flattened}))
    free.terms = model.terms
    return free


def _conditional(laplace: Laplace) -> Conditional:
    system = laplace.guides[0].system
    return Conditional(
        system, system.model.covariances(laplace.scales), system.given(laplace.latent)
    )


def _log_mass(laplace: Laplace) -> float:
    at, proposal, latent = _conditional(laplace), laplace.guides[0].proposal, laplace.latent
    model = at.system.model
    height = at.log_weight(at.standardise(latent), latent, model.log_lik(latent))
    for term in model.terms * model.normal:
        height += (
            at.system.outside[term.first_effect] * at.covariances.log_kernel(term, latent).sum()
        )
    return float(height[0] - proposal.log_density(proposal.centre[None])[0])


def _same(best: Laplace, other: Laplace) -> bool:
    at, effects = _conditional(best), best.guides[0].system.model.effects
    gaps = [at.standardise(other.latent)[0, effects:]]
    for ours, theirs in zip(best.guides, other.guides, strict=True):
        gaps.append(ours.proposal.distance(theirs.proposal.centre))
    return bool(np.abs(np.concatenate(gaps)).max() < _SAME_PLACE)
