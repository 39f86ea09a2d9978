"""Finding the posterior: Newton steps for the latent values, and a search for the scales."""

from dataclasses import dataclass, replace

import numpy as np

from bayeszoo.inference.mixed.elimination import Conditional, System
from bayeszoo.inference.mixed.group_terms import Block
from bayeszoo.inference.mixed.hierarchy import Hierarchy
from bayeszoo.inference.mixed.quadratic import expand
from bayeszoo.inference.mixed.scale_proposal import ScaleProposal
from bayeszoo.support.arrays import Array, Floats

_MOST_ROUNDS, _MOST_FINAL_ROUNDS = 80, 5
_TRIALS_EACH, _FINAL_TRIALS_EACH = 40, 150  # for each scale
_LEAST_SHARE, _GOOD_SHARE = 0.25, 0.5  # of the trials, that their weights should be worth
_POWERS = np.concatenate([0.7 ** np.arange(50), [0]])
_NEARLY_THERE = 0.3


@dataclass(frozen=True)
class Guide:
    """What the samplers know of one block."""

    system: System
    at: Array  # the positions of its scales
    proposal: ScaleProposal

    def with_scales(self, scales: Floats, own: Floats) -> Floats:
        full = np.broadcast_to(scales, (len(own), scales.shape[-1])).copy()
        full[:, self.at] = own
        return full


@dataclass(frozen=True)
class Laplace:
    guides: list[Guide]
    scales: Floats  # (1, scales), and `latent` likewise: a state in the middle of the posterior
    latent: Floats


def fit_laplace(
    model: Hierarchy,
    blocks: list[Block],
    scales: Floats,
    latent: Floats,
    rng: np.random.Generator,
    spreads: Floats | float = 1.0,
) -> Laplace | None:
    """Alternate the two searches from this state. None if they do not settle."""
    scales, variances = scales.copy(), np.broadcast_to(np.square(spreads), scales.size)
    quadratic = expand(model, scales, latent)
    places = [model.scales_of(block) for block in blocks]
    guides = [
        Guide(
            System(model, block, quadratic),
            at,
            ScaleProposal.around(scales[0, at], np.diag(variances[at])),
        )
        for block, at in zip(blocks, places, strict=True)
    ]
    for _ in range(_MOST_ROUNDS):
        latent, gain = _newton_step(guides, scales, latent)
        if not np.isfinite(gain):
            return None
        guides = refreshed(guides, scales, latent)
        # The quadratic says little of the scales until the latent values are near their mode.
        if gain > 0.1 * model.size + 2:
            continue
        settled = gain < 1
        for number, guide in enumerate(guides):
            trials = _TRIALS_EACH * (len(guide.at) + 1)
            guides[number], shift, _ = _search_scales(guide, scales, latent, trials, rng)
            scales[0, guide.at] = guides[number].proposal.centre
            settled &= shift < 0.5
        if settled:
            return Laplace(guides, scales, _newton_step(guides, scales, latent)[0])
    return None


def refreshed(guides: list[Guide], scales: Floats, latent: Floats) -> list[Guide]:
    """The guides with their quadratic taken afresh over these states."""
    model = guides[0].system.model
    quadratic = expand(model, scales, latent)
    return [replace(one, system=System(model, one.system.block, quadratic)) for one in guides]


def settled_scales(guide: Guide, scales: Floats, latent: Floats, rng: np.random.Generator) -> Guide:
    """The guide after longer searches, repeated while they still better its proposal."""
    trials, before = _FINAL_TRIALS_EACH * (len(guide.at) + 1), 0.0
    for _ in range(_MOST_FINAL_ROUNDS):
        guide, _, share = _search_scales(guide, scales, latent, trials, rng)
        if share > _GOOD_SHARE or 0.15 < before < share < 1.15 * before:
            break
        trials, before = int(1.5 * trials), share
    return guide


def _search_scales(
    guide: Guide, scales: Floats, latent: Floats, trials: int, rng: np.random.Generator
) -> tuple[Guide, float, float]:
    """One round of tempered importance sampling, with the block integrated out of the quadratic.

    Also returns how many standard deviations the centre moved (infinity if it has far to go), and
    what the trials were worth as a share of their number.
    """
    system, model, old = guide.system, guide.system.model, guide.proposal
    own, given, values = old.draw(trials, rng), system.given(latent), []
    for part in in_batches(guide.with_scales(scales, own), model.batch(system.block)):
        conditional = Conditional(system, model.covariances(part), given)
        values.append(conditional.log_integral + model.log_prior(part, latent))
    log_weights = np.fmax(np.concatenate(values) - old.log_density(own), -1e300)
    tempered = np.exp(_POWERS[:, None] * (log_weights - log_weights.max()))
    worths = tempered.sum(axis=1) ** 2 / np.square(tempered).sum(axis=1)
    chosen = int(np.argmax(worths >= _LEAST_SHARE * trials))
    weights = tempered[chosen] / tempered[chosen].sum()
    if _POWERS[chosen] >= _NEARLY_THERE:
        new = ScaleProposal.fitted(own, weights, worths[chosen], model.is_sd[guide.at])
        shift = float(np.abs(new.distance(old.centre)).max())
        return replace(guide, proposal=new), shift if chosen < 2 else np.inf, worths[0] / trials
    centre = weights @ own
    move, spread = centre - old.centre, (own - centre).T * weights @ (own - centre)
    # Stretching along the last move keeps the search from stalling on a long slope.
    wider = spread + np.outer(move, move) + np.diag(np.diag(spread) / worths[chosen] + 1e-14)
    return replace(guide, proposal=ScaleProposal.around(centre, wider)), np.inf, worths[0] / trials


def in_batches(values: Array, most: int) -> list[Array]:
    return np.array_split(values, -(-len(values) // most))


def _newton_step(guides: list[Guide], scales: Floats, latent: Floats) -> tuple[Floats, float]:
    """A better latent vector for these scales, and how much higher its log density is."""
    model = guides[0].system.model
    covariances, target, gain = model.covariances(scales), latent, 0.0
    for guide in guides:
        conditional = Conditional(guide.system, covariances, guide.system.given(target))
        gain += np.square(conditional.standardise(target)).sum() / 2
        target = conditional.place(np.zeros_like(target), target)
    if model.normal:
        return target, gain

    def height(at: Floats) -> float:
        priors = sum(covariances.log_kernel(term, at).sum() for term in model.terms)
        return float(model.rows.log_density(model.row_points(at))[0] + priors)

    before = height(latent)
    # The curvature in a log shape can vanish, and a full step would then strand it on a plateau.
    longest = np.abs(target - latent)[0, model.effects :][model.is_transformed].max(initial=1)
    for share in 0.5 ** np.arange(20) / longest:
        trial = latent + share * (target - latent)
        if height(trial) > before:
            return trial, gain
    return latent, gain
