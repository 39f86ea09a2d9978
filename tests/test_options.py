"""No call or command ignores what it was asked."""

import inspect
import json
import pickle

import numpy as np
import pandas as pd
import pytest

import bayeszoo as bz
from bayeszoo.cli import main
from bayeszoo.fits import fitting


@pytest.fixture(scope="module")
def fit():
    return bz.fit("logistic", "birthwt", "low ~ lwt + smoke", seed=1)


@pytest.fixture(scope="module")
def saved(fit, tmp_path_factory):
    return str(fit.save(tmp_path_factory.mktemp("options") / "fit.nc"))


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def takes_any_keyword(function):
    return any(
        one.kind is one.VAR_KEYWORD for one in inspect.signature(function).parameters.values()
    )


def test_every_public_function_and_method_refuses_an_unknown_keyword(fit):
    functions = [getattr(bz, name) for name in bz.__all__]
    functions = [one for one in functions if inspect.isfunction(one)]
    for result in (fit, fit.loo(), fit.maximum_likelihood(), bz.mcnemar("votes")):
        names = [name for name in dir(type(result)) if not name.startswith("_")]
        functions += [
            getattr(result, name)
            for name in names
            if inspect.isfunction(getattr(type(result), name)) and name not in vars(result)
        ]
    closed = [one for one in functions if not takes_any_keyword(one)]
    assert len(closed) > 60
    for function in closed:
        with pytest.raises(bz.BayesZooError, match="has no option 'nonsense'"):
            function(nonsense=1)


def test_a_mistyped_option_gets_a_suggestion(fit):
    model = ("logistic", "birthwt")
    for call, meant in [
        (lambda: fit.loo(refti=True), "refit"),
        (lambda: bz.compare(fit, fit, priors=[0.5, 0.5]), "prior"),
        (lambda: fit.sensitivity(worker=1), "workers"),
        (lambda: fit.evidences(target=0.1), "target_error"),
        (lambda: fit.plot("forest", ratio=True), "ratios"),
        (lambda: bz.fit(*model, "low ~ lwt", chain=2), "chains"),
        (lambda: bz.search(*model, "low ~ lwt", sucess=1), "success"),
        (lambda: bz.compare_formulas(*model, ["low ~ 1", "low ~ lwt"], sucess=1), "success"),
    ]:
        with pytest.raises(bz.BayesZooError, match=f"Did you mean '{meant}'"):
            call()
    with pytest.raises(bz.BayesZooError, match="workers must"):
        fit.loo(workers=0)
    assert pickle.loads(pickle.dumps(bz.compare)) is bz.compare


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(bz.BayesZooWarning, match="improper") as caught:
        formulas = ["low ~ 1", "low ~ smoke"]
        bz.compare_formulas("logistic", "birthwt", formulas, priors={"smoke": "flat"}, seed=1)
    assert caught[0].filename == __file__


def test_every_result_is_plain_json(fit):
    results = [fit, fit.loo(), fit.waic(), fit.maximum_likelihood(), fit.evidence()]
    results += [bz.mcnemar("votes"), bz.kappa("votes"), bz.describe_model("gamma")]
    for result in results:
        assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()
    assert fit.to_dict()["summary"][2]["mean"] == fit.summary()["mean"].iloc[2]
    json.dumps(bz.compare(fit, fit).to_dict())


def test_a_table_file_holds_what_was_asked_for(fit, saved):
    def written(*options, index=0):
        assert main(["show", saved, *options]) == 0
        return pd.read_csv("t.csv", index_col=index)

    odds, effects = np.exp(fit.draws["smoke"]).mean(), fit.marginal_effects()["mean"]
    assert written("--ratios", "--table", "t.csv")["mean"]["smoke"] == pytest.approx(odds)
    assert list(written("--effects", "--table", "t.csv")["mean"]) == pytest.approx(list(effects))
    both = written("--ratios", "--effects", "--table", "t.csv", index=[0, 1])["mean"]
    assert both["ratios", "smoke"] == pytest.approx(odds)
    assert list(both["effects"]) == pytest.approx(list(effects))
    assert "r_hat" in written("--ratios", "--table", "summary=t.csv")
    assert list(written("--ml", "--table", "t.csv")) == list(fit.maximum_likelihood().table)
    loo = written("--loo", "--table", "loo=t.csv", index=None)
    assert loo["elpd"][0] == pytest.approx(fit.loo().elpd)


@pytest.mark.parametrize(
    ("options", "kind", "settings"),
    [
        ("--ratios --plot p.png", "forest", {"ratios": True}),
        ("--ratios --effects --plot forest=p.png", "forest", {"ratios": True}),
        ("--ratios --plot posterior=p.png", "posterior", {"ratios": True}),
        ("--effects --plot p.png", "effect", {"x": None, "by": None}),
        ("--plot-x lwt --plot p.png", "effect", {"x": "lwt", "by": None}),
        ("--plot p.png", None, {}),
    ],
)
def test_a_plot_shows_what_was_asked_for(saved, monkeypatch, options, kind, settings):
    drawn = []
    monkeypatch.setattr(bz.Fit, "plot", lambda _, kind, path, **rest: drawn.append((kind, rest)))
    assert main(["show", saved, *options.split()]) == 0
    assert drawn == [(kind, settings)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("show FIT --ratios --effects --plot p.png", "--plot forest=p.png or"),
        ("show FIT --plot-by smoke --plot trace=p.png", "need an effect plot"),
        ("compare FIT FIT --draws 1000", "--draws has no effect"),
        ("compare FIT FIT --seed 3", "--seed has no effect"),
        ("predict FIT --decimal ,", "--decimal has no effect"),
        ("models --source", "--source has no effect"),
        ("reproduce --list --out here", "--out has no effect"),
        ("fit logistic birthwt low~lwt --prior lwt=flat --evidence", "lwt is improper"),
    ],
)
def test_an_option_that_cannot_be_met_is_refused_before_sampling(
    saved, capsys, monkeypatch, line, message
):
    monkeypatch.delattr(fitting, "fit_problem")
    assert main([saved if word == "FIT" else word for word in line.split()]) == 2
    assert message in capsys.readouterr().err


def test_a_repeated_option_is_refused(saved, capsys):
    with pytest.raises(SystemExit):
        main(["show", saved, "--contrasts", "race", "--contrasts", "smoke"])
    assert "--contrasts is given twice" in capsys.readouterr().err
