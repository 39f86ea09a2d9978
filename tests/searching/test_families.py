"""Every kind of regression can be searched, and gives what its separate fits give."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

import bayeszoo as bz
from bayeszoo.problems.catalog import load_model

pytestmark = pytest.mark.filterwarnings("ignore::bayeszoo.errors.BayesZooWarning")


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(5)
    x, w, g = rng.normal(size=60), rng.normal(size=60), np.repeat(np.arange(6), 10)
    latent = 0.3 * x + 0.5 * rng.normal(size=6)[g]
    y = latent + rng.normal(size=60)
    counts = rng.poisson(np.exp(1 + latent)) * (rng.random(60) > 0.3)
    columns = {"x": x, "w": w, "twice": 2 * x + 1, "g": g, "dose": rng.integers(3, size=60)}
    return pd.DataFrame(columns).assign(y=y, count=counts, grade=np.digitize(y, [-0.5, 0.5]))


CASES = {
    "shape": ("negative_binomial", "count ~ x + w", {}, 4),
    "cutpoints": ("ordinal", "grade ~ x + twice", {}, 4),
    "categories": ("multinomial", "grade ~ x + w", {}, 4),
    "zeros": ("zero_inflated_poisson", "count ~ x", {"zero": "~ w"}, 4),
    "by cutpoint": ("ordinal", "grade ~ cs(x)", {}, 3),
    "curve": ("linear", "y ~ s(x, k=5)", {}, 3),
    "monotonic": ("linear", "y ~ x + mo(dose)", {}, 4),
    "kept group": ("linear", "y ~ x + (1 | g)", {}, 2),
    "free group": ("linear", "y ~ x + (1 | g)", {"free": "(1|g)"}, 4),
}


def assert_matches_fits(found, model, data):
    rows = found.models.rename(columns={"formula": "main"})
    others = [{"zero": zero} for zero in rows["zero"]] if "zero" in rows else [{}] * len(rows)
    fits = [bz.fit(model, data, f, seed=2, **o) for f, o in zip(rows["main"], others, strict=True)]
    log_z, mcse = np.array([(fit.evidence().log_z, fit.evidence().mcse) for fit in fits]).T
    assert (np.abs(rows["log_z"] - log_z) <= 1e-7 + 5 * np.hypot(rows["mcse"], mcse)).all()
    new, share = data.head(3), rows["probability"].to_numpy()
    own = np.array([fit.predict_draws(new) for fit in fits])
    mean, sd = np.tensordot(share, own.mean(axis=1), 1), own.std(axis=1).max(axis=0)
    predicted = found.predict(new)
    predicted = predicted["mean"] if mean.ndim == 1 else predicted.iloc[:, : mean.shape[1]]
    assert (np.abs(predicted.to_numpy() - mean) < 0.12 * sd).all()


@pytest.mark.parametrize("case", CASES)
def test_evidence_and_averages_are_those_of_the_separate_fits(data, case):
    model, formula, options, count = CASES[case]
    found = bz.search(model, data, formula, seed=1, workers=1, **options)
    assert len(found.models) == count
    assert_matches_fits(found, model, data)
    assert found.coefficients()["inclusion"].between(0, 1).all()
    assert found.median_formula in repr(found)


def test_an_absent_group_term_has_no_spread(data):
    found = bz.search("linear", data, "w ~ x + (1 | g)", free="(1 | g)", force="x", seed=1)
    present = (found.draws["sd(Intercept | g)"] > 0).mean()
    assert found.probability("sd(Intercept | g) > 0") == present
    assert 0.01 < present == pytest.approx(found.inclusion["(1 | g)"], abs=0.001)


@pytest.mark.parametrize("scale", [None, 0.2])
def test_a_copy_is_searched_under_its_own_prior(data, tmp_path, scale):
    zoo = load_model("poisson")
    prior = "target += priors_lpdf(theta | theta_prior);"
    edited = f"target += normal_lpdf(theta | 0, {scale});" if scale else prior
    assert prior in zoo.source
    program = tmp_path / "mine.stan"
    program.write_text(zoo.source.replace(prior, edited))
    program.with_suffix(".toml").write_text('inputs = "regression"\nresponse = "count"\n')
    found = bz.search(program, data, "count ~ x", seed=1, workers=1)
    assert_matches_fits(found, program, data)
    assert (found.submodels.method == "fit") == bool(scale)


@pytest.mark.parametrize("model_prior", ["uniform", "beta_binomial(1, 3)"])
def test_matched_factors_leave_out_the_interactions(births, model_prior):
    found = bz.search("linear", births, "bwt ~ smoke * ui + lwt", model_prior=model_prior, seed=1)
    log_z, has = found.models["log_z"], found.included
    log_prior = np.log(found.models["probability"]) - log_z

    def evidence(chosen):
        return logsumexp((log_z + log_prior)[chosen]) - logsumexp(log_prior[chosen])

    plain, margins = ~has["smoke:ui"], has["smoke"] & has["ui"]
    truth = {
        "smoke": evidence(plain & has["smoke"]) - evidence(~has["smoke"]),
        "smoke:ui": evidence(~plain) - evidence(margins & plain),
        "lwt": found.inclusion_bf["lwt"],
    }
    assert found.matched_bf[list(truth)].to_dict() == pytest.approx(truth)
    assert "matched BF" in repr(found)
