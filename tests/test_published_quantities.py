import math

import numpy as np
import pytest

import bayeszoo as bz


def test_the_mode_of_a_rate_is_that_of_its_log():
    fit = bz.fit("poisson_gamma", "liverpool", "goals", priors={"rate": "gamma(4.5, 2)"}, seed=1)
    assert fit.mode().loc["rate"].tolist() == pytest.approx([93.5 / 40, math.sqrt(93.5) / 40], 1e-4)


def test_the_mode_under_a_flat_prior_is_the_textbook_estimate():
    priors = {"Intercept": "flat", "beta": "flat"}
    mode = bz.fit("logistic", "orings", "failure ~ temperature", priors=priors, seed=1).mode()
    assert mode.to_numpy() == pytest.approx(np.array([[15.0429, 7.3786], [-0.2322, 0.1082]]), 1e-3)


def test_a_comparison_can_be_read_against_any_model():
    formulas = {"none": "low ~ 1", "smoke": "low ~ smoke", "both": "low ~ smoke + ht"}
    comparison = bz.compare_formulas("logistic", "birthwt", formulas, seed=1)
    table = comparison.relative_to("none")
    gaps = comparison.fits["smoke"].loo().pointwise - comparison.fits["none"].loo().pointwise
    log_bf = comparison["log_z"]["smoke"] - comparison["log_z"]["none"]
    assert table.loc["none"].tolist() == [0, 0, 0]
    assert table.loc["smoke"].tolist() == pytest.approx(
        [log_bf, gaps.sum(), gaps.std(ddof=1) * math.sqrt(189)]
    )
    with pytest.raises(bz.BayesZooError, match="Did you mean 'smoke'"):
        comparison.relative_to("smok")


def test_criteria_can_skip_leave_one_out():
    fit = bz.fit("logistic", "orings", "failure ~ temperature", seed=1)
    quick, whole = fit.criteria(loo=False), fit.criteria()
    assert math.isnan(quick["looic"]) and math.isfinite(whole["looic"])
    assert quick.drop("looic").tolist() == pytest.approx(whole.drop("looic").tolist())
