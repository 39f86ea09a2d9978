"""Refusing hypotheses that contradict or repeat themselves, or that the data cannot speak to."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bayeszoo.engines.protocol import Engine
from bayeszoo.errors import FormulaError
from bayeszoo.fits.hypotheses.charts import dependence
from bayeszoo.fits.hypotheses.claims import Relation, Statement, binding
from bayeszoo.fits.hypotheses.polytopes import Polytope
from bayeszoo.fits.hypotheses.sides import Side
from bayeszoo.support.arrays import Floats

_MOST_CHECKED = 300  # parameters, for the directions that the likelihood ignores
_FLAT = 1e-9


def consistent(statement: Statement) -> Statement:
    """The statement without its impossible alternatives, judged by its wording alone."""
    if (
        len({frozenset(one for one in each if one.sign == "=") for each in statement.alternatives})
        > 1
    ):
        raise FormulaError(
            f"In {statement.text!r}, `or` joins cases with different equalities, and nothing says "
            "how to weigh them. State each as its own hypothesis."
        )
    count = max(map(len, statement.alternatives)) + 8
    rng = np.random.default_rng(0)
    values = {name: rng.uniform(0.1, 0.9, count) for name in statement.names}
    faults = [_fault(each, values, "abs" not in statement.text) for each in statement.alternatives]
    if all(faults):
        raise FormulaError(f"The hypothesis {statement.text!r} is {faults[0]}")
    pairs = zip(statement.alternatives, faults, strict=True)
    kept = [each for each, fault in pairs if not (fault and fault.startswith("contradictory"))]
    return replace(statement, alternatives=kept)


def _fault(relations: list[Relation], values: Mapping[str, Floats], as_written: bool) -> str | None:
    relations = binding(relations)
    count = len(next(iter(values.values())))
    excesses = np.array([np.broadcast_to(one.excess(values), count) for one in relations]).T
    if not relations or not np.isfinite(excesses).all():
        return None
    found = dependence(excesses, 1e-13)
    equalities = sum(one.sign == "=" for one in relations)
    fixed = sum(at < equalities for at in found.free)
    slopes, offsets = found.slopes[equalities:, fixed:], found.offsets[equalities:]
    # Planes that share no quantity can neither conflict nor overlap.
    tangled = len(found.free) < len(relations)
    if found.offsets[:equalities].any() or (tangled and _is_empty(slopes, offsets)):
        return "contradictory: its comparisons cannot all hold. Check their directions."
    repeated = [at for at in range(equalities) if at not in found.free]
    for at in range(len(offsets) if tangled and as_written else 0):
        flipped = np.where(np.arange(len(offsets)) == at, -1, 1)
        if _is_empty(slopes * flipped[:, None], offsets * flipped):
            repeated.append(equalities + at)
    if repeated:
        return f"redundant: {relations[repeated[-1]]} adds nothing to the rest. Leave it out."
    return None


def _is_empty(slopes: Floats, offsets: Floats) -> bool:
    # An interval is judged against the size of its own ends, however small they are.
    size = np.abs(offsets).max(initial=0) or 1
    return Polytope(slopes, offsets / size).inside(1e-6) is None


def require_parameters(statement: Statement, posterior: Side) -> None:
    """Refuse a generated quantity that is random, and so is no function of the parameters."""
    for name, values in posterior.values(np.zeros((32, posterior.dim)), statement.names).items():
        if np.ptp(values) > 0:
            raise FormulaError(
                f"{name} is simulated, so it is not a parameter to test. Ask for the "
                "probability() of the statement."
            )


def ignored_directions(posterior: Side, prior: Engine) -> Floats:
    """Orthonormal rows (n, dim), along which the likelihood is the same everywhere."""
    if posterior.dim > _MOST_CHECKED:
        return np.empty((0, posterior.dim))
    points = np.random.default_rng(0).standard_normal((posterior.dim + 10, posterior.dim))
    value, slope = posterior.gradient(points)
    slope = (slope - replace(posterior, density=prior).gradient(points)[1])[np.isfinite(value)]
    if len(slope) < posterior.dim or not np.isfinite(slope).all():
        return np.empty((0, posterior.dim))
    _, sizes, directions = np.linalg.svd(slope)
    return np.asarray(directions[sizes < _FLAT * max(sizes[0], 1)])


def require_estimable(statement: Statement, posterior: Side, ignored: Floats) -> None:
    """Refuse a comparison that can be made true or false without changing the likelihood."""
    if not len(ignored):
        return
    rng = np.random.default_rng(0)
    points = rng.standard_normal((16, posterior.dim))
    moved = points + rng.standard_normal((16, len(ignored))) @ ignored
    here, there = (posterior.values(at, statement.names) for at in (points, moved))
    for one in (one for each in statement.alternatives for one in each):
        if np.abs(one.excess(there) - one.excess(here)).max() > 1e-5 * np.ptp(one.excess(here)):
            raise FormulaError(
                f"{one} is not estimable: the parameters can move so that it changes and the "
                "likelihood does not, so only the prior would decide it. Test a combination that "
                "the data determine, such as a difference, or remove an aliased term."
            )
