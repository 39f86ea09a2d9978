"""Running Stan programs. Only this package imports stanli, BridgeStan or cmdstanpy."""

import os

from bayeszoo.engines.protocol import Engine, StanData
from bayeszoo.errors import UnsupportedError, require_choice

ENGINES = ("auto", "embedded", "cmdstan")


def check_syntax(source: str) -> None:
    """Raise ModelError, with Stan's own message, unless `source` is a valid program."""
    from bayeszoo.engines.embedded import compile_program

    compile_program(source)


def keep_loops() -> None:
    """From now on, have the embedded engine run loops as written, which is slower.

    Its vectorised form of `for (n in 1:N) y[n] ~ normal(mu, 1)` is wrong if `mu` is a vector.
    """
    os.environ["STANLI_NO_REROLL"] = "1"


def bind(
    source: str,
    data: StanData,
    engine: str = "auto",
    *,
    generating: bool = False,
    outputs_first: bool = False,
) -> Engine:
    """A program bound to its data.

    "auto" is the embedded engine, or CmdStan where that lacks a function. With `generating`, the
    functions of the generated quantities count too. With `outputs_first`, the density is built
    only if it is asked for.
    """
    require_choice("engine", engine, ENGINES)
    if engine != "cmdstan":
        from bayeszoo.engines.embedded import EmbeddedEngine

        try:
            embedded = EmbeddedEngine(source, data, outputs_first)
            if generating:
                embedded.require_outputs()
            return embedded
        except UnsupportedError:
            from bayeszoo.engines.toolchain import find_cmdstan

            if engine == "embedded" or find_cmdstan() is None:
                raise
    from bayeszoo.engines.cmdstan import CmdStanEngine

    return CmdStanEngine(source, data)
