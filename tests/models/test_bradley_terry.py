import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayeszoo as bz
from bayeszoo.fits.fitting import prepare

SIX = pd.DataFrame({"winner": list("aaaaab"), "loser": list("bbbbba")})
SCORES = "cbind(home_score, away_score) ~ home + away"
FEW = pd.DataFrame({"p": list("abcab"), "q": list("bcacc"), "y": [1, 0, 0.5, 1, 0]})


def chances(lead, tie):
    odds = np.stack([np.exp(lead / 2), tie + 0 * lead, np.exp(-lead / 2)], axis=-1)
    return odds / odds.sum(axis=-1, keepdims=True)


@pytest.fixture(scope="module")
def football():
    return bz.fit("bradley_terry", "football", SCORES, home=True, seed=1)


def test_log_density_matches_scipy_with_a_numerical_jacobian():
    engine = prepare("bradley_terry", FEW, "y ~ p + q", home=True).posterior()

    def natural(points):
        found = engine.generate(points)
        return np.hstack([found[name] for name in ("scale", "home", "tie", "ability")])

    point = np.random.default_rng(1).normal(size=(1, engine.dim))
    steps = 1e-5 * np.eye(engine.dim)
    jacobian = np.linalg.slogdet((natural(point + steps) - natural(point - steps)) / 2e-5)[1]
    scale, home, tie, *ability = natural(point)[0]
    by_name = dict(zip("abc", ability, strict=True))
    lead = (FEW.p.map(by_name) - FEW.q.map(by_name) + home).to_numpy()
    expected = np.log(chances(lead, tie)[range(5), (2 - 2 * FEW.y).astype(int)]).sum()
    expected += stats.expon.logpdf(scale) + stats.norm.logpdf(ability, 0, scale).sum()
    expected += stats.norm.logpdf(home) + stats.lognorm(1.5).logpdf(tie)
    assert engine.log_density(point)[0] == pytest.approx(expected + jacobian, abs=1e-7)


@pytest.mark.parametrize(
    ("priors", "scale"),
    [
        ({"ability": "normal(0, 1)"}, stats.randint(1, 2)),
        ({"sd": "lognormal(0, 0.5)"}, stats.lognorm(0.5)),
        ({}, stats.expon()),
    ],
)
def test_six_games_match_quadrature(priors, scale):
    grid = (np.arange(2000) + 0.5) / 2000
    scales = scale.ppf(grid)[:, None]
    lead = np.sqrt(2) * scales * special.ndtri(grid)
    likelihood = special.expit(lead) ** 5 * special.expit(-lead)
    mean, square, upset = (
        np.average(value, weights=likelihood)
        for value in (lead / 2, lead**2 / 4 + scales**2 / 2, special.expit(-lead))
    )
    fit = bz.fit("bradley_terry", SIX, priors=priors, seed=1)
    assert not fit.diagnostics.problems
    assert fit.evidence().log_z == pytest.approx(np.log(likelihood.mean()), abs=0.015)
    found = fit.summary().loc["ability[a]", ["mean", "sd"]]
    np.testing.assert_allclose(found, [mean, np.sqrt(square - mean**2)], atol=0.06)
    assert bz.head_to_head(fit, "b", "a")["win"].item() == pytest.approx(upset, abs=0.012)


def test_maximum_likelihood_matches_agresti():
    """Agresti (2002), chapter 10: a home advantage of 0.302, and Milwaukee 1.62 over Baltimore."""
    fit = bz.fit("bradley_terry", "baseball", "winner ~ home + away", home=True, seed=1)
    best = fit.maximum_likelihood()
    np.testing.assert_allclose(
        best.table.loc["home", ["estimate", "se"]], [0.302, 0.131], atol=1e-3
    )
    estimate = best.table["estimate"]
    assert estimate["ability[Milwaukee]"] - estimate["ability[Baltimore]"] == pytest.approx(
        1.62, abs=5e-3
    )
    assert best.parameter_count == 7


def test_a_simulated_league_is_recovered(capfd):
    rng = np.random.default_rng(2)
    ability, first = rng.normal(0, 0.8, 25), rng.integers(25, size=3000)
    second = (first + rng.integers(1, 25, size=3000)) % 25
    result = rng.multinomial(1, chances(ability[first] - ability[second] + 0.4, 0.6))
    games = pd.DataFrame({"i": first, "j": second, "y": result @ [1, 0.5, 0]})
    fit = bz.fit("bradley_terry", games, "y ~ i + j", home=True, seed=1)
    table = fit.summary()
    assert (abs(table["mean"] - [*ability, 0.8, 0.4, 0.6]) < 3.5 * table["sd"]).all()
    again = fit.predict_draws(games[:300], kind="observation")
    shares = [(again == category).mean() for category in (1, 2, 3)]
    np.testing.assert_allclose(
        shares, fit.predict(games[:300]).mean()[fit.problem.categories], atol=0.003
    )
    assert capfd.readouterr() == ("", "")


def test_every_way_of_writing_results_is_the_same_model():
    games = FEW.assign(
        won=["a", "c", "Draw", "a", "c"], x=[3, 0, 1, 2, 1], z=[1, 2, 1, 0, 5], words=list("WLDWL")
    )
    games = games.rename(columns={"x": "p_goals", "z": "q_goals"})
    outcomes = ("y", "won", "cbind(p_goals, q_goals)", "words")
    problems = [prepare("bradley_terry", games, f"{y} ~ p + q", home=True) for y in outcomes]
    point = np.random.default_rng(1).normal(size=(1, 6))
    assert np.ptp([problem.posterior().log_density(point) for problem in problems]) < 1e-12


def test_weights_equal_repeated_rows():
    table = SIX.drop_duplicates().assign(games=[5, 1])
    weighted = bz.fit("bradley_terry", table, weights="games", seed=1)
    np.testing.assert_allclose(weighted.criteria(), bz.fit("bradley_terry", SIX, seed=1).criteria())


def test_a_pair_of_numbers_is_scores_or_wins_only_where_that_is_said():
    pairs = pd.DataFrame({"p": list("abc"), "q": list("bca"), "x": [70, 51, 48], "z": [30, 49, 52]})
    with pytest.raises(bz.FormulaError, match='cbind="wins"'):
        bz.fit("bradley_terry", pairs, "cbind(x, z) ~ p + q")
    scores = prepare("bradley_terry", pairs, "cbind(x, z) ~ p + q", cbind="scores")
    assert scores.observations.count == 3
    named = pairs.rename(columns={"x": "wins1", "z": "wins2"})
    wins = bz.fit("bradley_terry", named, "cbind(wins1, wins2) ~ p + q", seed=1)
    long = {"winner": list("abbcca"), "loser": list("bacbac"), "n": [70, 30, 51, 49, 48, 52]}
    same = bz.fit("bradley_terry", long, weights="n", seed=1)
    assert wins.evidence().log_z == pytest.approx(same.evidence().log_z, abs=0.05)
    assert wins.maximum_likelihood().table["estimate"].tolist() == pytest.approx(
        same.maximum_likelihood().table["estimate"].tolist(), abs=1e-4
    )
    assert (len(wins.predict()), len(wins.predict(named))) == (6, 3)
    np.testing.assert_allclose(wins.log_likelihood(named), wins.log_likelihood())


def test_renaming_players_leaves_the_evidence_alone():
    fits = [
        bz.fit("bradley_terry", games, "y ~ p + q", seed=1)
        for games in (FEW, FEW.replace("a", "z"))
    ]
    assert fits[0].evidence().log_z == pytest.approx(fits[1].evidence().log_z, abs=0.03)


def test_predictions_follow_davidson(football):
    draws = football.draws
    lead = draws["ability[Schalke 04]"] - draws["ability[VfL Bochum]"] + draws["home"]
    found = bz.head_to_head(football, "schalke 04").loc["Schalke 04"]
    assert len(found) == 17
    np.testing.assert_allclose(
        found.loc["VfL Bochum", ["win", "tie", "loss"]].astype(float),
        chances(lead.to_numpy(), draws["tie"].to_numpy()).mean(axis=0),
    )
    np.testing.assert_allclose(football.log_likelihood("football"), football.log_likelihood())


def test_rankings_agree_with_each_other(football):
    table, ranks = bz.ranking(football), bz.rank_probabilities(football)
    assert table.index[0] == "VfL Wolfsburg"  # the champions
    np.testing.assert_allclose([ranks.sum(axis=0), ranks.sum(axis=1)], 1)
    np.testing.assert_allclose(ranks @ ranks.columns.to_numpy(), table["expected_rank"])
    np.testing.assert_allclose(ranks[1], table["probability_best"])


def test_unconnected_leagues_are_listed_and_marked():
    games = pd.concat([SIX, SIX.replace({"a": "c", "b": "d"})])
    with pytest.warns(bz.BayesZooWarning, match=r"\[a, b\], \[c, d\].*prior-only"):
        fit = bz.fit("bradley_terry", games, seed=1)
    assert bz.ranking(fit)["component"].to_dict() == {"a": 1, "b": 1, "c": 2, "d": 2}
    with pytest.warns(bz.BayesZooWarning, match="prior-only"):
        assert bz.head_to_head(fit, "a")["prior_only"].tolist() == [False, True, True]


def test_ties_can_be_allowed_before_any_is_seen():
    fit = bz.fit("bradley_terry", SIX, ties=True, seed=1)
    assert 0 < bz.head_to_head(fit, "a", "b")["tie"].item() < 0.25


def test_an_unseen_player_is_named(football):
    with pytest.raises(bz.DataError, match=r"'Schalke'.*Did you mean 'Schalke 04'"):
        football.predict({"home": "Schalke", "away": "VfL Bochum"})
    with pytest.raises(bz.DataError, match="none of the fitted"):
        bz.head_to_head(football, "")
    with pytest.raises(bz.BayesZooError, match="two different"):
        bz.head_to_head(football, "VfL Bochum", "VfL Bochum")
    with pytest.raises(bz.BayesZooError, match="bradley_terry"):
        bz.ranking(bz.fit("normal", "sloukas"))


@pytest.mark.parametrize(
    ("games", "formula", "options", "message"),
    [
        (FEW, None, {}, "two players"),
        (FEW, "y ~ p * q", {}, "two players"),
        (FEW, "y ~ p + q", {"ties": False}, "tied"),
        (FEW, "y ~ p + q", {"home": "p"}, "True or False"),
        (FEW.assign(y=list("abcae")), "y ~ p + q", {}, "'e' in data row 5"),
        (FEW.assign(q="a"), "y ~ p + q", {}, "also the opponent"),
        (pd.DataFrame({"p": [0], "q": [1], "y": [1]}), "y ~ p + q", {}, "name or the first"),
        (SIX, None, {"home": True}, "home player first"),
        (SIX, None, {"priors": {"ability": "cauchy(0, 1)"}}, "must be normal"),
        (SIX, None, {"priors": {"ability": "normal(0, 1)", "sd": "normal(0, 1)"}}, "Keep one"),
        (SIX, None, {"priors": {"home": "normal(0, 1)"}}, "no parameter 'home'"),
    ],
)
def test_mistakes_are_named(games, formula, options, message):
    with pytest.raises(bz.BayesZooError, match=message):
        bz.fit("bradley_terry", games, formula, **options)
