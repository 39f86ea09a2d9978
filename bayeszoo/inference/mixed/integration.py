"""The marginal likelihood: the groups are integrated out, and what is left is bridged.

A normal outcome's groups integrate exactly. For other outcomes, the innermost terms are summed
over lattices.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from bayeszoo.inference.mixed.elimination import Conditional, System
from bayeszoo.inference.mixed.group_terms import whole_block
from bayeszoo.inference.mixed.hierarchy import Hierarchy
from bayeszoo.inference.mixed.laplace_fit import in_batches
from bayeszoo.inference.mixed.lattices import SCALE, lattice, summed_weight
from bayeszoo.inference.mixed.quadratic import expand
from bayeszoo.inference.mixed.scale_proposal import ScaleProposal
from bayeszoo.inference.mixed.student import df_for, student_log_density, student_step
from bayeszoo.numerics.bridge import bridge_ratios
from bayeszoo.numerics.estimate import Evidence, Seed, error_goal
from bayeszoo.numerics.proposal import REPLICATES
from bayeszoo.numerics.two_sided import Sides
from bayeszoo.support.arrays import Floats
from bayeszoo.support.progress import track

MOST_CORE = 3000  # effects
_MOST_LINKS = 50_000_000  # between the tree and the core
_USUAL_ERROR, _LARGEST_USEFUL_ERROR = 0.035, 0.2
_PILOT, _EXPANDED, _FEWEST = 24, 96, 48
_SMALL_VARIANCE = 1.5
# Work is counted in rows evaluated, of which a core does about 40 million a second.
_USUAL_WORK, _MOST_WORK = 4e6, 4e8
_MOST_PROPOSALS = 2**18


@dataclass(frozen=True)
class _Ratio:
    """The log of the posterior over a proposal, with `depth` terms summed over lattices."""

    system: System
    proposal: ScaleProposal
    depth: int = 0

    @property
    def lattices(self) -> list[Floats]:
        """More groups call for more points, since their errors add up."""
        terms = self.system.block.tree[: self.depth]
        return [lattice(round(2 + math.log2(t.levels + 4) / 2), t.width) for t in terms]

    @property
    def work(self) -> float:
        """For one state."""
        model, core = self.system.model, len(self.system.core)
        effects = model.size - core
        rows = (0 if model.normal else model.design.shape[0]) + effects + 100
        points = math.prod(map(len, self.lattices))
        return rows * points + core * (effects + core) * (0.05 + core / 2500)

    def at_draws(self, points: Floats) -> Floats:
        model, found = self.system.model, []
        for part in track(in_batches(points, model.batch(self.system.block)), "Evidence"):
            at = self._conditional(model.scales_at(part))
            found.append(self._at(at, at.standardise(model.latent_at(part))))
        return np.concatenate(found)

    def at_proposals(self, count: int, rng: np.random.Generator) -> Floats:
        system, model, found = self.system, self.system.model, []
        batches = in_batches(self.proposal.draw(count, rng), model.batch(system.block))
        for scales in track(batches, "Evidence"):
            standard = np.zeros((len(scales), model.size))
            for level, term in enumerate(system.block.tree * (not model.normal)):
                own = term.of(standard)
                summed = level < self.depth
                own[:] = rng.logistic(0, SCALE, own.shape) if summed else rng.normal(size=own.shape)
            core = standard[:, system.core]
            standard[:, system.core] = student_step(core, 1, df_for(core.shape[1]), rng)
            found.append(self._at(self._conditional(scales), standard))
        return np.concatenate(found)

    def _conditional(self, scales: Floats) -> Conditional:
        return Conditional(
            self.system, self.system.model.covariances(scales), self.system.given(scales)
        )

    def _at(self, at: Conditional, standard: Floats) -> Floats:
        model, block = self.system.model, self.system.block
        latent, core = at.place(standard, standard), standard[:, self.system.core]
        if self.depth:
            found = summed_weight(at, standard, latent, self.lattices)[0]
        else:
            found = at.log_weight(standard, latent, model.log_lik(latent))
        for term in block.tree[self.depth :] * (not model.normal):
            found -= student_log_density(standard[:, term.effects], math.inf)
        found -= student_log_density(core, df_for(core.shape[1]))
        return np.asarray(
            np.fmax(found - self.proposal.log_density(at.covariances.scales), -np.inf)
        )


@np.errstate(all="ignore")
def mixed_evidence(
    model: Hierarchy, draws: Floats, seed: Seed, target_error: float | None = None
) -> Evidence:
    """The log marginal likelihood, from unconstrained draws shaped (chains, draws, dim)."""
    goal, rng = min(error_goal(target_error), _USUAL_ERROR), np.random.default_rng(seed)
    if not model.is_precise(model.scales_at(draws[:, -1])):
        return Evidence(math.nan, math.inf, "bridge").doubting(
            "The model fits the outcome almost exactly, so the estimate is lost in rounding."
        )
    block = whole_block(model.terms)
    if block.core_size > MOST_CORE or block.core_size * model.effects > _MOST_LINKS:
        return Evidence(math.nan, math.inf, "bridge").doubting(
            f"{block.core_size:,} effects are crossed with the largest term, which is too many to "
            "integrate out. Compare by LOO, or use fewer groups."
        )
    # The proposal is fitted to one half of each chain, and the bridge stands on the other.
    half = draws.shape[1] // 2
    early, late = _spaced(draws[:, :half], _EXPANDED), draws[:, half:]
    scales = model.scales_at(draws[:, :half]).reshape(len(draws) * half, -1)
    proposal = ScaleProposal.fitted(
        scales, np.full(len(scales), 1 / len(scales)), len(scales) / 4, model.is_sd
    )
    quadratic = expand(model, scales, model.latent_at(early))
    ratio = _deep_enough(_Ratio(System(model, block, quadratic), proposal), early)
    most = (
        _MOST_PROPOSALS if target_error else min(_MOST_WORK / ratio.work / 2, 8 * late[..., 0].size)
    )
    count = min(max(_USUAL_WORK / ratio.work, _FEWEST), 2.5 * late[..., 0].size)
    order = rng.permutation(late.shape[1])
    at_draws, at_proposals = np.empty((len(draws), 0)), np.empty(0)
    while True:
        columns = order[at_draws.shape[1] : max(math.ceil(count / len(draws)), 4)]
        if len(columns):
            more = ratio.at_draws(late[:, columns].reshape(-1, model.dim))
            at_draws = np.hstack([at_draws, more.reshape(len(draws), -1)])
        lacking = REPLICATES * math.ceil(count / REPLICATES) - len(at_proposals)
        if lacking > 0:
            at_proposals = np.concatenate([at_proposals, ratio.at_proposals(lacking, rng)])
        in_order = at_draws[:, order[: at_draws.shape[1]].argsort()]
        found = bridge_ratios(Sides(in_order, at_proposals.reshape(REPLICATES, -1)))
        if (found.reliable and found.mcse <= goal) or count >= most:
            return _judged(found, target_error)
        count = min(count * min(max(1.1 * (found.mcse / goal) ** 2, 1.3), 8), most)


def _judged(found: Evidence, target_error: float | None) -> Evidence:
    if found.reliable and found.mcse > _LARGEST_USEFUL_ERROR:
        return found.doubting(
            f"An error above {_LARGEST_USEFUL_ERROR} is itself poorly estimated. Take more "
            "posterior draws, or set a target_error."
        )
    if target_error is not None and found.mcse > target_error:
        return found.noting(
            f"The target error of {target_error:g} was not met. Take more posterior draws, or "
            "accept a larger error."
        )
    return found


def _deep_enough(ratio: _Ratio, points: Floats) -> _Ratio:
    """Sum over further terms while the ratios vary much, and the gain outweighs the cost."""
    if ratio.system.model.normal:
        return ratio
    best, least, pilot = ratio, math.inf, _spaced(points[None], _PILOT)
    for depth in range(len(ratio.system.block.tree) + 1):
        ratio = replace(ratio, depth=depth)
        if depth and (math.log(ratio.work) > least or ratio.work * _FEWEST > _MOST_WORK):
            break
        variance = float(np.nan_to_num(ratio.at_draws(pilot).var(), nan=1e300))
        # A bridge between lognormal weights needs about this many times the draws.
        cost = math.log(ratio.work) + math.log(variance + 1e-9) + variance / 8
        if cost < least:
            best, least = ratio, cost
        if variance < _SMALL_VARIANCE:
            break
    return best


def _spaced(draws: Floats, count: int) -> Floats:
    """About `count` points, spread evenly over the chains."""
    return draws[:, :: max(1, draws[..., 0].size // count)].reshape(-1, draws.shape[2])
