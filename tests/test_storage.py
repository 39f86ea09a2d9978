import errno
import json
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr

import bayeszoo as bz


@pytest.fixture(scope="module")
def fit():
    rows = bz.load_data("birthwt").rename(columns={"lwt": "poids/mère"})
    rows.index = [f"id {k}" for k in rows.index]
    return bz.fit("logistic", rows, "low ~ scale(`poids/mère`) + race + (1 | ftv)", seed=1)


def test_another_process_gets_the_whole_fit(fit, tmp_path):
    script = (
        "import sys, json, bayeszoo as bz; f = bz.load_fit(sys.argv[1]); "
        "new = f.predict({'poids/m\\xe8re': 99, 'race': 'black', 'ftv': 9}); "
        "print(json.dumps([f.evidence().log_z, f.loo().elpd, new['mean'][0], "
        "int(f.predict().index[0])]))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, fit.save(tmp_path / "a.nc")])
    new = fit.predict({"poids/mère": 99, "race": "black", "ftv": 9})
    expected = [fit.evidence().log_z, fit.loo().elpd, new["mean"][0], 0]
    assert json.loads(printed) == pytest.approx(expected)
    assert bz.compare([fit, bz.load_fit(tmp_path / "a.nc")]).log_bf.tolist() == [0, 0]


def test_plain_arviz_opens_it(fit, tmp_path):
    import arviz_stats

    with xr.open_datatree(fit.save(tmp_path / "a.nc")) as tree:
        assert arviz_stats.loo(tree).elpd == pytest.approx(fit.loo().elpd, abs=0.05)
        assert "race[black]" in tree.posterior["term"]


def test_a_program_is_saved_with_its_source_and_without_its_folder(tmp_path):
    program = tmp_path / "coin.stan"
    program.write_text(
        "data { int k; } parameters { real<lower=0, upper=1> p; } model { k ~ binomial(10, p); }"
    )
    path = bz.fit(program, {"k": 2}, seed=1).save(tmp_path / "a.nc")
    program.unlink()
    assert bz.load_fit(path).evidence().log_z == pytest.approx(-np.log(11), abs=0.005)
    assert str(tmp_path).encode() not in path.read_bytes()


def test_the_file_holds_only_what_the_fit_used(tmp_path):
    rows = bz.load_data("birthwt").assign(hiv_status=0)
    rows.index = [f"patient-{k}" for k in rows.index]
    path = bz.fit("logistic", rows, "low ~ lwt", seed=1).save(tmp_path / "a.nc")
    assert b"patient-" not in path.read_bytes()
    assert b"hiv_status" not in path.read_bytes()


def test_damaged_foreign_and_newer_files_are_explained(fit, tmp_path):
    path = fit.save(tmp_path / "a.nc")
    whole = path.read_bytes()
    at = whole.rindex(fit.posterior.points[7].tobytes())
    for content in (
        b"",
        b"a,b\n1,2\n",
        whole[: len(whole) // 2],
        whole[:at] + b"12345678" + whole[at + 8 :],
    ):
        path.write_bytes(content)
        with pytest.raises(bz.DataError, match="damaged, or is not a fit"):
            bz.load_fit(path)
    path.write_bytes(whole)
    with h5py.File(path, "r+") as file:
        file["bayeszoo"].attrs["format"] = 99
    with pytest.raises(bz.DataError, match=r"format 99.*Upgrade"):
        bz.load_fit(path)


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failed_save_keeps_the_earlier_file_and_leaves_nothing(fit, tmp_path, monkeypatch, fault):
    path = tmp_path / "a.nc"
    path.write_text("earlier")

    def half_written(self, content):
        self.write_text("half")
        raise fault

    monkeypatch.setattr(Path, "write_bytes", half_written)
    with pytest.raises((KeyboardInterrupt, bz.BayesZooError)):
        fit.save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.nc", "earlier")]
