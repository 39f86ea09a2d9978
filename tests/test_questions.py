import numpy as np
import pytest
from scipy import special, stats

import bayeszoo as bz


@pytest.fixture(scope="module")
def fit():
    return bz.fit("logistic", "birthwt", "low ~ lwt + smoke * race", seed=1)


def test_hypotheses_count_the_draws(fit):
    d = fit.draws
    truths = {
        "smoke > 0": d.smoke > 0,
        "-0.02 < lwt < -1e-2": d.lwt.between(-0.02, -0.01),
        "abs(smoke:race[black]) < 0.5": d["smoke:race[black]"].abs() < 0.5,
        "exp(smoke) > 2 and race[black] - race[other] >= 0": (d.smoke > np.log(2))
        & (d["race[black]"] >= d["race[other]"]),
        "smoke < log(2) or lwt > 0": (d.smoke < np.log(2)) | (d.lwt > 0),
    }
    assert {text: fit.probability(text) for text in truths} == {
        k: v.mean() for k, v in truths.items()
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("smok > 0", "Did you mean 'smoke'"),
        ("race[blak] > 0", r"Did you mean 'race\[black\]'"),
        ("smoke == 0", "probability zero"),
        ("smoke", "is a comparison"),
        ("log(lwt) > 0", "undefined"),
        ("open('x') > 0", "cannot call"),
    ],
)
def test_bad_hypotheses_are_explained(fit, text, message):
    with pytest.raises(bz.BayesZooError, match=message):
        fit.probability(text)


def test_marginal_effects_and_contrasts_match_the_formula(fit, births):
    beta = fit.draws.to_numpy()

    def risk(lwt=births.lwt, smoke=births.smoke, race=births.race):
        black, other = race == "black", race == "other"
        design = np.column_stack(
            np.broadcast_arrays(1, lwt, smoke, black, other, smoke * black, smoke * other)
        )
        return special.expit(beta @ design.T)

    effects = fit.marginal_effects()["mean"]
    assert effects["lwt"] == pytest.approx((beta[:, 1:2] * risk() * (1 - risk())).mean(), rel=1e-4)
    assert effects["smoke[1 - 0]"] == pytest.approx((risk(smoke=1) - risk(smoke=0)).mean())
    gap = (risk(race="other") - risk(race="black")).mean(axis=1)
    assert tuple(fit.contrasts("race").loc["other - black", ["mean", "sd"]]) == pytest.approx(
        (gap.mean(), gap.std(ddof=1))
    )


def test_effects_on_categories_sum_to_zero():
    fit = bz.fit("ordinal", "housing", "Sat ~ Infl", weights="Freq", seed=1)
    effects = fit.contrasts("Infl")["mean"].filter(like="High - Low")
    assert effects.sum() == pytest.approx(0, abs=1e-9)
    assert effects["High - Low: High"] == pytest.approx(0.28, abs=0.03)


def test_intervals_and_ratios(fit):
    equal, dense = (fit.summary(0.9, kind, ratios=True).loc["smoke"] for kind in ("equal", "hdi"))
    ratio = np.exp(fit.draws.smoke)
    assert tuple(equal[["5%", "95%"]]) == pytest.approx(tuple(ratio.quantile([0.05, 0.95])))
    assert ratio.between(dense.hdi_lower, dense.hdi_upper).mean() == pytest.approx(0.9, abs=0.003)
    assert dense.hdi_upper - dense.hdi_lower < equal["95%"] - equal["5%"]


def test_prior_predictive_draws_ignore_the_outcome():
    fit = bz.fit("logistic", "cbpp", "incidence ~ (1 | herd)", trials="size", seed=1).prior_draws()
    assert fit.summary().loc["sd(Intercept | herd)", "50%"] == pytest.approx(
        2 * stats.t(4).ppf(0.75), abs=0.1
    )
    share = fit.predict_draws(kind="observation").sum(axis=1) / bz.load_data("cbpp")["size"].sum()
    assert share.mean() == pytest.approx(0.5, abs=0.03)
