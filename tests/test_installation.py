import json

import numpy as np

from bayeszoo.authoring.installation import doctor
from bayeszoo.display import jsonable
from bayeszoo.engines.embedded import EmbeddedEngine


def by_name(diagnosis):
    return {check.name: check for check in diagnosis.checks}


def test_without_cmdstan_all_is_well_and_the_commands_are_given(tmp_path, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    diagnosis = doctor()
    assert diagnosis.healthy
    assert by_name(diagnosis)["Embedded engine"].status == "ok"
    assert by_name(diagnosis)["CmdStan"].status == "absent"
    lines = repr(diagnosis).splitlines()
    assert "conda create -n cmdstan -c conda-forge cmdstan" in lines
    assert "python -m cmdstanpy.install_cmdstan" in lines
    content = json.loads(json.dumps(jsonable(diagnosis), allow_nan=False))
    assert content["packages"]["numpy"] == np.__version__


def test_a_cmdstan_without_its_compiler_is_broken(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name in ("stanc", "stanc.exe"):
        (tmp_path / "bin" / name).touch()
    (tmp_path / "makefile").write_text("CMDSTAN_VERSION := 2.38.0\n")
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    monkeypatch.setenv("CXX", str(tmp_path / "no-compiler"))
    diagnosis = doctor()
    assert "2.38.0" in by_name(diagnosis)["CmdStan"].detail
    assert not diagnosis.healthy
    assert "C++ compiler" in diagnosis.paragraph()


def test_a_wrong_density_is_noticed(monkeypatch):
    monkeypatch.setattr(EmbeddedEngine, "log_density", lambda self, points: np.zeros(1))
    assert by_name(doctor())["Embedded engine"].status == "broken"


def test_the_cache_is_measured(tmp_path, monkeypatch):
    (tmp_path / "cmdstan/key").mkdir(parents=True)
    (tmp_path / "cmdstan/key/model").write_bytes(bytes(1_500_000))
    monkeypatch.setenv("BAYESZOO_CACHE", str(tmp_path))
    assert "programs: 1, 1.5 MB" in by_name(doctor())["Cache"].detail
