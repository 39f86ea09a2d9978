"""The command line. Each command is a thin call of a Python function."""

import contextlib
import io
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from bayeszoo.cli.arguments import build_parser
from bayeszoo.errors import BayesZooError, BayesZooWarning

FAILED_CHECK, MISTAKE, INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    parser = build_parser()
    arguments, extra = parser.parse_known_args(argv)
    if extra:
        option = extra[0].startswith("-")
        advice = (
            f"See bayeszoo {arguments.command} --help." if option else 'Quote a formula: "y ~ x".'
        )
        parser.error(f"cannot place {' '.join(extra)}. {advice}")
    try:
        # Imported late, so that --help and a mistyped option are answered at once.
        from bayeszoo.cli import commands, output, paper, table_commands, written_files

        written_files.require_writable(arguments)
        with _quiet_output(), _plain_warnings():
            name = arguments.command.replace("-", "_")
            result = (getattr(commands, name, None) or getattr(table_commands, name))(arguments)
            result = paper.with_paper(result, arguments)
            text = output.as_json(result) if arguments.json else output.as_text(result)
        # The answer is printed first, so that it is not lost if a file cannot be written.
        _print(text)
        with _quiet_output(), _plain_warnings():
            written_files.write_files(result, arguments)
    except BayesZooError as error:
        print(f"error: {error}", file=sys.stderr)
        return MISTAKE
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return INTERRUPTED
    passed = getattr(result, "ok", True) is True and getattr(result, "healthy", True)
    return 0 if passed else FAILED_CHECK


def _print(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextlib.contextmanager
def _plain_warnings() -> Iterator[None]:
    """Show each warning once, as a line with no file name."""
    shown = set()

    def show(message: Any, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            print(f"warning: {message}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.simplefilter("always", BayesZooWarning)
        warnings.showwarning = show
        yield


@contextlib.contextmanager
def _quiet_output() -> Iterator[None]:
    """Send standard output to standard error. A Stan program's print() bypasses Python."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)
