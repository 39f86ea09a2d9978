"""The checks in a process of their own, which has a main thread and can be stopped."""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from bayeszoo.audit.faults import OutOfTimeError


def run_apart(arguments: tuple[Any, ...], seconds: float | None) -> Any:
    """What `normalise` returns, given its arguments with an engine's name for the density."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "checks.pickle"
        path.write_bytes(pickle.dumps(arguments))
        command = [sys.executable, "-P", "-m", __name__, str(path)]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        try:
            subprocess.run(
                command, env=environment, timeout=seconds, check=True, capture_output=True
            )
        except subprocess.TimeoutExpired:
            raise OutOfTimeError("Stan did not return from the checks in time.") from None
        except (subprocess.CalledProcessError, OSError):
            raise OutOfTimeError("the process that ran the checks failed.") from None
        return pickle.loads(path.read_bytes())


def _serve(path: Path) -> None:
    from bayeszoo.audit.normalisation import normalise
    from bayeszoo.engines import bind
    from bayeszoo.stan.constants import with_constants

    source, data, engine, *rest = pickle.loads(path.read_bytes())
    density = bind(with_constants(source), data, engine)
    path.write_bytes(pickle.dumps(normalise(source, data, density, *rest, is_apart=True)))


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
