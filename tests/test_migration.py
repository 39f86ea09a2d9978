"""Fits saved by released versions, beside the results that those versions gave."""

import json
from pathlib import Path

import numpy as np
import pytest

import bayeszoo as bz

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"
RESULTS = json.loads((FIXTURES / "results.json").read_text())
pytestmark = pytest.mark.filterwarnings("ignore::bayeszoo.errors.BayesZooWarning")


@pytest.mark.parametrize("name", RESULTS)
def test_a_format_1_fit_gives_the_results_that_it_gave(name, tmp_path):
    fit, then = bz.load_fit(FIXTURES / f"{name}.nc"), RESULTS[name]
    fit = bz.load_fit(fit.save(tmp_path / "format-2.nc"))
    assert fit.priors == then["priors"]
    assert fit.summary()["mean"].to_dict() == pytest.approx(then["mean"], rel=1e-9)
    assert fit.summary()["sd"].to_dict() == pytest.approx(then["sd"], rel=1e-9)
    evidence = fit.evidence()
    allowed = 1e-9 + 4 * np.hypot(evidence.mcse, then["mcse"])
    assert evidence.log_z == pytest.approx(then["log_z"], abs=allowed)
    assert fit.loo().elpd == pytest.approx(then["elpd"], abs=0.1)
    predicted = fit.predict(then["new"])[
        "mean" if not fit.problem.categories else fit.problem.categories[0]
    ]
    assert predicted.iloc[:2].tolist() == pytest.approx(then["predicted"], rel=1e-7)


@pytest.mark.parametrize("name", ["linear", "multinomial", "ordinal-groups", "declared-groups"])
def test_a_migrated_regression_answers_new_questions(name):
    fit = bz.load_fit(FIXTURES / f"{name}.nc")
    assert np.isfinite(fit.marginal_effects()["mean"]).all()
    assert fit.prior_draws().summary().index.equals(fit.summary().index)
    # Laying no prior over its own builds the problem afresh, so it must get the same defaults.
    again = fit.sensitivity(priors=[{}]).iloc[0]
    assert again["log_z"] == pytest.approx(fit.evidence().log_z, abs=1e-6)
    assert fit.sensitivity([2.0])["log_z"].notna().all()


def test_a_migrated_fit_predicts_a_new_group():
    fit = bz.load_fit(FIXTURES / "sleep-groups.nc")
    spread = fit.predict({"Days": 0, "Subject": [308, 999]})["sd"]
    summary = fit.summary()
    between = np.hypot(*summary.loc["sd(Intercept | Subject)", ["mean", "sd"]])
    assert spread[1] == pytest.approx(np.hypot(between, summary.loc["Intercept", "sd"]), rel=0.15)
    assert spread[0] < spread[1]


def test_the_conjugate_defaults_give_the_evidence_of_format_1():
    old = bz.load_fit(FIXTURES / "sleep-linear.nc")
    new = bz.fit("linear", "sleepstudy", old.problem.request.formula, defaults="conjugate", seed=1)
    assert new.evidence().log_z == pytest.approx(old.evidence().log_z, abs=1e-9)


def test_a_copy_of_a_released_program_still_takes_group_terms(tmp_path):
    import xarray as xr

    with xr.open_dataset(FIXTURES / "declared-groups.nc", group="bayeszoo") as stored:
        problem = json.loads(stored["document"].to_numpy().tobytes())[1][1]
    (tmp_path / "mine.stan").write_text(problem["model"][1]["source"])
    (tmp_path / "mine.toml").write_text('inputs = "regression"\nresponse = "count"\n')
    asked = {"priors": {"Intercept": "normal(0, 5)", "beta": "normal(0, 1)"}, "seed": 1}
    mine, ours = (
        bz.fit(model, "cbpp", "incidence ~ size + (1 | herd)", **asked).evidence()
        for model in (tmp_path / "mine.stan", "poisson")
    )
    assert mine.log_z == pytest.approx(ours.log_z, abs=4 * np.hypot(mine.mcse, ours.mcse))
