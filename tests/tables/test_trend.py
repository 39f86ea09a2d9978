"""The trend test, against averages over the null's exact posterior."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayeszoo as bz

SMALL = np.array([[9, 5, 2], [4, 6, 5], [2, 4, 8]])
# Mental health by parents' status in Midtown Manhattan (Srole and others 1962).
MENTAL = pd.DataFrame(
    [[64, 57, 57, 72, 36, 21], [94, 94, 105, 141, 97, 71],
     [58, 54, 65, 77, 54, 54], [46, 40, 60, 94, 78, 71]],
    pd.Index(["well", "mild", "moderate", "impaired"], name="health"),
    pd.Index(range(1, 7), name="status"),
)  # fmt: skip


def by_quadrature(counts, rows_fixed, slopes):
    """The likelihood ratio at each slope, averaged over Sobol draws of the null's margins."""
    u, v = (stats.zscore(np.arange(size)) for size in counts.shape)
    shapes = np.concatenate([counts.sum(1), counts.sum(0)]) + 1
    gammas = stats.gamma.ppf(stats.qmc.Sobol(len(shapes), seed=1).random(2**13), shapes)
    a, b = (part / part.sum(1, keepdims=True) for part in np.split(gammas, [len(u)], axis=1))
    logs = []
    for slope in slopes:
        sums = b @ np.exp(slope * np.outer(v, u))
        divisor = (
            np.log(sums) @ counts.sum(1) if rows_fixed else counts.sum() * np.log((a * sums).sum(1))
        )
        logs.append(special.logsumexp(slope * u @ counts @ v - divisor) - np.log(len(a)))
    return np.array(logs) + stats.norm.logpdf(slopes) + np.log(slopes[1] - slopes[0])


@pytest.mark.parametrize("sampling", ["joint", "rows"])
def test_the_factor_and_odds_ratio_agree_with_quadrature(sampling):
    slopes = np.linspace(-1, 2, 120)
    logs, test = by_quadrature(SMALL, sampling == "rows", slopes), bz.trend(SMALL, sampling)
    assert test.log_bf10 == pytest.approx(special.logsumexp(logs), abs=0.015)
    assert 0 < test.mcse < 0.01
    step = special.softmax(logs) @ slopes / np.var([1, 2, 3])
    assert np.log(test.draws["odds_ratio"]).mean() == pytest.approx(step, abs=0.02)
    assert np.allclose(test.draws["extreme_odds_ratio"], test.draws["odds_ratio"] ** 4)


def test_the_factor_ignores_direction_units_and_transposition():
    wanted = bz.trend(SMALL, "rows").log_bf10
    for test in (
        bz.trend(SMALL[::-1], "rows"),
        bz.trend(SMALL.T, "columns"),
        bz.trend(SMALL, "rows", scores={"columns": [100, 200, 300]}),
    ):
        assert test.log_bf10 == pytest.approx(wanted, abs=0.01)


def test_the_two_one_sided_factors_average_to_the_two_sided_one():
    table = [[5, 4, 3], [4, 4, 5]]
    halves = [bz.trend(table, "joint", prior=f"normal(0, 1) T[{x}]").bf10 for x in ("0,", ",0")]
    assert halves[0] > halves[1]
    assert np.mean(halves) == pytest.approx(bz.trend(table, "joint").bf10, rel=0.02)


def test_two_unordered_levels_are_as_good_as_ordered():
    ordered, free = (bz.trend(SMALL[::2], "joint", unordered=x) for x in (None, "rows"))
    assert np.log(free.draws["odds_ratio[2]"]).mean() * 2 == pytest.approx(
        np.log(ordered.draws["odds_ratio"]).mean(), abs=0.04
    )
    assert free.log_bf10 == pytest.approx(ordered.log_bf10, abs=0.01)
    assert free.chi_squared.statistic == pytest.approx(ordered.chi_squared.statistic)


def test_independence_shows_the_trend_that_it_misses():
    test = bz.independence(MENTAL, "joint", levels={"health": list(MENTAL.index)})
    assert test.bf01 == pytest.approx(51, abs=0.5)
    assert test.trend.bf10 > 1e6
    assert test.trend.chi_squared.statistic == pytest.approx(37.156, abs=1e-3)
    assert "under a trend as under independence" in str(test)
    assert test.to_dict()["trend"]["log_bf10"] == test.trend.log_bf10
    assert bz.independence(MENTAL, "rows").trend.scores["health"] is None
    assert bz.independence(MENTAL.set_axis(list("uvwxyz"), axis=1), "joint").trend is None


def test_an_alphabetical_order_is_not_taken_for_the_true_one():
    cells = MENTAL.stack().rename("count").reset_index()
    with pytest.raises(bz.DataError, match="alphabetical order"):
        bz.trend(cells, "joint")
    ranges = pd.DataFrame(SMALL, ["0-4", "5-9", "10+"], ["1", "2", "5"])
    assert [list(x) for x in bz.trend(ranges, "joint").scores.values()] == [[1, 2, 3], [1, 2, 5]]
    with pytest.raises(bz.DataError, match="alphabetical order"):
        bz.trend(ranges.set_axis(["1 year", "2 weeks", "6 months"]), "joint")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampling": None}, "which totals"),
        ({"sampling": "both"}, "Use sampling 'joint'"),
        ({"scores": {"rows": [1, 1, 1]}}, "not all of them equal"),
        ({"scores": [1, 2, 3]}, "dict of lists"),
        ({"unordered": "dose"}, "no variable 'dose'"),
        ({"unordered": "rows", "prior": "normal(1, 1)"}, "no direction"),
        ({"prior": "flat"}, "proper"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(bz.BayesZooError, match=message):
        _ = bz.trend(SMALL, **{"sampling": "joint"} | options).log_bf10
