"""Check a user's data against the data block of a Stan program."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.engines import bind
from bayeszoo.errors import DataError, listing, suggest
from bayeszoo.stan.declarations import Declaration, declared
from bayeszoo.stan.source import blocks
from bayeszoo.stan.tokens import names_in, spell, tokenize, unused_prefix
from bayeszoo.support.arrays import Array

LARGEST_INTEGER = 2**31 - 1


def check_data(source: str, data: object) -> dict[str, Any]:
    """The variables that `source` declares, from a mapping or a Stan JSON file, ready for Stan.

    Scalars come back as Python numbers and containers as NumPy arrays of the declared shape.
    """
    given, wanted = _mapping(data), declared(source, "data")
    names = names_in(tokenize(source))
    bounds = [bound for one in declared(source, "parameters") for bound in one.bounds]
    in_bounds = names_in(tokenize(" ".join(bounds)))
    clean: dict[str, Any] = {}
    for variable in wanted:
        shape = tuple(_size(size, source, clean) for size in variable.sizes)
        if min(shape, default=0) < 0:
            raise DataError(
                f"{variable.name!r} would have the negative size {_sized(variable, shape)}."
            )
        if variable.name not in given and 0 not in shape:
            raise DataError(_missing(variable, wanted, given))
        value = given.get(variable.name, [])
        if variable.base == "tuple":
            clean[variable.name] = _tuples_as_objects(value)
            continue
        values = _shaped(variable, _numbers(variable, value), shape)
        if variable.base == "int":
            values = _integers(variable.name, values)
        else:
            is_bound = variable.name in in_bounds or values.ndim == 0
            _require_finite(variable.name, values, names, may_be_infinite=is_bound)
        clean[variable.name] = values if values.ndim else values.item()
    return clean


def _mapping(data: object) -> Mapping[Any, Any]:
    if data is None:
        return {}
    if isinstance(data, pd.DataFrame | pd.Series):
        return dict(data.items())
    if isinstance(data, str | os.PathLike):
        path = Path(data).expanduser()
        try:
            data = json.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise DataError(f"Cannot read the data file {path}: {error.strerror}.") from error
        except (ValueError, RecursionError) as error:
            raise DataError(
                f'{path} is not Stan JSON such as {{"N": 2, "y": [0, 1]}}: {error}.'
            ) from error
    if not isinstance(data, Mapping):
        raise DataError(
            "A Stan program takes its data by name, as a dict or a JSON object such as "
            f'{{"N": 2, "y": [0, 1]}}, not as a {type(data).__name__}.'
        )
    return data


def _missing(variable: Declaration, wanted: list[Declaration], given: Mapping[Any, Any]) -> str:
    names = [other.name for other in wanted]
    absent = [name for name in names if name not in given and name != variable.name]
    spare = [name for name in given if name not in names]
    hint = suggest(variable.name, spare)
    return (
        f"The data lack {variable.name!r}, which the program declares as {variable.full_type}. "
        + (hint if hint.startswith("Did") else "Add it.")
        + (f" Also absent: {listing(absent)}." if absent else "")
    )


def _size(expression: str, source: str, clean: Mapping[str, Any]) -> int:
    """The value of a size expression. Stan evaluates all but plain numbers and names."""
    if expression.isdecimal():
        return int(expression)
    if isinstance(clean.get(expression), int):
        return int(clean[expression])
    needed, inputs = names_in(tokenize(expression)), list[Declaration]()
    for variable in reversed(declared(source, "data")):
        if variable.name in needed and variable.name in clean:
            inputs.insert(0, variable)
            needed |= names_in(tokenize(variable.full_type))
    prefix = unused_prefix(source)
    program = (
        f"{spell(blocks(source).get('functions', ()))} "
        f"data {{ {' '.join(f'{one.full_type} {one.name};' for one in inputs)} }} "
        f"transformed data {{ int {prefix}size = {expression}; }} "
        f"parameters {{ real {prefix}x; }} model {{ target += {prefix}size * {prefix}x; }}"
    )
    engine = bind(program, {one.name: clean[one.name] for one in inputs})
    return round(float(engine.log_density(np.ones((1, 1)))[0]))


def _tuples_as_objects(value: Any) -> Any:
    """Stan's JSON writes a tuple as an object with the keys "1", "2" and so on."""
    if isinstance(value, tuple):
        return {str(slot): _tuples_as_objects(item) for slot, item in enumerate(value, 1)}
    return [_tuples_as_objects(item) for item in value] if isinstance(value, list) else value


def _numbers(variable: Declaration, value: Any) -> Array:
    try:
        values = np.asarray(value)
        if values.dtype.kind == "c" and variable.base.startswith("complex"):
            return np.stack([values.real, values.imag], axis=-1)
        if values.dtype.kind in "cmM":
            raise TypeError(f"it holds values of type {values.dtype}")
        if values.dtype.kind == "O":
            values = np.where(pd.isna(values), np.nan, values)
        if isinstance(value, np.ma.MaskedArray):
            values = np.where(value.mask, np.nan, values)
        # Text passes only if it spells a number, as "Inf" and "NaN" do in Stan's JSON.
        return values.astype(float, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(
            f"{variable.name!r} must hold real numbers, in rows of equal length, to be a "
            f"{variable.full_type}: {error}. Code categories as 1, 2, 3 and so on."
        ) from error


def _shaped(variable: Declaration, values: Array, shape: tuple[int, ...]) -> Array:
    full = (*shape, 2) if variable.base.startswith("complex") else shape
    count = math.prod(full)
    # With one element or none there is only one way to arrange them.
    if values.shape == full or values.size == count <= 1:
        return values.reshape(full)
    if values.shape == full[::-1]:
        remedy = "Transpose it."
    elif values.size == count:
        remedy = "Reshape it."
    else:
        remedy = "Correct the values or the size."
    found = f"has shape {list(values.shape)}" if values.ndim else "is a single number"
    expected = f"shape {_sized(variable, shape)}" if shape else "a single number"
    raise DataError(f"{variable.name!r} {found}, but the program declares {expected}. {remedy}")


def _sized(variable: Declaration, shape: tuple[int, ...]) -> str:
    written = f"[{', '.join(variable.sizes)}]"
    return written if written == str(list(shape)) else f"{written} = {list(shape)}"


def _integers(name: str, values: Array) -> Array:
    _refuse(name, values, np.isnan(values), "Stan has no missing values: drop or model them.")
    _refuse(name, values, values != np.round(values), "The program declares whole numbers.")
    _refuse(name, values, abs(values) > LARGEST_INTEGER, "That is too large for Stan's int.")
    return values.astype(np.int64)


def _require_finite(name: str, values: Array, names: set[str], may_be_infinite: bool) -> None:
    """Refuse what Stan would reject only vaguely, unless the program is written to expect it."""
    if "is_nan" not in names:
        remedy = "Stan has no missing values: drop them, or put any number where none is read."
        _refuse(name, values, np.isnan(values), remedy)
    if not may_be_infinite and "is_inf" not in names:
        _refuse(name, values, np.isinf(values), "Use finite numbers, or test them with is_inf.")


def _refuse(name: str, values: Array, faulty: Array, remedy: str) -> None:
    if faulty.any():
        first = np.argwhere(faulty)[0]
        element = f"{name}{(first + 1).tolist()}" if values.ndim else name
        raise DataError(f"In the data, {element} is {values[tuple(first)]:.15g}. {remedy}")
