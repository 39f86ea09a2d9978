"""Each number in a paragraph is worked out again from the coefficients, or from predictions."""

import numpy as np
import pandas as pd
import pytest

import bayeszoo as bz
from bayeszoo.display import estimate_text

pytestmark = pytest.mark.filterwarnings("ignore::bayeszoo.BayesZooWarning")


def fitted(model, data, formula, **options):
    return bz.fit(model, data, formula, seed=1, draws=250, engine="embedded", **options)


def said(draws):
    return estimate_text(*np.quantile(draws, [0.025, 0.5, 0.975]))


@pytest.fixture(scope="module")
def crossed():
    return fitted("logistic", "birthwt", "low ~ age * smoke + log(lwt) + race")


def test_a_main_effect_is_given_at_the_quartiles_and_never_at_zero(crossed):
    b, text = crossed.draws, crossed.paragraph()
    for age in (19, 26):
        assert f"when age = {age} (" in text
        assert said(np.exp(b["smoke"] + age * b["age:smoke"])) in text
    assert said(np.exp(b["smoke"])) not in text
    assert f"multiplied by {said(np.exp(b['age:smoke']))} when smoke = 1" in text
    assert f"when smoke = 1 ({said(np.exp(b['age'] + b['age:smoke']))})" in text
    assert f"{said(2 ** b['log(lwt)'])} per doubling" in text
    assert "fell as lwt increased" in text


def test_focus_speaks_of_those_predictors_with_their_averages(crossed):
    text, data = crossed.paragraph(focus="race"), bz.load_data("birthwt")
    assert "age = " not in text
    assert said(crossed.predict_draws(data.assign(race="black")).mean(axis=1)) in text
    assert crossed.paragraph("age:smoke") == crossed.paragraph(["age", "smoke"])
    assert crossed.paragraph("log(lwt)") == crossed.paragraph("lwt")
    for focus, message in ("smok", "smoke"), ([], "no predictor"), (3, "Unknown focus"):
        with pytest.raises(bz.BayesZooError, match=message):
            crossed.paragraph(focus)


def test_the_treatment_comes_before_many_trials():
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"trial": np.repeat(list("ABCDEFGHI"), 60), "treated": [0, 1] * 270})
    data["y"] = rng.binomial(1, 0.5 - 0.25 * data["treated"])
    fit = fitted("logistic", data, "y ~ trial + treated")
    text = fit.paragraph()
    finding = f"lower for treated = 1 (odds ratio {said(np.exp(fit.draws['treated']))})"
    assert text.index(finding) < text.index("ranged from")
    assert all(f"trial = {name}" in fit.paragraph("trial") for name in "ABCDEFGHI")


def test_the_words_do_not_depend_on_the_coding():
    fit = fitted("poisson", "quine", "Days ~ C(Age, Sum)")
    rates = fit.predict_draws({"Age": ["F0", "F2"]})
    assert said(rates[:, 1] / rates[:, 0]) in fit.paragraph()


def test_curves_and_monotonic_terms_follow_the_predictions():
    fit = fitted("linear", "birthwt", "bwt ~ s(lwt) + mo(ftv)")
    means = fit.predict_draws({"lwt": [121, 170, 121], "ftv": [0, 0, 2]})
    text, table = fit.paragraph(), fit.table().droplevel(0).iloc[:, 0]
    assert table["lwt (170 vs 121)"] == said(means[:, 1] - means[:, 0])
    assert f"for lwt = 170 ({table['lwt (170 vs 121)']})" in text.replace("difference ", "")
    assert f"for ftv = 2 ({said(means[:, 2] - means[:, 0])})" in text


def test_an_empty_cell_is_not_given_a_number():
    data = bz.load_data("birthwt").query("not (race == 'black' and smoke == 1)")
    text = fitted("logistic", data, "low ~ smoke * race").paragraph("smoke")
    assert "not estimable when race = black" in text


@pytest.mark.parametrize(
    ("model", "data", "formula", "options", "words", "name"),
    [
        ("ordinal", "housing", "Sat ~ cs(Cont)", {"weights": "Freq"},
         "from Low to Medium (odds ratio {})", "Low|Medium: Cont[High]"),
        ("multinomial", "hsb2", "prog ~ write", {},
         "vocational rather than academic fell (odds ratio {} per unit)", "vocational: write"),
        ("zero_inflated_poisson", "biochemists", "art ~ fem", {"zero": "~ ment"},
         "The odds of a structural zero fell as ment increased (odds ratio {}", "zero: ment"),
        ("hurdle_poisson", "biochemists", "art ~ fem", {},
         "positive counts of art was lower for fem = Women (rate ratio {})", "fem[Women]"),
        ("conditional_logistic", "infert", "case ~ spontaneous + strata(stratum)", {},
         "rose as spontaneous increased (odds ratio {} per unit)", "spontaneous"),
    ],
)  # fmt: skip
def test_each_family_names_its_ratio(model, data, formula, options, words, name):
    fit = fitted(model, data, formula, **options)
    ratio = said(np.exp(fit.draws[name]))
    assert words.format(ratio) in fit.paragraph()
    assert ratio in fit.table().to_numpy()


def test_group_terms_are_described():
    fit = fitted("linear", "sleepstudy", "Reaction ~ Days + (1 | Subject)")
    spread = said(fit.draws["sd(Intercept | Subject)"])
    assert f"Between levels of Subject, the standard deviation was {spread}" in fit.paragraph()


def test_a_table_has_conditional_odds_ratios_and_no_sum_coded_terms():
    fit = fitted("loglinear", "dayton", "count ~ alcohol * cigarettes + marijuana")
    ratio = said(np.exp(4 * fit.draws["alcohol[Yes]:cigarettes[Yes]"]))
    assert f"with cigarettes: the conditional odds ratio was {ratio}" in fit.paragraph()
    assert "alcohol and marijuana" in fit.paragraph()


def test_one_sample_estimates_are_exact():
    from scipy.stats import beta

    fit = fitted("beta_binomial", "birthwt", "low ~ smoke")
    exact = estimate_text(*beta.ppf([0.025, 0.5, 0.975], 31, 45))
    assert f"{exact} for smoke = 1, a difference of" in fit.paragraph()
    assert fit.table().iloc[1, 0] == exact


def test_players_are_ranked():
    fit = fitted("bradley_terry", "baseball", "winner ~ home + away")
    assert "Milwaukee ranked 1st" in fit.paragraph()
    assert "Baltimore ranked 7th" in fit.paragraph("Baltimore")
    assert fit.table().index[0] == "Ability (Milwaukee)"


@pytest.mark.parametrize("model", bz.models().index)
def test_every_model_has_a_paragraph_and_a_table(model):
    example = dict(bz.describe_model(model).model.declaration["example"])
    fit = bz.fit(model, example.pop("data"), **example, seed=1, chains=2, draws=60)
    assert "{" not in fit.paragraph()
    assert fit.paragraph().count(" [") >= 1
    assert fit.table().iloc[:, 0].str.fullmatch(r"\S+ \[\S+, \S+\]").all()
