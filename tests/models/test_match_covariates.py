import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayeszoo as bz
from bayeszoo.fits.fitting import prepare

FORMULA = "y ~ p + q + rest"


@pytest.fixture(scope="module")
def league():
    rng = np.random.default_rng(1)
    players = pd.DataFrame({"name": list("abcdefghij"), "height": rng.normal(180, 10, 10)})
    ability = 0.08 * players["height"].to_numpy() + rng.normal(0, 0.5, 10)
    first = rng.integers(8, size=160)
    second, rest = (first + rng.integers(1, 8, 160)) % 8, rng.normal(size=160)
    won = rng.random(160) < special.expit(ability[first] - ability[second] + 0.6 * rest)
    names = players["name"].to_numpy()
    return pd.DataFrame(
        {"p": names[first], "q": names[second], "rest": rest, "y": 1 * won}
    ), players


@pytest.fixture(scope="module")
def fit(league):
    return bz.fit(
        "bradley_terry", league[0], FORMULA, players=league[1], ability="~ height", seed=1
    )


def test_the_density_matches_scipy(league, fit):
    def natural(points):
        found = fit.density.generate(points)
        return np.hstack([found[name] for name in ("scale", "beta", "ability")])

    point = np.random.default_rng(1).normal(size=(1, fit.density.dim))
    steps = 1e-5 * np.eye(fit.density.dim)
    jacobian = np.linalg.slogdet((natural(point + steps) - natural(point - steps)) / 2e-5)[1]
    scale, rest, slope, *ability = natural(point)[0]
    matches, height = league[0], league[1]["height"][:8]
    by_name = dict(zip("abcdefgh", ability, strict=True))
    lead = matches.p.map(by_name) - matches.q.map(by_name) + rest * matches.rest
    expected = stats.bernoulli.logpmf(matches.y, special.expit(lead)).sum()
    expected += stats.norm.logpdf(ability, slope * (height - height.mean()), scale).sum()
    expected += stats.norm.logpdf(rest, 0, 2 / np.sqrt(np.mean(matches.rest**2)))
    expected += stats.norm.logpdf(slope, 0, np.sqrt(2 / height.var(ddof=0))) - scale
    assert fit.density.log_density(point)[0] == pytest.approx(expected + jacobian, abs=1e-6)


def test_maximum_likelihood_is_the_logistic_regression_on_differences(league):
    matches = league[0]
    sides = {x: 1 * (matches.p == x) - (matches.q == x) for x in "bcdefgh"}
    formula = "y ~ center(rest) + " + " + ".join(sides)
    theirs = bz.fit("logistic", matches.assign(**sides), formula, seed=1).maximum_likelihood()
    ours = bz.fit("bradley_terry", matches, FORMULA, home=True, seed=1).maximum_likelihood()
    np.testing.assert_allclose(
        ours.table.loc[["home", "rest"]].iloc[:, :2], theirs.table.iloc[:2, :2], rtol=1e-3
    )
    assert ours.log_likelihood == pytest.approx(theirs.log_likelihood)
    assert ours.parameter_count == theirs.parameter_count


def test_newcomers_are_predicted_from_their_covariates_after_saving(league, fit, tmp_path):
    new = pd.DataFrame({"p": ["j", "j"], "q": ["a", "i"], "rest": [1.0, 0.0]})
    found = bz.load_fit(fit.save(tmp_path / "fit.nc")).predict_draws(new)[..., 0]
    draws, height = fit.draws, league[1]["height"]
    slope, centred = draws["ability: height"], height - height[:8].mean()
    leads = [slope * centred[9] - draws["ability[a]"] + draws["rest"], slope * np.diff(height[8:])]
    for chance, lead, sd in zip(found.T, leads, (1, np.sqrt(2)), strict=True):
        residual = (special.logit(chance) - lead) / draws["scale"] / sd
        assert stats.kstest(residual, "norm").statistic < 0.035
    assert len(bz.ranking(fit)) == 8
    with pytest.raises(bz.BayesZooError, match="depend on rest"):
        bz.head_to_head(fit)


def test_units_and_the_form_of_the_table_change_nothing(league, fit):
    matches, players = league
    table = players.assign(height=players["height"] / 2.54 - 60).set_index("name")[::-1]
    other = prepare(
        "bradley_terry",
        matches.assign(rest=24 * matches.rest),
        FORMULA,
        players=table,
        ability="~ .",
    )
    points = fit.posterior.points[:5]
    np.testing.assert_allclose(
        other.posterior().log_density(points), fit.density.log_density(points)
    )


def test_counts_of_wins_keep_their_covariates():
    counts = pd.DataFrame({"p": list("aab"), "q": list("bba"), "x": [1, -1, 2], "wins1": [3, 1, 2]})
    problem = prepare("bradley_terry", counts.assign(wins2=1), "cbind(wins1, wins2) ~ p + q + x")
    rows = problem.rows
    assert (rows["weight"] * rows["side"]) @ rows["X"][:, 0] == 2 * 1 + 0 * -1 + 1 * 2


def test_a_player_who_lacks_a_covariate_keeps_their_matches(league):
    table = league[1].assign(height=league[1]["height"].mask(league[1]["name"] == "c"))
    problem = prepare("bradley_terry", league[0], FORMULA, players=table, ability="~ height")
    assert problem.observations.count == 160
    assert problem.outputs[0].labels == ["rest", "ability: height", "ability: missing[c]"]


@pytest.mark.parametrize(
    ("formula", "change", "ability", "message"),
    [
        (FORMULA, lambda table: table[1:], "~ height", "no row for a"),
        (FORMULA, lambda table: table.iloc[[*range(10), 0]], "~ height", "Keep one row"),
        (FORMULA, lambda table: table, None, "need both"),
        (FORMULA, lambda table: table, "height", "nothing on the left"),
        (FORMULA, lambda table: table, "~ s(height)", "no group term"),
        (FORMULA, lambda table: table.assign(x=list("badcfehgji")), "~ height", "Keep one of"),
        ("y ~ p + q + (1 | rest)", lambda table: None, None, "no group term"),
        ("~ p + q + abs(rest)", lambda table: None, None, "winner always first"),
    ],
)
def test_bad_input_is_named(league, formula, change, ability, message):
    with pytest.raises(bz.BayesZooError, match=message):
        prepare("bradley_terry", league[0], formula, players=change(league[1]), ability=ability)


def test_the_tails_of_two_players_match_quadrature():
    rest, won = np.array([-1.0, 1, 1, -1, 1, -1]), np.array([1, 1, 1, 0, 1, 1])
    matches = {"p": ["a"] * 6, "q": ["b"] * 6, "rest": rest, "y": won}
    table = {"name": ["a", "b"], "height": [1, -1]}
    fit = bz.fit(
        "bradley_terry", matches, FORMULA, players=table, ability="~ height", seed=1, draws=5000
    )
    gap, slope = np.linspace(-25, 25, 501), np.linspace(-12, 12, 241)
    scales = stats.expon.ppf((np.arange(1000) + 0.5) / 1000)
    prior = stats.norm.pdf(gap[:, None], 0, np.sqrt(8 + 2 * scales**2)).mean(axis=1)
    lead = gap[:, None, None] + slope[:, None] * rest
    joint = special.expit((2 * won - 1) * lead).prod(axis=2)
    joint *= 0.01 * np.outer(prior, stats.norm.pdf(slope, 0, 2))
    assert fit.evidence().log_z == pytest.approx(np.log(joint.sum()), abs=0.02)
    draws, shares = fit.draws, np.array([0.005, 0.05, 0.95, 0.995])
    found = {1: draws["ability[a]"] - draws["ability[b]"], 0: draws["rest"]}
    error = 4 * np.sqrt(shares * (1 - shares) / fit.summary()["ess_tail"].min())
    for axis, grid in ((1, gap), (0, slope)):
        running = joint.sum(axis=axis).cumsum() / joint.sum()
        below = np.interp(found[axis].quantile(shares), grid + 0.05, running)
        assert (abs(below - shares) < error).all()
