"""A fit as a record of plain values: the schema of a saved fit, apart from the classes.

Every key here is part of the format. Rename a field of a class freely, but never a key.
"""

from pathlib import Path
from typing import Any

from bayeszoo.engines.protocol import Chains
from bayeszoo.fits.fit import Fit
from bayeszoo.inference.draws import Posterior
from bayeszoo.inference.sampling.diagnostics import Diagnostics
from bayeszoo.inference.sampling.settings import Settings
from bayeszoo.problems.catalog import Model
from bayeszoo.problems.coding import (
    Coding,
    MatchCoding,
    PredictorCoding,
    RegressionCoding,
    TableCoding,
)
from bayeszoo.problems.problem import Observations, Output, Problem, Request
from bayeszoo.reading.cells import loose

Record = dict[str, Any]

# For each class, the field that each key of its record fills.
_MODEL = {"name": "name", "program": "source", "declaration": "declaration", "zoo": "bundled"}
_REQUEST = {"formula": "formula", "priors": "priors", "options": "options"}
_OUTPUT = {"variable": "variable", "labels": "labels", "dims": "dims", "detail": "detail"}
_OBSERVATIONS = {
    **{"outcome": "outcome", "unit": "unit", "continuous": "continuous", "values": "values"},
    **{"row_of": "row_of", "frequency": "frequency", "kept": "kept", "given": "given"},
}
_PROBLEM = {
    **{"constants": "constants", "rows": "rows", "priors": "priors", "improper": "improper"},
    **{"notes": "notes", "cautions": "cautions", "categories": "categories"},
    **{"parameter_count": "parameter_count", "usual": "usual", "unscaled": "unscaled"},
}
_SETTINGS = {"seed": "seed", "chains": "chains", "draws": "draws", "method": "method"}
_CHAINS = {"points": "points", "stats": "stats", "route": "route", "curvature": "curvature"}
_CODING = {"header": "header", "columns": "columns", "state": "state", "choices": "choices"}
_PREDICTOR = {"name": "name", "coefficients": "coefficients", "terms": "terms", "groups": "groups"}
_SHAPES: dict[str, tuple[type[Coding], dict[str, str]]] = {
    "plain": (Coding, _CODING),
    "regression": (RegressionCoding, _CODING),
    "matches": (MatchCoding, _CODING | {"players": "players", "league": "league"}),
    "table": (TableCoding, _CODING | {"levels": "levels"}),
}


def to_record(fit: Fit) -> Record:
    """What the fit used, and nothing else: no folder, row label or name of an unused column."""
    posterior = fit.posterior
    return {
        **problem_record(fit.problem),
        "settings": _written(fit.settings, _SETTINGS),
        "draws": _written(posterior.chains, _CHAINS)
        | {"values": posterior.values, "engine": posterior.engine_name},
    }


def problem_record(problem: Problem) -> Record:
    seen = problem.observations
    origins = [[Path(file).name, line] for file, line in problem.model.origins]
    frame = problem.frame
    return {
        "model": _written(problem.model, _MODEL) | {"origins": origins},
        "request": _written(problem.request, _REQUEST),
        **_written(problem, _PROBLEM),
        "outputs": [_written(output, _OUTPUT) for output in problem.outputs],
        "observations": seen and _written(seen, _OBSERVATIONS),
        "frame": frame.set_axis(seen.kept) if frame is not None and seen else None,
        "members": None if problem.members is None else problem.members.reset_index(drop=True),
        "coding": _coding_record(problem),
    }


def from_record(record: Record) -> Fit:
    """Either engine reads the draws, so the one that made them need not be installed."""
    draws = record["draws"]
    chains = Chains(**_read(draws, _CHAINS))
    diagnostics = None if chains.route == "exact" else Diagnostics.of(chains)
    posterior = Posterior(chains, draws["values"], draws["engine"], diagnostics)
    return Fit(problem_from(record), Settings(**_read(record["settings"], _SETTINGS)), posterior)


def problem_from(record: Record) -> Problem:
    seen, origins = record["observations"], tuple(map(tuple, record["model"]["origins"]))
    return Problem(
        model=Model(**_read(record["model"], _MODEL), origins=origins),
        request=Request(**_read(record["request"], _REQUEST)),
        outputs=[Output(**_read(output, _OUTPUT)) for output in record["outputs"]],
        observations=seen and Observations(**_read(seen, _OBSERVATIONS)),
        frame=record["frame"],
        members=record["members"],
        coding=_coding_from(record["coding"]),
        **_read(record, _PROBLEM),
    )


def _coding_record(problem: Problem) -> Record:
    coding, request = problem.coding, problem.request
    shape = next(name for name, (kind, _) in _SHAPES.items() if type(coding) is kind)
    record = {"shape": shape, **_written(coding, _SHAPES[shape][1])}
    used = set() if problem.frame is None else set(map(loose, problem.frame.columns))
    # A formula must read as it did, even if it names a column only to leave it out.
    spelled = " ".join(map(str, [request.formula, *request.options.values()])).lower()
    record["header"] = [
        name for name in coding.header if loose(name) in used or name.lower() in spelled
    ]
    if isinstance(coding, RegressionCoding):
        record["predictors"] = [_written(one, _PREDICTOR) for one in coding.predictors]
    return record


def _coding_from(record: Record) -> Coding:
    kind, keys = _SHAPES[record["shape"]]
    fields = _read(record, keys)
    if kind is RegressionCoding:
        listed = record["predictors"]
        fields["predictors"] = [PredictorCoding(**_read(one, _PREDICTOR)) for one in listed]
    return kind(**fields)


def _written(value: object, keys: dict[str, str]) -> Record:
    return {key: getattr(value, field) for key, field in keys.items()}


def _read(record: Record, keys: dict[str, str]) -> dict[str, Any]:
    return {field: record[key] for key, field in keys.items()}
