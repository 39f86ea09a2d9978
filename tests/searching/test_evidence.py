"""A model's evidence and posterior are the same in a search as in a fit of its own."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from scipy.special import softmax

import bayeszoo as bz
from bayeszoo.searching import sampled, scores

pytestmark = pytest.mark.filterwarnings("ignore::bayeszoo.errors.BayesZooWarning")


def births():
    frame = bz.load_data("birthwt")
    return frame.assign(
        kilos=frame["lwt"] * 0.45 + 3, one=7.0, times=1 + frame.index % 3, tries=1 + frame.index % 2
    )


ZERO = {"structural_zeros": [{"Class": "Crew", "Age": "Child"}]}
CASES = {
    "interaction": ("logistic", births, "low ~ race * smoke + lwt", {}),
    "aliased": ("logistic", births, "low ~ lwt + kilos + one", {"weights": "times"}),
    "trials": ("probit", births, "low ~ lwt + ht", {"trials": "tries"}),
    "offset": ("poisson", "lung_cancer", "cases ~ age + city + offset(log(population))", {}),
    "zeros": ("loglinear", "titanic", "Freq ~ Class + Age + Survived", ZERO),
    "people": ("loglinear", births, "~ race + smoke + low", {}),
    "linear": ("linear", births, "bwt ~ race * lwt + kilos + offset(age)", {"weights": "times"}),
    "nested": ("linear", births, "bwt ~ race / smoke + poly(age, 2)", {}),
}


@pytest.mark.parametrize("case", CASES)
def test_each_model_has_the_evidence_of_its_own_fit(case):
    model, data, formula, options = CASES[case]
    data = data() if callable(data) else data
    found = bz.search(model, data, formula, seed=1, workers=1, **options).models
    own = [bz.fit(model, data, one, seed=2, **options).evidence() for one in found["formula"]]
    log_z, mcse = np.array([(one.log_z, one.mcse) for one in own]).T
    assert (np.abs(found["log_z"] - log_z) <= 1e-7 + 5 * np.hypot(found["mcse"], mcse)).all()
    assert found["probability"].to_numpy() == pytest.approx(softmax(log_z), abs=0.005)
    assert found["probability"].is_monotonic_decreasing


@pytest.mark.parametrize(("rows", "noise"), [(5, 1.0), (8, 1e-4), (60, 1e-4), (60, 3.0)])
def test_linear_evidence_matches_quadrature_over_sigma(rows, noise):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 5)), columns=list("abcde"))
    frame["y"] = 7 + frame["a"] + noise * rng.normal(size=rows)
    found = bz.search("linear", frame, "y ~ .", seed=1)
    y, log_sigma = frame["y"].to_numpy(), np.linspace(-35, 12, 9401)
    variance = np.exp(2 * log_sigma)[:, None]
    prior = stats.halfcauchy(scale=y.std()).logpdf(np.exp(log_sigma)) + log_sigma
    for log_z, has in zip(found.models["log_z"], found.included.to_numpy(), strict=True):
        design = np.column_stack([np.ones(rows), frame.iloc[:, :5].to_numpy()[:, has]])
        axes = np.linalg.svd(design)[0]
        spread = np.where(np.arange(rows) < design.shape[1], rows * y.var(), 0)
        parts = stats.norm.logpdf(axes.T @ (y - y.mean()), 0, np.sqrt(variance + spread))
        truth = special.logsumexp(parts.sum(axis=1) + prior) + np.log(0.005)
        assert log_z == pytest.approx(truth, abs=1e-4)


def test_conjugate_evidence_is_a_student_t_density_even_with_more_terms_than_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(5, 7)), columns=list("yabcdef"))
    found = bz.search("linear", frame, "y ~ .", defaults="conjugate", seed=1)
    y = frame["y"].to_numpy()
    assert len(found.models) == 64
    for log_z, has in zip(found.models["log_z"], found.included.to_numpy(), strict=True):
        design = np.column_stack([np.ones(5), frame.iloc[:, 1:].to_numpy()[:, has]])
        shape = y.var() * (np.eye(5) + 5 * design @ np.linalg.pinv(design))
        assert log_z == pytest.approx(stats.multivariate_t([y.mean()] * 5, shape, df=1).logpdf(y))


@pytest.mark.parametrize(("model", "outcome"), [("linear", "bwt"), ("logistic", "low")])
def test_averages_are_mixtures_of_the_separate_fits(model, outcome):
    frame = births()
    new = frame.head(3)
    found = bz.search(model, frame, f"{outcome} ~ lwt + kilos + race", seed=1, workers=1)
    fits = [bz.fit(model, frame, one, seed=2) for one in found.models["formula"]]
    share = found.models["probability"].to_numpy()
    averaged = found.coefficients()
    own = [fit.summary().reindex(averaged.index, fill_value=0) for fit in fits]
    for mine, theirs in [(averaged, own), (found.predict(new), [f.predict(new) for f in fits])]:
        mean = share @ [table["mean"] for table in theirs]
        sd = np.sqrt(share @ [table["sd"] ** 2 + table["mean"] ** 2 for table in theirs] - mean**2)
        assert (np.abs(mine["mean"] - mean) < 0.06 * sd).all()
        assert mine["sd"].to_numpy() == pytest.approx(sd, rel=0.06)
    assert averaged.loc["race[black]", "inclusion"] == found.inclusion["race"]
    absent = (found.draws["race[other]"] == 0).mean()
    assert absent == pytest.approx(1 - found.inclusion["race"], abs=0.005)


def test_every_model_uses_the_rows_that_all_can_use():
    frame = births()
    frame["age"] = frame["age"].mask(frame.index < 20)
    with pytest.warns(bz.BayesZooWarning, match="Dropped 20 of 189"):
        found = bz.search("linear", frame, "bwt ~ ui + age", seed=1)
    alone = bz.fit("linear", frame[20:], "bwt ~ ui").evidence().log_z
    assert found.models["formula"][0] == found.median_formula == "bwt ~ ui"
    for log_z in (f.evidence().log_z for f in (found.best(), found.median_model())):
        assert log_z == pytest.approx(alone) == found.models["log_z"][0]


def test_calibration_keeps_unrefined_models_level_with_refined_ones(monkeypatch):
    asked = ("logistic", births(), "low ~ lwt + race + smoke + ptl + ht + ui")
    thorough = bz.search(*asked, seed=1, workers=1)
    monkeypatch.setattr(scores, "MOST_REFINED", 10)
    quick = bz.search(*asked, seed=1, workers=1)
    assert quick.models.query("method == 'laplace'")["probability"].sum() > 0.25
    gaps = quick.models.set_index("formula")["log_z"] - thorough.models.set_index("formula").log_z
    assert gaps.abs().max() < 0.04
    assert quick.inclusion.to_numpy() == pytest.approx(thorough.inclusion, abs=0.003)


def test_a_poor_proposal_gives_way_to_a_full_fit(monkeypatch):
    asked = ("logistic", births(), "low ~ lwt + ht")
    usual = bz.search(*asked, seed=1, workers=1)
    expected = usual.coefficients()
    monkeypatch.setattr(sampled, "defensive", lambda p: sampled.Proposal(p.centre, 60 * p.factor))
    found = bz.search(*asked, seed=1, workers=1)
    assert found.models["method"][0] == "bridge"
    assert found.inclusion.to_numpy() == pytest.approx(usual.inclusion, abs=0.005)
    assert ((found.coefficients() - expected)["mean"].abs() < 0.08 * expected["sd"]).all()


def test_separation_has_a_finite_answer():
    frame = pd.DataFrame({"x": [1, 2, 3, 4], "y": [0, 0, 1, 1]})
    found = bz.search("logistic", frame, "y ~ x", seed=1)
    with_x, without = (bz.fit("logistic", frame, f, seed=1).evidence() for f in ("y ~ x", "y ~ 1"))
    assert found.inclusion_bf["x"] == pytest.approx(with_x.log_z - without.log_z, abs=0.02)
