"""What the text of a user's program shows would block its fitting, evidence, LOO or prediction."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeszoo.audit.faults import NormalisationError
from bayeszoo.audit.form import built_in
from bayeszoo.audit.roles import Roles, has_finite_range, missing_prior
from bayeszoo.audit.terms import target_of
from bayeszoo.engines import bind
from bayeszoo.errors import BayesZooError, DataError
from bayeszoo.problems.stan_data import check_data
from bayeszoo.stan.declarations import declared
from bayeszoo.stan.source import BLOCKS, STAN_LINE, Program, blocks, without_blocks

_OUTPUTS = {
    "loo": ("log_lik", "the log density of each observation, from an _lpdf or _lpmf function"),
    "prediction": ("y_rep", "a new draw of each observation, from an _rng function"),
}


@dataclass(frozen=True)
class Finding:
    """An obstacle. It is not `certain` if only a check with data can settle it."""

    blocks: str  # "fitting", "evidence", "loo" or "prediction"
    file: str
    line: int
    problem: str
    fix: str
    certain: bool = True

    def __str__(self) -> str:
        effect = "blocks" if self.certain else "may block"
        return f"{self.file}, line {self.line} ({effect} {self.blocks}): {self.problem} {self.fix}"


def review(program: Program, data: object = None, observed: Collection[str] = ()) -> list[Finding]:
    """The obstacles that need no fit to be seen. Without `data`, also those still in doubt."""
    source = program.text
    clean = None
    try:
        if data is not None or not declared(source, "data"):
            clean = check_data(source, data)
        bind(source, clean or {}, generating=True)
    except BayesZooError as error:
        # Stan reads the program before the data, so a complaint about absent data clears it.
        if data is not None or clean is not None or not isinstance(error, DataError):
            return [_cannot_fit(program, error)]
    found = [
        Finding("evidence", *program.origin(fault.line), fault.problem, fault.fix)
        for fault in missing_priors(source, clean or {}, observed)
    ]
    roles = Roles(target_of(source), observed)
    by_hand = [one for one in roles.seeds if not built_in(roles.flow, one)]
    if by_hand and data is None:
        problem = f"{by_hand[0].quoted} is not known to integrate to one over the data."
        fix = "Check again with data to settle it."
        found.append(Finding("evidence", *program.origin(by_hand[0].line), problem, fix, False))
    return [*found, *_absent_outputs(program)]


def missing_priors(
    source: str, data: Mapping[str, Any], observed: Collection[str] = ()
) -> Iterator[NormalisationError]:
    """The unbounded parameters that no term could be the prior of. One of size zero needs none."""
    roles = Roles(target_of(source), observed)
    flow, given = roles.flow, set[str]()
    for term in roles.terms:
        is_plain = built_in(flow, term) or term in roles.priors or term.reads & roles.observed
        variates = sum((one.variate for one in term.densities), ())
        given |= flow.parameters_in(variates) if is_plain else term.parameters
    for name, variable in flow.parameters.items():
        sizes = [size for size in variable.sizes if not size.isdecimal() or not int(size)]
        has_size = all(data.get(size, 0) if data else size != "0" for size in sizes)
        if name in given or not has_size:
            continue
        if not has_finite_range(variable) or (
            data and variable.bounds and _has_infinite_bound(source, data, name)
        ):
            yield missing_prior(flow, variable, name)


def _has_infinite_bound(source: str, data: Mapping[str, Any], name: str) -> bool:
    """Whether a parameter runs off with its coordinates, although it is declared with bounds."""
    engine = bind(without_blocks(source, *BLOCKS[4:]), data)
    points = np.zeros((4, engine.dim))
    points[:, engine.layout.get(name, slice(0))] = [[50], [60], [-50], [-60]]
    values = engine.constrain(points).get(name, points)
    return not np.allclose(values[::2], values[1::2])


def _cannot_fit(program: Program, error: BayesZooError) -> Finding:
    place = STAN_LINE.search(str(error))
    line = int(place["line"]) if place and place["line"] else 1
    fix = "Nothing more can be checked until this is mended."
    return Finding("fitting", *program.origin(line), program.locate(str(error)), fix)


def _absent_outputs(program: Program) -> Iterator[Finding]:
    source = program.text
    outputs = [
        *declared(source, "transformed parameters"),
        *declared(source, "generated quantities"),
    ]
    last = max((block[0].line for block in blocks(source).values()), default=1)
    for use, (name, meaning) in _OUTPUTS.items():
        if name not in {one.name for one in outputs}:
            fix = f"In generated quantities, set {name} to {meaning}."
            yield Finding(use, *program.origin(last), f"there is no {name}.", fix)
