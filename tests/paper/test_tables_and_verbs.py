import json
import math

import numpy as np
import pandas as pd
import pytest

import bayeszoo as bz
from bayeszoo.cli import main
from bayeszoo.display import estimate_text, jsonable

pytestmark = pytest.mark.filterwarnings("ignore::bayeszoo.BayesZooWarning")
COUNTS = [[20, 10], [8, 25]]


@pytest.fixture(scope="module")
def fits():
    formulas = {"Crude": "low ~ smoke", "Adjusted": "low ~ smoke + race"}
    return {k: bz.fit("logistic", "birthwt", x, seed=1, draws=500) for k, x in formulas.items()}


@pytest.mark.parametrize(
    ("ends", "text"),
    [
        ((1.781, 2.094, 2.456), "2.09 [1.78, 2.46]"),
        ((1.00012, 1.00021, 1.00033), "1.00021 [1.00012, 1.00033]"),
        ((-448.2, -0.3, 443.9), "0 [-448, 444]"),
        ((0.00012, 0.02, 0.5), "0.02 [0.00012, 0.50]"),
        ((1e-12, 2e-12, 3e-12), "2.0e-12 [1.0e-12, 3.0e-12]"),
        ((2.0, 50.0, math.inf), "50.0 [2.0, inf]"),
        ((math.nan,) * 3, "not estimable"),
    ],
)
def test_an_estimate_keeps_the_digits_that_matter(ends, text):
    assert estimate_text(*ends) == text


def test_a_fit_gives_ratios_under_plain_headings(fits):
    fit = fits["Adjusted"]
    low, median, high = np.quantile(np.exp(fit.draws["race[black]"]), [0.05, 0.5, 0.95])
    found = fit.table(level=0.9, digits=1).loc["race (black vs white)", "Odds ratio [90% CrI]"]
    assert found == f"{median:.1f} [{low:.1f}, {high:.1f}]"
    assert "Intercept" not in fit.table().index
    assert "Intercept" in fit.table(ratios=False)["Coefficient [95% CrI]"]


def test_fits_stand_side_by_side(fits):
    table = bz.table(fits)
    assert list(table) == ["Crude", "Adjusted"]
    assert table.loc["race (other vs white)", "Crude"] == ""
    assert list(table["Adjusted"]) == list(fits["Adjusted"].table().iloc[:, 0])
    assert table.equals(bz.table(bz.compare(fits)))
    assert list(bz.table(list(fits.values()))) == ["Model 1", "Model 2"]
    assert len(bz.table(fits, focus="race")) == 2


def test_a_comparison_says_which_way_the_evidence_points(fits):
    found = bz.compare(fits)
    best, other = found["log_z"].sort_values(ascending=False).index
    table, gap = found.table(), found["log_z"][best] - found["log_z"][other]
    assert float(table.loc[other, "Bayes factor against"]) == pytest.approx(np.exp(gap), 0.005)
    assert table.loc[other, "Evidence"].endswith(" against")
    assert list(table.loc[best, ["Bayes factor against", "Evidence"]]) == ["1", "best supported"]
    found["log_z"] = [-12345.6781, -12345.6784]
    assert list(found.table().iloc[:, 0]) == ["-12345.6781", "-12345.6784"]
    found["reliable"] = [True, False]
    assert set(found.table()["Evidence"]) == {"unreliable"}


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fits: bz.table([]), "fits in a list"),
        (lambda fits: bz.table(pd.DataFrame()), "export_table"),
        (lambda fits: bz.table(fits, focus="age"), "Unknown focus"),
        (lambda fits: bz.table(fits, digits=-1), "digits"),
        (lambda fits: fits["Crude"].table(lvl=0.9), "no lvl"),
        (lambda fits: fits["Crude"].table("t.pdf"), "suffix"),
        (lambda fits: bz.mcnemar(COUNTS).table(focus="a"), "no focus"),
    ],
)
def test_mistakes_are_named(fits, ask, message):
    with pytest.raises(bz.BayesZooError, match=message):
        ask(fits)


RESULTS = {
    "comparison": bz.compare,
    "effects": lambda fits: fits["Adjusted"].contrasts("smoke", by="race", scale="ratio"),
    "checks": lambda fits: fits["Adjusted"].check(),
    "hypotheses": lambda fits: fits["Crude"].test("smoke = 0", "smoke > 0"),
    "terms": lambda fits: fits["Crude"].test_terms(),
    "search": lambda _: bz.search("linear", "birthwt", "bwt ~ log(lwt) + race", seed=1),
    "independence": lambda _: bz.independence(COUNTS, "all"),
    "proportions": lambda _: bz.two_proportions([3, 9], [20, 20]),
    "mcnemar": lambda _: bz.mcnemar(COUNTS),
    "symmetry": lambda _: bz.symmetry(COUNTS),
    "goodness_of_fit": lambda _: bz.goodness_of_fit([10, 20, 30]),
    "ab_test": lambda _: bz.ab_test([3, 9, 12], [50, 50, 50]),
    "trend": lambda _: bz.trend([[5, 8, 12], [9, 6, 3]], sampling="joint"),
    "stratified": lambda _: bz.stratified([COUNTS, [[5, 6], [7, 9]]]),
    "design": lambda _: bz.design("two_proportions", [0.2, 0.5], [40, 80], studies=100),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_every_result_has_the_verbs_and_opens_again(fits, kind, tmp_path):
    result = RESULTS[kind](fits)
    opened = bz.load(result.save(tmp_path / "result.nc"))
    assert type(opened) is type(result)
    assert jsonable(opened) == jsonable(result)
    assert repr(opened) == repr(result)
    pd.testing.assert_frame_equal(opened.summary(), result.summary())
    pd.testing.assert_frame_equal(opened.table(), result.table())
    assert all(isinstance(cell, str) for cell in result.table().to_numpy().ravel())
    assert result.plots()
    with pytest.raises(bz.DataError, match=r"bayeszoo\.load"):
        bz.load_fit(tmp_path / "result.nc")


def test_effects_are_found_again_under_other_priors(fits, tmp_path):
    def ask(fit):
        return fit.contrasts("smoke", by="race", scale="ratio").differences()

    priors = {"beta": "normal(0, 0.1)"}
    opened = bz.load(ask(fits["Adjusted"]).save(tmp_path / "effects.nc"))
    found = opened.sensitivity(priors=[priors], workers=1)
    tight = bz.fit("logistic", "birthwt", "low ~ smoke + race", priors=priors, seed=1, draws=500)
    np.testing.assert_allclose(found["50%"], ask(tight)["50%"])
    assert (found["sd"].to_numpy() < opened["sd"].to_numpy() / 10).all()


def test_a_saved_search_can_still_fit_and_holds_no_other_column(tmp_path):
    data = bz.load_data("birthwt").assign(mother_name="Private")
    found = bz.search("linear", data, "bwt ~ lwt + smoke", seed=1)
    path = found.save(tmp_path / "search.nc")
    assert b"Private" not in path.read_bytes()
    assert b"mother_name" not in path.read_bytes()
    pd.testing.assert_frame_equal(bz.load(path).best().summary(), found.best().summary())


def test_only_listed_classes_are_built_from_a_file(tmp_path):
    from bayeszoo.fits.storage import save_record

    save_record({"result": {"Popen": {"args": "true"}}}, tmp_path / "other.nc")
    with pytest.raises(bz.DataError, match="damaged"):
        bz.load(tmp_path / "other.nc")


def test_a_tests_table_still_has_its_counts():
    result = bz.mcnemar(COUNTS)
    assert (result.table.dropped, result.table.counts.tolist()) == (0, COUNTS)


def test_the_command_line_gives_the_same(fits, tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit = fits["Adjusted"]
    fit.save("fit.nc")
    assert main(["show", "fit.nc", "--focus", "race", "--json", "--table", "t.csv"]) == 0
    paper = json.loads(capfd.readouterr().out)["paper"]
    assert paper["paragraph"] == fit.paragraph("race")
    assert paper["table"] == jsonable(fit.table(focus="race"))
    assert pd.read_csv("t.csv").to_dict("records") == paper["table"]
    assert main(["show", "fit.nc", "--contrasts", "smoke", "--table", "t.xlsx"]) == 0
    assert pd.read_excel("t.xlsx").iloc[0, 1] == fit.contrasts("smoke").table().iloc[0, 0]
    capfd.readouterr()
    assert main(["mcnemar", "votes", "--paper", "--json", "--save", "test.nc"]) == 0
    first = capfd.readouterr().out
    assert main(["show", "test.nc", "--paper", "--json"]) == 0
    assert capfd.readouterr().out == first
    assert main(["show", "test.nc", "--loo"]) == 2
