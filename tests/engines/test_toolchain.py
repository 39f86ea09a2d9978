"""Discovery and caching, on stand-in installations whose make writes a file in no time."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from bayeszoo.engines import toolchain
from bayeszoo.errors import EngineError

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the stand-ins are shell scripts")


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def install(folder, version="2.39.0"):
    script(folder / "bin/stanc", "true")
    (folder / "makefile").write_text(f"CMDSTAN_VERSION := {version}\n")
    return folder


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in ("CMDSTAN", "CONDA_PREFIX", "MAMBA_ROOT_PREFIX", "CXX", "MAKE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("BAYESZOO_CACHE", str(tmp_path / "cache"))
    for name in ("prefix", "base_prefix"):
        monkeypatch.setattr(sys, name, str(tmp_path))
    return tmp_path


def test_the_newest_usable_installation_is_found(home, monkeypatch):
    install(home / ".cmdstan/cmdstan-2.9.0", "2.9.0")
    assert toolchain.find_cmdstan() is None
    with pytest.raises(EngineError, match=r"(?s)older than 2\.37.*conda-forge"):
        toolchain.compiled("")
    install(home / ".cmdstan/cmdstan-2.37.0", "2.37.0")
    newest = install(home / ".cmdstan/cmdstan-2.100.0", "2.100.0")
    assert toolchain.find_cmdstan() == newest
    monkeypatch.setenv("CMDSTAN", str(home / "typo"))
    assert toolchain.find_cmdstan() is None


def test_an_unactivated_conda_environment_brings_its_own_tools(home, monkeypatch):
    prefix = home / "micromamba/envs/stan"
    folder = install(prefix / "bin/cmdstan")
    (prefix / "conda-meta").mkdir()
    compiler = script(prefix / "bin/x86_64-conda-linux-gnu-c++", "true")
    make = script(prefix / "bin/make", "true")
    assert toolchain.find_cmdstan() == folder
    assert toolchain.build_tools(folder) == {"C++ compiler": str(compiler), "make": str(make)}
    monkeypatch.setenv("CMDSTAN", str(prefix))
    assert toolchain.find_cmdstan() == folder


def test_a_program_is_built_once_and_a_failed_build_leaves_nothing(home, monkeypatch, capsys):
    install(home / ".cmdstan/cmdstan-2.39.0")
    write = 'for target; do :; done; echo built > "$target"'
    monkeypatch.setenv("MAKE", str(script(home / "make", f"{write}; echo no linker; exit 1")))
    with pytest.raises(EngineError, match="no linker"):
        toolchain.compiled("model {}")
    assert {path.name for path in home.glob("cache/cmdstan/*/*")} <= {"lock"}
    script(home / "make", write)
    capsys.readouterr()
    with ThreadPoolExecutor(4) as threads:
        [executable] = set(threads.map(toolchain.compiled, ["model {}"] * 4))
    assert executable.read_text() == "built\n"
    assert capsys.readouterr().err.count("Compiling") == 1
    monkeypatch.setenv("CXXFLAGS", "-march=native")
    assert toolchain.compiled("model {}") != executable


def test_an_unusable_cache_names_the_remedy(home):
    install(home / ".cmdstan/cmdstan-2.39.0")
    (home / "cache").write_text("a file")
    with pytest.raises(EngineError, match="BAYESZOO_CACHE"):
        toolchain.compiled("model {}")
