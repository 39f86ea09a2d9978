"""Calling one Stan function on many different data, which binding a program is too slow for."""

from collections.abc import Mapping
from contextlib import suppress
from threading import current_thread, main_thread
from typing import Any

import numpy as np

from bayeszoo.engines import bind
from bayeszoo.errors import DataError, UnsupportedError
from bayeszoo.support.arrays import Floats


def can_call_here() -> bool:
    """Stan crashes in some functions of data alone, except on the thread that loaded it."""
    from bayeszoo.engines.embedded import LOADING_THREAD

    return current_thread() is LOADING_THREAD is main_thread()


class RejectionError(Exception):
    """Stan stopped evaluating a function. The message is Stan's."""


class StanFunction:
    """The function `name` among some `definitions`, which returns a vector of a known length.

    `arguments` gives each argument's type, with `{}` in the place of each of its sizes. Use it
    only where `can_call_here`.
    """

    def __init__(self, definitions: str, name: str, arguments: Mapping[str, str], engine: str):
        import stanli

        from bayeszoo.engines.embedded import compile_program

        self._functions, self._name = f"functions {{ {definitions} }}", name
        self._arguments, self._engine = arguments, engine
        self._direct = None
        mir = compile_program(self._functions)
        with suppress(RuntimeError):
            self._direct = stanli.Function(name, mir=mir)

    def __call__(self, values: Mapping[str, Any], length: int) -> Floats:
        given = {name: values[name] for name in self._arguments}
        if self._direct is not None:
            try:
                return np.asarray(self._direct(given))
            except RuntimeError as error:
                if "unsupported" not in str(error):
                    raise RejectionError(str(error)) from None
                self._direct = None
        return self._as_transformed_data(given, length)

    def _as_transformed_data(self, given: dict[str, Any], length: int) -> Floats:
        """A whole program has the functions that a lone call lacks, such as ODE solvers."""
        name, sizes, declarations = self._name, [length], []
        for argument, kind in self._arguments.items():
            shape = np.shape(given[argument])
            places = (f"{name}_sizes[{len(sizes) + axis + 1}]" for axis in range(len(shape)))
            declarations.append(f"{kind.format(*places)} {argument};")
            sizes += shape
        source = f"""{self._functions}
            data {{ array[{len(sizes)}] int {name}_sizes; {" ".join(declarations)} }}
            transformed data {{ vector[{name}_sizes[1]] {name}_in = {name}({", ".join(given)}); }}
            parameters {{ real {name}_unused; }}
            generated quantities {{ vector[{name}_sizes[1]] {name}_out = {name}_in; }}"""
        data = {**given, f"{name}_sizes": sizes}
        try:
            try:
                engine = bind(source, data, "embedded", outputs_first=True)
            except UnsupportedError:
                engine = bind(source, data, self._engine, outputs_first=True)
            return np.asarray(engine.generate(np.zeros((1, 1)))[f"{name}_out"][0])
        except DataError as error:
            raise RejectionError(str(error)) from None
