"""Finding CmdStan, and compiling each program once into the user's cache."""

import hashlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from bayeszoo.errors import EngineError, ModelError

OLDEST_VERSION = (2, 37)
INSTALL_ADVICE = (
    "To install CmdStan with its own compiler, run one of:",
    "conda create -n cmdstan -c conda-forge cmdstan",
    "micromamba create -n cmdstan -c conda-forge cmdstan",
    "Or, if you have a C++ compiler and make:",
    "python -m cmdstanpy.install_cmdstan",
    "If it is then not found, set the variable CMDSTAN to its folder.",
)
_EXE = ".exe" if os.name == "nt" else ""
_CONDA_ROOTS = ("micromamba", "miniforge3", "mambaforge", "miniconda3", "anaconda3", ".conda",
                ".local/share/mamba")  # fmt: skip
# Variables through which a user changes what CmdStan's makefile builds.
_FLAGS = ("CXX", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "O", "STANCFLAGS", "STAN_THREADS", "MAKEFLAGS")
# cmdstanpy logs as it compiles and takes its settings from the environment, so it runs apart.
_COMPILE = """
import sys, cmdstanpy
try:
    cmdstanpy.compile_stan_file(sys.argv[1])
except ValueError as error:
    sys.exit(str(error))
"""


def find_cmdstan() -> Path | None:
    """The folder of the first installation that is built and recent enough."""
    return next((folder for folder in installations() if not defect(folder)), None)


def require_cmdstan() -> Path:
    """As `find_cmdstan`, with an error that says how to get it."""
    folder = find_cmdstan()
    if folder is None:
        raise EngineError("\n".join(["CmdStan was not found.", *defects(), *INSTALL_ADVICE]))
    return folder


def installations() -> Iterator[Path]:
    """Candidate folders. When CMDSTAN is set, it is the only one."""
    if named := os.environ.get("CMDSTAN"):
        folder = Path(named).expanduser().absolute()
        yield next(_in_conda(folder), folder)
        return
    for active in filter(None, (os.environ.get("CONDA_PREFIX"), sys.prefix, sys.base_prefix)):
        yield from _in_conda(Path(active))
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 - Path.home() raises where there is none
    yield from sorted(home.glob(".cmdstan/cmdstan-*/"), key=version, reverse=True)
    roots = [home / name for name in _CONDA_ROOTS]
    if mamba := os.environ.get("MAMBA_ROOT_PREFIX"):
        roots.insert(0, Path(mamba))
    prefixes = [prefix for root in roots for prefix in (root, *sorted(root.glob("envs/*")))]
    with suppress(OSError, UnicodeError):
        prefixes += map(Path, (home / ".conda/environments.txt").read_text("utf-8").splitlines())
    for prefix in prefixes:
        if prefix.is_absolute():
            yield from _in_conda(prefix)


def _in_conda(prefix: Path) -> Iterator[Path]:
    for folder in (prefix / "bin/cmdstan", prefix / "Library/bin/cmdstan"):
        if version(folder):
            yield folder


def version(folder: Path) -> tuple[int, ...]:
    """The version of the CmdStan in `folder`, or an empty tuple if there is none."""
    found = re.search(r"CMDSTAN_VERSION := ([\d.]+\d)", _text(folder / "makefile"))
    return tuple(map(int, found[1].split("."))) if found else ()


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8", errors="replace")
    except OSError:
        return ""


def defect(folder: Path) -> str:
    """Why the CmdStan in `folder` cannot be used, or nothing if it can."""
    if not version(folder):
        return f"{folder} does not hold CmdStan. Correct or unset the variable CMDSTAN."
    if version(folder) < OLDEST_VERSION:
        return f"The CmdStan in {folder} is older than {'.'.join(map(str, OLDEST_VERSION))}."
    if not (folder / f"bin/stanc{_EXE}").is_file():
        return f"The CmdStan in {folder} is not built. Run `make build` there."
    return ""


def defects() -> list[str]:
    """What is wrong with each installation that cannot be used."""
    return list(dict.fromkeys(filter(None, map(defect, installations()))))


def build_environment(folder: Path) -> dict[str, str]:
    """Variables for building and running. A conda CmdStan links only with its own compiler."""
    variables = {**os.environ, "CMDSTAN": str(folder)}
    tools, paths = folder.parent, [variables.get("PATH", os.defpath)]
    if any((prefix / "conda-meta").is_dir() for prefix in tools.parents[:2]):
        paths.insert(0, str(tools))
        for compiler in (*tools.glob("*-conda-linux-gnu-c++"), *tools.glob("*-darwin*-clang++")):
            variables["CXX"] = str(compiler)
    if os.name == "nt":
        paths.insert(0, str(folder / "stan/lib/stan_math/lib/tbb"))
    return variables | {"PATH": os.pathsep.join(paths)}


def build_tools(folder: Path | None) -> dict[str, str | None]:
    """Where the C++ compiler and make are, if anywhere."""
    variables = build_environment(folder) if folder else dict(os.environ)
    usual = {"CXX": ("g++", "clang++"), "MAKE": ("make", "mingw32-make")}
    found = {}
    for label, key in (("C++ compiler", "CXX"), ("make", "MAKE")):
        names = variables.get(key, "").split()[:1] or usual[key]
        paths = (shutil.which(name, path=variables.get("PATH")) for name in names)
        found[label] = next(filter(None, paths), None)
    return found


def cache_folder() -> Path:
    """Where compiled programs are kept. It is safe to delete."""
    if named := os.environ.get("BAYESZOO_CACHE"):
        return Path(named).expanduser().absolute()
    from platformdirs import user_cache_path

    return user_cache_path("bayeszoo", appauthor=False)


def check_syntax(source: str) -> None:
    """Raise ModelError with Stan's message if `source` is not a valid program."""
    stanc = require_cmdstan() / f"bin/stanc{_EXE}"
    with tempfile.TemporaryDirectory(prefix="bayeszoo-") as scratch:
        Path(scratch, "model.stan").write_text(source, "utf-8")
        done = subprocess.run([stanc, "model.stan"], cwd=scratch, capture_output=True, check=False)
    if done.returncode:
        raise ModelError(done.stderr.decode(errors="replace").strip())


def compiled(source: str) -> Path:
    """The executable of a program whose includes are expanded, built now if it is not cached."""
    from filelock import FileLock

    folder = require_cmdstan()
    variables = build_environment(folder)
    flags = [_text(folder / "make/local"), *(variables.get(name) for name in _FLAGS)]
    key = hashlib.sha256(repr((source, folder.resolve(), version(folder), flags)).encode())
    home = cache_folder() / "cmdstan" / key.hexdigest()[:32]
    executable = home / f"model{_EXE}"
    if not executable.is_file():
        check_syntax(source)
        try:
            home.mkdir(parents=True, exist_ok=True)
            with FileLock(home / "lock"):
                if not executable.is_file():
                    _build(source, executable, variables)
        except OSError as error:
            raise EngineError(
                f"Could not compile into {cache_folder()}: {error.strerror or error}. Free some "
                "space, or set the variable BAYESZOO_CACHE to a folder that you can write to."
            ) from error
    return executable


def _build(source: str, executable: Path, variables: dict[str, str]) -> None:
    """Compile in a scratch folder, so that only a whole executable ever has the final name."""
    print("Compiling the program with CmdStan, once only (a minute or two)...", file=sys.stderr)
    for abandoned in executable.parent.glob("build-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix="build-", dir=executable.parent) as scratch:
        program = Path(scratch, "model.stan")
        program.write_text(source, "utf-8")
        with subprocess.Popen(
            [sys.executable, "-P", "-c", _COMPILE, program],
            env=variables | {"PYTHONUTF8": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process:
            try:
                console = process.communicate()[0].decode(errors="replace")
            except BaseException:
                _stop_with_children(process)
                raise
        if process.returncode:
            raise EngineError(
                "CmdStan could not compile the program. Run `bayeszoo doctor` to check the "
                f"compiler. The output ended:\n{console.strip()[-2000:]}"
            )
        Path(scratch, executable.name).replace(executable)


def _stop_with_children(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
