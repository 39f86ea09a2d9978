"""Make the evidence of a user's own program right, or refuse it with the reason."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations, islice

import numpy as np

from bayeszoo.audit import refusals
from bayeszoo.audit.coverage import Audit, audit
from bayeszoo.audit.faults import OVERRIDE
from bayeszoo.audit.likelihood import likelihood_faults, likelihood_notes
from bayeszoo.audit.likelihood_mass import require_normalised_densities
from bayeszoo.audit.plan import Plan, plan_faults, plan_for
from bayeszoo.audit.prior_mass import Mass, require_unguarded, unproven_masses
from bayeszoo.audit.slicing import Runner
from bayeszoo.audit.terms import target_of
from bayeszoo.engines.protocol import Engine, StanData, Variables
from bayeszoo.errors import DataError, EngineError, EvidenceError, ModelError, listing
from bayeszoo.stan.constants import normalised_names, with_constants
from bayeszoo.support.arrays import Floats

# Half-widths on the unconstrained scale. The narrow ones come first, as typical values.
_PROBE_WIDTHS = (1.5,) * 6 + (0.5, 0.5, 3, 3, 3, 3)
_ROUNDING = 1e-6
_TYPED_CONSTANT = 1e-3  # lets a program write log(2) as 0.693
_DRAWS = (1500, 8000)  # a miss is retried, since short chains can stray on heavy tails
_MOST_SUBSETS = 50_000


@dataclass(frozen=True)
class Normalisation:
    """The log evidence is that of `with_constants(source)` plus `log_offset`.

    `mcse` is the precision to which the prior's mass is known: zero where it is proven.
    """

    log_offset: float = 0.0
    mcse: float = 0.0
    notes: tuple[str, ...] = ()


def normalise(original_source: str, data: StanData, engine_name: str, seed: int) -> Normalisation:
    """The constant that a program's prior lacks. Raises EvidenceError if it is not certain.

    Messages and notes say "line N", which `Program.locate` turns into the user's file and line.
    """
    source, runner = with_constants(original_source), Runner(data, engine_name)
    engine = runner.bind(source)
    widths = np.array(_PROBE_WIDTHS)[:, None]
    probes = widths * np.random.default_rng(seed).uniform(-1, 1, (len(widths), engine.dim))
    notes = []
    if source != original_source:
        _require_same_gradients(runner.bind(original_source), engine, probes)
        notes.append("The constants that `~` and _lupdf or _lupmf drop were restored.")

    examples = engine.constrain(probes)
    target = target_of(normalised_names(original_source))
    plan = plan_for(target, frozenset(target.flow.parameters.keys() - examples.keys()))
    for fault in (*likelihood_faults(target), *plan_faults(plan)):
        raise fault
    try:
        prior = _normalised_prior(plan, runner, probes, examples, seed)
    except (ModelError, DataError, EngineError) as error:
        raise EvidenceError(
            f"No evidence, because Stan could not run the prior on its own to check it: {error} "
            + OVERRIDE
        ) from error
    require_normalised_densities(target, runner, examples)
    return replace(prior, notes=(*notes, *prior.notes, *likelihood_notes(target)))


def _normalised_prior(
    plan: Plan, runner: Runner, probes: Floats, examples: Variables, seed: int
) -> Normalisation:
    found = audit(
        plan, runner, {name: values.shape[1:] for name, values in examples.items()}, probes
    )
    refusals.require_one_prior_each(plan, found)
    lacking, supplied = _constant_corrections(plan, found)
    masses, outstanding = _settled(plan, runner, examples, lacking, supplied, seed)
    require_unguarded(plan, runner, seed)
    notes = tuple(_correction_notes(plan, outstanding))
    if not plan.unproven:
        return Normalisation(round(sum(lacking.values(), 0.0) - supplied, 12), 0.0, notes)
    mcse = max(mass.mcse for mass in masses)
    measured = (
        f"The prior of {listing(plan.unproven)} was integrated numerically: its log mass is zero, "
        f"with a standard error of {max(mcse, 1e-4):.4f}."
    )
    return Normalisation(sum(outstanding.values(), 0.0), mcse, (*notes, measured))


def _require_same_gradients(original: Engine, rewritten: Engine, probes: Floats) -> None:
    (values, before), (restored, after) = original.gradient(probes), rewritten.gradient(probes)
    usable = np.isfinite(values + restored) & np.isfinite(before + after).all(axis=1)
    before, after = before[usable], after[usable]
    scale = 1 + np.abs(before).max(axis=1, initial=0, keepdims=True)
    if (np.abs(after - before) > _ROUNDING * scale).any():
        raise EvidenceError(
            "Restoring the constants that `~` drops changed this program's posterior, as it can "
            "when the program reads target() or combines _lupdf terms. Write each term as "
            "`target += ..._lpdf(...)`."
        )


def _constant_corrections(plan: Plan, found: Audit) -> tuple[dict[str, float], float]:
    """The constant that each prior lacks, and the constant that the program supplies.

    A correction that varies with other parameters changes the posterior, so the program must
    supply that one itself.
    """
    flow = plan.target.flow
    lacking, varying, supplied = {}, [], found.supplied
    for name, values in found.corrections.items():
        # A remote bound takes no mass at the probes, but may at other values of its parents.
        priors = [term for term, _ in plan.stated.get(name, [])]
        has_parents = any(term.parameters - {name} for term in priors) or flow.bounded_by(name)
        is_remote = bool(priors and has_parents and np.abs(values).max() < _TYPED_CONSTANT)
        if is_remote and not any(term.parameters for term in plan.constants):
            raise refusals.varying_correction(plan, [name])
        if np.ptp(values) > _ROUNDING:
            varying.append(name)
            supplied = supplied - values
        elif abs(values[0]) > 1e-12:
            refusals.require_uncensored(plan, name)
            lacking[name] = float(values[0])
    if np.ptp(supplied) > _ROUNDING * (1 + np.abs(found.supplied).max()):
        raise refusals.varying_correction(plan, varying)
    return lacking, float(supplied[0])


def _settled(
    plan: Plan,
    runner: Runner,
    examples: Variables,
    lacking: Mapping[str, float],
    supplied: float,
    seed: int,
) -> tuple[list[Mass], dict[str, float]]:
    """The measured masses, and the corrections that then make the whole prior integrate to one."""
    if not plan.unproven:
        masses = [Mass(0.0, 0.0)]
        if (outstanding := _outstanding(plan, lacking, supplied, masses)) is None:
            raise refusals.unexplained_constants(plan, lacking, supplied)
        return masses, outstanding
    for draws in _DRAWS:
        masses = unproven_masses(plan, runner, examples, draws, seed)
        if (outstanding := _outstanding(plan, lacking, supplied, masses)) is not None:
            return masses, outstanding
        if any(math.isinf(mass.mcse) for mass in masses):
            break
    raise refusals.wrong_mass(plan, masses, supplied)


def _outstanding(
    plan: Plan,
    lacking: Mapping[str, float],
    supplied: float,
    masses: list[Mass],
) -> dict[str, float] | None:
    """The corrections left once the program's own constants account for some, if they can."""

    # Of two equal corrections, a constant most likely belongs to the one stated nearest to it.
    def distance(name: str) -> int:
        lines = [term.line for term, _ in plan.stated.get(name, [])]
        return min(
            (abs(line - own.line) for line in lines for own in plan.constants), default=10**9
        )

    names = sorted(lacking, key=distance)
    subsets = (chosen for size in range(len(names)) for chosen in combinations(names, size))
    for chosen in (tuple(names), *islice(subsets, _MOST_SUBSETS)):
        gap = supplied - sum(lacking[name] for name in chosen)
        if all(
            abs(mass.log_mass + gap) < 4 * mass.mcse + _TYPED_CONSTANT < math.inf for mass in masses
        ):
            return {name: value for name, value in lacking.items() if name not in chosen}
    return None


def _correction_notes(plan: Plan, corrections: Mapping[str, float]) -> Iterator[str]:
    for name, value in corrections.items():
        if name in plan.implicit:
            done = f"{name} has no stated prior, so it was given the uniform density over its range"
        else:
            done = f"The prior of {name} was renormalised to its declared bounds"
        yield f"{done} ({value:+.4f} to the log evidence)."
