import functools
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import bayeszoo as bz
from bayeszoo.cli import main
from bayeszoo.fits.cross_validation import deal
from bayeszoo.numerics.criteria import stacking_weights

pytestmark = pytest.mark.filterwarnings("ignore::bayeszoo.BayesZooWarning")

RNG = np.random.default_rng(2)
GROUP = np.arange(96) // 8
DATA = pd.DataFrame({"g": GROUP, "pair": GROUP // 2, "x": RNG.normal(size=96)})
DATA["y"] = RNG.normal(2 * RNG.normal(size=12)[GROUP] + DATA["x"] * RNG.normal(size=12)[GROUP])
TALLY = pd.DataFrame({"y": [1, 0] * 3, "site": list("aabbcc"), "n": [30, 70, 34, 60, 190, 10]})


@functools.cache
def tallied():
    return bz.fit("beta_binomial", TALLY, "y", weights="n", priors={"p": "beta(1, 1)"}, seed=1)


def without_each_site():
    counts = TALLY["n"].to_numpy().reshape(3, 2)
    total = counts.sum(axis=0) + 1
    return special.betaln(*total) - special.betaln(*(total - counts).T)


def test_weighted_groups_match_the_closed_form_even_where_draws_do_not_overlap():
    found = tallied().loo(group="site")
    assert found.groups == ("a", "b", "c")
    assert found.reliable
    assert found.pointwise == pytest.approx(without_each_site(), abs=0.05)
    assert tallied().kfold(group="site").pointwise == pytest.approx(without_each_site(), abs=0.05)
    assert not tallied().loo(group="site", refit=False).reliable


@pytest.mark.parametrize(("term", "group"), [("1 + x | g", "g"), ("1 | g", "pair")])
def test_a_groups_own_effects_are_integrated_out(term, group):
    """A normal model's groups have a multivariate normal likelihood without their effects."""
    fit = bz.fit("linear", DATA, f"y ~ x + ({term})", seed=1, draws=500)
    found, draws = fit.loo(group=group, refit=False), fit.draws
    sd = draws.reindex(columns=["sd(Intercept | g)", "sd(x | g)"], fill_value=0).to_numpy()
    cor = draws.get("cor(Intercept, x | g)", 0 * draws["x"]).to_numpy()[:, None, None]
    between = sd[:, :, None] * sd[:, None] * np.where(np.eye(2), 1, cor)
    exact = []
    for _, rows in DATA.groupby(group):
        design, g = np.column_stack([np.ones(len(rows)), rows["x"]]), rows["g"].to_numpy()
        noise = draws["sigma"].to_numpy()[:, None, None] ** 2 * np.eye(len(rows))
        root = np.linalg.cholesky(design @ between @ design.T * (g == g[:, None]) + noise)
        gaps = rows["y"].to_numpy() - draws[["Intercept", "x"]].to_numpy() @ design.T
        z = np.linalg.solve(root, gaps[..., None])[..., 0]
        log_lik = (stats.norm.logpdf(z) - np.log(np.diagonal(root, 0, 1, 2))).sum(axis=1)
        exact.append(np.log(len(draws)) - special.logsumexp(-log_lik))
    safe = found.pareto_k < 0.6
    assert safe.mean() >= 0.5
    assert found.pointwise[safe] == pytest.approx(np.array(exact)[safe], abs=0.12)


def test_refits_of_a_mixed_model_agree_with_importance_sampling():
    data = DATA.assign(g=GROUP // 3, y=RNG.poisson(np.exp(1 + GROUP // 3 / 3)))
    fit = bz.fit("poisson", data, "y ~ x + (1 | g)", seed=1)
    smoothed, refitted = fit.loo(group="g"), fit.kfold(group="g", workers=1)
    assert refitted.method == "4-fold"
    assert refitted.pointwise == pytest.approx(smoothed.pointwise, abs=0.15)


def test_folds_hold_people_and_match_the_closed_form():
    folds = deal(TALLY["n"].to_numpy(), 5, np.random.default_rng([1, 5]))
    held = np.array([np.bincount(rows, people, 6) for rows, people in folds])
    assert held.sum(axis=0).tolist() == TALLY["n"].tolist()
    assert np.ptp(held.sum(axis=1)) <= 1
    outcomes = held.reshape(5, 3, 2).sum(axis=1)
    rest = outcomes.sum(axis=0) - outcomes + 1
    exact = (outcomes * np.log(rest / rest.sum(axis=1, keepdims=True))).sum()
    found = tallied().kfold(5, workers=1)
    assert found.elpd == pytest.approx(exact, abs=0.05)
    assert found.pointwise @ TALLY["n"] == pytest.approx(found.elpd)
    assert found.se == pytest.approx(tallied().loo().se, rel=0.05)
    with ThreadPoolExecutor(2) as pool:
        assert tallied().kfold(5, executor=pool).elpd == found.elpd


def test_a_held_out_row_that_no_draw_predicts_is_unreliable():
    fit = bz.fit("poisson_gamma", {"y": [1, 2, 0, 1, 2, 300]}, "y", seed=1)
    assert not fit.kfold(3).reliable
    assert tallied().kfold(3).reliable


@pytest.mark.parametrize(
    ("options", "message"),
    [({"k": 1}, "k must"), ({"k": 500}, "394 observations"), ({"group": np.ones(6)}, "one level")],
)
def test_impossible_folds_are_refused(options, message):
    with pytest.raises(bz.BayesZooError, match=message):
        tallied().kfold(**options)


def test_stacking_finds_the_best_mixture():
    rng = np.random.default_rng(1)
    y, frequency = rng.normal(0.3, 1.3, 200), rng.integers(1, 9, 200)
    pointwise = stats.norm.logpdf(y[:, None], [-1, 1, 30])
    best = optimize.minimize_scalar(
        lambda w: -frequency @ np.log(np.exp(pointwise) @ [w, 1 - w, 0]), bounds=(0, 1)
    ).x
    assert stacking_weights(pointwise, frequency) == pytest.approx([best, 1 - best, 0], abs=1e-4)


@functools.cache
def compared():
    return bz.compare_formulas("logistic", "birthwt", ["low ~ lwt", "low ~ smoke"], seed=1)


@pytest.mark.parametrize("weights", ["stacking", "probability"])
def test_averaged_predictions_are_the_mixture(weights):
    new = pd.DataFrame({"lwt": [90, np.nan, 200], "smoke": [0, 1, 1]}, list("abc"))
    found, shares = compared().predict(new, weights), compared()[weights].to_numpy()
    assert shares.min() > 0.1
    draws = np.array([fit.predict_draws(new.dropna()) for fit in compared().fits.values()])
    assert found.loc["b"].iloc[:5].isna().all()
    found = found.dropna()
    assert found["mean"].to_numpy() == pytest.approx(shares @ draws.mean(axis=1))
    below = (draws <= found["97.5%"].to_numpy()).mean(axis=1)
    assert shares @ below == pytest.approx(0.975, abs=1e-3)
    assert found["smoke"].tolist() == [0, 1]


def test_categories_are_averaged_by_name():
    shared = {"data": "housing", "weights": "Freq", "seed": 1, "draws": 250}
    ordinal = bz.fit("ordinal", formula="Sat ~ Infl", **shared)
    nominal = bz.fit("multinomial", formula="Sat ~ Type", baseline="High", **shared)
    both = bz.compare(ordinal, nominal)
    each = np.array([fit.predict()["High"] for fit in (ordinal, nominal)])
    assert both.predict()["High"].to_numpy() == pytest.approx(both["stacking"] @ each)


def test_chances_of_opposite_events_are_not_averaged():
    fits = [bz.fit("logistic", "birthwt", "low ~ lwt", success=x, draws=250) for x in (0, 1)]
    with pytest.raises(bz.BayesZooError, match="different things"):
        bz.compare(fits).predict()


def test_the_commands_give_the_same_numbers(capsys, tmp_path):
    TALLY.to_csv(path := tmp_path / "sites.csv", index=False)
    words = ["fit", "beta_binomial", str(path), "y", "--weights", "n", "--prior", "p=beta(1, 1)"]
    assert main([*words, "--leave-out", "site", "--loo", "--kfold", "--seed", "1", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    for name in "loo", "kfold":
        assert printed[name]["elpd"] == pytest.approx(without_each_site().sum(), abs=0.1)
    assert main([*words, "--workers", "2"]) == 2
    words = ["compare", "logistic", "birthwt", "low ~ lwt", "low ~ smoke", "--seed", "1"]
    assert main([*words, "--predict", "birthwt", "--json"]) == 0
    means = [row["mean"] for row in json.loads(capsys.readouterr().out)["predictions"]]
    assert means == pytest.approx(compared().predict()["mean"])
