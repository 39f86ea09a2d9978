"""Predictors and their terms, in any family."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import interpolate

import bayeszoo as bz
from bayeszoo.fits.fitting import prepare
from bayeszoo.problems.catalog import load_model, locate

RNG = np.random.default_rng(4)
X = RNG.uniform(0, 10, 120)
ROWS = pd.DataFrame({"x": X, "step": (X // 2).astype(int), "noise": RNG.normal(0, 0.3, 120)})
ROWS = ROWS.assign(
    wave=np.sin(X) + ROWS.noise, line=RNG.normal(X / 5, 0.3), word=RNG.choice(list("abc"), 120)
)


def log_z(model, rows, formula, **options):
    return bz.fit(model, rows, formula, seed=1, **options).evidence().log_z


def test_a_spline_follows_a_curve_and_is_weighed_against_a_line():
    fit, grid = bz.fit("linear", ROWS, "wave ~ s(x)", seed=1), np.linspace(0.5, 9.5, 30)
    curve = fit.predict({"x": grid})
    assert (np.abs(curve["mean"] - np.sin(grid)) < 3.5 * curve["sd"]).all()
    assert curve["sd"].max() < 0.15
    assert fit.evidence().log_z - log_z("linear", ROWS, "wave ~ x") > 50
    assert log_z("linear", ROWS, "line ~ s(x)") - log_z("linear", ROWS, "line ~ x") < -1
    rescaled = ROWS.assign(x=1e6 - 1e3 * X)
    assert log_z("linear", rescaled, "wave ~ s(x)") == pytest.approx(fit.evidence().log_z, abs=0.1)


def test_a_splines_prior_penalises_the_curvature_of_natural_cubics():
    grid = pd.DataFrame({"x": np.linspace(0, 1, 901), "y": np.arange(901) % 2})
    basis = prepare("logistic", grid, "y ~ s(x)").rows["Z"]
    splines = interpolate.CubicSpline(grid.x[::100], basis[::100], bc_type="natural")
    np.testing.assert_allclose(splines(grid.x), basis, atol=1e-8)
    roughness = splines(grid.x, 2).T @ splines(grid.x, 2)
    np.testing.assert_allclose(roughness / roughness[0, 0], np.eye(8), atol=0.01)
    assert np.square(basis).sum(axis=1).mean() == pytest.approx(1)


def test_a_monotonic_effect_never_turns_back():
    rows = ROWS.assign(y=np.array([0, 0, 0, 2, 2.0])[ROWS.step] + ROWS.noise)
    fit = bz.fit("linear", rows, "y ~ mo(step)", seed=1)
    draws = fit.predict_draws({"step": range(5)})
    assert (np.diff(draws) >= 0).all()
    np.testing.assert_allclose(draws.mean(axis=0), [0, 0, 0, 2, 2], atol=0.2)
    assert fit.evidence().log_z - log_z("linear", rows, "y ~ step") > 30


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("wave ~ mo(word)", "needs the order"),
        ("wave ~ mo(x)", "use s"),
        ("wave ~ 0 + mo(step)", "keep the intercept"),
        ("wave ~ s(I(x > 5))", "at least 4 distinct"),
        ("wave ~ s(x, bs='cc')", "k=20"),
        ("wave ~ s(x):word", "cannot be part of an interaction"),
        ("wave ~ s(word)", "numbers are needed"),
    ],
)
def test_a_term_that_cannot_be_built_says_why(formula, message):
    with pytest.raises(bz.BayesZooError, match=message):
        prepare("linear", ROWS, formula)


def test_a_double_bar_gives_each_column_of_a_factor_its_own_sd():
    outputs = prepare("poisson", "epil", "y ~ V4 + (1 + C(V4) || subject)").outputs
    found = {output.variable: output.labels for output in outputs}
    assert found["sd"] == ["sd(Intercept | subject)", "sd(V4[1] | subject)"]
    assert "cor" not in found


@pytest.mark.parametrize(("model", "name"), [("linear", "sigma"), ("negative_binomial", "shape")])
def test_a_predictor_may_share_the_name_of_a_parameter(model, name):
    rows = pd.DataFrame({name: X, "y": np.round(np.exp(4 - X / 3 + ROWS.noise))})
    fit = bz.fit(model, rows, f"y ~ {name}", priors={name: "exponential(0.1)"}, seed=1)
    assert fit.summary().loc[f"beta[{name}]", "97.5%"] < 0 < fit.summary().loc[name, "2.5%"]


def test_a_prior_may_name_an_interaction_in_either_order():
    first, second = (
        prepare("logistic", "birthwt", "low ~ race * smoke", priors={key: "normal(0, 0.1)"})
        for key in ("race:smoke", "smoke:race")
    )
    assert (first.constants["theta_prior"][:, 2] == 0.1).sum() == 2
    np.testing.assert_array_equal(first.constants["theta_prior"], second.constants["theta_prior"])


def test_a_prediction_in_an_empty_cell_is_blank():
    rows = ROWS[(ROWS.word != "a") | (ROWS.step > 0)]
    with pytest.warns(bz.BayesZooWarning, match="Dropped"):
        fit = bz.fit("linear", rows, "wave ~ word * C(step)", seed=1)
    with pytest.warns(bz.BayesZooWarning, match="not estimable"):
        found = fit.predict({"word": ["a", "b", "a"], "step": [0, 0, 1]})["mean"]
    assert found.isna().tolist() == [True, False, False]


def test_residual_degrees_of_freedom_are_counted_as_in_r():
    assert bz.fit("linear", "birthwt", "bwt ~ lwt").maximum_likelihood().df_residual == 187


def test_too_many_multinomial_coefficients_are_refused():
    rows = pd.DataFrame({"y": np.arange(4000) % 50, "f": np.arange(4000) // 10})
    with pytest.raises(bz.FormulaError, match="over the limit"):
        prepare("multinomial", rows, "y ~ C(f)")


def test_multinomial_group_effects_do_not_depend_on_the_baseline():
    one, other = (
        bz.fit("multinomial", "hsb2", "prog ~ (1 | race)", baseline=baseline, seed=1).evidence()
        for baseline in ("general", "academic")
    )
    assert one.log_z == pytest.approx(other.log_z, abs=4 * np.hypot(one.mcse, other.mcse))


def test_parameters_are_found_by_name(tmp_path):
    lines = load_model("negative_binomial").source.splitlines()
    shape = lines.pop(next(at for at, line in enumerate(lines) if line.endswith("[1] shape;")))
    lines.insert(1 + next(at for at, line in enumerate(lines) if "vector[U] z;" in line), shape)
    (tmp_path / "swapped.stan").write_text("\n".join(lines))
    shutil.copy(locate("negative_binomial").with_suffix(".toml"), tmp_path / "swapped.toml")
    fits = [
        bz.fit(model, "quine", "Days ~ Sex + (1 | Age)", seed=1)
        for model in ("negative_binomial", tmp_path / "swapped.stan")
    ]
    with pytest.warns(bz.BayesZooWarning, match="Not in the fit"):
        ours, theirs = (fit.predict({"Sex": "F", "Age": "new"}).iloc[0] for fit in fits)
    for end in ("2.5%", "50%", "97.5%"):
        assert theirs[end] == pytest.approx(ours[end], rel=0.25)


def test_a_renamed_copy_can_do_all_that_the_original_can(tmp_path):
    for suffix in (".stan", ".toml"):
        shutil.copy(locate("linear").with_suffix(suffix), tmp_path / f"mine{suffix}")
    mine, asked = tmp_path / "mine.stan", ("birthwt", "bwt ~ lwt + smoke")
    assert bz.fit(mine, *asked).evidence() == bz.fit("linear", *asked).evidence()
    assert bz.search(mine, *asked).inclusion.equals(bz.search("linear", *asked).inclusion)
    mine.write_text(mine.read_text().replace("-0.5 / square(sigma)", "-1 / square(sigma)"))
    assert bz.fit(mine, *asked, seed=1).route != "exact"


def test_a_declarations_constants_reach_the_program_whatever_their_names(tmp_path):
    (tmp_path / "mine.stan").write_text("data { int M; int D; }")
    declaration = 'inputs = "regression"\nresponse = "real"\ndata = { M = 5, D = 7 }'
    (tmp_path / "mine.toml").write_text(declaration)
    assert prepare(tmp_path / "mine.stan", ROWS, "wave ~ x").data() == {"M": 5, "D": 7}
