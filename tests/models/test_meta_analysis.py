import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayeszoo as bz
from bayeszoo.cli import main
from bayeszoo.fits.fitting import prepare
from bayeszoo.fits.studies import true_effects
from bayeszoo.problems.catalog import locate

BCG = bz.load_data("bcg")
FEW = pd.DataFrame({"y": [0.1, 0.5, 0.3, -0.1, 0.4], "se": [0.1, 0.2, 0.15, 0.3, 0.25]})
STATED = {"Intercept": "normal(0, 0.5)", "tau": "cauchy(0, 0.2)"}


def meta(data, formula="y ~ 1", **options):
    return bz.fit("meta_analysis", data, formula, **{"se": "se", "seed": 1} | options)


class Grid:
    """The posterior of FEW on a grid of the effect and of tau."""

    def __init__(self, effect, tau):
        self.mu = np.linspace(-4, 4, 801)[:, None] if effect else np.zeros((1, 1))
        self.tau = np.exp(np.linspace(-14, 6, 401)) if tau else np.zeros(1)
        sds = np.hypot(FEW.se.to_numpy(), self.tau[:, None])
        squares = ((FEW.y.to_numpy() - self.mu) ** 2) @ sds.T**-2
        joint = np.exp(-squares / 2) / (np.sqrt(2 * np.pi) * sds).prod(axis=1)
        joint = joint * (effect.pdf(self.mu) * 0.01 if effect else 1)
        joint = joint * (tau.pdf(self.tau) * self.tau * 0.05 if tau else 1)
        self.log_z, self.mass = np.log(joint.sum()), joint / joint.sum()

    def below(self, x, new=False):
        return (self.mass * special.ndtr((x - self.mu) / np.hypot(new * self.tau, 0.003))).sum()


def test_the_density_matches_scipy():
    engine = prepare("meta_analysis", BCG, "log_rr ~ latitude", se="se").posterior()
    point = np.array([[0.3, -0.4, -1.0]])
    found = engine.generate(point)
    eta, tau = found["beta"][0] @ [np.ones(13), BCG.latitude], np.exp(-1)
    precision = 1 / (BCG.se**2 + 0.30875996)  # metafor's DerSimonian-Laird variance
    unit, mean = precision.mean() ** -0.5, np.average(BCG.log_rr, weights=precision)
    assert eta.mean() == pytest.approx(0.3)
    assert found["beta"][0, 1] == pytest.approx(-0.4 * 2 * unit / BCG.latitude.std(ddof=0))
    expected = stats.norm.logpdf(BCG.log_rr, eta, np.hypot(BCG.se, tau)).sum()
    expected += stats.norm.logpdf([0.3, -0.4], 0, [2 * np.hypot(unit, mean), 1]).sum()
    expected += stats.halfcauchy.logpdf(tau, 0, unit) + np.log(tau)
    assert engine.log_density(point)[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("kind", "estimates", "log_likelihood"),
    [
        ("random", [0.2821001, -0.02950927, 0.185361], -7.6856569),
        ("common", [0.3435642, -0.02923693], -9.4735874),
    ],
)
def test_maximum_likelihood_matches_metafor(kind, estimates, log_likelihood):
    found = meta(BCG, "log_rr ~ latitude", kind=kind).maximum_likelihood()
    np.testing.assert_allclose(found.table["estimate"], estimates, rtol=2e-4)
    assert found.log_likelihood == pytest.approx(log_likelihood, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "prior", "exact"),
    [("normal(0, 0.5)", stats.norm(0, 0.5), True), ("cauchy(0, 0.3)", stats.cauchy(0, 0.3), False)],
)
def test_the_tails_and_the_four_models_match_quadrature(text, prior, exact):
    fit = meta(FEW, priors=STATED | {"Intercept": text}, draws=5000)
    assert (fit.route == "exact") == exact
    tau = stats.halfcauchy(0, 0.2)
    grids = [Grid(prior, tau), Grid(prior, None), Grid(None, tau), Grid(None, None)]
    for share in (0.005, 0.05, 0.95, 0.995):
        error = 5 * np.sqrt(share * (1 - share) / fit.summary()["ess_tail"].min())
        ends = fit.draws.quantile(share)
        assert grids[0].below(ends["Intercept"]) == pytest.approx(share, abs=error)
        below = np.interp(
            np.log(ends["tau"] / grids[0].tau[0]) / 0.05 - 0.5,
            range(401),
            grids[0].mass.sum(0).cumsum(),
        )
        assert below == pytest.approx(share, abs=error)
    pooled, log_z = bz.pool(fit), np.array([grid.log_z for grid in grids])
    assert (abs(pooled.models["log_z"] - log_z) < 1e-3 + 4 * pooled.models["mcse"]).all()
    chances = special.softmax(log_z)
    present = [chances[:2].sum(), chances[::2].sum()]
    np.testing.assert_allclose(pooled.inclusion["log_bf"], special.logit(present), atol=0.02)
    np.testing.assert_allclose((pooled.draws[["effect", "tau"]] != 0).mean(), present, atol=0.01)
    for share, end in zip(
        (0.025, 0.975), pooled.summary().loc["new_study"].iloc[2::2], strict=True
    ):
        below = chances @ [grid.below(end, new=True) for grid in grids]
        assert below == pytest.approx(share, abs=0.005)


def test_a_study_is_drawn_towards_the_rest():
    grid = Grid(stats.norm(0, 0.5), stats.halfcauchy(0, 0.2))
    own = grid.tau**2 / (grid.tau**2 + 0.3**2)
    means = own * -0.1 + (1 - own) * grid.mu
    mean = (grid.mass * means).sum()
    sd = np.sqrt((grid.mass * (own * 0.3**2 + (means - mean) ** 2)).sum())
    draws = true_effects(meta(FEW, priors=STATED), np.array([3]))
    assert (draws.mean(), draws.std()) == pytest.approx((mean, sd), abs=0.01)


def test_units_sign_and_coding_leave_the_bayes_factors_alone():
    def factors(data, formula):
        return bz.pool(meta(data, formula)).inclusion["log_bf"]

    other = BCG.assign(log_rr=-1e4 * BCG.log_rr, se=1e4 * BCG.se, latitude=90 - BCG.latitude / 3)
    np.testing.assert_allclose(
        factors(BCG, "log_rr ~ latitude + allocation"),
        factors(other, "log_rr ~ 0 + C(allocation, ref='systematic') + latitude"),
        atol=1e-6,
    )


@pytest.mark.parametrize("spread", [0, 0.3])
def test_precise_studies_overcome_the_default_prior(spread):
    y = 5 + np.hypot(spread, 1e-3) * stats.norm.ppf(np.arange(0.05, 1, 0.1))
    found = meta({"y": y, "se": [1e-3] * 10}).summary().loc["Intercept"]
    assert abs(found["mean"] - 5) < 0.05 * found["sd"]
    assert found["sd"] < 1.3 * np.hypot(spread, 1e-3) / np.sqrt(10)


def test_one_worthless_study_changes_little():
    wild = pd.concat([FEW, pd.DataFrame({"y": [300.0], "se": [400.0]})])
    first, second = (bz.pool(meta(data)).inclusion["log_bf"] for data in (FEW, wild))
    np.testing.assert_allclose(first, second, atol=0.1)


def test_a_new_study_has_new_groups_too():
    fit = meta(BCG, "log_rr ~ 1 + (1 | allocation)")
    draws, table = fit.draws, fit.to_dict()["overall"]
    spread = np.hypot(draws["tau"], draws.filter(regex="^sd").iloc[:, 0])
    for share, end in ((0.025, "2.5%"), (0.975, "97.5%")):
        below = special.ndtr((table[1][end] - draws["Intercept"]) / spread).mean()
        assert below == pytest.approx(share, abs=0.008)


def test_predictions_take_a_standard_error_or_do_without():
    fit = meta(FEW.assign(v=FEW.se**2), se="sqrt(v)", kind="common")
    assert fit.evidence().log_z == pytest.approx(meta(FEW, kind="common").evidence().log_z)
    sd = fit.summary()["sd"].iloc[0]
    sds = [fit.predict(new, kind="observation")["sd"][0] for new in ({"x": [0]}, {"v": [4]})]
    np.testing.assert_allclose(sds, [sd, np.hypot(sd, 2)], rtol=0.05)
    with pytest.raises(bz.DataError, match="no column 'v'"):
        fit.log_likelihood({"y": [0.2]})


def test_a_declared_column_reaches_a_model_of_ones_own(tmp_path):
    original = locate("meta_analysis")
    (tmp_path / "own.stan").write_text(original.read_text().replace("square(se)", "(4 * se)"))
    declaration = original.with_suffix(".toml").read_text().replace(", absent = 0", "")
    (tmp_path / "own.toml").write_text(declaration.replace('"sd"', '"positive"'))
    own = bz.fit(tmp_path / "own.stan", FEW.assign(v=FEW.se**2 / 4), "y ~ 1", se="v", seed=1)
    expected = meta(FEW).maximum_likelihood().log_likelihood
    assert own.maximum_likelihood().log_likelihood == pytest.approx(expected)
    with pytest.raises(bz.DataError, match="lack v"):
        own.predict({"x": [1]})


def test_the_forest_names_the_studies_after_saving(tmp_path):
    fit = meta(FEW.assign(who=["a", "b", None, "b", "c"]), study="who")
    figure = bz.load_fit(fit.save(tmp_path / "fit.nc")).plot()
    names = [text.get_text() for text in figure.axes[0].get_yticklabels()]
    assert names == ["a", "b", "Study 3", "b", "c", "Overall", "A new study"]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (FEW.assign(se=-FEW.se), {}, "standard error must be above zero"),
        (FEW.assign(se=0), {}, "above zero"),
        (FEW.assign(se=np.inf), {}, "se"),
        (FEW.assign(se="low"), {}, "labels"),
        (FEW, {"se": None}, "Name the column"),
        (FEW, {"se": [0.1] * 5}, "Name the column"),
        (FEW, {"se": "sei"}, "no column 'sei'"),
        (FEW.assign(vi=1.0), {"se": "vi"}, r"sqrt\(vi\)"),
        (FEW, {"kind": "common"}, "fullest"),
        (FEW, {"formula": "y ~ 0 + se"}, "Keep the intercept"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(bz.BayesZooError, match=message):
        bz.pool(meta(data, **options))


def test_the_command_line_pools(capsys):
    assert (
        main(["fit", "meta_analysis", "bcg", "log_rr ~ 1", "--se", "se", "--pool", "--json"]) == 0
    )
    effect = json.loads(capsys.readouterr().out)["pool"]["inclusion"][0]
    expected = -meta(BCG, "log_rr ~ 1").test("Intercept = 0")["log_bf"].iloc[0]
    assert effect["log_bf"] == pytest.approx(expected, abs=0.02)
