"""What is done to save time on many rows stays within a tenth of a posterior sd."""

import numpy as np
import pandas as pd
import pytest

import bayeszoo as bz
from bayeszoo.fits import prediction
from bayeszoo.fits.effects import estimating


def simulated(model, count, draws=1000):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.lognormal(size=count), "f": rng.choice(list("abc"), count)})
    latent = np.log(rows.x) + (rows.f == "b") + rng.logistic(size=count)
    rows["y"] = np.digitize(latent, [-1, 1] if model == "ordinal" else [0])
    return bz.fit(model, rows, "y ~ log(x) * f", seed=1, draws=draws)


def errors(found, truth):
    columns = ["mean", "sd", "2.5%", "50%", "97.5%"]
    return (found[columns] - truth[columns]).div(truth["sd"], axis=0).abs().to_numpy()


@pytest.mark.parametrize("model", ["logistic", "ordinal"])
def test_effects_from_some_rows(model, monkeypatch):
    fit = simulated(model, 200, draws=250)
    monkeypatch.setattr(estimating, "_BUDGET", np.inf)
    truth = fit.marginal_effects()
    monkeypatch.setattr(estimating, "_BUDGET", 0)
    assert 1e-6 < errors(fit.marginal_effects(), truth).max() < 0.1


def test_predictions_from_a_normal_posterior(monkeypatch):
    large, small = simulated("logistic", 3000), simulated("logistic", 40)
    rows = large.problem.frame.head(300)
    truths = large.predict(rows), small.predict(rows)
    monkeypatch.setattr(prediction, "_MOST_DRAWN", 0)
    assert 1e-6 < np.sqrt(np.mean(errors(large.predict(rows), truths[0]) ** 2, axis=0)).max() < 0.1
    pd.testing.assert_frame_equal(small.predict(rows), truths[1])


def test_a_mean_that_needs_more_than_the_linear_predictors(tmp_path):
    program, _ = bz.new_model("bent", tmp_path)
    source = program.read_text().replace("y_mean = eta;", "y_mean = eta + square(X[:, 2]);")
    program.write_text(source)
    births = bz.load_data("birthwt")
    fit = bz.fit(program, births, "bwt ~ age", seed=1, engine="embedded")
    found = fit.marginal_effects().draws["age"]
    np.testing.assert_allclose(found, fit.draws.age + 2 * births.age.mean(), atol=1e-4)
