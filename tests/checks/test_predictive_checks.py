import functools
import json

import numpy as np
import pandas as pd
import pytest
from scipy import special

import bayeszoo as bz
from bayeszoo.cli import main
from bayeszoo.fits.checks.bands import Statistic, simultaneous_bands

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("ignore::bayeszoo.BayesZooWarning"),
]

RNG = np.random.default_rng(5)
N = 400
DATA = pd.DataFrame({"x": RNG.normal(size=N), "f": RNG.choice(["a", "b"], N), "n": 15})
DATA = DATA.assign(h=RNG.choice(["p", "q"], N), site=np.arange(N) % 20)
X, B, SITE = DATA["x"], DATA["f"] == "b", RNG.normal(size=20)[DATA["site"]]
MEAN = np.exp(1 + 0.4 * X)
DATA = DATA.assign(
    count=RNG.poisson(MEAN),
    spread=RNG.poisson(MEAN * RNG.gamma(2, 0.5, N)),
    inflated=RNG.poisson(3 * MEAN * RNG.gamma(9, 1 / 9, N)) * (RNG.random(N) > 0.25),
    clustered=RNG.poisson(MEAN * np.exp(0.5 * SITE)),
    crossed=RNG.poisson(MEAN * (1 + 1.0 * (B & (DATA["h"] == "q")))),
    event=RNG.binomial(1, special.expit(X)),
    bent=RNG.binomial(1, special.expit(X**2 - 1)),
    lumpy=RNG.binomial(15, RNG.beta(2, 2, N)),
    rating=np.digitize(X + RNG.logistic(size=N), [-1, 0, 1]),
    polarised=np.digitize(X + (1 + 3 * B) * RNG.logistic(size=N), [-1, 0, 1]),
    size=RNG.normal(X),
    fanned=RNG.normal(X, np.exp(X / 2)),
    sloped=RNG.normal(X * SITE + SITE),
)


@functools.cache
def fitted(model, formula, **options):
    return bz.fit(model, DATA, formula, seed=1, draws=250, **options)


@pytest.mark.parametrize(
    ("model", "formula", "options", "statistic", "advice"),
    [
        ("poisson", "spread ~ x", {}, "dispersion", "try negative_binomial"),
        ("negative_binomial", "inflated ~ x", {}, "zeros", "zero_inflated_negative_binomial"),
        ("logistic", "lumpy ~ x", {"trials": "n"}, "dispersion", "beta_binomial_regression"),
        ("logistic", "bent ~ x", {}, "curvature in x", "s(x)"),
        ("poisson", "crossed ~ x + f + h", {}, "misfit by f and h", "f:h"),
        ("ordinal", "polarised ~ x + f", {}, "extra slope of f above 0", "cs(f)"),
        ("linear", "fanned ~ x", {}, "spread against prediction", "residuals grow"),
        ("linear", "sloped ~ x + (1 | site)", {}, "misfit of the slope of x by site", "x | site"),
    ],
)
def test_misfit_is_flagged_with_its_remedy(model, formula, options, statistic, advice):
    checks = fitted(model, formula, **options).check()
    assert checks.loc[statistic, "flagged"]
    assert advice in " ".join(checks.advice)
    outside = (checks["observed"] < checks["low"]) | (checks["observed"] > checks["high"])
    assert outside.tolist() == checks["flagged"].tolist()


@pytest.mark.parametrize(
    ("model", "formula"),
    [
        ("poisson", "count ~ x + f"),
        ("poisson", "clustered ~ x + (1 | site)"),
        ("negative_binomial", "spread ~ x"),
        ("logistic", "event ~ x + f + h"),
        ("ordinal", "rating ~ x + f"),
        ("linear", "size ~ x"),
    ],
)
def test_a_right_model_passes(model, formula):
    checks = fitted(model, formula).check()
    assert not checks["flagged"].any()
    assert not checks.advice
    assert "No misfit" in str(checks)


def test_many_idle_predictors_do_not_look_like_miscalibration():
    idle = pd.DataFrame(np.random.default_rng(1).normal(size=(N, 50))).add_prefix("z")
    formula = " + ".join(["count ~ x", *idle])
    checks = bz.fit("poisson", DATA.join(idle), formula, seed=1, draws=250).check()
    assert not checks["flagged"].any()


def test_the_plot_puts_the_worst_statistic_first():
    checks = fitted("poisson", "spread ~ x").check()
    assert checks.plot().axes[0].get_yticklabels()[0].get_text() == "dispersion"
    assert checks.least_typical(1)["distance"].item() > 1


def test_observed_values_are_those_of_the_data():
    fit = fitted("poisson", "spread ~ x")
    observed, mean = fit.check(by="f")["observed"], fit.predict()["mean"]
    pearson = ((DATA["spread"] - mean) ** 2 / mean).mean()
    assert observed["dispersion", "(all)"] == pytest.approx(pearson, rel=0.02)
    assert observed["zeros", "b"] == pytest.approx((DATA["spread"][B] == 0).mean())


def test_a_weight_counts_as_so_many_observations():
    table = bz.load_data("housing")
    checks = bz.fit("ordinal", table, "Sat ~ Infl", weights="Freq", seed=1, draws=250).check()
    people = table.loc[table["Infl"] == "Low"].groupby("Sat", observed=True)["Freq"].sum()
    row = checks.loc["share of High where Infl is Low"]
    assert row["observed"] == pytest.approx(people["High"] / people.sum())
    error = np.sqrt(row["observed"] * (1 - row["observed"]) / people.sum())
    assert 2 * error < (row["high"] - row["low"]) / 2 < 5 * error


def test_a_column_outside_the_formula_reveals_a_missing_group_term():
    data = DATA.assign(x=X.mask(DATA.index < 7)).sample(frac=1, random_state=1)
    fit = bz.fit("poisson", data, "clustered ~ x", seed=1, draws=250)
    checks = fit.check(by="site")
    assert "(1 | site)" in checks.advice[0]
    means = data.dropna().groupby("site")["clustered"].mean()
    assert checks.loc[("mean", "3"), "observed"] == pytest.approx(means[3])
    for labels in DATA["site"], data["site"].to_numpy():
        assert fit.check(by=labels)["observed"].tolist() == checks["observed"].tolist()


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("sight", "site"),
        ("count", "is the outcome"),
        (np.arange(3), "3 group labels"),
        (X.mask(B), "missing"),
        (3, "name"),
    ],
)
def test_bad_groups_are_refused(by, message):
    with pytest.raises(bz.BayesZooError, match=message):
        fitted("poisson", "count ~ x + f").check(by=by)


def test_the_bands_hold_for_all_statistics_together():
    rng, alarms, trials = np.random.default_rng(1), 0, 400
    for _ in range(trials):
        skewed = [Statistic("", "", row) for row in rng.exponential(size=(15, 201))]
        rare = [Statistic("", "", row, step=1) for row in rng.poisson(0.05, (15, 201))]
        alarms += simultaneous_bands(skewed + rare)[3].max() > 1
    assert 0.02 < alarms / trials < 0.08


def test_the_command_gives_the_same_checks(capsys, tmp_path):
    DATA.to_csv(path := tmp_path / "counts.csv", index=False)
    words = ["fit", "poisson", str(path), "spread ~ x", "--seed", "1", "--draws", "250"]
    plot = ["--plot", f"rootogram={tmp_path / 'roots.png'}"]
    assert main([*words, "--check-by", "f", "--json", *plot]) == 0
    printed = json.loads(capsys.readouterr().out)["check"]
    checks = fitted("poisson", "spread ~ x").check(by="f")
    assert [row["observed"] for row in printed["statistics"]] == pytest.approx(checks["observed"])
    assert printed["advice"] == checks.advice
    assert (tmp_path / "roots.png").exists()


def test_a_rootogram_hangs_the_root_of_each_frequency():
    figure = fitted("poisson", "spread ~ x").plot("rootogram", by="f")
    assert [axes.get_title("left") for axes in figure.axes] == ["f = a", "f = b"]
    bars, curve = figure.axes[1].containers[0], figure.axes[1].lines[0].get_ydata()
    assert bars[0].get_height() ** 2 == pytest.approx((DATA["spread"][B] == 0).sum())
    assert sum(bar.get_height() ** 2 for bar in bars) == pytest.approx(B.sum())
    assert [bar.get_y() + bar.get_height() for bar in bars] == pytest.approx(curve)


def test_a_mosaics_tiles_have_the_areas_of_the_counts():
    fit = bz.fit("loglinear", "titanic", "Freq ~ Class + Sex + Age + Survived", seed=1, draws=250)
    counts = bz.load_data("titanic").groupby(["Sex", "Survived"], observed=True)["Freq"].sum()
    for figure in (
        fit.plot("mosaic", factors=["Sex", "Survived"]),
        bz.independence(counts.unstack(), "joint").plot("mosaic"),
    ):
        tiles = figure.axes[0].patches
        areas = np.array([tile.get_width() * tile.get_height() for tile in tiles])
        assert areas / areas.sum() == pytest.approx(counts.to_numpy() / counts.sum())
        blue = [tile.get_facecolor()[0] == 0 for tile in tiles]
        assert blue[list(counts.index).index(("Female", "Yes"))]
        assert not blue[list(counts.index).index(("Male", "Yes"))]
    with pytest.raises(bz.BayesZooError, match="Sex"):
        fit.plot("mosaic", factors="sx")
