"""A hypothesis's Bayes factor: its share of the posterior over its share of the prior.

That is the evidence of the model restricted to the hypothesis over the evidence of the model
(Klugkist and Hoijtink 2007; Dickey 1971 for equalities).
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayeszoo.errors import FormulaError
from bayeszoo.fits.hypotheses.claims import Relation, Statement, binding
from bayeszoo.fits.hypotheses.independent_parts import is_even_ordering, narrowed
from bayeszoo.fits.hypotheses.lines import share_on_lines
from bayeszoo.fits.hypotheses.long_tails import warped
from bayeszoo.fits.hypotheses.quadrature import UNKNOWN
from bayeszoo.fits.hypotheses.refitting import refitted_mass
from bayeszoo.fits.hypotheses.regions import EMPTY, region_mass, whole_mass
from bayeszoo.fits.hypotheses.sides import ONE, Side
from bayeszoo.numerics.convergence import ess_mean
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.numerics.logs import log_sum_exp

MOST_PARAMETERS = 1000
_COUNTED_DRAWS = 8000
_FEWEST_HITS = 25  # effective draws, for a count to be trusted
_GOOD_ERROR, _FAIR_ERROR, _PASSABLE_ERROR = 0.002, 0.03, 0.06
_MANY_PARAMETERS, _VAGUE_SPREAD = 100, 20
_DISAGREEMENT = 5  # standard errors
_LARGEST_USEFUL_ERROR = 0.2
_UNSTEADY = (
    "The {} could not be integrated over the hypothesis with a small error. Lighter-tailed priors "
    "or fewer constraints help; for a term, compare the two formulas."
)


@dataclass(frozen=True)
class Factor:
    """A log Bayes factor against the fitted model."""

    log_bf: float
    mcse: float
    notes: tuple[str, ...] = ()  # why it is unreliable, if it is
    log_prior_share: float = math.nan  # a probability, or with equalities a density

    @classmethod
    def of(cls, evidence: Evidence) -> "Factor":
        doubts = () if evidence.reliable else evidence.notes or ("An evidence is unreliable.",)
        return cls(evidence.log_z, evidence.mcse, doubts)


def surveyed(side: Side, seed: int) -> Side:
    """The side, marked if an integral about one mode falls short of its known total."""
    if side.grouped or side.dim > _MANY_PARAMETERS or not side.find_total:
        return side
    total, found = side.find_total(), whole_mass(side, np.random.default_rng([seed, 6]), False)
    allowed = _DISAGREEMENT * math.hypot(total.mcse, found.mcse) + _GOOD_ERROR
    return replace(side, one_piece=not total.log_z - found.log_z > allowed)


def weigh(posterior: Side, prior: Side, statement: Statement, seed: int) -> Factor:
    """The factor for `statement`. It depends on the seed, and not on what else is tested."""
    if is_even_ordering(prior, statement):
        before = replace(ONE, log_z=-math.lgamma(len(statement.names) + 1))
    else:
        before = _share(prior, statement, np.random.default_rng([seed, 2]))
    vague = prior.dim == posterior.dim and prior.scale.max() > _VAGUE_SPREAD
    if vague and not (before.reliable and math.isfinite(before.log_z)):
        # A vague prior's own draws can lie where every value has underflowed.
        near_data = replace(prior, draws=posterior.draws, mixed=False)
        again = _integrated(near_data, statement, np.random.default_rng([seed, 5]), patient=False)
        before = again if again.reliable and math.isfinite(again.log_z) else before
    if before.log_z == -math.inf:
        raise FormulaError(
            f"No values that the prior allows satisfy {statement.text!r}. Check it against each "
            "parameter's range. For a value at the edge of a range, test an interval, such as "
            '"sd < 0.01", or compare two models.'
        )
    after = _share(posterior, statement, np.random.default_rng([seed, 3]))
    if after.log_z == -math.inf:
        after = UNKNOWN
    notes: list[str] = []
    for name, found in (("posterior", after), ("prior", before)):
        if not (found.reliable and found.mcse <= _LARGEST_USEFUL_ERROR):
            notes += [_UNSTEADY.format(name), *found.notes]
    error = math.hypot(after.mcse, before.mcse)
    return Factor(after.log_z - before.log_z, error, tuple(notes), before.log_z)


def _share(side: Side, statement: Statement, rng: np.random.Generator) -> Evidence:
    """The best of several estimates, tried from the cheapest until one is good enough."""
    if not all(map(binding, statement.alternatives)):
        return ONE
    side = side if side.grouped else narrowed(side, statement.names)
    if statement.is_ordering and not side.grouped:
        side = warped(side, statement.names) or side
    count = None if statement.equalities else _Count.of(side, statement)
    best = count.estimate if count else UNKNOWN
    costly = side.grouped or side.dim > _MANY_PARAMETERS
    for method, enough in (
        (partial(_integrated, patient=False), _FAIR_ERROR if costly else _GOOD_ERROR),
        (partial(share_on_lines, steepest=False), _FAIR_ERROR),
        (partial(share_on_lines, steepest=True), _PASSABLE_ERROR),
        (partial(_integrated, patient=True), _PASSABLE_ERROR),
    ):
        if best.reliable and best.mcse <= enough:
            break
        found = method(side, statement, rng)
        if not (count and count.refutes(found)) and _rank(found) < _rank(best):
            best = found
    return replace(best, log_z=min(best.log_z, 0)) if count and best.log_z > 0 else best


def _rank(found: Evidence) -> tuple[bool, float, int]:
    return not found.reliable, found.mcse, -len(found.notes)


@dataclass(frozen=True)
class _Count:
    """The share of the draws that satisfy a hypothesis."""

    share: float
    effective: float  # draws
    sound: bool

    @classmethod
    def of(cls, side: Side, statement: Statement) -> "_Count":
        values = side.values(side.some_draws(_COUNTED_DRAWS), statement.names)
        statement.require_defined(values, "some values of the parameters")
        hits = (statement.satisfied(values) > 0).reshape(len(side.draws), -1) * 1.0
        effective = min(float(ess_mean(hits)), hits.size) if hits.std() else hits.size / 2
        return cls(hits.mean(), effective, side.mixed)

    @property
    def estimate(self) -> Evidence:
        if not self.share:
            return UNKNOWN
        hits = self.share * self.effective
        # One more miss is allowed for, so that a count of none keeps an error.
        error = math.sqrt((1 - self.share + 1 / self.effective) / hits)
        return Evidence(math.log(self.share), error, "count", self.sound and hits >= _FEWEST_HITS)

    def refutes(self, found: Evidence) -> bool:
        if found.log_z == -math.inf:
            return self.share > 0
        expected = math.exp(min(found.log_z, 0))
        spread = math.sqrt(expected * (1 - expected) / self.effective) + 1 / self.effective
        allowed = _DISAGREEMENT * math.hypot(spread, expected * found.mcse)
        return self.sound and abs(expected - self.share) > allowed


def _integrated(
    side: Side, statement: Statement, rng: np.random.Generator, patient: bool
) -> Evidence:
    parts = [_mass(side, statement, each, rng, patient) for each in statement.alternatives]
    parts = [part for part in parts if part.log_z != -math.inf]
    if not parts:
        return EMPTY
    logs = np.array([part.log_z for part in parts])
    if np.isnan(logs).any():
        return UNKNOWN.noting(*(note for part in parts for note in part.notes))
    total = side.find_total() if side.find_total else whole_mass(side, rng)
    shares = np.exp(logs - (log_mass := log_sum_exp(logs)))
    mattering = [total, *(part for part, at in zip(parts, shares, strict=True) if at > 1e-6)]
    doubted = [part for part in mattering if not part.reliable]
    return Evidence(
        log_mass - total.log_z,
        math.hypot(total.mcse, *shares * [part.mcse for part in parts]),
        "integral",
        not doubted,
        tuple(note for part in doubted for note in part.notes),
    )


def _mass(
    side: Side,
    statement: Statement,
    relations: list[Relation],
    rng: np.random.Generator,
    patient: bool,
) -> Evidence:
    if not side.one_piece:
        return UNKNOWN.noting("It has several modes, or tails that the integral cannot reach.")
    if side.grouped and not patient:
        return refitted_mass(side.grouped, side, statement, relations) or UNKNOWN
    if side.dim > MOST_PARAMETERS:
        return UNKNOWN.noting(
            f"It has {side.dim:,} parameters, and the limit is {MOST_PARAMETERS:,}."
        )
    return region_mass(side, statement, relations, rng, patient)
