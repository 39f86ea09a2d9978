import numpy as np
import pytest

import bayeszoo as bz
from bayeszoo.engines import bind
from bayeszoo.fits.fitting import prepare
from bayeszoo.stan.pruning import pruned


@pytest.mark.parametrize(
    ("model", "outcome"),
    [
        ("logistic", "low"),
        ("probit", "low"),
        ("linear", "bwt"),
        ("poisson", "ftv"),
        ("negative_binomial", "ftv"),
        ("ordinal", "ftv"),
    ],
)
def test_a_pruned_regression_computes_what_the_whole_one_does(model, outcome):
    problem = prepare(model, bz.load_data("birthwt"), f"{outcome} ~ age + smoke")
    shorter = pruned(problem.source, (("G", 0), ("Q", 0), ("U", 0)))
    assert "group_effects" in problem.source
    assert "group_effects" not in shorter
    whole, cut = (bind(text, problem.data(pointwise=True)) for text in (problem.source, shorter))
    points = problem.start_for(whole) + np.random.default_rng(1).normal(0, 0.3, (5, whole.dim))
    for ours, expected in zip(cut.gradient(points), whole.gradient(points), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-12)
    np.testing.assert_allclose(cut.generate(points)["log_lik"], whole.generate(points)["log_lik"])


@pytest.mark.parametrize(
    "statement",
    [
        "if (G > 0 || 1) target += a;",
        "if (G > 0 && 0 || 1) target += a;",
        "if (G > 0 - 1) target += a;",
    ],
)
def test_a_statement_that_can_still_run_is_kept(statement):
    source = f"data {{ int G; }} parameters {{ real a; }} model {{ {statement} }}"
    assert pruned(source, (("G", 0),)) == source
