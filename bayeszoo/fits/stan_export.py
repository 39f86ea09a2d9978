"""A fit as one plain Stan program and its data: the way from the zoo to a model of one's own."""

import math
import os
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from bayeszoo.errors import BayesZooError
from bayeszoo.priors.book import decode
from bayeszoo.priors.distributions import Prior
from bayeszoo.problems.problem import Problem
from bayeszoo.stan.declarations import declared
from bayeszoo.stan.pruning import pruned
from bayeszoo.stan.source import BLOCKS, blocks
from bayeszoo.support.atomic import replacing

# Up to this many observations, each gets a row of its own, so that `log_lik` suits LOO.
_MOST_EXPANDED = 200_000
_MOST_NAMED = 100
_PRIOR_CALL = re.compile(r"priors_lpdf\((\w+) \| (\w+)\)")
_BOUNDS = re.compile(r"<lower=lower_bounds\((\w+)\), upper=upper_bounds\(\1\)>")


def export_stan(problem: Problem, folder: str | os.PathLike[str]) -> Path:
    """Write model.stan and data.json, and return the path of the first."""
    from stanio import dump_stan_json

    program, data_file = (Path(folder).expanduser() / name for name in ("model.stan", "data.json"))
    if taken := [path for path in (program, data_file) if path.exists()]:
        raise BayesZooError(f"{taken[0]} exists, and may hold your edits. Choose another folder.")
    source, data = (problem.model.source, problem.data()) if problem.bare else _plain(problem)
    try:
        program.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BayesZooError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    used = {one.name: data[one.name] for one in declared(source, "data")}
    for path, text in ((data_file, dump_stan_json(used)), (program, source)):
        with replacing(path) as scratch:
            scratch.write_text(text, encoding="utf-8")
    return program


def _plain(problem: Problem) -> tuple[str, dict[str, Any]]:
    """The program with its priors written out, and without what this fit does not use."""
    seen, source = problem.observations, problem.model.source
    assert seen is not None
    own = problem.model.origins[-1][0]
    lines = zip(source.split("\n"), problem.model.origins, strict=False)
    source = "".join("  " * (file != own) + f"{line}\n" for line, (file, _) in lines)
    if expanded := seen.count <= max(_MOST_EXPANDED, len(seen.row_of)):
        problem = problem.take(np.repeat(seen.row_of, seen.frequency))
        problem = replace(problem, rows=problem.rows | {"weight": np.ones(problem.size)})
        source = source.replace("dot_product(weight, ", "sum(")
    data = problem.data(pointwise=expanded, predictive=True, simulate=True)
    known = {name: int(x) for name, x in data.items() if isinstance(x, int | np.integer)}
    if problem.model.bundled:
        # The zoo's functions give their arguments the names of the data.
        for name in data.keys() & {"trials"}:
            known |= {f"min({name})": int(data[name].min()), f"max({name})": int(data[name].max())}
        source = re.sub(r"\(counts, (\w+\[1\])\)\[which\]", r"(to_vector(y), \1)", source)
    source = _PRIOR_CALL.sub(lambda call: _density(call, data), source)
    bounded = _BOUNDS.findall(source)
    source = _BOUNDS.sub(lambda bounds: _bounds(decode(data[bounds[1]])), source)
    # With the bounds written out, the data need hold no infinity.
    data |= {name: np.nan_to_num(data[name], posinf=0, neginf=0) for name in bounded}
    source = re.sub(r"\[(\w+) \* N\b", lambda x: "[N" if known.get(x[1]) == 1 else x[0], source)
    short = _tidied(source, pruned(source, tuple(known.items())))
    return _heading(problem) + short, data


def _density(call: re.Match[str], data: Mapping[str, Any]) -> str:
    """A call of priors_lpdf as Stan's own densities, one for each run of like priors."""
    if call[2] not in data:
        return call[0]
    priors, first = decode(data[call[2]]), 1
    terms: list[str] = []
    for prior, run in groupby(priors):
        count = len(list(run))
        span = f"[{first}]" if count == 1 else f"[{first}:{first + count - 1}]"
        terms += _terms(prior, call[1] + span * (count < len(priors) or count == 1), count)
        first += count
    # A form feed stands for a line break until the program has been pruned.
    return "\f+ ".join(terms) or "0"


def _terms(prior: Prior, x: str, count: int) -> Iterator[str]:
    def summed(values: str) -> str:
        return f"sum({values})" if count > 1 else values

    value = f"square({x})" if prior.squared else x
    if prior.proper:
        yield f"{prior.name}_lpdf({value} | {', '.join(map(_number, prior.arguments))})"
    elif prior.arguments:
        yield f"{_number(prior.arguments[0])} * {summed(f'log({value})')}"
    if prior.squared:
        yield summed(f"log(2 * {x})")
    if prior.mass < 1:
        yield f"{count} * " * (count > 1) + f"log({_number(1 / prior.mass)}) /* for the bounds */"


def _bounds(priors: list[Prior]) -> str:
    parts = []
    for side, column in (("lower", 4), ("upper", 5)):
        values = [prior.row()[column] for prior in priors]
        if any(map(math.isfinite, values)):
            listed = f"[{', '.join(map(_number, values))}]'"
            parts.append(f"{side}={listed if len(set(values)) > 1 else _number(values[0])}")
    return f"<{', '.join(parts)}>" if parts else ""


def _number(value: float) -> str:
    if math.isinf(value):
        return "positive_infinity()" if value > 0 else "negative_infinity()"
    return str(int(value)) if value == int(value) and abs(value) < 1e9 else repr(float(value))


def _tidied(whole: str, short: str) -> str:
    """`short` without the lines that pruning emptied, the comments on them, or empty blocks."""
    kept: list[str] = []
    comments: list[str] = []
    for before, after in zip(whole.split("\n"), short.split("\n"), strict=True):
        if before.lstrip().startswith("//"):
            comments.append(after)
            continue
        code = after.partition("//")[0].strip()
        if (code and not code.endswith("target += 0;")) or not before.strip():
            indent = before.removesuffix(before.lstrip())
            kept += [*filter(None, comments), (indent + after.strip()).rstrip()]
        comments = []
    text = "\n".join(kept).replace("\f", "\n            ")
    for name in BLOCKS:
        if len(tokens := blocks(text).get(name, ())) == len(name.split()) + 2:
            text = text[: tokens[0].start] + text[tokens[-1].end + 1 :]
    return re.sub(r"(?<=\{\n)\n+|\n+(?=\n *\})|(?<=\n\n)\n+", "", text)


def _heading(problem: Problem) -> str:
    """Comments that say what the program's vectors hold. A label cannot break out of its line."""
    lines = [f"{problem.model.title}: {problem.request.formula}"]
    for output in problem.outputs:
        if 1 < len(output.labels) <= _MOST_NAMED or output.variable == "beta":
            lines.append(f"{output.variable}: {', '.join(output.labels)}")
    wrapped = (part for line in lines for part in textwrap.wrap(" ".join(line.split()), 96))
    return "".join(f"// {part}\n" for part in wrapped) + "//\n"
