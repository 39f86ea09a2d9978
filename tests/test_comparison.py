import numpy as np
import pytest

import bayeszoo as bz

FORMULAS = ["low ~ 1", "low ~ lwt", "low ~ lwt + smoke + ht"]


@pytest.fixture(scope="module")
def comparison():
    return bz.compare_formulas("logistic", "birthwt", FORMULAS, seed=1)


def test_the_table_follows_from_the_fits(comparison):
    fits = list(comparison.fits.values())
    log_z = np.array([fit.evidence().log_z for fit in fits])
    assert list(comparison.index) == FORMULAS
    np.testing.assert_allclose(comparison.log_bf, log_z - log_z.max())
    np.testing.assert_allclose(comparison.probability, np.exp(log_z) / np.exp(log_z).sum())
    gaps = fits[0].loo().pointwise - fits[2].loo().pointwise
    expected = gaps.sum(), gaps.std(ddof=1) * np.sqrt(189)
    assert tuple(comparison.iloc[0][["elpd_diff", "se_diff"]]) == pytest.approx(expected)
    assert (comparison.elpd_diff <= 0).all()
    assert "times as likely" in comparison.verdict()


def test_prior_probabilities_move_probabilities_and_not_bayes_factors(comparison):
    tilted = bz.compare(comparison.fits, prior=dict(zip(FORMULAS, [8, 1, 1], strict=True)))
    odds = comparison.probability * [8, 1, 1]
    np.testing.assert_allclose(tilted.probability, odds / odds.sum())
    assert tilted.log_bf.equals(comparison.log_bf)
    with pytest.raises(bz.PriorError, match="one positive prior probability"):
        bz.compare(comparison.fits, prior=[1, 1])


def test_results_are_the_same_on_any_number_of_workers(comparison):
    assert bz.compare_formulas("logistic", "birthwt", FORMULAS, seed=1, workers=2).equals(
        comparison
    )


def test_a_missing_predictor_costs_every_model_the_same_rows(births):
    rows = births.assign(lwt=births.lwt.where(births.index > 8))
    with pytest.warns(bz.BayesZooWarning, match="Dropped 9 of 189 rows"):
        found = bz.compare_formulas("logistic", rows, FORMULAS[:2], seed=1)
    assert [fit.problem.observations.count for fit in found.fits.values()] == [180, 180]
    with pytest.warns(bz.BayesZooWarning):
        fits = [bz.fit("logistic", rows, formula, seed=1) for formula in FORMULAS[:2]]
    with pytest.raises(bz.DataError, match="different rows"):
        bz.compare(fits)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (
            ("linear", "birthwt", "bwt ~ lwt"),
            ("linear", "birthwt", "log(bwt) ~ lwt"),
            "outcomes differ",
        ),
        (("linear", "birthwt", "ftv ~ lwt"), ("poisson", "birthwt", "ftv ~ lwt"), "densities"),
        (("loglinear", "birthwt", "~ low + ht"), ("logistic", "birthwt", "low ~ ht"), "each cell"),
        (
            ("loglinear", "birthwt", "~ low + ht"),
            ("loglinear", "birthwt", "~ low + ui"),
            "different tables",
        ),
    ],
)
def test_fits_of_different_things_are_refused(first, second, message):
    with pytest.raises(bz.DataError, match=message):
        bz.compare([bz.fit(*first, seed=1), bz.fit(*second, seed=1)])


def test_storage_type_and_family_are_no_difference(births):
    as_float = births.assign(low=births.low.astype(float))
    fits = [
        bz.fit("logistic", births, "low ~ lwt", seed=1),
        bz.fit("probit", as_float, "low ~ lwt", seed=1),
    ]
    assert abs(bz.compare(fits).log_bf.min()) < 0.5


def test_an_unreliable_estimate_gets_no_verdict():
    with pytest.warns(bz.BayesZooWarning):
        found = bz.compare_formulas(
            "logistic", "birthwt", FORMULAS, seed=1, draws=12, method="nuts"
        )
    assert not found.reliable.all()
    assert found.verdict().startswith("No verdict")
    assert not found.against.any()


@pytest.mark.filterwarnings("ignore:The prior on beta is improper")
def test_an_improper_prior_leaves_loo_and_says_why():
    found = bz.compare_formulas(
        "logistic", "birthwt", FORMULAS[:2], priors={"beta": "flat"}, seed=1
    )
    assert found.log_z.isna().tolist() == [False, True]
    assert found.elpd_loo.notna().all()
    assert "improper" in str(found)
    with pytest.raises(bz.PriorError, match="no parameter 'age'"):
        bz.compare_formulas("logistic", "birthwt", FORMULAS[:2], priors={"age": "normal(0, 1)"})


def test_a_vague_prior_favours_the_null_as_lindley_says(comparison):
    table = comparison.sensitivity([10, 100])["log_z"].unstack()
    assert table.diff().iloc[1][FORMULAS].tolist() == pytest.approx(
        -np.log(10) * np.array([0, 1, 3]), abs=0.02
    )


def test_sensitivity_reweights_where_safe_and_matches_refits(births):
    priors = [{"beta": f"normal(0, {scale})"} for scale in (0.01, 0.7, 3)]
    table = bz.fit(
        "logistic", births, "low ~ smoke", priors={"beta": "normal(0, 1)"}, seed=1
    ).sensitivity(priors=priors)
    assert table.method.tolist() == ["refitted", "reweighted", "reweighted"]
    for prior, (_, row) in zip(priors, table.iterrows(), strict=True):
        direct = bz.fit("logistic", births, "low ~ smoke", priors=prior, seed=2)
        assert row.log_z == pytest.approx(
            direct.evidence().log_z, abs=4 * np.hypot(row.mcse, direct.evidence().mcse)
        )
        assert row.smoke == pytest.approx(direct.summary().loc["smoke", "mean"], abs=0.03)


def test_influence_is_the_change_from_dropping_a_row(births):
    priors = {"Intercept": "normal(0, 2)", "beta": "normal(0, 1)"}

    def compared(rows):
        return bz.compare_formulas(
            "logistic", rows, {"ht": "low ~ ht", "none": "low ~ 1"}, priors=priors, seed=1
        )

    top = compared(births).influence("ht", "none").iloc[0]
    without = compared(births.drop(index=top.name)).log_z
    assert top.log_bf_without == pytest.approx(without["ht"] - without["none"], abs=0.03)
