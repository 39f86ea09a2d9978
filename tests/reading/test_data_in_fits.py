import numpy as np
import pandas as pd
import pytest

import bayeszoo as bz


def test_levels_that_differ_in_case_stay_apart_in_predictions():
    genes = pd.Categorical(np.repeat(["AA", "Aa", "aa"], 10))
    data = pd.DataFrame({"gene": genes, "y": np.arange(30) % 10 < np.repeat([1, 5, 9], 10)})
    fit = bz.fit("beta_binomial", data, "y ~ gene", seed=1)
    assert fit.predict({"gene": "aa"})["mean"].item() == pytest.approx(10 / 12, abs=0.01)


def test_a_number_is_not_taken_for_one_of_two_codes():
    fit = bz.fit("beta_binomial", {"g": ["1.1", "1.10", "2.50"], "y": [0, 1, 1]}, "y ~ g", seed=1)
    assert len(fit.predict({"g": 2.5})) == 1
    with pytest.raises(bz.DataError, match="could be any of the levels"):
        fit.predict({"g": 1.1})


@pytest.mark.parametrize(
    ("model", "data", "formula"),
    [
        ("logistic", "titanic", "Survived ~ Sex"),
        ("ordinal", "housing", "Sat ~ Infl"),
        ("loglinear", "dayton", "~ alcohol * cigarettes"),
        ("dirichlet_multinomial", "housing", "Sat"),
        (
            "bradley_terry",
            {"winner": list("abcba"), "loser": list("bcaac"), "n": [9, 4, 2, 3, 3]},
            None,
        ),
    ],
)
def test_every_shape_of_data_asks_for_an_unused_count(model, data, formula):
    with pytest.raises(bz.DataError, match="weights="):
        bz.fit(model, data, formula)


def test_comparisons_ask_for_an_unused_count_and_refuse_a_blank_one():
    formulas = ["Survived ~ 1", "Survived ~ Sex"]
    with pytest.raises(bz.DataError, match="weights="):
        bz.compare_formulas("logistic", "titanic", formulas)
    blank = bz.load_data("titanic").replace({"Freq": {35: np.nan}})
    with pytest.raises(bz.DataError, match="'Freq' has no value"):
        bz.compare_formulas("logistic", blank, formulas, weights="Freq")
