import json
import re

import numpy as np
import pytest

import bayeszoo as bz
from bayeszoo.cli import main
from bayeszoo.engines import bind
from bayeszoo.fits.fitting import prepare
from bayeszoo.fits.stan_export import export_stan
from bayeszoo.problems.catalog import load_model
from bayeszoo.problems.stan_data import check_data

STATED = {
    "Intercept": "logistic(1, 3)",
    "lwt": "student_t(3, 0, 1) T[-1, 2]",
    "sigma^2": "gamma(2, 1e-5)",
}
CASES = [
    *((name, load_model(name).declaration["example"]) for name in bz.models().index),
    ("linear", {"data": "birthwt", "formula": "bwt ~ lwt + age", "priors": STATED}),
    ("linear", {"data": "birthwt", "formula": "bwt ~ lwt", "defaults": "conjugate"}),
    ("poisson", {"data": "epil", "formula": "y ~ s(age) + mo(period) + (1 + V4 | subject)"}),
]


@pytest.mark.parametrize(("model", "asked"), CASES)
def test_the_exported_program_has_the_same_density(model, asked, tmp_path):
    problem = prepare(model, **asked)
    source = export_stan(problem, tmp_path).read_text()
    ours, theirs = (
        problem.bind(),
        bind(source, check_data(source, tmp_path / "data.json"), "embedded"),
    )
    points = problem.start_for(ours) + np.random.default_rng(1).normal(0, 0.2, (4, ours.dim))
    np.testing.assert_allclose(theirs.log_density(points), ours.log_density(points), rtol=1e-10)
    assert "#include" not in source


def test_a_plain_fit_exports_a_plain_program_with_the_same_answers(tmp_path, engine):
    fit = bz.fit("logistic", "birthwt", "low ~ lwt + smoke", seed=1)
    program = fit.export_stan(tmp_path / "new")
    code = re.sub(r"//.*", "", program.read_text())
    assert not re.search(r"\bif\b|effect|_prior|weight", code)
    again = bz.fit(program, program.with_name("data.json"), seed=2, engine=engine)
    betas = again.summary().loc[["beta[1]", "beta[2]", "beta[3]"]]
    gaps = (betas["mean"].to_numpy() - fit.summary()["mean"]) / fit.summary()["sd"]
    assert gaps.abs().max() < 0.1
    assert again.evidence().reliable
    assert again.evidence().log_z == pytest.approx(fit.evidence().log_z, abs=0.01)
    assert again.loo().elpd == pytest.approx(fit.loo().elpd, abs=0.3)


def test_the_command_keeps_an_edited_program_and_a_label_stays_a_comment(tmp_path, capsys):
    rows = bz.load_data("birthwt")
    rows["kind"] = np.where(rows["smoke"], "z\n} model { reject(1); }", "a")
    saved = bz.fit("logistic", rows, "low ~ kind", seed=1).save(tmp_path / "a.nc")
    command = ["export-stan", str(saved), str(tmp_path), "--json"]
    assert main(command) == 0
    program = tmp_path / "model.stan"
    assert json.loads(capsys.readouterr().out)["program"] == str(program)
    assert "reject" not in re.sub(r"//.*", "", program.read_text())
    program.write_text("edited")
    assert main(command) == 2
    assert program.read_text() == "edited"
