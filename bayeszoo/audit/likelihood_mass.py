"""Integrate each density that a user wrote by hand for the data, over one observation."""

from collections.abc import Iterator

import numpy as np

from bayeszoo.audit.faults import NormalisationError
from bayeszoo.audit.flow import Site, signature
from bayeszoo.audit.slicing import Cut, Runner, cut_program
from bayeszoo.audit.terms import Target
from bayeszoo.engines.protocol import Engine, Variables
from bayeszoo.errors import BayesZooError
from bayeszoo.stan.densities import Density, called, sampled, spell_call
from bayeszoo.stan.tokens import Tokens, names_in, spell
from bayeszoo.support.arrays import Floats

_TOLERANCE = 0.005
_LARGEST_COUNT = 20_000
# A density's formula rarely states its support, so each that holds the data is tried.
_REAL_SUPPORTS = ((-np.inf, np.inf), (0, np.inf), (0, 1))
_COUNT_SUPPORTS = ((0, np.inf), (1, np.inf))


def hand_written_densities(target: Target) -> Iterator[tuple[Site, Density, str]]:
    """Each use, in the likelihood, of a user's density that calls none of Stan's, and its name."""
    flow = target.flow
    used = {density.variate for term in target.likelihood for density, _ in term.densities}
    for site in flow.sites:
        stated = sampled(site.statement)
        for density in [stated] if stated else called(site.statement.tokens):
            function = None if density.cumulative else flow.own_density(density)
            if function and density.variate in used and not flow.calls_densities(function):
                yield site, density, function


def require_normalised_densities(target: Target, runner: Runner, examples: Variables) -> None:
    """Refuse unless each such density integrates to one at two values of the parameters."""
    shapes = {name: values.shape[1:] for name, values in examples.items()}
    for site, density, function in hand_written_densities(target):
        program = cut_program(target, _one_observation(target, site, density, function, shapes))
        data = [
            np.ravel(runner.data[name]) for name in target.flow.data_in(density.variate, site.scope)
        ]
        observed = np.concatenate(data) if data else np.zeros(1)
        try:
            engines = [
                runner.bind(program, {name: values[at] for name, values in examples.items()})
                for at in range(2)
            ]
            masses = [_log_mass(one, observed, function.endswith("_lpmf")) for one in engines]
        except BayesZooError:
            masses = [np.nan]
        worst = masses[np.argmax(np.abs(masses))]
        if not abs(worst) < _TOLERANCE:
            found = (
                f"has log mass {worst:+.2f}, not zero,"
                if np.isfinite(worst)
                else "could not be integrated"
            )
            raise NormalisationError(
                site.statement.line,
                f"{function} {found} over one observation.",
                "Give it all its constants, or build it from Stan's own _lpdf or _lpmf functions.",
            )


def _one_observation(
    target: Target, site: Site, density: Density, function: str, shapes: dict[str, tuple[int, ...]]
) -> Cut:
    """A program whose only parameter is the first observation to which a density is applied."""
    types = [argument[:-1] for argument in signature(target.flow.functions[function][0])]
    value, convert = "@y", ""
    if function.endswith("_lpmf"):
        # Stan cannot cast a parameter to an integer, but can find its binary digits.
        value = "@k"
        steps = [2**power for power in reversed(range(_LARGEST_COUNT.bit_length()))]
        convert = f"int {value} = 0; " + "".join(
            f"if ({value} + {step} <= @y) {value} += {step}; " for step in steps
        )
    arguments = [spell(argument) for argument in density.arguments]
    if _is_container(types[0]):
        count = f"size({spell(density.variate)})"
        value = (
            f"{{{value}}}"
            if "array" in names_in(types[0])
            else f"rep_{types[0][-1].text}({value}, 1)"
        )
        arguments = [
            _first_of(text, kind, count) if _is_container(kind) else text
            for text, kind in zip(arguments, types[1:], strict=False)
        ]
    call = spell_call(function, value, *arguments)
    return Cut(
        instead={site.statement: f"if (!@done) {{ {convert}target += {call}; @done = 1; }}"},
        opening="int @done = 0;",
        extra={"parameters": "real @y;"},
        fixed=shapes,
    )


def _is_container(kind: Tokens) -> bool:
    return bool(names_in(kind) - {"data", "real", "int"})


def _first_of(argument: str, kind: Tokens, count: str) -> str:
    """An argument cut down to one observation, if it has an entry for each."""
    length = f"{'rows' if 'matrix' in names_in(kind) else 'size'}({argument})"
    return f"({argument})[1:({length} == {count} ? 1 : {length})]"


def _log_mass(engine: Engine, observed: Floats, discrete: bool) -> float:
    """The log mass on the support, among those that hold the data, where it is nearest zero."""
    if discrete:
        grid = np.arange(float(_LARGEST_COUNT))
    else:
        steps = np.exp(np.arange(-30, 30, 0.004))
        spread = np.concatenate([-steps, steps])
        peak = spread[np.argmax(engine.log_density(spread[:, None]))]
        grid = np.unique(np.concatenate([spread, peak + spread, 1 - steps[steps < 1]]))
    masses = [np.nan]
    with np.errstate(all="ignore"):
        heights = np.exp(engine.log_density(grid[:, None]))
        for lower, upper in _COUNT_SUPPORTS if discrete else _REAL_SUPPORTS:
            if ((lower <= observed) & (observed <= upper)).all():
                inside = (lower <= grid) & (grid <= upper)
                area = (
                    heights[inside].sum()
                    if discrete
                    else np.trapezoid(heights[inside], grid[inside])
                )
                masses.append(float(np.log(area)))
    return min(masses, key=lambda mass: np.nan_to_num(abs(mass), nan=np.inf))
