import importlib
import json
from pathlib import Path

import pandas as pd
import pytest

import bayeszoo as bz
from bayeszoo import thesis
from bayeszoo.display import jsonable
from bayeszoo.thesis.judging import agrees, judge
from bayeszoo.thesis.ledger import catalog
from bayeszoo.thesis.recipes import matsavelas_2_2, olid_s2_3


def fail(*_):
    raise RuntimeError("out of order")


@pytest.mark.parametrize(
    ("text", "computed", "error", "expected"),
    [
        ("0.24", 0.236, 0, True),
        ("0.24", 0.249, 0, True),
        ("0.24", 0.234, 0, False),
        ("-0.24", -0.249, 0, True),
        ("-0.24", -0.234, 0, False),
        ("0.240", 0.249, 0, False),
        ("0.240", 0.249, 0.003, True),
        ("7", 8, 0, False),
        ("0.0", -0.07, 0, True),
        ("2/7", 2 / 7, 0, True),
        ("2/7", 0.2857, 0, False),
    ],
)
def test_agreement_allows_for_digits_and_noise(text, computed, error, expected):
    assert agrees(text, computed, error) is expected


def test_verdicts_follow_the_computed_value():
    def verdict(entry, quantity, value):
        return judge(catalog()[entry], {quantity: value}).set_index("quantity")["verdict"][quantity]

    assert verdict("matsavelas-2.3", "total", 22364) == "matches"
    assert verdict("matsavelas-2.3", "total", 22071) == "erratum"
    assert verdict("matsavelas-2.2", "BF10", 2.5) == "differs"


def test_the_result_prints_its_causes_and_is_strict_json():
    result = bz.reproduce(["matsavelas-2.3", "matsavelas-2.2", "matsavelas-2.3"])
    assert result["id"].unique().tolist() == ["matsavelas-2.3", "matsavelas-2.2"]
    assert "Confirmed cause: The group totals" in str(result)
    assert "22364" in str(result) and "22071" in str(result)
    assert len(json.loads(json.dumps(jsonable(result), allow_nan=False))["rows"]) == len(result)


def test_a_pasted_recipe_gives_the_same_numbers(capsys):
    names = {}
    exec(thesis.recipe("matsavelas-3.3"), names)
    computed = bz.reproduce("matsavelas-3.3").set_index("quantity")["computed"]
    assert names["results"]["intercept"]["mean"] == computed["intercept mean"]
    assert "success probability" in capsys.readouterr().out


def test_recipes_keep_to_the_public_interface():
    for entry in thesis.entries().index:
        lines = [line for line in thesis.recipe(entry).splitlines() if "from bayeszoo" in line]
        assert set(lines) <= {"from bayeszoo.thesis import stand_ins"}
        assert not any(inner in thesis.recipe(entry) for inner in ("._", ".problem", ".posterior."))


def test_every_figure_is_in_the_report(tmp_path):
    drawn = {name: entry.figures for name, entry in catalog().items() if entry.figures}
    result = bz.reproduce(drawn, out=tmp_path / "new" / "folder", workers=1)
    folder = tmp_path / "new" / "folder"
    assert result.ok
    assert (folder / "report.html").read_text("utf-8").count("data:image/png") == 14
    table = pd.read_csv(folder / "tables" / "olid-3.3.csv")
    computed = result.query("id == 'olid-3.3'")["computed"]
    assert table["computed"].tolist() == pytest.approx(computed.tolist(), rel=1e-12)
    assert r"intercept 2.5\% & 5.39 &" in (folder / "tables" / "olid-3.3.tex").read_text()
    assert "| intercept 2.5% | 5.39 |" in (folder / "tables" / "olid-3.3.md").read_text()


def test_a_failing_recipe_loses_nothing_else(tmp_path, monkeypatch):
    ids = ["matsavelas-2.2", "olid-s2.2"]
    bz.reproduce(ids, out=tmp_path)
    before = (tmp_path / "tables" / "matsavelas-2.2.csv").read_text()
    monkeypatch.setattr(matsavelas_2_2, "run", fail)
    with pytest.warns(bz.BayesZooWarning, match="matsavelas-2.2 failed: out of order"):
        result = bz.reproduce(ids, out=tmp_path, workers=1)
    assert result["verdict"].unique().tolist() == ["failed", "matches"] and not result.ok
    assert (tmp_path / "tables" / "matsavelas-2.2.csv").read_text() == before


def test_a_failing_figure_or_file_keeps_the_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(olid_s2_3, "beta_priors", fail)
    (tmp_path / "tables" / "olid-s2.3.md").mkdir(parents=True)
    with pytest.warns(bz.BayesZooWarning):
        result = bz.reproduce("olid-s2.3", out=tmp_path)
    assert len(result.problems) == 2 and result["computed"].notna().all()


def test_mistakes_are_refused_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.import_module("bayeszoo.thesis.recomputing"), "run_all", fail)
    (tmp_path / "file").touch()
    words = pd.DataFrame({"Age": ["old"], "HomeRooms": [3], "HHIncomeMid": [100]})
    for arguments, message in [
        ({"ids": "matsavelas3.7"}, "Did you mean 'matsavelas-3.7'"),
        ({"ids": []}, "No entry"),
        ({"seed": -1}, "seed"),
        ({"out": tmp_path / "file"}, "as a folder"),
        ({"nhanes": "birthwt"}, "no column 'HomeRooms'"),
        ({"nhanes": words}, "must hold numbers"),
    ]:
        with pytest.raises(bz.BayesZooError, match=message):
            bz.reproduce(**arguments)


def test_the_manual_lists_every_cause():
    manual = (Path(__file__).parents[2] / "docs" / "theses.md").read_text("utf-8")
    assert [
        one.id for one in catalog().values() if one.causes and f"`{one.id}`" not in manual
    ] == []
