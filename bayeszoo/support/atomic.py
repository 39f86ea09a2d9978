"""Writing files so that an interruption leaves the earlier file or the whole new one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bayeszoo.errors import BayesZooError, require_choice

_SUFFIXES = {
    "report": (".html", ".htm"),
    "table": (".csv", ".md", ".tex", ".docx", ".xlsx"),
    "picture": (".png", ".pdf", ".svg", ".eps", ".jpg", ".jpeg", ".tif", ".tiff"),
}


def writable(path: str | os.PathLike[str], kind: str | None = None) -> Path:
    """The path to write, refused now if writing it, or a `kind` of file to it, is bound to fail."""
    target = Path(path).expanduser()
    if kind:
        require_choice(f"{kind} suffix", target.suffix.lower(), _SUFFIXES[kind])
    if target.is_dir():
        raise BayesZooError(f"{target} is a folder. Give the name of a file.")
    if not target.parent.is_dir():
        raise BayesZooError(f"The folder {target.parent} does not exist. Create it first.")
    return target


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has succeeded."""
    target = writable(path).resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    except OSError as error:
        raise BayesZooError(
            f"Could not write {target}: {error.strerror or error}. Any earlier file is unchanged. "
            "Free some space or choose another place."
        ) from error
    finally:
        scratch.unlink(missing_ok=True)
