import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

from bayeszoo.display import jsonable
from bayeszoo.errors import BayesZooError, DataError, PriorError
from bayeszoo.tables.proportions import two_proportions

CASES = [
    ([72, 120], [600, 750], (3, 25)),
    ([0, 3], [10, 4], (1, 1)),
    ([0, 0], [7, 3000], (0.5, 0.5)),
    ([9, 40_000], [9, 100_000], (0.5, 0.5)),
]


def test_the_ab_test_of_the_thesis():
    result = two_proportions([72, 120], [600, 750], prior="beta(3, 25)")
    assert [rate.shapes for rate in result.posteriors.values()] == [(75, 553), (123, 655)]
    difference = result.summary().loc["difference"]
    assert list(difference[["mean", "sd"]]) == pytest.approx([0.0387, 0.0184], abs=5e-5)
    assert result.probability_greater["B"] == pytest.approx(0.982, abs=5e-4)


def test_the_uniform_prior_gives_the_rows_fixed_factor():
    assert two_proportions([50, 21], [98, 62]).log_bf10 == pytest.approx(0.6342272, abs=1e-6)


@pytest.mark.parametrize(("successes", "trials", "prior"), CASES)
def test_everything_agrees_with_scipy(successes, trials, prior):
    result = two_proportions(successes, trials, prior=prior)
    shapes = np.column_stack([successes, np.subtract(trials, successes)]) + prior
    first, second = (stats.beta(*pair) for pair in shapes)
    rates = first.ppf((np.arange(20_000) + 0.5) / 20_000)
    bounds = {
        "difference": lambda d: rates + d,
        "risk_ratio": lambda r: rates * r,
        "odds_ratio": lambda r: rates * r / (1 - rates + rates * r),
    }
    summary = result.summary(0.9)
    for name, bound in bounds.items():
        reached = [second.cdf(bound(q)).mean() for q in summary.loc[name, ["5%", "50%", "95%"]]]
        assert reached == pytest.approx([0.05, 0.5, 0.95], abs=1e-4)
    assert list(summary.loc["rate[B]"])[2:] == pytest.approx(
        second.ppf([0.05, 0.5, 0.95]), rel=1e-4
    )
    assert result.probability_greater["B"] == pytest.approx(second.sf(rates).mean(), abs=1e-4)
    above = second.mean() * stats.beta(shapes[1, 0] + 1, shapes[1, 1]).sf(rates)
    loss = result.expected_loss
    assert loss["A"] == pytest.approx((above - rates * second.sf(rates)).mean(), abs=2e-6)
    assert loss["A"] - loss["B"] == pytest.approx(second.mean() - first.mean(), abs=2e-6)
    separate = special.betaln(*shapes.T).sum() - special.betaln(*prior)
    assert result.log_bf10 == pytest.approx(separate - special.betaln(*(shapes.sum(0) - prior)))


def test_moments_of_the_ratios():
    first, second = stats.beta(8, 14), stats.beta(13, 9)
    summary = two_proportions([7, 12], [20, 20]).summary()
    for name, scale in {"risk_ratio": lambda p: p, "odds_ratio": lambda p: p / (1 - p)}.items():
        mean, square = (
            second.expect(lambda p, k=k, f=scale: f(p) ** k)
            * first.expect(lambda p, k=k, f=scale: f(p) ** -k)
            for k in (1, 2)
        )
        assert list(summary.loc[name])[:2] == pytest.approx([mean, math.sqrt(square - mean**2)])


def test_moments_that_do_not_exist_are_not_invented():
    result = two_proportions([0, 3], [10, 10])
    assert result.summary().loc["risk_ratio", "mean"] == math.inf
    assert "no finite mean" in repr(result)
    assert '"mean": null' in json.dumps(jsonable(result), allow_nan=False)
    mean, sd = list(two_proportions([1, 3], [10, 10]).summary().loc["odds_ratio"])[:2]
    assert (mean, sd) == (pytest.approx(4 / 7 * 10), math.inf)


def test_a_one_sided_factor_is_a_ratio_of_integrals():
    def evidence(likelihood):
        def weighted(a, b):
            return likelihood(a, b) * b * a**2 * (1 - a)

        return integrate.dblquad(weighted, 0, 1, 0, lambda b: b, epsabs=0)[0]

    ordered = evidence(lambda a, b: a**2 * (1 - a) ** 4 * b**5 * (1 - b)) / evidence(lambda a, b: 1)
    null = special.beta(2.5 + 7, 1.5 + 5) / special.beta(2.5, 1.5)
    result = two_proportions([2, 5], [6, 6], prior=["beta(3, 2)", (2, 1)])
    assert result.log_bf_greater["B"] == pytest.approx(math.log(ordered / null), abs=1e-5)


@pytest.mark.parametrize("table", [[[9000, 10], [10, 9000]], [[300, 700], [20, 980]]])
def test_the_unlikely_order_keeps_its_accuracy_far_into_the_tail(table):
    # For whole shapes, P(B > A) is a hypergeometric tail (Altham 1969).
    (a, b), (c, d) = np.add(table, 1)
    cells = np.arange(c)
    terms = stats.hypergeom.logpmf(cells, a + b + c + d - 2, a + c - 1, c + d - 1)
    result = two_proportions(table)
    truth = special.logsumexp(terms) + math.log(2) + result.log_bf10
    assert result.log_bf_greater.iloc[1] == pytest.approx(truth, abs=1e-4)
    assert "inf" not in repr(result).split()


def test_huge_samples_reach_the_normal_limit():
    result = two_proportions([10**13, 10**13 + 4 * 10**6], [10**14, 10**14])
    normal = stats.norm(4e-8, math.sqrt(2 * 0.09 / 1e14))
    assert result.probability_greater["B"] == pytest.approx(normal.sf(0), abs=1e-5)
    assert result.summary().loc["difference", "97.5%"] == pytest.approx(normal.ppf(0.975), rel=1e-4)


def test_hypotheses_follow_names_and_not_positions():
    forward = two_proportions({"old": 3, "new": 9}, {"new": 20, "old": 25})
    backward = two_proportions({"new": 9, "old": 3}, pd.Series({"new": 20, "old": 25}))
    people = pd.DataFrame(
        [("old", "yes")] * 3 + [("old", "no")] * 22 + [("new", "yes")] * 9 + [("new", "no")] * 11,
        columns=["page", "bought"],
    )
    crossed = pd.crosstab(people.page, people.bought)
    from_people = two_proportions(people, group="page", outcome="bought")
    for other in backward, from_people, two_proportions(crossed):
        assert other.log_bf_greater["new"] == pytest.approx(forward.log_bf_greater["new"])
    assert "new > old" in repr(from_people)
    assert "the rate of bought = yes" in repr(from_people)
    flipped = two_proportions(crossed, success="no")
    assert flipped.log_bf_greater["old"] == pytest.approx(forward.log_bf_greater["new"])


def test_an_outcome_with_no_obvious_success_must_be_named():
    table = pd.DataFrame([[3, 4], [5, 6], [7, 1]], ["x", "y", "z"], ["red", "blue"])
    with pytest.raises(DataError, match="success"):
        two_proportions(table, names=["z", "x"])
    result = two_proportions(table, names=["z", "x"], success="blue")
    assert result.table.counts.tolist() == [[1, 7], [4, 3]]


def test_a_posterior_is_the_next_prior():
    earlier = two_proportions([1, 5], [10, 10])
    later = two_proportions([4, 2], [8, 9], prior=earlier.posteriors)
    assert later.posteriors == two_proportions([5, 7], [18, 19]).posteriors


def test_draws_agree_with_the_summary():
    result = two_proportions([72, 120], [600, 750])
    assert list(result.draws.mean()) == pytest.approx(list(result.summary()["mean"]), rel=0.015)


def test_sensitivity_shows_that_a_vague_prior_favours_the_null():
    result = two_proportions([72, 120], [600, 750])
    table = result.sensitivity([0.01, "uniform", (3, 25)])
    assert list(table.index) == ["beta(0.01, 0.01)", "beta(1, 1)", "beta(3, 25)"]
    assert table["log_bf10"].is_monotonic_increasing
    assert result.sensitivity().loc["beta(1, 1)", "log_bf10"] == result.log_bf10


@pytest.mark.parametrize(
    ("successes", "trials", "options", "message"),
    [
        ([5, 1], [4, 9], {}, "more successes"),
        ([1, 2, 3], [9, 9, 9], {}, "two groups"),
        ([0.2, 0.3], [9, 9], {}, "whole"),
        ([1, 2], [9], {}, "trials"),
        (3, 9, {}, "each group"),
        ({"a": 1, "b": 2}, {"a": 5, "c": 5}, {}, "same groups"),
        ([1, 2], [9, 9], {"names": ["a", "a"]}, "different"),
        ([1, 2], None, {}, "trials"),
    ],
)
def test_bad_counts_are_refused(successes, trials, options, message):
    with pytest.raises(BayesZooError, match=message):
        two_proportions(successes, trials, **options)


@pytest.mark.parametrize("prior", ["normal(0, 1)", "beta(0, 1)", "beta(a, b)", 2, (1, 2, 3), None])
def test_bad_priors_are_refused(prior):
    with pytest.raises(PriorError, match="Cannot use the prior"):
        two_proportions([1, 2], [9, 9], prior=prior)
