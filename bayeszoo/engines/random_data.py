"""Random transformed data, which the two engines would draw differently from one seed."""

import numpy as np

from bayeszoo.engines.cmdstan_sources import COPY_PREFIX, has_random_data, transforms_only
from bayeszoo.engines.embedded import EmbeddedEngine
from bayeszoo.engines.protocol import StanData
from bayeszoo.errors import EngineError, UnsupportedError
from bayeszoo.stan.declarations import declared
from bayeszoo.stan.source import BLOCKS, append_to_block, without_blocks


def drawn_once(source: str, data: StanData) -> tuple[str, StanData]:
    """For CmdStan: the program with the embedded engine's random transformed data as data.

    A block that the embedded engine cannot run stays, since then only CmdStan ever draws it.
    """
    if not has_random_data(source):
        return source, data
    variables = declared(source, "transformed data")
    copies = " ".join(f"{one.full_type} {COPY_PREFIX}{one.name} = {one.name};" for one in variables)
    prepared = without_blocks(source, *BLOCKS[BLOCKS.index("parameters") :])
    try:
        engine = EmbeddedEngine(append_to_block(prepared, "generated quantities", copies), data)
        found = engine.generate(np.zeros((1, 0)))
    except UnsupportedError:
        if has_random_data(transforms_only(source)):
            raise EngineError(
                "The parameters' sizes or bounds depend on random transformed data that only "
                "CmdStan can draw. Draw those numbers in Python, and pass them as data."
            ) from None
        return source, data
    drawn = {
        one.name: found.get(COPY_PREFIX + one.name, np.empty((1, 0)))[0].astype(
            int if one.base == "int" else float
        )
        for one in variables
    }
    as_data = " ".join(f"{one.full_type} {one.name};" for one in variables)
    source = append_to_block(without_blocks(source, "transformed data"), "data", as_data)
    return source, {**data, **drawn}
