"""2 x 2 tables in strata, against full sums of the hypergeometric likelihood on a grid."""

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, special, stats

import bayeszoo as bz

# Men and women admitted to and rejected by six departments (Bickel and others 1975).
BERKELEY = np.array(
    [512, 313, 89, 19, 353, 207, 17, 8, 120, 205, 202, 391,
     138, 279, 131, 244, 53, 138, 94, 299, 22, 351, 24, 317]
).reshape(6, 2, 2)  # fmt: skip
SPARSE = np.array([0, 6, 0, 5, 3, 3, 0, 6, 6, 0, 2, 4, 5, 1, 6, 0, 3, 3, 0, 6]).reshape(5, 2, 2)
STEP = 0.02
GRID = np.arange(-12, 12, STEP)


def likelihood_ratio(table):
    total, row, column = table.sum(), table[0].sum(), table[:, 0].sum()
    values = np.arange(max(0, row + column - total), min(row, column) + 1)
    logs = stats.hypergeom.logpmf(values, total, row, column) + np.outer(GRID, values)
    return np.exp(table[0, 0] * GRID - special.logsumexp(logs, axis=1))


@pytest.mark.parametrize("tables", [BERKELEY, SPARSE])
def test_the_models_and_odds_ratios_agree_with_a_grid(tables):
    test, prior = bz.stratified(tables), stats.norm.pdf(GRID, 0, 2) * STEP
    ratios, sds = np.array([likelihood_ratio(table) for table in tables]), np.arange(0.025, 3, 0.05)
    smoothed = [ndimage.gaussian_filter1d(ratios, sd / STEP, truncate=8).prod(axis=0) for sd in sds]
    by_sd = smoothed @ prior * stats.halfnorm.pdf(sds, 0, 0.5) * 0.05
    wanted = np.log([1, ratios.prod(axis=0) @ prior, by_sd.sum()])
    np.testing.assert_allclose(test.models["log_bf"], wanted, atol=2e-4)
    assert test.summary()["mean"]["heterogeneity"] == pytest.approx(by_sd @ sds / by_sd.sum(), 0.01)
    for name, curve in ("odds_ratio", ratios.prod(axis=0)), ("odds_ratio[2]", ratios[1]):
        below = (curve * prior).cumsum() / (curve @ prior)
        ends = np.interp([0.025, 0.5, 0.975], below, GRID + STEP / 2)
        np.testing.assert_allclose(np.log(test.summary().loc[name].iloc[2:]), ends, atol=3e-3)
    change = np.log(ratios[[0, 2, *range(3, len(tables))]].prod(axis=0) @ prior) - wanted[1]
    assert test.influence()["change"].iloc[1] == pytest.approx(change, abs=1e-3)


def test_the_classical_figures_are_those_of_r():
    found = bz.stratified(BERKELEY).mantel_haenszel
    assert [found.odds_ratio, found.lower, found.upper] == pytest.approx(
        [0.9046968, 0.7719074, 1.0603298]
    )
    assert [found.test.statistic, found.test.yates_statistic] == pytest.approx(
        [1.5246, 1.4269], 1e-4
    )
    assert found.homogeneity.statistic == pytest.approx(18.826, abs=1e-3)


def test_a_reversal_is_stated_only_when_there_is_one():
    assert "Pooling reverses the effect" in bz.stratified(BERKELEY).paragraph()
    assert "reverses" not in str(bz.stratified(SPARSE))


def test_many_matched_pairs_do_not_bias_the_odds_ratio():
    pairs = [[[1, 0], [0, 1]]] * 600 + [[[0, 1], [1, 0]]] * 200 + [[[1, 0], [1, 0]]] * 300
    assert bz.stratified(pairs).summary()["50%"]["odds_ratio"] == pytest.approx(3, rel=0.005)


def test_every_form_of_the_data_gives_one_answer():
    index = pd.MultiIndex.from_product(
        [list("ABCDEF"), ["men", "women"], ["in", "out"]], names=["dept", "sex", "result"]
    )
    cells = pd.DataFrame({"count": BERKELEY.ravel()}, index).reset_index()
    people = cells.loc[cells.index.repeat(cells["count"])].drop(columns="count")
    names, wanted = ("sex", "result", "dept"), bz.stratified(BERKELEY).summary().iloc[0]
    for test in (
        bz.stratified(cells, *names),
        bz.stratified(people, *names),
        bz.stratified(BERKELEY.transpose(1, 2, 0)),
        bz.stratified(dict(zip("ABCDEF", BERKELEY, strict=True))),
    ):
        np.testing.assert_allclose(test.summary().iloc[0], wanted)
    turned = bz.stratified(cells, *names, levels={"sex": ["women", "men"]})
    assert turned.summary()["50%"].iloc[0] == pytest.approx(1 / wanted["50%"], rel=1e-4)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("vision", "Name the rows"),
        (np.ones((2, 2, 2)), "any axis"),
        ([np.ones((2, 3))] * 2, "2 x 2 table"),
        ([[[1, 0], [1, 0]], [[0, 3], [0, 2]]], "say nothing"),
    ],
)
def test_mistakes_are_named(data, message):
    with pytest.raises(bz.DataError, match=message):
        bz.stratified(data)
