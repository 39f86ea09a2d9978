"""What every model in the zoo must do, run on its own example."""

import json
import re

import numpy as np
import pytest

import bayeszoo as bz
from bayeszoo.display import jsonable
from bayeszoo.fits.evidence import prior_mass
from bayeszoo.fits.fitting import prepare
from bayeszoo.problems.catalog import load_model
from bayeszoo.problems.shapes import data_of

pytestmark = pytest.mark.parametrize("name", bz.models().index)


def example(name):
    return dict(load_model(name).declaration["example"])


def test_the_example_fits_scores_predicts_and_saves(name, tmp_path, capfd):
    fit = bz.fit(name, **example(name), seed=1)
    summary = fit.summary()
    assert not fit.diagnostics.problems
    assert summary.index.is_unique
    assert fit.evidence().reliable
    assert np.isfinite([fit.loo().elpd, fit.waic().elpd, fit.criteria()["dic"]]).all()
    assert (
        len(fit.predict())
        == len(fit.predict_draws(kind="observation").T)
        == len(data_of(fit.problem))
    )
    assert "Priors" in str(fit)
    json.dumps(jsonable(fit), allow_nan=False)
    assert fit.sensitivity([1.0])["log_z"].iloc[0] == pytest.approx(fit.evidence().log_z, abs=0.05)
    loaded = bz.load_fit(fit.save(tmp_path / "fit.nc"))
    assert str(loaded) == str(fit)
    assert loaded.evidence().log_z == pytest.approx(fit.evidence().log_z, abs=1e-9)
    assert loaded.predict().equals(fit.predict())
    assert capfd.readouterr().err == ""


def test_the_pointwise_terms_add_up_to_the_likelihood(name):
    fit = bz.fit(name, **example(name), seed=1, draws=500)
    points = fit.posterior.points[:20]
    likelihood = fit.density.log_density(points) - fit.problem.prior().log_density(points)
    pointwise = fit.log_likelihood()[:20] @ fit.problem.observations.frequency
    np.testing.assert_allclose(pointwise, likelihood, rtol=1e-9)


def test_the_default_prior_integrates_to_one(name):
    problem = prepare(name, **example(name)).without_data()
    mass = prior_mass(problem.prior(), seed=1)
    if "prior_mass" in problem.model.declaration:
        # The fit divides by this estimate, so it need only be finite and precise.
        assert mass.reliable and mass.mcse < 0.05
    else:
        assert mass.mcse < 0.03
        assert mass.log_z == pytest.approx(0, abs=1e-6 + 4 * mass.mcse)


def test_the_evidence_agrees_with_a_run_of_nuts(name):
    usual = bz.fit(name, **example(name), seed=1).evidence()
    other = bz.fit(name, **example(name), seed=2, method="nuts").evidence("importance")
    assert usual.log_z == pytest.approx(other.log_z, abs=4 * np.hypot(usual.mcse, other.mcse))


def test_the_program_keeps_its_constants(name):
    code = re.sub(r"//.*", "", load_model(name).source)
    assert not re.search(r"~|_lup[dm]f", code)


@pytest.mark.cmdstan
def test_cmdstan_gives_the_same_answers(name):
    here, there = (bz.fit(name, **example(name), seed=1, engine=e) for e in ("embedded", "cmdstan"))
    points = here.posterior.points[:50]
    np.testing.assert_allclose(
        there.density.log_density(points), here.density.log_density(points), rtol=1e-9
    )
    first, second = here.evidence("bridge"), there.evidence("bridge")
    assert first.log_z == pytest.approx(
        second.log_z, abs=1e-6 + 4 * np.hypot(first.mcse, second.mcse)
    )
    assert there.loo().elpd == pytest.approx(here.loo().elpd, abs=0.5 + 0.1 * here.loo().p)
    np.testing.assert_allclose(
        there.predict().iloc[:, 0], here.predict().iloc[:, 0], rtol=0.05, atol=0.02
    )
    sampled = bz.fit(name, **example(name), seed=1, engine="cmdstan", method="nuts").summary()
    gaps = (sampled["50%"] - here.summary()["50%"]) / sampled["sd"]
    assert gaps.abs().max() < 0.25
